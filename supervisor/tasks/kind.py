"""What the supervisor asks of a task kind. A new kind is one subclass: see docs/python.md."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from supervisor import plugins
from supervisor.config.schema import TasksConfig
from supervisor.config.workspace import Workspace
from supervisor.sandboxes.base import Sandbox
from supervisor.sandboxes.toolchain import Toolchain
from supervisor.tasks.environment import Environment
from supervisor.tasks.preflight import Examine
from supervisor.tasks.task import Task, TaskSets


class TaskKind(ABC):
    """How tasks are read, where their trials run, and how those are scored."""

    stored_as = "rows"  # what a split holds, for messages
    reference = "`expected`"  # what `tasks check` tries as the right answer, for messages
    short_answer = False  # what is graded is one short answer, which `expected` gives
    answer_is_label = False  # so training data can be balanced by it
    graded_in_place = False  # by tests that run where the trial did
    in_task_container = False  # the harness runs with the task's own programs and time limit

    def __init__(self, config: TasksConfig) -> None:
        self.config = config

    @abstractmethod
    def load(self, path: Path) -> list[Task]:
        """The tasks of one split. Raises BadInput, naming the place and the fix."""

    @abstractmethod
    def environment(self, workspace: Workspace, sandbox: Sandbox) -> Environment:
        """Where trials run and are scored."""

    @abstractmethod
    def examiner(self, workspace: Workspace, repeats: int) -> Examine:
        """Tells `tasks check` whether a task is broken, trivial or flaky."""

    @property
    def own_images(self) -> bool:
        """Whether each task brings the Docker image that its trials run in."""
        return self.in_task_container

    async def preflight(self, workspace: Workspace, tasks: TaskSets) -> None:
        """Raise BadInput if trials could only mislead. It runs before a command's first trial."""
        return

    def has_reference(self, task: Task) -> bool:
        return task.expected is not None

    def setup(self, workspace: Workspace, tasks: TaskSets) -> dict[str, Any]:
        """What scores depend on besides the rows, as JSON by name. A change starts a new baseline.
        A list under "grader" is added to the grader's own settings."""
        return {}

    def describe_trial(self, command: str, seconds: float) -> str:
        """What the improver is told of a trial."""
        return (
            f"A trial runs `{command}` for at most {seconds:g} seconds, with no network but the "
            "model's. Nothing can be installed: try a draft to see whether a package is there."
        )

    def notes(self, tasks: TaskSets) -> list[str]:
        """What `tasks check` should say of the tasks as a whole."""
        return []

    def programs(self, workspace: Workspace) -> list[str]:
        """More programs that must work inside the sandbox."""
        return []

    def answer_paths(self, workspace: Workspace) -> list[Path]:
        """What else holds answers, and so is hidden from every sandbox."""
        return []

    def restrict(self, toolchain: Toolchain, workspace: Workspace) -> Toolchain:
        """Takes answers out of the installed software that a sandbox shows."""
        return toolchain


def task_kind(config: TasksConfig) -> TaskKind:
    """Create the configured task kind."""
    kind: TaskKind = plugins.load(plugins.TASK_KINDS, config.kind)(config)
    return kind
