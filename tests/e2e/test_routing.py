"""The router, and the hand-off to a person."""

import pytest

from calling import as_holder, call, op
from mocks.shop import DroppedError, http_route
from mocks.tcp import Server, echo

SHELL = {"channel": "shell", "request": {"command": ["echo", "by hand"]}}
HUMAN = {"channel": "human", "request": {"instructions": "Phone the warehouse about {item}."}}


@pytest.fixture
def route(provost, mocks):
    """Declares a capability with these routes, calls it, and gives the operation."""

    def take(*routes, **options):
        definition = {"risk": "low", "input": {"required": ["item"]}, "routes": list(routes)}
        mocks.configure(provost, capabilities={"ship": definition})
        return provost.operation(
            call(provost, "ship", arguments={"item": "x"}, **options)["operation_id"]
        )

    return take


def reasons(operation):
    return {item["route"]: item["rejected_reason"] for item in operation["routing"]["candidates"]}


def unreachable():
    with Server(echo) as gone:
        return http_route("POST", f"http://{gone.at()}/")


def test_removing_routes_walks_down_the_default_order(mocks, route):
    api = http_route("POST", mocks.http().url())
    routes = [HUMAN, {"channel": "browser"}, SHELL, api]
    first = route(*routes)
    assert reasons(first) == {
        "human": "a person is the last resort",
        "browser": "it has no `request`",
        "shell": reasons(first)["shell"],
        "http": None,
    }
    assert "scores" in reasons(first)["shell"]
    chosen = [route(*routes[:count])["routing"]["selected_channel"] for count in (4, 3, 2)]
    assert chosen == ["http", "shell", "human"]


def test_a_forbidden_route_never_wins_and_none_at_all_is_a_hand_off(provost, mocks, route):
    server = mocks.http()
    api = http_route("POST", server.url()) | {"only": {"group": ["ops"]}}
    bot = as_holder(provost.token("bot"))
    assert route(api, SHELL, **bot)["channel"] == "shell"
    closed = route(api, **bot)
    assert closed["state"] == "denied" and "not open to agent:bot" in closed["reason"]
    handed = route(api, {"channel": "desktop"}, **bot)
    assert handed["state"] == "needs_human" and "desktop: it has no `request`" in handed["reason"]
    assert op(provost, "cancel", handed)["state"] == "cancelled" and server.requests == []
    member = provost.json("token", "create", "--user", "lead", "--group", "ops")["token"]
    assert route(api, SHELL, **as_holder(member))["channel"] == "http"


def test_a_route_that_is_down_is_left_and_then_loses(provost, route):
    api = unreachable()
    first = route(api, SHELL)
    assert [attempt["delivery"] for attempt in first["attempts"]] == ["not_sent", "succeeded"]
    assert reasons(first)["http"].startswith("it was tried first") and first["channel"] == "shell"
    provost.kill_daemon()
    second = route(api, SHELL)
    assert len(second["attempts"]) == 1 and reasons(second)["http"].endswith("behind in success")


def test_no_other_route_is_taken_while_the_first_outcome_is_unknown(mocks, route):
    def drop(_request):
        raise DroppedError

    spare = mocks.http()
    lost = route(http_route("POST", mocks.http(drop).url()), http_route("POST", spare.url()))
    assert lost["state"] == "needs_human" and spare.connections == []


def test_a_person_is_handed_the_instructions_and_says_when_it_is_done(provost, route):
    handed = route(unreachable(), HUMAN)
    assert (handed["state"], handed["reason"]) == ("needs_human", "Phone the warehouse about x.")
    assert len(provost.json("op", "list", "--state", "needs_human")) == 1
    done = op(provost, "resolve", handed, "--applied")
    assert (done["state"], done["applied"]) == ("completed", True)
