"""Commands with a terminal, seen from a real one: modes, size, keys, detaching and attaching."""

import signal
import subprocess
import termios
from pathlib import Path

import pytest

from driver import PATIENCE, processes_with, wait_for
from terminal import DETACH_KEYS, Terminal

SHELL = ["--env", "PS1=prompt> ", "--", "bash", "--norc"]
REPORTS_SIZE = "trap 'stty size' WINCH; stty size; while :; do sleep 0.05; done"


@pytest.fixture(params=["run", "exec"])
def start(request, provost):
    """The first words of a command with a terminal, in either kind of environment."""
    where = ["run"] if request.param == "run" else ["exec", provost.create_environment()]
    return [*where, "-t", "--operation-id", "work"]


def state_of(user, operation_id="work"):
    return user.operation(operation_id)["state"]


def test_a_shell_works_and_the_mode_is_restored(anyone):
    for where in (["run"], ["exec", anyone.create_environment()]):
        with Terminal(anyone, *where, "-it", *SHELL) as terminal:
            terminal.expect("prompt> ")
            assert terminal.is_raw
            terminal.type("test -t 0 -a -t 1 -a -t 2 && echo $((6 * 7)) é $TERM >/dev/tty\r")
            terminal.expect("42 é xterm")
            terminal.type("exit 7\r")
            assert terminal.finish() == 7
            assert terminal.mode == terminal.usual_mode


def test_the_size_follows_the_window(provost, start):
    with Terminal(provost, *start, "--", "sh", "-c", REPORTS_SIZE, size=(31, 101)) as terminal:
        terminal.expect("31 101\r\n")
        terminal.resize(50, 132)
        terminal.expect("50 132\r\n")
    provost.output("op", "cancel", "work")


def test_ctrl_c_goes_to_the_job_in_the_foreground_however_often(provost, start):
    with Terminal(provost, *start, *SHELL) as terminal:
        for _ in range(3):
            terminal.expect("prompt> ")
            terminal.type("sh -c 'echo sleep$((1))ng; exec sleep 600'\r")
            terminal.expect("sleep1ng")
            terminal.type("\x03")
        terminal.expect("prompt> ")
        terminal.type("exit\r")
        assert terminal.finish() == 130
    assert state_of(provost) == "completed"


@pytest.mark.parametrize("way", ["keys", "hang-up", "kill"])
def test_a_terminal_is_left_and_taken_up_again(provost, start, way):
    with Terminal(provost, *start, *SHELL) as first:
        first.expect("prompt> ")
        first.type("kept=$((6 * 7)); echo before$kept\r")
        first.expect("before42")
        if way == "keys":
            first.type(DETACH_KEYS)
            assert first.finish() == 0
            first.expect("provost op attach work")
            assert first.mode == first.usual_mode
        elif way == "hang-up":
            assert first.hang_up() == 128 + signal.SIGHUP
    with Terminal(provost, "op", "attach", "work", size=(40, 120)) as second:
        second.expect("before42")
        second.type("echo after$kept $(stty size); exit 3\r")
        second.expect("after42 40 120")
        assert second.finish() == 3
        assert second.mode == second.usual_mode
    assert state_of(provost) == "completed"


def test_the_keys_that_detach_can_be_chosen(provost):
    echo_keys = ["--", "sh", "-c", "stty raw -echo; echo ready; head -c 3 | od -An -tx1; sleep 600"]
    flags = ["-t", "--operation-id", "work", "--detach-keys", "ctrl-a,d"]
    with Terminal(provost, "run", *flags, *echo_keys) as terminal:
        terminal.expect("ready")
        terminal.type(DETACH_KEYS + "\x01\x01d")
        assert terminal.finish() == 0
    wait_for(lambda: b"10 11 01" in provost.output("op", "logs", "work"), "the keys")
    assert state_of(provost) == "running"


def test_attaching_redraws_and_leaving_undoes_the_screen_modes(provost, start):
    program = r"""trap 'echo drawn$((n += 1))' WINCH; printf '\33[?1049h\33[?25l\33[6nready\n'
                  while :; do sleep 0.05; done"""
    provost.output(*start, "--detach", "--", "sh", "-c", program)
    wait_for(lambda: b"ready" in provost.output("op", "logs", "work"), "the program")
    with Terminal(provost, "op", "attach", "work", size=(24, 80)) as terminal:
        terminal.expect("\x1b[?1049h\x1b[?25lready")
        terminal.expect("drawn1")
        terminal.type(DETACH_KEYS)
        assert terminal.finish() == 0
        terminal.expect("\x1b[?1049l\x1b[?25h")
    provost.output("op", "cancel", "work")


def test_only_recent_output_is_shown_again_unless_an_offset_is_given(provost, start):
    everything = provost.output(*start, "--", "seq", "100000")
    assert everything.split() == [b"%d" % number for number in range(1, 100001)]
    assert provost.output("op", "attach", "work") == everything[-65536:]
    assert provost.output("op", "attach", "work", "--offset", "3") == everything[3:]


@pytest.mark.parametrize("way", ["timeout", "cancel", "daemon", "fatal signal", "signal"])
def test_the_mode_is_restored_on_every_way_out(provost, way):
    flags = ["-t", "--operation-id", "work", *["--timeout", "1s"] * (way == "timeout")]
    with Terminal(provost, "run", *flags, "--", "sh", "-c", "echo up; exec sleep 600") as terminal:
        terminal.expect("up")
        if way == "cancel":
            provost.output("op", "cancel", "work")
        elif way == "daemon":
            provost.kill_daemon()
        elif way != "timeout":
            terminal.process.send_signal(signal.SIGTERM if way == "signal" else signal.SIGALRM)
        codes = {"timeout": 124, "daemon": 123, "fatal signal": -signal.SIGALRM}
        assert terminal.finish() == codes.get(way, 128 + signal.SIGTERM)
        assert terminal.mode == terminal.usual_mode


def test_ctrl_c_ends_the_checks_that_follow_a_terminal(provost, start, marker):
    with Terminal(provost, *start, "--check", f"exec sleep {marker}", "--", "true") as terminal:
        wait_for(lambda: processes_with(f"sleep\0{marker}"), "the check")
        wait_for(lambda: not terminal.is_raw, "the usual mode")
        terminal.type("\x03")
        assert terminal.finish() == 123


def test_a_stopped_client_gives_the_terminal_back_meanwhile(provost):
    with Terminal(provost, "run", "-t", *SHELL) as terminal:
        terminal.expect("prompt> ")
        terminal.process.send_signal(signal.SIGTSTP)
        status = Path(f"/proc/{terminal.process.pid}/status")
        wait_for(lambda: "(stopped)" in status.read_text(), "the stop")
        assert terminal.mode == terminal.usual_mode
        terminal.process.send_signal(signal.SIGCONT)
        terminal.await_raw_mode()
        terminal.type("exit 4\r")
        assert terminal.finish() == 4


def test_it_works_when_standard_input_is_no_terminal(provost, start):
    script = 'stty size; wc -c >count; echo "got $(cat count)"'
    output = provost.output(*start, "--", "sh", "-c", script, input=b"one\ntwo")
    assert b"24 80\r\n" in output
    assert output.endswith(b"got 7\r\n")
    assert provost.output(*start[:-2], "--", "cat") == b""


def test_a_terminal_outlives_a_restart_of_the_daemon(provost):
    environment = provost.create_environment()
    with Terminal(provost, "exec", environment, "-t", *SHELL) as terminal:
        terminal.expect("prompt> ")
        terminal.type("kept=$((6 * 7)); echo before$kept\r")
        terminal.expect("before42")
        provost.kill_daemon()
        provost.start_daemon()
        terminal.type("echo after$kept; exit\r")
        terminal.expect("after42")
        assert terminal.finish() == 0
        assert terminal.screen.count(b"before42") == 1


def test_a_hang_up_is_not_the_end_of_a_plain_commands_input(provost):
    environment = provost.create_environment()
    flags = ["--operation-id", "work", "--", "sh", "-c", "sed -u s/^/got-/; echo ended"]
    with Terminal(provost, "exec", environment, *flags) as terminal:
        terminal.type("one\r")
        terminal.expect("got-one")
        assert terminal.mode[3] & termios.ICANON
        assert terminal.hang_up() == 128 + signal.SIGHUP
    assert provost.output("op", "attach", "work", input=b"two\n") == b"got-one\ngot-two\nended\n"


def test_a_terminal_can_be_driven_over_plain_http(provost, start):
    provost.output(*start, "--detach", "--", "sh", "-c", "read a; echo got $a $(stty size); cat")

    def post(route, body):
        return provost.request("POST", f"/v1/operations/work/{route}", body).status

    assert post("resize", {"rows": 0, "columns": 5}) == 400
    assert post("resize", {"rows": 12, "columns": 34}) == 200
    assert post("input", b"this\n") == 200
    wait_for(lambda: b"got this 12 34" in provost.output("op", "logs", "work"), "the answer")
    assert post("input?end=true", b"") == 200
    assert provost.cli("op", "wait", "work").returncode == 0
    assert post("input", b"late") == 409


def test_only_who_may_cancel_may_type(provost):
    def holding(user, role):
        return {"PROVOST_TOKEN": provost.token(user, role)}

    own = holding("worker", "agent")
    flags = ["-t", "--detach", "--operation-id", "work"]
    provost.output("run", *flags, "--", "sh", "-c", "read a; echo got $a", env=own)
    strangers = [(holding("judge", "approver"), 403), (holding("other", "agent"), 404)]
    bodies = {"input": b"wrong\n", "signal": {"signal": 9}, "resize": {"rows": 1, "columns": 1}}
    for env, status in strangers:
        assert provost.cli("op", "attach", "work", input=b"wrong\n", env=env).returncode == 125
        for route, body in bodies.items():
            path = f"/v1/operations/work/{route}"
            assert provost.request("POST", path, body, env["PROVOST_TOKEN"]).status == status
    with provost.start("op", "attach", "work", stdin=subprocess.PIPE, env=own) as attached:
        output, _ = attached.communicate(b"right\n", timeout=PATIENCE)
    assert output.endswith(b"got right\r\n")
    assert b"wrong" not in output
