"""A restore brings the files back, and says what has changed around them."""

import json

from driver import wait_for
from lifecycle import create, refusal
from mocks.web import Response
from sandbox import set_secret


def findings_of(user, name):
    return {(x["changed"], x["name"]) for x in user.json("env", "show", name)["findings"]}


def order(number=7, state="open", version="1"):
    body = json.dumps({"id": number, "state": state}).encode()
    return Response(body, headers={"api-version": version})


def test_nothing_changed_so_it_goes_on(anyone, mocks, canary):
    server = mocks.https(lambda _request: order())
    mocks.configure(anyone)
    set_secret(anyone, "TOKEN", canary, "--host", "api.test")
    grants = ["--allow", server.at("api.test"), "--secret", "TOKEN"]
    anyone.output("env", "create", "--name", "dev", *grants, "--target", server.url("/orders/7"))

    anyone.output("env", "pause", "dev")
    anyone.output("env", "resume", "dev")

    assert anyone.json("env", "show", "dev")["state"] == "ready"
    assert len(server.requests) >= 2
    assert {(x.method, x.headers["authorization"]) for x in server.requests} == {
        ("GET", f"Bearer {canary}")
    }


def test_each_change_during_a_pause_gets_its_own_finding(provost, mocks, canary):
    later = {
        "/same": order(),
        "/login": Response(status=401),
        "/modified": order(state="shipped"),
        "/replaced": order(number=8),
        "/upgraded": order(version="2"),
        "/vanished": Response(status=404),
    }
    replies = dict.fromkeys(later, order())
    server = mocks.https(lambda request: replies[request.target])
    mocks.configure(provost)
    flags = [word for path in later for word in ("--target", server.url(path))]
    provost.output("env", "create", "--name", "dev", "--allow", server.at("api.test"), *flags)
    provost.output("exec", "dev", "--", "sh", "-c", "echo work > file")
    provost.output("env", "pause", "dev")

    replies.update(later)
    refused = provost.cli("env", "resume", "dev")

    assert refused.returncode == 125
    assert b"was `7` and is now `8`" in refused.stderr
    assert findings_of(provost, "dev") == {
        ("login", server.url("/login")),
        ("target_modified", server.url("/modified")),
        ("target_replaced", server.url("/replaced")),
        ("api_version", server.url("/upgraded")),
        ("target_vanished", server.url("/vanished")),
    }
    assert provost.cli("exec", "dev", "--", "true").returncode == 125
    provost.output("env", "resume", "dev", "--accept-changes")
    assert provost.output("exec", "dev", "--", "cat", "file") == b"work\n"


def test_a_name_with_a_new_address_is_found(provost, mocks):
    server = mocks.http(lambda _request: order())
    mocks.configure(provost)
    target = server.url("/orders/7")
    provost.output(
        "env", "create", "--name", "dev", "--allow", server.at("api.test"), "--target", target
    )
    provost.output("env", "pause", "dev")

    mocks.http(lambda _request: order(), address="127.0.0.2", port=server.port)
    mocks.configure(provost, {"hosts": {"api.test": "127.0.0.2"}})

    assert provost.cli("env", "resume", "dev").returncode == 125
    assert findings_of(provost, "dev") == {("address", target), ("network_policy", "config.yaml")}


def test_a_credential_that_expired_or_was_replaced_is_found(provost, mocks, canary):
    mocks.configure(provost)
    names = ["KEPT", "REPLACED", "EXPIRED"]
    for name in names:
        set_secret(provost, name, canary + name, "--host", "api.test")
    grants = [word for name in names for word in ("--secret", name)]
    provost.output("env", "create", "--name", "dev", "--allow", "api.test", *grants)
    provost.output("env", "pause", "dev")

    set_secret(provost, "REPLACED", canary, "--host", "api.test")
    set_secret(provost, "EXPIRED", canary + "2", "--host", "api.test", "--ttl", "1s")
    wait_for(
        lambda: b"EXPIRED: it has expired" in provost.cli("env", "resume", "dev").stderr, "expiry"
    )

    assert findings_of(provost, "dev") == {("credential", "REPLACED"), ("credential", "EXPIRED")}


def test_another_subject_that_restores_a_snapshot_is_told_so(provost):
    agent = {"PROVOST_TOKEN": provost.token("bot")}
    provost.output("env", "create", "--name", "dev", env=agent)
    snapshot = provost.json("env", "snapshot", "dev", env=agent)["snapshot_id"]

    provost.output("env", "create", "--snapshot", snapshot, env=agent)
    refused = provost.cli("env", "create", "--snapshot", snapshot)

    assert refused.returncode == 125
    assert b"identity owner:owner: its subject was `agent:bot`" in refused.stderr


def test_a_target_must_be_one_that_the_environment_may_reach(provost, mocks):
    server = mocks.https()
    mocks.configure(provost)
    refused = provost.cli("env", "create", "--target", server.url())
    assert (refused.returncode, b"--allow" in refused.stderr) == (125, True)
    assert b"target" in provost.cli("env", "create", "--target", "orders/7").stderr
    assert not server.requests


def test_the_new_targets_of_a_fork_are_checked_too(provost):
    parent = create(provost)
    assert "target" in refusal(parent.attempt("fork", targets=["orders/7"]), 400)
    assert parent.fork().state == "ready"
