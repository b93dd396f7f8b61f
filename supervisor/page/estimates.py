"""Pass rates and costs for the charts: the archive's estimates in every epoch, with intervals."""

from dataclasses import dataclass, replace
from math import hypot
from statistics import fmean

from supervisor.evidence.archive import (
    PASS,
    Entry,
    Means,
    archive,
    frontier,
    task_means,
    trials_by_commit,
)
from supervisor.journal.state import Candidate, State
from supervisor.page.history import History
from supervisor.reports.intervals import Estimate, gain_interval, score_interval


@dataclass(frozen=True)
class Point:
    id: int  # 0 for a baseline, the only one that is measured rather than estimated
    commit: str
    outcome: str
    score: float
    low: float
    high: float
    tokens: float
    dollars: float | None
    frontier: bool


@dataclass(frozen=True)
class Reign:
    """The champion from one iteration on."""

    iteration: int
    point: Point
    training: Estimate | None  # its plain mean on a random sample of the training tasks


@dataclass(frozen=True)
class Epoch:
    number: int
    cause: str
    start: int
    end: int
    points: list[Point]
    reigns: list[Reign]

    def point(self, commit: str) -> Point | None:
        return next((point for point in self.points if point.commit == commit), None)


def epochs(history: History) -> list[Epoch]:
    """Those with a baseline. Scores from different epochs do not compare."""
    state, found = history.state, []
    for number, cause in history.causes.items():
        if baseline := state.batch(f"{number}/baseline"):
            then = replace(state, epoch=number, epoch_start=baseline[0].commit)
            start = sum(candidate.epoch < number for candidate in state.candidates)
            epoch = Epoch(number, cause, start, start + len(then.current), _points(then), [])
            last = state.champion if number == state.epoch else None
            found.append(replace(epoch, reigns=_reigns(then, epoch, last)))
    return found


def _points(state: State) -> list[Point]:
    means = {commit: task_means(listed) for commit, listed in trials_by_commit(state).items()}
    entries = archive(state)
    best = {entry.id for entry in frontier(entries)}
    points: list[Point] = []
    by_commit: dict[str, Point] = {}
    for entry in entries:
        if entry.id:
            parent = state.candidates[entry.id - 1].proposed.parent
            low, high = _bounds(entry, by_commit[parent], means[parent], means[entry.commit])
        else:
            measured = score_interval(list(task_means(state.batch(state.baseline_batch)).values()))
            low, high = min(measured["low"], entry.score), max(measured["high"], entry.score)
        cost = (entry.tokens, entry.dollars, entry.id in best)
        points.append(Point(entry.id, entry.commit, entry.outcome, entry.score, low, high, *cost))
        by_commit[entry.commit] = points[-1]
    return points


def _bounds(entry: Entry, parent: Point, before: Means, after: Means) -> tuple[float, float]:
    """The archive's estimate is a sum of three uncertain terms: the parent's level, and the change
    on the tasks that it passes and on those that it fails. Their margins add in quadrature."""
    pairs = [(before[task], score) for task, score in after.items() if task in before]
    down, up, carried = [], [], 1.0
    for passed, share in ((True, parent.score), (False, 1 - parent.score)):
        change = _change([pair for pair in pairs if (pair[0] >= PASS) == passed], passed)
        down.append(share * (change["mean"] - change["low"]))
        up.append(share * (change["high"] - change["mean"]))
        carried += change["mean"] if passed else -change["mean"]
    low = entry.score - hypot(carried * (parent.score - parent.low), *down)
    high = entry.score + hypot(carried * (parent.high - parent.score), *up)
    return max(0.0, low), min(1.0, high)


def _change(pairs: list[tuple[float, float]], passed: bool) -> Estimate:
    if not pairs:  # the archive takes them as unchanged, but any of them may have flipped
        return {"mean": 0.0, "low": -float(passed), "high": float(not passed)}
    before, after = zip(*pairs, strict=True)
    change, level = gain_interval(before, after), fmean(before)
    low, high = max(change["low"], -level), min(change["high"], 1 - level)
    return {"mean": change["mean"], "low": low, "high": high}


def _reigns(state: State, epoch: Epoch, last: str | None) -> list[Reign]:
    """The champion after an iteration is the next one's parent, which allows for reverts."""
    heard = state.current
    commits = [candidate.proposed.parent for candidate in heard]
    commits.append(last or (_after(heard[-1]) if heard else state.epoch_start))
    reigns: list[Reign] = []
    for iteration, commit in enumerate(commits, epoch.start):
        if (not reigns or reigns[-1].point.commit != commit) and (point := epoch.point(commit)):
            scores = [trial.score for trial in state.batch(state.training_batch(commit))]
            reigns.append(Reign(iteration, point, score_interval(scores) if scores else None))
    return reigns


def _after(candidate: Candidate) -> str:
    promoted = candidate.verdict and candidate.verdict.promoted and not candidate.held
    return candidate.commit if promoted else candidate.proposed.parent
