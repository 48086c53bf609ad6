"""`provost browser`, `provost desktop`, the --expect flags, and steps in task files."""

import json
import os
import re
import shlex

import pytest

from mocks.guestbook import EXPORT, PNG, Guestbook, reference_of
from terminal import Terminal


@pytest.fixture
def book(provost, mocks):
    book = Guestbook(mocks)
    mocks.configure(provost)
    provost.create_environment("--name", "web", "--kind", "browser", "--allow", book.host)
    return book


def step(user, line, code=0, kind="browser"):
    """All that it prints."""
    verb, *words = shlex.split(line)
    done = user.cli(kind, verb, "web", *words)
    said = (done.stdout + done.stderr).decode()
    assert done.returncode == code, said
    return said


def test_every_verb_has_help_with_an_example_that_parses(provost):
    for kind, count in (("browser", 25), ("desktop", 12)):
        verbs = re.findall(rf"(?m)^  {kind} (\S+)", provost.output(kind, "--help").decode())
        assert len(verbs) >= count
        for verb in set(verbs) - {"connect"}:
            page = provost.output(kind, verb, "--help").decode()
            provost.write("invoice.pdf", "")
            done = provost.cli(*shlex.split(page.split("Example:")[1])[1:])
            assert re.search("no (living )?environment `(web|gui)`", done.stderr.decode()), done


def test_bad_usage_names_its_cause_and_sends_nothing(provost):
    provost.write("big", bytes(8 * 2**20 + 1))
    for line, cause in (
        ("browser", "browser navigate"),
        ("browser clik web e1", "`browser click`"),
        ("browser navigate web", "URL is needed"),
        ("browser click web e1 --role button", "only one"),
        ("browser click web --at 3", "a point like"),
        ("browser click web e1 --clicks 4", "1, 2 or 3"),
        ("browser click web e1 --check true", "--expect"),
        ("browser navigate web https://a.test --allow a.test", "env update"),
        ("browser type web e1", "TEXT or --secret"),
        ("browser type web e1 hunter2 --secret KEY", "--secret takes the place"),
        ("browser press web", "KEY is needed"),
        ("browser dialog web maybe", "accept, dismiss"),
        ("browser viewport web 800", "a size like"),
        ("browser upload web e1 missing.txt", "missing.txt"),
        ("browser upload web e1 big", "--path"),
        ("browser screenshot web -o - --json", "excludes --json"),
        ("browser screenshot web -o a.png --detach", "--detach"),
        ("browser snapshot web --expect-response 'GET /a b c'", "METHOD"),
        ("browser snapshot web --expect-visit https://a.test", "need a condition"),
        ("browser snapshot web --expect '{type: pgae}'", "page"),
        ("verify web --expect true", "a check or a list"),
        ("verify web --expect []", "a check or a list"),
        ("verify web --expect @missing.yaml", "missing.yaml"),
        ("desktop click gui 10", "a point like"),
        ("desktop drag gui 1,2", "is needed"),
        ("desktop scroll gui --dy much", "pixels"),
    ):
        done = provost.cli(*shlex.split(line))
        said = done.stderr.decode()
        assert (done.returncode, cause in said, "hunter2" in said) == (125, True, False), said
    assert provost.cli("daemon", "status").returncode == 1


def test_every_browser_verb(provost, book):
    page = step(provost, f"navigate {book.url()} --snapshot --expect-title Guestbook")
    name, sign, pen, cup = (
        reference_of(page, element)
        for element in ('textbox "Name"', 'button "Sign"', 'button "Pen"', 'button "Cup"')
    )
    assert "Sign" not in step(provost, "snapshot --find Export")
    part = step(provost, f"snapshot {sign}")
    assert ("Sign" in part, "Export" in part) == (True, False)
    step(provost, f"type {name} ''")
    step(provost, f"type {name} -- -Ada")
    step(provost, "type --role textbox ' Löw' --append")
    step(provost, f"click {sign} --expect-response 'POST /entries 201' --expect-text Signed")
    assert book.entries == ["-Ada Löw"]
    step(provost, f"press {name} Escape --expect-text Escaped")
    step(provost, "select --name Mood glad --expect-text 'Mood glad'")
    step(provost, "hover --name Hint --expect-text Hovered")
    step(provost, f"drag {pen} {cup} --expect-text Dropped")
    step(provost, "click --name Ask")
    step(provost, "dialog accept Bo --expect-text 'Called Bo'")

    photo = provost.write("in/photo.bin", os.urandom(2**20) + bytes(4 * 2**20))
    step(provost, f"upload --name Photo {photo}")
    step(provost, "wait --text 'Sent photo.bin'")
    provost.output_in("web", "printf inside >own.txt")
    step(provost, "upload --name Photo --path own.txt")
    step(provost, "wait --text 'Sent own.txt'")
    assert book.photos == {"photo.bin": photo.read_bytes(), "own.txt": b"inside"}

    advice = re.search(r"provost (artifact get \S+) -o FILE", step(provost, "click --name Export"))
    assert provost.output(*advice[1].split()) == EXPORT
    assert "artifact get" in step(provost, "screenshot")
    assert "artifact get" not in step(provost, "screenshot --full-page -o page.png")
    assert (provost.workspace / "page.png").read_bytes().startswith(PNG)
    picture = provost.output("browser", "screenshot", "web", sign, "-o", "-")
    assert picture.startswith(PNG) and int.from_bytes(picture[16:20]) < 200  # its width
    pointed = provost.json("browser", "hover", "web", "--at=20,30", "--reason=a canvas")["page"]
    assert (pointed["grounding"], pointed["reason"]) == ("visual", "a canvas")
    assert "artifact get" in step(provost, "screenshot -o no/such/folder.png", 125)

    step(provost, "start-recording")
    step(provost, "viewport 500x400 --expect-text 'Width 500'")
    step(provost, "scroll --dy 900 --expect-text Scrolled")
    step(provost, "stop_recording -o steps")
    assert (provost.workspace / "steps").stat().st_size > 0
    assert "visited" in step(provost, "cookies")
    step(provost, "clear-cookies")
    assert "visited" not in step(provost, "cookies")

    step(provost, "click --role link --name Entries --expect-url /entries")
    step(provost, "back --expect-title Guestbook")
    step(provost, "forward --expect-title Entries")
    first = provost.json("browser", "reload", "web")["page"]["tab"]
    second = provost.json("browser", "open-tab", "web", book.url())["page"]["tab"]
    step(provost, f"switch-tab {first} --expect-title Entries")
    assert "Guestbook" in step(provost, "tabs")
    step(provost, f"close-tab {second}")
    assert "Guestbook" not in step(provost, "tabs")


def test_exit_codes_and_checks(provost, mocks, book):
    deny = {"id": "no-hover", "match": {"action": "browser", "command": "*hover*"}}
    ask = {"id": "ask-reload", "match": {"action": "browser", "command": "*reload*"}}
    mocks.configure(provost, policy=[deny | {"effect": "deny"}, ask | {"effect": "ask"}])
    step(provost, f"navigate {book.url()} --expect-element 'button \"Sign\"' --label a=b")
    assert "covered" in step(provost, "click --name Hidden", 1)
    assert "no-hover" in step(provost, "hover --name Hint", 120)
    step(provost, "reload --no-wait", 122)
    step(provost, "wait --text Never --timeout 300ms", 124)
    assert "--kind desktop" in step(provost, "windows", 125, kind="desktop")
    step(provost, "click --name Pretend --expect-text Signed --expect-response /entries", 121)

    step(provost, "type --name Name Ada")
    for _ in range(2):
        step(provost, "click --name Sign --operation-id once --run-id mine")
    assert book.entries == ["Ada"]
    assert [
        len(provost.json("op", "list", *by)) for by in (["--run-id=mine"], ["--label=a=b"])
    ] == [1, 1]

    visit = ["--expect-visit", book.url("/entries"), "--expect-text", "Ada"]
    assert provost.cli("verify", "web", *visit, "--expect-not-text", "Bo").returncode == 0
    assert provost.cli("verify", "web", *visit, "--expect-text", "Bo").returncode == 121
    provost.write("checks.yaml", f"- {{type: http, url: '{book.url('/entries')}', status: 200}}")
    step(provost, "snapshot --expect @checks.yaml")


def test_any_check_can_be_given_to_a_run(provost):
    made = json.dumps({"type": "file", "path": "out", "contains": "1"})
    flags = ["--expect", made, "--expect", "[{type: exit_code, equals: 3}]"]
    assert provost.sh("echo 1 >out; exit 3", *flags).returncode == 0
    assert provost.sh("echo 2 >out; exit 3", *flags).returncode == 121
    flags = ["--expect-serve", "python3 -m http.server 8000", "--expect-text", "Hello"]
    flags += ["--expect-visit", "http://localhost:8000/"]
    assert provost.sh("echo Hello >index.html", *flags).returncode == 0
    assert provost.sh("echo Bye >index.html", *flags).returncode == 121


def test_a_page_cannot_drive_the_terminal(provost, book):
    navigate = {"verb": "navigate", "url": book.url("/hostile"), "snapshot": True}
    proposal = {"action": {"type": "browser", **navigate}, "environment": "web"}
    provost.write("proposal.json", json.dumps(proposal))
    provost.write("task.yaml", json.dumps({"environment": "web", "steps": [{"browser": navigate}]}))
    for line in (
        "submit proposal.json",
        "task run task.yaml",
        "browser snapshot web --operation-id shown --expect-title Other",
        "browser snapshot web --json",
        "browser tabs web",
        "op logs shown",
        "op show shown --json",
    ):
        with Terminal(provost, *line.split()) as terminal:
            terminal.expect("owned")
            terminal.process.wait()
            while terminal.read(0):
                pass
            shown = terminal.screen.decode().replace("\r\n", "")
        assert not re.search("[\x00-\x08\x0a-\x1f\x7f-\x9f]", shown), line


def test_a_task_file_has_steps_of_a_browser(provost, book):
    task = f"""
        environment: web
        steps:
          - browser: {{verb: navigate, url: "{book.url()}"}}
          - browser: {{verb: type, name: Name, text: 1.10}}
          - browser: {{verb: click, name: Sign}}
            expect_response: POST /entries
          - browser: snapshot
          - browser: {{verb: click, name: Hidden}}
          - run: touch late
    """
    report = provost.json("task", "run", "-", input=task.encode())
    assert [one["verdict"] for one in report["steps"]][2] == "verified"
    assert [bool(one["operation_id"]) for one in report["steps"]] == [True] * 5 + [False]
    assert book.entries == ["1.10"]
    for steps, cause in (
        ("{browser: snapshot, run: ls}", "only one of"),
        ("{browser: {verb: click, reff: e1}}", "ref"),
        ("{desktop: clik}", "click"),
        ("{browser: reload}, {browser: snapshot}", "`environment: NAME`"),
        ("{browser: reload}, {run: ls}", "`environment: NAME`"),
    ):
        done = provost.cli("task", "run", "-", input=f"kind: browser\nsteps: [{steps}]".encode())
        assert (done.returncode, cause in done.stderr.decode()) == (125, True), done.stderr
    one = {"browser": {"verb": "navigate", "url": "data:text/html,Hi"}, "expect_text": "Hi"}
    task = json.dumps({"kind": "browser", "steps": [one]})
    assert provost.json("task", "run", "-", input=task.encode())["verdict"] == "verified"
