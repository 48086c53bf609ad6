"""`op retry` and `task run --resume` make a new attempt only where no outside effect can repeat."""

import json

import pytest

from driver import changes_of, processes_with, wait_for
from mocks import images


def retry(user, operation_id, **options):
    """The observation or the problem, with the CLI's exit code under "exit"."""
    done = user.cli("op", "retry", operation_id, "--json", **options)
    return {**json.loads(done.stdout), "exit": done.returncode}


def refusal(user, operation_id):
    problem = retry(user, operation_id)
    assert (problem["exit"], problem.get("status")) == (125, 409), problem
    return problem["detail"]


def test_what_was_not_executed_runs_once_however_often_it_is_retried(anyone):
    anyone.start_daemon(faults="dispatch=fail")
    first = anyone.observe("echo ran >>count", "--write", "--operation-id", "job")
    assert first["state"] == "not_executed"
    anyone.output("daemon", "stop")
    attempts = [retry(anyone, "job") for _ in range(2)]
    assert [(one["exit"], one["operation_id"]) for one in attempts] == [(0, "job.retry-1")] * 2
    assert (anyone.workspace / "count").read_text() == "ran\n"
    record = anyone.operation("job.retry-1")
    assert (record["retry_of"], record["run_id"]) == ("job", first["run_id"])
    assert "could write to the folder" in refusal(anyone, "job.retry-1")


def test_an_unknown_outcome_is_retried_with_its_check_files_and_image(provost):
    def image(word):
        layer = images.layer(images.file("etc/word", word))
        return images.busybox_image(layer).write(provost.folder / "image")

    tests = provost.write(provost.folder / "hidden.sh", "grep -q first out")
    flags = ["--check", "sh t.sh", "--check-files", f"{tests}:t.sh", "--image", image("first")]
    provost.start_daemon(faults="save=kill")
    assert provost.sh("cp /etc/word out", "--operation-id", "job", *flags).returncode == 123
    tests.unlink()
    image("second")
    attempt = retry(provost, "job")
    assert (attempt["exit"], attempt["verdict"]) == (0, "verified")
    assert retry(provost, "job.retry-1")["operation_id"] == "job.retry-2"


def test_reading_requests_may_be_repeated_and_others_may_not(provost, mocks):
    server, secure = mocks.http(), mocks.https()
    mocks.configure(provost)

    def run(words):
        observation = provost.observe(f"curl -fsS {words}", "--allow", "api.test:*")
        assert observation["exit"] == 0, observation
        return observation["operation_id"]

    assert retry(provost, run(server.url("/read")))["exit"] == 0
    assert f"POST {server.at()}/order" in refusal(provost, run(f"-d x {server.url('/order')}"))
    refusal(provost, run(f"-H 'X-HTTP-Method-Override: PUT' {server.url('/hidden')}"))
    assert "a connection to" in refusal(provost, run(f"-k {secure.url('/unseen')}"))
    assert (server.targets, secure.targets) == (
        ["/read", "/read", "/order", "/hidden"],
        ["/unseen"],
    )


@pytest.mark.parametrize(("rule", "exit_code"), [("READ,HEAD api.test", 0), ("api.test", 125)])
def test_after_a_crash_only_a_grant_to_read_is_safe(provost, rule, exit_code):
    provost.start_daemon(faults="save=kill")
    assert provost.sh("true", "--operation-id", "job", "--allow", rule).returncode == 123
    assert retry(provost, "job")["exit"] == exit_code


def test_each_refusal_says_why(provost, marker):
    def ran(*flags, **options):
        return provost.observe("cat >/dev/null", *flags, **options)["operation_id"]

    assert "volume cache" in refusal(provost, ran("--volume", "cache:/cache"))
    assert "home me" in refusal(provost, ran("--home", "me"))
    assert "standard input" in refusal(provost, ran(input=b"words"))
    provost.output("run", "--detach", "--operation-id", "slow", "--", "sleep", marker)
    assert "it is still" in refusal(provost, "slow")
    provost.output("op", "cancel", "slow")
    provost.output("env", "create", "--name", "dev")
    provost.output("exec", "dev", "--operation-id", "inside", "--", "true")
    assert "living environment" in refusal(provost, "inside")
    provost.output("env", "destroy", "dev")
    stranger = {"PROVOST_TOKEN": provost.token("eve", "admin", "other")}
    assert retry(provost, ran(), env=stranger)["status"] == 404


def interrupt(user, marker, **keys):
    """Kills the daemon during the second of three steps. Returns a function that resumes."""
    flag = user.make_folder("flag")
    steps = [
        {"name": "first", "run": "head -c 9 /dev/urandom | od >one"},
        {"name": "second", "run": f"test -e /flag/quick || sleep {marker}; cp one two"},
        {"name": "third", "run": "cmp one two >three", "checks": [{"type": "exit_code"}]},
    ]
    task = user.write("task.yaml", json.dumps({"mount": f"{flag}:/flag", "steps": steps, **keys}))
    words = ["task", "run", task, "--run-id", "job", "--json"]
    with user.start(*words) as client:
        wait_for(lambda: processes_with(f"sleep\0{marker}"), "the second step")
        user.kill_daemon()
        assert client.wait() == 123
    user.write(flag / "quick", "")
    return lambda *flags: user.cli(*words, *flags)


def test_a_run_resumes_on_a_rebuilt_environment_without_repeating_steps(anyone, marker):
    run = interrupt(anyone, marker)
    before = json.loads(run().stdout)
    assert (before["state"], before["steps"][1]["state"]) == ("interrupted", "unknown")
    done = run("--resume")
    after = json.loads(done.stdout)
    assert (done.returncode, after["state"], after["verdict"]) == (0, "completed", "verified")
    first, second, third = (anyone.operation(step["operation_id"]) for step in after["steps"])
    assert first["operation_id"] == before["steps"][0]["operation_id"]
    assert second["retry_of"] == before["steps"][1]["operation_id"]
    assert list(changes_of(third)) == ["one", "three", "two"]
    assert json.loads(run("--resume").stdout) == after
    assert len(anyone.json("op", "list", "--run-id", "job")) == 4
    assert "--resume" in refusal(anyone, first["operation_id"])


def test_a_step_of_unknown_outcome_that_could_write_is_not_repeated(provost, marker):
    run = interrupt(provost, marker, write=True)
    done = run("--resume")
    assert (done.returncode, b"could write to the folder" in done.stderr) == (125, True)
    assert json.loads(run().stdout)["state"] == "interrupted"
    assert not (provost.workspace / "two").exists()


def test_a_run_in_a_living_environment_resumes_on_a_fork(provost):
    provost.output("env", "create", "--name", "dev")
    steps = [{"run": "echo ran >>count"}, {"run": "test -e /tmp/ready && cat count"}]
    task = provost.write("task.yaml", json.dumps({"environment": "dev", "steps": steps}))
    words = ["task", "run", task, "--run-id", "job"]
    assert provost.cli(*words).returncode == 1
    assert b"still holds what it did" in provost.cli(*words, "--resume").stderr
    provost.output("env", "fork", "dev", "--name", "spare")
    provost.output("exec", "spare", "--", "touch", "/tmp/ready")
    done = provost.cli(*words, "--resume-in", "spare")
    for name in ("dev", "spare"):
        provost.output("env", "destroy", name)
    assert (done.returncode, done.stdout) == (0, b"ran\n")
    assert b"[2/2] step 2" in done.stderr


def test_only_a_known_run_of_the_same_task_resumes(provost):
    def resume(script):
        task = json.dumps({"steps": [{"run": script}]}).encode()
        return provost.cli("task", "run", "-", "--run-id", "job", "--resume", input=task)

    assert b"there is no run job" in resume("false").stderr
    provost.cli("task", "run", "-", "--run-id", "job", input=b'{"steps": [{"run": "false"}]}')
    assert b"another task" in resume("true").stderr
    assert resume("false").returncode == 1
