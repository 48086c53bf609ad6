"""Risk follows the action: what a sandbox sends to a capability's host meets the same policy."""

import json
import shlex

import pytest

from calling import ALLOW_ORDERS, approve, as_holder, op, pending, vote
from driver import wait_for
from mocks.shop import Shop, answer, http_route


@pytest.fixture
def shop(provost, mocks):
    shop = Shop(mocks, tls=True)
    mocks.configure(provost, capabilities=shop.capabilities())
    return shop


def curl(url, *flags):
    return shlex.join(["curl", "-sS", "--path-as-is", "-w", " %{http_code}", *flags, url])


def placing(shop, sku="A"):
    return curl(shop.url + "/orders", "--json", json.dumps({"sku": sku}))


def start(provost, shop, script, *flags, **options):
    return provost.start("run", "--allow", shop.at, *flags, "--", "sh", "-c", script, **options)


def status_of(process):
    return process.communicate()[0].decode().split()[-1]


def test_curl_places_an_order_only_after_approval(provost, mocks, shop):
    grant = {
        "id": "bot",
        "match": {"user": "bot"},
        "effect": "allow",
        "grant": {"allow": [shop.at]},
    }
    mocks.configure(provost, capabilities=shop.capabilities(), policy=[grant])
    script = f"{curl(shop.url + '/orders')}; {placing(shop)}"
    running = start(provost, shop, script, **as_holder(provost.token("bot")))
    approval = pending(provost)
    assert (approval["target"], approval["identity"]["user"]) == ("shop/orders/A", "bot")
    assert '{"sku": "A"}' in provost.output("approval", "show", approval["approval_id"]).decode()
    assert shop.server.targets == ["/orders"] and shop.posts == []
    approve(provost, approval)
    assert running.communicate()[0].decode().endswith(json.dumps(shop.orders[0]) + " 201")
    held = op(provost, "show", approval)
    assert (held["state"], held["applied"], len(shop.posts)) == ("completed", True, 1)
    sender = provost.operation(held["proposal"]["action"]["request"]["sent_by"])
    assert held["ticket"] and held["run_id"] == sender["run_id"]


@pytest.mark.parametrize("living", [False, True])
def test_curl_cannot_delete_an_order_that_is_denied(provost, shop, living):
    made = shop.commit({"sku": "A"}, None)
    script = curl(f"{shop.url}/orders/{made['id']}", "-X", "DELETE")
    if living:
        environment = provost.create_environment("--allow", shop.at)
        running = provost.start("exec", environment, "--", "sh", "-c", script)
    else:
        running = start(provost, shop, script)
    vote(provost, "deny", pending(provost))
    assert status_of(running) == "403" and shop.orders == [made]


def test_a_request_is_not_sent_once_its_client_has_left(provost, shop):
    script = f"{placing(shop)} & read line; kill $!; read line"
    with start(provost, shop, script, stdin=-1) as running:
        approval = pending(provost)
        running.stdin.write(b"\n")
        running.stdin.flush()
        assert op(provost, "wait", approval)["state"] == "cancelled"
        assert vote(provost, "approve", approval).returncode == 125
    assert shop.posts == []


def test_a_held_request_does_not_outlive_the_daemon(provost, shop):
    with start(provost, shop, placing(shop)):
        approval = pending(provost)
        provost.kill_daemon()
    assert vote(provost, "approve", approval).returncode == 125
    assert op(provost, "wait", approval)["state"] == "not_executed" and shop.posts == []


def test_a_held_request_is_never_sent_again(provost, mocks, shop):
    keyed = shop.capabilities(idempotency={"header": "Idempotency-Key", "ttl": "1h"})
    mocks.configure(provost, capabilities=keyed, policy=[ALLOW_ORDERS])
    shop.faults["A"] = ["lose"]
    assert status_of(start(provost, shop, placing(shop))) == "502"
    assert len(provost.json("op", "list", "--state", "needs_human")) == len(shop.posts) == 1


def test_two_identical_requests_share_an_approval_and_one_is_sent(provost, shop):
    running = start(provost, shop, f"{placing(shop)} & {placing(shop)}; wait")
    wait_for(lambda: pending(provost)["joined"], "the second request")
    approve(provost, pending(provost))
    printed = running.communicate()[0].decode()
    assert " 409" in printed and " 201" in printed and len(shop.posts) == 1


def test_a_rule_for_some_targets_covers_only_what_is_exactly_its_request(provost, mocks, shop):
    cheap = {"id": "cheap", "match": {"target": "shop/orders/cheap-*"}, "effect": "allow"}
    mocks.configure(provost, capabilities=shop.capabilities(), policy=[cheap, ALLOW_ORDERS])
    assert status_of(start(provost, shop, placing(shop, "cheap-1"))) == "201"
    orders = shop.url + "/orders"
    body = '{"sku": "cheap-2"}'
    for script in [
        curl(orders, "--json", '{"sku": "cheap-2", "sku": "dear"}'),
        curl(orders, "--json", '{"sku": "cheap-2", "price": 0}'),
        curl(orders, "--json", '{"sku": "cheap-2", "quantity": -1}'),
        curl(orders, "--data", body),
        curl(orders + "?sku=dear", "--json", body),
        curl(orders, "--json", body, "-H", "X-Account: other"),
        curl(shop.url + "/x/../ORDERS/", "--json", body),
        curl(orders, "-X", "GET", "--json", body),
        curl(orders + "?_method=POST"),
    ]:
        running = start(provost, shop, script)
        approval = pending(provost)
        assert approval["decision"]["rule_id"] == "builtin.inexact-request", script
        vote(provost, "deny", approval)
        assert status_of(running) == "403"
    assert len(shop.server.requests) == 1


def test_other_writes_and_protocols_to_the_host_are_not_let_through(provost, mocks, shop):
    cart = curl(shop.url + "/cart", "-X", "PUT", "--data", "x")
    blocked = provost.observe(cart, "--allow", shop.at)
    assert {item["rule"] for item in blocked["blocked"]} == {"builtin.guarded-host"}
    opaque = f"import socket; s = socket.create_connection(('api.test', {shop.server.port}))"
    opaque += "; s.send(bytes(64)); s.recv(1)"
    raw = provost.observe(shlex.join(["python3", "-c", opaque]), "--allow", shop.at)
    assert raw["exit"] != 0 and raw["blocked"][0]["rule"] == "builtin.guarded-host"
    assert shop.server.requests == []

    carts = {
        "id": "carts",
        "match": {"action": "request", "target": f"PUT {shop.at}/cart*"},
        "effect": "allow",
    }
    mocks.configure(provost, capabilities=shop.capabilities(), policy=[carts])
    assert status_of(start(provost, shop, cart)) == "404"
    assert status_of(start(provost, shop, curl(shop.url + "/cart/../admin", "-X", "PUT"))) == "403"
    assert shop.server.targets == ["/cart"]


@pytest.mark.parametrize("alias", ["other.test", "host.provost.internal"])
def test_another_name_for_the_server_is_guarded_too(provost, mocks, alias):
    shop = Shop(mocks)
    neighbour = mocks.http()
    mocks.configure(provost, capabilities=shop.capabilities())
    allowed = ["--allow", shop.server.at(alias), "--allow", neighbour.at(alias)]
    script = curl(neighbour.url("/", alias), "--data", "x")
    script += "; " + curl(shop.server.url("/orders", alias), "--json", "{}")
    running = start(provost, shop, script, *allowed)
    vote(provost, "deny", pending(provost))
    assert status_of(running) == "403" and shop.posts == [] and len(neighbour.requests) == 1


def test_a_kept_connection_with_a_secret_and_a_streamed_body(provost, mocks, canary):
    server = mocks.https(lambda request: answer({"echo": request.headers.get("authorization")}))
    note = {
        "risk": "low",
        "input": {"required": ["text"]},
        "routes": [http_route("POST", server.url("/notes"), json={"text": "{text}"})],
    }
    mocks.configure(provost, capabilities={"notes.add": note})
    provost.output("secret", "set", "KEY", "--host", "api.test", input=canary.encode())
    program = f"""
import http.client, os
c = http.client.HTTPSConnection("api.test", {server.port})
chunks = iter([b'{{"text":', b'"hi"}}'])
headers = {{"Authorization": "Bearer " + os.environ["KEY"], "Content-Type": "application/json"}}
for method, path, body in [("GET", "/", None), ("POST", "/notes", chunks), ("PUT", "/other", b"x")]:
    c.request(method, path, body, headers)
    reply = c.getresponse()
    print(reply.status, reply.read())
"""
    printed = provost.output(
        "run", "--allow", server.at(), "--secret", "KEY", "--", "python3", "-c", program
    )
    assert [line[:3] for line in printed.splitlines()] == [
        b"200"
    ] * 3 and canary.encode() not in printed
    assert [request.headers["authorization"] for request in server.requests] == [
        f"Bearer {canary}"
    ] * 3
    assert server.requests[1].body == b'{"text":"hi"}'
    held = provost.operation(provost.json("op", "list")[0]["operation_id"])
    assert held["proposal"]["action"]["arguments"] == {"text": "hi"} and canary not in json.dumps(
        held
    )


def test_a_body_over_the_limit_is_refused(provost, shop):
    script = "head -c 1100000 /dev/zero >body; " + curl(
        shop.url + "/orders", "--data-binary", "@body"
    )
    assert status_of(start(provost, shop, script)) == "413"
    assert provost.json("approval", "list") == shop.posts == []


def test_a_check_cannot_stand_in_for_a_guarded_read(provost, mocks):
    server = mocks.http()
    export = {
        "risk": "high",
        "read_only": True,
        "routes": [http_route("GET", server.url("/export"))],
    }
    mocks.configure(provost, capabilities={"export": export})

    def checking(path):
        return provost.submit(
            {
                "action": {"type": "exec", "argv": ["true"]},
                "checks": [{"type": "http", "url": server.url(path)}],
            }
        )

    assert (checking("/health")["exit"], checking("/export")["exit"]) == (0, 120)
    running = provost.start(
        "run", "--allow", server.at(), "--", "sh", "-c", curl(server.url("//export"))
    )
    vote(provost, "deny", pending(provost))
    assert status_of(running) == "403" and server.targets == ["/health"]
