"""What models and their clients really send is understood, and no result misleads a model."""

import json
import urllib.request

from calling import ALLOW_ORDERS, approve, pending
from driver import PATIENCE, wait_for
from mcp_clients import Piped, Web, sleepers
from mocks.images import busybox_image
from mocks.shop import Shop


def test_arguments_and_lines_may_be_spelled_loosely(provost):
    with Piped(provost) as client:
        left_out = dict.fromkeys(["cwd", "stdin", "artifacts", "timeout_seconds"])
        assert client.run("echo aXa >f", **left_out, wait_seconds="100")["state"] == "completed"
        client.call("edit_file", path="f", old_text="a", new_text="1", all="true")
        assert client.call("read_file", path="f", offset="1", size=2.0)["text"] == "X1"
        assert client.call("verify", checks='["test -f f"]')["verdict"] == "verified"
        assert "size" in client.refusal("read_file", path="f", size="two")
        assert "content" in client.refusal("write_file", path="f", content=None)
        assert "network" in client.refusal("run_command", command="true", network=None)
        params = {"name": "list_files", "arguments": None, "_meta": {"vendor/trace": 1}}
        message = {"jsonrpc": "2.0", "id": "a-1", "method": "tools/call", "params": params}
        client.send(b"\xef\xbb\xbf" + json.dumps(message).encode() + b"\r")
        assert client.reply_to("a-1")["result"]["content"][0]["text"] == "f\n"


def test_a_verdict_says_how_little_it_shows(provost):
    def verify(client, *checks):
        observed = client.call("verify", checks=checks, wait_seconds=PATIENCE)
        return f"{observed['verdict']}: {observed['next_step']}"

    with Piped(provost) as client:
        assert verify(client).startswith("unverified: The patch is saved, but no check ran")
    with Piped(provost, "--protect", "tests/**") as client:
        assert verify(client).startswith("verified: This shows only that the right paths")
        assert verify(client, "true").startswith("verified: Only your own checks")
    with Piped(provost, "--check", "true") as client:
        assert verify(client) == "verified: None"
        assert verify(client, "curl -s http://api.test").startswith("failed: The goal is not met")


def test_the_models_own_checks_have_the_time_limit_and_the_rules_of_its_commands(provost, marker):
    provost.configure(
        "policy:\n"
        "  - {id: no-uname, match: {command: 'uname*'}, effect: deny}\n"
        "  - {id: review, match: {command: 'touch*'}, effect: ask}\n"
    )
    with Piped(provost, "--timeout", "2s") as client:
        assert "no-uname" in client.refusal("verify", checks=["uname"])
        assert "review" in client.refusal("verify", checks=["true", "touch a"])
        late = client.call("verify", checks=[f"sleep {marker}"], wait_seconds=PATIENCE)
        assert late["state"] == "completed"
        assert late["verdict"] != "verified"
        assert sleepers(marker) == []


def test_a_command_that_a_person_cancels_is_an_error(provost, marker):
    with Piped(provost) as client:
        known = {"operation_id": client.run(f"sleep {marker}", wait_seconds=0)["operation_id"]}
        wait_for(lambda: sleepers(marker), "the command")
        provost.cli("op", "cancel", known["operation_id"])
        assert "ask the user" in client.refusal("follow_operation", **known)
        assert not client.result("cancel_operation", **known)["isError"]


def test_a_masked_secret_does_not_make_a_file_look_shorter(provost, canary):
    provost.output("secret", "set", "K", "--host", "api.test", input=canary.encode())
    rest = "".join(f"line {number}\n" for number in range(3000))
    provost.write("long", f"{canary}\n{rest}")
    provost.write("short", canary)
    with Piped(provost) as client:
        read, offset = "", 0
        while offset is not None:
            part = client.call("read_file", path="long", offset=offset)
            read, offset = read + part["text"], part["next_offset"]
        assert read == f"[secret:K]\n{rest}"
        short = client.call("read_file", path="short")
        assert (short["text"], short["next_offset"]) == ("[secret:K]", None)
        assert "write that text back" in short["warnings"][-1]


def test_a_request_that_is_held_at_the_gateway_is_told_to_the_model(provost, mocks):
    shop = Shop(mocks)
    mocks.configure(provost, capabilities=shop.capabilities())
    with Piped(provost, "--allow", shop.at) as client:
        held = client.run(f"""curl -sf {shop.url}/orders --json '{{"sku": "A"}}'""")
        approval = pending(provost)
        assert (held["state"], shop.orders) == ("running", [])
        assert f"provost approval approve {approval['approval_id']}" in held["next_step"]
        approve(provost, approval)
        assert client.follow(held)["result"]["exit_code"] == 0
    assert [order["sku"] for order in shop.orders] == ["A"]


def test_a_call_that_its_checks_do_not_confirm_is_not_to_be_repeated(provost, mocks):
    shop = Shop(mocks)
    check = {"type": "http", "url": shop.url + "/orders?ref={operation_id}", "json": {"/count": 2}}
    mocks.configure(provost, capabilities=shop.capabilities(checks=[check]), policy=[ALLOW_ORDERS])
    with Piped(provost) as client:
        assert "do not repeat it" in client.refusal("orders_create", sku="A")
    assert len(shop.orders) == 1


def test_an_image_from_a_host_path_and_a_published_port(provost):
    image = busybox_image().write(provost.folder / "image")
    for _ in "made", "resumed":
        with Piped(provost, "--name", "dev", "--image", image, "--publish", "8000") as client:
            client.output("echo served >page && busybox httpd -p 8000")
            (port,) = provost.environment("dev")["ports"]
            with urllib.request.urlopen(f"http://127.0.0.1:{port['host_port']}/page") as reply:
                assert reply.read() == b"served\n"


def test_the_limits_on_requests_and_on_sessions(provost, marker):
    provost.configure("listen: 127.0.0.1:0")
    with Piped(provost) as client:
        known = {"operation_id": client.run(f"sleep {marker}", wait_seconds=0)["operation_id"]}
        follow = {"name": "follow_operation", "arguments": known | {"wait_seconds": 600}}
        requests = [client.begin("tools/call", **follow) for _ in range(65)]
        assert "64 requests" in client.reply_to(requests[-1])["error"]["message"]
        for request_id in requests:
            client.tell("notifications/cancelled", requestId=request_id)
        wait_for(lambda: "result" in client.ask("ping"), "room")
        assert client.call("follow_operation", **known, wait_seconds=0)["state"] != "cancelled"

    token = provost.token("ci")
    oldest, next_oldest, latest = (Web(provost, token) for _ in range(3))
    for _ in range(254):
        latest.greet()
    statuses = [web.request(web.message("ping")).status for web in (oldest, next_oldest, latest)]
    assert statuses == [404, 200, 200]
