"""The bandwidth and the transfer limit count both directions of all connections together."""

import time

import pytest

from mocks.web import Response
from sandbox import CURL, Sandbox, allow

MEBIBYTE = 1 << 20
WAYS = pytest.mark.parametrize("path", ["", "/**"], ids=["tunnelled", "intercepted"])


@pytest.fixture
def server(provost, mocks):
    """It sends as many bytes as the path says."""
    mocks.configure(provost)
    return mocks.https(lambda request: Response(bytes(int(request.target[1:]))))


def upload(size, server):
    return f"head -c {size} /dev/zero | {CURL} --data-binary @- {server.url('/0')}"


def download(size, server):
    return f"{CURL} {server.url(f'/{size}')}"


@WAYS
def test_the_bandwidth_is_shared_by_all_connections(provost, server, path):
    fetch = f"{download(MEBIBYTE, server)} | wc -c"
    with Sandbox(provost, *allow(server.at() + path), "--bandwidth", "1M") as box:
        started = time.monotonic()
        printed = box.output(f"{fetch} & {fetch} & {upload(MEBIBYTE, server)}; wait")
        # Three seconds' worth, of which one may go as a burst.
        assert time.monotonic() - started > 1.9
    assert printed.split() == [str(MEBIBYTE)] * 2
    assert max(len(request.body) for request in server.requests) == MEBIBYTE


@WAYS
def test_downloads_stop_at_the_transfer_limit(provost, server, path):
    with Sandbox(provost, *allow(server.at() + path), "--max-transfer", "1M") as box:
        assert box.output(f"{download(600_000, server)} | wc -c") == "600000\n"
        cut = box.sh(f"{download(600_000, server)} >/tmp/part")
        assert cut.returncode not in (0, 28)
        assert int(box.output("wc -c </tmp/part")) <= MEBIBYTE - 600_000
        assert not box.reaches(server.url("/1"))
    assert len(server.requests) == 2
    assert set(box.blocked.values()) == {"builtin.transfer-limit"}
    assert "--max-transfer" in box.observation["blocked"][0]["hint"]


@WAYS
def test_uploads_stop_at_the_transfer_limit(provost, server, path):
    with Sandbox(provost, *allow(server.at() + path), "--max-transfer", "1M") as box:
        box.output(upload(600_000, server))
        assert box.sh(upload(8 * MEBIBYTE, server)).returncode not in (0, 28)
    assert 600_000 < len(server.received) <= MEBIBYTE


def send_raw(provost, server, connections, size, *flags):
    """The observation of a command that sends that much on each connection, and exits."""
    script = f"""python3 -c 'import socket
for _ in range({connections}):
    socket.create_connection(("api.test", {server.port})).sendall(bytes({size}))'"""
    return provost.observe(script, *allow(server.at()), *flags)


def test_more_connections_get_no_more_bandwidth_and_a_loss_is_reported(provost, mocks):
    sink = mocks.tcp(lambda connection: connection.receive_all())
    mocks.configure(provost)
    started = time.monotonic()
    observation = send_raw(provost, sink, 200, 1024, "--bandwidth", "4K")
    assert 0 < len(sink.received) <= 4096 * (time.monotonic() - started + 1)
    assert any("cut off" in warning for warning in observation["warnings"])


def test_exactly_the_transfer_limit_is_within_it(provost, mocks):
    sink = mocks.tcp(lambda connection: connection.receive_all())
    mocks.configure(provost)
    assert send_raw(provost, sink, 1, 1000, "--max-transfer", "1000")["blocked"] == []
    assert send_raw(provost, sink, 1, 1001, "--max-transfer", "1000")["blocked"] != []
