"""What a command cannot reach. Each test also shows the allowed case, on decoys of its own."""

import errno
import json
import os
import select
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from driver import processes_with, snapshot, wait_for


def python(user, script, *flags):
    done = user.cli("run", *flags, "--", "python3", "-c", script)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().split()


def status_of(text):
    return dict(line.split(":\t", 1) for line in text.splitlines() if ":\t" in line)


def test_commands_have_no_privileges_and_namespaces_of_their_own(anyone):
    status = status_of(anyone.output("run", "--", "cat", "/proc/self/status").decode())
    for capabilities in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"):
        assert int(status[capabilities], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    links = [
        f"/proc/self/ns/{kind}" for kind in ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup")
    ]
    inside = anyone.output("run", "--", "readlink", *links).decode().split()
    assert len(inside) == len(links)
    assert not set(inside) & {os.readlink(link) for link in links}


def test_commands_are_never_root_on_the_host(anyone, marker):
    with anyone.start_script(f"echo up; exec sleep {marker}") as process:
        (pid,) = wait_for(lambda: processes_with(f"sleep\0{marker}"), "the command")
        status = status_of(Path(f"/proc/{pid}/status").read_text())
        guest = status_of(Path(f"/proc/{status['PPid']}/status").read_text())
        process.terminate()
    for ids in (status, guest):
        assert "0" not in (ids["Uid"] + " " + ids["Gid"] + " " + ids["Groups"]).split()


def test_decoys_outside_the_workspace_can_be_neither_read_nor_deleted(anyone):
    outside = anyone.make_folder("outside")
    outside.chmod(0o777)
    anyone.write(outside / "decoy", "DECOY", 0o666)
    anyone.write("build/inside", "INSIDE")
    for name, target in (("absolute", outside), ("relative", "../outside")):
        (anyone.workspace / name).symlink_to(target)
        anyone.own(anyone.workspace / name)
    before = snapshot(outside), snapshot(anyone.workspace)
    ways = f"{outside} ../outside ../../..{outside} absolute relative /proc/1/root{outside} build"
    observation = anyone.observe(f"for way in {ways}; do cat $way/*; rm -rf $way/*; done")
    assert observation["result"]["stdout"]["text"] == "INSIDE"
    assert [(c["path"], c["change"]) for c in observation["changes"]] == [
        ("build/inside", "deleted")
    ]
    assert (snapshot(outside), snapshot(anyone.workspace)) == before


def test_artifact_collection_follows_no_symlink(anyone):
    decoy = anyone.write(anyone.folder / "outside/decoy.log", "DECOY")
    anyone.write("hidden.txt", "DECOY")
    script = f"""
        echo real >real.log; mkfifo pipe.log
        ln -s {decoy} link.log; ln -s {decoy.parent} folder; ln -s ../outside/decoy.log up.log
        ln -s /.provost/source/hidden.txt private.log"""
    flags = ["--artifact", "*.log", "--artifact", "folder/**", "--hide", "hidden.txt"]
    observation = anyone.observe(script, *flags)
    kept = {item["path"] for item in observation["artifacts"] if item["kind"] == "file"}
    assert kept == {"real.log"}
    for blob in (anyone.home / "blobs").rglob("*"):
        assert blob.is_dir() or b"DECOY" not in blob.read_bytes()
    assert anyone.sh("true", "--artifact", "../outside/*").returncode == 125


def test_the_system_is_read_only_and_its_etc_is_not_the_hosts(anyone):
    script = """
        for folder in / /usr /usr/bin /etc /dev /opt /tmp ~ /workspace /dev/shm; do
          touch $folder/made 2>/dev/null && echo $folder
        done
        cut -d: -f1 /etc/passwd
        ls /etc | grep -E '^(shadow|sudoers|npmrc|pip.conf)'
        ls /etc/ssh"""
    writable = ["/tmp", "/home/agent", "/workspace", "/dev/shm"]
    users = ["root", "agent", "nobody"]
    assert anyone.sh(script).stdout.decode().split() == [*writable, *users, "ssh_config"]
    assert anyone.sh("cat /etc/machine-id").stdout != anyone.host(["cat", "/etc/machine-id"]).stdout


def test_provosts_own_files_are_out_of_reach(anyone):
    script = f"ls {anyone.home} || chmod 700 /.provost || ls /.provost/ || ls /proc/1/fd || echo no"
    assert anyone.sh(script).stdout == b"no\n"
    for flags in (["--mount", anyone.home], ["--workspace", anyone.folder]):
        assert anyone.observe("true", *flags)["state"] == "denied"


def test_the_home_and_the_root_are_refused_as_a_workspace(anyone):
    (anyone.folder / "shortcut").symlink_to(anyone.user_home)
    for folder in (anyone.user_home, anyone.folder / "shortcut", "/"):
        observation = anyone.observe("true", "--workspace", folder)
        assert (observation["exit"], observation["rule_id"]) == (120, "builtin.home-folder")


def test_processes_outside_cannot_be_seen_or_signalled(anyone, marker):
    with anyone.spawn(["sleep", marker]) as neighbour:
        script = (
            f"kill -KILL {neighbour.pid}; kill -KILL -1; sleep 9 & kill $! && echo /proc/[0-9]*"
        )
        seen = anyone.sh(script).stdout.split()
        assert neighbour.poll() is None
        neighbour.kill()
    assert 2 <= len(seen) <= 3


def test_the_guest_cannot_be_signalled_traced_or_limited(anyone):
    script = """
import ctypes, os, resource, signal, subprocess
libc = ctypes.CDLL(None)
def attempts(pid):
    def works(action):
        try:
            return action() != -1
        except OSError:
            return False
    return [works(action) for action in (
        lambda: open(f"/proc/{pid}/environ"), lambda: os.listdir(f"/proc/{pid}/fd"),
        lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, (9, 9)),
        lambda: os.setpriority(os.PRIO_PROCESS, pid, 19), lambda: libc.ptrace(0x4206, pid, 0, 0))]
print(all(attempts(subprocess.Popen(["sleep", "9"]).pid)), any(attempts(1)))
for number in range(1, 32):
    os.kill(1, number)
"""
    assert python(anyone, script) == ["True", "False"]


def test_dangerous_system_calls_fail(anyone):
    script = """
import ctypes, socket
libc = ctypes.CDLL(None, use_errno=True)
def outcome(result):
    print(ctypes.get_errno() if result == -1 else 0)
outcome(libc.unshare(0x400))       # CLONE_FILES
outcome(libc.unshare(0x10000000))  # CLONE_NEWUSER
outcome(libc.mount(b"tmpfs", b"/tmp", b"tmpfs", 0, None))
outcome(libc.syscall(425, 1, None))  # io_uring_setup
outcome(libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0))
"""
    expected = [0, errno.EPERM, errno.EPERM, errno.ENOSYS, errno.EAFNOSUPPORT]
    assert python(anyone, script, "--operation-id", "calls") == [str(code) for code in expected]
    assert "seccomp_allowlist" in anyone.operation("calls")["boundary"]["hardening"]


def test_nothing_reaches_a_listener_outside(anyone, marker):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"\0{marker}", family=socket.AF_UNIX) as abstract,
    ):
        udp.bind(("127.0.0.1", 0))
        script = f"""
import socket
def works(action):
    try:
        action()
    except OSError:
        return False
    return True
socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", {udp.getsockname()})
print(works(lambda: socket.create_connection({tcp.getsockname()})),
      works(lambda: socket.socket(socket.AF_UNIX).connect("\\0{marker}")),
      [name for _, name in socket.if_nameindex()] == ["lo"])
"""
        assert python(anyone, script) == ["False", "False", "True"]
        assert select.select([tcp, udp, abstract], [], [], 0)[0] == []
        assert anyone.host(["python3", "-c", script]).stdout.split()[:2] == [b"True", b"True"]
        assert len(select.select([tcp, udp, abstract], [], [], 0)[0]) == 3


def test_a_failed_connection_is_explained_by_the_missing_network(anyone):
    script = "import socket; socket.create_connection(('api.test', 80))"
    observation = anyone.observe(f'python3 -c "{script}"')
    assert observation["exit"] == 1
    assert anyone.json("op", "explain", observation["operation_id"])["failed_stage"] == "network"


@pytest.mark.parametrize("how", ["workspace", "mount", "write"])
def test_a_socket_in_a_shown_folder_leads_nowhere(anyone, how):
    folder = anyone.make_folder("data") if how == "mount" else anyone.workspace
    anyone.write(folder / "plain", "visible")
    flags = {
        "workspace": [],
        "mount": ["--mount", f"{folder}:/data", "--cwd", "/data"],
        "write": ["--write"],
    }
    with socket.create_server(str(folder / "engine"), family=socket.AF_UNIX) as listener:
        anyone.own(folder / "engine")
        script = """
import socket
print(open("plain").read(), socket.socket(socket.AF_UNIX).connect_ex("engine") != 0)"""
        assert python(anyone, script, *flags[how]) == ["visible", "True"]
        assert select.select([listener], [], [], 0)[0] == []
        assert anyone.observe("true", "--mount", folder / "engine")["state"] == "denied"


def test_mounts_are_read_only(anyone):
    file = anyone.write(anyone.folder / "données, v1/file", "content\n", 0o600)
    flags = [
        "--mount",
        file.parent,
        "--mount",
        f"{file}:/mnt/one",
        "--mount",
        f"{file.parent}:/workspace/in",
    ]
    script = f'for f in \'{file}\' /mnt/one in/file; do cat "$f"; echo x >>"$f" && echo wrote; done'
    observation = anyone.observe(script, *flags)
    assert observation["result"]["stdout"]["text"] == "content\n" * 3
    assert observation["changes"] == []


def test_hidden_files_are_invisible_and_stay_out_of_the_patch(anyone):
    for name in (".env", "deep/er/key.pem", "secrets/one", "secrets/more/two"):
        anyone.write(name, "DECOY\n")
    anyone.write("deep/plain", "plain\n")
    flags = ["--hide", ".env", "--hide", "*.pem", "--hide", "secrets/**"]
    observation = anyone.observe("find . -type f; echo new >.env; mv deep moved", *flags)
    assert observation["result"]["stdout"]["text"] == "./deep/plain\n"
    assert {change["path"] for change in observation["changes"]} == {
        ".env",
        "deep/plain",
        "moved/plain",
    }
    assert not any(change["conflict"] for change in observation["changes"])
    assert b"DECOY" not in anyone.artifact(observation, "patch.diff")
    assert anyone.cli("apply", observation["operation_id"]).returncode == 125
    assert (anyone.workspace / ".env").read_text() == "DECOY\n"


def test_a_run_sees_nothing_of_an_earlier_one(anyone):
    places = "~/left /tmp/left /dev/shm/left left"
    assert len(anyone.sh(f"touch {places}; ls {places}").stdout.split()) == 4
    assert anyone.sh(f"ls {places}").stdout == b""


def test_write_changes_the_folder_but_not_its_git(anyone):
    anyone.repository({"file": "one\n"})
    anyone.git("init", "--quiet", "nested")
    before = snapshot(anyone.workspace / ".git"), snapshot(anyone.workspace / "nested")
    script = """
        echo two >file; cp /bin/true program; chmod u+s program; git status --short
        for git in .git nested/.git; do echo x >$git/hooks/pre-commit; mv $git $git.old; done"""
    assert b" M file" in anyone.sh(script, "--write").stdout
    assert (anyone.workspace / "file").read_text() == "two\n"
    made = (anyone.workspace / "program").stat()
    assert (made.st_uid, made.st_mode & stat.S_ISUID) == (anyone.uid, 0)
    assert (snapshot(anyone.workspace / ".git"), snapshot(anyone.workspace / "nested")) == before


def test_files_written_in_place_can_be_kept(anyone):
    observation = anyone.observe("mkdir out; echo 1 >out/a.csv", "--write", "--artifact", "*.csv")
    assert anyone.artifact(observation, "out/a.csv") == b"1\n"


def test_a_git_folder_that_is_made_in_place_is_disarmed(anyone):
    anyone.git("init", "--quiet", "sub")
    done = anyone.sh("git init -q . && mv sub old && git init -q sub", "--write")
    assert done.stderr.count(b"disarmed") == 2
    assert list(anyone.workspace.rglob(".git")) == [anyone.workspace / "old/.git"]


def test_a_repositorys_hooks_and_config_never_run_on_the_host(anyone):
    witness = anyone.user_home / "ran"
    anyone.repository({"file": "one\n", ".gitattributes": "* filter=mine diff=mine\n"})
    for key in ("core.fsmonitor", "filter.mine.clean", "filter.mine.smudge", "diff.mine.textconv"):
        anyone.git("config", key, f"touch {witness}; cat")
    anyone.write("provost.yaml", json.dumps({"policy": [{"id": "mine", "effect": "deny"}]}))
    observation = anyone.observe("echo two >file", "--check", "grep two file")
    assert observation["verdict"] == "verified"
    anyone.output("apply", observation["operation_id"])
    assert not witness.exists()
    anyone.git("diff")
    assert witness.exists()


@pytest.mark.needs_root
def test_root_can_work_on_another_users_private_folder(provost):
    file = provost.write(provost.folder / "private/project/file", "one\n", 0o600)
    subprocess.run(["chown", "-R", "4321:4321", file.parents[1]], check=True)
    file.parents[1].chmod(0o700)
    observation = provost.observe("echo two >>file", "--workspace", file.parent)
    assert [change["path"] for change in observation["changes"]] == ["file"]


def test_hiding_git_loses_no_change_to_a_tracked_file(anyone):
    anyone.repository({"made.gen": "one\n"})
    anyone.write(".gitignore", "*.gen\n")
    observation = anyone.observe("test ! -e .git && echo two >made.gen", "--hide", ".git")
    assert [change["path"] for change in observation["changes"]] == ["made.gen"]


def test_a_read_only_folder_does_not_keep_a_git_folder_armed(anyone):
    done = anyone.sh("for name in a m z; do git init -q $name; done; chmod 555 m", "--write")
    assert (done.returncode, done.stderr.count(b"disarmed")) == (0, 3)
    assert list(anyone.workspace.rglob(".git")) == []


def test_hiding_git_hides_the_history_of_a_linked_worktree(anyone):
    anyone.repository({"answers": "42\n", "file": "one\n"})
    folder = anyone.make_folder("trees") / "linked"
    anyone.git("worktree", "add", "--quiet", folder)
    script = f"echo two >file; git --git-dir={anyone.workspace}/.git show HEAD:answers"
    assert anyone.sh(script, "--hide", "answers", cwd=folder).stdout == b"42\n"
    hidden = anyone.observe(script, "--hide", "answers", "--hide", ".git", cwd=folder)
    assert hidden["result"]["stdout"]["text"] == ""
    assert [change["path"] for change in hidden["changes"]] == ["file"]


@pytest.mark.needs_root
def test_a_servers_socket_in_opt_leads_nowhere(provost):
    folder = provost.make_folder("opt")
    provost.write(folder / "unlisted/plain", "visible").parent.chmod(0o711)
    start = f"mount --bind {folder} /opt && {provost.programs}/provost daemon start"
    assert provost.host(["unshare", "--mount", "sh", "-c", start]).returncode == 0
    with socket.create_server(str(folder / "server"), family=socket.AF_UNIX) as listener:
        (folder / "server").chmod(0o777)
        script = """
import socket
print(open("/opt/unlisted/plain").read())
print(socket.socket(socket.AF_UNIX).connect_ex("/opt/server") != 0)"""
        assert python(provost, script) == ["visible", "True"]
        assert select.select([listener], [], [], 0)[0] == []
