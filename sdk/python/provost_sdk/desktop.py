"""The desktop of a living environment."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from . import types
from .connection import Connection
from .errors import invalid
from .steps import StepOptions, StepOutcome, take_step


class InputOptions(StepOptions, total=False):
    window: str
    seen: str


class MouseOptions(InputOptions, total=False):
    relative: bool
    button: types.MouseButton
    modifiers: list[str]
    again: bool


class AsyncDesktop:
    """Each verb is one operation. A window is named by its id, or by a part of its title."""

    def __init__(self, connection: Connection, environment: str) -> None:
        self._connection = connection
        self._environment = environment

    async def screenshot(self, **options: Unpack[StepOptions]) -> StepOutcome:
        """The outcome's `image` has the picture."""
        return await self._step("screenshot", options)

    async def windows(self, **options: Unpack[StepOptions]) -> StepOutcome:
        """The outcome's `desktop` lists them."""
        return await self._step("windows", options)

    async def click(
        self, x: int, y: int, *, clicks: int | None = None, **options: Unpack[MouseOptions]
    ) -> StepOutcome:
        return await self._step("click", options, at={"x": x, "y": y}, clicks=clicks)

    async def move(self, x: int, y: int, **options: Unpack[MouseOptions]) -> StepOutcome:
        return await self._step("move", options, at={"x": x, "y": y})

    async def drag(
        self, points: Sequence[tuple[int, int]], **options: Unpack[MouseOptions]
    ) -> StepOutcome:
        """From the first point through the others."""
        if len(points) < 2:
            raise invalid("a drag needs at least two points")
        first, *path = ({"x": x, "y": y} for x, y in points)
        return await self._step("drag", options, at=first, path=path)

    async def scroll(
        self, x: int, y: int, *, dx: int = 0, dy: int = 0, **options: Unpack[MouseOptions]
    ) -> StepOutcome:
        return await self._step("scroll", options, at={"x": x, "y": y}, dx=dx, dy=dy)

    async def type(self, text: str, **options: Unpack[InputOptions]) -> StepOutcome:
        return await self._step("type", options, text=text)

    async def press(self, key: str, **options: Unpack[InputOptions]) -> StepOutcome:
        """As in `Enter` or `Control+s`."""
        return await self._step("press", options, key=key)

    async def focus(self, window: str, **options: Unpack[StepOptions]) -> StepOutcome:
        return await self._step("focus", options, window=window)

    async def close(self, window: str, **options: Unpack[StepOptions]) -> StepOutcome:
        """Asks that window to close."""
        return await self._step("close", options, window=window)

    async def wait(
        self, window: str | None = None, *, gone: bool = False, **options: Unpack[StepOptions]
    ) -> StepOutcome:
        """For a window, or until it is `gone`; without one, for a still screen."""
        return await self._step("wait", options, window=window, gone=gone)

    async def resize(self, width: int, height: int, **options: Unpack[StepOptions]) -> StepOutcome:
        """Of the screen."""
        return await self._step("resize", options, width=width, height=height)

    async def _step(
        self, verb: types.DesktopVerb, options: Mapping[str, Any], /, **fields: object
    ) -> StepOutcome:
        action = {**fields, "type": "desktop", "verb": verb}
        return await take_step(self._connection, self._environment, action, options)
