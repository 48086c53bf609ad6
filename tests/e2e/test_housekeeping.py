"""Retention and garbage collection: what goes, and what never does."""

import json
import os

from driver import shell_action, wait_for
from mocks import images

AT_ONCE = "retention: {operations: 1ms, snapshots: 1ms}\n"


def names_in(provost, folder):
    return sorted(path.name for path in (provost.home / folder).iterdir())


def collect(provost, *flags):
    report = json.loads(provost.output("gc", "--json", *flags))
    assert report["problems"] == []
    return report


def test_an_expired_operation_keeps_its_outcome_and_runs_nothing_again(anyone):
    volume = {"name": "effects", "target": "/effects"}
    proposal = {
        "operation_id": "once",
        "action": shell_action("echo ran | tee -a /effects/log file; exit 3"),
        "environment": {"volumes": [volume]},
    }
    first = anyone.submit(proposal)
    receipt = anyone.output("receipt", "get", "once")
    assert collect(anyone)["operations"] == 0
    anyone.configure(AT_ONCE)

    blobs = names_in(anyone, "blobs")
    planned = collect(anyone, "--dry-run")
    assert (planned["operations"], planned["blobs"]) == (1, len(blobs))
    assert names_in(anyone, "blobs") == blobs and anyone.operation("once")["expired_at"] is None
    assert collect(anyone)["bytes"] == planned["bytes"] > 0
    assert names_in(anyone, "blobs") == []
    assert collect(anyone)["operations"] == 0

    again = anyone.submit(proposal)
    assert (again["exit"], again["state"], again["artifacts"]) == (3, "completed", [])
    assert anyone.sh("cat /e/log", "--volume", "effects:/e").stdout == b"ran\n"
    assert anyone.output("receipt", "get", "once") == receipt
    artifact = first["artifacts"][0]["artifact_id"]
    for words in (("artifact", "get", artifact), ("diff", "once"), ("apply", "once")):
        refused = anyone.cli(*words)
        assert refused.returncode == 125 and b"expired" in refused.stderr, words
    assert anyone.cli("audit", "verify").returncode == 0


def test_a_collection_takes_the_blobs_of_what_has_only_just_ended(provost):
    provost.configure(AT_ONCE)
    provost.start_daemon()
    for number in range(5):
        proposal = {"action": shell_action(f"echo {number}")}
        assert provost.request("POST", "/v1/operations", proposal).json["state"] == "completed"
        assert provost.request("POST", "/v1/gc").json["operations"] == 1
        assert names_in(provost, "blobs") == []


def test_the_blobs_of_work_in_flight_stay(provost):
    gate = provost.folder / "gate"
    provost.observe("echo shared; echo own >&2")
    provost.output("daemon", "stop")
    provost.start_daemon(faults=f"record=hold:{gate}")
    running = provost.start("run", "--json", "--", "echo", "shared")
    wait_for(gate.exists, "the result to be saved")
    provost.configure(AT_ONCE)
    report = provost.json("gc")
    gate.unlink()
    assert (report["operations"], report["blobs"]) == (1, 1)
    record = json.loads(running.communicate()[0])
    assert provost.artifact(record, "stdout.log") == b"shared\n"


def test_a_sealed_blob_goes_with_its_operation(provost, canary):
    provost.output("secret", "set", "KEY", "--host", "api.test", input=canary.encode())
    provost.write("key", canary)
    record = provost.observe("cp key copy")
    assert "contains_secret" in [artifact["scan_status"] for artifact in record["artifacts"]]
    collect(provost)
    assert names_in(provost, "blobs") != []
    provost.configure(AT_ONCE)
    collect(provost)
    assert names_in(provost, "blobs") == []


def test_files_go_only_when_nothing_needs_them(anyone):
    anyone.write("base", "from the base\n")
    parent = anyone.create_environment("--workspace", ".", "--volume", "cache:/cache")
    anyone.output_in(parent, "echo first > note; echo lasting > /cache/note")
    used = anyone.json("env", "snapshot", parent)["snapshot_id"]
    anyone.output_in(parent, "echo second > note")
    anyone.output("env", "snapshot", parent)
    child = anyone.create_environment("--snapshot", used)
    anyone.output("env", "destroy", parent)
    assert collect(anyone)["snapshots"] == 0

    anyone.configure(AT_ONCE)
    report = collect(anyone)
    assert (report["snapshots"], report["bases"]) == (1, 0)
    assert [item["snapshot_id"] for item in anyone.json("snapshot", "list")] == [used]
    assert anyone.cli("env", "show", parent).returncode == 125
    assert anyone.output_in(child, "cat base note") == "from the base\nfirst\n"

    anyone.output("env", "destroy", child)
    planned, report = collect(anyone, "--dry-run"), collect(anyone)
    assert (
        (planned["snapshots"], planned["bases"]) == (report["snapshots"], report["bases"]) == (1, 1)
    )
    for folder in ("layers", "bases", "snapshots", "holds", "sources"):
        assert names_in(anyone, f"local/stored/{folder}") == []
    assert anyone.sh("cat /cache/note", "--volume", "cache:/cache").stdout == b"lasting\n"


def test_a_base_stays_for_the_replay_of_a_kept_operation(provost):
    provost.write("base", "text\n")
    environment = provost.create_environment("--workspace", ".")
    provost.output_in(environment, "cat base")
    provost.output("env", "destroy", environment)
    provost.output("daemon", "stop")
    assert collect(provost)["bases"] == 0
    assert names_in(provost, "local/stored/bases") != []


def test_an_image_stays_while_an_operation_on_it_is_kept(provost):
    image = images.busybox_image().write(provost.make_folder("image"))
    environment_id = provost.observe("true", "--image", image)["environment_id"]
    wait_for(lambda: provost.environment(environment_id)["destroyed_at"], "the clean-up")
    provost.configure("retention: {unused_images: 1ms}\n")
    assert collect(provost)["images"] == 0
    provost.configure("retention: {unused_images: 1ms, operations: 1ms}\n")
    report = collect(provost)
    assert report["images"] == 1 and report["image_layers"] > 0


def test_a_quarantined_environment_and_its_operation_stay(provost):
    provost.start_daemon(faults="save=fail")
    record = provost.observe("echo only copy > work")
    provost.configure(AT_ONCE)
    assert collect(provost)["operations"] == 0
    assert provost.environment(record["environment_id"])["state"] == "quarantined"
    (folder,) = provost.environment_folders()
    assert (folder / "files/changes/work").read_text() == "only copy\n"


def test_what_a_crash_left_goes(provost):
    provost.start_daemon()
    provost.write(provost.home / "local/stored/layers/layer_cut/tree/files/half", os.urandom(99))
    provost.write(provost.home / "local/stored/trash/volume_cut/files/half", "x")
    assert collect(provost)["leftovers"] == 2
    assert names_in(provost, "local/stored/layers") == names_in(provost, "local/stored/trash") == []


def test_a_snapshot_that_a_crash_left_without_a_record_goes(provost):
    provost.start_daemon(faults="snapshot=kill")
    environment = provost.create_environment()
    provost.output_in(environment, "echo work > note")
    assert provost.cli("env", "snapshot", environment).returncode != 0
    assert collect(provost)["leftovers"] == 1
    assert names_in(provost, "local/stored/layers") == []
    assert provost.json("env", "snapshot", environment)["copied_bytes"] == 5


def test_old_audit_payloads_can_be_erased(provost, canary):
    provost.sh(f"echo {canary}")
    provost.configure(AT_ONCE)
    assert collect(provost)["audit_payloads"] == 0
    assert canary.encode() in provost.output("audit", "export")
    assert collect(provost, "--erase-audit", "1d")["audit_payloads"] == 0
    erased = collect(provost, "--erase-audit", "1ms")["audit_payloads"]
    export = provost.output("audit", "export")
    assert canary.encode() not in export
    report = provost.json("audit", "verify", provost.write("export.jsonl", export))
    assert report["intact"] and report["erased"] == erased > 0


def test_the_daemon_collects_by_itself(provost):
    provost.configure("retention: {operations: 1ms, interval: 200ms}\n")
    operation_id = provost.observe("echo text")["operation_id"]
    wait_for(lambda: provost.operation(operation_id)["expired_at"], "the operation to expire")


def test_only_the_owner_may_collect(provost):
    admin = provost.token("boss", role="admin")
    assert provost.request("POST", "/v1/gc", token=admin).status == 403
    assert provost.request("POST", "/v1/gc?dry_run=true").json["dry_run"]
