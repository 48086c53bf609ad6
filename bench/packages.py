#!/usr/bin/env python3
"""Installs 200 packages with npm, in a sandbox whose gateway has them cached, and outside.

Both use the same Verdaccio on loopback, and start with an empty project and an empty cache of npm's
own. Run it with build/venv/bin/python, after `scripts/test e2e` has fetched that and Verdaccio.
"""

import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from setting import PROVOST, describe_machine, fresh_daemon

PACKAGES = 200
ROUNDS = 7
FLAGS = ["--no-audit", "--no-fund", "--no-update-notifier", "--silent"]
COUNT = "ls node_modules | wc -l"


def seconds_to_install(before: list[str], verb: str, more: list[str], project: Path) -> float:
    script = " ".join(["npm", verb, *FLAGS, *more, "&&", COUNT])
    start = time.perf_counter()
    done = subprocess.run(
        [*before, "sh", "-c", script], cwd=project, input="", capture_output=True, text=True
    )
    if done.stdout.split() != [str(PACKAGES)]:
        raise SystemExit(f"`{script}` did not install {PACKAGES} packages: {done.stderr}")
    return time.perf_counter() - start


def compare(verb: str, registry: str, project: Path) -> None:
    def outside() -> float:
        copy = shutil.copytree(project, project.with_name("copy"))
        seconds = seconds_to_install([], verb, [f"--registry={registry}", "--cache=cache"], copy)
        shutil.rmtree(copy)
        return seconds

    def inside() -> float:
        run = [str(PROVOST), "run", "--install", "--allow", "@npm", "--"]
        seconds = seconds_to_install(run, verb, [], project)
        # Its files are removed after its answer, and that is not to slow the peer down.
        while any(Path(os.environ["PROVOST_HOME"], "local/environments").iterdir()):
            time.sleep(0.01)
        return seconds

    inside()
    pairs = [(inside(), outside()) for _ in range(ROUNDS)]
    ours, peer = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"npm {verb:8}{ours:8.2f} s{peer:8.2f} s{ours / peer:7.2f}x")


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests/e2e"))
    verdaccio = importlib.import_module("mocks.verdaccio")
    with tempfile.TemporaryDirectory() as folder, verdaccio.Verdaccio(Path(folder)) as registry:
        names = [f"part-{number}" for number in range(PACKAGES)]
        for name in names:
            registry.publish(name, {f"lib/{one}.js": os.urandom(2048).hex() for one in range(10)})
        config = {"packages": {"npm": {"registry": registry.url}}}
        with fresh_daemon(config=json.dumps(config)) as setting:
            project = setting.folder / "project"
            project.mkdir()
            manifest = {"name": "app", "dependencies": dict.fromkeys(names, "^1")}
            (project / "package.json").write_text(json.dumps(manifest))
            (project / ".gitignore").write_text("node_modules\n")
            print(describe_machine())
            print(f"{'':12}{'inside':>10}{'outside':>10}{'ratio':>8}")
            compare("install", registry.url, project)
            lock = ["npm", "install", "--package-lock-only", "--omit-lockfile-registry-resolved"]
            more = [f"--registry={registry.url}", f"--cache={folder}/cache"]
            subprocess.run([*lock, *FLAGS, *more], cwd=project, check=True)
            compare("ci", registry.url, project)


if __name__ == "__main__":
    main()
