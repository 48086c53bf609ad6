"""`provost task run` takes several steps through the chain in one environment, as one Run."""

import contextlib
import json
import sqlite3

import pytest

from driver import changes_of, snapshot


def run_task(user, text, *flags):
    """The Run's report, with the CLI's exit code under "exit"."""
    done = user.cli("task", "run", "-", "--json", *flags, input=text.encode())
    assert done.stdout, done.stderr
    return {**json.loads(done.stdout), "exit": done.returncode}


def operations_of(user, report):
    return [user.operation(step["operation_id"]) for step in report["steps"]]


def test_steps_share_one_environment_and_the_last_patch_holds_all(anyone):
    task = """
env: {GREETING: hello}
steps:
  - {name: first, run: echo $GREETING >one; echo kept >/tmp/note, check: test -e one}
  - {name: second, run: cat one /tmp/note >two, check: test -e one -a -e two}
"""
    report = run_task(anyone, task)
    assert (report["exit"], report["state"], report["verdict"]) == (0, "completed", "verified")
    first, second = operations_of(anyone, report)
    assert first["environment_id"] == second["environment_id"]
    assert first["run_id"] == second["run_id"] == report["run_id"]
    assert first["ticket_nonce"] != second["ticket_nonce"]
    assert (list(changes_of(first)), list(changes_of(second))) == (["one"], ["one", "two"])
    assert snapshot(anyone.workspace) == {}
    anyone.output("apply", second["operation_id"])
    assert (anyone.workspace / "two").read_text() == "hello\nkept\n"


def test_the_steps_output_passes_through(provost):
    task = provost.write("task.yaml", "steps: [{run: echo one}, {run: [printf, '%s', a b]}]")
    assert provost.output("task", "run", task) == b"one\na b"


@pytest.mark.parametrize(
    ("step", "exit_code", "verdict"),
    [
        ("{run: echo all done, checks: [{type: file, path: made}]}", 121, "failed"),
        ("{run: exit 3}", 3, "unverified"),
        ("{run: sleep 60, timeout: 100ms}", 124, "unverified"),
        ("{run: date}", 120, "unverified"),
    ],
    ids=["failed_verdict", "exit_code", "timeout", "denied"],
)
def test_a_task_stops_at_the_first_step_that_does_not_succeed(provost, step, exit_code, verdict):
    provost.configure("policy: [{id: no-dates, match: {command: date}, effect: deny}]")
    task = f"{{write: true, steps: [{{run: touch before}}, {step}, {{run: touch after}}]}}"
    report = run_task(provost, task)
    assert (report["exit"], report["state"], report["verdict"]) == (exit_code, "stopped", verdict)
    assert report["steps"][2]["operation_id"] is None
    assert list(snapshot(provost.workspace)) == ["before"]


def test_an_inconclusive_step_stops_the_task(provost):
    report = run_task(provost, "steps: [{run: pwd, check: pwd, check_setup: exit 1}, {run: pwd}]")
    assert (report["exit"], report["verdict"]) == (123, "inconclusive")
    assert report["steps"][1]["operation_id"] is None


def test_each_step_owns_its_artifacts(provost):
    task = """
steps:
  - {run: echo one | tee result, artifact: result}
  - {run: echo two | tee result, artifact: result}
"""
    report = run_task(provost, task)
    for operation, text in zip(operations_of(provost, report), [b"one\n", b"two\n"], strict=True):
        assert provost.artifact(operation, "result") == text
        assert provost.artifact(operation, "stdout.log") == text
        owners = {artifact["operation_id"] for artifact in operation["artifacts"]}
        assert owners == {operation["operation_id"]}
    listed = provost.json("artifact", "list", "--run-id", report["run_id"])
    assert [artifact["path"] for artifact in listed].count("result") == 2


def test_a_repeated_run_id_runs_nothing(provost):
    task = "{write: true, steps: [{run: echo ran >>count}, {run: echo ran >>count; exit 3}]}"
    first = run_task(provost, task, "--run-id", "nightly")
    assert run_task(provost, task, "--run-id", "nightly") == first
    provost.kill_daemon()
    assert run_task(provost, task, "--run-id", "nightly") == first
    other = task.replace("3", "4").encode()
    assert provost.cli("task", "run", "-", "--run-id", "nightly", input=other).returncode == 125
    count = provost.workspace / "count"
    assert count.read_text() == "ran\n" * 2
    run_task(provost, task, "--run-id", "another")
    assert count.read_text() == "ran\n" * 4


def test_a_run_that_a_crash_cut_short_is_not_taken_up_again(provost, marker):
    steps = f"[{{run: echo ran >>count; echo up; sleep {marker}}}, {{run: touch after}}]"
    task = provost.write("task.yaml", f"{{write: true, run_id: cut, steps: {steps}}}")
    with provost.start("task", "run", task) as process:
        assert process.stdout.readline() == b"up\n"
        provost.kill_daemon()
    assert process.returncode == 123
    report = provost.json("task", "run", task)
    assert report["state"] == "interrupted"
    assert [step["state"] for step in report["steps"]] == ["unknown", None]
    assert (provost.workspace / "count").read_text() == "ran\n"
    assert not (provost.workspace / "after").exists()


@pytest.mark.needs_sqlite
def test_a_runs_checkpoint_does_not_grow_with_the_output(provost):
    for run_id, size in (("soft", 1), ("loud", 5_000_000)):
        task = f"steps: [{{run: yes | head -c {size} | tee made, artifact: made}}]"
        report = run_task(provost, task, "--run-id", run_id)
        assert operations_of(provost, report)[0]["result"]["stdout"]["bytes"] == size
    provost.output("daemon", "stop")
    with contextlib.closing(sqlite3.connect(provost.home / "provost.db")) as database:
        sizes = dict(database.execute("SELECT run_id, length(record) FROM runs"))
    assert sizes["loud"] == sizes["soft"] < 1024


def test_a_step_is_not_charged_with_an_earlier_steps_memory(provost):
    task = """steps: [{run: [python3, -c, "b'x' * 200_000_000"]}, {run: "true"}]"""
    first, second = (
        operation["result"]["usage"]["peak_memory_mb"]
        for operation in operations_of(provost, run_task(provost, task))
    )
    assert second < 100 < first
