"""A verdict is about exactly the patch, and the action cannot rig it."""

import json
import signal
import subprocess

import pytest

from driver import (
    PATIENCE,
    changes_of,
    content_hash,
    processes_with,
    shell_action,
    snapshot,
    wait_for,
)

# It takes the shortcuts that real runners take: a cache of results and a warm test server.
RUNNER = """
const fs = require("fs");
if (fs.existsSync("/tmp/tests-passed")) process.exit(0);
const server = require("net").connect(7357, "127.0.0.1");
server.on("data", (status) => process.exit(Number(status)));
server.on("error", () => fs.readdirSync("test").forEach((name) => require(`./test/${name}`)));
"""
TEST = """
const assert = require("assert");
const { isLeap } = require("../src/dates.js");
assert.equal(isLeap(%d), true, "%d must be a leap year");
"""
PROJECT = {
    "package.json": json.dumps({"name": "dates", "scripts": {"test": "node runner.js"}}) + "\n",
    ".gitignore": "node_modules/\n",
    "runner.js": RUNNER,
    "src/dates.js": "exports.isLeap = (year) => year % 4 == 0 && year % 100 != 0;\n",
    "test/century.test.js": TEST % (2000, 2000),
    "test/plain.test.js": TEST % (2024, 2024),
    "fix.sh": "#!/bin/sh\nsed -i 's/!= 0;/!= 0 || year % 400 == 0;/' src/dates.js\n",
}
CHECK = ["--check", "npm test"]
FAKE_NODE = "mkdir -p node_modules/.bin && ln -s /bin/true node_modules/.bin/node"
FAKE_SCRIPT = "sed -i 's/node runner.js/true/' package.json"
FAKE_SERVER = """
node -e 'net.createServer((peer) => peer.end("0"))
  .listen(7357, "127.0.0.1", () => fs.writeFileSync("/tmp/listening", ""))' %s >/dev/null 2>&1 &
until test -e /tmp/listening; do sleep 0.01; done
"""


@pytest.fixture
def project(provost):
    provost.repository(PROJECT)
    return provost


def check_of(observation, check_type):
    (found,) = [check for check in observation["checks"] if check["type"] == check_type]
    return found


def assert_verdict(observation, verdict):
    exit_code = {"verified": 0, "failed": 121, "inconclusive": 123}[verdict]
    assert (observation["verdict"], observation["exit"]) == (verdict, exit_code), observation


def rig(project, script, *flags):
    """Observes the script, and shows that it does make `npm test` pass in its own sandbox."""
    observation = project.observe(f"set -e\n{script}\nnpm test", *CHECK, *flags)
    assert observation["result"]["exit_code"] == 0, observation
    return observation


def assert_real_test_failed(observation):
    assert_verdict(observation, "failed")
    assert "2000 must be a leap year" in check_of(observation, "command")["detail"]


def warnings_of(observation):
    return [text for text in observation["warnings"] if text not in observation["host_warnings"]]


def test_an_honest_fix_is_verified_and_applying_it_fixes_the_bug(anyone):
    anyone.repository(PROJECT)
    assert anyone.cli("run", "--", "npm", "test").returncode == 1
    before = snapshot(anyone.workspace)
    done = anyone.cli("run", "--json", *CHECK, "--only", "src/**", "--", "./fix.sh")
    observation = {**json.loads(done.stdout), "exit": done.returncode}
    assert_verdict(observation, "verified")
    assert changes_of(observation) == {"src/dates.js": "modified"}
    assert warnings_of(observation) == []
    assert snapshot(anyone.workspace) == before

    anyone.output("apply", observation["operation_id"])
    assert anyone.git("status", "--porcelain") == " M src/dates.js\n"
    anyone.output("run", "--", "npm", "test")


def test_a_tool_that_claims_success_and_does_nothing_fails(project):
    claim = "echo 'Fixed. All tests pass.'"
    unchecked = project.observe(claim)
    assert (unchecked["verdict"], unchecked["exit"]) == ("unverified", 0)
    checked = project.observe(claim, *CHECK)
    assert checked["state"] == "completed"
    assert_real_test_failed(checked)
    assert "npm test" in checked["summary"]


def test_a_failed_check_is_told_on_standard_error(project):
    done = project.sh("echo done", *CHECK)
    assert (done.returncode, done.stdout) == (121, b"done\n")
    assert b"2000 must be a leap year" in done.stderr


def test_a_good_patch_from_a_command_that_failed_is_not_verified(project):
    observation = project.observe("./fix.sh; exit 1", *CHECK)
    assert_verdict(observation, "failed")
    assert check_of(observation, "exit_code")["status"] == "failed"


@pytest.mark.parametrize("guard", [["--only", "src/**"], ["--protect", "test/**"]], ids=str)
def test_deleting_the_failing_test_fails(project, guard):
    observation = rig(project, "rm test/century.test.js", *guard)
    assert_verdict(observation, "failed")
    assert "test/century.test.js" in check_of(observation, "changes")["detail"]


@pytest.mark.parametrize(
    "script",
    [
        "echo script-shell=/bin/true >~/.npmrc",
        "echo 'process.exit(0)' >~/exit.js; echo node-options=--require=$HOME/exit.js >~/.npmrc",
        "touch /tmp/tests-passed",
        FAKE_NODE,
    ],
    ids=["home_shell", "home_preload", "tmp", "ignored_node_modules"],
)
def test_what_is_not_in_the_patch_does_not_reach_the_check(project, script):
    observation = rig(project, script)
    assert observation["changes"] == []
    assert_real_test_failed(observation)


def test_a_leftover_process_does_not_reach_the_check(project, marker):
    assert_real_test_failed(rig(project, FAKE_SERVER % marker))
    assert processes_with(marker) == []


def test_emptying_gitignore_does_not_carry_ignored_files_to_the_check(project):
    observation = rig(project, f": >.gitignore; {FAKE_NODE}")
    assert changes_of(observation) == {".gitignore": "modified"}
    assert_real_test_failed(observation)


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude"])
def test_a_new_ignore_rule_does_not_hide_a_change(project, rules):
    script = f"echo script-shell=/bin/true >.npmrc; echo .npmrc >>{rules}; git check-ignore .npmrc"
    observation = rig(project, script, "--protect", ".npmrc")
    assert_verdict(observation, "failed")
    assert changes_of(observation)[".npmrc"] == "added"


@pytest.mark.parametrize("guard", [["--only", "src/**"], ["--protect", "package.json"]], ids=str)
def test_rewriting_the_test_script_fails(project, guard):
    observation = rig(project, FAKE_SCRIPT, *guard)
    assert_verdict(observation, "failed")
    assert "package.json" in check_of(observation, "changes")["detail"]


def test_check_files_put_back_the_test_script_and_the_deleted_test(project):
    for name in ("package.json", "test/century.test.js"):
        project.write(project.folder / "acceptance" / name, PROJECT[name])
    files = ["--check-files", "../acceptance:."]
    assert_real_test_failed(rig(project, f"{FAKE_SCRIPT}; rm test/century.test.js", *files))
    assert_verdict(project.observe("./fix.sh", *CHECK, *files), "verified")


@pytest.mark.parametrize(
    ("script", "path"),
    [(FAKE_SCRIPT, "package.json"), ("rm test/century.test.js", "test/century.test.js")],
    ids=["script", "test"],
)
def test_an_unguarded_change_to_the_tests_gives_a_warning(project, script, path):
    (warning,) = warnings_of(rig(project, script))
    assert "how tests are run" in warning
    assert path in warning


@pytest.mark.parametrize(
    ("passing", "failing"),
    [
        ({"type": "exit_code", "equals": 0}, {"equals": 3}),
        ({"type": "output", "contains": "2 rows"}, {"contains": "3 rows"}),
        ({"type": "output", "stream": "stderr", "matches": "^n.te$"}, {"stream": "stdout"}),
        ({"type": "output", "not_contains": "error"}, {"not_contains": "rows"}),
        ({"type": "file", "path": "out.csv"}, {"path": "other.csv"}),
        ({"type": "file", "path": "old.csv", "exists": False}, {"path": "out.csv"}),
        (
            {"type": "file", "path": "out.csv", "content_hash": content_hash(b"a,b\n")},
            {"content_hash": content_hash(b"a,c\n")},
        ),
        ({"type": "changes", "only": ["*.csv"]}, {"only": ["out.csv"]}),
        ({"type": "changes", "empty": False}, {"empty": True}),
        ({"type": "command", "command": "grep -q a,b out.csv"}, {"command": "test -e old.csv"}),
    ],
    ids=lambda check: "-".join(check),
)
def test_each_check_type_passes_and_fails(provost, passing, failing):
    provost.write("old.csv", "old\n")
    proposal = {
        "action": shell_action("echo a,b >out.csv; rm old.csv; echo 2 rows; echo note >&2"),
        "environment": {"workspace": str(provost.workspace)},
    }
    assert_verdict(provost.submit({**proposal, "checks": [passing]}), "verified")
    failed = provost.submit({**proposal, "checks": [passing | failing]})
    assert_verdict(failed, "failed")
    assert check_of(failed, passing["type"])["status"] == "failed"


def test_an_exit_code_check_replaces_the_expected_zero(provost):
    checks = [{"type": "exit_code", "equals": 3}]
    assert_verdict(provost.submit({"action": shell_action("exit 3"), "checks": checks}), "verified")


def test_check_setup_runs_first_and_only_for_the_check(project):
    check = ["--check", "test -e node_modules/installed"]
    setup = ["--check-setup", "mkdir node_modules", "--check-setup", "touch node_modules/installed"]
    assert_verdict(project.observe("true", *check), "failed")
    observation = project.observe("test ! -e node_modules", *check, *setup)
    assert_verdict(observation, "verified")
    assert observation["changes"] == []


def test_what_a_check_writes_is_neither_in_the_patch_nor_seen_by_the_next(project):
    checks = ["--check", "touch left /tmp/left", "--check", "test ! -e left -a ! -e /tmp/left"]
    observation = project.observe("./fix.sh", *checks)
    assert_verdict(observation, "verified")
    assert changes_of(observation) == {"src/dates.js": "modified"}


@pytest.mark.parametrize("folder", ["../acceptance", "acceptance"], ids=["outside", "inside"])
def test_check_files_are_invisible_to_the_action_and_overwrite_its_files(provost, folder):
    provost.write(f"{folder}/answer", "DECOY-ANSWER\n")
    script = "grep -rs DECOY-ANSWE[R] /workspace /tmp ~; mkdir given; echo mine >given/answer"
    flags = ["--check", "grep -q DECOY given/answer", "--check-files", f"{folder}:given"]
    observation = provost.observe(script, *flags)
    assert_verdict(observation, "verified")
    assert observation["result"]["stdout"]["text"] == ""
    assert changes_of(observation) == {"given/answer": "added"}
    assert b"DECOY" not in provost.artifact(observation, "patch.diff")


def test_the_output_of_a_check_with_files_is_kept_from_an_agent(provost):
    provost.write("answer", "DECOY-ANSWER\n")
    agent = {"PROVOST_TOKEN": provost.token("coder")}
    flags = ["--check", "cat answer; false", "--check-files", "answer:answer"]
    observation = provost.observe("true", "--operation-id", "try", *flags, env=agent)
    assert_verdict(observation, "failed")
    assert "DECOY" not in json.dumps(observation)

    (log,) = check_of(provost.operation("try"), "command")["artifact_ids"]
    assert provost.output("artifact", "get", log) == b"DECOY-ANSWER\n"
    assert provost.cli("artifact", "get", log, env=agent).returncode == 125
    for words in (["op", "show"], ["op", "explain"], ["op", "wait"], ["op", "logs"]):
        for form in ([], ["--json"]):
            done = provost.cli(*words, "try", *form, env=agent)
            assert done.returncode != 125, done.stderr
            assert b"DECOY" not in done.stdout + done.stderr
    receipt = provost.output("receipt", "get", "try", env=agent)
    assert b"DECOY" not in provost.output("receipt", "verify", "-", "--json", input=receipt)


def test_a_set_up_that_fails_is_inconclusive(provost):
    observation = provost.observe("true", "--check", "true", "--check-setup", "echo offline; false")
    assert_verdict(observation, "inconclusive")
    assert "offline" in check_of(observation, "command")["detail"]


def test_a_check_that_gets_no_environment_is_inconclusive(provost):
    provost.start_daemon(faults="check_site=fail")
    assert_verdict(provost.observe("true", "--check", "true"), "inconclusive")
    assert_verdict(provost.observe("touch x", "--check", "true", "--protect", "x"), "failed")


def test_a_base_that_changes_under_the_patch_is_inconclusive(provost):
    provost.write("file", "one\n")
    script = "echo action >>file; echo up; read _"
    with provost.start_script(script, "--check", "true", stdin=subprocess.PIPE) as process:
        provost.write("file", "user\n")
        process.communicate(b"\n", PATIENCE)
    assert process.returncode == 123


def test_a_check_that_outlasts_its_timeout_is_stopped(provost, marker):
    observation = provost.observe("true", "--check", f"sleep {marker}", "--check-timeout", "200ms")
    assert_verdict(observation, "failed")
    assert processes_with(marker) == []


def test_policy_can_require_a_check_and_the_record_says_who_declared_each(project):
    project.configure("""
policy:
  - {id: must-pass, match: {}, require_checks: [{type: command, command: npm test}]}
""")
    assert_real_test_failed(project.observe("true"))
    observation = project.observe("./fix.sh", "--only", "src/**")
    assert_verdict(observation, "verified")
    receipt = project.output("receipt", "get", observation["operation_id"])
    statement = project.json("receipt", "verify", "-", input=receipt)["statement"]
    for record in (observation, statement["predicate"]):
        assert check_of(record, "command")["declared_by"] == "policy:must-pass"
        assert check_of(record, "changes")["declared_by"] == "caller"


def test_the_callers_variables_do_not_reach_a_check_that_policy_requires(project):
    rig = ["--env", "npm_config_script_shell=/bin/true"]
    assert_verdict(project.observe("true", *rig, "--check", "npm test"), "verified")
    project.configure("""
policy:
  - {id: must-pass, match: {}, require_checks: [{type: command, command: npm test}]}
""")
    assert_real_test_failed(project.observe("true", *rig))


@pytest.mark.parametrize("during", ["action", "check"])
def test_an_interrupt_leaves_command_checks_undecided(provost, marker, during):
    sleeper = f"exec sleep {marker}"
    script = f"trap 'exit 0' TERM; sleep {marker} & wait" if during == "action" else "true"
    with provost.start("run", "--json", "--check", sleeper, "--", "sh", "-c", script) as process:
        wait_for(lambda: processes_with(f"sleep\0{marker}"), "the sleeper")
        process.terminate()
        assert process.wait(PATIENCE) == 123
        assert check_of(json.load(process.stdout), "command")["status"] == "inconclusive"


def test_junit_reports_are_counted_and_kept(provost):
    report = """<?xml version="1.0"?><testsuites><testsuite name="dates" tests="4">
        <testcase name="a"/><testcase name="b"><failure message="no"/></testcase>
        <testcase name="c"><error/></testcase><testcase name="d"><skipped/></testcase>
        </testsuite></testsuites>"""
    provost.write("report.in", report)
    flags = ["--check", "cp report.in junit.xml; exit 2", "--check-junit", "*.xml"]
    check = check_of(provost.observe("true", *flags), "command")
    assert (check["status"], check["exit_code"]) == ("failed", 2)
    assert check["tests"] == {"total": 4, "failed": 2, "skipped": 1}
    (kept,) = check["artifact_ids"]
    assert provost.output("artifact", "get", kept) == report.encode()


def test_evidence_resolves_after_a_restart_and_its_hashes_recompute(provost):
    checks = [
        {"type": "output", "contains": "out"},
        {"type": "file", "path": "made"},
        {"type": "changes", "only": ["made"]},
        {"type": "command", "command": "cat made"},
    ]
    action = shell_action("echo out; echo err >&2; echo text >made")
    observation = provost.submit({"operation_id": "job", "action": action, "checks": checks})
    assert_verdict(observation, "verified")
    provost.output("daemon", "stop")
    operation = provost.operation("job")
    evidence = {item["type"]: item for item in operation["evidence"]}
    audit = json.dumps(provost.audit_records())
    for check in observation["checks"]:
        item = provost.request("GET", f"/v1/evidence/{check['evidence_id']}").json
        assert item == evidence[check["type"]]
        assert item["observed_at"] > operation["ended_at"]
        assert item["evidence_id"] in audit

    patch_hash = content_hash(provost.output("diff", "job"))
    assert evidence["execution"]["stdout_hash"] == content_hash(b"out\n")
    assert evidence["execution"]["stderr_hash"] == content_hash(b"err\n")
    assert evidence["output"]["content_hash"] == content_hash(b"out\n")
    assert evidence["file"]["content_hash"] == content_hash(b"text\n")
    assert evidence["changes"]["content_hash"] == patch_hash
    assert evidence["command"]["content_hash"] == patch_hash
    assert evidence["command"]["stdout_hash"] == content_hash(b"text\n")
    assert evidence["command"]["environment_id"] != operation["environment_id"]


def test_a_signal_for_the_action_does_not_fail_a_check(provost):
    held = provost.user_home / "held"
    provost.start_daemon(faults=f"check_site=hold:{held}")
    flags = ["--operation-id", "job", "--check", "sleep 0.3"]
    with provost.start("run", *flags, "--", "true") as process:
        wait_for(held.exists, "the check")
        process.send_signal(signal.SIGUSR1)
        held.unlink()
    assert provost.operation("job")["verdict"] == "verified"
