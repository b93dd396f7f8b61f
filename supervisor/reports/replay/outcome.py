"""Replay one candidate, and report the result as text or JSON."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from supervisor.config.workspace import Workspace
from supervisor.journal.records import Trial
from supervisor.journal.state import Candidate, State
from supervisor.journal.traces import trace_text
from supervisor.loop.sync import setup_of
from supervisor.reports.replay.rerun import Rerun, rerun_all, trials_of
from supervisor.reports.replay.verdicts import Recomputed
from supervisor.text import plural, some
from supervisor.trials.runner import TrialRunner


@dataclass(frozen=True)
class Replayed:
    """One candidate's recomputed verdict and rerun trials."""

    candidate: Candidate
    verdict: Recomputed | None
    reruns: list[Rerun]
    changed: list[str]  # settings that differ from when it was heard
    trimmed: int = 0  # trials that cannot rerun, as `gc` removed their traces

    @property
    def diverged(self) -> Rerun | None:
        return next((rerun for rerun in self.reruns if rerun.divergence), None)

    @property
    def same(self) -> bool:
        return not self.diverged and not (self.verdict and self.verdict.difference)

    def json(self) -> dict[str, Any]:
        first = self.diverged
        return {
            "id": self.candidate.id,
            "outcome": self.candidate.outcome,
            "same": self.same,
            "verdict": self.verdict,
            "trials": len(self.reruns),
            "trimmed": self.trimmed,
            "unrecorded": sum(bool(rerun.unrecorded) for rerun in self.reruns),
            "not_compared": sum(not rerun.compared for rerun in self.reruns),
            "divergence": first and first.divergence and _where(first) | asdict(first.divergence),
            "environment": [_where(r) | asdict(d) for r in self.reruns for d in r.incidental],
            "settings_changed": self.changed,
            "traces": [_where(rerun) | rerun.trace for rerun in self.reruns if rerun.trace],
        }

    def lines(self) -> Iterator[str]:
        for rerun in (rerun for rerun in self.reruns if rerun.trace):
            now = rerun.trial.model_copy(update={k: rerun.trace[k] for k in ("score", "status")})
            yield f"##### {_name(rerun.trial)}\n{trace_text(now, rerun.trace)}"
        yield f"Candidate {self.candidate.id}: {self._verdict()}"
        same = sum(rerun.compared and not rerun.divergence for rerun in self.reruns)
        if same:
            yield f"  {plural(same, 'trial')} reran from the record, to the same score."
        if self.trimmed:
            yield (
                f"  {plural(self.trimmed, 'trial')} cannot rerun: `supervisor gc` removed the "
                "traces. --live runs fresh ones."
            )
        for service, count in Counter(r.unrecorded for r in self.reruns if r.unrecorded).items():
            yield (
                f"  {plural(count, 'trial')} cannot rerun: calls to {service} were not recorded. "
                "--live runs fresh ones."
            )
        if aside := dict.fromkeys(r.trial.task for r in self.reruns if r.trial.set_aside):
            yield f"  Not rerun, as they were set aside: {some(aside)}."
        yield from self._incidental()
        if (first := self.diverged) and first.divergence:
            yield f"  First divergence: {_name(first.trial)}, in its {first.divergence.place}."
            yield f"    recorded: {first.divergence.recorded}"
            yield f"    replayed: {first.divergence.replayed}"
            if self.changed:
                yield f"  Changed since it was heard: {some(self.changed)}."

    def _verdict(self) -> str:
        verdict, outcome = self.verdict, self.candidate.outcome
        if verdict is None:
            return f"{outcome}, with no verdict of the gate's. {self.candidate.reason}"
        if verdict.skipped:
            return f"{verdict.recorded}, not recomputed: {verdict.skipped}."
        if verdict.difference:
            return f"THE VERDICT DIFFERS: {verdict.difference}."
        since = "" if outcome == verdict.recorded else f" It is now {outcome}."
        trials = plural(verdict.trials, "recorded trial")
        return f"{verdict.recorded} again, recomputed from {trials}.{since}"

    def _incidental(self) -> Iterator[str]:
        counts = Counter(c for rerun in self.reruns for c in {d.cause for d in rerun.incidental})
        examples = {d.cause: d for rerun in self.reruns[::-1] for d in rerun.incidental}
        for cause, found in examples.items():
            yield (
                f"  Differs only in {cause}: {plural(counts[cause], 'trial')}, such as "
                f"{found.recorded} against {found.replayed} ({found.place})."
            )


def _where(rerun: Rerun) -> dict[str, Any]:
    return rerun.trial.model_dump(include={"batch", "index", "arm"}) | {"task_id": rerun.trial.task}


def _name(trial: Trial) -> str:
    return f"the {trial.arm} on {trial.split} task {trial.task} (trace {trial.trace})"


async def replay_candidate(
    workspace: Workspace,
    runner: TrialRunner,
    state: State,
    candidate: Candidate,
    verdict: Recomputed | None,
    task: str | None,
    doing: Callable[[str], None],
) -> Replayed:
    """Rerun a candidate's trials against their recorded model replies."""
    recorded = trials_of(state, candidate, task)
    trials = [trial for trial in recorded if trial.batch not in state.trimmed]
    if (seed := state.seeds[candidate.epoch]) != workspace.config.seed:
        config = workspace.config.model_copy(update={"seed": seed})
        runner = replace(runner, workspace=replace(runner.workspace, config=config))

    def seen(done: int) -> None:
        doing(f"candidate {candidate.id}: {done} of {len(trials)} trials rerun")

    reruns = await rerun_all(runner, workspace.traces, trials, seen, keep=task is not None)
    changed = []
    if any(rerun.divergence for rerun in reruns):
        then, now = state.setups[candidate.epoch], setup_of(workspace, runner.tasks)
        names = [name for name in then | now if name != "adapter"]  # a commit names its own
        changed = [name for name in names if then.get(name) != now.get(name)]
    return Replayed(candidate, verdict, reruns, changed, len(recorded) - len(trials))
