"""Captured bases, snapshots and forks: what they keep, and what they cost."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from driver import changes_of
from mocks import images

MEBIBYTE = 1 << 20
IDENTITY = "-c user.name=test -c user.email=test@example.invalid"


def stored_bytes(provost):
    folder = provost.home / "local/stored/layers"
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) * 1024


def create(provost, *flags, **options):
    return provost.create_environment("--workspace", ".", *flags, **options)


def fork(provost, environment):
    return provost.output("env", "fork", environment).decode().strip()


def take_snapshot(provost, environment):
    done = provost.cli("env", "snapshot", environment, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def restore(provost, snapshot):
    return provost.create_environment("--snapshot", snapshot["snapshot_id"])


def verified(provost, environment):
    record = provost.json("verify", environment)
    assert not [change for change in record["changes"] if change["conflict"]]
    return record


def base_digest(provost, environment):
    return provost.environment(environment)["origin"]["base_digest"]


def test_a_captured_base_outlasts_edits_and_deletion_of_its_folder(anyone):
    project = anyone.make_folder("project")
    anyone.write(project / "src/a.txt", "as captured\n")
    anyone.write(project / "run.sh", "echo ran\n", 0o755)
    os.mkfifo(project / "pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(project / "socket"))
        environment = create(anyone, cwd=project)
    assert (project / "run.sh").stat().st_nlink == 1
    (project / "src/a.txt").write_text("edited outside\n")
    shutil.rmtree(project)

    script = "cat src/a.txt && sh -c ./run.sh && echo more >> src/a.txt && echo new > src/b.txt"
    assert anyone.output_in(environment, script) == "as captured\nran\n"
    record = verified(anyone, environment)
    assert changes_of(record) == {"src/a.txt": "modified", "src/b.txt": "added"}
    assert record["warnings"] == record.get("host_warnings", [])


def test_capturing_a_folder_again_costs_what_changed(provost):
    provost.write("large", os.urandom(8 * MEBIBYTE))
    provost.write("folder/gone", "soon\n")
    first = create(provost)
    assert base_digest(provost, create(provost)) == base_digest(provost, first)

    (provost.workspace / "folder/gone").unlink()
    for number in range(14):
        provost.write("count", f"{number}\n")
        last = create(provost)
    assert base_digest(provost, last) != base_digest(provost, first)
    assert stored_bytes(provost) < 9 * MEBIBYTE
    assert provost.output_in(last, "cat count; ls -A folder; stat -c %h large") == "13\n1\n"
    assert provost.output_in(first, "ls -A folder") == "gone\n"


def test_hidden_paths_are_not_captured_and_the_index_still_counts(anyone, canary):
    anyone.repository({"tracked.log": "old\n"})
    anyone.write(".gitignore", "*.log\n")
    anyone.write("config/.env", canary)
    environment = create(anyone, "--hide", ".env", "--hide", ".git")
    script = "ls -A . config; echo new > tracked.log; echo new > other.log"
    listing = anyone.output_in(environment, script).split()
    assert ".env" not in listing and ".git" not in listing and "config" in listing
    assert changes_of(verified(anyone, environment)) == {"tracked.log": "modified"}
    assert anyone.host(["grep", "-rq", canary, anyone.home / "local/stored"]).returncode == 1


def test_a_file_that_cannot_be_read_stays_so(ordinary):
    ordinary.write("closed", "private", 0o000)
    ordinary.write("open", "public")
    environment = create(ordinary)
    assert ordinary.output_in(environment, "cat open; cat closed || ls") == "publicclosed\nopen\n"


def test_a_captured_subfolder_keeps_the_rules_of_its_repository(anyone):
    anyone.repository({"app/tracked.log": "old\n"})
    anyone.write(".gitignore", "*.log\n")
    environment = create(anyone, cwd=anyone.workspace / "app")
    shutil.rmtree(anyone.workspace / ".git")
    (anyone.workspace / ".gitignore").unlink()
    anyone.output_in(environment, "echo new | tee tracked.log other.log other.txt")
    changes = changes_of(verified(anyone, environment))
    assert changes == {"tracked.log": "modified", "other.txt": "added"}


def test_a_fork_of_a_linked_worktree_has_its_commits(anyone):
    anyone.repository({"a.txt": "old\n"})
    linked = anyone.make_folder("linked")
    anyone.git("worktree", "add", "--quiet", "-b", "side", linked)
    parent = create(anyone, cwd=linked)
    anyone.output_in(parent, f"echo new > a.txt && git {IDENTITY} commit -qam Inside")
    child = fork(anyone, parent)
    assert anyone.output_in(child, "git log --format=%s; git status -s") == "Inside\nStart\n"
    record = verified(anyone, child)
    assert changes_of(record) == {"a.txt": "modified"}
    assert "commits.bundle" in [artifact["path"] for artifact in record["artifacts"]]
    assert anyone.git("log", "--format=%s", "side") == "Start\n"


def test_a_fork_diverges_without_touching_its_parent(anyone):
    anyone.repository({"shared.txt": "base\n", "folder/a": "a\n"})
    parent = create(anyone)
    files = "shared.txt ~/note /tmp/note"
    anyone.output_in(parent, f"echo parent | tee -a {files}; mkdir made; echo x > made/x")
    child = fork(anyone, parent)
    anyone.output_in(child, f"echo child | tee -a {files}; rm -r folder")
    anyone.output_in(parent, "echo later > later.txt")

    assert anyone.output_in(child, f"cat {files}").split() == ["base", *["parent", "child"] * 3]
    assert anyone.output_in(parent, f"cat {files} folder/a").split() == [
        "base",
        *["parent"] * 3,
        "a",
    ]
    shared = {"shared.txt": "modified", "made/x": "added"}
    assert changes_of(verified(anyone, child)) == shared | {"folder/a": "deleted"}
    assert changes_of(verified(anyone, parent)) == shared | {"later.txt": "added"}


def test_five_rounds_of_snapshot_and_restore_give_five_lines(anyone):
    environment = anyone.create_environment()
    for number in range(5):
        anyone.output_in(environment, f"echo {number} >> lines")
        snapshot = take_snapshot(anyone, environment)
        anyone.output("env", "destroy", environment)
        environment = restore(anyone, snapshot)
    assert anyone.output_in(environment, "cat lines").split() == list("01234")
    assert changes_of(verified(anyone, environment)) == {"lines": "added"}


def test_a_snapshot_and_a_fork_cost_what_changed(anyone):
    anyone.write("base", os.urandom(4 * MEBIBYTE))
    environment = create(anyone)
    anyone.output_in(environment, "head -c 4M /dev/urandom > large; printf one > small")
    first = take_snapshot(anyone, environment)
    anyone.output_in(environment, "printf two > small")
    second = take_snapshot(anyone, environment)
    assert (first["copied_bytes"], second["copied_bytes"]) == (4 * MEBIBYTE + 3, 3)
    assert second["bytes"] == first["bytes"]

    child = fork(anyone, environment)
    assert take_snapshot(anyone, child)["copied_bytes"] == 0
    assert stored_bytes(anyone) < 9 * MEBIBYTE
    assert anyone.output_in(restore(anyone, first), "cat small") == "one"
    assert anyone.output_in(child, "cat small; gzip large") == "two"


def test_a_snapshot_sees_writes_to_a_mapped_file(provost):
    environment = provost.create_environment()
    writer = """import mmap, os, time
file = open('data', 'w+b'); file.truncate(1); page = mmap.mmap(file.fileno(), 1)
for letter in 'ab':
    page[0] = ord(letter); print(letter, flush=True)
    while not os.path.exists(letter): time.sleep(0.01)"""
    running = provost.start("exec", environment, "--", "python3", "-c", writer)
    for letter in "ab":
        assert running.stdout.readline().strip() == letter.encode()
        assert provost.output_in(fork(provost, environment), "cat data") == letter
        provost.output_in(environment, f"touch {letter}")
    running.communicate()


def test_deleted_files_stay_deleted(anyone):
    anyone.repository({"gone": "1", "remade/old": "2", "kept/a": "3", "kept/b": "4"})
    environment = create(anyone)
    anyone.output_in(environment, "mkdir own ~/own; touch own/a own/b ~/own/a brief; rm kept/a")
    take_snapshot(anyone, environment)
    script = "rm -r gone remade own/a ~/own/a brief; mkdir remade; touch remade/new"
    anyone.output_in(environment, script)
    child = fork(anyone, environment)
    listing = anyone.output_in(child, "find * ~/own -type f | sort")
    assert listing.split() == ["kept/b", "own/b", "remade/new"]
    assert changes_of(verified(anyone, child)) == changes_of(verified(anyone, environment))
    assert changes_of(verified(anyone, child))["remade/old"] == "deleted"


def test_folders_of_a_snapshot_can_be_renamed(anyone):
    environment = anyone.create_environment()
    anyone.output_in(environment, "for top in . ~ /tmp; do mkdir $top/a; echo x > $top/a/f; done")
    rename = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])' $top/a $top/b"
    script = f"for top in . ~ /tmp; do {rename} && cat $top/b/f || exit; done"
    assert anyone.output_in(fork(anyone, environment), script) == "x\n" * 3


def test_a_snapshot_keeps_what_files_are_besides_their_bytes(anyone):
    environment = anyone.create_environment()
    descend = "python3 -c \"import os; [(os.makedirs('deep', exist_ok=True), os.chdir('deep'))"
    descend += " for _ in range(850)]; f = open('bottom', 'a+'); f.write('x'); print(f.tell())\""
    anyone.output_in(
        environment,
        f"""cd /tmp; {descend}; cd /workspace
        echo same > one; ln one two; ln -s /nowhere link; mkfifo pipe; truncate -s 16M sparse
        mkdir closed; echo private > closed/file; chmod 0 closed/file closed
        touch -d 2001-02-03 "$(printf 'odd\\377\\nname')"; chmod 2751 odd*""",
    )
    look = "stat -c '%N %A %u %h %y' *; stat -c '%s %b' sparse; test one -ef two"
    child = fork(anyone, environment)
    assert anyone.output_in(child, look) == anyone.output_in(environment, look)
    script = f"chmod 700 closed closed/file; cat closed/file; cd /tmp; {descend}"
    assert anyone.output_in(child, script) == "private\n2\n"


def test_forks_of_forks_work_at_any_depth(provost):
    provost.write("base", "base\n")
    environment = create(provost)
    provost.output_in(environment, "head -c 4M /dev/urandom > /tmp/large; rm base; mkdir own")
    for number in range(15):
        provost.output_in(environment, f"echo {number} >> lines; rm -f own/*; touch own/{number}")
        parent, environment = environment, fork(provost, environment)
        provost.output("env", "destroy", parent, "--discard")
    assert provost.output_in(environment, "wc -l < lines; ls own") == "15\n14\n"
    changes = changes_of(verified(provost, environment))
    assert changes == {"base": "deleted", "lines": "added", "own/14": "added"}
    assert stored_bytes(provost) < 6 * MEBIBYTE


def test_a_removed_snapshot_lasts_as_long_as_its_environments(anyone):
    parent = anyone.create_environment()
    anyone.output_in(parent, "head -c 2M /dev/urandom > /tmp/large; echo kept > note")
    snapshot = take_snapshot(anyone, parent)
    child = restore(anyone, snapshot)
    anyone.output("snapshot", "remove", snapshot["snapshot_id"])
    anyone.output("daemon", "stop")
    anyone.output("gc")
    assert anyone.output_in(child, "cat note") == "kept\n"
    assert anyone.cli("env", "create", "--snapshot", snapshot["snapshot_id"]).returncode == 125

    anyone.output("env", "destroy", child)
    assert stored_bytes(anyone) < MEBIBYTE
    assert anyone.output_in(fork(anyone, parent), "cat note") == "kept\n"


@pytest.mark.needs_root
def test_a_fork_of_an_image_keeps_its_system_changes_and_owners(provost):
    layer = images.layer(images.file("etc/gone", "x"), images.file("etc/kept", "kept\n"))
    image = images.busybox_image(layer).write(provost.folder / "image")
    parent = provost.create_environment("--image", image)
    script = "rm /etc/gone; mkdir /srv/data; echo mine > /srv/data/f; chown 70:71 /srv/data/f"
    provost.output_in(parent, f"mkdir -p /srv; {script}")
    child = fork(provost, parent)
    script = "cat /etc/kept; test ! -e /etc/gone && mv /srv/data /srv/d && stat -c %u:%g /srv/d/f"
    assert provost.output_in(child, script) == "kept\n70:71\n"
    assert provost.output_in(parent, "cat /srv/data/f") == "mine\n"


def test_a_fork_keeps_the_changes_of_a_workspace_in_the_image(anyone):
    accounts = images.file("etc/passwd", "root:x:0:0::/root:/bin/sh\n")
    layer = images.layer(accounts, images.file("testbed/a", "old\n"), images.file("testbed/b", ""))
    image = images.busybox_image(layer).write(anyone.make_folder("image"))
    parent = anyone.create_environment("--image", image, "--workspace", "image:/testbed")
    anyone.output_in(parent, "echo new | tee /testbed/a ~/note /tmp/note; rm /testbed/b")
    child = fork(anyone, parent)
    assert anyone.output_in(child, "cat /testbed/* ~/note /tmp/note") == "new\n" * 3
    assert changes_of(verified(anyone, child)) == {"a": "modified", "b": "deleted"}
