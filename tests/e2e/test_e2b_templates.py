"""Template builds, through the stock E2B SDKs."""

import json
import re
import uuid

import e2b
import httpx
import pytest

from driver import processes_with, wait_for
from e2b_cloud import Cloud, all_items
from mocks import images
from mocks.registry import RealRegistry, ScriptedRegistry
from mocks.services import basic
from mocks.web import Response
from test_images import package_repository

RANDOM = "head -c 8 /dev/urandom | od -x >"
TOOLS = ["pip", "npm", "bun", "apt-get", "git", "mcp-gateway", "devcontainer"]
STOCK_TAGS = ["stable", "latest", "44", "3.24", "3", "lts"]


def import_image(cloud, name, image):
    cloud.provost.output("template", "import", name, image.write(cloud.provost.folder / "layout"))


def recording_image():
    """Its package managers write down who called them, and how."""
    script = '#!/bin/sh\necho "$(id -un) ${0##*/} $*" >>/calls\n'
    tools = [images.file(f"bin/{name}", script, 0o755) for name in TOOLS]
    return images.busybox_image(images.layer(images.file("calls", mode=0o666), *tools))


def stock_registry(cloud, mocks):
    """It has one image under every name."""
    registry = ScriptedRegistry(mocks.http)
    registry.intercept = lambda request: setattr(
        request, "target", re.sub("^/v2/.*/(manifests|blobs)/", r"/v2/app/\1/", request.target)
    )
    for tag in STOCK_TAGS:
        registry.put(recording_image(), tag)
    cloud.configure(default_registry=registry.host)
    for name in ["mcp-gateway", "devcontainer"]:
        import_image(cloud, name, recording_image())
    cloud.act_as("ops", "admin")
    return registry


@pytest.fixture
def based(cloud):
    import_image(cloud, "base", images.busybox_image())
    cloud.act_as("ops", "admin")
    return cloud


def on_base(sdk, cloud):
    return sdk.Template(file_context_path=cloud.provost.workspace).from_base_image()


def printed(cloud, template, script):
    sandbox = e2b.Sandbox.create(template)
    try:
        return cloud.provost.output_in(sandbox.sandbox_id, script)
    finally:
        sandbox.kill()


def steps_of(cloud, name="app"):
    return cloud.provost.json("op", "list", "--label", f"template={name}")


def ended(sdk, build):
    def status():
        return sdk.Template.get_build_status(build)

    wait_for(lambda: status().status.value in ("ready", "error"), "the end of the build")
    return status()


def test_every_kind_of_step_shapes_the_template_and_is_an_operation(based, sdk):
    for name in ["src/a.py", "src/.hidden", "src/deep/b.py", "näme $x.txt", "[id].txt", "c.cfg"]:
        based.provost.write(name, f"{name}\n")
    based.provost.write("tool", "#!/bin/sh\necho tool\n", 0o755)
    (based.provost.workspace / "src/link").symlink_to("a.py")
    template = (
        on_base(sdk, based)
        .copy("src", "code")
        .copy("src/**/*.py", "/opt/only/", user="root", mode=0o711)
        .copy_items([{"src": ["näme $x.txt", "[[]id].txt"], "dest": "/tmp", "gzip": False}])
        .copy("tool", "bin/renamed")
        .copy("*.cfg", "/etc/app.cfg", user="app:root")
        .set_envs({"PATH": "$HOME/bin:$PATH", "PRICE": "5$"})
        .run_cmd(["renamed >log", "cat /tmp/n* /tmp/?id* >>log", "id -un >>log"])
        .run_cmd("id -un >/as-root", user="root")
        .make_dir("old/sub", mode=0o700)
        .rename("old", "new")
        .make_symlink("new", "shortcut")
        .remove("code/deep", recursive=True)
    )
    lines = []
    build = sdk.Template.build(template, "app", on_build_logs=lambda one: lines.append(one.message))
    assert (build.template_id, build.tags) == ("app", ["default"])
    assert "step 8/13: RUN renamed >log && cat /tmp/n* /tmp/?id* >>log && id -un >>log" in lines
    assert based.provost.operation(steps_of(based)[0]["operation_id"])["identity"]["user"] == "ops"
    assert len(steps_of(based)) == 13

    based.act_as("bot")
    script = """whoami; pwd; echo $PRICE; cat log /as-root /etc/app.cfg code/link; ls -A code /tmp
        stat -c '%U:%G %a %n' code code/a.py /opt/only/deep/b.py /etc/app.cfg shortcut/sub /tmp"""
    assert printed(based, build.template_id, script).splitlines() == [
        *["user", "/home/user", "5$", "tool", "näme $x.txt", "[id].txt", "user", "root", "c.cfg"],
        *["src/a.py", "/tmp:", "[id].txt", "näme $x.txt", "", "code:", ".hidden", "a.py", "link"],
        "user:user 755 code",
        "user:user 644 code/a.py",
        "root:root 711 /opt/only/deep/b.py",
        "app:root 644 /etc/app.cfg",
        "user:user 700 shortcut/sub",
        "root:root 1777 /tmp",
    ]
    assert [step["type"] for step in json.loads(sdk.Template.to_json(template))["steps"]][
        -1
    ] == "RUN"
    assert sdk.Template.to_dockerfile(template).startswith("FROM e2bdev/base\nCOPY src code\n")


def test_a_daemon_of_any_user_makes_users_and_copies(cloud, anyone, mocks, monkeypatch):
    cloud = Cloud(anyone, mocks, monkeypatch, cloud.record)
    import_image(cloud, "base", images.busybox_image())
    cloud.act_as("ops", "admin")
    anyone.write("src/a", "a\n")
    e2b.Template.build(on_base(e2b, cloud).copy("src", "code").run_cmd("echo b >>code/a"), "app")
    assert printed(cloud, "app", "whoami; cat code/a") == "user\na\nb\n"


def test_steps_and_files_are_cached_until_they_change_or_are_forced(based, sdk):
    def marks(forces_last=False, **options):
        template = on_base(sdk, based).run_cmd(f"{RANDOM} a").copy("input", ".")
        template = (template.skip_cache() if forces_last else template).run_cmd(f"{RANDOM} b")
        lines.clear()
        sdk.Template.build(template, "app", on_build_logs=lines.append, **options)
        return printed(based, "app", "head -qn1 a input b").splitlines()

    def same_as(before, after):
        return [one == other for one, other in zip(before, after, strict=True)]

    lines = []
    based.provost.write("input", "one\n")
    first = marks()
    based.restart()
    assert marks() == first and len(steps_of(based)) == 4
    assert "Skipping upload of 'input', already cached" in [line.message for line in lines]
    based.provost.write("input", "two\n")
    second = marks()
    assert same_as(first, second) == [True, False, False]
    assert same_as(second, marks(forces_last=True)) == [True, True, False]
    assert same_as(second, marks(skip_cache=True)) == [False, True, False]


def test_a_failed_build_names_the_step_and_leaves_the_last_good_one(based, sdk):
    good = sdk.Template.build(on_base(sdk, based).run_cmd("echo good >mark"), "app")
    failing = on_base(sdk, based).set_envs({"A": "b"}).run_cmd("seq 30000; echo $A-roken; exit 7")
    with pytest.raises(e2b.BuildException, match=r"(?s)step 2/2 \(RUN seq.* 7.*30000\nb-roken$"):
        sdk.Template.build(failing, "app")
    status = ended(sdk, sdk.Template.build_in_background(failing, "new"))
    assert (status.status.value, status.reason.step) == ("error", "2")
    assert "1" in [line.message for line in status.log_entries]
    assert printed(based, "app", "cat mark") == "good\n"
    assert not sdk.Template.exists("new")
    with pytest.raises(e2b.SandboxException, match="`new` has no ready build"):
        sdk.Sandbox.create("new")
    builds = all_items(sdk.Template.list_builds("app", limit=1))
    assert [(one.status.value, one.tags) for one in builds] == [
        ("error", []),
        ("ready", ["default"]),
    ]
    (ready,) = all_items(sdk.Template.list_builds("app", statuses=["ready"]))
    assert ready.build_id == good.build_id


def test_tags_name_builds_and_provosts_own_versions_take_the_default(based, sdk):
    def build(mark, name, **options):
        return sdk.Template.build(
            on_base(sdk, based).run_cmd(f"printf {mark} >/tmp/m"), name, **options
        )

    def marks(*references):
        return [printed(based, reference, "cat /tmp/m") for reference in references]

    first, second = build("one", "app"), build("two", "app:v2", tags=["new"])
    assert second.tags == ["v2", "new"]
    assert marks("app", "app:v2", f"app:{second.build_id}", "app:1") == ["one", "two", "two", "one"]
    assert sdk.Template.assign_tags("app:v2", ["default", "prod"]).build_id == second.build_id
    sdk.Template.assign_tags("app:1", "old")
    sdk.Template.remove_tags("app", ["new", "v2"])
    based.restart()
    tags = {one.tag: one.build_id for one in sdk.Template.get_tags("app")}
    assert tags == {"default": second.build_id, "prod": second.build_id, "old": first.build_id}
    assert sdk.Template.alias_exists("app:prod") and not sdk.Template.exists("app:v2")
    assert [one.tags for one in all_items(sdk.Template.list_builds("app", tags=["old"]))] == [
        ["old"]
    ]
    info = sdk.Template.get_info("app")
    assert (info.build_count, info.spawn_count) == (2, 4)
    assert info.default_build.build_id == second.build_id
    assert [one.names for one in all_items(sdk.Template.list(limit=1))] == [["app"], ["base"]]
    with pytest.raises(e2b.TemplateException, match="with the tag `v2`"):
        sdk.Template.assign_tags("app:v2", "other")
    with pytest.raises(e2b.TemplateException, match="`default` cannot be removed"):
        sdk.Template.remove_tags("app", "default")
    assert "template.tagged" in [one["event"] for one in based.provost.audit_records()]

    import_image(based, "app", images.busybox_image(images.layer(images.file("tmp/m", "three"))))
    assert marks("app", "app:prod") == ["three", "two"]
    based.provost.output("template", "remove", "app:2")
    assert [one.tag for one in sdk.Template.get_tags("app")] == ["default", "old"]
    assert sdk.Template.delete("app") and not sdk.Template.delete("app")
    assert [one["name"] for one in based.provost.json("template", "list")] == ["host", "base"]
    with pytest.raises(e2b.TemplateNotFoundException):
        sdk.Template.get_info("app")


def test_the_start_command_runs_in_each_sandbox_and_must_work_in_the_build(based, sdk):
    serve = "echo up >index.html; exec httpd -f -p 8000"
    site = on_base(sdk, based).set_start_cmd(serve, e2b.wait_for_port(8000))
    sdk.Template.build(site, "app")
    assert printed(based, "app", "wget -qO- 127.0.0.1:8000") == "up\n"
    for ready in [
        e2b.wait_for_url("http://localhost:8000/index.html"),
        e2b.wait_for_process("http"),
        e2b.wait_for_file("/home/user/index.html"),
    ]:
        sdk.Template.build(sdk.Template().from_template("app").set_ready_cmd(ready), "child")
        assert printed(based, "child", "cat index.html") == "up\n"
    broken = on_base(sdk, based).set_start_cmd("echo no port >&2; exit 3", "false")
    with pytest.raises(e2b.BuildException, match=r"finalize .* start command .*3: no port"):
        sdk.Template.build(broken, "app")
    assert based.provost.json("env", "list") == []


def test_a_dockerfile_and_the_helpers_are_built_on_each_stock_image(cloud, sdk, mocks):
    stock_registry(cloud, mocks)

    def calls(template):
        sdk.Template.build(template, "app")
        return printed(cloud, "app", "cat /calls").splitlines()

    new = sdk.Template
    for system in ["debian", "ubuntu", "fedora", "alpine", "arch", "node", "bun", "base"]:
        build = new.build_in_background(getattr(new(), f"from_{system}_image")(), system)
        assert ended(sdk, build).status.value == "ready"
    helpers = new().from_python_image().pip_install("a").npm_install("b").bun_install("c", g=True)
    assert calls(helpers) == ["root pip install a", "user npm install b", "root bun install -g c"]
    moved = new().from_template("app").set_workdir("$HOME/lib").set_user("app").npm_install()
    assert calls(moved)[-1] == "app npm install"
    assert printed(cloud, "app", "pwd") == "/home/user/lib\n"
    gateway = new().skip_cache().from_template("mcp-gateway").add_mcp_server("exa")
    assert calls(gateway) == ["root mcp-gateway pull exa"]
    container = new().from_template("devcontainer").beta_dev_container_prebuild("/w")
    assert calls(container) == ["root devcontainer build --workspace-folder /w"]
    with pytest.raises(e2b.BuildException, match="sudo: not found"):
        calls(container.beta_set_dev_container_start("/w"))

    cloud.provost.write("needs.txt", "six\n")
    dockerfile = """FROM python:3
        COPY needs.txt /tmp/
        ARG TOOL=pip
        RUN $TOOL install $(cat /tmp/needs.txt)
        USER worker
        WORKDIR /srv/app
        RUN touch made"""
    context = new(file_context_path=cloud.provost.workspace)
    assert calls(context.from_dockerfile(dockerfile)) == ["root pip install six"]
    assert (
        printed(cloud, "app", "echo ~; pwd; stat -c %U made") == "/home/worker\n/srv/app\nworker\n"
    )


def test_debian_from_a_real_registry_installs_through_the_gateway(cloud, mocks, canary):
    packages = mocks.https(package_repository(cloud.provost.folder / "deb"), protocols=["http/1.1"])
    sources = images.layer(
        images.file("etc/apt/sources.list", f"deb [trusted=yes] {packages.url()} ./\n"),
        images.file("etc/apt/sources.list.d/.wh..wh..opq"),
        images.file("etc/ssl/certs/ca-certificates.crt", mocks.authority.file.read_text()),
    )
    registry = RealRegistry(mocks, canary)
    image = registry.push(
        images.debian_image(sources).write(cloud.provost.folder / "l"), "team/d:1"
    )
    allowed = {"allow": [packages.at("api.test")]}
    policy = [{"id": "packages", "match": {"role": "admin"}, "grant": allowed}]
    cloud.configure(policy=policy, registries={registry.host: {}})
    cloud.act_as("ops", "admin")
    with pytest.raises(e2b.BuildException, match="login was refused"):
        e2b.Template.build(e2b.Template().from_image(image, "ci", "wrong"), "app")
    template = e2b.Template().from_image(image, "ci", canary).apt_install("service")
    template.run_cmd("[[ -f .bashrc ]] && service-tool >log")
    e2b.Template.build(template.set_start_cmd("[[ 1 ]] && touch up", "[[ -f up ]]"), "app")
    assert printed(cloud, "app", "cat log; id; getent passwd user") == (
        "installed\nuid=1000(user) gid=1000(user) groups=1000(user)\n"
        "user:x:1000:1000::/home/user:/bin/bash\n"
    )
    cloud.provost.kill_daemon()
    stored = [file for file in cloud.provost.home.glob("*") if file.is_file()]
    assert stored and not any(canary.encode() in file.read_bytes() for file in stored)


def test_cloud_registries_get_a_login_or_a_refusal(cloud, sdk, mocks):
    registry = ScriptedRegistry(mocks.http)
    image = registry.put(recording_image())
    challenge = Response(status=401, headers={"www-authenticate": 'Basic realm="r"'})
    login = basic("_json_key", '{"key": "k"}')
    registry.intercept = lambda one: (
        None if one.headers.get("authorization") == login else challenge
    )
    cloud.configure(registries={registry.host: {}})
    cloud.act_as("ops", "admin")
    template = sdk.Template().from_gcp_registry(image, {"key": "k"})
    sdk.Template.build(
        template.git_clone("https://git.test/r", "r", depth=1).apt_install("a"), "app"
    )
    assert printed(cloud, "app", "cat /calls").splitlines() == [
        "user git clone https://git.test/r --depth 1 r",
        "root apt-get update",
        "root apt-get install -y a",
    ]
    with pytest.raises(e2b.BuildException, match="`aws` are not supported"):
        sdk.Template.build(sdk.Template().from_aws_registry(image, "id", "key", "eu"), "app")
    with pytest.raises(
        e2b.BuildException, match="only the owner may use an image from a host path"
    ):
        sdk.Template.build(sdk.Template().from_image(str(cloud.provost.workspace)), "app")


def test_bad_builds_say_what_is_wrong(cloud):
    def refusal(template, name="app", **options):
        with pytest.raises(e2b.BuildException) as raised:
            e2b.Template.build(template, name, **options)
        return str(raised.value)

    cloud.act_as("ops", "admin")
    new = e2b.Template
    for template in [new().from_base_image(), new().from_template("base")]:
        assert "run `provost template import base IMAGE`" in refusal(template)
    import_image(cloud, "base", images.busybox_image())
    assert "no template `other` to build on" in refusal(new().from_template("other"))
    assert "the template's name" in refusal(new().from_base_image(), "a/b")
    assert "is reserved" in refusal(new().from_base_image(), "host")
    assert "the tag" in refusal(new().from_base_image(), tags=["a b"])
    assert "maximum of memory" in refusal(new().from_base_image(), memory_mb=512, max_memory_mb=256)
    assert "USER or USER:GROUP" in refusal(new().from_base_image().set_user("a\nroot"))
    assert "/workspace" in refusal(new().from_base_image().run_cmd("touch /workspace/a"))
    assert "`nobody`" in refusal(new().from_base_image().run_cmd("true", user="nobody"))
    long = new().from_base_image()
    for _ in range(201):
        long.run_cmd(":")
    assert "200" in refusal(long)


def test_the_size_of_a_template_is_that_of_its_sandboxes(based):
    template = e2b.Template().from_base_image()
    size = {"cpu_count": 1, "memory_mb": 256, "max_memory_mb": 512, "min_free_disk_mb": 20_000}
    e2b.Template.build(template, "app", **size)
    assert e2b.Template.get_info("app").default_build.max_memory_mb == 512
    sandbox = e2b.Sandbox.create("app")
    assert (sandbox.get_info().cpu_count, sandbox.get_info().memory_mb) == (1, 256)
    assert based.provost.environment(sandbox.sandbox_id)["spec"]["disk_mb"] == 20_000
    assert e2b.Sandbox.create("app", memory_mb=512).get_info().memory_mb == 512
    with pytest.raises(e2b.SandboxException, match="at most 512 MiB"):
        e2b.Sandbox.create("app", memory_mb=640)


@pytest.mark.parametrize(
    ("settings", "folder"),
    [
        ({}, "/root"),
        ({"User": "app"}, "/home/app"),
        ({"User": "4242"}, "/home/agent"),
        ({"WorkingDir": "/srv"}, "/srv"),
    ],
)
def test_an_imported_template_starts_in_its_folder_or_its_home(cloud, settings, folder):
    import_image(cloud, "plain", images.busybox_image(**settings))
    assert printed(cloud, "plain", "touch here; pwd") == folder + "\n"
    assert uuid.UUID(e2b.Template.get_info("plain").default_build.build_id)


def test_only_admins_of_the_tenant_change_templates_and_policy_judges_each_step(based):
    template = e2b.Template().from_base_image().run_cmd("touch a")
    build = e2b.Template.build(template, "app")
    based.configure(policy=[{"id": "closed", "match": {"role": "admin"}, "effect": "deny"}])
    with pytest.raises(e2b.BuildException, match="closed"):
        e2b.Template.build(template.run_cmd("touch b"), "app")
    changes = [
        lambda: e2b.Template.get_build_status(build),
        lambda: e2b.Template.assign_tags("app", "mine"),
        lambda: e2b.Template.remove_tags("app", "mine"),
    ]
    based.act_as("bot")
    assert e2b.Template.exists("app") and printed(based, "app", "ls") == "a\n"
    for change in [
        *changes,
        lambda: e2b.Template.build(template, "b"),
        lambda: e2b.Template.delete("app"),
    ]:
        with pytest.raises(Exception, match="403: only the owner and admins"):
            change()
    based.act_as("ops", "admin", "other")
    assert not e2b.Template.exists("app") and not e2b.Template.delete("app")
    assert all_items(e2b.Template.list()) == []
    for change in [*changes, lambda: e2b.Sandbox.create("app")]:
        with pytest.raises(Exception, match="there is no template"):
            change()


def test_an_upload_link_is_for_one_archive_of_one_subject(based):
    def link(key):
        return httpx.get(f"{based.url}/templates/base/files/abc", headers={"X-API-KEY": key})

    url, archive = link(based.key).json()["url"], images.tar(images.file("a"))
    for other in [
        url.replace("/abc", "/abd"),
        url.replace("expires=", "expires=9"),
        url.split("?")[0],
    ]:
        assert httpx.put(other, content=archive).status_code == 401
    assert httpx.put(url, content=images.tar(images.file("../a"))).status_code == 400
    assert not link(based.key).json()["present"]
    assert httpx.put(url, content=archive).status_code == 200
    assert link(based.key).json()["present"]
    assert not link(based.provost.token("lead", "admin")).json()["present"]
    assert link(based.provost.token("bot")).status_code == 403


@pytest.mark.parametrize("phase", ["step", "ready"])
@pytest.mark.parametrize("end", ["crash", "stop", "delete"])
def test_a_build_that_is_cut_short_is_an_error_and_leaves_nothing(based, marker, phase, end):
    template, wait = e2b.Template().from_base_image(), f"sleep {marker}"
    template = template.run_cmd(wait) if phase == "step" else template.set_ready_cmd(wait)
    build = e2b.Template.build_in_background(template, "app")
    wait_for(lambda: processes_with(marker), "the command")
    assert e2b.Template.get_build_status(build).status.value == "building"
    if end == "delete":
        assert e2b.Template.delete("app")
    else:
        if end == "stop":
            based.provost.output("daemon", "stop")
            based.configure()
            based.provost.start_daemon()
        else:
            based.restart()
        status = e2b.Template.get_build_status(build)
        assert status.status.value == "error" and re.search("stop|cancelled", status.reason.message)
    wait_for(lambda: not processes_with(marker), "the end of the command")
    assert not e2b.Template.exists("app")


@pytest.mark.needs_node
def test_the_javascript_sdk(cloud, mocks):
    registry = stock_registry(cloud, mocks)
    cloud.node("templates.mjs", IMAGE=f"{registry.host}/app:latest")
