"""A replica dies, stalls or loses its servers, and another goes on with its work."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from calling import ALLOW_ORDERS, ASK_EXEC, approve, events_of, in_background, op, pending
from driver import PATIENCE, changes_of, wait_for
from engines.fixtures import on
from mcp_clients import sleepers
from mocks.shop import Shop, answer
from replicas import Group, await_take_over, stalled, start, states_at, through

pytestmark = pytest.mark.needs_minio


def hold_at(home, step):
    """Restarts it, so that its next operation stops before that step. Returns the file for that."""
    home.output("daemon", "stop")
    start(home, f"{step}=hold:{home.folder / 'held'}")
    return home.folder / "held"


def send_order(home, sku):
    proposal = {"operation_id": sku, "action": {"type": "call", "capability": "orders.create"}}
    proposal["action"]["arguments"] = {"sku": sku}
    assert home.request("POST", "/v1/operations?detach=true", proposal).status == 202


def settled(home, operation_id):
    def state():
        return home.operation(operation_id)["state"]

    wait_for(lambda: state() not in ("authorized", "running", "unknown"), "its outcome")
    return home.operation(operation_id)


def test_commands_are_settled_and_their_files_wait_for_their_replica(group, marker):
    a, b = group.start()
    box = a.create_environment()
    in_box = a.detach_in(box, f"echo kept >file; sleep {marker}")
    script = f"echo changed >file; echo started; sleep {marker}1"
    with a.start_script(script, "--operation-id", "cut"):
        wait_for(lambda: sleepers(marker + "\0"), "the command in the environment")
        with in_background(b, "op", "wait", "cut", "--json") as waiting:
            a.kill_daemon()
            assert json.loads(waiting.stdout.read())["state"] == "unknown"
    cut = b.operation("cut")
    assert "operation.taken_over" in events_of(b, cut)
    assert b.environment(cut["environment_id"])["state"] == "quarantined"
    assert op(b, "wait", in_box)["state"] == "unknown"
    assert states_at(b) == {a.id: "away", b.id: "present"}
    assert f"daemon forget {a.id}".encode() in b.sh_in(box, "true").stderr

    start(a)
    assert states_at(b)[a.id] == "present"
    wait_for(lambda: b.environment(box)["state"] == "stopped", "the stop of the lost command")
    assert not sleepers(marker)
    assert b.output_in(box, "cat file") == "kept\n"
    saved = b.json("env", "destroy", cut["environment_id"])["final_operation_id"]
    assert b"+changed" in b.output("diff", saved)
    b.output("audit", "verify")


def test_what_was_not_dispatched_or_is_parked_goes_on_elsewhere(group):
    group.configure(policy=[ASK_EXEC | {"match": {"command": "*asks*"}}])
    a, b = group.start()
    held, agent = hold_at(a, "dispatch"), a.token("ana")
    group.user.write("file", "uploaded\n")
    flags = ["--workspace", ".", "--operation-id", "parked", "--no-wait"]
    assert group.user.sh("cat file # asks", *flags, **through(a, agent)).returncode == 122
    a.sh("echo never", "--operation-id", "early", "--detach")
    wait_for(held.exists, "the dispatch")
    a.kill_daemon()

    approve(b, pending(b))
    assert op(b, "wait", "parked")["result"]["stdout"]["text"] == "uploaded\n"
    early = op(b, "wait", "early")
    assert (early["state"], early["retryable"]) == ("not_executed", True)
    assert states_at(b) == {b.id: "present"}


def test_a_parked_operation_runs_only_where_its_files_are(group):
    group.configure(policy=[ASK_EXEC | {"match": {"command": "*asks*"}}])
    a, b = group.start()
    box = a.create_environment()
    a.output_in(box, "echo here >file")
    parking = ["--no-wait", "--operation-id"]
    assert a.sh("touch made # asks", "--write", *parking, "writes").returncode == 122
    assert a.cli("exec", *parking, "in", box, "--", "sh", "-c", "cat file # asks").returncode == 122
    a.output("daemon", "stop")
    await_take_over(b, a)
    wait_for(lambda: b.operation("writes")["state"] != "awaiting_approval", "its end")
    assert b.operation("writes")["state"] == "not_executed"

    approve(b, pending(b))
    start(a)
    wait_for(lambda: b.operation("in")["state"] != "awaiting_approval", "its release")
    assert settled(b, "in")["result"]["stdout"]["text"] == "here\n"


def test_a_look_at_volumes_or_at_anothers_sandbox_leaves_and_tells_nothing(group):
    a, b = group.start()
    ana, eve = a.token("ana", "admin", "one"), a.token("eve", "agent", "two")

    def ask(home, token, method, path, body=None):
        with closing(home.connect(home.url)) as connection:
            connection.request(method, path, body, {"X-API-KEY": token})
            reply = connection.getresponse()
            return reply.status, reply.getheader("Connection"), json.load(reply)

    made = ask(a, ana, "POST", "/sandboxes", '{"templateID": "base"}')[2]
    path = f"/sandboxes/{made['sandboxID']}"
    assert ask(b, eve, "GET", path)[:2] == ask(b, eve, "GET", f"{path[:-4]}none")[:2]
    assert ask(a, eve, "GET", "/volumes/nothing")[0] == 404
    a.kill_daemon()
    await_take_over(b, a)
    assert [ask(b, token, "GET", path)[0] for token in (ana, eve)] == [503, 404]
    assert ask(b, eve, "GET", "/volumes")[2] == []


@pytest.mark.parametrize("is_keyed", [True, False], ids=["keyed", "unkeyed"])
def test_a_call_is_sent_again_only_under_its_key(group, mocks, is_keyed):
    shop = Shop(mocks)
    key = {"idempotency": {"header": "Idempotency-Key", "ttl": "1h"}} if is_keyed else {}
    group.configure(capabilities=shop.capabilities(**key), policy=[ALLOW_ORDERS])
    a, b = group.start()
    is_over = threading.Event()
    shop.faults["arrived"].append(lambda commit: answer((commit(), is_over.wait(PATIENCE))[0]))
    shop.faults["lost"].append(lambda _: answer(is_over.wait(PATIENCE)))
    try:
        send_order(a, "arrived"), send_order(a, "lost")
        wait_for(lambda: len(shop.posts) == 2 and shop.orders, "both requests")
        a.kill_daemon()
        arrived, lost = settled(b, "arrived"), settled(b, "lost")
    finally:
        is_over.set()
    assert (arrived["verdict"], len(shop.orders_of("arrived"))) == ("verified", 1)
    assert lost["taken_from"] == a.id
    if is_keyed:
        assert (lost["verdict"], len(shop.orders_of("lost"))) == ("verified", 1)
    else:
        assert (lost["state"], len(shop.posts)) == ("needs_human", 2)
        assert op(b, "reconcile", "lost")["state"] == "not_executed"


def test_a_replica_that_only_stalled_does_nothing_more_and_ends(group, mocks):
    shop = Shop(mocks)
    group.configure(capabilities=shop.capabilities(), policy=[ALLOW_ORDERS])
    a, b = group.start()
    held = hold_at(a, "dispatch")
    send_order(a, "late")
    wait_for(held.exists, "the dispatch")
    with stalled(a):
        assert settled(b, "late")["state"] == "not_executed"
        held.unlink()
    wait_for(lambda: a.cli("daemon", "status").returncode == 1, "its end")
    assert "has taken over" in (a.home / "daemon.log").read_text()
    assert (shop.posts, b.operation("late")["state"]) == ([], "not_executed")
    assert start(a).sh("true").returncode == 0


def test_a_revocation_waits_for_the_take_over_and_reaches_a_replica_that_returns(group, marker):
    a, b = group.start()
    issued = a.json("token", "create", "--tenant", "default", "--user", "ana", "--role", "agent")
    agent = through(a, issued["token"])
    box = group.user.create_environment(**agent)
    group.user.output_in(box, f"sleep {marker} >/dev/null 2>&1 &", **agent)
    a.kill_daemon()
    b.output("token", "revoke", issued["token_id"])
    assert states_at(b)[a.id] == "away"
    start(a)
    wait_for(lambda: b.environment(box)["state"] == "stopped", "its stop")
    assert not sleepers(marker)


def test_forgetting_a_replica_gives_up_what_waits_for_it(group):
    a, b = group.start()
    box = a.create_environment("--name", "box", "--volume", "cache:/cache")
    a.kill_daemon()
    await_take_over(b, a)
    assert b.request("GET", "/v1/volumes").status == 503
    path = f"/v1/replicas/{a.id}"
    assert b.request("DELETE", path, token=b.token("lead", "admin")).status == 403
    assert b.output("daemon", "forget", a.id).decode() == f"{a.id} is forgotten\n"
    wait_for(lambda: b.environment(box)["state"] == "destroyed", "its end")
    assert a.id in b.environment(box)["end_reason"]
    assert b.output_in(b.create_environment("--name", "box", "--volume", "cache:/c"), "ls /c") == ""
    assert start(a).environment_folders() == []


def test_restarts_of_both_servers_under_load_cost_neither_replica_anything(group, mocks):
    shop = Shop(mocks)
    group.configure(capabilities=shop.capabilities(), policy=[ALLOW_ORDERS])
    homes = group.start()
    answers, is_over, numbers = {}, threading.Event(), itertools.count()

    def load(worker):
        while not is_over.is_set():
            name = f"n{next(numbers)}"
            words = ["call", "orders.create", "--arg", f"sku={name}"] if worker < 2 else ["run"]
            command = [] if worker < 2 else ["--", "echo", name]
            done = homes[worker % 2].cli(*words, "--operation-id", name, "--json", *command)
            answers[name] = json.loads(done.stdout or "{}").get("state") or done.stderr

    def await_more():
        goal = len(answers) + 8
        wait_for(lambda: len(answers) > goal, "more answers")

    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(load, number) for number in range(4)]
        try:
            for server in [group.database, group.bucket, group.database]:
                await_more()
                server.crash()
                server.start()
            await_more()
        finally:
            is_over.set()
    assert [worker.result() for worker in workers] == [None] * 4
    assert [home.json("daemon", "status")["pid"] for home in homes] == [one.pid for one in homes]
    # A request whose reading was cut may be refused, and has then done nothing.
    for name, state in answers.items():
        assert state == "completed" or b"try again" in state
        assert homes[0].operation(name).get("state") == "completed" or state != "completed"
    skus = [order["sku"] for order in shop.orders]
    assert len(skus) == len(set(skus)) == len(shop.posts) > 0
    homes[1].output("audit", "verify")


@pytest.fixture
def pair(place):
    providers = {"place": place.section | {"warm": [{"size": 1}]}}
    sections = {"providers": providers, "provider_order": ["place"]}
    user = place.user
    user.workspace = user.make_folder("replicas")
    with Group(user, place.mocks, registries=place.registry.settings, **sections) as group:
        yield group, *group.start()
    place.await_nothing_left(user)


@on("docker", "kubernetes")
def test_environments_on_another_provider_move_with_their_commands(place, pair):
    group, a, b = pair
    client, token = group.user, a.token("ana")
    client.write("old", "old\n"), client.write("same", "same\n")
    box = client.create_environment("--workspace", ".", **through(a, token))
    script = (
        "echo first; rm old; echo new >new; until [ -e /tmp/go ]; do sleep 0.1; done; echo last"
    )
    flags = ["--check", "test -e new && ! test -e old"]
    lasting = client.detach_in(box, script, *flags, **through(a, token))
    wait_for(lambda: b.output("op", "logs", lasting) == b"first\n", "its output")
    script = "echo made >made; echo started; sleep 600"
    with client.start_script(script, "--operation-id", "cut", **through(a, token)):
        assert b.json("provider", "show", "place")["residue"] == []
        a.kill_daemon()

    client.output_in(box, "touch /tmp/go", **through(b, token))
    seen = op(b, "wait", lasting)
    assert (seen["verdict"], seen["result"]["stdout"]["text"]) == ("verified", "first\nlast\n")
    assert changes_of(seen) == {"new": "added", "old": "deleted"}
    cut = op(b, "wait", "cut")
    assert (cut["state"], changes_of(cut)) == ("unknown", {"made": "added"})

    # The first comes back, leaves the environment alone, and has heard of the drain.
    b.output("provider", "drain", "place")
    wait_for(lambda: len(place.machines(b)) == 1, "all but the environment's machine to go")
    assert start(a).environment_folders() == []
    assert a.json("provider", "show", "place")["state"] == "draining"
    assert client.output_in(box, "cat new", **through(a, token)) == "new\n"
    a.output("provider", "activate", "place")
    assert b.json("provider", "show", "place")["state"] == "active"
    assert b"other replicas" in b.cli("provider", "leave", "place").stderr


@on("docker")
def test_a_command_whose_output_is_lost_with_its_replica_is_stopped(pair, marker):
    _, a, b = pair
    box = a.create_environment()
    script = f"echo kept >file; head -c 20000000 /dev/zero; sleep {marker}"
    lasting = a.detach_in(box, script)
    wait_for(lambda: len(a.output("op", "logs", lasting)) == 20_000_000, "its output")
    a.kill_daemon()
    assert op(b, "wait", lasting)["state"] == "unknown"
    wait_for(lambda: b.environment(box)["state"] == "stopped", "its stop")
    assert (sleepers(marker), b.output_in(box, "cat file")) == ([], "kept\n")


@on("docker")
def test_a_cancel_in_the_middle_of_a_take_over_ends_the_command(pair, marker):
    _, a, b = pair
    lasting = a.detach_in(a.create_environment(), f"sleep {marker}")
    wait_for(lambda: sleepers(marker), "its start")
    a.kill_daemon()
    # No pause, so as to come between the change of holder and the following of the command.
    deadline = time.monotonic() + PATIENCE
    while a.id in str(b.request("GET", "/v1/daemon").json["replicas"]):
        assert time.monotonic() < deadline
    assert b.request("POST", f"/v1/operations/{lasting}/cancel").json["state"] == "cancelled"
    assert not sleepers(marker)
