"""The fenced code of a Markdown page, for tests that run it."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PIECE = re.compile(r"(?ms)^#+ (?P<heading>[^\n]+)$|^( *)```(?P<language>\w*)\n(?P<code>.*?)^\2```$")


@dataclass
class Snippet:
    line: int
    heading: str  # the nearest above it
    language: str
    code: str
    output: str | None = None  # a `text` block that follows with no prose between

    def __str__(self):
        """For `ids=str` of pytest.mark.parametrize."""
        return re.sub(r"\W+", "-", f"{self.heading} {self.line}").lower()

    def check(self, done):
        """The process that ran it must have succeeded, and printed what the page shows."""
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        if self.output is not None:
            assert done.stdout.decode() == self.output


def snippets(page, language=None, heading=None):
    """Those of a page, given from the top of the repository. Finding none is an error."""
    text = (ROOT / page).read_text(encoding="utf-8")
    found, above, end = [], "", 0
    for piece in PIECE.finditer(text):
        if piece["heading"]:
            above = piece["heading"]
            continue
        code = textwrap.dedent(piece["code"])
        if piece["language"] == "text" and found and text[end : piece.start()].isspace():
            found[-1].output = code
        else:
            line = text.count("\n", 0, piece.start()) + 1
            found.append(Snippet(line, above, piece["language"], code))
        end = piece.end()
    chosen = [
        snippet
        for snippet in found
        if language in (None, snippet.language) and heading in (None, snippet.heading)
    ]
    assert chosen, f"{page} has no such snippet: {language=}, {heading=}"
    return chosen
