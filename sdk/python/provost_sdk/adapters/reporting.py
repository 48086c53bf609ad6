"""An outcome for a framework that knows only an exit code and two streams."""

from ..events import Output
from ..outcome import Outcome
from ..types import Stream

DENIED = 120
_KEPT_OF_EACH_END = 4 * 2**20


class Capture:
    """An `on_output` that keeps both ends of each stream, so that no command fills this process."""

    def __init__(self) -> None:
        self._kept = {"stdout": bytearray(), "stderr": bytearray()}
        self._omitted = {"stdout": 0, "stderr": 0}

    def __call__(self, output: Output) -> None:
        kept = self._kept[output.stream]
        kept += output.data
        if len(kept) > 4 * _KEPT_OF_EACH_END:
            self._shorten(output.stream)

    def bytes_of(self, stream: Stream) -> bytes:
        self._shorten(stream)
        kept, omitted = self._kept[stream], self._omitted[stream]
        gap = f"\nprovost: {omitted} bytes are left out here\n".encode() if omitted else b""
        return bytes(kept[:_KEPT_OF_EACH_END] + gap + kept[_KEPT_OF_EACH_END:])

    def _shorten(self, stream: Stream) -> None:
        kept = self._kept[stream]
        excess = max(len(kept) - 2 * _KEPT_OF_EACH_END, 0)
        del kept[_KEPT_OF_EACH_END : _KEPT_OF_EACH_END + excess]
        self._omitted[stream] += excess


def timed_out(outcome: Outcome) -> bool:
    result = outcome.observation["result"]
    return result is not None and result["reason"] == "timeout"


def exit_code_of(outcome: Outcome) -> int:
    """That of `provost run`."""
    result = outcome.observation["result"]
    if outcome.state == "denied":
        return DENIED
    if outcome.state in ("unknown", "needs_human"):
        return 123
    if result is None:
        return 125
    if timed_out(outcome):
        return 124
    return 128 + (result["signal"] or 0) if result["exit_code"] is None else result["exit_code"]


def remarks_on(outcome: Outcome) -> str:
    """What a model cannot learn from the output: a denial, a limit, a blocked connection."""
    result = outcome.observation["result"]
    ended_by_itself = outcome.state == "completed" and result and result["reason"] == "exited"
    lines = [] if ended_by_itself else [outcome.summary]
    for blocked in outcome.observation["blocked"]:
        lines.append(f"blocked {blocked['host']}:{blocked['port']}: {blocked['reason']}")
    return "".join(f"provost: {line}\n" for line in lines)


def stderr_of(outcome: Outcome) -> str:
    """With the remarks."""
    stderr, remarks = outcome.stderr, remarks_on(outcome)
    return stderr + ("\n" if remarks and stderr[-1:] not in ("", "\n") else "") + remarks
