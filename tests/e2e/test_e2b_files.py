"""Files, watches and signed URLs of a sandbox, through the stock E2B SDKs."""

import datetime
import gzip
import io
import json
import os
import re
import time
from pathlib import Path

import e2b
import httpx
import pytest

from driver import wait_for
from e2b_inside import begin, image_sandbox, operations, unary

FORM = "multipart/form-data; boundary=b"


def part(name, content):
    head = f'--b\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'
    return head.encode() + content + b"\r\n"


def names_in(sandbox, path="", **options):
    return [one.path.removeprefix("/home/user/") for one in sandbox.files.list(path, **options)]


def chunks_of(sdk, chunks):
    async def later():
        for chunk in chunks:
            yield chunk

    return later() if sdk.is_async else iter(chunks)


def test_bytes_go_in_and_out_in_every_form(sdk, sandbox):
    files, data = sandbox.files, os.urandom(3_000_000)
    written = files.write("deep/er/a b+%20ü.txt", "ä\r\n")
    assert (written.name, written.path) == ("a b+%20ü.txt", "/home/user/deep/er/a b+%20ü.txt")
    assert written.type == e2b.FileType.FILE and written.metadata is None
    assert files.read("~/deep/er/a b+%20ü.txt") == files.read(written.path, gzip=True) == "ä\r\n"
    for content, options in [
        (data, {}),
        (data, {"gzip": True}),
        (io.BytesIO(data), {"use_octet_stream": False}),
        (chunks_of(sdk, [data[:9], data[9:]]), {}),
    ]:
        files.write("big", "")
        assert files.read("big") == ""
        files.write("big", content, **options)
        assert files.read("big", format="bytes") == data
    stream = files.read("big", format="stream")

    async def gather():
        return [chunk async for chunk in stream]

    assert b"".join(sdk.wait(gather()) if sdk.is_async else stream) == data
    paths = ['x/"q";\\.txt', "/tmp/y", "x/z"]
    many = files.write_files([{"path": path, "data": path} for path in paths])
    assert [files.read(one.path) for one in many] == paths and many[0].name == '"q";\\.txt'
    assert sandbox.commands.run("cat x/z; stat -c ' %U %a' x/z").stdout == "x/z user 644\n"


def test_folders_and_what_is_known_of_a_file(sandbox):
    files = sandbox.files
    assert files.make_dir("a/b/c") and not files.make_dir("a/b")
    files.write("a/file", "12345", metadata={"Owner-Id": "x y"})
    sandbox.commands.run("chmod 750 a/file; ln -s b a/link; ln -s no a/loose")
    assert names_in(sandbox, "a") == ["a/b", "a/file", "a/link", "a/loose"]
    assert names_in(sandbox, ".", depth=2) == ["a", "a/b", "a/file", "a/link", "a/loose"]
    assert "a/b/c" in names_in(sandbox, depth=3) and names_in(sandbox, "a/b/c") == []
    info = files.get_info("a/b/../file")
    assert (info.path, info.size, info.type) == ("/home/user/a/file", 5, e2b.FileType.FILE)
    assert (info.mode, info.permissions, info.owner, info.group) == (
        0o750,
        "-rwxr-x---",
        "user",
        "user",
    )
    assert datetime.datetime.now(datetime.UTC) - info.modified_time < datetime.timedelta(hours=1)
    link = files.get_info("a/link")
    assert (link.type, link.symlink_target) == (e2b.FileType.SYMLINK, "b")
    assert link.symlink_target_type == files.get_info("/").type == e2b.FileType.DIR
    moved = files.rename("a/file", "new/name")
    assert (moved.path, moved.metadata) == ("/home/user/new/name", {"owner-id": "x y"})
    assert sandbox.fork()[0].files.get_info("new/name").metadata == {"owner-id": "x y"}
    assert files.write("new/name", "").metadata is None
    assert files.exists("new/name") and not files.exists("a/file")
    assert not files.exists("new/name/below")
    files.remove("a")
    files.remove("a")
    assert names_in(sandbox) == ["new"]


def test_failures_name_their_cause(cloud, sandbox):
    files = sandbox.files
    files.write("file", "kept")
    for call in (files.read, files.get_info, files.list, lambda path: files.rename(path, "x")):
        with pytest.raises(e2b.FileNotFoundException, match="/home/user/missing"):
            call("missing")
    for call, cause in [
        (lambda: files.read("/tmp"), "is a folder"),
        (lambda: files.write("/tmp", b"x" * 9_000_000), "is a folder"),
        (lambda: files.list("file"), "Not a directory"),
        (lambda: files.make_dir("file"), "File exists"),
        (lambda: files.remove(""), "empty"),
        (lambda: files.read("file", user="root"), "no user `root`"),
        (lambda: files.write("file", "", metadata={"a": "x" * 4000}), "limit of 3"),
    ]:
        with pytest.raises(e2b.InvalidArgumentException, match=cause):
            call()
    with pytest.raises(e2b.SandboxException, match=r"Read-only|denied"):
        files.write("/usr/file", "")
    cloud.configure(
        policy=[{"id": "keep", "match": {"command": "file remove *"}, "effect": "deny"}]
    )
    with pytest.raises(e2b.SandboxException, match="keep"):
        files.remove("file")
    cloud.restart()
    assert files.read("file") == "kept"
    sandbox.kill()
    for call in (files.read, files.exists):
        with pytest.raises(e2b.exceptions.SandboxNotRunningException):
            call("file")


def test_files_belong_to_the_user_that_is_named(cloud, sdk):
    sandbox = image_sandbox(cloud, sdk, User="app")
    assert sandbox.files.write("mine", "1").path == "/home/app/mine"
    assert sandbox.files.write("mine", "2", user="root").path == "/root/mine"
    assert sandbox.files.get_info("mine", user="root").owner == "root"
    assert sandbox.files.get_info("mine").owner == "app"
    assert httpx.get(sandbox.download_url("mine", user="root")).text == "2"
    with pytest.raises(e2b.InvalidArgumentException, match="no user `ghost`"):
        sandbox.files.exists("mine", user="ghost")
    if os.geteuid() == 0:  # or else all users are one
        with pytest.raises(e2b.SandboxException, match="Permission denied"):
            sandbox.files.read("/root/mine")


def test_an_approval_binds_the_content(cloud):
    files = e2b.Sandbox.create().files
    cloud.configure(policy=[{"id": "see", "match": {"command": "file write *"}, "effect": "ask"}])
    with pytest.raises(e2b.SandboxException, match="needs the approval") as asked:
        files.write("note", "good")
    cloud.provost.output("approval", "approve", re.search(r"apr_\w+", str(asked.value))[0])
    with pytest.raises(e2b.SandboxException, match="needs the approval"):
        files.write("note", "bad")
    assert files.read(files.write("note", "good").path) == "good"


def test_an_upload_that_is_cut_or_damaged_changes_nothing(cloud):
    sandbox = e2b.Sandbox.create()
    sandbox.files.write("file", "old")
    data = os.urandom(300_000)
    cut = begin(cloud, sandbox, "POST", "/files?path=file", data, Content_Length="400000")
    wait_for(lambda: operations(cloud, "running"), "the upload")
    cut.close()
    for body, headers in [
        (gzip.compress(data)[:-3], {"Content_Encoding": "gzip"}),
        (data, {"Content_Encoding": "gzip"}),
        (data, {"Content_Encoding": "br"}),
        (part("file", data), {"Content_Type": FORM}),
        (part("file", b"short") + b"--bogus", {"Content_Type": FORM}),
        (b"--b\r\n" + b"x" * 20_000, {"Content_Type": FORM}),
        (b"--b--", {"Content_Type": FORM}),
        (b"", {"Content_Type": "multipart/form-data"}),
    ]:
        reply = begin(cloud, sandbox, "POST", "/files?path=file", body, **headers).getresponse()
        assert reply.status == 400, reply.read()
    wait_for(lambda: not operations(cloud, "running"), "their end")
    assert sandbox.commands.run("ls -A; cat file").stdout == "file\nold"


def test_a_file_that_does_not_fit_leaves_nothing(cloud):
    cloud.configure(limits={"disk": "16M"})
    sandbox = e2b.Sandbox.create()
    with pytest.raises(e2b.NotEnoughSpaceException):
        sandbox.files.write("big", bytes(40 << 20))
    sandbox.files.write("small", bytes(1 << 20))
    assert names_in(sandbox) == ["small"]


def test_a_form_is_split_wherever_its_pieces_end(cloud):
    sandbox = e2b.Sandbox.create()
    other = b'--b\r\nContent-Disposition: form-data; name="note"\r\n\r\nnone\r\n'
    form = b"before\r\n" + other + part("a", b"\r\n--\r\n-b\r") + part("c", b"") + b"--b--\r\nafter"

    def bytewise():
        for byte in form:
            yield bytes([byte])
            time.sleep(0.001)

    reply = begin(cloud, sandbox, "POST", "/files", bytewise(), Content_Type=FORM).getresponse()
    assert [one["name"] for one in json.load(reply)] == names_in(sandbox) == ["a", "c"]
    assert (sandbox.files.read("a"), sandbox.files.read("c")) == ("\r\n--\r\n-b\r", "")


def test_a_large_file_costs_the_daemon_no_memory(cloud):
    files = e2b.Sandbox.create().files
    status = Path(f"/proc/{cloud.provost.json('daemon', 'status')['pid']}/status")

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024

    before = peak()
    files.write("big", (bytes(1 << 20) for _ in range(150)), gzip=True)
    assert sum(map(len, files.read("big", format="stream"))) == 150 << 20
    assert peak() - before < 50 << 20


def test_a_watch_reports_each_kind_of_change(cloud, sdk, sandbox):
    files, events = sandbox.files, []
    listener = {"on_event": events.append} if sdk.is_async else {}
    files.write("top/old", "1")
    watch = files.watch_dir("top", recursive=True, include_entry=True, **listener)

    def seen(last):
        def arrived():
            events.extend([] if sdk.is_async else watch.get_new_events())
            return last in [(event.type.value, event.name) for event in events]

        wait_for(arrived, last)
        taken, events[:] = events[:], []
        return taken

    files.write("top/old", "22")
    files.write("top/new", "333")
    written = seen(("write", "new"))
    kinds = {(event.type.value, event.name) for event in written}
    assert kinds == {("write", "old"), ("create", "new"), ("write", "new")}
    assert (written[-1].entry.path, written[-1].entry.size) == ("/home/user/top/new", 3)
    sandbox.commands.run("cd top; chmod 600 old; mv old moved; rm new; mkdir in; touch in/x")
    assert [(event.type.value, event.name) for event in seen(("create", "in/x"))][:5] == [
        ("chmod", "old"),
        ("rename", "old"),
        ("create", "moved"),
        ("remove", "new"),
        ("create", "in"),
    ]
    assert operations(cloud, "running")
    watch.stop()
    wait_for(lambda: not operations(cloud, "running"), "the end of the watch")
    with pytest.raises(e2b.FileNotFoundException):
        files.watch_dir("missing", **listener)
    with pytest.raises(e2b.InvalidArgumentException, match="Not a directory"):
        files.watch_dir("top/moved", **listener)


def test_a_watcher_is_its_sandboxs_own_and_ends_with_the_daemon(cloud):
    sandbox, other = e2b.Sandbox.create(), e2b.Sandbox.create()
    watch = sandbox.files.watch_dir("~")
    named = {"watcherId": watch._watcher_id}
    for method in ("GetWatcherEvents", "RemoveWatcher"):
        assert unary(cloud, other, f"filesystem.Filesystem/{method}", named)[0] == 404
    assert watch.get_new_events() == []
    cloud.restart()
    with pytest.raises(e2b.NotFoundException, match="daemon restarts"):
        watch.get_new_events()
    assert not operations(cloud, "running")


def test_a_signed_url_is_for_one_path_method_and_time(cloud, sdk):
    token = cloud.provost.json("token", "create", "--user", "ann", "--role", "agent")
    other, sandbox = sdk.Sandbox.create(), sdk.Sandbox.create(api_key=token["token"])
    other.files.write("secret", "of another")
    upload = sandbox.upload_url("a b+c", use_signature_expiration=99)
    download = sandbox.download_url("a b+c")
    assert httpx.post(upload, files={"file": ("../elsewhere", b"sent")}).is_success
    assert httpx.get(download).text == sandbox.files.read("a b+c") == "sent"
    assert httpx.get(sandbox.download_url("secret")).status_code == 404
    for refused in [
        httpx.get(upload),
        httpx.post(download, content=b""),
        httpx.get(download.replace("path=", "path=x")),
        httpx.get(download + "&username=root"),
        httpx.get(download + "&signature_expiration=9999999999"),
        httpx.get(sandbox.download_url("a b+c", use_signature_expiration=-5)),
        httpx.get(f"{cloud.url}/files?path=secret"),
    ]:
        assert refused.status_code == 401
    cloud.restart()
    assert httpx.get(download).text == "sent"
    cloud.provost.output("token", "revoke", token["token_id"])
    assert httpx.get(download).status_code == 401


@pytest.mark.needs_node
def test_the_javascript_sdk(cloud):
    cloud.node("files.mjs")
