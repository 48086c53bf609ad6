"""Schemathesis sends a real daemon what its OpenAPI document allows, and what it forbids.

Generated requests name hosts, paths and commands. So the daemon has no route out and no resolver
but its own, and they go to its TCP port with a token, which gives no right to any path of the host.

FUZZING_SEED and FUZZING_EXAMPLES make it another run, or a longer one.
"""

import base64
import collections
import json
import os
import subprocess
from pathlib import Path
from string import Template

import pytest

from driver import CACHE, SYSTEM_PATH
from mocks import images
from mocks.private_network import Resolver
from route_cases import CASES
from route_world import TICKETED, World

SCHEMATHESIS = CACHE / "schemathesis/bin/schemathesis"
SEED = int(os.environ.get("FUZZING_SEED", "1"))
EXAMPLES = int(os.environ.get("FUZZING_EXAMPLES", "10"))

STOP = "POST /v1/tenants/{id}/stop"
DESTROYING = [
    *(case.route for case in CASES if case.method in ("DELETE", "PATCH")),
    "POST /v1/environments/{id}/pause",
    "POST /v1/environments/{id}/resume",
    "POST /v1/operations/{id}/cancel",
]
# Each takes a proposal, which is 2,000 requests in the coverage phase. The roles share them out.
LARGE = ["operations", "executions", "runs", "policy/decisions", "policy/destinations", "tickets"]
# They answer only with an upgrade, which Schemathesis does not speak.
UPGRADES = {
    "POST /v1/operations/{id}/attach",
    "GET /v1/environments/{id}/cdp",
    "GET /v1/environments/{id}/view",
}


@pytest.fixture
def world(provost, mocks, canary):
    with Resolver() as resolver:
        yield World(provost, mocks, canary, resolver)


def make_spares(world, role):
    """Ids for the routes that destroy what they are given."""
    upload = world.make(role, "POST", "/v1/uploads", images.tar(images.file("spare")))
    world.make("admin", "POST", "/v1/templates", {"name": "spare", "source": "$image"})
    snapshot = world.make(role, "POST", "/v1/environments/$environment/snapshot")
    return {
        "snapshot": snapshot["snapshot_id"],
        "upload": upload["digest"],
        "template": "spare",
        "running": world.ids["running_in_run"],
    }


def make_rolling_template(world):
    """One whose roll-out no other sample ends."""
    world.make("admin", "POST", "/v1/templates", {"name": "rolling", "source": "$image"})
    steps = [{"copy": {"content": "later", "target": "/note"}}]
    build = {"name": "rolling", "from": "base", "steps": steps}
    world.make("admin", "POST", "/v1/template-builds", build)
    return world.make("admin", "POST", "/v1/template-rollouts", {"template": "rolling"})["template"]


def sample_of(case, ids):
    def fill(text):
        return Template(text).safe_substitute(ids)

    is_bytes = isinstance(case.body, bytes)
    body = (
        base64.b64encode(case.body).decode()
        if is_bytes
        else json.loads(fill(json.dumps(case.body)))
    )
    return {"id": fill(case.id), "query": fill(case.query), "body": body}


def make_plan(world, role, log):
    """What schemathesis_hooks.py needs to know."""
    ids = world.constants | world.ids
    if role != "agent":
        # A ticket and an upload are their subject's alone.
        world.make(role, "POST", "/v1/uploads", world.archive)
        ticketed = TICKETED | {"operation_id": "ticketed-too"}
        ids["ticket"] = world.make(role, "POST", "/v1/tickets", ticketed)["ticket"]
    spares = ids | make_spares(world, role)
    samples = collections.defaultdict(list)
    for case in CASES:
        own = spares if case.route in DESTROYING else ids
        if case.route in DESTROYING and "/environments/" in case.route:
            name = world.make(role, "POST", "/v1/environments")["environment_id"]
            own = own | {"environment": name, "environment_name": name}
            if case.route.endswith("/resume"):
                world.make(role, "POST", f"/v1/environments/{name}/pause")
        if case.route == "PATCH /v1/template-rollouts/{id}":
            own = own | {"template": make_rolling_template(world)}
        # The ticket must stay good until it is used.
        if not case.is_signed or case.route == "POST /v1/executions":
            samples[case.route].append(sample_of(case, own))
    samples["POST /v1/executions"][0]["body"]["proposal"].pop("operation_id")
    kinds = ["environment", "environment_name", "busy", "snapshot", "upload", "running"]
    kept = [ids[kind] for kind in [*kinds, "template", "template_digest", "secret"]]
    tokens = world.make("admin", "GET", "/v1/tokens")
    kept += [token["token_id"] for token in tokens if token["user"] in ("ci", "lead")]
    kept.remove(ids["delegated"])
    kept += ["own", world.make(role, "GET", "/v1/profiles/own")["profile_id"]]
    return {
        "url": world.url,
        "token": world.tokens[role],
        "seed": SEED,
        "log": str(log),
        "samples": samples,
        "destroying": DESTROYING,
        "kept": [*kept, "base"],
        "finished": ids["operation"],
        "registry": ids["image"].partition("/")[0],
    }


def write_settings(folder, uncovered):
    (folder / "schemathesis.toml").write_text(f"""
        [checks]
        enabled = true
        # The schemas do not state the rules between fields, such as `image` or `template`.
        positive_data_acceptance.enabled = false
        # The record of a destroyed environment stays readable.
        use_after_free.enabled = false
        [phases.fuzzing]
        generation.max-examples = {EXAMPLES}
        [phases.stateful]
        generation.max-examples = {3 * EXAMPLES}
        inference.algorithms = []
        [[operations]]
        include-name = {json.dumps(uncovered)}
        phases.coverage.enabled = false
        # Here a 404 is about the file, and not about the environment that was just made.
        [[operations]]
        include-path = "/v1/environments/{{id}}/files"
        checks.ensure_resource_availability.enabled = false
    """)


def run_schemathesis(plan, folder, *flags):
    words = [SCHEMATHESIS, "run", f"{plan['url']}/openapi.json", *flags]
    words += ["--header", f"Authorization: Bearer {plan['token']}"]
    words += ["--seed", str(SEED), "--no-shrink", "--warnings", "off"]
    words += ["--generation-database", "none", "--suppress-health-check", "all"]
    words += ["--request-timeout", "120", "--continue-on-failure"]
    env = {
        "PATH": SYSTEM_PATH,
        "HOME": str(folder),
        "PYTHONHASHSEED": "0",
        "PYTHONPYCACHEPREFIX": str(CACHE / "schemathesis/bytecode"),
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schemathesis_hooks.py")),
        "FUZZING_PLAN": str(folder / "plan.json"),
    }
    done = subprocess.run(words, cwd=folder, env=env, check=False)
    assert done.returncode == 0, "see the captured output"


@pytest.mark.needs_root
@pytest.mark.parametrize("role", ["agent", "admin"])
def test_schemathesis_finds_no_server_error_and_no_mismatch(world, tmp_path, role):
    log = tmp_path / "calls.jsonl"
    plan = make_plan(world, role, log)
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    uncovered = [f"POST /v1/{name}" for name in LARGE[(SEED + (role == "agent")) % 2 :: 2]]
    write_settings(tmp_path, uncovered)
    run_schemathesis(plan, tmp_path, "--exclude-name", STOP)
    # It starts no sequence of requests with these while it has simpler ones to start with.
    paths = "^/v1/(environments|operations|runs|snapshots)"
    run_schemathesis(plan, tmp_path, "--include-path-regex", paths, "--phases=stateful")
    # A stop ends all the work of the tenant's agents, so it comes last.
    run_schemathesis(plan, tmp_path, "--include-name", STOP, "--phases=examples,coverage,fuzzing")

    calls = [json.loads(line) for line in log.read_text().splitlines()]
    assert [call for call in calls if call[2] >= 500] == []
    routes = {route: about for route, about in world.document.routes.items() if " /v1/" in route}
    for wanted, left_out in [("coverage", set(uncovered)), ("fuzzing", set())]:
        assert set(routes) - {route for route, phase, _ in calls if phase == wanted} == left_out
    successes = [(route, phase) for route, phase, status in calls if 200 <= status < 300]
    assert {phase for _, phase in successes} >= {"examples", "coverage", "fuzzing", "stateful"}
    linked = [route for route, phase in successes if phase == "stateful"]
    assert any("/environments/{id}" in route or "/operations/{id}" in route for route in linked)
    allowed = {route for route, described in routes.items() if role in described["x-provost-roles"]}
    succeeded = allowed & {route for route, _ in successes}
    generated = allowed & {route for route, phase in successes if phase != "samples"}
    print(
        f"{len(calls)} requests, {len(successes)} with a 2xx. Of {len(routes)} routes, {role} may "
        f"use {len(allowed)}; {len(succeeded)} gave a 2xx, {len(generated)} to generated requests."
    )
    assert allowed - succeeded == allowed & UPGRADES
    assert len(generated) > 0.75 * len(allowed)
    # Its own token and its tenant are as good as before.
    assert world.make(role, "POST", "/v1/operations", {"action": TICKETED["action"]})["result"]
