"""`provost plan`, against figures that are worked out by hand."""

import json
import math
import re
from pathlib import Path

import pytest

from reporting import ended_environments, milliseconds

MANUAL = Path(__file__).parents[2] / "docs/planning.md"
WORKLOAD = """\ufeffparents: 1000   # エージェント\r
subagents: 5\r
lifetime: 500s\r
cold_start: 2s\r
browser_share: 100%\r
cpu: 2\r
memory: 4G\r
disk: 10G\r
gpus: 0.01\r
snapshots: 100M\r
artifacts: 2M\r
network: 50M\r
priority_share: 0.2\r
workers: 40\r
"""


def plan(provost, *flags):
    done = provost.cli("plan", "--json", *flags)
    return json.loads(done.stdout) | {"exit": done.returncode, "said": done.stderr.decode()}


def hit_rate(load, size):
    terms = [load**count / math.factorial(count) for count in range(size + 1)]
    return 1 - terms[-1] / sum(terms)


def test_capacity_follows_from_the_fan_out_and_a_pool_trades_waiting_for_idle_cost(provost):
    provost.write("workload.yaml", WORKLOAD)
    planned = plan(provost, "workload.yaml", "--no-measure")
    pool = next(size for size in range(99) if hit_rate(4, size) >= 0.95)
    assert {one["name"]: (one["value"], one["unit"]) for one in planned["capacity"]} == {
        "concurrent_environments": (5000, "environments"),
        "creations": (10, "per second"),
        "destructions": (10, "per second"),
        "warm_pool": (pool, "environments"),
        "browser_sessions": (5000, "sessions"),
        "cpu": ((5000 + pool) * 2, "cores"),
        "memory": ((5000 + pool) * 4, "GiB"),
        "disk": ((5000 + pool) * 10, "GiB"),
        "snapshot_throughput": (1000, "MiB/s"),
        "artifact_throughput": (20, "MiB/s"),
        "egress_bandwidth": (500, "MiB/s"),
        "gpu_slots": (50, "slots"),
    }
    assert (planned["exit"], planned["problems"]) == (0, [])
    assert len(planned["warm_pool"]) == 6
    for option in planned["warm_pool"]:
        hits = hit_rate(4, option["size"])
        assert option["mean_wait_ms"] == pytest.approx((1 - hits) * 2000)
        assert option["idle_cost_per_hour"] == pytest.approx((option["size"] - 4 * hits) * 0.1)
    assert not (provost.home / "provost.db").exists()


@pytest.mark.parametrize(
    ("flags", "lagging"),
    [
        (["--max-destructions", "9"], ["reclaiming"]),
        (["--teardown", "5s"], ["reclaiming"]),
        (["--max-environments", "4999"], ["running"]),
        (["--ramp", "100s"], ["creating"]),
        (["--ramp", "10s"], ["creating", "reclaiming"]),
    ],
)
def test_what_does_not_keep_up_is_flagged(provost, flags, lagging):
    provost.write("workload.yaml", WORKLOAD)
    planned = plan(provost, "workload.yaml", "--no-measure", *flags)
    assert [problem.split()[0] for problem in planned["problems"]] == lagging
    assert planned["exit"] == 1 and planned["problems"][0] in planned["said"]


def test_four_set_ups_are_priced_in_nine_parts_for_each_verified_run(provost):
    flags = ["--no-measure", "--parents", "100", "--lifetime", "1h", "--duty", "50%"]
    flags += ["--priority-share", "0", "--network", "1G", "--artifacts", "0", "--day-rate", "1000"]
    costs = {one["set_up"]: one for one in plan(provost, *flags)["three_year_cost"]}
    assert list(costs) == ["self_built", "open_source", "managed", "hybrid"]
    hours = 100 * 3 * 365 * 12
    use, network = hours * (0.045 + 0.0001 + 0.0001), hours * 0.09
    parts = {
        "compute_and_storage": use,
        "idle_and_warm": 0.6 * 0.2 * hours * 0.045,
        "network_and_proxy": network,
        "security_review": 66_000,
        "vulnerability_fixes": 63_000,
        "on_call_and_incidents": 150_000,
        "integration_and_migration": 60_000,
        "vendor_premium": 0.4 * (use + network),
        "exit_drills": 18_000,
    }
    assert costs["hybrid"]["parts"] == pytest.approx(parts)
    assert costs["hybrid"]["per_verified_run"] == pytest.approx(sum(parts.values()) / hours / 0.8)

    provost.write("stated.yaml", re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.S)[1])
    assert plan(provost, "stated.yaml", *flags)["three_year_cost"] == list(costs.values())
    provost.write("poor.yaml", "set_ups: {managed: {success_rate: 0}}")
    assert plan(provost, "poor.yaml", *flags)["three_year_cost"][2]["per_verified_run"] is None
    assert b"undefined" in provost.output("plan", "poor.yaml", *flags)


def test_rates_and_prices_are_the_daemons_unless_they_are_given(provost):
    provost.configure("prices: {currency: EUR}")
    for script in ("true", "false"):
        action = {"type": "exec", "argv": [script]}
        checks = [{"type": "exit_code"}]
        provost.submit({"action": action, "checks": checks, "environment": {"memory_mb": 128}})
    lives = [
        milliseconds(one["created_at"], one["destroyed_at"]) for one in ended_environments(provost)
    ]
    planned = plan(provost, "--cpu", "3")
    inputs = {one["name"]: (one["value"], one["source"]) for one in planned["inputs"]}
    assert inputs["lifetime"] == (sum(lives) / 2, "measured")
    assert (inputs["memory"], inputs["success_rate"]) == (
        (128 << 20, "measured"),
        (0.5, "measured"),
    )
    assert (inputs["cpu"], inputs["duty"]) == ((3, "given"), (0.25, "assumed"))
    assert planned["currency"] == "EUR"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("parent: 3", "`parents`"),
        ("duty: 2", "a share from 0 to 1"),
        ("lifetime: 0s", "more than 0"),
        ("cpu: nan", "a number from 0"),
        ("hit_rate: 100%", "below 100%"),
        ("set_ups: {rented: {}}", "rented"),
        ("{parents: 100000, subagents: 1000}", "at most 10000000"),
    ],
)
def test_a_bad_workload_names_its_cause(provost, text, cause):
    provost.write("workload.yaml", text)
    done = provost.cli("plan", "workload.yaml", "--no-measure")
    assert done.returncode == 125 and cause in done.stderr.decode(), done.stderr
