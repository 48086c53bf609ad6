"""Commands side by side in a living environment: each has its own processes, limits and cancel."""

import subprocess
from pathlib import Path

import pytest

from driver import PATIENCE, processes_with, wait_for
from lifecycle import create
from mocks.images import busybox_image
from residue import holdings, still_there
from test_limits import ALLOCATE, SPAWNER, assert_refused, enforces


def observe(living, script, *flags):
    return living.user.observe_in(living.id, script, *flags)


def start(living, script, *flags):
    """Its input stays open."""
    return living.user.start_script_in(living.id, script, *flags, stdin=subprocess.PIPE)


def sleepers(marker):
    return processes_with(f"sleep\0{marker}")


def assert_untouched(living, neighbour):
    """It fails for a reason of its own, which must not be taken for another's limit."""
    neighbour.communicate(b"\n", timeout=PATIENCE)
    assert neighbour.returncode == 3
    assert living.user.operation("neighbour")["result"]["reason"] == "exited"


def start_neighbour(living):
    return start(living, "echo up; read line; exit 3", "--operation-id", "neighbour")


def test_a_cancel_ends_detached_and_stubborn_children_and_spares_the_neighbour(anyone, marker):
    living = create(anyone)
    living.leave_running(f"setsid sleep 1{marker}")
    script = f"""
        (setsid sleep {marker} &)
        (trap '' TERM; setsid nohup sleep {marker} >/dev/null 2>&1 &)
        bash -c 'ulimit -x 1; (env -i setsid sleep {marker} &)'
        echo partial; sleep {marker}"""
    with start_neighbour(living) as neighbour, start(living, script, "--operation-id", "victim"):
        wait_for(lambda: len(sleepers(marker)) == 4, "the children")
        with anyone.start("op", "cancel", "victim"):
            wait_for(lambda: anyone.operation("victim")["state"] == "cancelled", "the cancel")
            assert sleepers(marker) == []
        assert len(sleepers(f"1{marker}")) == 1
        assert_untouched(living, neighbour)
    result = anyone.operation("victim")["result"]
    assert (result["reason"], result["partial"]) == ("cancelled", True)
    assert result["stdout"]["text"] == "partial\n"


def test_in_an_image_the_processes_of_any_user_are_paused_and_cancelled(anyone, marker):
    living = create(anyone, image=str(busybox_image().write(anyone.folder / "image")))
    script = f"(trap '' TERM; setsid sleep {marker} &); tty; sleep {marker}"
    flags = ["--user", "1234", "-t", "--operation-id", "victim"]
    with start_neighbour(living) as neighbour, start(living, script, *flags):
        wait_for(lambda: len(sleepers(marker)) == 2, "the children")
        living.do("pause")
        for pid in sleepers(marker):
            assert "(stopped)" in Path(f"/proc/{pid}/status").read_text()
        living.do("resume")
        anyone.cli("op", "cancel", "victim")
        wait_for(lambda: anyone.operation("victim")["state"] == "cancelled", "the cancel")
        assert sleepers(marker) == []
        assert_untouched(living, neighbour)
    assert anyone.operation("victim")["result"]["stdout"]["text"].startswith("/dev/pts/")


def test_a_timeout_ends_its_own_tree_and_a_plain_exit_leaves_survivors(anyone, marker):
    living = create(anyone)
    assert living.run(f"sleep 1{marker} & echo $! >pid; echo left") == "left\n"
    late = observe(living, f"(setsid sleep {marker} &); sleep {marker}", "--timeout", "1s")
    assert (late["exit"], late["result"]["reason"]) == (124, "timeout")
    assert (len(sleepers(marker)), len(sleepers(f"1{marker}"))) == (0, 1)
    living.run("kill $(cat pid)")
    wait_for(lambda: not sleepers(f"1{marker}"), "a signal from another command")


@pytest.mark.parametrize(
    ("limit", "value", "load"),
    [("memory", "64M", ALLOCATE.format(150)), ("pids", "10", f"python3 -c '{SPAWNER}'")],
    ids=["memory", "pids"],
)
def test_a_limit_of_one_command_holds_for_it_alone_or_is_refused(anyone, limit, value, load):
    living = create(anyone)
    with start_neighbour(living) as neighbour:
        limited = observe(living, load, f"--{limit}", value)
        assert_untouched(living, neighbour)
    # Without a cgroup, only the processes of a whole environment can be limited.
    if enforces(anyone, "memory"):
        assert limited["result"]["reason"] == f"{limit}_limit"
    else:
        assert_refused(limited, f"--{limit}")
    assert observe(living, load)["exit"] == 0
    held = holdings(anyone)
    living.destroy()
    assert still_there(held) == []


@pytest.mark.needs_root
def test_a_busy_command_is_held_to_its_own_share(provost):
    living = create(provost)
    busy = observe(living, "while :; do :; done", "--cpu", "0.1", "--timeout", "2s")
    usage = busy["result"]["usage"]
    assert 0 < usage["cpu_ms"] <= 0.1 * usage["wall_ms"] + 100
    held = holdings(provost)
    living.destroy()
    assert still_there(held) == []


@pytest.mark.needs_root
@pytest.mark.parametrize(
    ("budget", "load", "reason"),
    [
        ({"memory_mb": 64}, ALLOCATE.format(150), "memory_limit"),
        ({"pids": 20}, f"python3 -c '{SPAWNER}'", "pids_limit"),
        ({"disk_mb": 8}, "for n in $(seq 200); do head -c 1M /dev/zero >$n; done", "disk_limit"),
    ],
    ids=["memory", "pids", "disk"],
)
def test_a_limit_of_the_environment_is_put_down_to_the_right_command(provost, budget, load, reason):
    living = create(provost, **budget)
    with start_neighbour(living) as neighbour:
        assert observe(living, load)["result"]["reason"] == reason
        assert_untouched(living, neighbour)


def test_a_reader_that_stalls_holds_up_no_other_command(provost):
    living = create(provost)
    with start(living, "echo up; head -c 20M /dev/zero") as stalled:
        assert living.run("head -c 20M /dev/zero | wc -c") == f"{20 << 20}\n"
        assert len(stalled.stdout.read()) == 20 << 20


def test_nothing_inside_leads_to_the_socket_of_the_guest(anyone):
    living = create(anyone)
    (socket,) = anyone.home.glob("local/environments/*/guest.sock")
    assert anyone.host(["test", "-S", socket]).returncode == 0
    assert observe(living, f"test -e {socket} || test -e /.provost/guest.sock")["exit"] == 1
    assert observe(living, "readlink /proc/self/fd/0")["exit"] == 0
    assert observe(living, "readlink /proc/1/fd/0")["exit"] == 1
    assert living.run("ls /proc/self/fd") == "0\n1\n2\n3\n"


def test_a_command_cannot_end_the_guest(anyone):
    living = create(anyone)
    living.run("for name in KILL STOP TERM IO CHLD; do kill -s $name 1; done; true")
    assert living.run("echo alive") == "alive\n"


def test_a_run_dies_with_the_daemon_and_a_living_environment_does_not(anyone, marker):
    living = create(anyone)
    living.leave_running(f"sleep 1{marker}")
    with anyone.start_script(f"echo up; sleep {marker}"):
        wait_for(lambda: sleepers(marker), "the run")
        anyone.kill_daemon()
        wait_for(lambda: not sleepers(marker), "the end of the run")
    assert len(sleepers(f"1{marker}")) == 1
