"""The journal's state, plus the timeline that only its records' order and times give."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from supervisor.gateway.usage import Usage
from supervisor.journal import records as r
from supervisor.journal.state import State
from supervisor.journal.store import read_entries


@dataclass(frozen=True)
class TestEvaluation:
    """A test-set evaluation, with each strategy's trials as they stood then."""

    record: r.Looked
    at: float
    iteration: int
    epoch: int
    setup: str
    arms: list[list[r.Trial]]


@dataclass
class History:
    """The state and its timeline, built by applying the journal's records in order."""

    state: State = field(default_factory=State)
    began: float | None = None
    records: int = 0
    head: str = ""  # the last record's hash, which covers all before it
    altered: int = 0  # records whose hash does not follow from the one before
    causes: dict[int, str] = field(default_factory=dict)  # why each epoch began
    written: list[float] = field(default_factory=list)  # when each version of learning.md was
    looks: list[TestEvaluation] = field(default_factory=list)
    unfinished_test_trials: list[r.Trial] = field(
        default_factory=list
    )  # of unfinished test evaluations
    unpriced: Counter[str] = field(default_factory=Counter)  # tokens, by role
    # Each change of champion or epoch: the epoch, the candidates so far, and the commit.
    champions: list[tuple[int, int, str]] = field(default_factory=list)
    faced: dict[int, str] = field(default_factory=dict)  # the champion when each was proposed
    proposed_under: list[dict[str, Any] | None] = field(default_factory=list)  # their settings
    # The improver's calls, with the candidates that came of them. Parallel proposals share theirs.
    improver_spend: list[tuple[Usage, list[int]]] = field(default_factory=list)

    def apply(self, record: r.Record, at: float) -> None:
        state, epoch, champion = self.state, self.state.epoch, self.state.champion
        state.apply(record, at)
        if (state.epoch, state.champion) != (epoch, champion):
            self.champions.append((state.epoch, len(state.candidates), state.champion))
        if self.state.epoch != epoch:
            self.causes[self.state.epoch] = _cause(record)
        self._attribute_spend(record)
        match record:
            case r.Spent() if record.usage.dollars is None:
                self.unpriced[record.role] += record.usage.tokens
            case r.Trial() if record.split == "test":
                self.unfinished_test_trials.append(record)
            case r.Proposed():
                self.faced[record.candidate] = champion
                self.proposed_under.append(state.noted.get(r.SETTINGS))
            case r.Looked():
                self._add_evaluation(record, at)
            case r.LessonsWritten():
                self.written.append(at)

    def _attribute_spend(self, record: r.Record) -> None:
        shares = self.improver_spend
        if isinstance(record, r.Spent) and record.role == "improver":
            usage = shares.pop()[0] if shares and not shares[-1][1] else Usage()
            shares.append((usage + record.usage, []))
        elif isinstance(record, r.Proposed | r.Reflected) and shares:
            shares[-1][1].append(record.candidate)
        elif isinstance(record, r.Trial) and shares and shares[-1][1]:
            shares.append((Usage(), []))

    def _add_evaluation(self, record: r.Looked, at: float) -> None:
        state = self.state
        setup = record.batches[0].rpartition("-")[0] if record.batches else self._setup(record)
        arms = [state.batch(f"{setup}-{commit[:12]}") for commit in record.commits]
        if used := set(record.indices):
            arms = [[trial for trial in arm if trial.index in used] for arm in arms]
        self.looks.append(
            TestEvaluation(record, at, len(state.candidates), state.epoch, setup, arms)
        )
        self.unfinished_test_trials = [
            trial for trial in self.unfinished_test_trials if _setup_of(trial) != setup
        ]

    def _setup(self, record: r.Looked) -> str:
        """The prefix of an evaluation's batches, which an earlier release did not record.

        An evaluation that ran no trials reused an earlier one's.
        """
        recent = [_setup_of(trial) for trial in self.unfinished_test_trials[-1:]]
        earlier = [each.setup for each in self.looks[::-1] if each.record.model == record.model]
        for setup in recent + earlier:
            if all(self.state.batches.get(f"{setup}-{commit[:12]}") for commit in record.commits):
                return setup
        return ""


def _setup_of(trial: r.Trial) -> str:
    return trial.batch.rpartition("-")[0]


def _cause(record: r.Record) -> str:
    match record:
        case r.Configured():
            return f"{', '.join(record.changed)} changed" if record.changed else "the start"
        case r.Reverted():
            return f"candidate {record.candidate} was reverted"
        case r.Approved():
            return f"candidate {record.candidate} was approved"
    return "the strategy was edited by hand"


def read_history(path: Path) -> History:
    """Read a consistent snapshot of the journal, even during a run. It takes no lock."""
    history = History()
    for entry in read_entries(path):
        history.apply(entry.record, entry.at)
        history.began = history.began or entry.at
        history.records, history.head = history.records + 1, entry.link
        history.altered += not entry.intact
    return history
