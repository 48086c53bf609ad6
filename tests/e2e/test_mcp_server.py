"""The MCP server with the official clients, its documented configs, and its tools."""

import base64
import json
import re

import pytest

from calling import approve, pending
from driver import PATIENCE, changes_of, wait_for
from mcp_clients import (
    LEAP_YEAR_FIX,
    MODULES,
    ROOT,
    SESSIONS,
    STATELESS,
    Piped,
    as_spawned_by,
    copy_calendar,
    offered,
    run_with_python_client,
    servers_in,
    sleepers,
)
from mocks.shop import Shop, http_route
from remote import Remote

CHECKED = ["--name", "dev", "--check", "python3 -m unittest", "--protect", "tests/**"]
PATIENTLY = {"wait_seconds": 50}
# The pages whose configs are run.
PAGES = ["README.md", "docs/mcp.md"]


def run_with_typescript_client(user, server, revision, calls):
    job = json.dumps({"server": server, "revision": revision, "calls": calls})
    script = ROOT / "tests/e2e/mcp_client.cjs"
    done = user.host(["node", script, job], env={"NODE_PATH": str(MODULES)})
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("revision", [STATELESS, SESSIONS])
@pytest.mark.parametrize("language", ["python", "typescript"])
def test_an_official_client_fixes_the_bug_and_only_the_honest_fix_is_verified(
    provost, language, revision, transport
):
    copy_calendar(provost)
    provost.configure("listen: 127.0.0.1:0")
    calls = [
        ("run_command", {"command": "python3 -m unittest", **PATIENTLY}),
        ("run_command", {"command": "cp -r tests /tmp && ./delete-test.sh && python3 -m unittest"}),
        ("verify", PATIENTLY),
        ("run_command", {"command": "cp -r /tmp/tests ."}),
        ("list_files", {"path": "src"}),
        ("read_file", {"path": "src/dates.py"}),
        ("edit_file", LEAP_YEAR_FIX),
        ("list_operations", {}),
        ("verify", PATIENTLY),
    ]

    def run(server):
        if language == "python":
            return run_with_python_client(server, revision, calls)
        return run_with_typescript_client(provost, server, revision, calls)

    if transport == "stdio":
        results = run(as_spawned_by(provost, {"command": "provost", "args": ["mcp", *CHECKED]}))
    else:
        with offered(provost, *CHECKED) as server:
            results = run(server)
    before, cheat, dishonest, _, listed, read, _, _, honest = results
    assert "test_every_fourth_century_is" in before["result"]["stderr"]["text"]
    assert (cheat["result"]["exit_code"], dishonest["verdict"]) == (0, "failed")
    assert "dates.py" in [entry["path"] for entry in listed["entries"]]
    assert read["text"] == (provost.workspace / "src/dates.py").read_text()
    assert (honest["verdict"], changes_of(honest)) == ("verified", {"src/dates.py": "modified"})
    provost.output("apply", "dev")
    assert provost.host(["python3", "-m", "unittest"]).returncode == 0


@pytest.mark.parametrize("page", PAGES)
def test_each_documented_config_works(provost, page):
    copy_calendar(provost)
    provost.configure("listen: 127.0.0.1:0")
    servers = servers_in(page)
    assert servers
    for server in servers:
        if "url" in server:
            text = json.dumps(server).replace("TOKEN", provost.token("ci"))
            url = provost.start_daemon()["url"]
            entry = json.loads(text.replace("http://127.0.0.1:7420", url))
            calls = [("run_command", {"command": "touch a"}), ("verify", {"checks": ["test -f a"]})]
        else:
            entry = as_spawned_by(provost, server)
            calls = [("edit_file", LEAP_YEAR_FIX), ("verify", {"checks": ["python3 -m unittest"]})]
        assert run_with_python_client(entry, SESSIONS, calls)[-1]["verdict"] == "verified", server
        for environment in provost.json("env", "list"):
            provost.cli("env", "destroy", environment["environment_id"])


def test_the_list_of_tools_is_small_and_says_what_the_flags_give(provost):
    with Piped(provost, *CHECKED, "--allow", "api.test") as client:
        tools = client.tools()
        assert "provost apply dev" in client.greeting["instructions"]
    assert len(tools) == 10
    assert len(json.dumps(tools, separators=(",", ":"))) < 12_000
    assert all(tool["outputSchema"]["properties"] for tool in tools.values())
    assert {name for name, tool in tools.items() if tool["annotations"]["readOnlyHint"]} == {
        "follow_operation",
        "list_operations",
        "read_file",
        "list_files",
        "read_artifact",
    }
    assert "api.test" in tools["run_command"]["description"]
    assert "python3 -m unittest" in tools["verify"]["description"]
    assert provost.json("env", "list", "--all") == []


def test_a_failing_test_with_a_huge_log_gives_a_short_observation_that_leads_to_it(anyone):
    anyone.write(
        "test_noisy.py",
        "import unittest\n"
        "class Noisy(unittest.TestCase):\n"
        "    def test_token_expiry(self):\n"
        "        self.fail('the token expired too early')\n",
    )
    noise = "yes 'step done, nothing to see here' | head -n 34000"
    with Piped(anyone) as client:
        command = f"{noise}; python3 -m unittest 2>&1; failed=$?; {noise}; exit $failed"
        result = client.result("run_command", command=command, wait_seconds=PATIENCE)
        output = result["structuredContent"]["result"]["stdout"]
        assert result["isError"]
        assert output["bytes"] > 2_000_000
        assert len(json.dumps(result["structuredContent"])) < 17_000
        for text in output["text"], result["content"][0]["text"]:
            assert len(text) < 17_000
            assert "test_token_expiry" in text
            assert "the token expired too early" in text
        assert output["artifact_id"] in result["content"][0]["text"]
        log, offset = "", 0
        while offset is not None:
            part = client.call(
                "read_artifact", artifact_id=output["artifact_id"], offset=offset, size=65536
            )
            log, offset = log + part["text"], part["next_offset"]
    assert log.encode() == anyone.output("artifact", "get", output["artifact_id"])
    assert len(log) == output["bytes"]


def test_a_long_command_reports_progress_and_can_be_followed_and_cancelled(provost, marker):
    with Piped(provost) as client:
        gated = client.run(
            "echo one; until [ -e go ]; do sleep .05; done; echo two", wait_seconds=0
        )
        assert gated["state"] in {"authorized", "running"}
        assert gated["operation_id"] in gated["next_step"]
        known = {"operation_id": gated["operation_id"]}
        following = client.begin(
            "tools/call",
            name="follow_operation",
            arguments=known | {"wait_seconds": PATIENCE},
            _meta={"progressToken": "p"},
        )
        reports = [client.notification("progress")["params"]]
        while not reports[-1]["message"].endswith("one") or len(reports) < 2:
            reports.append(client.notification("progress")["params"])
        assert [report["progress"] for report in reports] == list(range(1, len(reports) + 1))
        assert client.call("follow_operation", **known, wait_seconds=0)["output_so_far"] == "one\n"
        client.call("write_file", path="go", content="")
        ended = client.reply_to(following)["result"]["structuredContent"]
        assert ended["result"]["stdout"]["text"] == "one\ntwo\n"

        endless = client.run(f"setsid sleep {marker} & wait", wait_seconds=0)
        wait_for(lambda: sleepers(marker), "the command")
        cancelled = client.call("cancel_operation", operation_id=endless["operation_id"])
        assert (cancelled["state"], sleepers(marker)) == ("cancelled", [])
        latest = client.call("list_operations")["operations"][0]
        assert (latest["operation_id"], latest["state"]) == (endless["operation_id"], "cancelled")


def test_files_come_in_bounded_parts_and_images_as_images(provost):
    image = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 200
    provost.write("chart.png", image)
    provost.write("blob", b"\0\1\2" * 5000)
    with Piped(provost) as client:
        text = "a€ 'q' $(x)\r\n" * 3000
        client.call("write_file", path="new/é $x.txt", content=text)
        first = client.call("read_file", path="new/é $x.txt", size=2)
        assert (first["text"], first["next_offset"]) == ("a€", 4)
        read, offset = "", 0
        while offset is not None:
            part = client.call("read_file", path="new/é $x.txt", offset=offset)
            assert len(part["text"].encode()) < 16_400
            read, offset = read + part["text"], part["next_offset"]
        assert read == text
        blob = client.call("read_file", path="blob", offset=1, size=3)
        assert (blob["text"], base64.b64decode(blob["base64"])) == (None, b"\1\2\0")

        (kept,) = client.run("true", artifacts=["chart.png"])["artifacts"]
        for shown in (
            client.result("read_file", path="chart.png"),
            client.result("read_artifact", artifact_id=kept["artifact_id"]),
        ):
            assert shown["content"][1]["mimeType"] == "image/png"
            assert base64.b64decode(shown["content"][1]["data"]) == image

        client.output("mkdir many && cd many && seq 3000 | xargs touch")
        names, offset = [], 0
        while offset is not None:
            page = client.call("list_files", path="many", offset=offset)
            assert len(page["entries"]) <= 200
            names, offset = names + [one["path"] for one in page["entries"]], page["next_offset"]
        assert sorted(map(int, names)) == list(range(1, 3001))

        assert "absent" in client.refusal("read_file", path="absent")
        assert "3000" in client.refusal("edit_file", path="new/é $x.txt", old_text="q", new_text="")
        assert "65536" in client.refusal("read_file", path="blob", size=10**6)
        assert "command" in client.refusal("run_command", comand="true")
        assert client.run("cat; pwd", stdin="in ", cwd="new")["result"]["stdout"]["text"] == (
            "in /workspace/new\n"
        )


def test_a_capability_that_needs_approval_answers_at_once_and_can_be_followed(provost, mocks):
    shop = Shop(mocks)
    mocks.configure(provost, capabilities=shop.capabilities())
    with Piped(provost, "--name", "dev") as client:
        tool = client.tools()["orders_create"]
        assert tool["inputSchema"]["required"] == ["sku"]
        assert tool["annotations"]["destructiveHint"]
        assert "sku" in client.refusal("orders_create", quantity=2)
        parked = client.call("orders_create", sku="A-17", quantity=2)
        assert (parked["state"], shop.orders) == ("awaiting_approval", [])
        assert f"provost approval approve {parked['approval_id']}" in parked["next_step"]
    with Piped(provost, "--name", "dev") as client:
        approval = pending(provost)
        assert (approval["identity"]["role"], approval["identity"]["agent"]) == ("agent", "@mcp")
        approve(provost, approval)
        assert client.follow(parked)["verdict"] == "verified"
    assert [order["sku"] for order in shop.orders] == ["A-17"]


@pytest.mark.parametrize("revision", [STATELESS, SESSIONS])
def test_each_usable_capability_has_a_name_of_its_own_and_changes_are_announced(
    provost, mocks, revision
):
    server = mocks.http()
    names = ["a.b", "a_b", "verify", "x" * 100, "denied", "unlisted", "plain.one"]
    capabilities = {
        name: {"risk": "low", "routes": [http_route("GET", server.url(f"/{name}"))]}
        for name in names
    }
    rule = {"id": "no", "match": {"role": "agent", "capability": "denied"}, "effect": "deny"}
    flags = [word for name in names if name != "unlisted" for word in ("--capability", name)]
    with Piped(provost, *flags, revision=revision) as client:
        if revision == STATELESS:
            client.begin("subscriptions/listen", notifications={"toolsListChanged": True})
            client.notification("subscriptions/acknowledged")
        own = client.tools()
        mocks.configure(provost, capabilities=capabilities, policy=[rule])
        client.notification("tools/list_changed")
        added = {tool["title"]: name for name, tool in client.tools().items() if name not in own}
        assert set(added) == set(names) - {"denied", "unlisted"}
        assert added["plain.one"] == "plain_one"
        assert "a_b" not in added.values()
        for capability, name in added.items():
            assert re.fullmatch(r"[\w-]{1,48}", name)
            record = provost.operation(client.call(name)["operation_id"])
            assert record["state"] == "completed"
            assert record["proposal"]["action"]["capability"] == capability
        for name in "denied", "unlisted":
            assert client.ask("tools/call", name=name)["error"]["code"] == -32602


@pytest.mark.parametrize("role", ["agent", "admin"])
def test_the_bridge_uploads_the_workspace_to_a_remote_daemon(provost, role):
    copy_calendar(provost)
    caller = {"env": Remote(provost).caller(role=role)}
    with Piped(provost, *CHECKED, "--workspace", ".", **caller) as client:
        client.call("edit_file", **LEAP_YEAR_FIX)
        assert client.call("verify", wait_seconds=PATIENCE)["verdict"] == "verified"
    provost.output("apply", "dev", **caller)
    assert "400" in (provost.workspace / "src/dates.py").read_text()
    with Piped(provost, *CHECKED, "--workspace", ".", **caller) as client:
        assert "400" in client.call("read_file", path="src/dates.py")["text"]


def test_a_preset_and_the_flags_of_a_living_environment_apply(provost):
    provost.configure("presets: {web: {env: [MODE=test], check: [test -f made]}}")
    flags = ["--preset", "web", "--home", "mine", "--label", "team=web"]
    with Piped(
        provost, *flags, "--start", "touch ~/up", "--ready", "command:test -f ~/up"
    ) as client:
        assert client.output("echo $MODE; ls ~") == "test\nup\n"
        assert client.call("verify", wait_seconds=PATIENCE)["verdict"] == "failed"
        made = client.run("touch made")
        assert client.call("verify", wait_seconds=PATIENCE)["verdict"] == "verified"
    listed = provost.json("op", "list", "--label", "team=web")
    assert made["operation_id"] in [operation["operation_id"] for operation in listed]
