"""A real coding agent from npm works inside, against a model server that is a mock."""

import json
import shutil
import time

import pytest

from driver import CACHE, PATIENCE
from mocks.web import Response
from sandbox import set_secret
from terminal import Terminal

AGENT = CACHE / "coding-agent/node_modules/@anthropic-ai/claude-code"
QUIET = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"]
FILE = "/workspace/greeting.txt"
STEPS = [
    {"name": "Read", "input": {"file_path": FILE}},
    {"name": "Edit", "input": {"file_path": FILE, "old_string": "helo", "new_string": "hello"}},
]
LAST_WORDS = "The-typo-is-gone"
# What a user's first start would leave in the home, having answered its questions.
SETTLE_IN = """
const key = process.env.ANTHROPIC_API_KEY.slice(-20);
require("fs").writeFileSync(process.env.HOME + "/.claude.json", JSON.stringify({
  hasCompletedOnboarding: true, theme: "dark", customApiKeyResponses: {approved: [key]},
  officialMarketplaceAutoInstallAttempted: true, officialMarketplaceAutoInstalled: true,
  projects: {"/workspace": {hasTrustDialogAccepted: true}}}));
"""


def events_of(block, delta, stop_reason):
    """A streamed reply of the Messages API with one block."""
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "mock"}
    events = {
        "message_start": {"message": {**message, "content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": stop_reason}, "usage": usage},
        "message_stop": {},
    }
    pieces = [
        f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n".encode()
        for name, data in events.items()
    ]
    return Response(pieces, headers={"content-type": "text/event-stream"})


def saying(text):
    return events_of({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")


def play_model(request):
    """Takes the steps in turn. The agent's side questions, such as for a title, get one word."""
    asked = json.loads(request.body or "{}")
    if not asked.get("stream"):
        return Response(b'{"input_tokens": 1}', headers={"content-type": "application/json"})
    conversation = json.dumps(asked["messages"])
    can_edit = any(tool["name"] == "Edit" for tool in asked.get("tools", []))
    if not can_edit or "fix the typo" not in conversation:
        return saying("fine")
    done = conversation.count('"tool_result"')
    if done >= len(STEPS):
        return saying(LAST_WORDS)
    block = {"type": "tool_use", "id": f"toolu_{done}", "name": STEPS[done]["name"], "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(STEPS[done]["input"])}
    return events_of(block, delta, "tool_use")


def press_until(terminal, key, condition):
    """The agent drops keys that come while it draws a new view."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"{key!r} had no effect on:\n{terminal.last_words()}"
        # Keys that come together would be taken for a paste.
        if not terminal.read(0.3):
            terminal.type(key)


@pytest.mark.parametrize("where", ["run", "exec"])
def test_a_coding_agent_edits_with_a_placeholder_key_and_apply_brings_it(
    provost, mocks, canary, where
):
    model = mocks.https(play_model)
    mocks.configure(provost)
    set_secret(provost, "ANTHROPIC_API_KEY", canary, "--host", "api.test")
    provost.repository({"greeting.txt": "helo world\n"})
    # The cache folder may lie in a home that a sandbox's user cannot enter.
    agent = shutil.copytree(AGENT, provost.folder / "agent", ignore=shutil.ignore_patterns("*win*"))
    variables = [f"ANTHROPIC_BASE_URL={model.url('')}", *(f"{name}=1" for name in QUIET)]
    flags = ["--workspace", ".", "--home", "agent", "--mount", f"{agent}:/mnt/agent"]
    flags += ["--secret", "ANTHROPIC_API_KEY", "--allow", model.at()]
    flags += [word for variable in variables for word in ("--env", variable)]
    if where == "run":
        work = "fix"
        start = ["run", *flags, "--operation-id", work]
    else:
        work = provost.create_environment(*flags)
        start = ["exec", work]

    command = ["sh", "-c", 'node -e "$0" && exec node /mnt/agent/cli.js "$1"', SETTLE_IN]
    with Terminal(provost, *start, "-t", "--", *command, "fix the typo") as terminal:
        terminal.expect("Do you want to make this edit")
        press_until(terminal, "\r", lambda: LAST_WORDS.encode() in terminal.screen)
        press_until(terminal, "\x04", lambda: terminal.process.poll() is not None)
        assert terminal.finish() == 0
        assert terminal.mode == terminal.usual_mode

    calls = [request for request in model.requests if request.target.startswith("/v1/messages")]
    assert {request.headers["x-api-key"] for request in calls} == {canary}
    assert any(b"helo world" in request.body for request in calls)
    assert canary.encode() not in terminal.screen

    assert (provost.workspace / "greeting.txt").read_text() == "helo world\n"
    provost.output("apply", work)
    assert provost.git("status", "--short") == " M greeting.txt\n"
    assert (provost.workspace / "greeting.txt").read_text() == "hello world\n"

    remembered = provost.sh('find "$HOME" -type f -exec cat {} +', "--home", "agent").stdout
    assert b"fix the typo" in remembered
    assert canary[-20:].encode() not in remembered
