"""On a host that refuses sandboxes, nothing runs, and the message names the cause and the fix."""

import errno
import platform

from driver import wait_for

CLONE = {"x86_64": 56, "aarch64": 220}[platform.machine()]

# What a container's default seccomp profile does: no new user namespace.
CONTAINER = f"""
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 435), (0x06, 0, 0, 0x50000 + {errno.ENOSYS}),
         (0x15, 0, 3, {CLONE}), (0x20, 0, 0, 16), (0x45, 0, 1, 0x10000000),
         (0x06, 0, 0, 0x50000 + {errno.EPERM}), (0x06, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
header = struct.pack("HP", len(steps), ctypes.addressof(program))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.prctl(22, 2, header, 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


def assert_refuses(user, cause, fix):
    done = user.sh("touch ran", "--write")
    assert done.returncode == 125
    assert cause in done.stderr.decode()
    assert fix in done.stderr.decode()
    assert not (user.workspace / "ran").exists()

    assert user.cli("doctor").returncode == 125
    (failure,) = [finding for finding in user.json("doctor") if finding["status"] == "failed"]
    assert cause in failure["detail"]
    assert fix in failure["fix"]


def test_doctor_reports_each_protection(anyone):
    assert anyone.cli("doctor").returncode == 0
    findings = {finding["name"]: finding for finding in anyone.json("doctor")}
    enforced = {name for name, finding in findings.items() if finding["status"] == "enforced"}
    assert enforced >= {
        *(f"{kind}_namespace" for kind in ("user", "mount", "pid", "net", "ipc", "uts", "cgroup")),
        *("not_root", "no_capabilities", "no_new_privileges", "seccomp", "read_only_system"),
        *("copy_on_write", "no_network", "pids_limit", "disk_limit"),
    }
    for limit in {"memory_limit", "cpu_limit"} - enforced:
        assert findings[limit]["status"] == "unavailable"
        assert "cgroup" in findings[limit]["fix"]
    assert anyone.environment_folders() == []


def test_inside_a_default_container(anyone):
    started = anyone.host(
        ["python3", "-c", CONTAINER, anyone.programs / "provost", "daemon", "start"]
    )
    assert started.returncode == 0, started.stderr
    assert_refuses(anyone, "container", "seccomp=unconfined")


def test_with_user_namespaces_switched_off(ordinary):
    # The setting belongs to a user namespace made for this test, not to the machine.
    script = f"echo 0 >/proc/sys/user/max_user_namespaces && exec {ordinary.programs}/provostd"
    with ordinary.spawn(["unshare", "--map-root-user", "sh", "-c", script]) as daemon:
        try:
            wait_for(lambda: ordinary.json("daemon", "status")["running"], "the daemon")
            assert_refuses(ordinary, "switched off", "user.max_user_namespaces")
        finally:
            daemon.terminate()
