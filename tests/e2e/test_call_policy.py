"""Rules about calls: who and what they match, report-only mode, OPA, and checks on the world."""

import socket
import subprocess

import pytest

from calling import as_holder, call, order
from driver import CACHE, wait_for
from mocks.shop import Shop, answer, http_route

OPA = CACHE / "opa/bin/opa"
REGO = """
package provost

decision := "allow" if startswith(input.target, "shop/orders/pen")

decision := {"effect": "deny", "reason": "too many"} if input.capability.arguments.quantity > 9

decision := {"effect": "ask", "approval": {"group": "buyers"}} if input.target == "shop/orders/car"
"""


@pytest.fixture
def shop(mocks):
    return Shop(mocks)


def test_a_broad_allow_does_not_lift_the_approval_but_one_about_calls_does(provost, mocks, shop):
    for match, code in [
        ({"role": "owner"}, 122),
        ({"capability": "orders.delete"}, 122),
        ({"target": "shop/*"}, 0),
    ]:
        mocks.configure(
            provost,
            capabilities=shop.capabilities(),
            policy=[{"id": "r", "match": match, "effect": "allow"}],
        )
        assert order(provost, "A", "--no-wait")["exit"] == code


def test_rules_tell_user_agent_workload_and_group_apart(provost, mocks):
    ping = {"risk": "low", "routes": [http_route("POST", mocks.http().url())]}
    who = {"user": "ops", "agent": "planner", "workload": "nightly", "group": "night"}
    flags = [word for key, value in who.items() for word in (f"--{key}", value)]
    holder = as_holder(provost.json("token", "create", *flags)["token"])
    for key, value in who.items():
        for named, code in [(value, 120), ("other", 0)]:
            mocks.configure(
                provost,
                capabilities={"ping": ping},
                policy=[{"id": "r", "match": {key: named}, "effect": "deny"}],
            )
            assert call(provost, "ping", **holder)["exit"] == code
    admitted = [item for item in provost.audit_records() if item["event"] == "operation.authorized"]
    assert (
        admitted[0]["payload"]["identity"].items()
        >= {"user": "ops", "agent": "planner", "workload": "nightly"}.items()
    )


def test_a_report_only_rule_changes_nothing_and_is_recorded(provost, mocks):
    rule = {"id": "trial", "match": {"command": "true"}, "effect": "deny"}
    mocks.configure(provost, policy=[rule | {"report_only": True}])
    ran = provost.observe("true")
    reported = [{"rule_id": "trial", "effect": "deny"}]
    assert (
        ran["exit"] == 0
        and provost.operation(ran["operation_id"])["decision"]["reported"] == reported
    )
    assert reported in [
        item["payload"].get("decision", {}).get("reported") for item in provost.audit_records()
    ]
    mocks.configure(provost, policy=[rule])
    assert provost.observe("true")["exit"] == 120


@pytest.mark.needs_opa
def test_a_rule_can_leave_the_decision_to_opa(provost, mocks, shop):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    rule = {
        "id": "opa",
        "match": {"action": "call"},
        "opa": f"http://127.0.0.1:{port}/v1/data/provost/decision",
    }
    mocks.configure(provost, capabilities=shop.capabilities(), policy=[rule])
    unreachable = order(provost, "pen")
    assert unreachable["exit"] == 120 and "OPA gave no decision" in unreachable["reason"]

    words = [
        OPA,
        "run",
        "--server",
        "--skip-version-check",
        "--addr",
        f"127.0.0.1:{port}",
        provost.write("rules.rego", REGO),
    ]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: order(provost, "pen")["exit"] == 0, "OPA to allow")
            assert (
                call(provost, "orders.create", arguments={"sku": "ink", "quantity": 10})["reason"]
                == "too many"
            )
            asked, undefined = (order(provost, sku, "--no-wait") for sku in ("car", "ink"))
            assert (
                provost.json("approval", "show", asked["approval_id"])["decision"]["approvals"][0][
                    "group"
                ]
                == "buyers"
            )
            assert (undefined["exit"], undefined["rule_id"]) == (122, "builtin.high-risk")
            reaching = provost.observe(
                f"curl -sS api.test:{port}/v1/policies", "--allow", f"api.test:{port}"
            )
            assert reaching["blocked"][0]["rule"] == "protected"
        finally:
            server.kill()
    assert len(shop.orders) == 1


def checked(provost, check, **options):
    return provost.submit(
        {"action": {"type": "exec", "argv": ["true"]}, "checks": [check]}, **options
    )


def test_an_http_check_rereads_the_world_within_its_settling_window(provost, mocks):
    states = ["healthy", "starting", "starting", "starting"]
    server = mocks.http(
        lambda _request: answer({"state": states.pop() if len(states) > 1 else states[0]})
    )
    mocks.configure(provost)
    check = {"type": "http", "url": server.url("/health"), "json": {"/state": "healthy"}}
    early = checked(provost, check)
    assert early["exit"] == 121 and '/state is "starting"' in early["summary"]
    assert checked(provost, check | {"settle": "60s"})["exit"] == 0 and len(server.requests) == 4
    shut = mocks.http(lambda _request: answer({}, 403))
    assert checked(provost, check | {"url": shut.url()})["verdict"] == "inconclusive"


def test_an_agents_check_reads_only_what_is_granted(provost, mocks):
    server = mocks.http()
    grant = {"id": "g", "match": {"user": "bot"}, "grant": {"allow": [f"GET {server.at()}/health"]}}
    mocks.configure(provost, policy=[grant])
    bot = as_holder(provost.token("bot"))
    assert checked(provost, {"type": "http", "url": server.url("/health")}, **bot)["exit"] == 0
    assert checked(provost, {"type": "http", "url": server.url("/admin")}, **bot)["exit"] == 120
    file = {
        "type": "sql",
        "database": f"sqlite:{provost.home}/provost.db",
        "statement": "SELECT 1",
        "rows": 1,
    }
    assert [checked(provost, file, **who)["exit"] for who in (bot, {})] == [120, 120]
    assert server.targets == ["/health"]
