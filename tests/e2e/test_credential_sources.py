"""A value can come from Vault, or buy short-lived tokens from an OAuth server."""

import json
import os
import threading
import urllib.parse

import pytest

from driver import PATIENCE, wait_for
from mocks.services import Vault, basic
from mocks.web import Response
from sandbox import (
    BEARER,
    CURL,
    Sandbox,
    allow,
    files_holding,
    grant_token,
    http_request,
    set_secret,
)

EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"


def echo_authorization(request):
    return Response(request.headers.get("authorization", "").encode())


def last_token(server):
    return server.requests[-1].headers["authorization"].removeprefix("Bearer ")


def assert_fails_with(user, server, flags, cause):
    """Either the run is refused or its request is. The record has the cause."""
    before = len(server.requests)
    done = user.sh(f"{CURL} --fail {BEARER} {server.url()}", *flags, "--json")
    assert done.returncode != 0
    assert len(server.requests) == before
    told = json.dumps(user.operation(json.loads(done.stdout)["operation_id"]))
    assert cause in told
    return told


@pytest.mark.needs_vault
def test_a_value_is_read_from_a_real_vault_at_each_use_and_never_stored(provost, mocks, canary):
    server, vault = mocks.https(echo_authorization), Vault()
    mocks.enter_context(vault.started(mocks.folder))
    token_file = provost.write(provost.user_home / "vault-token", f"{vault.token}\n", 0o600)
    settings = {"address": f"http://{vault.address}", "token_file": str(token_file)}
    mocks.configure(provost, vault=settings)
    flags = ["--secret", "TOKEN", *allow(server.at())]

    def bind(place):
        provost.output("secret", "set", "TOKEN", "--host", "api.test", "--vault", place)

    def assert_used(value):
        with Sandbox(provost, *flags) as box:
            assert box.curl(server.url(), BEARER) == "Bearer " + "*" * len(value)
        assert last_token(server) == value

    bind("secret/data/shop#key")
    for value in (canary, f"rotated-{canary[::-1]}"):
        assert vault.write("secret/data/shop", {"data": {"key": value, "other": "unrelated"}})
        assert_used(value)

    assert vault.write("sys/mounts/old", {"type": "kv", "options": {"version": "1"}})
    assert vault.write("old/shop", {"key": canary})
    bind("old/shop#key")
    assert_used(canary)
    assert files_holding(provost, canary, canary[::-1], vault.token) == []

    for place, cause in (("secret/data/shop#absent", "absent"), ("secret/data/gone#key", "gone")):
        bind(place)
        assert_fails_with(provost, server, flags, cause)
    bind("secret/data/shop#key")
    token_file.write_text("a-revoked-token")
    assert "a-revoked-token" not in assert_fails_with(provost, server, flags, "403")


class Issuer:
    """An OAuth token endpoint. `forms` has what each request asked for."""

    def __init__(self, mocks, lifetime=3600, **server_options):
        self.lifetime = lifetime
        self.forms = []
        self.tokens = []
        self.refusal = None
        self.server = mocks.https(self.respond, **server_options)
        url = self.server.url("/token", "auth.test")
        self.flags = ["--oauth-token-url", url, "--oauth-client-id", "builder"]

    def respond(self, request):
        self.forms.append(dict(urllib.parse.parse_qsl(request.body.decode())))
        headers = {"content-type": "application/json"}
        if self.refusal:
            return Response(json.dumps(self.refusal).encode(), 401, headers)
        self.tokens.append(f"minted-{os.urandom(16).hex()}")
        token = {
            "access_token": self.tokens[-1],
            "token_type": "Bearer",
            "expires_in": self.lifetime,
        }
        return Response(json.dumps(token).encode(), headers=headers)


def test_client_credentials_buy_a_token_for_each_operation(anyone, mocks, canary):
    server, issuer = mocks.https(echo_authorization), Issuer(mocks)
    mocks.configure(anyone)
    flags = grant_token(anyone, canary, *issuer.flags, "--oauth-scope", "read write")
    for count in (1, 2):
        with Sandbox(anyone, *flags) as box:
            for _ in range(3):
                reply = box.curl(server.url(), BEARER)
                assert last_token(server) == issuer.tokens[-1]
                assert reply == "Bearer " + "*" * len(issuer.tokens[-1])
            assert issuer.tokens[-1] not in box.output("env")
            assert not box.reaches(issuer.server.url("/token", "auth.test"), "--data a=b")
        assert len(issuer.tokens) == count
    assert issuer.forms[0] == {"grant_type": "client_credentials", "scope": "read write"}
    assert issuer.server.requests[0].headers["authorization"] == basic("builder", canary)
    assert canary not in repr(server.requests)
    assert files_holding(anyone, canary, *issuer.tokens) == []
    assert "credential.issued" in [record.get("event") for record in anyone.audit_records()]


def test_a_denied_proposal_mints_nothing(provost, mocks, canary):
    server, issuer = mocks.https(), Issuer(mocks)
    mocks.configure(provost, policy=[{"id": "no", "match": {"command": "date"}, "effect": "deny"}])
    set_secret(provost, "TOKEN", canary, "--host", "api.test", *issuer.flags)
    flags = ["--secret", "TOKEN", *allow(f"GET {server.at()}/pub/**")]
    assert provost.sh("date", *flags).returncode == 120
    assert provost.sh("true", *flags, env={"PROVOST_TOKEN": provost.token("a")}).returncode == 120
    provost.output("policy", "explain", "--to", server.at(), *flags)
    assert issuer.server.connections == []
    with Sandbox(provost, *flags) as box:
        assert box.reaches(server.url("/pub/a"), BEARER)
    assert issuer.tokens == [last_token(server)]


def test_a_token_that_runs_out_is_minted_again(provost, mocks, canary):
    server, issuer = (
        mocks.https(lambda _request: Response(issuer.tokens[0].encode())),
        Issuer(mocks, 1),
    )
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary, *issuer.flags)) as box:

        def has_another_token():
            assert set(box.curl(server.url(), BEARER)) == {"*"}
            return last_token(server) != issuer.tokens[0]

        wait_for(has_another_token, "a second token")
    assert last_token(server) == issuer.tokens[-1]


def test_token_exchange_trades_a_subject_token(provost, mocks, canary):
    server, issuer = mocks.https(), Issuer(mocks)
    mocks.configure(provost)
    exchange = [*issuer.flags, "--oauth-grant", "token_exchange", "--oauth-audience", "shop"]
    jwt = "urn:ietf:params:oauth:token-type:jwt"

    def trade(value, *flags):
        with Sandbox(provost, *grant_token(provost, value, *exchange, *flags)) as box:
            assert box.reaches(server.url(), BEARER)
        assert last_token(server) == issuer.tokens[-1]
        form = issuer.forms[-1]
        assert (form["grant_type"], form["audience"]) == (EXCHANGE, "shop")
        return form["subject_token"], form["subject_token_type"]

    assert trade(canary) == (canary, "urn:ietf:params:oauth:token-type:access_token")
    set_secret(provost, "WORKLOAD", canary, "--host", "auth.test")
    subject = ["--oauth-subject", "WORKLOAD", "--oauth-subject-type", jwt]
    assert trade("client-secret", *subject) == (canary, jwt)
    assert issuer.server.requests[-1].headers["authorization"] == basic("builder", "client-secret")
    assert canary not in repr(server.requests)


def test_a_refusal_by_the_issuer_is_explained_without_the_secret(provost, mocks, canary):
    server, issuer = mocks.https(), Issuer(mocks)
    issuer.refusal = {"error": "invalid_client", "error_description": f"{canary} is wrong"}
    mocks.configure(provost)
    flags = grant_token(provost, canary, *issuer.flags)
    assert canary not in assert_fails_with(provost, server, flags, "invalid_client")
    assert files_holding(provost, canary) == []


def test_an_issuer_with_a_bad_certificate_gets_no_client_secret(provost, mocks, canary):
    server = mocks.https()
    issuer = Issuer(mocks, certificate=mocks.authority.issue(["other.test"]))
    mocks.configure(provost)
    assert_fails_with(provost, server, grant_token(provost, canary, *issuer.flags), "certificate")
    assert issuer.server.connections
    assert issuer.server.received == b""


def test_a_cancel_does_not_wait_for_a_silent_issuer(provost, mocks, canary):
    silent = mocks.tcp(lambda connection: connection.receive_all())
    mocks.configure(provost)
    issuer = ["--oauth-token-url", f"https://{silent.at('auth.test')}/", "--oauth-client-id", "me"]
    flags = grant_token(provost, canary, *issuer)
    provost.output("run", *flags, "--detach", "--operation-id", "job", "--", "true")
    wait_for(lambda: silent.received, "the request for a token")
    assert "was cancelled" in provost.json("op", "cancel", "job")["reason"]


def test_a_renewed_token_is_masked_on_a_stream_that_was_open_before(provost, mocks, canary):
    is_renewed = threading.Event()

    def events():
        yield b"open\n"
        is_renewed.wait(PATIENCE)
        yield f"{last_token(server)}\nend\n".encode()

    server = mocks.https(lambda request: Response(events() if request.target == "/events" else b""))
    issuer = Issuer(mocks, lifetime=1)
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary, *issuer.flags)) as box:
        stream = box.connect("api.test", server.port, "api.test")
        stream.ask(http_request("api.test", "/events"), until=b"open\n")
        known = len(issuer.tokens)
        wait_for(
            lambda: box.reaches(server.url(), BEARER) and len(issuer.tokens) > known, "renewal"
        )
        is_renewed.set()
        assert b"*" * len(issuer.tokens[-1]) in stream.receive(b"end\n")
