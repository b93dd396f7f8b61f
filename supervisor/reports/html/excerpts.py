"""The traces that the page embeds: the most informative of each candidate, within a budget."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from supervisor.journal.records import Trial, task_of
from supervisor.journal.state import Candidate, State
from supervisor.journal.traces import read_trace, trace_text
from supervisor.reports.html.candidate_details import KEPT
from supervisor.reports.html.redact import Redactor
from supervisor.tasks.graders.base import PASS

CHARACTERS, ALL_CHARACTERS = 8000, 2_500_000
FILES, ALL_BYTES = 2000, 64 << 20  # read from disk, which bounds the time
TASKS = 24  # for one candidate
KEPT_HEAD_START = 6


@dataclass(frozen=True)
class Excerpt:
    """One trial's redacted, shortened trace."""

    task: str
    split: str
    arm: str
    score: float
    status: str
    text: str


@dataclass
class Excerpts:
    """The embedded traces by candidate, with counts of those shown and unavailable."""

    by_candidate: dict[int, list[Excerpt]] = field(default_factory=lambda: defaultdict(list))
    shown: int = 0
    unreadable: int = 0
    trimmed: int = 0  # removed by `gc`


def excerpts(state: State, traces: Path, redactor: Redactor, favoured: set[str]) -> Excerpts:
    """Select and read the traces to embed. `favoured` are the grid's tasks, which link to them."""
    found, characters, size = Excerpts(), 0, 0
    found.trimmed = sum(len(state.batches.get(name, ())) for name in state.trimmed)
    for tried, (number, trial) in enumerate(
        () if redactor.blind else _by_priority(state, redactor, favoured)
    ):
        if tried >= FILES or characters >= ALL_CHARACTERS:
            break
        try:
            if size + (own := (traces / trial.trace).stat().st_size) > ALL_BYTES:
                continue
            size += own
            text = _text(traces, trial, redactor)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):  # lost or damaged
            found.unreadable += 1
            continue
        if text:
            about = (redactor.name(trial.task), trial.split, trial.arm, trial.score, trial.status)
            found.by_candidate[number].append(Excerpt(*about, text))
            found.shown, characters = found.shown + 1, characters + len(text)
    return found


def _text(traces: Path, trial: Trial, redactor: Redactor) -> str | None:
    if not (trace := read_trace(traces, trial)):
        raise ValueError(trial.trace)
    return (
        None if redactor.hides_trace(trace) else redactor.text(trace_text(trial, trace), CHARACTERS)
    )


def _by_priority(
    state: State, redactor: Redactor, favoured: set[str]
) -> Iterator[tuple[int, Trial]]:
    """Every candidate's best task before anyone's second, newest first; kept changes lead.
    Each trial is followed by the champion's on that task, from the hearing or from before it."""
    turns = [
        (rank - KEPT_HEAD_START * (candidate.outcome in KEPT), -candidate.id, trial)
        for candidate in state.candidates
        for rank, trial in enumerate(_informative_trials(state, candidate, redactor, favoured))
    ]
    trials = defaultdict(list)
    for name, batch in state.batches.items():
        for trial in () if name in state.trimmed else batch.values():
            trials[name.partition("/")[0], trial.commit, trial.split, trial.task].append(trial)
    baseline = () if state.baseline_batch in state.trimmed else state.batch(state.baseline_batch)
    firsts = {trial.task: trial for trial in baseline[::-1] if trial.task in favoured}
    yield from (
        (0, trial) for trial in list(firsts.values())[: FILES // 10]
    )  # the grid's base cells
    for _, newest, trial in sorted(turns, key=lambda turn: turn[:2]):
        candidate = state.candidates[-newest - 1]
        yield candidate.id, trial
        base = state.promoted_with(candidate)[0] if trial.purpose == "gate" else candidate
        if parent_trials := trials[
            trial.batch.partition("/")[0], base.parent, trial.split, trial.task
        ]:
            parent_trial = next(
                (each for each in parent_trials if each.batch == trial.batch), parent_trials[0]
            )
            yield candidate.id, parent_trial.model_copy(update={"arm": "champion"})


def _informative_trials(
    state: State, candidate: Candidate, redactor: Redactor, favoured: set[str]
) -> list[Trial]:
    """One of a candidate's trials for each of a few tasks, alternating among `_kind`s."""
    own = {candidate.commit, candidate.proposed.commit}
    gate = [t for name in candidate.batches[::-1] for t in state.batch(name) if t.commit in own]
    gate.sort(key=lambda trial: trial.task not in favoured)
    rows = candidate.verdict.tasks if candidate.verdict else ()
    flips = {task_of(row.task): row.status for row in rows if row.status in ("broke", "fixed")}
    kinds: list[dict[tuple[str, str], Trial]] = [{} for _ in range(5)]
    for trial in (*gate, *state.batch(candidate.training_batch)):
        if trial.batch in state.trimmed:
            continue
        if trial.arm == "candidate" and not redactor.hides(trial.split, trial.task):
            flip = flips.get((trial.split, trial.task))
            kinds[_kind(trial, flip)].setdefault((trial.split, trial.task), trial)
    chosen: dict[tuple[str, str], Trial] = {}
    for turn in zip_longest(*(list(kind.items())[:TASKS] for kind in kinds)):
        for task, trial in filter(None, turn):
            chosen.setdefault(task, trial)
    return list(chosen.values())[:TASKS]


def _kind(trial: Trial, flip: str | None) -> int:
    """A trial's category, from 0 to 4: broken, fixed, crashed, failed, passed."""
    passed = trial.score >= PASS
    if flip == ("fixed" if passed else "broke"):
        return int(passed)
    return 2 if trial.status != "graded" else 3 + passed
