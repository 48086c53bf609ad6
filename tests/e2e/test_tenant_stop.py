"""One command stops all of a tenant's agents, and nobody else."""

import json

from driver import changes_of, processes_with, wait_for
from holders import Holder
from sandbox import CURL, allow


def member(user, tenant, role="agent"):
    return Holder.create(user, role, "--tenant", tenant, "--role", role)


def test_stopping_a_tenant_ends_its_agents_work_until_it_is_resumed(provost, mocks, marker):
    server = mocks.https()
    mocks.configure(
        provost, policy=[{"id": "api", "match": {}, "grant": {"allow": ["api.test:*"]}}]
    )
    agent, stranger = member(provost, "shop"), member(provost, "bank")
    admin, approver = member(provost, "shop", "admin"), member(provost, "shop", "approver")
    environment = provost.create_environment(*allow(server.at()), **agent.options)
    spare = provost.create_environment(*allow(server.at()), **agent.options)
    others = {holder: provost.create_environment(**holder.options) for holder in (stranger, admin)}
    loop = f"(while {CURL} {server.url()}; do sleep 0.05; done; sleep {marker}) >/dev/null 2>&1 &"
    provost.output_in(environment, f"echo kept >note; {loop}", **agent.options)
    wait_for(lambda: server.requests, "the agent's requests")

    script = f"echo started; sleep {marker}"
    with provost.start_script(script, "--operation-id", "busy", **agent.delegate("sub").options):
        stopped = admin.json("tenant", "stop", "shop", "--reason", "runaway loop")
        assert approver.json("op", "show", "busy")["state"] == "cancelled"
    assert (stopped["operation_ids"], sorted(stopped["environment_ids"])) == (
        ["busy"],
        [environment, spare],
    )
    assert not processes_with(marker)
    assert {holder.json("env", "show", own)["state"] for holder, own in others.items()} == {"ready"}
    assert changes_of(admin.json("verify", environment)) == {"note": "added"}
    assert "are stopped" in admin.refusal("env", "resume", environment, "--accept-changes")
    admin.json("env", "update", spare, "--revoke", server.at())
    assert admin.json("env", "resume", spare, "--accept-changes")["state"] == "ready"

    provost.output("daemon", "stop")
    assert "agents of the tenant shop are stopped" in agent.refusal("run", "--", "true")
    assert [each.status() for each in (member(provost, "shop"), admin, stranger)] == [403, 200, 200]
    listed = {each["tenant"]: each["reason"] for each in provost.json("tenant", "list")}
    assert listed == {"bank": "", "default": "", "shop": "runaway loop"}

    provost.output("tenant", "resume", "shop")
    script = f"cat note; {CURL} {server.url()}"
    assert provost.output_in(environment, script, **agent.options) == "kept\nhello\n"
    audit = json.dumps(provost.audit_records("--tenant", "shop"))
    assert (audit.count("tenant.stopped"), audit.count("tenant.resumed")) == (1, 1)


def test_a_stop_that_a_crash_cut_short_is_finished_at_the_next_start(provost, marker):
    provost.start_daemon("withdraw=kill")
    agent, admin = member(provost, "shop"), member(provost, "shop", "admin")
    environment = provost.create_environment(**agent.options)
    operation = provost.detach_in(environment, f"sleep {marker}", **agent.options)
    wait_for(lambda: processes_with(marker), "the command")
    assert provost.cli("tenant", "stop", "shop").returncode != 0
    assert processes_with(marker)
    provost.start_daemon()
    assert not processes_with(marker)
    assert admin.json("op", "show", operation)["state"] == "cancelled"
    assert admin.json("env", "show", environment)["state"] == "stopped"


def test_an_operation_that_is_admitted_during_a_stop_does_not_run(provost):
    held = provost.user_home / "held"
    provost.start_daemon(f"admit=hold:{held}")
    agent = member(provost, "shop")
    with provost.start("run", "--", "echo", "it ran", **agent.options) as late:
        wait_for(held.exists, "the admission")
        provost.output("tenant", "stop", "shop")
        held.unlink()
        output, remarks = late.communicate()
    assert (output, b"are stopped" in remarks) == (b"", True)


def test_only_the_owner_and_the_tenants_admin_may_stop_it(provost):
    agent, stranger = member(provost, "shop"), member(provost, "bank", "admin")
    for holder, status in (
        (agent, 403),
        (member(provost, "shop", "approver"), 403),
        (stranger, 404),
    ):
        for verb in ("stop", "resume"):
            assert holder.request("POST", f"/v1/tenants/shop/{verb}").status == status
    assert [each["tenant"] for each in stranger.json("tenant", "list")] == ["bank"]
    assert b"there is no tenant `shpo`" in provost.cli("tenant", "stop", "shpo").stderr
    assert agent.status() == 200
    provost.configure("policy: [")
    assert provost.request("POST", "/v1/tenants/shop/stop").status == 200
    assert agent.status() == 403
