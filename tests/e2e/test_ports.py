"""Published ports, and changing ports and grants while an environment runs."""

import contextlib
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver import wait_for
from lifecycle import (
    connect,
    create,
    has_passed,
    is_listening,
    refusal,
    restart_daemon,
    try_create,
)
from mocks.tcp import echo
from sandbox import BEARER, CURL, set_secret

# Echoes on two ports, and says `bye` once the client has stopped sending.
SERVER = """
import socketserver, threading
class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(1 << 16):
            self.request.sendall(data)
        self.request.sendall(b"bye")
socketserver.TCPServer.request_queue_size = 64
for port in (8001, 8000):
    server = socketserver.ThreadingTCPServer(("127.0.0.1", port), Echo)
    threading.Thread(target=server.serve_forever).start()
threading.Event().wait()
"""


def echo_environment(user, token=None, publish=("8000",)):
    start = f"exec python3 -c '{SERVER}'"
    return create(user, token, start=start, ready=["tcp:8000"], publish=list(publish))


def host_ports(record):
    return {port["port"]: port["host_port"] for port in record["ports"]}


def read_to_end(stream):
    return b"".join(iter(lambda: stream.recv(1 << 16), b""))


def exchange(port, data=b"hi "):
    """Nothing if the connection is refused or reset."""
    with contextlib.suppress(OSError), connect(port) as stream:
        stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)
        return read_to_end(stream)
    return None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening_addresses(pid):
    """The TCP sockets on which this process listens, as /proc/net writes them."""
    links = set()
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            links.add(os.readlink(entry))
    tables = "".join(Path(f"/proc/{pid}/net/{name}").read_text() for name in ("tcp", "tcp6"))
    rows = [line.split() for line in tables.splitlines()]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in links]


def test_only_a_declared_port_is_reachable_and_only_from_loopback(anyone):
    port = host_ports(echo_environment(anyone).record)[8000]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda number: exchange(port, b"%d " % number), range(16)))
    assert replies == [b"%d bye" % number for number in range(16)]
    pid = anyone.json("daemon", "status")["pid"]
    assert listening_addresses(pid) == [f"0100007F:{port:04X}"]


def test_a_large_stream_passes_both_ways_in_flat_memory(provost):
    port = host_ports(echo_environment(provost).record)[8000]
    status = Path(f"/proc/{provost.json('daemon', 'status')['pid']}/status")

    def peak_kb():
        return int(status.read_text().split("VmHWM:")[1].split()[0])

    before, data = peak_kb(), os.urandom(1 << 20) * 48
    with connect(port) as stream, ThreadPoolExecutor(1) as pool:
        reply = pool.submit(read_to_end, stream)
        stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)
        is_intact = reply.result() == data + b"bye"
    assert is_intact
    assert peak_kb() - before < 16 * 1024


def test_a_port_is_the_same_after_a_restart_and_resets_while_paused(provost):
    environment = echo_environment(provost)
    port = host_ports(environment.record)[8000]
    assert exchange(port) == b"hi bye"
    provost.kill_daemon()
    provost.start_daemon()
    assert exchange(port) == b"hi bye"
    environment.do("pause")
    assert exchange(port) is None
    environment.do("resume")
    assert exchange(port) == b"hi bye"
    child = environment.fork()
    assert host_ports(child.record)[8000] != port
    assert exchange(host_ports(child.record)[8000]) == b"hi bye"


def test_a_port_that_was_taken_during_a_restart_is_reported(provost):
    environment = create(provost, publish=["8000"])
    port = host_ports(environment.record)[8000]
    provost.output("daemon", "stop")
    with socket.create_server(("127.0.0.1", port)):
        provost.start_daemon()
    record = environment.record
    assert (record["ports"], f"127.0.0.1:{port}" in record["problem"]) == ([], True)
    record = environment.update(publish=[f"{port}:8000"])
    assert (host_ports(record), record["problem"]) == ({8000: port}, None)


def test_an_update_publishes_and_unpublishing_cuts_connections(provost):
    environment = echo_environment(provost)
    ports = host_ports(environment.update(publish=["8001"]))
    with connect(ports[8000]) as cut, connect(ports[8001]) as spared:
        for stream in (cut, spared):
            stream.sendall(b"a")
            assert stream.recv(1) == b"a"
        assert host_ports(environment.update(unpublish=[8000])) == {8001: ports[8001]}
        with pytest.raises(ConnectionResetError):
            cut.recv(1)
        spared.sendall(b"b")
        assert spared.recv(1) == b"b"
    assert not is_listening(ports[8000])
    assert "not published" in refusal(environment.request("PATCH", body={"unpublish": [1]}), 400)


def test_a_host_port_is_for_the_owner_to_choose_and_must_be_free(provost):
    port, agent = free_port(), provost.token("ci")
    chosen = [f"{port}:8000"]
    assert "agent" in refusal(try_create(provost, agent, publish=chosen), 403)
    refusal(
        create(provost, agent, publish=["8000"]).request("PATCH", body={"publish": chosen}), 403
    )
    assert host_ports(create(provost, publish=chosen).record) == {8000: port}
    assert "in use" in refusal(try_create(provost, name="second", publish=chosen), 409)
    assert create(provost, name="second").state == "ready"


def test_a_port_that_nobody_uses_is_no_activity(provost):
    environment = create(provost, publish=["8000"], idle_ttl_ms=300)
    port = host_ports(environment.record)[8000]
    wait_for(lambda: exchange(port) is None and environment.state == "stopped", "an idle stop")
    restart_daemon(provost)
    assert is_listening(port)


def test_an_update_grants_and_revokes_a_host_and_cuts_its_connections(anyone, mocks):
    server, neighbour = mocks.tcp(echo), mocks.http()
    mocks.configure(anyone)
    environment = create(anyone)
    environment.run(f"! {CURL} {neighbour.url()}")
    environment.update(network={"allow": [server.at(), neighbour.at()]})
    hold = f'import socket; s = socket.create_connection(("api.test", {server.port}))'
    environment.leave_running(f"python3 -c '{hold}; s.send(b\"x\"); s.recv(1); s.recv(1)'")
    wait_for(lambda: server.received, "the connection")
    since = environment.update(idle_ttl_ms=600_000)["last_active_at"]
    wait_for(lambda: has_passed(since, 0.2), "a moment")
    assert not server.connections[0].is_closed
    environment.update(revoke=[server.at()])
    wait_for(lambda: server.connections[0].is_closed, "the cut")
    assert environment.run(f"{CURL} {neighbour.url()}") == "hello\n"
    assert "cannot revoke" in refusal(environment.request("PATCH", body={"revoke": ["x"]}), 400)


def test_an_update_grants_and_revokes_a_secret_if_policy_allows(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    set_secret(provost, "TOKEN", canary, "--host", "api.test")
    grants = {"secrets": ["TOKEN"], "network": {"allow": [server.at()]}}
    agents = create(provost, provost.token("ci"))
    refusal(agents.request("PATCH", body=grants), 403)
    assert agents.record["spec"]["secrets"] == []

    environment = create(provost)
    environment.update(**grants)
    environment.run(f"echo $TOKEN >/tmp/kept; {CURL} {BEARER} {server.url('/granted')}")
    environment.update(revoke=["TOKEN"])
    environment.run(f"{CURL} --oauth2-bearer $(cat /tmp/kept) {server.url('/revoked')}; true")
    real = [each.target for each in server.requests if canary in each.headers["authorization"]]
    assert real == ["/granted"]
