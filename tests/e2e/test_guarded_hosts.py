"""The ways in which a sandbox could come to a capability's host without being held."""

import json
import shlex
import threading
from subprocess import PIPE

import pytest

from calling import ALLOW_ORDERS, approve, as_holder, call, op, pending, vote
from driver import PATIENCE, wait_for
from mocks.shop import Shop, answer
from mocks.web import Response

ORDER = ["--json", json.dumps({"sku": "A"})]


def curl(url, *flags):
    return ["curl", "-sS", "-w", " %{http_code}", *flags, url]


def by_shell(shop):
    command = ["curl", "-sS", *ORDER, shop.url + "/orders"]
    request = {"command": command, "network": {"allow": [shop.at]}}
    return {"channel": "shell", "request": request}


def test_a_route_that_is_closed_to_a_caller_is_closed_to_its_curl(provost, mocks):
    shop = Shop(mocks)
    for_buyers = shop.create()["routes"][0] | {"only": {"user": ["buyer"]}}
    grant = {"id": "shop", "match": {"role": "agent"}, "grant": {"allow": [shop.at]}}
    capabilities = shop.capabilities(routes=[for_buyers])
    mocks.configure(provost, capabilities=capabilities, policy=[ALLOW_ORDERS, grant])
    words = ["run", "--allow", shop.at, "--", *curl(shop.url + "/orders", *ORDER)]
    for user, status in [("outsider", b"403"), ("buyer", b"201")]:
        assert provost.output(*words, **as_holder(provost.token(user))).endswith(status)
    assert len(shop.posts) == 1


def test_the_sandbox_of_a_low_risk_capability_is_held_like_any(provost, mocks):
    shop = Shop(mocks)
    errand = {"risk": "low", "routes": [by_shell(shop)]}
    mocks.configure(provost, capabilities=shop.capabilities() | {"errand": errand})
    started = call(provost, "errand", "--detach")
    vote(provost, "deny", pending(provost))
    assert "denied it" in op(provost, "wait", started)["result"]["stdout"]["text"]
    assert shop.posts == []


def test_the_host_of_a_high_risk_command_takes_writes_only_from_it(provost, mocks):
    shop = Shop(mocks)
    capabilities = shop.capabilities(routes=[by_shell(shop)], status="none", checks=None)
    del capabilities["orders.delete"]
    capabilities["orders.create"]["compensation"] = "none"
    mocks.configure(provost, capabilities=capabilities)
    direct = provost.observe(shlex.join(curl(shop.url + "/orders", *ORDER)), "--allow", shop.at)
    assert direct["blocked"][0]["rule"] == "builtin.guarded-host" and shop.posts == []
    parked = call(provost, "orders.create", "--no-wait", arguments={"sku": "A"})
    approve(provost, parked)
    assert op(provost, "wait", parked)["exit"] == 0 and len(shop.posts) == 1


@pytest.mark.parametrize("tls", [False, True])
def test_an_open_connection_is_guarded_from_the_reload_on(provost, mocks, tls):
    shop = Shop(mocks, tls)
    mocks.configure(provost)
    script = f"""
import http.client, sys
c = http.client.{"HTTPS" if tls else "HTTP"}Connection("api.test", {shop.server.port})
for _ in range(2):
    c.request("POST", "/orders", '{{"sku": "A"}}')
    print(len(c.getresponse().read()), flush=True)
    sys.stdin.readline()
"""
    running = provost.start("run", "--allow", shop.at, "--", "python3", "-c", script, stdin=PIPE)
    assert running.stdout.readline()
    mocks.configure(provost, capabilities=shop.capabilities())
    provost.output("capability", "list")
    running.communicate(b"\n\n")
    assert running.returncode != 0 and len(shop.posts) == 1


def test_a_redirect_and_a_check_are_held_too(provost, mocks):
    shop = Shop(mocks)
    detour = mocks.http(lambda _request: Response(b"", 307, {"location": shop.url + "/orders"}))
    mocks.configure(provost, capabilities=shop.capabilities())
    redirected = shlex.join(curl(detour.url("/", "other.test"), "--location", "--fail", *ORDER))
    allowed = {"network": {"allow": [shop.at, detour.at("other.test")]}}
    proposal = {
        "action": {"type": "exec", "argv": ["true"]},
        "checks": [{"type": "command", "command": redirected, **allowed}],
    }
    provost.start_daemon()
    started = provost.request("POST", "/v1/operations?detach=true", proposal).json
    vote(provost, "deny", pending(provost))
    assert op(provost, "wait", started)["verdict"] == "failed" and shop.posts == []


@pytest.mark.parametrize(
    "flags",
    [
        ["--http2-prior-knowledge", *ORDER],
        ["-H", "Connection: Upgrade", "-H", "Upgrade: websocket", *ORDER],
    ],
)
def test_what_cannot_be_held_is_refused(provost, mocks, flags):
    shop = Shop(mocks)
    mocks.configure(provost, capabilities=shop.capabilities())
    refused = provost.observe(shlex.join(curl(shop.url + "/orders", *flags)), "--allow", shop.at)
    assert refused["blocked"][0]["rule"] == "builtin.guarded-host" and shop.posts == []


def test_a_request_is_not_sent_if_its_client_leaves_on_the_way_to_the_server(provost, mocks):
    shop = Shop(mocks)
    asked, released = threading.Event(), threading.Event()
    slow = mocks.http(lambda _request: (asked.set(), released.wait(PATIENCE)) and answer({}))
    capabilities = shop.capabilities(state={"url": slow.url()})
    mocks.configure(provost, capabilities=capabilities, policy=[ALLOW_ORDERS])
    script = f"{shlex.join(curl(shop.url + '/orders', *ORDER))} & read go; kill $!; wait; echo left"
    running = provost.start(
        "run", "--allow", shop.at, "--", "sh", "-c", script + "; read end", stdin=PIPE
    )
    assert asked.wait(PATIENCE)
    running.stdin.write(b"\n")
    running.stdin.flush()
    assert running.stdout.readline() == b"left\n"
    released.set()
    (unsent,) = wait_for(lambda: provost.json("op", "list", "--state", "not_executed"), "its end")
    running.communicate(b"\n")
    assert op(provost, "show", unsent)["reason"] == "its client has left" and shop.posts == []


def test_a_header_does_not_take_a_request_past_a_rule_of_opa(provost, mocks):
    shop = Shop(mocks)

    def judge(request):
        arguments = json.loads(request.body)["input"]["capability"]["arguments"]
        return answer({"result": True} if arguments else {})

    rule = {"id": "opa", "match": {"capability": "orders.*"}}
    rule["opa"] = mocks.http(judge).url("/v1/data/provost", "127.0.0.1")
    mocks.configure(provost, capabilities=shop.capabilities(), policy=[rule])
    for extra, status in [(["-H", "X-Request-Id: 1"], b"403"), ([], b"201")]:
        words = curl(shop.url + "/orders", *ORDER, *extra)
        assert provost.output("run", "--allow", shop.at, "--", *words).endswith(status)
    assert len(shop.posts) == 1


def test_a_held_request_is_looked_up_by_its_own_reference_if_that_is_new(provost, mocks):
    shop = Shop(mocks)
    mocks.configure(provost, capabilities=shop.capabilities(), policy=[ALLOW_ORDERS])
    shop.faults |= {"A": ["drop"], "B": ["lose"]}
    for sku, outcome in [("A", ("completed", "verified")), ("B", ("needs_human", "unverified"))]:
        words = curl(shop.url + "/orders", "--json", json.dumps({"sku": sku, "ref": "mine"}))
        provost.output("run", "--allow", shop.at, "--", *words)
        (held,) = [one for one in provost.json("op", "list") if one["target"].endswith(sku)]
        assert (held["state"], held["verdict"]) == outcome
    assert len(shop.posts) == 2
