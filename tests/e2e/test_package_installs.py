"""Real installers read registries through the gateway, and can do nothing else there."""

import json
import shutil

import pytest

from driver import CACHE
from installing import NPM, PIP, Installs, refusal, said
from mocks.images import debian_image
from mocks.package_registries import Registries, coordinates, pom
from mocks.verdaccio import Verdaccio
from mocks.web import redirect_to
from sandbox import files_holding, set_secret


def test_npm_installs_from_a_real_registry_and_cannot_publish(installs, provost, mocks):
    registry = mocks.enter_context(Verdaccio(mocks.folder))
    registry.publish("@acme/inner")
    registry.publish("outer", dependencies={"@acme/inner": "^1"})
    url = f"http://api.test:{registry.port}/"
    installs.configure("npm", registry=url)
    record = installs.npm("outer && node -p \"require('@acme/inner')\"")
    assert installs.got(record) == ["@acme/inner@1.0.0", "outer@1.0.0"]
    assert said(record).endswith("@acme/inner@1.0.0\n") and record["blocked"] == []
    provost.output("apply", record["operation_id"])
    assert f"{url}outer/-/outer-1.0.0.tgz" in (provost.workspace / "package-lock.json").read_text()
    assert len(installs.got(provost.observe("npm ci", "--allow", "@npm"))) == 2

    publish = f"npm publish --registry={url} --{url[5:]}:_authToken=made-up"
    assert refusal(provost.observe(publish, "--allow", "@npm")) == "packages.read-only"
    with pytest.raises(OSError, match="404"):
        registry.ask("app")
    assert provost.sh(publish, "--allow", f"api.test:{registry.port}").returncode == 0
    assert list(registry.ask("app")["versions"]) == ["1.0.0"]


def test_pip_follows_its_index_to_a_download_host_and_no_further(installs, provost):
    registries = installs.registries
    registries.pip("inner-part"), registries.pip("outer", requires=["Inner_Part"])
    registries.files["/wheels/private"] = b"no package"
    installs.configure("pip")
    elsewhere = registries.download_url("/wheels/private")
    record = installs.pip(f"outer && python3 site/inner_part.py && curl -s {elsewhere}")
    assert installs.got(record) == ["inner-part@1.0", "outer@1.0"]
    assert said(record).count("inner-part@1.0") == 1 and "this is neither" in said(record)
    assert registries.asked_for("private") == []
    suggestion = provost.json("policy", "suggest", record["operation_id"])
    assert (suggestion["allow"], suggestion["unused_rules"]) == (["@pip"], [])

    locked = registries.download_url(registries.pip("locked"))
    assert installs.got(installs.pip(locked)) == ["locked@1.0"]
    assert provost.observe(f"{PIP} {locked}", "--allow", "other.test")["exit"] != 0


def test_apt_installs_and_shows_why_it_may_not(installs, provost):
    installs.registries.apt("inner", "2:1.0+b1~x")
    installs.registries.apt("outer", depends="inner")
    installs.registries.apt("hooked", script="#!/bin/sh\ntouch /workspace/ran\n")
    installs.configure("apt", install_scripts="deny")
    image = ["--image", "oci:" + debian_image().write(provost.make_folder("image"))]

    def install(name):
        script = f"apt-get -qq update --error-on=any && apt-get -qq install -y {name} && inner"
        return provost.observe(script, *image, "--allow", "@apt")

    record = install("outer")
    assert installs.got(record) == ["inner@1.0+b1~x", "outer@1.0-1"]
    assert "inner@2:1.0+b1~x" in said(record)
    record = install("hooked")
    assert refusal(record) == "packages.install-script" and record["changes"] == []


def test_go_downloads_modules(installs, provost):
    for module in ("code.test/Acme/tool", "code.test/unwanted"):
        installs.registries.go(module)
    installs.configure("go", deny=["*/unwanted"])
    go = shutil.which("go", path="/usr/local/go/bin:/usr/bin")

    def download(module):
        script = f"GOSUMDB=off GOFLAGS=-modcacherw {go} mod download {module}@latest"
        return provost.observe(script, "--allow", "@go")

    assert installs.got(download("code.test/Acme/tool")) == ["code.test/Acme/tool@v1.0.0"]
    assert refusal(download("code.test/unwanted")) == "packages.deny"


def test_go_gets_its_checksums_beside_another_group(installs, provost):
    registries = installs.registries
    archive = registries.go("code.test/tool", "v0.0.0-20200102030405-abcdef123456")
    registries.files["/sums/latest"] = b"from the database"
    go = registries.section("go", checksums=registries.download_url("/sums"))
    installs.configure("pip", {"go": go})
    url = registries.url("go/sumdb/sums.test")
    script = f"curl -fs {url}/supported {url}/latest"
    script += f" && curl -fso /dev/null {registries.url(archive[1:])}"
    record = provost.observe(script, "--allow", "@pip", "--allow", "@go")
    assert len(installs.got(record)) == 1 and said(record) == "from the database"
    registries.files |= {"/go/sumdb/sums.test/supported": b"", "/go/sumdb/sums.test/latest": b"own"}
    assert said(provost.observe(script, "--allow", "@go")) == "own"


def test_maven_downloads_artifacts(installs, provost):
    installs.registries.maven("test.acme", "tool", "1.0")
    # Maven before 3.9 adds this to every extension.
    installs.registries.maven("org.codehaus.plexus", "plexus-utils", "1.1")
    extension = f"<extension>{coordinates('test.acme', 'tool', '1.0')}</extension>"
    provost.write(
        "pom.xml", pom("test", "app", "1", f"<build><extensions>{extension}</extensions></build>")
    )
    script = [
        "mvn -B -q -C -gs /run/provost/maven.xml -Dmaven.repo.local=/tmp/m2 validate",
        "--allow",
        "@maven",
    ]
    installs.configure("maven")
    assert "test.acme:tool@1.0" in installs.got(provost.observe(*script))
    installs.configure("maven", deny=["test.acme:*"])
    record = provost.observe(*script)
    assert record["exit"] != 0 and record["blocked"][0]["rule"] == "packages.deny"


@pytest.mark.needs_cargo
def test_cargo_downloads_crates_and_takes_a_version_that_may_pass(installs, provost):
    registries = installs.registries
    registries.cargo("some_crate", "1.0.0"), registries.cargo("some_crate", "1.1.0")
    registries.cargo("builds", files={"build.rs": "fn main() {}"})
    installs.configure("cargo", deny=["some_crate@1.1.*"], install_scripts="deny")
    provost.write("src/lib.rs", "")

    def fetch(name):
        provost.write(
            "Cargo.toml",
            f'[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\n{name} = "1"\n',
        )
        script = "PATH=/mnt/rust/bin:$PATH cargo --config /run/provost/cargo.toml fetch"
        return provost.observe(
            script, "--allow", "@cargo", "--mount", f"{CACHE / 'cargo'}:/mnt/rust"
        )

    assert installs.got(fetch("some_crate")) == ["some-crate@1.0.0"]
    assert refusal(fetch("builds")) == "packages.install-script"


def test_only_the_name_of_a_package_reaches_a_registry(installs, provost):
    registries = installs.registries
    registries.npm("wanted")
    installs.configure("npm")
    url = registries.url("npm")
    script = f"""
        ask() {{ curl -so /dev/null -w '%{{http_code}} ' --path-as-is "$@"; }}
        ask -H 'X-Smuggled: loot' -u loot:loot '{url}/wanted?loot'
        ask {url}/wanted/latest; ask {url}/wanted/loot
        ask -X GET -d loot {url}/wanted; ask -X DELETE {url}/wanted
        ask {url}/../pip/loot/; ask {url}/-/loot/all; ask {url}/wanted/-/wanted-1.0.0.tgz%3Bloot"""
    assert said(provost.observe(script, "--allow", "@npm")) == "200 200 404" + " 403" * 5 + " "
    assert "loot" not in repr(registries.server.requests) and len(registries.server.requests) == 3
    explain = ["policy", "explain", "--json", "--allow", "@npm"]
    answers = [
        json.loads(provost.cli(*explain, f"{verb} {url}/wanted").stdout) for verb in ("GET", "PUT")
    ]
    assert [answer["rule_id"] for answer in answers] == ["@npm", "packages.read-only"]


def test_the_public_registry_gets_nothing_behind_a_mirror(installs, provost, mocks):
    public = mocks.https()
    path = installs.registries.npm("wanted")
    index = installs.registries.files["/npm/wanted"]
    installs.registries.files["/npm/wanted"] = index.replace(
        installs.registries.url("npm").encode(), public.url("", "other.test").encode()
    )
    installs.configure("npm")
    record = provost.observe(
        f"curl -fso /dev/null {installs.registries.url(path[1:])}", "--allow", "@npm"
    )
    assert installs.got(record) == ["wanted@1.0.0"] and public.requests == []


def test_a_lockfile_finds_a_tarball_that_is_named_by_its_hash(installs, provost):
    registries = installs.registries
    usual, own = registries.npm("@acme/tool"), "/npm/download/@acme/tool/1.0.0/0a1b2c"
    registries.files[own] = registries.files.pop(usual)
    index = "/npm/@acme/tool"
    registries.files[index] = registries.files[index].replace(usual.encode(), own.encode())
    installs.configure("npm")
    provost.output("apply", installs.npm("@acme/tool")["operation_id"])
    assert installs.got(provost.observe("npm ci", "--allow", "@npm")) == ["@acme/tool@1.0.0"]


def test_a_redirect_takes_no_credential_along_and_reaches_nothing_private(provost, mocks, canary):
    registries = Registries(mocks, f"Bearer {canary}")
    installs = Installs(provost, mocks, registries)
    private = mocks.https()
    places = {registries.npm("moved"): registries.download_url("/moved")}
    places[registries.npm("inward")] = f"https://127.0.0.1:{private.port}/"
    registries.files["/moved"] = registries.files[next(iter(places))]
    usual = registries.server.respond
    registries.server.respond = lambda request: (
        redirect_to(places[request.target]) if request.target in places else usual
    )(request)
    registries.npm("quoting", description=canary)
    set_secret(provost, "MIRROR", canary, "--host", "api.test")
    installs.configure("npm", secret="MIRROR")

    record = installs.npm(f"moved && env && curl -s {registries.url('npm/quoting')}")
    assert installs.got(record) == ["moved@1.0.0"] and "*" * len(canary) in said(record)
    assert "authorization" not in registries.downloads.requests[0].headers
    assert refusal(installs.npm("inward")) == "builtin.private" and private.requests == []
    assert files_holding(provost, canary) == []


def test_registries_come_from_the_hosts_settings_and_never_from_a_workspace(provost, mocks, canary):
    general, scoped = Registries(mocks), Registries(mocks, f"Bearer {canary}")
    general.npm("plain"), general.npm("@acme/own", "9.0.0"), scoped.npm("@acme/own")
    general.pip("wheel-of-ours")
    installs = Installs(provost, mocks, general)
    mocks.configure(provost)
    settings = f"""\ufeff; ours
        registry = {general.url("npm")}
        @acme:registry={scoped.url("npm/")}
        {scoped.url("")[6:]}:_authToken=${{MIRROR_TOKEN}}"""
    provost.write(provost.user_home / ".npmrc", settings.replace("\n", "\r\n"))
    provost.write(
        provost.user_home / ".config/pip/pip.conf",
        f"[global]\nindex-url =\n  {general.url('pip')}\n",
    )
    provost.write(".npmrc", "registry=https://other.test/\n")
    provost.output("daemon", "start", env={"MIRROR_TOKEN": canary})
    assert installs.got(installs.npm("plain @acme/own")) == ["@acme/own@1.0.0", "plain@1.0.0"]
    assert installs.got(installs.pip("wheel-of-ours")) == ["wheel-of-ours@1.0"]
    assert general.asked_for("acme") == []

    done = provost.sh("true", "--allow", "@maven")
    assert done.returncode == 125 and b"packages: {maven: {registry: URL}}" in done.stderr
    assert b"@npm, @pip" in provost.sh("true", "--allow", "@gems").stderr


def test_without_any_setting_the_systems_installers_tell_their_defaults(provost, mocks):
    mocks.configure(provost)
    record = provost.observe(
        "echo $npm_config_registry $PIP_INDEX_URL", "--allow", "@npm", "--allow", "@pip"
    )
    npm, pip = said(record).split()
    assert npm == provost.host(["npm", "config", "get", "registry"]).stdout.decode().strip()
    assert pip.endswith("/simple/") and record["blocked"] == []


def test_a_registry_on_loopback_is_reached_under_the_hosts_name(installs, provost, mocks):
    registry = mocks.enter_context(Verdaccio(mocks.folder))
    registry.publish("local")
    installs.configure("npm", registry=registry.url)
    box = provost.create_environment("--workspace", ".")
    assert provost.sh_in(box, f"{NPM} --registry={registry.url} local").returncode != 0
    provost.output("env", "update", box, "--allow", "@npm")
    assert installs.got(provost.observe_in(box, f"{NPM} local")) == ["local@1.0.0"]


def test_an_agent_gets_a_group_only_by_a_grant_of_its_own(installs, provost):
    installs.registries.npm("wanted")
    grants = [
        {"id": "open", "match": {"role": "agent"}, "grant": {"open": True}},
        {"id": "ana", "match": {"user": "ana"}, "grant": {"allow": ["@npm"]}},
    ]
    installs.configure("npm", sections={"policy": grants})
    exits = [
        installs.npm("wanted", env={"PROVOST_TOKEN": provost.token(user)})["exit"]
        for user in ("ana", "eve")
    ]
    assert exits == [0, 120]
