"""A command behaves in a sandbox as it would if it ran directly."""

import hashlib
import json
import os
import signal
import subprocess

import pytest

from driver import PATIENCE, SYSTEM_PATH, processes_with, snapshot, wait_for


def test_a_plain_command_prints_only_its_own_output(anyone):
    done = anyone.sh("echo out; echo err >&2; exit 3")
    assert (done.returncode, done.stdout, done.stderr) == (3, b"out\n", b"err\n")


def test_everyday_linux_works_and_the_hosts_home_is_untouched(anyone):
    script = """
import getpass, multiprocessing, os, socket, tempfile
if __name__ == "__main__":
    assert multiprocessing.Pool(2).map(abs, [-1]) == [1]
    leader, follower = os.openpty()
    assert os.isatty(follower)
    tempfile.TemporaryFile().write(b"x")
    server = socket.create_server(("localhost", 80))
    address = socket.getaddrinfo("localhost", 80, socket.AF_INET, flags=socket.AI_ADDRCONFIG)
    socket.create_connection(address[0][4])
    socket.gethostbyname(socket.gethostname())
    print(getpass.getuser())
"""
    anyone.write("everyday.py", script)
    done = anyone.sh("python3 everyday.py >/dev/stdout && mkdir -p ~/.cache/x && id -un")
    assert (done.returncode, done.stdout) == (0, b"agent\nagent\n"), done.stderr
    assert snapshot(anyone.user_home) == {}


def test_arguments_reach_the_program_unchanged(anyone):
    words = ["a!b", "c'd", "$e", "", "--json", "日本語", b"\xff\xfe"]
    expected = b"[a!b][c'd][$e][][--json][" + "日本語".encode() + b"][\xff\xfe]"
    assert anyone.output("run", "--", "printf", "[%s]", *words) == expected


def test_the_callers_variables_are_not_inherited(anyone):
    script = 'echo "${MADE_UP_TOKEN-unset} $GIVEN $PWD"'
    anyone.make_folder(anyone.workspace / "sub")
    done = anyone.sh(script, "--env", "GIVEN=a=b c", "--cwd", "sub", env={"MADE_UP_TOKEN": "x"})
    assert done.stdout == b"unset a=b c /workspace/sub\n"


def test_a_program_that_cannot_run_exits_as_in_a_shell(anyone):
    anyone.write("plain.txt", "text")
    anyone.write("windows.sh", "#!/bin/sh\r\necho hi\r\n", 0o755)
    missing = anyone.cli("run", "--", "no-such-program")
    assert missing.returncode == 127
    assert b"no-such-program: command not found" in missing.stderr
    assert anyone.cli("run", "--", "./plain.txt").returncode == 126
    assert b"CRLF" in anyone.cli("run", "--", "./windows.sh").stderr
    assert anyone.sh("kill -SEGV $$").returncode == 128 + signal.SIGSEGV


def test_a_command_ends_when_its_main_process_does(anyone, marker):
    observation = anyone.observe(f"sleep {marker} & echo done", "--timeout", "60s")
    assert observation["result"]["stdout"]["text"] == "done\n"
    assert observation["result"]["reason"] == "exited"
    assert processes_with(marker) == []


def test_git_log_does_not_wait_for_a_pager(anyone):
    anyone.repository({"file": "x"})
    loop = "for n in $(seq 99); do git -c user.name=t -c user.email=t@example.invalid"
    anyone.host(["sh", "-c", f"{loop} commit -q --allow-empty -m $n; done"])
    assert anyone.output("run", "--", "git", "log").count(b"\nAuthor: ") == 100


def test_open_standard_input_is_not_waited_for(anyone):
    with anyone.start("run", "--", "echo", "done", stdin=subprocess.PIPE) as process:
        assert process.wait(PATIENCE) == 0
        assert process.stdout.read() == b"done\n"


def test_standard_input_passes_through_and_is_recorded(anyone):
    data = os.urandom(5_000_000)
    assert anyone.output("run", "--operation-id", "cat", "--", "cat", input=data) == data
    recorded = anyone.operation("cat")["result"]["stdin_hash"]
    assert recorded == "sha256:" + hashlib.sha256(data).hexdigest()
    assert anyone.output("run", "--", "head", "-c", "1", input=data) == data[:1]


def test_a_closed_pipe_ends_the_command(anyone):
    done = anyone.host(["sh", "-c", f"{anyone.programs}/provost run -- yes | head -n 1"])
    assert done.stdout == b"y\n"
    (listed,) = anyone.json("op", "list")
    assert anyone.operation(listed["operation_id"])["result"]["signal"] == signal.SIGPIPE


def test_a_timeout_leaves_no_survivor(anyone, marker):
    script = f'setsid sh -c "sleep 5; touch late; sleep {marker}" & sleep {marker}'
    observation = anyone.observe(script, "--timeout", "1s", "--check", "true")
    assert (observation["exit"], observation["result"]["reason"]) == (124, "timeout")
    assert observation["changes"] == []
    assert processes_with(marker) == []


def test_term_to_the_cli_reaches_the_command(anyone, marker):
    with anyone.start_script(f'trap "exit 7" TERM; sleep {marker} & echo up; wait') as process:
        process.terminate()
        assert process.wait(PATIENCE) == 7
    assert processes_with(marker) == []


def test_the_death_of_the_cli_cancels_the_command(anyone, marker):
    with anyone.start_script(f"echo up; sleep {marker}", "--operation-id", "orphan") as process:
        process.kill()
    assert anyone.json("op", "wait", "orphan")["state"] == "cancelled"
    assert processes_with(marker) == []


def test_cancel_ends_the_whole_tree_and_keeps_partial_results(anyone, marker):
    script = f"""
        trap "" TERM; echo work >made
        (setsid sh -c "sleep {marker} &" &); sleep {marker} &
        echo before; sleep {marker}"""
    with anyone.start_script(script, "--operation-id", "stubborn") as process:
        wait_for(lambda: len(processes_with(f"sleep\0{marker}")) == 3, "three sleepers")
        observation = anyone.json("op", "cancel", "stubborn")
        assert processes_with(f"sleep\0{marker}") == []
        assert process.wait(PATIENCE) == 128 + signal.SIGKILL
    assert (observation["state"], observation["result"]["reason"]) == ("cancelled", "cancelled")
    assert observation["result"]["partial"]
    assert anyone.output("op", "logs", "stubborn") == b"before\n"
    assert b"+work" in anyone.output("diff", "stubborn")
    events = [
        json.loads(line).get("event") for line in anyone.output("audit", "export").split(b"\n")[:-1]
    ]
    assert events.index("operation.cancelling") < events.index("operation.cancelled")


def test_output_keeps_its_exact_bytes(anyone):
    assert anyone.output("run", "--", "printf", r"a\n\nb\r\nc") == b"a\n\nb\r\nc"
    split = r"printf '\342\202'; sleep 0.1; printf '\254'"
    assert anyone.sh(split).stdout == "€".encode()
    assert anyone.observe(split)["result"]["stdout"]["text"] == "€"
    binary = anyone.observe(r"printf '\000\377'")
    assert anyone.artifact(binary, "stdout.log") == b"\0\xff"


def test_a_long_log_gives_a_short_observation_and_can_be_fetched(anyone):
    done = anyone.sh("yes 0123456789 | head -c 3000000; echo FAILED; exit 1", "--json")
    assert done.returncode == 1
    assert len(done.stdout) <= 16 * 1024 + 1
    observation = json.loads(done.stdout)
    stdout = observation["result"]["stdout"]
    assert "FAILED" in stdout["text"]
    assert stdout["bytes"] == 3_000_007
    assert 2_980_000 < stdout["omitted_bytes"] < 3_000_000
    whole = anyone.output("artifact", "get", stdout["artifact_id"])
    assert whole == (b"0123456789\n" * 300_000)[:3_000_000] + b"FAILED\n"


@pytest.mark.parametrize("linked", [False, True], ids=["repository", "linked_worktree"])
def test_git_works_and_commits_come_back_as_a_bundle(anyone, linked):
    anyone.repository({"file": "one\n"})
    folder = anyone.workspace
    if linked:
        folder = anyone.make_folder("trees") / "linked"
        anyone.git("worktree", "add", "--quiet", folder)
    before = snapshot(anyone.workspace), snapshot(folder)
    script = "git status && echo two >file && git commit -qam Inside && git status --porcelain"
    observation = anyone.observe(script, cwd=folder)
    assert (observation["exit"], observation["result"]["stderr"]["text"]) == (0, "")
    assert (snapshot(anyone.workspace), snapshot(folder)) == before
    assert [change["path"] for change in observation["changes"]] == ["file"]

    bundle = anyone.write(anyone.user_home / "b", anyone.artifact(observation, "commits.bundle"))
    anyone.git("fetch", "--quiet", bundle, "HEAD", cwd=folder)
    assert anyone.git("log", "--format=%s", "FETCH_HEAD", cwd=folder) == "Inside\nStart\n"


def test_a_git_file_that_points_at_another_repository_shows_nothing(anyone):
    anyone.repository({"file": "one\n"})
    anyone.git("worktree", "add", "--quiet", anyone.make_folder("trees") / "linked")
    impostor = anyone.make_folder("impostor")
    anyone.write(impostor / ".git", f"gitdir: {anyone.workspace}/.git/worktrees/linked\n")
    assert anyone.sh(f"test -e {anyone.workspace}/.git", cwd=impostor).returncode == 1


@pytest.mark.parametrize(
    "command",
    [
        "git mv dir other",
        "python3 -c \"import os; os.rename('dir', 'other')\"",
        "node -e \"fs.renameSync('/workspace/dir', '/workspace/other')\"",
    ],
    ids=["git", "python", "node"],
)
def test_a_folder_of_the_base_can_be_renamed(anyone, command):
    anyone.repository({"dir/a": "a\n", "dir/deep/b.sh": "b\n"})
    observation = anyone.observe(command + " && test -x other/deep/b.sh && ls -A")
    assert observation["result"]["stdout"]["text"] == ".git\nother\n", observation
    assert {(change["path"], change["change"]) for change in observation["changes"]} == {
        ("dir/a", "deleted"),
        ("dir/deep/b.sh", "deleted"),
        ("other/a", "added"),
        ("other/deep/b.sh", "added"),
    }


@pytest.mark.parametrize(
    ("programs_folder", "credentials"),
    [
        (".pyenv/shims", ".pyenv/pip.conf"),
        (".nvm/versions/node/v20.1.0/bin", ".nvm/versions/node/v20.1.0/etc/npmrc"),
        (".cargo/bin", ".cargo/credentials.toml"),
        ("miniconda3/bin", "miniconda3/.condarc"),
    ],
    ids=["pyenv", "nvm", "rustup", "conda"],
)
def test_a_toolchain_in_the_home_is_found_and_nothing_else(anyone, programs_folder, credentials):
    home = anyone.user_home
    tool = anyone.write(home / programs_folder / "home-tool", "#!/bin/sh\necho found\n", 0o755)
    decoys = [credentials, ".ssh/id_decoy", ".npmrc", "notes.txt", "bin/script"]
    for name in decoys:
        anyone.write(home / name, "DECOY")
    home.chmod(0o700)
    script = f"home-tool; echo x >>{tool} || echo read-only; cd {home}; cat {' '.join(decoys)}"
    done = anyone.sh(script, env={"PATH": f"{tool.parent}:{home}/bin:{SYSTEM_PATH}"})
    assert done.stdout == b"found\nread-only\n"


def test_an_active_virtual_environment_in_the_workspace_works(anyone):
    anyone.host(["python3", "-m", "venv", "--without-pip", ".venv"])
    programs = anyone.workspace / ".venv/bin"
    anyone.write(programs / "tool", f"#!{programs}/python\nimport sys; print(sys.prefix)\n", 0o755)
    printed = anyone.output("run", "--", "tool", env={"PATH": f"{programs}:{SYSTEM_PATH}"})
    assert printed.endswith(b"/.venv\n")
