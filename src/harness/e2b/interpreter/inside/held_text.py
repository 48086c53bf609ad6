"""Joins what a cell writes in pieces, since a secret is masked only within one event."""

from __future__ import annotations

import time

from kernel import Emit, text_event

LONGEST_HELD = 1 << 20
PATIENCE = 0.3  # seconds; ipykernel passes output on every 0.2


class HeldText:
    """Of one stream. What ends in the middle of a line waits a moment for the rest."""

    def __init__(self, stream: str) -> None:
        self.stream = stream
        self.text = ""
        self.first_at = self.last_at = 0.0

    def add(self, text: str) -> None:
        if text:
            self.last_at = time.monotonic()
            self.first_at = self.first_at if self.text else self.last_at
            self.text += text

    def release(self, emit: Emit, is_last: bool) -> None:
        now = time.monotonic()
        end = 0
        if is_last or self.text.endswith("\n") or now - self.last_at > PATIENCE:
            end = len(self.text)
        elif now - self.first_at > PATIENCE or len(self.text) >= LONGEST_HELD:
            # More keeps coming, as with a progress bar.
            end = max(self.text.rfind("\n"), self.text.rfind("\r")) + 1
            end = len(self.text) if len(self.text) - end >= LONGEST_HELD else end
            self.first_at = now
        if end:
            text, self.text = self.text[:end], self.text[end:]
            emit(text_event(self.stream, text))
