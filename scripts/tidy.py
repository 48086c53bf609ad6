#!/usr/bin/env python3
"""Runs clang-tidy on the C++ files, skipping each one that has passed before in the same form.

A pass is remembered under a hash of the compile command, the contents of every file that it
includes, the configuration and the tool's version. Paths in it are relative to the checkout, so
all checkouts on a machine share one cache. The files of a folder are checked as one, as the
build compiles them, so that the headers that they share are read once.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "sanitize"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "provost" / "tidy"
# Before version 22, every check walks the system headers too.
LLVM = 22 if shutil.which("clang-tidy-22") else 19
# The compiler's warnings are the build's business, and clang's differ from those of g++.
TIDY = [f"clang-tidy-{LLVM}", "--quiet", "--extra-arg=-w", "-p", str(BUILD)]


@dataclass(frozen=True)
class Outcome:
    source: Path
    passed: bool
    seconds: float | None = None  # None if the cache answered
    output: str = ""


def run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, errors="replace", check=False
    )


def compile_commands(jobs: int) -> dict[Path, list[str]]:
    """Those of the unit tests' build, with the headers that it generates in place."""
    for command in (
        ["cmake", "--preset", "sanitize"],
        ["cmake", "--build", str(BUILD), "--parallel", str(jobs), "--target", "generated_headers"],
    ):
        result = run(command)
        if result.returncode != 0:
            sys.exit(f"{result.stdout}{result.stderr}`{shlex.join(command)}` failed")
    entries = json.loads((BUILD / "compile_commands.json").read_text(encoding="utf-8"))
    return {Path(entry["file"]): shlex.split(entry["command"]) for entry in entries}


@functools.cache
def tool_version() -> str:
    # Later lines name this machine's processor.
    return run([TIDY[0], "--version"]).stdout.strip().splitlines()[0]


@functools.cache
def content_hash(file: Path) -> str:
    # The file that gathers a folder's sources names them by their whole paths.
    return hashlib.sha256(file.read_bytes().replace(os.fsencode(f"{ROOT}/"), b"")).hexdigest()


def included_files(command: list[str]) -> list[Path] | None:
    """The source and all that it includes, or None if it cannot be preprocessed."""
    scan = [
        f"clang-scan-deps-{LLVM}",
        "-format=experimental-full",
        "--",
        f"/usr/bin/clang++-{LLVM}",
    ]
    scanned = run([*scan, *command[1:], "-w"])
    if scanned.returncode != 0:
        return None
    unit = json.loads(scanned.stdout)["translation-units"][0]
    return list({Path(name) for name in unit["commands"][0]["file-deps"]})


def portable(text: str) -> str:
    return text.replace(f"{ROOT}/", "")


def configurations_of(unit: Path) -> list[Path]:
    """Nearest first."""
    folders = files_in(unit)[0].parents
    return [file for folder in folders if (file := folder / ".clang-tidy").exists()]


def cache_entry(source: Path, command: list[str]) -> Path | None:
    files = included_files(command)
    if files is None:
        return None
    files += configurations_of(source)
    contents = sorted(portable(f"{file} {content_hash(file)}") for file in files)
    facts = [tool_version(), *map(portable, TIDY + command), *contents]
    return CACHE / hashlib.sha256("\0".join(facts).encode()).hexdigest()


def check(source: Path, command: list[str] | None) -> Outcome:
    if command is None:
        return Outcome(source, passed=False, seconds=0, output="no target compiles this file\n")
    entry = cache_entry(source, command)
    if entry and entry.exists():
        return Outcome(source, passed=True)
    started = time.monotonic()
    result = run([*TIDY, f"--config-file={configurations_of(source)[0]}", str(source)])
    seconds = time.monotonic() - started
    if result.returncode != 0:
        return Outcome(source, passed=False, seconds=seconds, output=result.stdout or result.stderr)
    # A file that was edited meanwhile may have passed in another form than the one hashed.
    content_hash.cache_clear()
    if entry and entry == cache_entry(source, command):
        CACHE.mkdir(parents=True, exist_ok=True)
        entry.touch()
    return Outcome(source, passed=True, seconds=seconds)


def files_in(unit: Path) -> list[Path]:
    """The source files that one run of the compiler takes."""
    if unit.suffix == ".cpp":
        return [unit]
    text = unit.read_text(encoding="utf-8")
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', text)]


def name_of(unit: Path) -> str:
    files = files_in(unit)
    return os.path.relpath(files[0] if len(files) == 1 else files[0].parent, ROOT)


def sources_in(paths: list[Path]) -> list[Path]:
    found: set[Path] = set()
    for path in paths:
        found.update(path.resolve().rglob("*.cpp") if path.is_dir() else [path.resolve()])
    return sorted(found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        default=[ROOT / "src", ROOT / "tests", ROOT / "bench"],
        help=".cpp files, or folders of them (default: all)",
    )
    parser.add_argument(
        "-j",
        "--jobs",
        type=int,
        default=len(os.sched_getaffinity(0)),
        help="units to check at once (default: one for each core)",
    )
    options = parser.parse_args()
    commands = compile_commands(options.jobs)
    unit_of = {file: unit for unit in commands for file in files_in(unit)}
    units = {unit_of.get(file, file) for file in sources_in(options.paths)}
    largest_first = sorted(units, key=lambda unit: (-len(files_in(unit)), unit))
    failed = cached = 0
    pool = ThreadPoolExecutor(options.jobs)
    try:
        jobs = [pool.submit(check, unit, commands.get(unit)) for unit in largest_first]
        for done in as_completed(jobs):
            outcome = done.result()
            if outcome.seconds is None:
                cached += 1
                continue
            failed += not outcome.passed
            name = name_of(outcome.source)
            print(f"{'ok    ' if outcome.passed else 'FAILED'} {outcome.seconds:5.1f} s  {name}")
            print(outcome.output, end="", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"clang-tidy: {len(units)} units, {cached} unchanged, {failed} failed")
    return 1 if failed or not units else 0


if __name__ == "__main__":
    sys.exit(main())
