"""The examples of the desktop's manual, and the computer tool in its real framework."""

from desktops import PANEL
from mocks.web import Response
from sdk_scenes import FRAMEWORKS, OFFLINE, SCRIPTS, with_cli
from snippets import ROOT, snippets

MANUAL = "docs/desktop.md"
FORM = b'<form><input name="name" style="position:fixed;inset:0;width:200px;height:40px"></form>'


def test_the_manual_types_a_letter(provost):
    (example,) = snippets(MANUAL, heading="Desktops")[:1]
    example.check(provost.host(["sh", "-ec", example.code], env=with_cli(provost)))
    assert (provost.workspace / "screen.png").read_bytes().startswith(b"\x89PNG")


def test_an_agent_uses_the_computer_tool(provost, mocks):
    site = mocks.http(lambda _: Response(FORM, 200, {"content-type": "text/html;charset=utf-8"}))
    mocks.configure(provost)
    provost.write("panel.py", PANEL.read_text())
    (example,) = snippets(MANUAL, heading="OpenAI's computer tool")
    variables = {"PYTHONPATH": str(ROOT / "sdk/python"), "PAGE": site.url("/")}
    argv = [FRAMEWORKS / "bin/python", SCRIPTS / "with_computer_tool.py", example.code]
    done = provost.host(argv, env=with_cli(provost) | OFFLINE | variables)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    assert provost.json("env", "list") == []
