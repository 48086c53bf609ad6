"""Who may build E2B templates, and what a build may reach and leave behind."""

import threading

import e2b
import pytest

from driver import PATIENCE, wait_for
from mocks import images
from mocks.registry import ScriptedRegistry
from test_e2b_templates import ended, import_image, printed


@pytest.fixture
def registry(cloud, mocks):
    registry = ScriptedRegistry(mocks.http)
    registry.image = registry.put(images.busybox_image())
    cloud.configure(registries={registry.host: {}, "images.test": {"mirror": registry.host}})
    cloud.act_as("ops", "admin")
    return registry


def stalled_build(registry, template):
    """Returns the build, and what lets its pull go on."""
    asked, may_go_on = threading.Event(), threading.Event()

    def stall(_request):
        asked.set()
        may_go_on.wait(PATIENCE)

    registry.intercept = stall
    build = e2b.Template.build_in_background(template, "app")
    wait_for(asked.is_set, "the pull")
    return build, may_go_on.set


def test_a_build_ends_with_its_key_even_if_all_its_steps_are_cached(cloud, registry):
    good = e2b.Template.build(e2b.Template().from_image(registry.image), "app")
    key_id = e2b.Volume.create("data").token.split(".")[1]
    changed = e2b.Template().from_image(registry.image).set_envs({"A": "b"})
    build, go_on = stalled_build(registry, changed)
    cloud.provost.output("token", "revoke", key_id)
    go_on()
    cloud.act_as("lead", "admin")
    status = ended(e2b, build)
    assert status.status.value == "error" and "revoked" in status.reason.message
    assert e2b.Template.get_info("app").default_build.build_id == good.build_id


def test_an_agent_cannot_spoil_a_build_by_taking_a_name(cloud, registry):
    template = e2b.Template().from_image(registry.image).set_ready_cmd("true")
    build, go_on = stalled_build(registry, template)
    name, agent = f"build-{build.build_id}", {"PROVOST_TOKEN": cloud.provost.token("bot")}
    cloud.provost.output("env", "create", "--name", name, env=agent)
    go_on()
    assert ended(e2b, build).status.value == "ready"
    assert cloud.provost.environment(name)["state"] == "ready"


def test_a_login_for_a_registry_is_not_sent_to_its_mirror(registry, canary):
    with pytest.raises(e2b.BuildException, match="not sent to its mirror"):
        e2b.Template.build(e2b.Template().from_image("images.test/app", "ci", canary), "app")
    assert not registry.server.connections
    e2b.Template.build(e2b.Template().from_image("images.test/app"), "app")


def test_a_copy_into_the_workspace_is_refused_and_not_lost(cloud, registry):
    def build(folder):
        context = e2b.Template(file_context_path=cloud.provost.workspace)
        template = context.from_image(registry.image).set_workdir(folder).copy(".", ".")
        e2b.Template.build(template, "app")

    cloud.provost.write("a", "kept\n")
    with pytest.raises(e2b.BuildException, match="/workspace is no part of a template"):
        build("/workspace")
    build("/workspaces")
    assert printed(cloud, "app", "cat a") == "kept\n"


def test_an_approver_changes_no_template_and_reads_no_log(cloud, registry):
    template = e2b.Template().from_image(registry.image)
    build = e2b.Template.build(template, "app")
    cloud.act_as("lead", "approver")
    assert e2b.Template.exists("app")
    for change in [
        lambda: e2b.Template.build(template, "app"),
        lambda: e2b.Template.get_build_status(build),
        lambda: e2b.Template.assign_tags("app", "mine"),
        lambda: e2b.Template.remove_tags("app", "mine"),
        lambda: e2b.Template.delete("app"),
    ]:
        with pytest.raises(Exception, match="403: only the owner and admins"):
            change()


def test_a_template_that_the_cli_has_removed_is_forgotten_at_the_next_start(cloud, registry):
    for name in ["app", "kept"]:
        e2b.Template.build(e2b.Template().from_image(registry.image), name)
        e2b.Sandbox.create(name).kill()
    cloud.provost.output("template", "remove", "app")
    cloud.restart()
    import_image(cloud, "app", images.busybox_image())
    assert [e2b.Template.get_info(name).spawn_count for name in ["app", "kept"]] == [0, 1]
