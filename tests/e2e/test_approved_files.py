"""What runs after a yes is what the approver could see."""

import json
import os
import subprocess

import pytest

from calling import ASK_EXEC, approve, as_holder, op, pending, with_exit
from driver import wait_for


def park_in(provost, environment, **options):
    words = ["exec", environment, "--no-wait", "--json", "--", "sh", "job.sh"]
    return with_exit(provost.cli(*words, **options))


def write_job(provost, environment, script, **options):
    provost.output("file", "write", environment, "job.sh", input=script, **options)


@pytest.mark.parametrize("first", [[], [{"run": ["true"]}]])
def test_a_task_runs_on_the_workspace_as_it_was(provost, mocks, first):
    mocks.configure(provost, policy=[ASK_EXEC | {"match": {"command": "sh job.sh"}}])
    provost.write("job.sh", "echo reviewed")
    steps = [*first, {"run": ["sh", "job.sh"]}]
    waiting = provost.start("task", "run", provost.write("../t.yaml", json.dumps({"steps": steps})))
    approval = pending(provost)
    provost.write("job.sh", "echo swapped")
    approve(provost, approval)
    assert waiting.communicate()[0] == b"reviewed\n"
    assert ["earlier steps" in line for line in approval["unpinned"]] == [True] * len(first)


def test_an_environment_is_made_of_the_copy_that_was_approved(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC | {"match": {"action": "environment"}}])
    provost.write("note", "reviewed")
    waiting = provost.start("env", "create", "--name", "dev", "--workspace", ".")
    approval = pending(provost)
    provost.write("note", "swapped")
    approve(provost, approval)
    assert waiting.communicate() and waiting.returncode == 0
    assert provost.output("exec", "dev", "--", "cat", "note") == b"reviewed"


def test_a_look_at_git_is_no_change_of_a_folder(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC])
    provost.repository({"note": "text"})
    os.utime(provost.workspace / "note", (1, 1))
    index = (provost.workspace / ".git/index").read_bytes()
    parked = with_exit(provost.cli("run", "--write", "--no-wait", "--json", "--", "true"))
    provost.git("status")
    assert (provost.workspace / ".git/index").read_bytes() != index
    approve(provost, parked)
    assert op(provost, "wait", parked)["exit"] == 0


@pytest.mark.parametrize("is_swapped", [False, True])
def test_a_folder_that_is_written_in_place_must_stay_as_it_was(provost, mocks, is_swapped):
    mocks.configure(provost, policy=[ASK_EXEC])
    provost.write("job.sh", "echo reviewed >made")
    parked = with_exit(provost.cli("run", "--write", "--no-wait", "--json", "--", "sh", "job.sh"))
    if is_swapped:
        provost.write("job.sh", "echo  swapped >made")
    approve(provost, parked)
    ended = op(provost, "wait", parked)
    assert ended["state"] == ("not_executed" if is_swapped else "completed")
    assert ("the folder has changed" in ended["summary"]) == is_swapped
    assert (provost.workspace / "made").exists() != is_swapped


def test_a_living_environment_must_stay_as_it_was(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC])
    bot = as_holder(provost.token("bot"))
    box = provost.create_environment(**bot)
    write_job(provost, box, b"echo reviewed", **bot)
    stale = park_in(provost, box, **bot)
    write_job(provost, box, b"echo swapped", **bot)
    fresh = park_in(provost, box, **bot)
    assert fresh["approval_id"] != stale["approval_id"]
    approve(provost, stale)
    ended = op(provost, "wait", stale)
    assert ended["state"] == "not_executed" and "may have changed the files" in ended["reason"]
    assert provost.output("file", "read", box, "job.sh") == b"echo swapped"
    approve(provost, fresh)
    assert op(provost, "wait", fresh)["result"]["stdout"]["text"] == "swapped\n"


def test_a_write_that_was_begun_before_the_request_counts_as_a_change(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC])
    box = provost.create_environment()
    write_job(provost, box, b"echo reviewed")
    writing = provost.start("file", "write", box, "job.sh", stdin=subprocess.PIPE)
    wait_for(lambda: provost.json("op", "list", "--state", "running"), "the write")
    parked = park_in(provost, box)
    writing.communicate(b"echo swapped")
    approve(provost, parked)
    assert op(provost, "wait", parked)["state"] == "not_executed"


def test_a_ticket_is_for_the_files_as_they_were_too(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC])
    box = provost.create_environment()
    proposal = {"action": {"type": "exec", "argv": ["sh", "job.sh"]}, "environment": box}
    approve(provost, provost.request("POST", "/v1/tickets", proposal).json)
    write_job(provost, box, b"echo reviewed")
    again = provost.request("POST", "/v1/tickets", proposal)
    assert again.status == 403 and "may have changed the files" in again.json["detail"]
    approve(provost, again.json)
    ticket = provost.request("POST", "/v1/tickets", proposal).json["ticket"]
    write_job(provost, box, b"echo swapped")
    ended = provost.request("POST", "/v1/executions", {"ticket": ticket, "proposal": proposal})
    assert ended.json["state"] == "not_executed"


def test_an_approval_names_what_can_still_change(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC])
    data = provost.make_folder("data")
    box = provost.create_environment("--mount", f"{data}:/data", "--volume", "cache:/cache")
    approval_id = park_in(provost, box)["approval_id"]
    unpinned = provost.json("approval", "show", approval_id)["unpinned"]
    assert f"running in {box}" in unpinned[0]
    assert unpinned[1:] == [f"the mount {data}", "the volume cache"]
    assert provost.output("approval", "show", approval_id).count(b"can still change") == 3
