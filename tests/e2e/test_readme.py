"""The snippets of the README and of the E2B page, run as they are printed."""

import json
import os
import re
import shutil
import sys

import pytest

from calling import pending
from driver import PATIENCE, SYSTEM_PATH
from engines.fixtures import on
from mocks.shop import answer
from mocks.site import Site
from snippets import ROOT, snippets

RUN_HERE = [
    "$ export PATH",
    "export E2B_API_URL",
    "from provost_sdk",
    "provost secret set",
    "provost env create --name",
    "provost env create --kind",
    "capabilities:",
    "provost call",
    "providers:",
]
# The scripts are what runs these tests, and test_mcp_server.py runs the config.
RUN_ELSEWHERE = ["scripts/quickstart", '{"mcpServers"']


def code(start, page="README.md"):
    (found,) = [one.code for one in snippets(page) if one.code.startswith(start)]
    return found


def shell(provost, script, **variables):
    """What it prints on both streams. The tests' own Python comes first only for the caller."""
    wrappers = provost.make_folder("wrappers")
    provost.write(wrappers / "python3", f'#!/bin/sh\nexec {sys.executable} "$@"\n', 0o755)
    env = {"PATH": f"{wrappers}:{provost.programs}:{SYSTEM_PATH}", **variables}
    done = provost.host(["bash", "-ec", "exec 2>&1\n" + script], env=env)
    assert done.returncode == 0, done.stdout
    return done.stdout.decode()


def test_no_snippet_is_left_out():
    starts = RUN_HERE + RUN_ELSEWHERE
    assert sorted(one.code for one in snippets("README.md")) == sorted(map(code, starts))
    for line in code("scripts/quickstart").splitlines():
        assert os.access(ROOT / line.split()[0], os.X_OK)


def test_the_main_job_prints_what_is_shown(provost):
    shutil.copytree(ROOT / "examples/calendar", provost.workspace / "examples/calendar")
    session = code("$ export PATH")
    commands = re.findall(r"(?m)^\$ (.*\n)", session)
    assert shell(provost, "".join(commands)) == re.sub(r"(?m)^\$ .*\n", "", session)


def test_the_python_sdk_gets_a_verdict(provost):
    shutil.copytree(ROOT / "examples/calendar", provost.workspace, dirs_exist_ok=True)
    variables = {"CODE": code("from provost_sdk"), "PYTHONPATH": str(ROOT / "sdk/python")}
    assert shell(provost, 'python3 -B -c "$CODE"', **variables) == "verified\n"


def test_three_variables_point_e2b_at_the_daemon(provost):
    provost.configure("listen: 127.0.0.1:0")
    assert shell(provost, code("export E2B_API_URL")) == "user\n\n"
    example = snippets("docs/e2b.md", "python")[0]
    script = code("export E2B_API_URL", "docs/e2b.md") + 'python3 -c "$CODE"'
    assert shell(provost, script, CODE=example.code) == example.output


@pytest.mark.needs_root
def test_a_command_uses_a_secret_without_seeing_it(provost, mocks, canary):
    server = mocks.https(port=443)
    mocks.configure(provost)
    provost.write(provost.user_home / "token.txt", canary + "\n")
    fetch = 'curl -fsS -H "Authorization: Bearer $GIT_TOKEN" https://git.test/acme/app'
    provost.write("clone-and-build.sh", f'#!/bin/sh\necho "$GIT_TOKEN"; {fetch}\n', 0o755)
    assert canary not in shell(provost, code("provost secret set"))
    (request,) = server.requests
    assert request.headers["authorization"] == f"Bearer {canary}"


def test_longer_work_is_verified_applied_and_replayed(provost):
    scripts = {"start": "touch started", "test": "test -f started"}
    provost.write("package.json", json.dumps({"scripts": scripts}))
    # A person takes their time between the lines, and types `exit` in the terminal.
    script = code("provost env create --name")
    script = script.replace("npm start", "npm start | xargs provost op wait")
    shell(provost, script.replace("provost exec dev -t", "echo exit | provost exec dev -t"))
    assert (provost.workspace / "started").exists()


@pytest.mark.needs_root
def test_an_order_waits_for_its_approval(provost, mocks):
    certificate = mocks.authority.issue(["shop.test"])
    shop = mocks.https(lambda _request: answer({"count": 1}), certificate, port=443)
    network = {"hosts": {"shop.test": "127.0.0.1"}, "ca_files": [str(mocks.authority.file)]}
    provost.configure(code("capabilities:") + f"network: {json.dumps(network)}\n")
    call, approve = (
        line.partition("#")[0].split()[1:] for line in code("provost call").splitlines()
    )
    waiting = provost.start(*call)
    approval_id = pending(provost)["approval_id"]
    assert shop.requests == []
    provost.output(*[approval_id if word == "ID" else word for word in approve])
    assert approval_id.encode() in waiting.communicate(timeout=PATIENCE)[1]
    orders = [json.loads(request.body)["sku"] for request in shop.requests if request.body]
    assert (waiting.returncode, orders) == (0, ["A-17"])


@pytest.mark.needs_root
def test_a_click_is_verified(provost, mocks):
    site = Site(mocks, port=443)
    mocks.configure(provost)
    site["/"] = '<form method="post" action="/save"><button>Save</button></form>'
    site["POST /save"] = "Saved"
    printed = shell(provost, code("provost env create --kind"))
    assert 'button "Save" [ref=e1]' in printed
    assert "verdict: verified" in printed
    assert site.writes == ["POST /save"]


@on("docker")
def test_the_first_provider_in_the_order_runs_the_proposal(place, own_user):
    config = code("providers:").replace("/run/docker.sock", place.section["socket"])
    config = config.replace("registry.test/tools:1", place.image)
    own_user.configure(config + f"registries: {json.dumps(place.registry.settings)}\n")
    seen = own_user.observe("true")
    provider = own_user.operation(seen["operation_id"])["provenance"]["provider"]
    assert (seen["exit"], provider) == (0, "docker")
