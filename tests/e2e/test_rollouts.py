"""`provost submit` runs a file of many proposals, each once, and tells faults from failures."""

import collections
import json
import signal

import pytest

from driver import processes_with, shell_action, wait_for
from mocks import images
from mocks.web import Response


def as_lines(proposals, ending="\n"):
    return "".join(json.dumps(one, ensure_ascii=False) + ending for one in proposals)


def write_batch(user, proposals):
    return user.write(user.folder / "batch.jsonl", as_lines(proposals))


def submit(user, file, *flags, **options):
    """The exit code, the results in the order of the file, and the summary."""
    done = user.cli("submit", file, "--json", *flags, **options)
    results = json.loads(done.stdout)
    assert isinstance(results, list), done.stderr
    summary = done.stderr.decode().splitlines()[-1]
    return done.returncode, sorted(results, key=lambda result: result["line"]), summary


def outcomes(results):
    return [result["outcome"] for result in results]


def counted(user, script):
    """Adds a line to `count` in the workspace whenever it really runs."""
    return {
        "action": shell_action(script),
        "environment": {"workspace": str(user.workspace), "write": True},
    }


def test_a_repository_in_an_image_is_graded_by_hidden_tests(anyone):
    testbed = images.layer(images.folder("testbed"), images.file("testbed/answer", "0\n"))
    image = images.busybox_image(testbed).write(anyone.folder / "image")
    hidden = {"path": "hidden/test.sh", "content": "test $(cat answer) = 42"}
    rollouts = [
        {
            "operation_id": f"rollout-{index}",
            "action": shell_action(f"test ! -e hidden && echo {41 + index % 2} >/testbed/answer"),
            "environment": {"image": image, "workspace": "image:/testbed"},
            "checks": [{"type": "command", "command": "sh hidden/test.sh", "files": [hidden]}],
        }
        for index in range(12)
    ]
    flags = ["--parallel", "4", "--label", "batch=7"]
    code, results, summary = submit(anyone, write_batch(anyone, rollouts), *flags)
    assert (code, outcomes(results)) == (121, ["failed", "verified"] * 6)
    assert "12 of 12 done: 6 verified, 6 failed, 0 platform faults" in summary
    assert all(result["changes"][0]["path"] == "answer" for result in results)
    assert len(anyone.json("op", "list", "--label", "batch=7")) == 12
    assert anyone.cli("replay", "rollout-1").returncode == 0


def test_lines_run_side_by_side_and_no_more_than_asked(provost):
    meet = "touch {0}; until test $(ls | wc -l) -ge 3; do sleep 0.01; done"
    file = write_batch(provost, [counted(provost, meet.format(index)) for index in range(9)])
    code, results, _ = submit(provost, file, "--parallel", "3")
    assert (code, outcomes(results)) == (0, ["succeeded"] * 9)
    records = [provost.operation(result["operation_id"]) for result in results]
    at_once = [
        sum(other["started_at"] <= one["started_at"] < other["ended_at"] for other in records)
        for one in records
    ]
    assert max(at_once) == 3


def test_the_whole_file_is_checked_before_anything_runs(provost):
    good = json.dumps({"operation_id": "one", **counted(provost, "touch ran")})
    lines = [good, "", '{"action": ', '{"acton": {}}', good]
    done = provost.cli("submit", provost.write(provost.folder / "b.jsonl", "\n".join(lines)))
    complaints = done.stderr.decode().splitlines()
    assert (done.returncode, "3 bad lines" in complaints[0]) == (125, True)
    assert ["b.jsonl:3" in complaints[1], "b.jsonl:4" in complaints[2]] == [True, True]
    assert "b.jsonl:5: the operation id one is also that of line 1" in complaints[3]
    assert provost.json("op", "list") == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them_read_from_standard_input(provost, encoding):
    text = as_lines(
        [{"action": shell_action(f"echo {word}")} for word in ("чай", "茶")], "\r\n\r\n"
    )
    code, results, _ = submit(provost, "-", input=text.encode(encoding))
    printed = [(result["line"], result["result"]["stdout"]["text"]) for result in results]
    assert (code, printed) == (0, [(1, "чай\n"), (3, "茶\n")])


def test_lines_without_an_id_keep_theirs_when_the_file_grows(provost):
    same, other = counted(provost, "echo a >>count"), counted(provost, "echo b >>count")
    assert submit(provost, write_batch(provost, [same, same]))[0] == 0
    _, results, summary = submit(provost, write_batch(provost, [other, same, same]))
    assert [result["known_before"] for result in results] == [False, True, True]
    assert "2 sent before" in summary
    assert (provost.workspace / "count").read_text().split() == ["a", "a", "b"]
    submit(provost, write_batch(provost, [same]), "--label", "round=2")
    assert (provost.workspace / "count").read_text().split() == ["a", "a", "b", "a"]


@pytest.mark.parametrize("ending", ["interrupt", "kill", "daemon"])
def test_a_batch_resumes_and_runs_nothing_twice(provost, ending):
    script = "echo {0} >>count; until test {0} -lt 4 -o -e go; do sleep 0.01; done"
    file = write_batch(provost, [counted(provost, script.format(index)) for index in range(10)])
    count = provost.write("count", "")
    with provost.start("submit", file, "--parallel", "2", "--json") as client:
        wait_for(lambda: len(count.read_text().split()) == 6, "two lines that wait")
        if ending == "daemon":
            provost.kill_daemon()
            provost.write("go", "")
        else:
            client.send_signal(signal.SIGINT if ending == "interrupt" else signal.SIGKILL)
        printed = client.communicate()[0]
    if ending != "kill":
        expected = (130, 4) if ending == "interrupt" else (123, 10)
        assert (client.returncode, len(json.loads(printed))) == expected
    provost.write("go", "")
    code, results, _ = submit(provost, file, "--parallel", "2", "--retry")
    lost = 2 if ending == "daemon" else 0
    tally = collections.Counter(outcomes(results))
    assert (code, tally["succeeded"], tally["fault"]) == (123 if lost else 0, 10 - lost, lost)
    assert sorted(map(int, count.read_text().split())) == list(range(10))


@pytest.mark.parametrize(
    "fault", ["provision=fail", "save=fail", "check_site=fail", "verify=fail", "check_site=kill"]
)
def test_a_fault_of_the_platform_is_no_failed_check(provost, fault):
    check = {"type": "command", "command": "test -e made"}
    file = write_batch(provost, [{"action": shell_action("touch made"), "checks": [check]}])
    provost.start_daemon(faults=fault)
    code, (result,), summary = submit(provost, file)
    assert (code, result["outcome"], result["verdict"] != "failed") == (123, "fault", True)
    assert "0 failed, 1 platform fault" in summary
    provost.output("daemon", "stop")
    for flags in (["--retry"], []):
        code, (result,), _ = submit(provost, file, *flags)
        assert (code, result["outcome"], ".retry-" in result["operation_id"]) == (
            0,
            "verified",
            True,
        )


def test_it_waits_for_a_daemon_that_is_full(provost, mocks):
    refusals = [json.dumps({"detail": "the limit of 9 operations at once is reached"})] * 3

    def respond(request):
        if request.method == "GET":
            return Response(b"{}", 404)
        if refusals:
            return Response(refusals.pop().encode(), 503)
        return Response(json.dumps({"state": "completed", "verdict": "verified"}).encode())

    server = mocks.http(respond)
    file = write_batch(provost, [{"action": shell_action("true")}])
    code, results, _ = submit(provost, file, env={"PROVOST_URL": server.url("", "127.0.0.1")})
    sent = [bytes(request.body) for request in server.requests if request.method == "POST"]
    assert (code, outcomes(results), len(sent), len(set(sent))) == (0, ["verified"], 4, 1)


def test_stopping_the_daemon_fails_no_check(provost, marker):
    flags = ["--detach", "--operation-id", "job", "--check", "true"]
    provost.output("run", *flags, "--", "sleep", marker)
    wait_for(lambda: processes_with(f"sleep\0{marker}"), "the command")
    provost.output("daemon", "stop")
    record = provost.operation("job")
    assert (record["state"], record["verdict"]) == ("cancelled", "inconclusive")


def test_a_missing_image_and_a_denial_are_no_failures(provost):
    provost.configure("policy: [{id: no-dates, match: {command: date}, effect: deny}]")
    checked = {"action": shell_action("true"), "checks": [{"type": "exit_code"}]}
    missing = {**checked, "environment": {"image": str(provost.folder / "absent")}}
    file = write_batch(provost, [missing, {"action": shell_action("date")}, checked])
    code, results, summary = submit(provost, file)
    assert (code, outcomes(results)) == (125, ["refused", "denied", "verified"])
    assert "0 failed" in summary


def test_cancelling_by_run_or_label_reaches_all_that_match_and_no_others(provost, marker):
    def start(name, *flags, **options):
        words = ["--detach", "--operation-id", name, *flags, "--", "sleep", marker]
        provost.output("run", *words, **options)

    def cancel(*flags, **options):
        cancelled = provost.json("op", "cancel", *flags, **options)
        assert {one["state"] for one in cancelled} <= {"cancelled"}
        return [one["operation_id"] for one in cancelled]

    stranger = {"PROVOST_TOKEN": provost.token("eve", "admin", "other")}
    agent = {"PROVOST_TOKEN": provost.token("ci")}
    start("a1", "--run-id", "a", "--label", "team=web")
    start("a2", "--run-id", "a")
    start("b1", "--run-id", "b", "--label", "team=web")
    start("b2", "--run-id", "b", "--label", "team=db")
    start("x", "--run-id", "a", "--label", "team=web", env=stranger)
    assert cancel("--run-id", "a", env=agent) == []
    assert cancel("--run-id", "a") == ["a1", "a2"]
    assert cancel("--label", "team=web") == ["b1"]
    assert provost.cli("op", "cancel").returncode == 125
    assert cancel("--run-id", "b") + cancel("--run-id", "a", env=stranger) == ["b2", "x"]
    assert processes_with(marker) == []
