"""Every command that can meet `ask` says so, and goes on after the yes."""

import json

import pytest

from calling import ASK_EXEC, approve, op, pending, with_exit
from driver import shell_action, wait_for
from mocks import images
from mocks.shop import Shop

ASK_ALL = {"id": "review", "match": {}, "effect": "ask"}
ASK_ENVIRONMENT = ASK_EXEC | {"match": {"action": "environment"}}


def approved(provost, *words, times=1):
    """Runs a command that must wait for so many approvals. Gives the last, and its output."""
    waiting = provost.start(*words)
    for _ in range(times):
        approval = pending(provost)
        approve(provost, approval)
    output, errors = waiting.communicate()
    assert waiting.returncode == 0, (output, errors)
    assert errors.count(b"waiting for approval") == times and provost.json("approval", "list") == []
    return approval, output.decode()


def test_the_approvals_of_an_environment_name_it(provost, mocks):
    mocks.configure(provost, policy=[ASK_ENVIRONMENT])
    creation, output = approved(provost, "env", "create", "--name", "dev")
    assert creation["command"] == "environment create dev" and "env_" not in json.dumps(creation)
    box = output.strip()
    provost.output_in(box, "echo kept >file")
    for verb, *flags in (["update", "--idle-ttl", "1h"], ["resume"], ["fork", "--name", "copy"]):
        if verb == "resume":
            provost.output("env", "pause", box)
        assert provost.cli("env", verb, box, *flags, "--no-wait").returncode == 122
        approval = pending(provost)
        assert approval["command"] == f"environment {verb} {box}"
        assert approval["target"] == f"environment:{box}"
        approve(provost, approval)
        provost.output("env", verb, box, *flags, "--no-wait")
    assert provost.output_in("copy", "cat file") == "kept\n"


def test_the_approval_of_a_fork_is_for_its_source(provost, mocks):
    first, second = provost.create_environment(), provost.create_environment()
    mocks.configure(provost, policy=[ASK_ENVIRONMENT])
    provost.cli("env", "fork", first, "--no-wait")
    approve(provost, pending(provost))
    assert provost.cli("env", "fork", second, "--no-wait").returncode == 122
    provost.output("env", "fork", first, "--no-wait")


def test_the_approval_of_an_environment_covers_its_start_command(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC])
    start = "touch up; sleep 100"
    approval, box = approved(provost, "env", "create", "--start", start, "--ready", "file:up")
    started = provost.operation(provost.environment(box.strip())["start_operation_id"])
    assert started["approval_id"] == approval["approval_id"]
    assert provost.cli("exec", box.strip(), "--no-wait", "--", "sh", "-c", start).returncode == 122


def test_a_restart_keeps_the_network_that_was_approved_and_no_other(provost, mocks):
    server = mocks.http()
    mocks.configure(provost)
    provost.create_environment("--name", "earlier", "--allow", server.at())
    mocks.configure(provost, policy=[ASK_ENVIRONMENT])
    approved(provost, "env", "create", "--name", "dev", "--allow", server.at())
    for _ in range(2):
        provost.output("daemon", "stop")
        assert provost.sh_in("dev", f"curl -fsS {server.url()}").returncode == 0
        assert provost.sh_in("earlier", f"curl -fsS {server.url()}").returncode != 0
    assert "no network" in provost.environment("earlier")["problem"]
    assert provost.json("approval", "list") == []


def test_a_replay_can_be_approved(provost, mocks):
    provost.write("file", "text")
    provost.output("run", "--operation-id", "live", "--", "cat", "file")
    box = provost.create_environment()
    provost.output_in(box, "echo in")
    mocks.configure(provost, policy=[ASK_ALL])
    approved(provost, "run", "--operation-id", "captured", "--", "cat", "file")
    for original, times in (("live", 1), ("captured", 1), (box, 2)):
        assert approved(provost, "replay", original, times=times)[1].startswith("reproduced")


def test_a_build_a_task_and_a_retry_on_an_image_can_be_approved(provost, mocks):
    provost.output("template", "import", "base", images.busybox_image().write(provost.folder / "b"))
    mocks.configure(provost, policy=[ASK_EXEC])
    approved(provost, "template", "build", "app", "--from", "base", "--run", "echo built >/file")
    task = {"template": "app", "steps": [{"run": ["true"]}, {"run": ["cat", "/file"]}]}
    file = provost.write("../task.yaml", json.dumps(task))
    assert approved(provost, "task", "run", file, times=2)[1] == "built\n"
    approved(provost, "run", "--template", "app", "--operation-id", "first", "--", "true")
    attempt = op(provost, "retry", "first", "--no-wait")
    assert attempt["exit"] == 122
    approve(provost, attempt)
    assert op(provost, "wait", attempt)["exit"] == 0


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_input_that_is_dropped_is_warned_of(provost, mocks, flags):
    mocks.configure(provost, policy=[ASK_EXEC])
    words = ["run", "--no-wait", "--operation-id", "piped", *flags, "--", "wc", "-c"]
    assert provost.cli(*words, input=b"hello").stderr.count(b"standard input is dropped") == 1
    approve(provost, pending(provost))
    assert any("input is dropped" in text for text in op(provost, "wait", "piped")["warnings"])
    assert b"dropped" not in provost.cli("run", "--no-wait", *flags, "--", "true").stderr


def test_a_batch_waits_for_its_approvals_or_says_which_lines_do(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC])
    lines = [json.dumps({"action": shell_action(f"echo {number}")}) for number in (1, 2)]
    approved(provost, "submit", provost.write("../a.jsonl", "\n".join(lines)), times=2)
    parked = provost.cli("submit", "../a.jsonl", "--label", "round=2", "--no-wait", "--json")
    assert parked.returncode == 122 and b"0 platform faults" in parked.stderr
    assert [line["outcome"] for line in json.loads(parked.stdout)] == ["awaiting_approval"] * 2


def test_diff_waits_and_cp_can_be_given_again(provost, mocks):
    box = provost.create_environment()
    mocks.configure(provost, policy=[ASK_ALL])
    provost.write("file", "text\n")
    for source, destination in (("file", f"{box}:file"), (f"{box}:file", "back")):
        assert provost.cli("cp", source, destination, "--no-wait").returncode == 122
        approve(provost, pending(provost))
        provost.output("cp", source, destination)
    assert (provost.workspace / "back").read_text() == "text\n"
    assert "+text" in approved(provost, "diff", box)[1]


def test_a_task_goes_on_without_a_caller_who_does_not_wait(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC | {"match": {"command": "cat *"}}])
    steps = [{"run": "echo kept >file"}, {"run": ["cat", "file"]}, {"run": "test -s file"}]
    task = provost.write("../task.yaml", json.dumps({"run_id": "job", "steps": steps}))
    assert provost.cli("task", "run", task, "--no-wait").returncode == 122
    approve(provost, pending(provost))
    wait_for(lambda: provost.request("GET", "/v1/runs/job").json["state"] == "completed", "its end")
    provost.output("task", "run", task, "--no-wait")


def test_the_rule_is_named_once(provost, mocks):
    for rule in (ASK_EXEC, ASK_EXEC | {"reason": "we look first"}):
        mocks.configure(provost, policy=[rule])
        parked = with_exit(provost.cli("run", "--no-wait", "--json", "--", "echo", str(len(rule))))
        shown = provost.output("approval", "show", parked["approval_id"]).decode()
        (risk,) = (line for line in shown.splitlines() if line.startswith("risk"))
        assert parked["summary"].count("review") == risk.count("review") == 1


@pytest.mark.parametrize("is_exact", [True, False])
def test_an_inexact_request_is_shown_as_such(provost, mocks, is_exact):
    shop = Shop(mocks)
    mocks.configure(provost, capabilities=shop.capabilities())
    body = {"sku": "A", "quantity": 1, "ref": "mine"} | ({} if is_exact else {"gift": True})
    words = ["curl", shop.url + "/orders", "--json", json.dumps(body)]
    running = provost.start("run", "--allow", shop.at, "--", *words)
    approval = pending(provost)
    shown = provost.output("approval", "show", approval["approval_id"])
    assert (b"rules on arguments could not judge it" in shown) != is_exact
    approve(provost, approval)
    running.communicate()
