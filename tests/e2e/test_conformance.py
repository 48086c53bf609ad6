"""What holds on every provider, against the real engines.

A test that needs a feature is run where the provider declares that. Elsewhere it shows the refusal.
"""

import hashlib
import json
import os
import socket

from calling import approve, pending, vote
from driver import changes_of, processes_with, wait_for
from engines.fixtures import on
from engines.places import OUTSIDE_ADDRESS, TYPES
from mocks.shop import Shop
from mocks.web import Response
from sandbox import set_secret
from terminal import Terminal

pytestmark = on(*TYPES)


def has(place, user, feature, *flags):
    """Whether it is declared. If not, these flags of `env create` are refused by its name."""
    (described,) = [one for one in user.json("provider", "list") if one["name"] == place.name]
    assert (feature in described["features"]) == (place.kind != "hosted")
    if feature in described["features"]:
        return True
    refused = user.cli("env", "create", *flags)
    assert refused.returncode == 125 and f"lacks `{feature}`" in refused.stderr.decode()
    return False


def test_a_command_has_its_streams_its_folder_and_its_exit_code(place, user):
    user.write("sub/note", "from the base\n")
    data = os.urandom(3 << 20)
    script = 'cat; cat note >&2; echo "$GIVEN $PWD" >&2; exit 7'
    flags = [*place.system(), "--env", "GIVEN=a b", "--cwd", "sub", "--operation-id", "streams"]
    done = user.sh(script, *flags, input=data)
    assert (done.returncode, done.stderr) == (7, b"from the base\na b /workspace/sub\n")
    assert done.stdout == data
    record = user.operation("streams")
    assert record["provenance"]["provider"] == place.name
    assert record["boundary"]["provisioning"].startswith("new_")
    receipt = user.write(user.folder / "receipt", user.output("receipt", "get", "streams"))
    told = user.json("receipt", "verify", receipt)["statement"]["predicate"]["environment"]
    assert told["provider"] == place.name
    assert ("result" in told["boundary"]["on_hosts_word"]) == (place.kind == "hosted")


def test_changes_come_back_as_a_patch_and_artifacts_and_are_judged(place, user):
    user.repository({"old/gone": "1", "kept": "2", "tool.sh": "echo 3", "moved/deep/file": "4"})
    user.write(".env", "hidden")
    script = """[ ! -e .env ] && rm -r old && echo more >>kept && chmod -x tool.sh && mv moved here
    ln -s kept link && mkdir out && printf '\\0\\377' >'out/naïve file' && chmod 0 out/*"""
    checks = ["--check", "grep -q more kept && test -L link && test ! -e old"]
    seen = user.observe(script, *place.system(), "--hide", ".env", "--artifact", "out/*", *checks)
    assert (seen["exit"], seen["verdict"]) == (0, "verified"), seen
    assert changes_of(seen) == {
        **dict.fromkeys(["old/gone", "moved/deep/file"], "deleted"),
        **dict.fromkeys(["kept", "tool.sh"], "modified"),
        **dict.fromkeys(["here/deep/file", "link", "out/naïve file"], "added"),
    }
    assert user.artifact(seen, "out/naïve file") == b"\0\377"
    assert (user.workspace / "old/gone").exists()
    user.output("apply", seen["operation_id"])
    assert (user.workspace / "link").read_text() == "2more\n"


def test_a_check_sees_the_patch_and_nothing_else_that_the_action_left(place, user):
    seen = user.observe(
        "touch /tmp/left ~/left", *place.system(), "--check", "ls /tmp/left || ls ~/left"
    )
    assert (seen["exit"], seen["verdict"], seen["changes"]) == (121, "failed", [])
    assert seen["result"]["exit_code"] == 0
    sites = [
        one
        for one in user.request("GET", "/v1/environments").json
        if one["operation_id"] == seen["operation_id"]
    ]
    checked_on = [one["provider"] for one in sites if one["purpose"] == "check"]
    assert checked_on == ["local" if place.kind == "hosted" else place.name]


def test_time_and_disk_are_limited(place, user, marker):
    late = user.observe(f"touch early; sleep {marker}", *place.system(), "--timeout", "4s")
    assert (late["exit"], late["result"]["reason"]) == (124, "timeout")
    assert changes_of(late) == {"early": "added"} and not processes_with(marker)
    full = user.observe("head -c 12000000 /dev/zero >/tmp/big", *place.system(), "--disk", "8M")
    assert full["result"]["reason"] == "disk_limit"


def test_memory_and_processes_are_limited(place, user):
    flags = ["--memory", "64M", "--pids", "30", "--cpu", "1"]
    if has(place, user, "limits", *flags):
        made = user.create_environment(*place.system(), *flags)
        within = user.observe_in(made, "dd if=/dev/zero of=/dev/null bs=20M count=1")
        beyond = user.observe_in(made, "dd if=/dev/zero of=/dev/null bs=100M count=1")
        assert (within["exit"], beyond["result"]["reason"]) == (0, "memory_limit")
        forks = "for n in $(seq {}); do sleep 600 >/dev/null 2>&1 & done"
        assert user.observe_in(made, forks.format(10))["exit"] == 0
        assert user.observe_in(made, forks.format(60))["result"]["reason"] == "pids_limit"
        user.output("env", "destroy", made, "--discard")
        limits = {one["name"]: one["value"] for one in user.environment(made)["boundary"]["limits"]}
        assert (limits["cpu"], limits["memory"], limits["pids"]) == ("1", "64 MiB", "30")


def test_only_what_is_granted_is_reached(place, user):
    large = os.urandom(3 << 20)
    granted, other = (
        place.mocks.http(lambda _: Response(large)),
        place.mocks.http(address="0.0.0.0"),
    )
    direct = other.url(name=OUTSIDE_ADDRESS)
    script = f"""curl -s {granted.url()} | sha256sum
    curl -sf {other.url(name="other.test")} || echo no
    curl -s --noproxy '*' {direct} || echo no"""
    seen = user.observe(script, *place.system(), "--allow", granted.at())
    assert seen["result"]["stdout"]["text"] == f"{hashlib.sha256(large).hexdigest()}  -\nno\nno\n"
    assert "other.test" in [one["host"] for one in seen["blocked"]]
    offline = user.observe(f"curl -s {granted.url()}", *place.system())
    assert offline["exit"] != 0 and [one["host"] for one in offline["blocked"]] == ["api.test"]
    assert (len(granted.requests), other.requests) == (1, [])
    assert user.host(["curl", "-s", direct]).stdout == b"hello\n"


def test_a_secret_is_used_and_never_seen(place, user, canary):
    server = place.mocks.https()
    set_secret(user, "TOKEN", canary, "--host", server.at())
    look = "env; cat /proc/[0-9]*/environ; find /tmp /run /.provost/state -type f -exec cat {} +"
    script = (
        f'curl -sS --oauth2-bearer "$TOKEN" {server.url()}; ({look}) 2>&1 | grep -c {canary[:14]}'
    )
    done = user.sh(script, *place.system(), "--secret", "TOKEN", "--allow", server.at())
    assert done.stdout == b"hello\n0\n", done.stderr
    assert server.requests[0].headers["authorization"] == f"Bearer {canary}"


def test_a_risky_request_waits_for_its_approval(place, user):
    shop = Shop(place.mocks)
    place.configure(user, capabilities=shop.capabilities())
    order = (
        f"""curl -s -o /dev/null -w '%{{http_code}} ' --json '{{"sku": "A"}}' {shop.url}/orders"""
    )
    running = user.start(
        "run", *place.system(), "--allow", shop.at, "--", "sh", "-c", f"{order}; {order}"
    )
    denied = pending(user)
    vote(user, "deny", denied)
    second = pending(user)
    assert second["approval_id"] != denied["approval_id"] and shop.orders == []
    approve(user, second)
    assert running.communicate()[0] == b"403 201 " and len(shop.orders) == 1


def test_a_cancel_ends_every_process_and_keeps_the_work(place, user, marker):
    script = f"echo half >work; (trap '' TERM; setsid sleep {marker}) & echo begun; sleep {marker}"
    with user.start_script(script, *place.system(), "--operation-id", "cancelled") as running:
        assert user.json("op", "cancel", "cancelled")["state"] == "cancelled"
        running.communicate()
    assert changes_of(user.operation("cancelled")) == {"work": "added"}
    place.await_nothing_left(user, marker)


def test_the_work_of_a_run_outlasts_the_daemon_and_its_processes_do_not(place, user, marker):
    script = f"echo half >work; echo begun; sleep {marker}"
    with user.start_script(script, *place.system(), "--operation-id", "crashed") as running:
        user.kill_daemon()
        running.communicate()
    # Through a host, only a long silence or the next daemon tells the guest.
    wait_for(lambda: place.kind == "hosted" or not processes_with(marker), "the command to end")
    record = user.operation("crashed")
    assert (record["state"], changes_of(record)) == ("unknown", {"work": "added"})
    place.await_nothing_left(user, marker)


def test_a_command_has_no_privileges_and_cannot_reach_into_the_guest(place, user):
    script = """grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\\t'
    unshare -U true 2>&1 | grep -o "not permitted"
    cat /proc/$PPID/environ || echo no trace
    echo $(ip -o link show up | wc -l) interface"""
    done = user.sh(script, *place.system())
    assert done.stdout == b"NoNewPrivs:1\nSeccomp:2\nnot permitted\nno trace\n1 interface\n"


def test_a_living_environment_keeps_files_and_processes_and_serves_a_port(place, user):
    if has(place, user, "living"):
        start = ["--start", "httpd -f -p 8000 -h /workspace", "--ready", "tcp:8000"]
        made = user.create_environment(*place.system(), *start, "--publish", "8000")
        user.output("cp", user.write("page", "copied in"), f"{made}:/workspace/page")
        with Terminal(user, "exec", made, "-t", "--", "sh", "-c", "stty size") as terminal:
            terminal.expect("30 100")
        wait = "until [ -e /tmp/{} ]; do sleep 0.1; done"
        waiting = user.detach_in(made, f"touch /tmp/began; {wait.format('go')}; echo went on")
        # --detach answers before the guest has the command.
        user.output_in(made, wait.format("began"))
        user.kill_daemon()
        user.output_in(made, "touch /tmp/go")
        assert user.json("op", "wait", waiting)["result"]["stdout"]["text"] == "went on\n"
        (port,) = user.environment(made)["ports"]
        with socket.create_connection(("127.0.0.1", port["host_port"])) as client:
            client.sendall(b"GET /page HTTP/1.0\r\n\r\n")
            assert client.makefile("rb").read().endswith(b"\r\n\r\ncopied in")
        assert user.json("verify", made, "--check", "grep -q copied page")["verdict"] == "verified"
        assert b"+copied in" in user.output("diff", made)


def test_a_fork_diverges_and_a_stopped_environment_comes_back(place, user):
    if has(place, user, "living"):
        made = user.create_environment(*place.system())
        user.output_in(made, "echo one | tee file >/tmp/file")
        user.output("env", "pause", made)
        fork = user.json("env", "fork", made)["environment_id"]
        user.output("env", "resume", made)
        assert user.output_in(fork, "cat file /tmp/file; echo two >file") == "one\none\n"
        user.output_in(made, "echo late >>file")
        user.output("env", "update", made, "--idle-ttl", "1s")
        wait_for(lambda: user.environment(made)["state"] == "stopped", "the environment to stop")
        user.output("env", "update", made, "--idle-ttl", "1h")
        user.output("env", "resume", made)
        assert user.output_in(made, "cat file /tmp/file") == "one\nlate\none\n"
        ended = user.json("env", "destroy", fork)
        saved = user.operation(ended["final_operation_id"])
        assert b"+two" in user.artifact(saved, "patch.diff"), json.dumps(saved)
