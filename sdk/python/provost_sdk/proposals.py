"""The keyword arguments of the clients, and the proposals that they stand for."""

import base64
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from . import types
from .events import Output

Command = str | Sequence[str | os.PathLike[str]]
"""A script for `sh -c`, or the arguments of a program."""

Check = str | types.Check
"""A string is the command of a command check."""

OnOutput = Callable[[Output], object]


class OperationOptions(TypedDict, total=False):
    operation_id: str
    run_id: str
    timeout_ms: int | None
    checks: list[Check]
    artifacts: list[str]
    labels: dict[str, str]


class CommandOptions(OperationOptions, total=False):
    stdin: str | bytes
    terminal: types.TerminalSize


class RunOptions(CommandOptions, types.EnvironmentSpec):
    pass


class ExecOptions(CommandOptions, total=False):
    env: dict[str, str]
    cwd: str
    user: str
    limits: types.ResourceBudget


def new_operation_id() -> str:
    return f"op_{uuid.uuid4().hex}"


def split(options: Mapping[str, Any], kind: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that the TypedDict `kind` has, and the rest. The daemon refuses unknown ones."""
    own = {key: value for key, value in options.items() if key in kind.__annotations__}
    return own, {key: value for key, value in options.items() if key not in own}


def proposal_of(action: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    proposal = {**options, "action": action}
    if isinstance(checks := options.get("checks"), list | tuple):
        proposal["checks"] = [
            {"type": "command", "command": check} if isinstance(check, str) else check
            for check in checks
        ]
    return proposal


def command_proposal(command: Command, options: Mapping[str, Any]) -> dict[str, Any]:
    """Options that are not of the operation are of the action."""
    terms, action = split(options, OperationOptions)
    if isinstance(action.get("stdin"), bytes):
        action["stdin_base64"] = base64.b64encode(action.pop("stdin")).decode()
    argv = ["sh", "-c", command] if isinstance(command, str) else [os.fspath(w) for w in command]
    return proposal_of({**action, "type": "exec", "argv": argv}, terms)
