"""Commands and terminals of a sandbox, through the stock E2B SDKs."""

import base64
import hashlib
import re

import e2b
import pytest

from driver import processes_with, wait_for
from e2b_inside import begin, envelope, image_sandbox, messages, operations, unary

START = "/process.Process/Start"


def pids_of(sandbox):
    return [process.pid for process in sandbox.commands.list()]


def stream_into(sdk, module, pid, chunks):
    if not sdk.is_async:
        return module.stream_input(pid, iter(chunks))
    handle = module.stream_input(pid)
    for chunk in chunks:
        handle.send(chunk)
    return handle.close()


def test_a_command_is_an_operation_with_its_output_and_its_exit(cloud, sdk):
    sandbox = sdk.Sandbox.create(envs={"A": "1", "B": "2"})
    seen = []
    script = 'echo "$A $B $(whoami) $PWD"; printf "\\303"; printf "\\244" ; echo oh >&2'
    done = sandbox.commands.run(script, envs={"B": "'ü' $x"}, on_stdout=seen.append)
    assert (done.stdout, done.stderr) == ("1 'ü' $x user /home/user\nä", "oh\n")
    assert (done.exit_code, done.error, "".join(seen)) == (0, None, done.stdout)
    record = cloud.provost.operation(operations(cloud)[0]["operation_id"])
    assert record["proposal"]["action"]["argv"] == ["/bin/bash", "-l", "-c", script]
    assert record["ticket"] and record["identity"]["user"] == "bot"
    assert len(operations(cloud)) == 2
    with pytest.raises(e2b.CommandExitException) as failed:
        sandbox.commands.run("echo out; exit 3")
    assert (failed.value.exit_code, failed.value.stdout) == (3, "out\n")
    assert failed.value.error == "exit status 3"
    sandbox.commands.run("mkdir sub; command -v git python3; cat")
    for cwd in ("sub", "~/sub", "/home/user/sub"):
        assert sandbox.commands.run("pwd", cwd=cwd, user="user").stdout == "/home/user/sub\n"
    assert sandbox.commands.run("echo $0", shell=["sh", "-c"]).stdout == "sh\n"
    assert sandbox.commands.run("seq 400000").stdout.split() == [str(n + 1) for n in range(400000)]


def test_a_command_that_cannot_start_says_why(sandbox):
    for options, cause in [
        ({"cwd": "/nowhere"}, "working folder /nowhere"),
        ({"user": "root"}, "no user `root`.*template of an image"),
        ({"envs": {"A=": "1"}}, "A="),
    ]:
        with pytest.raises(e2b.InvalidArgumentException, match=cause):
            sandbox.commands.run("true", background=True, **options)
    with pytest.raises(e2b.CommandExitException, match="command not found"):
        sandbox.commands.run("true", shell=["no-shell"])
    sandbox.kill()
    for call in (lambda: sandbox.commands.run("true"), sandbox.commands.list):
        with pytest.raises(e2b.exceptions.SandboxNotRunningException):
            call()


def test_background_commands_have_their_real_pids(sandbox, marker):
    script = f"echo $$ >pid; exec sleep {marker}"
    first = sandbox.commands.run(script, background=True, envs={"A": "1"}, cwd="/home/user")
    second, third = (sandbox.commands.run("sleep 99", background=True) for _ in range(2))
    wait_for(lambda: processes_with(marker), "the command")
    assert sandbox.files.read("pid") == f"{first.pid}\n"
    assert pids_of(sandbox) == [first.pid, second.pid, third.pid]
    listed = sandbox.commands.list()
    assert (listed[0].cmd, listed[0].args) == ("/bin/bash", ["-l", "-c", script])
    assert (listed[0].envs, listed[0].cwd, listed[1].cwd) == ({"A": "1"}, "/home/user", None)
    assert first.kill() and not processes_with(marker) and not first.kill()
    sandbox.commands.run(f"kill {second.pid}")
    for handle in (first, second):
        with pytest.raises(e2b.CommandExitException, match="code -1"):
            handle.wait()
    assert pids_of(sandbox) == [third.pid] and not sandbox.commands.kill(1)
    with pytest.raises(e2b.NotFoundException):
        sandbox.commands.connect(first.pid)
    sandbox.kill()
    with pytest.raises(e2b.exceptions.SandboxNotRunningException):
        third.wait()


def test_the_timeout_ends_a_command(sandbox, marker):
    with pytest.raises(e2b.TimeoutException):
        sandbox.commands.run(f"sleep {marker} & wait", timeout=0.5)
    wait_for(lambda: not pids_of(sandbox), "its end")
    assert not processes_with(marker)


def test_input_arrives_whole_and_in_order(sdk, sandbox):
    handle = sandbox.commands.run("sha256sum", background=True, stdin=True)
    chunks = [b"\0\xff" * 1_500_000, "ä", b"", b"end"]
    handle.send_stdin("a")
    sandbox.commands.send_stdin(handle.pid, chunks[0])
    stream_into(sdk, sandbox.commands, handle.pid, chunks)
    handle.close_stdin()
    sent = b"a" + chunks[0] * 2 + "äend".encode()
    assert handle.wait().stdout.split()[0] == hashlib.sha256(sent).hexdigest()
    deaf = sandbox.commands.run("sleep 99", background=True)
    with pytest.raises(e2b.SandboxException, match="without `stdin`"):
        deaf.send_stdin("a")
    with pytest.raises(e2b.InvalidArgumentException, match="has no terminal"):
        sandbox.pty.resize(deaf.pid, e2b.PtySize(1, 1))
    with pytest.raises(e2b.NotFoundException):
        stream_into(sdk, sandbox.commands, handle.pid, ["late"])


def test_a_command_outlives_its_client_a_pause_and_the_daemon(cloud, sdk, sandbox):
    handle = sandbox.commands.run("read a; read b; echo $a$b", background=True, stdin=True)
    handle.send_stdin("1\n")
    handle.disconnect()
    sandbox.pause()
    with pytest.raises(e2b.exceptions.SandboxNotRunningException):
        sandbox.commands.list()
    sandbox.connect()
    cloud.restart()
    sandbox = sdk.Sandbox.connect(sandbox.sandbox_id)
    assert pids_of(sandbox) == [handle.pid]
    again = sandbox.commands.connect(handle.pid)
    sandbox.commands.send_stdin(handle.pid, "2")
    sandbox.commands.close_stdin(handle.pid)
    assert again.wait().stdout == "12\n"


def test_a_terminal(sdk, sandbox):
    shown = []
    listener = {"on_data": shown.append} if sdk.is_async else {}
    first = sandbox.pty.create(e2b.PtySize(rows=30, cols=100), envs={"A": "b"}, **listener)
    sandbox.pty.send_stdin(first.pid, b"echo $A-$TERM; stty size >one\n")
    wait_for(lambda: sandbox.commands.run("cat one || true").stdout == "30 100\n", "the size")
    first.disconnect()
    again = sandbox.pty.connect(first.pid, **listener)
    sandbox.pty.resize(first.pid, e2b.PtySize(rows=11, cols=77))
    with pytest.raises(e2b.InvalidArgumentException, match="has a terminal"):
        sandbox.commands.close_stdin(first.pid)
    stream_into(sdk, sandbox.pty, first.pid, [b"echo $A-$TERM $(stty", b" size); exit 4\n"])
    with pytest.raises(e2b.CommandExitException, match="code 4"):
        again.wait(**({} if sdk.is_async else {"on_pty": shown.append}))
    assert b"b-xterm-256color 11 77\r\n" in b"".join(shown)
    other = sandbox.pty.create(e2b.PtySize(rows=1, cols=1), timeout=0, **listener)
    assert sandbox.pty.kill(other.pid) and not sandbox.pty.kill(other.pid)


def test_an_image_has_users_and_keeps_its_path(cloud, sdk):
    sandbox = image_sandbox(cloud, sdk, User="app", Env=["PATH=/opt/my tools:/bin"])
    script = 'echo "$(whoami) $PWD $PATH"'
    assert sandbox.commands.run(script).stdout == "app /home/app /opt/my tools:/bin\n"
    assert sandbox.commands.run(script, user="root").stdout == "root /root /opt/my tools:/bin\n"
    with pytest.raises(e2b.InvalidArgumentException, match="no user `ghost`"):
        sandbox.commands.run("true", user="ghost")


@pytest.mark.parametrize("sdk", ["sync"], indirect=True)
def test_a_login_shell_still_finds_what_its_profile_names(cloud, sdk):
    sandbox = image_sandbox(cloud, sdk, Env=["PATH=/opt/tools"])
    assert sandbox.commands.run("echo $PATH").stdout == "/opt/tools:/bin\n"
    assert sandbox.files.write("note", "").path == "/root/note"


def test_policy_sees_through_the_shell_and_can_ask(cloud):
    sandbox = e2b.Sandbox.create()
    cloud.configure(
        policy=[
            {"id": "no-push", "match": {"command": "git push *"}, "effect": "deny"},
            {"id": "careful", "match": {"command": "touch *"}, "effect": "ask"},
        ]
    )
    with pytest.raises(e2b.SandboxException, match="no-push"):
        sandbox.commands.run("echo >ran && git push origin main")
    with pytest.raises(e2b.SandboxException, match="needs the approval") as asked:
        sandbox.commands.run("touch ran")
    assert not sandbox.files.exists("ran")
    cloud.provost.output("approval", "approve", re.search(r"apr_\w+", str(asked.value))[0])
    sandbox.commands.run("touch ran")
    assert sandbox.files.exists("ran")
    with pytest.raises(e2b.SandboxException, match="needs the approval"):
        sandbox.commands.run("touch ran")


def test_a_command_fails_with_the_checks_that_policy_requires(cloud):
    sandbox = e2b.Sandbox.create()
    check = {"type": "output", "contains": "fine"}
    cloud.configure(policy=[{"id": "must", "match": {"action": "exec"}, "require_checks": [check]}])
    assert sandbox.commands.run("echo fine").exit_code == 0
    with pytest.raises(e2b.CommandExitException) as failed:
        sandbox.commands.run("echo bad")
    assert failed.value.exit_code == -1 and "exit 0, but" in failed.value.error


def test_a_token_reaches_only_its_own_sandbox_and_commands(cloud):
    mine = e2b.Sandbox.create()
    handle = mine.commands.run("sleep 99", background=True)
    cloud.act_as("boss", "admin")
    as_admin = e2b.Sandbox.connect(mine.sandbox_id)
    of_admin = as_admin.commands.run("sleep 99", background=True)
    assert pids_of(as_admin) == [handle.pid, of_admin.pid] and pids_of(mine) == [handle.pid]
    assert not mine.commands.kill(of_admin.pid)
    for tenant in ("default", "other"):
        cloud.act_as("stranger", tenant=tenant)
        theirs = e2b.Sandbox.create()
        assert unary(cloud, theirs, "process.Process/List", {}) == (200, {"processes": []})
        for method in ("process.Process/List", "filesystem.Filesystem/Stat"):
            assert unary(cloud, theirs, method, {}, E2b_Sandbox_Id=mine.sandbox_id)[0] == 401
        assert not theirs.commands.kill(handle.pid)
    assert pids_of(mine) == [handle.pid]


def test_tags_signals_and_keep_alives_on_the_wire(cloud):
    sandbox = e2b.Sandbox.create()
    script = "trap 'echo bye; exit 7' TERM; echo ready; sleep 99 & wait"
    request = {"process": {"cmd": "sh", "args": ["-c", script]}, "tag": "job"}
    stream = messages(
        begin(cloud, sandbox, "POST", START, envelope(request), Keepalive_Ping_Interval="1")
    )
    pid = next(stream)["event"]["start"]["pid"]
    assert "data" in next(stream)["event"] and next(stream) == {"event": {"keepalive": {}}}
    assert [(one.pid, one.tag) for one in sandbox.commands.list()] == [(pid, "job")]
    signal = {"process": {"tag": "job"}, "signal": "SIGNAL_UNSPECIFIED"}
    assert unary(cloud, sandbox, "process.Process/SendSignal", signal)[0] == 400
    signal["signal"] = "SIGNAL_SIGTERM"
    assert unary(cloud, sandbox, "process.Process/SendSignal", signal) == (200, {})
    data, end, last = [one for one in stream if one != {"event": {"keepalive": {}}}]
    assert base64.b64decode(data["event"]["data"]["stdout"]) == b"bye\n"
    assert end["event"]["end"]["exitCode"] == 7 and last == {}
    for body in (
        b"",
        b"{}",
        envelope(request)[:-1],
        b"\0\xff\xff\xff\xff",
        envelope({"process": {}}),
    ):
        (last,) = messages(begin(cloud, sandbox, "POST", START, body))
        assert last["error"]["code"] == "invalid_argument"
    refused = unary(cloud, sandbox, "process.Process/List", {}, Content_Type="application/proto")
    assert refused[1]["code"] == "unimplemented"


def test_git_against_a_real_repository(sandbox):
    git, files = sandbox.git, sandbox.files
    git.configure_user("Ann O'Hara", "ann@example.test")
    git.init("origin.git", bare=True, initial_branch="main")
    git.init("one", initial_branch="main")
    git.remote_add("one", "origin", "/home/user/origin.git")
    assert git.remote_get("one", "origin") == "/home/user/origin.git"
    files.write("one/a.txt", "first")
    assert git.status("one").untracked_count == 1
    git.add("one")
    git.commit("one", 'It\'s "$first"')
    git.push("one", "origin", "main")
    git.clone("/home/user/origin.git", "two")
    git.create_branch("two", "side")
    assert git.branches("two").current_branch == "side"
    git.checkout_branch("two", "main")
    git.delete_branch("two", "side")
    assert git.branches("two").branches == ["main"]
    files.write("two/a.txt", "lost")
    git.restore("two", ["a.txt"])
    assert files.read("two/a.txt") == "first"
    git.commit("one", "Second", allow_empty=True)
    git.push("one")
    git.pull("two")
    log = "git -C two log --format='%an: %s'"
    assert sandbox.commands.run(log).stdout.startswith("Ann O'Hara: Second\n")
    git.reset("two", "hard", "HEAD~")
    assert sandbox.commands.run(log).stdout == "Ann O'Hara: It's \"$first\"\n"
    assert git.status("two").behind == 1
    git.set_config("a.b", "c d", scope="local", path="two")
    assert git.get_config("a.b", scope="local", path="two") == "c d"
    git.dangerously_authenticate("ann", "word", host="git.test")
    assert files.read(".git-credentials") == "https://ann:word@git.test\n"


@pytest.mark.needs_node
def test_the_javascript_sdk(cloud):
    cloud.node("commands.mjs")
