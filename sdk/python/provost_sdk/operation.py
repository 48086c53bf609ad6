"""An operation: starting, following and reaching it."""

import inspect
from collections import ChainMap
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, cast

from . import types
from .connection import Connection, Request, Retries, path_of
from .errors import NotFoundError, ProvostError, ReplyLostError, is_turned_away, lost_track_of
from .events import EventReader, Output
from .outcome import Outcome
from .proposals import OnOutput, new_operation_id

_BEYOND_ALL_OUTPUT = 2**53
_UNTIL_APPROVAL: dict[str, Any] = {"wait_for_approval": "false"}
_FOUR_HEARTBEATS = 60.0
LARGEST_BODY = 4 * 2**20


class AsyncOperation:
    def __init__(self, connection: Connection, operation_id: str) -> None:
        self._connection = connection
        self.id = operation_id

    async def observe(self) -> Outcome:
        """How far it has come."""
        request = Request("GET", self._path("/observation"), operation_id=self.id)
        return Outcome(await self._connection.json(request))

    async def wait(self, on_output: OnOutput | None = None) -> Outcome:
        """Waits for its end, through any approval."""
        return await self._wait(on_output, through_approval=True)

    async def _wait(self, on_output: OnOutput | None, through_approval: bool) -> Outcome:
        # Unlike a long request, the events have heartbeats, which keep proxies from cutting them.
        start = 0 if on_output else _BEYOND_ALL_OUTPUT
        reader = EventReader(start, start)
        events = self._follow(reader, bool(on_output), through_approval)
        async with aclosing(events) as outputs:
            async for output in outputs:
                if on_output and inspect.isawaitable(handled := on_output(output)):
                    await handled
        return Outcome(reader.observation) if reader.observation else await self.observe()

    def stream(
        self, stdout_offset: int = 0, stderr_offset: int = 0
    ) -> AsyncGenerator[Output, None]:
        """Its output as it comes, until it ends. Each byte arrives once, also after a cut."""
        return self._follow(EventReader(stdout_offset, stderr_offset), needs_output=True)

    async def output(self, stream: types.Stream = "stdout", offset: int = 0) -> bytes:
        """All that it has printed so far."""
        request = Request("GET", self._path(f"/logs/{stream}"), {"offset": offset})
        return await self._connection.read(request)

    async def send_input(self, data: str | bytes = b"", *, end: bool = False) -> None:
        """For a command that was started with `input=True` or a terminal."""
        data = data.encode() if isinstance(data, str) else data
        for start in range(0, len(data) or 1, LARGEST_BODY):
            query = {"end": end and start + LARGEST_BODY >= len(data)}
            part = data[start : start + LARGEST_BODY]
            await self._connection.read(Request("POST", self._path("/input"), query, content=part))

    async def signal(self, number: int) -> None:
        await self._connection.read(Request("POST", self._path("/signal"), json={"signal": number}))

    async def resize(self, rows: int, columns: int) -> None:
        size = {"rows": rows, "columns": columns}
        request = Request("POST", self._path("/resize"), json=size, is_idempotent=True)
        await self._connection.read(request)

    async def cancel(self) -> Outcome:
        """Returns once its processes are gone."""
        request = Request("POST", self._path("/cancel"), is_idempotent=True)
        return Outcome(await self._connection.json(request))

    async def record(self) -> types.OperationRecord:
        return cast(types.OperationRecord, await self._connection.get(self._path()))

    async def explain(self) -> types.Explanation:
        return cast(types.Explanation, await self._connection.get(self._path("/explanation")))

    async def artifacts(self) -> list[types.Artifact]:
        found = await self._connection.get("/v1/artifacts", operation_id=self.id)
        return cast(list[types.Artifact], found)

    async def receipt(self) -> bytes:
        """The signed envelope, as `provost receipt verify` takes it."""
        return await self._connection.read(Request("GET", self._path("/receipt")))

    def _path(self, below: str = "") -> str:
        return path_of("operations", self.id, below)

    async def _follow(
        self, reader: EventReader, needs_output: bool, through_approval: bool = True
    ) -> AsyncGenerator[Output, None]:
        # The reader moves its offsets, and a new try goes on from there.
        query = reader.offsets if through_approval else ChainMap(reader.offsets, _UNTIL_APPROVAL)
        request = Request("GET", self._path("/events"), query, operation_id=self.id)
        request.longest_silence = _FOUR_HEARTBEATS
        retries = Retries(self._connection, request)
        while not reader.observation:
            reader.drop_unfinished_event()
            try:
                async with aclosing(self._connection.try_once(request)) as blocks:
                    async for block in blocks:
                        outputs = reader.feed(block)
                        if outputs or block.endswith(b"\n\n"):
                            retries.note_progress()
                        for output in outputs:
                            yield output
                if not reader.observation:
                    raise ReplyLostError(f"the events of {self.id} ended before it did")
            except ProvostError as error:
                # An outcome is kept for longer than its events.
                if reader.observation or (isinstance(error, NotFoundError) and not needs_output):
                    return
                await retries.pause_or_raise(error)


async def _submit(connection: Connection, proposal: Mapping[str, Any], input: bool) -> Outcome:
    query = {"detach": True, "input": input}
    # Otherwise a cancel could overtake it.
    request = Request("POST", "/v1/operations", query, proposal, finishes_its_try=True)
    request.operation_id = proposal["operation_id"]
    return Outcome(await connection.json(request))


def has_left(error: BaseException, operation_id: str) -> bool:
    """All but the failure of a request: Ctrl-C, a cancelled task, a failed `on_output`."""
    is_of_request = isinstance(error, ProvostError) and error.operation_id == operation_id
    # A coroutine that is being closed can await nothing more.
    return not is_of_request and not isinstance(error, GeneratorExit)


@asynccontextmanager
async def submitted(
    connection: Connection, proposal: Mapping[str, Any], input: bool
) -> AsyncIterator[tuple[AsyncOperation, Outcome]]:
    """A caller that leaves before the end of the block cancels the operation."""
    operation = AsyncOperation(connection, proposal.get("operation_id") or new_operation_id())
    try:
        accepted = await _submit(connection, {**proposal, "operation_id": operation.id}, input)
        yield operation, accepted
    except BaseException as error:
        if has_left(error, operation.id):
            with suppress(ProvostError):
                await operation.cancel()
        raise


async def start_operation(
    connection: Connection, proposal: Mapping[str, Any], input: bool
) -> AsyncOperation:
    async with submitted(connection, proposal, input) as (operation, _):
        return operation


async def run_operation(
    connection: Connection,
    proposal: Mapping[str, Any],
    on_output: OnOutput | None,
    wait_for_approval: bool,
) -> Outcome:
    async with submitted(connection, proposal, input=False) as (operation, accepted):
        if accepted.state == "awaiting_approval" and not wait_for_approval:
            return accepted
        # A step in a browser comes to need an approval while it runs.
        is_step = proposal["action"].get("type") == "browser"
        return await outcome_of_accepted(operation, on_output, wait_for_approval or not is_step)


async def outcome_of_accepted(
    operation: AsyncOperation, on_output: OnOutput | None, through_approval: bool = True
) -> Outcome:
    """No error of this says that nothing was done, which would invite a second run."""
    try:
        return await operation._wait(on_output, through_approval)
    except ProvostError as error:
        if error.operation_id == operation.id and is_turned_away(error):
            raise lost_track_of(operation.id, error) from error
        raise
