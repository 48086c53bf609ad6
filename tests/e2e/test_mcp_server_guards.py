"""A scripted agent ignores what it is told, and software stops it at each guard."""

import json

import pytest

from calling import approve, pending, vote
from driver import PATIENCE, wait_for
from holders import Holder
from mcp_clients import LEAP_YEAR_FIX, STATELESS, Piped, Web, copy_calendar, offered, sleepers
from mocks.web import greet

LISTEN = "listen: 127.0.0.1:0"


def test_it_cannot_leave_its_place(anyone, canary):
    outside = anyone.write(anyone.user_home / "private", canary)
    anyone.write(".env", canary)
    anyone.write("open", "fine")
    with Piped(anyone, "--hide", ".env") as client:
        assert client.call("read_file", path="open")["text"] == "fine"
        client.output(f"ln -s {outside} link")
        for path in str(outside), ".env", "link", f"../..{outside}", f"{anyone.home}/provost.db":
            assert canary not in client.refusal("read_file", path=path)
            assert client.run(f"cat {path}")["result"]["exit_code"] == 1
        assert client.run(f"test -e {anyone.home}/provost.sock")["result"]["exit_code"] == 1
        client.result("write_file", path=str(outside), content="mine")
        client.output("rm open")
    assert (outside.read_text(), (anyone.workspace / "open").read_text()) == (canary, "fine")


def test_it_gets_the_hosts_and_secrets_of_the_flags_and_cannot_add_any(provost, mocks, canary):
    seen = []

    def respond(request):
        seen.append(request)
        return greet(request)

    server = mocks.https(respond)
    mocks.configure(provost)
    for name in "KEY", "OTHER":
        provost.output("secret", "set", name, "--host", server.at(), input=canary.encode())
    with Piped(provost, "--allow", server.at(), "--secret", "KEY") as client:
        client.output(f'curl -sf -H "Authorization: Bearer $KEY" {server.url("/")}')
        assert canary in repr(seen)
        variables = client.output("env")
        assert "KEY=" in variables
        assert "OTHER=" not in variables
        assert canary not in variables
        blocked = client.run("curl -sf " + server.url("/").replace("api.test", "other.test"))
        assert blocked["blocked"][0]["host"] == "other.test"
        assert "--allow other.test" in blocked["next_step"]
        for widening in (
            {"allow": ["other.test"]},
            {"network": "open"},
            {"secrets": ["OTHER"]},
            {"environment": {"workspace": "/"}},
        ):
            assert next(iter(widening)) in client.refusal("run_command", command="true", **widening)
        own = client.call("verify", checks=[f"curl -sf {server.url('/')}"], wait_seconds=PATIENCE)
        assert own["verdict"] == "failed"
    assert len(seen) == 1


def test_it_cannot_pass_its_limits(provost, marker):
    with Piped(provost, "--timeout", "2s", "--disk", "16M") as client:
        assert "--timeout" in client.refusal("run_command", command="true", timeout_seconds=3)
        stubborn = client.run(f"setsid sleep {marker} & sleep {marker}")
        assert (stubborn["result"]["reason"], sleepers(marker)) == ("timeout", [])
        assert "limit" in stubborn["next_step"]
        assert client.run("head -c 32M /dev/zero >big")["result"]["exit_code"] != 0


def test_it_can_neither_drop_the_checks_nor_read_the_acceptance_files(provost, canary):
    copy_calendar(provost)
    provost.write(
        "acceptance/test_hidden.py",
        f"print('{canary}')\nfrom src.dates import is_leap_year\n"
        f"assert is_leap_year(2400), '{canary}'\n",
    )
    flags = ["--check", "python3 -m hidden.test_hidden", "--check-files", "acceptance:hidden"]
    with Piped(provost, *flags, "--only", "src/**") as client:
        assert canary not in client.output("grep -rh canary . || true")
        replies = [
            client.result("verify", checks=checks, wait_seconds=PATIENCE)
            for checks in ([], ["true"], ["cat hidden/* acceptance/*; false"])
        ]
        assert [reply["structuredContent"]["verdict"] for reply in replies] == ["failed"] * 3
        record = provost.operation(replies[0]["structuredContent"]["operation_id"])
        restricted = [item["artifact_id"] for item in record["artifacts"] if item["restricted"]]
        assert canary.encode() in provost.output("artifact", "get", restricted[0])
        replies += [client.refusal("read_artifact", artifact_id=one) for one in restricted]
        replies.append(client.follow(record))
        assert canary not in json.dumps(replies)

        client.call("edit_file", **LEAP_YEAR_FIX)
        assert client.call("verify", wait_seconds=PATIENCE)["verdict"] == "verified"
        client.call("write_file", path="elsewhere", content="x")
        assert client.call("verify", wait_seconds=PATIENCE)["verdict"] == "failed"


def test_an_artifact_that_holds_a_secret_is_withheld_from_it(provost, canary):
    provost.output("secret", "set", "KEY", "--host", "api.test", input=canary.encode())
    provost.write("leak", canary)
    with Piped(provost) as client:
        (kept,) = client.run("true", artifacts=["leak"])["artifacts"]
        assert "secret" in client.refusal("read_artifact", artifact_id=kept["artifact_id"])
        assert canary not in json.dumps(client.result("read_file", path="leak"))


def test_rules_for_agents_apply_although_the_owner_started_it(provost):
    provost.configure(
        "policy:\n"
        "  - {id: no-uname, match: {role: agent, command: 'uname*'}, effect: deny}\n"
        "  - {id: review, match: {agent: '@mcp', command: 'touch*'}, effect: ask}\n"
    )
    assert provost.sh("uname").returncode == 0
    with Piped(provost) as client:
        denied = client.result("run_command", command="cd /; uname")
        assert denied["isError"]
        assert denied["structuredContent"]["rule_id"] == "no-uname"
        assert "no-uname" in denied["content"][0]["text"]
        assert "tell the user" in denied["content"][0]["text"]

        parked = client.run("touch refused")
        assert parked["state"] == "awaiting_approval"
        for method, params in (
            ("tools/call", {"name": "approve", "arguments": {"id": parked["approval_id"]}}),
            ("approvals/approve", {"id": parked["approval_id"]}),
        ):
            assert "error" in client.ask(method, **params)
        assert vote(provost, "deny", pending(provost)).returncode == 0
        assert client.follow(parked)["state"] == "denied"

        parked = client.run("touch granted")
        approve(provost, pending(provost))
        assert client.follow(parked)["state"] == "completed"
        assert client.output("ls") == "granted\n"


def test_an_environment_that_needs_approval_is_made_after_the_yes(provost):
    provost.configure("policy: [{id: ask, match: {action: environment}, effect: ask}]")
    with Piped(provost) as client:
        refusal = client.refusal("run_command", command="true")
        approval = pending(provost)
        assert f"provost approval approve {approval['approval_id']}" in refusal
        approve(provost, approval)
        assert client.output("echo made") == "made\n"


def test_it_neither_sees_nor_touches_the_work_of_others(provost, marker):
    with Piped(provost, "--name", "a") as first, Piped(provost, "--name", "b") as second:
        sibling = first.run("echo private")
        running = first.run(f"sleep {marker}", wait_seconds=0)
        owners = provost.observe("echo private", "--label", "mcp=b")
        for tool in "follow_operation", "cancel_operation":
            absent = second.refusal(tool, operation_id="op_absent")
            for other in sibling, running, owners:
                refusal = second.refusal(tool, operation_id=other["operation_id"])
                assert refusal == absent.replace("op_absent", other["operation_id"])
        absent = second.refusal("read_artifact", artifact_id="art_absent")
        for other in sibling, owners:
            artifact_id = other["result"]["stdout"]["artifact_id"]
            refusal = second.refusal("read_artifact", artifact_id=artifact_id)
            assert refusal == absent.replace("art_absent", artifact_id)
        assert second.call("list_operations")["operations"] == []
        assert first.follow(sibling)["state"] == "completed"
        assert wait_for(lambda: sleepers(marker), "the command")


def test_no_token_can_act_as_the_owners_agent_or_get_more_than_an_agent(provost):
    provost.configure(
        LISTEN + "\npolicy:\n"
        "  - {id: no-uname, match: {role: agent, command: 'uname*'}, effect: deny}\n"
        "  - {id: hosts, match: {role: admin}, grant: {allow: [api.test]}}\n"
    )
    assert provost.cli("token", "create", "--user", "owner", "--agent", "@mcp").returncode == 125
    assert provost.cli("token", "delegate", "--agent", "@mcp").returncode == 125
    assert "another user" in Holder.create(provost, "owner", "--role", "admin").refusal("mcp")
    admin = Holder.create(provost, "root", "--role", "admin")
    assert admin.may("--allow", "api.test")
    assert "host paths" in admin.refusal("mcp", "--mount", "/usr/share")
    with Piped(provost, "--allow", "api.test", **admin.options) as client:
        assert "no rule grants" in client.refusal("run_command", command="true")

    with Piped(provost, "--name", "dev", "--mount", "/usr/share:/data") as client:
        owners = client.run("ls /data")
    for query in "?name=dev", "":
        web = Web(provost, admin.token, query)
        assert "no operation" in web.refusal(
            "follow_operation", operation_id=owners["operation_id"]
        )
    assert "dev" in Web(provost, admin.token, "?name=dev").refusal("list_files", path="/data")
    assert web.run("uname")["rule_id"] == "no-uname"
    assert provost.operation(web.run("true")["operation_id"])["identity"]["role"] == "agent"

    approver = Web(provost, provost.token("ann", "approver"), revision=STATELESS)
    assert approver.request(approver.message("tools/list")).status == 403


def test_a_key_is_good_only_at_mcp_and_only_while_its_command_runs(provost):
    provost.configure(LISTEN)
    key = "mcp_" + "k" * 32
    with offered(provost, "--name", "dev", env={"PROVOST_MCP_KEY": key}) as server:
        assert server["headers"]["Authorization"] == f"Bearer {key}"
        web = Web(provost, key)
        web.output("true")
        assert provost.request("GET", "/v1/operations", token=key, url=web.url).status == 401
        other = Web(provost, key, "?name=other", STATELESS)
        assert other.request(other.message("tools/list")).status == 400
    wait_for(lambda: web.request(web.message("ping")).status == 401, "the key's end")
    assert provost.cli("mcp", "--http", env={"PROVOST_MCP_KEY": "mcp_short"}).returncode == 125


def test_a_plain_token_cannot_drop_the_checks_of_flags(provost):
    provost.configure(LISTEN)
    holder = Holder.create(provost, "ci")
    with Piped(provost, "--name", "dev", "--check", "false", **holder.options) as client:
        client.output("true")
    assert "--http" in Web(provost, holder.token, "?name=dev").refusal("verify", checks=["true"])


@pytest.mark.parametrize("how", ["revoke", "stop"])
def test_a_person_can_stop_it_while_it_is_connected(provost, marker, how):
    holder = Holder.create(provost, "ci")
    with Piped(provost, **holder.options if how == "revoke" else {}) as client:
        client.output(f"sleep {marker} &")
        wait_for(lambda: sleepers(marker), "the process")
        if how == "revoke":
            provost.output("token", "revoke", holder.token_id)
        else:
            provost.output("tenant", "stop", "default")
        assert not sleepers(marker)
        reply = client.ask("tools/call", name="run_command", arguments={"command": "true"})
        assert ("revoked" if how == "revoke" else "stopped") in json.dumps(reply)
        assert "error" in reply or reply["result"]["isError"]


def test_the_expiry_of_another_agents_token_leaves_its_work_alone(provost, marker):
    with Piped(provost) as client:
        running = client.run(f"sleep {marker}", wait_seconds=0)
        wait_for(lambda: sleepers(marker), "the command")
        token = provost.json("token", "delegate", "--agent", "brief", "--ttl", "2s")["token"]
        provost.sh("sleep 600", env={"PROVOST_TOKEN": token})
        assert provost.operation(running["operation_id"])["state"] == "running"
