"""Every check of an audit, in order. It takes no lock and changes nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, Outage, TooNew
from supervisor.journal.git.objects import Repo
from supervisor.journal.state import State
from supervisor.journal.store import Entry, fold, read_entries
from supervisor.journal.traces import withheld_traces
from supervisor.loop.lessons.store import read_lessons
from supervisor.loop.rebuild_gate import MakeGate
from supervisor.loop.sync import setup_of
from supervisor.reports.audit.claims import read_claims
from supervisor.reports.audit.contradictions import Changes
from supervisor.reports.audit.finding import Finding
from supervisor.reports.audit.history import LessonHistory, lesson_histories
from supervisor.reports.audit.leaks import find_leaks
from supervisor.reports.audit.lessons import LessonChecker
from supervisor.reports.audit.record import check_cache, check_chain, check_refs, check_traces
from supervisor.reports.replay.verdicts import recompute
from supervisor.tasks.task import TaskSets
from supervisor.text import plural


@dataclass(frozen=True)
class Audit:
    """An audit's findings, and what it checked."""

    findings: list[Finding]
    checked: dict[str, int]
    lessons: list[LessonHistory]
    notes: list[str]
    head: str  # the last entry's hash, which vouches for the whole record

    @property
    def ok(self) -> bool:
        return not self.findings


def audit(workspace: Workspace, make_gate: MakeGate, head: str = "") -> Audit:
    """Run every check. `head`, a hash from an earlier audit, must still be in the journal."""
    try:
        entries = read_entries(workspace.journal)
    except TooNew:
        raise
    except BadInput as error:
        return Audit([Finding("journal", "journal.sqlite", str(error))], {}, [], [], "")
    if not entries:
        raise BadInput("Nothing has run yet, so there is nothing to audit.")
    findings = list(check_chain(entries))
    if not any(entry.link.startswith(head) for entry in entries):
        findings.append(Finding("journal", f"head {head}", "No entry has this hash any more."))
    if not workspace.git.is_dir():
        findings.append(Finding("refs", "repo.git", "It is missing. Restore it from a backup."))
        return Audit(findings, {"entries": len(entries)}, [], [], entries[-1].link)
    try:
        return _with_state(workspace, make_gate, entries, findings)
    except (LookupError, ValueError, AssertionError, Outage) as error:
        if not findings:
            raise
        # Entries that were changed or removed need not even make sense together.
        note = f"The record is too damaged for the other checks ({error!r})."
        return Audit(findings, {"entries": len(entries)}, [], [note], entries[-1].link)


def _with_state(
    workspace: Workspace, make_gate: MakeGate, entries: Sequence[Entry], findings: list[Finding]
) -> Audit:
    state, path = fold(entries), workspace.learning
    text = read_lessons(path, state)
    findings += _refs(workspace, entries, state)
    findings += _traces(workspace, state)
    findings += check_cache(entries, workspace.journal)
    verdicts = recompute(entries, make_gate, range(1, len(state.candidates) + 1))
    for number, verdict in verdicts.items():
        if verdict.difference:
            findings.append(
                Finding("verdict", f"candidate {number}", f"{verdict.difference}.", number)
            )
    findings += _lessons(workspace, state, text)
    notes = [
        f"Candidate {n} was not recomputed: {v.skipped}." for n, v in verdicts.items() if v.skipped
    ]
    recomputed = len(verdicts) - len(notes)
    if gone := sum(len(state.batches.get(name, ())) for name in state.trimmed):
        notes.append(f"`supervisor gc` removed {plural(gone, 'trace')}, as the journal records.")
    if withheld := len(withheld_traces(workspace.state)):
        gone += withheld
        notes.append(f"The saved record that this came from left out {plural(withheld, 'trace')}.")
    history = lesson_histories(entries, text, path.stat().st_mtime if path.exists() else state.at)
    checked = {
        "entries": len(entries),
        "traces": sum(map(len, state.batches.values())) - gone,
        "verdicts": recomputed,
        "lessons": sum(lesson.present for lesson in history),
    }
    return Audit(findings, checked, history, notes, entries[-1].link)


def _refs(workspace: Workspace, entries: Sequence[Entry], state: State) -> list[Finding]:
    repo = Repo(workspace.git)
    found = list(check_refs(entries, state, repo))
    if found:  # a run under way may have moved the refs since the journal was read
        entries = read_entries(workspace.journal)
        found = [each for each in check_refs(entries, fold(entries), repo) if each in found]
    return found


def _traces(workspace: Workspace, state: State) -> list[Finding]:
    withheld = withheld_traces(workspace.state)
    found = list(check_traces(state, workspace.traces, withheld))
    if found:  # `gc` may have run since the journal was read
        trimmed = fold(read_entries(workspace.journal)).trimmed
        if trimmed != state.trimmed:
            found = list(check_traces(replace(state, trimmed=trimmed), workspace.traces, withheld))
    return found


def _lessons(workspace: Workspace, state: State, text: str) -> Iterator[Finding]:
    tasks, claims = TaskSets.load(workspace), read_claims(text)
    changes = Changes(state, Repo(workspace.git))
    checker = LessonChecker(state, changes, setup_of(workspace, tasks)["model"])
    for claim in claims:
        yield from checker.check(claim)
    yield from find_leaks(claims, tasks, workspace.config.evidence.show_validation)
