"""An E2B sandbox's network is what policy grants, less what its client rules out."""

import json

import e2b
import pytest

from e2b_egress import grant, inside, reached
from holders import Holder
from mocks.private_network import OTHER_PUBLIC_ADDRESS, PUBLIC_ADDRESS, Resolver
from mocks.tcp import echo
from mocks.web import Response

ALL = [e2b.ALL_TRAFFIC]


@pytest.fixture
def resolver(cloud):
    """The only one that the cloud's daemon knows."""
    cloud.provost.kill_daemon()
    cloud.configure()
    with Resolver() as server:
        server.start_daemon(cloud.provost, cloud.mocks.folder)
        yield server


def network_of(cloud, sandbox):
    network = cloud.provost.environment(sandbox.sandbox_id)["spec"]["network"]
    return network["level"], network["allow"]


def test_a_sandbox_gets_what_policy_grants_and_its_client_wants(cloud, sdk):
    server = cloud.mocks.https()
    closed = sdk.Sandbox.create()
    grant(cloud, allow=[server.at(), server.at("*.cdn.test")])
    assert reached(cloud, closed, server) == []
    assert closed.get_info().network["allow_out"] == []

    usual = sdk.Sandbox.create()
    assert reached(cloud, usual, server) == ["api.test", "a.cdn.test"]
    assert usual.get_info().network["allow_out"] == [server.at("*.cdn.test"), server.at()]
    offline = sdk.Sandbox.create(allow_internet_access=False)
    assert reached(cloud, offline, server) == []
    assert offline.get_info().allow_internet_access is False

    wish = {"allow_out": ["a.cdn.test"], "deny_out": ALL}
    narrow = sdk.Sandbox.create(network=wish)
    assert reached(cloud, narrow, server, ["api.test", "a.cdn.test", "b.cdn.test"]) == [
        "a.cdn.test"
    ]
    assert wish.items() <= narrow.get_info().network.items()


def test_an_update_replaces_all_and_cuts_connections(cloud, sdk):
    server = cloud.mocks.tcp(echo)
    grant(cloud, allow=[server.at(), server.at("other.test")])
    sandbox = sdk.Sandbox.create()
    with inside(cloud, sandbox) as box:
        doomed, spared = (box.connect(name, server.port) for name in ("api.test", "other.test"))
        assert doomed.ask(b"1\n", until=b"\n") == spared.ask(b"1\n", until=b"\n") == b"1\n"
        sandbox.update_network({"allow_out": ["other.test"], "deny_out": lambda _: ALL})
        assert doomed.ask(b"2\n", until=b"\n") == b""
        assert spared.ask(b"2\n", until=b"\n") == b"2\n"
        with pytest.raises(e2b.SandboxException, match=r"no rule grants `git\.test`"):
            sandbox.update_network({"allow_out": ["git.test"]})
        assert sandbox.get_info().network["allow_out"] == ["other.test"]
        sdk.Sandbox.update_network(sandbox.sandbox_id, {"allow_internet_access": False})
        assert spared.ask(b"3\n", until=b"\n") == b""
        sandbox.update_network({})
        assert box.echoes("api.test", server.port)


def test_a_wish_keeps_the_ports_methods_and_paths_of_the_grant(cloud):
    grant(cloud, allow=["GET *.cdn.test/pub/**", "api.test:8000-8099", "10.1.0.0/16:5432"])
    for wanted, expected in [
        ("a.cdn.test", ["GET a.cdn.test:443/pub/**", "GET a.cdn.test:80/pub/**"]),
        ("*.test", ["GET *.cdn.test/pub/**", "api.test:8000-8099"]),
        ("api.test:8090-9000", ["api.test:8090-8099"]),
        ("10.1.2.0/24", ["10.1.2.0/24:5432"]),
        ("10.0.0.0/8", ["10.1.0.0/16:5432"]),
    ]:
        sandbox = e2b.Sandbox.create(network={"allow_out": [wanted]})
        assert network_of(cloud, sandbox) == ("allowlist", expected)


def test_what_is_not_granted_or_cannot_be_had_is_refused(cloud):
    only_made = {"id": "made", "match": {"action": "environment"}, "grant": {"allow": ["db.test"]}}
    grant(cloud, more=[only_made], allow=["api.test", "0.0.0.0/0:*"])
    for network, said in [
        ({"allow_out": ["api.test", "other.test"]}, r"grant: \{allow: \['other.test'\]"),
        ({"allow_out": ["10.0.0.1"]}, "no rule grants `10.0.0.1`"),
        ({"allow_out": ["db.test"]}, "its commands would be denied: no rule grants `db.test`"),
        ({"allow_out": ["not a host"]}, "`not a host`"),
        ({"deny_out": ["api.test"]}, "takes addresses and CIDR ranges"),
        ({"dns_servers": ["203.0.113.1"]}, "`dnsServers` is not supported"),
        ({"egress_proxy": {"address": "proxy.test:1080"}}, "`egressProxy` is not supported"),
    ]:
        with pytest.raises(e2b.SandboxException, match=said):
            e2b.Sandbox.create(network=network)
    assert e2b.Sandbox.list().next_items() == []
    sandbox = e2b.Sandbox.create(network={"dns_servers": []})
    assert network_of(cloud, sandbox) == ("allowlist", ["0.0.0.0/0:*", "api.test"])


def test_rules_on_the_network_and_opa_narrow_the_default(cloud):
    def decide(request):
        scope = json.loads(request.body)["input"]["scope"]
        return Response(json.dumps({"result": "network:open" not in scope}).encode())

    opa = {"id": "opa", "match": {}, "opa": cloud.mocks.http(decide).url(name="127.0.0.1")}
    no_open = {"id": "closed", "match": {"network": "open"}, "effect": "deny"}
    offline = {"id": "offline", "match": {"network": ["open", "allowlist"]}, "effect": "deny"}
    for more, expected in [
        ([], ("open", ["api.test"])),
        ([no_open], ("allowlist", ["api.test"])),
        ([opa], ("allowlist", ["api.test"])),
        ([offline], ("none", [])),
    ]:
        grant(cloud, more=more, allow=["api.test"], open=True)
        assert network_of(cloud, e2b.Sandbox.create()) == expected
    with pytest.raises(e2b.SandboxException, match="denied by `offline`"):
        e2b.Sandbox.create(network={"allow_out": ["api.test"]})
    listed = {"id": "listed", "match": {"network": "allowlist"}, "grant": {"allow": ["db.test"]}}
    grant(cloud, more=[listed])
    assert network_of(cloud, e2b.Sandbox.create()) == ("allowlist", ["db.test"])


def test_a_delegated_token_gets_what_its_whole_chain_may(cloud):
    child = {"id": "child", "match": {"agent": "*"}, "grant": {"open": True}}
    grant(cloud, more=[child], allow=["*.cdn.test", "api.test"])
    parent = Holder.create(cloud.provost, "bot")
    for flags, expected in [
        ([], ["*.cdn.test", "api.test"]),
        (["--allow", "GET a.cdn.test:443"], ["GET a.cdn.test:443"]),
    ]:
        key = parent.delegate(f"child-{len(flags)}", *flags).token
        sandbox = e2b.Sandbox.create(api_key=key)
        assert network_of(cloud, sandbox) == ("allowlist", expected)
    with pytest.raises(e2b.SandboxException, match="beyond what was delegated"):
        sandbox.update_network({"allow_out": ["api.test"]})


def test_only_its_own_subject_and_admins_change_a_network(cloud):
    admins = {"id": "admins", "match": {"role": "admin"}, "grant": {"allow": ["other.test"]}}
    grant(cloud, more=[admins], allow=["api.test"])
    sandbox = e2b.Sandbox.create(allow_internet_access=False)
    for key in cloud.provost.token("other"), cloud.provost.token("boss", "admin", "elsewhere"):
        with pytest.raises(e2b.SandboxNotFoundException):
            sandbox.update_network({}, api_key=key)
    admin = cloud.provost.token("boss", "admin")
    with pytest.raises(e2b.SandboxException, match=r"no rule grants `other\.test` to agent:bot"):
        sandbox.update_network({"allow_out": ["other.test"]}, api_key=admin)
    assert network_of(cloud, sandbox) == ("none", [])
    sandbox.update_network({}, api_key=admin)
    assert network_of(cloud, sandbox) == ("allowlist", ["api.test"])


@pytest.mark.needs_root
def test_denied_ranges_hold_under_any_name(resolver, cloud):
    server = cloud.mocks.http(address="0.0.0.0")
    resolver.addresses = {
        "one.example": [PUBLIC_ADDRESS],
        "two.example": [OTHER_PUBLIC_ADDRESS],
        "both.example": [OTHER_PUBLIC_ADDRESS, PUBLIC_ADDRESS],
    }
    everything = [*resolver.addresses, PUBLIC_ADDRESS, OTHER_PUBLIC_ADDRESS]
    others = ["two.example", OTHER_PUBLIC_ADDRESS]
    grant(cloud, open=True)
    sandbox = e2b.Sandbox.create()
    with inside(cloud, sandbox) as box:
        for network, expected in [
            ({}, everything),
            ({"deny_out": [PUBLIC_ADDRESS]}, others),
            ({"deny_out": ["203.0.113.0/24"], "allow_out": [OTHER_PUBLIC_ADDRESS]}, others),
            ({"deny_out": ["203.0.113.0/24"], "allow_out": ["one.example"]}, ["one.example"]),
            ({"deny_out": ALL, "allow_out": ALL}, everything),
            ({"deny_out": ALL, "allow_out": [PUBLIC_ADDRESS]}, [PUBLIC_ADDRESS]),
        ]:
            sandbox.update_network(network)
            resolver.asked.clear()
            assert [one for one in everything if box.reaches(server.url(name=one))] == expected
        assert resolver.asked == []
    assert box.blocked["both.example", server.port] == "builtin.denied-range"


@pytest.mark.needs_root
def test_a_denied_range_holds_where_only_the_proxy_knows_the_name(resolver, cloud):
    proxy = cloud.mocks.http()
    grant(cloud, {"upstream_proxy": proxy.url("", "127.0.0.1")}, open=True)
    sandbox = e2b.Sandbox.create()
    with inside(cloud, sandbox) as box:
        assert box.reaches("http://remote.example/")
        sandbox.update_network({"deny_out": [PUBLIC_ADDRESS]})
        assert not box.reaches("http://remote.example/")
    assert proxy.targets == ["http://remote.example/"]


def test_a_denied_range_cuts_a_granted_name_and_outlasts_the_daemon(cloud):
    server = cloud.mocks.tcp(echo)
    grant(cloud, allow=[server.at(), server.at("other.test")])
    sandbox = e2b.Sandbox.create()
    with inside(cloud, sandbox) as box:
        doomed = box.connect("api.test", server.port)
        assert doomed.ask(b"1\n", until=b"\n") == b"1\n"
        sandbox.update_network({"deny_out": ["127.0.0.0/8"], "allow_out": ["other.test"]})
        assert doomed.ask(b"2\n", until=b"\n") == b""
    assert b"127.0.0.0/8" in cloud.provost.output("env", "show", sandbox.sandbox_id)
    cloud.restart()
    with inside(cloud, sandbox) as box:
        assert box.echoes("other.test", server.port) and not box.echoes("api.test", server.port)
