"""An exact one-sided test of paired passes and failures."""

from __future__ import annotations

from math import ceil, comb, exp, lgamma, log, pi, sin, sqrt

MOST_PAIRS = 1000  # with more, the conditional test wastes too little to matter


def is_significant(higher: int, lower: int, pairs: int, risk: float) -> bool:
    """Whether, of so many independent pairs, `higher` exceeds `lower` by more than chance allows.

    McNemar's conditional test leaves a third of `risk` unused when few pairs differ. So outcomes
    are ranked by its mid-p value, and the p-value is the largest chance of one at least as extreme,
    over every rate at which pairs could differ.
    """
    flips = higher + lower
    tail = sum(comb(flips, wins) for wins in range(higher, flips + 1)) / (1 << flips)
    middle = tail - comb(flips, higher) / (2 << flips)
    if pairs > MOST_PAIRS or middle <= risk / 2:  # a tail is at most twice its mid-p value
        return tail <= risk
    return middle <= risk and _worst_case(middle, pairs) <= risk


def _worst_case(middle: float, pairs: int) -> float:
    extreme = [_as_extreme(flips, middle) for flips in range(pairs + 1)]
    ways = [_log_comb(pairs, flips) for flips in range(pairs + 1)]
    points, worst = ceil(20 * sqrt(pairs)), extreme[-1]
    for at in range(1, points):  # evenly spaced in standard deviations of the number of flips
        rate = sin(pi / 2 * at / points) ** 2
        odds, none = log(rate / (1 - rate)), pairs * log(1 - rate)
        chance = sum(exp(ways[k] + k * odds + none) * p for k, p in enumerate(extreme))
        worst = max(worst, chance)
    return worst


def _as_extreme(flips: int, middle: float) -> float:
    """The chance that so many fair flips have a mid-p value of `middle` or less."""
    tail = 0.0
    for wins in range(flips, -1, -1):
        mass = exp(_log_comb(flips, wins) - flips * log(2))
        if tail + mass / 2 > middle * (1 + 1e-9):
            break
        tail += mass
    return tail


def _log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
