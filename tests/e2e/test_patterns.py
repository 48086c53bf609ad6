"""A pattern that is meant to protect or hide something does so, or is refused."""

import pytest

PREFIXES = ["/workspace", "{workspace}", "{link}"]


def spelled(user, prefix):
    link = user.folder / "link"
    link.symlink_to(user.workspace)
    return prefix.format(workspace=user.workspace, link=link)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_pattern_may_begin_with_the_workspaces_path(provost, prefix):
    top = spelled(provost, prefix)
    for name in ("tests/a", "src/tests/a", ".env", "src/.env"):
        provost.write(name, "x\n")
    for flag, bad, good in [("--protect", "tests", "src/tests"), ("--only", "src/tests", "tests")]:
        assert provost.observe(f"rm {bad}/a", flag, f"{top}/tests/**")["verdict"] == "failed"
        assert provost.observe(f"rm {good}/a", flag, f"{top}/tests")["verdict"] == "verified"
    assert provost.sh("find . -name .env", "--hide", f"{top}/.env").stdout == b"./src/.env\n"
    assert provost.artifact(provost.observe("true", "--artifact", f"{top}/.env"), ".env") == b"x\n"


def test_so_may_those_of_a_task_and_a_proposal(provost):
    provost.write("other/.env", "x\n")
    provost.write("other/kept", "x\n")
    other = provost.workspace / "other"
    task = f"""
hide: {other}/.env
workspace: other
steps: [{{run: "ls -A; rm kept", checks: [{{type: changes, protect: [/workspace/kept]}}]}}]
"""
    done = provost.cli("task", "run", "-", input=task.encode())
    assert done.stdout == b"kept\n"
    assert b"verdict: failed" in done.stderr
    proposal = {
        "action": {"type": "exec", "argv": ["rm", "kept"]},
        "environment": {"workspace": "other"},
        "checks": [{"type": "changes", "protect": [f"{other}/kept"]}],
    }
    assert provost.submit(proposal)["verdict"] == "failed"


@pytest.mark.parametrize(
    ("pattern", "complaint", "escaped", "name"),
    [
        ("{tests,x}/**", "braces", r"\{tests,x}/**", "{tests,x}/a"),
        ("!src/**", "negated", r"\!src/**", "!src/a"),
        ("~/tests", "tilde", r"\~/tests", "~/tests"),
        ("/workspace/a", "./workspace/a", "./workspace/a", "workspace/a"),
    ],
)
def test_a_pattern_that_would_be_misread_is_refused(provost, pattern, complaint, escaped, name):
    provost.write(name, "x\n")
    for flag in ("--protect", "--only", "--hide", "--artifact"):
        done = provost.sh("true", flag, pattern)
        assert done.returncode == 125
        assert complaint in done.stderr.decode()
    assert provost.observe("rm -r ./*", "--protect", escaped)["verdict"] == "failed"


def test_check_files_with_such_marks_in_their_name_are_hidden(provost):
    provost.write("!{a,b}", "x\n")
    done = provost.sh("ls", "--check", "test -e acc", "--check-files", "!{a,b}:acc")
    assert (done.returncode, done.stdout) == (0, b"")
