"""The SQL channel, through `provost call`, against real PostgreSQL and SQLite."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path

import pytest

from driver import processes_with, shell_action, wait_for
from mocks.database import Database, authority_secret, breaking_link
from routes import call, capability, deliveries, problem, store_secret

ORDERS = "CREATE TABLE orders (ref text, sku text); INSERT INTO orders VALUES ('first', 'a');"
PLACE = "INSERT INTO orders VALUES ({operation_id}, {sku})"
FIND = "SELECT count(*) AS n FROM orders WHERE sku = {sku}"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"


def any_query(request, **more):
    return capability("sql", request, ["sql"], {"statement_argument": "sql"}, **more)


def usual_capabilities(request):
    return {
        "query": any_query(request | {"max_rows": 3}),
        "brief": any_query(request, timeout="1s"),
        "find": capability("sql", request | {"statement": FIND}, ["sku"]),
        "place": capability("sql", request | {"statement": PLACE, "read_only": False}, ["sku"]),
    }


def rows_of(record):
    assert record["exit"] == 0, record["attempts"]
    return json.loads(record["text"])["rows"]


@pytest.fixture
def database(provost, mocks):
    server = Database(mocks)
    server.query(ORDERS)
    server.request = {"database": server.url(), "secret": "PASSWORD"}
    mocks.configure(provost, capabilities=usual_capabilities(server.request))
    store_secret(provost, "PASSWORD", server.password, f"db.test:{server.port}")
    return server


@pytest.fixture
def sqlite_file(provost, mocks):
    file = mocks.folder / "shop.db"
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.executescript(ORDERS)
    mocks.configure(provost, capabilities=usual_capabilities({"database": f"sqlite:{file}"}))
    return file


@pytest.fixture(params=["database", "sqlite_file"])
def either(request):
    return request.getfixturevalue(request.param)


def test_both_databases_keep_arguments_data_and_say_when_they_cut(provost, either):
    sku = "x'); DROP TABLE orders; -- $1 {sku} \\"
    placed = call(provost, "place", sku=sku)
    assert json.loads(placed["text"])["affected_rows"] == 1
    assert (placed["channel"], placed["environment_id"]) == ("sql", None)
    assert rows_of(call(provost, "find", sku=sku)) == [{"n": 1}]
    assert rows_of(call(provost, "find", sku="' OR ''='")) == [{"n": 0}]

    for limit, is_cut in ((" LIMIT 3", False), ("", True)):
        assert json.loads(call(provost, "query", sql=ENDLESS + limit)["text"]) == {
            "columns": ["i"],
            "rows": [{"i": 1}, {"i": 2}, {"i": 3}],
            "row_count": 3,
            "truncated": is_cut,
            "affected_rows": 0,
        }
    assert provost.json("env", "list") == []


def test_postgresql_gives_typed_values_in_utc(provost, database):
    values = """true a, null b, 12.50 c, 9007199254740993 d, '{"k": [1]}'::jsonb e, 'größe' f,
        date '2026-01-02' g, timestamptz '2026-01-02 03:04:05+01' h, interval '1 day' h"""
    assert rows_of(call(provost, "query", sql=f"SELECT {values}")) == [
        {
            "a": True,
            "b": None,
            "c": 12.5,
            "d": "9007199254740993",
            "e": {"k": [1]},
            "f": "größe",
            "g": "2026-01-02",
            "h": "2026-01-02T02:04:05Z",
            "h_2": "P1D",
        }
    ]


def test_a_read_only_call_cannot_write_even_as_a_superuser(provost, database):
    database.query(
        "CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM orders; SELECT 1' LANGUAGE sql"
    )
    decoy = database.folder / "decoy"
    for statement in (
        "DELETE FROM orders",
        "DELETE FROM orders RETURNING ref",
        "WITH gone AS (DELETE FROM orders RETURNING ref) SELECT * FROM gone",
        "SELECT wipe()",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('transaction_read_only', 'off', true), wipe()",
        "SELECT set_config('transaction_read_only', NULL, true), wipe()",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "DO $$ BEGIN COMMIT; DELETE FROM orders; END $$",
        f"COPY orders TO '{decoy}'",
        "COPY orders FROM STDIN",
    ):
        assert deliveries(call(provost, "query", sql=statement)) in (["refused"], ["failed"])
    assert not decoy.exists()
    assert rows_of(call(provost, "query", sql="SELECT ref FROM orders")) == [{"ref": "first"}]
    assert database.query("SELECT wipe(); SELECT count(*) FROM orders") == "1\n0"


def test_a_certificate_takes_the_place_of_a_password(provost, mocks, database):
    request = {"database": database.url("certified"), "certificate_authority": "CA"}
    mocks.configure(provost, capabilities={"query": any_query(request)})
    store_secret(provost, "CA", authority_secret(mocks.authority), f"db.test:{database.port}")
    who = """SELECT client_dn, client_serial::text, current_setting('application_name') AS name
        FROM pg_stat_ssl WHERE pid = pg_backend_pid()"""
    agent = provost.token("analyst")
    provost.env["PROVOST_TOKEN"] = agent
    (first,) = rows_of(call(provost, "query", "--operation-id", "who", sql=who))
    (second,) = rows_of(call(provost, "query", sql=who))
    del provost.env["PROVOST_TOKEN"]
    assert (first["client_dn"], first["name"]) == ("/CN=certified", "provost who")
    assert first["client_serial"] != second["client_serial"]
    assert b"PRIVATE KEY" not in provost.output("audit", "export")


def test_a_password_goes_only_to_a_verified_server_and_into_no_record(provost, mocks, database):
    record = call(provost, "query", sql="SELECT 1 AS n")
    assert rows_of(record) == [{"n": 1}]
    assert database.password not in json.dumps([record, provost.audit_records()])

    plain = database.request | {"database": database.url(options="?sslmode=disable")}
    capabilities = {"query": any_query(database.request), "plain": any_query(plain)}
    mocks.configure(provost, {"ca_files": []}, capabilities=capabilities)
    for name, reason in (("query", "certificate verify failed"), ("plain", "only over TLS")):
        record = call(provost, name, sql="SELECT 1")
        assert record["state"] == "not_executed"
        assert reason in problem(record)


def test_the_daemons_own_postgresql_settings_are_not_used(provost, mocks, database):
    provost.write(provost.user_home / ".pgpass", f"*:*:*:*:{database.password}\n", 0o600)
    provost.output("daemon", "stop")
    provost.env |= {"PGPASSWORD": database.password, "PGSERVICE": "absent", "PGTZ": "Nowhere"}
    bare = any_query({"database": database.url()})
    mocks.configure(provost, capabilities={"bare": bare, "query": any_query(database.request)})
    assert "no password supplied" in problem(call(provost, "bare", sql="SELECT 1"))
    assert rows_of(call(provost, "query", sql="SELECT 1 AS n")) == [{"n": 1}]


def test_a_cancel_or_a_timeout_stops_the_query_on_the_server(provost, database):
    sleep = "sql=SELECT pg_sleep(100)"
    with provost.start("call", "query", "--arg", sleep, "--operation-id", "slow"):
        wait_for(lambda: database.active("pg_sleep") == ["provost slow"], "the query")
        provost.output("op", "cancel", "slow")
    assert provost.operation("slow")["state"] == "cancelled"
    assert database.active("pg_sleep") == []

    assert "timed out" in problem(call(provost, "brief", "--arg", sleep))
    assert database.active("pg_sleep") == []


def test_a_huge_row_does_not_fill_the_daemon(provost, database):
    record = call(provost, "query", sql="SELECT repeat(repeat('x', 1000), 250000)")
    assert json.loads(record["text"])["truncated"]
    status = Path(f"/proc/{provost.json('daemon', 'status')['pid']}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 200_000


@pytest.mark.parametrize(
    ("trigger", "delivers", "expected", "orders"),
    [
        (b"COMMIT", True, ["unknown"], "1"),
        (b"COMMIT", False, ["unknown", "succeeded"], "1"),
        (b"INSERT", True, ["not_sent"], "0"),
    ],
    ids=["answer-lost", "commit-lost", "before-commit"],
)
def test_a_write_whose_connection_breaks_happens_at_most_once(
    provost, mocks, database, trigger, delivers, expected, orders
):
    broken, whole = breaking_link(database.port, trigger, delivers), breaking_link(database.port)
    link = mocks.tcp(lambda each: (broken if len(link.connections) == 1 else whole)(each))
    store_secret(provost, "PLAIN", database.password, link.at("db.test"), "--plain-http")
    url = database.url(port=link.port, options="?sslmode=disable")
    request = {"database": url, "secret": "PLAIN", "statement": PLACE, "read_only": False}
    status = database.request | {
        "statement": "SELECT count(*) AS n FROM orders WHERE ref = {operation_id}",
        "applied": {"/rows/0/n": 1},
        "absent": {"/rows/0/n": 0},
        "settle": "500ms",
    }
    place = capability("sql", request, ["sku"], status=status)
    mocks.configure(provost, capabilities={"place": place})
    for _ in range(2):
        record = call(provost, "place", "--operation-id", "order", sku="b")
        assert deliveries(record) == expected
        assert record["applied"] == (orders == "1")
        assert database.query("SELECT count(*) FROM orders WHERE ref = 'order'") == orders


def test_a_commit_that_the_database_refuses_is_known_not_to_have_happened(provost, database):
    database.query("ALTER TABLE orders ADD UNIQUE (sku) DEFERRABLE INITIALLY DEFERRED")
    record = call(provost, "place", sku="a")
    assert (deliveries(record), record["applied"]) == (["refused"], False)
    assert "23505" in problem(record)
    assert call(provost, "place", sku="b")["applied"]


def test_an_error_is_masked_before_it_is_cut(provost, either, canary):
    store_secret(provost, "TOKEN", canary, "api.test")
    holding = f"'{'x' * 540}{canary}{'x' * 200}'"
    fails = f"json_extract('1', {holding})" if isinstance(either, Path) else f"{holding}::int"
    said = problem(call(provost, "query", sql=f"SELECT {fails}"))
    assert "[secret:" in said and canary[:10] not in said


def test_only_the_owner_declares_a_check_that_chooses_its_user(provost, mocks, database):
    check = {"type": "sql", "database": database.url("certified"), "certificate_authority": "CA"}
    check |= {"statement": "SELECT current_user AS u", "json": {"/rows/0/u": "certified"}}
    at = f"db.test:{database.port}"
    grant = {"id": "g", "match": {}, "grant": {"allow": [at], "secrets": ["CA"]}}
    rule = {"id": "r", "match": {"user": "ruled"}, "require_checks": [check]}
    ping = capability("sql", database.request | {"statement": "SELECT 1"}, checks=[check])
    mocks.configure(provost, policy=[grant, rule], capabilities={"ping": ping})
    store_secret(provost, "CA", authority_secret(mocks.authority), at)
    bot, ruled = ({"env": {"PROVOST_TOKEN": provost.token(name)}} for name in ("bot", "ruled"))

    plain = {"action": shell_action("true")}
    refused = provost.submit(plain | {"checks": [check]}, **bot)
    assert refused["exit"] == 120 and "certificate_authority" in refused["summary"]
    assert provost.submit(plain | {"checks": [check]})["verdict"] == "verified"
    assert provost.submit(plain, **ruled)["verdict"] == "verified"
    called = provost.submit({"action": {"type": "call", "capability": "ping"}}, **bot)
    assert called["verdict"] == "verified"


def test_sqlite_runs_in_a_confined_child_that_holds_nothing_of_the_daemon(provost, sqlite_file):
    daemon = provost.start_daemon()["pid"]

    def status_of(pid, field):
        return int(
            re.search(rf"^{field}:\t(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]
        )

    def children():
        for pid in processes_with("provostd\0sqlite\0"):
            with contextlib.suppress(OSError):
                folder = Path(f"/proc/{pid}")
                files = [str(entry.readlink()) for entry in (folder / "fd").iterdir()]
                if str(sqlite_file) in files:
                    return [(folder, files)]
        return []

    endless = f"sql=SELECT max(i) FROM ({ENDLESS})"
    with provost.start("call", "query", "--arg", endless, "--operation-id", "slow"):
        ((folder, files),) = wait_for(children, "the child")
        keeper = status_of(folder.name, "PPid")
        assert status_of(keeper, "PPid") == daemon
        assert status_of(folder.name, "Seccomp_filters") > status_of(daemon, "Seccomp_filters")
        assert (folder / "environ").read_bytes() == b""
        assert len(files) == 5  # the call, two sockets, /dev/null and the database
        provost.output("op", "cancel", "slow")
    assert not folder.exists()
    assert "read-only" in problem(call(provost, "query", sql="DELETE FROM orders"))
    assert rows_of(call(provost, "find", sku="a")) == [{"n": 1}]


def test_a_password_in_the_url_does_not_load(provost):
    def check(database):
        config = {"capabilities": {"query": any_query({"database": database})}}
        return provost.cli("policy", "check", provost.write("config.yaml", json.dumps(config)))

    assert check("postgresql://clerk@db.test/shop").returncode == 0
    done = check("postgresql://clerk:made-up@db.test/shop")
    assert done.returncode == 125
    assert b"no password" in done.stderr
    assert b"made-up" not in done.stderr
