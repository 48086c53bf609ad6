"""Runs one script as root in an emulated machine with the distribution's kernel and cgroup v2.

The machine has busybox, the programs and no network but its loopback interface. It needs
neither root nor KVM.
"""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

KERNEL = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "provost/kernel"
LONGEST_RUN = 900

# A sandbox cannot pivot_root away from an initramfs, so the machine moves to a disk.
INITRAMFS_INIT = """#!/busybox sh
# Which module needs which differs between kernels. Each round loads those that can be loaded.
read -r modules </modules
for name in $modules $modules $modules; do
  [ -e /$name.ko ] && /busybox insmod /$name.ko 2>/dev/null && /busybox rm /$name.ko
done
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /disk
exec /busybox switch_root /disk /init
"""

INIT = """#!/usr/bin/busybox sh
export PATH=/usr/bin
busybox chown -R 0:0 /
/usr/bin/busybox --install -s /usr/bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
sh /script && tar -c -f /dev/vdb -C /results .
sync
reboot -f
"""


def tool(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    assert path, f"{name} is missing; `scripts/test e2e` installs it"
    return path


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def build_initramfs(folder):
    tree = shutil.copytree(KERNEL, folder / "initramfs", ignore=shutil.ignore_patterns("vmlinuz"))
    (tree / "dev").mkdir()
    (tree / "disk").mkdir()
    shutil.copy(tool("busybox"), tree)
    write_program(tree / "init", INITRAMFS_INIT)
    names = "\n".join(path.name for path in tree.iterdir())
    pack = [tool("cpio"), "--create", "--quiet", "--format=newc", "-O", folder / "initramfs.cpio"]
    subprocess.run(pack, input=names, text=True, cwd=tree, check=True)


def build_disk(folder, programs, script, furnish=None, size="1G"):
    tree = folder / "disk"
    for name in ("dev", "etc", "home", "proc", "results", "sys", "tmp"):
        (tree / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (tree / "usr" / name).mkdir(parents=True)
        (tree / name).symlink_to(f"usr/{name}")
    for program in (tool("busybox"), *programs.iterdir()):
        shutil.copy(program, tree / "usr/bin")
    listing = subprocess.check_output(["ldd", programs / "provostd"], text=True)
    for library in re.findall(r"/(\S+) \(0x", listing):
        (tree / library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("/" + library, tree / library)
    if furnish:
        furnish(tree)
    write_program(tree / "init", INIT)
    shutil.copy(script, tree / "script")
    subprocess.run(["chmod", "-R", "a+rX", tree], check=True)
    (tree / "tmp").chmod(0o1777)
    make = [tool("mke2fs"), "-q", "-t", "ext4", "-d", tree, folder / "disk.img", size]
    subprocess.run(make, stdout=subprocess.DEVNULL, check=True)
    shutil.rmtree(tree)


def boot(folder, memory="512M", console="file:console.log", timeout=LONGEST_RUN):
    # Not microvm: on a busy host, the kernel needs the timers of a PC to calibrate its clock.
    options = f"""
        -machine pc -accel tcg -cpu qemu64,+rdrand -smp 1 -m {memory} -no-reboot
        -nodefaults -no-user-config -nic none -display none -serial {console}
        -drive id=disk,file=disk.img,format=raw,if=none,cache=unsafe
        -device virtio-blk-pci,drive=disk
        -drive id=results,file=results.tar,format=raw,if=none,cache=unsafe
        -device virtio-blk-pci,drive=results
        -initrd initramfs.cpio"""
    kernel = ["-kernel", KERNEL / "vmlinuz", "-append", "console=ttyS0 quiet panic=-1 reboot=t"]
    command = ["nice", "-n", "19", tool("qemu-system-x86_64"), *options.split(), *kernel]
    subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, timeout=timeout, check=True)


def run_script(folder, programs, script):
    """Works in the empty `folder`, where read_results then finds what the script left."""
    assert (KERNEL / "vmlinuz").exists(), f"{KERNEL} is missing; `scripts/test e2e` fetches it"
    build_initramfs(folder)
    build_disk(folder, programs, script)
    with (folder / "results.tar").open("wb") as results:
        results.truncate(16 << 20)
    try:
        boot(folder)
    finally:
        (folder / "disk.img").unlink()


def read_results(folder):
    """The text of each file that the script left below /results, by its path there.

    Fails with the machine's console if the script did not succeed.
    """
    console = folder / "console.log"
    assert console.exists(), "the machine did not start; the first test to need it says why"
    with tarfile.open(folder / "results.tar") as archive:
        results = {
            member.name.removeprefix("./"): archive.extractfile(member).read().decode()
            for member in archive
            if member.isfile()
        }
    assert results, console.read_text(errors="replace")
    return results
