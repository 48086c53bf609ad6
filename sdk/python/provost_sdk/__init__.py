"""A client of Provost. `provost_sdk.types` has the API's objects, which are plain dictionaries."""

from .blocking import Browser, Desktop, Environment, Operation, Provost
from .browser import AsyncBrowser
from .client import AsyncProvost
from .desktop import AsyncDesktop
from .environment import AsyncEnvironment
from .errors import (
    ApprovalRequiredError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    OverQuotaError,
    ProblemError,
    ProvostError,
    ReplyLostError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
    UnreachableError,
    UnsupportedError,
)
from .events import Output
from .files import FileDetails
from .operation import AsyncOperation
from .outcome import Outcome
from .steps import StepOutcome
from .tasks import Step

__all__ = [
    "ApprovalRequiredError",
    "AsyncBrowser",
    "AsyncDesktop",
    "AsyncEnvironment",
    "AsyncOperation",
    "AsyncProvost",
    "Browser",
    "ConflictError",
    "Desktop",
    "Environment",
    "FileDetails",
    "ForbiddenError",
    "InvalidError",
    "NotFoundError",
    "Operation",
    "Outcome",
    "Output",
    "OverQuotaError",
    "ProblemError",
    "Provost",
    "ProvostError",
    "ReplyLostError",
    "Step",
    "StepOutcome",
    "TooLargeError",
    "UnauthenticatedError",
    "UnavailableError",
    "UnreachableError",
    "UnsupportedError",
]
