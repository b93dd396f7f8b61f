"""The parts that the steps work with. supervisor/wiring/context.py puts them together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from improver.base import Improver
from supervisor.config.schema import Config, ModelConfig
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.gateway.model import Model
from supervisor.gateway.server import Gateway
from supervisor.journal.git.objects import Repo
from supervisor.journal.git.view import View
from supervisor.journal.records import Trial
from supervisor.journal.state import State
from supervisor.journal.store import Journal
from supervisor.loop.evidence.folder import Evidence
from supervisor.loop.rebuild_gate import MakeGate
from supervisor.loop.scripts import ScriptWatcher
from supervisor.loop.worktrees import Worktrees
from supervisor.redaction import Secrets
from supervisor.sandboxes.base import Sandbox
from supervisor.tasks.task import TaskSets
from supervisor.trials.memory.run_memory import RunMemory
from supervisor.trials.pool import Pool
from supervisor.trials.runner import TrialRunner, TrialSpec


class Reporter(Protocol):
    """Receives progress messages for the user."""

    def say(self, line: str) -> None:
        """Report an event."""

    def doing(self, activity: str) -> None:
        """Report the current activity, replacing the last."""


class Reviewer(Protocol):
    """An outside review of promotions, such as pull requests."""

    async def sync(self) -> bool:
        """Show new promotions to whoever reviews them, and record their answers so far.
        Says whether an answer can arrive while a run waits."""


def _no_model(config: ModelConfig, table: str) -> Model:
    raise BadInput(f"[{table}] cannot be used here: this run context makes no further models.")


@dataclass(frozen=True)
class RunContext:
    """The workspace, journal, runner, improver and other parts that the loop's steps use."""

    workspace: Workspace
    tasks: TaskSets
    journal: Journal
    repo: Repo
    view: View
    sandbox: Sandbox
    gateway: Gateway
    runner: TrialRunner
    pool: Pool
    evidence: Evidence
    improver: Improver
    improver_model: Model | None
    make_gate: MakeGate
    secrets: Secrets
    report: Reporter
    reviewer: Reviewer | None
    make_model: Callable[[ModelConfig, str], Model] = _no_model  # with the name of its table
    memory: RunMemory | None = None
    scripts: ScriptWatcher | None = None
    worktrees: Worktrees = field(default_factory=Worktrees)

    @property
    def config(self) -> Config:
        return self.workspace.config

    @property
    def state(self) -> State:
        return self.journal.state

    async def run_trials(self, activity: str, specs: Sequence[TrialSpec]) -> list[Trial]:
        def seen(done: int) -> None:
            self.report.doing(f"{activity}: {done} of {len(specs)} trials")

        seen(0)
        trials = await self.pool.run(specs, seen)
        if self.memory and (taught := [trial for trial in trials if trial.purpose == "train"]):
            self.report.doing(f"{activity}: updating the memory")
            await self.memory.learn(taught)
        return trials
