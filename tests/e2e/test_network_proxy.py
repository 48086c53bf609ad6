"""With an upstream proxy, the gateway sends through it what it does not know to be local."""

import contextlib
import socket
import threading

import pytest

from mocks.private_network import PRIVATE_ADDRESS
from mocks.services import basic
from mocks.tcp import echo
from sandbox import BEARER, Sandbox, allow, set_secret

pytestmark = pytest.mark.needs_root

# The resolver does not know it.
REMOTE = "remote.test"


def copy(source, sink):
    with contextlib.suppress(OSError):
        for data in iter(lambda: source.recv(1 << 16), b""):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Proxy:
    """To it, every name is 127.0.0.1. Like Squid, it does not CONNECT to port 80."""

    def __init__(self, mocks):
        self.server = mocks.tcp(self.serve)
        self.lines = []

    def url(self, password="p%40ss"):
        return f"http://corp:{password}@127.0.0.1:{self.server.port}"

    def serve(self, connection):
        while b"\r\n\r\n" not in connection.received:
            if not connection.receive():
                return
        head = connection.received.decode()
        method, target, _ = head.split(maxsplit=2)
        self.lines.append(f"{method} {target}")
        if f"\r\nProxy-Authorization: {basic('corp', 'p@ss')}\r\n" not in head:
            connection.send(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
        elif method != "CONNECT":
            connection.send(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied")
        elif target.endswith(":80"):
            connection.send(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        else:
            with socket.create_connection(("127.0.0.1", int(target.split(":")[1]))) as upstream:
                connection.send(b"HTTP/1.1 200 Connected\r\n\r\n")
                threading.Thread(
                    target=copy, args=[connection.stream, upstream], daemon=True
                ).start()
                copy(upstream, connection.stream)


@pytest.fixture
def proxy(provost, mocks, resolver):
    proxy = Proxy(mocks)
    mocks.configure(provost, {"upstream_proxy": proxy.url()})
    return proxy


def test_a_host_known_only_to_the_proxy_is_reached_in_every_way(provost, mocks, proxy, canary):
    certificate = mocks.authority.issue([REMOTE])
    tunnelled, intercepted = (mocks.https(certificate=certificate) for _ in range(2))
    talker = mocks.tcp(lambda connection: connection.send(b"first\n"))
    set_secret(provost, "TOKEN", canary, "--host", intercepted.at(REMOTE))
    with Sandbox(provost, "--secret", "TOKEN", *allow(f"{REMOTE}:*")) as box:
        assert box.reaches(tunnelled.url("/", REMOTE))
        assert box.reaches(intercepted.url("/", REMOTE), BEARER)
        assert box.connect(REMOTE, talker.port).receive() == b"first\n"
        assert "p%40ss" not in box.output("env")
    assert proxy.lines == [
        f"CONNECT {each.at(REMOTE)}" for each in (tunnelled, intercepted, talker)
    ]
    assert intercepted.requests[0].headers["authorization"] == f"Bearer {canary}"
    assert "proxy-authorization" not in intercepted.requests[0].headers


def test_plain_http_on_port_80_goes_to_the_proxy_in_absolute_form(provost, proxy):
    with Sandbox(provost, *allow(REMOTE, "GET limited.test/pub/**")) as box:
        assert box.curl(f"http://{REMOTE}/a?b=c") == "proxied"
        assert box.curl("http://limited.test/pub/a") == "proxied"
        assert box.status("http://limited.test/private") == 403
        # The proxy would go wherever the request line says.
        assert not box.reaches(f"http://{REMOTE}/", "--request-target http://denied.test/")
        assert not box.reaches(f"http://{REMOTE}/", "--header 'Host: denied.test'")
    assert proxy.lines == [f"GET http://{REMOTE}/a?b=c", "GET http://limited.test/pub/a"]


def test_the_proxy_is_out_of_reach_under_any_name(provost, mocks, resolver):
    proxy, neighbour = mocks.tcp(echo, address="0.0.0.0"), mocks.tcp(echo, address="0.0.0.0")
    resolver.addresses = {"proxy.test": [PRIVATE_ADDRESS]}
    mocks.configure(provost, {"upstream_proxy": f"http://{proxy.at('proxy.test')}"})
    with Sandbox(provost, *allow(f"{PRIVATE_ADDRESS}:*")) as box:
        assert box.echoes(PRIVATE_ADDRESS, neighbour.port)
        assert not box.echoes(PRIVATE_ADDRESS, proxy.port)
    assert (box.blocked, proxy.connections) == ({(PRIVATE_ADDRESS, proxy.port): "protected"}, [])


def test_the_proxy_hears_of_nothing_that_is_denied_or_local(provost, mocks, proxy):
    server = mocks.tcp(echo, address="0.0.0.0")
    mocks.configure(provost, {"upstream_proxy": proxy.url(), "protected": ["guarded.test"]})
    with Sandbox(provost, *allow("api.test:*", f"{PRIVATE_ADDRESS}:*", "guarded.test:*")) as box:
        assert box.echoes("api.test", server.port)
        assert box.echoes(PRIVATE_ADDRESS, server.port)
        assert not box.echoes(REMOTE, server.port)
        assert not box.echoes("guarded.test", server.port)
    assert proxy.server.connections == []


def test_a_refusal_by_the_proxy_is_in_the_record_and_its_password_is_not(provost, mocks, proxy):
    server = mocks.tcp(echo)
    mocks.configure(provost, {"upstream_proxy": proxy.url("outdated")})
    with Sandbox(provost, *allow(f"{REMOTE}:*")) as box:
        assert not box.echoes(REMOTE, server.port)
    (event,) = box.record["network_events"]
    assert "407" in event["reason"]
    assert "outdated" not in f"{box.record} {box.remarks} {provost.audit_records()}"
    assert b"outdated" not in provost.output("policy", "history", "--json")
