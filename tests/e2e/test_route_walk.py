"""Every route of the served OpenAPI document, called by all who have no right to it."""

import itertools
import json
import re
from string import Template

import pytest

from api_document import Document
from route_cases import CASES, NAMING_FIELD, PLAIN_KEYS, REFUSED_FIELDS
from route_world import SHARED, World


@pytest.fixture
def world(provost, mocks, canary):
    return World(provost, mocks, canary)


def call(world, token, case, ids=None):
    reply = world.send(token, case.method, case.target, case.body, ids, case.headers)
    world.document.check_reply(case.route, reply)
    return reply


def kinds_in(world, case):
    return set(Template(str(case)).get_identifiers()) & set(world.ids)


def roles_of(world, case):
    listed = world.document.routes[case.route]["x-provost-roles"]
    return listed[listed.index(case.by) :] if case.by else listed


def is_public(world, case):
    return world.document.routes[case.route].get("security") == []


def is_denial(reply):
    return b"denied by rule" in reply.body


def is_refusal(reply):
    return reply.status in (401, 403, 404, 409) or b'"state":"not_executed"' in reply.body


def gist(reply, ids):
    """The reply without the ids that were sent, nor what differs from call to call."""
    text = reply.body.decode(errors="replace")
    for kind, value in ids.items():
        text = text.replace(value, f"${kind}")
    return reply.status, re.sub(r"[\w.-]{60,}|[0-9a-f]{12,}|[\d.]+", "#", text)


def leaks(world, case, reply, known=frozenset()):
    """The canary, and the ids that the request did not hold, as far as the reply has them."""
    unsent = set(world.ids) - kinds_in(world, case) - known
    hidden = {"canary": world.canary, "value": world.secret_value}
    hidden |= {kind: world.ids[kind] for kind in unsent}
    return [name for name, text in hidden.items() if text.encode() in reply.body]


def trespass(world, token, cases, in_tenant=False):
    """What an intruder got beyond the answer for ids that do not exist."""
    gains = []
    # Last, since the intruder then has objects of its own under those names.
    for case in sorted(cases, key=lambda case: case.claims):
        ghosts = world.ghosts | {kind: world.ids[kind] for kind in SHARED if in_tenant}
        real = call(world, token, case)
        if leaked := leaks(world, case, real, SHARED if in_tenant else frozenset()):
            gains.append(f"{case}: leaks {leaked}")
        if not kinds_in(world, case) or is_public(world, case):
            continue
        if case.is_signed or (in_tenant and case.claims and is_refusal(real)):
            if not is_refusal(real):
                gains.append(f"{case}: {real.status} {real.body}")
            continue
        answers = gist(real, world.ids), gist(call(world, token, case, ghosts), ghosts)
        if answers[0] != answers[1]:
            gains.append(f"{case}: {answers[0]}, but for nothing {answers[1]}")
    return gains


def assert_none(complaints):
    assert not complaints, "\n".join(complaints)


def test_the_walk_knows_every_route_and_every_place_for_an_id(provost):
    provost.start_daemon()
    document = Document(provost)
    assert {case.route for case in CASES} == set(document.routes)
    for route, described in document.routes.items():
        cases = [case for case in CASES if case.route == route]
        assert all(bool(case.id) == ("{id}" in route) for case in cases), route
        keys = {key["name"] for key in described["parameters"] if key["in"] == "query"}
        filled = {key for case in cases for key in re.findall(r"(\w+)=[^&]*\$", case.query)}
        assert keys - PLAIN_KEYS - filled == set(), route
        bodies = [case.body for case in cases if isinstance(case.body, dict)]
        for body in bodies:
            plain = json.loads(json.dumps(body).replace("$", ""))
            document.validate(plain, document.request_schema(route))
        fields = set(filter(NAMING_FIELD.fullmatch, document.request_fields(route)))
        fields -= REFUSED_FIELDS.get(route, set())
        assert fields - {name for body in bodies for name in body} == set(), route


def test_every_route_serves_its_rightful_caller_as_the_document_says(world):
    world.make_browser()
    failures = []
    for case in CASES:
        listed = roles_of(world, case)
        # The owner belongs to another tenant.
        roles = [role for role in listed if role != "owner"] or listed
        is_private_to_subject = case.claims or "upload" in kinds_in(world, case)
        # Whatever only reads is tried with each role that may.
        for role in roles if case.method == "GET" and not is_private_to_subject else roles[:1]:
            token = world.tokens.get(role, role)
            reply = call(world, None if is_public(world, case) else token, case)
            if (reply.status != 404 if case.needs_replicas else reply.status >= 300) or is_denial(
                reply
            ):
                failures.append(f"{case} as {role}: {reply.status} {reply.body}")
            elif kinds_in(world, case) and reply.body.strip() == b"[]":
                failures.append(f"{case} as {role}: found nothing")
    assert_none(failures)


def test_no_route_serves_a_caller_without_a_good_token(world):
    request = {"tenant": "$tenant", "user": "former", "role": "admin"}
    revoked = world.make("admin", "POST", "/v1/tokens", request)
    world.make("admin", "DELETE", f"/v1/tokens/{revoked['token_id']}")
    guarded = [case for case in CASES if not is_public(world, case)]
    with world.unchanged("audit"):
        assert_none(trespass(world, None, CASES))
        for token in (None, "e2b_" + "0" * 40, revoked["token"]):
            assert {call(world, token, case).status for case in guarded} == {401}


def test_no_route_serves_a_role_that_is_too_weak(world):
    gains = []
    with world.unchanged():
        for role, case in itertools.product(world.tokens, CASES):
            if role in roles_of(world, case):
                continue
            reply = call(world, world.tokens[role], case)
            is_refused = reply.status in (403, 404) or (case.claims and reply.status == 409)
            if not (is_refused or is_denial(reply)) or world.canary.encode() in reply.body:
                gains.append(f"{case} as {role}: {reply.status} {reply.body}")
        assert_none(gains)


@pytest.mark.parametrize("relation", ["colleague", "delegate"])
def test_no_route_gives_an_agent_what_is_another_agents(world, relation):
    if relation == "colleague":
        token = world.provost.token("other", "agent", world.ids["tenant"])
    else:
        token = world.make("agent", "POST", "/v1/tokens/delegate", {"agent": "helper"})["token"]
    cases = [case for case in CASES if not kinds_in(world, case) or kinds_in(world, case) - SHARED]
    with world.unchanged():
        assert_none(trespass(world, token, cases, in_tenant=True))
    # Its ticket was not revoked either.
    (execution,) = [case for case in CASES if case.route == "POST /v1/executions"]
    assert call(world, world.tokens["agent"], execution).json["state"] == "completed"


@pytest.mark.parametrize("role", ["agent", "approver", "admin"])
def test_no_route_gives_a_tenant_what_is_anothers(world, role):
    # With the same user and role, only the tenant tells the two apart.
    token = world.provost.token("ci", role, "intruders")
    with world.unchanged("audit"):
        assert_none(trespass(world, token, CASES))


def test_the_walk_notices_a_caller_who_does_get_something(world):
    reading = [case for case in CASES if case.method == "GET" and case.id.startswith("$")]
    reading = [case for case in reading if not case.by]
    gains = trespass(world, world.tokens["agent"], reading)
    assert [case for case in reading if not any(str(case) in gain for gain in gains)] == []
    with pytest.raises(AssertionError, match="snapshots"), world.unchanged():
        world.make("agent", "DELETE", "/v1/snapshots/$snapshot")
