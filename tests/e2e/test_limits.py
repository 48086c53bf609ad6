"""Each limit holds, and the result names it. Every load here is bounded."""

import contextlib
import os
from pathlib import Path

import pytest

from driver import PATIENCE, processes_with, wait_for

ALLOCATE = "python3 -c \"x = b'x' * {}_000_000\""
SPAWNER = """
import os, time
count = 0
try:
    while count < 200:
        if os.fork() == 0:
            time.sleep(60)
            os._exit(0)
        count += 1
finally:
    print(count)
"""


def enforces(user, limit):
    findings = {finding["name"]: finding for finding in user.json("doctor")}
    assert user.uid != 0 or findings[limit + "_limit"]["status"] == "enforced"
    return findings[limit + "_limit"]["status"] == "enforced"


def assert_refused(observation, flag):
    assert (observation["exit"], observation["state"]) == (125, "not_executed")
    assert flag in observation["reason"]
    assert "cgroup" in observation["reason"]
    assert observation["result"] is None


def check_memory_limit(user):
    with user.start_script("echo up; read line", stdin=-1) as neighbour:
        observation = user.observe(ALLOCATE.format(300), "--memory", "128M")
        neighbour.communicate(b"\n", timeout=PATIENCE)
    assert neighbour.returncode == 0
    assert (observation["exit"], observation["result"]["reason"]) == (137, "memory_limit")
    assert "128 MiB" in observation["summary"]
    within = user.observe(ALLOCATE.format(50), "--memory", "128M")
    assert within["result"]["reason"] == "exited"
    assert 48 <= within["result"]["usage"]["peak_memory_mb"] <= 128


def test_too_much_memory_is_stopped_or_the_flag_is_refused(anyone):
    if enforces(anyone, "memory"):
        check_memory_limit(anyone)
        return
    assert_refused(anyone.observe("true", "--memory", "128M"), "--memory")
    assert any("memory" in warning for warning in anyone.observe("true")["warnings"])


def test_address_space_is_not_limited(anyone):
    flags = ["--memory", "512M"] if enforces(anyone, "memory") else []
    done = anyone.cli("run", *flags, "--", "node", "-e", "new WebAssembly.Memory({initial:1})")
    assert done.returncode == 0, done.stderr


@pytest.mark.needs_root
def test_memory_that_no_process_owns_counts_too(provost):
    script = "echo kept >file; head -c 200M /dev/zero >/dev/shm/big"
    observation = provost.observe(script, "--memory", "32M")
    assert observation["result"]["reason"] == "memory_limit"
    assert b"+kept" in provost.artifact(observation, "patch.diff")


@contextlib.contextmanager
def delegated_cgroups(uid, name):
    """Children of this process's cgroups that belong to `uid`. Gives their cgroup.procs files."""
    memberships = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().split()]
    is_v2 = Path("/sys/fs/cgroup/cgroup.controllers").exists()
    wanted = {""} if is_v2 else {"memory", "pids", "cpu"}
    groups = [
        Path(f"/sys/fs/cgroup/{controllers}{path}") / name
        for _, controllers, path in memberships
        if wanted & set(controllers.split(","))
    ]
    for group in groups:
        group.mkdir()
        for path in (group, *group.iterdir()):
            os.chown(path, uid, uid)
    try:
        yield [group / "cgroup.procs" for group in groups]
    finally:
        for group in groups:
            wait_for(
                lambda group=group: not (group / "cgroup.procs").read_text(), "an empty cgroup"
            )
            for inner in group.glob("provostd"):
                inner.rmdir()
            group.rmdir()


@pytest.mark.needs_root
def test_an_ordinary_user_with_delegated_cgroups_gets_every_limit(ordinary, marker):
    with delegated_cgroups(ordinary.uid, f"provost-test-{marker}") as members:
        join = "".join(f"echo $$ >{file}; " for file in members)
        become = f"setpriv --reuid={ordinary.uid} --regid={ordinary.uid} --clear-groups"
        command = ["sh", "-c", f"{join} exec {become} {ordinary.programs}/provostd"]
        with ordinary.spawn(command, user=0, group=0) as daemon:
            try:
                wait_for(lambda: ordinary.json("daemon", "status")["running"], "the daemon")
                check_memory_limit(ordinary)
                assert ordinary.sh("nproc", "--cpu", "1").stdout == b"1\n"
            finally:
                daemon.terminate()


def test_a_busy_loop_is_held_to_its_share_or_the_flag_is_refused(anyone):
    observation = anyone.observe("while :; do :; done", "--cpu", "0.1", "--timeout", "2s")
    if enforces(anyone, "cpu"):
        usage = observation["result"]["usage"]
        assert 0 < usage["cpu_ms"] <= 0.1 * usage["wall_ms"] + 50
    else:
        assert_refused(observation, "--cpu")


@pytest.mark.needs_root
def test_programs_that_size_themselves_see_the_limits(provost):
    script = """
        nproc; node -p 'process.constrainedMemory()'
        grep MemTotal /proc/meminfo | tr -dc '0-9\\n'
        cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null
        for file in $(find /sys/fs/cgroup -name pids.max); do echo max >$file; done"""
    done = provost.sh(script, "--cpu", "1", "--memory", "256M")
    assert [int(word) for word in done.stdout.split()] == [1, 2**28, 2**18, 2**28]
    assert done.returncode != 0


def test_spawning_stops_at_the_process_limit(anyone, marker):
    anyone.write("spawner.py", SPAWNER)
    observation = anyone.observe(f"exec python3 spawner.py {marker}", "--pids", "20")
    assert observation["result"]["stdout"]["text"] == "19\n"
    assert observation["result"]["reason"] == "pids_limit"
    assert processes_with(marker) == []


@pytest.fixture(params=["16M", "1100M"], ids=["in_memory", "on_disk"])
def disk(request):
    """A small limit is a tmpfs where the kernel can do that, and a large one is always measured."""
    return int(request.param[:-1])


def test_one_large_file_meets_the_disk_limit_and_the_rest_is_exported(anyone, disk):
    anyone.write(".gitignore", "big\n")
    anyone.write("old", "old\n")
    script = f"echo kept >small; head -c {disk + 16}M /dev/zero >big; code=$?; rm old; exit $code"
    observation = anyone.observe(script, "--disk", f"{disk}M", "--artifact", "small")
    assert (observation["exit"], observation["result"]["reason"]) == (1, "disk_limit")
    assert {change["path"] for change in observation["changes"]} == {"small", "old"}
    assert anyone.artifact(observation, "small") == b"kept\n"


def test_a_command_can_free_space_and_go_on(anyone):
    script = "head -c 32M /dev/zero >big || echo full; rm big; echo again >small"
    observation = anyone.observe(script, "--disk", "16M")
    assert observation["result"]["stdout"]["text"] == "full\n"
    assert (observation["exit"], observation["result"]["reason"]) == (0, "exited")


@pytest.mark.parametrize("asked", [True, False], ids=["flag", "default"])
@pytest.mark.parametrize(
    "fill",
    [
        "for n in $(seq 5000); do : >/tmp/$n || exit; done",
        "for n in $(seq 16); do head -c 1M /dev/zero >~/$n || exit; done",
        "exec 3>/tmp/gone; rm /tmp/gone; head -c 16M /dev/zero >&3 || { sleep 1; exit 1; }",
    ],
    ids=["empty_files", "many_files", "deleted_file"],
)
def test_other_ways_to_fill_the_disk_meet_the_limit(anyone, fill, asked):
    anyone.configure("" if asked else "limits: {disk: 4M}")
    flags = ["--disk", "4M"] if asked else []
    observation = anyone.observe(fill + "; sleep 60", *flags, "--timeout", "50s")
    assert observation["result"]["reason"] == "disk_limit"


@pytest.mark.parametrize("flag", ["--max-output", "--disk"])
def test_endless_output_meets_a_limit(anyone, flag):
    result = anyone.observe("yes", flag, "2M", "--timeout", "60s")["result"]
    assert (result["reason"], result["stdout"]["bytes"]) == ("output_limit", 2 * 1024 * 1024)
    assert anyone.observe("head -c 2M /dev/zero", flag, "2M")["result"]["reason"] == "exited"


def test_default_limits_follow_the_config_without_a_restart(provost):
    assert provost.observe("head -c 2M /dev/zero")["result"]["reason"] == "exited"
    provost.configure("limits: {output: 1M}")
    assert provost.observe("head -c 2M /dev/zero")["result"]["reason"] == "output_limit"


def test_the_record_says_how_each_limit_is_enforced(anyone):
    limits = anyone.operation(anyone.observe("true")["operation_id"])["boundary"]["limits"]
    enforcers = {limit["name"]: limit["enforced_by"] for limit in limits}
    assert set(enforcers) == {"cpu", "memory", "pids", "disk", "output", "time"}
    assert enforcers["memory"].startswith("cgroup v") == enforces(anyone, "memory")
    assert "none" not in {enforcers[name] for name in ("pids", "disk", "output", "time")}


def test_the_daemons_memory_does_not_grow_with_output(provost):
    pid = provost.start_daemon()["pid"]

    def peak_kb():
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])

    def print_zeros(size):
        command = f"{provost.programs}/provost run -- head -c {size} /dev/zero | wc -c"
        assert int(provost.host(["sh", "-c", command]).stdout) == size

    print_zeros(1 << 22)
    before = peak_kb()
    print_zeros(1 << 28)
    assert peak_kb() - before < 16 * 1024
