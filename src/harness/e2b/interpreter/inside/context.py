"""A context: one kernel at a time, the cells that take turns on it, and its replacement."""

from __future__ import annotations

import json
import select
import signal
import socket
import threading
import time
from typing import Callable  # noqa: UP035

from bash_kernel import BashKernel
from jupyter_kernel import JupyterKernel
from kernel import TICK, Event, Kernel, RefusalError, error_event, text_event

SECONDS_TO_STOP = 10  # for a cell that is interrupted; then its kernel is killed
LOSS = "the context's state is lost"


class Client:
    """A messenger. It shuts its sending side to interrupt, and is gone if it was killed."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.has_failed = False
        self.is_accepted = False
        self.poller = select.poll()
        self.poller.register(connection, select.POLLRDHUP)

    def send(self, value: object) -> None:
        # Only ASCII: Python's client would take U+2028 for the end of a line.
        try:
            self.connection.sendall(json.dumps(value).encode() + b"\n")
        except OSError:
            self.has_failed = True

    def accept(self) -> None:
        self.is_accepted = True
        self.send({})

    def emit(self, event: Event) -> None:
        self.has_failed |= event["type"] == "error"
        self.send(event)

    def finish(self) -> None:
        self.send({"type": "end_of_execution", "failed": self.has_failed})

    def interrupts(self) -> bool:
        return bool(self.poller.poll(0))

    def is_gone(self) -> bool:
        return any(events & select.POLLHUP for _, events in self.poller.poll(0))


class Context:
    def __init__(self, context_id: str, cwd: str, had_kernel: bool = False) -> None:
        self.id = context_id
        self.language = context_id.rpartition("-")[0]
        self.cwd = cwd
        self.turn = threading.Lock()  # of whoever uses the kernel
        self.kernel: Kernel | None = None
        self.is_removed = False
        self.stop_reason: str | None = None  # why its kernel was killed from here
        # What the next cell is to be told.
        self.loss = "ended with the sandbox's processes" if had_kernel else None

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": self.language, "cwd": self.cwd}

    def has_state(self) -> bool:
        return self.kernel is not None or self.loss is not None

    def start(self) -> Kernel:
        """Needs the turn."""
        if self.kernel and (ending := self.kernel.ending()):
            self.loss = self.stop_reason or ending
            self.drop_kernel()
        if self.kernel is None:
            self.stop_reason = None
            is_bash = self.language == "bash"
            self.kernel = (
                BashKernel(self.cwd) if is_bash else JupyterKernel(self.language, self.cwd)
            )
        return self.kernel

    def drop_kernel(self) -> None:
        kernel, self.kernel = self.kernel, None
        if kernel:
            kernel.close()

    def kill(self, reason: str) -> None:
        if kernel := self.kernel:
            self.stop_reason = reason
            kernel.send_signal(signal.SIGKILL)

    def reset(self, reason: str) -> None:
        """Ends the kernel, also in the middle of a cell."""
        self.kill(reason)
        while not self.turn.acquire(timeout=TICK):
            self.kill(reason)
        try:
            self.drop_kernel()
            self.loss = None
        finally:
            self.turn.release()

    def discard_output(self) -> None:
        if self.turn.acquire(blocking=False):
            try:
                if self.kernel:
                    self.kernel.discard_output()
            finally:
                self.turn.release()

    def run(
        self, client: Client, code: str, variables: dict[str, str], on_start: Callable[[], None]
    ) -> None:
        while not self.turn.acquire(timeout=TICK):
            if client.interrupts():
                client.emit(error_event("KeyboardInterrupt", "the cell had not started"))
                return
        try:
            if self.is_removed:
                raise RefusalError("not_found", f"the context `{self.id}` was removed")
            before = self.kernel
            kernel = self.start()
            if kernel is not before:
                on_start()
            if client.interrupts():
                client.emit(error_event("KeyboardInterrupt", "the cell had not started"))
                return
            kernel.discard_output()
            kernel.begin(code, variables)
            if self.loss:
                notice = f"The kernel {self.loss}, so {LOSS}. This cell runs in a new one.\n"
                client.emit(text_event("stderr", notice))
                self.loss = None
            self.follow(kernel, client)
        finally:
            self.turn.release()

    def follow(self, kernel: Kernel, client: Client) -> None:
        interrupts = 0
        interrupted_at = 0.0
        while not kernel.advance(client.emit):
            if ending := kernel.ending():
                kernel.advance(client.emit)
                reason = self.stop_reason or ending
                client.emit(error_event("KernelDied", f"The kernel {reason}, so {LOSS}."))
                # Who has interrupted is no longer reading.
                self.loss = reason if interrupts else None
                self.drop_kernel()
                return
            if client.is_gone() or interrupts > SECONDS_TO_STOP:
                interrupts += 1
                self.kill("was killed because a cell did not stop when it was interrupted")
            elif client.interrupts() and time.monotonic() - interrupted_at >= 1:
                # Again each second: a kernel ignores one that comes just before the cell.
                kernel.interrupt()
                interrupts += 1
                interrupted_at = time.monotonic()
