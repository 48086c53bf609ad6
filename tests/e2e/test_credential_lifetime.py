"""A placeholder works for one operation, and it and the connections end when that is stopped."""

import json
from datetime import UTC, datetime

import pytest

from driver import PATIENCE, wait_for
from mocks.tcp import echo
from sandbox import BEARER, CURL, Sandbox, allow, grant_token, http_request, install, set_secret


def authorizations(server):
    return [request.headers.get("authorization") for request in server.requests]


def test_a_placeholder_is_useless_in_another_environment_and_in_a_later_one(anyone, mocks, canary):
    server = mocks.https()
    mocks.configure(anyone)
    flags = grant_token(anyone, canary)
    with Sandbox(anyone, *flags) as first:
        stolen = f"--oauth2-bearer {first.output('printf %s $TOKEN')}"
        for other_flags in (flags, allow(f"{server.at()}/**")):
            with Sandbox(anyone, *other_flags) as other:
                other.status(server.url(), stolen)
        assert f"Bearer {canary}" not in authorizations(server)
        assert first.reaches(server.url(), stolen)
    with Sandbox(anyone, *flags) as later:
        later.status(server.url(), stolen)
        assert authorizations(server).count(f"Bearer {canary}") == 1
        assert later.reaches(server.url(), BEARER)
    assert authorizations(server).count(f"Bearer {canary}") == 2


def test_a_placeholder_is_useless_in_a_later_step_of_its_task(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    grant_token(provost, canary)
    steps = [
        f"echo $TOKEN >/tmp/kept; {CURL} {BEARER} {server.url('/first')}",
        f"{CURL} --oauth2-bearer $(cat /tmp/kept) {server.url('/kept')}",
        f"{CURL} {BEARER} {server.url('/fresh')}",
    ]
    task = {"secret": "TOKEN", "allow": server.at(), "steps": [{"run": step} for step in steps]}
    provost.output("task", "run", "-", input=json.dumps(task).encode())
    real = [each.target for each in server.requests if canary in each.headers["authorization"]]
    assert real == ["/first", "/fresh"]


def assert_placeholder_dies(box, server, canary, end_it):
    """Both on a connection that is already open and on a new one."""
    header = f"Authorization: Bearer {box.output('printf %s $TOKEN')}"
    stream = box.connect("api.test", server.port, "api.test")
    stream.ask(http_request(server.at(), "/", header, is_last=False), until=b"hello\n")
    assert authorizations(server) == [f"Bearer {canary}"]
    end_it()
    stream.ask(http_request(server.at(), "/", header))
    box.status(server.url(), BEARER)
    assert f"Bearer {canary}" not in authorizations(server)[1:]


def test_a_placeholder_dies_when_its_secret_is_removed(anyone, mocks, canary):
    server = mocks.https()
    mocks.configure(anyone)
    flags = grant_token(anyone, canary)
    with Sandbox(anyone, *flags) as box:
        assert_placeholder_dies(
            box, server, canary, lambda: anyone.output("secret", "remove", "TOKEN")
        )
    refused = anyone.sh("true", *flags)
    assert refused.returncode in (120, 125)
    assert b"TOKEN" in refused.stderr


def test_a_placeholder_dies_when_its_secret_expires(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    flags = grant_token(provost, canary, "--ttl", "5s")
    expiry = datetime.fromisoformat(provost.json("secret", "list")[0]["expires_at"])
    with Sandbox(provost, *flags) as box:
        assert_placeholder_dies(
            box, server, canary, lambda: wait_for(lambda: datetime.now(UTC) > expiry, "the expiry")
        )
    assert provost.sh("true", *flags).returncode in (120, 125)


def test_a_placeholder_does_not_follow_its_name_to_a_secret_for_other_hosts(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, "the-old-value")) as box:
        assert box.reaches(server.url(), BEARER)
        set_secret(provost, "TOKEN", canary, "--host", "other.test")
        box.status(server.url(), BEARER)
    assert authorizations(server)[0] == "Bearer the-old-value"
    assert not {"Bearer the-old-value", f"Bearer {canary}"} & set(authorizations(server)[1:])


@pytest.mark.parametrize("cause", ["cancelled", "timeout"])
def test_stopping_closes_connections_while_the_command_still_runs(anyone, mocks, canary, cause):
    raw, web = mocks.tcp(echo), mocks.https()
    mocks.configure(anyone)
    install(anyone, "stubborn.py")
    flags = [*grant_token(anyone, canary), *allow(raw.at("db.test")), "--operation-id", "job"]
    flags += ["--timeout", "4s"] if cause == "timeout" else []
    script = f"exec python3 stubborn.py {raw.port} {web.port}"
    with anyone.start_script(script, *flags) as process:
        if cause == "cancelled":
            anyone.output("op", "cancel", "job")
        process.wait(PATIENCE)
    assert anyone.output("op", "logs", "job").split() == [b"connected", b"closed", b"refused"]
    assert anyone.operation("job")["result"]["reason"] == cause
    assert authorizations(web) == [f"Bearer {canary}"]
    connections = raw.connections + web.connections
    assert len(connections) == 2
    wait_for(lambda: all(each.is_closed for each in connections), "the servers to see the end")


def test_the_end_of_a_command_closes_what_it_left_open(provost, mocks):
    def hold(connection):
        # It goes on talking after the client's end, as a server of events does.
        while True:
            connection.send(b"tick\n" * 1000)

    server = mocks.tcp(hold)
    mocks.configure(provost)
    with Sandbox(provost, *allow(server.at())) as box:
        assert box.connect("api.test", server.port).receive(until=b"\n")
    wait_for(lambda: server.connections[0].is_closed, "the server to see the end")


def test_a_connection_that_used_a_secret_closes_when_that_is_removed(provost, mocks, canary):
    server = mocks.https(protocols=["http/1.1"])
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        header = f"Authorization: Bearer {box.output('printf %s $TOKEN')}"
        stream = box.connect("api.test", server.port, "api.test")
        stream.ask(http_request("api.test", "/", header, is_last=False), until=b"\r\n\r\n")
        provost.output("secret", "remove", "TOKEN")
        stream.receive()
    assert authorizations(server) == [f"Bearer {canary}"]
    assert box.blocked == {("api.test", server.port): "builtin.secret-ended"}
