"""Approvals: who gives one, what it is good for, and how long it lasts."""

import base64
import json
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from calling import ASK_EXEC, approve, as_holder, op, order, pending, vote, with_exit
from driver import shell_action, wait_for
from mocks.shop import Shop, answer


def asking(**approval):
    return {"id": "two", "match": {"capability": "orders.*"}, "effect": "ask", "approval": approval}


@pytest.fixture
def shop(provost, mocks):
    shop = Shop(mocks)
    mocks.configure(provost, capabilities=shop.capabilities())
    return shop


def person(provost, user, *groups, role="approver"):
    flags = [word for group in groups for word in ("--group", group)]
    return as_holder(
        provost.json("token", "create", "--user", user, "--role", role, *flags)["token"]
    )


def test_a_call_waits_for_a_yes_and_shows_exactly_what_it_would_do(provost, shop):
    agent = as_holder(provost.token("bot"))
    waiting = provost.start("call", "orders.create", "--arg", "sku=A\x1b[2J", **agent)
    approval = pending(provost)
    assert approval["approval_id"].encode() in waiting.stderr.readline()
    shown = provost.output("approval", "show", approval["approval_id"]).decode()
    assert f"POST {shop.url}/orders" in shown and "The order has shipped." in shown
    assert "agent:bot" in shown and "shop/orders/A" in shown and "\x1b" not in shown
    assert shop.server.requests == []
    assert provost.json("daemon", "status")["operations_in_flight"] == 0
    approve(provost, approval, **person(provost, "lead"))
    assert json.loads(waiting.communicate()[0]) == shop.orders[0] and waiting.returncode == 0


def test_a_denial_leaves_the_target_untouched(provost, shop):
    parked = order(provost, "A", "--no-wait")
    assert parked["exit"] == 122
    assert vote(provost, "deny", parked, "--comment", "wrong sku").returncode == 0
    denied = op(provost, "wait", parked)
    assert denied["exit"] == 120 and "wrong sku" in denied["reason"]
    assert b"is denied" in vote(provost, "approve", parked).stderr
    assert shop.server.requests == []


def test_no_agent_and_no_token_of_the_proposer_approves(provost, shop):
    bot = as_holder(provost.token("bot"))
    parked = order(provost, "A", "--no-wait", **bot)
    others = [
        bot,
        as_holder(provost.token("other")),
        person(provost, "bot"),
        person(provost, "bot", role="admin"),
    ]
    for voter in [*others, as_holder(provost.token("lead", "admin", "elsewhere"))]:
        for verb in ("approve", "deny"):
            assert vote(provost, verb, parked, **voter).returncode == 125
    assert pending(provost)["votes"] == [] and shop.posts == []
    approve(provost, parked, **person(provost, "lead"))
    assert op(provost, "wait", parked)["exit"] == 0


def test_a_rule_names_the_group_and_the_count(provost, mocks, shop):
    mocks.configure(
        provost, capabilities=shop.capabilities(), policy=[asking(group="buyers", count=2)]
    )
    parked = order(provost, "A", "--no-wait", **as_holder(provost.token("bot")))
    for outsider in ({}, person(provost, "guest", "sales")):
        assert (
            b"2 approvers of the group buyers"
            in vote(provost, "approve", parked, **outsider).stderr
        )
    approve(provost, parked, **person(provost, "first", "buyers"))
    approve(provost, parked, **person(provost, "first", "buyers", role="admin"))
    assert pending(provost) and shop.posts == []
    approve(provost, parked, **person(provost, "second", "buyers"))
    assert op(provost, "wait", parked)["exit"] == 0


def test_a_rule_can_require_a_signed_in_person_even_of_the_owner(provost, mocks, shop):
    mocks.configure(provost, capabilities=shop.capabilities(), policy=[asking(signed_in=True)])
    parked = order(provost, "A", "--no-wait")
    for voter in ({}, person(provost, "lead", role="admin")):
        assert b"provost login" in vote(provost, "approve", parked, **voter).stderr
    assert shop.posts == []


def test_an_approval_for_one_target_does_nothing_for_another(provost, shop):
    def proposal(sku, name):
        action = {"type": "call", "capability": "orders.create", "arguments": {"sku": sku}}
        return {"operation_id": name, "action": action}

    provost.start_daemon()
    asked = provost.request("POST", "/v1/tickets", proposal("A", "one"))
    assert asked.status == 403
    approve(provost, asked.json)
    approval_id = asked.json["approval_id"]
    assert (
        provost.request("POST", "/v1/tickets", proposal("B", "one")).json["approval_id"]
        != approval_id
    )
    only_the_id = {"ticket": approval_id, "proposal": proposal("A", "one")}
    assert provost.request("POST", "/v1/executions", only_the_id).status == 403
    assert (
        provost.request(
            "POST", "/v1/operations", proposal("A", "one") | {"approval_id": approval_id}
        ).status
        == 400
    )

    ticket = provost.request("POST", "/v1/tickets", proposal("A", "one")).json["ticket"]
    assert provost.request("POST", "/v1/tickets", proposal("A", "two")).status == 403
    swapped = provost.request(
        "POST", "/v1/executions", {"ticket": ticket, "proposal": proposal("B", "one")}
    )
    assert swapped.status == 403 and "wrong_target" in swapped.json["detail"] and shop.posts == []
    done = provost.request(
        "POST", "/v1/executions", {"ticket": ticket, "proposal": proposal("A", "one")}
    )
    assert (done.json["verdict"], done.json["approval_id"]) == ("verified", approval_id)
    assert order(provost, "A", "--no-wait")["exit"] == 122 and len(shop.posts) == 1


@pytest.mark.parametrize(
    ("change", "vote_exit", "state", "exit_code", "reason"),
    [
        ("rule", 0, "denied", 120, "the rule no denies it now"),
        ("token", 125, "cancelled", 125, "was revoked"),
        ("target", 0, "not_executed", 125, "have changed since its approval"),
        ("approvers", 0, "not_executed", 125, "now asks for other approvers"),
    ],
)
def test_an_approval_does_nothing_once_the_right_or_the_target_has_changed(
    provost, mocks, shop, change, vote_exit, state, exit_code, reason
):
    issued = provost.json("token", "create", "--user", "bot")
    parked = order(provost, "A", "--no-wait", **as_holder(issued["token"]))
    elsewhere = Shop(mocks)
    if change == "token":
        provost.output("token", "revoke", issued["token_id"])
    elif change == "target":
        mocks.configure(provost, capabilities=elsewhere.capabilities())
    else:
        rule = (
            {"id": "no", "match": {"user": "bot"}, "effect": "deny"}
            if change == "rule"
            else asking(count=2)
        )
        mocks.configure(provost, capabilities=shop.capabilities(), policy=[rule])
    assert vote(provost, "approve", parked).returncode == vote_exit
    ended = op(provost, "wait", parked)
    assert (ended["state"], ended["exit"]) == (state, exit_code) and reason in ended["reason"]
    assert provost.operation(parked["operation_id"])["ticket"] is None
    assert shop.server.requests == elsewhere.server.requests == []


def test_identical_requests_join_one_approval_and_one_effect(provost, shop):
    first, second = (
        order(provost, "A", "--no-wait", "--operation-id", name) for name in ("a", "b")
    )
    other = order(provost, "B", "--no-wait")
    assert first["approval_id"] == second["approval_id"] != other["approval_id"]
    assert provost.json("approval", "show", first["approval_id"])["joined"] == ["b"]
    approve(provost, first)
    assert [op(provost, "wait", name)["verdict"] for name in ("a", "b")] == ["verified"] * 2
    assert provost.operation("b")["duplicate_of"] == "a" and len(shop.posts) == 1
    assert "duplicate" in op(provost, "retry", "b")["detail"]


def test_an_approval_outlasts_the_daemon_and_its_caller_goes_on_waiting(provost, shop):
    waiting = provost.start("call", "orders.create", "--arg", "sku=A")
    waiting.stderr.readline()
    provost.kill_daemon()
    approve(provost, pending(provost))
    waiting.communicate()
    assert waiting.returncode == 0 and len(shop.orders) == 1


def test_a_yes_just_before_a_crash_is_acted_on_once(provost, shop):
    provost.start_daemon("release=kill")
    parked = order(provost, "A", "--no-wait")
    vote(provost, "approve", parked)
    assert op(provost, "wait", parked)["verdict"] == "verified" and len(shop.posts) == 1


def test_an_approval_expires_and_a_cancel_withdraws_one(provost, mocks, shop):
    cancelled = order(provost, "B", "--no-wait")
    assert op(provost, "cancel", cancelled)["state"] == "cancelled"
    assert b"is withdrawn" in vote(provost, "approve", cancelled).stderr
    mocks.configure(provost, capabilities=shop.capabilities(), approvals={"ttl": "1s"})
    expired = order(provost, "A")
    assert expired["exit"] == 120 and "expired" in expired["reason"]
    assert b"is expired" in vote(provost, "approve", expired).stderr and shop.posts == []


def test_a_signed_webhook_announces_it_until_it_is_taken(provost, mocks, shop):
    statuses = [500]
    hook = mocks.https(lambda _request: answer({}, statuses.pop() if statuses else 200))
    mocks.configure(
        provost, capabilities=shop.capabilities(), approvals={"webhook": hook.url("/hook")}
    )
    parked = order(provost, "A", "--no-wait")
    wait_for(lambda: not statuses, "the first delivery")
    provost.kill_daemon()
    approve(provost, parked)
    wait_for(
        lambda: len([request for request in hook.requests if request.body]) >= 3, "both events"
    )
    keys = {key["kid"]: key["x"] for key in provost.request("GET", "/v1/keys").json["keys"]}
    events = {}
    for request in hook.requests:
        head = request.headers
        key = Ed25519PublicKey.from_public_bytes(
            base64.urlsafe_b64decode(keys[head["provost-key-id"]] + "=")
        )
        signed = f"{head['webhook-id']}.{head['webhook-timestamp']}.".encode() + request.body
        key.verify(base64.b64decode(head["webhook-signature"].removeprefix("v1a,")), signed)
        events[head["webhook-id"]] = json.loads(request.body)
    assert [event["type"] for event in events.values()] == [
        "approval.requested",
        "approval.approved",
    ]
    assert {event["data"]["target"] for event in events.values()} == {"shop/orders/A"}


def test_an_approved_command_runs_on_the_workspace_as_it_was(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC])
    provost.write("job.sh", "echo reviewed; echo new >made")
    parked = with_exit(provost.cli("run", "--no-wait", "--json", "--", "sh", "job.sh"))
    provost.write("job.sh", "echo swapped")
    provost.output("gc")
    provost.kill_daemon()
    approve(provost, parked)
    assert op(provost, "wait", parked)["result"]["stdout"]["text"] == "reviewed\n"
    provost.output("apply", parked["operation_id"])
    assert (provost.workspace / "made").read_text() == "new\n"


def test_an_approved_command_is_still_contained(provost, mocks):
    server = mocks.http()
    mocks.configure(provost, policy=[ASK_EXEC])
    script = f"cat; curl -sS {server.url()}; touch {provost.folder}/escaped"
    waiting = provost.start("run", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    approval = pending(provost)
    assert approval["streams_input"]
    approve(provost, approval)
    assert waiting.communicate(b"piped")[0] == b"piped"
    assert server.connections == [] and not (provost.folder / "escaped").exists()


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_a_command_whose_caller_has_gone_is_withdrawn(provost, mocks, end):
    mocks.configure(provost, policy=[ASK_EXEC])
    with provost.start("run", "--operation-id", "left", "--", "true") as waiting:
        waiting.stderr.readline()
        getattr(waiting, end)()
    assert op(provost, "wait", "left")["state"] == "cancelled"
    assert provost.json("approval", "list") == []


def test_a_living_environment_is_made_after_its_approval(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC | {"match": {"action": "environment"}}])
    assert provost.cli("env", "create", "--name", "dev", "--no-wait").returncode == 122
    assert provost.json("env", "list") == []
    waiting = provost.start("env", "create", "--name", "dev")
    waiting.stderr.readline()
    approve(provost, pending(provost))
    waiting.communicate()
    assert waiting.returncode == 0 and provost.output_in("dev", "echo in") == "in\n"


def test_a_run_is_waiting_while_its_step_is(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC | {"match": {"command": "cat *"}}])
    steps = [{"run": "echo kept >file"}, {"run": ["cat", "file"]}]
    task = provost.write("../task.yaml", json.dumps({"run_id": "job", "steps": steps}))
    waiting = provost.start("task", "run", task)
    approval = pending(provost)
    assert provost.request("GET", "/v1/runs/job").json["state"] == "waiting"
    approve(provost, approval)
    assert waiting.communicate()[0] == b"kept\n"


def test_rest_answers_at_once_for_what_is_parked(provost, mocks):
    mocks.configure(provost, policy=[ASK_EXEC])
    provost.start_daemon()
    reply = provost.request("POST", "/v1/operations", {"action": shell_action("true")})
    assert (reply.status, reply.json["state"]) == (202, "awaiting_approval")
    assert provost.cli("daemon", "stop").returncode == 0
    assert pending(provost)["approval_id"] == reply.json["approval_id"]
