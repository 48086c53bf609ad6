"""Templates built from a base and steps, with a cache of layers."""

import json

import pytest

from driver import processes_with, wait_for
from mocks import images
from test_templates import names_in, refusal

RANDOM = "head -c 8 /dev/urandom | od -x >"


@pytest.fixture
def based(provost):
    provost.output("template", "import", "base", images.busybox_image().write(provost.folder / "b"))
    return provost


def write_build(user, *steps, **more):
    return user.write("build.yaml", json.dumps({"from": "base", "steps": steps, **more}))


def build(user, *steps, flags=(), **more):
    file = write_build(user, *steps, **more)
    return json.loads(user.output("template", "build", "app", file, "--json", *flags))


def printed(user, script, template="app"):
    return user.output("run", "--template", template, "--", "sh", "-c", script).decode()


def count_steps(user):
    return len(user.json("op", "list", "--label", "template=app"))


def test_every_kind_of_step_shapes_the_template(anyone):
    images.busybox_image().write(anyone.workspace / "project/layout")
    anyone.write("project/tools/hello", "#!/bin/sh\necho hello\n", 0o755)
    anyone.write("project/näme $x.txt", "note\n")
    text = """\ufefffrom: layout
steps:
  - copy: {source: tools, target: /opt/tools}
  - env: {PATH: "/opt/tools:$PATH", PRICE: "$$5"}
  - run: hello | tee /greeting /root/kept; rm /etc/os-release; ln -s /opt /link
  - copy: {source: näme $x.txt, target: /link/}
  - user: app
  - workdir: /srv/app
  - copy: {content: "text\\n", target: sub/file}
  - run: id -un >who
"""
    anyone.write("project/build.yaml", text.replace("\n", "\r\n"))
    done = anyone.cli("template", "build", "app", "project/build.yaml")
    assert done.stdout.startswith(b"app:1 sha256:"), done.stderr
    assert b"step 3/8: run hello" in done.stderr
    assert b"\nhello\n" in done.stderr

    script = "echo $PRICE; hello; cat /greeting /opt/n* /srv/app/who /srv/app/sub/file; ls -A /tmp"
    assert printed(anyone, script) == "$5\nhello\nhello\nnote\napp\ntext\n"
    as_root = ["--template", "app", "--user", "root"]
    assert anyone.sh("cat /root/kept /etc/os-release", *as_root).stdout == b"hello\n"
    assert anyone.json("template", "show", "app")["cwd"] == "/srv/app"


def test_a_second_build_runs_nothing_and_a_change_reruns_from_there(based):
    based.write("input", "one")
    steps = [{"run": f"{RANDOM} /a"}, {"copy": {"source": "input", "target": "/input"}}]
    steps.append({"run": f"{RANDOM} /b"})
    first = build(based, *steps)
    assert count_steps(based) == 3
    based.output("daemon", "stop")
    assert build(based, *steps) == first
    assert count_steps(based) == 3

    based.write("input", "two")
    second = build(based, *steps)
    assert (second["version"], count_steps(based)) == (2, 5)
    assert second["layers"][:2] == first["layers"][:2]
    assert printed(based, "cat /a /input") == printed(based, "cat /a", "app:1") + "two"

    third = build(based, *steps, flags=["--no-cache"])
    assert printed(based, "cat /a") != printed(based, "cat /a", "app:2")
    assert len({one["digest"] for one in (first, second, third)}) == 3
    assert build(based, *steps) == third
    assert build(based, {"env": {"A": "b"}}, *steps)["layers"][1] != third["layers"][1]


def test_a_failed_step_shows_its_output_and_leaves_no_template(based):
    flags = ["--from", "base", "--run", "touch /a", "--run", "echo $((6 * 7)) ways >&2; exit 3"]
    for style in ([], ["--json"]):
        done = based.cli("template", "build", "app", *flags, *style)
        assert done.returncode == 125
        for part in (b"42 ways", b"step 2/2", b"exit 3"):
            assert part in done.stderr + done.stdout
    assert count_steps(based) == 3
    assert names_in(based) == [("host", 0), ("base", 1)]
    wait_for(lambda: not based.environment_folders(), "the environments to go")


def test_steps_obey_policy_and_have_only_the_network_they_are_granted(mocks, based, canary):
    server = mocks.http()
    rule = {"id": "no-touch", "match": {"command": "touch *"}, "effect": "deny"}
    mocks.configure(based, policy=[rule])
    host = server.at("api.test")
    based.output("secret", "set", "KEY", "--host", host, "--plain-http", input=canary.encode())
    step = {"run": f'wget -q -O /got --header "X-Api-Key: $KEY" {server.url()}'}
    assert "failed" in refusal(based, "template", "build", "app", write_build(based, step))
    assert not server.requests

    built = build(based, step | {"network": {"allow": [host]}}, secrets=["KEY"])
    assert server.requests[0].headers["x-api-key"] == canary
    assert "KEY" not in json.dumps(built)
    assert printed(based, "cat /got; echo $KEY") == "hello\n\n"

    based.write(based.user_home / ".ssh/id_decoy", "made up")
    for refused, complaint in [
        ({"run": "touch /a"}, "denied"),
        ({"env": {"KEY": canary}}, "the value of a secret"),
        ({"copy": {"source": str(based.user_home / ".ssh"), "target": "/k"}}, ".ssh"),
    ]:
        assert complaint in refusal(based, "template", "build", "app", write_build(based, refused))
    assert based.json("template", "show", "app") == built


def test_an_admin_builds_without_host_paths(based):
    admin = {"PROVOST_TOKEN": based.token("ops", "admin")}
    file = write_build(based, {"copy": {"source": str(based.write("a", "a")), "target": "/a"}})
    assert "only the owner" in refusal(based, "template", "build", "app", file, env=admin)
    write_build(based, {"copy": {"content": "b", "target": "/a"}})
    based.output("template", "build", "app", file, env=admin)
    assert printed(based, "cat /a") == "b"


def test_a_working_folder_that_the_workspace_covers_gives_way_to_it(provost):
    image = images.busybox_image(WorkingDir="/workspace/project")
    provost.output("template", "import", "base", image.write(provost.folder / "b"))
    build(provost, {"run": "pwd >/built-in"})
    done = provost.sh("cat /built-in; pwd", "--template", "app", "--workspace", "none")
    assert done.stdout == b"/workspace\n/workspace\n", done.stderr


def test_bad_builds_name_the_cause(based):
    for text, complaint in [
        ("steps: []", "needs `from`"),
        ("from: host", "nothing can be built on `host`"),
        ("from: missing", "there is no template `missing`"),
        ("from: base\nsteps:\n  - rnu: ls", "build.yaml:3"),
        ("from: base\nsteps:\n  - {run: ls, user: app}", "exactly one of"),
        ("from: base\nsteps:\n  - copy: {source: none, target: /a}", "No such file"),
        ("from: base\nsteps:\n  - run: touch /workspace/a", "no part of a template"),
        ("from: base\nsteps:\n  - workdir: /workspace/a", "/workspace is no part"),
        ("from: base\nsteps:\n  - copy: {content: a, target: /tmp/a}", "/tmp is no part"),
        ("from: base\nunsafe_expose_secrets: [KEY]", "cannot expose a secret"),
    ]:
        file = based.write("build.yaml", text)
        assert complaint in refusal(based, "template", "build", "app", file)


def test_a_build_ends_when_its_caller_leaves(based, marker):
    file = write_build(based, {"run": f"sleep {marker}"})
    with based.start("template", "build", "app", file) as building:
        wait_for(lambda: processes_with(marker), "the step to start")
        building.kill()
    wait_for(lambda: based.json("op", "list")[0]["state"] == "cancelled", "the cancel")
    assert not processes_with(marker)
    assert names_in(based) == [("host", 0), ("base", 1)]
