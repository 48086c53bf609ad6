"""A living environment is the unit of authority: all its processes share its grants."""

import json
from pathlib import Path

import pytest

from driver import wait_for
from lifecycle import Living, create, refusal
from mocks.tcp import echo
from mocks.web import Response
from sandbox import BEARER, CURL, allow, grant_token, http_request, set_secret
from visitor import Visitor


def authorizations(server):
    return [request.headers.get("authorization") for request in server.requests]


def blocked_hosts(observation):
    return [each["host"] for each in observation["blocked"]]


def test_each_operation_shows_what_was_blocked_while_it_ran(anyone, mocks):
    server = mocks.http()
    mocks.configure(anyone)
    box = Visitor(anyone, *allow(server.at()))
    denied = box.observe(f"{CURL} {server.url(name='other.test')}")
    assert blocked_hosts(denied) == ["other.test"]
    assert "blocked" in denied["summary"]
    allowed = box.observe(f"{CURL} {server.url()}")
    assert (allowed["result"]["stdout"]["text"], allowed["blocked"]) == ("hello\n", [])
    events = anyone.operation(allowed["operation_id"])["network_events"]
    assert {each["host"] for each in events} == {"api.test"}
    assert sum(each["bytes_received"] for each in events) > 0


def test_grants_come_and_go_while_a_command_runs(anyone, mocks, canary):
    web, raw, kept = mocks.https(), mocks.tcp(echo), mocks.tcp(echo)
    mocks.configure(anyone)
    box = Visitor(anyone)
    assert "network, which is off" in box.observe(f"{CURL} {web.url()}")["summary"]
    with box.probe() as running:
        assert not running.reaches(web.url())
        box.env("update", *allow(f"GET {web.at()}/**", raw.at(), kept.at()))
        assert running.reaches(web.url())
        doomed, spared = (running.connect("api.test", each.port) for each in (raw, kept))
        assert doomed.ask(b"1\n", until=b"\n") == b"1\n"
        box.env("update", "--revoke", raw.at())
        assert doomed.ask(b"2\n", until=b"\n") == b""
        assert spared.ask(b"2\n", until=b"\n") == b"2\n"
    set_secret(anyone, "TOKEN", canary, "--host", "api.test")
    box.env("update", "--secret", "TOKEN")
    assert canary not in box.output(f"echo $TOKEN; {CURL} {BEARER} {web.url()}")
    assert authorizations(web)[-1] == f"Bearer {canary}"


def test_a_placeholder_lasts_until_its_secret_is_revoked(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    flags = grant_token(provost, canary)
    box, other = Visitor(provost, *flags), Visitor(provost, *flags)
    fetch = f"{CURL} --oauth2-bearer {box.output('printf %s $TOKEN')} {server.url()}"

    def is_swapped(visitor=box):
        visitor.output(fetch)
        return authorizations(server)[-1] == f"Bearer {canary}"

    assert is_swapped()
    assert not is_swapped(other)
    box.env("update", *allow("other.test"))
    assert is_swapped()
    provost.kill_daemon()
    assert is_swapped()
    box.env("update", "--revoke", "TOKEN")
    assert not is_swapped()
    assert box.output("printf %s ${TOKEN-unset}") == "unset"


def test_a_secret_that_is_set_anew_needs_a_new_command(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    box = Visitor(provost, *grant_token(provost, "the-old-value"))
    with box.probe() as running:
        assert running.reaches(server.url(), BEARER)
        set_secret(provost, "TOKEN", canary, "--host", "api.test")
        assert not running.reaches(server.url(), BEARER)
        box.output("true")
        assert running.reaches(server.url(), BEARER)
    assert authorizations(server) == ["Bearer the-old-value", f"Bearer {canary}"]
    provost.output("secret", "remove", "TOKEN")
    assert b"no secret TOKEN" in box.sh("true").stderr
    assert box.verify()["state"] == "completed"


def test_what_a_command_leaves_running_is_served_and_audited(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    box = Visitor(provost, *grant_token(provost, canary))
    calls = f"{CURL} {server.url(name='other.test')}; {CURL} {BEARER} {server.url('/late')}"
    box.output(f"({box.at_gate('go')}; {calls}) >/dev/null 2>&1 &")
    box.open_gate("go")
    wait_for(lambda: server.requests, "the request")
    assert authorizations(server) == [f"Bearer {canary}"]
    audited = [each for each in provost.audit_records() if each["event"] == "environment.network"]
    assert "other.test" in json.dumps(audited)
    assert "/late" in json.dumps(audited)


def test_a_running_command_has_its_network_again_after_a_restart(anyone, mocks, canary):
    server = mocks.https()
    mocks.configure(anyone)
    box = Visitor(anyone, *grant_token(anyone, canary))
    before = f"{CURL} {server.url(name='other.test')}; echo waiting"
    after = f"until {CURL} {BEARER} {server.url()} 2>/dev/null; do sleep 0.05; done"
    box.launch("job", f"{before} 2>&1; {box.at_gate('go')}; {after}")
    anyone.kill_daemon()
    box.open_gate("go")
    outcome = box.outcome("job")
    assert outcome["result"]["exit_code"] == 0
    assert "other.test" in blocked_hosts(outcome)
    assert authorizations(server) == [f"Bearer {canary}"]


def test_cancelling_a_command_spares_the_connection_of_its_neighbour(provost, mocks):
    server = mocks.tcp(echo)
    mocks.configure(provost)
    box = Visitor(provost, *allow(server.at()))
    with box.probe() as neighbour:
        stream = neighbour.connect("api.test", server.port)
        assert stream.ask(b"1\n", until=b"\n") == b"1\n"
        box.launch("job", "echo started; sleep 1000")
        provost.output("op", "cancel", "job")
        assert stream.ask(b"2\n", until=b"\n") == b"2\n"
    assert provost.operation("job")["state"] == "cancelled"


def test_a_pause_closes_connections_and_a_resume_gives_the_placeholder_back(provost, mocks, canary):
    server = mocks.https(protocols=["http/1.1"])
    mocks.configure(provost)
    box = Visitor(provost, *grant_token(provost, canary))
    with box.probe() as running:
        header = f"Authorization: Bearer {running.output('printf %s $TOKEN')}"
        stream = running.connect("api.test", server.port, "api.test")
        stream.ask(http_request("api.test", "/", header, is_last=False), until=b"hello\n")
        box.env("pause")
        wait_for(lambda: server.connections[0].is_closed, "the server to see the end")
        box.env("resume")
        assert running.reaches(server.url(), BEARER)
    assert authorizations(server) == [f"Bearer {canary}"] * 2


def test_the_limit_on_bytes_counts_across_commands_and_restarts(provost, mocks):
    server = mocks.http(lambda _request: Response(b"x" * 40_000))
    mocks.configure(provost)
    box = Visitor(provost, *allow(server.at()), "--max-transfer", "100K")
    fetch = f"{CURL} --output /dev/null {server.url()}"
    box.output(fetch)
    box.output(fetch)
    provost.kill_daemon()
    third = box.observe(fetch)
    assert third["exit"] != 0
    assert [each["rule"] for each in third["blocked"]] == ["builtin.transfer-limit"]


@pytest.mark.parametrize("cause", ["ticket", "policy"])
def test_losing_its_authority_cuts_an_environment_off(provost, mocks, cause):
    server = mocks.tcp(echo)
    mocks.configure(provost)
    box = Visitor(provost, *allow(server.at()))
    client = (
        f"import socket; s = socket.create_connection(('api.test', {server.port})); "
        "s.send(b'hi'); print(s.recv(2), flush=True); s.recv(1)"
    )
    box.launch("job", f'python3 -c "{client}"')
    assert not server.connections[0].is_closed
    if cause == "ticket":
        nonce = provost.operation(box.creation_id)["ticket_nonce"]
        assert provost.request("POST", "/v1/tickets/revoke", {"nonce": nonce}).status == 200
    else:
        rule = {"id": "offline", "match": {"network": "allowlist"}, "effect": "deny"}
        mocks.configure(provost, policy=[rule])
    wait_for(lambda: server.connections[0].is_closed, "the server to see the end")
    if cause == "ticket":
        assert box.outcome("job")["state"] == "cancelled"
    else:
        assert box.observe("true")["rule_id"] == "offline"
        box.env("destroy")


def test_an_idle_environment_holds_no_session(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    box = Visitor(provost, *grant_token(provost, canary))
    descriptors = Path(f"/proc/{provost.json('daemon', 'status')['pid']}/fd")

    def wakeups():
        """A session has four."""
        listing = provost.host(["ls", "-l", descriptors]).stdout
        return listing.count(b"eventfd")

    idle = wakeups()
    box.output(f"({CURL} {BEARER} {server.url()}; {box.at_gate('go')}) >/dev/null 2>&1 &")
    assert wakeups() > idle
    box.open_gate("go")
    wait_for(lambda: wakeups() <= idle, "the session to end")


def test_the_owner_lends_no_rights_to_the_environment_of_an_agent(provost, mocks):
    server = mocks.http()
    grant = {"id": "ci", "match": {"user": "ci"}, "grant": {"allow": [server.at()]}}
    mocks.configure(provost, policy=[grant])
    agents = create(provost, provost.token("ci"), network={"allow": [server.at()]})
    owners = Living(provost, agents.id)
    more = {"network": {"allow": ["other.test"]}}
    assert "agent:ci" in refusal(owners.request("PATCH", body=more), 403)
    agents.leave_running(
        f"for n in 1 2; do until test -e go$n; do sleep 0.05; done; "
        f"{CURL} {server.url('/')}$n; touch done$n; done"
    )
    for number, policy in [(1, [grant]), (2, [])]:
        mocks.configure(provost, policy=policy)
        owners.update(idle_ttl_ms=600_000)
        owners.run(f"touch go{number}; until test -e done{number}; do sleep 0.05; done")
    assert [each.target for each in server.requests] == ["/1"]
