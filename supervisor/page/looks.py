"""Each look at the sealed tasks, as aggregates only."""

from dataclasses import dataclass

from supervisor.evidence.archive import Means, task_means
from supervisor.gateway.usage import Usage
from supervisor.journal.records import Trial
from supervisor.page.history import History, Look
from supervisor.page.veil import Veil
from supervisor.page.words import per_solved
from supervisor.reports.intervals import Estimate, gain_interval, score_interval


@dataclass(frozen=True)
class Arm:
    commit: str
    score: Estimate
    cost: str  # per solved task


@dataclass(frozen=True)
class Sealed:
    number: int
    at: float
    iteration: int
    model: str | None
    own_model: bool
    current: bool  # of today's champion, in today's epoch
    tasks: int
    first: Arm
    champion: Arm
    gain: Estimate
    fixed: int
    broke: int


def sealed_results(history: History, model: str | None, veil: Veil) -> list[Sealed]:
    state, results = history.state, []
    for number, look in enumerate(history.looks, 1):
        before, after = _paired(look)
        if not before:
            continue
        old, new = list(before.values()), list(after.values())
        results.append(
            Sealed(
                number=number,
                at=look.at,
                iteration=look.iteration,
                model=look.record.model and veil.line(look.record.model),
                own_model=look.record.model == model,
                current=(look.record.commits[-1], look.epoch) == (state.champion, state.epoch),
                tasks=len(old),
                first=_arm(look.arms[0], before),
                champion=_arm(look.arms[-1], after),
                gain=gain_interval(old, new),
                fixed=sum(b > a for a, b in zip(old, new, strict=True)),
                broke=sum(b < a for a, b in zip(old, new, strict=True)),
            )
        )
    return results


def _paired(look: Look) -> tuple[Means, Means]:
    before, after = task_means(look.arms[0]), task_means(look.arms[-1])
    both = sorted(before.keys() & after.keys())
    return {task: before[task] for task in both}, {task: after[task] for task in both}


def _arm(trials: list[Trial], means: Means) -> Arm:
    paired = [trial for trial in trials if (trial.split, trial.task) in means]
    usage = sum((trial.usage for trial in paired), Usage())
    cost = per_solved(usage.tokens, usage.dollars, sum(trial.score for trial in paired))
    return Arm(trials[0].commit, score_interval(list(means.values())), cost)
