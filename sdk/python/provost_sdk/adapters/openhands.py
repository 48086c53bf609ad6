"""For the OpenHands SDK: a workspace, and the tools that act in it.

A conversation needs a local workspace or an agent server, so this one counts as local. The stock
tools would ignore it and act on the host; `TOOLS` take their place.
"""

import math
import posixpath
import shlex
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

from openhands.sdk.conversation.state import ConversationState
from openhands.sdk.git.models import GitChange, GitChangeStatus, GitDiff
from openhands.sdk.tool import (
    Action,
    Observation,
    Tool,
    ToolDefinition,
    ToolExecutor,
    register_tool,
)
from openhands.sdk.tool.registry import registered_tool_class
from openhands.sdk.workspace import CommandResult, FileOperationResult, LocalWorkspace
from pydantic import Field, PrivateAttr

from .. import Environment, NotFoundError, Outcome, Provost, ProvostError
from ..proposals import Command
from .reporting import Capture, exit_code_of, remarks_on, stderr_of, timed_out

_ROOT = PurePosixPath("/workspace")
_LONGEST_READ = 2**15
_LONGEST_TIMEOUT = 7 * 24 * 3600


class ProvostWorkspace(LocalWorkspace):
    """A living environment with a private copy of `working_dir`, made at its first use.

    `options` are those of `create_environment`. Leaving the `with` block destroys it.

    OpenHands runs on the host the hooks, MCP servers and skills' commands that it finds in a
    workspace's `working_dir`. So that attribute names an empty folder, and not the project.
    """

    _project: Path = PrivateAttr()
    _provost: Provost = PrivateAttr()
    _options: dict[str, Any] = PrivateAttr()
    _environment: Environment | None = PrivateAttr(default=None)
    _making: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(
        self,
        *,
        working_dir: str | Path,
        options: dict[str, Any] | None = None,
        provost: Provost | None = None,
        kind: str = "ProvostWorkspace",  # comes back with a stored conversation
    ) -> None:
        empty = tempfile.mkdtemp(prefix="provost-openhands-")
        super().__init__(working_dir=empty)
        weakref.finalize(self, shutil.rmtree, empty, ignore_errors=True)
        self._project = Path(working_dir).resolve()
        self._provost = provost or Provost()
        self._options = {"workspace": self._project, **(options or {})}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exc_type: Any, exc_val: Any, exc_tb: Any) -> None:
        if self._environment:
            self._environment.destroy()
        super().__exit__(exc_type, exc_val, exc_tb)

    @property
    def environment(self) -> Environment:
        with self._making:
            self._environment = self._environment or self._provost.create_environment(
                **self._options
            )
            return self._environment

    def inside(self, path: str | Path) -> str:
        """A path that is relative, or lies below the project or `working_dir`, is in the copy."""
        given = PurePosixPath(path)
        for top in (self._project, self.working_dir):
            if given.is_relative_to(top):
                return str(_ROOT / given.relative_to(top))
        return str(_ROOT / given)

    def run(self, command: Command, cwd: str | Path, timeout: float, **options: Any) -> Outcome:
        return self.environment.exec(
            command,
            cwd=self.inside(cwd),
            timeout_ms=math.ceil(timeout * 1000),
            wait_for_approval=True,
            **options,
        )

    def execute_command(
        self, command: str, cwd: str | Path | None = None, timeout: float = 30.0
    ) -> CommandResult:
        capture = Capture()
        outcome = self.run(command, cwd or ".", timeout, on_output=capture)
        return CommandResult(
            command=command,
            exit_code=exit_code_of(outcome),
            stdout=capture.bytes_of("stdout").decode(errors="replace"),
            stderr=capture.bytes_of("stderr").decode(errors="replace") + remarks_on(outcome),
            timeout_occurred=timed_out(outcome),
        )

    def file_upload(
        self, source_path: str | Path, destination_path: str | Path
    ) -> FileOperationResult:
        def copy() -> int:
            self.environment.upload_file(source_path, self.inside(destination_path))
            return Path(source_path).stat().st_size

        return _result_of(copy, source_path, destination_path)

    def file_download(
        self, source_path: str | Path, destination_path: str | Path
    ) -> FileOperationResult:
        def copy() -> int:
            Path(destination_path).parent.mkdir(parents=True, exist_ok=True)
            self.environment.download_file(self.inside(source_path), destination_path)
            return Path(destination_path).stat().st_size

        return _result_of(copy, source_path, destination_path)

    def git_changes(self, path: str | Path) -> list[GitChange]:
        """Since HEAD, by the sandbox's git."""
        done = self.execute_command("git status --porcelain -z -uall --no-renames .", path)
        if done.exit_code != 0:
            raise ProvostError(done.stderr)
        return [
            GitChange(status=_git_status(entry[:2]), path=Path(entry[3:]))
            for entry in done.stdout.split("\0")[:-1]
        ]

    def git_diff(self, path: str | Path) -> GitDiff:
        file = PurePosixPath(self.inside(path))
        name = shlex.quote(f"HEAD:./{posixpath.relpath(file, _ROOT)}")
        shown = self.execute_command(f"git rev-parse && (git show {name} || exit 1)")
        if shown.exit_code not in (0, 1):
            raise ProvostError(shown.stderr)
        try:
            modified = self.environment.read_file(str(file)).decode(errors="replace")
        except NotFoundError:
            modified = None
        return GitDiff(modified=modified, original=None if shown.exit_code else shown.stdout)

    def pause(self) -> None:
        self.environment.pause()

    def resume(self) -> None:
        self.environment.resume()


def _git_status(letters: str) -> GitChangeStatus:
    if "D" in letters:
        return GitChangeStatus.DELETED
    return GitChangeStatus.ADDED if letters[0] in "A?" else GitChangeStatus.UPDATED


def _result_of(
    copy: Callable[[], int], source: str | Path, destination: str | Path
) -> FileOperationResult:
    result = FileOperationResult(
        success=False, source_path=str(source), destination_path=str(destination)
    )
    try:
        result.file_size, result.success = copy(), True
    except (OSError, ProvostError) as error:
        result.error = str(error)
    return result


class ProvostObservation(Observation):
    pass


class ProvostCommandAction(Action):
    command: str = Field(description="A script for sh. It starts in /workspace.")
    timeout: float = Field(default=300, gt=0, le=_LONGEST_TIMEOUT, description="In seconds.")

    def perform(self, workspace: ProvostWorkspace) -> tuple[str, bool]:
        outcome = workspace.run(self.command, ".", self.timeout)
        ending = f"[exit code {exit_code_of(outcome)}]"
        return outcome.stdout + stderr_of(outcome) + ending, not outcome.ok


class ProvostFileAction(Action):
    verb: Literal["read", "write", "edit"]
    path: str = Field(description="Absolute, or relative to /workspace.")
    offset: int = Field(default=0, ge=0, description="For read: the first byte.")
    content: str | None = Field(default=None, description="For write: all. For edit: the new text.")
    old_text: str = Field(default="", description="For edit: a text that is there exactly once.")

    def perform(self, workspace: ProvostWorkspace) -> tuple[str, bool]:
        environment, path = workspace.environment, workspace.inside(self.path)
        if self.verb == "read":
            data = environment.read_file(path, offset=self.offset, size=_LONGEST_READ + 1)
            text = data[:_LONGEST_READ].decode(errors="replace")
            more = f"\n[more from offset {self.offset + _LONGEST_READ}]"
            return text + (more if len(data) > _LONGEST_READ else ""), False
        if self.content is None:
            return f"`{self.verb}` needs `content`", True
        if self.verb == "write":
            environment.write_file(path, self.content)
        else:
            environment.edit_file(path, self.old_text, self.content)
        return f"Saved {path}", False


_Action = ProvostCommandAction | ProvostFileAction


def _acts_on_the_host(tool: Tool) -> bool:
    module = getattr(registered_tool_class(tool.name), "__module__", "")
    return module.startswith("openhands.tools.") and module.split(".")[2] != "task_tracker"


class _Executor(ToolExecutor[_Action, ProvostObservation]):
    def __init__(self, state: ConversationState) -> None:
        if not isinstance(state.workspace, ProvostWorkspace):
            raise TypeError("Provost's tools need a conversation with a ProvostWorkspace")
        if unsafe := [tool.name for tool in state.agent.tools if _acts_on_the_host(tool)]:
            raise ValueError(f"{', '.join(unsafe)} would act on the host; leave that tool out")
        self._workspace = state.workspace

    def __call__(self, action: _Action, conversation: object = None) -> ProvostObservation:
        try:
            text, is_error = action.perform(self._workspace)
        except ProvostError as error:
            text, is_error = f"provost: {error}", True
        return ProvostObservation.from_text(text, is_error)


class SandboxCommandTool(ToolDefinition[_Action, ProvostObservation]):
    @classmethod
    def create(cls, conv_state: ConversationState) -> Sequence[Self]:
        tool = cls(
            description="Runs a command in the sandbox. Files last from one call to the next.",
            action_type=ProvostCommandAction,
            observation_type=ProvostObservation,
            executor=_Executor(conv_state),
        )
        return [tool]


class SandboxFileTool(ToolDefinition[_Action, ProvostObservation]):
    @classmethod
    def create(cls, conv_state: ConversationState) -> Sequence[Self]:
        tool = cls(
            description="Reads, writes or edits a file in the sandbox.",
            action_type=ProvostFileAction,
            observation_type=ProvostObservation,
            executor=_Executor(conv_state),
        )
        return [tool]


register_tool(SandboxCommandTool.name, SandboxCommandTool)
register_tool(SandboxFileTool.name, SandboxFileTool)

TOOLS = [Tool(name=SandboxCommandTool.name), Tool(name=SandboxFileTool.name)]
