"""Fan-out beyond a quota waits or is refused, and other tenants go on."""

import json
import re
import signal
import time
from datetime import datetime

import pytest

from driver import shell_action, wait_for

FOR_EVER = "sleep 600"


class Caller:
    """The holder of a token."""

    def __init__(self, provost, token):
        self.provost = provost
        self.token = token
        self.env = {"PROVOST_TOKEN": token}

    def get(self, path):
        return self.provost.request("GET", path, token=self.token)

    def send(self, script, **more):
        proposal = {"action": shell_action(script), **more}
        return self.provost.request("POST", "/v1/operations?detach=true", proposal, self.token)

    def start(self, script, **more):
        reply = self.send(script, **more)
        assert reply.status == 202, reply.body
        return reply.json["operation_id"]

    def show(self, operation_id):
        return self.get(f"/v1/operations/{operation_id}").json

    def reach(self, operation_id, state):
        wait_for(lambda: self.show(operation_id)["state"] == state, f"{operation_id} {state}")
        return self.show(operation_id)

    def occupy(self, **more):
        """The id of an operation that holds a place until it is cancelled."""
        return self.reach(self.start(FOR_EVER, **more), "running")["operation_id"]

    def cancel(self, operation_id):
        self.cli("op", "cancel", operation_id)

    def cli(self, *words, **options):
        return self.provost.cli(*words, env=self.env, **options)

    def delegate(self, name):
        made = self.provost.json("token", "delegate", "--agent", name, env=self.env)
        return Caller(self.provost, made["token"])

    def used(self):
        return self.get("/v1/quota").json[0]["used"]


def agent(provost, tenant="shop", user="ci"):
    return Caller(provost, provost.token(user, tenant=tenant))


def steps_of(operation):
    return [step["step"] for step in operation["trace"]]


def assert_refused(done, quota):
    assert done.returncode == 125, done.stderr
    assert f"the quota `{quota}` of " in done.stderr.decode()


def test_fan_out_waits_then_is_refused_while_another_tenant_goes_on(provost):
    provost.configure("tenants: {shop: {quota: {operations: 1, queued: 2}}}")
    shop, bank = agent(provost), agent(provost, "bank")
    holder = shop.occupy()
    waiting = [shop.start("true") for _ in range(2)]

    refusal = shop.send("true", operation_id="third")
    assert (refusal.status, refusal.json["quota"]) == (429, "queued")
    assert refusal.headers["Retry-After"] == "1"
    assert shop.get("/v1/operations/third").status == 404
    assert "queue" not in steps_of(bank.reach(bank.start("true"), "completed"))
    assert [shop.show(one)["state"] for one in waiting] == ["authorized"] * 2
    assert (shop.used()["operations"], shop.used()["queued"]) == (1, 2)

    shop.cancel(holder)
    first, second = (shop.reach(one, "completed") for one in waiting)
    assert steps_of(first)[2:5] == ["route", "queue", "provision"]
    assert first["finished_at"] <= second["started_at"]
    shop.reach(shop.start("true", operation_id="third"), "completed")


def test_the_machines_places_go_round_the_tenants(provost):
    provost.configure("quota: {total_operations: 1}")
    shop, bank = agent(provost), agent(provost, "bank")
    holder = shop.occupy()
    sent = [(caller, caller.start("true")) for caller in [shop] * 4 + [bank] * 2]
    shop.cancel(holder)
    done = sorted((c.reach(one, "completed") for c, one in sent), key=lambda o: o["started_at"])
    order = [operation["identity"]["tenant"] for operation in done]
    assert order == ["bank", "shop", "bank", "shop", "shop", "shop"]


def test_waiting_uses_up_neither_the_ticket_nor_the_timeout(provost):
    provost.configure("ticket_ttl: 2s\nquota: {operations: 1}")
    shop = agent(provost)
    holder = shop.occupy()
    waiting = shop.start("true", timeout_ms=2000)
    created = datetime.fromisoformat(shop.show(waiting)["created_at"]).timestamp()
    wait_for(lambda: time.time() > created + 3.2, "the ticket's expiry")
    shop.cancel(holder)
    assert shop.reach(waiting, "completed")["result"]["reason"] == "exited"


def test_one_that_waits_can_be_cancelled_and_interrupted(provost):
    provost.configure("quota: {operations: 1}")
    shop = agent(provost)
    shop.occupy()
    waiting = shop.start("true")
    shop.cancel(waiting)
    record = shop.show(waiting)
    assert (record["state"], record["started_at"]) == ("cancelled", None)
    assert steps_of(record)[-1] == "queue"

    with provost.start("run", "--operation-id", "typed", "--", "true", env=shop.env) as process:
        wait_for(lambda: shop.used()["queued"] == 1, "the run to wait")
        process.send_signal(signal.SIGINT)
    assert process.returncode != 0
    wait_for(lambda: shop.used()["queued"] == 0, "the run to leave the queue")
    assert shop.reach("typed", "cancelled")["started_at"] is None


def test_input_that_came_during_the_wait_reaches_the_command(provost):
    provost.configure("quota: {operations: 1}")
    owner = Caller(provost, None)
    provost.start_daemon()
    holder = owner.occupy()
    with open(provost.write("input", "kept"), "rb") as text:
        process = provost.start("run", "--", "cat", stdin=text)
    wait_for(lambda: provost.json("quota")[0]["used"]["queued"] == 1, "the run to wait")
    provost.cli("op", "cancel", holder)
    assert process.communicate()[0] == b"kept"


def test_a_reload_frees_those_that_wait_and_applies_new_rules_to_them(provost):
    provost.configure("quota: {operations: 1}")
    shop = agent(provost)
    shop.occupy()
    allowed, forbidden = shop.start("true"), shop.start("echo no")
    provost.configure("""
quota: {operations: 2}
policy: [{id: no-echo, match: {command: "*echo no*"}, effect: deny}]
""")
    shop.reach(allowed, "completed")
    assert "`no-echo` no longer allows it" in shop.reach(forbidden, "not_executed")["reason"]


def test_the_rate_counts_new_operations_and_says_when_to_return(provost):
    provost.configure("quota: {per_agent: {operations_per_minute: 2}}")
    ci, other = agent(provost), agent(provost, user="nightly")
    for name in ("one", "one", "one", "two"):
        ci.start("true", operation_id=name)
    refusal = ci.send("true")
    assert (refusal.status, refusal.json["quota"]) == (429, "operations_per_minute")
    assert 1 <= int(refusal.headers["Retry-After"]) <= 60
    assert_refused(ci.cli("run", "--", "true"), "operations_per_minute")
    assert other.send("true").status == 202


def test_living_environments_are_counted_across_forks_and_restarts(provost):
    provost.configure("tenants: {default: {quota: {environments: 2}}}")
    first = provost.create_environment()
    provost.output("env", "fork", first)
    assert_refused(provost.cli("env", "fork", first), "environments")
    provost.kill_daemon()
    assert_refused(provost.cli("env", "create"), "environments")
    refusal = provost.request("POST", "/v1/environments", {})
    assert (refusal.status, refusal.headers.get("Retry-After")) == (429, None)
    assert provost.sh("true").returncode == 0
    provost.output("env", "destroy", first)
    provost.create_environment()


def test_of_many_creations_at_once_only_the_quota_succeed(provost):
    provost.configure("quota: {environments: 2}")
    provost.start_daemon()
    processes = [provost.start("env", "create") for _ in range(6)]
    for process in processes:
        process.communicate()
    assert sorted(process.returncode for process in processes) == [0, 0, 125, 125, 125, 125]


def test_memory_is_the_sum_of_the_limits_held(provost):
    provost.configure("limits: {memory: 256M}\nquota: {memory: 640M}")
    shop = agent(provost)
    living = shop.cli("env", "create").stdout.decode().strip()
    holder = shop.occupy()
    assert shop.used()["memory_mb"] == 512
    waiting = shop.start("true")
    shop.reach(shop.start("true", environment=living), "completed")
    assert shop.show(waiting)["state"] == "authorized"
    refusal = shop.send("true", environment={"memory_mb": 512})
    assert (refusal.status, refusal.json["quota"]) == (429, "memory")
    assert "living environments hold 256" in refusal.json["detail"]

    assert shop.cli("env", "destroy", living).returncode == 0
    shop.reach(waiting, "completed")
    assert shop.show(holder)["state"] == "running"


def test_nothing_waits_for_the_place_that_its_parent_holds(provost):
    provost.configure("quota: {total_operations: 1}")
    assert provost.observe("touch made", "--check", "test -e made")["verdict"] == "verified"
    task = b"steps: [{run: touch one, check: test -e one}, {run: cat one}]"
    provost.output("task", "run", "-", input=task)
    living = provost.create_environment("--start", FOR_EVER)
    provost.output("env", "pause", living)
    provost.output("env", "resume", living)
    provost.output_in(living, "touch changed")

    Caller(provost, None).occupy()
    provost.output("env", "destroy", living)
    final = provost.operation(provost.environment(living)["final_operation_id"])
    assert [change["path"] for change in final["changes"]] == ["changed"]


def test_a_command_that_outlives_the_daemon_keeps_its_place(provost):
    provost.configure("quota: {operations: 1, queued: 0}")
    living = provost.create_environment("--start", FOR_EVER)
    command = Caller(provost, None).occupy(environment=living)
    provost.output("daemon", "stop")
    assert_refused(provost.sh("true"), "queued")
    provost.cli("op", "cancel", command)
    assert provost.sh("true").returncode == 0


def test_a_batch_retries_a_full_queue_and_gives_up_on_what_cannot_fit(provost):
    provost.configure("limits: {memory: 128M}\nquota: {operations: 2, queued: 1, memory: 1G}")
    lines = [{"action": shell_action(f"sleep 0.1 # {index}")} for index in range(6)]
    lines.append({"action": shell_action("true"), "environment": {"memory_mb": 2048}})
    batch = provost.write("batch.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    results = sorted(provost.json("submit", batch, "--parallel", "7"), key=lambda r: r["line"])
    assert [result["outcome"] for result in results] == ["succeeded"] * 6 + ["refused"]
    assert "the quota `memory`" in results[-1]["summary"]


def test_each_caller_sees_only_its_own_quotas(provost):
    provost.configure("quota: {total_operations: 9, operations: 4, per_agent: {operations: 2}}")
    ci, nightly = agent(provost), agent(provost, user="nightly")
    nightly.occupy()
    assert [one["subject"] for one in ci.get("/v1/quota").json] == [None, "agent:ci"]
    assert ci.get("/v1/quota?tenant=default").status == 403
    table = provost.output("quota", "--tenant", "shop").decode()
    rows = dict(re.split("  +", line)[:2] for line in table.splitlines()[1:])
    assert rows == {
        "machine": "1/9",
        "tenant shop": "1/4",
        "agent:ci": "0/2",
        "agent:nightly": "1/2",
    }


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("quota: {operation: 1}", "operations"),
        ("quota: {operations: 0}", "quota.operations"),
        ("quota: {memory: 100}", "1M"),
        ("quota: {per_agent: {cpu: -1}}", "quota.per_agent.cpu"),
        ("tenants: {shop: {quota: {total_operations: 1}}}", "total_operations"),
        ("tenants: {shop: {quota: {agents: {'agent:ci': {}}}}}", "USER/AGENT"),
    ],
)
def test_a_bad_quota_names_its_place(provost, config, complaint):
    provost.configure(config)
    done = provost.cli("quota")
    assert done.returncode == 125
    assert "config.yaml" in done.stderr.decode()
    assert complaint in done.stderr.decode()


def test_sub_agents_count_against_their_parent(provost):
    provost.configure("quota: {per_agent: {operations: 1, environments: 1}}")
    parent, other = agent(provost), agent(provost, user="nightly")
    planner = parent.delegate("planner")
    buyer = planner.delegate("buyer")
    assert buyer.cli("env", "create").returncode == 0
    assert_refused(parent.cli("env", "create"), "environments")
    assert other.cli("env", "create").returncode == 0

    holder = buyer.occupy()
    waiting = [(caller, caller.start("true")) for caller in (parent, planner)]
    other.reach(other.start("true"), "completed")
    running = {one["subject"]: one["used"]["operations"] for one in parent.get("/v1/quota").json}
    assert running == dict.fromkeys(
        [None, "agent:ci", "agent:ci/planner", "agent:ci/planner/buyer"], 1
    )
    assert parent.used()["queued"] == 2
    buyer.cancel(holder)
    for caller, operation_id in waiting:
        caller.reach(operation_id, "completed")
