"""The task kind `terminal`."""

from functools import partial
from pathlib import Path
from typing import Any

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.sandboxes.base import Sandbox
from supervisor.tasks.environment import Environment
from supervisor.tasks.kind import TaskKind
from supervisor.tasks.preflight import Examine
from supervisor.tasks.readers.harbor_folder import TaskFolder, read_folders
from supervisor.tasks.task import FINGERPRINT, Task, TaskSets
from supervisor.text import printable, some


class TerminalKind(TaskKind):
    """Tasks that are a folder with an image or Dockerfile, an instruction and tests.

    Docker's client is imported late, since reading the tasks has no use for it.
    """

    stored_as = "a folder for each task"
    reference = "solution/solve.sh"
    graded_in_place = in_task_container = True

    def load(self, path: Path) -> list[Task]:
        folders = read_folders(path)
        if refused := [
            f"{f.name} needs {' and '.join(u)}" for f in folders if (u := f.unsupported())
        ]:
            raise BadInput(f"{path}: not supported: {some(refused)}. Move those tasks elsewhere.")
        return [terminal_task(folder) for folder in folders]

    def environment(self, workspace: Workspace, sandbox: Sandbox) -> Environment:
        from supervisor.tasks.kinds.terminal.environment import TerminalEnvironment

        return TerminalEnvironment(workspace)

    def examiner(self, workspace: Workspace, repeats: int) -> Examine:
        from supervisor.tasks.kinds.terminal.check import terminal_flaw
        from supervisor.tasks.kinds.terminal.environment import TerminalEnvironment

        seconds = workspace.config.harness.timeout_seconds
        return partial(terminal_flaw, TerminalEnvironment(workspace), repeats, seconds)

    async def preflight(self, workspace: Workspace, tasks: TaskSets) -> None:
        from supervisor.tasks.kinds.terminal.downloads import require_downloads
        from supervisor.tasks.kinds.terminal.environment import TerminalEnvironment

        every = [*tasks.validation.values(), *tasks.train.values(), *tasks.test.values()]
        if any(task.folder and task.folder.download_in_tests() for task in every):
            settings = self.config.network, workspace.config.harness.timeout_seconds
            await require_downloads(TerminalEnvironment(workspace), every, *settings)

    def has_reference(self, task: Task) -> bool:
        return bool(task.folder and task.folder.has_solution)

    def setup(self, workspace: Workspace, tasks: TaskSets) -> dict[str, Any]:
        return {"grader": [sorted(self.config.test_hooks)], "network": self.config.network}

    def describe_trial(self, command: str, seconds: float) -> str:
        allowed = self.config.network
        network = "the network if the task allows it" if allowed else "no network but the model's"
        return (
            f"A trial runs `{command}` in the task's own container, for at most "
            f"$SUPERVISOR_SECONDS, with {network}. The work is in $SUPERVISOR_WORKDIR. The "
            "strategy's Python has only the standard library. Tests then score the container's "
            "state, with its services still up; what the strategy prints does not count."
        )


def terminal_task(folder: TaskFolder) -> Task:
    """Validate a task's folder and convert it to a Task."""
    folder.require_parts()
    public = {"id": printable(folder.name), "input": folder.instruction()}
    return Task(public["id"], public | {FINGERPRINT: folder.fingerprint()}, public, folder=folder)
