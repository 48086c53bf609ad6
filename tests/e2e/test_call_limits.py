"""Delegation and quotas hold for calls, and for the requests that the gateway holds."""

import json
import shlex

import pytest

from calling import ALLOW_ORDERS, approve, call, op, order, pending
from holders import Holder
from mocks.shop import Shop, http_route
from routes import capability, store_secret

GRANT = {"id": "grant", "match": {}, "grant": {"allow": ["api.test:*"], "secrets": ["TOKEN"]}}
ECHO = capability("shell", {"command": ["echo", "ran"]})


@pytest.fixture
def shop(mocks):
    return Shop(mocks)


@pytest.fixture
def bot(provost):
    return Holder.create(provost, "bot")


def ping(shop):
    return {"risk": "low", "read_only": True, "routes": [http_route("GET", shop.url + "/orders")]}


def send_order(holder, sku):
    action = {"type": "call", "capability": "orders.create", "arguments": {"sku": sku}}
    return holder.request("POST", "/v1/operations?detach=true", {"action": action})


def curl_orders(provost, shop, holder, *skus):
    """A command that prints the status of each."""
    words = [
        "curl",
        "-sS",
        "-o",
        "/dev/null",
        "-w",
        "%{http_code} ",
        shop.url + "/orders",
        "--json",
    ]
    script = "; ".join(shlex.join([*words, json.dumps({"sku": sku})]) for sku in skus)
    return provost.start("run", "--allow", shop.at, "--", "sh", "-c", script, **holder.options)


def statuses_of(process):
    return process.communicate()[0].decode().split()


def used(holder, quota):
    return holder.json("quota")[0]["used"][quota]


def test_a_sub_agent_calls_only_what_was_delegated(provost, mocks, shop, bot):
    capabilities = shop.capabilities() | {"ping": ping(shop)}
    mocks.configure(provost, policy=[ALLOW_ORDERS], capabilities=capabilities)
    reader = bot.delegate("reader", "--capability", "ping", "--without", "network")
    assert call(provost, "ping", **reader.options)["exit"] == 0
    assert order(provost, "A", **reader.options)["exit"] == 120
    buyer = bot.delegate("buyer", "--capability", "orders.*")
    assert order(provost, "B", **buyer.options)["verdict"] == "verified"
    assert [made["sku"] for made in shop.orders] == ["B"]


@pytest.mark.parametrize("lacking", ["network", "secrets"])
def test_the_checks_of_a_call_stay_within_the_delegation(
    provost, mocks, shop, bot, canary, lacking
):
    payroll = mocks.https()
    mocks.configure(provost, policy=[GRANT], capabilities={"ping": ping(shop)})
    store_secret(provost, "TOKEN", canary, payroll.at())
    check = {"type": "http", "url": payroll.url("/payroll"), "secret": "TOKEN"}
    proposal = {"action": {"type": "call", "capability": "ping"}, "checks": [check]}
    denied = provost.submit(proposal, **bot.delegate("narrow", "--without", lacking).options)
    assert denied["exit"] == 120 and "beyond what was delegated" in denied["summary"]
    assert payroll.requests == []
    wide = bot.delegate("wide", "--capability", "ping")
    assert provost.submit(proposal, **wide.options)["verdict"] == "verified"


def test_a_held_request_needs_its_capability_delegated(provost, mocks, shop, bot):
    mocks.configure(provost, policy=[ALLOW_ORDERS, GRANT], capabilities=shop.capabilities())
    other = bot.delegate("other", "--capability", "orders.delete")
    assert statuses_of(curl_orders(provost, shop, other, "A")) == ["403"]
    buyer = bot.delegate("buyer", "--capability", "orders.create")
    assert statuses_of(curl_orders(provost, shop, buyer, "B")) == ["201"]
    assert [made["sku"] for made in shop.orders] == ["B"]


def test_the_calls_of_sub_agents_share_their_parents_rate(provost, mocks, shop, bot):
    quota = {"per_agent": {"operations_per_minute": 2}}
    mocks.configure(provost, policy=[ALLOW_ORDERS], quota=quota, capabilities=shop.capabilities())
    assert [send_order(bot.delegate(name), name).status for name in "abc"] == [202, 202, 429]
    assert send_order(Holder.create(provost, "other"), "d").status == 202


def test_a_parked_operation_counts_towards_the_rate_once(provost, mocks, shop, bot):
    mocks.configure(provost, quota={"operations_per_minute": 2}, capabilities=shop.capabilities())
    assert [send_order(bot, sku).status for sku in "abc"] == [202, 202, 429]
    approvals = provost.json("approval", "list")
    assert len(approvals) == 2
    for approval in approvals:
        approve(provost, approval)
        assert op(provost, "wait", approval)["verdict"] == "verified"
    assert used(bot, "operations_per_minute") == 2


def test_a_parked_step_of_a_task_counts_once(provost, mocks, bot):
    asking = {"id": "ask", "match": {"command": "echo *"}, "effect": "ask"}
    mocks.configure(provost, policy=[asking], quota={"operations_per_minute": 1})
    task = provost.write(
        "../task.yaml", json.dumps({"steps": [{"run": "echo 1"}, {"run": "true"}]})
    )
    running = provost.start("task", "run", task, **bot.options)
    approve(provost, pending(provost))
    assert (running.communicate()[0], running.returncode) == (b"1\n", 0)
    assert used(bot, "operations_per_minute") == 2


@pytest.mark.parametrize("command_at", [None, 0, 2])
def test_each_step_of_a_task_counts_and_only_the_first_is_refused(
    provost, mocks, shop, bot, command_at
):
    quota = {"operations_per_minute": 2, "operations": 1}
    mocks.configure(provost, quota=quota, capabilities={"ping": ping(shop)})
    actions = [{"type": "call", "capability": "ping"}] * 4
    if command_at is not None:
        actions[command_at] = {"type": "exec", "argv": ["true"]}
    task = {"steps": [{"name": str(at), "action": action} for at, action in enumerate(actions)]}
    assert bot.request("POST", "/v1/runs", task).json["state"] == "completed"
    assert used(bot, "operations_per_minute") == 4
    assert bot.request("POST", "/v1/runs", task).status == 429


def test_an_approved_call_of_a_task_runs_in_the_tasks_place(provost, mocks, shop, bot):
    quota = {"operations_per_minute": 9, "operations": 1}
    mocks.configure(provost, quota=quota, capabilities=shop.capabilities())
    steps = [{"run": ["true"]}, {"call": "orders.create", "args": {"sku": "A"}}]
    task = provost.write("../task.yaml", json.dumps({"steps": steps}))
    waiting = provost.start("task", "run", task)
    approve(provost, pending(provost))
    waiting.communicate()
    assert waiting.returncode == 0 and len(shop.orders) == 1
    assert used(bot, "operations_per_minute") == 2


def test_a_held_request_counts_towards_the_rate_and_needs_no_place(provost, mocks, shop, bot):
    quota = {"operations": 1, "queued": 0, "operations_per_minute": 2}
    mocks.configure(provost, policy=[GRANT], quota=quota, capabilities=shop.capabilities())
    running = curl_orders(provost, shop, bot, "A", "B")
    approve(provost, pending(provost))
    assert statuses_of(running) == ["201", "429"]
    assert (len(shop.posts), used(bot, "operations_per_minute")) == (1, 2)
    assert provost.json("approval", "list") == []


@pytest.mark.parametrize("quota", [{"memory": "64M"}, {"cpu": 0.5}])
def test_a_shell_route_needs_room_for_its_sandbox(provost, mocks, shop, bot, quota):
    capabilities = {"echo": ECHO, "ping": ping(shop)}
    mocks.configure(provost, quota=quota, capabilities=capabilities)
    assert f"the quota `{next(iter(quota))}`" in bot.refusal("call", "echo")
    assert call(provost, "ping", **bot.options)["exit"] == 0
    mocks.configure(provost, capabilities=capabilities)
    assert bot.cli("call", "echo").stdout == b"ran\n"


@pytest.mark.parametrize(("memory", "fits"), [("768M", False), ("1G", True)])
def test_a_shell_route_in_a_task_needs_room_beside_the_tasks(provost, mocks, memory, fits):
    quota = {"memory": memory, "operations": 1}
    mocks.configure(provost, quota=quota, limits={"memory": "512M"}, capabilities={"echo": ECHO})
    steps = [{"run": "true"}, {"call": "echo"}]
    done = provost.cli("task", "run", provost.write("../task.yaml", json.dumps({"steps": steps})))
    assert (done.returncode == 0, b"ran" in done.stdout) == (fits, fits), done.stderr
    assert (b"the quota `memory`" in done.stderr) != fits
