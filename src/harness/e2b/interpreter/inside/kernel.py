"""What all kernels share: a process that keeps the state of one context."""

from __future__ import annotations

import abc
import contextlib
import os
import signal
import subprocess
import time
from typing import Any, Callable, Dict  # noqa: UP035

FOLDER = os.path.dirname(os.path.abspath(__file__))
TICK = 0.1  # seconds between looks at whether a kernel or a client is still there

# One line of the answer to a cell, as E2B's clients read it.
Event = Dict[str, Any]  # noqa: UP006
Emit = Callable[[Event], None]


class RefusalError(Exception):
    """`kind` is "invalid", "not_found" or "unsupported"."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def text_event(stream: str, text: str) -> Event:
    return {"type": stream, "text": text, "timestamp": time.time_ns()}


def error_event(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


class Kernel(abc.ABC):
    """Only send_signal() and ending() may be called while another thread uses it."""

    process: subprocess.Popen[bytes]

    @abc.abstractmethod
    def begin(self, code: str, variables: dict[str, str]) -> None:
        """Starts a cell, which has these variables on top of the kernel's own."""

    @abc.abstractmethod
    def advance(self, emit: Emit) -> bool:
        """Tells what the cell has done, after waiting up to a TICK. True once it has ended."""

    @abc.abstractmethod
    def discard_output(self) -> None:
        """Of what goes on in the background between cells."""

    def interrupt(self) -> None:
        self.send_signal(signal.SIGINT)

    def send_signal(self, number: int) -> None:
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def ending(self) -> str | None:
        """How its process has ended, if it has."""
        code = self.process.poll()
        if code is None:
            return None
        if code == -signal.SIGKILL:
            return "was killed, as happens when the sandbox runs out of memory"
        return f"exited with {code}" if code >= 0 else f"was ended by signal {-code}"

    def close(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.process.wait()
