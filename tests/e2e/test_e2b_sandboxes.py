"""The life of a sandbox, through the stock E2B SDKs."""

import datetime

import e2b
import pytest

from driver import processes_with, wait_for
from e2b_cloud import all_items


def inside(cloud, sandbox, script):
    return cloud.provost.output_in(sandbox.sandbox_id, script)


def state_of(sandbox):
    return sandbox.get_info().state.value


def seconds_left(sandbox):
    return (sandbox.get_info().end_at - datetime.datetime.now(datetime.UTC)).total_seconds()


def test_base_needs_no_set_up_and_is_an_environment_that_the_chain_made(cloud, sdk):
    sandbox = sdk.Sandbox.create(envs={"A": "ä b"}, metadata={"job": "1"}, timeout=600)
    assert inside(cloud, sandbox, 'echo "$A"; whoami; pwd; echo ~; touch x') == (
        "ä b\nuser\n/home/user\n/home/user\n"
    )
    info = sandbox.get_info()
    assert (info.template_id, info.metadata, info.state.value) == ("base", {"job": "1"}, "running")
    assert (info.end_at - info.started_at).total_seconds() == 600
    assert info.cpu_count >= 1 and info.memory_mb > 0 and info.lifecycle["on_timeout"] == "kill"
    made = cloud.provost.operation(cloud.provost.environment(sandbox.sandbox_id)["operation_id"])
    assert made["ticket"] and made["identity"]["user"] == "bot"
    assert sandbox.is_running() and sandbox.kill()
    assert not sandbox.is_running() and not sdk.Sandbox.kill(sandbox.sandbox_id)
    assert cloud.provost.environment(sandbox.sandbox_id)["state"] == "destroyed"


def test_a_sandbox_that_is_gone_is_not_found(sdk, sandbox):
    sandbox.kill()
    calls = [sandbox.get_info, sandbox.connect, sandbox.pause, sandbox.fork, sandbox.get_metrics]
    calls += [sandbox.create_snapshot, lambda: sandbox.set_timeout(9)]
    calls += [lambda: sandbox.set_paused_retention(3600), lambda: sandbox.update_network({})]
    for call in calls:
        with pytest.raises(e2b.SandboxNotFoundException):
            call()


def test_what_cannot_be_had_is_refused_by_name(cloud, sdk):
    for options, said in [
        ({"template": "nothing"}, "no template or snapshot `nothing`"),
        ({"mcp": {"duckduckgo": {}}}, "`mcp` is not supported"),
        ({"memory_mb": 1}, "memory_mb"),
        ({"envs": {"A=B": "c"}}, "A=B"),
        ({"lifecycle": {"paused_retention": 5}}, "at least 3600"),
        ({"metadata": {"a": "b" * 20_000}}, "the metadata `a`"),
    ]:
        with pytest.raises(e2b.SandboxException, match=said):
            sdk.Sandbox.create(**options)
    with pytest.raises(e2b.AuthenticationException, match="unknown, expired or revoked"):
        sdk.Sandbox.create(api_key="e2b_" + "0" * 40)
    cloud.configure(policy=[{"id": "closed", "match": {"role": "agent"}, "effect": "deny"}])
    with pytest.raises(e2b.SandboxException, match="403: denied by `closed`"):
        sdk.Sandbox.create()
    assert all_items(sdk.Sandbox.list()) == []


def test_a_quota_is_a_rate_limit(cloud, sdk):
    cloud.configure(tenants={"default": {"quota": {"environments": 1}}})
    sdk.Sandbox.create()
    with pytest.raises(e2b.RateLimitException, match="environments"):
        sdk.Sandbox.create(retries=0)


def test_an_idempotency_key_makes_one_sandbox(cloud, sdk):
    first, again = (sdk.Sandbox.create(idempotency_key="job-1") for _ in range(2))
    assert first.sandbox_id == again.sandbox_id
    with pytest.raises(e2b.SandboxException, match="409"):
        sdk.Sandbox.create(idempotency_key="job-1", timeout=5)
    cloud.act_as("other")
    assert sdk.Sandbox.create(idempotency_key="job-1").sandbox_id != first.sandbox_id


def test_a_list_is_filtered_ordered_and_paged(sdk):
    odd = {"a b/ü": "c&d=e+/%20"}
    made = [sdk.Sandbox.create(metadata=odd if number else {}) for number in range(3)]
    ids = [sandbox.sandbox_id for sandbox in made]
    made[2].pause()

    def listed(order=None, **query):
        paginator = sdk.Sandbox.list(e2b.SandboxQuery(**query), limit=2, order=order)
        return [info.sandbox_id for info in all_items(paginator)]

    assert listed() == ids[::-1] and listed("asc") == ids
    assert listed(metadata=odd) == [ids[2], ids[1]]
    assert listed(state=[e2b.SandboxState.PAUSED]) == [ids[2]]
    assert listed(state=list(e2b.SandboxState), template="base") == ids[::-1]
    assert listed(template="other") == []
    assert listed(started_after=made[1].get_info().started_at) == [ids[2], ids[1]]


@pytest.mark.parametrize("stranger", [("other", "agent", "default"), ("boss", "admin", "rival")])
def test_nobody_else_finds_it(cloud, sdk, sandbox, stranger):
    snapshot = sandbox.create_snapshot("mine")
    cloud.act_as(*stranger)
    assert all_items(sdk.Sandbox.list()) == all_items(sdk.Sandbox.list_snapshots()) == []
    for call in [sdk.Sandbox.connect, sdk.Sandbox.get_info, sdk.Sandbox.pause, sdk.Sandbox.fork]:
        with pytest.raises(e2b.SandboxNotFoundException):
            call(sandbox.sandbox_id)
    for name in ["mine", snapshot.snapshot_id]:
        with pytest.raises(e2b.SandboxException, match="404"):
            sdk.Sandbox.create(name)
        assert not sdk.Sandbox.delete_snapshot(name)
    assert not sdk.Sandbox.kill(sandbox.sandbox_id) and sandbox.is_running()


def test_an_access_token_ends_with_its_key_and_opens_one_sandbox(cloud, sdk, sandbox):
    def health(sandbox_id):
        headers = {"E2b-Sandbox-Id": sandbox_id, "X-Access-Token": sandbox._envd_access_token}
        connection = cloud.provost.connect(cloud.url)
        connection.request("GET", "/health", headers=headers)
        return connection.getresponse().status

    assert (health(sandbox.sandbox_id), health(sdk.Sandbox.create().sandbox_id)) == (204, 401)
    (token,) = cloud.provost.json("token", "list")
    cloud.provost.output("token", "revoke", token["token_id"])
    assert health(sandbox.sandbox_id) == 401


def test_its_timeout_can_be_moved_and_ends_it_also_after_a_restart(cloud, sdk, sandbox, marker):
    cloud.provost.detach_in(sandbox.sandbox_id, f"sleep {marker}")
    wait_for(lambda: processes_with(marker), "its process")
    sandbox.set_timeout(1000)
    sandbox.connect(timeout=10)
    assert 900 < seconds_left(sandbox) <= 1000
    assert seconds_left(sdk.Sandbox.connect(sandbox.sandbox_id, timeout=2000)) > 1900
    sandbox.set_timeout(1)
    cloud.restart()
    wait_for(lambda: not processes_with(marker), "its end")
    assert not sandbox.is_running()


@pytest.mark.parametrize("mode", ["full", "filesystem"])
def test_a_pause_keeps_files_and_as_asked_processes(cloud, sdk, sandbox, marker, mode):
    inside(cloud, sandbox, f"echo kept >note; sleep {marker} &")
    assert sandbox.pause(mode=mode) and not sandbox.beta_pause()
    assert state_of(sandbox) == "paused" and not sandbox.is_running()
    asked_at = datetime.datetime.now(datetime.UTC)
    sandbox.set_paused_retention(7200)
    answered_at = datetime.datetime.now(datetime.UTC)
    info = sandbox.get_info()
    assert info.lifecycle["paused_retention"] == 7200
    assert asked_at <= info.paused_expires_at - datetime.timedelta(seconds=7200) <= answered_at
    # A changed policy is asked again, and is no obstacle by itself.
    cloud.configure(policy=[{"id": "new", "match": {"command": "false"}, "effect": "deny"}])
    assert state_of(sdk.Sandbox.connect(sandbox.sandbox_id)) == "running"
    assert inside(cloud, sandbox, "cat note") == "kept\n"
    assert bool(processes_with(marker)) == (mode == "full")


def test_a_resume_can_reboot_and_policy_can_deny_it(cloud, sandbox, marker):
    inside(cloud, sandbox, f"sleep {marker} &")
    sandbox.pause()
    cloud.configure(policy=[{"id": "closed", "match": {"role": "agent"}, "effect": "deny"}])
    with pytest.raises(e2b.SandboxException, match="closed"):
        sandbox.connect()
    cloud.configure()
    with pytest.raises(e2b.SandboxException, match="keeps its size"):
        sandbox.connect(on_resume={"memory_mb": 512})
    assert state_of(sandbox) == "paused" and processes_with(marker)
    sandbox.connect(on_resume="reboot")
    assert sandbox.is_running() and not processes_with(marker)


def test_it_can_pause_at_its_timeout(cloud, sdk):
    sandbox = sdk.Sandbox.create(lifecycle={"on_timeout": "pause"})
    inside(cloud, sandbox, "echo kept >note")
    sandbox.set_timeout(0)
    wait_for(lambda: state_of(sandbox) == "paused", "the pause")
    assert inside(cloud, sandbox.connect(), "cat note") == "kept\n"


def test_forks_and_snapshots_go_their_own_ways(cloud, sdk):
    parent = sdk.Sandbox.create(envs={"A": "1"}, metadata={"job": "1"})
    inside(cloud, parent, "mkdir folder; echo first >folder/note")
    older, snapshot = parent.create_snapshot("step"), parent.create_snapshot("step")
    forks = parent.fork(count=2, timeout=50)
    inside(cloud, parent, "echo second >folder/note")
    children = [*forks, sdk.Sandbox.create("step"), sdk.Sandbox.create(older.snapshot_id)]
    for child in children:
        rename = "python3 -c \"import os; os.rename('folder', 'moved')\""
        assert inside(cloud, child, f"{rename}; cat moved/note; echo $A") == "first\n1\n"
    assert forks[0].get_info().metadata == {"job": "1"} and seconds_left(forks[1]) <= 50
    assert inside(cloud, parent, "cat folder/note") == "second\n"
    listed = all_items(parent.list_snapshots(limit=1))
    assert [one.names for one in listed] == [["step:default"], []]
    assert all_items(sdk.Sandbox.list_snapshots(name="step")) == [snapshot]
    with pytest.raises(e2b.SandboxException, match="hold files and no processes"):
        parent.create_snapshot(mode="full")
    assert sdk.Sandbox.delete_snapshot(snapshot.snapshot_id)
    assert not sdk.Sandbox.delete_snapshot("step")
    assert inside(cloud, children[2], "cat moved/note") == "first\n"


def test_a_fork_that_fails_does_not_take_the_others_along(cloud, sandbox):
    cloud.configure(tenants={"default": {"quota": {"environments": 2}}})
    made, refused = sandbox.fork(count=2)
    assert made.is_running() and isinstance(refused, e2b.RateLimitException)


def test_metrics_show_what_it_uses(cloud, sandbox):
    (idle,) = sandbox.get_metrics()
    inside(cloud, sandbox, "head -c 20M /dev/urandom >big")
    load = "python3 -c 'held = b\"x\" * 50_000_000; print(flush=True)\nwhile True: pass'"
    cloud.provost.detach_in(sandbox.sandbox_id, load)

    def shows_the_load():
        busy = sandbox.get_metrics()[-1]
        return busy if busy.cpu_used_pct > 0 and busy.mem_used > 50e6 else None

    busy = wait_for(shows_the_load, "the load")
    assert idle.mem_used == 0 and busy.mem_used < busy.mem_total
    assert idle.disk_used < 1e6 and 20e6 < busy.disk_used < busy.disk_total
    assert sandbox.get_metrics(end=idle.timestamp - datetime.timedelta(seconds=2)) == []


@pytest.mark.needs_node
def test_the_javascript_sdk(cloud):
    cloud.node("sandboxes.mjs")
