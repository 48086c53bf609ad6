"""One clean-up path: in order, resumed after a crash, and never at the cost of the only copy."""

import contextlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from driver import content_hash, processes_with, wait_for
from lifecycle import Living, accepted, create, is_listening, refusal, restart_daemon
from residue import holdings, running, still_there
from sandbox import BEARER, CURL, set_secret

STEPS = [
    "revoke_credentials",
    "save_artifacts",
    "flush_audit",
    "delete_temporary_credentials",
    "destroy_workspace",
    "release_compute",
    "remove_network_rules",
]


def passed_steps(record):
    return [step["step"] for step in record["trace"] if step["failure"] is None]


def busy_environment(user, marker, **fields):
    """With unsaved work, a running command, a process that has left it, and a port."""
    environment = create(user, publish=["8000"], **fields)
    environment.run("echo only copy >file")
    environment.leave_running(f"trap '' TERM; setsid sleep {marker}")
    command = environment.submit(f"touch /tmp/runs; sleep {marker}", detach=True).json
    environment.run("until test -e /tmp/runs; do sleep 0.01; done")
    return environment, command["operation_id"]


@contextlib.contextmanager
def failing_artifact_store(user):
    blobs = user.home / "blobs"
    away = blobs.rename(user.home / "blobs.away")
    blobs.touch()
    yield
    blobs.unlink()
    away.rename(blobs)


def test_the_trace_has_seven_steps_in_order_and_nothing_is_left(anyone, marker):
    environment, command = busy_environment(anyone, marker)
    held, port = holdings(anyone), environment.record["ports"][0]["host_port"]
    assert still_there(held)
    assert is_listening(port)
    record = environment.destroy()
    assert (record["state"], passed_steps(record)) == ("destroyed", STEPS)
    assert (still_there(held), processes_with(marker), is_listening(port)) == ([], [], False)
    assert anyone.operation(command)["state"] == "cancelled"
    assert b"+only copy" in environment.final_patch()
    assert list(anyone.home.rglob(f"*{environment.id}*")) == []


@pytest.mark.parametrize("step", STEPS)
def test_a_daemon_killed_at_any_step_leaves_no_residue_and_loses_nothing(provost, marker, step):
    provost.start_daemon(f"{step}=kill")
    environment, command = busy_environment(provost, marker)
    held, port = holdings(provost), environment.record["ports"][0]["host_port"]
    with pytest.raises(ConnectionError):
        environment.destroy()
    provost.start_daemon()
    assert passed_steps(environment.await_state("destroyed")) == STEPS
    assert (still_there(held), processes_with(marker), is_listening(port)) == ([], [], False)
    assert provost.operation(command)["state"] == "cancelled"
    assert b"+only copy" in environment.final_patch()


def test_a_step_that_fails_is_named_and_the_next_daemon_goes_on_from_it(provost):
    provost.start_daemon("destroy_workspace=fail")
    environment = create(provost)
    environment.run("echo only copy >file")
    assert "destroy_workspace" in refusal(environment.request("DELETE"), 500)
    saved = environment.record["final_operation_id"]
    assert "being destroyed" in environment.refuses_commands()
    assert running(provost) == []
    restart_daemon(provost)
    assert environment.await_state("destroyed")["final_operation_id"] == saved


@pytest.mark.parametrize("retry", ["destroy", "restart"])
def test_a_failing_store_quarantines_revokes_and_a_retry_stores_the_same_hash(
    anyone, mocks, canary, marker, retry
):
    server = mocks.https()
    mocks.configure(anyone)
    set_secret(anyone, "TOKEN", canary, "--host", "api.test")
    environment = create(anyone, secrets=["TOKEN"], network={"allow": [server.at()]})
    environment.run("echo only copy >file")
    expected = content_hash(environment.patch())
    environment.leave_running(
        f"while sleep 0.02; do {CURL} {BEARER} {server.url()}; done #{marker}\n"
    )
    wait_for(lambda: server.requests, "a request with the secret")
    assert canary in server.requests[0].headers["authorization"]
    with failing_artifact_store(anyone):
        assert "quarantined" in refusal(environment.request("DELETE"), 500)
        record = environment.record
        assert (record["state"], passed_steps(record)) == ("quarantined", ["revoke_credentials"])
        assert (processes_with(marker), running(anyone)) == ([], [])
        wait_for(lambda: all(each.is_closed for each in server.connections), "closed connections")
        assert "is quarantined" in refusal(environment.attempt("resume"), 409)
        assert "is quarantined" in environment.refuses_commands()
    if retry == "destroy":
        environment.destroy()
    else:
        restart_daemon(anyone)
    assert passed_steps(environment.await_state("destroyed")) == STEPS
    assert content_hash(environment.final_patch()) == expected
    assert holdings(anyone) == []


def test_discarding_gives_up_what_cannot_be_saved(provost):
    environment = create(provost)
    environment.run("echo only copy >file")
    with failing_artifact_store(provost):
        refusal(environment.request("DELETE"), 500)
        record = accepted(environment.request("DELETE", "?discard=true"))
    assert (record["state"], record["final_operation_id"]) == ("destroyed", None)
    assert holdings(provost) == []


def test_destroying_saves_what_a_single_run_left_in_quarantine(provost):
    provost.start_daemon()
    with failing_artifact_store(provost):
        environment = Living(provost, provost.observe("echo only copy >file")["environment_id"])
        environment.await_state("quarantined")
        wait_for(lambda: not running(provost), "the end of its sandbox")
        refusal(environment.request("DELETE"), 500)
        assert environment.state == "quarantined"
    assert environment.destroy()["state"] == "destroyed"
    assert b"+only copy" in environment.final_patch()
    assert holdings(provost) == []


def test_a_paused_a_stopped_and_a_starting_environment_are_saved_too(provost):
    paused, stopped = create(provost), create(provost)
    starting = create(provost, detach=True, ready=["file:never"])
    starting.await_state("started")
    for environment in (paused, stopped, starting):
        environment.run("echo only copy >file")
    paused.do("pause")
    stopped.update(idle_ttl_ms=100)
    stopped.await_state("stopped")
    for environment in (paused, stopped, starting):
        assert environment.destroy()["state"] == "destroyed"
        assert b"+only copy" in environment.final_patch()
    assert holdings(provost) == []


def test_destroys_that_race_with_commands_save_once_and_all_that_completed(provost):
    environment = create(provost)

    def append(number):
        return environment.submit(f"echo {number} >>file").json.get("state") == "completed"

    assert append(0)
    with ThreadPoolExecutor(8) as pool:
        commands = [pool.submit(append, number) for number in range(1, 5)]
        records = [pool.submit(environment.destroy) for _ in range(3)]
        commands += [pool.submit(append, number) for number in range(5, 9)]
    assert len({record.result()["final_operation_id"] for record in records}) == 1
    patch = environment.final_patch().decode()
    completed = [number for number, command in enumerate(commands, 1) if command.result()]
    assert [number for number in [0, *completed] if f"+{number}\n" not in patch] == []
    assert holdings(provost) == []


@pytest.mark.parametrize("is_stopped", [False, True])
def test_work_is_saved_when_all_that_it_was_given_has_gone(provost, canary, is_stopped):
    set_secret(provost, "TOKEN", canary, "--host", "api.test")
    base, data = provost.make_folder("base"), provost.make_folder("data")
    provost.write(base / "file", "one\n")
    grants = {"secrets": ["TOKEN"], "network": {"allow": ["api.test"]}}
    environment = create(provost, workspace=str(base), mounts=[{"source": str(data)}], **grants)
    environment.run("echo two >>file")
    if is_stopped:
        environment.update(idle_ttl_ms=100)
        environment.await_state("stopped")
    shutil.rmtree(base)
    shutil.rmtree(data)
    provost.output("secret", "remove", "TOKEN")
    provost.configure("policy: [{id: nothing, match: {command: '*'}, effect: deny}]")
    restart_daemon(provost)
    environment.destroy()
    assert b" one\n+two\n" in environment.final_patch()


def test_work_in_an_environment_that_never_gets_ready_is_saved(provost):
    start = "until test -e file; do sleep 0.01; done; until test -e /tmp/go; do sleep 0.01; done"
    environment = create(provost, detach=True, start=f"{start}; exit 3", ready=["tcp:1"])
    environment.await_state("started")
    environment.submit("echo work >file; touch /tmp/go")
    environment.await_state("failed")
    assert b"+work" in provost.output("diff", environment.id)
