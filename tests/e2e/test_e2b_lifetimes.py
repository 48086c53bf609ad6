"""The life of an E2B sandbox where approvals, repeated requests and restarts cross it."""

import json
import re
import sqlite3
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import e2b
import pytest

from driver import wait_for
from e2b_cloud import all_items
from e2b_inside import unary


def state_of(sandbox):
    return sandbox.get_info().state.value


def approval_for(call):
    with pytest.raises(e2b.SandboxException, match="needs the approval") as asked:
        call()
    return re.search(r"apr_\w+", str(asked.value))[0]


def only_fork_of(sandbox):
    (fork,) = sandbox.fork()
    if isinstance(fork, Exception):
        raise fork
    return fork


def test_each_step_of_its_life_gets_through_once_it_is_approved(cloud):
    cloud.configure(policy=[{"id": "ask", "match": {"action": "environment"}, "effect": "ask"}])

    def approved(call):
        approval = approval_for(call)
        assert approval_for(call) == approval
        cloud.provost.output("approval", "approve", approval)
        return call()

    sandbox = approved(e2b.Sandbox.create)
    approval_for(e2b.Sandbox.create)
    sandbox.files.write("note", "kept")
    approved(lambda: sandbox.set_timeout(1000))
    sandbox.set_timeout(2000)
    assert approved(lambda: only_fork_of(sandbox)).files.read("note") == "kept"
    assert approved(sandbox.pause)
    assert approved(sandbox.connect).files.read("note") == "kept"


def test_a_denied_longer_life_leaves_it_as_it_was(cloud):
    sandbox = e2b.Sandbox.create(lifecycle={"on_timeout": "pause", "paused_retention": 3600})
    rule = {"id": "no-longer", "match": {"command": "environment update *"}, "effect": "deny"}
    cloud.configure(policy=[rule])
    sandbox.set_timeout(100)
    assert sandbox.pause()
    with pytest.raises(e2b.SandboxException, match="no-longer"):
        sandbox.connect(timeout=5000)
    assert state_of(sandbox) == "paused"
    assert state_of(sandbox.connect(timeout=10)) == "running"


def test_one_that_was_resumed_from_outside_keeps_its_files(cloud):
    sandbox = e2b.Sandbox.create()
    sandbox.files.write("note", "kept")
    sandbox.pause(mode="filesystem")
    as_bot = {"PROVOST_TOKEN": cloud.key}
    assert cloud.provost.output_in(sandbox.sandbox_id, "cat note", env=as_bot) == "kept"
    cloud.restart()
    wait_for(lambda: state_of(sandbox) == "paused", "the pause")
    with pytest.raises(e2b.SandboxNotRunningException, match="is paused"):
        sandbox.files.read("note")
    assert sandbox.connect().files.read("note") == "kept"


def test_use_at_the_timeout_resumes_one_that_allows_it(cloud):
    sandbox = e2b.Sandbox.create(lifecycle={"on_timeout": "pause", "auto_resume": True})
    sandbox.files.write("note", "kept")
    for _ in range(5):
        sandbox.set_timeout(0)
        assert sandbox.files.read("note") == "kept"


def test_a_paused_one_ends_with_its_retention(cloud):
    old, young = (e2b.Sandbox.create(lifecycle={"paused_retention": 3600}) for _ in range(2))
    assert old.pause() and young.pause()
    cloud.provost.output("daemon", "stop")
    database = sqlite3.connect(next(cloud.provost.home.rglob("*.db")))
    with database:
        database.execute(
            "UPDATE e2b_objects SET record = json_set(record, '$.kept_since', ?) "
            "WHERE object_id = ?",
            ("2020-01-01T00:00:00Z", old.sandbox_id),
        )
    database.close()
    cloud.configure()
    cloud.provost.start_daemon()
    wait_for(lambda: cloud.provost.environment(old.sandbox_id)["state"] == "destroyed", "its end")
    assert state_of(young) == "paused"


def test_a_key_after_a_kill_revives_no_token_or_url(cloud):
    with ThreadPoolExecutor() as pool:
        made = list(pool.map(lambda _: e2b.Sandbox.create(idempotency_key="job"), range(4)))
    assert len({sandbox.sandbox_id for sandbox in made}) == 1
    first = made[0]
    first.files.write("note", "first")
    url = first.download_url("note")
    assert urllib.request.urlopen(url).read() == b"first"
    first.kill()
    second = e2b.Sandbox.create(idempotency_key="job")
    second.files.write("note", "second")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(url)
    assert not first.is_running()
    cloud.restart()
    assert e2b.Sandbox.create(idempotency_key="job").sandbox_id == second.sandbox_id


def test_a_key_makes_one_snapshot_and_one_fork(cloud):
    sandbox = e2b.Sandbox.create()

    def post(route, **body):
        connection = cloud.provost.connect(cloud.url)
        headers = {"X-API-KEY": cloud.key, "Idempotency-Key": route}
        path = f"/sandboxes/{sandbox.sandbox_id}/{route}"
        connection.request("POST", path, json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, json.load(reply)

    assert post("snapshots", name="a") == post("snapshots", name="a")
    assert post("snapshots", name="b")[0] == 409
    assert post("fork") == post("fork")
    assert len(all_items(sandbox.list_snapshots())) == 1
    assert len(all_items(e2b.Sandbox.list())) == 2


def test_what_older_python_clients_send_and_expect(cloud):
    other, sandbox = e2b.Sandbox.create(), e2b.Sandbox.create()

    def write(token):
        connection = cloud.provost.connect(cloud.url)
        connection.request("POST", "/files?path=note", b"old", {"X-Access-Token": token})
        return json.load(connection.getresponse())

    token = sandbox._envd_access_token
    assert "access token is missing" in write(token[:-1])["message"]
    assert write(token) == [{"name": "note", "type": "file", "path": "/home/user/note"}]
    assert sandbox.files.read("note") == "old" and not other.files.exists("note")


def test_an_approver_can_look_and_nothing_else(cloud):
    sandbox_id = e2b.Sandbox.create().sandbox_id
    cloud.act_as("judge", "approver")
    for name in ("connect", "pause", "create_snapshot", "kill"):
        with pytest.raises(e2b.SandboxException, match="403"):
            getattr(e2b.Sandbox, name)(sandbox_id)
    for name in ("set_timeout", "set_paused_retention"):
        with pytest.raises(e2b.SandboxException, match="403"):
            getattr(e2b.Sandbox, name)(sandbox_id, 3600)
    with pytest.raises(e2b.SandboxException, match="403"):
        e2b.Sandbox.create()
    assert "403" in str(e2b.Sandbox.fork(sandbox_id)[0])
    assert e2b.Sandbox.get_info(sandbox_id).state.value == "running"


def test_the_daemon_stops_under_open_streams_and_their_command_goes_on(cloud):
    sandbox = e2b.Sandbox.create()
    handle = sandbox.commands.run("cat", background=True, stdin=True)
    sleeper = sandbox.commands.run("sleep 99", background=True)
    assert unary(cloud, sandbox, "filesystem.Filesystem/CreateWatcher", {"path": "."})[0] == 200
    cloud.provost.output("daemon", "stop")
    with pytest.raises(e2b.SandboxException) as lost:
        handle.wait()
    assert not isinstance(lost.value, e2b.CommandExitException)
    cloud.configure()
    cloud.provost.start_daemon()
    assert sleeper.pid in [one.pid for one in sandbox.commands.list()]
