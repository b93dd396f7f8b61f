"""The journal as a list of things that happened, without the trials."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from supervisor.journal import records as r
from supervisor.journal.state import State
from supervisor.journal.store import Entry
from supervisor.text import plural, size, some


@dataclass(frozen=True)
class Event:
    """One line of `supervisor log`."""

    seq: int
    at: float
    kind: str
    candidates: list[int]
    text: str


def events(entries: Iterable[Entry]) -> Iterator[Event]:
    """Yield the journal's events, in order."""
    seen, state = set(), State()
    for entry in entries:
        record = entry.record
        state.apply(record, entry.at)
        if isinstance(record, r.Published):  # most of these only note a branch's new tip
            if (key := (record.branch, record.number, record.state)) in seen:
                continue
            seen.add(key)
        if text := _of_candidate(record) or _of_workspace(record):
            one = getattr(record, "candidate", None)
            about = [one] if one else getattr(record, "candidates", [])
            if isinstance(record, r.Reverted):  # what was built on it is reverted too
                about = [c.id for c in state.candidates if c.reverted is record]
            elif isinstance(record, r.ChainJudged) and not record.verdict.culprit:
                about = state.climb.hearings[-1].opened.steps
            elif isinstance(record, r.Restacked):
                about = list(record.dropped)
            elif isinstance(record, r.Applied) and record.commit != state.champion and state.steps:
                text = f"the strategy folder has the unproven challenger {record.commit[:10]}"
            yield Event(entry.seq, entry.at, _kind(record), about, text)


def _kind(record: r.Record) -> str:
    """To a program that reads the log, every final verdict is `Judged`."""
    rejected = isinstance(record, r.Raced) and record.verdict.code != "kept"
    return "Judged" if rejected or isinstance(record, r.ChainJudged) else type(record).__name__


def _of_candidate(record: r.Record) -> str | None:
    match record:
        case r.Proposed() if record.violations:
            return f"invalid: {record.violations[0].message}"
        case r.Proposed():
            origin = f"candidate {record.rehears} again" if record.rehears else record.origin
            return f"proposed ({origin}): {record.rationale}"
        case r.Tuned():
            return f"adapter {record.adapter} trained, in {record.seconds:,.0f} seconds"
        case r.Judged() | r.ChainJudged():
            outcome = "awaiting approval" if record.held else record.verdict.outcome
            return (
                f"{outcome} after {plural(record.verdict.trials, 'trial')}: {record.verdict.reason}"
            )
        case r.Raced():
            kept = record.verdict.code == "kept"
            if record.prunes:
                return f"{'still needed' if kept else 'pruned'}: it adds {record.estimate}"
            trials = plural(record.verdict.trials, "trial")
            return f"{'kept' if kept else 'rejected'} after {trials}: {record.verdict.reason}"
        case r.Restacked() if record.dropped:
            return f"left the challenger: {' '.join(dict.fromkeys(record.dropped.values()))}"
        case r.Approved():
            return f"approved by {record.by}"
        case r.Reverted():
            return f"candidate {record.candidate} reverted: {record.reason}"
        case r.Published():
            return f"{record.url} is {record.state}" if record.url else f"on branch {record.branch}"
    return None


def _of_workspace(record: r.Record) -> str | None:
    match record:
        case r.Imported():
            return f"strategy imported as {record.commit[:10]}"
        case r.Configured() if record.changed:
            return f"fresh baseline, after a change of {some(record.changed)}"
        case r.EditAdopted():
            return f"an edit by hand became the champion, {record.commit[:10]}"
        case r.Applied():
            return f"the strategy folder has champion {record.commit[:10]}"
        case r.RunStarted():
            return f"run of {record.iterations} {'resumed' if record.resumed else 'started'}"
        case r.RunEnded():
            return f"run ended: {record.reason}"
        case r.Halted():
            return f"run halted (`{record.resume}` resumes it): {record.reason}"
        case r.Refused():
            return f"an edit was refused: {record.violations[0].message}"
        case r.LessonsWritten() if not record.candidate and not record.refiled:
            return "a person's edit of learning.md was recorded"
        case r.BudgetRenewed():
            return f"the error budget was renewed: {record.reason}"
        case r.Trimmed():
            return f"gc removed {plural(record.traces, 'trace')}, {size(record.bytes)}"
        case r.Looked():
            return f"a test-set evaluation{f', on {record.model}' * bool(record.model)}"
    return None
