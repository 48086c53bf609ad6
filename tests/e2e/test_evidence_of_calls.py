"""What counts as proof that a call has happened, or that it has not."""

import json
import threading

import pytest

from calling import ALLOW_ORDERS, as_holder, call, op, order
from mocks.shop import DroppedError, Shop, answer, http_route
from mocks.web import Response


@pytest.fixture
def shop(mocks):
    return Shop(mocks)


@pytest.fixture
def declare(provost, mocks, shop):
    def write(**changes):
        mocks.configure(provost, capabilities=shop.capabilities(**changes), policy=[ALLOW_ORDERS])

    return write


def status_by(shop, query, **more):
    conditions = {"applied": {"/count": 1}, "absent": {"/count": 0}, "settle": "0s"}
    return {"url": f"{shop.url}/orders?{query}"} | conditions | more


@pytest.mark.parametrize("idempotency", ["none", {"header": "Idempotency-Key", "ttl": "1h"}])
def test_two_tenants_with_one_operation_id_get_an_order_each(provost, shop, declare, idempotency):
    declare(idempotency=idempotency)
    first, second = (as_holder(provost.token("bot", tenant=name)) for name in ("alpha", "beta"))
    shop.faults["B"] = ["lose"]
    assert order(provost, "A", "--operation-id", "same", **first)["exit"] == 0
    assert order(provost, "B", "--operation-id", "same", **second)["exit"] == 0
    assert [(one["sku"], one["ref"]) for one in shop.orders] == [("A", "same"), ("B", "beta~same")]
    assert op(provost, "compensate", "same", **second)["exit"] == 0
    assert [one["sku"] for one in shop.orders] == ["A"]


@pytest.mark.parametrize("change", ["archived", "redefined"])
def test_an_agent_cannot_have_a_confirmed_order_taken_back(provost, shop, declare, change):
    declare(settle="0s", business_key="{sku}")
    agent = as_holder(provost.token("bot"))
    made = order(provost, "A", **agent)
    if change == "archived":
        shop.orders.clear()
    else:
        declare(business_key="{sku}", status=status_by(shop, "ref=new-{operation_id}"))
        assert op(provost, "reconcile", made)["state"] == "completed"
    assert op(provost, "reconcile", made, **agent)["state"] == "completed"
    assert order(provost, "A", **agent)["operation_id"] == made["operation_id"]
    assert len(shop.posts) == 1


@pytest.mark.parametrize(
    ("query", "reason"), [("quantity={quantity}", "no value"), ("sku={sku}", "proves nothing")]
)
def test_an_earlier_order_is_not_taken_for_a_lost_one(provost, shop, declare, query, reason):
    declare(status=status_by(shop, query), checks=None)
    assert order(provost, "A")["exit"] == 0
    shop.faults["A"] = ["lose"]
    lost = order(provost, "A")
    assert lost["state"] == "needs_human" and reason in lost["reason"]


@pytest.mark.parametrize("page", [Response(b"<h1>Back soon</h1>"), answer({}), answer({}, 404)])
def test_a_page_that_is_no_answer_does_not_mean_absent(provost, mocks, shop, declare, page):
    first = "/orders/0"
    conditions = {"applied": {first: {"exists": True}}, "absent": {first: {"exists": False}}}
    declare(status=status_by(shop, "ref={operation_id}", **conditions))
    shop.faults["A"] = ["lose"]
    assert order(provost, "A")["exit"] == 0 and len(shop.posts) == 2
    declare(status=status_by(shop, "", url=mocks.http(lambda _request: page).url(), **conditions))
    shop.faults["B"] = ["drop"]
    assert order(provost, "B")["state"] == "needs_human" and len(shop.orders_of("B")) == 1


def test_the_status_query_counts_for_more_than_the_reply(provost, shop, declare):
    declare(checks=None, routes=[shop.create()["routes"][0] | {"resource_id": ""}])
    shop.faults["A"] = [lambda commit: commit() and answer({}, 429)]
    refused = order(provost, "A")
    assert refused["applied"] is True
    assert "has had its effect" in op(provost, "retry", refused)["detail"]

    shop.faults["B"] = [lambda _commit: answer("thanks")]
    hollow = order(provost, "B")
    assert hollow["exit"] == 121 and "does not find it" in hollow["summary"]
    assert op(provost, "reconcile", hollow)["state"] == "not_executed"


def test_the_checks_wait_for_an_order_that_is_accepted_and_made_later(provost, shop, declare):
    declare(settle="1m")

    def accept(commit):
        shop.timers.append(threading.Timer(0.3, commit))
        shop.timers[-1].start()
        return answer({"id": "soon"}, 202)

    shop.faults["A"] = [accept]
    assert order(provost, "A")["verdict"] == "verified"


def test_a_persons_word_stands_where_the_status_query_cannot_see(provost, shop, declare):
    by_phone = {"channel": "human", "request": {"instructions": "Order {sku} by phone."}}
    declare(routes=[by_phone], checks=None, business_key="{sku}")
    agent = as_holder(provost.token("bot"))
    handed = order(provost, "A", **agent)
    assert op(provost, "resolve", handed, "--applied")["exit"] == 0
    assert op(provost, "reconcile", handed, **agent)["applied"] is True
    assert order(provost, "A", **agent)["operation_id"] == handed["operation_id"]


def test_the_loser_of_a_race_is_not_given_the_winners_order(provost, shop, declare):
    declare(status=status_by(shop, "sku={sku}", resource_id="/orders/0/id"), checks=None)
    shop.faults["A"] = [lambda _commit: shop.commit({"sku": "A"}, None) and answer({}, 409)]
    lost = order(provost, "A")
    assert lost["applied"] is op(provost, "reconcile", lost)["applied"] is False
    assert op(provost, "compensate", lost)["status"] == 409 and len(shop.orders) == 1


def test_without_the_state_before_an_order_may_be_an_earlier_one(provost, shop, declare):
    declare(status=status_by(shop, "sku={sku}"), checks=None)
    order(provost, "A")

    def lose(_commit):
        shop.is_blind = False
        raise DroppedError

    shop.is_blind = True
    shop.faults["A"] = [lose]
    assert order(provost, "A")["state"] == "needs_human"


def test_a_404_is_no_status_of_an_order(provost, shop, declare):
    status = {"url": shop.url + "/orders/{operation_id}", "applied": {"/status": {"not": "void"}}}
    declare(risk="low", status=status, checks=None)
    shop.faults["A"] = ["lose"]
    assert order(provost, "A")["state"] == "needs_human"


@pytest.mark.parametrize("which", [["--label", "batch=7"], ["--run-id", "shopping"]])
def test_cancelling_many_also_stops_one_that_would_be_sent_again(provost, shop, declare, which):
    declare(settle="1h")
    shop.faults["A"] = ["lose"]
    unknown = order(provost, "A", *which)
    assert not op(provost, "show", unknown)["cancel_requested"]
    assert unknown["operation_id"].encode() in provost.cli("op", "cancel", *which, "--json").stdout
    assert op(provost, "show", unknown)["cancel_requested"]


@pytest.mark.parametrize(
    ("number", "kind", "source"),
    [
        (17, {"type": "integer"}, "{resource_id}"),
        (17, {"enum": [17]}, "{result.id}"),
        (2**53 + 1, {"type": "string"}, "{result.id}"),
    ],
)
def test_a_numeric_id_reaches_its_check_and_its_undo_whole(provost, mocks, number, kind, source):
    server = mocks.http(lambda _request: answer({"id": number}))
    make = {
        "risk": "low",
        "routes": [http_route("POST", server.url("/o")) | {"resource_id": "/id"}],
        "checks": [
            {"type": "http", "url": server.url("/o/{result.id}"), "json": {"/id": "{resource_id}"}}
        ],
        "compensation": {"capability": "drop", "arguments": {"id": source}},
    }
    drop = {"risk": "low", "input": {"properties": {"id": kind}}}
    drop["routes"] = [http_route("DELETE", server.url("/o?id={id}"))]
    mocks.configure(provost, capabilities={"make": make, "drop": drop})
    made = call(provost, "make")
    assert (made["verdict"], op(provost, "compensate", made)["exit"]) == ("verified", 0)
    assert "no value for {id}" in call(provost, "drop")["detail"]
    assert server.targets == ["/o", f"/o/{number}", f"/o?id={number}"]


def test_an_undo_that_did_not_hold_no_longer_compensates(provost, mocks, shop):
    capabilities = shop.capabilities(business_key="{sku}")
    capabilities["orders.delete"]["status"]["settle"] = "0s"
    mocks.configure(provost, capabilities=capabilities, policy=[ALLOW_ORDERS])
    made = order(provost, "A")
    (kept,) = shop.orders
    undo = op(provost, "compensate", made)
    shop.orders.append(kept)
    assert op(provost, "reconcile", undo)["state"] == "not_executed"
    assert op(provost, "show", made)["state"] == "completed"
    assert order(provost, "A")["operation_id"] == made["operation_id"]
    assert op(provost, "compensate", made)["exit"] == 0 and shop.orders == []


def test_an_undo_whose_check_met_an_outage_is_judged_again(provost, mocks, shop):
    gone = {"type": "http", "url": shop.url + "/orders?id={id}", "json": {"/count": 0}}
    capabilities = shop.capabilities() | {"orders.delete": shop.delete(checks=[gone])}
    mocks.configure(provost, capabilities=capabilities, policy=[ALLOW_ORDERS])
    made = order(provost, "A")
    shop.is_blind = True
    undo = op(provost, "compensate", made)
    assert (undo["exit"], op(provost, "show", made)["state"]) == (121, "completed")
    shop.is_blind = False
    assert op(provost, "reconcile", undo)["verdict"] == "verified"
    assert op(provost, "show", made)["state"] == "compensated"


def test_a_person_can_name_the_resource_that_an_undo_needs(provost, shop, declare):
    declare(status="none")
    shop.faults["A"] = ["drop"]
    parked = order(provost, "A")
    found = ["--applied", "--resource-id", shop.orders[0]["id"]]
    assert op(provost, "resolve", parked, *found)["exit"] == 0
    assert op(provost, "compensate", parked)["exit"] == 0 and shop.orders == []


@pytest.mark.parametrize(
    ("then", "verb", "state", "verdict"),
    [
        ("running", ["cancel"], "cancelled", "unverified"),
        ("running", ["resolve", "--applied"], "completed", "unverified"),
        ("done", ["reconcile"], "completed", "unverified"),
        ("broken", ["reconcile"], "completed", "failed"),
    ],
)
def test_an_overdue_job_stays_in_sight_until_it_ends(provost, mocks, then, verb, state, verdict):
    job = {"state": "running"}

    def respond(request):
        job["state"] = "stopped" if request.target == "/stop" else job["state"]
        return answer(job)

    server = mocks.http(respond)
    watching = {"url": server.url("/job"), "timeout": "100ms"}
    watching |= {"cancel": {"method": "POST", "url": server.url("/stop")}}
    ends = {"done": "done", "failed": "broken", "stopped": "stopped"}
    watching |= {key: {"/state": word} for key, word in ends.items()}
    export = {"risk": "low", "routes": [http_route("POST", server.url())], "job": watching}
    mocks.configure(provost, capabilities={"export": export})
    overdue = call(provost, "export")
    assert overdue["state"] == "needs_human" and "may still be running" in overdue["reason"]
    job["state"] = then
    ended = op(provost, verb[0], overdue, *verb[1:])
    assert (ended["state"], ended["verdict"]) == (state, verdict)
    assert ("/stop" in server.targets) == (verb == ["cancel"])


def test_a_missing_word_does_not_move_the_next_into_its_place(provost, mocks):
    route = {"channel": "shell", "request": {"command": ["echo", "{x}", "{y}"]}}
    schema = {"properties": {"x": {}, "y": {}}}
    mocks.configure(
        provost, capabilities={"say": {"risk": "low", "input": schema, "routes": [route]}}
    )
    assert provost.output("call", "say", "--arg", "x=1") == b"1\n"
    assert "no value for {x}" in json.dumps(call(provost, "say", arguments={"y": "2"}))
