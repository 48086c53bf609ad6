#!/usr/bin/env python3
"""Sends growing amounts of output through `provost run`, and watches the daemon's peak memory.

The peer writes the same bytes to a synced file on the same disk, as Provost must.
"""

import shlex
import subprocess
import time
from pathlib import Path

from setting import PROVOST, describe_machine, fresh_daemon

MEBIBYTE = 1 << 20


def peak_memory_mib(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def seconds_to_deliver(command: str, size: int, folder: Path) -> float:
    start = time.perf_counter()
    counted = subprocess.check_output(
        f"{command} | wc -c", shell=True, cwd=folder, stdin=subprocess.DEVNULL
    )
    if int(counted) != size:
        raise SystemExit(f"`{command}` delivered {int(counted)} of {size} bytes")
    return time.perf_counter() - start


def main() -> None:
    print(describe_machine())
    print(f"{'output':>10}{'provost':>11}{'tee, sync':>11}{'ratio':>8}{'daemon peak':>14}")
    with fresh_daemon() as setting:
        folder = setting.folder / "workspace"
        folder.mkdir()
        for mebibytes in (16, 128, 1024):
            size = mebibytes * MEBIBYTE
            source = f"sh -c 'yes one line of a long build log | head -c {size}'"
            peer = seconds_to_deliver(f"({source} | tee ../copy; sync ../copy)", size, folder)
            ours = seconds_to_deliver(f"{shlex.quote(str(PROVOST))} run -- {source}", size, folder)
            print(
                f"{mebibytes:6} MiB{ours:9.2f} s{peer:9.2f} s{ours / peer:7.2f}x"
                f"{peak_memory_mib(setting.daemon_pid):10.1f} MiB"
            )


if __name__ == "__main__":
    main()
