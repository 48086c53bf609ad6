"""A living environment."""

import io
import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, Self, Unpack, cast

from . import files, tasks, types
from .address import StrPath
from .browser import AsyncBrowser
from .connection import Connection, Request, path_of
from .desktop import AsyncDesktop
from .errors import ConflictError, ProblemError
from .operation import LARGEST_BODY, AsyncOperation, run_operation, start_operation
from .outcome import Outcome
from .proposals import (
    Command,
    ExecOptions,
    OnOutput,
    OperationOptions,
    command_proposal,
    new_operation_id,
    proposal_of,
)


class AsyncEnvironment:
    """Leaving its `with` block destroys it. `record` is from the last call that changed it."""

    def __init__(self, connection: Connection, record: types.EnvironmentRecord) -> None:
        self._connection = connection
        self.id = record["environment_id"]
        self.record = record
        self.browser = AsyncBrowser(connection, self.id)
        self.desktop = AsyncDesktop(connection, self.id)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.destroy()

    async def exec(
        self,
        command: Command,
        *,
        on_output: OnOutput | None = None,
        wait_for_approval: bool = False,
        **options: Unpack[ExecOptions],
    ) -> Outcome:
        """Runs a command to its end."""
        proposal = self._here(command_proposal(command, options))
        return await run_operation(self._connection, proposal, on_output, wait_for_approval)

    async def start(
        self, command: Command, *, input: bool = False, **options: Unpack[ExecOptions]
    ) -> AsyncOperation:
        """Leaves a command running. With `input`, it can be sent some."""
        proposal = self._here(command_proposal(command, options))
        return await start_operation(self._connection, proposal, input)

    async def verify(
        self, *, wait_for_approval: bool = False, **options: Unpack[OperationOptions]
    ) -> Outcome:
        """Saves all that has changed as a patch, and judges that by `checks`."""
        proposal = self._here(proposal_of({"type": "verify"}, options))
        return await run_operation(self._connection, proposal, None, wait_for_approval)

    async def run_task(
        self, steps: Sequence[tasks.Step], **options: Unpack[tasks.TaskOptions]
    ) -> types.RunReport:
        """Runs the steps in turn, until one does not succeed."""
        return await tasks.run_task(self._connection, steps, self._here(options))

    async def read_file(self, path: str, *, offset: int = 0, size: int | None = None) -> bytes:
        """With secrets masked."""
        query = {"path": path, "offset": offset, "size": size}
        return await self._connection.read(Request("GET", self._path("/files"), query))

    async def write_file(self, path: str, content: str | bytes, *, mode: int | None = None) -> None:
        """Replaces the file at once or not at all, and makes missing folders."""
        data = content.encode() if isinstance(content, str) else content
        if len(data) > LARGEST_BODY:
            await self.upload_file(io.BytesIO(data), path, mode=mode)
            return
        key = new_operation_id()
        query = {"path": path, "mode": _octal(mode), "operation_id": key}
        request = Request("PUT", self._path("/files"), query, content=data, operation_id=key)
        await self._connection.read(request)

    async def upload_file(
        self, source: StrPath | IO[bytes], path: str, *, mode: int | None = None
    ) -> None:
        """As `write_file`, streamed from a local file, whose mode it gets, or a seekable one."""
        if isinstance(source, str | os.PathLike):
            with open(source, "rb") as file:
                own_mode = os.fstat(file.fileno()).st_mode & 0o777
                await self.upload_file(file, path, mode=own_mode if mode is None else mode)
            return
        action = files.file_action(verb="write", path=path, mode=_octal(mode))
        await files.upload(self._connection, self._here({"action": action}), source)

    async def download_file(self, path: str, destination: StrPath | IO[bytes]) -> None:
        """Streams its exact bytes. A local file gets its name only when it is whole."""
        if isinstance(destination, str | os.PathLike):
            with files.replacing(destination) as file:
                await self.download_file(path, file)
            return
        action = files.file_action(verb="read", path=path)
        await files.download(self._connection, self._here({"action": action}), destination)

    async def edit_file(self, path: str, old: str, new: str, *, all: bool = False) -> None:
        """Replaces a text that is there exactly once, or with `all` everywhere."""
        await self._act(verb="edit", path=path, old_text=old, new_text=new, all=all)

    async def list_files(
        self, path: str = ".", *, recursive: bool = False
    ) -> list[types.FileEntry]:
        found = await self._look(verb="list", path=path, recursive=recursive)
        return cast(list[types.FileEntry], found)

    async def stat(self, path: str) -> files.FileDetails:
        """Of a symlink itself."""
        return cast(files.FileDetails, await self._look(verb="stat", path=path))

    async def make_folder(self, path: str) -> None:
        """And those on the way to it. A folder that is there already is no error."""
        try:
            await self._act(verb="mkdir", path=path)
        except ConflictError:
            with suppress(ProblemError):
                found = await self.stat(path)
                if "folder" in (found["type"], found["target_type"]):
                    return
            raise

    def watch(
        self, path: str = ".", *, recursive: bool = False, timeout_ms: int | None = None
    ) -> AsyncGenerator[types.FileEvent, None]:
        """First `watching`, and then each change, until it is closed or times out."""
        action = files.file_action(verb="watch", path=path, recursive=recursive)
        proposal = self._here({"action": action, "timeout_ms": timeout_ms})
        return files.watch(self._connection, proposal)

    async def move_file(self, path: str, destination: str) -> None:
        await self._act(verb="move", path=path, destination=destination)

    async def remove_file(self, path: str, *, recursive: bool = False) -> None:
        await self._act(verb="remove", path=path, recursive=recursive)

    async def refresh(self) -> types.EnvironmentRecord:
        return await self._change(Request("GET", self._path()))

    async def update(self, **changes: Unpack[types.EnvironmentUpdate]) -> types.EnvironmentRecord:
        return await self._change(Request("PATCH", self._path(), json=changes))

    async def heartbeat(self) -> types.EnvironmentRecord:
        """Starts its idle lifetime anew."""
        return await self._change(Request("POST", self._path("/heartbeat"), is_idempotent=True))

    async def pause(self) -> types.EnvironmentRecord:
        return await self._change(Request("POST", self._path("/pause")))

    async def resume(self, *, accept_changes: bool = False) -> types.EnvironmentRecord:
        body = {"accept_changes": accept_changes}
        return await self._change(Request("POST", self._path("/resume"), json=body))

    async def snapshot(self) -> types.SnapshotRecord:
        record = await self._connection.json(Request("POST", self._path("/snapshot")))
        return cast(types.SnapshotRecord, record)

    async def fork(self, **terms: Unpack[types.ForkRequest]) -> "AsyncEnvironment":
        record = await self._connection.json(Request("POST", self._path("/fork"), json=terms))
        return AsyncEnvironment(self._connection, record)

    async def destroy(self, *, discard: bool = False) -> types.EnvironmentRecord:
        """Saves its patch first, unless told to `discard` it. Can be repeated."""
        request = Request("DELETE", self._path(), {"discard": discard}, is_idempotent=True)
        return await self._change(request)

    def _path(self, below: str = "") -> str:
        return path_of("environments", self.id, below)

    def _here(self, proposal: Mapping[str, Any]) -> dict[str, Any]:
        return {**proposal, "environment": self.id}

    async def _change(self, request: Request) -> types.EnvironmentRecord:
        self.record = cast(types.EnvironmentRecord, await self._connection.json(request))
        return self.record

    async def _act(self, **fields: object) -> None:
        key = new_operation_id()
        action = files.file_action(**fields)
        await self._connection.read(
            Request("POST", self._path("/files"), {"operation_id": key}, action, operation_id=key)
        )

    async def _look(self, **fields: object) -> Any:
        action = files.file_action(**fields)
        request = Request("POST", self._path("/files"), json=action, is_idempotent=True)
        return await self._connection.json(request)


def _octal(mode: int | None) -> str | None:
    return None if mode is None else f"{mode:03o}"
