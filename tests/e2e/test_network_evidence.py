"""Every connection is on record, and the record is enough to explain and to derive a policy."""

import shlex

from driver import wait_for
from mocks.tcp import echo
from mocks.web import redirect_to
from sandbox import BEARER, CURL, Sandbox, allow, grant_token, http_request


def summary_of(events):
    return {(each["host"], each["method"], each["path"], each["allowed"]) for each in events}


def test_allowed_and_denied_attempts_are_in_the_record(anyone, mocks):
    raw, web = mocks.tcp(echo), mocks.https()
    mocks.configure(anyone)
    rules = [raw.at("db.test"), f"GET {web.at()}/pub/**"]
    with Sandbox(anyone, *allow(*rules)) as box:
        for _ in range(3):
            assert box.echoes("db.test", raw.port)
            assert not box.echoes("other.test", raw.port)
        assert box.reaches(web.url("/pub/a?session=private"))
        assert not box.reaches(web.url("/pub/b"), "--request DELETE")
    events = box.record["network_events"]
    assert summary_of(events) - {("api.test", None, None, True)} == {
        ("db.test", None, None, True),
        ("other.test", None, None, False),
        ("api.test", "GET", "/pub/a", True),
        ("api.test", "DELETE", "/pub/b", False),
    }
    by_host = {event["host"]: event for event in events}
    allowed, denied = by_host["db.test"], by_host["other.test"]
    assert (allowed["rule"], allowed["count"], allowed["port"]) == (rules[0], 3, raw.port)
    assert (allowed["bytes_sent"], allowed["bytes_received"]) == (15, 15)
    assert allowed["address"].startswith("127.0.0.1")
    assert (denied["rule"], denied["count"], denied["address"]) == ("default-deny", 3, None)
    assert {event["policy_version"] for event in events} == {
        box.record["decision"]["policy_version"]
    }
    assert anyone.operation(anyone.observe("true")["operation_id"])["network_events"] == []


def test_the_record_survives_the_death_of_the_daemon_and_connections_do_not(anyone, mocks):
    server = mocks.tcp(echo)
    mocks.configure(anyone)
    script = f"""
        (exec 4<>/dev/tcp/other.test/{server.port}; cat <&4) 2>/dev/null
        exec 3<>/dev/tcp/api.test/{server.port}; echo up >&3; cat <&3"""
    flags = [*allow(server.at()), "--operation-id", "cut"]
    with anyone.start_script(shlex.join(["bash", "-c", script]), *flags):
        anyone.kill_daemon()
    wait_for(lambda: server.connections[0].is_closed, "the server to see the end")
    record = anyone.operation("cut")
    assert record["state"] == "unknown"
    assert summary_of(record["network_events"]) == {
        ("api.test", None, None, True),
        ("other.test", None, None, False),
    }


def test_a_flood_of_denials_leaves_the_observation_small(provost, mocks):
    mocks.configure(provost)
    script = f"{CURL} 'http://host[1-1500].denied.test/' 2>/dev/null"
    done = provost.sh(script, *allow("api.test"), "--json", "--operation-id", "flood")
    assert b"host1.denied.test" in done.stdout
    assert len(done.stdout) <= 16 * 1024
    assert sum(event["count"] for event in provost.operation("flood")["network_events"]) >= 1500


def test_explain_answers_for_a_destination_and_sends_nothing(provost, mocks, canary):
    server, guarded = mocks.https(), mocks.https()
    mocks.configure(provost, {"protected": [guarded.at("127.0.0.1")]})
    with_secret = grant_token(provost, canary)
    reading = f"GET {server.at()}/pub/**"

    def explain(destination, *flags):
        return provost.json("policy", "explain", "--to", destination, *flags)

    def outcome(destination, *flags):
        answer = explain(destination, *flags)
        return answer["effect"], answer["rule_id"]

    assert outcome(server.at()) == ("deny", "default-deny")
    assert explain(server.at())["hint"] == f"--allow {server.at()}"
    assert provost.json("policy", "explain", server.at()) == explain(server.at())
    assert outcome(server.at(), *allow(server.at())) == ("allow", server.at())
    assert outcome(f"GET {server.at()}/pub/a", *allow(reading)) == ("allow", reading)
    assert outcome(f"POST {server.at()}/pub/a", *allow(reading))[0] == "deny"
    assert outcome(f"GET {server.at()}/pub/%2e%2e/a", *allow(reading))[0] == "deny"
    assert outcome(guarded.at(), "--network", "open") == ("deny", "protected")
    for flags, expected in ((allow(server.at()), (False, [])), (with_secret, (True, ["TOKEN"]))):
        answer = explain(server.at(), *flags)
        assert (answer["intercepted"], answer["secrets"]) == expected
    assert server.connections == guarded.connections == []
    assert provost.json("op", "list") == []


def test_a_traced_build_passes_under_the_suggested_rules_which_allow_no_more(provost, mocks):
    cdn, login, unused = mocks.https(), mocks.https(), mocks.https()
    registry = mocks.https(redirect_to(cdn.url("/package", "files.cdn.test")))
    mocks.configure(provost)
    build = f"{CURL} -f {login.url('/', 'auth.test')} && {CURL} -fL {registry.url()}"
    assert provost.observe(build, "--network", "open", "--run-id", "traced")["exit"] == 0
    suggestion = provost.json("policy", "suggest", "traced")
    expected = [login.at("auth.test"), registry.at(), cdn.at("files.cdn.test")]
    assert sorted(suggestion["allow"]) == sorted(expected)
    assert (suggestion["operations"], suggestion["succeeded"]) == (1, 1)
    assert suggestion["flags"] in provost.output("policy", "suggest", "traced").decode()
    with Sandbox(provost, *shlex.split(suggestion["flags"])) as box:
        box.output(build)
        assert not box.reaches(unused.url())
        assert not box.reaches(cdn.url("/", "more.cdn.test"))


def test_a_suggestion_narrows_paths_adds_what_was_blocked_and_names_unused_rules(provost, mocks):
    server, missing, guarded = mocks.https(), mocks.https(), mocks.https()
    mocks.configure(provost, {"protected": [guarded.at("127.0.0.1")]})
    needed = [server.url("/pub/a"), missing.url("/", "other.test")]
    with Sandbox(provost, *allow(f"{server.at()}/**", "git.test")) as box:
        for url in [*needed, guarded.url("/", "db.test")]:
            box.status(url)
    suggestion = provost.json("policy", "suggest", box.operation_id)
    assert sorted(suggestion["allow"]) == [f"GET {server.at()}/pub/a", missing.at("other.test")]
    assert suggestion["unused_rules"] == ["git.test"]
    assert "other.test" in str(suggestion["blocked"])
    assert {"unexpected_egress", "policy_exceptions"} <= set(suggestion)
    with Sandbox(provost, *allow(*suggestion["allow"])) as box:
        assert all(box.reaches(url) for url in needed)
        assert not box.reaches(server.url("/pub/a"), "--data loot")


def test_a_change_of_policy_gives_a_version_a_diff_and_a_count_of_exceptions(provost, mocks):
    def grant(*rules):
        rule = {"id": "agents", "match": {"role": "agent"}, "grant": {"allow": rules}}
        mocks.configure(provost, policy=[rule])
        record = provost.operation(provost.observe("true")["operation_id"])
        return record["decision"]["policy_version"]

    first = grant("api.test")
    assert grant("api.test") == first
    second = grant("other.test", "git.test")
    history = {each["policy_version"]: each for each in provost.json("policy", "history")}
    assert set(history) == {first, second}
    assert "other.test" in str(history[second]["added"])
    assert "api.test" in str(history[second]["removed"])
    assert history[second]["exceptions"] >= history[first]["exceptions"] > 0
    changes = [each for each in provost.audit_records() if each.get("event") == "policy.changed"]
    assert second in str(changes[-1])


def test_a_change_of_config_closes_a_running_operations_connection(anyone, mocks, canary):
    raw, web, spared = mocks.tcp(echo), mocks.https(), mocks.tcp(echo)
    mocks.configure(anyone)
    with Sandbox(anyone, *grant_token(anyone, canary), *allow("db.test:*")) as box:
        tunnel, untouched = (box.connect("db.test", server.port) for server in (raw, spared))
        for stream in (tunnel, untouched):
            assert stream.ask(b"ping\n", until=b"\n") == b"ping\n"
        intercepted = box.connect("api.test", web.port, "api.test")
        assert intercepted.ask(http_request(web.at(), is_last=False), until=b"hello\n")

        mocks.configure(anyone, {"protected": [raw.at("127.0.0.1"), "api.test"]})
        assert (tunnel.receive(), intercepted.receive()) == (b"", b"")
        assert not box.echoes("db.test", raw.port)
        assert not box.reaches(web.url(), BEARER)
        assert untouched.ask(b"ping\n", until=b"\n") == b"ping\n"

        mocks.configure(anyone)
        wait_for(lambda: box.echoes("db.test", raw.port), "the way to open again")
    assert len({event["policy_version"] for event in box.record["network_events"]}) == 2


def test_withdrawing_a_grant_cuts_off_an_agent_that_is_running(provost, mocks):
    server = mocks.tcp(echo)
    rule = {"id": "agents", "match": {"role": "agent"}, "grant": {"allow": [server.at()]}}
    mocks.configure(provost, policy=[rule])
    agent = {"PROVOST_TOKEN": provost.token("coder")}
    with Sandbox(provost, *allow(server.at()), env=agent) as box:
        stream = box.connect("api.test", server.port)
        assert stream.ask(b"ping\n", until=b"\n") == b"ping\n"
        mocks.configure(provost)
        assert stream.receive() == b""
        assert not box.echoes("api.test", server.port)
    assert len(server.connections) == 1


def test_a_suggestion_has_what_a_denial_was_really_for(provost, mocks):
    server = mocks.https()
    mocks.configure(provost)
    place = f"{server.at()}/projects/acme%2Fapp"
    script = f"{CURL} --fail --request GET --data query https://{place}"
    first = provost.observe(script, *allow(f"GET {place}"))
    suggested = provost.json("policy", "suggest", first["run_id"])["allow"]
    assert (first["exit"], suggested) == (22, [f"GET {place}", f"POST {place}"])
    assert provost.sh(script, *allow(*suggested)).returncode == 0
