"""The computer tool in the OpenAI Agents SDK. PAGE is the address of a page with a form."""

import asyncio
import base64
import os
import struct

from agents import Agent, Runner, ToolCallOutputItem, UserError
from agents.testing import ScriptedModel, assistant_message
from openai.types.responses import ResponseComputerToolCall
from scenarios import refused, run_snippet

from provost_sdk import AsyncProvost, InvalidError, ProvostError
from provost_sdk.adapters.openai_computer import computer_tool

DONE = [assistant_message("Done.")]


def call(*actions, checks=()):
    name = os.urandom(4).hex()
    fields = {"id": name, "call_id": name, "type": "computer_call", "status": "completed"}
    return [ResponseComputerToolCall(**fields, actions=actions, pending_safety_checks=checks)]


def click(x, y, **more):
    return {"type": "click", "x": x, "y": y, "button": "left", **more}


def typing(text):
    return {"type": "type", "text": text}


def keys(*names):
    return {"type": "keypress", "keys": names}


async def run(tool, *calls):
    """What the framework has kept of each call."""
    result = await Runner.run(
        Agent(name="user", model=ScriptedModel([*calls, DONE]), tools=[tool]), "Go."
    )
    return [item.custom_data for item in result.new_items if isinstance(item, ToolCallOutputItem)]


def the_manual_writes_a_letter():
    steps = [call({"type": "screenshot"}), call(typing("Dear Ada,"), keys("CTRL", "S")), DONE]
    model = ScriptedModel(steps)
    assert run_snippet(model)[0] == "verified\n"
    picture = model.last_call.input[-1]["output"]["image_url"].split(",")[1]
    assert struct.unpack_from(">II", base64.b64decode(picture), 16) == (1280, 800)


async def a_desktop_takes_each_action_and_repeats_no_click(provost):
    async with await provost.create_environment(kind="desktop", workspace=".") as gui:
        await gui.start(["/usr/bin/python3", "panel.py", "Ledger", "100", "100"])
        (window,) = (await gui.desktop.wait("Ledger")).desktop["windows"]

        def at(x, y):
            return {"x": window["x"] + x, "y": window["y"] + y}

        async def log():
            await gui.exec("echo pass >Ledger.do; until tail -1 Ledger.log | grep did; do :; done")
            lines = (await gui.read_file("Ledger.log")).decode().splitlines()
            await gui.write_file("Ledger.log", "")
            return [line for line in lines if line.split()[0] in ("pay", "down", "entered")]

        tool = await computer_tool(gui)
        await run(
            tool,
            call(
                click(**at(20, 210), button="wheel", keys=["CTRL"]),
                {"type": "double_click", **at(60, 210)},
                {"type": "move", **at(0, 0)},
                {"type": "scroll", **at(90, 220), "scroll_x": 0, "scroll_y": 100},
                {"type": "drag", "path": [at(10, 250), at(200, 250)]},
                {"type": "wait"},
            ),
        )
        clicks = ["2 20 10 4", "1 60 10 0", "1 60 10 0", "5 90 20 0", "1 10 50 0"]
        assert await log() == [f"down {words}" for words in clicks]

        await gui.exec("echo 'effect = lambda: None' >Ledger.do")
        pay = click(**at(330, 40))
        first, second = await run(tool, call(pay), call(pay, typing("never\n")))
        assert (first["refused"], second["refused"], await log()) == (None, "repeat", ["pay"])
        await run(await computer_tool(gui, insist=lambda _: True), call(pay, typing("now\n")))
        assert await log() == ["pay", "entered now"]

        async def turn_to(invoice):
            await gui.exec(f"echo 'label[\"text\"] = {invoice}' >Ledger.do")
            await gui.exec("until grep did Ledger.log; do :; done")
            await log()
            return True

        # Nothing that comes before a click in its call stands in for the model's own look.
        for invoice, lead in enumerate(({"type": "screenshot"}, {"type": "move", **at(330, 40)})):
            tool = await computer_tool(gui)
            await turn_to(invoice)
            (kept,) = await run(tool, call(lead, pay))
            assert (kept["refused"], await log()) == ("stale", [])
        slow = await computer_tool(gui, insist=lambda _: turn_to(19))
        kept = await run(slow, call(pay), call(pay))
        assert [data["refused"] for data in kept] == [None, "stale"]

        with refused(UserError, "safety check"):
            await run(tool, call(typing("doubtful\n"), checks=[{"id": "check"}]))
        await gui.destroy()
        with refused(ProvostError, "destroyed"):
            await run(tool, call(typing("late")))


async def a_browser_takes_points_and_keys(provost):
    page = os.environ["PAGE"]
    allow = {"allow": [page.split("/")[2]]}
    async with await provost.create_environment(kind="browser", network=allow) as web:
        await web.browser.navigate(page)
        steps = [click(50, 20), typing("old"), keys("CTRL", "A"), typing("Aa"), keys("ARROWLEFT")]
        steps += [typing("é +\n")]
        more = [{"type": "move", "x": 5, "y": 5}]
        more += [{"type": "scroll", "x": 5, "y": 5, "scroll_x": 0, "scroll_y": 50}]
        kept = await run(await computer_tool(web), call(*steps), call(*more))
        assert [data["problem"] for data in kept] == [None, None], kept
        assert (await web.browser.wait(url="name=A%C3%A9+%2Ba", timeout_ms=20_000)).ok


async def main():
    async with AsyncProvost() as provost:
        await a_desktop_takes_each_action_and_repeats_no_click(provost)
        await a_browser_takes_points_and_keys(provost)
        async with await provost.create_environment() as plain:
            with refused(InvalidError, "needs a desktop or a browser"):
                await computer_tool(plain)


the_manual_writes_a_letter()
asyncio.run(main())
