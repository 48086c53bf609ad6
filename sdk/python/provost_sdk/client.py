"""The client."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self, Unpack, cast

from . import tasks, types
from .address import Address, StrPath
from .artifacts import download_artifact, read_artifact
from .connection import Connection, Request, label_filter, path_of
from .environment import AsyncEnvironment
from .errors import invalid
from .files import replacing
from .operation import AsyncOperation, has_left, run_operation, start_operation
from .outcome import Outcome
from .proposals import (
    Command,
    CommandOptions,
    OnOutput,
    OperationOptions,
    RunOptions,
    command_proposal,
    new_operation_id,
    proposal_of,
    split,
)
from .wire import AsyncWire, Wire
from .workspace import prepare_spec

DEFAULT_RETRIES = 6


class AsyncProvost:
    """The arguments default to PROVOST_URL, PROVOST_TOKEN, PROVOST_CA_FILE and PROVOST_HOME.

    Without a URL it uses the daemon of that home, and starts it if need be.
    """

    _make_wire: Callable[[Address], Wire] = AsyncWire

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: StrPath | None = None,
        home: StrPath | None = None,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        address = Address.find(url, token, ca_file, home)
        self._connection = Connection(address, self._make_wire(address), retries)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes its connections. Environments and operations go on."""
        await self._connection.wire.close()

    # Operations.

    async def run(
        self,
        command: Command,
        *,
        on_output: OnOutput | None = None,
        wait_for_approval: bool = False,
        **options: Unpack[RunOptions],
    ) -> Outcome:
        """Runs a command in a fresh environment: run, verify, save, destroy."""
        proposal = await self._in_fresh_environment(command, options)
        return await run_operation(self._connection, proposal, on_output, wait_for_approval)

    async def start(
        self, command: Command, *, input: bool = False, **options: Unpack[RunOptions]
    ) -> AsyncOperation:
        """As `run`, but leaves it running. With `input`, it can be sent some."""
        proposal = await self._in_fresh_environment(command, options)
        return await start_operation(self._connection, proposal, input)

    async def submit(
        self,
        proposal: types.Proposal,
        *,
        on_output: OnOutput | None = None,
        wait_for_approval: bool = False,
    ) -> Outcome:
        """Sends any proposal as it is written, with an `operation_id` if it has none."""
        return await run_operation(self._connection, proposal, on_output, wait_for_approval)

    async def call(
        self,
        capability: str,
        arguments: Mapping[str, object] | None = None,
        *,
        wait_for_approval: bool = False,
        **options: Unpack[OperationOptions],
    ) -> Outcome:
        """Calls a declared business action."""
        action = {"type": "call", "capability": capability, "arguments": dict(arguments or {})}
        proposal = proposal_of(action, options)
        return await run_operation(self._connection, proposal, None, wait_for_approval)

    async def run_task(
        self, steps: Sequence[tasks.Step], **options: Unpack[tasks.FreshTaskOptions]
    ) -> types.RunReport:
        """Runs the steps in turn in one fresh environment, until one does not succeed."""
        terms, spec = split(options, tasks.TaskOptions)
        terms["environment"] = await prepare_spec(self._connection, spec)
        return await tasks.run_task(self._connection, steps, terms)

    async def report(self, run_id: str) -> types.RunReport:
        """How far a task has come."""
        return await tasks.report_of(self._connection, run_id)

    async def capabilities(self) -> list[types.CapabilityOutline]:
        return cast(list[types.CapabilityOutline], await self._connection.get("/v1/capabilities"))

    def operation(self, operation_id: str) -> AsyncOperation:
        """A handle, for which nothing is sent."""
        return AsyncOperation(self._connection, operation_id)

    async def operations(
        self,
        *,
        run_id: str | None = None,
        environment: str | None = None,
        state: str | None = None,
        labels: Mapping[str, str] | None = None,
        before: str | None = None,
        limit: int = 100,
    ) -> list[types.OperationSummary]:
        """Newest first. `before` is the id that the previous page ended with."""
        query = {"run_id": run_id, "environment": environment, "state": state, "before": before}
        found = await self._connection.get(
            "/v1/operations", **query, **label_filter(labels), limit=limit
        )
        return cast(list[types.OperationSummary], found)

    # Living environments.

    async def create_environment(
        self, **options: Unpack[types.EnvironmentRequest]
    ) -> AsyncEnvironment:
        """Returns once it is ready."""
        body = await prepare_spec(self._connection, options)
        key = body["operation_id"] = body.get("operation_id") or new_operation_id()
        request = Request("POST", "/v1/environments", json=body, operation_id=key)
        try:
            return AsyncEnvironment(self._connection, await self._connection.json(request))
        except BaseException as error:
            # Under the caller's own id, it may be one that is in use.
            if has_left(error, key) and not options.get("operation_id"):
                with suppress(Exception):
                    await self._abandon(request)
            raise

    async def environment(self, id_or_name: str) -> AsyncEnvironment:
        record = await self._connection.get(path_of("environments", id_or_name))
        return AsyncEnvironment(self._connection, record)

    async def environments(
        self, *, state: str | None = None, labels: Mapping[str, str] | None = None, limit: int = 100
    ) -> list[types.EnvironmentRecord]:
        """The living ones. With no `state`, those that are not gone."""
        found = await self._connection.get(
            "/v1/environments", living=True, state=state, limit=limit, **label_filter(labels)
        )
        return cast(list[types.EnvironmentRecord], found)

    async def snapshots(
        self, *, environment: str | None = None, limit: int = 100
    ) -> list[types.SnapshotRecord]:
        found = await self._connection.get("/v1/snapshots", environment=environment, limit=limit)
        return cast(list[types.SnapshotRecord], found)

    async def remove_snapshot(self, snapshot_id: str) -> None:
        await self._connection.read(Request("DELETE", path_of("snapshots", snapshot_id)))

    # Browser profiles. `profile` is a name or an id.

    async def create_profile(self, **options: Unpack[types.ProfileRequest]) -> types.ProfileRecord:
        """An empty one of the caller's user, for the option `profile` of an environment."""
        request = Request("POST", "/v1/profiles", json=options)
        return cast(types.ProfileRecord, await self._connection.json(request))

    async def profiles(self, *, user: str | None = None) -> list[types.ProfileRecord]:
        found = await self._connection.get("/v1/profiles", user=user)
        return cast(list[types.ProfileRecord], found)

    async def profile(self, profile: str) -> types.ProfileRecord:
        return cast(types.ProfileRecord, await self._connection.get(path_of("profiles", profile)))

    async def revoke_profile(self, profile: str) -> types.ProfileRecord:
        """Erases it, and returns once the environments that had it are stopped."""
        request = Request("DELETE", path_of("profiles", profile))
        return cast(types.ProfileRecord, await self._connection.json(request))

    async def export_profile(self, profile: str, passphrase: str) -> types.ProfileExport:
        """As JSON, it is the file that `provost profile import` takes."""
        path = path_of("profiles", profile, "/export")
        request = Request("POST", path, json={"passphrase": passphrase}, is_idempotent=True)
        return cast(types.ProfileExport, await self._connection.json(request))

    async def import_profile(
        self, file: types.ProfileExport, passphrase: str, *, replace: bool = False
    ) -> types.ProfileRecord:
        body = {"file": file, "passphrase": passphrase, "replace": replace}
        request = Request("POST", "/v1/profiles/import", json=body)
        return cast(types.ProfileRecord, await self._connection.json(request))

    # Approvals.

    async def approvals(
        self, *, state: str | None = "pending", before: str | None = None, limit: int = 100
    ) -> list[types.Approval]:
        found = await self._connection.get("/v1/approvals", state=state, before=before, limit=limit)
        return cast(list[types.Approval], found)

    async def approve(self, approval_id: str, comment: str = "") -> types.Approval:
        return await self._vote(approval_id, "/approve", comment)

    async def deny(self, approval_id: str, comment: str = "") -> types.Approval:
        return await self._vote(approval_id, "/deny", comment)

    # Artifacts.

    async def read_artifact(self, artifact_id: str) -> bytes:
        """Its bytes, checked against its hash."""
        return await read_artifact(self._connection, artifact_id)

    async def save_artifact(self, artifact_id: str, path: StrPath) -> None:
        """As `read_artifact`, into a file that gets its name only when it is whole."""
        with replacing(path) as file:
            await download_artifact(self._connection, artifact_id, file)

    async def request(
        self, method: str, path: str, body: object = None, *, is_idempotent: bool = False
    ) -> Any:
        """Any other route that answers with JSON. `path` may have a query."""
        if not path.startswith("/"):
            raise invalid(f"the path must start with /, as in /v1/doctor, and is `{path}`")
        request = Request(method.upper(), path, json=body, is_idempotent=is_idempotent)
        return await self._connection.json(request)

    async def _in_fresh_environment(
        self, command: Command, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        terms, spec = split(options, CommandOptions)
        proposal = command_proposal(command, terms)
        return proposal | {"environment": await prepare_spec(self._connection, spec)}

    async def _abandon(self, creation: Request) -> None:
        """Sent again, the request names its environment, whichever of the two arrives first."""
        creation.query = {"detach": True}
        record = json.loads(await self._connection.read_once(creation))
        await AsyncEnvironment(self._connection, record).destroy()

    async def _vote(self, approval_id: str, verb: str, comment: str) -> types.Approval:
        path = path_of("approvals", approval_id, verb)
        request = Request("POST", path, json={"comment": comment}, is_idempotent=True)
        return cast(types.Approval, await self._connection.json(request))
