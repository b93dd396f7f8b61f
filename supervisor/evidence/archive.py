"""Every strategy tried under today's settings, with its estimated score and cost."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

from supervisor.journal.records import Trial
from supervisor.journal.state import Candidate, State
from supervisor.text import plural

Means = dict[tuple[str, str], float]  # by split and task
PASS = 0.5
MOST_SUGGESTED = 2


@dataclass(frozen=True)
class Entry:
    id: int  # 0 for the strategy that the baseline measured
    commit: str
    outcome: str
    score: float
    tokens: float  # per trial
    dollars: float | None
    trials: int

    @property
    def cost(self) -> float:
        return self.tokens if self.dollars is None else self.dollars


def archive(state: State) -> list[Entry]:
    """The gate aims trials at weak tasks, so a plain mean would mislead. Instead a candidate's
    score is its parent's, plus its mean change on the tasks that the parent passes and on those
    that it fails, each weighted by its share."""
    baseline = state.batch(state.baseline_batch)
    if not baseline:
        return []
    trials = trials_by_commit(state)
    scores = {commit: task_means(listed) for commit, listed in trials.items()}
    start = state.epoch_start
    levels = {start: fmean(trial.score for trial in baseline)}
    entries = [_entry(0, start, "baseline", levels[start], trials[start])]
    for candidate in state.current:
        commit, parent = candidate.commit, candidate.proposed.parent
        if candidate.verdict and commit in scores and parent in levels:
            levels[commit] = _estimate(levels[parent], scores[parent], scores[commit])
            entries.append(
                _entry(candidate.id, commit, candidate.outcome, levels[commit], trials[commit])
            )
    return entries


def trials_by_commit(state: State) -> dict[str, list[Trial]]:
    """This epoch's."""
    trials = defaultdict(list)
    for name in state.batches:
        if name.startswith(f"{state.epoch}/"):
            for trial in state.batch(name):
                trials[trial.commit].append(trial)
    return trials


def task_means(trials: Iterable[Trial]) -> Means:
    scores = defaultdict(list)
    for trial in trials:
        scores[trial.split, trial.task].append(trial.score)
    return {task: fmean(listed) for task, listed in scores.items()}


def _estimate(level: float, parent: Means, own: Means) -> float:
    pairs = [(parent[task], own[task]) for task in own if task in parent]
    estimate = level
    for passed, share in ((True, level), (False, 1 - level)):
        changes = [new - old for old, new in pairs if (old >= PASS) == passed]
        estimate += share * fmean(changes) if changes else 0.0
    return min(1.0, max(0.0, estimate))


def _entry(number: int, commit: str, outcome: str, score: float, trials: list[Trial]) -> Entry:
    priced = any(trial.usage.dollars is not None for trial in trials)
    dollars = fmean(trial.usage.dollars or 0.0 for trial in trials) if priced else None
    tokens = fmean(trial.usage.tokens for trial in trials)
    return Entry(number, commit, outcome, score, tokens, dollars, len(trials))


def frontier(entries: list[Entry]) -> list[Entry]:
    """Those that no other beats on both score and cost, cheapest first. None that is reverted."""
    best: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: (entry.cost, -entry.score, entry.id)):
        if entry.outcome != "reverted" and (not best or entry.score > best[-1].score):
            best.append(entry)
    return best


def flips(state: State, candidate: Candidate) -> tuple[list[str], list[str]]:
    """The training tasks that a candidate fixed and broke."""
    parent = task_means(
        state.batch(state.training_batch(candidate.proposed.parent, candidate.epoch))
    )
    fixed: list[str] = []
    broke: list[str] = []
    for key, mean in task_means(state.batch(candidate.training_batch)).items():
        if key in parent and (parent[key] >= PASS) != (mean >= PASS):
            (fixed if mean >= PASS else broke).append(key[1])
    return fixed, broke


def suggestions(state: State) -> list[str]:
    """Near misses to repair and candidates to merge, among those built on today's champion."""
    heard = [c for c in state.current if c.verdict and not c.reverted and not state.is_adapter(c)]
    rivals = [c for c in heard if c.proposed.parent == state.champion]
    lines = [
        f"Repair candidate {c.id}, a near miss. {c.summary}"
        for c in [c for c in rivals if c.near_miss][-MOST_SUGGESTED:]
    ]
    changes = {c.id: flips(state, c) for c in rivals}
    gains = {n: set(fixed) for n, (fixed, broke) in changes.items() if len(fixed) > len(broke)}
    # Their samples differ, so a task tells them apart only if both ran it.
    missed = {
        c.id: {t.task for t in state.batch(c.training_batch) if t.score < PASS} for c in rivals
    }
    pairs = [
        (a, b) for a, b in combinations(gains, 2) if gains[a] & missed[b] and gains[b] & missed[a]
    ]
    pairs.sort(key=lambda pair: -len(gains[pair[0]] | gains[pair[1]]))
    return lines + [
        f"Merge candidates {a} and {b}: they fix different training tasks, "
        f"{plural(len(gains[a] | gains[b]), 'task')} between them."
        for a, b in pairs[:MOST_SUGGESTED]
    ]
