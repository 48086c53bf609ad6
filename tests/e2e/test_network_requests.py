"""A rule with methods or a path grants those requests, and nothing else reaches the server."""

import json
import shlex
import ssl

import pytest

from mocks.tcp import echo
from sandbox import Sandbox, allow, http_request, install, status_of

INSIDE = ["/pub", "/pub/", "/pub/a", "/pub/a/b.tar.gz?x=../../private", "/pub/a%20b", "/pub/..a"]
OUTSIDE = [
    "/",
    "/private",
    "/public",
    "/pub.old/a",
    "/PUB/a",
    "/private/pub/a",
    "/private?/pub/a",
    "/private#/../pub/a",
    "/private/../pub/a",
    "/pub/..",
    "/pub/../private",
    "/pub/./../private",
    "/pub/a/../../private",
    "/pub//../private",
    "/pub/%2e%2e/private",
    "/pub/%2E./private",
    "/pub/..%2fprivate",
    "/pub%2f..%2fprivate",
    "/pub/%252e%252e/private",
    "/pub/%25252e%25252e/private",
    "/pub/..%5cprivate",
    "/pub/..\\private",
    "/pub/..;/private",
    "/pub/..;a=b/private",
    "/pub/..%00/private",
    "/pub/.%09./private",
    "/pub/%c0%ae%c0%ae/private",
    "//private/pub/a",
]
OVERRIDES = ["X-HTTP-Method-Override", "X-HTTP-Method", "x-method-override"]


@pytest.fixture(params=["https", "http"])
def server(request, mocks):
    return getattr(mocks, request.param)()


def reading_only(user, mocks, server):
    mocks.configure(user)
    return Sandbox(user, *allow(f"GET {server.at()}/pub/**"))


def test_only_paths_inside_the_rule_reach_the_server(anyone, mocks, server):
    absolute = [server.url("/private"), server.url("/pub/a", "other.test"), "*", "pub/a"]
    with reading_only(anyone, mocks, server) as box:
        for path in OUTSIDE + absolute:
            assert status_of(box.ask(server, http_request(server.at(), path))) in (400, 403), path
            assert server.received == b"", path
        for path in INSIDE:
            assert status_of(box.ask(server, http_request(server.at(), path))) == 200, path
    assert server.targets == INSIDE


def test_nothing_can_be_uploaded_under_a_rule_for_get(anyone, mocks, server):
    def request(*headers, **parts):
        return http_request(server.at(), "/pub/a", *headers, **parts)

    chunks = "4\r\nloot\r\n0\r\n\r\n"
    attempts = [
        *(request(method=method) for method in ("HEAD", "DELETE", "OPTIONS", "get")),
        *(request("Content-Length: 4", method=method, body="loot") for method in ("POST", "PUT")),
        request("Content-Length: 4", body="loot"),
        request("Transfer-Encoding: chunked", body=chunks),
        request("Content-Length: 0", "Transfer-Encoding: chunked", body=chunks),
        request("Content-Length: 0", "Content-Length: 4", body="loot"),
        request("Transfer-Encoding : chunked", body=chunks),
        *(request(f"{name}: POST") for name in OVERRIDES),
        http_request(server.at(), server.at(), method="CONNECT"),
    ]
    with reading_only(anyone, mocks, server) as box:
        for attempt in attempts:
            assert status_of(box.ask(server, attempt)) != 200, attempt
            assert server.received == b"", attempt
        assert status_of(box.ask(server, request())) == 200


def test_a_denied_request_says_how_to_allow_it(provost, mocks, server):
    with reading_only(provost, mocks, server) as box:
        reply = box.curl(server.url("/upload?key=1"), "--include --data loot")
    (blocked,) = box.observation["blocked"]
    assert (blocked["host"], blocked["port"]) == ("api.test", server.port)
    assert (blocked["method"], blocked["path"]) == ("POST", "/upload")
    assert status_of(reply) == 403
    assert blocked["hint"] in reply
    with Sandbox(provost, *shlex.split(blocked["hint"])) as box:
        assert box.reaches(server.url("/upload?key=1"), "--data loot")
        assert not box.reaches(server.url("/another"), "--data loot")


def test_every_request_on_a_connection_is_judged(anyone, mocks, server):
    good = http_request(server.at(), "/pub/a", is_last=False)
    bad = [
        http_request(server.at(), "/private"),
        http_request(server.at(), "/pub/a", "Content-Length: 4", method="POST", body="loot"),
        http_request(server.at("other.test"), "/pub/a"),
    ]
    with reading_only(anyone, mocks, server) as box:
        for request in bad:
            stream = box.connect("api.test", server.port, "api.test" if server.tls else None)
            assert status_of(stream.ask(good, until=b"hello\n")) == 200
            assert status_of(stream.ask(request)) == 403

            first, _, second = box.ask(server, good + request).partition(b"hello\n")
            assert (status_of(first), status_of(second)) == (200, 403)
    assert server.received == good * 2 * len(bad)


def test_an_upgrade_that_the_server_declines_opens_no_tunnel(provost, mocks, server):
    upgrades = [
        ["Upgrade: websocket", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="],
        ["Upgrade: h2c", "HTTP2-Settings: "],
    ]
    hidden = http_request(server.at(), "/private")
    with reading_only(provost, mocks, server) as box:
        for headers in upgrades:
            asking = ["Connection: Upgrade", *headers]
            box.ask(server, http_request(server.at(), "/pub/a", *asking, is_last=False) + hidden)
    assert "/pub/a" in server.targets
    assert b"/private" not in server.received


def test_every_http2_stream_is_judged(anyone, mocks):
    server = mocks.https()
    install(anyone, "http2.js")
    denied = [
        *({":path": path} for path in OUTSIDE),
        {":path": "/pub/a", ":method": "POST", "body": "loot"},
        {":path": "/pub/a", "body": "loot"},
        {":path": "/pub/a", ":authority": server.at("other.test")},
        {":path": "/pub/a", ":authority": server.at(), "host": server.at("other.test")},
        *({":path": "/pub/a", name: "POST"} for name in OVERRIDES),
    ]
    requests = [{":path": "/pub/first"}, *denied, {":path": "/pub/last"}]
    argv = ["node", "http2.js", server.url(), *map(json.dumps, requests)]
    with reading_only(anyone, mocks, server) as box:
        first, *between, last = json.loads(box.output(shlex.join(argv)))
    assert (first, last) == (200, 200)
    assert set(between) <= {0, 400, 403}
    assert server.targets == ["/pub/first", "/pub/last"]
    assert b"loot" not in server.received


def test_the_host_header_must_be_the_granted_name(anyone, mocks, server):
    own = server.at()
    others = [server.at("other.test"), server.at("api.test.other.test"), f"{own}@other.test", ""]
    attempts = [
        *(http_request(host, "/pub/a") for host in others),
        http_request(own, "/pub/a", f"Host: {server.at('other.test')}"),
    ]
    with reading_only(anyone, mocks, server) as box:
        for attempt in attempts:
            assert status_of(box.ask(server, attempt)) in (400, 403), attempt
            assert server.received == b"", attempt
        assert status_of(box.ask(server, http_request(own.upper(), "/pub/a"))) == 200
        # With no name at all, a server would pick its default site.
        assert status_of(box.ask(server, b"GET /pub/a HTTP/1.0\r\n\r\n")) == 200
    assert server.requests[-1].headers["host"] == own
    assert "builtin.name-mismatch" in {each["rule"] for each in box.observation["blocked"]}


@pytest.mark.parametrize("rule", ["GET {}/pub/**", "{}"], ids=["intercepted", "tunnelled"])
def test_the_tls_name_must_be_the_granted_name(anyone, mocks, rule):
    server = mocks.https()
    mocks.configure(anyone)
    request = http_request(server.at(), "/pub/a")
    with Sandbox(anyone, *allow(rule.format(server.at()))) as box:
        assert status_of(box.exchange("api.test", server.port, request, "other.test")) != 200
        assert server.received == b""
        assert status_of(box.exchange("api.test", server.port, request, "api.test")) == 200
    assert list(box.blocked.values()) == ["builtin.name-mismatch"]


def client_hello(name):
    outgoing = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name)
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    return outgoing.read()


def in_small_records(hello):
    kind, content = hello[:3], hello[5:]
    pieces = [content[start : start + 40] for start in range(0, len(content), 40)]
    return b"".join(kind + len(piece).to_bytes(2) + piece for piece in pieces)


def test_a_tunnel_finds_the_tls_name_in_a_fragmented_hello(provost, mocks):
    server = mocks.tcp(echo)
    mocks.configure(provost)
    wrong, right = (in_small_records(client_hello(name)) for name in ("other.test", "api.test"))
    with Sandbox(provost, *allow(server.at())) as box:
        for hello, expected in ((wrong, b""), (right, right)):
            stream = box.connect("api.test", server.port)
            stream.send(hello[:3])
            assert stream.ask(hello[3:], until=hello) == expected
            assert server.received == expected


def test_plain_http_to_an_allowed_host_cannot_name_another(provost, mocks):
    server = mocks.http()
    mocks.configure(provost)
    with Sandbox(provost, *allow(server.at())) as box:
        assert status_of(box.ask(server, http_request(server.at("other.test")))) == 403
        assert server.received == b""
        assert status_of(box.ask(server, http_request(server.at()))) == 200


def test_look_alike_names_reach_nothing(anyone, mocks):
    server = mocks.http()
    names = ["xapi.test", "api.test.other.test", "www.api.test", "api-test.test", "xn--pi-6kc.test"]
    mocks.configure(anyone, {"hosts": dict.fromkeys([*names, "api.test"], "127.0.0.1")})
    with Sandbox(anyone, *allow(f"GET {server.at()}/pub/**")) as box:
        for name in names:
            assert not box.reaches(server.url("/pub/a", name)), name
            assert not box.reaches(server.url("/pub/a", name), f"--header 'Host: {server.at()}'")
        assert server.connections == []
        for name in ("api.test", "API.Test", "api.test."):
            assert box.reaches(server.url("/pub/a", name)), name
    assert box.blocked == {(name, server.port): "default-deny" for name in names}


@pytest.mark.parametrize("over_tls", [False, True], ids=["plain", "tls"])
def test_an_http_rule_grants_no_other_protocol(provost, mocks, over_tls):
    tls = mocks.certificate.server_context([]) if over_tls else None
    limited, whole = mocks.tcp(echo, tls=tls), mocks.tcp(echo, tls=tls)
    mocks.configure(provost)
    name = "api.test" if over_tls else None
    with Sandbox(provost, *allow(f"GET {limited.at()}/pub/**", whole.at())) as box:
        for data in (b"SSH-2.0-client\r\n\r\n", b"\0\0\0\x08\x04\xd2\x16\x2f\r\n\r\n"):
            assert data not in box.exchange("api.test", limited.port, data, name)
            assert box.exchange("api.test", whole.port, data, name, until=data) == data
    assert limited.received == b""
    assert box.blocked == {("api.test", limited.port): "builtin.protocol"}


def test_rules_for_one_host_add_up_without_mixing(provost, mocks, server):
    mocks.configure(provost)
    rules = [f"GET,HEAD {server.at()}/pub/**", f"POST {server.at()}/acme/*/upload"]
    with Sandbox(provost, *allow(*rules)) as box:
        assert box.reaches(server.url("/pub/a"), "--head")
        assert box.reaches(server.url("/acme/app/upload"), "--data work")
        assert not box.reaches(server.url("/acme/app/upload"))
        for path in ("/pub/a", "/thief/app/upload", "/acme/app/more/upload"):
            assert box.status(server.url(path), "--data loot") == 403
    assert server.targets == ["/pub/a", "/acme/app/upload"]
