"""`provost cp` and the file actions, in living environments."""

import hashlib
import json
import os
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

from driver import content_hash, snapshot, wait_for

MIB = 1 << 20


def create(user, *flags):
    return user.output("env", "create", "--name", "dev", *flags).decode().strip()


def inside(user, script):
    return user.output("exec", "dev", "--", "sh", "-c", script).decode()


def peak_memory(pid):
    (line,) = [x for x in Path(f"/proc/{pid}/status").read_text().splitlines() if "VmHWM" in x]
    return int(line.split()[1]) * 1024


def test_a_tree_goes_in_and_comes_out_the_same(anyone):
    anyone.write("tree/empty", b"")
    anyone.write("tree/middle", os.urandom(20_000))
    anyone.write("tree/bin/run.sh", "#!/bin/sh\necho ran\n", 0o755)
    anyone.write("tree/名前 with\nbreak", "text\r\n")
    anyone.make_folder("workspace/tree/nothing")
    (anyone.workspace / "tree/link").symlink_to("bin/run.sh")
    create(anyone)

    anyone.output("cp", "tree", "dev:new/place")
    assert inside(anyone, "new/place/link; touch new/place/middle") == "ran\n"
    anyone.output("cp", "dev:new/place", "back")

    assert snapshot(anyone.workspace / "back") == snapshot(anyone.workspace / "tree")


def test_a_single_file_or_symlink_goes_into_a_folder_or_takes_a_name(provost):
    provost.write("a.txt", "a")
    (provost.workspace / "link").symlink_to("/no/such/file")
    create(provost)
    for source, destination in [("a.txt", ""), ("a.txt", "b.txt"), ("link", "d/"), ("a.txt", "d")]:
        provost.output("cp", source, f"dev:{destination}")
    assert inside(provost, "cat a.txt b.txt d/a.txt; readlink d/link") == "aaa/no/such/file\n"


def test_a_gibibyte_goes_both_ways_in_flat_memory(provost):
    block = os.urandom(MIB)
    digest = hashlib.sha256()
    with (provost.workspace / "large").open("wb") as file:
        for number in range(1024):
            part = number.to_bytes(8) + block[8:]
            digest.update(part)
            file.write(part)
    create(provost, "--memory", "256M")

    for words in [("large", "dev:large"), ("dev:large", "back")]:
        # The limit on its data leaves the program no room to hold the file.
        limited = ["prlimit", f"--data={128 * MIB}", provost.programs / "provost", "cp", *words]
        done = provost.host(limited)
        assert done.returncode == 0, done.stderr
        (provost.workspace / "large").unlink(missing_ok=True)

    with (provost.workspace / "back").open("rb") as file:
        assert hashlib.file_digest(file, "sha256").digest() == digest.digest()
    assert peak_memory(provost.json("daemon", "status")["pid"]) < 200 * MIB
    inside(provost, "rm large")


def states(user):
    return [operation["state"] for operation in user.json("op", "list")]


@pytest.mark.parametrize("way", ["cp", "write"])
def test_an_upload_cut_halfway_leaves_no_partial_file(provost, way):
    create(provost)
    inside(provost, "echo old > file")
    if way == "cp":
        with (provost.workspace / "endless").open("wb") as file:
            file.truncate(3 << 30)
        upload = provost.start("cp", "endless", "dev:file")
    else:
        upload = provost.start("file", "write", "dev", "file", stdin=subprocess.PIPE)
        upload.stdin.write(bytes(16 * MIB))
        upload.stdin.flush()
    with upload:
        wait_for(lambda: "running" in states(provost), "the upload")
        upload.kill()
    wait_for(lambda: "cancelled" in states(provost), "its end")
    assert inside(provost, "ls -A; cat file") == "file\nold\n"


def test_what_cannot_be_copied_is_named_and_the_rest_arrives(provost):
    create(provost)
    inside(provost, "mkdir d; cd d; mkfifo pipe; echo x > locked; chmod 0 locked; echo z > z")
    done = provost.cli("cp", "dev:d", ".")
    assert done.returncode == 1
    assert b"d/pipe" in done.stderr
    assert b"d/locked: Permission denied" in done.stderr
    assert os.listdir(provost.workspace / "d") == ["z"]

    os.mkfifo(provost.workspace / "d/queue")
    done = provost.cli("cp", "d", "dev:/tmp")
    assert (done.returncode, b"d/queue" in done.stderr) == (1, True)
    assert inside(provost, "ls /tmp/d") == "z\n"

    for words, complaint in [
        (("dev:missing", "."), b"missing: No such file"),
        (("missing", "dev:"), b"missing: No such file"),
        (("d/z", "nobody:"), b"nobody"),
        (("d", "e"), b"ENV:PATH"),
    ]:
        done = provost.cli("cp", *words)
        assert (done.returncode != 0, complaint in done.stderr) == (True, True), done.stderr


def test_files_go_from_one_environment_to_another(provost):
    provost.output("env", "create", "--name", "source")
    create(provost)
    provost.output("file", "write", "source", "d/run", "--mode", "750", input=b"bytes")
    provost.output("cp", "source:d", "dev:copy")
    assert inside(provost, "stat -c %a copy/run; cat copy/run") == "750\nbytes"


def test_a_secrets_value_does_not_come_out(provost, canary):
    provost.output("secret", "set", "TOKEN", "--host", "api.test", input=canary.encode())
    provost.write("leak", f"before {canary} after")
    create(provost, "--workspace", ".")
    done = provost.cli("cp", "dev:leak", "out")
    assert (done.returncode, b"secret" in done.stderr) == (125, True)
    assert not (provost.workspace / "out").exists()
    text = provost.output("file", "read", "dev", "leak")
    assert text.startswith(b"before ")
    assert canary.encode() not in text


def test_write_read_list_move_and_remove(anyone):
    anyone.write("base/kept.txt", "kept")
    create(anyone, "--workspace", ".")
    anyone.output("file", "write", "dev", "a/b.bin", input=b"\0\xff0123456789")
    assert (
        anyone.output("file", "read", "dev", "a/b.bin", "--offset", "1", "--size", "3") == b"\xff01"
    )
    anyone.output("file", "move", "dev", "base", "a/moved")
    listed = {x["path"]: (x["type"], x["size"]) for x in anyone.json("file", "list", "dev", "-r")}
    assert listed == {
        "a": ("folder", 0),
        "a/b.bin": ("file", 12),
        "a/moved": ("folder", 0),
        "a/moved/kept.txt": ("file", 4),
    }
    assert b"moved/\n" in anyone.output("file", "list", "dev", "a")

    anyone.output("file", "move", "dev", "a", "/tmp/a")
    assert inside(anyone, "ls -A; cat /tmp/a/moved/kept.txt") == "kept"
    assert b"not empty" in anyone.cli("file", "remove", "dev", "/tmp/a").stderr
    anyone.output("file", "remove", "dev", "/tmp/a", "-r")
    assert inside(anyone, "ls -A /tmp") == ""


def test_a_final_slash_means_a_folder_and_shell_shorthands_are_no_names(provost):
    provost.write("a", "a")
    create(provost, "--workspace", ".")
    provost.output("file", "move", "dev", "a", "new/")
    for ends, hint in [(["a", "dev:~/a"], b"not expanded"), (["dev:new/a", "-"], b"file read")]:
        refused = provost.cli("cp", *ends)
        assert (refused.returncode, hint in refused.stderr) == (125, True)
    assert inside(provost, "find . -type f") == "./new/a\n"


def test_a_write_without_content_erases_nothing(provost):
    provost.write("a", "precious")
    create(provost, "--workspace", ".")
    write = {"type": "file", "verb": "write", "path": "a"}
    refused = provost.request("POST", "/v1/operations", {"action": write, "environment": "dev"})
    assert (refused.status, inside(provost, "cat a")) == (400, "precious")
    assert provost.submit({"action": {**write, "content": ""}, "environment": "dev"})["exit"] == 0
    assert inside(provost, "cat a") == ""


def test_edit_needs_one_match_and_keeps_line_endings_and_mode(provost):
    original = "\ufeffone\r\ntwo\r\ntwo\r\n".encode()
    provost.write("app.sh", original, 0o755)
    create(provost, "--workspace", ".")

    def edit(old, new, *flags):
        return provost.cli("file", "edit", "dev", "app.sh", "--old", old, "--new", new, *flags)

    assert b"2 times" in edit("two", "2").stderr
    assert b"is not in app.sh" in edit("three", "3").stderr
    assert b"has changed" in edit("one", "1", "--hash", content_hash(b"")).stderr
    assert edit("one\ntwo", "一\n二", "--hash", content_hash(original)).returncode == 0
    assert edit("\n", "!\n", "--all").returncode == 0
    assert inside(provost, "stat -c %a app.sh; cat app.sh") == "755\n\ufeff一!\r\n二!\r\ntwo!\r\n"


def test_file_actions_have_the_rights_of_commands_and_no_more(anyone):
    create(anyone)
    assert anyone.cli("file", "write", "dev", "/tmp/fine", input=b"x").returncode == 0
    for words in [("write", "dev", "/usr/bin/planted"), ("list", "dev", "/.provost/files")]:
        assert anyone.cli("file", *words, input=b"x").returncode == 4
    assert anyone.cli("file", "read", "dev", str(anyone.home / "provost.db")).returncode == 2


def test_a_file_action_is_decided_recorded_and_done_once(provost):
    provost.configure("policy: [{id: no-files, match: {action: file, user: bot}, effect: deny}]")
    create(provost)
    inside(provost, "echo a > f")
    edit = ("file", "edit", "dev", "f", "--old", "a", "--new", "aa", "--operation-id", "once")
    provost.output(*edit)
    provost.output(*edit)
    assert inside(provost, "cat f") == "aa\n"
    assert provost.operation("once")["ticket"]
    receipt = provost.output("receipt", "get", "once")
    provost.output("receipt", "verify", provost.write("receipt.json", receipt))

    bot = {"PROVOST_TOKEN": provost.token("bot")}
    provost.output("env", "create", "--name", "bots", env=bot)
    assert provost.cli("file", "write", "bots", "f", input=b"x", env=bot).returncode == 120
    assert provost.cli("exec", "bots", "--", "test", "!", "-e", "f", env=bot).returncode == 0


def test_mkdir_stat_depth_and_the_home(provost):
    create(provost)
    own = ["dev", "--user", "agent"]
    provost.output("file", "mkdir", *own, "~/a/b/c")
    assert provost.cli("file", "mkdir", *own, "~/a/b").returncode == 5
    assert provost.output("exec", "dev", "--cwd", "~/a", "--", "pwd") == b"/home/agent/a\n"
    listed = provost.json("file", "list", *own, "~", "--depth", "2")
    assert [entry["path"] for entry in listed] == ["a", "a/b"]
    shown = provost.output("file", "stat", *own, "~/a").decode()
    assert shown.startswith("agent:agent  0755") and shown.endswith("  /home/agent/a/\n")
    assert provost.cli("file", "stat", "dev", "a").returncode == 2
    refused = provost.cli("file", "stat", "dev", ".", "--user", "root")
    assert refused.returncode == 125 and b"needs an image" in refused.stderr


def test_without_a_user_a_tilde_is_a_name(provost):
    create(provost)
    inside(provost, "mkdir ~/a; echo home >~/a/note")
    provost.output("file", "write", "dev", "~/a/note", input=b"workspace\n")
    assert provost.output("exec", "dev", "--cwd", "~/a", "--", "cat", "note") == b"workspace\n"
    provost.output("file", "remove", "dev", "~", "-r")
    assert inside(provost, "ls; cat ~/a/note") == "home\n"


def test_watch_reports_a_replaced_file_as_created(provost):
    create(provost)
    inside(provost, "echo old >note")
    with provost.start("file", "watch", "dev", "--json") as watch:
        assert json.loads(watch.stdout.readline())["event"] == "watching"
        provost.output("file", "write", "dev", "note", input=b"new")
        first = json.loads(watch.stdout.readline())
        watch.kill()
    assert first == {"event": "created", "path": "note"}


def test_watch_reports_changes_in_new_folders_too(provost):
    provost.write("old.txt", "old")
    create(provost, "--workspace", ".")
    with provost.start("file", "watch", "dev", "-r", "--json") as watch:
        assert json.loads(watch.stdout.readline())["event"] == "watching"
        inside(provost, "echo more >> old.txt; mkdir -p a/b; touch a/b/new; rm old.txt")
        wanted = {("modified", "old.txt"), ("created", "a/b/new"), ("deleted", "old.txt")}
        while wanted:
            wanted.discard(tuple(json.loads(watch.stdout.readline()).values()))
        watch.kill()
    wait_for(lambda: "cancelled" in states(provost), "the end of the watch")


def test_the_routes_for_files(provost):
    create(provost)
    files = "/v1/environments/dev/files"
    path = f"{files}?path={quote('d/ü &.bin')}"
    content = os.urandom(300_000)
    wrong = provost.request("PUT", f"{path}&content_hash={content_hash(b'')}", content)
    assert (wrong.status, provost.request("GET", path).status) == (409, 404)
    assert (
        provost.request("PUT", f"{path}&content_hash={content_hash(content)}", content).status
        == 200
    )
    assert provost.request("GET", path).body == content
    assert provost.request("PUT", f"{files}?path=d/empty", b"").status == 200
    assert provost.request("GET", f"{files}?path=d/empty").body == b""

    listed = provost.request("POST", files, {"verb": "list", "path": "d"}).json
    assert [entry["path"] for entry in listed] == ["empty", "ü &.bin"]
    assert provost.request("PUT", f"{files}?path=/usr/x", b"x").status == 403
    assert provost.request("POST", files, {"verb": "read", "path": "d", "all": True}).status == 400
    stranger = provost.token("someone", role="admin", tenant="other")
    assert provost.request("GET", path, token=stranger).status == 404
