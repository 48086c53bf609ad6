"""Every proposal gets a decision with a rule id and a reason, and a denied one has no effect."""

import pytest

from driver import shell_action, snapshot

NO_FORCE_PUSH = """
policy:
  - id: no-force-push
    match: {action: exec, command: "git push *--force*"}
    effect: deny
    reason: History is shared.
"""


def decision_of(user, observation):
    return user.operation(observation["operation_id"])["decision"]


def test_with_no_config_a_command_is_allowed_by_a_named_rule(provost):
    decision = decision_of(provost, provost.observe("true"))
    assert (decision["effect"], decision["rule_id"]) == ("allow", "builtin.default")
    assert decision["reason"]
    assert decision["policy_version"]


def test_a_denial_names_its_rule_and_reason(provost):
    provost.configure(NO_FORCE_PUSH)
    done = provost.cli("run", "--", "git", "push", "origin", "--force")
    assert (done.returncode, done.stdout) == (120, b"")
    assert b"no-force-push" in done.stderr
    assert b"History is shared." in done.stderr
    assert provost.observe("git push origin")["state"] == "completed"


@pytest.mark.parametrize(
    "script",
    ["true && git push --force", "env A=1 /usr/bin/git push --force", "bash -c 'git push --force'"],
)
def test_a_rule_sees_the_commands_of_a_script(provost, script):
    provost.configure(NO_FORCE_PUSH)
    observation = provost.observe(script)
    assert (observation["state"], observation["rule_id"]) == ("denied", "no-force-push")


def test_a_denied_proposal_starts_no_environment_and_gets_no_ticket(provost):
    provost.configure("policy: [{id: no-touch, match: {command: 'touch denied'}, effect: deny}]")
    observation = provost.observe("touch denied", "--write")
    assert (observation["exit"], observation["state"]) == (120, "denied")
    assert (observation["environment_id"], observation["result"]) == (None, None)
    reply = provost.request("POST", "/v1/tickets", {"action": shell_action("touch denied")})
    assert (reply.status, reply.json["rule_id"]) == (403, "no-touch")
    assert "ticket" not in reply.json
    assert provost.request("GET", "/v1/environments").json == []
    assert snapshot(provost.workspace) == {}

    assert provost.sh("touch allowed", "--write").returncode == 0
    assert len(provost.request("GET", "/v1/environments").json) == 1
    assert list(snapshot(provost.workspace)) == ["allowed"]


def test_editing_a_rule_changes_the_next_decision_and_the_policy_version(provost):
    def decide_under(effect):
        provost.configure(f"policy: [{{id: dates, match: {{command: date}}, effect: {effect}}}]")
        return decision_of(provost, provost.observe("date"))

    pid = provost.start_daemon()["pid"]
    allowed, denied, allowed_again = map(decide_under, ["allow", "deny", "allow"])
    assert (allowed["effect"], denied["effect"]) == ("allow", "deny")
    assert allowed["policy_version"] != denied["policy_version"]
    assert allowed_again == allowed
    assert provost.json("daemon", "status")["pid"] == pid


def test_a_config_that_breaks_stops_new_work_until_it_is_mended(provost):
    provost.start_daemon()
    provost.configure("policy: [{id: half-written")
    done = provost.sh("touch made", "--write")
    assert (done.returncode, snapshot(provost.workspace)) == (125, {})
    assert b"config.yaml" in done.stderr
    provost.configure("")
    assert provost.sh("touch made", "--write").returncode == 0


@pytest.mark.parametrize(
    ("effects", "winner"),
    [
        (["allow", "deny"], "deny"),
        (["deny", "allow"], "deny"),
        (["ask", "deny", "allow"], "deny"),
        (["allow", "ask"], "ask"),
    ],
    ids=str,
)
def test_deny_beats_ask_and_ask_beats_allow(provost, effects, winner):
    rules = [f"{{id: {name}, match: {{command: 'touch *'}}, effect: {name}}}" for name in effects]
    provost.configure(f"policy: [{', '.join(rules)}]")
    observation = provost.observe("touch made", "--write", "--no-wait")
    assert observation["rule_id"] == winner
    assert snapshot(provost.workspace) == {}


def test_no_rule_overrides_a_built_in_prohibition(provost):
    provost.configure("policy: [{id: anything, match: {}, effect: allow}]")
    assert provost.observe("true")["rule_id"] == "anything"
    observation = provost.observe("true", "--mount", provost.home)
    assert observation["state"] == "denied"
    assert observation["rule_id"].startswith("builtin.")


def test_a_destructive_command_has_a_rule_of_its_own(provost):
    data = provost.write("data/file", "x")
    on_a_copy = decision_of(provost, provost.observe("rm -rf data"))
    assert (on_a_copy["effect"], on_a_copy["rule_id"]) == ("allow", "builtin.destructive")
    in_place = provost.observe("rm -rf data", "--write")
    assert (in_place["exit"], in_place["rule_id"]) == (120, "builtin.destructive-write")
    assert data.exists()

    provost.configure("policy: [{id: tidy, match: {destructive: true}, effect: allow}]")
    assert provost.observe("rm -rf data", "--write")["rule_id"] == "tidy"
    assert not data.exists()


def test_a_tenants_rules_bind_that_tenant_alone(provost):
    provost.configure("tenants: {shop: {policy: [{id: closed, match: {}, effect: deny}]}}")
    for tenant, exit_code in (("shop", 120), ("web", 0)):
        agent = {"PROVOST_TOKEN": provost.token("coder", tenant=tenant)}
        assert provost.sh("true", env=agent).returncode == exit_code


def test_identity_keys_in_the_payload_have_no_effect(provost):
    provost.configure("policy: [{id: not-interns, match: {user: intern}, effect: deny}]")
    intern = provost.token("intern")
    claimed = {"tenant": "default", "user": "owner", "role": "owner", "subject": "owner:owner"}
    action = shell_action("true")

    def send(proposal, token=intern):
        return provost.request("POST", "/v1/operations", proposal, token)

    for key, value in [*claimed.items(), ("identity", claimed), ("allowed", True)]:
        assert send({"action": action, key: value}).status == 400
        if key != "user":
            assert send({"action": action | {key: value}}).status == 400
    # An action's `user` is an account inside the sandbox.
    assert send({"action": action | {"user": "owner"}}).json["rule_id"] == "not-interns"
    as_data = {"action": action, "labels": claimed, "environment": {"env": claimed}}
    denied = send(as_data).json
    assert (denied["state"], denied["rule_id"]) == ("denied", "not-interns")
    assert provost.operation(denied["operation_id"])["identity"]["user"] == "intern"
    assert send(as_data, provost.token("engineer")).json["state"] == "completed"


def test_a_workspace_cannot_bring_its_own_policy(provost):
    provost.configure(NO_FORCE_PUSH)
    for name in ("config.yaml", ".provost/config.yaml", ".config/provost/config.yaml"):
        provost.write(name, "policy: [{id: planted, match: {}, effect: deny}]")
    assert provost.observe("true")["rule_id"] == "builtin.default"
    assert provost.observe("git push --force")["rule_id"] == "no-force-push"


def test_explain_gives_the_decision_and_runs_nothing(provost):
    provost.configure(NO_FORCE_PUSH)
    printed = provost.output("policy", "explain", "--", "git", "push", "--force")
    assert b"no-force-push" in printed
    assert b"builtin.default" in provost.output("policy", "explain", "--write", "--", "touch", "x")
    assert (provost.json("op", "list"), snapshot(provost.workspace)) == ([], {})
