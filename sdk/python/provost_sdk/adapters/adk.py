"""For Google's Agent Development Kit: a code executor."""

import base64
import mimetypes
from contextlib import nullcontext
from typing import Any, Literal

from google.adk.agents.invocation_context import InvocationContext
from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import (
    CodeExecutionInput,
    CodeExecutionResult,
    File,
)
from pydantic import ConfigDict, Field

from .. import Environment, ForbiddenError, Provost
from .reporting import DENIED, exit_code_of, stderr_of


class ProvostCodeExecutor(BaseCodeExecutor):
    """Runs each block of code in a Python process of its own."""

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    provost: Provost = Field(default_factory=Provost, exclude=True)
    environment: Environment | None = Field(default=None, exclude=True)
    """Where all blocks run, so that files last. Without it, each gets a new one with `options`."""
    options: dict[str, Any] = Field(default_factory=dict)
    artifacts: list[str] = Field(default_factory=list)
    """Globs of the files that go to the runner's artifact service."""
    stateful: Literal[False] = False
    timeout_seconds: int | None = 300

    def model_post_init(self, _: object) -> None:
        if self.environment and self.options:
            raise ValueError("`options` are for new environments, and exclude `environment`")
        if self.environment and self.artifacts and "provost" not in self.model_fields_set:
            raise ValueError("`artifacts` of an `environment` need its client as `provost`")

    def execute_code(
        self, invocation_context: InvocationContext, code_execution_input: CodeExecutionInput
    ) -> CodeExecutionResult:
        try:
            return self._execute(code_execution_input, invocation_context.invocation_id)
        except ForbiddenError as refusal:
            return CodeExecutionResult(stderr=f"provost: {refusal}\n", exit_code=DENIED)

    def _execute(self, given: CodeExecutionInput, invocation_id: str) -> CodeExecutionResult:
        lent = self.environment
        with (
            nullcontext(lent) if lent else self.provost.create_environment(**self.options)
        ) as environment:
            for file in given.input_files:
                content = file.content
                data = base64.b64decode(content) if isinstance(content, str) else content
                environment.write_file(file.name, data)
            outcome = environment.exec(
                ["python3", "-"],
                stdin=given.code,
                timeout_ms=self.timeout_seconds and self.timeout_seconds * 1000,
                artifacts=self.artifacts,
                labels={"adk_invocation": invocation_id},
                wait_for_approval=True,
            )
        exit_code, stderr = exit_code_of(outcome), stderr_of(outcome)
        # ADK takes any `stderr` for a failure, and then shows the model nothing else.
        if not outcome.ok:
            failure = outcome.stdout + (stderr or f"provost: {outcome.summary}\n")
            return CodeExecutionResult(outcome.stdout, failure, exit_code=exit_code)
        files, remarks = self._files_of(outcome.operation_id) if self.artifacts else ([], "")
        return CodeExecutionResult(outcome.stdout + stderr + remarks, "", files, exit_code)

    def _files_of(self, operation_id: str) -> tuple[list[File], str]:
        """And a line for each that is withheld: the code has run all the same."""
        files, remarks = [], ""
        for artifact in self.provost.operation(operation_id).artifacts():
            if artifact["kind"] != "file":
                continue
            path = artifact["path"]
            try:
                content = self.provost.read_artifact(artifact["artifact_id"])
            except ForbiddenError as refusal:
                remarks += f"provost: {path} is not kept: {refusal}\n"
            else:
                mime_type = mimetypes.guess_type(path)[0] or artifact["mime_type"]
                files.append(File(path, content, mime_type))
        return files, remarks
