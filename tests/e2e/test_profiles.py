"""Profiles in real Chromium: what they keep, who holds them, and how they end."""

import json
import os
import signal
from pathlib import Path

import pytest

from driver import shell_action, wait_for
from mcp_clients import Piped
from mocks.shop import http_route
from profiles import PASSPHRASE, User, files_with, grant, owner_with_site
from residue import running


@pytest.fixture
def owner(provost, mocks, canary):
    return owner_with_site(provost, mocks, canary)


def state_of(user, environment):
    return user.record(environment)["state"]


def kill_below(provost, name, argument=""):
    """The oldest process of that name, and with that argument, that descends from this daemon."""
    processes = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, rest = stat.read_text().rpartition(") ")
            is_it = head.partition(" (")[2] == name
            is_it = is_it and argument.encode() in stat.with_name("cmdline").read_bytes()
        except OSError:
            continue
        processes[int(stat.parent.name)] = is_it, int(rest.split()[1])
    level = [provost.json("daemon", "status")["pid"]]
    while level := [pid for pid, (_, parent) in processes.items() if parent in level]:
        if found := [pid for pid in level if processes[pid][0]]:
            os.kill(min(found), signal.SIGKILL)
            return min(found)
    raise AssertionError(f"no {name} runs")


def test_a_login_survives_and_is_in_no_stored_byte(provost, owner, canary):
    site = owner.site
    provost.output("profile", "create", "shop", "--host", "api.test")
    flags = ["--profile", "shop", *(f"--allow={rule}" for rule in site.rules)]
    first = provost.create_environment(*flags)
    assert owner.whoami(first) is None
    owner.step(first, "start_recording")
    assert owner.visit(first, "/login?ana") == ""
    owner.visit(first, "/login?outside", "other.test")
    assert (owner.whoami(first), owner.whoami(first, "other.test")) == ("ana", "outside")
    seen = [owner.step(first, verb) for verb in ("cookies", "snapshot", "stop_recording")]
    assert seen[0]["page"]["profile"] == "shop"
    tabs = owner.step(first, "tabs")["result"]["stdout"]["text"]
    assert tabs.count("[tab=") == 1
    saved = owner.profile()
    assert (saved["cookies"], saved["origins"], saved["left_out"]) == (3, 1, ["other.test"])
    owner.step(first, "snapshot")
    assert owner.profile()["revision"] == saved["revision"]
    provost.output("env", "snapshot", first)
    assert files_with(canary, provost.folder) == []
    provost.output("env", "destroy", first)

    connections = len(site.server.connections), len(site.server.requests)
    second = provost.create_environment(*flags)
    owner.step(second, "snapshot")
    assert (len(site.server.connections), len(site.server.requests)) == connections
    assert (owner.whoami(second), owner.whoami(second, "other.test")) == ("ana", None)
    provost.output("env", "destroy", second)

    for summary in owner.must("GET", "operations?limit=1000"):
        seen.append(owner.must("GET", f"operations/{summary['operation_id']}"))
    events = provost.audit_records()
    assert canary not in json.dumps([seen, events, owner.profile()])
    assert {"profile.created", "profile.leased", "profile.saved", "profile.released"} <= {
        record["event"] for record in events
    }
    provost.output("daemon", "stop")
    assert files_with(canary, provost.folder) == []
    # The search finds what is there.
    provost.write("control", canary.encode("utf-16-le"))
    assert len(files_with(canary, provost.folder)) == 1


def test_what_changes_between_steps_is_saved_by_a_pause_or_a_stop(provost, owner):
    owner.create_profile()
    for name, verb in [("paused", "pause"), ("destroyed", "destroy")]:
        environment = owner.open()
        owner.site.go_on.clear()
        owner.visit(environment, f"/later?{name}")
        before, done = owner.profile()["revision"], owner.site.server.targets.count("/done")
        owner.site.go_on.set()
        wait_for(lambda done=done: owner.site.server.targets.count("/done") > done, "the login")
        provost.output("env", verb, environment)
        assert owner.profile()["revision"] > before
        provost.output("env", "destroy", environment)
    assert owner.whoami(owner.open()) == "destroyed"


def test_what_cannot_be_saved_is_said_and_replaces_nothing(provost, owner):
    owner.create_profile()
    environment = owner.open()
    owner.visit(environment, "/worker")
    owner.visit(environment, "/login?ana")
    assert "it holds a CryptoKey" in owner.visit(environment, "/key")
    assert "over 8 MiB" in owner.visit(environment, "/hoard")
    provost.output("env", "destroy", environment)
    assert owner.whoami(owner.open()) == "ana"


def test_nothing_else_runs_in_it(provost, owner):
    owner.create_profile()
    environment = owner.open()
    for action in [
        shell_action("true"),
        {"type": "file", "verb": "list", "path": "/proc"},
        {"type": "browser", "verb": "upload", "selector": "input", "paths": ["/proc/self/maps"]},
    ]:
        assert "runs nothing but its browser" in owner.propose(environment, action)["summary"]
    assert provost.cli("cp", f"{environment}:/etc/hosts", "hosts").returncode == 120
    assert owner.ask("PATCH", f"environments/{environment}", {"publish": ["80"]}).status == 403
    for url in ("file:///proc/self/environ", "chrome://inspect", "javascript:document.cookie"):
        proposal = {"environment": environment}
        proposal["action"] = {"type": "browser", "verb": "navigate", "url": url}
        reply = owner.ask("POST", "operations", proposal)
        assert reply.status == 400 or reply.json["result"]["exit_code"] != 0
    checked = provost.json("verify", environment, "--check", "true")
    assert checked["verdict"] == "verified"
    assert owner.holders() == {environment: False}


def test_nobody_else_can_use_it_by_any_way(owner):
    ana = owner.other("ana")
    made = ana.create_profile(on_conflict="copy")["profile_id"]
    environment = ana.open()
    ana.visit(environment, "/login?ana")
    looked = ana.step(environment, "snapshot")["operation_id"]
    verified = ana.propose(environment, {"type": "verify"})["operation_id"]
    snapshot = ana.must("POST", f"environments/{environment}/snapshot")["snapshot_id"]
    waiting = {"type": "browser", "verb": "wait", "text": "never"}
    proposal = {"environment": environment, "action": waiting}
    waiter = ana.must("POST", "operations?detach=true", proposal)["operation_id"]
    admin = owner.other("lead", "admin")
    assert admin.ask("POST", f"operations/{waiter}/input", b"text").status == 403
    admin.must("POST", f"operations/{waiter}/cancel")

    others = [owner, admin, owner.other("ben"), owner.other("ana", "admin", "bank")]
    for other in others:
        for name in ("shop", made):
            assert b"has no profile" in other.try_to_open(profile=name).body
        assert "has no profile" in other.try_step(other.spec)["summary"]
    # A profile of the same name changes nothing.
    admin.create_profile()
    for other in others:
        for path, body in [
            ("environments", {"snapshot_id": snapshot}),
            (f"environments/{environment}/fork", {}),
            ("operations", proposal),
            (f"operations/{looked}/retry", None),
            ("replays", {"of": verified}),
        ]:
            reply = other.ask("POST", path, body)
            assert reply.status == 404 or b"has no profile" in reply.body, (path, reply.body)
    assert b"has no profile" not in ana.ask("POST", "replays", {"of": verified}).body
    assert ana.holders() == {environment: False}
    assert admin.whoami(admin.open()) is None
    assert ana.whoami(ana.open(snapshot_id=snapshot)) == "ana"


def test_withdrawn_rights_block_creation_reuse_resume_and_concurrent_use(provost, mocks, owner):
    ana = owner.other("ana")
    ana.create_profile(on_conflict="copy")
    holder, paused = ana.open(), ana.open()
    ana.must("POST", f"environments/{paused}/pause")
    resume = ("POST", f"environments/{paused}/resume", {"accept_changes": True})

    grant(provost, mocks, owner.site, profiles=())
    assert "no rule grants the profile" in ana.try_step(holder)["summary"]
    assert "no rule grants the profile" in ana.try_step(ana.spec)["summary"]
    for reply in (ana.try_to_open(), ana.ask(*resume)):
        assert b"no rule grants the profile" in reply.body
    assert ana.ask("POST", f"environments/{holder}/fork", {}).status == 403
    provost.kill_daemon()
    provost.start_daemon()
    assert "no rule grants the profile" in wait_for(lambda: ana.record(holder)["problem"], "why")

    grant(provost, mocks, owner.site)
    ana.must(*resume)
    assert ana.whoami(paused) is None
    assert ana.holders() == {holder: False, paused: True}


@pytest.mark.parametrize("policy", ["refuse", "take_over", "copy"])
def test_a_second_user_gets_the_declared_outcome(provost, owner, policy):
    owner.create_profile(on_conflict=policy)
    first = owner.open(name="first")
    owner.visit(first, "/login?first")
    if policy == "refuse":
        provost.output("env", "pause", first)
        for reply in (owner.try_to_open(), owner.ask("POST", "environments/first/fork", {})):
            assert (reply.status, f"in use by the environment {first}".encode() in reply.body) == (
                409,
                True,
            )
        assert "is in use" in owner.try_step(owner.spec)["summary"]
        provost.output("env", "destroy", first)
        # A fresh environment has it for one operation.
        for _ in range(2):
            owner.step(owner.spec, "navigate", url=owner.site.url("/token?fresh"))
        assert (owner.holders(), owner.profile()["revision"] > 1) == ({}, True)
        return
    second = owner.open(name="second")
    assert owner.whoami(second) == "first"
    owner.visit(second, "/login?second")
    if policy == "take_over":
        assert "second took over" in owner.record(first)["stop_reason"]
        assert owner.whoami(first) == "second"
        assert (state_of(owner, second), owner.holders()) == ("stopped", {first: False})
    else:
        assert owner.holders() == {first: False, second: True}
        for environment in (first, second):
            provost.output("env", "destroy", environment)
        assert owner.whoami(owner.open()) == "first"


def test_a_crash_leaves_the_last_good_state_and_no_lock(provost, owner):
    owner.create_profile()
    environment = owner.open()
    owner.visit(environment, "/login?ana")
    browser = kill_below(provost, "chromium")
    wait_for(lambda: not Path(f"/proc/{browser}/fd/0").exists(), "the browser's end")
    wait_for(lambda: owner.try_step(environment)["result"]["exit_code"] == 0, "a new browser")
    assert owner.whoami(environment) == "ana"

    provost.kill_daemon()
    provost.start_daemon()
    assert owner.holders() == {environment: False}
    owner.visit(environment, "/login?again")
    for guest in running(provost):
        if guest.parent == Path("/proc"):
            os.kill(int(guest.name), signal.SIGKILL)
    wait_for(lambda: owner.holders() == {}, "the lease's end")

    # The daemon dies once while a fresh environment has it, and once during a start.
    for fault, path, body in [
        ("execute", "operations", {"environment": owner.spec}),
        ("start", "environments", owner.spec),
    ]:
        provost.output("daemon", "stop")
        provost.start_daemon(f"{fault}=kill")
        step = {"action": {"type": "browser", "verb": "snapshot"}} if fault == "execute" else {}
        with pytest.raises(ConnectionError):
            owner.ask("POST", path, body | step)
        provost.start_daemon()
        wait_for(lambda: owner.holders() == {}, "the lease's end")
    assert owner.try_to_open(ready=["tcp:1"], ready_timeout_ms=1).status >= 400
    assert owner.whoami(owner.open()) == "again"


@pytest.mark.parametrize("service", ["NetworkService", "StorageService"])
def test_a_crash_of_a_part_of_chromium_is_not_saved_as_a_logout(provost, owner, service):
    owner.create_profile()
    environment = owner.open()
    owner.visit(environment, "/login?ana")
    revision = owner.profile()["revision"]
    killed = kill_below(provost, "chromium", f".mojom.{service}")
    wait_for(lambda: not Path(f"/proc/{killed}").exists(), "its end")

    def is_noticed():
        seen = owner.try_step(environment)
        assert owner.profile()["revision"] == revision
        return "has lost" in seen["result"]["stderr"]["text"]

    wait_for(is_noticed, "the warning")
    assert owner.whoami(environment) == "ana"


def test_revoking_erases_it_and_stops_its_holder(provost, owner):
    made = owner.create_profile(on_conflict="copy")["profile_id"]
    holder, reader = owner.open(), owner.open()
    owner.visit(holder, "/login?ana")
    snapshot = provost.json("env", "snapshot", holder)["snapshot_id"]
    revoked = provost.json("profile", "revoke", "shop")
    assert (revoked["status"], revoked["bytes"], revoked["leases"]) == ("revoked", 0, [])
    assert owner.create_profile()["profile_id"] != made
    for environment in (holder, reader):
        assert owner.record(environment)["stop_reason"] == "its profile shop was revoked"
        assert "was revoked" in owner.try_step(environment)["summary"]
    assert b"was revoked" in provost.cli("env", "resume", holder, "--accept-changes").stderr
    assert b"was revoked" in owner.ask("POST", "environments", {"snapshot_id": snapshot}).body
    assert provost.json("env", "destroy", holder)


def test_expiry_erases_it_and_stops_its_holder(provost, owner):
    def open_one(lifetime):
        owner.create_profile(ttl_ms=lifetime)
        return owner.try_to_open()

    # The start must come before the expiry, however slow this machine is.
    reply = next(r for r in map(open_one, (2500, 10_000, 60_000)) if b"expired" not in r.body)
    environment = reply.json["environment_id"]
    wait_for(lambda: state_of(owner, environment) == "stopped", "its stop")
    assert owner.record(environment)["stop_reason"] == "its profile shop expired"
    assert (owner.profile()["status"], owner.profile()["bytes"]) == ("expired", 0)
    assert owner.decision(environment) == owner.decision() == "builtin.profile-expired"
    assert "profile.expired" in {record["event"] for record in provost.audit_records()}


def test_it_moves_to_another_home_with_its_binding(provost, ordinary, mocks, owner, canary):
    ana = owner.other("ana", "admin")
    made = ana.create_profile(ttl_ms=3_600_000)
    ana.visit(ana.open(), "/login?ana")
    file = ordinary.write(
        "shop.profile", ana.cli("profile", "export", "shop", input=PASSPHRASE).stdout
    )
    assert canary not in file.read_text()

    grant(ordinary, mocks, owner.site)
    ordinary.start_daemon()
    there = User(ordinary, owner.site, ordinary.token("ana", "admin"))
    assert there.decision() == "builtin.profile-unknown"

    def bring(user, *flags, passphrase=PASSPHRASE):
        return user.cli("profile", "import", file, *flags, input=passphrase).stderr.decode()

    assert "passphrase is wrong" in bring(there, passphrase=b"another passphrase")
    for other in (there.other("ben", "admin"), there.other("ana", "admin", "bank")):
        assert "another tenant or user" in bring(other)
    assert "an agent cannot import" in bring(there.other("ana"))
    assert bring(there) == ""
    binding = ["profile_id", "tenant", "user", "hosts", "system", "created_at", "expires_at"]
    assert [there.profile()[key] for key in binding] == [made[key] for key in binding]
    assert there.whoami(there.open()) == "ana"
    assert "--replace" in bring(there)
    assert "in use" in bring(there, "--replace")
    there.must("DELETE", "profiles/shop")
    assert "was revoked" in bring(there, "--replace")
    assert ana.profile()["status"] == "active"


def test_a_revocation_is_finished_by_the_next_daemon(provost, owner):
    owner.create_profile()
    environment = owner.open()
    provost.output("daemon", "stop")
    provost.start_daemon("revoke_profile=kill")
    with pytest.raises(ConnectionError):
        owner.ask("DELETE", "profiles/shop")
    provost.start_daemon()
    wait_for(lambda: state_of(owner, environment) == "stopped", "its stop")
    wait_for(lambda: owner.holders() == {}, "the lease's end")


def test_an_mcp_client_that_dies_leaves_its_login_and_no_lock(provost, owner):
    owner.create_profile()
    site = owner.site
    with Piped(provost, "--profile", "shop", "--allow", site.rules[0]) as client:
        assert not {"run_command", "read_file"} & set(client.tools())
        assert "error" in client.ask("tools/call", name="run_command", arguments={"command": "id"})
        client.result("browser_navigate", url=site.url("/later?model"))
        site.go_on.set()
        wait_for(lambda: "/done" in site.server.targets, "the login")
        assert len(owner.holders()) == 1
        client.process.kill()
    wait_for(lambda: owner.holders() == {}, "the lease's end")
    assert owner.whoami(owner.open()) == "model"


def test_a_request_that_waits_for_approval_shows_no_cookie(provost, mocks, owner, canary):
    site = owner.site
    routes = [http_route("POST", site.url("/order"))]
    order = {"risk": "high", "routes": routes, "checks": [{"type": "http", "url": site.url("/")}]}
    order |= dict.fromkeys(["idempotency", "status", "compensation"], "none")
    mocks.configure(provost, capabilities={"order": order | {"unrecoverable": "Always."}})
    owner.create_profile()
    environment = owner.open()
    owner.visit(environment, "/login?ana")
    action = {"type": "browser", "verb": "navigate", "url": site.url("/buy")}
    owner.must("POST", "operations?detach=true", {"environment": environment, "action": action})
    (approval,) = wait_for(lambda: owner.must("GET", "approvals"), "the held request")
    assert canary not in json.dumps(approval)
    assert files_with(canary, provost.folder) == []
    owner.other("lead", "approver").must("POST", f"approvals/{approval['approval_id']}/approve")
    (sent,) = wait_for(lambda: [r for r in site.server.requests if r.target == "/order"], "it")
    assert canary in sent.headers["cookie"]
    provost.output("env", "destroy", environment)
    assert files_with(canary, provost.folder) == []
