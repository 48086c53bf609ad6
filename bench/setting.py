"""A throwaway Provost home and daemon to measure against."""

import contextlib
import json
import os
import platform
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PROVOST = Path(os.environ.get("PROVOST_BIN", Path(__file__).parents[1] / "build/bin")) / "provost"


@dataclass(frozen=True)
class Setting:
    folder: Path
    daemon_pid: int


def describe_machine() -> str:
    user = "root" if os.geteuid() == 0 else "an ordinary user"
    cgroups = 2 if Path("/sys/fs/cgroup/cgroup.controllers").exists() else 1
    cores = len(os.sched_getaffinity(0))
    return f"Linux {platform.release()}, {cores} cores, cgroup v{cgroups}, as {user}"


@contextlib.contextmanager
def fresh_daemon(provost: Path = PROVOST, config: str = "") -> Iterator[Setting]:
    # /tmp is often in memory, where a durable commit would cost nothing.
    with tempfile.TemporaryDirectory(prefix="provost-bench-", dir="/var/tmp") as name:
        os.environ["PROVOST_HOME"] = f"{name}/home"
        if config:
            Path(name, "home").mkdir(mode=0o700)
            Path(name, "home/config.yaml").write_text(config)
        started = subprocess.run(
            [provost, "daemon", "start", "--json"], check=True, stdout=subprocess.PIPE
        )
        try:
            yield Setting(Path(name), json.loads(started.stdout)["pid"])
        finally:
            os.chdir("/")
            os.environ["PROVOST_HOME"] = f"{name}/home"
            subprocess.run([provost, "daemon", "stop"], check=True, capture_output=True)
