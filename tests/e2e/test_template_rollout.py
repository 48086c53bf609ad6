"""Which version a Run gets while a template is rolled out, and who may decide that."""

import hashlib
import json
import threading

import e2b
import pytest

from calling import ASK_EXEC, approve, as_holder, in_background, pending
from driver import PATIENCE, wait_for
from mocks import images
from mocks.web import Response
from test_templates import refusal
from versions import add_version, begin, printed, proposal_of, rollout, run

ROUTE = "/v1/template-rollouts"


@pytest.fixture
def owner(provost):
    add_version(provost, "echo one")
    assert add_version(provost, "echo two")["held"]
    return provost


def set_share(user, percent):
    assert user.request("PATCH", f"{ROUTE}/app", {"share_percent": percent}).status == 200


def test_a_held_version_waits_for_its_promotion_which_can_be_undone(owner):
    assert (printed(owner), printed(owner, environment={"template": "app:2"})) == ("one", "two")
    assert "2 (held)" in owner.output("template", "list").decode()
    said = owner.output("template", "rollout", "start", "app", "--share", "0.5%")
    assert said == b"0.5% of new Runs get app:2, and the others app:1\n"
    assert "has not been checked" in refusal(owner, "template", "rollout", "promote", "app")
    assert rollout(owner, "promote", "--force")["state"] == "promoted"
    assert printed(owner) == "two"
    assert rollout(owner, "rollback", "--reason", "<b>second thoughts")["state"] == "rolled_back"
    assert printed(owner) == "one"

    # Whoever builds the repair and forgets the flag moves nobody onto it.
    made = owner.cli("template", "build", "app", "--from", "app:2", "--env", "A=b")
    assert (made.stdout[:6], b"it is held" in made.stderr, printed(owner)) == (
        b"app:3 ",
        True,
        "one",
    )
    shown = owner.output("template", "rollout", "show", "app").decode()
    assert "rolled back" in shown and "<b>second thoughts" in shown
    events = [one for one in owner.audit_records() if "rollout" in one["event"]]
    assert [one["event"].removeprefix("template.rollout_") for one in events] == [
        "started",
        "promoted",
        "rolled_back",
    ]
    assert all("owner:owner" in json.dumps(one) for one in events)


def test_a_version_that_was_not_held_is_taken_back_to_its_share(provost):
    add_version(provost, "echo one")
    add_version(provost, "echo two", flags=())
    assert printed(provost) == "two"
    begin(provost, "--candidate", "app:2")
    assert add_version(provost, "echo three", flags=())["held"]
    assert printed(provost) == "one"


def test_a_share_of_runs_gets_the_candidate_and_keeps_it_over_a_restart(owner):
    salt = begin(owner, share="25%")["started_at"]

    def version_due(name):
        place = int(hashlib.sha256(f"app {salt} {name}".encode()).hexdigest()[-12:], 16) % 10_000
        return "two" if place < 2500 else "one"

    runs = [f"run-{number}" for number in range(200)]
    runs.sort(key=version_due)
    first = {name: printed(owner, run_id=name) for name in runs[:6] + runs[-4:]}
    assert list(first.values()) == ["one"] * 6 + ["two"] * 4
    live = rollout(owner, "show")["live"]
    assert (live["baseline"]["finished"], live["candidate"]) == (6, {"finished": 4, "failed": 0})

    one_of_each = {version: name for name, version in first.items()}
    set_share(owner, 100)
    owner.kill_daemon()
    assert rollout(owner, "show")["share_percent"] == 100
    assert (printed(owner), printed(owner, environment={"template": "app:1"})) == ("two", "one")
    for step in (["set-share", "0%"], ["promote", "--force"], ["rollback"], ["start"]):
        assert rollout(owner, *step)["exit"] == 0
        for version, name in one_of_each.items():
            assert printed(owner, run_id=name) == version, step
    for version, side in [("one", "app:1"), ("two", "app:2")]:
        bound = owner.request("GET", f"/v1/runs/{one_of_each[version]}").json["versions"]
        assert (
            bound["environment_template_version"] == owner.json("template", "show", side)["digest"]
        )


def test_what_began_before_the_roll_out_stays_on_the_baseline(owner):
    assert printed(owner, run_id="early") == "one"
    proposal = proposal_of("tool", run_id="ticketed")
    ticket = owner.request("POST", "/v1/tickets", proposal).json["ticket"]
    begin(owner, share="100%")
    done = owner.request("POST", "/v1/executions", {"ticket": ticket, "proposal": proposal}).json
    assert done["result"]["stdout"]["text"] == "one\n"
    assert [printed(owner, run_id=name) for name in ("early", "ticketed", "new")] == [
        "one",
        "one",
        "two",
    ]


def test_what_began_on_the_candidate_stays_there_after_a_roll_back(mocks, owner):
    opened = threading.Event()
    gate = mocks.http(lambda _request: Response(b"%d\n" % opened.wait(PATIENCE)))
    mocks.callback(opened.set)
    mocks.configure(owner, policy=[ASK_EXEC | {"match": {"command": "*reviewed*"}}])
    begin(owner, share="100%")
    box = owner.create_environment("--template", "app")
    owner.output("env", "pause", box)
    owner.output("env", "resume", box)
    ticket = owner.request("POST", "/v1/tickets", proposal_of("tool")).json["ticket"]
    steps = [f"echo waiting; wget -qO- {gate.url()}", "tool"]
    task = {"template": "app", "allow": gate.at(), "steps": [{"run": step} for step in steps]}
    with in_background(owner, "task", "run", owner.write("task.yaml", json.dumps(task))) as running:
        assert running.stdout.readline(), running.stderr.read()
        parked = run(owner, "tool reviewed")
        assert parked["state"] == "awaiting_approval"

        assert rollout(owner, "rollback")["state"] == "rolled_back"
        assert printed(owner) == "one"
        opened.set()
        output, errors = running.communicate()
        assert b"two\n" in output, errors
    approve(owner, pending(owner))
    result = wait_for(lambda: owner.operation(parked["operation_id"])["result"], "its end")
    assert result["stdout"]["text"] == "two\n"
    assert owner.output_in(box, "tool") == "two\n"
    body = {"ticket": ticket, "proposal": proposal_of("tool")}
    assert owner.request("POST", "/v1/executions", body).json["result"]["stdout"]["text"] == "two\n"


def test_an_environment_gets_the_version_that_was_approved(mocks, owner):
    mocks.configure(owner, policy=[ASK_EXEC | {"match": {"action": "environment"}}])
    begin(owner, share="100%")
    flags = ["--template", "app", "--no-wait"]
    assert owner.cli("env", "create", *flags).returncode == 122
    approve(owner, pending(owner))
    set_share(owner, 0)
    assert owner.output_in(owner.create_environment(*flags), "tool") == "two\n"


def test_a_candidate_whose_live_runs_fail_is_rolled_back_by_itself(provost):
    add_version(provost, "true")
    add_version(provost, "exit 1")
    for flags in (["--no-auto-rollback"], []):
        begin(provost, *flags)
        # Against six, it takes all seven.
        for share, count in [(0, 6), (100, 7)]:
            set_share(provost, share)
            for _ in range(count):
                run(provost)
        if flags:
            report = rollout(provost, "check", "--sample", "1", "--accept", "outcome")
            assert (report["exit"], report["findings"][0]["name"]) == (121, "live_failures")
    ended = wait_for(lambda: (shown := rollout(provost, "show"))["ended_at"] and shown, "its end")
    assert (ended["state"], ended["ended_by"]) == ("rolled_back", "")
    assert ended["reason"] == "7 of 7 live Runs failed on app:2, and 0 of 6 on app:1"
    assert run(provost)["result"]["exit_code"] == 0


def test_the_versions_of_a_roll_out_are_neither_removed_nor_collected(owner):
    add_version(owner, "echo three")
    begin(owner, "--candidate", "2", share="100%")
    for reference in ("app", "app:1", "app:2"):
        assert "promote it or roll it back first" in refusal(owner, "template", "remove", reference)
    owner.output("template", "remove", "app:3")
    owner.configure("retention: {unused_images: 1ms}")
    assert owner.json("gc")["images"] == 1
    assert (printed(owner), printed(owner, environment={"template": "app:1"})) == ("two", "one")
    rollout(owner, "rollback")
    owner.output("template", "remove", "app:1")
    assert "is held" in refusal(owner, "run", "--template", "app", "--", "tool")


def test_roll_outs_are_for_the_admins_of_one_tenant(owner):
    begin(owner, share="100%")
    verbs = [["start"], ["show"], ["check"], ["set-share", "0%"], ["promote"], ["rollback"]]
    agent, stranger = owner.token("ci"), owner.token("lead", "admin", "other")
    for token, complaint in [
        (agent, "only the owner and admins"),
        (owner.token("ann", "approver"), "only the owner and admins"),
        (stranger, "there is no"),
    ]:
        for verb, *more in verbs:
            words = ["template", "rollout", verb, "app", *more]
            assert complaint in refusal(owner, *words, **as_holder(token))
    assert owner.request("GET", ROUTE, token=stranger).json == []
    assert printed(owner, token=agent) == "two"
    admin = as_holder(owner.token("lead", "admin"))
    assert rollout(owner, "rollback", **admin)["ended_by"] == "admin:lead"
    assert [one["state"] for one in owner.json("template", "rollout", "list")] == ["rolled_back"]


def test_bad_input_is_named(owner):
    def complaint(line):
        return refusal(owner, "template", "rollout", *line.split())

    for line, cause in [
        ("", "needs one more word: template rollout start"),
        ("strat app", "the nearest is `template rollout start`"),
        ("start app --share 0.1", "--share: `0.1` is not a percentage"),
        ("start app --share 101%", "from 0% to 100%"),
        ("start app --share nan%", "from 0% to 100%"),
        ("start app --candidate 9", "there is no template `app:9`"),
        ("start app --candidate new", "--candidate: `new` is not a number"),
        ("start app --candidate 1", "no other version"),
        ("start app --baseline 2", "are the same image"),
        ("start app:2", "name alone"),
        ("start host", "has no versions"),
        ("start äpp/../x", "the template's name"),
        ("show app", "there is no roll-out"),
        ("check app --sample 101", "from 1 to 100"),
        ("check app --min-runs 11", "the sample's size, 10"),
    ]:
        assert cause in complaint(line), line
    begin(owner)
    assert "app:2 is being rolled out" in complaint("start app")
    for body in ({"share_percent": -1}, {"share": 5}, {}):
        assert owner.request("PATCH", f"{ROUTE}/app", body).status == 400
    assert owner.request("POST", f"{ROUTE}/app/rollback").status == 200
    for line in ("check app", "set-share app 5%", "promote app --force"):
        assert "app:2 has been rolled back" in complaint(line)
    assert b"template rollout check NAME" in owner.output("template", "rollout", "--help")


def test_sandboxes_of_the_e2b_api_follow_a_roll_out(cloud):
    def version_in(template):
        sandbox = e2b.Sandbox.create(template)
        output = sandbox.commands.run("tool", user="root").stdout
        sandbox.kill()
        return output.strip()

    bash = images.file("bin/bash", '#!/bin/sh\nexec sh "$@"\n', 0o755)
    add_version(cloud.provost, "echo one", bash)
    add_version(cloud.provost, "echo two", bash)
    assert (version_in("app"), version_in("app:2")) == ("one", "two")
    begin(cloud.provost, share="100%")
    assert (version_in("app"), version_in("app:1")) == ("two", "one")
    assert rollout(cloud.provost, "show")["live"]["candidate"]["finished"] == 1
    rollout(cloud.provost, "rollback")
    assert version_in("app") == "one"


@pytest.mark.needs_minio
def test_a_roll_out_holds_at_every_replica(group):
    a, b = group.start()
    add_version(a, "echo one")
    add_version(a, "echo two")
    begin(a, share="100%")
    assert printed(b, run_id="job") == "two"
    assert rollout(b, "rollback")["state"] == "rolled_back"
    assert (printed(a), printed(a, run_id="job")) == ("one", "two")
