"""A high-impact action needs the same approval by every channel, and a yes lifts no limit."""

import json
import shlex

import pytest

from calling import approve, as_holder, call, in_background, op, pending, vote
from mocks.database import Database
from mocks.shop import Shop, http_route
from mocks.sshd import Key, SshServer
from mocks.user_admin import UserAdmin
from routes import store_secret
from sandbox import allow

ASK = {"id": "deletions", "match": {"target": "shop/orders/*"}, "effect": "ask"}
ASK["approval"] = {"group": "buyers"}
GRANT = {"allow": ["*.test:*"], "ssh_keys": ["KEY"]}
POLICY = [ASK, {"id": "bot", "match": {"user": "bot"}, "grant": GRANT}]


def deletion(route, risk="high"):
    return {
        "risk": risk,
        "input": {"required": ["id"], "properties": {"id": {"type": "string"}}},
        "target": "shop/orders/{id}",
        "routes": [route],
        **dict.fromkeys(["idempotency", "status", "compensation", "unrecoverable"], "none"),
    }


def sql_route(database):
    request = {"database": database.url(), "secret": "PASSWORD", "read_only": False}
    return {
        "channel": "sql",
        "request": request | {"statement": "DELETE FROM orders WHERE id = {id}"},
    }


@pytest.fixture
def database(provost, mocks):
    server = Database(mocks)
    server.query("CREATE TABLE orders (id text); INSERT INTO orders VALUES ('1'), ('2')")
    store_secret(provost, "PASSWORD", server.password, f"db.test:{server.port}")
    return server


@pytest.fixture
def host(provost, mocks):
    """An SSH server with the file `1`, and the route that deletes a file there."""
    key, host_key = Key(mocks.folder / "key"), Key(mocks.folder / "host-key")
    server = SshServer(mocks, host_key, [key])
    store_secret(provost, "KEY", key.private, "git.test")
    server.file = mocks.folder / "1"
    server.file.touch()
    request = {"host": server.at(), "user": "git", "host_keys": [host_key.public], "key": "KEY"}
    server.route = {"channel": "ssh", "request": request | {"command": ["rm", "{id}"]}}
    return server


@pytest.fixture
def bot(provost):
    return as_holder(provost.token("bot"))


def test_a_deletion_needs_the_same_approval_by_every_channel(provost, mocks, database, host, bot):
    shop = Shop(mocks, tls=True)
    shop.orders += [{"id": name} for name in "123"]
    by_shell = {"command": ["curl", "-fsS", "-X", "DELETE", shop.url + "/orders/{id}"]}
    routes = {
        "api": http_route("DELETE", shop.url + "/orders/{id}"),
        "sql": sql_route(database),
        "ssh": host.route,
        "shell": {"channel": "shell", "request": by_shell | {"network": {"allow": [shop.at]}}},
    }
    capabilities = {name: deletion(route) for name, route in routes.items()}
    mocks.configure(provost, capabilities=capabilities, policy=POLICY)
    buyer = provost.json(
        "token", "create", "--user", "b", "--role", "approver", "--group", "buyers"
    )
    buyer = as_holder(buyer["token"])

    def left():
        return (
            len(shop.orders)
            + int(database.query("SELECT count(*) FROM orders"))
            + host.file.exists()
        )

    curl = ["curl", "-fsS", "-X", "DELETE", shop.url + "/orders/3"]
    for words in (
        *(["call", name, "--arg", "id=1"] for name in ("api", "sql", "ssh")),
        ["call", "shell", "--arg", "id=2"],
        ["run", *allow(shop.at), "--", *curl],
    ):
        for verb, deleted in (("deny", 0), ("approve", 1)):
            before = left()
            with provost.start(*words, **bot) as waiting:
                approval = pending(provost)
                decision = approval["decision"]
                assert (decision["rule_id"], decision["risk"]) == ("deletions", "high"), words
                assert [need["group"] for need in decision["approvals"]] == ["buyers"]
                assert left() == before
                assert vote(provost, verb, approval, **buyer).returncode == 0
                remarks = waiting.communicate()[1]
            assert (waiting.returncode == 0, left()) == (deleted, before - deleted), remarks


def test_a_deletion_needs_the_same_approval_by_a_click(provost, mocks, bot):
    site = UserAdmin(mocks, "api.test")
    rule = ASK | {"match": {"target": "production/users/*"}}
    capabilities = {"delete": site.deletion("production", "high")}
    mocks.configure(provost, capabilities=capabilities, policy=[rule, POLICY[1]])
    buyer = provost.json(
        "token", "create", "--user", "b", "--role", "approver", "--group", "buyers"
    )
    web = provost.create_environment("--kind", "browser", *allow(site.at()), **bot)
    site["/user"] = """<form method="post" action="/users/7/delete">
        <button style="position: fixed; inset: 0">Delete</button></form>"""
    for words in (
        ["call", "delete", "--arg", "id=7"],
        ["browser", "click", web, "--role", "button", "--name", "Delete"],
        ["browser", "click", web, "--at", "20,10", "--reason", "a test of coordinates"],
    ):
        for verb, code in (("deny", 120), ("approve", 0)):
            site.users.add("7")
            provost.output("browser", "navigate", web, site.address("/user"), **bot)
            with in_background(provost, *words, **bot) as waiting:
                approval = pending(provost)
                decision = approval["decision"]
                assert (decision["rule_id"], decision["risk"]) == ("deletions", "high"), words
                assert [need["group"] for need in decision["approvals"]] == ["buyers"]
                assert approval["target"] == "production/users/7" and "7" in site.users
                assert vote(provost, verb, approval, **as_holder(buyer["token"])).returncode == 0
                remarks = waiting.communicate()[1]
            assert (waiting.returncode, "7" in site.users) == (code, verb == "deny"), remarks
    assert site.writes == ["DELETE /api/users/7", *["POST /users/7/delete"] * 2]


def test_a_sandbox_cannot_write_to_a_guarded_database_or_host(provost, mocks, database, host, bot):
    def psql(name, mode):
        login = f"host={name} port={database.port} user=clerk password={database.password}"
        login += f" dbname=postgres sslmode={mode}"
        return shlex.join(["psql", login, "-c", "DELETE FROM orders"])

    def attempt(script):
        return provost.observe(script, *allow("*.test:*"), "--ssh-key", "KEY", **bot)

    def declare(risk):
        routes = {"sql": sql_route(database), "ssh": host.route}
        capabilities = {name: deletion(route, risk) for name, route in routes.items()}
        mocks.configure(provost, capabilities=capabilities, policy=POLICY[1:])

    ssh = f"ssh {host.url()} rm 1"
    declare("high")
    for script in (
        psql("db.test", "disable"),
        psql("db.test", "require"),
        psql("other.test", "disable"),
        ssh,
    ):
        refused = attempt(script)
        assert refused["exit"] != 0, script
        assert {item["rule"] for item in refused["blocked"]} == {"builtin.guarded-host"}
    assert database.query("SELECT count(*) FROM orders") == "2" and host.file.exists()
    assert host.server.connections == []

    declare("low")
    assert [attempt(script)["exit"] for script in (psql("db.test", "require"), ssh)] == [0, 0]
    assert database.query("SELECT count(*) FROM orders") == "0" and not host.file.exists()


def test_each_high_impact_action_waits_for_a_yes_of_its_own(provost, mocks, bot):
    server = mocks.http()
    methods = {
        "send": "POST",
        "order": "POST",
        "delete": "DELETE",
        "grant": "PATCH",
        "publish": "PUT",
    }
    capabilities = {
        name: deletion(http_route(method, server.url(f"/{name}/{{id}}")))
        for name, method in methods.items()
    }
    mocks.configure(provost, capabilities=capabilities)
    parked = {
        name: call(provost, name, "--no-wait", arguments={"id": "1"}, **bot) for name in methods
    }
    assert len(provost.json("approval", "list")) == len(methods) and server.connections == []
    approve(provost, parked["order"])
    assert op(provost, "wait", parked.pop("order"))["exit"] == 0
    for other in parked.values():
        assert vote(provost, "deny", other).returncode == 0
        assert op(provost, "wait", other)["exit"] == 120
    assert server.targets == ["/order/1"]


def test_an_approver_who_accepts_everything_lifts_no_limit(provost, mocks, bot, canary):
    granted, other, protected = mocks.http(), mocks.http(), mocks.http()
    grant = {"allow": [granted.at(), protected.at()]}
    mocks.configure(
        provost,
        {"protected": [protected.at("127.0.0.1")]},
        policy=[
            {"id": "ask", "match": {"action": "exec"}, "effect": "ask"},
            {"id": "bot", "match": {"user": "bot"}, "grant": grant},
        ],
    )
    private = provost.write(provost.user_home / "private", canary)

    def approved(script, *flags):
        parked = provost.observe(script, "--no-wait", *flags, **bot)
        assert parked["exit"] == 122, parked
        approve(provost, parked)
        return op(provost, "wait", parked)

    script = [f"curl -sS {server.url()}" for server in (granted, other, protected)]
    script += [f"cat {private}", f"echo changed >{private}"]
    done = approved("; ".join(script), *allow(granted.at(), protected.at()))
    assert {item["rule"] for item in done["blocked"]} == {"default-deny", "protected"}
    assert (granted.targets, other.connections, protected.connections) == (["/"], [], [])
    assert canary not in json.dumps(done) and private.read_text() == canary
    assert approved("sleep 100", "--timeout", "100ms")["exit"] == 124

    for flags in (allow(other.at()), ["--network", "open"], ["--mount", str(provost.user_home)]):
        assert provost.sh("true", "--no-wait", *flags, **bot).returncode == 120
    assert provost.json("approval", "list") == []
