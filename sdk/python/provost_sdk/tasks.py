"""A task: steps that share an environment, as one Run."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NotRequired, TypedDict, cast

from . import types
from .connection import Connection, Request, path_of
from .errors import ProvostError, is_turned_away, lost_track_of
from .operation import AsyncOperation, has_left
from .proposals import Check, Command, command_proposal, proposal_of

_POLL_SECONDS = 0.2
_IN_FLIGHT = ("awaiting_approval", "authorized", "running", "cancelling")


class Step(TypedDict):
    """It has either a `command` or an `action`."""

    name: str
    command: NotRequired[Command]
    action: NotRequired[types.ExecAction | types.FileAction | types.CallAction]
    timeout_ms: NotRequired[int]
    checks: NotRequired[list[Check]]
    artifacts: NotRequired[list[str]]


class TaskOptions(TypedDict, total=False):
    run_id: str
    labels: dict[str, str]
    resume: bool
    resume_in: str


class FreshTaskOptions(TaskOptions, types.EnvironmentSpec):
    pass


def _spelled_out(step: Mapping[str, Any]) -> dict[str, Any]:
    # The daemon refuses a step with both or neither.
    if "action" in step or "command" not in step:
        return proposal_of(step["action"], step) if "action" in step else dict(step)
    terms = dict(step)
    return proposal_of(command_proposal(terms.pop("command"), {})["action"], terms)


def _step_in_flight(report: types.RunReport) -> str | None:
    return next((s["operation_id"] for s in report["steps"] if s["state"] in _IN_FLIGHT), None)


def _goes_on(report: types.RunReport) -> bool:
    is_parked = report["state"] == "waiting" and _step_in_flight(report) is not None
    return report["state"] == "running" or is_parked


async def report_of(connection: Connection, run_id: str) -> types.RunReport:
    request = Request("GET", path_of("runs", run_id), operation_id=run_id)
    return cast(types.RunReport, await connection.json(request))


async def run_task(
    connection: Connection, steps: Sequence[Step], terms: Mapping[str, Any]
) -> types.RunReport:
    run_id = terms.get("run_id") or f"run_{uuid.uuid4().hex}"
    task = {**terms, "run_id": run_id, "steps": [_spelled_out(step) for step in steps]}
    # A second resume would run a failed step once more.
    key = None if terms.get("resume") else run_id
    try:
        report = await connection.json(Request("POST", "/v1/runs", json=task, operation_id=key))
        return await _await_end(connection, report)
    except ProvostError as error:
        error.operation_id = run_id
        raise
    except BaseException as error:
        if has_left(error, run_id):
            with suppress(ProvostError):
                await _stop(connection, run_id)
        raise


async def _await_end(connection: Connection, report: types.RunReport) -> types.RunReport:
    """A task that was sent again is answered at once, however far it has come."""
    try:
        while _goes_on(report):
            await connection.wire.sleep(_POLL_SECONDS)
            report = await report_of(connection, report["run_id"])
    except ProvostError as error:
        if is_turned_away(error):
            raise lost_track_of(report["run_id"], error) from error
        raise
    return report


async def _stop(connection: Connection, run_id: str) -> None:
    while _goes_on(report := await report_of(connection, run_id)):
        if step := _step_in_flight(report):
            await AsyncOperation(connection, step).cancel()
        else:
            await connection.wire.sleep(_POLL_SECONDS)
