"""People sign in through OpenID Connect, and nothing else makes a caller signed in."""

import base64
import json
import re
import time

import pytest
from jwcrypto import jwk, jwt

from driver import wait_for
from holders import Holder
from mocks.identity_provider import CLIENT_SECRET, KINDS, IdentityProvider, new_keys
from mocks.web import Response

ROLES = [
    {"group": "ops", "role": "admin", "tenant": "shop"},
    {"group": "dev", "role": "agent", "tenant": "web"},
]


@pytest.fixture
def real_provider(mocks):
    provider = IdentityProvider({"lead": ["dev", "ops"], "guest": []})
    mocks.enter_context(provider.started())
    return provider


def configure(user, mocks, issuer, client="provost", **more):
    mocks.configure(user, oidc={"issuer": issuer, "client_id": client, "roles": ROLES, **more})
    user.start_daemon()


def bearer(user, token):
    return Holder(user, {"token": token})


def test_id_tokens_of_a_real_provider_sign_a_person_in(provost, mocks, real_provider):
    for algorithm in KINDS:
        configure(provost, mocks, real_provider.issuer, algorithm, user_claim="email")
        person = bearer(provost, real_provider.id_token(algorithm, "lead"))
        identity = person.json("whoami")
        assert (identity["subject"], identity["tenant"]) == ("admin:lead@corp.test", "shop")
        assert (identity["signed_in"], identity["groups"]) == (True, ["dev", "ops"])
    assert "another audience" in bearer(provost, real_provider.id_token("RS256", "lead")).refusal(
        "whoami"
    )
    assert bearer(provost, real_provider.id_token("EdDSA", "guest")).status() == 403

    child = person.delegate("helper")
    assert (child.record["signed_in"], child.record["role"]) == (False, "agent")
    assert child.record["expires_at"] <= identity["expires_at"]
    request = {"tenant": "shop", "user": "lead", "role": "approver"}
    assert person.request("POST", "/v1/tokens", request).json["signed_in"] is False
    assert person.request("POST", "/v1/tokens", request | {"signed_in": True}).status == 400
    provost.output("token", "revoke", identity["token_ids"][0])
    assert (person.status(), child.status()) == (401, 401)


def test_login_gives_a_short_lived_token_by_the_device_flow(provost, mocks, real_provider):
    secret = provost.write(provost.user_home / "client-secret", f"{CLIENT_SECRET}\n", 0o600)
    settings = {"client_secret_file": str(secret), "session_ttl": "10m"}
    configure(provost, mocks, real_provider.issuer, "private", **settings)
    with provost.start("login", "--tenant", "web", env={"PROVOST_TOKEN": "expired"}) as login:
        real_provider.confirm(re.search(r"http\S+", login.stderr.readline().decode())[0], "lead")
        token, remarks = login.communicate()
    assert b"PROVOST_TOKEN" in remarks, remarks
    person = bearer(provost, token.decode().strip())
    identity = person.json("whoami")
    assert (identity["subject"], identity["tenant"], identity["signed_in"]) == (
        "agent:lead",
        "web",
        True,
    )
    assert "cannot outlive" in person.refusal("token", "delegate", "--agent", "a", "--ttl", "11m")
    assert "device_flow" in json.dumps(provost.audit_records("--tenant", "web"))


def test_a_login_yields_one_token_and_only_once_it_is_confirmed(provost, mocks, real_provider):
    configure(provost, mocks, real_provider.issuer, "RS256")

    def statuses(account=None, **answer):
        login = provost.request("POST", "/v1/login").json
        if account:
            real_provider.confirm(login["verification_uri_complete"], account, **answer)
        return [provost.request("POST", f"/v1/login/{login['login_id']}").status for _ in range(2)]

    assert statuses() == [202, 202]
    assert statuses("lead") == [201, 404]
    assert statuses("lead", abort="yes") == [403, 404]
    assert statuses("guest") == [403, 404]
    assert b"nobody can sign in to the tenant" in provost.cli("login", "--tenant", "bank").stderr
    assert 503 in {provost.request("POST", "/v1/login").status for _ in range(61)}


class Issuer:
    """Signs whatever a test asks for, and publishes its keys over TLS."""

    def __init__(self, mocks):
        self.keys = new_keys()
        self.server = mocks.https(self.respond)
        self.url = self.server.url("", "auth.test")
        self.discovery = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}

    def respond(self, request):
        keys = {"keys": [key.export_public(as_dict=True) for key in self.keys.values()]}
        return Response(json.dumps(keys if request.target == "/keys" else self.discovery).encode())

    def token(self, header=None, key=None, **changes):
        claims = {"iss": self.url, "aud": "provost", "sub": "lead", "groups": ["ops"]}
        claims |= {"exp": int(time.time()) + 600} | changes
        header = {"alg": "RS256", "kid": "RS256"} | (header or {})
        token = jwt.JWT(
            header, {name: value for name, value in claims.items() if value is not None}
        )
        token.make_signed_token(key or self.keys[header["kid"]])
        return token.serialize()


def encoded(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


def test_an_id_token_that_is_wrong_in_any_way_is_refused(provost, mocks):
    issuer, strangers = Issuer(mocks), new_keys()
    issuer.keys["weak"] = jwk.JWK.generate(kid="weak", kty="RSA", size=1024)
    configure(provost, mocks, issuer.url)
    head, payload, signature = issuer.token().split(".")
    public_as_secret = jwk.JWK.from_password(issuer.keys["RS256"].export_to_pem().decode())
    assert bearer(provost, issuer.token(aud=["other", "provost"], azp="provost")).status() == 200
    for token, cause in (
        (f"{encoded({'alg': 'none'})}.{payload}.", "its algorithm is `none`"),
        (issuer.token({"alg": "HS256"}, public_as_secret), "its algorithm is `HS256`"),
        (f"{head}.{issuer.token(sub='boss').split('.')[1]}.{signature}", "signature is wrong"),
        *(
            (issuer.token({"alg": name, "kid": name}, key), "signature is wrong")
            for name, key in strangers.items()
        ),
        (issuer.token({"kid": "ES256"}, strangers["RS256"]), "publishes no RS256 key"),
        (issuer.token({"kid": "weak"}), "publishes no RS256 key"),
        (issuer.token({"typ": "logout+jwt"}), "no ID token's"),
        (issuer.token(iss=f"{issuer.url}/other"), "not in config.yaml"),
        (issuer.token(aud="other"), "another audience"),
        (issuer.token(aud=["other", "provost"], azp="other"), "another audience"),
        (issuer.token(exp=int(time.time()) - 1), "has expired"),
        (issuer.token(exp=None), "no `exp`"),
        (issuer.token(nbf=int(time.time()) + 300), "not valid yet"),
        (issuer.token(sub="lead/planner"), "the user `lead/planner` must be"),
        (issuer.token(groups=[{"name": "ops"}]), "nor a list of texts"),
        (f"{head}.{payload}x.{signature}"[5:], "no JSON object"),
        (f"{head}.{payload}", "unknown, expired or revoked"),
    ):
        reply = bearer(provost, token).request("GET", "/v1/identity")
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert cause in reply.json["detail"]
    configure(provost, mocks, issuer.url, user_claim="email")
    for verified, status in ((True, 200), (False, 401), (None, 401)):
        token = issuer.token(email="lead@corp.test", email_verified=verified)
        assert bearer(provost, token).status() == status


def test_keys_are_cached_and_fetched_again_for_a_new_one_but_not_often(provost, mocks):
    issuer = Issuer(mocks)
    configure(provost, mocks, issuer.url)
    assert {bearer(provost, issuer.token(nonce=number)).status() for number in range(3)} == {200}
    assert issuer.server.targets.count("/keys") == 1
    issuer.keys["new"] = jwk.JWK.generate(kid="new", **KINDS["RS256"])
    assert bearer(provost, issuer.token({"kid": "new"})).status() == 200
    for number in range(5):
        made_up = issuer.token({"kid": f"made-up-{number}"}, issuer.keys["new"])
        assert bearer(provost, made_up).status() == 401
    assert issuer.server.targets.count("/keys") == 2


def test_a_tenants_provider_speaks_only_for_that_tenant(provost, mocks):
    common, own = Issuer(mocks), Issuer(mocks)

    def configure_with(role):
        oidc = {"issuer": common.url, "client_id": "provost", "roles": ROLES}
        bank = {"oidc": oidc | {"issuer": own.url, "roles": [role]}}
        mocks.configure(provost, oidc=oidc, tenants={"bank": bank})

    configure_with({"role": "approver"})
    person = bearer(provost, own.token())
    assert [person.json("whoami")[key] for key in ("tenant", "role")] == ["bank", "approver"]
    assert bearer(provost, common.token(key=own.keys["RS256"])).status() == 401
    configure_with({"group": "board", "role": "approver"})
    wait_for(lambda: person.status() == 403, "the role to go")
    configure_with({"role": "admin", "tenant": "shop"})
    assert b"tenants.bank.oidc.roles[0]" in provost.sh("true").stderr


def test_bad_settings_and_a_misnamed_provider_are_explained(provost, mocks):
    issuer = Issuer(mocks)
    assert b"config.yaml has no `oidc`" in provost.cli("login").stderr
    issuer.discovery["issuer"] += "/"
    configure(provost, mocks, issuer.url)
    assert "must be exactly that" in bearer(provost, issuer.token()).refusal("whoami")
    for change, cause in (
        ({"issuer": "http://auth.test"}, b"must be https"),
        ({"roles": []}, b"nobody could sign in"),
        ({"roles": [{"role": "owner"}]}, b"oidc.roles[0].role"),
        ({"roles": [{"group": None, "role": "admin"}]}, b"group"),
        ({"session_ttl": "2d"}, b"expected a time from 1s to"),
    ):
        mocks.configure(
            provost, oidc={"issuer": issuer.url, "client_id": "a", "roles": ROLES} | change
        )
        assert cause in provost.sh("true").stderr
