"""A command in a living environment belongs to no connection, and to no one daemon."""

import contextlib
import json
import os
import signal

import pytest

from driver import content_hash, processes_with, shell_action, wait_for
from sandbox import set_secret
from visitor import Visitor


def end_daemon(user, how):
    if how == "killed":
        user.kill_daemon()
    else:
        user.output("daemon", "stop")


def numbers(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1)).encode()


@contextlib.contextmanager
def failing(folder):
    """A file stands where the store expects its folder."""
    aside = folder.rename(folder.with_name("aside"))
    folder.touch()
    try:
        yield
    finally:
        folder.unlink()
        aside.rename(folder)


def test_a_lost_reply_and_a_hang_up_cost_nothing(provost):
    box = Visitor(provost)
    script = f"echo ran >>/tmp/runs; seq 1 100; {box.at_gate('go')}; seq 101 200"
    proposal = {"operation_id": "job", "action": shell_action(script), "environment": box.id}
    with contextlib.closing(provost.connect()) as connection:
        headers = {"Content-Type": "application/json"}
        connection.request("POST", "/v1/operations", json.dumps(proposal), headers)
        wait_for(lambda: provost.cli("op", "logs", "job").stdout, "its first output")
    assert provost.request("POST", "/v1/operations?detach=true", proposal).status < 300
    assert provost.operation("job")["state"] == "running"
    box.open_gate("go")
    assert provost.request("POST", "/v1/operations", proposal).json["result"]["exit_code"] == 0
    assert box.logs("job") == numbers(1, 200)
    assert box.output("cat /tmp/runs") == "ran\n"


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_a_command_outlives_the_daemon_and_is_judged(anyone, how):
    box = Visitor(anyone)
    script = (
        f"seq 1 50000; {box.at_gate('one')}; seq 50001 400000; echo late >&2; "
        f"{box.at_gate('two')}; echo done >made; seq 400001 400010"
    )
    checks = ["--check", "grep done made", "--check-files", f"{anyone.write('hidden', 'x')}:hidden"]
    box.launch("job", script, *checks, "--check", "test $(cat hidden) = x")
    end_daemon(anyone, how)
    box.open_gate("one")
    assert anyone.operation("job")["state"] == "running"
    end_daemon(anyone, how)
    box.open_gate("two")
    outcome = box.outcome("job")
    assert (outcome["state"], outcome["verdict"]) == ("completed", "verified"), outcome
    assert anyone.artifact(outcome, "stdout.log") == numbers(1, 400010)
    assert anyone.artifact(outcome, "stderr.log") == b"late\n"


def test_a_command_that_ends_without_a_daemon_keeps_its_result(provost, marker):
    box = Visitor(provost)
    box.launch("job", f"echo {marker}; {box.at_gate('go')}; echo last; exit 7")
    provost.kill_daemon()
    box.open_gate("go")
    wait_for(lambda: not processes_with(marker), "the command to end")
    assert box.outcome("job")["result"]["exit_code"] == 7
    assert box.logs("job").split() == [marker.encode(), b"last"]


def test_a_secret_that_a_restart_cuts_in_two_is_masked(provost, canary):
    set_secret(provost, "TOKEN", canary, "--host", "api.test")
    box = Visitor(provost)
    (box.gates / "value").write_text(canary)
    whole = "cat /mnt/gates/value"
    script = (
        f"{whole}; echo; printf 'next %s' $({whole} | cut -c-20); {box.at_gate('go')}; "
        f"{whole} | cut -c21-; echo end"
    )
    box.launch("job", script)
    wait_for(lambda: b"next" in box.logs("job"), "the first half")
    provost.kill_daemon()
    box.open_gate("go")
    box.outcome("job")
    assert box.logs("job") == b"[secret:TOKEN]\nnext [secret:TOKEN]\nend\n"
    (log,) = provost.operation("job")["artifacts"]
    assert log["secrets_found"] == ["TOKEN"]


def test_output_is_dropped_where_only_the_dead_daemon_could_mask_it(provost, canary):
    rule = {"id": "expose", "match": {}, "grant": {"unsafe_expose_secrets": ["KEY"]}}
    provost.configure(json.dumps({"policy": [rule]}))
    set_secret(provost, "KEY", canary, "--host", "db.test")
    box = Visitor(provost, "--unsafe-expose-secret", "KEY")
    box.launch("job", f"echo $KEY; {box.at_gate('go')}; echo $KEY")
    set_secret(provost, "KEY", "another-made-up-value", "--host", "db.test")
    provost.kill_daemon()
    box.open_gate("go")
    assert "was dropped" in box.outcome("job")["warnings"][0]
    assert box.logs("job") == b"[secret:KEY]\n"


def test_a_crash_during_the_checks_keeps_the_result(provost):
    box = Visitor(provost)
    provost.output("daemon", "stop")
    provost.start_daemon(faults="check_site=kill")
    box.sh("echo made | tee file", "--operation-id", "job", "--check", "true")
    outcome = box.outcome("job")
    assert (outcome["state"], outcome["verdict"]) == ("completed", "inconclusive")
    assert b"+made" in provost.artifact(outcome, "patch.diff")


def test_a_cancel_survives_the_daemon(provost, marker):
    box = Visitor(provost)
    box.launch("job", f"trap '' TERM; setsid sleep {marker} & echo partial; sleep {marker}")
    with provost.start("op", "cancel", "job") as canceller:
        wait_for(lambda: provost.operation("job")["state"] != "running", "the cancel")
        provost.kill_daemon()
        canceller.kill()
    outcome = box.outcome("job")
    assert (outcome["state"], outcome["result"]["stdout"]["text"]) == ("cancelled", "partial\n")
    assert processes_with(marker) == []


def test_a_command_whose_guest_has_gone_is_unknown(provost, marker):
    box = Visitor(provost)
    box.launch("job", f"echo so far; echo kept >made; exec sleep {marker}")
    (sleeper,) = wait_for(lambda: processes_with(f"sleep\0{marker}"), "the sleep")
    namespace = os.readlink(f"/proc/{sleeper}/ns/pid")
    guest = sleeper
    while os.readlink(f"/proc/{(parent := parent_of(guest))}/ns/pid") == namespace:
        guest = parent
    provost.kill_daemon()
    os.kill(guest, signal.SIGKILL)
    wait_for(lambda: not processes_with(marker), "the environment to end")
    assert box.outcome("job")["state"] == "unknown"
    assert box.logs("job") == b"so far\n"
    assert box.output("cat made") == "kept\n"


def parent_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return int(stat.read().rpartition(")")[2].split()[1])


@pytest.mark.parametrize(
    ("step", "state", "runs"),
    [("dispatch", "not_executed", 0), ("execute", "not_executed", 0), ("save", "completed", 1)],
)
def test_a_crash_at_a_step_gives_the_true_state(provost, step, state, runs):
    box = Visitor(provost)
    box.output("touch runs")
    provost.output("daemon", "stop")
    gate = provost.folder / "held"
    provost.start_daemon(faults=f"{step}=hold:{gate}")
    proposal = {"operation_id": "job", "action": shell_action("echo x | tee -a runs")}
    provost.request("POST", "/v1/operations?detach=true", {**proposal, "environment": box.id})

    def is_job_held():
        """Giving the environment its authority back passes the same step first."""
        if not gate.exists():
            return False
        listed = provost.request("GET", "/v1/operations").json
        if not any(each["state"] in ("authorized", "running") for each in listed[:1]):
            return True
        if listed[0]["operation_id"] == "job":
            return True
        gate.unlink()
        return False

    wait_for(is_job_held, "the step")
    provost.kill_daemon()
    assert box.outcome("job")["state"] == state
    assert box.output("cat runs") == "x\n" * runs


def test_a_failing_store_loses_nothing_of_a_living_environment(provost):
    box = Visitor(provost)
    with failing(provost.home / "blobs"):
        command = box.observe("echo printed; echo made >file", "--operation-id", "job")
        assert command["result"]["exit_code"] == 0
        assert "could not be saved" in command["warnings"][0]
        refused = box.verify()
        assert (refused["state"], refused["retryable"]) == ("not_executed", True)
    provost.kill_daemon()
    saved = box.verify()
    assert b"+made" in provost.artifact(saved, "patch.diff")
    assert provost.artifact(saved, "unsaved/job/stdout.log") == b"printed\n"


def test_output_waits_for_a_spool_that_fails(provost):
    box = Visitor(provost)
    script = f"echo started >&2; {box.at_gate('go')}; seq 1 1000; touch /tmp/printed"
    box.output(script, "--detach", "--operation-id", "job")
    wait_for(lambda: provost.cli("op", "logs", "job").stderr, "its start")
    with failing(provost.home / "spool"):
        box.open_gate("go")
        wait_for(lambda: not processes_with("touch /tmp/printed"), "the command to end")
        assert provost.operation("job")["state"] == "running"
    assert provost.artifact(box.outcome("job"), "stdout.log") == numbers(1, 1000)


def test_a_quarantined_run_is_saved_again_with_the_same_hash(anyone):
    anyone.write("file", "old\n")
    script = "echo new >file; echo printed"
    healthy = anyone.artifact(anyone.observe(script), "patch.diff")
    with failing(anyone.home / "blobs"):
        failed = anyone.observe(script, "--operation-id", "job")
        environment_id = failed["environment_id"]
        assert anyone.cli("env", "destroy", environment_id).returncode == 125
        assert anyone.json("env", "show", environment_id)["state"] == "quarantined"
    destroyed = anyone.json("env", "destroy", environment_id)
    assert destroyed["state"] == "destroyed"
    saved = anyone.operation(destroyed["final_operation_id"])
    hashes = {each["path"]: each["content_hash"] for each in saved["artifacts"]}
    assert hashes["patch.diff"] == content_hash(healthy)
    assert hashes["unsaved/job/stdout.log"] == content_hash(b"printed\n")
