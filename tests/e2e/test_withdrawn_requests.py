"""What waits for a person, or is in doubt, when its caller's right ends."""

import contextlib
import sqlite3
import threading

import pytest

from calling import ALLOW_ORDERS, call, order
from driver import wait_for
from holders import Holder
from mocks.shop import Shop


@pytest.mark.parametrize("end", ["stop", "revoke"])
def test_hand_offs_and_unclaimed_approvals_end(provost, mocks, end):
    wire = {"risk": "low", "routes": [{"channel": "human", "request": {"instructions": "pay"}}]}
    rule = {"id": "review", "match": {"action": "environment"}, "effect": "ask"}
    mocks.configure(provost, policy=[rule], capabilities={"wire": wire})
    bot, admin = Holder.create(provost, "bot"), Holder.create(provost, "lead", "--role", "admin")

    def states_after(caller):
        operation_id = call(provost, "wire", **caller.options)["operation_id"]
        approval_id = caller.request("POST", "/v1/environments", {}).json["approval_id"]
        return lambda: (
            provost.operation(operation_id)["state"],
            provost.json("approval", "show", approval_id)["state"],
        )

    of_bot, of_admin = states_after(bot), states_after(admin)
    provost.output(
        *(["tenant", "stop", "default"] if end == "stop" else ["token", end, bot.token_id])
    )
    assert of_bot() == ("cancelled", "withdrawn") and of_admin() == ("needs_human", "pending")


def test_the_approval_of_a_delegated_token_ends_with_it(provost, mocks):
    mocks.configure(provost, capabilities=Shop(mocks).capabilities())
    helper = Holder.create(provost, "bot").delegate("helper", "--ttl", "3s")
    parked = order(provost, "A", "--no-wait", **helper.options)
    wait_for(lambda: not provost.json("approval", "list"), "its withdrawal")
    ended = provost.operation(parked["operation_id"])
    assert (ended["state"], ended["reason"]) == ("cancelled", "its delegated token expired")


def test_a_stop_asks_about_all_unknown_calls_at_once_and_lists_them(provost, mocks):
    shop = Shop(mocks)
    mocks.configure(provost, policy=[ALLOW_ORDERS], capabilities=shop.capabilities(settle="10m"))
    bot = Holder.create(provost, "bot")
    unknown = []
    for sku in "ABC":
        shop.faults[sku] = ["lose"]
        unknown.append(order(provost, sku, **bot.options)["operation_id"])
    together = threading.Barrier(len(unknown), timeout=10)
    met = threading.Event()

    class Meeting(list):
        def __iter__(self):
            if not met.is_set():
                together.wait()
                met.set()
            return super().__iter__()

    shop.orders = Meeting()
    stopped = provost.json("tenant", "stop", "default")
    assert met.is_set() and sorted(stopped["in_doubt"]) == sorted(unknown)
    assert provost.output("tenant", "stop", "default").count(b"may have had its effect") == 3


@pytest.mark.needs_sqlite
def test_revoking_a_token_of_an_earlier_version_stops_its_environments(provost):
    bot, other = Holder.create(provost, "bot"), Holder.create(provost, "other")
    own, kept = (provost.create_environment(**holder.options) for holder in (bot, other))
    provost.output("daemon", "stop")
    with contextlib.closing(sqlite3.connect(provost.home / "provost.db")) as database, database:
        database.execute("UPDATE environments SET record = json_remove(record, '$.identity')")
        database.execute("UPDATE tokens SET record = json_remove(record, '$.token_ids')")
    provost.output("token", "revoke", bot.token_id)
    assert [provost.environment(box)["state"] for box in (own, kept)] == ["stopped", "ready"]
