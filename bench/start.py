#!/usr/bin/env python3
"""Times `provost run -- true`, with everything on, against a bare bubblewrap sandbox.

The contenders take turns in a shuffled order. An idle gap comes before each start, because the
kernel's costs differ in a tight loop, and so that no clean-up is billed to the next contender.
"""

import argparse
import contextlib
import os
import random
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from setting import PROVOST, describe_machine, fresh_daemon

BUBBLEWRAP_FLAGS = (
    "--unshare-all --die-with-parent --ro-bind /usr /usr --symlink usr/bin /bin "
    "--symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp"
)
WARM_UP_ROUNDS = 5


@dataclass
class Contender:
    name: str
    argv: list[str]
    folder: Path
    variables: dict[bytes, bytes] = field(default_factory=lambda: dict(os.environb))
    milliseconds: list[float] = field(default_factory=list)

    def measure(self) -> float:
        """From just before the process starts until it has been reaped."""
        os.chdir(self.folder)
        no_input = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
        start = time.perf_counter()
        pid = os.posix_spawn(self.argv[0], self.argv, self.variables, file_actions=no_input)
        _, status = os.waitpid(pid, 0)
        elapsed = time.perf_counter() - start
        if status != 0:
            raise SystemExit(f"{self.name} failed with wait status {status}")
        return elapsed * 1000

    def percentile(self, rank: int) -> float:
        return statistics.quantiles(self.milliseconds, n=100)[rank - 1]


def bubblewrap_start(folder: Path) -> Contender:
    bubblewrap = shutil.which("bwrap")
    if bubblewrap is None:
        raise SystemExit("bwrap is missing; install the package bubblewrap")
    return Contender("bubblewrap", [bubblewrap, *BUBBLEWRAP_FLAGS.split(), "/bin/true"], folder)


def make_repository(folder: Path, files: int) -> None:
    for number in range(files):
        path = folder / f"package{number // 100}" / f"file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number}\n")
    git = ["git", "-C", str(folder), "-c", "user.name=bench", "-c", "user.email=b@example.invalid"]
    for words in (["init"], ["add", "."], ["-c", "gc.auto=0", "commit", "--message", "Start"]):
        subprocess.run([*git, *words], check=True, capture_output=True)


def race(contenders: list[Contender], rounds: int, gap: float) -> None:
    for number in range(WARM_UP_ROUNDS + rounds):
        for contender in random.sample(contenders, len(contenders)):
            time.sleep(gap)
            elapsed = contender.measure()
            if number >= WARM_UP_ROUNDS:
                contender.milliseconds.append(elapsed)


def report(contenders: list[Contender]) -> None:
    peer = contenders[0]
    print(f"{'':32}{'median':>18}{'95th percentile':>22}")
    for contender in contenders:
        cells = [
            f"{contender.percentile(rank):10.2f} ms "
            f"{contender.percentile(rank) / peer.percentile(rank):5.2f}x"
            for rank in (50, 95)
        ]
        print(f"{contender.name:30}{'  '.join(cells)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--gap", type=float, default=0.1, help="idle seconds before each start")
    parser.add_argument("--files", type=int, default=50_000, help="in the large repository")
    parser.add_argument("--beside", type=Path, help="the bin folder of another build, to time too")
    options = parser.parse_args()

    with fresh_daemon() as setting, contextlib.ExitStack() as others:
        empty, large = setting.folder / "empty", setting.folder / "large"
        empty.mkdir()
        make_repository(large, options.files)
        os.sync()
        run = [str(PROVOST), "run", "--", "true"]
        contenders = [
            bubblewrap_start(empty),
            Contender("provost, empty folder", run, empty),
            Contender(f"provost, {options.files:,} files", run, large),
        ]
        if options.beside:
            other = options.beside.resolve() / "provost"
            others.enter_context(fresh_daemon(other))
            contenders.append(Contender("other build, empty folder", [str(other), *run[1:]], empty))
        race(contenders, options.rounds, options.gap)
    print(f"{describe_machine()}; {options.rounds} rounds, {options.gap} s gaps")
    report(contenders)


if __name__ == "__main__":
    main()
