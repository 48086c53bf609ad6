"""On a host that refuses sandboxes, nothing runs, and the message names the cause and the fix."""

import errno
import platform
import socket

import pytest

from driver import wait_for

CLONE, SETHOSTNAME, SOCKET = {"x86_64": (56, 170, 41), "aarch64": (220, 161, 198)}[
    platform.machine()
]
CLONE3 = 435
NETLINK_NETFILTER = 12

# Classic BPF, for seccomp filters that make the kernel refuse as another kind of host would.
LOAD, IF_EQUAL, IF_BITS, RETURN = 0x20, 0x15, 0x45, 0x06
ALLOW, FAIL_WITH = 0x7FFF0000, 0x50000
# A container's default profile allows no new user namespace.
CONTAINER = [
    (LOAD, 0, 0, 0),
    (IF_EQUAL, 0, 1, CLONE3),
    (RETURN, 0, 0, FAIL_WITH + errno.ENOSYS),
    (IF_EQUAL, 0, 3, CLONE),
    (LOAD, 0, 0, 16),
    (IF_BITS, 0, 1, 0x10000000),
    (RETURN, 0, 0, FAIL_WITH + errno.EPERM),
    (RETURN, 0, 0, ALLOW),
]
# Ubuntu's AppArmor allows the namespace, and refuses the first use of a capability in it.
APPARMOR = [
    (LOAD, 0, 0, 0),
    (IF_EQUAL, 0, 1, SETHOSTNAME),
    (RETURN, 0, 0, FAIL_WITH + errno.EPERM),
    (RETURN, 0, 0, ALLOW),
]
# A kernel without netfilter has no netlink protocol for it.
NO_NFTABLES = [
    (LOAD, 0, 0, 0),
    (IF_EQUAL, 0, 5, SOCKET),
    (LOAD, 0, 0, 16),
    (IF_EQUAL, 0, 3, socket.AF_NETLINK.value),
    (LOAD, 0, 0, 32),
    (IF_EQUAL, 0, 1, NETLINK_NETFILTER),
    (RETURN, 0, 0, FAIL_WITH + errno.EPROTONOSUPPORT),
    (RETURN, 0, 0, ALLOW),
]


def daemon_start_under(steps, user):
    script = f"""
import ctypes, os, struct, sys
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in {steps}))
header = struct.pack("HP", {len(steps)}, ctypes.addressof(program))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.prctl(22, 2, header, 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""
    return ["python3", "-c", script, user.programs / "provost", "daemon", "start"]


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
        *("copy_on_write", "no_network", "network_capture", "pids_limit", "disk_limit"),
    }
    for limit in {"memory_limit", "cpu_limit"} - enforced:
        assert findings[limit]["status"] == "unavailable"
        assert "cgroup" in findings[limit]["fix"]
    assert anyone.environment_folders() == []


def test_inside_a_default_container(anyone):
    started = anyone.host(daemon_start_under(CONTAINER, anyone))
    assert started.returncode == 0, started.stderr
    assert_refuses(anyone, "container", "seccomp=unconfined")


def test_without_nftables_only_a_network_is_refused(anyone):
    started = anyone.host(daemon_start_under(NO_NFTABLES, anyone))
    assert started.returncode == 0, started.stderr
    plain = anyone.observe("python3 -c \"import socket; socket.gethostbyname('api.test')\"")
    assert plain["exit"] == 1
    assert plain["result"]["network_attempts"] > 0

    refused = anyone.sh("touch ran", "--write", "--allow", "api.test")
    assert refused.returncode == 125
    assert "modprobe" in refused.stderr.decode()
    assert not (anyone.workspace / "ran").exists()

    assert anyone.cli("doctor").returncode == 0
    (capture,) = [each for each in anyone.json("doctor") if each["name"] == "network_capture"]
    assert capture["status"] == "unavailable"
    assert "modprobe" in capture["fix"]


def test_with_user_namespaces_switched_off(ordinary):
    # The setting belongs to a user namespace made for this test, not to the machine.
    script = f"echo 0 >/proc/sys/user/max_user_namespaces && exec {ordinary.programs}/provostd"
    with ordinary.spawn(["unshare", "--map-root-user", "sh", "-c", script]) as daemon:
        try:
            wait_for(lambda: ordinary.json("daemon", "status")["running"], "the daemon")
            assert_refuses(ordinary, "switched off", "user.max_user_namespaces")
        finally:
            daemon.terminate()


@pytest.mark.needs_root
def test_where_apparmor_limits_user_namespaces(ordinary):
    # The setting is a plain file, in a mount namespace made for this test.
    settings = ordinary.folder / "settings"
    ordinary.write(settings / "apparmor_restrict_unprivileged_userns", "1\n")
    ordinary.write(settings / "random/boot_id", "made-up\n")
    script = f'mount --bind {settings} /proc/sys/kernel && exec setpriv "$@"'
    become = [f"--reuid={ordinary.uid}", f"--regid={ordinary.uid}", "--clear-groups"]
    command = ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh", *become]
    started = ordinary.host([*command, *daemon_start_under(APPARMOR, ordinary)], user=0, group=0)
    assert started.returncode == 0, started.stderr
    assert_refuses(ordinary, "AppArmor", "apparmor_parser")
