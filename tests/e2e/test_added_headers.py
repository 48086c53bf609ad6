"""Added headers and a secret's hosts by policy, where they meet the rest of Provost."""

import json
import threading

import e2b
import pytest

from calling import approve, pending
from driver import PATIENCE, wait_for
from e2b_egress import echo_headers, grant, inside, setting
from mocks.shop import Shop
from mocks.web import Response
from sandbox import CURL

KEY = "${e2b.secrets.api-key}"
ROUTE = {"secret": "API_KEY", "hosts": ["api.test"]}


@pytest.fixture(autouse=True)
def api_key(cloud, canary):
    grant(cloud, allow=["*.test:*"], send_secrets=[ROUTE])
    e2b.Secret.create("api-key", canary, api_key=cloud.provost.token("boss", "admin"))


def call(cloud, method, path, body):
    reply = cloud.provost.request(method, path, body, cloud.key)
    assert reply.status < 300, reply.body
    return reply.json


@pytest.mark.parametrize("kind", ["secret", "literal"])
def test_an_echo_is_masked_although_the_grant_changed_after_the_request(cloud, canary, kind):
    changed = threading.Event()

    def late_echo(request):
        changed.wait(PATIENCE)
        return Response(f"<{request.headers['authorization']}>".encode())

    server = cloud.mocks.https(late_echo)
    value = canary if kind == "secret" else canary[::-1]
    network = setting({"Authorization": KEY if kind == "secret" else value})
    sandbox = e2b.Sandbox.create(network=network)
    with inside(cloud, sandbox) as box:
        stream = box.connect("api.test", server.port, "api.test")
        stream.send(f"GET / HTTP/1.1\r\nHost: {server.at()}\r\n\r\n".encode())
        wait_for(lambda: server.requests, "the request")
        # It keeps the secret, so the connection stays, but the secret is no longer for this host.
        rest = {"network": {"allow": ["*.test:*"]}, "secrets": ["API_KEY"], "replace_grants": True}
        call(cloud, "PATCH", f"/v1/environments/{sandbox.sandbox_id}", rest)
        changed.set()
        assert stream.receive(until=b">").endswith(f"<{'*' * len(value)}>".encode())
    assert server.requests[0].headers["authorization"] == value


def test_each_credential_of_a_literal_header_is_masked(cloud):
    def echo_cookies(request):
        pairs = (one.split("=") for one in request.headers["cookie"].split("; "))
        return Response(json.dumps(dict(pairs)).encode())

    server = cloud.mocks.https(echo_cookies)
    cookies = "session_id=0123456789; csrf=abcdefghij; lang=en"
    with inside(cloud, e2b.Sandbox.create(network=setting({"Cookie": cookies}))) as box:
        echoed = json.loads(box.curl(server.url()))
    assert echoed == {"session_id": "*" * 10, "csrf": "*" * 10, "lang": "en"}


def test_withdrawing_a_route_stops_the_secret_at_once(cloud, canary):
    server = cloud.mocks.https(echo_headers)
    with inside(cloud, e2b.Sandbox.create(network=setting({"Authorization": KEY}))) as box:
        assert box.reaches(server.url())
        grant(cloud, allow=["*.test:*"], send_secrets=[ROUTE | {"hosts": ["other.test"]}])
        assert not box.reaches(server.url())
    assert [request.headers["authorization"] for request in server.requests] == [canary]


def test_an_approver_sees_the_text_of_an_added_header(cloud):
    shop = Shop(cloud.mocks, tls=True)
    grant(cloud, sections={"capabilities": shop.capabilities()}, allow=[shop.at])
    added = {"host": shop.at, "set": {"X-Account": [{"text": "somebody "}, {"text": "else"}]}}
    sandbox = e2b.Sandbox.create()
    call(cloud, "PATCH", f"/v1/environments/{sandbox.sandbox_id}", {"headers": [added]})
    script = f"""{CURL} --fail --json '{{"sku": "A"}}' {shop.url}/orders"""
    with cloud.provost.start("exec", sandbox.sandbox_id, "--", "sh", "-c", script) as running:
        approval = pending(cloud.provost)
        shown = cloud.provost.output("approval", "show", approval["approval_id"])
        approve(cloud.provost, approval)
        running.communicate()
    assert b"X-Account: somebody else" in shown and len(shop.orders) == 1


def test_a_network_that_was_approved_is_given_when_asked_for_again(cloud):
    server = cloud.mocks.https(echo_headers)
    ask = {"id": "look", "match": {"action": "environment", "secret": "API_KEY"}, "effect": "ask"}
    grant(cloud, more=[ask], allow=["*.test:*"], send_secrets=[ROUTE])

    def approved(attempt):
        with pytest.raises(e2b.SandboxException, match="needs the approval"):
            attempt()
        approve(cloud.provost, pending(cloud.provost))
        return attempt()

    def fork():
        (made,) = sandbox.fork()
        if isinstance(made, Exception):
            raise made
        return made

    first, second = (setting({"Authorization": f"{word} {KEY}"}) for word in ("First", "Second"))
    sandbox = approved(lambda: e2b.Sandbox.create(network=first))
    approved(lambda: sandbox.update_network(second))
    assert approved(fork).sandbox_id != sandbox.sandbox_id
    with pytest.raises(e2b.SandboxException, match="needs the approval"):
        e2b.Sandbox.create(network=first)
    with inside(cloud, sandbox) as box:
        assert json.loads(box.curl(server.url()))["authorization"].startswith("Second *")


def test_sealed_text_does_not_tell_that_anothers_is_the_same(cloud):
    def sealed(user):
        cloud.act_as(user)
        sandbox = e2b.Sandbox.create(network=setting({"X-Pin": "1234"}))
        return cloud.provost.environment(sandbox.sandbox_id)["spec"]["headers"]

    assert sealed("bot") == sealed("bot") != sealed("other")


def test_an_explanation_knows_where_such_a_secret_goes(cloud):
    def explain(destination, header="Authorization", **grants):
        added = [{"host": "*.test", "set": {header: [{"secret": "API_KEY"}]}}]
        environment = {"network": {"allow": ["*.test:*"]}, "send_secrets": [ROUTE]}
        environment |= grants or {"headers": added}
        proposal = {"action": {"type": "exec", "argv": ["true"]}, "environment": environment}
        question = {"destination": destination, "proposal": proposal}
        answer = call(cloud, "POST", "/v1/policy/destinations", question)
        return answer["intercepted"], answer["secrets"]

    assert explain("api.test") == explain("api.test", secrets=["API_KEY"]) == (True, ["API_KEY"])
    assert explain("other.test") == explain("api.test", "X-Note") == (True, [])
    assert explain("http://api.test") == explain("other.test", secrets=["API_KEY"]) == (False, [])


def test_a_target_is_looked_at_with_such_a_secret(cloud, canary):
    server = cloud.mocks.https()
    grants = {"network": {"allow": [server.at()]}, "secrets": ["API_KEY"], "send_secrets": [ROUTE]}
    call(cloud, "POST", "/v1/environments", {**grants, "name": "dev", "targets": [server.url()]})
    cloud.provost.output("env", "pause", "dev")
    assert {one.headers.get("authorization") for one in server.requests} == {f"Bearer {canary}"}
