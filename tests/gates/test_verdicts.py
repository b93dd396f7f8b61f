"""Plain cases with one right answer."""

from collections import Counter
from itertools import count

import pytest

from gates import Gate, PerTaskBinomial, Result, Settings
from gates.hearing import hear

SAMPLE = Settings(scope="sample")


def names(size):
    return [f"t{i}" for i in range(size)]


def agent(champion, candidate):
    """Each arm always passes the tasks given for it, and fails the rest."""
    passes = {"champion": set(champion), "candidate": set(candidate)}
    return lambda task, arm: float(task in passes[arm])


def heard(gate, run_trial, **options):
    for task in gate.baseline():
        gate.observe(task, Result(run_trial(task, "champion")))
    return hear(gate.open(1, **options), run_trial)


@pytest.mark.parametrize("size", [1, 3, 5, 10])
def test_a_tiny_panel_is_judged_in_few_trials(size):
    tasks = names(size)
    one = Gate(tasks).judge(agent(tasks[1:], tasks))
    every = Gate(tasks).judge(agent([], tasks))
    neither = Gate(tasks).judge(agent(tasks[1:], tasks[1:]))
    assert one.promoted and one.trials <= 120
    assert (one.tasks[0].task, one.tasks[0].status) == ("t0", "fixed")
    assert one.tasks[0].interval[0] > 0
    assert one.gain == pytest.approx(1 / size)
    assert every.promoted and every.trials <= 60
    assert neither.code == "screened_out" and neither.trials <= 20 and not neither.confirmed


def test_no_tasks_is_inconclusive():
    assert Gate([]).judge(agent([], [])).code == "no_tasks"


@pytest.mark.parametrize("rule", [Gate, PerTaskBinomial])
def test_one_broken_task_vetoes_three_fixes_unless_allowed(rule):
    tasks, allow = names(8), Settings(allowed_regressions=1)
    one, two = agent(tasks[3:], tasks[:7]), agent(tasks[3:], tasks[:6])
    vetoed = rule(tasks).judge(one)
    assert vetoed.code == "regressed"
    assert "t7" in vetoed.reason and "t7" not in vetoed.summary
    assert (vetoed.tasks[0].task, vetoed.tasks[0].status) == ("t7", "broke")
    assert rule(tasks, settings=allow).judge(one).promoted
    assert rule(tasks, settings=allow).judge(two).code == "regressed"
    assert rule(tasks, settings=allow, must_pass=["t7"]).judge(one).code == "regressed"


def test_the_new_champion_is_what_later_candidates_must_match():
    tasks, gate = names(4), Gate(names(4))
    assert gate.judge(agent([], ["t0"])).promoted
    assert gate.judge(agent(["t0"], ["t0"])).code == "screened_out"
    assert gate.judge(agent(["t0"], tasks[1:])).code == "regressed"


def test_a_small_gain_in_a_fractional_score_is_found():
    verdict = Gate(names(5)).judge(lambda task, arm: 0.68 if arm == "candidate" else 0.6)
    assert verdict.promoted and verdict.gain == pytest.approx(0.08)


def test_a_task_that_the_provider_broke_can_be_won_back():
    tasks, gate = names(4), Gate(names(4))
    assert not gate.judge(agent(tasks, tasks)).promoted
    assert any(gate.judge(agent(tasks[1:], tasks)).promoted for _ in range(15))


def test_running_out_of_trials_is_inconclusive():
    verdict = Gate(names(3), settings=Settings(max_trials=12)).judge(agent([], names(3)))
    assert (verdict.outcome, verdict.code) == ("inconclusive", "out_of_trials")


def test_each_confirmation_spends_the_next_share():
    gate = Gate(names(2), confirmations=4)
    spent = [gate.judge(agent(names(done), names(done + 1))).alpha_spent for done in (0, 1)]
    assert spent == [Settings().share(5), Settings().share(6)]
    assert 0.0499 < sum(Settings().share(k) for k in range(1, 10_000)) < 0.05


def test_a_confirmation_cut_short_by_an_error_is_still_paid_for():
    gate, calls = Gate(["a"]), count()

    def run_trial(task, arm):
        if next(calls) == 10:
            raise ConnectionError
        return float(arm == "candidate")

    with pytest.raises(ConnectionError):
        gate.judge(run_trial)
    assert gate.judge(run_trial).alpha_spent == Settings().share(2)


def test_comparing_two_strategies():
    tasks = names(6)
    harmless, broken, better = (agent(tasks[1:], tasks[first:]) for first in (1, 2, 0))
    _, passed = heard(Gate(tasks), harmless, mode="regressions")
    assert (passed.outcome, passed.code, passed.confirmed) == ("promoted", "no_regression", False)
    assert heard(Gate(tasks), broken, mode="regressions")[1].code == "regressed"
    assert not heard(Gate(tasks), harmless, mode="once")[1].promoted
    _, proven = heard(Gate(tasks), better, mode="once")
    assert proven.promoted and proven.alpha_spent == 0.05


@pytest.mark.parametrize("width", [1, 32])
def test_rows_confirm_once_and_never_after_screening(width):
    rows = names(400)
    trials, verdict = heard(Gate(rows, 3, SAMPLE), agent(rows[:150], rows[10:260]), width=width)
    confirmed = Counter((r.task, r.arm) for r, _ in trials if r.phase == "confirm")
    screened = {r.task for r, _ in trials if r.phase == "screen"}
    assert verdict.promoted and verdict.interval[0] < 0.25 < verdict.interval[1]
    assert set(confirmed.values()) == {1}
    assert screened and not screened & {task for task, _ in confirmed}


def test_one_flipped_row_is_no_gain_on_a_data_set():
    rows = names(200)
    assert not Gate(rows, settings=SAMPLE).judge(agent(rows[:100], rows[:101])).promoted


def test_a_large_pool_has_a_small_baseline():
    assert len(Gate(names(5000), settings=SAMPLE).baseline()) == 100


@pytest.mark.parametrize(
    ("size", "lost", "vetoed"), [(20, 20, 1), (4, 4, 1), (20, 2, 0), (2, 2, 0)]
)
def test_a_group_is_vetoed_when_it_falls_but_not_for_a_row_or_two(size, lost, vetoed):
    rows = names(300)
    groups = {row: "refunds" if i < size else "other" for i, row in enumerate(rows)}
    verdict = Gate(rows, 0, SAMPLE, groups=groups).judge(agent(rows[:100], rows[lost:]))
    assert verdict.code == ("regressed" if vetoed else "gain")
    assert ("refunds" in verdict.reason) == (lost == size) and "refunds" not in verdict.summary


def test_a_must_pass_row_is_protected_on_a_data_set():
    rows = names(300)
    verdict = Gate(rows, 0, SAMPLE, must_pass=["t0"]).judge(agent(rows[:100], rows[1:]))
    assert verdict.code == "regressed" and "t0" in verdict.reason


def priced(run_trial, price):
    return lambda task, arm: Result(run_trial(task, arm), price if arm == "candidate" else 100)


@pytest.mark.parametrize(
    ("first", "price", "code"),
    [(1, 60, "cheaper"), (1, 100, "screened_out"), (2, 60, "regressed"), (0, 300, "gain")],
)
def test_the_token_objective(first, price, code):
    tasks = names(6)
    gate = Gate(tasks, settings=Settings(objective="tokens"))
    verdict = gate.judge(priced(agent(tasks[1:], tasks[first:]), price))
    assert verdict.code == code
    assert verdict.alpha_spent <= Settings().share(1)


def test_a_saving_counts_only_under_its_objective():
    assert not Gate(names(3)).judge(priced(agent(["t0"], ["t0"]), 1), sizes=(9, 1)).promoted


@pytest.mark.parametrize(
    ("sizes", "kept"), [((900, 500), True), ((900, 900), False), (None, False)]
)
def test_the_size_objective(sizes, kept):
    gate = Gate(names(3), settings=Settings(objective="size"))
    assert gate.judge(agent(["t0"], ["t0"]), sizes=sizes).promoted == kept


def test_smaller_champions_cannot_creep_down():
    gate, score = Gate(names(4), settings=Settings(objective="size")), 0.8
    for _ in range(10):
        arms = {"champion": score, "candidate": score - 0.011}
        if gate.judge(lambda task, arm, arms=arms: arms[arm], sizes=(100, 90)).promoted:
            score = arms["candidate"]
    assert 0.8 - Settings().cheaper_margin < score < 0.8


@pytest.mark.parametrize("score", [-0.1, 1.5, float("nan")])
def test_a_score_out_of_range_is_refused(score):
    with pytest.raises(ValueError, match="from 0 to 1"):
        Gate(["a"]).judge(lambda task, arm: score)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("scope", "rows"),
        ("alpha", 0),
        ("alpha", float("nan")),
        ("regression_floor", 0.9),
        ("erosion_margin", 0),
        ("max_trials", 0),
        ("allowed_regressions", -1),
    ],
)
def test_a_bad_setting_is_named_with_its_fix(field, value):
    with pytest.raises(ValueError, match=f"{field} is .*; set it to"):
        Settings(**{field: value})


def test_bad_task_lists_are_refused():
    with pytest.raises(ValueError, match="'a' is listed twice"):
        Gate(["a", "a"])
    with pytest.raises(ValueError, match="must_pass names 'b'"):
        Gate(["a"], must_pass=["b"])
