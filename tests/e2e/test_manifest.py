"""Each operation records what it ran on, and a diff of two manifests names what has changed."""

import base64
import json
import os
import subprocess

from driver import SYSTEM_PATH, content_hash
from mocks import images
from sandbox import set_secret

DPKG = "Package: git\nStatus: install ok installed\nVersion: {git}\n\n"
DPKG += "Package: chromium\nStatus: install ok installed\nVersion: {browser}\n\n"
DPKG += "Package: removed\nStatus: deinstall ok config-files\nVersion: 1\n"


def operation_of(user, *flags, **options):
    observation = user.observe("true", *flags, **options)
    assert observation["exit"] == 0, observation
    return observation["operation_id"]


def manifest_of(user, *flags, **options):
    return user.json("op", "manifest", operation_of(user, *flags, **options))


def drift(user, before, after):
    return {item["name"] for item in user.json("op", "manifest", before, "--diff", after)}


def system(git="2.1", browser="120", release="One"):
    status = images.file("var/lib/dpkg/status", DPKG.format(git=git, browser=browser))
    named = images.file("etc/os-release", f'PRETTY_NAME="{release}"\n')
    return images.busybox_image(images.layer(status, named), Env=[images.PATH, "OF_IMAGE=1"])


def test_the_manifest_agrees_with_what_a_command_sees(anyone):
    anyone.write("package-lock.json", "locked")
    data = anyone.make_folder("data")
    script = '. /etc/os-release; echo "$PRETTY_NAME"; echo $GREETING; ls -d /data'
    observation = anyone.observe(script, "--env", "GREETING=hello", "--mount", f"{data}:/data")
    manifest = anyone.operation(observation["operation_id"])["manifest"]
    seen = observation["result"]["stdout"]["text"].splitlines()
    assert seen == [manifest["os_version"], "hello", "/data"]
    assert manifest["variables"] == ["GREETING"]
    assert manifest["mounts"] == [f"workspace {anyone.workspace}", f"mount {data}:/data"]
    assert manifest["lockfiles"] == {"package-lock.json": content_hash(b"locked")}
    query = ["dpkg-query", "--show", "--showformat=${Version}", "git"]
    assert manifest["binary_versions"]["git"] == subprocess.check_output(query, text=True)
    bill = anyone.json("op", "packages", observation["operation_id"])
    versions = {package["name"]: package["version"] for package in bill["components"]}
    assert (bill["bomFormat"], versions["git"]) == ("CycloneDX", manifest["binary_versions"]["git"])


def test_a_diff_names_each_input_that_changed_on_the_host(provost):
    def only_change(*flags, **options):
        nonlocal last
        before, last = last, operation_of(provost, *flags, **options)
        return drift(provost, before, last)

    provost.write("go.sum", "one")
    last = operation_of(provost)
    assert only_change() == set()
    provost.write("go.sum", "two")
    assert only_change() == {"lockfiles.go.sum", "dependency_lock_hash"}
    assert only_change("--env", "A=1") == {"variables.A"}
    assert only_change("--env", "A=1", "--allow", "api.test") == {"network_policy_version"}
    only_change()
    provost.configure("policy: [{id: no-dates, match: {command: date}, effect: deny}]")
    assert only_change() == {"network_policy_version"}
    toolchain = provost.make_folder("go")
    path = {"env": {"PATH": f"{provost.make_folder('go/bin')}:{SYSTEM_PATH}"}}
    provost.make_folder("go/pkg/tool")
    provost.write(toolchain / "VERSION", "go1.2.3\n")
    assert only_change(**path) == {"binary_versions.go"}
    provost.write(toolchain / "VERSION", "go1.2.4\n")
    provost.write(toolchain / "bin/go", "")
    assert only_change(**path) == {"binary_versions.go"}
    assert provost.cli("op", "manifest", last, "--diff", operation_of(provost)).returncode == 1


def test_a_diff_names_each_input_that_changed_in_an_image(provost):
    def run_on(image):
        return operation_of(provost, "--image", image.write(provost.folder / "image"))

    first = run_on(system())
    manifest = provost.json("op", "manifest", first)
    assert (manifest["image_digest"], manifest["os_version"]) == (system().digest, "One")
    assert (manifest["browser_version"], manifest["variables"]) == (
        "chromium 120",
        ["OF_IMAGE", "PATH"],
    )
    always = {"image_digest", "template_version"}
    packages = always | {"dependencies_hash"}
    assert drift(provost, first, run_on(system(release="Two"))) == always | {"os_version"}
    assert drift(provost, first, run_on(system(git="2.2"))) == packages | {"binary_versions.git"}
    assert drift(provost, first, run_on(system(browser="121"))) == packages | {"browser_version"}
    listed = provost.json("op", "packages", first)["components"]
    assert [(one["name"], one["version"]) for one in listed] == [
        ("chromium", "120"),
        ("git", "2.1"),
    ]


def test_a_captured_base_keeps_its_lockfiles(provost):
    provost.write("uv.lock", "then")
    provost.output("env", "create", "--name", "dev", "--workspace", ".")
    provost.write("uv.lock", "now")
    done = json.loads(provost.output("exec", "dev", "--json", "--", "true"))
    manifest = provost.json("op", "manifest", done["operation_id"])
    provost.output("env", "destroy", "dev")
    assert manifest["lockfiles"] == {"uv.lock": content_hash(b"then")}
    assert manifest["base_digest"].startswith("sha256:")


def test_only_visible_regular_lockfiles_are_read(provost):
    provost.write("Cargo.lock", "plain")
    provost.write("go.sum", "hidden")
    (provost.workspace / "yarn.lock").symlink_to(provost.write(provost.folder / "decoy", "decoy"))
    os.mkfifo(provost.workspace / "uv.lock")
    assert list(manifest_of(provost, "--hide", "go.sum")["lockfiles"]) == ["Cargo.lock"]


def test_the_manifest_holds_no_value_and_is_in_the_receipt(provost, canary):
    set_secret(provost, "TOKEN", canary, "--host", "api.test")
    flags = ["--secret", "TOKEN", "--allow", "api.test", "--env", f"COPY={canary}"]
    operation = operation_of(provost, *flags, "--env", "PLAIN=visible")
    manifest = provost.json("op", "manifest", operation)
    assert manifest["variables"] == ["COPY", "PLAIN", "TOKEN"]
    assert canary not in json.dumps(manifest)
    assert "visible" not in json.dumps(manifest)
    envelope = json.loads(provost.output("receipt", "get", operation))
    assert json.loads(base64.b64decode(envelope["payload"]))["predicate"]["manifest"] == manifest


def test_a_run_keeps_its_six_versions_after_an_upgrade(provost):
    image = system().write(provost.folder / "image")
    provost.write("poetry.lock", "one")
    task = provost.write("task.yaml", json.dumps({"image": image, "steps": [{"run": "true"}]}))
    versions = provost.json("task", "run", task, "--run-id", "nightly")["versions"]
    assert len(versions) == 6
    assert all(versions.values()), versions
    assert versions["image_digest"] == system().digest
    system(browser="121").write(provost.folder / "image")
    provost.write("poetry.lock", "two")
    provost.output("daemon", "stop")
    provost.configure("policy: [{id: no-dates, match: {command: date}, effect: deny}]")
    later = provost.json("task", "run", task)["versions"]
    assert [name for name in versions if later[name] == versions[name]] == [
        "execution_provider_version"
    ]
    assert provost.request("GET", "/v1/runs/nightly").json["versions"] == versions


def test_another_tenant_gets_no_manifest(provost):
    operation = operation_of(provost)
    token = provost.token("eve", "admin", "other")
    for below in ("manifest", "packages"):
        path = f"/v1/operations/{operation}/{below}"
        assert provost.request("GET", path).status == 200
        assert provost.request("GET", path, token=token).status == 404
