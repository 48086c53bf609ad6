"""patch.diff holds all that an action changed, and artifacts come back exactly."""

import base64
import os
import stat

import pytest

from driver import changes_of, content_hash, snapshot
from test_scanning import zip_of

BINARY = bytes(range(256)) * 8
BASE = {
    "edited": "one\ntwo\nthree\n",
    "deleted": "gone\n",
    "becomes-executable": "mode\n",
    "becomes-plain.sh": "mode\n",
    "becomes-link": "file\n",
    "becomes-folder": "file\n",
    "becomes-file/inner": "inner\n",
    "folder/deep/a": "a\n",
    "folder/b": "b\n",
    "windows.txt": "one\r\ntwo\r\n",
    "no-newline": "end",
    "image.bin": BINARY,
    "deleted.bin": BINARY,
    "deleted-empty": "",
}
EVERY_KIND_OF_CHANGE = r"""
set -e
sed -i s/two/2/ edited windows.txt; printf ' again' >>no-newline
rm -r deleted deleted.bin deleted-empty folder
chmod +x becomes-executable; chmod -x becomes-plain.sh
rm becomes-link; ln -s edited becomes-link; ln -s /nowhere dangling
rm becomes-folder; mkdir becomes-folder; echo inner >becomes-folder/inner
rm -r becomes-file; echo file >becomes-file
printf '\000\377' >>image.bin; printf '\000\001\002' >new.bin; printf 'caf\351\n' >latin1.txt
mkdir -p new/deep; echo new >new/deep/file; : >empty; echo true >tool; chmod +x tool
"""
ODD_NAMES = [
    b"with space",
    b"trailing space ",
    b"tab\there",
    b"new\nline",
    b'quote"s',
    b"back\\slash",
    b"-dash",
    b"a b/c b/d",
    "日本語.txt".encode(),
    b"caf\xe9",
]


def as_git_sees(folder):
    """Git knows no folders, and of a mode only the type and whether the file is executable."""
    return {
        path: (stat.S_IFMT(mode), bool(mode & stat.S_IXUSR), content)
        for path, (mode, content) in snapshot(folder).items()
        if content is not None and path.split("/")[0] != ".git"
    }


def copy_of_workspace(user, name):
    folder = user.make_folder(name)
    assert user.host(["cp", "-a", ".", folder]).returncode == 0
    return folder


def assert_patch_does_the_same(user, *command):
    """Both `git apply` and `provost apply` leave what running the command directly leaves."""
    direct, by_git = copy_of_workspace(user, "direct"), copy_of_workspace(user, "by-git")
    assert user.host(command, cwd=direct).returncode == 0
    before = snapshot(user.workspace)
    user.output("run", "--operation-id", "job", "--", *command)
    assert snapshot(user.workspace) == before

    user.git("apply", input=user.output("diff", "job"), cwd=by_git)
    assert as_git_sees(by_git) == as_git_sees(direct)
    user.output("apply", "job")
    assert as_git_sees(user.workspace) == as_git_sees(direct)


def test_the_patch_holds_every_kind_of_change(anyone):
    anyone.repository(BASE)
    assert_patch_does_the_same(anyone, "sh", "-c", EVERY_KIND_OF_CHANGE)


def test_the_patch_holds_odd_names(anyone):
    anyone.repository({os.fsdecode(b"old/" + name): "old\n" for name in ODD_NAMES})
    script = 'for name; do echo more >>"old/$name"; mkdir -p "a b/c b"; echo new >"./$name"; done'
    assert_patch_does_the_same(anyone, "sh", "-c", script, "sh", *ODD_NAMES)
    paths = {
        base64.b64decode(change["path_base64"])
        if "path_base64" in change
        else change["path"].encode()
        for change in anyone.operation("job")["changes"]
    }
    assert paths == {folder + name for folder in (b"", b"old/") for name in ODD_NAMES}


def test_a_check_sees_every_kind_of_change(anyone):
    anyone.repository(BASE)
    listing = "git add --all && git write-tree"
    direct = copy_of_workspace(anyone, "direct")
    tree = anyone.host(["sh", "-c", EVERY_KIND_OF_CHANGE + listing], cwd=direct).stdout.decode()
    check = f'test "$({listing})" = {tree}'
    assert anyone.observe(EVERY_KIND_OF_CHANGE, "--check", check)["verdict"] == "verified"


def test_a_folder_that_is_no_repository_gets_a_patch_too(anyone):
    anyone.write("file", "one\n")
    assert_patch_does_the_same(anyone, "sh", "-c", "echo two >>file; echo new >made")


def test_ignored_files_are_left_out_unless_they_are_tracked(anyone):
    anyone.repository({".gitignore": "*.log\n!keep.log\nbuild/\n", "sub/.gitignore": "/local\n"})
    anyone.write("tracked.log", "one\n")
    anyone.write("build/tracked", "one\n")
    anyone.git("add", "--force", "tracked.log", "build/tracked")
    anyone.write("untracked.log", "one\n")
    anyone.write(".git/info/exclude", "private\n")
    names = "tracked.log build/tracked untracked.log new.log keep.log build/new sub/local local"
    observation = anyone.observe(f"for name in {names} private; do echo two >>$name; done")
    assert changes_of(observation) == {
        "tracked.log": "modified",
        "build/tracked": "modified",
        "keep.log": "added",
        "local": "added",
    }


@pytest.mark.parametrize("linked", [False, True], ids=["repository", "linked_worktree"])
@pytest.mark.parametrize(
    ("init_flags", "index_command"),
    [
        ([], "update-index --index-version 4"),
        ([], "update-index --split-index"),
        ([], "sparse-checkout set --sparse-index present"),
        (["--object-format=sha256"], "status"),
    ],
    ids=["version_4", "split", "sparse", "sha256"],
)
def test_tracked_files_are_known_from_every_form_of_index(
    anyone, init_flags, index_command, linked
):
    anyone.git("init", "--quiet", *init_flags)
    for name in ("present/tracked.log", "absent/file"):
        anyone.write(name, "one\n")
    anyone.git("add", ".")
    anyone.git("commit", "--quiet", "--message", "Start")
    folder = anyone.workspace
    if linked:
        folder = anyone.make_folder("trees") / "linked"
        anyone.git("worktree", "add", "--quiet", folder)
    anyone.git(*index_command.split(), cwd=folder)
    anyone.write(folder / ".gitignore", "*.log\n")
    observation = anyone.observe("echo two | tee present/tracked.log present/new.log", cwd=folder)
    assert changes_of(observation) == {"present/tracked.log": "modified"}, observation["warnings"]


def test_what_ends_as_it_began_is_no_change(anyone):
    anyone.repository({"touched": "a\n", "rewritten": "b\n"})
    script = "touch touched; rm rewritten; echo b >rewritten; echo x >brief; rm brief; git gc -q"
    observation = anyone.observe(script)
    assert (observation["exit"], observation["changes"]) == (0, [])
    assert anyone.output("diff", observation["operation_id"]) == b""


def test_files_that_the_action_made_unreadable_are_in_the_patch(anyone):
    observation = anyone.observe("mkdir locked; echo text >locked/file; chmod 0 locked/file locked")
    assert changes_of(observation) == {"locked/file": "added"}
    assert b"+text\n" in anyone.artifact(observation, "patch.diff")


def test_many_changes_give_a_short_observation_and_a_whole_patch(provost):
    done = provost.sh("for n in $(seq 2000); do echo $n >file-$n; done", "--json")
    assert len(done.stdout) <= 16 * 1024 + 1
    (listed,) = provost.json("op", "list")
    assert len(provost.operation(listed["operation_id"])["changes"]) == 2000
    assert provost.output("diff", listed["operation_id"]).count(b"diff --git ") == 2000


def test_an_artifact_traces_back_to_its_operation(anyone):
    anyone.sh("echo a,b >rows.csv; echo out", "--operation-id", "job", "--artifact", "*.csv")
    operation = anyone.operation("job")
    anyone.output("daemon", "stop")
    assert anyone.environment_folders() == []

    artifacts = anyone.json("artifact", "list", "job")
    assert sorted(item["path"] for item in artifacts) == ["patch.diff", "rows.csv", "stdout.log"]
    for artifact in artifacts:
        content = anyone.output("artifact", "get", artifact["artifact_id"])
        assert (artifact["content_hash"], artifact["size"]) == (content_hash(content), len(content))
        for link in ("operation_id", "run_id", "environment_id"):
            assert artifact[link] == operation[link]
        for field in ("mime_type", "classification", "scan_status"):
            assert artifact[field]
        assert operation["created_at"] < artifact["created_at"] <= operation["finished_at"]
        assert artifact["provenance"]["fingerprint"] == operation["fingerprint"]
        assert all(artifact["provenance"].values())


def test_each_sort_of_artifact_gets_a_type_and_comes_back_exactly(provost):
    samples = {
        "fix.patch": (b"diff --git a/x b/x\n", "text/x-diff", "patch"),
        "rows.csv": (b"\xef\xbb\xbfa,b\r\n1,2\r\n", "text/csv", "data"),
        "screen.png": (b"\x89PNG\r\n\x1a\n" + BINARY, "image/png", "image"),
        "report.html": (b"<h1>Report</h1>", "text/html", "report"),
        "study.ipynb": (b'{"cells": []}', "application/x-ipynb+json", "notebook"),
        "program": (b"\x7fELF" + os.urandom(3_000_000), "application/x-executable", "build"),
        "tests.log": (b"\x1b[31mFAILED\x1b[0m\n", "text/plain", "log"),
        "download.zip": (zip_of({"data": BINARY}), "application/zip", "archive"),
        "empty.csv": (b"", "text/csv", "data"),
    }
    provost.repository({".gitignore": "kept/\n"})
    for name, (content, _, _) in samples.items():
        provost.write(f"samples/{name}", content)
    provost.sh("cp -r samples kept", "--operation-id", "job", "--artifact", "kept/**")

    artifacts = {item["path"]: item for item in provost.json("artifact", "list", "job")}
    assert set(artifacts) == {f"kept/{name}" for name in samples}
    saved = provost.user_home / "saved"
    for name, expected in samples.items():
        artifact = artifacts[f"kept/{name}"]
        provost.output("artifact", "get", artifact["artifact_id"], "-o", saved)
        assert (saved.read_bytes(), artifact["mime_type"], artifact["classification"]) == expected


def test_a_workspace_file_cannot_pose_as_the_patch(provost):
    provost.sh("echo forged >patch.diff", "--operation-id", "job", "--artifact", "patch.diff")
    assert provost.output("diff", "job").startswith(b"diff --git a/patch.diff b/patch.diff\n")


@pytest.mark.parametrize("path", ["made", "patch.diff"])
def test_an_altered_stored_byte_is_detected(provost, path):
    observation = provost.observe("echo text >made", "--operation-id", "job", "--artifact", "made")
    content = provost.artifact(observation, path)
    (artifact,) = [item for item in observation["artifacts"] if item["path"] == path]
    (stored,) = provost.home.glob("*/" + artifact["content_hash"].replace(":", "-"))
    stored.chmod(0o600)
    stored.write_bytes(content.replace(b"text", b"test"))

    saved = provost.write(provost.user_home / "saved", "earlier")
    readers = [["artifact", "get", artifact["artifact_id"], *to] for to in ([], ["-o", saved])]
    for words in readers + ([["diff", "job"], ["apply", "job"]] if path == "patch.diff" else []):
        done = provost.cli(*words)
        assert (done.returncode, done.stdout) == (125, b"")
        assert b"hash" in done.stderr
    assert saved.read_text() == "earlier"
    assert snapshot(provost.workspace) == {}


def test_too_many_files_to_keep_cost_neither_the_patch_nor_a_checked_file(provost):
    provost.write(".gitignore", "out/\n")
    script = "echo fix >a; mkdir out; cd out; for n in $(seq 10050) z; do echo $n >$n; done"
    observation = provost.submit(
        {
            "action": {"type": "exec", "argv": ["sh", "-c", script]},
            "environment": {"workspace": "."},
            "artifacts": ["out/**"],
            "checks": [{"type": "file", "path": "out/z", "contains": "z"}],
        }
    )
    assert (observation["verdict"], changes_of(observation)) == ("verified", {"a": "added"})
    assert any("limit of 10000 files" in warning for warning in observation["warnings"])
    record = provost.operation(observation["operation_id"])
    kept = [item for item in record["artifacts"] if item["kind"] == "file"]
    assert len(kept) == 10_000
    for item in kept:
        assert item["content_hash"] == content_hash(f"{item['path'][4:]}\n".encode())


@pytest.mark.parametrize("name", ["config", "HEAD", "packed-refs"])
def test_a_fifo_in_the_git_folder_costs_only_the_bundle(provost, name):
    provost.repository({"file": "x\n"})
    commit = "git -c user.name=test -c user.email=test@example.invalid commit -qam change"
    observation = provost.observe(f"echo y >file; {commit}; rm -f .git/{name}; mkfifo .git/{name}")
    assert changes_of(observation) == {"file": "modified"}
    assert "bundle" not in [item["kind"] for item in observation["artifacts"]]
    assert any(f"{name} is no regular file" in warning for warning in observation["warnings"])
