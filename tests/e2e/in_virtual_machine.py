"""Runs pytest, with these arguments, in the machine of virtual_machine.py.

The machine gets the Debian packages that the tests of the local provider use, as they are installed
here. pytest is root there, so `anyone` is both root and an ordinary user.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import virtual_machine

ROOT = Path(__file__).parents[2]
BUILT = Path(os.environ.get("PROVOST_BIN", ROOT / "build/bin"))
PROGRAMS = ["provost", "provostd", "provost-guest"]
PACKAGES = """
    base-files base-passwd bash bsdutils coreutils curl dash debianutils diffutils findutils git
    grep gzip hostname iproute2 libc-bin make mawk mount ncurses-base netbase openssl procps python3
    nodejs sed tar util-linux"""
OF_THE_PROJECT = ["build/venv", "examples", "pyproject.toml", "scripts", "sdk/python", "tests/e2e"]
SETTINGS = ["alternatives", "ld.so.cache", "nsswitch.conf"]
SCRIPT = """
export PATH=/usr/sbin:/usr/bin HOME=/root PROVOST_BIN=/programs
mkdir -p /dev/pts /dev/shm /mnt /opt /root /run /var/tmp
mount -t devpts -o ptmxmode=666 devpts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
ip link set lo up
echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
cd {root} || exit
build/venv/bin/python -m pytest -p no:cacheprovider {arguments} </dev/null
echo $? >/results/exit
"""


def installed_files():
    kinds = ["recommends", "suggests", "conflicts", "breaks", "replaces", "enhances"]
    query = ["apt-cache", "depends", "--recurse", "--installed", *(f"--no-{one}" for one in kinds)]
    lines = subprocess.check_output([*query, *PACKAGES.split()], text=True).splitlines()
    names = [line for line in lines if line[0].isalnum()]
    listed = subprocess.run(["dpkg", "--listfiles", *names], capture_output=True, text=True)
    paths = {Path(line) for line in listed.stdout.splitlines() if line.startswith("/")}
    paths |= set(Path("/usr/lib").glob("python3*/**/*.pyc"))
    return {
        path.parent.resolve() / path.name
        for path in paths
        if path.is_file() and not path.is_relative_to("/usr/share/doc")
    }


def furnish(tree):
    names = [*installed_files(), *(Path("/etc", name) for name in SETTINGS)]
    names += [ROOT / name for name in OF_THE_PROJECT]
    # cp --parents looks for the folders of an absolute name below its own working folder.
    listing = "\0".join(str(name.relative_to("/")) for name in names)
    copy = ["xargs", "-0", "cp", "--archive", "--parents", "--remove-destination", "-t", tree]
    subprocess.run(copy, input=listing, text=True, cwd="/", check=True)
    (tree / "sbin").symlink_to("usr/sbin")
    for name in ("passwd", "group"):
        shutil.copy(f"/usr/share/base-passwd/{name}.master", tree / "etc" / name)
    (tree / "etc/hosts").write_text("127.0.0.1 localhost\n")
    (tree / "programs").mkdir()
    for program in PROGRAMS:
        os.rename(tree / "usr/bin" / program, tree / "programs" / program)


def main():
    with tempfile.TemporaryDirectory(prefix="provost-vm-") as name:
        folder = Path(name)
        script = folder / "script"
        script.write_text(SCRIPT.format(root=ROOT, arguments=shlex.join(sys.argv[1:])))
        virtual_machine.build_initramfs(folder)
        programs = folder / "programs"
        programs.mkdir()
        for program in PROGRAMS:
            shutil.copy(BUILT / program, programs)
        virtual_machine.build_disk(folder, programs, script, furnish, "24G")
        with (folder / "results.tar").open("wb") as results:
            results.truncate(1 << 20)
        (folder / "console.log").touch()
        virtual_machine.boot(folder, memory="4G", console="stdio", timeout=None)
        return int(virtual_machine.read_results(folder)["exit"])


if __name__ == "__main__":
    sys.exit(main())
