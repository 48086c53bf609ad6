"""Whose yes counts, and how a yes is taken back."""

import json

import pytest

from calling import approve, op, order, pending, vote
from driver import wait_for
from holders import Holder
from mocks.shop import Shop

ORDER = {
    "operation_id": "one",
    "action": {"type": "call", "capability": "orders.create", "arguments": {"sku": "A"}},
}


@pytest.fixture
def shop(mocks):
    return Shop(mocks)


def require(provost, mocks, shop, count=1):
    rule = {"id": "ask", "match": {"capability": "orders.*"}, "effect": "ask"}
    grant = {"id": "grant", "match": {}, "grant": {"allow": [shop.at]}}
    policy = [rule | {"approval": {"count": count}}, grant]
    mocks.configure(provost, capabilities=shop.capabilities(), policy=policy)


def person(provost, user, role="approver"):
    return Holder.create(provost, user, "--role", role)


def issued_by(admin, user, role="approver"):
    return Holder(admin.user, admin.json("token", "create", "--user", user, "--role", role))


def ticket_for(caller):
    return caller.request("POST", "/v1/tickets", ORDER)


def execute(caller, ticket):
    return caller.request("POST", "/v1/executions", {"ticket": ticket, "proposal": ORDER})


@pytest.mark.parametrize("way", ["command", "file", "fork", "snapshot"])
def test_whoever_worked_in_an_environment_has_no_say_on_its_requests(provost, mocks, shop, way):
    require(provost, mocks, shop)
    bot, alice = Holder.create(provost, "bot"), person(provost, "alice", "admin")
    reader = person(provost, "bob", "admin")
    box = provost.create_environment("--allow", shop.at, **bot.options)
    script = f"""curl -sS {shop.url}/orders --json '{{"sku": "A"}}'"""
    author, runner = (bot, alice) if way == "command" else (alice, bot)
    provost.output("file", "write", box, "job.sh", input=script.encode(), **author.options)
    provost.output("file", "read", box, "job.sh", **reader.options)
    if way == "fork":
        box = bot.json("env", "fork", box)["environment_id"]
    elif way == "snapshot":
        snapshot = bot.json("env", "snapshot", box)["snapshot_id"]
        box = provost.create_environment("--snapshot", snapshot, **bot.options)
    running = provost.start("exec", box, "--", "sh", "job.sh", **runner.options)
    approval = pending(provost)
    assert approval["contributors"] == ["alice"]
    for voter in (alice, issued_by(alice, "made-up")):
        assert (
            b"alice has run a command" in vote(provost, "approve", approval, **voter.options).stderr
        )
    assert shop.posts == []
    approve(provost, approval, **reader.options)
    running.communicate()
    assert len(shop.orders) == 1


def test_a_token_that_stems_from_the_proposer_has_no_say(provost, mocks, shop):
    require(provost, mocks, shop)
    alice = person(provost, "alice", "admin")
    parked = order(provost, "A", "--no-wait", **alice.options)
    indirect = issued_by(issued_by(alice, "deputy", "admin"), "y")
    assert indirect.record["issuers"] == ["alice", "deputy"]
    for voter in (issued_by(alice, "x"), indirect):
        assert b"who issued this token" in vote(provost, "approve", parked, **voter.options).stderr
    approve(provost, parked, **person(provost, "lead").options)
    assert op(provost, "wait", parked)["exit"] == 0


def test_an_admin_and_the_tokens_it_issued_count_as_one(provost, mocks, shop):
    require(provost, mocks, shop, count=2)
    alice = person(provost, "alice", "admin")
    parked = order(provost, "A", "--no-wait", **issued_by(alice, "bot", "agent").options)
    for voter in (issued_by(alice, "x"), issued_by(alice, "y"), alice):
        approve(provost, parked, **voter.options)
    assert pending(provost) and shop.posts == []
    assert b"counts as alice" in provost.output("approval", "show", parked["approval_id"])
    approve(provost, parked, **person(provost, "lead").options)
    assert op(provost, "wait", parked)["exit"] == 0


def test_an_admin_approves_for_an_agent_whose_token_it_issued(provost, mocks, shop):
    require(provost, mocks, shop)
    alice = person(provost, "alice", "admin")
    parked = order(provost, "A", "--no-wait", **issued_by(alice, "bot", "agent").options)
    approve(provost, parked, **alice.options)
    assert op(provost, "wait", parked)["exit"] == 0


@pytest.mark.parametrize("end", ["revoked", "expired"])
def test_a_yes_ends_with_its_token(provost, mocks, shop, end):
    require(provost, mocks, shop, count=2)
    parked = order(provost, "A", "--no-wait")
    lifetime = ["--ttl", "3s"] if end == "expired" else []
    first = Holder.create(provost, "x", "--role", "approver", *lifetime)
    approve(provost, parked, **first.options)
    if end == "revoked":
        provost.output("token", "revoke", first.token_id)
    wait_for(lambda: first.status() == 401, "the token's end")
    approve(provost, parked, **person(provost, "y").options)
    assert end in pending(provost)["votes"][0]["lapsed"] and shop.posts == []
    approve(provost, parked, **person(provost, "x").options)
    assert op(provost, "wait", parked)["exit"] == 0


def test_a_yes_is_checked_again_before_it_is_acted_on(provost, mocks, shop):
    require(provost, mocks, shop)
    provost.start_daemon("release=fail")
    parked, lead = order(provost, "A", "--no-wait"), person(provost, "lead")
    approve(provost, parked, **lead.options)
    provost.output("token", "revoke", lead.token_id)
    provost.kill_daemon()
    ended = op(provost, "wait", parked)
    assert ended["state"] == "not_executed" and "yes of lead no longer counts" in ended["reason"]


def test_a_yes_is_checked_again_when_it_is_claimed_and_used(provost, mocks, shop):
    require(provost, mocks, shop)
    bot, first, second = Holder.create(provost, "bot"), person(provost, "x"), person(provost, "y")
    approve(provost, ticket_for(bot).json, **first.options)
    provost.output("token", "revoke", first.token_id)
    refused = ticket_for(bot)
    assert refused.status == 403 and "yes of x no longer counts" in refused.json["detail"]
    approve(provost, pending(provost), **second.options)
    ticket = ticket_for(bot).json["ticket"]
    provost.output("token", "revoke", second.token_id)
    assert "yes of y no longer counts" in execute(bot, ticket).json["detail"] and shop.posts == []


def test_revoking_a_ticket_takes_back_its_approval(provost, mocks, shop):
    require(provost, mocks, shop)
    bot = Holder.create(provost, "bot")
    first = ticket_for(bot).json
    approve(provost, first)
    revoked, spare = (ticket_for(bot).json["ticket"] for _ in range(2))
    assert provost.request("POST", "/v1/tickets/revoke", {"ticket": revoked}).status == 200
    again = ticket_for(bot)
    assert again.status == 403 and again.json["approval_id"] != first["approval_id"]
    assert execute(bot, spare).status == 403 and shop.posts == []
    approve(provost, again.json)
    assert execute(bot, ticket_for(bot).json["ticket"]).json["verdict"] == "verified"


@pytest.mark.parametrize(("verb", "state"), [("deny", "denied"), ("withdraw", "withdrawn")])
def test_an_approval_can_be_ended_until_it_is_claimed(provost, mocks, shop, verb, state):
    require(provost, mocks, shop)
    bot = Holder.create(provost, "bot")
    options = bot.options if verb == "withdraw" else {}
    first = ticket_for(bot).json
    approve(provost, first)
    assert vote(provost, verb, first, **Holder.create(provost, "other").options).returncode == 125
    assert json.loads(vote(provost, verb, first, "--json", **options).stdout)["state"] == state
    second = ticket_for(bot).json
    approve(provost, second)
    assert ticket_for(bot).status == 200
    assert b"is approved, and closed" in vote(provost, verb, second, **options).stderr
