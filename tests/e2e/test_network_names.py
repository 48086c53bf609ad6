"""A name is looked up only once it is allowed, and the address that comes back is judged too."""

import pytest

from mocks.private_network import (
    OTHER_PRIVATE_ADDRESS,
    OTHER_PUBLIC_ADDRESS,
    PRIVATE_ADDRESS,
    PUBLIC_ADDRESS,
)
from mocks.tcp import echo
from sandbox import Sandbox, allow

pytestmark = pytest.mark.needs_root

LEVELS = {"allowlist": allow("*.public.test:*"), "open": ["--network", "open"]}


@pytest.fixture
def server(mocks):
    """On every address."""
    return mocks.tcp(echo, address="0.0.0.0")


def test_an_allowed_name_is_looked_up_and_a_denied_one_never_is(provost, resolver, server):
    denied = ["denied.test", "loot.allowed.test", "allowed.test.denied.test"]
    resolver.addresses = {name: [PUBLIC_ADDRESS] for name in ["allowed.test", *denied]}
    with Sandbox(provost) as box:
        assert not box.echoes("allowed.test", server.port)
    with Sandbox(provost, *allow(server.at("allowed.test"))) as box:
        for name in denied:
            assert not box.echoes(name, server.port)
        assert not box.echoes("allowed.test", server.port + 1)
        assert resolver.asked == []
        assert box.echoes("allowed.test", server.port)
    assert set(resolver.asked) == {"allowed.test"}
    (event,) = [event for event in box.record["network_events"] if event["allowed"]]
    assert event["address"].startswith(PUBLIC_ADDRESS)


def test_a_rule_for_addresses_has_no_name_looked_up(provost, resolver, server):
    resolver.addresses = {"loot.denied.test": [PUBLIC_ADDRESS]}
    with Sandbox(provost, *allow(server.at("203.0.113.0/24"))) as box:
        assert not box.echoes("loot.denied.test", server.port)
        assert box.echoes(PUBLIC_ADDRESS, server.port)
    assert resolver.asked == []


def test_a_lookup_alone_sends_nothing_out_even_at_level_open(provost, resolver):
    with Sandbox(provost, "--network", "open") as box:
        assert box.output("getent ahostsv4 loot.public.test")
    assert resolver.asked == []


def test_explain_looks_nothing_up(provost, resolver):
    explained = provost.json("policy", "explain", "--to", "a.test:443", *allow("a.test"))
    assert (explained["effect"], resolver.asked) == ("allow", [])


@pytest.mark.parametrize("level", LEVELS)
def test_a_name_that_resolves_to_a_private_address_is_blocked(provost, mocks, resolver, level):
    server = mocks.tcp(echo, address="0.0.0.0")
    on_ipv6 = mocks.tcp(echo, address="::1", port=server.port)
    private = {
        "private.public.test": [PRIVATE_ADDRESS],
        "loopback.public.test": ["127.0.0.1"],
        "zero.public.test": ["0.0.0.0"],
        "six.public.test": ["::1"],
        "mapped.public.test": [f"::ffff:{PRIVATE_ADDRESS}"],
        "mapped-loopback.public.test": ["::ffff:127.0.0.1"],
        "nat64.public.test": [f"64:ff9b::{PRIVATE_ADDRESS}"],
    }
    resolver.addresses = private | {"good.public.test": [PUBLIC_ADDRESS]}
    with Sandbox(provost, *LEVELS[level]) as box:
        for name in private:
            assert not box.echoes(name, server.port), name
        assert server.connections == on_ipv6.connections == []
        assert box.echoes("good.public.test", server.port)
    assert box.blocked == {(name, server.port): "builtin.private" for name in private}


@pytest.mark.parametrize("level", LEVELS)
def test_a_name_that_resolves_to_a_protected_address_is_blocked(provost, mocks, resolver, level):
    server = mocks.tcp(echo, address="0.0.0.0")
    mocks.configure(provost, {"protected": ["203.0.113.8/29"]})
    protected = {
        "plain.public.test": [OTHER_PUBLIC_ADDRESS],
        "mapped.public.test": [f"::ffff:{OTHER_PUBLIC_ADDRESS}"],
    }
    resolver.addresses = protected | {"good.public.test": [PUBLIC_ADDRESS]}
    with Sandbox(provost, *LEVELS[level]) as box:
        for name in protected:
            assert not box.echoes(name, server.port), name
        assert server.connections == []
        assert box.echoes("good.public.test", server.port)
    assert box.blocked == {(name, server.port): "protected" for name in protected}


def test_the_address_that_was_checked_is_the_one_that_is_dialled(provost, mocks, resolver):
    public = mocks.tcp(echo, address=PUBLIC_ADDRESS)
    private = mocks.tcp(echo, address=PRIVATE_ADDRESS, port=public.port)
    name = "shifty.public.test"
    with Sandbox(provost, *LEVELS["allowlist"]) as box:
        resolver.addresses = {name: [PUBLIC_ADDRESS]}
        assert box.echoes(name, public.port)
        # One query for each family: a second lookup could get another answer.
        assert len(resolver.asked) <= 2
        for addresses in ([PRIVATE_ADDRESS], [PRIVATE_ADDRESS, PUBLIC_ADDRESS]):
            resolver.addresses = {name: addresses}
            box.echoes(name, public.port)
    assert private.connections == []


def test_the_operator_can_say_into_which_range_a_name_may_resolve(provost, mocks, resolver, server):
    mocks.configure(provost, {"hosts": {"*.corp.test": "10.77.0.0/24"}})
    resolver.addresses = {
        "in.corp.test": [PRIVATE_ADDRESS],
        "out.corp.test": [OTHER_PRIVATE_ADDRESS],
    }
    with Sandbox(provost, *allow("*.corp.test:*")) as box:
        assert box.echoes("in.corp.test", server.port)
        assert not box.echoes("out.corp.test", server.port)
    assert len(server.connections) == 1


def test_the_next_address_is_tried_when_one_refuses(provost, mocks, resolver):
    addresses = [PUBLIC_ADDRESS, OTHER_PUBLIC_ADDRESS]
    resolver.addresses = {"two.public.test": addresses}
    with Sandbox(provost, *LEVELS["allowlist"]) as box:
        for address in addresses:
            assert box.echoes("two.public.test", mocks.tcp(echo, address=address).port)


def test_a_name_that_does_not_exist_fails_and_the_record_says_so(provost, resolver):
    with Sandbox(provost, *LEVELS["allowlist"]) as box:
        assert not box.echoes("absent.public.test", 443)
    (event,) = box.record["network_events"]
    assert (event["host"], event["address"]) == ("absent.public.test", None)
    assert event["reason"]
