"""The MCP channel, through `provost call`, against servers made with the official SDKs."""

import json

import pytest

from mocks.mcp import STYLES, McpServer
from mocks.shop import answer
from routes import call, capability, deliveries, problem, store_secret


@pytest.fixture
def server(provost, mocks):
    started = McpServer(mocks)
    store_secret(provost, "TOKEN", started.token, f"api.test:{started.port}", "--plain-http")
    return started


def declare(provost, mocks, url, tools, **more):
    request = {"url": url, "arguments": {"sku": "{sku}"}, "secret": "TOKEN"}
    capabilities = {
        tool: capability("mcp", request | {"tool": tool}, ["sku"], **more) for tool in tools
    }
    mocks.configure(provost, capabilities=capabilities)


@pytest.mark.parametrize("style", STYLES)
def test_a_tool_is_called_once_in_either_revision(provost, mocks, server, style):
    declare(provost, mocks, server.url(style), ["order", "describe", "break", "drop"])
    sku = ' größe", "admin": true\r\nX-Injected: 1'
    ordered = call(provost, "order", sku=sku)
    assert json.loads(ordered["text"]) == {"sku": sku, "price": 1.5}
    assert (ordered["channel"], ordered["environment_id"]) == ("mcp", None)
    assert server.token not in json.dumps(ordered)
    assert call(provost, "describe", sku="a")["text"] == "about a"

    broken = call(provost, "break", sku="a")
    assert (deliveries(broken), broken["applied"]) == (["failed"], None)
    assert "out of stock" in problem(broken)
    assert len(server.noted("session")) == (3 if style.startswith("session") else 0)

    dropped = call(provost, "drop", sku="a")
    assert (dropped["state"], deliveries(dropped)) == ("needs_human", ["unknown"])
    assert [each["tool"] for each in server.noted("tool")] == ["order", "describe", "break", "drop"]


@pytest.mark.parametrize("style", STYLES)
def test_invalid_params_does_not_prove_that_the_tool_did_not_run(provost, mocks, server, style):
    declare(provost, mocks, server.url(style), ["sloppy"], business_key="{sku}")
    record = call(provost, "sloppy", sku="a")
    assert (deliveries(record), record["applied"]) == (["failed"], None)
    call(provost, "sloppy", sku="a")
    assert len(server.noted("tool")) == 1


def test_an_error_is_masked_before_it_is_cut(provost, mocks, canary):
    def respond(request):
        message = json.loads(request.body)
        if message["method"] != "tools/call":
            result = {"supportedVersions": ["2026-07-28"]}
            return answer({"id": message["id"], "result": result})
        said = message["params"]["arguments"]["sku"] + request.headers["authorization"] + "." * 99
        return answer({"id": message["id"], "error": {"code": -32603, "message": said}})

    echo = mocks.https(respond)
    declare(provost, mocks, echo.url("/mcp"), ["order"])
    store_secret(provost, "TOKEN", canary, echo.at())
    for padding in (1, 260, 270):
        record = call(provost, "order", sku="x" * padding)
        assert "Bearer [secret:TOKEN]" in problem(record)
        assert canary[:12] not in json.dumps(record)


def test_what_runs_no_tool_is_known_not_to_have_happened(provost, mocks, server):
    declare(provost, mocks, server.url("stateless-json"), ["order"])
    store_secret(provost, "TOKEN", "made-up-wrong", f"api.test:{server.port}", "--plain-http")
    turned_away = call(provost, "order", sku="a")
    assert (turned_away["state"], deliveries(turned_away)) == ("not_executed", ["not_sent"])
    assert "401" in problem(turned_away)
    assert server.noted("tool") == []


def test_a_tool_that_times_out_is_asked_about_and_not_called_again(provost, mocks, server):
    url = server.url("session-sse")
    status = {"url": url, "secret": "TOKEN", "arguments": {"sku": "{sku}"}}
    status |= {"tool": "describe", "applied": {"": "about a"}}
    declare(provost, mocks, url, ["hang"], timeout="2s", status=status)
    record = call(provost, "hang", sku="a")
    assert (record["state"], deliveries(record)) == ("completed", ["unknown"])
    assert [each["tool"] for each in server.noted("tool")] == ["hang", "describe"]
