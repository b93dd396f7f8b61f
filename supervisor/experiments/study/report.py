"""A study's figures, from its journal alone."""

from collections.abc import Sequence
from dataclasses import asdict
from math import sqrt
from statistics import fmean, variance
from typing import Any

from supervisor.config.learning import TUNED
from supervisor.experiments.study.plan import (
    TEACHER,
    StudyPlan,
    adapter_note,
    held_out_batch,
    stream_batch,
)
from supervisor.experiments.study.stopping import finding, smallest_effect
from supervisor.gateway.usage import Usage
from supervisor.intervals import Estimate, gain_interval, score_interval
from supervisor.journal.records import SETTINGS, Trial
from supervisor.journal.state import State
from supervisor.tasks.graders.base import PASS

Json = dict[str, Any]
RULED = ("memory", "executable", "search")  # the rule is about the first of these that ran


def report_of(state: State) -> Json:
    """A study's progress, per-arm results and verdict, as JSON data."""
    plan = StudyPlan(**state.noted["plan"])
    reached = [at for at in plan.checkpoints if f"checkpoint {at}" in state.noted]
    arms = {arm: _arm(state, plan, arm, reached) for arm in plan.arms} if reached else {}
    finished = reached == plan.checkpoints
    return {
        "rule": plan.rule,
        "model": state.noted.get(SETTINGS, {}).get("model"),
        "stream_tasks": len(plan.stream),
        "held_out": {"split": plan.split, "tasks": len(plan.held_out), "repeats": plan.repeats},
        "reached": reached[-1] if reached else 0,
        "finished": finished,
        "verdict": _verdict(state, plan) if finished else None,
        "arms": arms,
        "trials": state.trials,
        "planned_trials": plan.trials,
        "usage": asdict(state.usage),
    }


def _verdict(state: State, plan: StudyPlan) -> Json | None:
    arm = next((name for name in RULED if name in plan.arms), None)
    if arm is None or "notes" not in plan.arms:
        return None
    bare, notes, own = (_means(state, plan, a, len(plan.stream)) for a in ("bare", "notes", arm))
    over_bare, over_notes = (
        gain_interval(bare, own, plan.clusters),
        gain_interval(notes, own, plan.clusters),
    )
    return {
        "arm": arm,
        "finding": finding(over_bare, over_notes, plan.min_gain),
        "over_bare": over_bare,
        "over_notes": over_notes,
        "smallest_effect": max(map(smallest_effect, (over_bare, over_notes))),
    }


def _scored(state: State, plan: StudyPlan, arm: str, checkpoint: int) -> list[Trial]:
    """An arm's held-out trials at a checkpoint, or its first checkpoint's if it has none."""
    batches = held_out_batch(arm, checkpoint), held_out_batch(arm, plan.checkpoints[0])
    return state.batch(batches[0]) or state.batch(batches[1])


def _rounds(state: State, plan: StudyPlan, arm: str, checkpoint: int) -> list[Sequence[float]]:
    """The scores of each held-out task."""
    scores, count = [t.score for t in _scored(state, plan, arm, checkpoint)], len(plan.held_out)
    return [scores[at::count] for at in range(count)]


def _means(state: State, plan: StudyPlan, arm: str, checkpoint: int) -> list[float]:
    return [fmean(scores) for scores in _rounds(state, plan, arm, checkpoint)]


def _arm(state: State, plan: StudyPlan, arm: str, reached: list[int]) -> Json:
    curve = [_checkpoint(state, plan, arm, at) for at in reached]
    stream = state.batch(stream_batch(arm))[: reached[-1]]
    held_out = _scored(state, plan, arm, reached[-1])[: len(plan.held_out)]
    adapter = state.noted[adapter_note(reached[-1])] if arm in TUNED else None
    served = _per_solved(state, held_out, {})
    return curve[-1] | {
        "adapter": adapter,
        "over_memory": _over_memory(state, plan, arm, reached[-1]) if adapter else None,
        "stream_score": fmean(trial.score for trial in stream),
        "per_solved": _per_solved(state, stream + held_out, adapter or {}),
        "held_out_tokens_per_solved": served and served["tokens"],
        "noise": _noise(_rounds(state, plan, arm, reached[-1])),
        "curve": curve,
    }


def _over_memory(state: State, plan: StudyPlan, arm: str, at: int) -> Estimate:
    memory, own = (_means(state, plan, name, at) for name in (TEACHER, arm))
    return gain_interval(memory, own, plan.clusters)


def _checkpoint(state: State, plan: StudyPlan, arm: str, at: int) -> Json:
    bare, own = (_means(state, plan, name, at) for name in ("bare", arm))
    kept = [new >= PASS for old, new in zip(bare, own, strict=True) if old > PASS]
    return {
        "after": at,
        "score": score_interval(own),
        "over_bare": None if arm == "bare" else gain_interval(bare, own, plan.clusters),
        "regression_rate": 1 - fmean(kept) if kept and arm != "bare" else None,
        "memory": state.noted[f"checkpoint {at}"].get(arm),
    }


def _per_solved(state: State, trials: list[Trial], training: Json) -> Json | None:
    """The cost per solved task, with failures, distilling and training included."""
    if not (solved := sum(trial.score for trial in trials)):
        return None
    names = (f"{trial.batch}/{trial.index}" for trial in trials)
    distilling = sum((state.distilled[n].usage for n in names if n in state.distilled), Usage())
    trained = Usage(seconds=training.get("seconds", 0.0), dollars=training.get("dollars"))
    usage = sum((trial.usage for trial in trials), distilling + trained)
    return {
        "dollars": None if usage.dollars is None else usage.dollars / solved,
        "tokens": usage.tokens / solved,
        "seconds": (usage.seconds + sum(trial.aid_seconds for trial in trials)) / solved,
        "steps": usage.calls / solved,
        "distilling_tokens": distilling.tokens / solved,
        "training_seconds": trained.seconds / solved,
    }


def _noise(rounds: list[Sequence[float]]) -> Json | None:
    """How far the pass rate moves between runs with the same memory."""
    if len(rounds[0]) < 2:
        return None
    return {
        "deviation": sqrt(sum(map(variance, rounds))) / len(rounds),
        "flipped": fmean(len(set(scores)) > 1 for scores in rounds),
    }
