"""Workspaces that a token's holder sends, since it may name no path of the daemon's machine."""

import contextlib
import gzip
import io
import json
import os
import re
import tarfile
from pathlib import Path

import pytest

from driver import changes_of, content_hash, shell_action, wait_for
from holders import Holder
from remote import Remote


@pytest.fixture
def remote(provost):
    return Remote(provost)


def archive(*entries):
    """Each entry is a name, and its content or its TarInfo's fields."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in entries:
            info = tarfile.TarInfo(name)
            if isinstance(content, dict):
                tar.addfile(changed(info, content))
            else:
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def changed(info, fields):
    for name, value in fields.items():
        setattr(info, name, value)
    return info


def upload(provost, token, data):
    return provost.request("POST", "/v1/uploads", data, token)


def run_on(provost, token, workspace, script="true", **spec):
    proposal = {"action": shell_action(script), "environment": {"workspace": workspace, **spec}}
    return provost.request("POST", "/v1/operations", proposal, token)


def printed(reply):
    return reply.json["result"]["stdout"]["text"]


def uploads_made(provost):
    return [record["event"] for record in provost.audit_records()].count("upload.added")


def stored_layers(provost):
    return [path for path in (provost.home / "local/stored/layers").iterdir() if path.is_dir()]


def test_a_remote_caller_runs_checks_and_applies_on_its_own_folder(provost, remote):
    files = {"app.txt": "broken\n", "test.sh": "grep -q fixed app.txt\n", ".gitignore": "*.log\n"}
    provost.repository(files)
    agent = {"env": remote.caller()}
    flags = ["--workspace", ".", "--check", "./test.sh"]
    assert provost.observe("git status --short", *flags, **agent)["verdict"] == "failed"
    fixed = provost.observe("echo fixed >app.txt; echo noise >run.log", *flags, **agent)
    assert (fixed["verdict"], changes_of(fixed)) == ("verified", {"app.txt": "modified"})
    assert uploads_made(provost) == 1

    record = provost.operation(fixed["operation_id"])
    assert record["workspace"]["base"] == "captured"
    assert re.fullmatch("upload:sha256:[0-9a-f]{64}", record["workspace"]["base_path"])
    assert str(provost.workspace) not in json.dumps(record)
    assert b"+fixed" in provost.output("diff", fixed["operation_id"], **agent)
    provost.output("apply", fixed["operation_id"], **agent)
    assert provost.sh("cat app.txt", "--workspace", ".", **agent).stdout == b"fixed\n"
    assert uploads_made(provost) == 2
    assert provost.sh("ls -A", **agent).stdout == b""


def test_an_upload_has_the_folders_files_less_what_is_hidden(anyone, canary):
    long_name = "d" * 120 + "/" + "é" * 100
    for name in ("empty", ".wh.plain", long_name, os.fsdecode(b"\xff" * 101)):
        anyone.write(name, "" if name == "empty" else "content")
    anyone.write("run.sh", "true", 0o750)
    anyone.make_folder("workspace/hollow")
    (anyone.workspace / "link").symlink_to("t" * 200)
    (anyone.workspace / "outside").symlink_to(anyone.write("../private", canary))
    listing = "find . -mindepth 1 -printf '%p %y %m %l\\n' -type f -printf '%p %s %Ts\\n' | sort"
    expected = anyone.host(["sh", "-c", listing], env={"LC_ALL": "C"}).stdout
    anyone.write("keys/one", canary)
    anyone.write("prod.env", canary)
    os.mkfifo(anyone.workspace / "pipe")

    agent = {"PROVOST_TOKEN": anyone.token("ci")}
    flags = ["--workspace", ".", "--hide", "keys", "--hide", "*.env", "--env", "LC_ALL=C"]
    done = anyone.sh(f"{listing}; echo new >>run.sh; cat outside", *flags, env=agent)
    assert done.stdout == expected
    assert b"left out of the upload: pipe" in done.stderr
    assert anyone.host(["grep", "-rqs", canary, anyone.home]).returncode != 0


def test_environments_and_tasks_take_an_upload(provost, remote):
    provost.write("project/note", "one\n")
    agent = {"env": remote.caller()}
    box = provost.create_environment("--workspace", "project", **agent)
    provost.output_in(box, "echo two >>note", **agent)
    fork = provost.output("env", "fork", box, **agent).decode().strip()
    assert provost.output_in(fork, "cat note", **agent) == "one\ntwo\n"
    task = {"workspace": "project", "steps": [{"run": "echo 2 >>note"}, {"run": "cat note"}]}
    provost.write("task.yaml", json.dumps(task))
    assert provost.output("task", "run", "task.yaml", **agent) == b"one\n2\n"
    assert uploads_made(provost) == 1
    provost.output("apply", fork, cwd=provost.workspace / "project", **agent)
    assert (provost.workspace / "project/note").read_text() == "one\ntwo\n"


def test_curl_uploads_what_tar_makes(provost, remote):
    provost.write("src/data", data := os.urandom(2 << 20))
    agent = remote.caller()
    plain = provost.host(["tar", "-c", "."]).stdout
    path = f"/v1/uploads/{content_hash(plain)}"
    assert remote.curl(agent, path)[0] == 404
    for body, flags in [
        (plain, ["--data-binary", "@-"]),
        (gzip.compress(plain), ["-XPOST", "-T-"]),
    ]:
        status, reply = remote.curl(agent, "/v1/uploads", *flags, input=body)
        assert (status, json.loads(reply)["digest"]) == (201, content_hash(plain))
    workspace = json.loads(remote.curl(agent, path)[1])["workspace"]
    assert provost.sh("cat src/data", "--workspace", workspace, env=agent).stdout == data


def test_anothers_upload_answers_as_if_it_did_not_exist(provost):
    ours = provost.token("ci")
    strangers = [provost.token("other"), provost.token("ci", tenant="elsewhere"), None]
    data = archive(("file", b"ours"))
    digest = content_hash(data)

    def answers(token):
        replies = [
            run_on(provost, token, f"upload:{digest}", "cat file"),
            provost.request("POST", "/v1/environments", {"workspace": f"upload:{digest}"}, token),
            provost.request("GET", f"/v1/uploads/{digest}", token=token),
            provost.request("GET", "/v1/uploads", token=token),
            provost.request("DELETE", f"/v1/uploads/{digest}", token=token),
        ]
        return [(reply.status, reply.body) for reply in replies]

    absent = answers(ours)
    assert [status for status, _ in absent] == [404, 404, 404, 200, 404]
    upload(provost, ours, data)
    assert [answers(token) for token in strangers] == [absent] * 3
    assert [status for status, _ in answers(ours)] == [200] * 5
    assert answers(ours) == absent


def test_a_token_names_no_host_path_beside_its_upload(provost):
    token = provost.token("ci")
    workspace = upload(provost, token, archive(("file", b"sent"))).json["workspace"]
    assert printed(run_on(provost, token, workspace, "cat file")) == "sent"
    folder = str(provost.workspace)
    for reply in (
        run_on(provost, token, folder),
        run_on(provost, token, workspace, mounts=[{"source": folder}]),
        run_on(provost, token, workspace, tool_path=[folder]),
    ):
        assert reply.json["state"] == "denied"
    assert run_on(provost, token, f"upload:{folder}").status == 400
    assert run_on(provost, token, workspace, write=True).status == 400
    assert run_on(provost, token, workspace, hide=["file"]).status == 400
    agent = {"PROVOST_TOKEN": token}
    assert provost.sh("true", "--workspace", ".", "--write", env=agent).returncode == 120
    assert b"home folder" in provost.sh("true", "--workspace", "..", env=agent).stderr
    assert upload(provost, provost.token("lead", "approver"), archive(("a", b""))).status == 403
    assert uploads_made(provost) == 1


def test_no_entry_leads_out_of_the_upload(provost):
    token = provost.token("ci")
    decoy = provost.write("decoy", "untouched")
    folder = str(decoy.parent)
    for data, complaint in [
        (archive(("../decoy", b"x")), "`..`"),
        (
            archive(("out", {"type": tarfile.SYMTYPE, "linkname": folder}), ("out/decoy", b"x")),
            "through a symlink",
        ),
        (archive(("copy", {"type": tarfile.LNKTYPE, "linkname": str(decoy)})), "hard link"),
        (archive(("cut", b"x" * 5000))[:2000], "no sound tar"),
        (b"no archive" * 100, "no sound tar"),
        (b"", "needs a tar archive"),
    ]:
        refused = upload(provost, token, data)
        assert (refused.status, complaint in refused.json["detail"]) == (400, True), refused.body
    assert stored_layers(provost) == []

    tamed = archive(
        (str(decoy), b"inside"),
        ("device", {"type": tarfile.CHRTYPE, "devmajor": 1, "devminor": 3}),
        ("program", {"mode": 0o4755, "uid": 7}),
    )
    workspace = upload(provost, token, tamed).json["workspace"]
    script = f"cat .{decoy}; test -O program -a ! -u program -a ! -e device && echo ' tame'"
    assert printed(run_on(provost, token, workspace, script)) == "inside tame\n"
    assert decoy.read_text() == "untouched"


def test_uploads_have_limits_that_are_named(provost, remote):
    provost.configure(remote.config + "uploads: {max_size: 1M, max_total: 2M}")
    agent = remote.caller()
    token = agent["PROVOST_TOKEN"]
    large = archive(("zeros", bytes(2 << 20)))
    for body, status in [(large, 413), (gzip.compress(large), 400)]:
        refused = upload(provost, token, body)
        assert (refused.status, "1 MiB" in refused.json["detail"]) == (status, True), refused.body
    provost.write("noise", os.urandom(30 << 20))
    assert b"uploads.max_size" in provost.sh("true", "--workspace", ".", env=agent).stderr

    sent = [upload(provost, token, archive(("a", os.urandom(900_000)))).json for _ in range(3)]
    assert provost.request("GET", "/v1/uploads", token=token).json == [sent[2], sent[1]]


def large_archive():
    return archive(("a", os.urandom(800_000)))


def test_sub_agents_share_a_total_that_bounds_the_disk(provost):
    provost.configure("uploads: {max_size: 1M, max_total: 2M}")
    other = provost.token("ci2")
    kept = upload(provost, other, large_archive()).json
    parent = Holder.create(provost, "ci")
    holders = [parent, *(parent.delegate(name) for name in "abcd")]
    for holder in holders:
        data = large_archive()
        assert [upload(provost, holder.token, data).status for _ in range(2)] == [201, 201]
        assert len(stored_layers(provost)) <= 3
    assert [len(one.request("GET", "/v1/uploads").json) for one in holders] == [0, 0, 0, 1, 1]
    assert provost.request("GET", "/v1/uploads", token=other).json == [kept]

    for _ in range(3):
        digest = upload(provost, parent.token, large_archive()).json["digest"]
        assert parent.request("DELETE", f"/v1/uploads/{digest}").status == 200
        assert len(stored_layers(provost)) <= 3


@pytest.mark.parametrize("user", ["environment", "snapshot", "approval"])
def test_an_upload_in_use_stays_and_counts_even_if_it_is_removed(provost, user):
    asking = "policy: [{id: ask, match: {command: 'wc *'}, effect: ask}]"
    provost.configure("uploads: {max_size: 1M, max_total: 1M}\n" + asking)
    bot = Holder.create(provost, "ci")
    first = upload(provost, bot.token, large_archive()).json
    workspace = ["--workspace", first["workspace"]]
    if user == "approval":
        provost.sh("wc a", "--no-wait", "--operation-id", "parked", *workspace, **bot.options)
        release = ["op", "cancel", "parked"]
    else:
        release = ["env", "destroy", box := provost.create_environment(*workspace, **bot.options)]
    if user == "snapshot":
        snapshot = bot.json("env", "snapshot", box)["snapshot_id"]
        bot.json(*release)
        release = ["snapshot", "remove", snapshot]

    assert bot.request("DELETE", f"/v1/uploads/{first['digest']}").status == 200
    before = stored_layers(provost)
    refused = upload(provost, bot.token, large_archive())
    assert (refused.status, "uploads.max_total" in refused.json["detail"]) == (413, True)
    assert stored_layers(provost) == before
    provost.output(*release, **bot.options)
    assert upload(provost, bot.token, large_archive()).status == 201
    assert len(stored_layers(provost)) == 1


def test_the_upload_of_an_operation_that_waits_for_its_quota_stays(provost, marker):
    provost.configure("uploads: {max_size: 1M, max_total: 1M}\nquota: {operations: 1}")
    bot = Holder.create(provost, "ci")
    provost.sh(f"sleep {marker}", "--detach", "--operation-id", "hog")
    workspace = upload(provost, bot.token, large_archive()).json["workspace"]
    provost.sh(
        "true", "--detach", "--operation-id", "next", "--workspace", workspace, **bot.options
    )
    assert upload(provost, bot.token, large_archive()).status == 413
    provost.cli("op", "cancel", "hog")
    assert bot.json("op", "wait", "next")["state"] == "completed"


def test_folders_and_empty_files_count_towards_the_total(provost):
    provost.configure("uploads: {max_size: 1M, max_total: 1M}")
    token = provost.token("ci")
    for count, status in [(300, 413), (200, 201)]:
        folders = archive(*((f"d{n}", {"type": tarfile.DIRTYPE}) for n in range(count)))
        assert upload(provost, token, folders).status == status
    assert len(stored_layers(provost)) == 1


def test_an_upload_streams_and_one_that_is_cut_leaves_nothing(provost):
    token = provost.token("ci")
    status = Path(f"/proc/{provost.json('daemon', 'status')['pid']}/status")

    def peak_kb():
        return int(re.search(r"VmHWM:\s+(\d+)", status.read_text())[1])

    data = archive(("zeros", bytes(100 << 20)))
    with contextlib.closing(provost.connect()) as connection:
        headers = {"Authorization": f"Bearer {token}", "Content-Length": len(data)}
        connection.request("POST", "/v1/uploads", data[: 20 << 20], headers)
    before = peak_kb()
    assert upload(provost, token, data).json["bytes"] == 100 << 20
    assert peak_kb() - before < 20_000
    assert (uploads_made(provost), len(stored_layers(provost))) == (1, 1)
    assert list((provost.home / "spool").glob("upload*")) == []


def test_collection_drops_old_uploads_and_keeps_those_in_use(provost):
    token = provost.token("ci")
    agent = {"env": {"PROVOST_TOKEN": token}}
    old, used, held = (
        upload(provost, token, archive(("name", name))).json["workspace"]
        for name in (b"old", b"used", b"held")
    )
    run_on(provost, token, old)
    box = provost.create_environment("--workspace", held, **agent)
    provost.output("env", "pause", box, **agent)
    assert provost.json("gc")["bases"] == 0

    provost.configure("uploads: {retention: 3s}")

    def only_the_used_one_is_left():
        assert printed(run_on(provost, token, used, "cat name")) == "used"
        provost.output("gc")
        return len(provost.request("GET", "/v1/uploads", token=token).json) == 1

    wait_for(only_the_used_one_is_left, "the retention to end")
    assert len(stored_layers(provost)) == 2
    assert run_on(provost, token, old).status == 404
    provost.output("env", "resume", box, **agent)
    assert provost.output_in(box, "cat name", "--check", "test -s name", **agent) == "held"
