"""Policy, tickets, checks and receipts hold for each operation in a living environment."""

import base64
import json

from driver import changes_of, shell_action
from sandbox import set_secret
from visitor import Visitor


def command_check(command, **more):
    return {"type": "command", "command": command, **more}


def configure_rules(user, *rules):
    user.configure(json.dumps({"policy": rules}))


def predicate_of(user, observation):
    envelope = json.loads(user.output("receipt", "get", observation["operation_id"]))
    return json.loads(base64.b64decode(envelope["payload"]))["predicate"]


def test_verify_judges_the_base_and_all_changes_and_nothing_else(anyone):
    anyone.write("base", "old\n")
    box = Visitor(anyone, "--workspace", anyone.workspace, "--volume", "cache:/cache")
    first = box.observe("echo new >base; touch /tmp/left /cache/left")
    assert (first["changes"], first["artifacts"]) == ([], [])
    box.output("echo made >added")
    anyone.write("later", "edited meanwhile")

    verified = box.verify(
        command_check("grep new base && grep made added"),
        command_check("! test -e /tmp/left -o -e /cache/left -o -e later"),
        {"type": "file", "path": "added", "contains": "made"},
    )
    assert (verified["exit"], verified["verdict"]) == (0, "verified"), verified
    assert [each["type"] for each in verified["checks"]] == ["command", "command", "file"]
    assert verified["summary"] == "2 paths changed, verified by 3 checks"
    assert changes_of(verified) == {"added": "added", "base": "modified"}
    assert predicate_of(anyone, verified)["environment"]["base"] == "captured"
    assert anyone.json("op", "explain", verified["operation_id"])["failed_stage"] is None

    failed = box.verify({"type": "changes", "protect": ["base"]})
    assert (failed["exit"], failed["verdict"]) == (121, "failed")


def test_a_command_with_checks_is_judged_on_all_that_has_changed(provost):
    box = Visitor(provost, "--env", "SHARED=1")
    box.output("mkdir sub; echo one >sub/earlier")
    check = 'test "$SHARED$OWN" = 12 && cat earlier now'
    observation = box.observe("echo $OWN >now", "--env", "OWN=2", "--cwd", "sub", "--check", check)
    assert observation["verdict"] == "verified", observation
    assert set(changes_of(observation)) == {"sub/earlier", "sub/now"}
    kept = box.observe("true", "--artifact", "sub/now")
    assert [each["path"] for each in kept["artifacts"]] == ["sub/now"]


def test_verify_holds_commands_still_and_lets_them_go_on(provost):
    box = Visitor(provost)
    box.launch("job", f"echo made >file; echo started; {box.at_gate('go')}")
    assert changes_of(box.verify()) == {"file": "added"}
    box.env("pause")
    assert box.verify(command_check("cat file"))["verdict"] == "verified"
    assert box.record()["state"] == "paused"
    box.env("resume")
    box.open_gate("go")
    assert box.outcome("job")["result"]["exit_code"] == 0


def test_verify_refuses_what_it_cannot_judge(provost):
    box = Visitor(provost)
    for proposal, complaint in [
        ({}, "living environment"),
        ({"environment": box.id, "checks": [{"type": "exit_code"}]}, "runs no command"),
    ]:
        reply = provost.request("POST", "/v1/operations", {"action": {"type": "verify"}} | proposal)
        assert (reply.status, complaint in reply.json["detail"]) == (400, True)


def test_rules_apply_to_each_action(provost):
    configure_rules(
        provost,
        {"id": "no-push", "match": {"action": "exec", "command": "git push*"}, "effect": "deny"},
        {"id": "no-env", "match": {"action": "file", "command": "* write .env"}, "effect": "deny"},
        {"id": "tidy", "match": {}, "require_checks": [{"type": "changes", "protect": ["LOCK"]}]},
    )
    box = Visitor(provost)
    assert box.observe("git push")["rule_id"] == "no-push"
    assert box.observe("true")["verdict"] == "verified"
    write = {"type": "file", "verb": "write", "content": "x"}
    assert box.submit({**write, "path": ".env"})["rule_id"] == "no-env"
    assert box.submit({**write, "path": "LOCK"})["verdict"] == "failed"
    assert box.submit({"type": "file", "verb": "read", "path": "LOCK"})["verdict"] == "unverified"
    assert box.verify()["verdict"] == "failed"
    assert provost.cli("env", "create", "--ready", "command:git push").returncode == 120


def test_no_rule_keeps_a_clean_up_from_saving(provost):
    box = Visitor(provost)
    box.output("echo made >file")
    configure_rules(provost, {"id": "closed", "match": {}, "effect": "deny"})
    assert box.verify()["state"] == "denied"
    box.env("destroy")
    final = provost.operation(box.record()["final_operation_id"])
    assert b"+made" in provost.artifact(final, "patch.diff")


def test_a_ticket_binds_the_environment_and_its_grants(provost):
    def ticket_and_proposal():
        proposal = {"action": shell_action("true"), "environment": "box"}
        ticket = provost.request("POST", "/v1/tickets", proposal).json["ticket"]
        return {"ticket": ticket, "proposal": proposal}

    def execute(body):
        return provost.request("POST", "/v1/executions", body)

    box = Visitor(provost, "--name", "box", "--allow", "api.test")
    assert execute(ticket_and_proposal()).json["state"] == "completed"
    before_update = ticket_and_proposal()
    box.env("update", "--allow", "other.test")
    assert "wrong_fingerprint" in execute(before_update).json["detail"]
    for_the_first = ticket_and_proposal()
    box.env("destroy")
    Visitor(provost, "--name", "box", "--allow", "api.test", "--allow", "other.test")
    assert "wrong_target" in execute(for_the_first).json["detail"]


def test_only_the_daemon_proposes_a_lifecycle_action(provost):
    provost.start_daemon()
    proposal = {"action": {"type": "environment", "verb": "create"}}
    for route in ("/v1/operations", "/v1/tickets"):
        reply = provost.request("POST", route, proposal)
        assert (reply.status, "/v1/environments" in reply.json["detail"]) == (400, True)


def test_a_token_reaches_neither_host_paths_nor_devices(provost):
    admin = {"env": {"PROVOST_TOKEN": provost.token("ops", role="admin")}}
    agent = {"env": {"PROVOST_TOKEN": provost.token("ci")}}
    with_paths, agents_own = Visitor(provost), Visitor(provost, **agent)

    def run(box, options):
        return provost.cli("exec", box.id, "--", "true", **options)

    assert run(agents_own, agent).returncode == run(agents_own, admin).returncode == 0
    assert b"only the owner" in run(with_paths, admin).stderr
    assert b"there is no environment" in run(with_paths, agent).stderr
    wanting = {"action": shell_action("true"), "environment": {"devices": ["gpu"]}}
    assert provost.submit(wanting, **agent)["rule_id"] == "builtin.devices"


def test_the_scopes_refuse_what_is_outside_them(provost, canary):
    for name in ("INSIDE", "OUTSIDE"):
        set_secret(provost, name, canary + name, "--host", "api.test")
    request = {"secrets": ["INSIDE"], "artifact_scope": ["out/*.txt"]}
    environment_id = provost.request("POST", "/v1/environments", request).json["environment_id"]

    def send(**proposal):
        action = shell_action("mkdir -p out; touch out/a.txt private")
        body = {"action": action, "environment": environment_id, **proposal}
        return provost.request("POST", "/v1/operations", body)

    assert [each["path"] for each in send(artifacts=["out/*.txt"]).json["artifacts"]] == [
        "out/a.txt"
    ]
    assert "artifact scope" in send(artifacts=["private"]).json["detail"]
    assert send(checks=[command_check("true", secrets=["INSIDE"])]).json["verdict"] == "verified"
    assert (
        "secret scope" in send(checks=[command_check("true", secrets=["OUTSIDE"])]).json["detail"]
    )


def test_large_content_is_recorded_by_its_hash(provost):
    box = Visitor(provost)
    written = box.submit({"type": "file", "verb": "write", "path": "big", "content": "x" * 300_000})
    assert written["summary"] == "`file write big` done"
    stored = provost.operation(written["operation_id"])["proposal"]["action"]["content"]
    assert stored == "sha256:" + box.output("sha256sum big").split()[0]


def test_a_run_takes_a_commands_own_settings(provost):
    provost.write("sub/file", "")
    action = shell_action("echo $A$B $PWD; test -t 0 && stty size")
    action |= {"env": {"B": "own"}, "cwd": "sub", "terminal": {"rows": 7, "columns": 33}}
    environment = {"workspace": str(provost.workspace), "env": {"A": "a", "B": "b"}}
    observation = provost.submit({"action": action, "environment": environment})
    assert observation["result"]["stdout"]["text"].split() == ["aown", "/workspace/sub", "7", "33"]
    limits = provost.operation(observation["operation_id"])["boundary"]["limits"]
    assert "time" not in [each["name"] for each in limits]


def test_checks_on_a_cancelled_command_are_not_failed(provost):
    box = Visitor(provost)
    box.launch("job", "echo started; sleep 1000", "--check", "true")
    provost.output("op", "cancel", "job")
    assert box.outcome("job")["verdict"] == "inconclusive"
