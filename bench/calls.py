#!/usr/bin/env python3
"""Counts calls of an HTTP capability a second, each with ticket, synced ledger, audit and receipt.

The peer is what a team would write itself: commit the intent to SQLite, send, commit the reply.
"""

import argparse
import contextlib
import json
import multiprocessing
import selectors
import socket
import sqlite3
import statistics
import subprocess
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from setting import PROVOST, Setting, describe_machine, fresh_daemon

CREATED = b'HTTP/1.1 201 Created\r\nContent-Length: 10\r\nConnection: close\r\n\r\n{"id":"1"}'


@dataclass(frozen=True)
class Round:
    per_second: float
    median_ms: float


def post(path: str, body: object, *fields: str) -> bytes:
    text = json.dumps(body)
    head = [f"POST {path} HTTP/1.1", "Host: shop.test", f"Content-Length: {len(text)}", *fields]
    return "\r\n".join([*head, "Content-Type: application/json", "", text]).encode()


def read_body(peer: socket.socket) -> bytes:
    data = b""
    while True:
        if not (more := peer.recv(65536)):
            raise ConnectionError("the message is cut off")
        data += more
        head, ended, body = data.partition(b"\r\n\r\n")
        if ended and len(body) >= int(head.lower().split(b"content-length:")[1].split()[0]):
            return body


def serve_orders(listener: socket.socket, report: Connection) -> None:
    """An empty order asks how many orders there were, and how many different ones."""
    references = []
    while True:
        with listener.accept()[0] as peer:
            if order := json.loads(read_body(peer)):
                references.append(order["ref"])
            else:
                report.send((len(references), len(set(references))))
                references = []
            peer.sendall(CREATED)


class Shop:
    def __init__(self, port: int, report: Connection) -> None:
        self.port = port
        self.report = report

    def order(self, body: object) -> bytes:
        with socket.create_connection(("127.0.0.1", self.port)) as peer:
            peer.sendall(post("/orders", body))
            return read_body(peer)

    def require_exactly(self, count: int) -> None:
        self.order({})
        if (seen := self.report.recv()) != (count, count):
            raise RuntimeError(f"{count} orders were made, but the shop has (all, distinct) {seen}")


@contextlib.contextmanager
def open_shop() -> Iterator[Shop]:
    ours, theirs = multiprocessing.Pipe()
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        server = multiprocessing.Process(target=serve_orders, args=(listener, theirs))
        server.start()
        try:
            yield Shop(listener.getsockname()[1], ours)
        finally:
            server.kill()


def declare_capability(setting: Setting, shop: Shop, store: dict[str, object]) -> None:
    url = f"http://127.0.0.1:{shop.port}/orders"
    request = {"method": "POST", "url": url, "json": {"sku": "{sku}", "ref": "{operation_id}"}}
    capability = {
        "risk": "medium",
        "input": {"required": ["sku"], "properties": {"sku": {"type": "string"}}},
        "target": "shop/orders/{sku}",
        "routes": [{"channel": "http", "request": request, "resource_id": "/id"}],
    }
    config = {"capabilities": {"orders.create": capability}, "store": store}
    (setting.folder / "home/config.yaml").write_text(json.dumps(config))


def through_provost(setting: Setting, token: str, clients: int, count: int) -> Round:
    action = {"type": "call", "capability": "orders.create", "arguments": {"sku": "A-17"}}
    request = post("/v1/operations", {"action": action}, f"Authorization: Bearer {token}")
    sent_at: dict[socket.socket, float] = {}
    times: list[float] = []
    with contextlib.ExitStack() as stack:
        waiting = stack.enter_context(selectors.DefaultSelector())
        began = time.perf_counter()
        for _ in range(clients):
            peer = stack.enter_context(socket.socket(socket.AF_UNIX))
            peer.connect(str(setting.folder / "home/provost.sock"))
            waiting.register(peer, selectors.EVENT_READ, peer)
            sent_at[peer] = time.perf_counter()
            peer.sendall(request)
        while len(times) < count:
            for key, _ in waiting.select():
                reply = read_body(key.data)
                if b'"state":"completed"' not in reply or b'"applied":true' not in reply:
                    raise RuntimeError(reply.decode())
                times.append(time.perf_counter() - sent_at[key.data])
                if len(times) + clients <= count:
                    sent_at[key.data] = time.perf_counter()
                    key.data.sendall(request)
    return Round(count / (time.perf_counter() - began), statistics.median(times) * 1000)


def through_outbox(file: Path, shop: Shop, clients: int, count: int) -> Round:
    with contextlib.closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE IF NOT EXISTS orders (ref TEXT PRIMARY KEY, reply BLOB)")

    def work(share: int) -> list[float]:
        times = []
        with contextlib.closing(sqlite3.connect(file, 60, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = FULL")
            for _ in range(share):
                began, reference = time.perf_counter(), uuid.uuid4().hex
                database.execute("INSERT INTO orders VALUES (?, NULL)", [reference])
                reply = shop.order({"sku": "A-17", "ref": reference})
                database.execute("UPDATE orders SET reply = ? WHERE ref = ?", [reply, reference])
                times.append(time.perf_counter() - began)
        return times

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = [one for own in pool.map(work, [count // clients] * clients) for one in own]
    return Round(count / (time.perf_counter() - began), statistics.median(times) * 1000)


def median_of(rounds: list[Round]) -> Round:
    return sorted(rounds, key=lambda one: one.per_second)[len(rounds) // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 4, 16, 64])
    parser.add_argument("--calls", type=int, default=4000, help="in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--postgresql", metavar="URL", help="keep the records in a new schema there, which stays"
    )
    options = parser.parse_args()
    store: dict[str, object] = {}
    if options.postgresql:
        store["postgresql"] = {"url": options.postgresql, "schema": f"bench_{uuid.uuid4().hex}"}
    print(describe_machine())
    with open_shop() as shop, fresh_daemon(config=json.dumps({"store": store})) as setting:
        declare_capability(setting, shop, store)
        words = ["token", "create", "--user", "bench", "--role", "agent", "--json"]
        token = json.loads(subprocess.check_output([PROVOST, *words]))["token"]
        for clients in options.clients:
            count = options.calls // clients * clients
            own, peers = [], []
            for _ in range(options.rounds):
                own.append(through_provost(setting, token, clients, count))
                shop.require_exactly(count)
                peers.append(through_outbox(setting.folder / "outbox.db", shop, clients, count))
                shop.require_exactly(count)
            ours, theirs = median_of(own), median_of(peers)
            print(
                f"{clients:3} clients: {ours.per_second:.0f} a second,"
                f" median {ours.median_ms:.1f} ms; outbox {theirs.per_second:.0f};"
                f" {ours.per_second / theirs.per_second:.2f}x"
            )
        stored = sum(file.stat().st_size for file in (setting.folder / "home").glob("*.db"))
        calls = sum(options.calls // one * one for one in options.clients) * options.rounds
        if not store:
            print(f"{stored / calls / 1024:.1f} KiB stored for each call")
        subprocess.run([PROVOST, "audit", "verify"], check=True)


if __name__ == "__main__":
    main()
