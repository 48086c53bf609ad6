"""One piece of work, from a person's sign-in to its effect, as the control plane records it."""

import json

from jwcrypto import jwk, jwt

from calling import call, op, order, pending, vote
from driver import wait_for
from holders import Holder
from mocks.identity_provider import IdentityProvider
from mocks.shop import Shop
from sandbox import BEARER, CURL, allow


def assert_in_order(wanted, events):
    assert [event for event in events if event in wanted] == wanted, events


def test_a_signed_in_person_approves_what_anothers_agent_does_for_them(provost, mocks):
    people = IdentityProvider({"lead": ["staff"], "boss": ["staff"]})
    mocks.enter_context(people.started())
    shop = Shop(mocks, tls=True)
    capabilities = shop.capabilities()
    capabilities["orders.create"]["routes"][0]["request"]["secret"] = "SHOP"
    roles = [{"group": "staff", "role": "admin", "tenant": "default"}]
    rule = {"id": "in-person", "match": {"capability": "orders.*"}, "effect": "ask"}
    mocks.configure(
        provost,
        capabilities=capabilities,
        policy=[rule | {"approval": {"group": "staff", "signed_in": True}}],
        oidc={"issuer": people.issuer, "client_id": "RS256", "roles": roles},
        workload_tokens={"issuer": "https://provost.test", "ttl": "2m"},
    )
    bound = ["--host", "api.test", "--capability", "orders.create"]
    provost.output("secret", "set", "SHOP", "--workload-audience", "shop", *bound)
    lead, boss = (
        Holder(provost, {"token": people.id_token("RS256", name)}) for name in ("lead", "boss")
    )
    buyer = lead.delegate("buyer", "--capability", "orders.create")

    beyond = call(provost, "orders.delete", arguments={"id": "1"}, **buyer.options)
    assert (beyond["exit"], beyond["rule_id"]) == (120, "builtin.delegation")
    parked = order(provost, "A", "--no-wait", **buyer.options)
    unconfirmed = Holder.create(provost, "boss", "--role", "admin", "--group", "staff")
    for voter, objection in (
        (unconfirmed, b"provost login"),
        (boss.delegate("helper"), b"there is no approval"),
        (lead, b"somebody else must decide"),
    ):
        assert objection in vote(provost, "approve", parked, **voter.options).stderr
    assert pending(provost)["votes"] == [] and shop.posts == []
    assert vote(provost, "approve", parked, **boss.options).returncode == 0
    assert op(provost, "wait", parked)["verdict"] == "verified"

    (post,) = shop.posts
    token = post.headers["authorization"].removeprefix("Bearer ")
    keys = jwk.JWKSet.from_json(provost.request("GET", "/v1/keys").body)
    claims = json.loads(jwt.JWT(jwt=token, key=keys, check_claims={"aud": "shop"}).claims)
    assert (claims["sub"], claims["act"]) == ("lead", {"sub": "buyer"})
    assert claims["operation_id"] == parked["operation_id"] and claims["exp"] - claims["iat"] <= 121

    ids = (parked["operation_id"], buyer.token_id)
    records = [
        record
        for record in provost.audit_records()
        if record["payload"].get("operation_id", record["payload"].get("token_id")) in ids
    ]
    chain = ["token.delegated", "approval.voted", "operation.authorized", "credential.issued"]
    assert_in_order([*chain, "operation.completed"], [record["event"] for record in records])
    told = {record["event"]: record["payload"] for record in records}
    assert told["token.delegated"]["subject"] == "admin:lead"
    identity = told["operation.awaiting_approval"]["identity"]
    assert (identity["user"], identity["agent"]) == ("lead", "buyer")
    assert identity["delegators"] == ["admin:lead"]
    assert identity["scope"] == {"capabilities": ["orders.create"]}
    assert identity["token_ids"] == [*lead.json("whoami")["token_ids"], buyer.token_id]
    issued = told["credential.issued"]
    assert (issued["subject"], issued["secrets"]) == ("agent:lead/buyer", "SHOP")
    sent = told["operation.completed"]["network_events"]
    assert [event["method"] for event in sent if event.get("secrets") == ["SHOP"]] == ["POST"]
    assert "boss" in json.dumps(told["approval.voted"])
    (given,) = provost.json("approval", "show", parked["approval_id"])["votes"]
    assert (given["identity"]["user"], given["identity"]["signed_in"]) == ("boss", True)
    assert token.encode() not in provost.output("audit", "export")


def test_each_part_of_the_control_plane_answers_for_one_run(provost, mocks, canary):
    shop, server = Shop(mocks), mocks.https()
    grant = {"allow": ["other.test:*"], "secrets": ["TOKEN"]}
    mocks.configure(
        provost,
        capabilities=shop.capabilities(risk="low"),
        policy=[{"id": "bot", "match": {"user": "bot"}, "grant": grant}],
        tenants={"default": {"quota": {"operations": 1}}},
    )
    provost.output("secret", "set", "TOKEN", "--host", "other.test", input=canary.encode())
    bot = Holder.create(provost, "bot")
    script = f"{CURL} {BEARER} {server.url('/', 'other.test')} >report; echo started; read line"
    flags = ["--secret", "TOKEN", *allow("other.test:*"), "--operation-id", "fetch"]
    flags += ["--run-id", "job"]
    with provost.start_script(script, *flags, stdin=-1, **bot.options) as fetching:
        queued = order(provost, "A", "--detach", "--run-id", "job", **bot.options)

        def used():
            (own,) = [item for item in provost.json("quota") if item["scope"] == "tenant"]
            return own["used"]["operations"], own["used"]["queued"]

        wait_for(lambda: used() == (1, 1), "the call to queue")
        environment_id = provost.operation("fetch")["environment_id"]
        assert provost.environment(environment_id)["state"] == "ready" and shop.posts == []
        fetching.communicate(b"\n")
    assert op(provost, "wait", queued)["verdict"] == "verified"
    wait_for(lambda: provost.environment(environment_id)["state"] == "destroyed", "the clean-up")

    fetch, placed = provost.operation("fetch"), provost.operation(queued["operation_id"])
    assert len(provost.json("op", "list", "--run-id", "job")) == 2
    assert placed["routing"]["selected_channel"] == "http"
    assert fetch["identity"]["token_ids"] == placed["identity"]["token_ids"] == [bot.token_id]
    version = fetch["decision"]["policy_version"]
    assert version in json.dumps(provost.json("policy", "history"))
    (sent,) = [event for event in fetch["network_events"] if event["secrets"]]
    assert (sent["rule"], sent["policy_version"]) == ("other.test:*", version)
    assert sent["secrets"] == [secret["name"] for secret in provost.json("secret", "list")]

    records = [item for item in provost.audit_records() if item["payload"].get("run_id") == "job"]
    events = {}
    for record in records:
        events.setdefault(record["payload"]["operation_id"], []).append(record["event"])
    ran = ["operation.authorized", "operation.running", "operation.completed"]
    assert events[placed["operation_id"]] == ran
    assert_in_order(ran, events["fetch"])
    assert_in_order(["environment.created", "environment.destroyed"], events["fetch"])
    (patch,) = [
        item for item in provost.json("artifact", "list", "fetch") if item["kind"] == "patch"
    ]
    assert patch["content_hash"] in json.dumps(records)
    provost.output("audit", "verify")
