"""The figures of `provost report` equal those that are worked out here."""

import collections
import contextlib
import json
import random
import sqlite3
from dataclasses import dataclass
from datetime import datetime, timedelta

import pytest

from calling import ALLOW_ORDERS, as_holder, op, order
from driver import shell_action, wait_for
from mocks.shop import Shop
from reporting import (
    GIB,
    ended_environments,
    milliseconds,
    only,
    percentile,
    report,
    this_moment,
)
from sandbox import CURL, grant_token

PRICES = {
    "currency": "EUR",
    "environment": 0.5,
    "cpu_hour": 3600,
    "memory_gib_hour": 720,
    "idle_share": 0.25,
    "disk_gib_hour": 36,
    "snapshot_gib": 1000,
    "network_gib": 1e6,
    "artifact_gib": 1e5,
}
FORBIDDEN = {"id": "no", "match": {"command": "*forbidden*"}, "effect": "deny"}
HAS_DONE = [{"type": "file", "path": "done"}]
JOBS = {
    "honest": ("touch done", HAS_DONE),
    "lying": ("echo all done", HAS_DONE),
    "failing": ("exit 3", HAS_DONE),
    "unchecked": ("echo maybe", []),
    "denied": ("echo forbidden", HAS_DONE),
    "blocked": (f"{CURL} http://a.test; {CURL} http://b.test; {CURL} http://b.test", []),
}


@dataclass
class Job:
    kind: str
    tenant: str
    task_set: str
    record: dict


def expected_of(jobs):
    count = collections.Counter(job.kind for job in jobs)
    ran = len(jobs) - count["denied"]

    def share(part, whole):
        return pytest.approx(part / whole) if whole else None

    return {
        "operations": len(jobs),
        "runs": len(jobs),
        "verified_success_rate": share(count["honest"], ran),
        "false_success_rate": share(count["lying"], count["lying"] + count["honest"]),
        "evidence_coverage": share(count["honest"] + count["lying"] + count["failing"], ran),
        "build_success_rate": share(count["honest"] + count["unchecked"], ran),
        "denied_operations": count["denied"],
        "blocked_connections": 3 * count["blocked"],
        "blocked_hosts": [
            {"host": host, "count": times * count["blocked"]}
            for host, times in (("b.test", 2), ("a.test", 1))
            if count["blocked"]
        ],
        "unauthorized_executions": 0,
    }


def cost_of_single(environment):
    seconds = milliseconds(environment["created_at"], environment["destroyed_at"]) / 1000
    return {"provision": 0.5, "compute": seconds * (1 + 0.2 / 4), "storage": seconds / 100}


def test_figures_equal_those_of_a_seeded_workload_in_every_scope(provost):
    provost.configure(json.dumps({"prices": PRICES, "policy": [FORBIDDEN]}))
    tokens = {tenant: provost.token("lead", "admin", tenant) for tenant in ("one", "two")}
    dice, jobs = random.Random(10), []
    for kind in [*JOBS, *dice.choices(list(JOBS), k=24)]:
        tenant, task_set = dice.choice(["one", "one", "two"]), dice.choice(["night", 'día "2"'])
        script, checks = JOBS[kind]
        proposal = {"action": shell_action(script), "checks": checks}
        proposal |= {"labels": {"task_set": task_set}, "environment": {"memory_mb": 256}}
        done = provost.request("POST", "/v1/operations", proposal, tokens[tenant]).json
        path = f"/v1/operations/{done['operation_id']}"
        record = provost.request("GET", path, token=tokens[tenant]).json
        jobs.append(Job(kind, tenant, task_set, record))
    environments = {name: ended_environments(provost, token=tokens[name]) for name in tokens}

    def check(chosen, *flags, **options):
        figures, expected = report(provost, *flags, **options), expected_of(chosen)
        assert only(figures, expected) == expected, flags
        assert sum(point["operations"] for point in figures["series"]) == len(chosen)
        return figures

    check([], "--tenant", "default")
    check(jobs, "--tenant", "*")
    own = [job for job in jobs if job.tenant == "one"]
    since, until = (own[place].record["created_at"] for place in (3, -2))
    check(own[3:-2], "--tenant", "one", "--since", since, "--until", until)
    check(own[:3], "--tenant", "one", "--since", "2020-01-01", "--until", since)
    for risk in ("low", "medium", "high"):
        risky = [job for job in jobs if job.record["decision"]["risk"] == risk]
        check(risky, "--tenant", "*", "--risk", risk)
    for name in ("night", 'día "2"', "none"):
        scope = check(
            [job for job in own if job.task_set == name],
            *("--task-set", name),
            **as_holder(tokens["one"]),
        )["scope"]
        assert (scope["tenant"], scope["task_set"], scope["risk"]) == ("one", name, None)

    whole = check(own, **as_holder(tokens["one"]))
    ready = [milliseconds(one["created_at"], one["ready_at"]) for one in environments["one"]]
    assert whole["time_to_ready_p50"] == percentile(ready, 50)
    assert whole["time_to_ready_p95"] == whole["cold_start_p95"] == percentile(ready, 95)
    parts = collections.Counter(dict.fromkeys(whole["cost"]["parts"], 0))
    for environment in environments["one"]:
        parts.update(cost_of_single(environment))
    sizes = [artifact["size"] for job in own for artifact in job.record["artifacts"]]
    parts["artifacts"] = sum(sizes) / GIB * 1e5
    assert len(parts) == 9 and whole["cost"]["parts"] == pytest.approx(dict(parts))
    assert whole["cost"]["total"] == pytest.approx(parts.total())
    honest = sum(job.kind == "honest" for job in own)
    assert whole["cost_per_verified_run"] == pytest.approx(parts.total() / honest)
    assert {metric["tier"] for metric in whole["metrics"]} == {"P0", "P1", "P2"}
    assert all(metric["formula"] for metric in whole["metrics"])

    provost.kill_daemon()
    again = check(own, **as_holder(tokens["one"]))
    assert (again["cost"], again["audit_completeness"]) == (whole["cost"], 1)


def test_with_no_verified_run_its_cost_is_undefined_and_the_last_verdict_decides(provost):
    provost.sh("true", "--check", "false", "--run-id", "fix")
    figures = report(provost)
    assert figures["cost"]["total"] > 0 and figures["cost_per_verified_run"] is None
    lines = provost.output("report", "--formulas").decode().splitlines()
    assert any(line.split()[:2] == ["cost_per_verified_run", "undefined"] for line in lines)
    provost.sh("true", "--check", "true", "--run-id", "fix")
    provost.sh("true", "--run-id", "fix")
    figures = report(provost)
    assert (figures["runs"], figures["cost"]["verified_runs"]) == (1, 1)
    provost.sh("false", "--run-id", "fix")
    assert report(provost)["cost"]["verified_runs"] == 0


def test_a_session_counts_its_own_work_and_each_connection_once(provost):
    thrice = f"for n in 1 2 3; do {CURL} http://a.test; done"
    start = ["--start", f"{thrice}; touch /tmp/tried; sleep 100"]
    box = provost.create_environment("--label", "task_set=dev", *start)
    provost.output_in(box, "until test -e /tmp/tried; do sleep 0.01; done")
    assert report(provost)["blocked_connections"] == 3
    leak = provost.observe_in(box, f"{thrice}; true")["operation_id"]
    provost.output("incident", "open", "secret_leak", "--operation", leak)
    for check in ("false", "true"):
        provost.cli("verify", box, "--check", check)
    provost.output("env", "destroy", box)
    expected = {"blocked_connections": 6, "secret_leaks": 1, "runs": 4}
    expected |= {"verified_success_rate": 0.25, "false_success_rate": 0.5}
    expected |= {"evidence_coverage": 0.5, "cancel_completion_rate": None}
    figures = report(provost, "--task-set", "dev")
    assert only(figures, expected) == expected
    rates = {"samples": 1, "success_rate": 0.5, "disk_mb": 1024}
    assert only(figures["rates"], rates) == rates


def test_a_living_environment_costs_while_it_waits_and_its_traffic_counts(provost, mocks, canary):
    server = mocks.http()
    mocks.configure(provost, prices=PRICES | {"providers": {"local": {"idle_share": 0.5}}})
    flags = ["--label", "task_set=dev", "--memory", "512M", *grant_token(provost, canary)]
    box = provost.create_environment(*flags)
    provost.output_in(box, f"head -c 99999 /dev/urandom >file; {CURL} {server.url()}")
    provost.output_in(box, f"echo {canary}")
    snapshot = provost.json("env", "snapshot", box)
    waiting = report(provost, "--task-set", "dev")["idle_cost"]
    wait_for(lambda: report(provost, "--task-set", "dev")["idle_cost"] > waiting > 0, "more cost")

    record = provost.json("env", "destroy", box)
    figures = report(provost, "--task-set", "dev")
    parts, second = figures["cost"]["parts"], (1 + 0.2 / 2) / 1000
    assert parts["idle"] == pytest.approx(record["idle_ms"] * second * 0.5)
    assert parts["compute"] == pytest.approx(record["busy_ms"] * second)
    assert parts["snapshot"] == pytest.approx(snapshot["copied_bytes"] / GIB * 1000)
    moved = [
        event["bytes_sent"] + event["bytes_received"]
        for summary in provost.json("op", "list")
        for event in provost.operation(summary["operation_id"])["network_events"]
    ]
    assert parts["network"] == pytest.approx(sum(moved) / GIB * 1e6) and parts["network"] > 0
    assert (figures["redacted_secrets"], figures["secret_leaks"]) == (1, 0)
    assert (figures["cleanup_success_rate"], figures["auto_stops"]) == (1, 0)


def test_egress_that_only_an_open_network_allowed_is_unexpected(provost, mocks):
    server = mocks.http()
    mocks.configure(provost, network={"hosts": {"api.test": "127.0.0.1", "b.test": "127.0.0.1"}})
    assert provost.sh(f"{CURL} {server.url()}", "--allow", server.at()).returncode == 0
    assert report(provost)["unexpected_egress"] == 0
    assert provost.sh(f"{CURL} {server.url()} && {CURL} {server.url()}", "--network", "open").stdout
    assert only(report(provost), ["unexpected_egress", "policy_exceptions"]) == {
        "unexpected_egress": 2,
        "policy_exceptions": 2,
    }


def test_an_unknown_outcome_is_open_until_it_is_settled(provost, mocks):
    shop = Shop(mocks)
    mocks.configure(provost, capabilities=shop.capabilities(settle=None), policy=[ALLOW_ORDERS])
    shop.faults["lost"].append("lose")
    lost = order(provost, "lost")
    wait_for(lambda: provost.operation(lost["operation_id"])["state"] == "needs_human", "a person")
    names = ["unresolved_unknowns", "recovery_success_rate", "reconciliation_time_p95"]
    assert list(only(report(provost, "--risk", "high"), names).values()) == [1, 0, None]

    op(provost, "resolve", lost, "--applied")
    records = provost.audit_records()
    lost_at = next(one["time"] for one in records if one["event"] == "operation.unknown")
    found_at = next(one["time"] for one in records if one["payload"].get("state") == "completed")
    waited = percentile([milliseconds(lost_at, found_at)], 95)
    assert list(only(report(provost, "--risk", "high"), names).values()) == [0, 1, waited]


def test_a_cancel_is_timed_until_the_processes_are_gone(provost):
    script = "trap 'sleep 0.4; exit' TERM; echo started; sleep 100 & wait"
    with provost.start_script(script, "--operation-id", "slow"):
        assert op(provost, "cancel", "slow")["state"] == "cancelled"
    asked = next(one for one in provost.audit_records() if one["event"] == "operation.cancelling")
    waited = milliseconds(asked["time"], provost.operation("slow")["ended_at"])
    figures = report(provost)
    assert figures["cancel_latency_p95"] == percentile([max(waited, 0)], 95)
    assert (figures["cancel_completion_rate"], figures["residual_resources"]) == (1, 0)


@pytest.mark.parametrize(
    ("step", "rate", "residue"),
    [
        ("provision", "provision_success_rate", 0),
        ("save", "artifact_persistence_rate", 1),
        ("destroy", "cleanup_success_rate", 1),
    ],
)
def test_a_failed_step_lowers_its_rate_and_shows_what_is_left(provost, step, rate, residue):
    provost.sh("touch file")
    ended_environments(provost)
    provost.output("daemon", "stop")
    provost.start_daemon(f"{step}=fail")
    provost.sh("touch file")
    wait_for(lambda: report(provost)[rate] == 0.5, rate)
    assert report(provost)["residual_resources"] == residue

    provost.output("daemon", "stop")
    provost.start_daemon()
    for record in provost.request("GET", "/v1/environments?state=quarantined").json:
        provost.output("env", "destroy", record["environment_id"])
    ended_environments(provost)
    figures = report(provost)
    assert figures["residual_resources"] == 0 and figures[rate] < 1


def test_replays_and_lifetimes_are_counted(provost):
    steady = provost.observe("true")
    fickle = provost.observe(
        "test -e /mnt/flags/set", "--mount", f"{provost.make_folder('flags')}:/mnt/flags"
    )
    provost.write(provost.folder / "flags/set", "")
    for record in (steady, fickle):
        provost.cli("replay", record["operation_id"])
    assert report(provost)["replay_success_rate"] == 0.5

    box = provost.create_environment("--idle-ttl", "1s")
    provost.output_in(box, "sleep 1.5")
    wait_for(lambda: report(provost)["auto_stops"] == 1, "the stop")
    assert report(provost)["wrongful_auto_stops"] == 0


def count_again_after(provost, *statements):
    provost.output("daemon", "stop")
    tables = ("tallies", "tally_entries", "tally_cursors")
    with contextlib.closing(sqlite3.connect(provost.home / "provost.db")) as database, database:
        for statement in (*statements, *(f"DELETE FROM {table}" for table in tables)):
            database.execute(statement)
    return report(provost)


@pytest.mark.needs_sqlite
def test_a_stop_for_idleness_during_a_command_would_be_wrongful(provost):
    box = provost.create_environment()
    with provost.start_script_in(box, "echo started; sleep 100"):
        provost.output("env", "destroy", box)
    assert report(provost)["wrongful_auto_stops"] == 0
    # No sound daemon does that, so its record is rewritten.
    as_idle = (
        "UPDATE audit_records SET payload = json_set(payload, '$.end_reason', 'it was idle for ') "
        "WHERE event = 'environment.destroyed'"
    )
    assert count_again_after(provost, as_idle)["wrongful_auto_stops"] == 1


def test_an_incident_has_its_count_its_duration_and_its_reach(provost, canary):
    grant_token(provost, canary)
    flags = ["--run-id", "both", "--label", "task_set=night"]
    first, second = (
        provost.operation(provost.observe("true", *flags)["operation_id"]) for _ in "12"
    )
    reached = [
        word for one in (first, second, first) for word in ("--operation", one["operation_id"])
    ]
    opened = provost.json("incident", "open", "secret_leak", *reached, "--note", f"saw {canary}")
    assert (opened["started_at"], opened["ended_at"]) == (first["created_at"], None)
    assert opened["note"] == "saw [secret:TOKEN]"
    assert b", open" in provost.output("incident", "list")

    closed = provost.json("incident", "close", opened["incident_id"])
    assert closed["exposure_ms"] == milliseconds(first["created_at"], closed["ended_at"])
    assert closed["reach"] == {"operations": 2, "runs": 1, "environments": 2, "subjects": 1}
    assert provost.json("incident", "close", opened["incident_id"]) == closed
    figures = report(provost, "--task-set", "night")
    assert (figures["secret_leaks"], figures["isolation_breaches"]) == (1, 0)
    assert (figures["incident_exposure"], figures["incidents"]) == (closed["exposure_ms"], [closed])
    for flags in (["--task-set", "day"], ["--risk", "high"], ["--since", this_moment()]):
        assert report(provost, *flags)["secret_leaks"] == 0
    events = [record["event"] for record in provost.audit_records()]
    assert [name for name in events if "incident" in name] == ["incident.opened", "incident.closed"]


@pytest.mark.needs_sqlite
def test_history_is_counted_afresh_and_damage_to_the_audit_log_shows(provost):
    for _ in range(3):
        provost.sh("true", "--check", "true")
    ended_environments(provost)
    before, records = report(provost), provost.audit_records()
    assert before["audit_completeness"] == 1
    first, second, _ = [one["sequence"] for one in records if one["event"] == "operation.running"]
    after = count_again_after(
        provost,
        f"DELETE FROM audit_records WHERE sequence = {first}",
        f"UPDATE audit_records SET payload = '[' WHERE sequence = {second}",
    )
    assert after["audit_completeness"] == pytest.approx(1 - 2 / len(records))
    assert (after["operations"], after["cost"]) == (3, before["cost"])


def test_figures_outlast_retention(provost):
    provost.configure("retention: {operations: 1s}")
    record = provost.observe(f"{CURL} http://a.test")
    ended_environments(provost)

    def has_expired():
        provost.output("gc", "--erase-audit", "1s")
        return provost.operation(record["operation_id"])["expired_at"]

    wait_for(has_expired, "its expiry")
    figures = report(provost)
    assert (figures["operations"], figures["blocked_connections"]) == (1, 1)
    assert (figures["provision_success_rate"], figures["audit_completeness"]) == (1, 1)


def test_a_window_takes_any_offset_and_bad_input_names_its_cause(provost):
    scope = report(provost, "--since", "2026-01-01T09:00:00+09:00", "--until", "2026-01-03")
    assert scope["scope"]["since"] == "2026-01-01T00:00:00.000000Z"
    starts = [datetime.fromisoformat(point["start"]) for point in scope["series"]]
    assert len(starts) == 48 and starts[1] - starts[0] == timedelta(milliseconds=scope["step_ms"])
    agent = as_holder(provost.token("bot"))
    admin = as_holder(provost.token("lead", "admin", "one"))
    for words, options, cause in [
        (["report", "--since", "yesterday"], {}, "`yesterday` is no time"),
        (["report", "--since", "2026-02-31"], {}, "`since`"),
        (["report", "--since", "1h", "--until", "2h"], {}, "must be before"),
        (["report", "--since", "30d", "--step", "1m"], {}, "at most 1000 parts"),
        (["report", "--risk", "grave"], {}, "risk"),
        (["report"], agent, "admins and approvers"),
        (["report", "--tenant", "*"], admin, "admins and approvers"),
        (["incident", "open", "secret_leek"], {}, "secret_leak"),
        (["incident", "open", "secret_leak", "--operation", "none"], {}, "no operation `none`"),
        (["incident", "open", "secret_leak", "--since", "2999-01-01"], {}, "in the future"),
        (["incident", "close", "inc_none"], {}, "no incident"),
    ]:
        done = provost.cli(*words, **options)
        assert done.returncode == 125 and cause in done.stderr.decode(), (words, done.stderr)
    provost.configure("prices: {cpu_hours: 1}")
    assert b"cpu_hour`" in provost.sh("true").stderr
    assert b"last good prices" in provost.cli("report").stderr
    provost.configure("prices: {providers: {local: {cpu_hour: -1}}}")
    assert b"prices.providers.local.cpu_hour" in provost.sh("true").stderr
    provost.configure("")
