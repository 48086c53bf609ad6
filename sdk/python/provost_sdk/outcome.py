"""What came of an operation."""

from dataclasses import dataclass

from .types import Observation, OperationState, Verdict


@dataclass(frozen=True, repr=False)
class Outcome:
    """An observation, with short ways to its most used fields."""

    observation: Observation

    def __repr__(self) -> str:
        return f"<Outcome {self.operation_id} {self.state}, {self.verdict}: {self.summary}>"

    @property
    def operation_id(self) -> str:
        return self.observation["operation_id"]

    @property
    def state(self) -> OperationState:
        return self.observation["state"]

    @property
    def verdict(self) -> Verdict:
        return self.observation["verdict"]

    @property
    def summary(self) -> str:
        return self.observation["summary"]

    @property
    def exit_code(self) -> int | None:
        result = self.observation["result"]
        return result["exit_code"] if result else None

    @property
    def stdout(self) -> str:
        """Of long output, the head, the error lines and the tail. `Operation.output` has all."""
        result = self.observation["result"]
        return result["stdout"]["text"] if result else ""

    @property
    def stderr(self) -> str:
        """As `stdout`."""
        result = self.observation["result"]
        return result["stderr"]["text"] if result else ""

    @property
    def ok(self) -> bool:
        """It is verified, or it had no checks and ended well."""
        if self.state != "completed" or self.verdict != "unverified":
            return self.state == "completed" and self.verdict == "verified"
        result = self.observation["result"]
        ended_well = not result or (result["reason"] == "exited" and not result["exit_code"])
        return ended_well and self.observation["applied"] is not False
