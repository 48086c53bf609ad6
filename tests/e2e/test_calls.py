"""Capabilities: their definitions, their arguments, and the record of a call."""

import json
import urllib.parse

import pytest

from calling import ALLOW_ORDERS, approve, as_holder, call, events_of, op, order
from mocks.shop import Shop, answer, http_route
from mocks.web import Response

HOSTILE = "a/b?c=d&e#f \"'\\ {sku} {operation_id} $(x) é\n"


@pytest.fixture
def shop(provost, mocks):
    shop = Shop(mocks)
    mocks.configure(provost, capabilities=shop.capabilities(), policy=[ALLOW_ORDERS])
    return shop


def simple(route, risk="low", arguments=("text",), **more):
    properties = {name: {"type": "string"} for name in arguments}
    return {"risk": risk, "input": {"properties": properties}, "routes": [route], **more}


def test_the_definition_in_the_manual_places_one_order_after_approval(provost, mocks):
    shop = Shop(mocks, tls=True)
    provost.configure(
        f"""\ufeff
network: {{hosts: {{api.test: 127.0.0.1}}, ca_files: [{mocks.authority.file}]}}
capabilities:
  orders.create:
    risk: high
    input: {{type: object, required: [sku], properties: {{sku: {{type: string}}}}}}
    target: "shop/orders/{{sku}}"
    routes:
      - channel: http
        request: {{method: POST, url: "{shop.url}/orders",
                  json: {{sku: "{{sku}}", ref: "{{operation_id}}", n: 1, s: "1"}}}}
    idempotency: none
    status:
      url: "{shop.url}/orders?ref={{operation_id}}"
      applied: {{/count: 1}}
      absent: {{/count: 0}}
      settle: 30s
    checks:
      - {{type: http, url: "{shop.url}/orders?ref={{operation_id}}", json: {{/count: 1}}}}
    compensation: none
    unrecoverable: The order has shipped.
""".lstrip("\n").replace("\n", "\r\n")
    )
    parked = provost.json("call", "orders.create", "--arg", "sku=17", "--no-wait")
    assert (parked["state"], shop.posts) == ("awaiting_approval", [])
    approve(provost, parked)
    done = op(provost, "wait", parked)
    assert (done["exit"], done["state"], done["verdict"]) == (0, "completed", "verified")
    sent = {"sku": "17", "ref": parked["operation_id"], "n": 1, "s": "1"}
    assert [json.loads(post.body) for post in shop.posts] == [sent]

    record = provost.operation(parked["operation_id"])
    assert record["approval_id"] == parked["approval_id"]
    assert record["target_resource_id"] == "shop/orders/17"
    assert record["before_state"] == {"count": 0, "orders": []}
    assert record["after_state"] == {"count": 1, "orders": shop.orders}
    assert events_of(provost, parked) == [
        "approval.requested",
        "operation.awaiting_approval",
        "approval.voted",
        "approval.used",
        "operation.authorized",
        "operation.running",
        "operation.completed",
    ]
    receipt = provost.write(
        "receipt.json", provost.output("receipt", "get", parked["operation_id"])
    )
    provost.output("receipt", "verify", receipt)
    provost.output("audit", "verify")


def test_a_call_prints_the_reply_and_starts_no_sandbox(provost, shop):
    flags = ["--arg", "sku=A", "--arg", "quantity=3", "--operation-id", "first"]
    printed = provost.output("call", "orders.create", *flags)
    assert json.loads(printed) == shop.orders[0]
    assert shop.orders[0]["quantity"] == 3
    record = provost.operation("first")
    assert (record["environment_id"], record["boundary"], record["channel"]) == (None, None, "http")
    assert (record["result"]["status"], record["resource_id"]) == (201, shop.orders[0]["id"])
    assert provost.environment_folders() == []
    assert provost.output("call", "orders.create", *flags) == printed
    assert len(shop.posts) == 1
    assert [item["name"] for item in provost.json("capability", "list")] == sorted(
        shop.capabilities()
    )


def test_a_long_or_binary_reply_is_an_artifact(provost, mocks):
    body = bytes(range(256)) * 4096
    server = mocks.http(lambda _request: Response(body))
    mocks.configure(provost, capabilities={"get": simple(http_route("GET", server.url()))})
    seen = call(provost, "get")
    assert len(json.dumps(seen)) < 40_000
    assert provost.artifact(seen, "stdout.log") == body
    assert provost.output("op", "logs", seen["operation_id"]) == body


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "`sku` is required"),
        ({"sku": 1}, "`sku` must be of type string"),
        ({"sku": "a", "quantity": 0}, "`quantity` must be at least 1"),
        ({"sku": "a", "quantiti": 1}, "the nearest is `quantity`"),
        ({"sku": "a", "operation_id": "x"}, "supplies `operation_id` itself"),
        ({"sku": "a", "quantity": 2**60}, "too large to be exact"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(provost, shop, arguments, complaint):
    refused = call(provost, "orders.create", arguments=arguments)
    assert refused["exit"] == 125 and complaint in refused["detail"]
    assert (shop.server.requests, provost.json("op", "list")) == ([], [])


def test_arguments_stay_data_in_urls_json_forms_and_commands(provost, mocks):
    server = mocks.http()
    url = server.url("/items/{text}?q={text}&optional={other}")
    capabilities = {
        "json": http_route(
            "PUT", url, json={"whole": "{text}", "part": "<{text}>", "o": "{other}"}
        ),
        "form": http_route("POST", server.url(), form={"a": "{text}", "b": "fixed"}),
        "header": http_route("POST", server.url(), headers={"X-Note": "{text}"}),
        "shell": {"channel": "shell", "request": {"command": ["printf", "%s", "{text}"]}},
    }
    mocks.configure(
        provost,
        capabilities={
            name: simple(route, arguments=["text", "other"]) for name, route in capabilities.items()
        },
    )
    assert call(provost, "json", arguments={"text": HOSTILE})["exit"] == 0
    quoted = urllib.parse.quote(HOSTILE, safe="")
    assert server.targets == [f"/items/{quoted}?q={quoted}"]
    assert json.loads(server.requests[0].body) == {"whole": HOSTILE, "part": f"<{HOSTILE}>"}
    call(provost, "form", arguments={"text": HOSTILE})
    assert urllib.parse.parse_qsl(server.requests[1].body.decode()) == [
        ("a", HOSTILE),
        ("b", "fixed"),
    ]
    in_sandbox = call(provost, "shell", arguments={"text": HOSTILE})
    assert in_sandbox["result"]["stdout"]["text"] == HOSTILE and in_sandbox["environment_id"]
    call(provost, "header", arguments={"text": "plain"})
    assert server.requests[2].headers["x-note"] == "plain"
    for name, text in [
        ("json", ".."),
        ("json", "x/../y"),
        ("header", "a\r\nB: c"),
        ("shell", "-v"),
    ]:
        assert call(provost, name, arguments={"text": text})["exit"] == 125
    assert len(server.requests) == 3


@pytest.mark.parametrize("key", ["idempotency", "status", "compensation", "unrecoverable"])
def test_a_high_risk_capability_does_not_load_without_its_declarations(provost, mocks, shop, key):
    assert order(provost, "A")["exit"] == 0
    mocks.configure(provost, capabilities=shop.capabilities(**{key: None}), policy=[ALLOW_ORDERS])
    refused = order(provost, "B")
    assert refused["exit"] == 125 and f"must declare `{key}`" in refused["detail"]
    assert "config.yaml:1: capabilities.orders.create" in refused["detail"]


def test_a_secret_reaches_only_its_host_and_no_record(provost, mocks, canary):
    server = mocks.https(lambda request: answer({"echo": request.headers["authorization"]}))
    capabilities = {
        name: simple(http_route("POST", server.url("/", f"{name}.test"), secret="KEY"))
        for name in ("api", "other")
    }
    mocks.configure(provost, capabilities=capabilities)
    missing = call(provost, "api")
    assert missing["state"] == "needs_human" and "no secret KEY" in missing["reason"]
    bound = ["--host", "api.test", "--capability", "api", "--capability", "other"]
    provost.output("secret", "set", "KEY", *bound, input=canary.encode())
    sent, kept = call(provost, "api"), call(provost, "other")
    assert [request.headers["authorization"] for request in server.requests] == [f"Bearer {canary}"]
    assert (
        sent["exit"] == 0
        and kept["state"] == "not_executed"
        and "only for api.test" in kept["reason"]
    )
    assert canary not in json.dumps(
        [provost.operation(sent["operation_id"]), provost.audit_records()]
    )
    in_sandbox = provost.observe("true", "--secret", "KEY", "--allow", "api.test")
    assert (in_sandbox["exit"], in_sandbox["rule_id"]) == (120, "builtin.secret-binding")


def test_a_channel_obeys_the_gateway(provost, mocks, shop):
    network = {"protected": [f"127.0.0.1:{shop.server.port}"]}
    mocks.configure(provost, network, capabilities=shop.capabilities(), policy=[ALLOW_ORDERS])
    blocked = order(provost, "A")
    assert blocked["state"] == "not_executed" and blocked["blocked"][0]["rule"] == "protected"
    assert shop.server.connections == []


def test_a_tenant_has_its_own_capabilities(provost, mocks, shop):
    tenants = {"shop": {"capabilities": shop.capabilities(), "policy": [ALLOW_ORDERS]}}
    mocks.configure(provost, tenants=tenants)
    own, other = (as_holder(provost.token("bot", tenant=name)) for name in ("shop", "bank"))
    assert order(provost, "A", **own)["exit"] == 0
    assert "no capability" in order(provost, "B", **other)["detail"]
    assert provost.json("capability", "list", **other) == []
    assert len(shop.orders) == 1


def test_a_200_without_the_resource_fails(provost, shop):
    shop.faults["A"] = ["blank"]
    hollow = order(provost, "A")
    assert (hollow["exit"], hollow["state"], hollow["verdict"]) == (121, "completed", "failed")
    assert {check["name"] for check in hollow["checks"] if check["status"] == "failed"} >= {
        "resource id"
    }
    corrected = op(provost, "show", hollow)
    assert corrected["after_state"]["count"] == 0


def test_a_refusal_is_no_effect_and_may_be_retried(provost, shop):
    shop.faults["A"] = [lambda _commit: answer({"error": "out of stock"}, 422)]
    refused = order(provost, "A", "--operation-id", "once")
    assert (refused["state"], refused["applied"], refused["result"]["status"]) == (
        "completed",
        False,
        422,
    )
    assert "had no effect" in op(provost, "compensate", refused)["detail"]
    retried = op(provost, "retry", refused)
    assert retried["exit"] == 0 and len(shop.orders) == 1
    assert "has had its effect" in op(provost, "retry", retried)["detail"]


def test_a_business_key_makes_a_retry_under_a_new_id_one_effect(provost, mocks, shop):
    mocks.configure(
        provost, capabilities=shop.capabilities(business_key="{sku}"), policy=[ALLOW_ORDERS]
    )
    words = ["call", "orders.create", "--arg", "sku=A", "--json"]
    racers = [provost.start(*words) for _ in range(6)]
    outcomes = [json.loads(racer.communicate()[0]) for racer in racers]
    assert len({outcome["operation_id"] for outcome in outcomes}) == len(shop.posts) == 1
    assert {outcome["verdict"] for outcome in outcomes} == {"verified"}

    other = call(provost, "orders.create", arguments={"sku": "A", "quantity": 2})
    assert other["exit"] == 125 and "other arguments" in other["reason"]
    stranger = order(provost, "A", **as_holder(provost.token("bot")))
    assert stranger["state"] == "not_executed" and outcomes[0]["operation_id"] not in json.dumps(
        stranger
    )
    assert op(provost, "compensate", outcomes[0])["exit"] == 0
    assert order(provost, "A")["exit"] == 0 and len(shop.posts) == 2


def test_a_compensation_is_a_new_operation_with_its_own_approval_and_verdict(provost, mocks, shop):
    only_create = ALLOW_ORDERS | {"match": {"capability": "orders.create"}}
    mocks.configure(provost, capabilities=shop.capabilities(), policy=[only_create])
    made = order(provost, "A")
    parked = op(provost, "compensate", made, "--no-wait")
    assert parked["exit"] == 122 and len(shop.orders) == 1
    assert op(provost, "compensate", made, "--no-wait")["operation_id"] == parked["operation_id"]
    approve(provost, parked)
    assert op(provost, "wait", parked)["verdict"] == "verified" and shop.orders == []
    first, second = op(provost, "show", made), op(provost, "show", parked)
    assert (first["state"], first["compensated_by"]) == ("compensated", parked["operation_id"])
    assert first["result"]["status"] == 201 and first["ticket"] != second["ticket"]
    assert second["proposal"]["action"]["compensates"] == made["operation_id"]
    assert op(provost, "compensate", made)["operation_id"] == parked["operation_id"]
    assert "Unrecoverable: Always." in op(provost, "compensate", parked)["detail"]
    forged = {"type": "call", "capability": "orders.delete", "compensates": made["operation_id"]}
    assert provost.request("POST", "/v1/operations", {"action": forged}).status == 400


def test_a_task_mixes_commands_and_calls_and_a_replay_sends_nothing(provost, shop):
    steps = [
        {"run": "echo 1 >file"},
        {"call": "orders.create", "args": {"sku": "A"}},
        {"run": "cat file"},
    ]
    report = provost.json(
        "task", "run", provost.write("../task.yaml", json.dumps({"steps": steps}))
    )
    assert report["state"] == "completed" and len(shop.posts) == 1
    provost.cli("replay", report["run_id"])
    provost.cli("replay", report["steps"][1]["operation_id"])
    assert len(shop.posts) == 1
