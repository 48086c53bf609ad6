"""Who may ask for which hosts and secrets, and what a check gets of them."""

import base64
import json

from sandbox import BEARER, CURL, Sandbox, allow, grant_token, set_secret

FOR_AGENTS = {"id": "agents", "match": {"role": "agent"}}


def as_agent(user, **who):
    return {"env": {"PROVOST_TOKEN": user.token("coder", **who)}}


def denying_rule(user, *flags, **options):
    """None if the run was allowed."""
    observation = user.observe("true", *flags, **options)
    assert observation["exit"] in (0, 120), observation
    return observation["rule_id"] if observation["state"] == "denied" else None


def test_an_agent_gets_no_network_and_no_secret_without_a_grant(provost, canary):
    grant_token(provost, canary)
    agent = as_agent(provost)
    assert denying_rule(provost, **agent) is None
    for flags in (
        allow("api.test"),
        ["--network", "open"],
        ["--secret", "TOKEN"],
        ["--check", "true", "--check-allow", "api.test"],
        ["--check", "true", "--check-secret", "TOKEN"],
    ):
        assert denying_rule(provost, *flags, **agent) == "builtin.grants", flags
        assert denying_rule(provost, *flags) is None, flags


def test_an_agent_gets_what_a_grant_covers_and_nothing_wider(provost, mocks, canary):
    server = mocks.https()
    grant = {"allow": [f"GET,HEAD {server.at()}/pub/**", "*.cdn.test"], "secrets": ["TOKEN"]}
    mocks.configure(provost, policy=[FOR_AGENTS | {"grant": grant}])
    grant_token(provost, canary)
    set_secret(provost, "OTHER", "another-value", "--host", "api.test")
    agent = as_agent(provost)
    for rule in (f"HEAD {server.at()}/pub/a/*", "a.cdn.test:443", "POST *.a.cdn.test/up"):
        assert denying_rule(provost, *allow(rule), **agent) is None, rule
    for flags in (
        allow(server.at()),
        allow(f"{server.at()}/pub/**"),
        allow(f"GET {server.at()}/**"),
        allow(f"GET {server.at()}/pub*/**"),
        allow("GET api.test:*/pub/**"),
        allow("a.cdn.test:22"),
        allow("a.cdn.test", "cdn.test"),
        ["--network", "open"],
        ["--secret", "OTHER"],
    ):
        assert denying_rule(provost, *flags, **agent) == "builtin.grants", flags
    with Sandbox(provost, "--secret", "TOKEN", *allow(f"GET {server.at()}/pub/**"), **agent) as box:
        assert box.reaches(server.url("/pub/a"), BEARER)
    assert server.requests[0].headers["authorization"] == f"Bearer {canary}"


def test_a_grant_of_open_is_for_those_it_matches_and_opens_nothing_private(provost, mocks):
    rule = {"id": "research", "match": {"user": "coder"}, "grant": {"open": True}}
    mocks.configure(provost, policy=[rule])
    coder, intern = as_agent(provost), {"env": {"PROVOST_TOKEN": provost.token("intern")}}
    assert denying_rule(provost, "--network", "open", **coder) is None
    assert denying_rule(provost, "--network", "open", **intern) == "builtin.grants"
    for private in ("host.provost.internal:8080", "10.77.0.0/24"):
        assert denying_rule(provost, *allow(private), **coder) == "builtin.grants", private


def test_a_rule_can_deny_by_network_level_or_by_secret(provost, mocks, canary):
    rules = [
        {"id": "not-open", "match": {"network": ["open"]}, "effect": "deny"},
        {"id": "not-that", "match": {"secret": ["TOKEN"]}, "effect": "deny"},
    ]
    mocks.configure(provost, policy=rules)
    grant_token(provost, canary)
    assert denying_rule(provost, "--network", "open") == "not-open"
    assert denying_rule(provost, "--secret", "TOKEN") == "not-that"
    assert denying_rule(provost, "--check", "true", "--check-secret", "TOKEN") == "not-that"
    assert denying_rule(provost, *allow("api.test")) is None


def test_a_secret_belongs_to_its_tenant(provost, mocks, canary):
    server = mocks.https()
    grant = {"allow": [server.at()], "secrets": ["TOKEN"]}
    mocks.configure(provost, policy=[FOR_AGENTS | {"grant": grant}])
    set_secret(provost, "TOKEN", canary, "--host", "api.test", "--tenant", "shop")
    script, flags = f"{CURL} {BEARER} {server.url()}", ["--secret", "TOKEN", *allow(server.at())]
    assert provost.sh(script, *flags, **as_agent(provost, tenant="web")).returncode in (120, 125)
    assert server.connections == []
    assert provost.sh(script, *flags, **as_agent(provost, tenant="shop")).returncode == 0
    assert server.requests[0].headers["authorization"] == f"Bearer {canary}"


def signed_statement(user, operation_id):
    return base64.b64decode(json.loads(user.output("receipt", "get", operation_id))["payload"])


def test_exposing_a_value_needs_a_rule_and_shows_in_the_receipt(anyone, mocks, canary):
    set_secret(anyone, "PASSWORD", canary, "--host", "db.test")
    expose = ["--unsafe-expose-secret", "PASSWORD"]
    mocks.configure(anyone, policy=[{"id": "use", "match": {}, "grant": {"secrets": ["PASSWORD"]}}])
    assert denying_rule(anyone, *expose) == "builtin.expose-secret"

    grant = {"unsafe_expose_secrets": ["PASSWORD"]}
    mocks.configure(anyone, policy=[{"id": "legacy", "match": {}, "grant": grant}])
    with Sandbox(anyone, *expose) as box:
        assert box.output("printf %s $PASSWORD") == canary
    assert anyone.sh("echo $PASSWORD", *expose).stdout == b"[secret:PASSWORD]\n"
    statement = signed_statement(anyone, box.operation_id)
    assert b'"unsafe_expose_secrets":["PASSWORD"]' in statement
    assert canary.encode() not in statement
    assert b"PASSWORD" not in signed_statement(anyone, anyone.observe("true")["operation_id"])


def test_a_checks_set_up_has_the_actions_network_and_the_check_has_none(anyone, mocks, canary):
    server = mocks.https()
    mocks.configure(anyone)
    setup = f'test -z "$TOKEN" && {CURL} {server.url("/setup")}'
    check = f'test -z "$TOKEN" && ! {CURL} {server.url("/check")}'
    flags = [*grant_token(anyone, canary), "--check-setup", setup, "--check", check]
    observation = anyone.observe(f"{CURL} {BEARER} {server.url('/action')}", *flags)
    assert observation["verdict"] == "verified", observation
    assert server.targets == ["/action", "/setup"]
    events = anyone.operation(observation["operation_id"])["network_events"]
    assert {(each["check"] is None, each["allowed"]) for each in events} == {
        (True, True),
        (False, True),
        (False, False),
    }


def test_a_check_has_its_own_grants_and_the_action_has_none_of_them(provost, mocks, canary):
    server, actions = mocks.https(), mocks.https()
    mocks.configure(provost)
    grant_token(provost, canary)
    check = f"{CURL} {BEARER} {server.url('/check')} && ! {CURL} {actions.url('/check')}"
    flags = ["--check", check, "--check-allow", server.at(), "--check-secret", "TOKEN"]
    flags += ["--check-setup", f"! {CURL} {actions.url('/setup')}", *allow(actions.at())]
    script = f'test -z "$TOKEN" && ! {CURL} {server.url()} && {CURL} {actions.url("/action")}'
    observation = provost.observe(script, *flags)
    assert observation["verdict"] == "verified", observation
    assert (server.targets, actions.targets) == (["/check"], ["/action"])
    assert server.requests[0].headers["authorization"] == f"Bearer {canary}"
