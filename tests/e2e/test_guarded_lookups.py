"""A guarded server is known by its address only as long as its name can be looked up."""

import shlex

import pytest

from driver import shell_action
from mocks.private_network import PUBLIC_ADDRESS
from mocks.shop import http_route

pytestmark = pytest.mark.needs_root


@pytest.fixture
def server(mocks):
    return mocks.http(address="0.0.0.0")


def guard(provost, mocks, resolver, server, **network):
    resolver.addresses = {"alias.test": [PUBLIC_ADDRESS]}
    export = {"risk": "high", "routes": [http_route("GET", server.url("/export", "shop.test"))]}
    export |= {"read_only": True}
    mocks.configure(provost, network=network, capabilities={"export": export})


def post(provost, server, host):
    command = ["curl", "-sS", "--data", "a", server.url("/orders", host)]
    return provost.observe(shlex.join(command), "--allow", server.at(host))


@pytest.mark.parametrize("host", ["alias.test", PUBLIC_ADDRESS])
def test_no_write_gets_through_while_the_guarded_name_fails(provost, mocks, resolver, server, host):
    guard(provost, mocks, resolver, server)
    resolver.failing = {"shop.test"}
    (blocked,) = post(provost, server, host)["blocked"]
    assert blocked["rule"] == "builtin.lookup" and "shop.test" in blocked["reason"]
    assert server.targets == []
    resolver.failing = set()
    assert post(provost, server, host)["blocked"] == []  # the name does not exist
    assert server.targets == ["/orders"]


def test_no_check_reads_while_the_guarded_name_fails(provost, mocks, resolver, server):
    guard(provost, mocks, resolver, server)
    resolver.failing = {"shop.test"}
    check = {"type": "http", "url": server.url("/export", "alias.test")}
    proposal = {"action": shell_action("true"), "checks": [check]}
    assert "builtin.lookup" in provost.submit(proposal)["summary"] and server.targets == []
    resolver.failing = set()
    assert provost.submit(proposal)["verdict"] == "verified"


def test_a_name_that_only_the_proxy_knows_blocks_no_other(provost, mocks, resolver, server):
    guard(provost, mocks, resolver, server, upstream_proxy="http://127.0.0.1:9")
    resolver.failing = {"shop.test"}
    assert post(provost, server, "api.test")["blocked"] == [] and server.targets == ["/orders"]
