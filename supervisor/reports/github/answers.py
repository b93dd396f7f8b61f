"""A few answers before and after a promotion, from its hearing's traces."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gates import TaskRow
from supervisor.journal.records import Trial
from supervisor.journal.state import Candidate, State
from supervisor.journal.traces import read_trace, without_images
from supervisor.tasks.task import as_text

HEADER = ("task", "input", "before", "after")


@dataclass(frozen=True)
class Answers:
    """The two strategies' trials of one hearing, and the baseline's where the champion had none."""

    traces: Path
    before: list[Trial]
    after: list[Trial]

    @classmethod
    def of(cls, state: State, traces: Path, last: Candidate) -> "Answers":
        trials = state.batch(last.hearing.batch) if last.hearing else []
        trials += state.batch(f"{state.promoted_in(last)}/baseline")
        parent = state.promoted_with(last)[0].parent
        before, after = ([t for t in trials if t.commit == c] for c in (parent, last.commit))
        return cls(traces, before, after)

    def rows(self, tasks: list[TaskRow]) -> Iterator[list[str]]:
        """For each task whose traces remain: its id, its input and the two answers, unescaped."""
        for row in tasks:
            old = self._typical(self.before, row.task, row.champion_mean)
            new = self._typical(self.after, row.task, row.candidate_mean)
            traces = [read_trace(self.traces, trial) for trial in (old, new) if trial]
            if len(traces) == 2 and all(traces):
                asked = without_images(as_text(traces[1].get("task", {}).get("input", "")))
                answers = (t.get("answer", "").strip() or f"({t.get('status')})" for t in traces)
                yield [row.task, asked, *answers]

    def _typical(self, trials: list[Trial], task: str, mean: float | None) -> Trial | None:
        """The trial nearest its arm's mean, so that a lucky one does not stand for it."""
        own = (trial for trial in trials if trial.task == task)
        return min(own, key=lambda trial: abs(trial.score - (mean or 0.0)), default=None)
