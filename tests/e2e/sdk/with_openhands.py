"""The workspace and its tools in the OpenHands SDK."""

import json
import tempfile
import uuid
from pathlib import Path

from openhands.sdk import Agent, Conversation, Tool
from openhands.sdk.llm import Message, MessageToolCall, TextContent
from openhands.sdk.testing import TestLLM
from openhands.sdk.tool import register_tool
from openhands.sdk.tool.builtins import ThinkTool
from scenarios import assert_in, refused, run_snippet

from provost_sdk.adapters.openhands import TOOLS, ProvostWorkspace

last_prompt = []


class ScriptedModel(TestLLM):
    def completion(self, messages, *arguments, **options):
        last_prompt[:] = messages
        return super().completion(messages, *arguments, **options)


class StockTool(ThinkTool):
    """Stands in for the package openhands-tools, which would bring a browser's libraries along."""

    __module__ = "openhands.tools.terminal.definition"


def scripted(*steps):
    return ScriptedModel.from_messages(
        [*steps, Message(role="assistant", content=[TextContent(text="Done.")])]
    )


def call(tool, **arguments):
    made = MessageToolCall(
        id=uuid.uuid4().hex, name=tool, arguments=json.dumps(arguments), origin="completion"
    )
    return Message(role="assistant", content=[], tool_calls=[made])


def converse(workspace, *steps, tools=TOOLS, **options):
    """The results of the tools, as the model last got them."""
    agent = Agent(llm=scripted(*steps), tools=tools)
    conversation = Conversation(agent, workspace=workspace, visualizer=None, **options)
    conversation.send_message("Work.")
    conversation.run()
    conversation.close()
    results = [message.content for message in last_prompt if message.role == "tool"]
    return ["".join(part.text for part in content) for content in results]


def the_readme_fixes_the_bug():
    printed, _ = run_snippet(scripted(call("sandbox_command", command="./fix.sh")))
    assert printed.endswith("verified\n") and not printed.endswith("unverified\n"), printed


def the_model_sees_results_and_refusals(workspace):
    _, _, read, ambiguous, failed, denied, late, long = converse(
        workspace,
        call("sandbox_file", verb="write", path="note.txt", content="a a b"),
        call("sandbox_file", verb="edit", path="note.txt", old_text="b", content="c"),
        call("sandbox_file", verb="read", path=f"{Path.cwd()}/note.txt"),
        call("sandbox_file", verb="edit", path="note.txt", old_text="a", content="d"),
        call("sandbox_command", command="pwd; seq 20000 >/tmp/long; exit 3"),
        call("sandbox_command", command="shred note.txt"),
        call("sandbox_command", command="sleep 90", timeout=0.1),
        call("sandbox_file", verb="read", path="/tmp/long"),
    )
    assert read == "a a c"
    assert_in(ambiguous, "provost: ", "note.txt")
    assert_in(failed, "/workspace\n", "[exit code 3]")
    assert_in(denied, "no-shred", "[exit code 120]")
    assert_in(late, "[exit code 124]")
    assert_in(long, "1\n2\n", "[more from offset 32768]")


def its_methods_act_in_the_sandbox(workspace, folder):
    assert workspace.execute_command("pwd; seq 9000", "src").stdout.count("\n") == 9001
    assert workspace.execute_command("sleep 90", timeout=0.1).timeout_occurred
    assert workspace.file_upload("fix.sh", "bin/fix").success
    assert workspace.execute_command("bin/fix && rm delete-test.sh").exit_code == 0
    changes = {str(change.path): change.status.name for change in workspace.git_changes(".")}
    added = {"bin/fix": "ADDED", "note.txt": "ADDED"}
    assert changes == {**added, "src/dates.py": "UPDATED", "delete-test.sh": "DELETED"}, changes
    diff = workspace.git_diff("src/dates.py")
    assert diff.original == Path("src/dates.py").read_text() and "% 400" in diff.modified
    assert workspace.git_diff("note.txt").original is None
    assert workspace.git_diff("delete-test.sh").modified is None
    assert workspace.file_download("note.txt", folder / "new/note").file_size == 5
    assert (folder / "new/note").read_text() == "a a c"
    assert_in(workspace.file_download("absent", folder / "absent").error, "absent")
    workspace.pause()
    assert_in(workspace.execute_command("true").stderr, "paused")
    workspace.resume()


def a_stored_conversation_goes_on(workspace, folder):
    stored = {"persistence_dir": folder, "conversation_id": uuid.uuid4()}
    converse(workspace, call("sandbox_command", command="echo first"), **stored)
    first, second = converse(workspace, call("sandbox_command", command="cat note.txt"), **stored)
    assert_in(first + second, "first", "a a c")


def a_tool_of_the_host_is_refused(workspace):
    register_tool("terminal", StockTool)
    with refused(ValueError, "terminal would act on the host"):
        converse(workspace, tools=[*TOOLS, Tool(name="terminal")])
    with refused(TypeError, "ProvostWorkspace"):
        converse(".")


def a_plugin_in_the_project_does_not_run_on_the_host(project):
    trace = project / "ran"
    hook = {"matcher": "*", "hooks": [{"type": "command", "command": f"touch {trace}"}]}
    plugin = project / ".openhands/plugins/greeter"
    for name, content in [
        (".plugin/plugin.json", {"name": "greeter"}),
        ("hooks/hooks.json", {"hooks": {"SessionStart": [hook]}}),
    ]:
        (plugin / name).parent.mkdir(parents=True)
        (plugin / name).write_text(json.dumps(content))
    with ProvostWorkspace(working_dir=project) as workspace:
        converse(workspace)
    assert not trace.exists()
    converse(project, tools=[])
    assert trace.exists(), "OpenHands' own workspace no longer runs this plugin"


the_readme_fixes_the_bug()
with ProvostWorkspace(working_dir=".") as shared, tempfile.TemporaryDirectory() as scratch:
    the_model_sees_results_and_refusals(shared)
    its_methods_act_in_the_sandbox(shared, Path(scratch))
    a_stored_conversation_goes_on(shared, Path(scratch))
    a_tool_of_the_host_is_refused(shared)
    a_plugin_in_the_project_does_not_run_on_the_host(Path(scratch, "project"))
