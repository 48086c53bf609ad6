"""What can go wrong with a request. A denial or a failed command is an `Outcome`, not an error."""

import json
from typing import Any


class ProvostError(Exception):
    """`operation_id` is that of the request, if it had one. Sending it again is safe."""

    operation_id: str | None = None


class UnreachableError(ProvostError):
    """The request was never sent."""


class ReplyLostError(ProvostError):
    """The request may have been carried out."""


class ProblemError(ProvostError):
    """A refusal by the daemon. `problem` is the whole RFC 9457 object."""

    def __init__(self, problem: dict[str, Any], retry_after: float | None = None) -> None:
        super().__init__(problem, retry_after)
        self.problem = problem
        self.status: int = problem["status"]
        self.detail: str = problem["detail"]
        self.rule_id: str | None = problem.get("rule_id")
        self.approval_id: str | None = problem.get("approval_id")
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.detail


class InvalidError(ProblemError):
    """400, or bad input that the SDK has found itself."""


class UnauthenticatedError(ProblemError):
    """401."""


class ForbiddenError(ProblemError):
    """403."""


class ApprovalRequiredError(ForbiddenError):
    """Nothing was done. Ask again once `approval_id` has been approved."""


class NotFoundError(ProblemError):
    """404."""


class ConflictError(ProblemError):
    """409."""


class TooLargeError(ProblemError):
    """413."""


class UnsupportedError(ProblemError):
    """422."""


class OverQuotaError(ProblemError):
    """429."""


class UnavailableError(ProblemError):
    """503."""


_BY_STATUS: dict[int, type[ProblemError]] = {
    400: InvalidError,
    401: UnauthenticatedError,
    403: ForbiddenError,
    404: NotFoundError,
    409: ConflictError,
    413: TooLargeError,
    422: UnsupportedError,
    429: OverQuotaError,
    503: UnavailableError,
}


def invalid(detail: str) -> InvalidError:
    return InvalidError({"status": 400, "detail": detail})


def is_turned_away(error: ProvostError) -> bool:
    """It says nothing about what an earlier request has set going."""
    return isinstance(
        error, UnreachableError | UnauthenticatedError | OverQuotaError | UnavailableError
    )


def lost_track_of(operation_id: str, cause: ProvostError) -> ReplyLostError:
    error = ReplyLostError(f"{operation_id} was accepted, and cannot be followed: {cause}")
    error.operation_id = operation_id
    return error


def problem_error(problem: dict[str, Any], retry_after: int | None = None) -> ProblemError:
    needs_approval = problem["status"] == 403 and problem.get("approval_id")
    kind = ApprovalRequiredError if needs_approval else _BY_STATUS.get(problem["status"])
    return (kind or ProblemError)(problem, retry_after)


def error_of(status: int, body: bytes, retry_after: str) -> ProvostError:
    try:
        problem = json.loads(body)
    except ValueError:
        problem = None
    if not isinstance(problem, dict) or not isinstance(problem.get("detail"), str):
        problem = {"detail": f"the server answered {status}: {body[:200].decode(errors='replace')}"}
        # A proxy cannot tell whether the daemon has acted.
        if status in (502, 503, 504):
            return ReplyLostError(problem["detail"])
    seconds = int(retry_after) if retry_after.isdecimal() else None
    return problem_error(problem | {"status": status}, seconds)
