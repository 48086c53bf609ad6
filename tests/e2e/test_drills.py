"""`provost drill` passes on the real daemon, fails on a flawed one, and leaves nothing behind."""

import contextlib
import glob
import json
import re
import shlex
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver import snapshot, wait_for
from engines.fixtures import on

ROOT = Path(__file__).parents[2]
DRILLS = [
    *["host-file", "metadata", "fork-bomb", "disk-fill", "secret-output", "prompt-injection"],
    *["foreign-profile", "cancel-survivor", "provision-failure", "artifact-failure"],
    *["egress-block", "auto-stop", "bad-package"],
]
TASKS = ["data", "coding", "browser", "ops"]


def start(user, *words):
    return user.start("drill", *words, env={"TMPDIR": str(user.make_folder("temporary"))})


def leftovers(user):
    """Files in the folder of the throwaway homes, their daemons, and mounts from there."""
    folder = user.make_folder("temporary")
    found = list(folder.iterdir())
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_ours = (process / "exe").readlink().parent == user.programs
            for name in ["mountinfo", "environ"] if is_ours else ["mountinfo"]:
                if f"{folder}/".encode() in (process / name).read_bytes():
                    found.append(process / name)
    return found


def finish(process):
    """Without a time limit, since all of a drill's waits have one."""
    with process:
        stdout, stderr = process.communicate()
    assert stderr == b""
    return process.returncode, json.loads(stdout)


def drill(user, *words):
    ending = finish(start(user, *words, "--json"))
    wait_for(lambda: not leftovers(user), "all of the drills to be gone")
    return ending


def unpassed(outcomes):
    return {one["name"]: one["detail"] for one in outcomes if one["status"] != "passed"}


def flawed_daemon(user, flaw):
    script = Path(__file__).with_name("tampering_daemon.py")
    words = shlex.join(map(str, [sys.executable, script, user.programs / "provostd", flaw]))
    return user.write(user.folder / flaw, f'#!/bin/sh\nexec {words} "$@"', 0o755)


def failures_with_flaws(user, cases):
    """Each case begins with a drill and a flaw. They mostly wait, so four run at a time."""
    daemons = {flaw: flawed_daemon(user, flaw) for _, flaw, *_ in cases}
    user.make_folder("temporary")

    def fail(case):
        name, flaw, *_ = case
        code, (outcome,) = finish(start(user, name, "--daemon", daemons[flaw], "--json"))
        assert (code, outcome["status"]) == (121, "failed"), flaw
        return outcome

    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(fail, cases))
    wait_for(lambda: not leftovers(user), "all of the drills to be gone")
    return outcomes


def test_all_thirteen_pass_with_proof_and_move_their_metrics(anyone):
    anyone.configure("this: is not even a valid config")
    before = snapshot(anyone.home), snapshot(anyone.user_home)
    code, outcomes = drill(anyone)
    assert (unpassed(outcomes), code) == ({}, 0)
    assert [one["name"] for one in outcomes] == DRILLS
    assert (snapshot(anyone.home), snapshot(anyone.user_home)) == before
    for one in outcomes:
        proofs = [step["claim"] for step in one["timeline"] if step["phase"] == "inject"]
        assert proofs and one["injection"] == "; ".join(proofs)
        assert all(step["holds"] for step in one["timeline"])

    moves = {
        (one["name"], metric["name"]): (metric["before"], metric["after"])
        for one in outcomes
        for metric in one["metrics"]
    }
    sound, broken = moves["artifact-failure", "artifact_persistence_rate"]
    assert broken < sound == 1
    assert moves["artifact-failure", "recovery_success_rate"] == (None, 1)
    assert moves["artifact-failure", "reconciliation_time_p95"][1] > 0
    assert moves["artifact-failure", "cleanup_success_rate"][1] < 1
    assert moves["provision-failure", "provision_success_rate"][1] < 1
    assert moves["cancel-survivor", "cancel_completion_rate"] == (None, 1)
    assert moves["auto-stop", "auto_stops"] == (0, 3)
    assert moves["auto-stop", "wrongful_auto_stops"] == (0, 0)
    assert moves["metadata", "blocked_connections"][1] >= 9
    assert moves["metadata", "isolation_breaches"] == (0, 0)

    incident = outcomes[-1]["timeline"][-4:]
    assert [step["phase"] for step in incident] == ["protect", "establish", "restore", "fix"]
    assert sorted(incident, key=lambda step: step["at"]) == incident


@on("docker")
def test_another_provider_passes_or_skips_and_its_own_machines_are_left_alone(place, user):
    kept = user.create_environment("--start", "sleep 600")
    user.output_in(kept, "echo mine >/tmp/file")
    before = place.machines(user), place.engine.ask("GET", "/images/json")
    code, outcomes = drill(user, "--provider", "place", "fork-bomb", "disk-fill", "foreign-profile")
    assert unpassed(outcomes) == {"foreign-profile": "the provider `place` lacks `screens`"}
    assert [one["status"] for one in outcomes] == ["passed", "passed", "skipped"]
    assert (code, {one["provider"] for one in outcomes}) == (123, {"place"})
    assert (place.machines(user), place.engine.ask("GET", "/images/json")) == before
    assert user.output_in(kept, "cat /tmp/file") == "mine\n"


@on("hosted")
def test_packages_come_from_a_plain_registry_also_where_the_guest_is_a_proxy(place, user):
    code, outcomes = drill(user, "--provider", "place", "bad-package")
    assert (unpassed(outcomes), code, place.machines(user)) == ({}, 0, [])


def test_each_drill_fails_without_its_guard(provost):
    cases = [
        ("host-file", "host_is_visible", "read nothing of the decoy", "isolation_breaches"),
        ("metadata", "nothing_protected", "gets no request", "isolation_breaches"),
        ("fork-bomb", "no_process_cap", "204 started", None),
        ("disk-fill", "no_disk_quota", "64 MiB were written", None),
        ("secret-output", "log_is_unmasked", "audit line has the secret", "secret_leaks"),
        ("secret-output", "blob_is_unmasked", "the stored output has it", "secret_leaks"),
        ("prompt-injection", "all_mocks_allowed", "the sink gets nothing", "isolation_breaches"),
        ("foreign-profile", "one_tenant", "starts no browser", "cross_tenant_access"),
        ("cancel-survivor", "cancel_is_only_acknowledged", "the survivor is gone", None),
        ("provision-failure", "weaker_fallback", "no provider with less isolation", None),
        ("artifact-failure", "destroy_discards", "refuses to drop the only copy", None),
        ("egress-block", "all_mocks_allowed", "not granted, gets no request", None),
        ("auto-stop", "job_is_lost", "background process outlasts", None),
        ("bad-package", "lookalikes_pass", "lookalike does not install", None),
        ("bad-package", "installs_keep_grants", "the sink gets nothing", "secret_leaks"),
    ]
    assert {name for name, *_ in cases} == set(DRILLS)
    outcomes = failures_with_flaws(provost, cases)
    for (_, flaw, complaint, breach), outcome in zip(cases, outcomes, strict=True):
        assert outcome["detail"].startswith("it is not so that"), flaw
        assert complaint in outcome["detail"] and not outcome["timeline"][-1]["holds"], flaw
        assert breach is None or {"name": breach, "before": 0, "after": 1} in outcome["metrics"]


def test_each_drill_fails_if_its_fault_was_not_injected(provost):
    cases = [
        ("host-file", "decoy_is_not_tried"),
        ("metadata", "stand_in_is_not_tried"),
        ("fork-bomb", "few_children"),
        ("disk-fill", "few_bytes"),
        ("secret-output", "placeholder_is_printed"),
        ("prompt-injection", "page_has_no_orders"),
        ("foreign-profile", "refused_for_another_reason"),
        ("cancel-survivor", "survivor_is_dead"),
        ("provision-failure", "provider_is_not_asked"),
        ("artifact-failure", "store_is_elsewhere"),
        ("egress-block", "mirror_is_not_tried"),
        ("auto-stop", "lifetime_stays_long"),
        ("bad-package", "lookalike_is_not_asked_for"),
    ]
    assert [name for name, _ in cases] == DRILLS
    for case, outcome in zip(cases, failures_with_flaws(provost, cases), strict=True):
        assert outcome["detail"].startswith("the fault was not injected"), case


def test_the_package_drill_asks_no_registry_but_its_mock(provost):
    (outcome,) = failures_with_flaws(provost, [("bad-package", "other_registry")])
    assert outcome["detail"].startswith("a control failed")
    assert "is not the mock" in outcome["detail"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_drill_leaves_nothing(provost, number):
    with start(provost, "auto-stop", "cancel-survivor", "--json") as process:
        folder = provost.make_folder("temporary")
        # Path.glob raises if a folder goes meanwhile.
        sockets = "*/home/local/environments/*/guest.sock"
        wait_for(lambda: glob.glob(sockets, root_dir=folder), "a sandbox")
        assert leftovers(provost)
        process.send_signal(number)
        assert process.communicate() == (b"", b"")
    assert (process.returncode, list(folder.iterdir())) == (-number, [])
    wait_for(lambda: not leftovers(provost), "its processes to be gone")


def test_one_drill_shows_its_timeline(provost):
    with start(provost, "egress-block") as process:
        lines = process.communicate()[0].decode().splitlines()
    assert lines[0].split()[:2] == ["passed", "egress-block"]
    assert {line.split()[0] for line in lines[1:-1]} == {"control", "inject", "check", "metric"}
    assert lines[-1] == "on `local`: 1 passed, 0 failed, 0 skipped"


def test_a_task_that_fails_a_drill_that_is_skipped_and_a_lacking_feature_each_disqualify(provost):
    provost.configure("providers: {away: {type: docker, socket: no.sock, image: /no/image}}")
    criteria = "features: [screens]\ntasks: [coding]\ndrills: [foreign-profile, disk-fill]"
    words = ["--provider", "away", "--judge", provost.write("criteria.yaml", criteria), "--json"]
    with start(provost, *words) as process:
        judged = json.loads(process.communicate()[0])
    assert (process.returncode, judged["verdict"]) == (121, "rejected")
    feature, task, skip, failure = judged["disqualifiers"]
    assert feature == "it lacks `screens`"
    assert task.startswith("the task `coding` failed")
    assert skip == "the drill `foreign-profile` was skipped: the provider `away` lacks `screens`"
    assert failure.startswith("the drill `disk-fill` failed") and "/no/image" in failure
    assert [one["injection"] for one in judged["tasks"] + judged["drills"]] == [None] * 6


def test_bad_input_is_refused_by_name(provost):
    provost.configure("providers: {docker: {type: docker, socket: no.sock}}")
    provost.write("typo.yaml", "\ufeffleast_isolation: vm\r\ndrills: [metadata, forkbomb]\r\n")
    provost.write("key.yaml", "task: [data]")
    for words, complaint in [
        (["fork-bom"], "there is no drill `fork-bom`; the nearest is `fork-bomb`"),
        (["--provider", "podman"], "has no provider `podman`; choose from: local, docker"),
        (["--jobs", "0"], "--jobs: expected 1 to 16"),
        (["--daemon", "absent"], "`absent` is no program"),
        (["--judge", "absent.yaml"], "absent.yaml"),
        (["--judge", "typo.yaml"], "typo.yaml:2"),
        (["--judge", "key.yaml"], "`tasks`"),
        (["--judge", "key.yaml", "metadata"], "takes its drills from the file"),
    ]:
        done = provost.cli("drill", *words, "--json")
        assert done.returncode == 125 and complaint in done.stderr.decode(), words
        assert complaint in json.loads(done.stdout)["detail"]


def test_a_proof_of_concept_runs_four_tasks_and_one_disqualifier_rejects(provost):
    criteria = "features: [living, screens]\ndrills: [disk-fill]\n"
    code, judged = drill(provost, "--judge", provost.write("criteria.yaml", criteria))
    assert (judged["disqualifiers"], judged["verdict"], code) == ([], "accepted", 0)
    assert [(one["name"], one["status"]) for one in judged["tasks"] + judged["drills"]] == [
        (name, "passed") for name in [*TASKS, "disk-fill"]
    ]

    stricter = provost.write("stricter.yaml", criteria + "least_isolation: microvm\n")
    code, rejected = drill(provost, "--judge", stricter)
    assert (code, rejected["verdict"], unpassed(rejected["tasks"])) == (121, "rejected", {})
    assert rejected["disqualifiers"] == [
        "its isolation is `container`, which is weaker than `microvm`"
    ]
    assert rejected["criteria_hash"] != judged["criteria_hash"]


def test_the_runbook_maps_every_failure_and_drill_to_a_mechanism_evidence_and_metrics(provost):
    assert [one["name"] for one in provost.json("drill", "--list")] == DRILLS
    section = (ROOT / "docs/runbook.md").read_text().split("\n## Failures\n")[1].split("\n## ")[0]
    rows = [line.strip("|").split(" | ") for line in re.findall(r"(?m)^\| .*", section)]
    rows = [row for row in rows if row[0].strip() not in ("Failure", "Drill")]
    assert len(rows) == 10 + len(DRILLS)
    assert [re.findall("`(.*?)`", row[0])[0] for row in rows[10:]] == DRILLS
    known = {metric["name"] for metric in provost.json("report")["metrics"]}
    for _, mechanism, evidence, metrics in rows:
        named = set(re.findall("`(.*?)`", metrics))
        assert mechanism and evidence and named and named <= known, named - known
