"""Each candidate's hypothesis, diff, evidence and diagnosis, within a share of the page's size."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pygit2

from supervisor.errors import Outage
from supervisor.gateway.usage import Usage
from supervisor.journal.candidate import VETOES
from supervisor.journal.git.objects import Repo
from supervisor.journal.metrics import metric_changes
from supervisor.journal.records import task_of
from supervisor.journal.state import Candidate, State
from supervisor.journal.verdict_table import gain_lines, task_rows
from supervisor.loop.gc import trimmed_candidates
from supervisor.loop.lessons.draft import parse_draft
from supervisor.reports.html.formatting import dollars, points
from supervisor.reports.html.redact import Redactor

# For one candidate at most, and for all together. Kept changes always get the most.
DIFF_CHARACTERS, ALL_DIFF_CHARACTERS = 40_000, 2_000_000
WHOLE_CHARACTERS = 200_000
ROWS, ALL_ROWS = 100, 10_000
KEPT = ("promoted", "awaiting_approval", "reverted")
WEB_ADDRESS = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)


@dataclass(frozen=True)
class Pull:
    """A label for a candidate's pull request or branch, and its URL if safe to link."""

    label: str
    url: str | None


@dataclass(frozen=True)
class CandidateDetails:
    """What the report shows of one candidate, already redacted."""

    id: int
    outcome: str
    origin: str
    commit: str
    parent: str  # in words
    title: str
    hypothesis: str
    reason: str
    diagnosis: str
    trials: int
    alpha: float
    gain: str
    interval: str
    gain_line: str
    rehears: int | None
    reheard_as: int | None
    saw_validation: bool
    pulls: list[Pull]
    rows: list[list[str]]
    more_rows: int
    diff: str | None  # None when the repository has lost it
    trimmed: bool = False  # `gc` removed its traces
    unproven: bool = False  # a step of the challenger
    metrics: tuple[str, ...] = ()
    epoch: int = 0
    vetoed: bool = False
    gate_said: str = ""  # the verdict that a revert overruled
    refused: tuple[str, ...] = ()  # what the checks said of its edit
    cost: str = ""  # of proposing and judging it
    commands: tuple[str, ...] = ()  # that a reviewer may run on it now


def champion_names(state: State) -> dict[str, str]:
    """Display names, such as "candidate 3", by commit."""
    named = {c.commit: f"candidate {c.id}" for c in state.candidates if c.outcome in KEPT}
    raced = {c.race.commit: f"candidate {c.id}" for c in state.candidates if c.race}
    named = raced | {c.commit: f"candidate {c.id}" for c in state.steps} | named
    return named | {state.first: "the first strategy"}


def candidate_details(
    state: State,
    git: Path,
    redactor: Redactor,
    improver_spend: Sequence[tuple[Usage, list[int]]] = (),
) -> list[CandidateDetails]:
    """Every candidate's details, with diffs and tables cut to the page's size budget."""
    repo, names, count = _open(git), champion_names(state), max(1, len(state.candidates))
    kept = max(1, sum(candidate.outcome in KEPT for candidate in state.candidates))
    found, trimmed = [], {candidate.id for candidate in trimmed_candidates(state)}
    costs = _costs(state, improver_spend)
    for candidate in state.candidates:
        sharers = kept if candidate.outcome in KEPT else count
        limit = min(DIFF_CHARACTERS, ALL_DIFF_CHARACTERS // sharers)
        diff = _diff(repo, candidate.parent, candidate.commit, redactor, limit)
        rows = _rows(candidate, redactor, min(ROWS, ALL_ROWS // sharers))
        parent = names.get(candidate.parent, "a strategy edited by hand")
        details = _details(
            candidate, redactor, parent, _pulls(state, candidate, redactor), rows, diff
        )
        metrics = tuple(redactor.line(str(m)) for m in metric_changes(state, candidate))
        details = replace(details, metrics=metrics, cost=costs.get(candidate.id, ""))
        found.append(replace(details, trimmed=candidate.id in trimmed))
    return found


def whole_diffs(state: State, git: Path, redactor: Redactor) -> dict[str, str | None]:
    """The champion against the first strategy, and any challenger against the champion."""
    pairs = {
        "champion": (state.first, state.champion),
        "challenger": (state.champion, state.challenger),
    }
    return {
        name: _diff(_open(git), old, new, redactor, WHOLE_CHARACTERS)
        for name, (old, new) in pairs.items()
        if old != new
    }


def _costs(state: State, improver_spend: Sequence[tuple[Usage, list[int]]]) -> dict[int, str]:
    """Each candidate's trials and share of the improver's calls, in dollars if all are priced."""
    shares = [(usage, ids) for usage, ids in improver_spend if usage.calls]
    trials = (trial for batch in state.batches.values() for trial in batch.values())
    shares += [(t.usage, [t.candidate]) for t in trials if t.candidate and t.usage.calls]
    priced, totals = all(usage.dollars is not None for usage, _ in shares), dict[int, float]()
    for usage, ids in shares:
        share = (usage.dollars or 0.0 if priced else usage.tokens) / max(1, len(ids))
        for number in ids:
            totals[number] = totals.get(number, 0.0) + share
    return {n: dollars(cost) if priced else f"{cost:,.0f} tokens" for n, cost in totals.items()}


def _commands(candidate: Candidate) -> tuple[str, ...]:
    approve = [f"approve {candidate.id}"] * candidate.held
    return (*approve, *[f'revert {candidate.id} --reason "..."'] * candidate.kept)


def _details(
    candidate: Candidate,
    redactor: Redactor,
    parent: str,
    pulls: list[Pull],
    table: tuple[list[list[str]], int],
    diff: str | None,
) -> CandidateDetails:
    proposed, verdict = candidate.proposed, candidate.verdict
    gain, bounds = candidate.change or (None, None)
    return CandidateDetails(
        id=candidate.id,
        outcome=candidate.outcome,
        origin=redactor.line(proposed.origin),
        commit=candidate.commit[:10],
        parent=parent,
        title=redactor.line(proposed.rationale, 200) or "No hypothesis was given.",
        hypothesis=redactor.text(proposed.rationale).strip(),
        reason=redactor.line(candidate.reason, 1500),
        diagnosis=redactor.text(parse_draft(candidate.draft or "").diagnosis),
        trials=candidate.trials,
        alpha=verdict.alpha_spent - verdict.alpha_returned if verdict else 0.0,
        gain=points(gain) if gain is not None and bounds else "",
        interval=" to ".join(map(points, bounds)) if gain is not None and bounds else "",
        gain_line=" ".join(gain_lines(candidate)),
        rehears=proposed.rehears,
        reheard_as=candidate.reheard_as,
        saw_validation=proposed.saw_validation,
        pulls=pulls,
        rows=table[0],
        more_rows=table[1],
        diff=diff,
        unproven=candidate.unproven,
        epoch=candidate.epoch,
        vetoed=bool(verdict and verdict.code in VETOES),
        gate_said=redactor.line(verdict.reason, 1500) if verdict and candidate.reverted else "",
        refused=tuple(redactor.line(violation.message) for violation in proposed.violations),
        commands=_commands(candidate),
    )


def _open(git: Path) -> Repo | None:
    try:
        return Repo(git) if git.exists() else None  # Repo would make one
    except pygit2.GitError:
        return None


def _diff(repo: Repo | None, old: str, new: str, redactor: Redactor, limit: int) -> str | None:
    if repo is None:
        return None
    try:
        return redactor.text(repo.diff(old, new), limit)
    except (Outage, pygit2.GitError):
        return None


def _rows(candidate: Candidate, redactor: Redactor, most: int) -> tuple[list[list[str]], int]:
    if not (verdict := candidate.verdict):
        return [], 0
    shown = tuple(row for row in verdict.tasks if not redactor.hides(*task_of(row.task)))
    rows, _ = task_rows(replace(verdict, tasks=shown), most)
    cells = [
        [redactor.name(task), *figures, redactor.name(status)] for task, *figures, status in rows
    ]
    return cells, len(verdict.tasks) - len(rows)


def _pulls(state: State, candidate: Candidate, redactor: Redactor) -> list[Pull]:
    pulls = []
    for published in state.published.values():
        if candidate.id in published.candidates:
            label = f"pull request #{published.number}, {published.state}"
            url = published.url or ""
            safe = WEB_ADDRESS.fullmatch(url) and "@" not in url and redactor.text(url) == url
            branch = f"branch {redactor.line(published.branch)}"
            pulls.append(Pull(label if published.number else branch, url if safe else None))
    return pulls
