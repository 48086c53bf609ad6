"""The code executor in Google's ADK."""

import asyncio
from types import SimpleNamespace

from google.adk.agents import LlmAgent
from google.adk.code_executors.code_execution_utils import CodeExecutionInput, File
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types
from pydantic import ValidationError
from scenarios import assert_in, refused, run_snippet

from provost_sdk import Provost
from provost_sdk.adapters.adk import ProvostCodeExecutor


class ScriptedModel(BaseLlm):
    """Answers with each block of code in turn. `seen` has what it was told after each."""

    model: str = "scripted"
    blocks: list[str]
    seen: list[str]

    async def generate_content_async(self, llm_request, stream=False):
        if len(llm_request.contents) > 1:
            self.seen.append("".join(part.text or "" for part in llm_request.contents[-1].parts))
        text = f"```python\n{self.blocks.pop(0)}\n```" if self.blocks else "Done."
        yield LlmResponse(content=types.Content(role="model", parts=[types.Part(text=text)]))


def results_of(executor, *blocks):
    model = ScriptedModel(blocks=blocks, seen=[])
    runner = InMemoryRunner(LlmAgent(name="analyst", model=model, code_executor=executor))
    asyncio.run(runner.run_debug("Work.", quiet=True))
    return model.seen


def the_readme_computes_with_the_workspace_and_keeps_a_file():
    code = "from src.dates import *\nyears = list(filter(is_leap_year, range(2020, 2030)))\n"
    code += "print(years)\nopen('years.csv', 'w').write(str(years[0]))"
    model = ScriptedModel(blocks=[code], seen=[])
    runner = run_snippet(model)[1]["runner"]
    assert_in(model.seen[0], "[2020, 2024, 2028]", "years.csv")
    where = {"app_name": runner.app_name, "user_id": "debug_user_id"}
    where |= {"session_id": "debug_session_id", "filename": "years.csv"}
    kept = asyncio.run(runner.artifact_service.load_artifact(**where)).inline_data
    assert (kept.data, kept.mime_type) == (b"2020", "text/csv")


def the_model_sees_failures_limits_and_blocked_connections():
    executor = ProvostCodeExecutor(timeout_seconds=1, error_retry_attempts=9)
    fetch = "import socket; socket.create_connection(('api.test', 80))"
    blocks = ["open('x', 'w'); print('before'); 1 / 0", "open('x')", "exit(3)", "while 1: pass"]
    raised, fresh, silent, late = results_of(executor, *blocks)
    assert_in(raised, "before", "ZeroDivisionError")
    assert_in(fresh, "FileNotFoundError")
    assert_in(silent, "exit 3")
    assert_in(late, "provost: ", "time")
    assert_in(results_of(ProvostCodeExecutor(), fetch)[0], "provost: blocked api.test")


def the_model_sees_a_denial(owner):
    terms = {"tenant": "default", "user": "analyst", "role": "agent"}
    agent = Provost(token=owner.request("POST", "/v1/tokens", terms)["token"])
    assert_in(results_of(ProvostCodeExecutor(provost=agent), "print(6 * 7)")[0], "42")
    executor = ProvostCodeExecutor(provost=agent, options={"network": {"allow": ["api.test"]}})
    assert_in(results_of(executor, "print(6 * 7)")[0], "provost: ", "api.test")


def files_last_in_a_lent_environment(owner):
    with owner.create_environment() as dev:
        executor = ProvostCodeExecutor(provost=owner, environment=dev)
        given = CodeExecutionInput("open('b', 'w').write(open('a').read())", [File("a", "aGk=")])
        assert executor.execute_code(SimpleNamespace(invocation_id="e-1"), given).exit_code == 0
        warning = "import sys; print(open('b').read() * 2); print('careful', file=sys.stderr)"
        assert_in(results_of(executor, warning)[0], "Code execution result", "hihi", "careful")
        with refused(ValidationError, "exclude"):
            ProvostCodeExecutor(environment=dev, options={"cpu": 1})
        with refused(ValidationError, "its client"):
            ProvostCodeExecutor(environment=dev, artifacts=["*"])
    with refused(ValidationError, "stateful"):
        ProvostCodeExecutor(stateful=True)


def a_withheld_file_does_not_hide_that_the_code_ran(owner):
    secret = {"name": "KEY", "value": "a-value-that-is-masked", "hosts": ["api.test"]}
    owner.request("POST", "/v1/secrets", secret)
    code = f"open('key', 'w').write('{secret['value'][::-1]}'[::-1]); print(6 * 7)"
    (seen,) = results_of(ProvostCodeExecutor(artifacts=["key"]), code)
    assert_in(seen, "Code execution result", "42", "provost: key is not kept")


the_readme_computes_with_the_workspace_and_keeps_a_file()
the_model_sees_failures_limits_and_blocked_connections()
with Provost() as provost:
    the_model_sees_a_denial(provost)
    files_last_in_a_lent_environment(provost)
    a_withheld_file_does_not_hide_that_the_code_ran(provost)
