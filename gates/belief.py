"""Where on a panel a gain would show, given the results so far.

Three accounts of the candidate compete: it is the champion again, it fixed some task, or it
raised every task's odds a little. They pick tasks and stakes and say when to give up. Nothing here
is proof, so a wrong account costs trials or a missed gain, never a false promotion.
"""

from __future__ import annotations

from math import exp, lgamma, sqrt
from typing import NamedTuple

from gates.case import Case
from gates.evidence import Tally, growth, kelly

FIX_SHARE = 0.8  # of the room above the champion, that a fix is expected to close
FIX_WEIGHT = 4.0  # how firmly, in trials
BROAD_SHIFT = 1.0  # in log odds
BROAD_WEIGHT = 30.0
_NONE = Tally()


class Wager(NamedTuple):
    position: int
    stake: float
    growth: float


class Belief:
    """Each list has one entry a task, in the order of `case.tasks`."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._prior = case.history.prior()
        self._dispersion = case.history.dispersion()
        self._odds_ratio = exp(BROAD_SHIFT * max(0.4, sqrt(self._dispersion)))
        size = len(case.tasks)
        self._rates = [(0.0, 0.0, 0.0)] * size  # the champion's, if fixed, if broadly better
        self._broad_log = [0.0] * size
        self._broad_total = 0.0
        self.fix_odds = [0.0] * size  # weighted by the room above the champion
        self.fix_value = [0.0] * size  # how much one more trial would move `fix_odds`
        self.broad_value = [0.0] * size  # the same for `broad_odds`, as a share of it
        for position in range(size):
            self.update(position)
        self._room = max(1.0, sum(self.fix_odds))

    def update(self, position: int) -> None:
        case, scale = self._case, 1 / self._dispersion
        task = case.tasks[position]
        past, fresh = case.history.pooled.get(task, _NONE), case.champion.get(task, _NONE)
        weight = sum(self._prior) + scale * (past.count + fresh.count)
        rate = (self._prior[0] + scale * (past.total + fresh.total)) / weight
        rate = min(max(rate, 1e-4), 1 - 1e-4)
        seen = case.candidate.get(task, _NONE)
        count, total = scale * seen.count, scale * seen.count * seen.mean
        raised = self._odds_ratio * rate / (1 + (self._odds_ratio - 1) * rate)
        same_log, same = _fit(rate, weight, count, total)
        fix_log, fixed = _fit(rate + FIX_SHARE * (1 - rate), FIX_WEIGHT, count, total)
        broad_log, broad = _fit(raised, min(weight, BROAD_WEIGHT * scale), count, total)

        self._rates[position] = rate, fixed, broad
        self._broad_total += broad_log - same_log - self._broad_log[position]
        self._broad_log[position] = broad_log - same_log
        # A result far below the champion's also fits "the same" badly, but it is no fix.
        odds = (1 - rate) * exp(min(fix_log - same_log, 200)) if fixed > rate else 0.0
        self.fix_odds[position] = odds
        self.fix_value[position] = odds * _separation(same, fixed, scale)
        self.broad_value[position] = _separation(same, broad, scale)
        if broad < rate and broad_log > same_log:
            self._broad_total -= self._broad_log[position]
            self._broad_log[position] = 0.0

    @property
    def broad_odds(self) -> float:
        return exp(min(self._broad_total, 200))

    @property
    def odds(self) -> float:
        """How much better a gain of either kind explains the results than no change does."""
        return sum(self.fix_odds) / self._room + self.broad_odds

    def wagers(self) -> list[Wager]:
        """The stake on each task and the growth it promises, supposing that there is a gain."""
        odds = max(self.odds, 1e-300)
        broad_chance, per_fix = self.broad_odds / odds, 1 / (odds * self._room)
        wagers = []
        for position, (rate, fixed, broad) in enumerate(self._rates):
            fix_chance = self.fix_odds[position] * per_fix
            change = fix_chance * (fixed - rate) + broad_chance * (broad - rate)
            if change > 0.004:
                after = rate + change
                square = change**2 + self._dispersion * (rate * (1 - rate) + after * (1 - after))
                wagers.append(Wager(position, kelly(change, square), growth(change, square)))
        return wagers


def _fit(rate: float, weight: float, count: float, total: float) -> tuple[float, float]:
    """The log likelihood of some results under a beta prior, and the mean after them."""
    if not count:
        return 0.0, rate
    passes, failures = rate * weight, (1 - rate) * weight
    after = lgamma(passes + total) + lgamma(failures + count - total) - lgamma(weight + count)
    before = lgamma(passes) + lgamma(failures) - lgamma(weight)
    return after - before, (passes + total) / (weight + count)


def _separation(one: float, other: float, scale: float) -> float:
    """The squared Hellinger distance: how well one trial tells two rates apart."""
    overlap = sqrt(one * other) + sqrt((1 - one) * (1 - other))
    return float(1 - overlap**scale)
