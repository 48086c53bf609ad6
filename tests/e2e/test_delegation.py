"""Users, agents and workloads are distinct, and a delegated token can only narrow."""

import json

from driver import changes_of, processes_with, shell_action, wait_for
from holders import Holder
from sandbox import allow, set_secret

GRANT = {"allow": ["*.test"], "secrets": ["A", "B"], "open": True}


def configure(user, *rules):
    user.configure(json.dumps({"policy": [{"id": "all", "match": {}, "grant": GRANT}, *rules]}))


def test_the_audit_shows_who_acts_for_whom(provost):
    flags = ["--agent", "planner", "--workload", "nightly", "--group", "ops", "--group", "pay roll"]
    planner = Holder.create(provost, "lead@corp.test", *flags)
    buyer = planner.delegate("buyer", "--capability", "orders.*", "--without", "secrets")
    identity = buyer.json("whoami")
    assert identity["subject"] == "agent:lead@corp.test/planner/buyer"
    assert (identity["workload"], identity["groups"]) == ("nightly", ["ops", "pay roll"])
    assert identity["token_ids"] == [planner.token_id, buyer.token_id]
    assert b"secrets       none\n" in buyer.cli("whoami").stdout
    assert provost.json("whoami")["subject"] == "owner:owner"

    ran = provost.observe("true", **buyer.options)
    assert provost.operation(ran["operation_id"])["identity"]["scope"] == identity["scope"]
    (event,) = [each for each in provost.audit_records() if "token.delegated" in json.dumps(each)]
    told = json.dumps(event)
    for fact in ("agent:lead@corp.test/planner", "planner/buyer", "nightly", "orders.*"):
        assert fact in told
    assert f"{planner.token_id} {buyer.token_id}" in told


def test_a_delegated_agent_gets_only_what_was_delegated(provost):
    configure(provost)
    for name in "AB":
        set_secret(provost, name, f"value-of-{name}", "--host", "api.test")
    parent = Holder.create(provost, "ci")
    child = parent.delegate("c", "--action", "exec", "--secret", "A", *allow("GET api.test/v1/**"))
    assert child.may("--secret", "A", *allow("GET api.test/v1/orders"))
    for flags in (
        ["--secret", "B"],
        allow("api.test"),
        ["--network", "open"],
        ["--check", "true", "--check-secret", "B"],
        ["--volume", "cache:/cache"],
    ):
        assert parent.may(*flags)
        assert child.decision(*flags)["rule_id"] == "builtin.delegation"
    assert "the action `environment` is beyond" in child.refusal("env", "create")

    grandchild = child.delegate("g", "--without", "secrets")
    assert grandchild.may(*allow("GET api.test/v1/orders"))
    assert not grandchild.may("--secret", "A")
    assert not grandchild.may(*allow("api.test"))


def test_asking_for_more_than_the_parent_has_is_refused(provost):
    root = Holder.create(provost, "ci", "--ttl", "10m")
    scope = ["--capability", "orders.*", "--action", "call", "--secret", "A", *allow("api.test")]
    parent = root.delegate("p", *scope)
    assert parent.record["expires_at"] == root.record["expires_at"]
    parent.delegate("within", "--capability", "orders.get*", *allow("GET api.test"), "--ttl", "1m")
    for flags, cause in (
        (["--capability", "*"], "does not have the capability `*`"),
        (["--action", "exec"], "does not have the action `exec`"),
        (["--secret", "B"], "does not have the secret `B`"),
        (allow("api.test:22"), "does not have the network rule `api.test:22`"),
        (["--ttl", "11m"], "cannot outlive its parent"),
        (["--action", "fly"], "must be one of exec, file"),
        (["--capability", "orders.[a-z]"], "with * for any text"),
    ):
        assert cause in parent.refusal("token", "delegate", "--agent", "more", *flags)
    for field in ({"role": "admin"}, {"signed_in": True}, {"user": "lead"}, {"groups": ["ops"]}):
        assert parent.request("POST", "/v1/tokens/delegate", {"agent": "x", **field}).status == 400
    assert (
        parent.request(
            "POST", "/v1/tokens", {"tenant": "default", "user": "ci", "role": "agent"}
        ).status
        == 403
    )


def test_policy_allows_a_delegate_no_more_than_each_delegator(provost):
    for_agents = {"id": "agents", "match": {"role": ["agent"]}, "grant": {"allow": ["api.test"]}}
    checked = {"id": "checked", "match": {"role": ["admin"]}}
    checked["require_checks"] = [{"type": "command", "command": "false"}]
    provost.configure(json.dumps({"policy": [for_agents, checked]}))
    assert Holder.create(provost, "ci").delegate("a").may(*allow("api.test"))
    child = Holder.create(provost, "lead", "--role", "admin").delegate("a")
    assert child.record["role"] == "agent"
    assert "it acts for admin:lead" in child.decision(*allow("api.test"))["reason"]
    assert provost.observe("true", **child.options)["verdict"] == "failed"
    approver = Holder.create(provost, "boss", "--role", "approver")
    assert approver.delegate("a").decision()["rule_id"] == "builtin.approver"


def test_an_agent_cannot_take_the_name_of_another(provost):
    unnamed = Holder.create(provost, "ci")
    planner = Holder.create(provost, "ci", "--agent", "planner")
    wide = planner.delegate("buyer", "--capability", "orders.*")

    def refusal(holder, name, *flags):
        return holder.refusal("token", "delegate", "--agent", name, *flags)

    assert "from somebody else" in refusal(unnamed, "planner")
    assert "must be 1 to 128" in refusal(unnamed, "planner/buyer")
    assert "scope beyond this one" in refusal(planner, "buyer", "--capability", "orders.get")
    assert "narrower scope" in refusal(planner, "buyer")
    assert wide.delegate("planner").record["agent"] == "planner/buyer/planner"
    assert planner.delegate("buyer", "--capability", "orders.*").record["agent"] == "planner/buyer"


def test_a_delegate_reaches_nothing_of_its_parent_or_sibling(provost):
    parent = Holder.create(provost, "ci")
    child, sibling = parent.delegate("a"), parent.delegate("b")
    for name, holder in (("parent", parent), ("sibling", sibling)):
        environment = provost.create_environment("--home", name, **holder.options)
        operation = provost.observe_in(environment, "true", **holder.options)["operation_id"]
        for path in (f"/v1/environments/{environment}", f"/v1/operations/{operation}"):
            assert (holder.request("GET", path).status, child.request("GET", path).status) == (
                200,
                404,
            )
        assert "belongs to someone else" in child.refusal("env", "create", "--home", name)
        assert child.request("DELETE", f"/v1/tokens/{holder.token_id}").status == 403
        ticket = provost.operation(operation)["ticket"]
        assert "no such ticket" in child.refusal("ticket", "revoke", ticket)
    own = child.request("POST", "/v1/operations", {"action": shell_action("true")}).json
    child.json("ticket", "revoke", provost.operation(own["operation_id"])["ticket"])
    assert "only the owner and admins" in child.refusal("template", "remove", "any")


def test_depth_and_count_are_bounded(provost):
    root = holder = Holder.create(provost, "ci")
    for _ in range(8):
        holder = holder.delegate("next")
    assert "at most 8 times" in holder.refusal("token", "delegate", "--agent", "next")

    def delegate(number):
        return root.request("POST", "/v1/tokens/delegate", {"agent": f"worker-{number}"}).status

    assert {delegate(number) for number in range(248)} == {201}
    assert delegate(248) == 409
    root.json("token", "revoke", holder.token_id)
    assert delegate(248) == 201


def test_revoking_a_token_ends_its_descendants_and_their_work(provost, marker):
    root = Holder.create(provost, "ci")
    parent, bystander = root.delegate("parent"), root.delegate("bystander")
    child = parent.delegate("child")
    environment = provost.create_environment(**child.options)
    spared = provost.create_environment(**bystander.options)
    provost.output_in(environment, f"echo kept >note; sleep {marker} >&- 2>&- &", **child.options)
    script = f"echo started; sleep {marker}"
    with provost.start_script(script, "--operation-id", "busy", **child.options):
        root.json("token", "revoke", parent.token_id)
        assert provost.operation("busy")["state"] == "cancelled"
    assert not processes_with(marker)
    assert [holder.status() for holder in (root, bystander, parent, child)] == [200, 200, 401, 401]
    assert [provost.environment(each)["state"] for each in (spared, environment)] == [
        "ready",
        "stopped",
    ]
    assert changes_of(provost.json("verify", environment)) == {"note": "added"}
    assert provost.json("env", "destroy", environment)["state"] == "destroyed"


def test_a_delegated_token_and_its_work_end_when_its_parent_expires(provost, marker):
    lasting = Holder.create(provost, "lead").delegate("child")
    spared = provost.create_environment(**lasting.options)
    parent = Holder.create(provost, "ci", "--ttl", "4s")
    child = parent.delegate("child")
    own, delegated = (provost.create_environment(**each.options) for each in (parent, child))
    with provost.start_script(
        f"echo started; sleep {marker}", "--operation-id", "busy", **child.options
    ):
        wait_for(lambda: provost.environment(delegated)["state"] == "stopped", "the expiry")
    assert provost.json("op", "wait", "busy")["state"] == "cancelled"
    assert (parent.status(), child.status()) == (401, 401)
    assert {provost.environment(each)["state"] for each in (own, spared)} == {"ready"}


def test_an_environment_keeps_the_whole_identity_of_its_maker(provost):
    configure(provost)
    root = Holder.create(provost, "ci", "--group", "ops")
    child = root.delegate("builder", *allow("api.test"))
    environment = provost.create_environment(*allow("api.test"), **child.options)
    provost.output("daemon", "stop")
    kept = provost.environment(environment)["identity"]
    assert kept == {key: child.record[key] for key in kept}
    assert kept["groups"] == ["ops"]
    widened = provost.cli("env", "update", environment, *allow("other.test"))
    assert b"beyond what was delegated" in widened.stderr

    successor = root.delegate("builder", *allow("api.test"))
    successor.json("env", "update", environment, "--idle-ttl", "2h")
    root.json("token", "revoke", child.token_id)
    assert provost.environment(environment)["state"] == "ready"
    root.json("token", "revoke", successor.token_id)
    assert provost.environment(environment)["state"] == "stopped"
