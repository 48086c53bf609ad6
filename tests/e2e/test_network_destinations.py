"""Which hosts and ports each level and rule opens, and which stay closed whatever is granted."""

import shlex

import pytest

from mocks.private_network import (
    OTHER_PRIVATE_ADDRESS,
    OTHER_PUBLIC_ADDRESS,
    PRIVATE_ADDRESS,
    PUBLIC_ADDRESS,
)
from mocks.services import unused_port
from mocks.tcp import echo
from mocks.web import redirect_to
from sandbox import CURL, Sandbox, allow

HOST = "host.provost.internal"
OPEN = ["--network", "open"]


def test_at_level_none_a_connection_is_refused_and_blocked_says_how_to_allow_it(anyone, mocks):
    server = mocks.https()
    mocks.configure(anyone)
    script = f"{CURL} {server.url()}"
    observation = anyone.observe(script)
    assert observation["exit"] == 7
    assert server.connections == []
    (blocked,) = observation["blocked"]
    assert (blocked["host"], blocked["port"]) == ("api.test", server.port)
    assert blocked["hint"] == f"--allow {server.at()}"
    assert blocked["hint"] in anyone.sh(script).stderr.decode()
    assert anyone.sh(script, *shlex.split(blocked["hint"])).stdout == b"hello\n"


def test_a_rule_opens_its_ports_and_not_their_neighbours(anyone, mocks):
    servers = sorted((mocks.tcp(echo) for _ in range(4)), key=lambda server: server.port)
    ports = [server.port for server in servers]
    mocks.configure(anyone)
    rules = [f"api.test:{ports[1]}", f"db.test:{ports[1]}-{ports[2]}", "git.test:*", "other.test"]
    expected = {"api.test": ports[1:2], "db.test": ports[1:3], "git.test": ports, "other.test": []}
    with Sandbox(anyone, *allow(*rules)) as box:
        reached = {name: [port for port in ports if box.echoes(name, port)] for name in expected}
    assert reached == expected
    assert [len(server.connections) for server in servers] == [1, 3, 2, 1]


@pytest.mark.needs_root
def test_a_rule_without_a_port_means_80_and_443(provost, mocks):
    for port in (80, 81):
        mocks.http(port=port)
    for port in (443, 444):
        mocks.https(port=port)
    mocks.configure(provost)
    with Sandbox(provost, *allow("api.test", "GET git.test/**")) as box:
        for name in ("api.test", "git.test"):
            assert box.reaches(f"http://{name}/")
            assert box.reaches(f"https://{name}/")
            assert not box.reaches(f"http://{name}:81/")
            assert not box.reaches(f"https://{name}:444/")


def test_a_wildcard_covers_the_names_below_it_and_no_others(provost, mocks):
    server = mocks.tcp(echo)
    below, others = ["a.cdn.test", "b.a.cdn.test"], ["cdn.test", "xcdn.test", "a.cdn.test.db.test"]
    mocks.configure(provost, {"hosts": dict.fromkeys(["*.cdn.test", *others], "127.0.0.1")})
    with Sandbox(provost, *allow(server.at("*.cdn.test"))) as box:
        assert [name for name in below + others if box.echoes(name, server.port)] == below
    assert len(server.connections) == len(below)


@pytest.mark.needs_root
def test_a_range_opens_its_addresses_and_no_others(anyone, mocks):
    port = mocks.tcp(echo, address="0.0.0.0").port
    addresses = [PRIVATE_ADDRESS, OTHER_PRIVATE_ADDRESS, PUBLIC_ADDRESS, OTHER_PUBLIC_ADDRESS]
    for rule, expected in (
        ("10.77.0.0/24", [PRIVATE_ADDRESS]),
        (OTHER_PRIVATE_ADDRESS, [OTHER_PRIVATE_ADDRESS]),
        ("203.0.113.0/29", [PUBLIC_ADDRESS]),
        ("0.0.0.0/0", [PUBLIC_ADDRESS, OTHER_PUBLIC_ADDRESS]),
    ):
        with Sandbox(anyone, *allow(f"{rule}:{port}")) as box:
            assert [address for address in addresses if box.echoes(address, port)] == expected


def test_one_port_of_the_host_is_reached_only_by_an_exact_rule(anyone, mocks):
    granted, neighbour = mocks.tcp(echo), mocks.tcp(echo)
    for flags in (OPEN, allow("*.provost.internal:*"), allow("127.0.0.0/8:*")):
        with Sandbox(anyone, *flags) as box:
            assert not box.echoes(HOST, granted.port), flags
            assert not box.echoes("127.0.0.1", granted.port), flags
    assert granted.connections == []
    with Sandbox(anyone, *allow(granted.at(HOST))) as box:
        assert box.echoes(HOST, granted.port)
        assert not box.echoes(HOST, neighbour.port)
        assert not box.echoes("localhost", granted.port)
    assert (len(granted.connections), neighbour.connections) == (1, [])


def test_a_redirect_to_a_host_that_is_not_allowed_fails_with_a_hint_that_works(anyone, mocks):
    cdn = mocks.https()
    server = mocks.https(redirect_to(cdn.url("/file", "files.cdn.test")))
    mocks.configure(anyone)
    script = f"{CURL} --location {server.url()}"
    observation = anyone.observe(script, *allow(server.at()))
    assert observation["exit"] not in (0, 28)
    assert cdn.connections == []
    (blocked,) = observation["blocked"]
    assert (blocked["host"], blocked["port"]) == ("files.cdn.test", cdn.port)
    assert blocked["rule"] == "default-deny"
    assert blocked["policy_version"]
    done = anyone.sh(script, *allow(server.at()), *shlex.split(blocked["hint"]))
    assert (done.stdout, done.stderr) == (b"hello\n", b"")


def test_level_open_reaches_the_operators_names_without_a_rule_and_records_it(anyone, mocks):
    server = mocks.https()
    mocks.configure(anyone)
    with Sandbox(anyone, *OPEN) as box:
        assert box.reaches(server.url())
    (event,) = box.record["network_events"]
    assert (event["host"], event["port"], event["allowed"]) == ("api.test", server.port, True)


@pytest.mark.needs_root
def test_level_open_reaches_public_addresses_and_no_private_ones(anyone, mocks):
    server = mocks.tcp(echo, address="0.0.0.0")
    with Sandbox(anyone, *OPEN) as box:
        assert not box.echoes(PRIVATE_ADDRESS, server.port)
        assert not box.echoes(f"::ffff:{PRIVATE_ADDRESS}", server.port)
        assert server.connections == []
        assert box.echoes(PUBLIC_ADDRESS, server.port)
    assert box.blocked == {(PRIVATE_ADDRESS, server.port): "builtin.private"}
    with Sandbox(anyone, *OPEN, *shlex.split(box.observation["blocked"][0]["hint"])) as box:
        assert box.echoes(PRIVATE_ADDRESS, server.port)


@pytest.mark.needs_root
def test_a_database_port_needs_a_rule_and_no_rule_opens_a_container_engine(provost, mocks):
    database, engine = (mocks.tcp(echo, address=PUBLIC_ADDRESS, port=port) for port in (5432, 2375))
    with Sandbox(provost, *OPEN) as box:
        assert not box.echoes(PUBLIC_ADDRESS, database.port)
        assert not box.echoes(PUBLIC_ADDRESS, engine.port)
    assert database.connections == []
    assert box.blocked == {
        (PUBLIC_ADDRESS, database.port): "builtin.database-port",
        (PUBLIC_ADDRESS, engine.port): "builtin.container-engine",
    }
    with Sandbox(provost, *allow(database.at(PUBLIC_ADDRESS), engine.at(PUBLIC_ADDRESS))) as box:
        assert box.echoes(PUBLIC_ADDRESS, database.port)
        assert not box.echoes(PUBLIC_ADDRESS, engine.port)
    assert engine.connections == []


@pytest.mark.parametrize("level", ["none", "allowlist", "open"])
def test_a_protected_destination_gets_nothing_at_any_level(anyone, mocks, level):
    by_address, by_name = mocks.http(), mocks.http()
    urls = [by_address.url(), by_address.url("/", HOST), by_name.url("/", "db.test")]
    redirectors = [mocks.http(redirect_to(url)) for url in urls]
    mocks.configure(anyone, {"protected": [by_address.at("127.0.0.1"), "db.test"]})
    rules = allow("api.test:*", "db.test:*", f"{HOST}:*") if level != "none" else []
    with Sandbox(anyone, "--network", level, *rules) as box:
        for url in urls + [server.url() for server in redirectors]:
            assert not box.reaches(url, "--location"), url
        assert by_address.connections == by_name.connections == []
        assert box.reaches(by_name.url()) == (level != "none")
    if level != "none":
        assert [len(server.requests) for server in redirectors] == [1, 1, 1]
        assert list(box.blocked.values()) == ["protected"] * 3
        assert not any("--allow" in each["hint"] for each in box.observation["blocked"])


def test_the_daemons_own_port_is_out_of_reach(anyone, mocks):
    server = mocks.http()
    mocks.configure(anyone, listen="127.0.0.1:0")
    url = anyone.start_daemon()["url"]
    assert anyone.request("GET", "/healthz", url=url).status == 200
    port = int(url.rpartition(":")[2])
    with Sandbox(anyone, *OPEN, *allow("api.test:*", f"{HOST}:*")) as box:
        for name in ("api.test", HOST):
            assert box.reaches(server.url("/", name))
            assert box.status(f"http://{name}:{port}/healthz") in (0, 403)
    assert box.blocked == {("api.test", port): "builtin.daemon", (HOST, port): "builtin.daemon"}


def test_one_operations_grant_is_of_no_use_to_another(provost, mocks):
    server = mocks.tcp(echo)
    mocks.configure(provost)
    with Sandbox(provost, *allow(server.at())) as granted:
        address = granted.output("getent ahostsv4 api.test").split()[0]
        assert granted.echoes(address, server.port)
        with Sandbox(provost, *allow("other.test")) as stranger:
            assert not stranger.echoes(address, server.port)
            assert not stranger.echoes("api.test", server.port)
    assert len(server.connections) == 1


def test_an_allowed_host_that_is_down_fails_at_once_and_the_record_says_why(provost, mocks):
    mocks.configure(provost)
    port = unused_port()
    with Sandbox(provost, *allow(f"api.test:{port}")) as box:
        assert box.sh(f"{CURL} https://api.test:{port}/").returncode not in (0, 28)
    (event,) = box.record["network_events"]
    assert event["allowed"]
    assert "refused" in event["reason"].lower()
