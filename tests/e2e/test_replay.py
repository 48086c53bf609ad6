"""`provost replay` runs recorded operations in a fresh environment, and names what differs."""

import json

import pytest
import websockets

from driver import processes_with, wait_for
from mocks import images
from mocks.tcp import echo
from sandbox import files_holding, install, python_packages, set_secret


def replay(user, subject, *flags, **options):
    """The report, with the CLI's exit code under "exit"."""
    done = user.cli("replay", subject, "--json", *flags, **options)
    assert done.stdout, done.stderr
    return {**json.loads(done.stdout), "exit": done.returncode}


def names(differences):
    return {difference["name"] for difference in differences}


def outcomes(report):
    return [step["outcome"] for step in report["steps"] if step["outcome"] != "skipped"]


def run_task(user, task, *flags):
    done = user.cli("task", "run", "-", "--json", *flags, input=json.dumps(task).encode())
    assert done.returncode == 0, (done.stdout, done.stderr)
    return json.loads(done.stdout)["run_id"]


def image_saying(word):
    return images.busybox_image(images.layer(images.file("etc/word", word)))


@pytest.fixture
def dev(provost):
    provost.write("base.txt", "base\n")
    provost.output("env", "create", "--name", "dev", "--workspace", ".")
    yield "dev"
    provost.cli("env", "destroy", "dev")


def test_a_task_gives_the_same_verdict_and_manifest_again(anyone):
    anyone.write("uv.lock", "locked")
    tests = anyone.write(anyone.folder / "hidden.sh", "grep -q one two")
    steps = [
        {"run": "echo one >/tmp/note; date +%N"},
        {
            "run": "cp /tmp/note two",
            "artifact": "two",
            "check": "sh hidden.sh",
            "check_files": f"{tests}:hidden.sh",
        },
    ]
    run = run_task(anyone, {"steps": steps})
    tests.unlink()
    report = replay(anyone, run)
    assert (report["exit"], report["drift"], outcomes(report)) == (0, [], ["reproduced"] * 2)
    assert names(report["steps"][0]["incidental"]) == {"stdout.log"}
    for step in report["steps"]:
        before, after = map(anyone.operation, (step["operation_id"], step["replay_operation_id"]))
        assert after["environment_id"] != before["environment_id"]
        assert (after["manifest"], after["verdict"]) == (before["manifest"], before["verdict"])
        assert (after["replay_of"], after["run_id"]) == (before["operation_id"], report["run_id"])
    assert replay(anyone, run, "--strict")["exit"] == 121


def test_a_task_that_passed_on_another_runs_leftovers_fails_replay(provost, dev):
    provost.output("exec", dev, "--run-id", "a", "--", "sh", "-c", "echo tool >/tmp/installed")
    needy = {
        "environment": dev,
        "steps": [{"run": "cp /tmp/installed out", "check": "test -s out"}],
    }
    report = replay(provost, run_task(provost, needy))
    assert (report["exit"], report["outcome"]) == (121, "differs")
    assert names(report["drift"]) == {"leftovers"}
    assert {"name": "verdict", "before": "verified", "after": "failed"} in report["steps"][0][
        "differences"
    ]
    assert replay(provost, dev)["exit"] == 0
    assert [one["name"] for one in provost.json("env", "list") if one["state"] == "ready"] == [dev]


@pytest.mark.parametrize(
    ("flags", "folder", "name"),
    [(["--volume", "cache:/cache"], "/cache", "volume cache"), (["--home", "me"], "~", "home me")],
)
def test_leftovers_in_a_volume_or_a_home_fail_replay_and_stay(provost, flags, folder, name):
    assert provost.observe(f"echo one >{folder}/left", *flags)["exit"] == 0
    second = provost.observe(f"echo two >>{folder}/left; grep -q one {folder}/left", *flags)
    report = replay(provost, second["run_id"])
    assert (second["exit"], report["exit"], names(report["drift"])) == (0, 121, {name})
    assert provost.sh(f"cat {folder}/left", *flags).stdout == b"one\ntwo\n"


def test_after_a_tag_moves_replay_uses_the_first_digest(provost):
    tag = image_saying("first").write(provost.folder / "image")
    flags = ["--image", tag, "--check", "grep -q first out"]
    original = provost.observe("cp /etc/word out", *flags)
    image_saying("second").write(provost.folder / "image")
    assert (original["exit"], provost.observe("cp /etc/word out", *flags)["exit"]) == (0, 121)
    provost.output("daemon", "stop")
    report = replay(provost, original["run_id"])
    assert (report["exit"], report["drift"]) == (0, [])
    again = provost.json("op", "manifest", report["run_id"])
    assert again["image_digest"] == image_saying("first").digest


def test_drift_is_told_from_a_change_of_behaviour(provost):
    for word in ("first", "second"):
        source = image_saying(word).write(provost.folder / word)
        provost.output("template", "import", word, source)
    steady = provost.observe("cp /etc/word out", "--template", "first")
    report = replay(provost, steady["run_id"], "--template", "second")
    assert (report["exit"], names(report["steps"][0]["differences"])) == (121, {"patch.diff"})
    assert names(report["drift"]) == {"template", "template_version", "image_digest"}
    assert "image_digest" in report["summary"]

    erratic = provost.observe("head -c 9 /dev/urandom >out", "--artifact", "out")
    report = replay(provost, erratic["operation_id"])
    assert (report["exit"], report["drift"]) == (121, [])
    assert names(report["steps"][0]["differences"]) == {"patch.diff", "artifact out"}
    assert "the environment is the same" in report["summary"]
    missing = provost.cli("replay", steady["run_id"], "--template", "third")
    assert (missing.returncode, b"third" in missing.stderr) == (125, True)


def test_a_live_base_that_has_changed_is_named(provost):
    provost.repository({"src/a.txt": "one", "old/b.txt": "two"})
    run = provost.observe("cat src/a.txt")["run_id"]
    provost.git("status")
    assert replay(provost, run)["drift"] == []
    provost.write("src/a.txt", "edited")
    (provost.workspace / "old/b.txt").unlink()
    done = provost.cli("replay", run)
    assert done.returncode == 121
    assert b"changed at old/, src/a.txt" in done.stdout
    assert b"stdout.log: sha256:" in done.stdout


def test_a_replay_never_writes_to_the_host(provost):
    run = provost.observe("echo ran >>count", "--write")["run_id"]
    report = replay(provost, run)
    assert (provost.workspace / "count").read_text() == "ran\n"
    assert names(report["drift"]) == {"workspace"}


@pytest.mark.parametrize("grant", [["--allow", "api.test:*"], ["--network", "open"]])
def test_a_replay_reads_and_repeats_no_write(provost, mocks, grant):
    server = mocks.https()
    mocks.configure(provost)
    curl = f'get() {{ curl -fsS "$@" || curl -fsS --cacert /ca/{mocks.authority.file.name} "$@"; }}'
    flags = [*grant, "--mount", f"{mocks.folder}:/ca"]
    reader = provost.observe(f"{curl}; get {server.url('/read')}", *flags)
    writer = provost.observe(f"{curl}; get -d x {server.url('/order')}", *flags)
    assert (reader["exit"], writer["exit"], server.targets) == (0, 0, ["/read", "/order"])
    assert replay(provost, reader["run_id"])["exit"] == 0
    report = replay(provost, writer["run_id"])
    assert (report["exit"], report["outcome"]) == (123, "inconclusive")
    assert f"POST {server.at()}/order" in report["steps"][0]["held_back"]
    assert server.targets == ["/read", "/order", "/read"]


def test_a_replay_opens_no_websocket_and_no_other_protocol(provost, mocks):
    messages = []

    def talk(peer):
        for message in peer:
            messages.append(message)
            peer.send(message)

    url, database = mocks.websocket(talk), mocks.tcp(echo)
    mocks.configure(provost)
    install(provost, "websocket_client.py")
    flags = ["--allow", "GET api.test:*", "--env", "TOKEN=none", *python_packages(websockets)]
    chat = provost.observe(f"python3 websocket_client.py {url} buy", *flags)
    insert = f"exec 3<>/dev/tcp/db.test/{database.port}; echo 0INSERT >&3; head -1 <&3"
    query = provost.observe(f"bash -c '{insert}'", "--allow", "db.test:*")
    assert (chat["exit"], query["result"]["stdout"]["text"]) == (0, "0INSERT\n")
    for original in (chat, query):
        report = replay(provost, original["run_id"])
        assert (report["exit"], len(report["steps"][0]["held_back"])) == (123, 1)
    assert (messages, database.received) == (["buy"], b"0INSERT\n")


def test_a_living_environment_is_replayed_with_its_server_and_files(provost, dev, marker):
    serve = f"mkfifo /tmp/ask; cat /tmp/ask >heard; sleep {marker}"
    server = provost.output("exec", dev, "--detach", "--", "sh", "-c", serve).decode().strip()
    ask = "until test -p /tmp/ask; do sleep 0.01; done; cat base.txt >/tmp/ask"
    provost.output("exec", dev, "--", "sh", "-c", f"{ask}; until test -s heard; do :; done")
    provost.output("op", "cancel", server)
    write = {"type": "file", "verb": "write", "path": "note", "content": "x" * 200_000}
    assert provost.submit({"action": write, "environment": dev})["exit"] == 0
    assert "were not compared" in replay(provost, dev)["warnings"][0]
    provost.output("env", "destroy", dev)
    provost.write("base.txt", "edited since\n")
    report = replay(provost, dev)
    assert (report["exit"], report["drift"], report["warnings"]) == (0, [], [])
    assert outcomes(report) == ["background", "reproduced", "reproduced", "reproduced"]
    last = provost.operation(report["steps"][-1]["replay_operation_id"])
    assert [change["path"] for change in last["changes"]] == ["heard", "note"]
    assert processes_with(marker) == []


def test_the_times_in_a_listing_or_a_copy_are_no_difference(provost, dev):
    provost.output_in(dev, "echo same >made")
    provost.output("file", "list", dev)
    provost.output("cp", f"{dev}:made", "copy")
    report = replay(provost, dev)
    assert (report["exit"], outcomes(report)) == (0, ["reproduced"] * 3)
    assert names(report["steps"][-1]["incidental"]) == {"stdout.log"}


def test_a_fork_is_replayed_from_its_snapshot(provost, dev):
    provost.output("exec", dev, "--", "sh", "-c", "echo early >made")
    snapshot = provost.json("env", "snapshot", dev)["snapshot_id"]
    provost.output("env", "create", "--name", "child", "--snapshot", snapshot)
    provost.output("exec", "child", "--", "cat", "made", "base.txt")
    provost.output("env", "fork", dev, "--name", "twin")
    provost.output("exec", "twin", "--", "cat", "made", "base.txt")
    for name in ("child", "twin"):
        report = replay(provost, name)
        provost.output("env", "destroy", name)
        assert (report["exit"], report["drift"]) == (0, []), report["summary"]
    assert replay(provost, "child")["exit"] == 0
    gone = replay(provost, "twin")
    assert (gone["exit"], "is no longer kept" in gone["summary"]) == (123, True)


def test_input_that_was_not_kept_makes_it_inconclusive(provost, dev):
    provost.output("exec", dev, "--", "sh", "-c", "cat >typed", input=b"words")
    provost.output("exec", dev, "--", "cat", "typed")
    report = replay(provost, dev)
    assert (report["exit"], outcomes(report)) == (123, ["inconclusive"] * 2)
    assert "standard input" in report["summary"]


def test_masked_words_are_replayed_as_sent_and_stored_sealed(provost, canary):
    set_secret(provost, "TOKEN", canary, "--host", "api.test")
    original = provost.observe(f"printf {canary} | wc -c")
    assert original["result"]["stdout"]["text"] == f"{len(canary)}\n"
    assert replay(provost, original["run_id"])["exit"] == 0
    assert files_holding(provost, canary) == []


def test_a_replay_goes_through_policy_as_its_caller(provost):
    ours, theirs = ({"PROVOST_TOKEN": provost.token(name)} for name in ("ci", "other"))
    run = provost.observe("uname", env=ours)["run_id"]
    assert replay(provost, run, env=ours)["exit"] == 0
    assert replay(provost, run, env=theirs)["status"] == 404
    provost.configure("policy: [{id: no-names, match: {command: uname}, effect: deny}]")
    report = replay(provost, run, env=ours)
    assert (report["exit"], "no-names" in report["summary"]) == (123, True)


def test_hanging_up_ends_a_replay(provost, marker):
    flag = provost.make_folder("flag")
    script = f"if test -e /flag/slow; then sleep {marker}; fi"
    run = provost.observe(script, "--mount", f"{flag}:/flag")["run_id"]
    provost.write(flag / "slow", "")
    with provost.start("replay", run) as client:
        wait_for(lambda: processes_with(f"sleep\0{marker}"), "the replayed command")
        client.kill()
    wait_for(lambda: not provost.environment_folders(), "the clean-up")
    assert processes_with(marker) == []
