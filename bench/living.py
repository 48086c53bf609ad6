#!/usr/bin/env python3
"""Measures living environments, each figure beside a peer in the same run.

exec       `provost exec ENV -- true` against a bubblewrap start
snapshots  snapshot and fork after one small change, against `cp -a` and sync of all the files
transfer   `provost cp` and sync of one large file, against `cp` and sync
idle       the memory and descriptors of many idle environments
"""

import argparse
import contextlib
import http.client
import json
import mmap
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setting import PROVOST, Setting, describe_machine, fresh_daemon
from start import Contender, bubblewrap_start, make_repository, race, report

MIB = 1 << 20
WRITE_FILES = """
import os, sys
for number in range(int(sys.argv[1])):
    os.makedirs(f"made{number // 100}", exist_ok=True)
    open(f"made{number // 100}/{number}", "w").write("x" * 4096)
"""


def provost(*words: str | Path) -> str:
    return subprocess.run([PROVOST, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextlib.contextmanager
def environment(*flags: str | Path) -> Iterator[str]:
    name = provost("env", "create", *flags).strip()
    try:
        yield name
    finally:
        provost("env", "destroy", name, "--discard")


def write_files(name: str, count: int) -> None:
    provost("exec", name, "--", "python3", "-c", WRITE_FILES, str(count))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def copy_and_sync(source: Path, destination: Path) -> float:
    os.sync()
    argv = ["cp", "-a", "--reflink=never", str(source), str(destination)]
    seconds = seconds_of(lambda: subprocess.run(argv, check=True)) + seconds_of(os.sync)
    subprocess.run(["rm", "-rf", destination], check=True)
    return seconds


def measure_exec(setting: Setting, options: argparse.Namespace) -> None:
    with environment() as fresh, environment() as used:
        write_files(used, options.files)
        os.sync()
        contenders = [bubblewrap_start(setting.folder)]
        for label, name in (("exec, fresh", fresh), (f"exec, {options.files:,} written", used)):
            argv = [str(PROVOST), "exec", name, "--", "true"]
            contenders.append(Contender(label, argv, setting.folder))
        race(contenders, options.rounds, 0.1)
    report(contenders)


def snapshot_and_fork(name: str) -> tuple[float, float]:
    """Median milliseconds of each, with one file changed before it."""
    change = ("exec", name, "--", "sh", "-c", "date +%N >> changed")
    snapshots, forks = [], []
    for _ in range(7):
        provost(*change)
        snapshots.append(seconds_of(lambda: provost("env", "snapshot", name)))
        provost(*change)
        forks.append(seconds_of(lambda: provost("env", "fork", name, "--name", "fork")))
        provost("env", "destroy", "fork", "--discard")
    return statistics.median(snapshots) * 1000, statistics.median(forks) * 1000


def measure_snapshots(setting: Setting, options: argparse.Namespace) -> None:
    small, large = setting.folder / "small", setting.folder / "large"
    make_repository(small, 100)
    make_repository(large, options.files)
    peer = copy_and_sync(large, setting.folder / "copy") * 1000
    print(f"cp -a and sync of a repository of {options.files:,} files: {peer:.0f} ms")
    for label, base, written in (
        ("base of 100 files", small, 0),
        (f"base of {options.files:,} files", large, 0),
        (f"{options.files:,} files written earlier", small, options.files),
    ):
        with environment("--workspace", base) as name:
            write_files(name, written)
            os.sync()
            provost("env", "snapshot", name)
            snapshot, fork = snapshot_and_fork(name)
        print(
            f"{label:32}snapshot {snapshot:7.1f} ms {snapshot / peer:6.3f}x"
            f"   fork {fork:7.1f} ms {fork / peer:6.3f}x"
        )


def status_in_bytes(path: str, key: str) -> int:
    (line,) = [line for line in Path(path).read_text().splitlines() if line.startswith(key + ":")]
    return int(line.split()[1]) * 1024


def touch_free_memory(size: int) -> None:
    """A hypervisor may take free pages back, and whoever uses them first then pays manyfold."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_POPULATE
    mmap.mmap(-1, size, flags).close()


def measure_transfer(setting: Setting, options: argparse.Namespace) -> None:
    source, copy = setting.folder / "source", setting.folder / "copy"
    with source.open("wb") as file:
        for _ in range(options.mebibytes):
            file.write(os.urandom(MIB))
    times: dict[str, list[float]] = {
        "cp and sync": [],
        "upload and sync": [],
        "download and sync": [],
    }
    with environment("--workspace", setting.folder / "empty") as name:
        for _ in range(5):
            touch_free_memory(3 * options.mebibytes * MIB)
            times["cp and sync"].append(copy_and_sync(source, copy))
            for label, ends in (
                ("upload and sync", (source, f"{name}:file")),
                ("download and sync", (f"{name}:file", copy)),
            ):
                os.sync()
                touch_free_memory(3 * options.mebibytes * MIB)
                start = time.perf_counter()
                provost("cp", *ends)
                os.sync()
                times[label].append(time.perf_counter() - start)
            copy.unlink()
            provost("file", "remove", name, "file")
    peer = statistics.median(times["cp and sync"])
    for label, seconds in times.items():
        median = statistics.median(seconds)
        print(f"{label:20}{options.mebibytes / median:7.0f} MiB/s {peer / median:5.2f}x")
    peak = status_in_bytes(f"/proc/{setting.daemon_pid}/status", "VmHWM")
    print(f"the daemon's peak memory: {peak / MIB:.0f} MiB")


def request(method: str, path: str) -> str:
    """The id of the environment in the reply."""
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(os.environ["PROVOST_HOME"] + "/provost.sock")
    with contextlib.closing(connection):
        connection.request(method, path, "{}" if method == "POST" else None)
        reply = json.loads(connection.getresponse().read())
    if "environment_id" not in reply:
        raise RuntimeError(reply)
    return str(reply["environment_id"])


def memory_in_use() -> int:
    """Of the whole machine, with all of the kernel's tables and without cached files."""
    free = ("MemFree", "Active(file)", "Inactive(file)")
    sizes = [status_in_bytes("/proc/meminfo", key) for key in ("MemTotal", *free)]
    return sizes[0] - sum(sizes[1:])


def measure_idle(setting: Setting, options: argparse.Namespace) -> None:
    def count(what: str) -> int:
        return len(os.listdir(f"/proc/{setting.daemon_pid}/{what}"))

    made: list[str] = []
    before, descriptors = memory_in_use(), count("fd")
    with ThreadPoolExecutor(2) as pool:
        try:
            start = time.perf_counter()
            for _ in range(options.environments):
                made.append(request("POST", "/v1/environments"))
            rate = len(made) / (time.perf_counter() - start)
            time.sleep(5)
            each = (memory_in_use() - before) / len(made)
            print(
                f"{len(made):,} idle environments, made at {rate:.0f} a second: "
                f"{each / 1000:.0f} kB and {(count('fd') - descriptors) / len(made):.2f} "
                f"descriptors each, {count('task')} threads in the daemon"
            )
        finally:
            list(pool.map(lambda name: request("DELETE", f"/v1/environments/{name}"), made))


PARTS = {
    "exec": measure_exec,
    "snapshots": measure_snapshots,
    "transfer": measure_transfer,
    "idle": measure_idle,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=PARTS, action="append", help="default: all four")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--mebibytes", type=int, default=1024)
    parser.add_argument("--environments", type=int, default=5000)
    options = parser.parse_args()
    print(describe_machine())
    for part in options.only or PARTS:
        with fresh_daemon() as setting:
            (setting.folder / "empty").mkdir()
            PARTS[part](setting, options)


if __name__ == "__main__":
    main()
