"""One Bash that sources each cell, so that variables, functions and the folder last.

It is interactive, since only then does an interrupt end a whole cell and spare the shell.
"""

from __future__ import annotations

import codecs
import contextlib
import fcntl
import os
import re
import select
import shlex
import shutil
import subprocess
import tempfile

from held_text import HeldText
from kernel import FOLDER, TICK, Emit, Kernel, RefusalError, error_event


def make_pipe() -> tuple[int, int]:
    """The end for the shell has a number that scripts do not use for themselves."""
    ours, low = os.pipe()
    theirs = fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, 100)
    os.close(low)
    os.set_blocking(ours, False)
    return ours, theirs


def read_waiting(pipe: int) -> bytes:
    try:
        return os.read(pipe, 1 << 20)
    except BlockingIOError:
        return b""


class BashKernel(Kernel):
    def __init__(self, cwd: str) -> None:
        bash = shutil.which("bash")
        if bash is None:
            raise RefusalError("unsupported", "the sandbox has no `bash`")
        (stdout, stdout_end), (stderr, self.stderr_end) = make_pipe(), make_pipe()
        self.statuses, self.status_end = make_pipe()
        self.streams = {stdout: HeldText("stdout"), stderr: HeldText("stderr")}
        new_decoder = codecs.getincrementaldecoder("utf-8")
        self.decoders = {pipe: new_decoder("replace") for pipe in self.streams}
        self.count = 0
        self.script = ""
        # Its own standard error has only prompts and remarks about the missing terminal.
        self.process = subprocess.Popen(
            [bash, "--norc", "--noediting", "+H", "+o", "history", "-i"],
            cwd=cwd,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=stdout_end,
            stderr=subprocess.DEVNULL,
            pass_fds=[self.stderr_end, self.status_end],
            start_new_session=True,
        )
        # They stay open here, or a pipe that a cell has closed would always be ready to read.
        self.ends = (stdout_end, self.stderr_end, self.status_end)
        self.type("unset HISTFILE")

    def type(self, line: str) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(line.encode() + b"\n")

    def begin(self, code: str, variables: dict[str, str]) -> None:
        for name in variables:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise RefusalError("invalid", f"Bash cannot have a variable `{name}`")
        self.remove_script()
        descriptor, self.script = tempfile.mkstemp(".sh", "cell-", FOLDER)
        with open(descriptor, "wb") as file:
            file.write(os.fsencode(code))
        self.count += 1
        report = f"builtin echo {self.count} $? >&{self.status_end}"
        # In this form no byte of a value means anything to an interactive shell.
        assignments = " ".join(
            name + "=$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(value)) + "'"
            for name, value in variables.items()
        )
        source = f"source {self.script} </dev/null 2>&{self.stderr_end}"
        # An interrupt may cost the second line, and a cell may set PROMPT_COMMAND itself.
        self.type(f"PROMPT_COMMAND={shlex.quote(report)}; {assignments} {source}\n{report}")

    def advance(self, emit: Emit) -> bool:
        select.select([*self.streams, self.statuses], [], [], TICK)
        is_over = self.ending() is not None
        # Read first, so that all that the cell wrote before its end is in the pipes.
        statuses = re.findall(rb"(?m)^%d (\d+)$" % self.count, read_waiting(self.statuses))
        is_last = is_over or bool(statuses)
        for pipe, held in self.streams.items():
            held.add(self.decoders[pipe].decode(read_waiting(pipe), final=is_last))
            held.release(emit, is_last)
        if not statuses:
            return False
        if status := int(statuses[0]):
            emit(error_event("ExitStatus", str(status)))
        emit({"type": "number_of_executions", "execution_count": self.count})
        return True

    def discard_output(self) -> None:
        for pipe in (*self.streams, self.statuses):
            read_waiting(pipe)

    def remove_script(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.remove(self.script)

    def close(self) -> None:
        super().close()
        self.remove_script()
        assert self.process.stdin
        self.process.stdin.close()
        for pipe in (*self.streams, self.statuses, *self.ends):
            os.close(pipe)
