#!/usr/bin/env python3
"""Reports whether two remedies work, each with the figures that only count together.

cancel     how many cancels complete, how long they take, and what they leave behind
templates  installing at every start against a template that was built once
"""

import argparse
import contextlib
import json
import re
import statistics
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

from living import environment, provost
from setting import PROVOST, describe_machine, fresh_daemon

JOBS = {
    "plain": "echo up; sleep $0",
    "detached child": "setsid sleep $0 & echo up; sleep $0",
    "ignores TERM": "trap '' TERM; setsid sleep $0 & echo up; sleep $0",
}
READY = "/tmp/installed"
COUNT_PACKAGES = "dpkg-query -W | wc -l"


def record_of(*words: str) -> Any:
    return json.loads(provost(*words, "--json"))


def processes_with(marker: str) -> int:
    """Counted on the host, without asking the daemon."""
    count = 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            count += marker.encode() in path.read_bytes()
    return count


def cancel_once(start: list[str], job: str) -> tuple[bool, float, int]:
    """Whether it reads `cancelled`, the milliseconds that took, and the processes left."""
    marker = f"600.{uuid.uuid4().int}"
    operation = provost(*start, "--detach", "--", "sh", "-c", job, marker).strip()
    deadline = time.monotonic() + 60
    while not provost("op", "logs", operation):
        if time.monotonic() > deadline:
            raise RuntimeError(f"{operation} has not started")
    if not processes_with(marker):
        raise RuntimeError("the job's processes cannot be seen from here")
    began = time.perf_counter()
    subprocess.run([PROVOST, "op", "cancel", operation], stdout=subprocess.DEVNULL, check=False)
    milliseconds = (time.perf_counter() - began) * 1000
    left = processes_with(marker)
    return record_of("op", "show", operation)["state"] == "cancelled", milliseconds, left


def report_cancels(options: argparse.Namespace) -> None:
    with environment() as living:
        for start in (["run", "--workspace", "none"], ["exec", living]):
            for label, job in JOBS.items():
                rounds = [cancel_once(start, job) for _ in range(options.rounds)]
                done, times, left = zip(*rounds, strict=True)
                print(
                    f"{start[0] + ', ' + label:22}{sum(done)} of {len(done)} cancelled, "
                    f"median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms, "
                    f"{sum(left)} processes left"
                )
    remaining = [one for one in record_of("env", "list", "--all") if one["state"] != "destroyed"]
    print(f"{len(remaining)} environments left")


def cves_in(name: str, scanner: str) -> set[str]:
    """Those that the scanner names for the packages that the environment holds now."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as status:
        status.write(provost("exec", name, "--", "cat", "/var/lib/dpkg/status"))
        status.flush()
        findings = subprocess.check_output(["sh", "-c", scanner, "sh", status.name], text=True)
    return set(re.findall(r"CVE-\d{4}-\d+", findings))


def report_starts(label: str, flags: list[str], options: argparse.Namespace) -> None:
    times, installs, replays = [], [], []
    cves: set[str] = set()
    for _ in range(options.rounds):
        with environment(*flags) as name:
            times.append(record_of("env", "show", name)["time_to_ready_ms"])
            task = json.loads(provost("exec", name, "--json", "--", "sh", "-c", options.task))
            bill = provost("op", "packages", task["operation_id"], "--json")
            present = int(provost("exec", name, "--", "sh", "-c", COUNT_PACKAGES))
            installs.append(present - len(json.loads(bill)["components"]))
            replay = [str(PROVOST), "replay", name]
            replays.append(subprocess.run(replay, capture_output=True, check=False).returncode == 0)
            if options.scanner:
                cves |= cves_in(name, options.scanner)
    print(
        f"{label:22}ready in {statistics.median(times):.0f} ms, "
        f"{max(installs)} installed at the start, {sum(replays)} of {len(replays)} replayed, "
        + (f"{len(cves)} CVEs" if options.scanner else "CVEs not counted without --scanner")
    )


def report_templates(options: argparse.Namespace) -> None:
    grants = [word for rule in options.allow for word in ("--allow", rule)]
    provost("template", "import", "base", options.image)
    provost("template", "build", "built", "--from", "base", "--run", options.install, *grants)
    start = ["--start", f"({options.install}) && touch {READY}", "--ready", f"file:{READY}"]
    each_time = ["--template", "base", *start, "--ready-timeout", "1h", *grants]
    report_starts("installing each time", each_time, options)
    report_starts("template", ["--template", "built"], options)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=10)
    parts = parser.add_subparsers(required=True)
    parts.add_parser("cancel").set_defaults(report=report_cancels)
    templates = parts.add_parser("templates")
    templates.set_defaults(report=report_templates)
    templates.add_argument("--image", required=True, help="one with dpkg")
    templates.add_argument("--install", required=True, help="a shell command")
    templates.add_argument("--task", required=True, help="a shell command that needs the install")
    templates.add_argument("--allow", action="append", default=[], help="a rule for the install")
    templates.add_argument(
        "--scanner",
        help="a shell command that prints the CVEs for the dpkg status file $1, "
        "such as 'debsecan --status $1'",
    )
    options = parser.parse_args()
    print(describe_machine())
    with fresh_daemon():
        options.report(options)


if __name__ == "__main__":
    main()
