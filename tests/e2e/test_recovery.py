"""Crashes, races and failing steps leave a truthful record and nothing else."""

import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver import PATIENCE, processes_with, wait_for

# The state that an operation must have after the daemon died just before each step.
STATE_AFTER_CRASH = {
    "decide": None,
    "admit": None,
    "route": "not_executed",
    "provision": "not_executed",
    "check_ticket": "not_executed",
    "credentials": "not_executed",
    "dispatch": "not_executed",
    "execute": "unknown",
    "save": "unknown",
    "verify": "unknown",
    "record": "unknown",
    "destroy": "completed",
}


def holdings_in(note_lines):
    """The cgroups and guest processes that an environment's note names."""
    lines = [line.split() for line in note_lines]
    cgroups = [Path(line[1]) for line in lines if line[0] == "cgroup"]
    return cgroups + [Path("/proc", line[1]) for line in lines if line[0] == "guest"]


def host_holdings(user):
    notes = "".join((folder / "note").read_text() for folder in user.environment_folders())
    return holdings_in(notes.splitlines())


def still_there(holdings):
    """A zombie has ended. When it is reaped is up to the machine's init."""

    def is_there(path):
        with contextlib.suppress(OSError):
            return "State:\tZ" not in (path / "status").read_text()
        return path.exists()

    return [path for path in holdings if is_there(path)]


def assert_nothing_left(user, holdings):
    assert user.environment_folders() == []
    assert still_there(holdings) == []
    assert str(user.folder) not in Path("/proc/self/mountinfo").read_text()
    assert list((user.home / "spool").iterdir()) == []


def wait_for_death(user):
    wait_for(lambda: not user.json("daemon", "status").get("running"), "the daemon to die")


@pytest.mark.parametrize(("step", "state"), STATE_AFTER_CRASH.items())
def test_killing_the_daemon_at_each_step(anyone, marker, step, state):
    # Written in place, the file counts how often the command really ran.
    script = f"echo ran >>count; sleep {marker} >/dev/null 2>&1 &"
    flags = ["--write", "--operation-id", "once"]
    anyone.start_daemon(faults=f"{step}=kill")
    first = anyone.sh(script, *flags)
    wait_for_death(anyone)
    holdings = host_holdings(anyone)
    # At `destroy` the crash races the answer.
    assert first.returncode in ((0, 123) if state == "completed" else (123,))

    anyone.start_daemon()
    assert_nothing_left(anyone, holdings)
    assert processes_with(marker) == []
    assert anyone.operation("once").get("state") == state

    again = anyone.observe(script, *flags)
    assert again["state"] == (state or "completed")
    has_run = state != "not_executed" and step != "execute"
    count = anyone.workspace / "count"
    assert (count.read_text() if count.exists() else "") == ("ran\n" if has_run else "")
    anyone.output("audit", "verify")
    receipt = anyone.write(anyone.user_home / "receipt", anyone.output("receipt", "get", "once"))
    anyone.output("receipt", "verify", receipt)


def test_a_crash_during_the_command_keeps_its_output_and_changes(anyone, marker):
    script = f"echo work >made; echo so far; setsid sleep {marker} & sleep {marker}"
    with anyone.start_script(script, "--operation-id", "cut", "--check", "true") as process:
        holdings = host_holdings(anyone)
        assert still_there(holdings) == holdings != []
        anyone.kill_daemon()
        assert process.wait(PATIENCE) == 123
    wait_for(lambda: not processes_with(marker), "the sandbox to die with the daemon")

    operation = anyone.operation("cut")
    assert (operation["state"], operation["verdict"]) == ("unknown", "inconclusive")
    assert_nothing_left(anyone, holdings)
    assert anyone.output("op", "logs", "cut") == b"so far\n"
    assert b"+work" in anyone.output("diff", "cut")
    assert all(artifact["partial"] for artifact in operation["artifacts"])


def test_a_crash_during_a_check_is_never_verified(anyone, marker):
    flags = ["--operation-id", "cut", "--check", f"exec sleep {marker}"]
    with anyone.start("run", *flags, "--", "sh", "-c", "echo work | tee made") as process:
        wait_for(lambda: processes_with(f"sleep\0{marker}"), "the check")
        holdings = host_holdings(anyone)
        anyone.kill_daemon()
        assert process.wait(PATIENCE) == 123
    operation = anyone.operation("cut")
    assert (operation["state"], operation["verdict"]) == ("completed", "inconclusive")
    assert anyone.output("op", "logs", "cut") == b"work\n"
    assert b"+work" in anyone.output("diff", "cut")
    assert_nothing_left(anyone, holdings)


def test_stopping_the_daemon_cancels_and_cleans_up(anyone, marker):
    with anyone.start_script(f"echo up; sleep {marker}", "--operation-id", "long") as process:
        holdings = host_holdings(anyone)
        anyone.output("daemon", "stop")
        assert_nothing_left(anyone, holdings)
        assert process.wait(PATIENCE) == 143
    assert anyone.operation("long")["state"] == "cancelled"


def test_fifty_concurrent_sends_run_it_once(provost):
    flags = ["--write", "--operation-id", "once"]
    provost.start_daemon()
    with ThreadPoolExecutor(50) as pool:
        sends = [
            pool.submit(provost.observe, "echo ran >>count; sleep 0.3; echo $$", *flags)
            for _ in range(50)
        ]
    observations = [send.result() for send in sends]
    assert (provost.workspace / "count").read_text() == "ran\n"
    assert observations[0]["state"] == "completed"
    assert observations == [observations[0]] * 50

    other = provost.sh("echo other >>count", *flags)
    assert other.returncode == 125
    assert b"another proposal" in other.stderr
    assert (provost.workspace / "count").read_text() == "ran\n"


def test_twenty_racing_clis_start_one_daemon(anyone):
    processes = [anyone.start("run", "--", "echo", str(number)) for number in range(20)]
    outputs = [process.communicate(timeout=PATIENCE) for process in processes]
    assert outputs == [(f"{number}\n".encode(), b"") for number in range(20)]
    assert (anyone.home / "daemon.log").read_text().count("is ready") == 1
    assert len(anyone.json("op", "list")) == 20


def test_a_start_that_reaches_a_dying_daemon_starts_the_next(provost):
    provost.home.mkdir(mode=0o700, exist_ok=True)
    with socket.create_server(str(provost.home / "provost.sock"), family=socket.AF_UNIX) as dying:
        dying.settimeout(PATIENCE)
        starting = provost.start("daemon", "start", "--json")
        dying.accept()[0].close()
    output, errors = starting.communicate(timeout=PATIENCE)
    assert (starting.returncode, errors) == (0, b"")
    assert json.loads(output)["pid"] == provost.json("daemon", "status")["pid"]


def test_a_workspace_that_cannot_be_saved_is_kept(anyone):
    anyone.start_daemon(faults="save=fail")
    observation = anyone.observe("echo only copy >made", "--check", "true")
    assert (observation["exit"], observation["verdict"]) == (123, "inconclusive")
    assert any("quarantined" in warning for warning in observation["warnings"])
    anyone.output("daemon", "stop")
    anyone.start_daemon()
    (folder,) = anyone.environment_folders()
    assert (folder / "files/changes/made").read_text() == "only copy\n"
    assert still_there(host_holdings(anyone)) == []


@pytest.mark.parametrize(
    ("fault", "stage"),
    [
        ("route", "channel"),
        ("provision", "readiness"),
        ("check_ticket", "identity"),
        ("execute", "action"),
        ("check_site", "verification"),
        ("save", "artifacts"),
        ("destroy", "cleanup"),
    ],
)
def test_explain_names_the_stage_that_failed(provost, fault, stage):
    provost.start_daemon(faults=f"{fault}=fail")
    checks = ["--check", "true"] if fault == "check_site" else []
    operation_id = provost.observe("true", *checks)["operation_id"]
    provost.output("daemon", "stop")
    provost.start_daemon(faults="destroy=fail" if fault == "destroy" else "")
    assert provost.json("op", "explain", operation_id)["failed_stage"] == stage
    provost.output("daemon", "stop")
    provost.start_daemon()
    assert len(provost.environment_folders()) == (1 if fault == "save" else 0)


def test_the_chain_runs_in_order_and_saves_before_it_destroys(provost):
    operation = provost.operation(
        provost.observe("echo x | tee made", "--check", "true")["operation_id"]
    )
    steps = [
        step["step"]
        for step in operation["trace"]
        if step["stage"] != "artifacts" or step["step"] == "save"
    ]
    assert steps == list(STATE_AFTER_CRASH)[:-2]
    assert all(
        evidence["observed_at"] >= operation["ended_at"] for evidence in operation["evidence"]
    )

    def environment():
        return provost.request("GET", f"/v1/environments/{operation['environment_id']}").json

    wait_for(lambda: environment()["state"] == "destroyed", "clean-up")
    assert operation["finished_at"] < environment()["destroyed_at"]
    assert environment()["ready_at"] < operation["started_at"]
    assert json.loads(provost.output("artifact", "list", "--json"))
    assert b"+x" in provost.artifact(operation, "patch.diff")


def test_changes_too_large_for_a_patch_are_no_success(provost):
    observation = provost.observe("truncate -s 2G big")
    assert (observation["exit"], observation["result"]["exit_code"]) == (125, 0)
    assert "could not be saved" in observation["reason"]


@pytest.mark.parametrize("end", ["stop", "crash"])
def test_the_spare_sandbox_serves_once_and_goes_with_the_daemon(anyone, end):
    note = anyone.home / "local/spare/note"

    def spare():
        lines = note.read_text().splitlines() if note.exists() else []
        return holdings_in(lines) if lines and lines[-1].startswith("guest") else None

    anyone.output("run", "--", "true")
    used = wait_for(spare, "a spare sandbox")
    # A run that comes before the spare is ready does without it.
    wait_for(lambda: anyone.output("run", "--", "true") or spare() != used, "its use")
    holdings = wait_for(spare, "another spare sandbox")
    if end == "stop":
        anyone.output("daemon", "stop")
    else:
        anyone.kill_daemon()
        anyone.start_daemon()
    assert not note.exists()
    assert_nothing_left(anyone, used + holdings)


def test_a_retry_from_another_shell_is_the_same_request(provost):
    first = provost.observe("echo $$", "--operation-id", "same")
    assert provost.observe("echo $$", "--operation-id", "same", env={"PATH": "/bin"}) == first


def test_a_command_that_could_not_be_set_up_is_not_executed(provost):
    observation = provost.observe("true", "--cwd", "missing")
    assert (observation["exit"], observation["state"]) == (125, "not_executed")
    assert "working folder missing" in observation["reason"]


@pytest.mark.parametrize("disk", ["64M", "8G"])
def test_the_record_says_whether_unsaved_files_are_kept(provost, disk):
    provost.start_daemon(faults="save=fail")
    warnings = provost.observe("echo work >made", "--disk", disk)["warnings"]
    (warning,) = [text for text in warnings if "could not be saved" in text]
    provost.output("daemon", "stop")
    kept = provost.environment_folders()
    assert all(str(folder) in warning for folder in kept)
    assert ("lost" in warning) == (kept == [])
