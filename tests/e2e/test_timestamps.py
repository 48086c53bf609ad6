"""Audit heads, time-stamped by an RFC 3161 authority."""

import base64
import json
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from driver import wait_for
from mocks.time_authority import TimeAuthority, openssl


@pytest.fixture
def authority(provost):
    with TimeAuthority(provost.make_folder("authority")) as server:
        provost.configure(server.config())
        yield server


def stamps(provost, *flags):
    records = provost.audit_records(*flags)
    return [record["payload"] for record in records if record["event"] == "audit.timestamped"]


def canonical(value, *without):
    kept = {name: item for name, item in value.items() if name not in without}
    return json.dumps(kept, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def verify_rewritten(provost, authority, edit):
    """Verifies the log as somebody would rewrite it whose signing key the verifier trusts."""
    *records, head = map(json.loads, provost.output("audit", "export").splitlines())
    edit(records)
    last = "sha256:" + "0" * 64
    for record in records:
        salted = record["salt"].encode() + canonical(record["payload"])
        record.update(payload_hash="sha256:" + sha256(salted).hexdigest(), previous_hash=last)
        chained = canonical(record, "type", "salt", "payload", "hash")
        record["hash"] = last = "sha256:" + sha256(chained).hexdigest()
    key = Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
    jwk = {"crv": "Ed25519", "kty": "OKP", "x": base64url(public)}
    head.update(hash=last, sequence=len(records), key_id=base64url(sha256(canonical(jwk)).digest()))
    head["signature"] = base64url(key.sign(canonical(head, "signature")))
    log = provost.write("log.jsonl", "\n".join(map(json.dumps, [*records, head])))
    flags = ["--key", provost.write("key.json", json.dumps(jwk))]
    return provost.json("audit", "verify", log, *flags, "--timestamp-ca", authority.root.file)


def test_a_stamp_travels_in_the_export_and_openssl_accepts_it(provost, authority):
    provost.sh("true")
    stamp = provost.json("audit", "timestamp")
    assert stamps(provost) == [stamp]
    assert stamp["hash"] == provost.audit_records()[stamp["sequence"] - 1]["hash"]
    assert stamp["authority"] == authority.name

    token = provost.write("token.der", base64.b64decode(stamp["token"]))
    check = ["ts", "-verify", "-token_in", "-in", token, "-CAfile", authority.root.file, "-digest"]
    assert openssl(*check, stamp["hash"].removeprefix("sha256:")).returncode == 0
    assert openssl(*check, "0" * 64).returncode == 1

    export = provost.write("audit.jsonl", provost.output("audit", "export"))
    for source in ([], [export]):
        report = provost.json("audit", "verify", *source, "--timestamp-ca", authority.root.file)
        assert (report["intact"], report["timestamps_trusted"]) == (True, True)
        assert (report["timestamps"], report["last_timestamp"]) == (1, stamp)
        unchecked = provost.output("audit", "verify", *source).decode()
        assert f"existed at {stamp['time']}" in unchecked
        assert "not checked" in unchecked


def test_verification_needs_a_stamp_under_the_given_authority(provost, authority):
    provost.token("ci")
    trusted = ["audit", "verify", "--timestamp-ca", authority.root.file]
    assert provost.json(*trusted)["problem"] == "it has no time stamp"
    provost.output("audit", "timestamp")
    assert provost.cli(*trusted).returncode == 0
    other = TimeAuthority(provost.make_folder("other"))
    refused = provost.cli("audit", "verify", "--timestamp-ca", other.root.file)
    assert refused.returncode == 1
    assert b"no trusted time-stamping authority" in refused.stderr


def test_the_signing_key_cannot_rewrite_what_was_stamped(provost, authority):
    # A sandbox would not do: its clean-up may be recorded after the stamp.
    for user in ("ci", "lead"):
        provost.token(user)
    provost.output("audit", "timestamp")

    def forge(records):
        records[0]["event"] = "something.else"

    def backdate(records):
        records[-1]["payload"]["time"] = "2020-01-01T00:00:00.000000Z"

    def move(records):
        records[-1]["payload"].update(sequence=1, hash=records[0]["hash"])

    assert verify_rewritten(provost, authority, lambda records: None)["intact"]
    for edit, complaint in [
        (forge, "the log was rewritten"),
        (backdate, "another time"),
        (move, "for another hash"),
        (list.pop, "no time stamp"),
    ]:
        assert complaint in verify_rewritten(provost, authority, edit)["problem"]


def test_a_reply_that_is_not_for_this_request_is_not_kept(provost, authority):
    provost.token("ci")
    head = provost.audit_records()[-1]["hash"].removeprefix("sha256:")
    stranger = TimeAuthority(provost.make_folder("stranger"))
    honest = authority.answer

    def query_for(digest, *flags):
        return openssl("ts", "-query", "-sha256", "-cert", "-digest", digest, *flags).stdout

    def damaged(query):
        reply = authority.reply_to(query)
        return reply[:-1] + bytes([reply[-1] ^ 1])

    for reply_to, complaint in [
        (lambda _: authority.reply_to(query_for("0" * 64)), b"another hash"),
        (lambda _: authority.reply_to(query_for(head)), b"nonce"),
        (lambda _: authority.reply_to(query_for(head, "-no_nonce")), b"nonce"),
        (stranger.reply_to, b"no trusted time-stamping authority"),
        (damaged, b"does not match its signature"),
        (lambda query: authority.reply_to(query, digests="sha512"), b"it refused, with status 2"),
        (lambda _: b"<html>", b"no RFC 3161 response"),
    ]:
        authority.answer = lambda query, reply_to=reply_to: (200, reply_to(query))
        refused = provost.cli("audit", "timestamp")
        assert refused.returncode == 125
        assert complaint in refused.stderr
    authority.answer = lambda _: (500, b"")
    assert b"HTTP status 500" in provost.cli("audit", "timestamp").stderr
    assert stamps(provost) == []
    authority.answer = honest
    assert provost.json("audit", "timestamp")["hash"] == "sha256:" + head


def test_the_daemon_stamps_the_heads_that_have_moved(provost, authority):
    provost.configure(authority.config(interval="1s"))
    provost.token("ci", tenant="quiet")
    wait_for(lambda: stamps(provost, "--tenant", "quiet"), "the first stamp")
    for count in (1, 2):
        provost.token("ci", tenant="busy")
        wait_for(lambda n=count: len(stamps(provost, "--tenant", "busy")) == n, "another stamp")
    assert len(stamps(provost, "--tenant", "quiet")) == 1


def test_erasing_old_payloads_keeps_the_stamps(provost, authority):
    provost.token("ci")
    stamp = provost.json("audit", "timestamp")
    provost.token("ci")
    assert provost.json("gc", "--erase-audit", "1ms")["audit_payloads"] > 0
    report = provost.json("audit", "verify", "--timestamp-ca", authority.root.file)
    assert (report["intact"], report["last_timestamp"]) == (True, stamp)


def test_stamping_says_what_the_config_lacks(provost):
    assert b"audit.timestamp_authority" in provost.cli("audit", "timestamp").stderr
    provost.configure("audit: {timestamp_authority: 'http://127.0.0.1:1/'}")
    assert b"timestamp_ca_file" in provost.cli("audit", "timestamp").stderr
