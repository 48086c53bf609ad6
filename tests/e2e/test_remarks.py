"""The CLI says what its user must know, and no more."""

import json

COMMIT = "git -c user.name=test -c user.email=test@example.invalid commit -qam change"


def test_diff_refuses_when_the_changes_could_not_be_saved(provost):
    provost.sh("true", "--operation-id", "nothing")
    assert provost.output("diff", "nothing") == b""
    provost.sh("echo fix >a; truncate -s 5G big", "--operation-id", "job")
    for subcommand in ("diff", "apply"):
        done = provost.cli(subcommand, "job")
        assert (done.returncode, done.stdout) == (125, b"")
        assert b"could not be saved" in done.stderr


def test_commits_are_offered_with_the_caution_that_no_check_saw_them(provost):
    provost.repository({"file": "x\n"})
    done = provost.sh(f"echo y >file; {COMMIT}", "--operation-id", "job")
    for remarks in (done.stderr, provost.cli("apply", "job").stderr):
        assert b"commits.bundle" in remarks
        assert b"checks cover the patch only" in remarks


def test_check_files_that_the_action_can_read_are_pointed_out(provost):
    provost.write("acc/test", "x\n")
    provost.write("../outside/test", "x\n")

    def remarks(files, *flags):
        done = provost.sh("true", "--check", "true", "--check-files", files, *flags)
        assert done.returncode == 0, done.stderr
        return [done.stderr.count(text) for text in (b"action can read", b"history")]

    assert remarks("acc:acc") == [1, 0]
    assert remarks("acc:tests") == [0, 0]
    provost.repository({})
    assert remarks("acc:tests") == [0, 1]
    assert remarks("acc:tests", "--hide", ".git") == [0, 0]
    assert remarks("../outside:tests") == [0, 0]
    step = {"run": "true", "check": "true", "check_files": "acc:acc"}
    done = provost.cli("task", "run", "-", input=json.dumps({"steps": [step, step]}).encode())
    assert done.stderr.count(b"action can read") == 1


def test_only_a_flag_that_is_alike_is_suggested(provost):
    assert b"the nearest is --memory" in provost.sh("true", "--mem").stderr
    assert b"unknown flag --bad; see" in provost.sh("true", "--bad").stderr


def test_a_checked_file_is_listed_as_kept_only_if_that_was_asked_for(provost):
    step = {"run": "echo x >out", "checks": [{"type": "file", "path": "out"}]}
    for more, lines in [({}, 0), ({"artifact": "out"}, 1)]:
        done = provost.cli("task", "run", "-", input=json.dumps({"steps": [step | more]}).encode())
        assert (done.returncode, done.stderr.count(b"kept out")) == (0, lines)
