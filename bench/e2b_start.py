#!/usr/bin/env python3
"""Times a new sandbox and its first command, through the stock E2B SDK, against `docker run`.

Run it with a Python that has the package `e2b`, such as build/venv/bin/python. The contenders take
turns as in start.py. Neither one's clean-up is timed.
"""

import argparse
import json
import os
import subprocess
import time
from dataclasses import dataclass

from e2b import Sandbox

from setting import PROVOST, describe_machine, fresh_daemon
from start import Contender, race, report


@dataclass
class DockerRun(Contender):
    container: str = f"provost-bench-{os.getpid()}"

    def measure(self) -> float:
        engine = self.argv[: self.argv.index("run")]
        try:
            return super().measure()
        finally:
            subprocess.run([*engine, "rm", self.container], check=True, capture_output=True)


class FirstCommand(Contender):
    def measure(self) -> float:
        start = time.perf_counter()
        with Sandbox.create() as sandbox:
            result = sandbox.commands.run("echo ready")
            elapsed = time.perf_counter() - start
        if result.stdout != "ready\n":
            raise SystemExit(f"the command printed {result.stdout!r}")
        return elapsed * 1000


def ask_provost(*words: str) -> dict[str, str]:
    done = subprocess.run([PROVOST, *words, "--json"], check=True, stdout=subprocess.PIPE)
    return dict(json.loads(done.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--docker-host", required=True, help="as in unix:///path/to/docker.sock")
    parser.add_argument("--image", required=True, help="one that the engine has, with `true`")
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--gap", type=float, default=0.2, help="idle seconds before each start")
    options = parser.parse_args()

    with fresh_daemon(config="listen: 127.0.0.1:0\n") as setting:
        os.environ["E2B_API_URL"] = ask_provost("daemon", "status")["url"]
        os.environ["E2B_SANDBOX_URL"] = os.environ["E2B_API_URL"]
        os.environ["E2B_API_KEY"] = ask_provost("token", "create", "--user", "bench")["token"]
        run = ["/usr/bin/env", "docker", "--host", options.docker_host, "run", "--pull=never"]
        run += ["--name", DockerRun.container]
        contenders = [
            DockerRun("docker run", [*run, options.image, "true"], setting.folder),
            DockerRun(
                "docker run --network none",
                [*run, "--network=none", options.image, "true"],
                setting.folder,
            ),
            FirstCommand("E2B SDK on Provost", [], setting.folder),
        ]
        race(contenders, options.rounds, options.gap)
    print(f"{describe_machine()}; {options.rounds} rounds, {options.gap} s gaps")
    report(contenders)


if __name__ == "__main__":
    main()
