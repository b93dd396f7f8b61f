from copy import deepcopy

import pytest

from benchmarks.gate_worlds import PANELS, Run, World, fix, rows, same
from gates import Gate, Settings, caveats, forecast

SAMPLE = Settings(scope="sample")


@pytest.mark.parametrize(
    ("tasks", "settings", "says"),
    [
        (0, Settings(), "no validation tasks"),
        (1, Settings(), "this one task"),
        (3, Settings(), "these 3 tasks"),
        (5, SAMPLE, "no gain can be promoted"),
        (100, SAMPLE, "points can seldom be proven"),
        (50, Settings(max_trials=30), "max_trials is 30"),
    ],
)
def test_caveats_say_what_cannot_be_concluded(tasks, settings, says):
    assert says in " ".join(caveats(tasks, settings))


def test_ordinary_settings_have_no_caveats():
    assert caveats(50, Settings()) == caveats(2000, SAMPLE) == []


@pytest.mark.parametrize("scope", ["panel", "sample"])
@pytest.mark.parametrize("size", [1, 5, 9, 12, 20])
@pytest.mark.parametrize("limit", [10, 20, 40, None])
def test_never_means_never(scope, size, limit):
    settings = Settings(scope=scope, max_trials=limit)
    gate = Gate([f"t{i}" for i in range(size)], settings=settings)
    promoted = gate.judge(lambda task, arm: float(arm == "candidate")).promoted
    notes = " ".join(caveats(size, settings))
    assert not (promoted and "no gain can be promoted" in notes)
    assert promoted or "Add rows" in notes or limit is not None


def test_the_forecast_matches_what_then_happens():
    run = Run(PANELS["agent-20"], 0)
    untouched = deepcopy(run.gate)
    plan = forecast(run.gate, candidates=20)
    assert len(plan.tasks) == 20 and plan.warnings == ()
    assert plan.mean_score == pytest.approx(run.score, abs=0.1)
    assert 0.05 <= plan.smallest_gain <= 0.3 and plan.smallest_fix <= 2
    assert vars(run.gate.history) == vars(untouched.history)
    assert run.gate.confirmations == 0

    def mean_trials(effect):
        runs = [Run(PANELS["agent-20"], seed, start=run.champion) for seed in range(30)]
        return sum(again.propose(effect).trials for again in runs) / len(runs)

    assert 0.4 < plan.useless_trials / mean_trials(same) < 2.5
    assert 0.4 < plan.good_trials / mean_trials(fix) < 2.5


def test_more_rows_detect_a_smaller_gain():
    few, many = (forecast(Run(rows(n, 0.6), 0, SAMPLE).gate, candidates=50) for n in (100, 2000))
    assert many.smallest_gain <= 0.07 < few.smallest_gain


def test_the_forecast_warns():
    perfect = Run(World(20, lambda rng: 1.0), 0).gate
    assert "no gain left" in forecast(perfect, candidates=5).warnings[0]
    weak = Run(World(12, lambda rng: 0.0), 0).gate
    assert "limited to 20 trials" in forecast(weak, candidates=5, max_trials=20).warnings[0]
    assert "no baseline" in forecast(Gate(["a"]), candidates=5).warnings[-1]
