#!/usr/bin/env python3
"""Times lists and reports with 100,000 operations stored, and with a million.

Both homes hold copies of one real operation, with its environment and audit records, spread evenly
over 30 days. Each daemon counts them itself, and the two are then asked in turns. It needs 18 GB of
disk and about a quarter of an hour. An argument takes the place of the 100,000.
"""

import contextlib
import hashlib
import http.client
import json
import os
import socket
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from setting import PROVOST, describe_machine, fresh_daemon

ROUNDS = 41
SPAN = timedelta(days=30)
TASK_SETS = 5
Row = dict[str, Any]


def provost(*words: str) -> str:
    return subprocess.run([PROVOST, *words], check=True, capture_output=True, text=True).stdout


def get(home: Path, target: str, token: str = "") -> bytes:
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    with contextlib.closing(connection):
        connection.sock.connect(str(home / "provost.sock"))
        connection.request(
            "GET", target, headers={"Authorization": f"Bearer {token}"} if token else {}
        )
        reply = connection.getresponse()
        body = reply.read()
    if reply.status != 200:
        raise SystemExit(f"{target}: {body!r}")
    return body


def stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def sha256(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


class Copier:
    """Copies the rows of the operation `model`, each time with other ids and times."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        database.row_factory = sqlite3.Row
        (self.operation,) = self.rows("operations WHERE operation_id = 'model'")
        (self.label,) = self.rows("operation_labels WHERE operation_id = 'model'")
        (self.environment,) = self.rows(
            "environments WHERE environment_id = ?", self.operation["environment_id"]
        )
        self.events = self.rows(
            "audit_records WHERE payload LIKE '%\"model\"%' "
            "AND event IN ('operation.completed', 'environment.destroyed')"
        )
        (self.head,) = self.rows("audit_heads")

    def rows(self, source: str, *parameters: str) -> list[Row]:
        return [dict(row) for row in self.database.execute(f"SELECT * FROM {source}", parameters)]

    def insert(self, table: str, row: Row) -> None:
        marks = ", ".join("?" * len(row))
        self.database.execute(f"INSERT INTO {table} VALUES ({marks})", list(row.values()))

    def copy(self, number: int, moment: datetime) -> None:
        changes = {
            "model": f"op-{number}",
            "set-0": f"set-{number % TASK_SETS}",
            self.operation["run_id"]: f"run-{number}",
            self.operation["environment_id"]: f"env_{number:028x}",
            self.operation["ticket_nonce"]: f"nonce-{number}",
            # Its steps stay within their minute.
            self.operation["created_at"][:16]: stamp(moment)[:16],
        }

        def changed(row: Row) -> Row:
            row = dict(row)
            for key, value in row.items():
                if isinstance(value, str):
                    for old, new in changes.items():
                        row[key] = row[key].replace(old, new)
            return row

        self.insert("operations", changed(self.operation))
        self.insert("operation_labels", changed(self.label))
        self.insert("environments", changed(self.environment))
        for event in map(changed, self.events):
            self.append(event)

    def append(self, event: Row) -> None:
        self.head["sequence"] += 1
        event |= {"sequence": self.head["sequence"], "previous_hash": self.head["hash"]}
        event["payload_hash"] = sha256(event["salt"] + event["payload"])
        hashed = {key: event[key] for key in event.keys() - {"salt", "payload", "hash"}}
        event["hash"] = sha256(json.dumps(hashed, sort_keys=True, separators=(",", ":")))
        self.head["hash"] = event["hash"]
        self.insert("audit_records", event)


def fill(home: Path, count: int, end: datetime) -> None:
    with contextlib.closing(sqlite3.connect(home / "provost.db")) as database, database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("PRAGMA cache_size = -1000000")
        copier = Copier(database)
        for number in range(count):
            copier.copy(number, end - SPAN + SPAN * number / count)
        database.execute(
            "UPDATE audit_heads SET sequence = ?, hash = ?",
            [copier.head["sequence"], copier.head["hash"]],
        )


@contextlib.contextmanager
def filled_home(count: int, end: datetime) -> Iterator[tuple[Path, str]]:
    with fresh_daemon(config="retention: {operations: forever}") as setting:
        home = setting.folder / "home"
        os.chdir(setting.folder)
        Path("workspace").mkdir()
        os.chdir("workspace")
        time.sleep(5 if datetime.now(UTC).second > 55 else 0)
        provost("run", "--operation-id", "model", "--label", "task_set=set-0", "--", "true")
        token = json.loads(provost("token", "create", "--user", "new", "--role", "agent", "--json"))
        provost("daemon", "stop")
        fill(home, count, end)
        provost("daemon", "start")
        start = time.perf_counter()
        while (report := json.loads(get(home, "/v1/report?since=31d")))["operations"] <= count:
            if not report["warnings"]:
                time.sleep(1)
        print(f"{count:,} operations were counted in {time.perf_counter() - start:.0f} s")
        yield home, token["token"]


def questions(end: datetime) -> dict[str, str]:
    ragged = f"since={stamp(end - SPAN / 3)}&until={stamp(end - SPAN / 7)}"
    return {
        "op list": "/v1/operations",
        "op list, deep in the past": "/v1/operations?before=op-200",
        "op list --label, common": "/v1/operations?label=task_set%3Dset-1",
        "op list --label, absent": "/v1/operations?label=task_set%3Dnone",
        "op list --state unknown": "/v1/operations?state=unknown",
        "op list --run-id": "/v1/operations?run_id=run-7",
        "op list --environment": f"/v1/operations?environment=env_{7:028x}",
        "op list, by a new agent": "/v1/operations",
        "env list": "/v1/environments?living=true",
        "env list --all": "/v1/environments",
        "artifact list": "/v1/artifacts",
        "approval list": "/v1/approvals",
        "report": "/v1/report",
        "report --since 30d": "/v1/report?since=30d",
        "report, exact times": f"/v1/report?{ragged}",
        "report --task-set --risk": "/v1/report?since=7d&task_set=set-2&risk=low",
        "/metrics": "/metrics",
    }


def main() -> None:
    fewer = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    print(describe_machine())
    end = datetime.now(UTC)
    with filled_home(fewer, end) as small, filled_home(10 * fewer, end) as large:
        print(f"{'median of ' + str(ROUNDS):30}{fewer:>12,}{10 * fewer:>12,}")
        for name, target in questions(end).items():
            times: list[list[float]] = [[], []]
            for _ in range(ROUNDS):
                for own, (home, token) in zip(times, (small, large), strict=True):
                    start = time.perf_counter()
                    get(home, target, token if "agent" in name else "")
                    own.append(1000 * (time.perf_counter() - start))
            first, second = map(statistics.median, times)
            print(f"{name:30}{first:9.2f} ms{second:9.2f} ms{second / first:7.2f}x")


if __name__ == "__main__":
    main()
