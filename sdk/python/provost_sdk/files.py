"""The file actions that stream. Each is an operation, so that a cut loses nothing."""

import base64
import hashlib
import json
import os
import tempfile
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from . import types
from .address import StrPath
from .connection import Connection, Request, Retries, path_of
from .errors import ConflictError, ProvostError, ReplyLostError, problem_error
from .operation import (
    LARGEST_BODY,
    AsyncOperation,
    outcome_of_accepted,
    start_operation,
    submitted,
)
from .outcome import Outcome

_STATUS_BY_EXIT_CODE: dict[int | None, int] = {2: 404, 3: 409, 4: 403}


class FileDetails(types.FileEntry):
    owner: str
    group: str
    target_type: types.FileType | None
    attributes: dict[str, str]


def file_action(**fields: object) -> dict[str, Any]:
    """A name that is not UTF-8, as `os.fsdecode` gives it, goes into the twin field."""
    action = {"type": "file"} | {key: value for key, value in fields.items() if value is not None}
    for key in ("path", "destination"):
        name = action.get(key)
        if isinstance(name, str) and any("\udc80" <= letter <= "\udcff" for letter in name):
            del action[key]
            action[f"{key}_base64"] = base64.b64encode(os.fsencode(name)).decode()
    return action


@contextmanager
def replacing(path: StrPath) -> Iterator[IO[bytes]]:
    """A local file that gets its name only if the block ends well."""
    with tempfile.TemporaryDirectory(prefix=".provost-", dir=Path(path).parent) as scratch:
        partial = Path(scratch, "partial")
        with partial.open("wb") as file:
            yield file
        partial.replace(path)


def _failure(outcome: Outcome, status: int, detail: str) -> ProvostError:
    rule_id = outcome.observation["rule_id"]
    error = problem_error({"status": status, "detail": detail, "rule_id": rule_id})
    error.operation_id = outcome.operation_id
    return error


def _require_success(outcome: Outcome) -> None:
    """Raises what the route /files would."""
    if outcome.ok:
        return
    if outcome.observation["result"]:
        status = _STATUS_BY_EXIT_CODE.get(outcome.exit_code, 400)
    elif outcome.state == "denied":
        status = 403
    else:
        status = 503 if outcome.observation["retryable"] else 409
    said = outcome.stderr.strip().removeprefix("provost: ")
    raise _failure(outcome, status, said or outcome.summary)


async def _receive(connection: Connection, operation_id: str, file: IO[bytes]) -> int:
    """The raw log, which is several times as fast as events. Returns its size."""
    path, size = path_of("operations", operation_id, "/logs/stdout"), 0
    request = Request("GET", path, operation_id=operation_id)
    retries = Retries(connection, request)
    while True:
        request.query = {"follow": True, "offset": size}
        try:
            async with aclosing(connection.try_once(request)) as blocks:
                async for block in blocks:
                    file.write(block)
                    size += len(block)
                    retries.note_progress()
            return size
        except ProvostError as error:
            await retries.pause_or_raise(error)


async def download(connection: Connection, proposal: Mapping[str, Any], file: IO[bytes]) -> None:
    async with submitted(connection, proposal, input=False) as (operation, _):
        size = await _receive(connection, operation.id, file)
        outcome = await operation.wait()
    _require_success(outcome)
    result = outcome.observation["result"]
    if not result or result["stdout"]["bytes"] != size:
        raise ReplyLostError(f"only {size} bytes of the file have arrived")
    if any(artifact["scan_status"] == "redacted" for artifact in outcome.observation["artifacts"]):
        raise _failure(outcome, 409, "the file holds a secret's value, which a copy would mask")


async def upload(connection: Connection, proposal: Mapping[str, Any], file: IO[bytes]) -> None:
    """From the file's position. The daemon takes all that was hashed here, or nothing."""
    start = file.tell()
    whole = await connection.wire.offload(lambda: _measure(file))
    proposal = {**proposal, "action": proposal["action"] | whole}
    retries = Retries(connection, Request("POST", "/input", is_idempotent=True))
    while True:
        file.seek(start)
        operation = await start_operation(connection, proposal, input=True)
        try:
            await _send(connection, operation, file)
        except ReplyLostError as error:
            # A part cannot be sent twice. A write that was seen to stop can start anew.
            if (await operation.cancel()).ok:
                return
            await retries.pause_or_raise(error)
        except BaseException:
            with suppress(ProvostError):
                await operation.cancel()
            raise
        else:
            _require_success(await outcome_of_accepted(operation, None))
            return


def _measure(file: IO[bytes]) -> dict[str, object]:
    digest, size = hashlib.sha256(), 0
    while block := file.read(LARGEST_BODY):
        digest.update(block)
        size += len(block)
    return {"content_hash": f"sha256:{digest.hexdigest()}", "size": size}


async def _send(connection: Connection, operation: AsyncOperation, file: IO[bytes]) -> None:
    # If it has ended early, its outcome says why.
    with suppress(ConflictError):
        while block := await connection.wire.offload(lambda: file.read(LARGEST_BODY)):
            await operation.send_input(block)
        await operation.send_input(end=True)


async def watch(
    connection: Connection, proposal: Mapping[str, Any]
) -> AsyncGenerator[types.FileEvent, None]:
    operation = await start_operation(connection, proposal, input=False)
    unfinished = b""
    try:
        async with aclosing(operation.stream()) as outputs:
            async for output in outputs:
                if output.stream == "stdout":
                    *lines, unfinished = (unfinished + output.data).split(b"\n")
                    for line in lines:
                        yield json.loads(line)
    except BaseException:
        with suppress(ProvostError):
            await operation.cancel()
        raise
    outcome = await operation.observe()
    result = outcome.observation["result"]
    if not result or result["reason"] != "timeout":
        _require_success(outcome)
