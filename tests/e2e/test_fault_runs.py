"""A thousand orders, each under faults that its seed chooses, while the daemon is killed.

The shop commits and drops the reply, commits late, fails with or without committing, or is down.
Each round has its daemon killed at a step of the chain, or while a request is at the shop.
"""

import collections
import concurrent.futures
import contextlib
import http.client
import os
import random
import signal

from calling import ALLOW_ORDERS
from driver import wait_for
from mocks.shop import DroppedError, Shop, http_route
from mocks.tcp import Server, echo

ROUNDS = 25
RUNS_PER_ROUND = 40
FAULTS = [None, "drop", "lose", "late", "error", "busy"]
KILLS = ["dispatch", "execute", "during", "save", "reconcile", "verify", "record", None]
KINDS = ["asked", "asked", "keyed", "keyed", "named", "unsettled", "blind", "down"]
# Generous, so that no commit is later than this on a machine that is busy.
SETTLE = "1s"


def declare(provost, mocks, shop):
    with Server(echo) as gone:
        nowhere = http_route("POST", f"http://{gone.at()}/orders", json={"sku": "{sku}"})
    variants = {
        "asked": shop.create(SETTLE),
        "keyed": shop.create(SETTLE, idempotency={"header": "Idempotency-Key", "ttl": "1h"}),
        "named": shop.create(SETTLE, business_key="{sku}"),
        "unsettled": shop.create(None),
        "blind": shop.create(status="none"),
        "down": shop.create(SETTLE, routes=[nowhere]),
    }
    capabilities = {f"orders.{kind}": definition for kind, definition in variants.items()}
    mocks.configure(
        provost, capabilities=capabilities | {"orders.delete": shop.delete()}, policy=[ALLOW_ORDERS]
    )


class Run:
    """One agent that wants one order, and does what an agent does: it asks again."""

    def __init__(self, seed, shop):
        chance = random.Random(seed)
        self.sku = f"sku-{seed}"
        self.kind = chance.choice(KINDS)
        shop.faults[self.sku] = [chance.choice(FAULTS), chance.choice([None, *FAULTS])]
        self.ids = [f"order-{seed}"]

    def send(self, provost, query=""):
        action = {
            "type": "call",
            "capability": f"orders.{self.kind}",
            "arguments": {"sku": self.sku},
        }
        with contextlib.suppress(OSError, http.client.HTTPException):
            proposal = {"operation_id": self.ids[-1], "action": action}
            provost.request("POST", "/v1/operations" + query, proposal)

    def send_again(self, provost):
        if self.kind == "named":
            self.ids.append(self.ids[-1] + "-again")
        self.send(provost, "?detach=true")


def killing(pidfd, commits):
    def at_the_shop(commit):
        if commits:
            commit()
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        raise DroppedError

    return at_the_shop


def play_round(provost, shop, number, pool):
    runs = [Run(number * RUNS_PER_ROUND + index, shop) for index in range(RUNS_PER_ROUND)]
    kill = KILLS[number % len(KILLS)]
    provost.output("daemon", "stop")
    # A daemon with a fault at `reconcile` may die of an earlier round's orders as it starts.
    provost.cli(
        "daemon",
        "start",
        env={"PROVOST_FAULTS": f"{kill}=kill" if kill not in ("during", None) else ""},
    )
    with contextlib.ExitStack() as stack:
        if kill == "during":
            pidfd = os.pidfd_open(provost.json("daemon", "status")["pid"])
            stack.callback(os.close, pidfd)
            victim = next(run for run in runs[RUNS_PER_ROUND // 2 :] if run.kind != "down")
            shop.faults[victim.sku][0] = killing(pidfd, commits=number % 3 != 0)
        list(pool.map(lambda run: run.send(provost, "?detach=true"), runs))
        if kill:
            wait_for(lambda: not provost.json("daemon", "status")["running"], f"the kill at {kill}")
    provost.start_daemon()
    list(pool.map(lambda run: run.send_again(provost), runs))
    return runs


def test_a_thousand_runs_under_faults_make_no_order_twice_and_report_none_falsely(provost, mocks):
    shop = Shop(mocks)
    declare(provost, mocks, shop)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        runs = [run for number in range(ROUNDS) for run in play_round(provost, shop, number, pool)]
    wait_for(lambda: provost.json("daemon", "status")["operations_in_flight"] == 0, "all to settle")
    shop.await_late_commits()

    listed = {item["operation_id"]: item for item in provost.json("op", "list", "--limit", "10000")}
    parked = {
        item["operation_id"]
        for item in provost.json("op", "list", "--state", "needs_human", "--limit", "10000")
    }
    outcomes = collections.Counter()
    for run in runs:
        states = {name: listed[name]["state"] for name in run.ids if name in listed}
        orders = shop.orders_of(run.sku)
        assert len(orders) <= 1, f"{run.sku} was ordered twice"
        assert set(states.values()) <= {"completed", "not_executed", "needs_human"}, (
            run.sku,
            states,
        )
        done = [name for name, state in states.items() if state == "completed"]
        assert done in ([], [order["ref"] for order in orders]), f"{run.sku} is reported, but lost"
        for order in orders:
            assert done or order["ref"] in parked, f"{run.sku} exists, but is reported as not made"
        outcomes[
            (len(orders), "done" if done else "parked" if parked & set(states) else "not made")
        ] += 1
    print(sorted(outcomes.items()))
    assert len(runs) == 1000
    assert set(outcomes) == {(1, "done"), (1, "parked"), (0, "parked"), (0, "not made")}
    assert outcomes[(1, "done")] > 300
    provost.output("audit", "verify")
