"""A value that a server sends back is masked before the sandbox sees it."""

import base64
import gzip
import json
import threading
import urllib.parse
import zlib

import brotli
import pytest
import websockets
import zstandard

from driver import PATIENCE
from mocks.services import basic
from mocks.tcp import echo
from mocks.web import Response
from sandbox import BEARER, CURL, Sandbox, grant_token, http_request, install, python_packages

VERSIONS = ["--http1.1", "--http2"]
CODINGS = {
    "identity": bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstandard.compress,
}


def masked(text):
    return "*" * len(text)


def with_start_masked(text, value):
    """Up to three bytes of a value that end a piece are passed on, lest a client wait for them."""
    for size in (3, 2, 1):
        text = text.replace(value[:size] + masked(value[size:]), masked(value))
    return text


def in_pieces(data, size):
    return (data[start : start + size] for start in range(0, len(data), size))


def test_an_echo_in_a_header_or_a_body_is_masked_in_every_coding(anyone, mocks, canary):
    # Enough for each coding to compress, so that the value is not there in the clear.
    padding = "canary " * 500

    def respond(request):
        _, coding, framing = request.target.split("/")
        seen = request.headers["authorization"]
        body = CODINGS[coding](f"{padding}<{seen}>{padding}".encode())
        headers = {"x-seen": seen, "content-encoding": coding}
        return Response(body if framing == "whole" else in_pieces(body, 7), headers=headers)

    server = mocks.https(respond)
    mocks.configure(anyone)
    seen = f"Bearer {masked(canary)}"
    with Sandbox(anyone, *grant_token(anyone, canary)) as box:
        for version in VERSIONS:
            for path in (f"/{coding}/{way}" for coding in CODINGS for way in ("whole", "split")):
                reply = box.output(f"{CURL} {version} {BEARER} -i --compressed {server.url(path)}")
                head, _, body = with_start_masked(reply, canary).partition("\r\n\r\n")
                assert f"x-seen: {seen}" in head, (version, path)
                assert body == f"{padding}<{seen}>{padding}", (version, path)


def test_a_compressed_echo_that_the_client_did_not_ask_for_is_masked(provost, mocks, canary):
    body = gzip.compress(canary.encode() * 9)
    server = mocks.https(lambda _request: Response(body, headers={"content-encoding": "gzip"}))
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        for version in VERSIONS:
            script = f"{CURL} {version} {BEARER} {server.url()} | gzip --decompress --force"
            assert box.output(script) == masked(canary) * 9


def test_a_reply_that_cannot_be_searched_is_withheld(provost, mocks, canary):
    replies = {
        "/unknown": (canary[::-1].encode(), "backwards"),
        "/twice": (gzip.compress(gzip.compress(canary.encode() * 9)), "gzip, gzip"),
    }

    def respond(request):
        body, coding = replies[request.target]
        return Response(body, headers={"content-encoding": coding})

    server = mocks.https(respond)
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        for version in VERSIONS:
            assert canary[::-1] not in box.curl(server.url("/unknown"), f"{version} {BEARER}")
            twice = f"{CURL} {version} {BEARER} {server.url('/twice')} | gzip -df | gzip -df"
            assert canary.encode() not in box.sh(twice).stdout
    assert len(server.requests) == 4


@pytest.mark.parametrize("version", VERSIONS)
def test_an_echo_is_masked_when_its_halves_arrive_apart(provost, mocks, canary, version):
    first_half_is_in = threading.Event()

    def halves():
        yield f"start\n{canary[:20]}".encode()
        first_half_is_in.wait(PATIENCE)
        yield f"{canary[20:]}\n".encode()

    def respond(request):
        if request.target == "/echo":
            return Response(halves())
        first_half_is_in.set()
        return Response()

    server = mocks.https(respond)
    mocks.configure(provost)
    script = f"""{CURL} {version} {BEARER} --no-buffer {server.url("/echo")} |
        (read -r _; {CURL} {server.url("/next")}; cat)"""
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        assert box.output(script) == masked(canary) + "\n"


def test_an_echo_is_masked_in_base64_url_and_json_forms(provost, mocks, canary):
    value = f'{canary}"/ +{canary[::-1]}'
    users = ["a", "ab", "abc"]
    forms = {
        "url": urllib.parse.quote(value, safe=""),
        "json": json.dumps(value)[1:-1],
        "base64": base64.b64encode(value.encode()).decode(),
    }

    def respond(request):
        text = forms.get(request.target[1:]) or request.headers["authorization"]
        return Response(f"{{<{text}>}}".encode(), headers={"x-seen": text})

    def assert_masked(reply, text):
        assert reply.endswith(">}")
        assert reply.count("*" * len(canary)) >= 2
        assert not any(piece in reply for piece in in_pieces(text[12:-12], 12) if len(piece) == 12)

    server = mocks.https(respond)
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, value)) as box:
        for version in VERSIONS:
            for form, text in forms.items():
                assert_masked(box.curl(server.url(f"/{form}"), f"{version} -i {BEARER}"), text)
            for user in users:
                reply = box.curl(server.url(), f"{version} -i --user {user}:$TOKEN")
                assert_masked(reply, basic(user, value))


def test_a_value_that_the_server_kept_is_masked_on_a_later_connection(provost, mocks, canary):
    server = mocks.https(lambda _request: Response(canary.encode()))
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        for version in VERSIONS:
            assert box.curl(server.url(), version) == masked(canary)


def test_an_echo_is_masked_in_the_status_line_and_in_trailers(provost, mocks, canary):
    def answer(connection):
        while b"\r\n\r\n" not in connection.received and connection.receive():
            pass
        connection.send(
            f"HTTP/1.1 401 Not {canary}\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
            f"2;note={canary}\r\nno\r\n0\r\nX-Seen: {canary}\r\n\r\n".encode()
        )

    server = mocks.tcp(answer, tls=mocks.certificate.server_context(["http/1.1"]))
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        reply = box.ask(server, http_request(server.at())).decode()
    assert reply.startswith(f"HTTP/1.1 401 Not {masked(canary)}\r\n")
    assert canary not in reply


def test_an_echo_over_a_websocket_is_masked(provost, mocks, canary):
    def talk(peer):
        seen = peer.request.headers["Authorization"]
        answers = {"text": seen, "binary": seen.encode(), "fragments": in_pieces(seen, 5)}
        for message in peer:
            peer.send(answers[message])

    url = mocks.websocket(talk)
    mocks.configure(provost)
    install(provost, "websocket_client.py")
    with Sandbox(provost, *grant_token(provost, canary), *python_packages(websockets)) as box:
        printed = box.output(f"python3 websocket_client.py {url} text binary fragments")
    assert with_start_masked(printed, canary).splitlines() == [f"Bearer {masked(canary)}"] * 3 + [
        "1000"
    ]


def test_another_protocol_to_a_secrets_host_gets_no_value_and_is_masked(provost, mocks, canary):
    def tell(connection):
        connection.receive()
        connection.send(f"{canary}\n".encode())
        echo(connection)

    server = mocks.tcp(tell, tls=mocks.certificate.server_context([]))
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        login = b"\0AUTH " + box.output("echo $TOKEN").encode()
        reply = box.exchange("api.test", server.port, login, "api.test", until=b"\n")
    assert (server.received, reply.decode()) == (login, masked(canary) + "\n")


def test_a_short_password_is_masked_within_basic_and_other_secrets_alter_nothing(provost, mocks):
    server = mocks.https(
        lambda request: Response(f"{request.headers['authorization']} redis".encode())
    )
    mocks.configure(provost)
    provost.output("secret", "set", "OTHER", "--host", "other.test", input=b"redis")
    with Sandbox(provost, *grant_token(provost, "p4sswd")) as box:
        reply = box.curl(server.url(), '--user "git:$TOKEN"')
    assert server.requests[0].headers["authorization"] == basic("git", "p4sswd")
    assert reply == f"Basic {'*' * 16} redis"
