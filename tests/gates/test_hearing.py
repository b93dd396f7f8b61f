"""The ask/tell contract that a supervisor relies on to run trials in parallel and to resume."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from gates import Gate, PerTaskBinomial, Result, Settings, Verdict

SCORES = st.sampled_from([0.0, 0.0, 1.0, 1.0, 0.1, 0.5, 0.9])


def result_of(world, task, arm, key):
    """A result that depends on which trial it is, and not on when it runs."""
    rng, rate = Random(key), world["rates"][int(task[1:])][arm == "candidate"]
    score = rate if world["graded"] else float(rng.random() < rate)
    return Result(score, world["price"] if arm == "candidate" else 1.0)


def new_gate(world):
    tasks = [f"t{i}" for i in range(len(world["rates"]))]
    groups = {task: f"g{i % 3}" for i, task in enumerate(tasks)}
    gate = world["rule"](tasks, 7, world["settings"], groups=groups, must_pass=tasks[:1])
    for i, task in enumerate(gate.baseline()):
        gate.observe(task, result_of(world, task, "champion", -i - 1))
    return gate


def drive(gate, world, number, finishing=None):
    hearing = gate.open(number, width=world["width"], sizes=(100, 50), mode=world["mode"])
    running, trials = [], {}
    while hearing.verdict is None:
        running += hearing.ask()
        request = running.pop(finishing.randrange(len(running)) if finishing else 0)
        result = result_of(world, request.task, request.arm, 10_000 * number + request.index)
        trials[request.index] = request, result
        hearing.tell(request.index, result)
    assert not running and not hearing.ask()
    assert hearing.confirming == hearing.verdict.confirmed
    return [trials[index] for index in range(len(trials))], hearing.verdict


worlds = st.fixed_dictionaries(
    {
        "rates": st.lists(st.tuples(SCORES, SCORES), max_size=8).flatmap(
            lambda rates: st.sampled_from([rates, rates * 12])
        ),
        "graded": st.booleans(),
        "price": st.sampled_from([0.0, 0.5, 1.0]),
        "width": st.sampled_from([1, 2, 3, 32]),
        "mode": st.sampled_from(["run", "run", "once", "regressions"]),
        "rule": st.sampled_from([Gate, Gate, Gate, PerTaskBinomial]),
        "settings": st.builds(
            Settings,
            scope=st.sampled_from(["panel", "sample"]),
            objective=st.sampled_from(["score", "tokens", "size"]),
            allowed_regressions=st.integers(0, 2),
            strict=st.booleans(),
            max_trials=st.sampled_from([1, 7, 60, 600]),
        ),
    }
)
examples = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@examples
@given(worlds)
def test_finishing_order_changes_nothing(world):
    gate = new_gate(world)
    assert drive(gate, world, 1) == drive(gate, world, 1, finishing=Random(0))


@examples
@given(worlds)
def test_a_gate_rebuilt_from_the_record_carries_on_the_same(world):
    live, rebuilt = new_gate(world), new_gate(world)
    for number in (1, 2):
        trials, verdict = drive(live, world, number)
        live.close(trials, verdict)
        adapter = TypeAdapter(Verdict)
        stored = adapter.validate_json(adapter.dump_json(verdict))
        assert stored == verdict
        rebuilt.close(trials, stored)
    assert drive(rebuilt, world, 3) == drive(live, world, 3)


@examples
@given(worlds)
def test_a_verdict_accounts_for_its_trials(world):
    trials, verdict = drive(new_gate(world), world, 1)
    assert verdict.trials == len(trials) <= world["settings"].max_trials
    assert sum(row.champion_trials + row.candidate_trials for row in verdict.tasks) == len(trials)
    assert verdict.reason.endswith(".") and verdict.code
    assert not any(f"{kind}{digit}" in verdict.summary for kind in "tg" for digit in range(10))
    if verdict.interval and verdict.gain is not None:
        assert -1 <= verdict.interval[0] <= verdict.gain <= verdict.interval[1] <= 1


@pytest.fixture
def hearing():
    gate = Gate(["a", "b", "c", "d"])
    for task in gate.baseline():
        gate.observe(task, Result(0))
    return gate.open(1, width=4)


def test_recorded_results_can_be_told_without_asking(hearing):
    hearing.tell(2, Result(1))
    assert [request.index for request in hearing.ask()] == [0, 1, 3]
    assert hearing.progress().trials == 1


@pytest.mark.parametrize("index", [-1, 0, 99])
def test_only_a_waiting_trial_can_be_told(hearing, index):
    hearing.tell(0, Result(1))
    with pytest.raises(ValueError, match="not waiting"):
        hearing.tell(index, Result(1))


def test_progress_shows_the_bet(hearing):
    while not hearing.confirming:
        for request in hearing.ask():
            hearing.tell(request.index, Result(1))
    progress = hearing.progress()
    assert (progress.phase, progress.wealth) == ("confirm", 1)
    assert progress.target == pytest.approx(1 / Settings().share(1))


def test_a_record_made_under_other_settings_and_tasks_can_be_folded_in():
    world = {"rates": [(0, 1)] * 40, "graded": True, "price": 1, "width": 1, "mode": "run"}
    world |= {"rule": Gate, "settings": Settings(scope="sample")}
    trials, verdict = drive(new_gate(world), world, 1)
    gate = Gate(["t0", "other"], settings=replace(Settings(), objective="size"))
    gate.close(trials, verdict)
    assert gate.confirmations == 1
    assert gate.judge(lambda task, arm: float(task == "t0" or arm == "candidate")).promoted


def test_the_hash_seed_changes_nothing():
    script = (
        "from benchmarks.gate_worlds import *\n"
        "print(Run(PANELS['agent-20'], 1).propose(fix))\n"
        "print(Run(rows(300, 0.5, 9), 1, Settings(scope='sample')).propose(flip(0.3, 0.02)))"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in ("1", "2")
    }
    assert len(outputs) == 1 and b"promoted" in outputs.pop()
