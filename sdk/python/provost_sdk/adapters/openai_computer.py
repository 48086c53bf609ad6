"""For the OpenAI Agents SDK: its computer tool, on the desktop or the browser of an environment."""

import abc
import asyncio
import base64
import inspect
import struct
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from agents import AsyncComputer, ComputerTool
from agents.computer import Button
from agents.tool import ComputerToolSafetyCheckData

from .. import AsyncEnvironment, ProvostError, StepOutcome
from ..errors import invalid
from ..steps import take_step

Insist = Callable[[StepOutcome], bool | Awaitable[bool]]
OnSafetyCheck = Callable[[ComputerToolSafetyCheckData], bool | Awaitable[bool]]

_REASON = "the model's computer tool sees only screenshots"
_WAIT_SECONDS = 1
# As models spell them, and as both a browser and a desktop take them.
_KEYS = {
    **dict.fromkeys(("CMD", "COMMAND", "SUPER", "WIN"), "Meta"),
    **{side.upper(): f"Arrow{side}" for side in ("Left", "Right", "Up", "Down")},
    **{f"ARROW{side.upper()}": f"Arrow{side}" for side in ("Left", "Right", "Up", "Down")},
    "CAPSLOCK": "CapsLock",
    "CTRL": "Control",
    "DEL": "Delete",
    "ESC": "Escape",
    "OPTION": "Alt",
    "PAGEDOWN": "PageDown",
    "PAGEUP": "PageUp",
    "RETURN": "Enter",
}
_NAMED_LETTERS = {"\n": "Enter", "\r": "Enter", "\t": "Tab", " ": "Space"}


async def computer_tool(
    environment: AsyncEnvironment,
    *,
    insist: Insist | None = None,
    on_safety_check: OnSafetyCheck | None = None,
) -> ComputerTool[AsyncComputer]:
    """Each action of the model is an operation in this environment.

    After one that was refused or failed, the rest of its call is left out, and the model gets a
    screenshot. `insist` is asked about a desktop's `repeat`, `stale` and `moving`; if it says yes,
    the input is sent despite that. A safety check ends the run unless `on_safety_check` accepts it.
    """
    spec = environment.record["spec"]
    kind = spec if isinstance(spec, str) else spec["kind"]
    if kind not in ("desktop", "browser"):
        raise invalid(f"the computer tool needs a desktop or a browser, and this is `{kind}`")
    computer = _Desktop(environment, insist) if kind == "desktop" else _Browser(environment)
    await computer.screenshot()
    computer.end_call()
    return ComputerTool(
        computer=computer,
        on_safety_check=on_safety_check or (lambda _: False),
        custom_data_extractor=lambda _: computer.end_call(),
    )


def _key(name: str) -> str:
    return name.lower() if len(name) == 1 else _KEYS.get(name.upper(), name.capitalize())


def _point(x: int, y: int) -> dict[str, int]:
    return {"x": x, "y": y}


class _Computer(AsyncComputer):
    def __init__(self, environment: AsyncEnvironment) -> None:
        self._environment = environment
        self._size = (0, 0)
        self._operations: list[str] = []
        self._stopped_by: StepOutcome | None = None

    @abc.abstractmethod
    async def _send(self, verb: str, fields: dict[str, Any]) -> StepOutcome: ...

    async def _submit(self, action: dict[str, Any]) -> StepOutcome:
        here = self._environment
        return await take_step(here._connection, here.id, action, {"wait_for_approval": True})

    def end_call(self) -> dict[str, object]:
        """What the framework keeps beside the call's output, and does not show to the model."""
        stop, operations = self._stopped_by, self._operations
        self._stopped_by, self._operations = None, []
        return {
            "operation_ids": operations,
            "refused": stop and stop.refused,
            "problem": stop and stop.stderr.strip(),
        }

    @property
    def dimensions(self) -> tuple[int, int]:
        return self._size

    async def screenshot(self) -> str:
        outcome = await self._step("screenshot", {})
        if outcome.image is None:
            raise ProvostError(f"there is no screenshot: {outcome.summary}")
        self._size = struct.unpack_from(">II", outcome.image, 16)
        return base64.b64encode(outcome.image).decode()

    async def click(self, x: int, y: int, button: Button, *, keys: list[str] | None = None) -> None:
        name = "middle" if button == "wheel" else button
        await self._point_with("click", x, y, keys, button=name)

    async def double_click(self, x: int, y: int, *, keys: list[str] | None = None) -> None:
        await self._point_with("click", x, y, keys, clicks=2)

    async def move(self, x: int, y: int, *, keys: list[str] | None = None) -> None:
        await self._point_with("move", x, y, keys)

    async def scroll(
        self, x: int, y: int, scroll_x: int, scroll_y: int, *, keys: list[str] | None = None
    ) -> None:
        if scroll_x or scroll_y:
            await self._point_with("scroll", x, y, keys, dx=scroll_x, dy=scroll_y)

    async def drag(self, path: list[tuple[int, int]], *, keys: list[str] | None = None) -> None:
        if len(path) > 1:
            await self._point_with("drag", *path[0], keys, path=[_point(*at) for at in path[1:]])

    async def type(self, text: str) -> None:
        if text:
            await self._act("type", {"text": text})

    async def keypress(self, keys: list[str]) -> None:
        if keys:
            await self._act("press", {"key": "+".join(map(_key, keys))})

    async def wait(self) -> None:
        # The screenshot that follows waits for a still screen, but a slow program's is still too.
        await asyncio.sleep(_WAIT_SECONDS)

    async def _point_with(
        self, verb: str, x: int, y: int, keys: list[str] | None, **fields: object
    ) -> None:
        modifiers = [_key(key) for key in keys or ()]
        await self._act(verb, {"at": _point(x, y), "modifiers": modifiers, **fields})

    async def _act(self, verb: str, fields: dict[str, Any]) -> None:
        # The model planned the rest of its call for a screen that has not come about.
        if self._stopped_by is None:
            outcome = await self._step(verb, fields | {"reason": _REASON})
            self._stopped_by = None if outcome.ok else outcome

    async def _step(self, verb: str, fields: dict[str, Any]) -> StepOutcome:
        outcome = await self._send(verb, fields)
        self._operations.append(outcome.operation_id)
        # No screenshot can tell a model of a denial, or that it is unknown whether input was sent.
        if not (outcome.ok or outcome.desktop or outcome.page):
            error = ProvostError(f"`{verb}` was not done: {outcome.summary}")
            error.operation_id = outcome.operation_id
            self.end_call()
            raise error
        return outcome


class _Desktop(_Computer):
    def __init__(self, environment: AsyncEnvironment, insist: Insist | None) -> None:
        super().__init__(environment)
        self._insist = insist
        self._screen_id = ""  # on which the next input was planned
        self._pictured_id = ""

    @property
    def environment(self) -> Literal["ubuntu"]:
        return "ubuntu"

    def end_call(self) -> dict[str, object]:
        # Of a call's screenshots, the model gets only the last.
        self._screen_id = self._pictured_id
        return super().end_call()

    async def _send(self, verb: str, fields: dict[str, Any]) -> StepOutcome:
        # A move too, or the click after it would be judged by a screen that the model never saw.
        seen = {"seen": self._screen_id} if verb in ("click", "drag", "move") else {}
        outcome = await self._take(verb, fields | seen)
        if self._insist and outcome.refused in ("repeat", "stale", "moving"):
            answer = self._insist(outcome)
            if await answer if inspect.isawaitable(answer) else answer:
                self._operations.append(outcome.operation_id)
                if outcome.refused == "repeat":
                    # The answer may have taken long, and was not about a place that has changed.
                    return await self._take(verb, fields | seen | {"again": True})
                await self._take("windows", {"settle_ms": 0})
                regardless = {"settle_ms": 0} if outcome.refused == "moving" else {}
                outcome = await self._take(verb, fields | regardless)
        return outcome

    async def _take(self, verb: str, fields: dict[str, Any]) -> StepOutcome:
        outcome = await self._submit({"type": "desktop", "verb": verb, **fields})
        if outcome.desktop and verb == "screenshot":
            self._pictured_id = outcome.desktop["screen_id"]
        elif outcome.desktop:
            self._screen_id = outcome.desktop["screen_id"]
        return outcome


class _Browser(_Computer):
    @property
    def environment(self) -> Literal["browser"]:
        return "browser"

    async def type(self, text: str) -> None:
        # A browser's own `type` fills a field, and the model means keys, wherever the caret is.
        for letter in text.replace("\r\n", "\n"):
            await self._act("press", {"key": _NAMED_LETTERS.get(letter, letter)})

    async def _send(self, verb: str, fields: dict[str, Any]) -> StepOutcome:
        if verb == "click" and fields.get("button") in ("back", "forward"):
            verb, fields = fields["button"], {}
        verb = "hover" if verb == "move" else verb
        if "at" not in fields:
            fields.pop("reason", None)
        return await self._submit({"type": "browser", "verb": verb, **fields})
