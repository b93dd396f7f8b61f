"""Seeded checks of the stated error rates. benchmarks/gate_figures.py measures them more finely."""

from collections import Counter
from random import Random

import pytest
from scipy.stats import binom

from benchmarks.gate_figures import mixed_run
from benchmarks.gate_worlds import PANELS, Run, World, erode, fix, flip, lift, rows, same
from gates import Gate, Result, Settings
from gates.evidence import Tally, evidence_above, interval, unpaired_interval
from gates.hearing import hear

SAMPLE = Settings(scope="sample")
COINS = World(6, lambda rng: 0.5)


def within(events, rate):
    """Whether so many events are believable at this rate or less."""
    return sum(events) <= binom.ppf(0.99, len(events), rate)


def kept(world, effect, count, **options):
    return [Run(world, seed, **options).propose(effect).promoted for seed in range(count)]


@pytest.mark.parametrize("world", [COINS, PANELS["drifting-40"], PANELS["graded-25"]])
def test_unchanged_candidates_seldom_mislead_a_run(world):
    runs = [Run(world, seed) for seed in range(25)]
    assert within([any(run.propose(same).promoted for _ in range(50)) for run in runs], 0.05)


@pytest.mark.parametrize("width", [1, 8])
def test_a_false_history_and_a_rising_provider_do_not_break_the_guarantee(width):
    """The baseline says 0, so every candidate passes the screen; and later trials score higher."""
    promoted = []
    for seed in range(400):
        gate, rng, clock = Gate(["a"], seed, Settings(alpha=0.2)), Random(seed), iter(range(9999))
        for _ in range(40):
            gate.observe("a", Result(0))

        def run_trial(task, arm, rng=rng, clock=clock):
            return float(rng.random() < 0.4 + 0.5 * (next(clock) % 2))

        promoted.append(hear(gate.open(1, width=width, mode="once"), run_trial)[1].promoted)
    assert any(promoted) and within(promoted, 0.2)


def test_reshuffled_rows_seldom_mislead_a_run():
    runs = [Run(rows(200, 0.6, 8), seed, SAMPLE) for seed in range(30)]
    swap = flip(0.1, 0.1)
    assert within([any(run.propose(swap).promoted for _ in range(50)) for run in runs], 0.05)


def test_five_points_on_a_data_set_are_kept():
    assert sum(kept(rows(2000, 0.8, 77), flip(0.06, 0.01), 50, settings=SAMPLE)) >= 40


def test_five_points_are_kept_when_rows_earn_partial_credit():
    def mend_some(rates, rng):
        return rates | dict.fromkeys(rng.sample(list(rates), 200), 1.0)

    graded = World(2000, lambda rng: rng.random(), jitter=0.0)
    assert sum(kept(graded, mend_some, 30, settings=SAMPLE)) >= 24


def test_a_leap_is_proven_within_a_hundred_rows():
    assert all(kept(rows(100, 0.15, 8), flip(0.5, 0.05), 30, settings=SAMPLE))


def test_a_run_keeps_fixes_and_broad_gains():
    seen = Counter()
    for seed in range(30):
        mixed_run(Run(PANELS["agent-20"], seed), seen)
    assert seen["fix kept"] >= 0.85 * seen["fix"] > 0
    assert seen["lift kept"] + seen["spread kept"] >= 0.55 * (seen["lift"] + seen["spread"]) > 0


def test_a_fix_is_kept_when_the_history_is_only_the_baseline():
    assert sum(kept(PANELS["agent-80"], fix, 60)) >= 51


def test_noise_on_sixty_good_tasks_seldom_vetoes_a_gain():
    verdicts = []
    for seed in range(60):
        run = Run(World(60, lambda rng: 0.9), seed)
        better = run.champion | dict.fromkeys(list(run.champion)[:10], 1.0)
        verdicts.append(run.hear(better, mode="regressions"))
    assert within([not verdict.promoted for verdict in verdicts], 0.02)


@pytest.mark.parametrize(
    ("before", "after", "strict", "miss"), [(0.8, 0.1, False, 0.02), (0.9, 0.5, True, 0.1)]
)
def test_a_fall_at_the_edge_of_protection_is_missed_as_stated(before, after, strict, miss):
    start = {"victim": before, "prize": 0.0, "other prize": 0.0}
    change = {"victim": after, "prize": 1.0, "other prize": 1.0}
    options = {"start": start, "settings": Settings(strict=strict)}
    assert within(kept(COINS, lambda rates, rng: change, 100 if strict else 600, **options), miss)


def test_erosion_at_the_margin_is_missed_as_stated():
    def at_margin(rates, rng):
        return erode(rates, rng, Settings().erosion_margin)

    assert within(kept(PANELS["agent-20"], at_margin, 150), Settings().erosion_miss)


@pytest.mark.parametrize(("rate", "risk"), [(0.1, 0.015), (0.2, 0.005), (0.5, 0.075)])
def test_evidence_crosses_its_line_no_more_often_than_the_risk(rate, risk):
    """Exact: follows the chance of every number of passes through 300 trials."""
    alive = {0: 1.0}
    for trials in range(1, 301):
        reached = {
            passes: alive.get(passes, 0) * (1 - rate) + alive.get(passes - 1, 0) * rate
            for passes in range(trials + 1)
        }
        alive = {k: p for k, p in reached.items() if evidence_above(trials, k, rate) < 1 / risk}
    assert risk / 4 < 1 - sum(alive.values()) <= risk


def test_the_interval_survives_stopping_when_it_looks_best():
    missed = []
    for seed in range(150):
        rng = Random(seed)
        differences = rng.choices([-1, 0, 1], [2, 5, 3], k=200)
        bounds = [interval(differences[:seen]) for seen in range(10, 201, 10)]
        missed.append(any(not low <= 0.1 <= high for low, high in bounds))
    assert within(missed, 0.05)
    assert bounds[-1][1] - bounds[-1][0] < 0.4


def test_thirty_two_workers_cost_at_most_a_quarter_more_trials():
    spent = {}
    for width in (1, 32):
        runs = [Run(PANELS["agent-80"], seed, width=width) for seed in range(8)]
        for run in runs:
            for effect in [same] * 8 + [fix] + [same] * 8 + [lift]:
                run.propose(effect)
        spent[width] = sum(run.trials for run in runs), sum(run.rounds for run in runs)
    assert spent[32][0] <= 1.25 * spent[1][0]
    assert spent[32][0] / spent[32][1] >= 20


def test_the_unpaired_interval_survives_every_look_and_shows_a_plain_break():
    rng, missed = Random(7), 0
    for _ in range(200):
        before, after, covered = Tally(), Tally(), True
        for _ in range(40):
            before.add(rng.random() < 0.7)
            after.add(rng.random() < 0.4)
            low, high = unpaired_interval(before, after)
            covered &= low <= -0.3 <= high
        missed += not covered
    assert missed <= 10
    assert unpaired_interval(Tally(20, 20), Tally(8, 0))[1] < 0
