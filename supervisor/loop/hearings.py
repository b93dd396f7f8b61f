"""The gate as a function of the journal: for the next hearing, or to recompute a past one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gates import GateLike, HearingLike, Request, Result
from supervisor.journal.records import Panel, Trial
from supervisor.journal.state import Candidate, State

MakeGate = Callable[[Panel, dict[str, Any], int], GateLike]  # with [gate] and the budget spent


def rebuild_gate(state: State, make_gate: MakeGate, table: dict[str, Any]) -> GateLike:
    assert state.panel
    heard = [c for c in state.current if not c.orphaned]  # the others met another champion
    # The gate counts these confirmations as it closes them; it is told of the rest.
    gate = make_gate(state.panel, table, state.confirmations - sum(c.confirming for c in heard))
    for trial in state.batch(state.baseline_batch):
        gate.observe(trial.task, result_of(trial, table))
    for candidate in heard:
        if candidate.verdict and candidate.hearing:
            verdict = replace(candidate.verdict, confirmed=candidate.confirming)
            if verdict.promoted and candidate.outcome != "promoted":
                verdict = replace(verdict, outcome="rejected", code=candidate.outcome)
            trials = state.batch(candidate.hearing.batch)
            gate.close([(_request(t), result_of(t, table)) for t in trials], verdict)
    return gate


def reopen(state: State, make_gate: MakeGate, candidate: Candidate) -> HearingLike:
    """A candidate's hearing from its start. `state` must be from before its verdict."""
    assert candidate.hearing
    opened = candidate.hearing
    gate = rebuild_gate(state, make_gate, opened.gate)
    return gate.open(candidate.id, width=opened.width, sizes=opened.sizes)


def _request(trial: Trial) -> Request:
    return Request(trial.index, trial.task, trial.arm, trial.phase)


def result_of(trial: Trial, table: dict[str, Any]) -> Result:
    dollars = table["objective"] == "dollars"
    return Result(trial.score, (trial.usage.dollars or 0.0) if dollars else trial.usage.tokens)
