"""A client that leaves, in whatever way, leaves nothing running and loses no work."""

import pytest

from calling import pending
from driver import PATIENCE, wait_for
from mcp_clients import SESSIONS, STATELESS, Piped, Web, await_state, offered, sleepers

LISTEN = "listen: 127.0.0.1:0"


def start_work(client, marker):
    """Leaves a process in the background, and a command that nobody follows."""
    client.output(f"echo first >first; setsid sleep {marker} &")
    client.run(f"echo second >second; sleep {marker}", wait_seconds=0)
    wait_for(lambda: len(sleepers(marker)) == 2, "both processes")


def blocking_call(marker):
    command = f"echo third >third; sleep {marker}"
    return {"name": "run_command", "arguments": {"command": command, "wait_seconds": 600}}


def assert_kept(user, name, marker, *files, state="stopped"):
    await_state(user, name, state)
    assert sleepers(marker) == []
    user.output("apply", name)
    for file in files:
        assert (user.workspace / file).read_text() == file + "\n"


def key_of(server):
    return server["headers"]["Authorization"].removeprefix("Bearer ")


@pytest.mark.parametrize("flags", [["--name", "dev"], []], ids=["named", "unnamed"])
@pytest.mark.parametrize("ending", ["end of input", "kill"])
def test_the_bridge_ends(provost, marker, ending, flags):
    with Piped(provost, *flags) as client:
        start_work(client, marker)
        client.begin("tools/call", **blocking_call(marker))
        wait_for(lambda: len(sleepers(marker)) == 3, "the third process")
        (environment,) = provost.json("env", "list")
        assert f"provost apply {environment['name']}" in client.greeting["instructions"]
        if ending == "kill":
            client.process.kill()
    state = "stopped" if flags else "destroyed"
    assert_kept(provost, environment["name"], marker, "first", "second", "third", state=state)


@pytest.mark.parametrize("flags", [["--name", "dev"], []], ids=["named", "unnamed"])
def test_the_changes_can_be_taken_while_the_client_is_being_seen_off(provost, flags):
    with Piped(provost, *flags) as client:
        environment_id = client.run("echo note >note")["environment_id"]
        client.process.kill()
        assert b"+note" in provost.output("diff", environment_id)


def test_a_cancelled_request_ends_its_command_and_gets_no_reply(provost, marker):
    with Piped(provost) as client:
        request_id = client.begin("tools/call", **blocking_call(marker))
        wait_for(lambda: sleepers(marker), "the command")
        client.tell("notifications/cancelled", requestId=request_id)
        wait_for(lambda: not sleepers(marker), "its end")
        assert client.output("cat third") == "third\n"
    assert client.unclaimed == []
    assert list(client.arrivals.queue) == [None]


@pytest.mark.parametrize("revision", [STATELESS, SESSIONS])
def test_a_stream_is_dropped_and_then_the_client_stays_away(provost, marker, revision):
    provost.configure(LISTEN)
    with offered(provost, "--name", "dev") as server:
        # An open stream shows that the client is there, however long the test takes.
        web = Web(provost, key_of(server), "?idle=1s", revision)
        if revision == STATELESS:
            presence = web.open(web.message("subscriptions/listen", notifications={}))
        else:
            presence = web.open(None, "GET")
        stream = presence.getresponse()
        assert stream.headers["Content-Type"] == "text/event-stream"
        start_work(web, marker)
        call = web.open(web.message("tools/call", **blocking_call(marker)))
        wait_for(lambda: len(sleepers(marker)) == 3, "the third process")
        reply = call.getresponse()
        assert reply.readline() == b":\n"
        reply.close()
        call.close()
        if revision == STATELESS:
            wait_for(lambda: len(sleepers(marker)) == 2, "the end of the dropped call alone")
        stream.close()
        presence.close()
        assert_kept(provost, "dev", marker, "first", "second", "third")
        assert web.output("cat second") == "second\n"


def test_in_a_session_a_dropped_call_goes_on_until_it_is_cancelled(provost, marker):
    provost.configure(LISTEN)
    web = Web(provost, provost.token("ci"))
    web.output("true")
    message = web.message("tools/call", **blocking_call(marker))
    call = web.open(message)
    wait_for(lambda: sleepers(marker), "the command")
    call.close()
    known = {"operation_id": web.call("list_operations")["operations"][0]["operation_id"]}
    # The server looks at each stream once a second.
    assert web.call("follow_operation", **known, wait_seconds=3)["state"] == "running"
    web.tell("notifications/cancelled", requestId=message["id"])
    assert (web.follow(known)["state"], sleepers(marker)) == ("cancelled", [])


def test_a_session_is_deleted_while_another_goes_on(provost, marker):
    provost.configure(LISTEN)
    token = provost.token("ci")
    first, second = Web(provost, token, "?name=dev"), Web(provost, token, "?name=dev")
    start_work(first, marker)
    assert second.output("cat first") == "first\n"
    assert first.request(None, "DELETE").status == 200
    assert len(sleepers(marker)) == 1
    assert first.request(first.message("ping")).status == 404
    assert second.request(None, "DELETE").status == 200
    assert sleepers(marker) == []
    assert_kept(provost, "dev", marker, "first", "second")


def test_the_command_that_offers_http_ends(provost, marker):
    provost.configure(LISTEN)
    with offered(provost, "--name", "dev") as server:
        start_work(Web(provost, key_of(server), revision=STATELESS), marker)
    assert_kept(provost, "dev", marker, "first", "second")


def test_a_command_that_awaits_approval_is_withdrawn(provost):
    provost.configure("policy: [{id: review, match: {command: 'touch*'}, effect: ask}]")
    with Piped(provost, "--name", "dev") as client:
        parked = client.run("touch late")
        assert pending(provost)
    assert provost.operation(parked["operation_id"])["state"] == "cancelled"
    assert provost.json("approval", "list") == []


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_the_daemon_ends_and_the_bridge_connects_again(provost, marker, ending):
    with Piped(provost) as client:
        start_work(client, marker)
        request_id = client.begin("tools/call", **blocking_call(marker))
        wait_for(lambda: len(sleepers(marker)) == 3, "the third process")
        if ending == "kill":
            provost.kill_daemon()
        else:
            provost.output("daemon", "stop")
        assert "list_operations" in client.reply_to(request_id)["error"]["message"]
        provost.start_daemon()
        assert sleepers(marker) == []
        assert client.output("cat first second third") == "first\nsecond\nthird\n"


def test_a_new_daemon_is_told_the_revision_that_was_agreed(provost):
    with Piped(provost, revision="2025-03-26") as client:
        request_id = client.begin(
            "tools/call", name="run_command", arguments={"command": "sleep 99"}
        )
        wait_for(lambda: provost.json("op", "list", "--state", "running"), "the command")
        provost.kill_daemon()
        assert "error" in client.reply_to(request_id)
        ping = client.message("ping")
        client.send([ping])
        assert client.receive(lambda _: True) == [
            {"jsonrpc": "2.0", "id": ping["id"], "result": {}}
        ]


def test_a_restarted_client_finds_its_files_and_has_only_its_new_grants(provost, mocks, canary):
    server = mocks.http()
    mocks.configure(provost)
    provost.output("secret", "set", "KEY", "--host", server.at(), input=canary.encode())
    fetch = f"curl -sf {server.url('/')}"
    first = ["--allow", server.at(), "--secret", "KEY", "--max-transfer", "1M"]
    with Piped(provost, "--name", "dev", *first) as client:
        client.output(f'test -n "$KEY" && {fetch} && echo kept >note')
    mocks.configure(provost, policy=[{"id": "new", "match": {"user": "x"}, "effect": "deny"}])
    for flags in ["--allow", "other.test"], []:
        with Piped(provost, "--name", "dev", *flags) as client:
            assert client.output("cat note; echo $KEY") == "kept\n\n"
            assert client.run(fetch)["result"]["exit_code"] != 0
    for flags in ["--allow", server.at()], ["--network", "open"]:
        with Piped(provost, "--name", "dev", *flags) as client:
            client.output(fetch)
    with Piped(provost, "--name", "dev") as client:
        assert client.run(fetch)["result"]["exit_code"] != 0


def test_a_restart_with_flags_that_cannot_change_is_refused_and_loses_nothing(provost):
    with Piped(provost, "--name", "dev", "--mount", "/usr/share:/data") as client:
        client.output("ls /data && echo note >note")
    refused = provost.cli("mcp", "--name", "dev", "--pids", "50")
    assert refused.returncode == 125
    assert b"(mounts, pids)" in refused.stderr
    elsewhere = provost.cli("mcp", "--name", "dev", "--workspace", provost.make_folder("other"))
    assert f"another folder, {provost.workspace}" in elsewhere.stderr.decode()
    assert_kept(provost, "dev", "none", "note")


def test_clients_with_other_flags_do_not_share_an_environment(provost):
    with Piped(provost, "--name", "dev", "--check", "true") as first:
        first.output("echo note >note")
        path = {"PATH": f"{provost.make_folder('tools')}:{provost.env['PATH']}"}
        with Piped(provost, "--name", "dev", "--check", "true", env=path) as same:
            assert same.output("cat note") == "note\n"
        with Piped(provost, "--name", "dev") as other:
            assert "in use" in other.refusal("verify", wait_seconds=PATIENCE)
        assert provost.environment("dev")["state"] == "ready"


def test_the_model_is_told_when_its_environment_was_destroyed(provost):
    with Piped(provost, "--name", "dev") as client:
        environment_id = client.run("touch note")["environment_id"]
        provost.output("env", "destroy", "dev")
        assert f"provost apply {environment_id}" in client.refusal("list_files")
        assert client.output("ls") == ""
        environment_id = client.run("touch again")["environment_id"]
    provost.output("env", "destroy", "dev")
    with Piped(provost, "--name", "dev") as client:
        assert f"provost apply {environment_id}" in client.call("list_files")["warnings"][-1]


def test_an_environment_outlives_the_record_of_its_making(provost):
    provost.configure("retention: {operations: 1s}")
    flags = ["--name", "dev", "--mount", "/usr/share:/data"]
    with Piped(provost, *flags) as client:
        client.output("echo note >note")
    making = provost.environment("dev")["operation_id"]
    wait_for(lambda: provost.json("gc") and provost.operation(making)["expired_at"], "its expiry")
    assert provost.cli("mcp", "--name", "dev", "--workspace", "none").returncode == 125
    with Piped(provost, *flags) as client:
        assert client.output("cat note") == "note\n"


def test_a_pause_stands_although_the_client_leaves_and_comes_back(provost, marker):
    with Piped(provost, "--name", "dev") as client:
        start_work(client, marker)
        provost.output("env", "pause", "dev")
    with Piped(provost, "--name", "dev") as client:
        assert "paused" in client.refusal("run_command", command="true")
        provost.output("env", "resume", "dev", "--accept-changes")
        assert client.output("cat first") == "first\n"
    assert_kept(provost, "dev", marker, "first", "second")


def test_the_daemon_stops_while_an_environment_is_not_ready(provost):
    flags = ["--name", "dev", "--ready", "file:/never", "--ready-timeout", "10m"]
    with Piped(provost, *flags) as client:
        request_id = client.begin("tools/call", name="list_files")
        wait_for(lambda: provost.json("env", "list", "--state", "started"), "its start")
        provost.output("daemon", "stop")
        assert "error" in client.reply_to(request_id)
