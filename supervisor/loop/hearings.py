"""The gate as a function of the journal: for the next hearing, or to recompute a past one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from gates import Gate, GateLike, HearingLike, PerTaskBinomial, Request, Result
from gates.history import History
from supervisor.journal.records import Panel, Trial
from supervisor.journal.state import Candidate, State
from supervisor.text import digest

MakeGate = Callable[[Panel, dict[str, Any], int], GateLike]  # with [gate] and the budget spent


def rebuild_gate(state: State, make_gate: MakeGate, table: dict[str, Any]) -> GateLike:
    """A new gate that has been told the baseline and every finished hearing of this epoch."""
    assert state.panel
    heard = [c for c in state.current if not c.orphaned]  # the others met another champion
    closed = [c for c in heard if c.verdict and c.hearing]
    # The gate counts these confirmations as it closes them; it is told of the rest.
    gate = make_gate(state.panel, table, state.confirmations - sum(c.confirming for c in heard))
    known = _recall(state, gate, closed)
    for trial in state.batch(state.baseline_batch) if known is None else ():
        gate.observe(trial.task, result_of(trial, table))
    for candidate in closed[known or 0 :]:
        assert candidate.verdict and candidate.hearing
        verdict = replace(candidate.verdict, confirmed=candidate.confirming)
        if verdict.promoted and candidate.outcome != "promoted":
            verdict = replace(verdict, outcome="rejected", code=candidate.outcome)
        trials = state.batch(candidate.hearing.batch)
        gate.close([(_request(t), result_of(t, table)) for t in trials], verdict)
    if _is_ours(gate) and state.baseline_batch in state.sampled:
        told = {"count": len(closed), "key": _key(state, closed)}
        state.memo["gate"] = told | {"history": gate.history.dump()}
    return gate


def _recall(state: State, gate: GateLike, closed: Sequence[Candidate]) -> int | None:
    """Gives the gate what the last one was told, if that still holds. Returns how many hearings
    that covers. Without it, each hearing would go through all the trials before it."""
    memo = state.memo.get("gate")
    if not memo or not _is_ours(gate):
        return None
    told = closed[: memo["count"]]
    if memo["key"] != _key(state, told):
        return None
    gate.history = History.load(memo["history"])
    gate.confirmations += sum(candidate.confirming for candidate in told)
    return len(told)


def _key(state: State, closed: Sequence[Candidate]) -> str:
    """A verdict ends a hearing's trials, so only a review or a new epoch changes what they say."""
    return digest([state.epoch, [(c.id, c.outcome) for c in closed]])


def _is_ours(gate: GateLike) -> TypeGuard[Gate]:
    """A rule of the user's own may remember more than its history."""
    return type(gate) in (Gate, PerTaskBinomial)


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
