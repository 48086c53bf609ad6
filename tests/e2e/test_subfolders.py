"""A workspace inside a repository follows that repository's ignore rules and index."""

import os

import pytest

from driver import changes_of

MONOREPO = {
    ".gitignore": "node_modules/\n*.log\n/top-only\n/packages/app/dist\n!wanted.local\n",
    "packages/.gitignore": "!wanted.log\n/app/cache\n*.tmp\n",
    "packages/app/.gitignore": "!wanted.tmp\n",
    "packages/app/main.js": "main\n",
    "packages/other/decoy": "made-up secret\n",
}
WORK = """
set -e
mkdir node_modules dist cache
touch node_modules/x dist/x cache/x new.log new.tmp new.local
touch wanted.log wanted.tmp wanted.local top-only
echo more >>tracked.log
"""
KEPT = {
    "top-only": "added",
    "tracked.log": "modified",
    "wanted.local": "added",
    "wanted.log": "added",
    "wanted.tmp": "added",
}


def track_ignored(user, name, top):
    user.write(top / name, "tracked\n")
    user.git("add", "--force", name, cwd=top)
    user.git("commit", "--quiet", "--message", "Track", cwd=top)


def make_monorepo(user):
    user.repository(MONOREPO)
    user.write(".git/info/exclude", "*.local\n")
    track_ignored(user, "packages/app/tracked.log", user.workspace)
    return user.workspace / "packages/app"


def make_library(user):
    """A repository beside the workspace that tracks one ignored file."""
    library = user.make_folder("library")
    user.write(library / ".gitignore", "*.out\n")
    user.git("init", "--quiet", cwd=library)
    user.git("add", ".", cwd=library)
    track_ignored(user, "tracked.out", library)
    return library


def add_submodule(user, path):
    user.git("-c", "protocol.file.allow=always", "submodule", "add", make_library(user), path)
    return user.workspace / path


@pytest.mark.parametrize("flags", [[], ["--hide", ".git"]], ids=str)
def test_a_package_follows_the_rules_above_it_with_gits_precedence(anyone, flags):
    package = make_monorepo(anyone)
    observation = anyone.observe(WORK, *flags, cwd=package)
    assert changes_of(observation) == KEPT

    assert anyone.host(["sh", "-c", WORK], cwd=package).returncode == 0
    listed = anyone.git("ls-files", "--modified", "--others", "--exclude-standard", cwd=package)
    assert set(listed.split()) == set(KEPT)


def test_a_package_of_a_linked_worktree_follows_them_too(anyone):
    make_monorepo(anyone)
    anyone.git("worktree", "add", "--quiet", anyone.make_folder("linked"))
    anyone.git("rm", "--quiet", "packages/app/tracked.log")
    assert changes_of(anyone.observe(WORK, cwd=anyone.folder / "linked/packages/app")) == KEPT


def test_a_split_index_above_the_package_is_read(anyone):
    package = make_monorepo(anyone)
    anyone.git("update-index", "--split-index")
    assert changes_of(anyone.observe(WORK, cwd=package)) == KEPT


def test_what_is_ignored_from_above_does_not_reach_a_check(anyone):
    package = make_monorepo(anyone)
    for name, verdict in [("plain", "verified"), ("node_modules", "failed")]:
        script = f"mkdir {name}; touch {name}/x"
        observation = anyone.observe(script, "--check", f"test -e {name}/x", cwd=package)
        assert observation["verdict"] == verdict


def test_commands_see_nothing_above_the_package(anyone):
    package = make_monorepo(anyone)
    paths = "main.js ../other ../.gitignore /.provost/enclosing/git /.provost/enclosing/ignore-0"
    script = f"for path in {paths} {anyone.workspace}; do test -e $path && echo $path; done"
    assert anyone.sh(script, cwd=package).stdout == b"main.js\n"


def test_the_patch_is_relative_to_the_package(anyone):
    package = make_monorepo(anyone)
    observation = anyone.observe("echo changed >main.js", cwd=package)
    patch = anyone.artifact(observation, "patch.diff")
    anyone.git("apply", "--check", "--directory=packages/app", input=patch)
    anyone.output("apply", observation["operation_id"], cwd=package)
    assert (package / "main.js").read_text() == "changed\n"


@pytest.mark.parametrize("rule", ["tmp/", "*", "/tmp/scratch/*"])
def test_a_repository_that_ignores_the_workspace_is_disregarded(anyone, rule):
    anyone.repository({"README": "top\n"})
    anyone.write(".gitignore", f"{rule}\n*.log\n")
    scratch = anyone.write("tmp/scratch/.gitignore", "own\n").parent
    observation = anyone.observe("touch new new.log own", cwd=scratch)
    assert changes_of(observation) == {"new": "added", "new.log": "added"}


def test_a_repository_at_the_home_is_disregarded(anyone):
    anyone.git("init", "--quiet", cwd=anyone.user_home)
    anyone.write(anyone.user_home / ".gitignore", "*.log\n")
    project = anyone.make_folder("home/project")
    assert changes_of(anyone.observe("touch new.log", cwd=project)) == {"new.log": "added"}


@pytest.mark.needs_root
def test_another_owners_repository_is_disregarded(ordinary):
    package = make_monorepo(ordinary)
    assert changes_of(ordinary.observe("touch new new.log", cwd=package)) == {"new": "added"}
    os.chown(ordinary.workspace / ".git", 0, 0)
    assert changes_of(ordinary.observe("touch new.log", cwd=package)) == {"new.log": "added"}


@pytest.mark.parametrize("closed", [".git", ".gitignore"])
def test_what_cannot_be_read_above_does_not_stop_a_run(anyone, closed):
    package = make_monorepo(anyone)
    (anyone.workspace / closed).chmod(0)
    observation = anyone.observe("touch new; echo more >>tracked.log", cwd=package)
    assert changes_of(observation) == {"new": "added", "tracked.log": "modified"}


@pytest.mark.parametrize("flags", [[], ["--hide", ".git"]], ids=str)
def test_a_submodule_has_its_own_index_and_rules(anyone, flags):
    make_monorepo(anyone)
    submodule = add_submodule(anyone, "vendor/library")
    script = "echo more >>tracked.out; touch new.out new.log"
    observation = anyone.observe(script, *flags, cwd=submodule)
    assert changes_of(observation) == {"new.log": "added", "tracked.out": "modified"}


def test_a_submodule_inside_the_package_has_its_own_index_and_rules(anyone):
    package = make_monorepo(anyone)
    add_submodule(anyone, "packages/app/lib")
    observation = anyone.observe("cd lib; echo >>tracked.out; touch new.out new.log", cwd=package)
    assert changes_of(observation) == {"lib/new.log": "added", "lib/tracked.out": "modified"}


def test_a_git_file_is_believed_only_if_it_leads_to_a_submodule(anyone):
    make_monorepo(anyone)
    submodule = add_submodule(anyone, "library")
    for git_folder in (anyone.workspace / ".git/modules/library", anyone.folder / "library/.git"):
        anyone.write(git_folder / "info/exclude", "excluded\n")
    assert changes_of(anyone.observe("touch new excluded", cwd=submodule)) == {"new": "added"}
    anyone.write(submodule / ".git", "gitdir: ../../library/.git\n")
    assert changes_of(anyone.observe("touch excluded", cwd=submodule)) == {"excluded": "added"}
