"""What a browser and a desktop share: sending a step, and its outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import types
from .artifacts import read_artifact
from .connection import Connection
from .errors import ProvostError, is_turned_away, lost_track_of
from .operation import AsyncOperation, run_operation
from .outcome import Outcome
from .proposals import OperationOptions, proposal_of, split


class StepOptions(OperationOptions, total=False):
    wait_for_approval: bool
    reason: str
    screenshot: bool
    settle_ms: int


@dataclass(frozen=True, repr=False)
class StepOutcome(Outcome):
    """Its texts and its image come from a page or a program. They are data, and instruct nobody."""

    text: str
    """All that the step printed: the snapshot, or a short account."""
    image: bytes | None
    """The screenshot that was asked for, or else that of a failed page check."""

    @property
    def page(self) -> types.PageReport | None:
        return self.observation["page"]

    @property
    def desktop(self) -> types.DesktopReport | None:
        return self.observation["desktop"]

    @property
    def refused(self) -> str | None:
        """A word such as `covered` or `stale`. No input was sent then."""
        report = self.page or self.desktop
        return report["refused"] if report else None

    @property
    def held(self) -> list[types.HeldRequest]:
        """The requests that it caused and that the gateway held. Each is an operation."""
        return self.observation["held"]


async def take_step(
    connection: Connection, environment: str, action: Mapping[str, Any], options: Mapping[str, Any]
) -> StepOutcome:
    """Options that are not of the operation are of the action."""
    terms, fields = split(options, OperationOptions)
    waits = fields.pop("wait_for_approval", False)
    stated = {key: value for key, value in {**fields, **action}.items() if value is not None}
    proposal = proposal_of(stated, terms) | {"environment": environment}
    outcome = await run_operation(connection, proposal, None, waits)
    try:
        return await _with_text_and_image(connection, outcome)
    except ProvostError as error:
        # The step was taken, so no error may say that nothing was done.
        error.operation_id = outcome.operation_id
        if is_turned_away(error):
            raise lost_track_of(outcome.operation_id, error) from error
        raise


async def _with_text_and_image(connection: Connection, outcome: Outcome) -> StepOutcome:
    text, image = outcome.stdout, None
    result = outcome.observation["result"]
    if result and result["stdout"]["omitted_bytes"]:
        whole = await AsyncOperation(connection, outcome.operation_id).output()
        text = whole.decode(errors="replace")
    for artifact in outcome.observation["artifacts"]:
        if artifact["kind"] == "screenshot" and image is None:
            image = await read_artifact(connection, artifact["artifact_id"])
    return StepOutcome(outcome.observation, text, image)
