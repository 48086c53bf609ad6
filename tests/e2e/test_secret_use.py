"""Secrets are bound to who may use them, and a workload token needs no stored value."""

import contextlib
import json
import urllib.parse

import pytest
from jwcrypto import jwk, jwt
from jwcrypto.common import JWException

from holders import Holder
from mocks import images
from mocks.registry import RealRegistry
from mocks.services import Vault, unused_port
from mocks.web import Response
from sandbox import BEARER, CURL, allow, files_holding, grant_token, set_secret

GRANT = {"allow": ["api.test:*"], "secrets": ["TOKEN"], "ssh_keys": ["TOKEN"]}
POLICY = [{"id": "all", "match": {}, "grant": GRANT | {"unsafe_expose_secrets": ["TOKEN"]}}]
ISSUER = "https://provost.test"


def sent_tokens(server):
    return [request.headers["authorization"].removeprefix("Bearer ") for request in server.requests]


def test_a_secret_bound_to_users_or_groups_is_for_nobody_else(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost, policy=POLICY)
    flags = grant_token(provost, canary, "--user", "lead", "--group", "ops")
    script = f"{CURL} {BEARER} {server.url()}"
    for holder in (
        Holder.create(provost, "lead").delegate("a"),
        Holder.create(provost, "ci", "--group", "ops"),
    ):
        assert provost.sh(script, *flags, **holder.options).returncode == 0
    outsider = Holder.create(provost, "ci", "--group", "dev")
    for options in ({}, outsider.options):
        for way in ("--secret", "--ssh-key", "--unsafe-expose-secret"):
            done = provost.sh(script, way, "TOKEN", *allow(server.at()), **options)
            assert b"TOKEN is bound to users or groups" in done.stderr
    assert sent_tokens(server) == [canary, canary]
    assert b"user:lead, group:ops" in provost.output("secret", "list")


def test_a_secret_bound_to_capabilities_reaches_no_sandbox(provost, mocks, canary):
    mocks.configure(provost, policy=POLICY)
    assert provost.sh("true", *grant_token(provost, canary)).returncode == 0
    grant_token(provost, canary, "--capability", "orders.*")
    for words in (
        ["run", "--secret", "TOKEN", "--", "true"],
        ["run", "--unsafe-expose-secret", "TOKEN", "--", "true"],
        ["run", "--check", "true", "--check-secret", "TOKEN", "--", "true"],
        ["env", "create", "--secret", "TOKEN"],
    ):
        done = provost.cli(*words)
        assert (done.returncode != 0, b"no sandbox" in done.stderr) == (True, True), done.stderr


def test_whoever_updates_an_environment_lends_it_no_secret(provost, mocks, canary):
    mocks.configure(provost, policy=POLICY)
    agent = Holder.create(provost, "ci")
    environment = provost.create_environment(**agent.options)
    grant_token(provost, canary, "--user", "owner")
    refused = provost.cli("env", "update", environment, "--secret", "TOKEN")
    assert b"do not include ci" in refused.stderr
    grant_token(provost, canary, "--user", "owner", "--user", "ci")
    provost.output("env", "update", environment, "--secret", "TOKEN")


def test_a_registrys_login_is_bound_like_any_secret(provost, mocks, canary):
    registry = RealRegistry(mocks, canary)
    reference = registry.push(images.busybox_image().write(provost.folder / "layout"), "team/box:1")
    login = {"username": "ci", "password_secret": "PULL"}
    mocks.configure(provost, registries={registry.host: login})
    set_secret(provost, "PULL", canary, "--host", registry.host, "--user", "ci")
    run = ["run", "--image", reference, "--", "true"]
    agent = Holder.create(provost, "ci")
    assert "PULL is bound to users" in Holder.create(provost, "lead").refusal(*run)
    assert "beyond what was delegated" in agent.delegate("a", "--without", "secrets").refusal(*run)
    assert agent.cli(*run).returncode == 0


class Downstream:
    """Takes the workload tokens of one audience, and echoes them."""

    def __init__(self, user, mocks, audience):
        mocks.configure(user, policy=POLICY, workload_tokens={"issuer": ISSUER, "ttl": "2m"})
        user.start_daemon()
        discovery = user.request("GET", "/.well-known/openid-configuration").json
        keys_path = discovery["jwks_uri"].removeprefix(ISSUER)
        self.keys = jwk.JWKSet.from_json(user.request("GET", keys_path).body)
        self.expected = {"iss": discovery["issuer"], "aud": audience, "exp": None}
        self.server = mocks.https(self.respond)
        self.claims = []

    def verify(self, token):
        verified = jwt.JWT(jwt=token, key=self.keys, algs=["EdDSA"], check_claims=self.expected)
        self.claims.append(json.loads(verified.claims))
        return json.loads(verified.header)

    def respond(self, request):
        token = request.headers["authorization"].removeprefix("Bearer ")
        with contextlib.suppress(JWException, ValueError):
            self.verify(token)
            return Response(token.encode())
        return Response(status=401)


def set_workload_secret(user, audience, name="TOKEN", *flags):
    user.output(
        "secret", "set", name, "--host", "api.test", "--workload-audience", audience, *flags
    )
    return ["--secret", name, *allow("api.test:*")]


def test_a_workload_token_tells_a_stock_verifier_who_acts_for_whom(provost, mocks):
    shop = Downstream(provost, mocks, "shop")
    planner = Holder.create(provost, "lead", "--agent", "planner", "--workload", "nightly")
    options = planner.delegate("buyer").options
    script = f'echo "$TOKEN"; {CURL} --fail {BEARER} {shop.server.url()}'
    flags = set_workload_secret(provost, "shop")
    done = provost.sh(script, "--operation-id", "first", *flags, **options)
    placeholder, echo = done.stdout.decode().split("\n")
    (token,), (claims,) = sent_tokens(shop.server), shop.claims
    assert (placeholder[:8], echo) == ("provost_", "*" * len(token))
    assert (claims["sub"], claims["tenant"], claims["workload"]) == ("lead", "default", "nightly")
    assert claims["act"] == {"sub": "planner/buyer", "act": {"sub": "planner"}}
    assert (claims["operation_id"], claims["exp"] - claims["iat"] in (120, 121)) == ("first", True)
    assert not files_holding(provost, token)

    assert provost.sh(script, *flags).returncode == 0
    assert shop.claims[1]["jti"] != claims["jti"]
    assert "act" not in shop.claims[1]
    admin = Holder.create(provost, "lead", "--role", "admin")
    assert provost.sh(script, *flags, **admin.options).returncode == 0
    who = [(each["role"], each["sub"]) for each in shop.claims]
    assert who == [("agent", "lead"), ("owner", "owner"), ("admin", "lead")]
    assert provost.sh(script, *set_workload_secret(provost, "bank")).returncode != 0

    ticket = jwt.JWT(jwt=provost.operation("first")["ticket"], key=shop.keys, check_claims=False)
    header, own = json.loads(ticket.header), shop.verify(token)
    assert (header["kid"] != own["kid"], header["typ"] != own["typ"]) == (True, True)


def test_a_living_environment_sends_its_own_subjects_workload_token(provost, mocks):
    shop = Downstream(provost, mocks, "shop")
    environment = provost.create_environment(**Holder.create(provost, "ci").options)
    provost.output("env", "update", environment, *set_workload_secret(provost, "shop"))
    provost.output_in(environment, f"{CURL} --fail {BEARER} {shop.server.url()}")
    assert [claims["sub"] for claims in shop.claims] == ["ci"]


def test_a_subject_of_a_token_exchange_is_minted_and_bound_too(provost, mocks, canary):
    login = Downstream(provost, mocks, "login")

    def exchange(request):
        login.verify(urllib.parse.parse_qs(request.body.decode())["subject_token"][0])
        return Response(json.dumps({"access_token": canary}).encode())

    endpoint, server = mocks.https(exchange), mocks.https()
    oauth = ["--oauth-token-url", endpoint.url(), "--oauth-client-id", "provost"]
    flags = grant_token(provost, "client-secret", *oauth, "--oauth-subject", "WHO")
    set_workload_secret(provost, "login", "WHO", "--user", "ci")
    script = f"{CURL} {BEARER} {server.url()}"
    assert b"WHO is bound to users" in provost.sh(script, *flags).stderr
    assert provost.sh(script, *flags, **Holder.create(provost, "ci").options).returncode == 0
    assert (sent_tokens(server), [claims["sub"] for claims in login.claims]) == ([canary], ["ci"])


def test_a_workload_secret_needs_an_issuer_and_takes_no_value(provost):
    flags = set_workload_secret(provost, "shop")
    assert b"no `workload_tokens.issuer`" in provost.sh("true", *flags).stderr
    assert provost.request("GET", "/.well-known/openid-configuration").status == 404
    request = {"name": "A", "hosts": ["api.test"], "workload_audience": "shop"}
    for change, cause in (
        ({"value": "long enough"}, "cannot have a value"),
        ({"vault": "a#b"}, "cannot also come from Vault"),
        ({"workload_audience": "provost:1"}, "reserved for tickets"),
        ({"users": ["a b"]}, "the user `a b` must be"),
    ):
        assert cause in provost.request("POST", "/v1/secrets", request | change).json["detail"]
    set_secret(provost, "B", "plain value", "--host", "api.test")
    assert b"workload" in provost.output("secret", "list")


@pytest.mark.needs_vault
def test_a_real_vault_takes_a_workload_token_in_place_of_a_password(provost, mocks):
    vault, listen = Vault(), f"127.0.0.1:{unused_port()}"
    mocks.enter_context(vault.started(mocks.folder))
    issuer = {"issuer": f"http://{listen}"}
    mocks.configure(provost, policy=POLICY, listen=listen, workload_tokens=issuer)
    set_workload_secret(provost, "vault")
    assert vault.write("sys/auth/jwt", {"type": "jwt"})
    discovery = {"oidc_discovery_url": issuer["issuer"], "jwt_supported_algs": ["EdDSA"]}
    assert vault.write("auth/jwt/config", discovery)
    role = {"role_type": "jwt", "user_claim": "sub", "bound_audiences": ["vault"]}
    role["bound_claims"] = {"tenant": "default", "/act/sub": "buyer"}
    assert vault.write("auth/jwt/role/buyer", role)

    # Vault takes the token only in a body, where no placeholder is swapped.
    target = vault.address.replace("127.0.0.1", "api.test")
    body = """--data '{"role": "buyer", "jwt": "'"$TOKEN"'"}' --output /dev/null"""
    script = f"{CURL} {body} --write-out '%{{http_code}}' http://{target}/v1/auth/jwt/login"
    flags = ["--unsafe-expose-secret", "TOKEN", *allow(target)]
    for agent, status in (("buyer", b"200"), ("seller", b"400")):
        holder = Holder.create(provost, "lead", "--agent", agent)
        assert provost.sh(script, *flags, **holder.options).stdout == status
