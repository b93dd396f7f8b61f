"""Check that the journal, the traces and the git repository agree."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from supervisor.journal import snapshot
from supervisor.journal.database import reading
from supervisor.journal.git.objects import CHAMPION, Repo
from supervisor.journal.records import Halted, Noted, RunPaused, Trial, Trimmed
from supervisor.journal.state import State
from supervisor.journal.store import Entry, fold
from supervisor.reports.audit.finding import Finding
from supervisor.text import plural


def check_chain(entries: Sequence[Entry]) -> Iterator[Finding]:
    """Yield a finding for each break in the journal's hash chain."""
    for before, entry in zip([None, *entries], entries, strict=False):
        if not entry.intact:
            record, gap = entry.record, entry.seq - (before.seq if before else 0) - 1
            what = _name(record) if isinstance(record, Trial) else type(record).__name__
            message = f"{what} was changed after it was written."
            if gap:
                message = f"{plural(gap, 'row')} before this one ({what}) went missing."
            owner = getattr(record, "candidate", None)
            yield Finding("journal", f"journal entry {entry.seq}", message, owner)


def _name(trial: Trial) -> str:
    owner = f"candidate {trial.candidate}'s " if trial.candidate else ""
    task = "a sealed task" if trial.split == "test" else trial.task
    return f"{owner}{trial.purpose} trial {trial.index} (the {trial.arm} on {task})"


def check_traces(state: State, traces: Path, withheld: Container[str] = ()) -> Iterator[Finding]:
    """Yield findings for traces that are missing, altered or disagree with the journal."""
    for batch, trials in state.batches.items():
        missing = defaultdict(list)
        for trial in trials.values():
            try:
                data = (traces / trial.trace).read_bytes()
            except OSError:
                if batch not in state.trimmed and trial.trace not in withheld:
                    missing[trial.candidate].append(trial.trace)
                continue
            if problem := _trace_problem(trial, data):
                message = f"{_name(trial)} {problem}."
                yield Finding("trace", f"traces/{trial.trace}", message, trial.candidate)
        for owner, names in missing.items():
            message = f"{plural(len(names), 'trace')} missing, such as {names[0]}."
            yield Finding("trace", f"traces/{batch}", message, owner)


def _trace_problem(trial: Trial, data: bytes) -> str | None:
    if hashlib.sha256(data).hexdigest() != trial.trace_sha256:
        return "has a trace that was changed after it was written"
    trace = json.loads(data)
    for name in ("score", "status", "commit"):
        if trace[name] != getattr(trial, name):
            return (
                f"has {name} {getattr(trial, name)} in the journal, but {trace[name]} in its trace"
            )
    return None


def check_cache(entries: Sequence[Entry], journal: Path) -> Iterator[Finding]:
    """Check that the cached state equals the state rebuilt from the journal's entries."""
    with reading(journal) as db:
        cached = snapshot.load(journal, db)
    if cached is None or cached.seq > entries[-1].seq:  # a run under way has written a newer one
        return
    folded = snapshot.Fold()
    for entry in takewhile(lambda entry: entry.seq <= cached.seq, entries):
        folded.apply(entry.seq, entry.at, entry.record, entry.link)
    if folded.light() != cached.light():
        message = "It disagrees with the journal, and `status` believes it. Delete it."
        yield Finding("cache", snapshot.cache_of(journal).name, message)


def check_refs(entries: Sequence[Entry], state: State, repo: Repo) -> Iterator[Finding]:
    """Check the git refs against the journal.

    A kill can leave the refs one step behind the journal, or one candidate ahead of it.
    """
    for problem in repo.damage():
        yield Finding("refs", "repo.git", problem)
    refs = repo.refs()
    if refs.get(CHAMPION, "") not in _champions(entries, state):
        found = refs.get(CHAMPION, "nothing")[:10]
        message = f"It points at {found}, but the journal's champion is {state.champion[:10]}."
        yield Finding("refs", CHAMPION, message)
    for candidate in state.candidates:
        name, commit = f"refs/candidates/{candidate.id}", candidate.proposed.commit
        found = refs.pop(name, "nothing")
        if found != commit:
            message = f"It points at {found[:10]}, but candidate {candidate.id} is {commit[:10]}."
            yield Finding("refs", name, message, candidate.id)
        elif repo.parents(commit) != [candidate.proposed.parent]:
            message = f"Candidate {candidate.id} is not a child of the strategy it was made from."
            yield Finding("refs", name, message, candidate.id)
        elif candidate.place and repo.parents(candidate.commit) != [candidate.parent]:
            message = f"Candidate {candidate.id} was rebased to a commit that is lost or elsewhere."
            yield Finding("refs", f"refs/steps/{candidate.commit[:12]}", message, candidate.id)
    refs.pop(f"refs/candidates/{len(state.candidates) + 1}", None)
    for name in (name for name in refs if name.startswith("refs/candidates/")):
        yield Finding("refs", name, "The journal has no such candidate. Its end may be cut off.")


def _champions(entries: Sequence[Entry], state: State) -> set[str]:
    # Refs move after the entry that moves the champion, and after a new epoch's Configured.
    # A command that comes after a kill may write these before it repairs the refs.
    count = len(entries)
    while count and isinstance(entries[count - 1].record, RunPaused | Trimmed | Noted | Halted):
        count -= 1
    return {state.champion, fold(entries[: count - 1 if count > 2 else 0]).champion}
