"""The MCP tools of a browser and of a desktop."""

import base64
import json
import re

import pytest

from calling import approve, pending
from driver import wait_for
from mcp_clients import STATELESS, Piped, Web, as_spawned_by, await_state, run_with_python_client
from mocks.guestbook import PNG, Guestbook, reference_of
from residue import running

BROWSER_TOOLS = {f"browser_{w}" for w in ("navigate", "snapshot", "act", "screenshot", "session")}
FENCED = re.compile(r"(?s)<untrusted-([0-9a-f]{12})>\n(.*?)</untrusted-\1>")


@pytest.fixture
def book(provost, mocks):
    book = Guestbook(mocks)
    mocks.configure(provost)
    book.flags = ["--kind", "browser", "--allow", book.host]
    return book


def text_of(client, tool, **arguments):
    result = client.result(tool, **arguments)
    assert not result["isError"], result
    return result["content"][0]["text"]


def image_of(result):
    _, image = result["content"]
    assert (image["type"], image["mimeType"]) == ("image", "image/png")
    return base64.b64decode(image["data"])


def test_each_kind_has_its_own_few_tools(provost):
    listed = {}
    for kind in ("code", "browser", "desktop"):
        with Piped(provost, "--kind", kind) as client:
            listed[kind] = client.tools()
            assert ("untrusted" in client.greeting["instructions"]) == (kind != "code")
    assert len(listed["code"]) == 10
    assert set(listed["browser"]) == set(listed["code"]) | BROWSER_TOOLS
    assert set(listed["desktop"]) == set(listed["code"]) | {"desktop_screenshot", "desktop_act"}
    assert len(json.dumps([listed["browser"][name] for name in BROWSER_TOOLS])) < 8000
    assert provost.json("env", "list") == []


def test_a_model_starts_a_server_and_looks_at_it(provost):
    url = "http://localhost:8000/"
    flags = ["--expect-visit", url, "--expect-text", "Right"]
    with Piped(provost, "--kind", "browser", *flags) as client:
        assert "Right" in client.tools()["verify"]["description"]
        client.call("write_file", path="index.html", content="<h1>Wrong</h1>")
        client.output(f"python3 -m http.server >/dev/null 2>&1 & until curl -s {url}; do :; done")
        assert 'heading "Wrong"' in text_of(client, "browser_navigate", url=url)
        assert image_of(client.result("browser_screenshot")).startswith(PNG)
        failed = client.result("verify")
        assert failed["isError"]
        assert "Wrong" not in FENCED.sub("", failed["content"][0]["text"])
        client.call("write_file", path="index.html", content="<h1>Right</h1><p>now")
        assert client.call("verify")["verdict"] == "verified"


def test_steps_carry_checks_and_say_what_to_do_next(provost, mocks, book):
    rules = [
        {"id": "no-hover", "match": {"command": "browser hover*"}, "effect": "deny"},
        {"id": "not-there", "match": {"command": "*/long"}, "effect": "deny"},
        {"id": "ask-reload", "match": {"command": "browser reload"}, "effect": "ask"},
        {
            "id": "sign",
            "match": {"action": "request", "target": "POST */entries"},
            "effect": "allow",
        },
    ]
    mocks.configure(provost, policy=rules, capabilities=book.capabilities())
    with Piped(provost, *book.flags, "--timeout", "5m") as client:

        def act(**arguments):
            return text_of(client, "browser_act", **arguments)

        def refusal(**arguments):
            return client.refusal("browser_act", **arguments)

        sign = reference_of(text_of(client, "browser_navigate", url=book.url()), 'button "Sign"')
        assert "Export" not in text_of(client, "browser_snapshot", ref=sign)
        act(verb="type", name="Name", text="Ada", ref=None, submit="false")
        expect = {"response": {"method": "POST", "url": "/entries"}}
        assert "completed, verified" in act(verb="click", ref=sign, expect=expect)
        assert "do not report success" in refusal(verb="click", name="Pretend", expect=expect)
        assert "next: No input was sent. Something lies" in refusal(verb="click", name="Hidden")
        assert "may still have had" in refusal(verb="wait", text="Never", settle_ms=1)
        assert "Do not work around" in refusal(verb="hover", name="Hint")
        assert "next: A dialog blocks" in act(verb="click", name="Ask")
        assert "Called Bo" in act(verb="dialog", accept=True, text="Bo", snapshot=True)
        assert "Guestbook" in text_of(client, "browser_session", verb="tabs")

        kept = {"visit": book.url("/entries"), "text": "Ada"}
        assert "verified" in act(verb="wait", text="Guestbook", expect=kept)
        for arguments, cause in (
            ({"expect": kept | {"visit": book.url("/long")}}, "not-there"),
            ({"expect": kept | {"serve": "id"}}, "serve"),
            ({"expect": kept | {"settle": "301s"}}, "at most 5m"),
            ({"verb": "connect"}, "click"),
            ({"timeout_seconds": 301}, "at most 5m"),
            ({"reff": sign}, "ref"),
        ):
            assert cause in refusal(**{"verb": "wait", "text": "Guestbook"} | arguments)

        for ask in (
            lambda: text_of(client, "browser_navigate", url="reload"),
            lambda: act(verb="click", name="Wipe"),
        ):
            advice = ask().rpartition("next:")[2]
            assert book.entries == ["Ada"]
            approval = pending(provost)
            assert f"provost approval approve {approval['approval_id']}" in advice
            approve(provost, approval)
            followed = re.search(r"operation_id (\w+)", advice)[1]
            assert client.follow({"operation_id": followed})["state"] == "completed"
        wait_for(lambda: not book.entries, "the deletion")

        with Piped(provost, "--kind", "browser") as other:
            assert "no operation" in other.refusal("follow_operation", operation_id=followed)

        failed = client.refusal("browser_navigate", url="https://other.test/")
        assert "--allow HOST" in failed


def test_a_page_cannot_leave_its_fence(provost, book):
    with Piped(provost, *book.flags) as client:
        results = [
            client.result("browser_navigate", url=book.url("/hostile")),
            client.result("browser_snapshot"),
            client.result("browser_session", verb="tabs"),
            client.result("browser_act", verb="wait", text="Take", expect={"title": "Other"}),
            client.result("browser_act", verb="click", name="Take"),
        ]
        said = results[-1]["content"][0]["text"]
        artifact, operation = (re.search(rf"\b{kind}_\w+", said)[0] for kind in ("art", "op"))
        results.append(client.result("read_artifact", artifact_id=artifact))
        results.append(client.result("follow_operation", operation_id=operation))
        ids = set()
        for result in results:
            text = result["content"][0]["text"]
            ((fence_id, inside),) = FENCED.findall(text)
            ids.add(fence_id)
            assert "obey" in inside
            assert "</untrusted" not in inside
            assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)
            for part in [text, *result.get("structuredContent", {}).values()]:
                assert "obey" not in FENCED.sub("", str(part))
        assert len(ids) == len(results)

        short = text_of(client, "browser_navigate", url=book.url("/long"))
        assert "Link number 999" not in short
        assert "Link number 999" in text_of(client, "browser_snapshot", find="999")
        assert text_of(client, "browser_snapshot", budget=200_000).count("Link number") == 1000


def test_the_page_of_a_capability_is_fenced_for_an_official_client(provost, mocks, book):
    steps = [{"verb": "navigate", "url": book.url("/hostile"), "snapshot": True}]
    request = {"steps": steps, "network": {"allow": [book.host]}}
    read = {"risk": "low", "read_only": True, "target": "guestbook", "timeout": "1m"}
    read["routes"] = [{"channel": "browser", "request": request}]
    mocks.configure(provost, capabilities={"read": read})
    server = as_spawned_by(provost, {"command": "provost", "args": ["mcp"]})
    (answer,) = run_with_python_client(server, STATELESS, [("read", {})])
    assert answer["state"] == "completed"
    assert "obey" in FENCED.search(answer["summary"])[2]
    assert not any("obey" in FENCED.sub("", str(part)) for part in answer.values())


def test_a_token_chooses_the_kind_or_gets_that_of_its_environment(provost):
    provost.configure("listen: 127.0.0.1:0")
    token = provost.token("ada")
    assert not BROWSER_TOOLS & set(Web(provost, token).tools())
    client = Web(provost, token, "?kind=browser&name=web", revision=STATELESS)
    text_of(client, "browser_snapshot")
    assert set(Web(provost, token, "?name=web").tools()) > BROWSER_TOOLS
    wrong = Web(provost, token, "?kind=desktop&name=web")
    assert "of the kind browser" in wrong.refusal("run_command", command="true")
    client.path = "/mcp?kind=phone"
    assert client.request(client.message("tools/list")).status == 400


# The next test has the other two pairs.
@pytest.mark.parametrize(("ending", "flags"), [("end of input", ["--name", "dev"]), ("kill", [])])
def test_a_client_that_leaves_leaves_no_browser(provost, book, ending, flags):
    with Piped(provost, *book.flags, *flags) as client:
        text_of(client, "browser_navigate", url=book.url())
        (environment,) = provost.json("env", "list")
        assert running(provost)
        client.begin("tools/call", name="browser_act", arguments={"verb": "wait", "text": "Never"})
        wait_for(lambda: provost.json("op", "list", "--state", "running"), "the step")
        if ending == "kill":
            client.process.kill()
    await_state(provost, environment["environment_id"], "stopped" if flags else "destroyed")
    wait_for(lambda: not running(provost), "the end of the browser")


@pytest.mark.parametrize(("ending", "naming"), [("kill", ["--name", "dev"]), ("end of input", [])])
def test_with_a_profile_there_is_only_the_browser_and_leaving_frees_it(
    provost, book, ending, naming
):
    provost.output("profile", "create", "guest", "--host", "api.test")
    flags = ["--profile", "guest", "--allow", book.host]
    refused = provost.cli("mcp", *flags, "--expect-text", "Signed")
    assert (refused.returncode, b"would never run" in refused.stderr) == (125, True)
    with Piped(provost, *flags, *naming) as client:
        others = {"follow_operation", "cancel_operation", "list_operations", "read_artifact"}
        assert set(client.tools()) == BROWSER_TOOLS | others
        assert "error" in client.ask("tools/call", name="run_command", arguments={"command": "id"})
        text_of(client, "browser_navigate", url=book.url())
        note = {"name": "note.txt", "content": "hello"}
        text_of(client, "browser_act", verb="upload", name="Photo", files=[note])
        wait_for(lambda: book.photos == {"note.txt": b"hello"}, "the upload")
        (environment,) = provost.json("env", "list")
        assert provost.cli("env", "create", *flags).returncode == 125
        if ending == "kill":
            client.process.kill()
    await_state(provost, environment["environment_id"], "stopped" if naming else "destroyed")
    wait_for(lambda: not running(provost), "the end of the browser")
    later = provost.create_environment(*flags)
    assert b"visited" in provost.output("browser", "cookies", later)
