"""The same work on a desktop, by the CLI, by both SDKs and by MCP."""

import base64
import json
import shlex

import pytest

import provost_sdk as sdk
from desktops import PANEL, Panel, desktop, point, shared_desktop  # noqa: F401
from driver import wait_for
from mcp_clients import Piped
from mocks.guestbook import PNG
from sdk_scenes import SCRIPTS, with_cli

# ruff: noqa: F811

HERE = {"window": "Ledger", "relative": True}
DONE = ["entered Ada", "pay", "down 1 10 10 0", "up 1 30 10", "down 5 50 20 0", "up 5 50 20"]


def by_cli(user, environment):
    def step(line, code=0):
        verb, *words = shlex.split(line)
        done = user.cli("desktop", verb, environment, *words)
        assert done.returncode == code, done.stderr
        return done.stdout + done.stderr

    step("resize 1000x700")
    step("focus Ledger")
    assert b"Ledger" in step("windows")
    step("screenshot -o screen.png")
    assert (user.workspace / "screen.png").read_bytes().startswith(PNG)
    step("type Ada --window Ledger")
    step("press Enter --expect '{type: file, path: Ledger.log, contains: entered Ada}'")
    here = "--window Ledger --relative"
    step(f"move 5,5 {here}")
    step(f"click 330,40 {here}")
    step(f"drag 10,210 30,210 {here} --settle 0")
    step(f"scroll 50,220 --dy 100 {here} --settle 0")
    assert b"Nothing" in step("click 5,5 --window Nothing", 1)
    steps = [{"desktop": {"verb": "close", "window": "Ledger"}}, {"desktop": "windows"}]
    user.output(
        "task", "run", "-", input=json.dumps({"environment": environment, "steps": steps}).encode()
    )
    step("wait Ledger --gone")


def by_python(user, environment):
    with sdk.Provost(home=user.home) as client:
        screen = client.environment(environment).desktop
        assert screen.wait("Ledger").ok
        assert screen.resize(1000, 700).desktop["width"] == 1000
        assert screen.focus("Ledger").ok
        assert screen.windows().desktop["windows"][0]["title"] == "Ledger"
        assert screen.screenshot().image.startswith(PNG)
        assert screen.type("Ada", window="Ledger").ok
        assert screen.press("Enter", window="Ledger").ok
        assert screen.move(5, 5, **HERE).ok
        assert screen.click(330, 40, screenshot=True, **HERE).image.startswith(PNG)
        assert screen.drag([(10, 210), (30, 210)], settle_ms=0, **HERE).ok
        assert screen.scroll(50, 220, dy=100, settle_ms=0, **HERE).ok
        assert screen.click(5, 5, window="Nothing").refused == "not_found"
        assert screen.close("Ledger").ok


def by_typescript(user, environment):
    given = json.dumps({"environment": environment})
    ran = user.host(
        ["node", SCRIPTS / "screens.mjs", "every_desktop_verb", given], env=with_cli(user)
    )
    assert ran.returncode == 0, ran.stderr.decode()


@pytest.mark.parametrize("work", [by_cli, by_python, by_typescript])
def test_every_desktop_verb(desktop, work):
    panel = Panel(desktop)
    work(desktop.provost, desktop.id)
    assert panel.log("entered", "pay", "down", "up") == DONE


def test_a_model_starts_a_program_and_uses_it(provost):
    provost.write("panel.py", PANEL.read_text())
    with Piped(provost, "--kind", "desktop") as client:
        client.output("/usr/bin/python3 panel.py Ledger 100 100 >/dev/null 2>&1 &")
        waited = client.result("desktop_act", verb="wait", window="Ledger", screenshot=False)
        assert (waited["isError"], len(waited["content"])) == (False, 1)
        for result in (
            client.result("desktop_screenshot"),
            client.result("desktop_act", verb="click", at=point(330, 40), **HERE),
        ):
            text, image = result["content"]
            assert "<untrusted-" in text["text"]
            assert base64.b64decode(image["data"]).startswith(PNG)
        wait_for(lambda: "pay" in client.output("cat Ledger.log || true"), "the click")
        advice = client.refusal("desktop_act", verb="type", text="a", window="Nothing")
        assert "next: No input was sent. Nothing matches." in advice
