"""What a Jupyter kernel publishes, as the events that E2B's clients read."""

from __future__ import annotations

import ast
import contextlib
import re
from typing import Any

from kernel import Event, error_event, text_event

FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "application/vnd.provost.data+json": "data",
    "application/vnd.provost.chart+json": "chart",
}
COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def unquoted(text: str) -> str:
    """E2B gives a string as it is, where Python shows its literal."""
    if text[:1] in ("'", '"') and text[-1:] == text[:1]:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            value = ast.literal_eval(text)
            if isinstance(value, str):
                return value
    return text


def result_event(bundle: dict[str, Any], is_main: bool) -> Event:
    event = {FORMATS[kind]: value for kind, value in bundle.items() if kind in FORMATS}
    if isinstance(event.get("text"), str):
        event["text"] = unquoted(event["text"])
    for name in ("png", "jpeg", "pdf"):
        if isinstance(event.get(name), str):
            event[name] = event[name].replace("\n", "")
    if extra := {kind: value for kind, value in bundle.items() if kind not in FORMATS}:
        event["extra"] = extra
    return {"type": "result", **event, "is_main_result": is_main}


def events_of(kind: str, content: dict[str, Any]) -> list[Event]:
    if kind == "stream":
        return [text_event("stderr" if content["name"] == "stderr" else "stdout", content["text"])]
    if kind in ("execute_result", "display_data", "update_display_data"):
        return [result_event(content["data"], kind == "execute_result")]
    if kind == "error":
        traceback = COLOURS.sub("", "\n".join(content["traceback"]))
        return [error_event(content["ename"], content["evalue"], traceback)]
    if kind == "execute_input":
        return [{"type": "number_of_executions", "execution_count": content["execution_count"]}]
    return []
