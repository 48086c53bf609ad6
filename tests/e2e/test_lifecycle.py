"""The states of a living environment, what each keeps, and who may see and change it."""

import contextlib
import os
import platform
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver import processes_with, wait_for
from lifecycle import (
    WEB_SERVER,
    Living,
    accepted,
    create,
    moment,
    refusal,
    request,
    restart_daemon,
    try_create,
)
from residue import holdings, running, still_there
from sandbox import set_secret

DEBUGGER = (
    """mkdir json; echo '{"Browser": "Mock/1", "webSocketDebuggerUrl": "ws://localhost/d"}'"""
    f" >json/version; {WEB_SERVER}"
)
PROBES = {
    "tcp:8000": WEB_SERVER,
    "http:8000/health": f"touch health; {WEB_SERVER}",
    "cdp:8000": DEBUGGER,
    "process:sleep": "exec sleep 600",
    "file:/tmp/up": "touch /tmp/up",
    "command:test -s made": "echo x >made",
}


def listed(user, query="living=true", token=None):
    records = accepted(request(user, "GET", f"/v1/environments?{query}", token=token))
    return [record["name"] for record in records]


def snapshots(user, token=None):
    records = accepted(request(user, "GET", "/v1/snapshots", token=token))
    return [record["snapshot_id"] for record in records]


def test_state_carries_across_commands_only_in_a_living_environment(anyone):
    anyone.write("base", "one\n")
    environment = create(anyone, workspace=str(anyone.workspace))
    environment.run("echo two >>base; echo kept >/tmp/note")
    anyone.write("base", "edited on the host\n")
    assert environment.run("cat base /tmp/note") == "one\ntwo\nkept\n"
    assert anyone.sh("echo kept >/tmp/note").returncode == 0
    assert anyone.sh("test -e /tmp/note").returncode == 1


def test_a_slow_service_holds_the_state_at_started_and_shows_in_time_to_ready(provost):
    start = f"until test -e go; do sleep 0.01; done; {WEB_SERVER}"
    environment = create(provost, detach=True, start=start, ready=["tcp:8000"])
    assert environment.await_state("started")["ready_at"] is None
    assert "is started" in refusal(environment.attempt("pause"), 409)
    environment.run("sleep 0.3")
    assert environment.state == "started"
    environment.run("touch go")
    record = environment.await_state("ready")
    assert record["time_to_ready_ms"] >= 300
    assert record["time_to_ready_ms"] >= 1000 * (
        moment(record["ready_at"]) - moment(record["created_at"])
    )
    states = [each["event"] for each in provost.audit_records() if "environment." in each["event"]]
    assert states == ["environment.created", "environment.started", "environment.ready"]


@pytest.mark.parametrize("probe", PROBES)
def test_each_probe_passes_and_times_out(provost, probe):
    detail = refusal(try_create(provost, name="a", ready=[probe], ready_timeout_ms=100), 503)
    assert f"`{probe}` did not pass" in detail
    assert Living(provost, "a").state == "failed"
    assert provost.environment_folders() == []
    assert create(provost, name="a", start=PROBES[probe], ready=[probe]).state == "ready"


def test_a_failed_start_says_why_and_leaves_nothing(anyone, marker):
    start = f"sleep {marker} >/dev/null 2>&1 & echo no such module >&2; exit 3"
    detail = refusal(try_create(anyone, name="a", start=start, ready=["tcp:1"]), 400)
    assert "exit 3: no such module" in detail
    assert "no such module" in Living(anyone, "a").record["problem"]
    assert (processes_with(marker), holdings(anyone), listed(anyone)) == ([], [], [])


def test_a_start_that_a_restart_interrupts_goes_on(provost):
    start = "echo once >>starts; until test -e go; do sleep 0.01; done; touch up"
    environment = create(provost, detach=True, start=start, ready=["file:up"])
    environment.await_state("started")
    environment.run("until test -e starts; do sleep 0.01; done")
    provost.kill_daemon()
    provost.start_daemon()
    environment.run("touch go")
    environment.await_state("ready")
    assert environment.run("cat starts") == "once\n"


def test_one_that_a_crash_left_half_made_fails_and_frees_its_name(provost):
    provost.start_daemon("start=kill")
    with pytest.raises(ConnectionError):
        try_create(provost, name="a")
    provost.start_daemon()
    assert "daemon stopped" in Living(provost, "a").await_state("failed")["problem"]
    assert create(provost, name="a").state == "ready"


def test_illegal_transitions_are_refused_and_name_the_state(provost):
    environment = create(provost)
    assert "is ready" in refusal(environment.attempt("resume"), 409)
    assert environment.do("pause")["state"] == "paused"
    assert "is paused" in refusal(environment.attempt("pause"), 409)
    assert "env resume" in environment.refuses_commands()
    assert environment.do("resume")["state"] == "ready"
    assert "`memory`" in environment.attempt("snapshot", mode="memory").json["detail"]
    assert environment.destroy() == environment.destroy()
    for verb in ("pause", "resume", "snapshot", "fork", "heartbeat"):
        assert "is destroyed" in refusal(environment.attempt(verb), 409)
    assert "is destroyed" in environment.refuses_commands()


def test_a_pause_stops_processes_and_a_resume_lets_them_go_on(anyone):
    environment = create(anyone)
    environment.leave_running("while :; do echo tick >>ticks; sleep 0.005; done")
    environment.run("until test -s ticks; do sleep 0.01; done")
    environment.do("pause")
    frozen = environment.patch()
    restart_daemon(anyone)
    assert (environment.state, environment.patch()) == ("paused", frozen)
    environment.do("resume")
    wait_for(lambda: environment.patch() != frozen, "another tick")


def test_five_pauses_and_five_snapshots_lose_no_line(anyone):
    environment = create(anyone)
    for number in range(5):
        environment.run(f"echo {number} >>paused")
        environment.do("pause")
        environment.do("resume")
    for number in range(5):
        environment.run(f"echo {number} >>~/copied")
        snapshot = environment.do("snapshot")
        environment.destroy()
        environment = create(anyone, snapshot_id=snapshot["snapshot_id"])
    assert environment.run("cat paused ~/copied").split() == list("01234") * 2


def test_a_fork_diverges_without_touching_its_parent(anyone):
    anyone.write("file", "base\n")
    fields = {"workspace": str(anyone.workspace), "env": {"A": "1"}, "labels": {"team": "x"}}
    parent = create(anyone, name="parent", **fields)
    parent.run("echo parent >>file; touch gone")
    child = parent.fork(name="child")
    child.run("echo child $A >>file; rm gone")
    parent.run("echo later >>file; test -e gone")
    assert parent.run("cat file") == "base\nparent\nlater\n"
    assert (child.record["forked_from"], child.record["labels"]) == (parent.id, {"team": "x"})
    assert "is taken" in refusal(parent.attempt("fork", name="child"), 409)
    assert len(snapshots(anyone)) == 1
    parent.destroy()
    assert child.run("cat file") == "base\nparent\nchild 1\n"
    child.destroy()
    assert b"+parent\n+child 1\n" in child.final_patch()
    assert snapshots(anyone) == []


def test_a_snapshot_outlives_its_environment_until_it_is_removed(provost):
    first = create(provost, env={"A": "1", "B": "1"})
    first.run("echo before >file")
    snapshot = first.do("snapshot")
    first.run("echo after >file")
    first.destroy()
    snapshot_id = snapshot["snapshot_id"]
    path = f"/v1/snapshots/{snapshot_id}"
    assert accepted(request(provost, "GET", path)) == snapshot
    other = try_create(provost, snapshot_id=snapshot_id, workspace=str(provost.workspace))
    assert "`workspace`" in refusal(other, 400)
    second = create(provost, snapshot_id=snapshot_id, env={"B": "2"})
    assert second.record["workspace"]["snapshot_id"] == snapshot_id
    accepted(request(provost, "DELETE", path))
    refusal(try_create(provost, snapshot_id=snapshot_id), 404)
    assert second.run("cat file; echo $A$B") == "before\n12\n"


def test_findings_block_a_copy_that_has_its_files(provost, canary):
    set_secret(provost, "TOKEN", canary, "--host", "api.test")
    first = create(provost, secrets=["TOKEN"], network={"allow": ["api.test"]})
    first.run("echo work >file")
    snapshot_id = first.do("snapshot")["snapshot_id"]
    provost.output("secret", "remove", "TOKEN")
    assert "TOKEN" in refusal(try_create(provost, name="b", snapshot_id=snapshot_id), 409)
    second = Living(provost, "b")
    assert (second.state, second.record["findings"][0]["changed"]) == ("stopped", "credential")
    assert b"+work" in second.patch()
    assert "TOKEN" in second.refuses_commands()
    record = second.do("resume", accept_changes=True)
    assert (record["state"], record["findings"], record["spec"]["secrets"]) == ("ready", [], [])
    assert second.run('cat file; echo "[$TOKEN]"') == "work\n[]\n"


def test_an_environment_whose_guest_dies_stops_with_its_files(anyone):
    environment = create(anyone, start="echo started >>starts", ready=["file:starts"])
    (guest,) = [path for path in running(anyone) if path.parent == Path("/proc")]
    os.kill(int(guest.name), signal.SIGKILL)
    assert "from outside" in environment.await_state("stopped")["stop_reason"]
    assert running(anyone) == []
    environment.run("until test $(wc -l <starts) = 2; do sleep 0.01; done")
    assert environment.state == "ready"


def test_a_guest_that_died_without_a_daemon_is_found_stopped(provost):
    environment = create(provost)
    environment.run("echo work >file")
    provost.kill_daemon()
    (guest,) = [path for path in running(provost) if path.parent == Path("/proc")]
    os.kill(int(guest.name), signal.SIGKILL)
    wait_for(lambda: not still_there([guest]), "the guest's end")
    provost.start_daemon()
    assert environment.state == "stopped"
    assert environment.do("resume")["state"] == "ready"
    assert environment.run("cat file") == "work\n"


def test_a_name_is_held_until_its_environment_is_gone(provost):
    provost.start_daemon()
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: try_create(provost, name="dev"), range(4)))
    assert sorted(reply.status for reply in replies) == [200, 409, 409, 409]
    assert create(provost, provost.token("ci", tenant="other"), name="dev").state == "ready"
    first = Living(provost, "dev").destroy()
    assert Living(provost, "dev").record == first
    assert create(provost, name="dev").id == Living(provost, "dev").record["environment_id"]


def test_a_create_that_is_sent_again_gives_the_first_environment(provost):
    provost.start_daemon()
    fields = {"operation_id": "make-1", "name": "dev", "start": "touch up", "ready": ["file:up"]}
    with ThreadPoolExecutor(3) as pool:
        records = list(pool.map(lambda _: accepted(try_create(provost, **fields)), range(3)))
    assert len({(record["environment_id"], record["state"]) for record in records}) == 1
    assert listed(provost) == ["dev"]
    refusal(try_create(provost, operation_id="make-1", name="another"), 409)


def test_policy_decides_on_a_create_and_the_ledger_has_it(provost):
    provost.configure("policy: [{id: no-mining, match: {command: 'mine*'}, effect: deny}]")
    assert "no-mining" in refusal(try_create(provost, start="mine coins"), 403)
    assert provost.cli("env", "create", "--start", "mine coins").returncode == 120
    agent = provost.token("ci")
    refusal(try_create(provost, agent, workspace=str(provost.workspace)), 403)
    assert listed(provost, "limit=10") == []
    operation = provost.operation(create(provost, agent).record["operation_id"])
    assert (operation["state"], operation["proposal"]["action"]["verb"]) == ("completed", "create")


def test_another_subject_or_tenant_finds_nothing(provost):
    token = provost.token("ci")
    own = create(provost, token, name="dev")
    snapshot_id = own.do("snapshot")["snapshot_id"]
    assert (listed(provost, token=token), snapshots(provost, token)) == (["dev"], [snapshot_id])
    for stranger in (provost.token("other"), provost.token("ci", "admin", "elsewhere")):
        for reference in (own.id, "dev"):
            foreign = Living(provost, reference, stranger)
            replies = [foreign.attempt(verb) for verb in ("pause", "fork", "snapshot", "heartbeat")]
            replies += [foreign.request(method, body={}) for method in ("GET", "PATCH", "DELETE")]
            assert {reply.status for reply in [*replies, foreign.submit("true")]} == {404}
        refusal(try_create(provost, stranger, snapshot_id=snapshot_id), 404)
        refusal(request(provost, "DELETE", f"/v1/snapshots/{snapshot_id}", token=stranger), 404)
        assert (listed(provost, token=stranger), snapshots(provost, stranger)) == ([], [])
    refusal(Living(provost, "dev", provost.token("boss", "approver")).request("DELETE"), 403)
    assert own.run("echo mine") == "mine\n"


def test_lists_filter_by_state_and_label(provost):
    create(provost, name="a", labels={"team": "x", "try": "1"})
    create(provost, name="b", labels={"team": "x"}).do("pause")
    create(provost, name="c", labels={"team": "y"}).destroy()
    provost.sh("true")
    assert listed(provost) == ["b", "a"]
    assert listed(provost, "label=team%3Dx&limit=1") == ["b"]
    assert listed(provost, "label=team%3Dx&label=try%3D1") == ["a"]
    assert listed(provost, "living=true&state=destroyed") == ["c"]


@pytest.mark.needs_root
def test_the_record_agrees_with_what_is_seen_inside(provost):
    data = provost.make_folder("data")
    provost.write("file", "x")
    fields = {"cpu": 1, "memory_mb": 300, "hard_ttl_ms": 600_000, "idle_ttl_ms": 60_000}
    mounts = [{"source": str(data), "target": "/mnt/data"}]
    environment = create(provost, workspace=str(provost.workspace), mounts=mounts, **fields)
    record = environment.record
    assert (record["cpu"], record["memory_mb"], environment.run("nproc")) == (1, 300, "1\n")
    assert record["os"].startswith(platform.freedesktop_os_release()["PRETTY_NAME"])
    assert record["image_digest"].startswith("sha256:")
    assert record["identity_binding"] == "default/owner:owner"
    assert moment(record["expires_at"]) - moment(record["created_at"]) == pytest.approx(600)
    decision = provost.operation(record["operation_id"])["decision"]
    assert record["network_policy_version"] == decision["policy_version"]

    (log,) = accepted(environment.submit("echo hello"))["artifacts"]
    path = f"/v1/workspaces/{record['workspace']['workspace_id']}"
    workspace = accepted(request(provost, "GET", path))
    assert log["artifact_id"] in workspace["artifact_ids"]
    assert (workspace["base"], workspace["persistence"]) == ("captured", "workspace")
    assert (workspace["mounts"], workspace["idle_ttl_ms"]) == (mounts, 60_000)
    assert workspace["template_version"] == record["template_digest"]

    single = Living(provost, provost.observe("true", "--memory", "300M")["environment_id"])
    fields = ("os", "image_digest", "memory_mb", "identity_binding", "network_policy_version")
    assert [single.record[field] for field in fields] == [record[field] for field in fields]


def test_each_scope_of_a_workspace_refuses_what_lies_outside(provost, canary):
    for name in ("GRANTED", "OTHER"):
        set_secret(provost, name, f"{name}-{canary}", "--host", "api.test")
    network = {"allow": ["api.test"]}
    environment = create(provost, artifact_scope=["out/**"], secrets=["GRANTED"], network=network)
    workspace = environment.record["workspace"]
    assert (workspace["artifact_scope"], workspace["secret_scope"]) == (["out/**"], ["GRANTED"])
    environment.run('test -n "$GRANTED" && test -z "$OTHER"')
    environment.run(" && ".join(f"touch {path}/x" for path in workspace["read_write_scope"]))
    environment.run("! touch /usr/x && ! touch /etc/x && mkdir out && echo a | tee out/a private")
    kept = accepted(environment.submit("true", artifacts=["out/**"]))["artifacts"]
    assert [artifact["path"] for artifact in kept] == ["out/a"]
    outside = environment.submit("true", artifacts=["private"])
    assert b"scope" in outside.body
    assert not outside.json.get("artifacts")


def test_a_record_holds_no_value_of_a_secret(provost, canary):
    earlier = create(provost, env={"KEY": canary})
    set_secret(provost, "TOKEN", canary, "--host", "api.test")
    assert earlier.record["spec"]["env"] == {"KEY": "[secret:TOKEN]"}
    for fields in ({"env": {"KEY": canary}}, {"start": f"login {canary}"}):
        detail = refusal(try_create(provost, **fields), 400)
        assert "--secret" in detail
        assert canary not in detail


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"name": "env_1"}, "as ids do"),
        ({"idle_ttl_ms": 0}, "idle lifetime"),
        ({"ready": ["smoke:1"]}, "smoke"),
        ({"publish": ["70000"]}, "65535"),
        ({"publish": ["80", "8080:80"]}, "twice"),
        ({"persistence": "forever"}, "ephemeral"),
        ({"workspace": "/nonexistent"}, "/nonexistent"),
    ],
)
def test_bad_terms_are_refused_by_name(provost, fields, complaint):
    assert complaint in refusal(try_create(provost, **fields), 400)
    assert listed(provost, "limit=10") == []


@pytest.mark.parametrize("step", ["pause", "snapshot"])
@pytest.mark.parametrize("fault", ["fail", "kill"])
def test_a_pause_or_snapshot_that_is_cut_short_leaves_it_running(provost, step, fault):
    provost.start_daemon(f"{step}={fault}")
    environment = create(provost)
    environment.leave_running("until test -e go; do sleep 0.01; done; touch went")
    with contextlib.suppress(ConnectionError):
        refusal(environment.attempt(step), 500)
    provost.start_daemon()
    assert (environment.state, snapshots(provost)) == ("ready", [])
    environment.run("touch go; until test -e went; do sleep 0.01; done")


def test_a_later_start_that_fails_keeps_the_files(provost):
    fields = {"start": "test ! -e broken && touch /dev/shm/up", "ready": ["file:/dev/shm/up"]}
    environment = create(provost, **fields)
    environment.run("echo work >broken")
    environment.update(idle_ttl_ms=100)
    environment.await_state("stopped")
    assert "exit 1" in environment.refuses_commands()
    assert (environment.state, running(provost)) == ("stopped", [])
    assert b"+work" in environment.patch()


def test_a_sandbox_that_a_crash_left_on_a_stopped_environment_is_ended(provost):
    environment = create(provost)
    environment.run("echo work >file")
    environment.update(idle_ttl_ms=100)
    environment.await_state("stopped")
    restart_daemon(provost, "save=kill")
    with pytest.raises(ConnectionError):
        environment.patch()
    assert running(provost)
    provost.start_daemon()
    wait_for(lambda: not running(provost), "the end of the sandbox")
    assert (environment.state, environment.run("cat file")) == ("stopped", "work\n")
