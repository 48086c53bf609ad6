"""Bad input gets a clear error and changes nothing; unusual but good input just works."""

import codecs
import json
import re
import shlex

import pytest

from driver import shell_action, snapshot

ENCODINGS = {
    "clean": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf16_le": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "utf16_be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{level + 1}: &a{level + 1} [*a{level}, *a{level}]\n" for level in range(40)
)


@pytest.fixture(params=ENCODINGS)
def encode(request):
    return ENCODINGS[request.param]


def assert_error(done, *namings):
    assert (done.returncode, done.stdout) == (125, b""), (done.args, done.stderr)
    for naming in namings:
        assert naming in done.stderr.decode(), done.args
    assert len(done.stderr) < 1000


def test_a_bad_flag_is_named_and_nothing_runs(provost):
    for flags, *namings in (
        ("--chek true", "--chek", "--check"),
        ("--timeout soon", "--timeout", "soon"),
        ("--timeout 0s", "--timeout"),
        ("--timeout 99999999999999999999h", "--timeout"),
        ("--memory lots", "--memory", "lots"),
        ("--memory -1G", "--memory"),
        ("--cpu nan", "--cpu"),
        ("--pids 1.5", "--pids"),
        ("--env NO_VALUE", "--env", "NO_VALUE"),
        ("--network wide", "--network", "allowlist"),
        ("--workspace missing", "missing"),
        ("--mount missing", "missing"),
        ("--operation-id 'a b'", "a b"),
        ("--check ''", "check"),
        ("--check true", "write"),
        ("--check-setup true", "--check"),
        ("--check true --check-files missing:x", "--check-files", "missing"),
    ):
        assert_error(provost.sh("touch made", "--write", *shlex.split(flags)), *namings)
    assert (provost.json("op", "list"), snapshot(provost.workspace)) == ([], {})
    assert provost.sh("touch made", "--write").returncode == 0


def test_a_bad_command_line_is_named(provost):
    for words, naming in (
        ("", "--help"),
        ("rnu -- true", "run"),
        ("run", "a command to run"),
        ("run --timeout", "--timeout"),
        ("op", "show"),
        ("op show", "OP"),
        ("op show one two", "two"),
        ("op show no-such", "no-such"),
        ("apply no-such", "no-such"),
        ("task run missing.yaml", "missing.yaml"),
        ("token create --user x --role king", "king"),
    ):
        assert_error(provost.cli(*words.split()), naming)


def test_an_error_does_not_pass_control_characters_to_the_terminal(provost):
    for words in (["\x1b[2J"], ["run", "--timeout", "\x1b[2J"], ["op", "show", "\x1b[2J"]):
        done = provost.cli(*words)
        assert_error(done)
        assert b"\x1b" not in done.stderr


def test_a_bad_config_is_named_with_its_place_and_nothing_starts(provost):
    for text, *namings in (
        ("# Rules\npolcy: []\n", "config.yaml:2", "polcy", "policy"),
        ("policy:\n  - id: a\n    efect: deny\n", "config.yaml:3", "efect", "effect"),
        ("policy:\n  - {id: a, match: {}, effect: forbid}\n", "config.yaml:2", "forbid", "deny"),
        (
            "policy:\n  - {id: a, match: {}, effect: deny}\n  - {id: a, match: {}, effect: deny}\n",
            "config.yaml:3",
        ),
        ("policy: []\npolicy: []\n", "config.yaml:2", "policy"),
        ("policy: [\n", "config.yaml"),
        ("policy:\n\t- id: a\n", "config.yaml:2"),
        ("listen: everywhere\n", "config.yaml:1", "HOST:PORT"),
        ("- a list\n", "config.yaml"),
        ("policy: " + "[" * 100_000, "config.yaml", "nest"),
        (ALIAS_BOMB, "config.yaml"),
        (b"\x7fELF\x00\xff\xfe", "config.yaml"),
    ):
        provost.configure(text)
        assert_error(provost.sh("touch made", "--write"), *namings)
        assert_error(provost.cli("policy", "check"), *namings)
    assert not (provost.home / "provost.db").exists()
    assert snapshot(provost.workspace) == {}
    provost.configure("# Nothing but a comment\n")
    assert provost.sh("touch made", "--write").returncode == 0


def test_a_mistake_in_a_later_step_keeps_the_whole_task_from_running(provost):
    start = "write: true\nsteps:\n  - run: touch made\n"
    for rest, *namings in (
        ("  - {run: pwd, chek: pwd}\n", "task.yaml:4", "chek", "check"),
        ("  - {run: pwd, timeout: soon}\n", "task.yaml:4", "soon"),
        ("  - {name: idle}\n", "task.yaml:4", "run"),
        ("  - {run: pwd, checks: [{type: guess}]}\n", "task.yaml:4", "guess"),
        ("  - {run: pwd, checks: [{type: output, matches: '(a'}]}\n", "(a"),
        ("  - {run: 'pwd}\n", "task.yaml"),
        ("---\nsteps: []\n", "task.yaml"),
    ):
        task = provost.write(provost.user_home / "task.yaml", f"{start}{rest}")
        assert_error(provost.cli("task", "run", task), *namings)
    assert (provost.json("op", "list"), snapshot(provost.workspace)) == ([], {})
    provost.output("task", "run", provost.write(task, start))
    assert list(snapshot(provost.workspace)) == ["made"]


def test_a_bad_proposal_file_is_named(provost):
    action = json.dumps(shell_action("true"))
    for name, text, *namings in (
        ("job.json", "", "job.json"),
        ("job.json", b"\xff\xfe{\x00}", "job.json", "UTF-16"),
        ("job.json", b"\xff\xfe\x00\xd8{\x00", "job.json", "UTF-16"),
        ("job.json", f'{{"action": {action}, "action": {action}}}', "job.json", "action"),
        ("job.json", "[" * 100_000, "job.json", "nest"),
        ("job.json", f'{{"action": {action}}}'.ljust(17 * 1024 * 1024), "job.json", "16 MiB"),
        ("job.yaml", f"action: {action}\ncheks: []\n", "job.yaml:2", "checks"),
    ):
        assert_error(provost.cli("submit", provost.write(name, text)), *namings)
    assert provost.json("op", "list") == []


def test_a_config_reads_the_same_however_it_is_encoded(provost, encode):
    folder = provost.make_folder("données 日本")
    config = f"""# Règles
policy:
  - id: frozen
    match:
      workspace: {folder}
    effect: deny
    reason: |-
      Gelé
      pour l'été
"""

    def decide_under(content):
        provost.configure(content)
        return json.loads(provost.output("policy", "explain", "--json", "--", "pwd", cwd=folder))

    decision = decide_under(encode(config))
    assert (decision["rule_id"], decision["reason"]) == ("frozen", "Gelé\npour l'été")
    assert decision == decide_under(config)


def test_a_task_reads_the_same_however_it_is_encoded(provost, encode):
    task = """workspace: données 日本
steps:
  - name: première
    run: |
      cat été.txt
      echo 🙂
    check: test -e été.txt
"""
    provost.write("tâches/données 日本/été.txt", "chaud\n")
    path = provost.write("tâches/tâche.yaml", encode(task))
    assert provost.output("task", "run", path) == "chaud\n🙂\n".encode()


@pytest.mark.parametrize("name", ["tâche.json", "tâche.yaml", "-"])
def test_a_proposal_reads_the_same_however_it_is_encoded(provost, encode, name):
    provost.write("données 日本/été.txt", "chaud\n")
    proposal = {
        "action": shell_action("cat été.txt; echo 🙂"),
        "environment": {"workspace": "données 日本"},
    }
    content = encode(json.dumps(proposal, indent=2, ensure_ascii=False) + "\n")
    provost.write(name, content)
    assert provost.output("submit", name, input=content) == "chaud\n🙂\n".encode()


@pytest.mark.parametrize(
    "name",
    ["/".join(["long" * 20] * 4), "données 日本", "a,b:c=d\\e"],
    ids=["long", "non_ascii", "odd"],
)
def test_the_home_and_the_workspace_may_have_any_path(anyone, name):
    anyone.env["PROVOST_HOME"] = str(anyone.make_folder(f"homes/{name}") / "not-there-yet")
    anyone.workspace = anyone.make_folder(f"workspaces/{name}")
    anyone.write("file", "one\n")
    observation = anyone.observe("echo two >>file", "--check", "grep -q two file")
    assert observation["verdict"] == "verified", observation
    anyone.output("apply", observation["operation_id"])
    assert (anyone.workspace / "file").read_text() == "one\ntwo\n"


@pytest.mark.parametrize("are_set", [True, False], ids=["set", "default"])
def test_without_a_provost_home_the_xdg_folders_are_used(anyone, are_set):
    del anyone.env["PROVOST_HOME"]
    state, config = anyone.user_home / ".local/state", anyone.user_home / ".config"
    if are_set:
        state, config = anyone.make_folder("state"), anyone.make_folder("config")
        anyone.env |= {"XDG_STATE_HOME": str(state), "XDG_CONFIG_HOME": str(config)}
    anyone.write(
        config / "provost/config.yaml", "policy: [{id: from-xdg, match: {}, effect: allow}]"
    )
    observation = anyone.observe("true")
    assert (observation["state"], observation["rule_id"]) == ("completed", "from-xdg")
    assert (state / "provost/provost.db").exists()
    assert (state / "provost").stat().st_mode & 0o077 == 0
    assert not are_set or snapshot(anyone.user_home) == {}


def test_the_help_of_every_command_has_an_example_and_starts_nothing(provost):
    overview = provost.output("--help").decode().split("Commands:\n")[1].split("\n\n")[0]
    commands = re.findall(r"^  ([a-z]+(?: [a-z][a-z-]*){0,2})", overview, re.MULTILINE)
    assert {"run", "apply", "task run", "op explain", "receipt verify", "doctor"} <= set(commands)
    for command in commands:
        page = provost.output(*command.split(), "--help").decode()
        assert "--json" in page
        assert f"provost {command}" in page.split("Example:")[1]
    assert snapshot(provost.home) == {}
