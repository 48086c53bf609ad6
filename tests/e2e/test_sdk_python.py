"""The Python SDK against a real daemon."""

import asyncio
import inspect
import os
import signal
import sys
import threading

import pytest

import provost_sdk as sdk
from driver import processes_with, wait_for
from mocks.lossy_proxy import LossyProxy
from provost_sdk import types
from remote import Remote
from sdk_clients import PAIRS, blocking_only
from sdk_scenes import (
    COUNTED,
    COUNTING,
    HIDE,
    LISTING,
    MORE_THAN_AN_EVENT,
    PROXY_GAVE_UP,
    STOPPING,
    awkward_folder,
    set_the_scene,
)
from snippets import ROOT


def has_the_fields_of(kind, value):
    return kind.__required_keys__ <= set(value) <= set(kind.__annotations__)


def test_both_clients_have_the_same_methods():
    def signatures(kind):
        members = inspect.getmembers(kind, inspect.isfunction)
        return {n: list(inspect.signature(m).parameters) for n, m in members if n[0] != "_"}

    for awaited, blocking in PAIRS.items():
        assert signatures(awaited) == signatures(blocking)


@blocking_only
def test_a_run_gives_its_outcome_and_its_records(provost, mocks, connect):
    set_the_scene(provost, mocks)
    client = connect()
    checks = ["python3 -m unittest", {"type": "changes", "only": ["src/**"]}]
    assert not client.run("true", workspace=provost.workspace, checks=checks).ok
    fixed = client.run("./fix.sh", workspace=".", checks=checks, labels={"try": "2 & 3"})
    assert (fixed.ok, fixed.verdict, fixed.exit_code) == (True, "verified", 0)
    assert has_the_fields_of(types.Observation, fixed.observation)
    (listed,) = client.operations(labels={"try": "2 & 3"})
    assert has_the_fields_of(types.OperationSummary, listed)
    operation = client.operation(listed["operation_id"])
    assert has_the_fields_of(types.OperationRecord, operation.record())
    assert has_the_fields_of(types.Explanation, operation.explain())
    (patch,) = [item for item in operation.artifacts() if item["kind"] == "patch"]
    client.save_artifact(patch["artifact_id"], "fix.diff")
    assert (provost.workspace / "fix.diff").read_bytes() == provost.output("diff", operation.id)

    failed = client.run(["sh", "-c", 'od -An -tx1; echo "$0" >&2; exit 3', "$a'"], stdin=b"\xff")
    assert (failed.ok, failed.exit_code, failed.stdout, failed.stderr) == (
        False,
        3,
        " ff\n",
        "$a'\n",
    )
    denied = client.submit({"action": {"type": "exec", "argv": ["shred", "x"]}})
    assert (denied.ok, denied.state, denied.observation["rule_id"]) == (False, "denied", "no-shred")
    assert not client.run("trap 'exit 0' TERM; sleep 90 & wait", timeout_ms=100).ok
    long = client.run("seq 100000")
    assert len(long.stdout) < 16384
    assert client.operation(long.operation_id).output().count(b"\n") == 100000


def test_an_environment_through_its_life(connect):
    client = connect()
    dev = client.create_environment(name="dev", labels={"team": "a"}, env={"A": "1"})
    assert has_the_fields_of(types.EnvironmentRecord, dev.record)
    odd = "in/a b+c&d%#?é.sh"
    dev.write_file(odd, "echo $A $B\n", mode=0o755)
    dev.edit_file(odd, "$", "-$", all=True)
    assert dev.exec([f"./{odd[3:]}"], cwd="in", env={"B": "2"}).stdout == "-1 -2\n"
    dev.move_file(odd, "moved")
    dev.remove_file("in", recursive=True)
    (entry,) = dev.list_files(recursive=True)
    assert has_the_fields_of(types.FileEntry, entry) and entry["path"] == "moved"
    with pytest.raises(sdk.NotFoundError, match="absent"):
        dev.read_file("absent")

    assert dev.update(idle_ttl_ms=90_000)["idle_ttl_ms"] == dev.heartbeat()["idle_ttl_ms"] == 90_000
    assert dev.pause()["state"] == client.environment("dev").record["state"] == "paused"
    assert dev.resume()["state"] == dev.refresh()["state"] == "ready"
    snapshot = dev.snapshot()
    assert client.snapshots(environment="dev") == [snapshot]
    assert has_the_fields_of(types.SnapshotRecord, snapshot)
    for copy in (dev.fork(), client.create_environment(snapshot_id=snapshot["snapshot_id"])):
        assert copy.read_file("moved", size=4) == b"echo"
        assert copy.destroy(discard=True)["state"] == "destroyed"
    client.remove_snapshot(snapshot["snapshot_id"])
    assert [found["name"] for found in client.environments(labels={"team": "a"})] == ["dev"]
    assert dev.verify(checks=["test -x moved"]).ok
    assert dev.destroy()["final_operation_id"]
    assert client.environments() == []


def test_a_running_command_can_be_reached(connect, marker):
    client = connect()
    script = "trap 'exit 7' USR1; read word; echo $word; stty size; sleep 90 & wait"
    operation = client.start(script, terminal={"rows": 10, "columns": 20})
    wait_for(lambda: operation.observe().state == "running", "its start")
    operation.resize(30, 40)
    operation.send_input("hello\n")
    wait_for(lambda: b"30 40" in operation.output(), "the new size")
    operation.signal(signal.SIGUSR1)
    assert operation.wait().exit_code == 7
    assert b"".join(part.data for part in operation.stream(7)) == b"hello\r\n30 40\r\n"

    halves = client.start(r"printf '\303'; read _; printf '\251\303'", input=True)
    wait_for(halves.output, "half a letter")
    texts = []
    halves.wait(lambda part: texts.append(part.text) or part.offset or connect_and_end(halves.id))
    assert texts == ["", "é", "\ufffd"]

    sleeper = client.start(["sleep", marker])
    wait_for(lambda: processes_with(marker), "its start")
    assert sleeper.cancel().state == "cancelled"
    assert not processes_with(marker)


def connect_and_end(operation_id):
    with sdk.Provost() as client:
        client.operation(operation_id).send_input(end=True)


@blocking_only
def test_approvals(provost, mocks, connect):
    shop = set_the_scene(provost, mocks)
    owner, agent = connect(), connect(token=provost.token("buyer"))
    assert all(has_the_fields_of(types.CapabilityOutline, found) for found in agent.capabilities())
    parked = agent.call("orders.create", {"sku": "A"})
    (approval,) = owner.approvals()
    assert has_the_fields_of(types.Approval, approval)
    with pytest.raises(sdk.ForbiddenError):
        agent.approve(approval["approval_id"])
    assert owner.deny(approval["approval_id"], "too dear")["state"] == "denied"
    assert agent.operation(parked.operation_id).wait().state == "denied"

    def approve():
        with sdk.Provost() as approver:
            approver.approve(wait_for(approver.approvals, "an approval")[0]["approval_id"])

    threading.Thread(target=approve).start()
    assert agent.call("orders.create", {"sku": "B"}, wait_for_approval=True).ok
    assert [order["sku"] for order in shop.orders] == ["B"]

    with pytest.raises(sdk.ApprovalRequiredError) as refusal:
        owner.create_environment(network={"level": "open"})
    owner.approve(refusal.value.approval_id)
    assert owner.create_environment(network={"level": "open"}).record["state"] == "ready"


@blocking_only
def test_bad_input_is_refused_with_its_cause(connect, monkeypatch, provost):
    client = connect()
    client.run("true", operation_id="taken")
    for kind, cause, attempt in [
        (sdk.InvalidError, "memory_mb", lambda: client.run("true", memory_md=1)),
        (sdk.InvalidError, "names none", lambda: client.environment("..")),
        (sdk.InvalidError, "list", lambda: client.run("true", workspace=".", hide=".env")),
        (sdk.InvalidError, "token", lambda: connect(token="")),
        (sdk.InvalidError, "URL", lambda: connect("localhost:1")),
        (sdk.InvalidError, "token", lambda: connect(token="a\0b")),
        (sdk.InvalidError, "URL", lambda: connect("http://127.0.0.1:port")),
        (sdk.InvalidError, "^(?!.*hunter2).*no user", lambda: connect("http://a:hunter2@a.test")),
        (sdk.InvalidError, "must start", lambda: client.request("GET", "v1/doctor")),
        (sdk.UnauthenticatedError, "token", lambda: connect(token="made-up").run("true")),
        (sdk.NotFoundError, "absent", lambda: client.operation("absent").wait()),
        (sdk.ConflictError, "taken", lambda: client.run("false", operation_id="taken")),
        (sdk.TooLargeError, "16", lambda: client.run("cat", stdin="x" * 17 * 2**20)),
    ]:
        with pytest.raises(kind, match=cause):
            attempt()
    provost.output("daemon", "stop")
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(sdk.UnreachableError, match="provost daemon start"):
        client.run("true")


@blocking_only
def test_a_home_of_any_length_is_found(provost, connect, monkeypatch):
    state = provost.make_folder("long" * 30)
    provost.env["PROVOST_HOME"] = str(state / "provost")
    monkeypatch.delenv("PROVOST_HOME")
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    assert connect().request("GET", "/v1/daemon")["pid"] == provost.json("daemon", "status")["pid"]
    assert connect(home=state / "provost").run("true").ok


def test_a_remote_daemon_gets_the_folder_as_the_owner_would_see_it(provost, connect, monkeypatch):
    remote = Remote(provost)
    expected = awkward_folder(provost)
    os.mkfifo(provost.workspace / "pipe")
    caller = remote.caller()
    with pytest.raises(sdk.UnreachableError, match="PROVOST_CA_FILE"):
        connect(remote.url, caller["PROVOST_TOKEN"]).run("true")
    for name, value in caller.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(sdk.InvalidError, match="PROVOST_TOKEN is for PROVOST_URL"):
        connect("https://other.test")
    client = connect(remote.url)
    for hide in (HIDE, [*HIDE[2:], ".env", f"{provost.workspace}/top.txt"]):
        with pytest.warns(UserWarning, match="pipe"):
            assert client.run(LISTING, workspace=".", hide=hide).stdout == expected
    assert len(client.request("GET", "/v1/uploads")) == 1
    for options in [{"workspace": provost.folder}, {"workspace": "absent"}, {"hide": ["{a,b}"]}]:
        with pytest.raises(sdk.InvalidError):
            client.run("true", **{"workspace": "."} | options)


def test_lost_replies_cause_one_execution_and_every_line_once(provost, mocks, connect):
    proxy = LossyProxy(mocks, provost)
    client = connect(proxy.url, provost.token("ci"))
    provost.write("a", "a")
    for request in ("POST /v1/uploads", "POST /v1/environments$", "POST .*/files", "DELETE"):
        proxy.lose(request)
    proxy.lose("POST /v1/operations")
    proxy.lose("POST /v1/operations", instead=PROXY_GAVE_UP)
    dev = client.create_environment(workspace=".")
    dev.edit_file("a", "a", "aa")
    proxy.lose("/events", after=1500, times=4)
    seen = {"stdout": "", "stderr": ""}

    def keep(output):
        seen[output.stream] += output.text

    outcome = dev.exec(COUNTING + "; seq 900 >>long", on_output=keep, artifacts=["long"])
    assert seen == COUNTED
    assert (dev.read_file("runs"), dev.read_file("a")) == (b"\n", b"aa")
    proxy.lose("/content", after=500)
    (kept,) = [item for item in outcome.observation["artifacts"] if item["path"] == "long"]
    assert client.read_artifact(kept["artifact_id"]).count(b"\n") == 900
    assert len(client.environments()) == 1
    assert dev.destroy()["state"] == "destroyed"
    assert proxy.losses == []


def test_a_stream_that_makes_progress_never_runs_out_of_tries(provost, mocks, connect):
    proxy = LossyProxy(mocks, provost)
    proxy.lose("/events", after=MORE_THAN_AN_EVENT, times=4)
    operation = connect(proxy.url, provost.token("ci"), retries=1).start("seq 300000")
    assert b"".join(output.data for output in operation.stream()) == operation.output()
    assert proxy.losses == []


@blocking_only
def test_what_could_happen_twice_is_sent_once(provost, mocks, connect):
    proxy = LossyProxy(mocks, provost)
    client = connect(proxy.url, provost.token("ci"), retries=1)
    dev = client.create_environment()
    operation = dev.start("cat", input=True)
    for pattern, attempt in [("/input", lambda: operation.send_input("a")), ("/fork", dev.fork)]:
        proxy.lose(pattern)
        with pytest.raises(sdk.ReplyLostError):
            attempt()
        assert proxy.count(pattern) == 1
    proxy.lose("POST /v1/operations", times=2)
    with pytest.raises(sdk.ReplyLostError) as loss:
        dev.exec("echo ran")
    assert client.operation(loss.value.operation_id).wait().stdout == "ran\n"


@blocking_only
def test_no_error_says_that_nothing_ran_when_it_may_have(provost, mocks, connect):
    proxy = LossyProxy(mocks, provost)
    client = connect(proxy.url, provost.token("ci"))
    proxy.lose("POST /v1/operations")
    for pattern in ("POST /v1/operations", "/events"):
        proxy.lose(pattern, instead=STOPPING)
        with pytest.raises(sdk.ReplyLostError, match="stopping") as loss:
            client.run("echo ran")
        assert client.operation(loss.value.operation_id).wait().stdout == "ran\n"
    proxy.lose("POST /v1/operations", instead=STOPPING)
    with pytest.raises(sdk.UnavailableError):
        client.run("true")


def test_retry_after_is_waited_for(provost, mocks, as_user, monkeypatch):
    mocks.configure(provost, tenants={"default": {"quota": {"operations_per_minute": 1}}})
    pauses = []

    async def sleep(_, seconds):
        pauses.append(seconds)
        if len(pauses) == 2:
            mocks.configure(provost)

    monkeypatch.setattr(sdk.wire.BlockingWire, "sleep", sleep)
    with sdk.Provost(retries=1) as client:
        assert client.run("true").ok
        with pytest.raises(sdk.OverQuotaError) as refusal:
            client.run("true")
        assert pauses[0] >= refusal.value.retry_after > 5
        assert client.run("true").ok


def test_an_outcome_is_still_given_after_its_output_has_expired(provost, mocks, as_user):
    mocks.configure(provost, retention={"operations": "1ms"})
    with sdk.Provost() as client:
        operation = client.operation(client.run("echo once", operation_id="once").operation_id)
        wait_for(lambda: provost.json("gc") and operation.record()["expired_at"], "its expiry")
        assert client.run("echo once", operation_id="once").state == "completed"
        with pytest.raises(sdk.NotFoundError, match="expired"):
            list(operation.stream())


def test_a_command_outlives_the_daemon_and_so_does_its_stream(provost, as_user):
    with sdk.Provost() as client, client.create_environment() as dev:
        operation = dev.start("echo before; until test -e go; do sleep 0.01; done; echo after")
        outputs = operation.stream()
        assert next(outputs).text == "before\n"
        provost.kill_daemon()
        dev.write_file("go", "")
        assert [output.text for output in outputs] == ["after\n"]


def test_a_caller_that_leaves_stops_its_command(provost, as_user, marker):
    async def leave():
        async with sdk.AsyncProvost() as client:
            started = asyncio.Event()

            async def note(_):
                started.set()

            task = asyncio.create_task(client.run(f"echo; sleep {marker}", on_output=note))
            await started.wait()
            task.cancel()
            await asyncio.wait([task])

    asyncio.run(leave())
    script = "import provost_sdk; provost_sdk.Provost().run('echo; sleep 90', on_output=print)"
    variables = {"PYTHONPATH": str(ROOT / "sdk/python")}
    with provost.spawn([sys.executable, "-uc", script], env=variables) as process:
        assert process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.stderr.read()
    with sdk.Provost() as client, pytest.raises(TypeError, match="AsyncProvost"):
        client.run(f"echo; sleep {marker}", on_output=lambda _: asyncio.sleep(0))
    assert [item["state"] for item in provost.json("op", "list")] == ["cancelled"] * 3
    assert not processes_with(marker)


def test_a_task_that_is_cancelled_before_the_reply_leaves_nothing(provost, as_user, marker):
    async def cancel_when(work, condition):
        task = asyncio.create_task(work)
        await asyncio.sleep(0)
        while not await condition():
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    async def at_once():
        return True

    async def leave():
        async with sdk.AsyncProvost() as client:
            await cancel_when(client.start(["sleep", marker]), at_once)
            assert [item["state"] for item in await client.operations()] == ["cancelled"]
            steps = [{"name": name, "command": ["sleep", marker]} for name in "ab"]
            running = client.run_task(steps, run_id="left")
            await cancel_when(running, lambda: client.operations(run_id="left"))
            assert (await client.report("left"))["state"] == "stopped"
            await cancel_when(client.create_environment(ready=["file:never"]), client.environments)
            assert await client.environments() == []

    asyncio.run(leave())
    assert not processes_with(marker)
