"""The other way to win: provably cheaper, and no worse than the best champion so far."""

from __future__ import annotations

from math import ceil, sqrt

from gates.case import Case, Plan, Ruling, Steps
from gates.erosion import MarginTest
from gates.evidence import Bet, Moments, growth, kelly
from gates.records import Result
from gates.settings import Tolerance

SCREEN_PAIRS = 24
ANCHOR_TASKS = 4000

Pair = tuple[Result, Result]


def prove_saving(case: Case, risk: float, sizes: tuple[int, int] | None) -> Steps[str | None]:
    """Returns what was proven, as a clause, or None if the candidate is not shown cheaper."""
    keep = 1 - case.settings.min_saving
    if case.settings.objective == "size":
        if sizes is None or sizes[1] >= sizes[0] * keep:
            return None
        return f"The candidate is smaller, {sizes[1]} bytes against {sizes[0]}"
    pairs: list[Pair] = []
    moments = Moments(0, 0, weight=0)
    case.enter("screen")
    while len(pairs) < SCREEN_PAIRS and moments.mean**2 * len(pairs) <= 2 * moments.variance:
        for pair in (yield from case.run_pairs(case.rng.choices(case.tasks, k=6))):
            moments.add(_saving(pair, keep))
            pairs.append(pair)
    if moments.mean <= sqrt(moments.variance / len(pairs)) / 2:
        return None
    bet = Bet(risk)
    case.spent += risk
    case.enter("saving", bet)
    while not bet.won:
        stake, speed = kelly(moments.mean, moments.square), growth(moments.mean, moments.square)
        too_slow = moments.count > 30 and bet.distance / speed > (case.limit - case.trials) / 8
        if not stake or too_slow:
            return None
        tasks = case.rng.choices(case.tasks, k=case.pair_slots(bet.distance / speed + 1))
        for pair in (yield from case.run_pairs(tasks)):
            bet.settle(stake, _saving(pair, keep))
            moments.add(_saving(pair, keep))
            pairs.append(pair)
    before, after = (sum(pair[arm].cost for pair in pairs) for arm in (0, 1))
    if after >= before * keep:  # usually cheaper, but dearer in all
        return None
    return (
        f"The candidate is proven cheaper, by {1 - after / before:.0%} in {case.settings.objective}"
    )


def _saving(pair: Pair, keep: float) -> float:
    """The saving beyond `min_saving`, as a share of the dearer trial: costs have no upper bound."""
    allowed, spent = pair[0].cost * keep, pair[1].cost
    return (allowed - spent) / max(allowed, spent) if allowed or spent else 0.0


def hold_to_anchor(case: Case) -> Steps[None]:
    """Show the candidate within the margin of the scores recorded before cost first won.

    Comparing only with the present champion would let each promotion lose the margin anew.
    """
    anchor = case.history.anchor
    tasks = [task for task in case.tasks if task in anchor]
    if not tasks:
        return
    margin, miss = case.settings.tolerance(cheaper=True)
    tolerance = Tolerance(margin, miss / 5)  # a long run tries this same line many times
    test = MarginTest(tolerance, case.settings.false_veto, Moments(0, 0.1, weight=20))
    case.enter("anchor", test.sound)
    while not test.sound.won:
        if test.lossy.won:
            reason = "The candidate is cheaper, but scores below the best champion to win on score."
            raise Ruling("rejected", "crept", reason)
        drawn = case.rng.choices(tasks, k=case.slots(test.needed()))
        results = yield from case.run([(task, "candidate") for task in drawn])
        for task, result in zip(drawn, results, strict=True):
            test.add(result.score - anchor[task])


def survey_champion(case: Case) -> Steps[None]:
    """Measure a champion that is about to become the anchor, since it will never run again.

    The repeats aim at a standard error of a quarter of the margin.
    """
    tasks = case.tasks[:ANCHOR_TASKS]
    known = [case.champion_so_far(task) for task in tasks]
    noise = [t.mean * (1 - t.mean) * t.count / (t.count - 1) for t in known if t.count > 1]
    variance = case.history.dispersion() * sum(noise) / max(1, len(noise))
    error = case.settings.tolerance(cheaper=True).margin / 4
    repeats = max(1, ceil(variance / error**2 / len(tasks)))
    plan: Plan = []
    for task, tally in zip(tasks, known, strict=True):
        plan += [(task, "champion")] * (repeats - int(tally.count))
    if plan := plan[: case.limit - case.trials]:
        case.enter("anchor")
        yield from case.run(plan)
