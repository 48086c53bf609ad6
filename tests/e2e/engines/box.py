"""Namespaces and cgroups for a group of daemons, with no route out. Needs root.

It keeps them tidy, and is no security boundary. It ends with the process that made it.
"""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from driver import CACHE, PATIENCE, wait_for

FOLDERS = [
    "kubectl/bin",
    "docker/usr/bin",
    "docker/usr/sbin",
    "containerd/usr/bin",
    "podman/usr/bin",
]
PATH = ":".join([*(str(CACHE / folder) for folder in FOLDERS), "/usr/sbin:/usr/bin:/sbin:/bin"])

# A kubelet would set the last three for the whole machine, so it gets files that hold its values.
SET_UP = """set -e
ip link set lo up
umount --recursive /sys
mount -t sysfs -o ro sysfs /sys
{cgroups}
mkdir etc etc-work lib log
mount -t overlay -o "lowerdir=/etc,upperdir=$PWD/etc,workdir=$PWD/etc-work" etc /etc
rm -f /etc/resolv.conf
echo nameserver 127.0.0.1 >/etc/resolv.conf
mount --bind lib /var/lib
mount --bind log /var/log
for folder in /run /dev/shm; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
pretend() {{ echo "$2" >"/run/${{1#*/}}" && mount --bind "/run/${{1#*/}}" "/proc/sys/$1"; }}
pretend vm/overcommit_memory 1
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
mount --make-rshared /
echo ready
exec tini -- cat
"""


def own_cgroups():
    """The folder of this process in each hierarchy, by its mount point, type and options."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    found = {}
    for mount in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, options, *_ = mount.split()
        for _, names, path in lines if point.startswith("/sys/fs/cgroup") else []:
            is_in_v1 = kind == "cgroup" and names.split(",")[0] in options.split(",")
            if is_in_v1 or (kind == "cgroup2" and not names):
                found[point, kind, names] = Path(point + path)
    return found


def mounting(hierarchies):
    points = [point for point, _, _ in hierarchies]
    lines = (
        [] if "/sys/fs/cgroup" in points else ["mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup"]
    )
    for point, kind, names in hierarchies:
        options = f"none,{names}" if names.startswith("name=") else names or "rw"
        lines.append(f"mkdir -p {point}; mount -t {kind} -o {options} cgroup {point}")
    return "\n".join(lines)


def remove_cgroups(top):
    with contextlib.suppress(OSError):
        for folder, _, _ in os.walk(top, topdown=False):
            os.rmdir(folder)
    return not top.exists()


class Box(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        # Its path is short, since it holds sockets.
        self.folder = Path(tempfile.mkdtemp(prefix="box-")).resolve()
        self.cgroups = []
        self.started = []

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self.callback(
                subprocess.run, ["rm", "-rf", "--one-file-system", self.folder], check=True
            )
            hierarchies = own_cgroups()
            for parent in hierarchies.values():
                self.add_cgroup(parent)
            self.open(SET_UP.format(cgroups=mounting(hierarchies)))
            undo.pop_all()
        return self

    def add_cgroup(self, parent):
        own = parent / self.folder.name
        own.mkdir()
        self.cgroups.append(own)
        self.callback(wait_for, lambda: remove_cgroups(own), f"{own} to be empty")
        for name in ("cpuset.cpus", "cpuset.mems"):
            if (own / name).exists():
                (own / name).write_text((parent / name).read_text())

    def in_cgroups(self, argv):
        joining = "".join(f"echo $$ >{group}/cgroup.procs; " for group in self.cgroups)
        return ["sh", "-ec", joining + 'exec "$@"', "sh", *argv]

    def open(self, script):
        unshare = ["unshare", "-nmuipC", "--kill-child", "--mount-proc", "sh", "-c", script]
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
        keeper = subprocess.Popen(
            self.in_cgroups(unshare), cwd=self.folder, env={"PATH": PATH}, **pipes
        )
        self.callback(lambda: [process.wait(PATIENCE) for process in self.started])
        self.enter_context(keeper)
        assert keeper.stdout.readline() == b"ready\n"
        self.pid = Path(f"/proc/{keeper.pid}/task/{keeper.pid}/children").read_text().strip()
        self.network = os.open(f"/proc/{self.pid}/ns/net", os.O_RDONLY)
        self.callback(os.close, self.network)

    def command(self, *argv):
        enter = [
            "nsenter",
            "--target",
            self.pid,
            *(f"-{kind}" for kind in "mnpuiC"),
            f"--wdns={self.folder}",
        ]
        return self.in_cgroups([*enter, "env", "-i", f"PATH={PATH}", f"HOME={self.folder}", *argv])

    def run(self, *argv, input="", check=True):
        """What it prints; with `check` off, None if it fails."""
        options = {"capture_output": True, "text": True, "timeout": PATIENCE, "input": input}
        done = subprocess.run(self.command(*argv), check=False, **options)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout if done.returncode == 0 else None

    def start(self, *argv):
        """It runs until the box ends, and logs to PROGRAM.log."""
        with (self.folder / f"{argv[0]}.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.started.append(subprocess.Popen(self.command(*argv), **streams))
