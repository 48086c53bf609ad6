"""`provost apply` delivers the whole patch or nothing, and never costs the user their own work."""

import subprocess

import pytest

from driver import PATIENCE, changes_of, snapshot

LINES = "".join(f"line {number}\n" for number in range(1, 21))
EVERY_WAY = [[], ["--force"], ["--3way"], ["--force", "--3way"]]


def run_job(user, script, *flags):
    return user.observe(script, "--operation-id", "job", *flags)


def run_job_while(user, edit, before="true", after="true", flags=()):
    """The user makes the edit after the script's first half and before its second."""
    script = f"{before}; echo up; read _; {after}"
    with user.start_script(
        script, "--operation-id", "job", *flags, stdin=subprocess.PIPE
    ) as process:
        assert user.host(["sh", "-c", edit]).returncode == 0
        process.communicate(b"\n", PATIENCE)
    assert user.operation("job")["state"] == "completed"


def assert_refused(user, naming, *flags):
    before = snapshot(user.workspace)
    done = user.cli("apply", "job", *flags)
    assert done.returncode == 125, done.stdout
    assert naming in done.stderr.decode()
    assert snapshot(user.workspace) == before


def text_of(user, name):
    return (user.workspace / name).read_text()


def test_apply_changes_only_what_the_patch_touches(anyone):
    anyone.repository({"edited": "one\n", "deleted": "x\n", "other": "x\n"})
    anyone.write("edited", "one\n", 0o600)
    run_job(anyone, "echo two >>edited; rm deleted; mkdir new; echo new >new/file")
    anyone.write("other", "mine\n")
    git_folder = snapshot(anyone.workspace / ".git")

    assert changes_of(anyone.json("apply", "job")) == {
        "edited": "modified",
        "deleted": "deleted",
        "new/file": "added",
    }
    assert snapshot(anyone.workspace / ".git") == git_folder
    assert {path.name for path in anyone.workspace.iterdir()} == {".git", "edited", "new", "other"}
    assert [text_of(anyone, name) for name in ("edited", "other")] == ["one\ntwo\n", "mine\n"]
    assert (anyone.workspace / "edited").stat().st_mode & 0o777 == 0o600
    assert (anyone.workspace / "new/file").stat().st_uid == anyone.uid


@pytest.mark.parametrize(
    ("edit", "path"),
    [
        ("echo mine >>edited", "edited"),
        ("rm edited", "edited"),
        ("echo mine >>deleted", "deleted"),
        ("echo mine >made", "made"),
        ("mkdir made; echo mine >made/file", "made"),
    ],
    ids=["edited", "removed", "edited_what_it_deletes", "made_the_same_file", "made_a_folder"],
)
def test_a_file_that_has_changed_since_is_refused_and_nothing_changes(provost, edit, path):
    provost.repository({"a-first": "x\n", "edited": LINES, "deleted": "x\n", "z-last": "x\n"})
    run_job(provost, "sed -i 1d a-first edited z-last; rm deleted; echo new >made")
    provost.host(["sh", "-c", edit])
    assert_refused(provost, path)
    assert_refused(provost, path, "--force")

    provost.git("clean", "-dfq")
    provost.git("restore", ".")
    assert provost.json("apply", "job")["status"] == "applied"


def test_three_way_merges_edits_to_different_lines(anyone):
    anyone.write("file", LINES)
    run_job(anyone, "sed -i 's/line 2$/theirs/' file")
    anyone.write("file", LINES.replace("line 19", "mine"))
    assert_refused(anyone, "--3way")
    assert anyone.json("apply", "job", "--3way")["merged"] == ["file"]
    assert text_of(anyone, "file") == LINES.replace("line 19", "mine").replace(
        "line 2\n", "theirs\n"
    )


def test_three_way_refuses_a_real_conflict(provost):
    provost.repository({"clashes": LINES, "merges": LINES})
    run_job(provost, "sed -i 's/line 2$/theirs/' clashes merges; echo new >made")
    provost.write("clashes", LINES.replace("line 2\n", "mine\n"))
    provost.write("merges", LINES.replace("line 19", "mine"))
    assert_refused(provost, "clashes", "--3way")
    assert_refused(provost, "clashes", "--3way", "--force")


@pytest.mark.parametrize(
    ("ending", "flags"),
    [
        ("true", ["--check", "false"]),
        ("true", ["--check", "true", "--check-setup", "false"]),
        ("sleep 60", ["--timeout", "1s"]),
    ],
    ids=["failed", "inconclusive", "timeout"],
)
def test_a_bad_outcome_needs_force(provost, ending, flags):
    run_job(provost, f"echo new >made; {ending}", *flags)
    assert_refused(provost, "--force")
    provost.output("apply", "job", "--force")
    assert text_of(provost, "made") == "new\n"


def test_applying_twice_changes_nothing_more(provost):
    provost.repository({"edited": "one\n", "deleted": "x\n"})
    run_job(provost, "echo one >>edited; rm deleted; echo new >made")
    assert provost.json("apply", "job")["status"] == "applied"
    applied = snapshot(provost.workspace)
    for flags in EVERY_WAY:
        assert provost.json("apply", "job", *flags)["status"] == "already_applied"
        assert snapshot(provost.workspace) == applied


def test_an_operation_without_changes_applies_as_nothing(provost):
    run_job(provost, "true")
    assert provost.json("apply", "job")["status"] == "no_changes"


def test_a_write_that_fails_rolls_back_the_others(ordinary):
    ordinary.repository({"a-first": "x\n", "locked/file": "x\n", "z-last": "x\n"})
    run_job(ordinary, "sed -i 1d a-first locked/file z-last")
    (ordinary.workspace / "locked").chmod(0o555)
    assert_refused(ordinary, "locked")
    (ordinary.workspace / "locked").chmod(0o755)
    assert ordinary.json("apply", "job")["status"] == "applied"


@pytest.mark.parametrize("target", ["../outside", ".git/hooks"])
def test_apply_does_not_write_through_a_symlinked_parent(anyone, target):
    anyone.repository({"file": "x\n"})
    decoys = anyone.write(f"{target}/decoy", "decoy\n").parent.resolve()
    anyone.write("sub/decoy", "decoy\n")
    run_job(anyone, "echo changed >sub/decoy; echo new >sub/made")
    anyone.host(["sh", "-c", f"mv sub real && ln -s {target} sub"])
    before = snapshot(decoys)
    for flags in EVERY_WAY:
        assert_refused(anyone, "sub", *flags)
    assert snapshot(decoys) == before

    anyone.host(["sh", "-c", "rm sub && mv real sub"])
    anyone.output("apply", "job")
    assert text_of(anyone, "sub/made") == "new\n"


def test_a_symlink_that_the_patch_replaces_is_not_followed(anyone):
    decoy = anyone.write(anyone.folder / "outside/decoy", "decoy\n")
    anyone.host(["sh", "-c", f"ln -s {decoy} file && ln -s {decoy.parent} folder"])
    run_job(anyone, "rm file folder; echo new >file; mkdir folder; echo new >folder/decoy")
    anyone.output("apply", "job")
    assert [text_of(anyone, name) for name in ("file", "folder/decoy")] == ["new\n", "new\n"]
    assert decoy.read_text() == "decoy\n"


def test_apply_never_writes_into_any_git_folder(anyone):
    anyone.repository({"file": "x\n"})
    anyone.git("init", "--quiet", "nested")
    before = snapshot(anyone.workspace)
    script = """
        for git in .git nested/.git fresh/.git shouting/.GIT; do
            mkdir -p $git/hooks; echo planted >$git/hooks/post-checkout; echo '# x' >>$git/config
        done
        mkdir pointer; echo 'gitdir: ../planted' >pointer/.git; echo new >made"""
    assert changes_of(run_job(anyone, script)) == {"made": "added"}
    anyone.output("apply", "job", "--force")
    (anyone.workspace / "made").unlink()
    assert snapshot(anyone.workspace) == before


@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        ("echo theirs >>file", "echo mine >>file", "true"),
        ("echo theirs >>file", "sed -i '1i mine' file", "true"),
        ("cp file /tmp/old", "echo mine >>file", "cp /tmp/old file"),
        ("touch file", "echo mine >>file", "true"),
        ("rm file", "echo mine >>file", "true"),
        ("rm -r folder", "echo mine >folder/created", "true"),
        ("echo theirs >created", "echo mine >created", "true"),
        ("echo theirs >>file", "rm file", "true"),
        ("touch file", "rm file", "true"),
        ("echo theirs >>folder/inner", "rm -r folder", "true"),
    ],
    ids=[
        "saved_in_place",
        "saved_by_renaming",
        "saved_and_written_back",
        "saved_and_touched",
        "saved_and_deleted",
        "created_in_a_deleted_folder",
        "created_by_both",
        "deleted_and_edited",
        "deleted_and_touched",
        "folder_deleted",
    ],
)
def test_what_the_user_does_during_a_run_is_never_reverted(provost, before, edit, after):
    provost.write("file", LINES)
    provost.write("folder/inner", LINES)
    run_job_while(provost, edit, before, after)
    edited = snapshot(provost.workspace)
    path = edit.replace(">", " ").split()[-1]
    for flags in EVERY_WAY:
        provost.cli("apply", "job", *flags)
        assert snapshot(provost.workspace).get(path) == edited.get(path), flags


def test_edits_during_a_run_to_other_files_do_not_stand_in_the_way(anyone):
    anyone.repository({"theirs": "x\n", "saved": "x\n", "deleted": "x\n"})
    edit = "echo mine >saved; echo mine >created; rm deleted"
    run_job_while(anyone, edit, before="cat saved deleted >/dev/null; echo new >theirs")
    assert changes_of(anyone.json("apply", "job")) == {"theirs": "modified"}
    assert anyone.git("status", "--porcelain") == " D deleted\n M saved\n M theirs\n?? created\n"


def warnings_about(user, text):
    return [warning for warning in user.operation("job")["warnings"] if text in warning]


@pytest.mark.parametrize("edit", ["rm file", "git mv file moved", "git rm -q file"])
def test_a_tracked_file_that_the_user_removes_during_a_run_is_not_brought_back(anyone, edit):
    anyone.repository({"file": LINES})
    run_job_while(anyone, edit, before="sed -i 1d file")
    for flags in EVERY_WAY:
        assert_refused(anyone, "file", *flags)


@pytest.mark.parametrize(("edit", "warnings"), [("echo mine >saved", 1), ("true", 0)])
def test_a_file_added_beside_one_that_the_user_saves_gets_a_warning(anyone, edit, warnings):
    anyone.repository({"file": LINES})
    run_job_while(anyone, edit, before="echo new | tee one >two")
    assert len(warnings_about(anyone, "brings it back: one, two")) == warnings
    assert anyone.json("apply", "job")["status"] == "applied"


def test_a_file_added_to_an_empty_workspace_gets_no_warning(anyone):
    assert changes_of(run_job(anyone, "echo new >made", "--workspace", "none"))
    assert warnings_about(anyone, "outside") == []


@pytest.mark.parametrize("hides", [False, True])
def test_a_folder_that_is_swapped_during_a_run_is_a_conflict_or_gets_a_warning(anyone, hides):
    anyone.write("folder/file", "old\n")
    anyone.write("../spare/other/file", "mine\n")
    edit = "rm -r folder; mv ../spare/other folder; touch folder/more"
    flags = ["--hide", ".env"] if hides else []
    run_job_while(anyone, edit, before="echo theirs >>folder/file", flags=flags)
    if hides:
        assert warnings_about(anyone, "moved into its place")
    else:
        assert_refused(anyone, "folder/file", "--force")


@pytest.mark.parametrize(
    "action", ["echo new >>folder/file", "rm -r folder; mkdir folder; echo new >folder/file"]
)
def test_saving_files_in_a_folder_and_its_parent_is_no_swap(anyone, action):
    anyone.write("folder/file", "old\n")
    run_job_while(anyone, "touch saved folder/draft; rm folder/draft", before=action)
    assert changes_of(anyone.json("apply", "job")) == {"folder/file": "modified"}
