"""The server-sent events of an operation."""

import base64
import codecs
import json
from dataclasses import dataclass
from typing import get_args

from .types import Observation, Stream


@dataclass(frozen=True)
class Output:
    """Bytes that a command printed. A character that is split goes into the later `text`."""

    stream: Stream
    offset: int
    data: bytes
    text: str


class EventReader:
    """Its `offsets` say where to go on after a cut."""

    def __init__(self, stdout_offset: int, stderr_offset: int) -> None:
        self.offsets = {"stdout_offset": stdout_offset, "stderr_offset": stderr_offset}
        self.observation: Observation | None = None
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = {stream: decoder("replace") for stream in get_args(Stream)}
        self._unfinished = b""

    def drop_unfinished_event(self) -> None:
        self._unfinished = b""

    def feed(self, block: bytes) -> list[Output]:
        *events, self._unfinished = (self._unfinished + block).split(b"\n\n")
        return [output for event in events for output in self._read(event)]

    def _read(self, event: bytes) -> list[Output]:
        fields = dict(line.partition(b": ")[::2] for line in event.split(b"\n"))
        name = fields.get(b"event")
        if name == b"observation":
            self.observation = json.loads(fields[b"data"])
            return [
                Output(stream, self.offsets[f"{stream}_offset"], b"", rest)
                for stream, decoder in self._decoders.items()
                if (rest := decoder.decode(b"", final=True))
            ]
        if name not in (b"stdout", b"stderr"):
            return []
        stream: Stream = "stdout" if name == b"stdout" else "stderr"
        members = json.loads(fields[b"data"])
        data = base64.b64decode(members["base64"])
        self.offsets[f"{stream}_offset"] = members["offset"] + len(data)
        return [Output(stream, members["offset"], data, self._decoders[stream].decode(data))]
