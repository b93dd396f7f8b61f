"""What a gate can conclude, and at what cost, worked out before the trials are spent."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import ceil, log, log1p, sqrt
from random import Random
from statistics import fmean

from gates.evidence import MAX_STAKE, Tally
from gates.gate import Gate
from gates.hearing import hear
from gates.records import Arm
from gates.settings import Settings

POWER = 0.8
GOOD_SHARE = 0.1  # of a run's candidates, assumed for its expected trials
HEARINGS = 20  # simulated for each effect,
TRIALS = 25_000  # or as many as fit in this many trials
GAINS = (0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8)

Rates = dict[str, float]


@dataclass(frozen=True)
class TaskNoise:
    """The champion's baseline on one task. `noise` is the standard deviation of one trial."""

    task: str
    trials: int
    rate: float
    noise: float


@dataclass(frozen=True)
class Forecast:
    """The smallest effects are those kept 80% of the time, or None if none is."""

    tasks: tuple[TaskNoise, ...]
    mean_score: float
    smallest_gain: float | None
    smallest_fix: int | None
    useless_trials: int
    good_trials: int
    run_trials: int
    warnings: tuple[str, ...]


def caveats(tasks_count: int, settings: Settings, confirmations: int = 0) -> list[str]:
    """What so few tasks, or such settings, cannot show. Needs no trials."""
    if not tasks_count:
        return ["There are no validation tasks, so no candidate can be promoted. Add some."]
    notes = []
    risk = settings.share(confirmations + 1)
    if settings.objective in ("tokens", "dollars"):
        risk /= 2
    pairs = ceil(log(1 / risk) / log1p(MAX_STAKE))  # if the candidate wins every one
    if settings.scope == "sample":
        notes += _sample_caveats(tasks_count, pairs)
    elif tasks_count <= 10:
        these = "this one task" if tasks_count == 1 else f"these {tasks_count} tasks"
        notes.append(
            f"A promotion will show a gain on {these} and says nothing of any other. "
            "Add tasks for a wider claim."
        )
    fewest = 2 * pairs + (2 * (tasks_count - 1) if settings.scope == "panel" else 0)
    if settings.max_trials is not None and settings.max_trials < fewest:
        notes.append(
            f"max_trials is {settings.max_trials}, but proving a gain and clearing the other tasks "
            f"takes {fewest} trials or more, so no gain can be promoted. Raise it or leave it out."
        )
    if settings.scope == "panel" and settings.allowed_regressions >= tasks_count:
        notes.append("allowed_regressions covers every task, so no broken task is vetoed.")
    return notes


def _sample_caveats(rows: int, pairs: int) -> list[str]:
    if rows < pairs:
        return [
            f"The sample scope uses each row once and needs {pairs} or more to prove anything, so "
            f'with {rows} no gain can be promoted. Add rows or set scope = "panel".'
        ]
    if rows < 300:
        points = min(100, round(100 * 1.8 * pairs / rows))
        return [f"With {rows} rows, a gain under about {points} points can seldom be proven."]
    return []


def forecast(
    gate: Gate, *, candidates: int, width: int = 1, max_trials: int | None = None
) -> Forecast:
    """Simulate hearings against the observed baseline. `max_trials` is the whole run's budget."""
    settings, own = gate.settings, gate.history.own
    warnings = caveats(len(gate.tasks), settings, gate.confirmations)
    if not own:
        warnings += ["There is no baseline yet to forecast from."] if gate.tasks else []
        return Forecast((), 0.0, None, None, 0, 0, 0, tuple(warnings))
    spread = gate.history.dispersion()
    tasks = tuple(_noise(task, own[task], spread) for task in gate.tasks if task in own)
    world = _World(gate, width, candidates)
    gain, by_gain = world.smallest([g for g in GAINS if g <= world.room], world.raised)
    fix, by_fix = world.smallest(world.fix_counts(), world.fixed)
    useless = world.play(lambda: world.rates)[1]
    good = by_gain or by_fix
    run = round(candidates * (useless + GOOD_SHARE * max(0, good - useless)))
    if world.room < 0.02:
        warnings.append("The champion passes nearly everything, so there is no gain left to show.")
    elif gain is None and fix is None:
        warnings.append("No gain of any size is kept 80% of the time. Add tasks or trials.")
    if max_trials is not None and max_trials < max(run, good):
        warnings.append(
            f"The run is limited to {max_trials} trials, but {candidates} candidates should take "
            f"about {run}, and one promotion about {round(good)}."
        )
    mean = fmean(task.rate for task in tasks)
    fixes = None if fix is None else int(fix)
    return Forecast(tasks, mean, gain, fixes, round(useless), round(good), run, tuple(warnings))


def _noise(task: str, tally: Tally, spread: float) -> TaskNoise:
    variance = spread * tally.mean * (1 - tally.mean) * tally.count / max(1, tally.count - 1)
    return TaskNoise(task, int(tally.count), tally.mean, min(0.5, sqrt(variance)))


class _World:
    """Candidates with known effects, heard by a copy of the gate."""

    def __init__(self, gate: Gate, width: int, candidates: int) -> None:
        self._gate = copy(gate)
        self._gate.settings = replace(gate.settings, objective="score")
        self._gate.confirmations += round(candidates * GOOD_SHARE)  # as if halfway through the run
        self._width = width
        self._rng = Random(f"forecast {gate.seed}")
        self._sample = gate.settings.scope == "sample"
        self._spread = gate.history.dispersion()
        own = gate.history.own
        passes, failures = (0.0, 0.0) if self._sample else gate.history.prior()
        if all(tally.mean in (0, 1) for tally in own.values()) or self._spread < 1:
            passes = failures = 0.0
        known = {t: (n.total + passes) / (n.count + passes + failures) for t, n in own.items()}
        pool = list(known.values())
        self.rates = {t: known[t] if t in known else self._rng.choice(pool) for t in gate.tasks}
        self.room = 1 - fmean(self.rates.values())
        self._weak = [task for task, rate in self.rates.items() if rate < 0.5]

    def fix_counts(self) -> list[float]:
        weak = len(self._weak)
        return sorted({min(weak, round(1.5**power)) for power in range(24)} - {0})

    def fixed(self, count: float) -> Rates:
        level = 1.0 if self._sample else 0.95
        return self.rates | dict.fromkeys(self._rng.sample(self._weak, int(count)), level)

    def raised(self, gain: float) -> Rates:
        """Every task closes the same share of its room; on rows, one breaks for five fixed."""
        share = gain / self.room
        if not self._sample or self._spread < 1:
            return {task: rate + share * (1 - rate) for task, rate in self.rates.items()}
        lost = min(gain / 4, self.room - gain, (1 - self.room) / 4)
        up, down = (gain + lost) / self.room, lost / max(1 - self.room, 1e-9)
        draw = self._rng.random
        return {
            task: float(draw() < rate * (1 - down) + (1 - rate) * up)
            for task, rate in self.rates.items()
        }

    def smallest(
        self, sizes: Sequence[float], effect: Callable[[float], Rates]
    ) -> tuple[float | None, float]:
        """By bisection, the smallest effect that is kept often enough, and its mean trials."""
        found: tuple[float | None, float] = None, 0.0
        while sizes:
            middle = len(sizes) // 2
            size = sizes[middle]
            kept, trials = self.play(lambda size=size: effect(size))  # type: ignore[misc]
            if kept >= POWER:
                found, sizes = (size, trials), sizes[:middle]
            else:
                sizes = sizes[middle + 1 :]
        return found

    def play(self, candidate: Callable[[], Rates]) -> tuple[float, float]:
        """The share of such candidates that is promoted, and their mean trials."""
        arms = {"champion": self.rates}

        def run_trial(task: str, arm: Arm) -> float:
            rate = arms[arm][task]
            return min(1.0, rate + sqrt(self._spread) * ((self._rng.random() < rate) - rate))

        heard = kept = trials = 0
        while heard < HEARINGS and trials < TRIALS:
            arms["candidate"] = candidate()
            heard += 1
            _, verdict = hear(self._gate.open(heard, width=self._width), run_trial)
            kept, trials = kept + verdict.promoted, trials + verdict.trials
        return kept / heard, trials / heard
