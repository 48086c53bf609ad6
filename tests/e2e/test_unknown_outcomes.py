"""What becomes of a call when its reply is lost."""

import json
import threading

import pytest

from calling import ALLOW_ORDERS, as_holder, call, events_of, op, order
from driver import PATIENCE, wait_for
from mocks.shop import DroppedError, Shop, answer, http_route

KEYED = {"header": "Idempotency-Key", "ttl": "24h"}


@pytest.fixture
def shop(mocks):
    return Shop(mocks)


@pytest.fixture
def declare(provost, mocks, shop):
    def write(policy=(ALLOW_ORDERS,), **changes):
        mocks.configure(provost, capabilities=shop.capabilities(**changes), policy=list(policy))

    write()
    return write


def state_of(provost, operation_id):
    return provost.operation(operation_id).get("state")


@pytest.mark.parametrize("fault", ["drop", "error", "late"])
def test_an_order_that_the_shop_has_is_not_sent_again(provost, shop, declare, fault):
    declare(settle="20s")
    shop.faults["A"] = [fault]
    done = order(provost, "A")
    assert (done["exit"], done["state"], done["verdict"]) == (0, "completed", "verified")
    assert done["resource_id"] == shop.orders[0]["id"] and len(shop.posts) == 1
    assert events_of(provost, done)[-2:] == ["operation.unknown", "operation.completed"]


def test_a_timeout_is_unknown_and_no_failure(provost, shop, declare):
    released = threading.Event()
    shop.faults["A"] = [lambda commit: (commit(), released.wait(PATIENCE)) and answer({})]
    done = order(provost, "A", "--timeout", "300ms")
    released.set()
    (attempt,) = provost.operation(done["operation_id"])["attempts"]
    assert (attempt["delivery"], attempt["problem"]) == ("unknown", "no answer came within 300ms")
    assert done["verdict"] == "verified" and len(shop.orders) == 1


def test_an_order_that_is_absent_after_the_settle_time_is_sent_again(provost, shop, declare):
    shop.faults["A"] = ["lose"]
    assert order(provost, "A")["verdict"] == "verified"
    assert (len(shop.posts), len(shop.orders)) == (2, 1)
    shop.faults["B"] = ["busy"] * 9
    given_up = order(provost, "B")
    assert (given_up["state"], given_up["applied"], given_up["retryable"]) == (
        "not_executed",
        False,
        True,
    )
    assert len(shop.posts) == 5


def test_a_resend_has_the_same_idempotency_key(provost, shop, declare):
    declare(idempotency=KEYED, status="none")
    shop.faults["A"] = ["drop"]
    assert order(provost, "A", "--operation-id", "key-1")["verdict"] == "verified"
    assert [post.headers["idempotency-key"] for post in shop.posts] == ["key-1", "key-1"]
    assert len(shop.orders) == 1


def test_a_key_that_the_target_may_have_forgotten_is_not_used(provost, shop, declare):
    declare(idempotency=KEYED | {"ttl": "1s"}, status="none")
    shop.faults["A"] = ["drop"]
    assert order(provost, "A")["state"] == "needs_human" and len(shop.posts) == 1


def test_a_refused_resend_does_not_mean_that_the_first_was_lost(provost, shop, declare):
    declare(idempotency=KEYED)
    shop.faults["A"] = ["drop", *[lambda _commit: answer({}, 409)] * 2]
    assert order(provost, "A")["applied"] is True and len(shop.orders) == 1


def test_what_cannot_be_told_waits_for_a_person_across_a_restart(provost, shop, declare):
    declare(settle=None)
    shop.faults["A"] = ["lose"]
    agent = as_holder(provost.token("bot"))
    parked = order(provost, "A", "--operation-id", "open", **agent)
    assert (parked["exit"], parked["state"]) == (123, "needs_human")
    provost.kill_daemon()
    assert [
        item["operation_id"] for item in provost.json("op", "list", "--state", "needs_human")
    ] == ["open"]
    assert "not confirmed" in op(provost, "compensate", "open")["detail"]
    assert "may have" in op(provost, "retry", "open")["detail"]
    assert op(provost, "reconcile", "open")["exit"] == 123
    assert order(provost, "A", "--operation-id", "open", **agent)["state"] == "needs_human"
    assert op(provost, "resolve", "open", "--absent", **agent)["status"] == 403
    assert len(shop.posts) == 1

    approver = as_holder(provost.token("lead", "approver"))
    assert (
        op(provost, "resolve", "open", "--absent", "--note", "looked", **approver)["state"]
        == "not_executed"
    )
    (audited,) = [item for item in provost.audit_records() if item["event"] == "operation.resolved"]
    assert audited["payload"]["reconciliations"][-1]["by"] == "approver:lead"
    assert op(provost, "resolve", "open", "--applied")["status"] == 409
    assert op(provost, "retry", "open", **agent)["exit"] == 0 and len(shop.orders) == 1


def test_a_target_that_cannot_be_asked_parks_it_until_it_can(provost, shop, declare):
    shop.faults["A"] = ["drop"]
    shop.is_blind = True
    parked = order(provost, "A")
    assert parked["state"] == "needs_human" and "could not be asked" in parked["reason"]
    shop.is_blind = False
    found = op(provost, "reconcile", parked)
    assert (found["exit"], found["verdict"], len(shop.posts)) == (0, "verified", 1)


def test_a_persons_word_is_checked_against_the_target(provost, shop, declare):
    declare(status="none")
    shop.faults["A"] = ["lose"]
    resolved = op(provost, "resolve", order(provost, "A"), "--applied")
    assert (resolved["state"], resolved["verdict"]) == ("completed", "failed")


def test_the_ledger_follows_the_target_when_they_disagree(provost, shop, declare):
    declare(settle="0s")
    made = order(provost, "A")
    assert op(provost, "reconcile", made)["state"] == "completed"
    lost = shop.orders.pop()
    assert op(provost, "reconcile", made)["state"] == "not_executed"
    shop.orders.append(lost)
    assert op(provost, "reconcile", made)["state"] == "completed"
    assert events_of(provost, made)[2:] == [
        "operation.completed",
        "operation.reconciled",
        *["operation.corrected"] * 2,
    ]
    assert len(shop.posts) == 1


def test_a_long_settle_time_leaves_it_unknown_and_the_run_waiting(provost, shop, declare):
    declare(settle="1h")
    shop.faults["A"] = ["lose"]
    unknown = order(provost, "A", "--run-id", "shopping")
    assert (unknown["exit"], unknown["state"]) == (123, "unknown")
    assert provost.json("daemon", "status")["operations_in_flight"] == 0
    assert provost.request("GET", "/v1/runs/shopping").json["state"] == "waiting"
    shop.commit(json.loads(shop.posts[0].body), None)
    provost.kill_daemon()
    assert op(provost, "wait", unknown)["verdict"] == "verified" and len(shop.posts) == 1
    assert provost.request("GET", "/v1/runs/shopping").json["state"] == "completed"


@pytest.mark.parametrize(
    ("step", "state", "posts"),
    [
        ("dispatch", "not_executed", 0),
        ("execute", "completed", 1),
        ("save", "completed", 1),
        ("record", "completed", 1),
    ],
)
def test_a_daemon_that_is_killed_around_the_send(provost, shop, declare, step, state, posts):
    provost.start_daemon(f"{step}=kill")
    assert order(provost, "A", "--operation-id", "cut")["exit"] == 123
    assert order(provost, "A", "--operation-id", "cut")["state"] == state
    assert len(shop.posts) == len(shop.orders) == posts


@pytest.mark.parametrize("change", ["rule", "definition"])
def test_nothing_is_sent_again_once_it_is_no_longer_allowed(provost, shop, declare, change):
    provost.start_daemon("execute=kill")
    order(provost, "A", "--operation-id", "cut")
    declare([ALLOW_ORDERS | {"effect": "deny"}]) if change == "rule" else declare(
        target="other/{sku}"
    )
    expected = "not_executed" if change == "rule" else "needs_human"
    assert (op(provost, "wait", "cut")["state"], shop.posts) == (expected, [])


@pytest.mark.parametrize("commits", [True, False])
def test_a_cancel_that_races_the_write_follows_the_target(provost, shop, declare, commits):
    released = threading.Event()

    def hang(commit):
        if commits:
            commit()
        released.wait(PATIENCE)
        raise DroppedError

    shop.faults["A"] = [hang]
    started = order(provost, "A", "--detach")
    wait_for(lambda: shop.posts and len(shop.orders) == commits, "the order to arrive")
    ended = op(provost, "cancel", started)
    released.set()
    assert (ended["state"], ended["applied"]) == (
        ("completed", True) if commits else ("cancelled", False)
    )
    assert len(shop.posts) == 1


def test_a_cancel_stops_the_remote_job_also_after_a_restart(provost, mocks):
    job = {"id": "j1", "state": "running"}

    def respond(request):
        if request.target == "/jobs/j1/stop":
            job["state"] = "stopped"
        return answer(job, 202)

    server = mocks.http(respond)
    watching = {
        "url": server.url("/jobs/{resource_id}"),
        "done": {"/state": "done"},
        "cancel": {"method": "POST", "url": server.url("/jobs/{resource_id}/stop")},
        "stopped": {"/state": "stopped"},
    }
    route = http_route("POST", server.url("/jobs")) | {"resource_id": "/id"}
    mocks.configure(
        provost, capabilities={"export": {"risk": "low", "routes": [route], "job": watching}}
    )
    started = call(provost, "export", "--detach")
    wait_for(lambda: "/jobs/j1" in server.targets, "the job to be watched")
    provost.output("daemon", "stop")
    assert op(provost, "cancel", started)["state"] == "cancelled"
    assert job["state"] == "stopped" and server.targets.count("/jobs") == 1
    job["state"] = "done"
    assert call(provost, "export")["exit"] == 0


def test_a_read_that_is_cut_off_is_not_in_doubt(provost, mocks):
    server = mocks.tcp(lambda connection: connection.receive())
    route = http_route("GET", f"http://{server.at()}/")
    mocks.configure(
        provost, capabilities={"look": {"risk": "low", "read_only": True, "routes": [route]}}
    )
    failed = call(provost, "look")
    assert (failed["state"], failed["retryable"]) == ("not_executed", True)


def test_a_batch_with_retries_shows_an_unknown_outcome_after_one_attempt(provost, shop, declare):
    declare(status="none")
    shop.faults["A"] = ["drop"]
    line = {"action": {"type": "call", "capability": "orders.create", "arguments": {"sku": "A"}}}
    batch = provost.write("batch.jsonl", json.dumps(line) + "\n")
    for _ in range(2):
        done = provost.cli("submit", batch, "--retry", "--json")
        assert done.returncode != 0 and b"needs_human" in done.stdout
    assert len(shop.posts) == 1


def test_a_command_whose_outcome_was_lost_can_be_resolved(provost):
    provost.start_daemon("save=kill")
    provost.sh("true", "--operation-id", "lost")
    assert state_of(provost, "lost") == "unknown"
    assert op(provost, "reconcile", "lost")["status"] == 409
    assert op(provost, "resolve", "lost", "--applied")["state"] == "completed"
