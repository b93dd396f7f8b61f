"""What a trial costs before and after a promotion, on the same tasks."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean

from supervisor.gateway.usage import Usage
from supervisor.journal.records import Trial
from supervisor.journal.state import Candidate, State
from supervisor.text import plural

MEASURES: list[tuple[str, str, Callable[[Trial], float]]] = [
    ("dollars", "${:,.5f}", lambda trial: trial.usage.dollars or 0.0),
    ("tokens", "{:,.0f}", lambda trial: trial.usage.tokens),
    ("model calls", "{:,.1f}", lambda trial: trial.usage.calls),
    ("seconds", "{:,.2f}", lambda trial: trial.seconds),
]


def cost_lines(state: State, candidate: Candidate) -> Iterator[str]:
    """Yield Markdown on the cost per trial before and after a promotion, and of its hearing."""
    hearing = state.batch(candidate.hearing.batch) if candidate.hearing else []
    epoch = hearing[0].batch.partition("/")[0] if hearing else candidate.epoch
    trials = [*state.batch(f"{epoch}/baseline"), *hearing]
    before_all = state.promoted_with(candidate)[0].parent
    old, new = (_by_task(trials, c) for c in (before_all, candidate.commit))
    # The gate runs the two arms on different tasks, and tasks differ in cost.
    both = sorted(old.keys() & new.keys())
    if both:
        yield f"The mean of one trial, over the {plural(len(both), 'task')} that both ran:"
        yield from ("", "| | before | after | change |", "| --- | --- | --- | --- |")
    for name, form, measure in MEASURES if both else ():
        before, after = (fmean(fmean(map(measure, arm[t])) for t in both) for arm in (old, new))
        if before or after or name == "tokens":
            change = f"{after / before - 1:+.0%}" if before else "new" if after else "none"
            yield f"| {name} | {form.format(before)} | {form.format(after)} | {change} |"
    if both:
        yield from _per_solved([[t for task in both for t in arm[task]] for arm in (old, new)])
    spent = sum((trial.usage for trial in hearing), Usage())
    yield ""
    if candidate.hearing:
        yield "The editable files go from {:,} to {:,} bytes.".format(*candidate.hearing.sizes)
    yield f"The hearing took {plural(len(hearing), 'trial')}: {spent}."


def _per_solved(arms: list[list[Trial]]) -> Iterator[str]:
    name, form, measure = MEASURES[0 if all(t.usage.dollars for arm in arms for t in arm) else 1]
    totals = [(_mean(arm, measure), _mean(arm, lambda trial: trial.score)) for arm in arms]
    if all(cost and solved for cost, solved in totals):
        before, after = (cost / solved for cost, solved in totals)
        figures = f"{form.format(before)} | {form.format(after)} | {after / before - 1:+.0%}"
        yield f"| {name} per solved task | {figures} |"


def _mean(trials: list[Trial], measure: Callable[[Trial], float]) -> float:
    """Each task counts once, however often it ran."""
    tasks = _by_task(trials, trials[0].commit).values()
    return fmean(fmean(map(measure, own)) for own in tasks)


def _by_task(trials: list[Trial], commit: str) -> dict[str, list[Trial]]:
    found = defaultdict(list)
    for trial in trials:
        if trial.commit == commit:
            found[trial.task].append(trial)
    return found
