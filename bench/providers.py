#!/usr/bin/env python3
"""Times a provider: a command against the engine's own exec, and warm starts against cold ones.

CONFIG is a config.yaml as JSON, in which the provider has an `image` with `true`. The contenders
take turns as in start.py.
"""

import argparse
import json
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from setting import PROVOST, describe_machine, fresh_daemon
from start import Contender, race, report


def ask(*words: str) -> Any:
    return json.loads(subprocess.check_output([PROVOST, *words, "--json"]))


@dataclass
class Start(Contender):
    provider: str = ""

    def measure(self) -> float:
        """Once the pool is full again, and the last machine has gone."""
        while True:
            found = ask("provider", "show", self.provider)
            if found["warm_pools"][0]["ready"] and not found["environments"]:
                return super().measure()
            time.sleep(0.2)


def with_pool(options: argparse.Namespace, size: int) -> str:
    config = json.loads(options.config.read_text())
    config["providers"][options.provider]["warm"] = [{"size": size}]
    return json.dumps(config | {"provider_order": [options.provider]})


def time_commands(options: argparse.Namespace) -> None:
    with fresh_daemon(config=with_pool(options, 0)) as setting:
        made = ask("env", "create")["environment_id"]
        note = json.loads((setting.folder / f"home/providers/environments/{made}.json").read_text())
        peer = shlex.split(options.peer.replace("MACHINE", note["machine"]["name"]))
        contenders = [
            Contender("the engine's exec", ["/usr/bin/env", *peer, "true"], setting.folder),
            Contender("provost exec", [str(PROVOST), "exec", made, "--", "true"], setting.folder),
        ]
        try:
            race(contenders, 4 * options.rounds, 0.1)
        finally:
            ask("env", "destroy", made)
    report(contenders)


def time_starts(options: argparse.Namespace) -> None:
    with fresh_daemon(config=with_pool(options, 1)) as setting:
        empty = setting.folder / "empty"
        empty.mkdir()
        run = [str(PROVOST), "run", "--priority"]
        subprocess.run([*run, "normal", "--", "true"], cwd=empty, check=True)
        contenders: list[Contender] = [
            Start(name, [*run, priority, "--", "true"], empty, provider=options.provider)
            for name, priority in (("cold start", "low"), ("warm claim", "normal"))
        ]
        race(contenders, options.rounds, 0.1)
    report(contenders)


def time_bursts(options: argparse.Namespace) -> None:
    """Four runs in a row, and then a rest."""
    for size in (0, 2, 4):
        with fresh_daemon(config=with_pool(options, size)) as setting:
            empty = setting.folder / "empty"
            empty.mkdir()
            run = Contender("run", [str(PROVOST), "run", "--", "true"], empty)
            run.measure()
            times: list[float] = []
            for _ in range(3):
                time.sleep(options.rest)
                times += [run.measure() for _ in range(4)]
            waited = ask("provider", "show", options.provider)["warm_pools"][0]["idle_ms"] / 1000
        print(f"pool of {size}: {sum(times) / len(times):.0f} ms a run, idle for {waited:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("provider")
    parser.add_argument(
        "--peer", help="as in 'docker exec MACHINE'; without it, no command is timed"
    )
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--rest", type=float, help="also time bursts, with these seconds between")
    options = parser.parse_args()
    print(f"{describe_machine()}; {options.rounds} rounds")
    if options.peer:
        time_commands(options)
    time_starts(options)
    if options.rest:
        time_bursts(options)


if __name__ == "__main__":
    main()
