"""The sandbox client and the shell tool in the OpenAI Agents SDK."""

import asyncio
import io
import subprocess
import tempfile
from pathlib import Path

from agents import Agent, RunConfig, Runner
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.entries import File
from agents.sandbox.errors import WorkspaceArchiveReadError, WorkspaceReadNotFoundError
from agents.sandbox.snapshot import LocalSnapshotSpec
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseCustomToolCall, ResponseFunctionShellToolCall
from scenarios import assert_in, refused, run_snippet

from provost_sdk import AsyncProvost, InvalidError
from provost_sdk.adapters.openai_agents import ProvostSandboxClient, shell_tool

DONE = [assistant_message("Done.")]
PATCH = "*** Begin Patch\n*** Update File: task.txt\n@@\n-old\n+new\n*** End Patch\n"


def command(script, **arguments):
    return [function_call("exec_command", {"cmd": script, **arguments}, call_id=script)]


def shell(*commands, **action):
    call = {"id": commands[0], "call_id": commands[0], "type": "shell_call", "status": "completed"}
    return [ResponseFunctionShellToolCall(**call, action={"commands": commands, **action})]


def seen_by(model):
    """The results of the tools, as the model last got them."""
    return [item["output"] for item in model.last_call.input if "output" in item]


def the_readme_fixes_the_bug_both_ways():
    model = ScriptedModel([command("./fix.sh"), DONE, shell("./fix.sh"), DONE])
    printed, _ = run_snippet(model)
    model.assert_complete()
    assert printed == "verified\n"
    assert_in(subprocess.check_output(["provost", "diff", "fixer"], text=True), "% 400")


async def a_sandbox_agent_sees_results_and_refusals(provost):
    edit = ResponseCustomToolCall(
        type="custom_tool_call", name="apply_patch", call_id="edit", input=PATCH
    )
    steps = [[edit], command("cat task.txt; echo $MOOD; exit 3"), command("shred task.txt")]
    steps += [command("curl -s http://api.test/"), command("sleep 90", yield_time_ms=100), DONE]
    model = ScriptedModel(steps)
    manifest = Manifest(
        entries={"task.txt": File(content=b"old\n")}, environment={"value": {"MOOD": "calm"}}
    )
    agent = SandboxAgent(name="worker", model=model, default_manifest=manifest)
    config = RunConfig(sandbox=SandboxRunConfig(client=ProvostSandboxClient(provost)))
    assert (await Runner.run(agent, "Work.", run_config=config)).final_output == "Done."
    _, failed, denied, blocked, late = seen_by(model)
    assert_in(failed, "code 3", "new\ncalm\n")
    assert_in(denied, "code 120", "no-shred")
    assert_in(blocked, "provost: blocked api.test")
    assert_in(late, "timed out")


async def a_model_that_fails_leaves_no_environment(provost):
    model = ScriptedModel([command("sleep 90 &"), RuntimeError("overloaded")])
    config = RunConfig(sandbox=SandboxRunConfig(client=ProvostSandboxClient(provost)))
    with refused(RuntimeError, "overloaded"):
        await Runner.run(SandboxAgent(name="worker", model=model), "Work.", run_config=config)
    assert await provost.environments() == []


async def a_session_resumes_with_its_environment_or_from_its_snapshot(provost):
    client = ProvostSandboxClient(provost, publish=["8000"])
    data = bytes(range(256)) * 400
    with tempfile.TemporaryDirectory() as folder:
        first = await client.create(snapshot=LocalSnapshotSpec(base_path=Path(folder)))
        await first.start()
        await first.write(Path("deep/data.bin"), io.BytesIO(data))
        (record,) = await provost.environments()
        assert (await first.resolve_exposed_port(8000)).port == record["ports"][0]["host_port"]
        for is_the_same in (True, False):
            stored = client.serialize_session_state(first.state)
            async with await client.resume(client.deserialize_session_state(stored)) as session:
                assert (session.state.environment_id == record["environment_id"]) == is_the_same
                assert await session.running()
                assert (await session.read(Path("deep/data.bin"))).read() == data
                with refused(WorkspaceReadNotFoundError, "absent"):
                    await session.read(Path("absent"))
                with refused(InvalidError, "one user"):
                    await session.exec("id", user="root")
            assert not await session.running()
    with refused(InvalidError, "/workspace"):
        await client.create(manifest=Manifest(root="/srv"))
    with refused(InvalidError, "no users"):
        await client.create(manifest=Manifest(users=[{"name": "ann"}]))


async def what_masking_would_damage_is_refused(provost):
    secret = {"name": "KEY", "value": "a-value-that-is-masked", "hosts": ["api.test"]}
    await provost.request("POST", "/v1/secrets", secret)
    async with await ProvostSandboxClient(provost).create() as session:
        await session.exec("echo harmless >key")
        await session.persist_workspace()
        await session.exec(f"echo {secret['value'][::-1]} | rev >key")
        with refused(WorkspaceArchiveReadError, "archive"):
            await session.persist_workspace()
        with refused(WorkspaceArchiveReadError, "key"):
            await session.read(Path("key"))


async def of_a_flood_both_ends_are_kept(provost):
    async with await ProvostSandboxClient(provost).create() as session:
        stdout = (await session.exec("echo first; head -c 20M /dev/zero; echo last")).stdout
    gap = f"\nprovost: {12 * 2**20 + 11} bytes are left out here\n"
    assert stdout.replace(b"\0", b"").decode() == f"first\n{gap}last\n"


async def the_shell_tool_reports_each_command_and_waits_for_an_approval(provost):
    steps = [shell("echo a; exit 2", "shred x", "echo deployed"), shell("sleep 90", timeout_ms=100)]
    model = ScriptedModel([*steps, DONE])
    async with await provost.create_environment() as dev:
        agent = Agent(name="worker", model=model, tools=[shell_tool(dev)])
        run = asyncio.create_task(Runner.run(agent, "Work."))
        while not (approvals := await provost.approvals()):
            assert not run.done(), run.result()
            await asyncio.sleep(0.01)
        await provost.approve(approvals[0]["approval_id"])
        await run
    (failed, denied, approved), (late,) = seen_by(model)
    assert (failed["stdout"], failed["outcome"]["exit_code"]) == ("a\n", 2)
    assert_in(denied["stderr"], "no-shred")
    assert approved["stdout"] == "deployed\n"
    assert late["outcome"]["type"] == "timeout"


async def main():
    async with AsyncProvost() as owner:
        await a_sandbox_agent_sees_results_and_refusals(owner)
        await a_model_that_fails_leaves_no_environment(owner)
        await a_session_resumes_with_its_environment_or_from_its_snapshot(owner)
        await what_masking_would_damage_is_refused(owner)
        await of_a_flood_both_ends_are_kept(owner)
        await the_shell_tool_reports_each_command_and_waits_for_an_approval(owner)


the_readme_fixes_the_bug_both_ways()
asyncio.run(main())
