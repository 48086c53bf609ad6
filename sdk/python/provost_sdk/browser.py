"""The browser of a living environment."""

import base64
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from . import types
from .address import StrPath
from .artifacts import read_artifact
from .connection import Connection, path_of
from .errors import invalid
from .operation import AsyncOperation
from .outcome import Outcome
from .steps import StepOptions, StepOutcome, take_step


class ViewOptions(StepOptions, total=False):
    snapshot: bool
    find: str
    offset: int
    budget: int
    full_page: bool


class PageOptions(ViewOptions, total=False):
    tab: str


class LocatorOptions(PageOptions, total=False):
    role: str
    name: str
    selector: str
    within: str


class ElementOptions(LocatorOptions, total=False):
    target: str
    origin: str


class PointerOptions(ElementOptions, total=False):
    at: types.Point
    button: types.MouseButton
    modifiers: list[str]


class CdpEndpoint(TypedDict):
    """The arguments of Playwright's `connect_over_cdp`."""

    endpoint_url: str
    headers: dict[str, str]


class AsyncBrowser:
    """Each verb is one operation. An element is named by the `ref` of a snapshot, or by options."""

    def __init__(self, connection: Connection, environment: str) -> None:
        self._connection = connection
        self._environment = environment

    def cdp_endpoint(self) -> CdpEndpoint:
        """Where a CDP client attaches. The headers hold the token."""
        address = self._connection.address
        if not address.url:
            raise invalid(
                "a CDP client needs a URL; set PROVOST_URL, or run `provost browser connect`"
            )
        path = path_of("environments", self._environment, "/cdp")
        return {
            "endpoint_url": "ws" + address.url.removeprefix("http") + path,
            "headers": {"Authorization": f"Bearer {address.token}"} if address.token else {},
        }

    async def navigate(self, url: str, **options: Unpack[PageOptions]) -> StepOutcome:
        return await self._step("navigate", options, url=url)

    async def back(self, **options: Unpack[PageOptions]) -> StepOutcome:
        return await self._step("back", options)

    async def forward(self, **options: Unpack[PageOptions]) -> StepOutcome:
        return await self._step("forward", options)

    async def reload(self, **options: Unpack[PageOptions]) -> StepOutcome:
        return await self._step("reload", options)

    async def snapshot(
        self, ref: str | None = None, **options: Unpack[LocatorOptions]
    ) -> StepOutcome:
        """The outcome's `text` has the page or the element, as one element a line."""
        return await self._step("snapshot", options, ref=ref)

    async def screenshot(
        self, ref: str | None = None, **options: Unpack[LocatorOptions]
    ) -> StepOutcome:
        """The outcome's `image` has the picture."""
        return await self._step("screenshot", options, ref=ref)

    async def click(
        self,
        ref: str | None = None,
        *,
        clicks: int | None = None,
        **options: Unpack[PointerOptions],
    ) -> StepOutcome:
        return await self._step("click", options, ref=ref, clicks=clicks)

    async def hover(self, ref: str | None = None, **options: Unpack[PointerOptions]) -> StepOutcome:
        return await self._step("hover", options, ref=ref)

    async def drag(
        self,
        ref: str | None = None,
        to_ref: str | None = None,
        *,
        path: Sequence[types.Point] = (),
        **options: Unpack[PointerOptions],
    ) -> StepOutcome:
        """Onto another element, or along a `path`."""
        return await self._step("drag", options, ref=ref, to_ref=to_ref, path=list(path))

    async def type(
        self,
        ref: str | None = None,
        text: str | None = None,
        *,
        secret: str | None = None,
        append: bool = False,
        submit: bool = False,
        **options: Unpack[ElementOptions],
    ) -> StepOutcome:
        """Fills a field with `text`, or with the environment's secret of that name."""
        fields = {"text": text, "secret": secret, "append": append, "submit": submit}
        return await self._step("type", options, ref=ref, **fields)

    async def press(
        self, key: str, *, ref: str | None = None, **options: Unpack[ElementOptions]
    ) -> StepOutcome:
        """As in `Enter` or `Control+a`. Without an element it goes where the focus is."""
        return await self._step("press", options, key=key, ref=ref)

    async def select(
        self,
        ref: str | None = None,
        values: str | Sequence[str] = (),
        **options: Unpack[ElementOptions],
    ) -> StepOutcome:
        """By label or value."""
        chosen = [values] if isinstance(values, str) else list(values)
        return await self._step("select", options, ref=ref, values=chosen)

    async def upload(
        self,
        ref: str | None = None,
        files: StrPath | Sequence[StrPath] | Mapping[str, str | bytes] = (),
        *,
        paths: Sequence[str] = (),
        **options: Unpack[ElementOptions],
    ) -> StepOutcome:
        """`files` are local ones, or contents by name. `paths` are in the environment."""
        sent = await self._connection.wire.offload(lambda: _uploads(files))
        return await self._step("upload", options, ref=ref, files=sent, paths=list(paths))

    async def scroll(
        self, ref: str | None = None, *, dx: int = 0, dy: int = 0, **options: Unpack[PointerOptions]
    ) -> StepOutcome:
        return await self._step("scroll", options, ref=ref, dx=dx, dy=dy)

    async def wait(
        self,
        ref: str | None = None,
        *,
        text: str | None = None,
        url: str | None = None,
        gone: bool = False,
        **options: Unpack[LocatorOptions],
    ) -> StepOutcome:
        """For an element, a text or a part of the address; or until that is `gone`."""
        return await self._step("wait", options, ref=ref, text=text, url=url, gone=gone)

    async def dialog(
        self, *, accept: bool, text: str | None = None, **options: Unpack[PageOptions]
    ) -> StepOutcome:
        """Answers the open one. `text` is for a prompt."""
        return await self._step("dialog", options, accept=accept, text=text)

    async def tabs(self, **options: Unpack[StepOptions]) -> StepOutcome:
        return await self._step("tabs", options)

    async def open_tab(self, url: str | None = None, **options: Unpack[ViewOptions]) -> StepOutcome:
        return await self._step("open_tab", options, url=url)

    async def switch_tab(self, tab: str, **options: Unpack[ViewOptions]) -> StepOutcome:
        return await self._step("switch_tab", options, tab=tab)

    async def close_tab(
        self, tab: str | None = None, **options: Unpack[ViewOptions]
    ) -> StepOutcome:
        return await self._step("close_tab", options, tab=tab)

    async def viewport(
        self, width: int, height: int, **options: Unpack[PageOptions]
    ) -> StepOutcome:
        return await self._step("viewport", options, width=width, height=height)

    async def cookies(self, **options: Unpack[StepOptions]) -> StepOutcome:
        """Lists them without their values."""
        return await self._step("cookies", options)

    async def clear_cookies(self, **options: Unpack[StepOptions]) -> StepOutcome:
        return await self._step("clear_cookies", options)

    async def start_recording(self, **options: Unpack[StepOptions]) -> StepOutcome:
        return await self._step("start_recording", options)

    async def stop_recording(self, **options: Unpack[StepOptions]) -> StepOutcome:
        return await self._step("stop_recording", options)

    async def downloads(self, outcome: Outcome) -> dict[str, bytes]:
        """What that step has downloaded, by name. The page chose the names."""
        return await self._files(outcome, "download")

    async def recordings(self, outcome: Outcome) -> dict[str, bytes]:
        """What that `stop_recording` has kept, by name."""
        return await self._files(outcome, "recording")

    async def _files(self, outcome: Outcome, kind: types.ArtifactKind) -> dict[str, bytes]:
        kept = await AsyncOperation(self._connection, outcome.operation_id).artifacts()
        return {
            one["path"].rpartition("/")[2]: await read_artifact(
                self._connection, one["artifact_id"]
            )
            for one in kept
            if one["kind"] == kind
        }

    async def _step(
        self, verb: types.BrowserVerb, options: Mapping[str, Any], /, **fields: object
    ) -> StepOutcome:
        action = {**fields, "type": "browser", "verb": verb}
        return await take_step(self._connection, self._environment, action, options)


def _uploads(
    files: StrPath | Sequence[StrPath] | Mapping[str, str | bytes],
) -> list[types.UploadedFile]:
    if isinstance(files, Mapping):
        named = list(files.items())
    else:
        paths = [files] if isinstance(files, str | os.PathLike) else files
        named = [(Path(path).name, Path(path).read_bytes()) for path in paths]
    return [{"name": name, "content_base64": _base64(content)} for name, content in named]


def _base64(content: str | bytes) -> str:
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
