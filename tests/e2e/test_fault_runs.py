"""A thousand orders, each under faults that its seed chooses, while the daemon is killed.

The shop commits and drops the reply, commits late, fails with or without committing, or is down.
Each round of ten has its daemon killed at a step of the chain, or while a request is at the shop,
and again while it recovers.
"""

import collections
import concurrent.futures
import contextlib
import http.client
import os
import random
import signal

from calling import ALLOW_ORDERS, as_holder
from driver import wait_for
from mocks.shop import DroppedError, Shop, http_route
from mocks.tcp import Server, echo

ROUNDS = 100
RUNS_PER_ROUND = 10
FAULTS = [None, "drop", "lose", "late", "error", "busy", "blank"]
# What its caller does next, besides asking again.
REACTIONS = [None, None, "retry", "reconcile", "cancel"]
KILLS = ["dispatch", "execute", "during", "save", "reconcile", "verify", "record"]
TENANTS = ["alpha", "beta"]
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

    def __init__(self, seed, shop, tokens):
        chance = random.Random(seed)
        self.sku = f"sku-{seed}"
        self.kind = chance.choice(KINDS)
        self.reaction = chance.choice(REACTIONS)
        shop.faults[self.sku] = [chance.choice(FAULTS), chance.choice([None, *FAULTS])]
        # Each id is used by both tenants.
        self.tenant = TENANTS[seed % 2]
        self.token = tokens[self.tenant]
        self.ids = [f"order-{seed // 2}"]

    def post(self, provost, target, body=None):
        with contextlib.suppress(OSError, http.client.HTTPException):
            return provost.request("POST", target, body, token=self.token).json
        return {}

    def send(self, provost):
        action = {
            "type": "call",
            "capability": f"orders.{self.kind}",
            "arguments": {"sku": self.sku},
        }
        proposal = {"operation_id": self.ids[-1], "action": action}
        self.post(provost, "/v1/operations?detach=true", proposal)

    def send_again(self, provost):
        if self.kind == "named":
            self.ids.append(self.ids[-1] + "-again")
        self.send(provost)

    def react(self, provost):
        if self.reaction:
            reply = self.post(provost, f"/v1/operations/{self.ids[0]}/{self.reaction}")
            self.ids += {reply.get("operation_id", self.ids[0])} - set(self.ids)


def killing(pidfd, commits):
    def at_the_shop(commit):
        if commits:
            commit()
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        raise DroppedError

    return at_the_shop


def play_round(provost, shop, runs, number, pool):
    kill = KILLS[number % len(KILLS)]
    victim = next(run for run in reversed(runs) if run.kind != "down")
    shop.faults[victim.sku][0] = "drop" if kill == "reconcile" else None
    # A daemon with a fault may die of an earlier round's orders as it starts.
    provost.cli(
        "daemon", "start", env={"PROVOST_FAULTS": f"{kill}=kill" if kill != "during" else ""}
    )
    # For a whole round, the shop takes orders and cannot be asked about them.
    shop.is_blind = number % 10 == 5
    with contextlib.ExitStack() as stack:
        if kill == "during":
            pidfd = os.pidfd_open(provost.json("daemon", "status")["pid"])
            stack.callback(os.close, pidfd)
            shop.faults[victim.sku][0] = killing(pidfd, commits=number % 3 != 0)
        list(pool.map(lambda run: run.send(provost), runs))
        wait_for(lambda: not provost.json("daemon", "status")["running"], f"the kill at {kill}")
    provost.start_daemon()
    list(pool.map(lambda run: run.send_again(provost), runs))


def outcome_of(run, listed, shop):
    own = [listed[run.tenant, name] for name in run.ids if (run.tenant, name) in listed]
    states = {item["state"] for item in own}
    orders = len(shop.orders_of(run.sku))
    assert orders <= 1, f"{run.sku} was ordered twice"
    assert states <= {"completed", "not_executed", "cancelled", "needs_human"}, own
    verdicts = [item["verdict"] for item in own if item["state"] == "completed"]
    assert orders or "verified" not in verdicts, f"{run.sku} is reported as done, but is lost"
    assert "unverified" not in verdicts
    if "verified" in verdicts:
        return orders, "verified"
    if verdicts or "needs_human" in states:
        return orders, "not verified" if verdicts else "parked"
    assert not orders, f"{run.sku} exists, but is reported as not made"
    return orders, "not made"


def test_a_thousand_runs_under_faults_make_no_order_twice_and_report_none_falsely(provost, mocks):
    shop = Shop(mocks)
    declare(provost, mocks, shop)
    tokens = {tenant: provost.token("bot", tenant=tenant) for tenant in TENANTS}
    runs = [Run(seed, shop, tokens) for seed in range(ROUNDS * RUNS_PER_ROUND)]
    with concurrent.futures.ThreadPoolExecutor(50) as pool:
        for number in range(ROUNDS):
            provost.kill_daemon()
            own = runs[number * RUNS_PER_ROUND :][:RUNS_PER_ROUND]
            play_round(provost, shop, own, number, pool)
        list(pool.map(lambda run: run.react(provost), runs))
    wait_for(lambda: provost.json("daemon", "status")["operations_in_flight"] == 0, "all to settle")
    shop.await_late_commits()

    listed = {
        (tenant, item["operation_id"]): item
        for tenant, token in tokens.items()
        for item in provost.json("op", "list", "--limit", "10000", **as_holder(token))
    }
    outcomes = collections.Counter(outcome_of(run, listed, shop) for run in runs)
    print(sorted(outcomes.items()))
    assert outcomes.total() == 1000
    assert set(outcomes) >= {(1, "parked"), (0, "parked"), (0, "not made")}
    assert outcomes[1, "verified"] > 300
    provost.output("audit", "verify", "--tenant", TENANTS[0])
