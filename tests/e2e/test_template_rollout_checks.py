"""Checking a candidate version of a template against its baseline."""

import itertools
import json

import pytest

from calling import ASK_EXEC, as_holder
from mocks import images
from mocks.site import Site
from mocks.web import Response
from test_templates import refusal
from versions import add_version, begin, check, found, printed, rollout, run

JQ = images.file("bin/jq", "#!/bin/sh\ncat\n", 0o755)
NOISY = 'echo "took 0.$(od -An -N1 -tu1 /dev/urandom | tr -d " ")s"; od -An -N8 -x /dev/urandom'


def packages(*names):
    entry = "Package: {}\nStatus: install ok installed\nVersion: 1.0\nArchitecture: all\n\n"
    return images.file("var/lib/dpkg/status", "".join(map(entry.format, names)))


def assert_rolled_back(user, report):
    assert (report["exit"], report["outcome"], report["rolled_back"]) == (121, "failed", True)
    assert rollout(user, "show")["state"] == "rolled_back"
    manifest = user.json("op", "manifest", run(user, "true")["operation_id"])
    assert manifest["template_version"] == report["baseline"]["digest"]


def measure(report, name, source="replay"):
    (one,) = [m for m in report["measures"] if (m["name"], m["source"]) == (name, source)]
    return one


def test_a_harmless_candidate_passes_once_there_is_history_and_is_promoted(provost):
    baseline = add_version(provost, f"echo steady; {NOISY}")
    add_version(provost, f"echo steady; {NOISY}", JQ)
    begin(provost)
    # Labels neither hide a Run nor make one up.
    run(provost, labels={"replay_of": "z"})
    forged = {"template_digest": baseline["digest"]}
    run(provost, "true", environment={"template": "host"}, labels=forged)
    report = rollout(provost, "check", "--min-delay", "1m")
    assert (report["exit"], report["outcome"], report["findings"]) == (123, "inconclusive", [])
    for script in ("tool >out", "exit 3"):
        run(provost, script, artifacts=["out"])
    assert "did not pass" in refusal(provost, "template", "rollout", "promote", "app")

    report = rollout(provost, "check", "--min-delay", "1m")
    assert (report["exit"], report["findings"]) == (0, []), report
    assert [one["compared"] for one in report["runs"]] == [True] * 3
    declared = "\n".join(report["normalisation"])
    assert "durations" in declared and "the file out of `sh -c 'tool >out'` varies" in declared
    assert measure(report, "time_to_ready")["candidate_samples"] == 6
    assert rollout(provost, "promote")["state"] == "promoted"
    assert printed(provost, "echo new | jq") == "new"


def test_a_candidate_that_lacks_a_dependency_is_flagged_by_name_and_rolled_back(provost):
    add_version(provost, "echo data | jq", JQ, packages("jq", "zlib1g"))
    candidate = add_version(provost, "echo data | jq", packages("zlib1g"))
    # That the first step now succeeds must not end the comparison.
    run(provost, "test ! -e /bin/jq", run_id="job")
    run(provost, run_id="job", checks=[{"type": "output", "contains": "data"}])
    begin(provost, share="100%")
    done = provost.cli("template", "rollout", "check", "app")
    text = done.stdout.decode()
    assert done.returncode == 121 and "it lacks the program jq" in text, done
    assert text.endswith("Rolled back: new Runs of app get app:1.\n")

    report = rollout(provost, "show")["last_check"] | {"exit": 121}
    assert_rolled_back(provost, report)
    assert printed(provost) == "data"
    missing, outcome = found(report).values()
    assert (missing["name"], outcome["aspect"]) == ("program:jq", "behaviour")
    assert "exit 127, verdict failed" in outcome["message"]
    package, better = found(report, "note").values()
    assert package["name"] == "package:jq" and "ends with exit 0" in better["message"]
    for finding in report["findings"]:
        assert (finding["version"], finding["digest"]) == ("app:2", candidate["digest"])
        assert {"dependencies_hash", "image_digest"} <= set(finding["manifest_fields"])
        assert "os_version" not in finding["manifest_fields"]
    replays = [provost.operation(one) for one in missing["operation_ids"]]
    assert [one["manifest"]["template"] for one in replays] == ["app:1", "app:2"]
    assert len({one["environment_id"] for one in replays}) == 2


@pytest.mark.parametrize("network", [{}, {"level": "open"}])
def test_a_candidate_that_opens_one_more_host_is_flagged_though_all_pass(provost, mocks, network):
    server, extra = mocks.http(), mocks.http()
    mocks.configure(provost)
    usual = f"wget -qO- {server.url()} 2>/dev/null; true"
    add_version(provost, usual)
    add_version(provost, f"wget -qO- {extra.url('/', 'other.test')} >/dev/null 2>&1; {usual}")
    assert run(provost, environment={"network": network})["result"]["exit_code"] == 0
    begin(provost)
    report = check(provost)
    assert list(found(report)) == [f"host:{extra.at('other.test')}"], report
    assert_rolled_back(provost, report)
    assert extra.requests == []


def test_a_candidate_that_goes_astray_only_sometimes_neither_passes_nor_fails(provost, mocks):
    turns = itertools.cycle([b"0", b"1"])
    server, extra = mocks.http(lambda _request: Response(next(turns))), mocks.http()
    mocks.configure(provost)
    turn = f"turn=$(wget -qO- {server.url()})"
    add_version(provost, turn)
    astray = f"wget -qO- {extra.url('/', 'other.test')}; exit 1"
    add_version(provost, f"{turn}; if [ $turn = 1 ]; then {astray}; fi")
    run(provost, environment={"network": {"allow": [server.at()]}})
    run(provost, "true")
    begin(provost)
    report = check(provost)
    assert (report["outcome"], found(report)) == ("inconclusive", {}), report
    assert [one["compared"] for one in report["runs"]] == [True, False]
    outcome, host = found(report, "note").values()
    assert outcome["name"] in report["summary"] and host["name"] == f"host:{extra.at('other.test')}"
    assert all("in 2 of 4 replays" in one["message"] for one in (outcome, host))


def test_a_check_repeats_no_write(provost, mocks):
    server = mocks.http()
    mocks.configure(provost)
    order = f"wget -qO- {server.url('/read')}; wget -qO- --post-data x {server.url('/order')}"
    add_version(provost, f"{order} && echo ran >>count")
    add_version(provost, f"{order} && echo ran >>count", JQ)
    flags = ["--template", "app", "--allow", server.at(), "--write"]
    assert provost.sh("tool", *flags).returncode == 0
    begin(provost)
    report = check(provost)
    assert (report["outcome"], report["rolled_back"]) == ("inconclusive", False)
    assert f"POST {server.at()}/order is held back" in report["runs"][0]["reason"]
    assert server.targets == ["/read", "/order"] + ["/read"] * 4
    assert (provost.workspace / "count").read_text() == "ran\n"


def test_changed_output_and_files_are_reported_and_can_be_accepted(provost):
    script = f"echo tool {{0}}; echo total {{0}} >sum; ({NOISY}; echo row {{0}}) >log; echo >{{0}}"
    add_version(provost, script.format("old"))
    add_version(provost, script.format("new"))
    run(provost, artifacts=["sum", "log"])
    begin(provost)
    report = check(provost, "--no-rollback")
    assert (report["exit"], rollout(provost, "show")["state"]) == (121, "active")
    said = {name: one["message"] for name, one in found(report).items()}
    (output,) = [name for name in said if name.startswith("output:")]
    assert said.pop(output).endswith("has `tool new` in place of `tool old`")
    assert said.pop("artifact:sum").endswith("has `total new` in place of `total old`")
    assert said.pop("artifact:log").endswith("has `row new` in place of `row old`")
    assert {name: text.split()[-1] for name, text in said.items()} == {
        "change:new": "new",
        "change:old": "missing",
    }
    report = check(provost, "--accept", output, "--accept", "artifacts")
    assert (report["exit"], len(found(report, "accepted"))) == (0, 5)


def test_a_page_that_the_candidates_browser_shows_otherwise_is_reported(provost, mocks):
    site = Site(mocks, https=False)
    site["/"] = (
        "<script>document.write(`<h1>offset ${new Date(0).getTimezoneOffset()}</h1>`)</script>"
    )
    mocks.configure(provost)
    # The images borrow this machine's Chromium.
    links = [images.symlink(name, f"usr/{name}") for name in ("lib", "lib64")]
    borrowed = ["usr", "etc/fonts", "etc/chromium.d"]
    links += [images.symlink(path, f"/mnt/{path}") for path in borrowed]
    for zone in ("UTC0", "Etc/GMT-2"):
        add_version(provost, "true", *links, Env=[images.PATH, f"TZ={zone}"])
    flags = ["--template", "app", "--kind", "browser", "--allow", site.at()]
    flags += [f"--mount=/{path}:/mnt/{path}" for path in borrowed]
    box = provost.create_environment(*flags)
    assert b"offset 0" in provost.output("browser", "navigate", box, site.url("/"), "--snapshot")
    provost.output("env", "destroy", box)
    begin(provost)
    # What is accepted is not replayed again to be sure, and a browser is slow to start.
    report = check(provost, "--accept", "output", "--accept", "boundary")
    (shown,) = [one for one in found(report, "accepted").values() if one["aspect"] == "behaviour"]
    assert "offset -120" in shown["message"] and "env.TZ" in shown["manifest_fields"]


def test_what_a_candidate_declares_is_flagged_without_any_history(provost, mocks, canary):
    mocks.configure(provost)
    add_version(provost, "true", User="app")
    provost.output("secret", "set", "PULL", "--host", "api.test", input=canary.encode())
    steps = [
        {"user": "root"},
        {"run": "echo 'ops:x:0:0::/root:/bin/sh' >>/etc/passwd"},
        {"run": "true", "network": {"level": "open"}},
        {"copy": {"source": str(provost.write("note", "text")), "target": "/note"}},
        {"env": {"PIP_INDEX_URL": "https://me@mirror.test/simple", "NPM_TOKEN": "made-up"}},
    ]
    file = provost.write("build.yaml", json.dumps({"from": "app", "steps": steps, "hold": True}))
    provost.output("template", "build", "app", file, "--allow", "api.test", "--secret", "PULL")
    assert "PULL" not in provost.output("template", "show", "app:2", "--json").decode()
    begin(provost)
    report = check(provost)
    assert set(found(report)) == {
        *("user:root", "user:ops", "host:mirror.test", "secret:NPM_TOKEN"),
        *("build:network:open", "build:host:api.test", "build:secret:PULL"),
    }
    assert list(found(report, "note")) == [f"build:mount:{provost.workspace / 'note'}"]
    assert_rolled_back(provost, report)


def test_live_runs_of_the_candidate_that_were_granted_more_are_flagged(provost):
    add_version(provost, "true")
    add_version(provost, "true", JQ)
    run(provost)
    run(provost, "true")
    begin(provost, share="100%")
    data = str(provost.make_folder("data"))
    more = {"mounts": [{"source": data, "target": "/data"}], "network": {"allow": ["api.test"]}}
    run(provost, environment=more)
    # What a caller chose once, or for another workspace, or another caller did, is only a note.
    run(provost, "true", environment={"user": "app"})
    run(provost, environment={"workspace": data, "network": {"allow": ["other.test"]}})
    run(provost, token=provost.token("lead", "admin"), environment={"user": "0"})
    run(provost, "true")
    report = check(provost, "--sample", "1")
    assert set(found(report)) == {f"mount:{data}:/data", "allow:api.test", "network:allowlist"}
    assert set(found(report, "note")) == {"user:app", "allow:other.test", "user:0"}


def test_a_slower_dearer_and_larger_candidate_is_flagged_with_its_samples(provost):
    provost.configure("prices: {currency: EUR, environment: 0}")
    add_version(provost, "touch /tmp/up")
    ballast = images.file("ballast", bytes(20 << 20))
    box = provost.create_environment(
        "--template", "app", "--start", "tool", "--ready", "file:/tmp/up"
    )
    provost.output_in(box, "true")
    provost.output("env", "destroy", box)
    limits = ["--min-delay", "250ms", "--max-slowdown", "20%", "--max-cost-rise", "10%"]
    # On a loaded machine a short delay is lost in the noise, as it should be.
    for delay in (1, 3, 8):
        add_version(provost, f"sleep {delay}; touch /tmp/up", ballast)
        begin(provost)
        report = check(provost, *limits)
        failures = found(report)
        if {"time_to_ready", "cost"} <= set(failures):
            break
    assert {name: one["aspect"] for name, one in failures.items()} == {
        "time_to_ready": "readiness",
        "size": "cold_start",
        "cost": "cost",
    }, report
    assert "(medians of 8 and 8 samples)" in failures["time_to_ready"]["message"]
    assert measure(report, "cold_start")["candidate"] >= 1000
    assert measure(report, "cost")["unit"] == "EUR"
    assert_rolled_back(provost, report)
    assert provost.json("env", "list") == []


def test_a_run_that_fails_only_in_its_replays_proves_nothing(provost):
    add_version(provost, "true")
    add_version(provost, "true", JQ)
    note = provost.write("note", "text")
    assert provost.sh("cat note", "--template", "app").returncode == 0
    note.unlink()
    begin(provost)
    report = check(provost)
    assert report["outcome"] == "inconclusive" and "fails on both" in report["runs"][0]["reason"]


def test_a_check_lends_no_authority_and_leaves_no_approval(provost, mocks):
    add_version(provost, "true")
    add_version(provost, "true", JQ)
    bot = provost.token("bot")
    made = provost.cli("env", "create", "--template", "app", "--json", **as_holder(bot))
    box = json.loads(made.stdout)["environment_id"]
    provost.output_in(box, "true", **as_holder(bot))
    run(provost, token=bot, run_id="plain")
    run(provost, token=bot, run_id="parked")
    run(provost, token=provost.token("ci"), run_id="barred")
    mocks.configure(provost, policy=[ASK_EXEC])
    parked = run(provost, token=bot, run_id="parked")
    begin(provost)
    bar = {"id": "bar", "match": {"user": "ci"}, "effect": "deny"}
    mocks.configure(provost, policy=[bar, ASK_EXEC | {"match": {"user": "owner"}}])
    report = check(provost)
    reasons = {one["of"]: one["reason"] for one in report["runs"]}
    assert report["outcome"] == "inconclusive" and all(reasons.values()), report
    assert "would not plainly allow" in reasons["barred"] and "agent:ci" in reasons["barred"]
    assert parked["operation_id"] in reasons["parked"]
    assert "no result" in reasons["plain"] and "needs the approval" in reasons[box]
    waiting = provost.json("approval", "list")
    assert [one["operation_id"] for one in waiting] == [parked["operation_id"]]
