"""`Gate` when its history misleads, and what it says of harm that it cannot prove."""

from collections import Counter
from random import Random

import pytest

from gates import Gate, PerTaskBinomial, Result, Settings
from gates.hearing import hear

SAMPLE = Settings(scope="sample")


def solving(champion, candidate):
    return lambda task, arm: float(int(task) < (champion if arm == "champion" else candidate))


@pytest.mark.parametrize(("solved", "fixed"), [(0, 25), (10, 10), (30, 3), (48, 2)])
def test_no_ops_after_a_promotion_are_cheap(solved, fixed):
    gate, now = Gate([str(at) for at in range(50)]), solved + fixed
    assert gate.judge(solving(solved, now)).promoted
    for _ in range(3):
        verdict = gate.judge(solving(now, now))
        assert not verdict.promoted and verdict.trials <= 200


def test_ties_end_a_hearing_after_an_unlucky_baseline():
    runs = Counter()

    def run_trial(task, arm):
        runs[task, arm] += 1
        return float(not (arm == "champion" and task in "abc" and runs[task, arm] == 1))

    verdict = Gate(list("abcdef")).judge(run_trial)
    assert verdict.outcome == "rejected" and verdict.trials <= 100


@pytest.mark.parametrize("must_pass", [[], ["victim"]])
def test_a_task_that_failed_only_in_the_baseline_is_still_protected(must_pass):
    for seed in range(10):
        gate = Gate(["victim", *"abcde"], seed, must_pass=must_pass)
        for task in gate.baseline():
            gate.observe(task, Result(0))
        scores = {"champion": {"victim"}, "candidate": set("abcde")}
        _, verdict = hear(gate.open(1), lambda task, arm, s=scores: float(task in s[arm]))
        assert verdict.code == "regressed" and "victim" in verdict.reason


def test_a_must_pass_task_that_falls_to_a_coin_is_caught():
    def promoted(seed, must_pass):
        rng = Random(seed)
        rates = {"champion": [1, 0, 0, 0], "candidate": [0.5, 1, 1, 1]}
        gate = Gate(list("0123"), seed, must_pass=must_pass)
        return gate.judge(lambda task, arm: float(rng.random() < rates[arm][int(task)])).promoted

    assert sum(promoted(seed, ["0"]) for seed in range(60)) <= 3
    assert sum(promoted(seed, []) for seed in range(60)) > 20


def grouped(lost, size):
    """200 rows, of which the candidate fixes 80 and loses the first `lost` of a small group."""
    tasks = [str(at) for at in range(200)]
    groups = {task: "small" if int(task) < size else "large" for task in tasks}

    def run_trial(task, arm):
        at = int(task)
        return float(at < lost or at >= 120) if arm == "champion" else float(at >= 40)

    return Gate(tasks, 0, SAMPLE, groups=groups).judge(run_trial)


@pytest.mark.parametrize(("lost", "size"), [(2, 2), (4, 10)], ids=["two rows", "a rare label"])
def test_a_verdict_names_a_group_that_fell_on_too_few_rows(lost, size):
    verdict = grouped(lost, size)
    assert verdict.promoted and verdict.undecided == ("small",)
    assert f"group small, from {lost} of {size} to 0 of {size}" in verdict.reason
    assert "nothing protected regressed" not in verdict.reason
    assert "small" not in verdict.summary and "1 fell" in verdict.summary


def test_a_rare_label_that_is_plainly_lost_is_vetoed():
    assert grouped(12, 30).code == "regressed"


@pytest.mark.parametrize("rule", [Gate, PerTaskBinomial])
def test_small_losses_do_not_add_up(rule):
    """Each candidate fixes the weakest task outright, and is three points worse."""
    ends = []
    for seed in range(3):
        rng, gate = Random(seed), rule([str(at) for at in range(20)], seed)
        arms = {"champion": [0.05 + 0.045 * at for at in range(20)]}
        for _ in range(12):
            rates = arms["champion"]
            weakest, total = rates.index(min(rates)), sum(rates) - 0.6
            share = (total - 0.95) / (sum(rates) - rates[weakest])
            arms["candidate"] = [0.95 if at == weakest else r * share for at, r in enumerate(rates)]
            if gate.judge(lambda t, arm, a=arms, r=rng: r.random() < a[arm][int(t)]).promoted:
                arms["champion"] = arms["candidate"]
        ends.append(sum(arms["champion"]) / 20 - 0.4775)
    assert sum(ends) / 3 > -Settings().erosion_margin
