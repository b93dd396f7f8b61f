"""Set a task aside that cannot be scored through no fault of a strategy's, so that a run goes on.

From then on it is not run and scores 0 for every strategy, until a new run tries it again.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from supervisor.errors import BrokenTask, Outage
from supervisor.gateway.model import BLOCKED
from supervisor.gateway.reply import Reply
from supervisor.journal.records import Trial
from supervisor.journal.state import State
from supervisor.journal.traces import read_trace
from supervisor.text import one_line
from supervisor.trials.runner import TrialRunner, TrialSpec

ALWAYS_ALLOWED = 2  # beyond these, at most half of the tasks that were tried


@dataclass
class SetAside:
    """Wraps the running of trials."""

    state: State
    runner: TrialRunner
    run_trial: Callable[[TrialSpec], Awaitable[Trial]]

    async def run(self, spec: TrialSpec) -> Trial:
        if reason := self.state.set_aside.get(f"{spec.split}/{spec.task}"):
            return self._skipped(spec, reason)
        try:
            trial = await self.run_trial(spec)
        except BrokenTask as error:
            if self._needed(spec):
                raise
            return self.runner.skipped(spec, self._allowed(spec, str(error)))
        if not (blocked := self._blocked(trial)):
            return trial
        # A candidate that could set tasks aside could hide what it breaks.
        own = spec.commit in (self.state.champion, self.state.challenger)
        if not own or self._needed(spec) or self._scored_before(trial):
            self.runner.warn(f"{spec.split} task {spec.task} scored 0. {blocked}")
            return trial
        return trial.model_copy(update={"set_aside": self._allowed(spec, blocked)})

    def _skipped(self, spec: TrialSpec, reason: str) -> Trial:
        self._warn(spec, reason)
        return self.runner.skipped(spec, reason)

    def _needed(self, spec: TrialSpec) -> bool:
        """Whether the gate must protect it, or it is the last task left of its split."""
        tasks, aside = self.runner.tasks.of(spec.split), self.state.set_aside
        last = all(name == spec.task or f"{spec.split}/{name}" in aside for name in tasks)
        return last or tasks[spec.task].must_pass

    def _blocked(self, trial: Trial) -> str | None:
        """Why the provider would not answer, if that lost the task."""
        if trial.score or not trial.blocked:
            return None
        calls = read_trace(self.runner.workspace.traces, trial)["exchanges"]
        reply = next(each["reply"] for each in calls if each["reply"]["status"] == BLOCKED)
        return f"{Reply(**reply).error()}."

    def _scored_before(self, trial: Trial) -> bool:
        own = self.state.batch(self.state.baseline_batch) if trial.split == "validation" else []
        return any(each.task == trial.task and each.score for each in own)

    def _allowed(self, spec: TrialSpec, reason: str) -> str:
        """The reason to record. Raises Outage if so many fail that the fault is not the tasks'."""
        name, reason = f"{spec.split}/{spec.task}", self.runner.secrets.hide(one_line(reason, 600))
        failed = {*self.state.set_aside, name}
        if len(failed) > max(ALWAYS_ALLOWED, len({*self.state.durations, name}) // 2):
            raise Outage(f"Most of the tasks tried cannot be scored, such as {spec.task}. {reason}")
        self._warn(spec, reason)
        # The journal may be published, and the reason may quote a sealed task's tests.
        return "It could not be scored." if spec.split == "test" else reason

    def _warn(self, spec: TrialSpec, reason: str) -> None:
        self.runner.warn(
            f"{spec.split} task {spec.task} is set aside, and scores 0 for every strategy. {reason}"
        )
