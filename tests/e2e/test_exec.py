"""`exec`, `verify`, `diff` and `apply` on a living environment, and presets, as they are typed."""

import hashlib
import json
import os
import signal
import subprocess

import pytest

from driver import PATIENCE, changes_of, wait_for

AWAIT_GO = "until test -e /tmp/go; do sleep 0.02; done"


@pytest.fixture
def dev(provost):
    provost.create_environment("--name", "dev")
    return "dev"


def read(user, name):
    return (user.workspace / name).read_bytes()


def test_create_prints_only_the_id_and_starts_empty(provost):
    provost.write("here.txt", "")
    done = provost.cli("env", "create", "--name", "dev", "--label", "team=web")
    record = provost.environment("dev")
    assert (done.returncode, done.stdout.decode()) == (0, record["environment_id"] + "\n")
    assert provost.output_in("dev", "ls -A") == ""
    for words in (["list"], ["show", "dev"]):
        assert done.stdout.strip() in provost.output("env", *words)


def test_streams_flags_and_exit_codes_are_as_for_run(anyone):
    environment = anyone.create_environment("--env", "A=1", "--env", "B=1")
    script = "cat; echo $A$B $PWD >&2; exit 9"
    words = ["--env", "B=2", environment, "--cwd", "/tmp", "sh", "-c", script]
    done = anyone.cli("exec", *words, input=b"\x00\xff")
    assert (done.returncode, done.stdout, done.stderr) == (9, b"\x00\xff", b"12 /tmp\n")
    assert anyone.output_in(environment, "echo $B $PWD") == "1 /workspace\n"
    assert anyone.sh_in(environment, "sleep 600", "--timeout", "100ms").returncode == 124
    assert anyone.cli("exec", environment, "--", "no-such-program").returncode == 127
    missing = anyone.cli("exec", "missing", "--", "true")
    assert missing.returncode == 125
    assert b"missing" in missing.stderr


def test_a_large_input_arrives_whole(provost, dev):
    data = os.urandom(1 << 20) * 40 + b"end"
    assert provost.output_in(dev, "sha256sum", input=data)[:64] == hashlib.sha256(data).hexdigest()


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_hanging_up_neither_cancels_nor_ends_the_input(provost, dev, number):
    flags = ["--operation-id", "upload"]
    script = "echo up; cat; echo ended"
    with provost.start_script_in(dev, script, *flags, stdin=subprocess.PIPE) as client:
        client.stdin.write(b"first\n")
        client.stdin.flush()
        assert client.stdout.readline() == b"first\n"
        client.send_signal(number)
        client.wait(PATIENCE)
    rest = provost.output("op", "attach", "upload", "--offset", "3", input=b"second\n")
    assert rest == b"first\nsecond\nended\n"


def test_signals_reach_the_command_also_after_attaching(provost, dev):
    script = "trap 'echo got' USR1; trap 'exit 5' TERM; echo up; while :; do sleep 0.02; done"
    with provost.start_script_in(dev, script, "--operation-id", "job") as first:
        first.send_signal(signal.SIGUSR1)
        assert first.stdout.readline() == b"got\n"
        with provost.start("op", "attach", "job") as second:
            assert second.stdout.readline() == b"up\n"
            second.terminate()
            assert (second.wait(PATIENCE), first.wait(PATIENCE)) == (5, 5)


def test_the_same_id_again_gives_every_line_once(provost, dev):
    script = f"echo ran >>runs; echo one; {AWAIT_GO}; echo two; echo oops >&2"
    with provost.start_script_in(dev, script, "--operation-id", "job") as lost:
        lost.kill()
    with provost.start("exec", dev, "--operation-id", "job", "--", "sh", "-c", script) as again:
        assert again.stdout.readline() == b"one\n"
        provost.output_in(dev, "touch /tmp/go")
        assert again.communicate(timeout=PATIENCE) == (b"two\n", b"oops\n")
    assert provost.output_in(dev, script, "--operation-id", "job") == "one\ntwo\n"
    assert provost.output_in(dev, "cat runs") == "ran\n"


@pytest.mark.parametrize("way", ["kill", "stop"])
def test_a_stream_goes_on_after_a_restart_of_the_daemon(provost, dev, way):
    script = "echo up; head -n 1; seq 50000; seq 3 >&2; cat; exit 6"
    with provost.start_script_in(dev, script, stdin=subprocess.PIPE) as client:
        if way == "kill":
            provost.kill_daemon()
        else:
            provost.output("daemon", "stop")
        provost.start_daemon()
        client.stdin.write(b"first\n")
        client.stdin.flush()
        assert client.stdout.readline() == b"first\n"
        client.stdin.write(b"last\n")
        client.stdin.close()
        assert client.stdout.read() == b"".join(b"%d\n" % n for n in range(1, 50001)) + b"last\n"
        assert (client.stderr.read(), client.wait(PATIENCE)) == (b"1\n2\n3\n", 6)


def test_input_that_a_restart_may_have_cut_is_not_passed_off_as_whole(provost, dev):
    script = f"head -c 1 >/dev/null; echo up; {AWAIT_GO}; cat >/dev/null; touch finished"
    upload = provost.write("upload", bytes(32 << 20))
    with (
        upload.open("rb") as file,
        provost.start_script_in(dev, script, "--operation-id", "job", stdin=file) as client,
    ):
        wait_for(lambda: file.tell() >= 2 << 20, "more input than the command takes")
        provost.kill_daemon()
        assert client.wait(PATIENCE) == 123
        assert b"some may be missing" in client.stderr.read()
    provost.output_in(dev, "touch /tmp/go")
    assert provost.json("op", "cancel", "job")["state"] == "cancelled"
    assert provost.output_in(dev, "ls") == ""


def test_logs_of_a_background_command_from_any_offset(provost, dev):
    job = provost.detach_in(dev, f"printf 0123456789; printf abc >&2; {AWAIT_GO}; printf XYZ")
    wait_for(lambda: provost.cli("op", "logs", job).stderr == b"abc", "its output")
    logs = provost.cli("op", "logs", job, "--offset", "7:1")
    assert (logs.stdout, logs.stderr) == (b"789", b"bc")
    with provost.start("op", "logs", job, "-f", "--offset", "11") as beyond_the_end:
        provost.output_in(dev, "touch /tmp/go")
        assert beyond_the_end.communicate(timeout=PATIENCE) == (b"YZ", b"")
    provost.sh("true", "--operation-id", "elsewhere")
    listed = [item["operation_id"] for item in provost.json("op", "list", "--environment", dev)]
    assert job in listed
    assert "elsewhere" not in listed


def test_input_and_signals_over_plain_http(provost, dev):
    def post(operation_id, route, body):
        return provost.request("POST", f"/v1/operations/{operation_id}/{route}", body).status

    counter = provost.detach_in(dev, "wc -c", "-i")
    assert post(counter, "input", bytes(5 << 20)) == 200
    assert post(counter, "resize", {"rows": 9, "columns": 9}) == 409
    assert post(counter, "input?end=true", b"abc") == 200
    assert provost.output("op", "attach", counter) == b"%d\n" % ((5 << 20) + 3)

    sleeper = provost.detach_in(dev, "echo up; exec sleep 600")
    wait_for(lambda: provost.output("op", "logs", sleeper), "its start")
    assert post(sleeper, "input", b"x") == 409
    assert post(sleeper, "signal", {"signal": 65}) == 400
    assert post(sleeper, "signal", {"signal": signal.SIGTERM}) == 200
    assert provost.cli("op", "wait", sleeper).returncode == 128 + signal.SIGTERM


def test_presets_serve_run_tasks_and_environments(provost):
    presets = {
        "web": {"env": ["A=preset", "B=preset"], "cwd": "/tmp", "idle-ttl": "3h"},
        "bad": {"memory": "lots"},
    }
    provost.configure(json.dumps({"presets": presets}))
    done = provost.sh("echo $A $B $PWD", "--env", "B=own", "--preset", "web", "--cwd", "/usr")
    assert (done.stdout, done.stderr) == (b"preset own /usr\n", b"")
    task = b"{preset: web, steps: [{run: echo $A $PWD}]}"
    assert provost.output("task", "run", "-", input=task) == b"preset /tmp\n"
    environment = provost.create_environment("--preset", "web")
    assert provost.environment(environment)["idle_ttl_ms"] == 3 * 3600 * 1000
    assert provost.output_in(environment, "echo $A") == "preset\n"
    for name, complaint in [("bad", b"`lots`"), ("wbe", b"the nearest is `web`")]:
        refused = provost.sh("true", "--preset", name)
        assert refused.returncode == 125
        assert f"preset `{name}`".encode() in refused.stderr
        assert complaint in refused.stderr


def test_diff_verify_and_apply_cover_all_commands(anyone):
    anyone.repository({"a.txt": "old\n", "gone.txt": "x\n"})
    anyone.create_environment("--name", "dev", "--workspace", ".")
    anyone.output_in("dev", "echo new >a.txt", "--operation-id", "first")
    anyone.output_in("dev", "rm gone.txt; echo b >b.txt; touch /tmp/leftover")
    expected = {"a.txt": "modified", "b.txt": "added", "gone.txt": "deleted"}
    assert changes_of(anyone.json("diff", "dev")) == expected
    of_one_command = anyone.cli("diff", "first")
    assert of_one_command.returncode == 125
    assert b"provost diff env_" in of_one_command.stderr

    assert anyone.cli("verify", "dev", "--check", "grep new a.txt").returncode == 0
    assert anyone.cli("verify", "dev", "--check", "test -e /tmp/leftover").returncode == 121
    assert anyone.cli("verify", "dev", "--only", "a.txt").returncode == 121
    assert anyone.sh_in("dev", "true", "--check", "test -e b.txt").returncode == 0

    anyone.output("apply", "dev")
    assert anyone.git("status", "--short") == " M a.txt\n D gone.txt\n?? b.txt\n"


def test_applying_an_environment_warns_of_a_failed_verdict_on_the_same_changes(provost):
    dev = provost.create_environment()
    assert provost.sh_in(dev, "echo 1 >a", "--check", "grep 2 a").returncode == 121
    assert "is failed" in provost.json("apply", dev)["warnings"][0]
    provost.output_in(dev, "echo 2 >a")
    assert provost.json("apply", dev)["warnings"] == []


def test_applying_again_brings_the_rest_and_spares_the_users_edits(provost):
    lines = "".join(f"{number}\n" for number in range(20))
    provost.repository(dict.fromkeys(["twice", "mine", "undone", "back", "both"], lines))
    provost.create_environment("--name", "dev", "--workspace", ".")
    provost.output_in(
        "dev", r"for f in twice mine undone both; do echo a >>$f; done; rm back; printf '\0' >tmp"
    )
    provost.output("apply", "dev")
    provost.write("mine", "my own\n")
    assert provost.json("apply", "dev")["status"] == "already_applied"

    provost.output_in("dev", "echo b >>twice; git checkout -q undone back; rm tmp; echo n >new")
    rest = {"twice": "modified", "undone": "modified", "back": "added", "tmp": "deleted"}
    assert changes_of(provost.json("apply", "dev")) == {**rest, "new": "added"}
    assert provost.git("status", "--short") == " M both\n M mine\n M twice\n?? new\n"
    assert read(provost, "twice") == f"{lines}a\nb\n".encode()

    provost.write("both", f"top\n{lines}a\n")
    provost.output_in("dev", "echo b >>both; echo c >>twice")
    refused = provost.cli("apply", "dev", "--force")
    assert refused.returncode == 125
    assert b"both has changed" in refused.stderr
    assert read(provost, "twice") == f"{lines}a\nb\n".encode()
    assert provost.json("apply", "dev", "--3way")["merged"] == ["both"]
    assert read(provost, "both") == f"top\n{lines}a\nb\n".encode()
    assert read(provost, "mine") == b"my own\n"


def test_destroyed_work_can_be_applied_unless_it_was_discarded(provost):
    kept, discarded = (provost.create_environment() for _ in range(2))
    for environment in (kept, discarded):
        provost.output_in(environment, "echo work >result")
    assert f"provost apply {kept}".encode() in provost.cli("env", "destroy", kept).stderr
    assert provost.cli("env", "destroy", discarded, "--discard").stderr == b""
    assert b"discarded" in provost.cli("apply", discarded).stderr
    assert b"+work" in provost.output("diff", kept)
    provost.output("apply", kept)
    assert read(provost, "result") == b"work\n"


def test_list_and_destroy_by_label(provost):
    def listed(*flags):
        return {record["environment_id"] for record in provost.json("env", "list", *flags)}

    swept = {provost.create_environment("--label", "sweep=7") for _ in range(2)}
    other = provost.create_environment("--label", "sweep=8")
    assert listed("--label", "sweep=7") == swept
    assert provost.cli("env", "destroy").returncode == 125
    destroyed = provost.json("env", "destroy", "--label", "sweep=7")
    assert {record["environment_id"] for record in destroyed} == swept
    assert listed() == {other}
    assert listed("--all") >= swept | {other}
    assert provost.cli("env", "destroy", "missing", other).returncode == 125
    assert listed() == set()


def test_each_lifecycle_command_reaches_its_route(provost, dev):
    provost.output_in(dev, "echo kept >file")
    assert provost.output("env", "pause", dev) == b"dev is paused\n"
    assert provost.output("env", "resume", dev) == b"dev is ready\n"
    assert provost.output("env", "heartbeat", dev) == b""

    record = provost.json("env", "update", dev, "--allow", "a.test", "--publish", "8000")
    assert record["spec"]["network"]["allow"] == ["a.test"]
    assert [port["port"] for port in record["ports"]] == [8000]
    record = provost.json("env", "update", dev, "--revoke", "a.test", "--unpublish", "8000")
    assert (record["spec"]["network"]["allow"], record["ports"]) == ([], [])

    snapshot = provost.output("env", "snapshot", dev).decode().strip()
    assert [item["snapshot_id"] for item in provost.json("snapshot", "list", dev)] == [snapshot]
    restored = provost.create_environment("--snapshot", snapshot)
    fork = provost.output("env", "fork", dev, "--name", "twin").decode().strip()
    assert provost.environment("twin")["environment_id"] == fork
    provost.output("snapshot", "remove", snapshot)
    assert snapshot.encode() not in provost.output("snapshot", "list")
    assert [provost.output_in(copy, "cat file") for copy in (restored, fork)] == ["kept\n"] * 2


def test_a_denied_creation_exits_as_a_denied_run(provost):
    provost.configure("policy: [{id: closed, match: {action: environment}, effect: deny}]")
    denied = provost.cli("env", "create")
    assert (denied.returncode, denied.stdout) == (120, b"")
    assert b"closed" in denied.stderr
