"""For the OpenAI Agents SDK: a client for its sandbox agents, and a shell tool."""

import io
import math
import tempfile
import uuid
from pathlib import Path
from typing import Literal, Unpack

from agents import ShellCallOutcome, ShellCommandOutput, ShellCommandRequest, ShellResult, ShellTool
from agents.sandbox import errors
from agents.sandbox.manifest import Manifest
from agents.sandbox.session.base_sandbox_session import BaseSandboxSession
from agents.sandbox.session.sandbox_client import BaseSandboxClient
from agents.sandbox.session.sandbox_session import SandboxSession
from agents.sandbox.session.sandbox_session_state import SandboxSessionState
from agents.sandbox.session.tar_workspace import shell_tar_exclude_args
from agents.sandbox.snapshot import SnapshotBase, SnapshotSpec, resolve_snapshot
from agents.sandbox.types import ExecResult, ExposedPortEndpoint, User
from agents.sandbox.util.tar_utils import validate_tar_bytes

from .. import AsyncEnvironment, AsyncProvost, NotFoundError, Outcome, Output, ProvostError
from ..errors import invalid
from ..proposals import OnOutput
from ..types import EnvironmentRequest
from .reporting import Capture, exit_code_of, remarks_on, stderr_of, timed_out

_ROOT = "/workspace"
_RESUMABLE = ("started", "ready", "paused", "stopped")


def shell_tool(environment: AsyncEnvironment) -> ShellTool:
    """The Responses API's shell tool, with its commands in this environment."""

    async def execute(request: ShellCommandRequest) -> ShellResult:
        action = request.data.action
        outputs = []
        for command in action.commands:
            outcome = await environment.exec(
                command, timeout_ms=action.timeout_ms or None, wait_for_approval=True
            )
            ending = ShellCallOutcome("exit", exit_code_of(outcome))
            ending = ShellCallOutcome("timeout") if timed_out(outcome) else ending
            outputs.append(ShellCommandOutput(outcome.stdout, stderr_of(outcome), ending, command))
        return ShellResult(outputs, action.max_output_length)

    return ShellTool(executor=execute)


class ProvostSessionState(SandboxSessionState):
    """Holds no grants: a replacement gets those of the client that resumes it."""

    type: Literal["provost"] = "provost"
    environment_id: str


class ProvostSession(BaseSandboxSession):
    def __init__(self, environment: AsyncEnvironment, state: ProvostSessionState) -> None:
        self.environment = environment
        self.state = state

    async def running(self) -> bool:
        return (await self.environment.refresh())["state"] in ("started", "ready", "stopped")

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        _refuse_user(user)
        inside = await self._validate_path_access(path)
        content = io.BytesIO()
        try:
            # The framework edits by writing back what it has read, so that must not be masked.
            await self.environment.download_file(inside.as_posix(), content)
        except NotFoundError as error:
            raise errors.WorkspaceReadNotFoundError(path=path, cause=error) from error
        except ProvostError as error:
            context = {"reason": str(error)}
            raise errors.WorkspaceArchiveReadError(path=path, context=context) from error
        content.seek(0)
        return content

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        _refuse_user(user)
        inside = await self._validate_path_access(path, for_write=True)
        try:
            await self.environment.write_file(inside.as_posix(), data.read())
        except ProvostError as error:
            raise errors.WorkspaceArchiveWriteError(path=path, message=str(error)) from error

    async def persist_workspace(self) -> io.IOBase:
        excludes = " ".join(shell_tar_exclude_args(self._persist_workspace_skip_relpaths()))
        archive = tempfile.TemporaryFile()  # noqa: SIM115 (the framework closes it)

        def keep(output: Output) -> None:
            if output.stream == "stdout":
                archive.write(output.data)

        outcome = await self._run(["sh", "-c", f"tar {excludes} -cf - ."], None, keep)
        # Masking a secret in the output shifts the archive's entries.
        is_masked = any(a["scan_status"] == "redacted" for a in outcome.observation["artifacts"])
        if not outcome.ok or is_masked:
            archive.close()
            reason = "a file holds a secret's value" if is_masked else stderr_of(outcome)
            raise errors.WorkspaceArchiveReadError(path=Path(_ROOT), context={"reason": reason})
        archive.seek(0)
        return archive

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        archive = data.read()
        validate_tar_bytes(archive)
        name = f"/tmp/{uuid.uuid4().hex}.tar"
        await self.environment.write_file(name, archive)
        outcome = await self._run(["sh", "-c", 'tar -xf "$0" && rm "$0"', name], None, None)
        if not outcome.ok:
            raise errors.WorkspaceArchiveWriteError(path=Path(_ROOT), message=stderr_of(outcome))

    def _prepare_exec_command(
        self, *command: str | Path, shell: bool | list[str], user: str | User | None
    ) -> list[str]:
        _refuse_user(user)
        return super()._prepare_exec_command(*command, shell=shell, user=None)

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None
    ) -> ExecResult:
        # More than the observation has: the framework parses some, and shortens the rest itself.
        capture = Capture()
        try:
            outcome = await self._run([str(word) for word in command], timeout, capture)
        except ProvostError as error:
            raise errors.ExecTransportError(command=command, message=str(error)) from error
        if timed_out(outcome):
            raise errors.ExecTimeoutError(command=command, timeout_s=timeout)
        stdout = capture.bytes_of("stdout")
        stderr = capture.bytes_of("stderr") + remarks_on(outcome).encode()
        return ExecResult(stdout=stdout, stderr=stderr, exit_code=exit_code_of(outcome))

    async def _resolve_exposed_port(self, port: int) -> ExposedPortEndpoint:
        for published in (await self.environment.refresh())["ports"]:
            if published["port"] == port:
                return ExposedPortEndpoint("127.0.0.1", published["host_port"])
        return await super()._resolve_exposed_port(port)

    async def _shutdown_backend(self) -> None:
        await self.environment.destroy()

    async def _run(
        self, argv: list[str], timeout: float | None, on_output: OnOutput | None
    ) -> Outcome:
        return await self.environment.exec(
            argv,
            cwd=_ROOT,
            env=await self.state.manifest.environment.resolve(),
            timeout_ms=None if timeout is None else max(math.ceil(timeout * 1000), 1),
            on_output=on_output,
            wait_for_approval=True,
        )


class ProvostSandboxClient(BaseSandboxClient[None]):
    """Each session is a living environment, made with these options of `create_environment`."""

    backend_id = "provost"
    supports_default_options = True

    def __init__(
        self, provost: AsyncProvost | None = None, **options: Unpack[EnvironmentRequest]
    ) -> None:
        self._provost = provost or AsyncProvost()
        self._options = options

    async def create(
        self,
        *,
        snapshot: SnapshotSpec | SnapshotBase | None = None,
        manifest: Manifest | None = None,
        options: None = None,
    ) -> SandboxSession:
        if options is not None:
            raise invalid("give the environment's options to ProvostSandboxClient itself")
        manifest = _checked(manifest or Manifest())
        session_id = uuid.uuid4()
        saved = resolve_snapshot(snapshot, str(session_id))
        environment = await self._provost.create_environment(**self._options)
        state = ProvostSessionState(
            session_id=session_id,
            snapshot=saved,
            manifest=manifest,
            environment_id=environment.id,
            exposed_ports=tuple(published["port"] for published in environment.record["ports"]),
        )
        return self._wrap_session(ProvostSession(environment, state))

    async def resume(self, state: SandboxSessionState) -> SandboxSession:
        if not isinstance(state, ProvostSessionState):
            raise TypeError(f"cannot resume a session of `{state.type}`")
        state.assert_path_grants_rebound()
        _checked(state.manifest)
        kept = await self._find(state.environment_id)
        environment = kept or await self._provost.create_environment(**self._options)
        if environment.record["state"] == "paused":
            await environment.resume()
        state.environment_id = environment.id
        state.workspace_root_ready = state.workspace_root_ready and kept is not None
        session = ProvostSession(environment, state)
        session._set_start_state_preserved(kept is not None)
        return self._wrap_session(session)

    async def delete(self, session: SandboxSession) -> SandboxSession:
        if not isinstance(session.state, ProvostSessionState):
            raise TypeError(f"cannot delete a session of `{session.state.type}`")
        await (await self._provost.environment(session.state.environment_id)).destroy()
        return session

    def deserialize_session_state(self, payload: dict[str, object]) -> SandboxSessionState:
        return self._deserialize_session_state_payload(payload, ProvostSessionState)

    async def _find(self, environment_id: str) -> AsyncEnvironment | None:
        try:
            environment = await self._provost.environment(environment_id)
        except NotFoundError:
            return None
        return environment if environment.record["state"] in _RESUMABLE else None


def _refuse_user(user: str | User | None) -> None:
    if user is not None:
        raise invalid("a session has one user; choose it with ProvostSandboxClient(user=...)")


def _checked(manifest: Manifest) -> Manifest:
    if manifest.root != _ROOT:
        raise invalid(f"the manifest's root must be {_ROOT}")
    has_host_paths = any(grant.host_path for grant in manifest.extra_path_grants)
    if manifest.users or manifest.groups or manifest.mount_targets() or has_host_paths:
        raise invalid(
            "a manifest can have no users, groups, mounts or host paths; "
            "ProvostSandboxClient takes `user`, `mounts` and `volumes`"
        )
    return manifest
