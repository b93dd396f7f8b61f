"""Recompute verdicts by telling the gate the recorded trials again."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from math import isclose

from gates import REVISION, Verdict
from supervisor.journal.records import Judged
from supervisor.journal.state import Candidate, State
from supervisor.journal.store import Entry
from supervisor.loop.hearings import MakeGate, reopen, result_of
from supervisor.text import plural


@dataclass(frozen=True)
class Recomputed:
    recorded: str  # the gate's outcome, whatever a reviewer said later
    trials: int
    difference: str | None = None
    skipped: str | None = None  # why there is nothing to recompute


def recompute(
    entries: Iterable[Entry], make_gate: MakeGate, wanted: Container[int]
) -> dict[int, Recomputed]:
    """Each hearing meets the state as it was then, so later reverts and settings change nothing."""
    state, results = State(), {}
    for entry in entries:
        record = entry.record
        if isinstance(record, Judged) and record.candidate in wanted:
            candidate = state.candidates[record.candidate - 1]
            results[candidate.id] = _recompute(state, make_gate, candidate, record.verdict)
        state.apply(record, entry.at)
    return results


def _recompute(
    state: State, make_gate: MakeGate, candidate: Candidate, recorded: Verdict
) -> Recomputed:
    known = recorded.outcome, candidate.trials
    if recorded.code == "dropped":
        return Recomputed(*known, skipped="it was dropped before the gate gave a verdict")
    if not candidate.hearing:
        return Recomputed(*known, difference="the record has a verdict but no hearing")
    difference = _hear(state, make_gate, candidate, recorded)
    if difference and (then := candidate.hearing.revision) < REVISION:
        why = f"revision {then} of the gate planned its trials, and this is revision {REVISION}"
        return Recomputed(*known, skipped=why)
    return Recomputed(*known, difference=difference)


def _hear(state: State, make_gate: MakeGate, candidate: Candidate, recorded: Verdict) -> str | None:
    assert candidate.hearing
    hearing, table = reopen(state, make_gate, candidate), candidate.hearing.gate
    trials = dict(state.batches.get(candidate.hearing.batch, {}))
    commits = {"champion": state.champion, "candidate": candidate.commit}
    while requests := hearing.ask():
        for request in requests:
            trial = trials.pop(request.index, None)
            if not trial or (trial.task, trial.commit) != (request.task, commits[request.arm]):
                found = f"the {trial.arm} on {trial.task}" if trial else "none"
                return (
                    f"from the recorded scores the gate asks for the {request.arm} on "
                    f"{request.task} as trial {request.index}, but the record has {found}"
                )
            hearing.tell(request.index, result_of(trial, table))
    if hearing.verdict is None:
        return "the gate gives no verdict"
    return _difference(recorded, hearing.verdict)


def _difference(recorded: Verdict, again: Verdict) -> str | None:
    """In substance only: a later release may word its reasons differently."""
    if _gist(recorded) != _gist(again):
        return f"the recorded scores give {_gist(again)}, but the record says {_gist(recorded)}"
    figures, fresh = _figures(recorded), _figures(again)
    for name in figures | fresh:
        old, new = figures.get(name), fresh.get(name)
        if old != new and (old is None or new is None or not isclose(old, new, abs_tol=1e-9)):
            return f"the recorded scores give {new} for {name}, but the record says {old}"
    return None


def _gist(verdict: Verdict) -> str:
    return f"{verdict.outcome} ({verdict.code}) after {plural(verdict.trials, 'trial')}"


def _figures(verdict: Verdict) -> dict[str, float | None]:
    low, high = verdict.interval or (None, None)
    figures = {"the gain": verdict.gain, "its lower bound": low, "its upper bound": high}
    for row in verdict.tasks:
        figures[f"the champion's mean on {row.task}"] = row.champion_mean
        figures[f"the candidate's mean on {row.task}"] = row.candidate_mean
    return figures | {"the error budget spent": verdict.alpha_spent}
