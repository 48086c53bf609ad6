"""A check is asked about by nobody, so it must not read what a capability guards."""

import pytest

from driver import shell_action
from holders import Holder
from mocks.shop import http_route
from routes import capability

HEADERS = {"headers": {"X-Trace": "1"}}


def checked(provost, check, **options):
    return provost.submit({"action": shell_action("true"), "checks": [check]}, **options)


@pytest.fixture
def server(mocks):
    return mocks.http()


def guard(provost, mocks, url, hosts):
    export = {"risk": "high", "read_only": True, "routes": [http_route("GET", url)]}
    mocks.configure(provost, network={"hosts": hosts}, capabilities={"export": export})


def reads_of(host, server):
    base = f"http://{host}:{server.port}"
    return [{"type": "http", "url": base + "/export"}, {"type": "http", "url": base, **HEADERS}]


def test_another_host_on_the_same_port_is_not_guarded(provost, mocks, server):
    hosts = {"api.test": "127.0.0.1", "db.test": "10.9.9.9"}
    guard(provost, mocks, f"http://db.test:{server.port}/export", hosts)
    assert [checked(provost, check)["exit"] for check in reads_of("api.test", server)] == [0, 0]


@pytest.mark.parametrize("host", ["db.test", "api.test", "127.0.0.1", "host.provost.internal"])
def test_a_guarded_host_is_known_by_its_aliases_and_its_address(provost, mocks, server, host):
    hosts = {"api.test": "127.0.0.1", "db.test": "127.0.0.1"}
    guard(provost, mocks, f"http://db.test:{server.port}/export", hosts)
    assert [checked(provost, check)["exit"] for check in reads_of(host, server)] == [120, 120]
    assert checked(provost, {"type": "http", "url": server.url("/health")})["exit"] == 0
    assert server.targets == ["/health"]


@pytest.mark.parametrize("names", [("localhost", "api.test"), ("api.test", "localhost")])
def test_an_address_that_only_a_lookup_tells_is_guarded_too(provost, mocks, server, names):
    guarded, other = names
    hosts = {"api.test": "127.0.0.1", "localhost": "127.0.0.0/8"}
    guard(provost, mocks, f"http://{guarded}:{server.port}/export", hosts)
    for check in reads_of(other, server):
        blocked = checked(provost, check)
        assert blocked["verdict"] == "inconclusive" and "builtin.check" in blocked["summary"]
    health = {"type": "http", "url": f"http://{other}:{server.port}/health"}
    assert checked(provost, health)["exit"] == 0
    assert server.targets == ["/health"]


def test_a_database_is_guarded_by_its_host_and_not_by_its_port(provost, mocks, server):
    def decision(guarded_at):
        request = {"database": f"postgresql://a@db.test:{server.port}/b", "statement": "SELECT 1"}
        mocks.configure(
            provost,
            network={"hosts": {"api.test": "127.0.0.1", "db.test": guarded_at}},
            capabilities={"export": capability("sql", request, risk="high", read_only=True)},
            policy=[{"id": "g", "match": {}, "grant": {"allow": [server.at()]}}],
        )
        check = {"type": "sql", "database": f"postgresql://a@{server.at()}/b"}
        proposal = {
            "action": shell_action("true"),
            "checks": [check | {"statement": "SELECT 1", "rows": 1}],
        }
        return Holder.create(provost, "bot").request("POST", "/v1/tickets", proposal)

    assert decision("10.9.9.9").json["ticket"]
    assert "guarded by the capability export" in decision("127.0.0.1").json["detail"]
