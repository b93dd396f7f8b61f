"""The other way to win: provably cheaper, and no worse than the best champion so far."""

from __future__ import annotations

from gates.case import Case, Ruling, Steps
from gates.evidence import Bet, Moments, growth, kelly
from gates.records import Result

SCREEN_PAIRS = 6


def prove_saving(case: Case, risk: float, sizes: tuple[int, int] | None) -> Steps[str | None]:
    """Returns what was proven, as a clause, or None if the candidate is not shown cheaper."""
    keep = 1 - case.settings.min_saving
    if case.settings.objective == "size":
        if sizes is None or sizes[1] >= sizes[0] * keep:
            return None
        return f"The candidate is smaller, {sizes[1]} bytes against {sizes[0]}"
    case.enter("screen")
    pairs = yield from case.run_pairs(case.rng.choices(case.tasks, k=SCREEN_PAIRS))
    savings = [_saving(pair, keep) for pair in pairs]
    if sum(savings) <= 0:
        return None
    moments = Moments(0, 0, weight=0)
    for saving in savings:
        moments.add(saving)
    bet = Bet(risk)
    case.spent += risk
    case.enter("saving", bet)
    while not bet.won:
        stake, speed = kelly(moments.mean, moments.square), growth(moments.mean, moments.square)
        if not stake or (
            moments.count > 30 and 2 * bet.distance / speed > case.limit - case.trials
        ):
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


def _saving(pair: tuple[Result, Result], keep: float) -> float:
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
    sound, crept = Bet(miss), Bet(case.settings.false_veto)
    case.enter("anchor", sound)
    moments = Moments(0, 0.1, weight=20)
    while not sound.won:
        if crept.won:
            reason = "The candidate is cheaper, but scores below the last champion to win on score."
            raise Ruling("rejected", "crept", reason)
        edge = max(moments.mean, -margin / 3) + margin
        square = moments.variance + edge**2
        stake = kelly(edge / (1 - margin), square / (1 - margin) ** 2)
        against = kelly(margin, moments.variance + margin)
        drawn = case.rng.choices(tasks, k=case.slots(sound.distance / growth(edge, square) + 2))
        results = yield from case.run([(task, "candidate") for task in drawn])
        for task, result in zip(drawn, results, strict=True):
            difference = result.score - anchor[task]
            sound.settle(stake, (difference + margin) / (1 - margin))
            crept.settle(against, -difference)
            moments.add(difference)
