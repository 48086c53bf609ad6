"""TLS is ended only where a secret or an HTTP rule needs it, and HTTP then passes unaltered."""

import hashlib
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import grpc
import pytest
import websockets
from cryptography import x509

from driver import PATIENCE
from mocks.certificates import Authority
from mocks.services import basic
from mocks.web import Response
from sandbox import (
    BEARER,
    CURL,
    INSIDE,
    Sandbox,
    allow,
    grant_token,
    http_request,
    install,
    python_packages,
    set_secret,
)

VERSIONS = ["--http1.1", "--http2"]


def test_tls_is_intercepted_only_for_a_secret_or_an_http_rule(anyone, mocks, canary):
    server = mocks.https()
    mocks.configure(anyone)
    set_secret(anyone, "USED", canary, "--host", "api.test")
    set_secret(anyone, "UNUSED", canary[::-1], "--host", "other.test")
    rules = [server.at(), server.at("other.test"), f"GET {server.at('git.test')}"]
    names = ["api.test", "other.test", "git.test"]
    with Sandbox(anyone, "--secret", "USED", *allow(*rules)) as box:
        streams = {name: box.connect(name, server.port, name) for name in names}
        shown = {name: stream.certificate() for name, stream in streams.items()}
        for name, stream in streams.items():
            assert stream.ask(http_request(server.at(name))).endswith(b"hello\n")
    assert [name for name in names if shown[name] == mocks.certificate.der] == ["other.test"]
    intercepted = {event["host"] for event in box.record["network_events"] if event["intercepted"]}
    assert intercepted == {"api.test", "git.test"}

    made = x509.load_der_x509_certificate(shown["api.test"])
    alternative_names = made.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    assert alternative_names.value.get_values_for_type(x509.DNSName) == ["api.test"]
    assert made.not_valid_before_utc < datetime.now(UTC) - timedelta(minutes=5)


def test_the_sandbox_gets_the_authoritys_certificate_and_not_its_key(provost, mocks):
    mocks.configure(provost)
    with Sandbox(provost, *allow("api.test/**")) as box:
        files = box.output("find /run/provost -type f -exec cat {} +")
    assert "BEGIN CERTIFICATE" in files
    assert "PRIVATE KEY" not in files


def test_an_upstream_with_a_bad_certificate_gets_no_request(provost, mocks, canary):
    bad = {
        "untrusted": Authority(mocks.folder).issue(["api.test"]),
        "expired": mocks.authority.issue(["api.test"], days_left=-1),
        "wrong name": mocks.authority.issue(["other.test"]),
    }
    servers = {fault: mocks.https(certificate=certificate) for fault, certificate in bad.items()}
    good = mocks.https()
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        for version in VERSIONS:
            assert box.reaches(good.url(), f"{version} {BEARER}")
            for fault, server in servers.items():
                assert not box.reaches(server.url(), f"--insecure {version} {BEARER}"), fault
    for fault, server in servers.items():
        assert server.connections, fault
        assert server.received == b"", fault
        events = [event for event in box.record["network_events"] if event["port"] == server.port]
        assert any("certificate" in event["reason"] for event in events), fault


def test_a_client_that_prefers_http2_reaches_a_server_without_it(provost, mocks, canary):
    servers = [mocks.https(protocols=["http/1.1"]), mocks.https(protocols=[])]
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        for server in servers:
            assert box.curl(server.url(), f"--http2 {BEARER}") == "hello\n"
            assert server.requests[0].headers["authorization"] == f"Bearer {canary}"


def test_the_server_gets_exactly_the_clients_bytes_but_for_the_credential(anyone, mocks, canary):
    server = mocks.https()
    mocks.configure(anyone)

    def conversation(token):
        odd = ["x-ODD-case:  two  spaces", "X-Twice: 1", "X-Empty:", "X-Twice: 2", "X-Latin: \xe9"]
        first = http_request(
            server.at(),
            "/a%2fb/../c;d?e=%7e&f=+&&g",
            *odd,
            f"authorization: Bearer {token}",
            "Accept-Encoding: gzip, br",
            "Content-Length: 4",
            method="PUT",
            body="\0\r\n\xff",
            is_last=False,
        )
        chunks = "3\r\nabc\r\nA\r\n0123456789\r\n0\r\n\r\n"
        headers = [f"Authorization: {basic('me', token)}", "Transfer-Encoding: chunked"]
        return first + http_request(server.at(), "/", *headers, method="POST", body=chunks)

    with Sandbox(anyone, *grant_token(anyone, canary)) as box:
        replies = box.ask(server, conversation(box.output("printf %s $TOKEN")))
    assert server.received == conversation(canary)
    assert replies.count(b"hello\n") == 2


def test_the_client_gets_exactly_the_servers_bytes(provost, mocks, canary):
    reply = (
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
        b"HTTP/1.1 299 Quite Fine\r\nx-ODD:  a  b\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"
        b"Content-Length: 4\r\nConnection: close\r\n\r\n\0\r\n\xff"
    )

    def answer(connection):
        while b"\r\n\r\n" not in connection.received and connection.receive():
            pass
        connection.send(reply)

    server = mocks.tcp(answer, tls=mocks.certificate.server_context(["http/1.1"]))
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        assert box.ask(server, http_request(server.at())) == reply


@pytest.mark.parametrize("version", VERSIONS)
def test_server_sent_events_arrive_one_by_one(provost, mocks, canary, version):
    acknowledged = threading.Semaphore(0)

    def events():
        for number in range(3):
            yield f"data: {number}\n\n".encode()
            if not acknowledged.acquire(timeout=PATIENCE):
                return

    def respond(request):
        if request.target == "/events":
            return Response(events(), headers={"content-type": "text/event-stream"})
        acknowledged.release()
        return Response()

    server = mocks.https(respond)
    mocks.configure(provost)
    # The server sends the next event only when the client has said that it has the last one.
    script = f"""{CURL} {version} {BEARER} --no-buffer {server.url("/events")} |
        while read -r line && read -r _; do echo "$line"; {CURL} {server.url("/seen")}; done"""
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        assert box.output(script) == "data: 0\ndata: 1\ndata: 2\n"


def test_a_websocket_is_authenticated_and_talks_both_ways(provost, mocks, canary):
    authorizations = []

    def talk(peer):
        authorizations.append(peer.request.headers["Authorization"])
        for message in peer:
            peer.send(message.upper())

    url = mocks.websocket(talk)
    mocks.configure(provost)
    install(provost, "websocket_client.py")
    long = "x" * 70_000
    with Sandbox(provost, *grant_token(provost, canary), *python_packages(websockets)) as box:
        printed = box.output(f"python3 websocket_client.py {url} one two {long}")
    assert printed.split() == ["ONE", "TWO", long.upper(), "1000"]
    assert authorizations == [f"Bearer {canary}"]


def test_grpc_works_unary_and_streaming_to_a_host_with_a_secret(provost, mocks, canary):
    identity = [mocks.certificate.file, mocks.certificate.key_file]
    argv = [sys.executable, INSIDE / "grpc_peer.py", "serve", *identity, canary]
    server = mocks.enter_context(provost.spawn(argv, stdin=subprocess.PIPE, stderr=None))
    port = int(server.stdout.readline())
    mocks.configure(provost)
    install(provost, "grpc_peer.py")
    with Sandbox(provost, *grant_token(provost, canary), *python_packages(grpc)) as box:
        printed = box.output(f"python3 grpc_peer.py call api.test:{port}")
    unary = f"UNARY {'*' * len(canary)}"
    assert printed.splitlines() == [unary, "ONE", "TWO", "THREE", "[] OK", "UNAUTHENTICATED"]


@pytest.mark.parametrize("way", ["tunnelled", "by_rule", "by_secret"])
def test_large_downloads_and_uploads_arrive_intact(provost, mocks, canary, way):
    content = os.urandom(24_000_000)
    digest = hashlib.sha256(content).hexdigest()

    def respond(request):
        if request.method == "GET":
            return Response(content)
        return Response(hashlib.sha256(request.body).hexdigest().encode())

    server = mocks.https(respond)
    mocks.configure(provost)
    flags = {
        "tunnelled": allow(server.at()),
        "by_rule": allow(f"{server.at()}/**"),
        "by_secret": grant_token(provost, canary),
    }
    with Sandbox(provost, *flags[way]) as box:
        for version in VERSIONS:
            curl = f"{CURL} {version} {server.url('/file')}"
            assert box.output(f"{curl} | tee /tmp/file | sha256sum").split()[0] == digest
            assert box.output(f"{curl} --upload-file /tmp/file") == digest
            assert box.output(f"cat /tmp/file | {curl} --upload-file -") == digest


def test_a_reply_that_is_cut_short_is_an_error_for_the_client(provost, mocks, canary):
    def half():
        yield b"the first half"
        raise ConnectionAbortedError

    server = mocks.https(lambda _request: Response(half()))
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        for version in VERSIONS:
            done = box.sh(f"{CURL} {version} {server.url()}")
            assert done.returncode not in (0, 28), done
    assert len(server.requests) == 2


@pytest.mark.parametrize("has_last_alert", [True, False])
def test_a_tls_stream_that_is_dropped_still_looks_dropped(provost, mocks, has_last_alert):
    def serve(connection):
        connection.receive()
        connection.send(b"HTTP/1.1 200 OK\r\n\r\nall or half")
        if has_last_alert:
            connection.stream.unwrap()

    server = mocks.tcp(serve, tls=mocks.certificate.server_context([]))
    mocks.configure(provost)
    script = f"""printf 'GET / HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n' |
        openssl s_client -quiet -connect {server.at()}"""
    done = provost.sh(script, *allow(f"{server.at()}/**"))
    assert done.stdout.endswith(b"all or half")
    assert (b"unexpected eof" not in done.stderr) == has_last_alert
