"""The official conformance suite, the earlier revisions, and bad messages."""

import json
import re
import time

import pytest

from driver import NODE
from mcp_clients import MODULES, ROOT, SESSIONS, STATELESS, Piped, Web
from mocks.shop import http_route
from mocks.web import Response

SUITE = MODULES / "@modelcontextprotocol/conformance/dist/index.js"

# The scenarios that do not apply, and why. Every other one must pass.
NOT_APPLICABLE = {
    "resources-.*|sep-2164-.*|prompts-.*|completion-.*|logging-.*|tools-call-with-logging": (
        "the server declares only tools"
    ),
    "tools-call-(sampling|elicitation)|elicitation-.*|input-required-.*": (
        "no tool asks the client anything: an approval must not come through the model's client"
    ),
    "tasks-.*|sep-2640-.*": "extensions that the server does not declare",
    "tools-call-(image|audio|embedded-resource|mixed-content)": (
        "they need a fixture that answers with such content, and a capability answers with its "
        "observation; images are tested with read_file and read_artifact"
    ),
    "json-schema-2020-12": "its fixture needs keywords that a capability's schema refuses",
    "http-custom-header-server-validation": "no tool has an x-mcp-header",
    "server-sse-polling": "the server never closes a stream early, so none has to be resumed",
}
# Checks within the scenarios that apply.
NOT_APPLICABLE_CHECKS = {
    "sep-2575-(server-rejects-undeclared-capability|missing-capability-http-400)": (
        "no tool needs a capability of the client"
    ),
    "sep-2549-(prompts|resources)-.*": "the server declares only tools",
}


def is_among(name, patterns):
    return any(re.fullmatch(pattern, name) for pattern in patterns)


@pytest.mark.needs_node
@pytest.mark.parametrize("revision", [STATELESS, SESSIONS])
def test_the_conformance_suite_passes_where_it_applies(provost, mocks, revision):
    def respond(request):
        if request.target == "/test_tool_with_progress":
            time.sleep(2.5)  # It is to last for three reports.
        if request.target == "/test_trigger_tool_change":
            configure(f"added_{time.monotonic_ns()}")
        return Response(b"done", 400 if request.target == "/test_error_handling" else 200)

    def configure(*more):
        fixtures = ["simple_text", "error_handling", "tool_with_progress", "trigger_tool_change"]
        fixtures += ["streaming_elicitation", "logging_tool"]
        capabilities = {
            name: {"risk": "low", "routes": [http_route("GET", server.url(f"/{name}"))]}
            for name in [*(f"test_{fixture}" for fixture in fixtures), *more]
        }
        mocks.configure(provost, listen="127.0.0.1:0", capabilities=capabilities)

    server = mocks.http(respond)
    configure()
    listed = provost.host([NODE, SUITE, "list", "--server"]).stdout.decode()
    scenarios = [
        name
        for name, revisions in re.findall(r"- (\S+) \[(.*)\]", listed)
        if revision in revisions and not is_among(name, NOT_APPLICABLE)
    ]
    assert len(scenarios) == 9, listed
    url = provost.start_daemon()["url"]
    proxy = [NODE, ROOT / "tests/e2e/mcp_proxy.cjs", url, provost.token("ci")]
    with provost.spawn(proxy) as process:
        try:
            target = process.stdout.readline().decode().strip() + "/mcp"
            for scenario in scenarios:
                folder = provost.make_folder(scenario)
                flags = ["--url", target, "--spec-version", revision, "--scenario", scenario]
                done = provost.host([NODE, SUITE, "server", *flags, "--output-dir", folder])
                (report,) = folder.rglob("checks.json")
                checks = json.loads(report.read_text())
                assert "SUCCESS" in [check["status"] for check in checks], done.stdout
                assert [
                    (check["id"], check.get("errorMessage"))
                    for check in checks
                    if check["status"] in {"FAILURE", "WARNING"}
                    and not is_among(check["id"], NOT_APPLICABLE_CHECKS)
                ] == [], scenario
        finally:
            process.kill()


def test_each_earlier_revision_is_agreed_on_and_only_the_old_ones_have_batches(provost):
    provost.configure("listen: 127.0.0.1:0")
    token = provost.token("ci")
    for revision in "2024-11-05", "2025-03-26", "2025-06-18", "1999-01-01":
        with Piped(provost, revision=revision) as piped:
            agreed = piped.greeting["protocolVersion"]
            assert agreed == (SESSIONS if revision.startswith("1999") else revision)
            web = Web(provost, token, revision=agreed)
            batch = [
                piped.message("tools/call", name="run_command", arguments={"command": "echo hi"}),
                {"jsonrpc": "2.0", "method": "notifications/roots/list_changed"},
                piped.message("ping"),
            ]
            piped.send(batch)
            body = web.request(batch).body.strip().rpartition(b"\ndata: ")[2]
            for reply in piped.receive(lambda _: True), json.loads(body):
                if agreed > "2025-03-26":
                    assert reply["error"]["code"] == -32600
                else:
                    assert [one["id"] for one in reply] == [batch[0]["id"], batch[2]["id"]]
                    assert "hi" in reply[0]["result"]["content"][0]["text"]


def test_a_bad_message_gets_an_error_and_the_connection_goes_on(provost):
    with Piped(provost) as client:
        for line, code in (
            (b"{", -32700),
            (b'"\xff"', -32700),
            (b"[" * 100_000, -32700),
            (b'{"jsonrpc": "2.0", "id": 1, "id": 2, "method": "ping"}', -32700),
            (b"7", -32600),
            (b'{"jsonrpc": "2.0", "id": {}, "method": "ping"}', -32600),
            (b'"' + b"x" * (17 << 20) + b'"', -32600),
        ):
            client.send(line)
            assert client.reply_to(None)["error"]["code"] == code, line[:40]
        assert client.ask("resources/list")["error"]["code"] == -32601
        assert client.ask("tools/call", name=7)["error"]["code"] == -32602
        assert client.ask("tools/list", cursor="x")["error"]["code"] == -32602
        assert client.ask("tools/call", name="run_command", arguments=[])["result"]["isError"]
        assert "NUL" in client.refusal("run_command", command="a\0b")
        assert "600" in client.refusal("run_command", command="true", wait_seconds=601)
        assert "32" in client.refusal("verify", checks=["true"] * 40)
        assert "../x" in client.refusal("run_command", command="true", artifacts=["../x"])
        client.call("write_file", path="big", content="x" * (8 << 20))
        assert client.output("wc -c <big") == f"{8 << 20}\n"


def test_a_script_can_pipe_its_requests_in(provost):
    done = provost.cli("mcp", input=b'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}')
    assert (done.returncode, json.loads(done.stdout)["id"]) == (0, 1)


def test_bad_flags_are_refused_at_the_start(provost):
    for flags, cause in (
        (["--write"], "provost apply"),
        (["--workspace", "absent"], "absent"),
        (["--check-setup", "true"], "--check"),
        (["--name", "env_1"], "--name"),
        (["--http"], "listen"),
        (["--label", "mcp=other"], "label"),
    ):
        done = provost.cli("mcp", *flags)
        assert (done.returncode, done.stdout) == (125, b"")
        assert cause in done.stderr.decode()


def test_http_needs_a_token_its_own_session_and_no_foreign_page(provost):
    provost.configure("listen: 127.0.0.1:0")
    web = Web(provost, provost.token("ci"))

    def status(method="POST", **headers):
        return web.request(web.message("ping"), method, **headers).status

    assert status() == status(Origin="http://localhost:6274") == 200
    assert status(Authorization="") == status(Authorization="Bearer made-up") == 401
    assert status(Origin="http://evil.test") == status(Origin="null") == 403
    assert status(Host="evil.test") == 403
    other = f"Bearer {provost.token('other')}"
    assert status(Authorization=other) == status("DELETE", Authorization=other) == 404
    assert status(**{"MCP-Protocol-Version": "1999-01-01"}) == 400
    assert status("PUT") == 405
    assert web.request(b"{").json["error"]["code"] == -32700
    assert status() == 200
    del web.headers["Mcp-Session-Id"]
    assert status() == 400


def test_a_plain_token_works_in_the_environment_that_its_url_names(provost):
    provost.configure("listen: 127.0.0.1:0")
    token = provost.token("ci")
    provost.create_environment("--name", "dev", "--env", "MINE=1", env={"PROVOST_TOKEN": token})
    assert Web(provost, token, "?name=dev", STATELESS).output("echo $MINE") == "1\n"
    assert Web(provost, token, revision=STATELESS).output("echo $MINE; touch kept") == "\n"
    assert Web(provost, token).output("ls") == "kept\n"
    stranger = provost.token("other")
    assert Web(provost, stranger).output("ls") == ""
    assert "taken" in Web(provost, stranger, "?name=dev").refusal("list_files")
