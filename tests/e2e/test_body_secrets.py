"""A secret reaches its own fields of a form or a JSON body, and no other place in a body."""

import base64
import contextlib
import ctypes.util
import html
import json
import os
import sqlite3
import urllib.parse

from calling import approve, op, pending
from mocks.shop import http_route
from mocks.web import Response
from sandbox import CURL, Sandbox, allow, files_holding, http_request, set_secret, status_of

VERSIONS = ["--http1.1", "--http2"]
FORM = "application/x-www-form-urlencoded"
MEBIBYTE = 1 << 20


def awkward(canary):
    return f"{canary} &=+%\"'\\<é>"


def grant_password(user, value, *flags):
    set_secret(user, "PW", value, "--host", "api.test", "--field", "password", *flags)
    return ["--secret", "PW", *allow("api.test:*")]


def post(box, server, body, content_type, flags=""):
    """What the server got of a body in which the shell has expanded the variables."""
    header = f"--header 'Content-Type: {content_type}'"
    done = box.sh(f'printf "{body}" | {CURL} -f {flags} {header} --data-binary @- {server.url()}')
    assert done.returncode == 0, done
    return server.requests[-1].body.decode()


def multipart(*parts):
    head = '--b\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
    return "".join(head.format(*part) for part in parts) + "--b--\r\n"


def escaped(body):
    return body.replace('"', '\\"').replace("--", "\\055-")


def test_the_value_is_encoded_for_each_kind_of_body_and_nothing_else_changes(
    provost, mocks, canary
):
    server, value = mocks.https(), awkward(canary)
    mocks.configure(provost)
    as_json = '{"user" :{ "password"\n: %s}, "n": 1.50}'
    with Sandbox(provost, *grant_password(provost, value)) as box:
        for version in VERSIONS:
            for flags in ("", "-H 'Transfer-Encoding: chunked'", "-H 'Expect: 100-continue'"):
                got = post(box, server, "a=%%7e+&password=$PW&z", FORM, f"{version} {flags}")
                assert got == f"a=%7e+&password={urllib.parse.quote(value, safe='')}&z"
            got = post(box, server, escaped(as_json % '"$PW"'), "application/json", version)
            assert got == as_json % json.dumps(value, ensure_ascii=False)
            body = escaped(multipart(("user", "ann"), ("password", "$PW")))
            got = post(box, server, body, "multipart/form-data; boundary=b", version)
            assert got == multipart(("user", "ann"), ("password", value))
            assert box.reaches(server.url(), f"{version} -F password=$PW -F file=@/etc/passwd")
            assert f"\r\n\r\n{value}\r\n".encode() in server.requests[-1].body
    assert {request.version for request in server.requests} == {"1.1", "2"}
    assert ["PW"] in [event["secrets"] for event in box.record["network_events"]]
    assert not [line for line in box.observation["warnings"] if "secret" in line]
    assert files_holding(provost, canary) == []


def test_anywhere_else_the_placeholder_stays_with_a_warning(provost, mocks, canary):
    server, other, plain = mocks.https(), mocks.https(), mocks.http()
    mocks.configure(provost)
    nested = multipart(("comment", multipart(("password", "$PW")).replace("--b", "--c")))
    astray = [
        ("comment=$PW", FORM),
        ("password=x$PW", FORM),
        ("comment=x;password=$PW", FORM),
        ("password=$PW", "text/plain"),
        ('{"comment": "$PW"}', "application/json"),
        ('["password", "$PW"]', "application/json"),
        ('{"password": ["$PW"]}', "application/json"),
        ('{"password": "$PW"', "application/json"),
        ('{"password": "$PW"}', "application/json; charset=utf-16"),
        (multipart(("comment", "$PW")), "multipart/form-data; boundary=b"),
        (multipart(('password"; filename="a', "$PW")), "multipart/form-data; boundary=b"),
        (nested, "multipart/form-data; boundary=b"),
        (nested, "multipart/form-data; boundary=c"),
        (multipart(("password", "$PW")), "multipart/form-data; boundary=b; boundary=c"),
    ]
    with Sandbox(provost, *grant_password(provost, canary), *allow("POST other.test:*")) as box:
        placeholder = box.output("printf %s $PW")
        for version in VERSIONS:
            for body, content_type in astray:
                got = post(box, server, escaped(body), content_type, version)
                assert got == body.replace("$PW", placeholder)
            assert box.reaches(server.url(), f"{version} --oauth2-bearer $PW")
            assert box.reaches(other.url("/", "other.test"), f"{version} --data password=$PW")
        assert box.reaches(plain.url(), "--data password=$PW")
        assert canary not in repr([server.requests, other.requests, plain.requests])
        got = post(box, server, "password=$PW&comment=$PW", FORM)
        assert got == f"password={canary}&comment={placeholder}"
    warnings = " ".join(box.observation["warnings"])
    for reason in ("not the whole value", "it is for api.test", "only over TLS", "elsewhere"):
        assert reason in warnings


def test_a_body_over_the_limit_passes_unchanged(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    with Sandbox(provost, *grant_password(provost, canary)) as box:
        start = box.output("printf %s password=$PW\\&a=")
        for flags in (*VERSIONS, "--http1.1 -H 'Transfer-Encoding: chunked'"):
            for size in (MEBIBYTE, MEBIBYTE + 1, 3 * MEBIBYTE):
                rest = "0" * (size - len(start))
                got = post(box, server, f"{start}%0{len(rest)}d", FORM, flags)
                assert got == (start if size > MEBIBYTE else f"password={canary}&a=") + rest
        for count, status in ((16, 200), (17, 403)):
            assert box.status(server.url(), "--data password=$PW " * count) == status
    assert "the body is over 1" in " ".join(box.observation["warnings"])


def test_requests_that_follow_one_another_keep_their_order_and_bounds(provost, mocks, canary):
    server = mocks.https(lambda request: Response(request.target.encode()))
    mocks.configure(provost)
    with Sandbox(provost, *grant_password(provost, canary)) as box:
        body = box.output("printf %s password=$PW")
        head = (f"Content-Type: {FORM}", f"Content-Length: {len(body)}")
        sent = b"".join(
            http_request(server.at(), f"/{n}", *head, method="POST", body=body, is_last=n == 2)
            for n in range(3)
        )
        assert box.ask(server, sent).count(b"HTTP/1.1 200") == 3
        broken = (head[0], "Transfer-Encoding: chunked")
        sent = http_request(server.at(), "/3", *broken, method="POST", body="zz\r\n")
        assert status_of(box.ask(server, sent)) == 400
    assert server.targets == ["/0", "/1", "/2"]
    assert {bytes(request.body) for request in server.requests} == {f"password={canary}".encode()}


def test_a_form_that_is_shown_again_has_the_value_masked(provost, mocks, canary):
    def show_again(request):
        (value,) = urllib.parse.parse_qs(request.body.decode())["password"]
        return Response(f'<input value="{html.escape(value)}">'.encode())

    server, value = mocks.https(show_again), awkward(canary)
    mocks.configure(provost)
    with Sandbox(provost, *grant_password(provost, value)) as box:
        shown = box.curl(server.url(), "--data password=$PW")
    assert shown == '<input value="' + "*" * len(html.escape(value).encode()) + '">'


def test_a_held_request_gets_the_value_and_its_approver_does_not(provost, mocks, canary):
    server = mocks.https(lambda request: Response(bytes(request.body)))
    route = http_route("POST", server.url("/close"))
    route["request"]["form"] = {"password": "{password}"}
    close = {"risk": "high", "input": {"properties": {"password": {"type": "string"}}}}
    close |= dict.fromkeys(["idempotency", "status", "compensation", "unrecoverable"], "none")
    mocks.configure(provost, capabilities={"close": close | {"routes": [route]}})
    script = f"{CURL} --data password=$PW {server.url('/close')}"
    with provost.start("run", *grant_password(provost, canary), "--", "sh", "-c", script) as run:
        approval = pending(provost)
        assert approval["proposal"]["action"]["request"]["body"].startswith("password=provost_")
        assert server.requests == []
        approve(provost, approval)
        assert run.communicate()[0].decode() == "password=" + "*" * len(canary)
    assert server.requests[0].body.decode() == f"password={canary}"
    assert op(provost, "wait", approval)["exit"] == 0
    assert files_holding(provost, canary) == []


def sealed(key_file, value, context):
    """As version 1 of the format has it."""
    sodium, size = ctypes.CDLL(ctypes.util.find_library("sodium")), ctypes.c_uint64
    master, nonce = base64.b64decode(key_file.read_text().removeprefix("v1:")), os.urandom(24)
    key, cipher = ctypes.create_string_buffer(32), ctypes.create_string_buffer(len(value) + 16)
    sodium.crypto_kdf_derive_from_key(key, size(32), size(1), b"provost1", master)
    sodium.crypto_aead_xchacha20poly1305_ietf_encrypt(
        cipher, None, value, size(len(value)), context, size(len(context)), None, nonce, key
    )
    return "v1:" + base64.b64encode(nonce + cipher.raw).decode()


def test_a_stored_secret_whose_record_has_no_fields_opens_and_stays_out_of_bodies(
    provost, mocks, canary
):
    server = mocks.https()
    mocks.configure(provost)
    set_secret(provost, "PW", "to be replaced", "--host", "api.test")
    provost.kill_daemon()
    with contextlib.closing(sqlite3.connect(provost.home / "provost.db")) as database, database:
        (record,) = database.execute("SELECT record FROM secrets").fetchone()
        record = record.replace(',"fields":[]', "")
        assert "fields" not in record
        context = f"default\0PW\0{record}".encode()
        value = sealed(provost.home / "keys/sealing.key", canary.encode(), context)
        database.execute("UPDATE secrets SET record = ?, sealed_value = ?", (record, value))
    with Sandbox(provost, "--secret", "PW", *allow("api.test:*")) as box:
        assert box.reaches(server.url(), '-H "X-Api-Key: $PW" -d password=$PW')
    assert server.requests[0].headers["x-api-key"] == canary
    assert server.requests[0].body.startswith(b"password=provost_")


def test_a_field_must_be_a_name(provost, canary):
    words = ["secret", "set", "PW", "--host", "api.test", "--field"]
    refused = provost.cli(*words, "password=hunter2", input=canary.encode())
    assert refused.returncode == 125 and b"must be a name alone" in refused.stderr
    assert b"hunter2" not in refused.stderr
    assert provost.json(*words, "user[password]", input=canary.encode())["fields"] == [
        "user[password]"
    ]
