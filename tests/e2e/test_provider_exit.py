"""Residue, and leaving a provider."""

import base64
import json

import pytest

from driver import changes_of, processes_with, wait_for
from engines.faulty_engine import FaultyEngine
from engines.fixtures import on

ENDING = r"DELETE /containers|POST /containers/.*/kill"
CLASSES = ["workspaces", "profiles", "snapshots", "logs", "caches", "derived_copies"]


@pytest.fixture
def faulty(place, own_user):
    with FaultyEngine(own_user.folder / "faulty.sock", place.engine.socket) as engine:
        place.configure(own_user, {"socket": engine.path, "patience": "5s"})
        yield engine
        engine.ignores, engine.is_deaf = None, False
        place.finish(own_user)


def leave(user, *flags):
    done = user.cli("provider", "leave", "place", "--json", *flags)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["verdict"] == "replaceable" else 121)
    return report, [step["name"] for step in report["steps"] if not step["done"]]


def verified_job(user):
    seen = user.observe("echo 42 >answer", "--check", "grep -q 42 answer")
    assert seen["verdict"] == "verified", seen
    return seen["operation_id"]


@on("docker")
def test_a_stop_that_is_acknowledged_and_not_made_is_residue(place, own_user, faulty, marker):
    script = f"echo half >work; echo begun; sleep {marker}"
    with own_user.start_script(script, "--operation-id", "runaway") as running:
        faulty.ignores, faulty.is_deaf = ENDING, True
        own_user.cli("op", "cancel", "runaway")
        running.communicate()
    record = own_user.operation("runaway")
    assert record["state"] == "unknown" and "may still be running" in record["reason"]
    assert own_user.json("provider", "show", "place")["residue"] == place.machines(own_user) != []

    faulty.ignores, faulty.is_deaf = None, False
    ended = own_user.json("env", "destroy", record["environment_id"])
    assert changes_of(own_user.operation(ended["final_operation_id"])) == {"work": "added"}
    assert own_user.json("provider", "show", "place")["residue"] == place.machines(own_user) == []
    assert not processes_with(marker)


@on("docker", "podman", "kubernetes", "microvm")
def test_leaving_exports_replays_deletes_and_signs(place, own_user):
    job = verified_job(own_user)
    place.await_nothing_left(own_user)
    made = own_user.create_environment()
    (machine,) = place.machines(own_user)
    own_user.output_in(made, "echo unsaved >work; touch ~/own; truncate -s 1G /tmp/holes")
    signed = own_user.folder / "exit.json"
    report, undone = leave(own_user, "--replay", job, "-o", signed)
    assert (report["verdict"], undone, place.machines(own_user)) == ("replaceable", [], [])
    (export,) = report["exports"]
    assert export["held"] == export["exported"] and export["held"]["count"] == 3
    assert [(one["class"], one["left"]) for one in report["deletions"]] == [
        (c, []) for c in CLASSES
    ]
    assert machine in report["deletions"][0]["deleted"]
    (replay,) = own_user.json("op", "list", "--run-id", report["replays"][0]["run_id"])
    assert own_user.operation(replay["operation_id"])["provenance"]["provider"] == "local"

    moved = own_user.create_environment("--snapshot", export["snapshot_id"], "--provider", "local")
    assert own_user.output_in(moved, "cat work; ls /tmp; ls ~") == "unsaved\nholes\nown\n"
    own_user.output("daemon", "stop")
    for refused in (own_user.sh("true"), own_user.cli("env", "resume", made)):
        assert refused.returncode == 125 and b"has been left" in refused.stderr
    assert b"+unsaved" in own_user.output("diff", made)

    assert own_user.json("provider", "verify", signed)["inventory"]["exports"] == [export]
    envelope = json.loads(signed.read_text())
    forged = base64.b64decode(envelope["payload"]).replace(b'"to":"local"', b'"to":"other"')
    signed.write_text(json.dumps(envelope | {"payload": base64.b64encode(forged).decode()}))
    assert own_user.cli("provider", "verify", signed).returncode == 1


@on("hosted")
def test_a_host_is_left_with_nothing(place, own_user):
    report, undone = leave(own_user, "--replay", verified_job(own_user))
    assert (undone, report["replays"][0]["outcome"], place.machines(own_user)) == (
        [],
        "reproduced",
        [],
    )


@on("docker")
def test_a_planted_leftover_or_a_missing_step_fails_the_drill(place, own_user, faulty):
    job = verified_job(own_user)
    place.await_nothing_left(own_user)
    own_user.create_environment()
    (machine,) = place.machines(own_user)
    copy = place.engine.ask("POST", f"/commit?container={machine}&pause=false", {})["Id"]
    faulty.ignores = ENDING
    report, undone = leave(own_user, "--replay", job)
    left = {one["class"]: one["left"] for one in report["deletions"]}
    assert (report["verdict"], undone) == ("short_term_only", ["delete", "revoke"])
    assert (left["workspaces"], left["derived_copies"]) == ([machine], [copy])

    faulty.ignores = None
    place.engine.ask("DELETE", f"/containers/{machine}?force=true&v=true")
    assert leave(own_user, "--replay", job)[1] == ["delete", "revoke"]
    place.engine.ask("DELETE", f"/images/{copy}")
    assert leave(own_user)[1] == ["replay"]
    contacts = len(faulty.requests)
    own_user.output("daemon", "stop")
    assert own_user.sh("true").returncode == 125 and own_user.json("doctor")
    assert len(faulty.requests) == contacts
    assert leave(own_user, "--replay", job)[1] == []


@on("docker")
def test_nothing_new_reaches_a_draining_provider(place, own_user, faulty):
    place.configure(
        own_user, {"socket": faulty.path, "warm": [{"size": 2}]}, provider_order=["place", "local"]
    )
    made = own_user.create_environment()
    wait_for(lambda: len(place.machines(own_user)) == 3, "the pool")
    own_user.output("provider", "drain", "place")
    faulty.requests.clear()
    assert len(place.machines(own_user)) == 1 and own_user.output_in(made, "echo on") == "on\n"
    assert b"is draining" in own_user.sh("true", "--provider", "place").stderr
    assert own_user.sh("true").returncode == 0
    assert not [line for line in faulty.requests if "create" in line]
    own_user.output("provider", "activate", "place")
    assert own_user.sh("true", "--provider", "place").returncode == 0
    events = [one["event"] for one in own_user.audit_records() if "provider." in one["event"]]
    assert events == ["provider.draining", "provider.active"]
