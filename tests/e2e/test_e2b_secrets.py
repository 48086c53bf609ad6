"""E2B's secrets, and the headers that the gateway adds to a sandbox's requests."""

import json

import e2b
import pytest
from jwcrypto import jwk, jwt

from calling import approve, pending
from e2b_cloud import all_items
from e2b_egress import echo_headers, grant, inside, reached, setting
from mocks.shop import Shop
from sandbox import CURL, set_secret, stored_files

KEY = "${e2b.secrets.api-key}"
ROUTE = {"secret": "API_KEY", "hosts": ["api.test"]}


@pytest.fixture
def admin(cloud):
    return {"api_key": cloud.provost.token("boss", "admin")}


@pytest.fixture
def server(cloud):
    """Echoes headers. Every name of it is granted, and API_KEY may go to api.test."""
    grant(cloud, allow=["*.test:*"], send_secrets=[ROUTE])
    return cloud.mocks.https(echo_headers)


def last(server, header="authorization"):
    return server.requests[-1].headers.get(header)


def stored_anywhere(cloud, value):
    files = stored_files(cloud.provost.home)
    assert cloud.provost.home / "provost.db" in files
    return [path for path, content in files.items() if value.encode() in content]


@pytest.mark.needs_sqlite
def test_the_life_of_a_secret(cloud, sdk, canary):
    cloud.act_as("boss", "admin")
    made = sdk.Secret.create("API-key", canary, {"team": "ü"})
    assert (made.name, made.version, made.metadata) == ("api-key", 1, {"team": "ü"})
    assert sdk.Secret.fill(made) == sdk.Secret.fill("api-key") == KEY
    assert sdk.Secret.get_info(made.secret_id) == sdk.Secret.get_info("api-key") == made
    assert sdk.Secret.get_info("api-key", include_placeholder=False).placeholder is None
    newer = sdk.Secret.update("api-key", canary + "-2")
    assert (newer.secret_id, newer.version, newer.metadata) == (made.secret_id, 2, made.metadata)
    assert (newer.created_at, newer.updated_at > made.updated_at) == (made.created_at, True)
    assert sdk.Secret.update(made.secret_id, canary + "-3", {}).metadata == {}

    set_secret(cloud.provost, "GIT_TOKEN", "first value", "--host", "git.test")
    assert sdk.Secret.update("git_token", "second value").version == 2
    listed = cloud.provost.json("secret", "list")
    assert {one["name"]: one["hosts"] for one in listed} == {
        "API_KEY": [],
        "GIT_TOKEN": ["git.test"],
    }
    assert cloud.provost.sh(f"echo {canary}-3").stdout == b"[secret:API_KEY]\n"
    cloud.restart()
    found = all_items(sdk.Secret.list(limit=1))
    assert [(one.name, one.version) for one in found] == [("api-key", 3), ("git_token", 2)]

    assert sdk.Secret.exists("api-key") and sdk.Secret.destroy("api-key")
    assert not sdk.Secret.exists(made.secret_id) and not sdk.Secret.destroy("api-key")
    for call in (
        lambda: sdk.Secret.get_info("api-key"),
        lambda: sdk.Secret.update("api-key", canary),
    ):
        with pytest.raises(e2b.SecretNotFoundException):
            call()
    events = [one["event"] for one in cloud.provost.audit_records() if "API_KEY" in json.dumps(one)]
    assert (events.count("secret.set"), events[-1]) == (3, "secret.removed")
    assert not stored_anywhere(cloud, canary)
    token = sdk.Secret.iam_token(audience="shop", token_type="JWT-SVID")
    assert token == {"audience": "shop", "token_type": "JWT-SVID"}


def test_only_a_tenants_admins_change_its_secrets(cloud, admin, canary):
    made = e2b.Secret.create("api-key", canary, randomized_placeholder=True, **admin)
    assert [one.placeholder for one in all_items(e2b.Secret.list())] == [None]
    for call in e2b.Secret.create, e2b.Secret.update, lambda name, _: e2b.Secret.destroy(name):
        with pytest.raises(e2b.SecretException, match="only an admin's key"):
            call("api-key", "another value")
    for arguments, said in [
        (("api_key", "another value"), "already exists as API_KEY"),
        (("a b", "another value"), "a secret's name must be"),
        (("sec_1", "another value"), "a secret's name must be"),
        (("short", "abc"), "at least 4 bytes"),
        (("noted", "another value", {"copy": "another value"}), "holds the value of a secret"),
        (("noted", "another value", {"long": "x" * 1025}), "the metadata `long`"),
    ]:
        with pytest.raises(e2b.SecretException, match=said):
            e2b.Secret.create(*arguments, **admin)
    cloud.act_as("boss", "admin", "elsewhere")
    assert all_items(e2b.Secret.list()) == [] and not e2b.Secret.destroy(made.secret_id)
    with pytest.raises(e2b.SandboxException, match="stands for no secret"):
        e2b.Sandbox.create(network=setting({"Authorization": made.placeholder}))
    assert all_items(e2b.Secret.list(**admin)) == [made]


@pytest.mark.needs_sqlite
def test_headers_are_added_and_the_sandbox_sees_no_value(cloud, sdk, admin, server, canary):
    sdk.Secret.create("api-key", canary, **admin)
    literal = canary[::-1]
    headers = {"Authorization": f"Bearer {KEY}", "X-Session-Token": literal, "X-Team": "blue team"}
    network = setting(headers, allow_out=lambda context: [*context.rules, "other.test"])
    sandbox = sdk.Sandbox.create(network=network)
    plain = cloud.mocks.http()
    with inside(cloud, sandbox) as box:
        for version in "--http1.1", "--http2":
            echoed = json.loads(box.curl(server.url(), f"{version} -H 'x-team: a' -H 'X_Team: b'"))
            assert (last(server), last(server, "x-session-token")) == (f"Bearer {canary}", literal)
            assert echoed["authorization"] == "Bearer " + "*" * len(canary)
            assert echoed["x-session-token"] == "*" * len(literal)
            assert (echoed["x-team"], "x_team" in echoed) == ("blue team", False)
        assert box.reaches(server.url(name="other.test")) and last(server, "x-team") is None
        assert box.reaches(plain.url()) and last(plain, "x-team") is None
        assert box.status(server.url(), f"-H 'Host: {server.at('other.test')}'") == 403
        assert "API_KEY" not in box.output("env")
    assert ["API_KEY"] in [event["secrets"] for event in box.record["network_events"]]
    assert sandbox.get_info().network["rules"] == network["rules"]
    shown = sandbox.get_info(**admin).network["rules"]
    assert set(shown["api.test"][0]["transform"]["headers"].values()) == {"${e2b.hidden}"}
    assert not [value for value in (canary, literal, "blue team") if stored_anywhere(cloud, value)]


def test_a_change_of_secret_or_rules_reaches_running_processes(cloud, admin, server, canary):
    e2b.Secret.create("api-key", canary, **admin)
    sandbox = e2b.Sandbox.create()
    with inside(cloud, sandbox) as box:
        tunnel = box.connect("api.test", server.port, "api.test")
        sandbox.update_network(setting({"Authorization": KEY, "X-Team": "blue"}))
        assert tunnel.receive() == b""
        assert box.reaches(server.url()) and last(server) == canary
        e2b.Secret.update("api-key", "the second value", **admin)
        assert box.reaches(server.url()) and last(server) == "the second value"
    sandbox.pause()
    e2b.Secret.update("api-key", "the third value", **admin)
    cloud.restart()
    with inside(cloud, sandbox.connect()) as box:
        assert box.reaches(server.url()) and last(server) == "the third value"
        e2b.Secret.destroy("api-key", **admin)
        assert box.reaches(server.url()) and (last(server), last(server, "x-team")) == (
            None,
            "blue",
        )
        sandbox.update_network({})
        assert box.reaches(server.url()) and last(server, "x-team") is None
    assert "rules" not in sandbox.get_info().network


def test_the_most_exact_host_decides_and_a_secret_keeps_its_bounds(cloud, server, canary):
    grant(cloud, allow=["*.test:*"], secrets=["BOUND"])
    set_secret(cloud.provost, "BOUND", canary, "--host", "a.cdn.test/private/**")
    wide, near = ({"transform": {"headers": {"X-Rule": name}}} for name in ("wide", "near"))
    bound = {"transform": {"headers": {"Authorization": e2b.Secret.fill("bound")}}}
    rules = {"*.test": [wide], "*.CDN.test": [wide, near, bound], "other.test": []}
    with inside(cloud, e2b.Sandbox.create(network={"rules": rules})) as box:
        for name, path, expected in [
            ("api.test", "/", ("wide", None)),
            ("other.test", "/", (None, None)),
            ("a.cdn.test", "/private/1", ("near", canary)),
            ("a.cdn.test", "/public", ("near", None)),
            ("b.cdn.test", "/private/1", ("near", None)),
        ]:
            assert box.reaches(server.url(path, name))
            assert (last(server, "x-rule"), last(server)) == expected


def test_a_secret_goes_nowhere_that_the_operator_has_not_allowed(cloud, admin, server, canary):
    for name in "api-key", "ungranted":
        e2b.Secret.create(name, canary, **admin)
    set_secret(cloud.provost, "BOUND", canary, "--host", "git.test")
    bound = e2b.Secret.fill("bound")
    for network, said in [
        (
            setting({"Authorization": KEY}, "other.test"),
            r"secret: API_KEY, hosts: \['other.test'\]",
        ),
        (setting({"X-Note": KEY}), r"headers: \[X-Note\]"),
        (setting({"Authorization": e2b.Secret.fill("ungranted")}), "secret: UNGRANTED"),
        (setting({"Authorization": bound}), "BOUND is bound to git.test"),
        (setting({"Authorization": bound}, "git.test"), "no rule grants the secret BOUND"),
        (setting({"Authorization": "${e2b.secrets.nothing}"}), "stands for no secret"),
        (setting({"Authorization": "${e2b.hidden}"}), "hidden from you"),
        (setting({"X-Team": "a\r\nHost: other.test"}), "no line break"),
        (setting({"X-Team": "a"}, "*"), "`\\*` is not"),
        *[
            (setting({name: "1"}), f"the header {name} ")
            for name in ("Host", "Transfer_Encoding", "X-HTTP-Method-Override", "X_Original_URL")
        ],
    ]:
        with pytest.raises(e2b.SandboxException, match=said):
            e2b.Sandbox.create(network=network)
    with inside(
        cloud, e2b.Sandbox.create(network=setting({"Authorization": KEY}, "*.test"))
    ) as box:
        assert box.reaches(server.url()) and last(server) == canary
        assert box.reaches(server.url(name="other.test")) and last(server) is None


def test_a_grant_of_headers_is_judged_in_any_proposal(cloud, admin, server, canary):
    e2b.Secret.create("api-key", canary, **admin)
    sandbox = e2b.Sandbox.create(network=setting({"Authorization": "a literal value"}))
    (sealed,) = cloud.provost.environment(sandbox.sandbox_id)["spec"]["headers"]

    def propose(name, **grants):
        action = {"type": "exec", "argv": ["sh", "-c", f"{CURL} {server.url(name=name)}"]}
        environment = {"network": {"allow": [server.at(name)]}, **grants}
        body = {"action": action, "environment": environment}
        return cloud.provost.request("POST", "/v1/operations", body, cloud.key).body.decode()

    added = {"host": "other.test", "set": {"Authorization": [{"secret": "API_KEY"}]}}
    astray = {"secret": "API_KEY", "hosts": ["other.test"]}
    assert "no rule grants the sending" in propose(
        "other.test", headers=[added], send_secrets=[astray]
    )
    assert "was not sealed here" in propose("other.test", headers=[sealed | {"host": "other.test"}])
    assert "must be written" in propose(
        "api.test", secrets=["API_KEY"], placeholders={"API_KEY": "c"}
    )
    assert server.requests == []
    assert "was not put in" in propose("other.test", headers=[added]) and last(server) is None
    propose("api.test", headers=[added | {"host": "api.test"}], send_secrets=[ROUTE])
    assert last(server) == canary


def test_a_variable_holds_a_placeholder(cloud, admin, server, canary):
    secret = e2b.Secret.create("api-key", canary, randomized_placeholder=True, **admin)
    placeholder = e2b.Secret.fill(secret)
    with pytest.raises(e2b.SandboxException, match="not found by name"):
        e2b.Sandbox.create(envs={"API_KEY": KEY})
    sandbox = e2b.Sandbox.create(envs={"API_KEY": placeholder, "LINE": f"Bearer {placeholder}"})
    sandbox.update_network({"allow_out": ["api.test", "other.test"]})
    flags = '-H "Authorization: $LINE"'
    with inside(cloud, sandbox) as box:
        assert box.output("echo $API_KEY") == placeholder + "\n"
        assert canary not in box.curl(server.url(), flags) and last(server) == f"Bearer {canary}"
        assert box.reaches(server.url(name="other.test"), flags)
        assert last(server) == f"Bearer {placeholder}"


def test_a_fork_keeps_the_grants_and_a_snapshot_does_not(cloud, admin, server, canary):
    e2b.Secret.create("api-key", canary, **admin)
    network = setting({"Authorization": KEY}, allow_out=["api.test"])
    parent = e2b.Sandbox.create(network=network, envs={"COPY": KEY})
    (fork,) = parent.fork()
    assert reached(cloud, fork, server) == ["api.test"] and last(server) == canary
    assert fork.get_info().network == parent.get_info().network
    snapshot = parent.create_snapshot().snapshot_id
    assert reached(cloud, e2b.Sandbox.create(snapshot, allow_internet_access=False), server) == []
    with inside(cloud, e2b.Sandbox.create(snapshot)) as box:
        assert box.reaches(server.url(name="other.test"))
        assert box.reaches(server.url(), '-H "X-Api-Key: $COPY"')
        assert (last(server), last(server, "x-api-key")) == (None, KEY)


def test_iam_tokens_are_workload_tokens_that_an_admin_has_bound(cloud, sdk, server):
    issuer = {"workload_tokens": {"issuer": "https://provost.test"}}
    grant(cloud, sections=issuer, allow=["*.test:*"], secrets=["SHOP"])
    cloud.provost.output(
        "secret", "set", "SHOP", "--host", "api.test", "--workload-audience", "shop"
    )

    def create(host="api.test", audience="shop", token_type="JWT-SVID"):
        def transform(context):
            return {"headers": {"Authorization": context.iam.tokens["mine"]}}

        token = sdk.Secret.iam_token(audience=audience, token_type=token_type)
        network = {"rules": {host: [{"transform": transform}]}}
        return sdk.Sandbox.create(iam={"tokens": {"mine": token}}, network=network)

    for options in {"host": "other.test"}, {"audience": "bank"}:
        with pytest.raises(e2b.SandboxException, match="--workload-audience"):
            create(**options)
    with pytest.raises(e2b.SandboxException, match="`X509` is not supported"):
        create(token_type="X509")
    sandbox = create()
    with pytest.raises(e2b.SandboxException, match="no token `other` in `iam`"):
        sandbox.update_network(setting({"X-Api-Key": "${e2b.identity.tokens.other}"}))
    keys = jwk.JWKSet.from_json(cloud.provost.request("GET", "/v1/keys").body)
    with inside(cloud, sandbox) as box:
        for header in "authorization", "x-api-key":
            echoed = box.curl(server.url())
            claims = json.loads(jwt.JWT(jwt=last(server, header), key=keys, algs=["EdDSA"]).claims)
            assert (claims["aud"], claims["sub"], last(server, header) in echoed) == (
                "shop",
                "bot",
                False,
            )
            sandbox.update_network(setting({"X-Api-Key": "${e2b.identity.tokens.mine}"}))


@pytest.mark.needs_sqlite
def test_a_request_with_added_headers_is_held_like_any_other(cloud, canary):
    shop = Shop(cloud.mocks, tls=True)
    grant(cloud, sections={"capabilities": shop.capabilities()}, allow=[shop.at])
    sandbox = e2b.Sandbox.create(network=setting({"X-Account": canary}))
    script = f"""{CURL} --fail --json '{{"sku": "A"}}' {shop.url}/orders"""
    with cloud.provost.start("exec", sandbox.sandbox_id, "--", "sh", "-c", script) as running:
        approval = pending(cloud.provost)
        shown = cloud.provost.output("approval", "show", approval["approval_id"]).decode()
        assert "X-Account: added by the gateway" in shown and shop.posts == []
        approve(cloud.provost, approval)
        running.communicate()
    assert last(shop.server, "x-account") == canary and len(shop.orders) == 1
    assert not stored_anywhere(cloud, canary)


@pytest.mark.needs_node
def test_the_javascript_sdk(cloud, server):
    cloud.act_as("boss", "admin")
    cloud.node("egress.mjs", SERVER=server.url(), OTHER_SERVER=server.url(name="other.test"))
    sent = [request.headers.get("authorization") for request in server.requests]
    assert sent == ["Bearer first value", "Bearer second value", None]
