"""The audit log and receipts tell what happened, and any change to them shows."""

import base64
import contextlib
import json
import os
import select
import shutil
import sqlite3

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from jwcrypto import jwk

from driver import PATIENCE, content_hash


@pytest.fixture
def history(provost):
    """A home with one verified and one denied operation."""
    provost.configure("policy: [{id: no-dates, match: {command: date}, effect: deny}]")
    provost.sh("echo text >made", "--operation-id", "good", "--check", "test -e made")
    provost.sh("date", "--operation-id", "bad")
    provost.output("daemon", "stop")
    return provost


def verify_elsewhere(user, kind, content, key):
    """Verifies a file on a machine that has nothing but the public key, and starts no daemon."""
    path = user.write(user.user_home / "record", content)
    empty_home = user.make_folder("empty-home")
    done = user.cli(kind, "verify", path, "--key", key, env={"PROVOST_HOME": str(empty_home)})
    assert list(empty_home.iterdir()) == []
    return done.returncode


def public_keys(user):
    user.start_daemon()
    return user.write(user.user_home / "keys.json", user.request("GET", "/v1/keys").body)


def other_key(user, key_id):
    key = jwk.JWK.generate(kty="OKP", crv="Ed25519", kid=key_id)
    return user.write(user.user_home / "other.json", key.export_public())


def signed_bytes(envelope):
    """DSSE's pre-authentication encoding."""
    kind, payload = envelope["payloadType"].encode(), base64.b64decode(envelope["payload"])
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def with_payload(envelope, old, new):
    payload = base64.b64decode(envelope["payload"])
    assert old in payload
    return envelope | {"payload": base64.b64encode(payload.replace(old, new)).decode()}


def test_a_timeline_with_denials_is_rebuilt_from_the_audit_alone(history):
    records = history.audit_records()
    assert [record["sequence"] for record in records] == list(range(1, len(records) + 1))
    assert [record["time"] for record in records] == sorted(record["time"] for record in records)
    timeline = [item["payload"] for item in records if item["event"].startswith("operation.")]
    assert [(entry["operation_id"], entry["state"]) for entry in timeline] == [
        ("good", "authorized"),
        ("good", "running"),
        ("good", "completed"),
        ("bad", "denied"),
    ]
    authorized, running, completed, denied = timeline
    assert authorized["argv"] == ["sh", "-c", "echo text >made"]
    assert (authorized["subject"], authorized["decision"]["effect"]) == ("owner:owner", "allow")
    assert (completed["result"]["exit_code"], completed["verdict"]) == (0, "verified")
    patch_hash = content_hash(history.output("diff", "good"))
    assert patch_hash in [artifact["content_hash"] for artifact in completed["artifacts"]]
    assert (denied["argv"], denied["decision"]["rule_id"]) == (["sh", "-c", "date"], "no-dates")
    destroyed = [item["payload"] for item in records if item["event"] == "environment.destroyed"]
    assert running["environment_id"] in [entry["environment_id"] for entry in destroyed]


def test_any_edit_drop_reordering_or_cut_of_an_export_is_detected(history):
    def verify(lines):
        return verify_elsewhere(history, "audit", b"".join(lines), keys)

    keys = public_keys(history)
    lines = history.output("audit", "export").splitlines(keepends=True)
    assert verify(lines) == 0
    assert verify([]) == 1
    for index, line in enumerate(lines):
        before, after = lines[:index], lines[index + 1 :]
        assert verify(before + after) == 1, f"dropped {index}"
        assert verify([*before, line, line, *after]) == 1, f"repeated {index}"
        assert verify(before) == 1, f"cut at {index}"
        if after:
            assert verify([*before, after[0], line, *after[1:]]) == 1, f"swapped {index}"
            assert verify([*before, lines[-1]]) == 1, f"cut at {index}, behind the head"

    for index in (0, len(lines) - 2, len(lines) - 1):
        record = json.loads(lines[index])
        assert (
            verify([*lines[:index], json.dumps(record).encode(), b"\n", *lines[index + 1 :]]) == 0
        )
        for name, value in record.items():
            other = value | {"more": 1} if isinstance(value, dict) else value + value
            edited = json.dumps(record | {name: other}).encode() + b"\n"
            assert verify([*lines[:index], edited, *lines[index + 1 :]]) == 1, f"{name} of {index}"


def test_an_export_fails_under_another_key(history):
    export = history.output("audit", "export")
    head = json.loads(export.splitlines()[-1])
    assert verify_elsewhere(history, "audit", export, other_key(history, head["key_id"])) == 1
    assert history.cli("audit", "verify", "-", input=export).returncode == 0


@pytest.mark.parametrize(
    "statements",
    [
        "UPDATE audit_records SET payload = replace(payload, 'denied', 'completed')",
        "UPDATE audit_records SET time = '2020-01-01T00:00:00.000000Z' WHERE sequence = 2",
        "DELETE FROM audit_records WHERE sequence = 2",
        """UPDATE audit_records SET sequence = -sequence WHERE sequence IN (2, 3);
           UPDATE audit_records SET sequence = 5 + sequence WHERE sequence < 0""",
        "DELETE FROM audit_records WHERE sequence > 3",
        "DELETE FROM audit_records; DELETE FROM audit_heads",
    ],
    ids=["edit", "backdate", "drop", "reorder", "cut_tail", "erase"],
)
@pytest.mark.needs_sqlite
def test_tampering_with_the_database_is_detected_also_after_more_work(history, statements):
    assert history.json("audit", "verify")["intact"]
    history.output("daemon", "stop")
    with contextlib.closing(sqlite3.connect(history.home / "provost.db")) as database:
        database.executescript(statements)
    for _ in range(2):
        done = history.cli("audit", "verify")
        assert done.returncode == 1, done.stderr
        assert b"not intact" in done.stderr
        history.sh("true")
        history.output("daemon", "stop")


@pytest.mark.needs_sqlite
def test_putting_back_an_older_database_is_detected(history):
    database = history.home / "provost.db"
    older = shutil.copy(database, history.user_home)
    history.sh("true")
    assert history.cli("audit", "verify").returncode == 0
    history.output("daemon", "stop")
    shutil.copy(older, database)
    assert history.cli("audit", "verify").returncode == 1


def test_an_older_export_is_caught_by_a_head_kept_elsewhere(history):
    older = history.write(history.user_home / "older", history.output("audit", "export"))
    history.sh("true")
    newer = history.write(history.user_home / "newer", history.output("audit", "export"))
    assert history.cli("audit", "verify", newer, "--head", older).returncode == 0
    assert history.cli("audit", "verify", older, "--head", newer).returncode == 1


@pytest.mark.parametrize("operation_id", ["good", "bad"])
def test_a_receipt_verifies_offline_unless_altered_or_under_another_key(history, operation_id):
    def verify(envelope, key):
        return verify_elsewhere(history, "receipt", json.dumps(envelope), key)

    keys = public_keys(history)
    receipt = json.loads(history.output("receipt", "get", operation_id))
    history.output("daemon", "stop")
    assert verify(receipt, keys) == 0
    assert verify(receipt, other_key(history, receipt["signatures"][0]["keyid"])) == 1
    assert verify(with_payload(receipt, operation_id.encode(), b"other"), keys) == 1
    assert verify(receipt | {"payloadType": "application/json"}, keys) == 1
    assert verify(receipt | {"signatures": []}, keys) == 1
    assert verify({}, keys) == 1


def test_a_receipt_is_a_standard_envelope_about_exactly_the_patch(history):
    keys = json.loads(public_keys(history).read_text())["keys"]
    envelope = json.loads(history.output("receipt", "get", "good"))
    (signature,) = envelope["signatures"]
    (key,) = [key for key in keys if key["kid"] == signature["keyid"]]
    signer = Ed25519PublicKey.from_public_bytes(base64.urlsafe_b64decode(key["x"] + "="))
    signer.verify(base64.b64decode(signature["sig"]), signed_bytes(envelope))
    forged = with_payload(envelope, b'"verified"', b'"failed"')
    with pytest.raises(InvalidSignature):
        signer.verify(base64.b64decode(signature["sig"]), signed_bytes(forged))

    statement = json.loads(base64.b64decode(envelope["payload"]))
    assert envelope["payloadType"] == "application/vnd.in-toto+json"
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    digests = {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]}
    assert "sha256:" + digests["patch.diff"] == content_hash(history.output("diff", "good"))
    predicate = statement["predicate"]
    assert (predicate["verdict"], predicate["environment"]["base"]) == ("verified", "live")
    head = predicate["audit_head"]
    assert history.audit_records()[head["sequence"] - 1]["hash"] == head["hash"]


def test_a_daemon_whose_home_was_deleted_leaves_the_next_one_alone(provost):
    provost.output("run", "--", "true")
    old = os.pidfd_open(provost.json("daemon", "status")["pid"])
    provost.home.rename(provost.folder / "deleted")
    provost.output("run", "--", "true")
    assert select.select([old], [], [], PATIENCE)[0]
    os.close(old)
    provost.output("audit", "verify")
