"""The SDKs as their users get them: installed and used as their READMEs say, with true types."""

import json
import shutil
import sys

import pytest

import sdk_types
from api_document import Document
from driver import CACHE
from sdk_scenes import (
    PYTHON_README,
    install_with_pip,
    repository_of_sdks,
    set_the_scene,
    with_cli,
)
from snippets import ROOT, snippets

TYPESCRIPT_README = "sdk/typescript/README.md"
TOOLS = CACHE / "typescript/node_modules"
# test_adapter_frameworks.py runs theirs.
ADAPTERS = {"OpenAI Agents SDK", "Google ADK", "OpenHands"}
PYTHON_EXAMPLES = [
    item for item in snippets(PYTHON_README, "python") if item.heading not in ADAPTERS
]
TYPESCRIPT_EXAMPLES = snippets(TYPESCRIPT_README, "ts")


def test_the_types_are_those_of_the_openapi_document(provost):
    provost.start_daemon()
    for path, content in sdk_types.files_for(Document(provost).whole).items():
        assert path.read_text() == content, "run build/venv/bin/python scripts/sdk_types.py"


def test_no_snippet_is_left_out():
    for page, language in [(PYTHON_README, "python"), (TYPESCRIPT_README, "ts")]:
        others = [item for item in snippets(page) if item.heading not in {"Install", *ADAPTERS}]
        assert {item.language for item in others} == {language}


@pytest.mark.parametrize("snippet", snippets(PYTHON_README, heading="Install"), ids=str)
def test_pip_installs_it(provost, mocks, snippet):
    set_the_scene(provost, mocks)
    python = install_with_pip(provost, snippet)
    assert list(python.parents[1].glob("lib/*/site-packages/provost_sdk/py.typed"))
    # The tests of the adapters use an install from a path.
    if "git+" in snippet.code:
        example = PYTHON_EXAMPLES[0]
        example.check(provost.host([python, "-c", example.code], env=with_cli(provost)))


@pytest.mark.parametrize("snippet", PYTHON_EXAMPLES[1:], ids=str)
def test_a_python_snippet_prints_what_is_shown(provost, mocks, snippet):
    set_the_scene(provost, mocks)
    variables = with_cli(provost) | {"PYTHONPATH": str(ROOT / "sdk/python")}
    snippet.check(provost.host([sys.executable, "-W", "error", "-c", snippet.code], env=variables))
    assert provost.json("env", "list") == []


def test_mypy_accepts_the_snippets_and_refuses_mistakes(provost):
    for snippet in PYTHON_EXAMPLES:
        provost.write(f"line_{snippet.line}.py", snippet.code)
    mistakes = ["run('true', memory_md=1)", "run('true').stdot", "environment('a').fork().exec(1)"]
    lines = ["from provost_sdk import Provost", *(f"Provost().{call}" for call in mistakes)]
    provost.write("mistakes.py", "\n".join(lines))
    variables = {"MYPYPATH": str(ROOT / "sdk/python")}
    # The SDK's own source and httpx are for the linter.
    options = ["--strict", "--no-site-packages", "--follow-imports=silent", "--cache-dir=/dev/null"]
    said = provost.host([sys.executable, "-m", "mypy", *options, "."], env=variables).stdout
    places = [line.split(": ")[0] for line in said.decode().splitlines() if ": error: " in line]
    assert places == ["mistakes.py:2", "mistakes.py:3", "mistakes.py:4"], said.decode()


@pytest.mark.parametrize("snippet", snippets(TYPESCRIPT_README, heading="Install"), ids=str)
def test_npm_installs_it(provost, mocks, snippet):
    set_the_scene(provost, mocks)
    checkout = repository_of_sdks(provost)
    project = provost.write(provost.folder / "project/package.json", '{"type": "module"}').parent
    variables = {"CHECKOUT": str(checkout), "REPOSITORY_URL": checkout.as_uri()}
    for setting in ("offline=true", "audit=false", "update_notifier=false", "ignore_scripts=true"):
        variables |= [f"npm_config_{setting}".split("=")]
    snippet.check(provost.host(["sh", "-ec", snippet.code], cwd=project, env=variables))
    if "git+" not in snippet.code:
        script = 'import("provost-sdk").then(({ Provost }) => console.log(Provost.name))'
        assert provost.host(["node", "-e", script], cwd=project).stdout == b"Provost\n"
        return
    shutil.rmtree(checkout)

    # The examples are compiled against the types that were installed.
    for example in TYPESCRIPT_EXAMPLES:
        provost.write(project / f"{example}.ts", example.code)
    mistake = 'new Provost().run("true", { memory_md: 1 });'
    text = f'import {{ Provost }} from "provost-sdk";\n// @ts-expect-error\n{mistake}\n'
    provost.write(project / "mistake.ts", text)
    options = {"strict": True, "target": "es2022", "module": "nodenext", "skipLibCheck": True}
    options |= {"types": ["node"], "typeRoots": [str(TOOLS / "@types")]}
    provost.write(project / "tsconfig.json", json.dumps({"compilerOptions": options}))
    done = provost.host(["node", TOOLS / "typescript/bin/tsc"], cwd=project)
    assert done.returncode == 0, done.stdout.decode()
    for example in TYPESCRIPT_EXAMPLES:
        example.check(provost.host(["node", project / f"{example}.js"], env=with_cli(provost)))
        assert provost.json("env", "list") == []
