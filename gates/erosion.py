"""Condition 3: the mean score did not wear down."""

from __future__ import annotations

from gates.case import Case, Ruling, Steps
from gates.evidence import Bet, Moments, growth, kelly
from gates.settings import Tolerance

WEAR = 0.2  # the share of each task's score that the bet on widespread losses expects to be lost


def rule_out_erosion(case: Case, tolerance: Tolerance, hoped: float = 0.0) -> Steps[None]:
    """Bet on pairs drawn at random that the loss is under the margin, and that there is one.

    The first bet alone carries the miss rate. The others only end a lost cause early.
    `hoped` is a guess at the true change, which sizes the first stakes.
    """
    margin, miss = tolerance
    sound = Bet(miss)
    on_mean, on_solved = Bet(case.settings.false_veto / 2), Bet(case.settings.false_veto / 2)
    case.enter("erosion", sound)
    moments = Moments(hoped, _noise(case) + abs(hoped), weight=20)
    while not sound.won:
        if on_mean.won or on_solved.won:
            raise Ruling("rejected", "eroded", _losses(case))
        # Outcomes are (difference + margin) / (1 - margin), which is never below -1.
        edge = max(moments.mean, -margin / 3) + margin
        square = moments.variance + edge**2
        stake = kelly(edge / (1 - margin), square / (1 - margin) ** 2)
        loss = max(margin, -moments.mean)
        against = kelly(loss, moments.variance + loss**2 + loss / 2)
        pairs = case.pair_slots(sound.distance / growth(edge, square) + 2)
        tasks = case.rng.choices(case.tasks, k=pairs)
        wear = [_wear_stake(case, task) for task in tasks]
        for difference, on_task in zip((yield from case.differences(tasks)), wear, strict=True):
            sound.settle(stake, (difference + margin) / (1 - margin))
            on_mean.settle(against, -difference)
            on_solved.settle(on_task, -difference)
            moments.add(difference)
            case.drawn.append(difference)


def _noise(case: Case) -> float:
    """A guess at the variance of a pair's difference."""
    if case.settings.scope == "sample":
        return 0.08
    rates = [case.expected(task) for task in case.tasks[:200]]
    return 2 * case.history.dispersion() * sum(rate * (1 - rate) for rate in rates) / len(rates)


def _wear_stake(case: Case, task: str) -> float:
    """Losses show soonest on the tasks that the champion seldom fails."""
    if case.settings.scope == "sample" or case.status.get(task) == "broke":
        return 0.0  # rows may trade places, and an allowed regression is already counted
    before = min(case.expected(task), 0.96)
    after = before * (1 - WEAR)
    return kelly(before - after, before + after - 2 * before * after) if before > 0.5 else 0.0


def _losses(case: Case) -> str:
    lower, higher = sum(d < 0 for d in case.drawn), sum(d > 0 for d in case.drawn)
    return (
        f"The candidate loses ground across the tasks: in {len(case.drawn)} pairs drawn at "
        f"random it scored lower {lower} times and higher {higher}."
    )
