"""Which provider a proposal gets, and what is refused."""

import json

import pytest

from calling import approve, pending
from driver import wait_for
from engines.fixtures import on
from reporting import report

AXES = {
    *("environment_type", "isolation", "persistence", "snapshot", "network", "scale"),
    *("identity_and_secrets", "browser_and_computer", "artifacts", "creation_latency"),
}


def unreachable(user):
    """One of each type. None is there, and none is contacted for these tests' sake."""
    nowhere = str(user.folder / "nowhere")
    return {
        "containers": {"type": "docker", "socket": nowhere},
        "kata": {"type": "kubernetes", "guest_image": "guest", "isolation": "vm"},
        "machines": {"type": "microvm", "kernel": nowhere},
        "vendor": {"type": "hosted", "url": "http://127.0.0.1:9", "api_key_file": nowhere},
    }


def provider_of(user, seen):
    return user.operation(seen["operation_id"])["provenance"]["provider"]


def provisioning(user, *flags):
    seen = user.observe("true", *flags)
    assert seen["exit"] == 0, seen
    return user.operation(seen["operation_id"])["boundary"]["provisioning"]


def pool_of(user):
    return user.json("provider", "show", "place")["warm_pools"][0]


def test_each_provider_describes_itself_and_what_it_shares(provost):
    provost.configure(json.dumps({"providers": unreachable(provost)}))
    listed = provost.json("provider", "list", env={"PROVOST_TOKEN": provost.token("bot")})
    assert [(one["name"], one["isolation"]) for one in listed] == [
        ("local", "container"),
        ("containers", "container"),
        ("kata", "vm"),
        ("machines", "microvm"),
        ("vendor", "container"),
    ]
    assert all(set(one["axes"]) == AXES and all(one["axes"].values()) for one in listed)
    shares_kernel = [any("kernel" in part for part in one["shared_with_host"]) for one in listed]
    assert shares_kernel == [True, True, False, False, False]
    assert len({one["breach_reaches"] for one in listed}) == len(listed)
    findings = {one["name"]: one for one in provost.json("doctor")}
    assert findings["provider containers"]["status"] == "unavailable"
    assert provost.sh("true").returncode == 0


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ([], "`host_template`"),
        (["--write"], "`host_paths`"),
        (["--volume", "cache:/mnt/cache"], "`volumes`"),
        (["--user", "user"], "`users`"),
        (["--isolation", "microvm"], "microvm isolation"),
        (["--device", "gpu"], "the device `gpu`"),
    ],
)
def test_a_need_that_a_provider_lacks_is_refused_by_name(provost, flags, named):
    provost.configure(json.dumps({"providers": unreachable(provost)}))
    seen = provost.observe("touch ran", "--provider", "containers", *flags)
    assert (seen["exit"], seen["state"]) == (125, "not_executed")
    assert named in seen["summary"] and not (provost.workspace / "ran").exists()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("providers: {local: {type: docker, socket: s}}", "is not `local`"),
        ("providers: {a: {type: dokcer}}", "docker"),
        ("providers: {a: {type: docker, sockett: s}}", "socket"),
        ("providers: {a: {type: microvm, kernel: k, isolation: vm}}", "isolation"),
        ("providers: {a: {type: docker, socket: s, warm: [{size: 1}]}}", "one of `image`"),
        (
            "providers: {a: {type: kubernetes, guest_image: g, image: /tmp/layout}}",
            "only from a registry",
        ),
        ("providers: {a: {type: hosted, url: 'http://h', api_key_file: k, checks_on: a}}", "own"),
        ("provider_order: [local, b]", "there is no provider `b`"),
        ("least_isolation: {highest: vm}", "high"),
    ],
)
def test_a_mistake_about_providers_is_named_with_its_line(provost, text, complaint):
    provost.configure(f"ticket_ttl: 1m\n{text}\n")
    said = provost.cli("daemon", "start").stderr.decode()
    assert "config.yaml:2" in said and complaint in said


def test_high_risk_is_denied_where_only_a_weak_level_exists(provost):
    provost.configure("least_isolation: {medium: microvm}")
    assert provost.observe("true")["exit"] == 0
    denied = provost.observe("true", "--network", "open")
    assert denied["exit"] == 120 and "medium risk needs microvm isolation" in denied["summary"]
    claimed = provost.observe("true", "--network", "open", "--isolation", "microvm")
    assert (claimed["exit"], claimed["state"]) == (125, "not_executed")


@on("microvm")
def test_risk_chooses_the_cheapest_level_that_policy_allows(place, user):
    place.configure(user, provider_order=["local", "place"], least_isolation={"medium": "microvm"})
    user.output("daemon", "stop")
    try:
        assert provider_of(user, user.observe("true")) == "local"
        risky = user.observe("true", "--network", "open")
        assert (risky["exit"], provider_of(user, risky)) == (0, "place")
        assert user.observe("true", "--network", "open", "--provider", "local")["exit"] == 120
    finally:
        user.output("daemon", "stop")


@on("docker")
def test_one_spec_runs_side_by_side_and_only_the_config_moves_it(place, own_user):
    own_user.write("answer", "41")
    job = ["echo 42 >answer", "--image", place.image, "--check", "grep -q 42 answer"]
    there, here = own_user.observe(*job), own_user.observe(*job, "--provider", "local")
    place.configure(own_user, provider_order=["local", "place"])
    own_user.output("daemon", "stop")
    moved = own_user.observe(*job)
    assert [provider_of(own_user, one) for one in (there, here, moved)] == [
        "place",
        "local",
        "local",
    ]
    assert {one["verdict"] for one in (there, here, moved)} == {"verified"}
    assert own_user.artifact(there, "patch.diff") == own_user.artifact(here, "patch.diff")
    rule = {"id": "not-there", "match": {"provider": "place"}, "effect": "deny"}
    place.configure(own_user, policy=[rule])
    assert [own_user.sh("true", "--provider", name).returncode for name in ("place", "local")] == [
        120,
        0,
    ]


@on("docker")
@pytest.mark.parametrize(("isolation", "stand_in"), [("container", "place"), ("microvm", "broken")])
def test_a_provider_that_fails_is_passed_over_but_never_for_a_weaker(
    place, own_user, isolation, stand_in
):
    broken = place.section | {"socket": str(own_user.folder / "nowhere"), "isolation": isolation}
    place.configure(own_user, others={"broken": broken}, provider_order=["broken", "place"])
    first, second = own_user.observe("true"), own_user.observe("true")
    assert provider_of(own_user, second) == stand_in
    assert second["exit"] == (0 if stand_in == "place" else 125)
    assert first["exit"] == 0 or own_user.operation(first["operation_id"])["retryable"]


@on("docker", "kubernetes", "microvm")
def test_a_warm_machine_serves_once_and_carries_nothing_over(place, own_user, canary):
    place.configure(own_user, {"warm": [{"size": 1}]})
    leave = f"echo {canary} | tee left /tmp/left ~/left /dev/shm/left"
    first = own_user.observe(leave)
    assert first["exit"] == 0
    wait_for(lambda: pool_of(own_user)["ready"] == 1, "a warm machine")
    look = {"type": "exec", "argv": ["sh", "-c", "cat left /tmp/left ~/left /dev/shm/left"]}
    token = own_user.token("bot", tenant="other")
    seen = own_user.request("POST", "/v1/operations", {"action": look}, token).json
    assert seen["result"]["exit_code"] == 1 and canary not in json.dumps(seen)
    second = own_user.request("GET", f"/v1/operations/{seen['operation_id']}", token=token).json
    assert own_user.operation(first["operation_id"])["boundary"]["provisioning"].startswith("new_")
    assert second["boundary"]["provisioning"] == "warm"
    wait_for(lambda: report(own_user, "--tenant", "*")["warm_pool_utilisation"], "its end")
    figures = report(own_user, "--tenant", "*")
    assert figures["warm_pool_hit_rate"] == 0.5 and figures["idle_cost"] > 0
    assert [one["provider"] for one in figures["cost"]["providers"]] == ["place"]
    own_user.output("provider", "drain", "place")
    place.await_nothing_left(own_user)


@on("docker")
def test_priority_decides_who_gets_the_last_warm_machine(place, own_user):
    place.configure(own_user, {"warm": [{"size": 1, "reserve": 1}]})
    assert provisioning(own_user) == "new_container"
    wait_for(lambda: pool_of(own_user)["ready"] == 1, "a warm machine")
    assert provisioning(own_user, "--priority", "low") == "new_container"
    assert provisioning(own_user) == "new_container"
    assert provisioning(own_user, "--priority", "high", "--memory", "99M") == "new_container"
    assert provisioning(own_user, "--priority", "high") == "warm"
    assert (pool_of(own_user)["claims"], pool_of(own_user)["misses"]) == (1, 3)


@on("docker")
def test_a_warm_machine_that_has_died_costs_only_a_cold_start(place, own_user):
    place.configure(own_user, {"warm": [{"size": 1}]})
    provisioning(own_user)
    wait_for(lambda: pool_of(own_user)["ready"] == len(place.machines(own_user)) == 1, "the pool")
    place.engine.ask("POST", f"/containers/{place.machines(own_user)[0]}/kill")
    assert own_user.sh("echo served").stdout == b"served\n"
    own_user.output("daemon", "stop")
    place.await_nothing_left(own_user)


@on("docker")
def test_an_approval_and_a_task_keep_the_provider_that_they_got(place, own_user):
    rule = {"id": "ask", "match": {"command": "touch asked"}, "effect": "ask"}
    place.configure(own_user, provider_order=["place", "local"], policy=[rule])
    steps = [{"run": "touch asked"}, {"run": "touch asked"}, {"run": "ls asked"}]
    task = own_user.write("task.json", json.dumps({"steps": steps}))
    with own_user.start("task", "run", task, "--json") as running:
        approve(own_user, pending(own_user))
        second = pending(own_user)
        own_user.output("provider", "drain", "place")
        approve(own_user, second)
        run = json.loads(running.communicate()[0])
    assert running.returncode == 0, run
    assert [provider_of(own_user, step) for step in run["steps"]] == ["place"] * 3

    own_user.output("provider", "activate", "place")
    waiting = own_user.observe("touch asked", "--no-wait")
    own_user.output("provider", "drain", "place")
    approve(own_user, waiting)
    ended = own_user.json("op", "wait", waiting["operation_id"])
    assert ended["state"] == "not_executed" and "is draining" in ended["summary"]
