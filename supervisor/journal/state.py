"""The fold: everything the supervisor knows, as a function of the journal alone.

snapshot.py caches it as JSON, by the fields' types. So a new field holds plain data or records,
and names a candidate by its number: two fields must not share one object that changes.
"""

from collections import Counter, defaultdict
from collections.abc import MutableMapping, MutableSequence
from dataclasses import dataclass, field
from typing import Any

from gates import Verdict
from supervisor.config.schema import Limits
from supervisor.gateway.usage import Usage
from supervisor.journal import records as r


@dataclass
class Candidate:
    proposed: r.Proposed
    epoch: int
    hearing: r.HearingOpened | None = None
    confirming: bool = False
    verdict: Verdict | None = None
    draft: str | None = None
    done: bool = False
    trials: int = 0  # in the gate
    held: bool = False
    reverted: r.Reverted | None = None  # its own revert, or that of a promotion it was built on
    orphaned: bool = False  # it was heard against a champion that has since been reverted
    reheard_as: int | None = None

    @property
    def id(self) -> int:
        return self.proposed.candidate

    @property
    def commit(self) -> str:
        return self.proposed.commit

    @property
    def training_batch(self) -> str:
        return f"{self.epoch}/candidate-{self.id}-train"

    @property
    def outcome(self) -> str:
        if self.proposed.violations:
            return "invalid"
        if self.reverted:
            return "reverted"
        if self.held:
            return "awaiting_approval"
        return self.verdict.outcome if self.verdict else "pending"

    @property
    def abandoned(self) -> bool:
        """The improver itself failed, so there is no idea to learn from."""
        return any(violation.check == "improver" for violation in self.proposed.violations)

    @property
    def dropped(self) -> bool:
        """Its hearing was ended from outside, so it says nothing of the idea."""
        return bool(self.verdict and self.verdict.code == "dropped")

    @property
    def near_miss(self) -> bool:
        """It gained somewhere, but broke something or could not prove enough."""
        if not self.verdict or self.verdict.promoted:
            return False
        vetoed = self.verdict.code in ("regressed", "eroded")
        fixed = any(row.status == "fixed" for row in self.verdict.tasks)
        unproven = self.outcome == "inconclusive" and not self.dropped
        return unproven or (vetoed and fixed)

    @property
    def reason(self) -> str:
        if self.proposed.violations:
            return " ".join(violation.message for violation in self.proposed.violations[:3])
        if self.reverted and self.reverted.candidate == self.id:
            return f"A reviewer took it out: {self.reverted.reason}"
        if self.reverted:
            again = f" It was heard again as candidate {self.reheard_as}." * bool(self.reheard_as)
            return f"It was built on candidate {self.reverted.candidate}, now reverted.{again}"
        return self.verdict.reason if self.verdict else "Not judged yet."

    @property
    def summary(self) -> str:
        """The reason, fit for the improver: it names no validation task."""
        return self.verdict.summary if self.verdict and not self.reverted else self.reason


@dataclass
class Run:
    iterations: int
    limits: Limits
    first: int  # how many candidates were done when it began
    trials: int = 0
    seconds: float = 0.0  # not counting the time between an interruption and its resume
    reason: str | None = None


@dataclass
class State:
    first: str = ""  # the strategy as first imported
    champion: str = ""
    folder: str = ""  # the commit that the user's folder last matched
    edit: str | None = None
    epoch: int = 0
    epoch_start: str = ""  # the champion that the epoch's baseline measures
    setup: dict[str, Any] = field(default_factory=dict)
    setups: dict[int, dict[str, Any]] = field(default_factory=dict)  # by epoch
    panel: r.Panel | None = None
    seeds: dict[int, int] = field(default_factory=dict)  # by epoch
    candidates: list[Candidate] = field(default_factory=list)
    batches: MutableMapping[str, dict[int, r.Trial]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    sampled: set[str] = field(default_factory=set)
    confirmations: int = 0
    spend: dict[str, Usage] = field(default_factory=lambda: {"task": Usage(), "improver": Usage()})
    dearest: dict[str, float] = field(default_factory=dict)  # one call's bill, in this epoch
    trials: int = 0
    denied: int = 0
    violations: Counter[str] = field(default_factory=Counter)
    refused: list[r.Violation] = field(default_factory=list)  # in the proposal under way
    proposal: str | None = None  # the parent of the worktree that a person has open
    refusals: int = 0  # of that proposal
    run: Run | None = None
    versions: MutableSequence[r.LessonsWritten] = field(default_factory=list)
    looks: list[r.Looked] = field(default_factory=list)
    rehearings: list[int] = field(default_factory=list)  # owed since a revert, oldest first
    unfiled: list[int] = field(default_factory=list)  # reviewed since learning.md was refiled
    published: dict[str, r.Published] = field(default_factory=dict)  # the latest, by branch
    at: float = 0.0
    in_run: bool = False  # false while another command works beside an interrupted run
    trimmed: set[str] = field(default_factory=set)  # batches whose traces `gc` removed
    memo: dict[str, Any] = field(default_factory=dict, compare=False)  # see loop/hearings.py
    durations: dict[str, float] = field(default_factory=dict)  # the latest, by split/task
    distilled: dict[str, r.Distilled] = field(default_factory=dict)  # by trial
    noted: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def pending(self) -> Candidate | None:
        return self.candidates[-1] if self.candidates and not self.candidates[-1].done else None

    @property
    def iterations(self) -> int:
        return len(self.candidates) - (self.pending is not None)

    @property
    def current(self) -> list[Candidate]:
        """The candidates whose evidence still holds."""
        return [candidate for candidate in self.candidates if candidate.epoch == self.epoch]

    @property
    def promotions(self) -> list[Candidate]:
        """Those that the champion is made of, oldest first."""
        return [candidate for candidate in self.candidates if candidate.outcome == "promoted"]

    @property
    def awaiting(self) -> Candidate | None:
        """Nothing is proposed while one awaits approval, so it can only be the last."""
        return self.candidates[-1] if self.candidates and self.candidates[-1].held else None

    @property
    def usage(self) -> Usage:
        return self.spend["task"] + self.spend["improver"]

    @property
    def baseline_batch(self) -> str:
        return f"{self.epoch}/baseline"

    def is_adapter(self, candidate: Candidate) -> bool:
        if again := candidate.proposed.rehears:
            return self.is_adapter(self.candidates[again - 1])
        return candidate.proposed.origin == r.TUNING

    def training_batch(self, champion: str, epoch: int | None = None) -> str:
        return f"{epoch or self.epoch}/champion-{champion[:12]}-train"

    def batch(self, name: str) -> list[r.Trial]:
        """In planned order, whatever order they finished in."""
        return [trial for _, trial in sorted(self.batches.get(name, {}).items())]

    def apply(self, record: r.Record, at: float) -> None:
        running = self.run if self.run and self.run.reason is None else None
        match record:
            case r.Trial():
                self._add_trial(record, running)
            case r.Spent():
                self.spend[record.role] += record.usage
                if record.usage.calls == 1 and record.usage.dollars:
                    key = record.role
                    self.dearest[key] = max(self.dearest.get(key, 0.0), record.usage.dollars)
            case r.Sampled():
                self.sampled.add(record.batch)
            case r.Trimmed():
                self.trimmed.update(record.batches)
            case r.Imported():
                self.first = self.champion = self.folder = record.commit
            case r.Configured():
                self.setup, self.panel, self.dearest = record.setup, record.panel, {}
                self._new_epoch()
            case r.EditNoticed():
                self.edit = record.commit
            case r.EditAdopted():
                self.folder, self.edit = record.edit, None
                if record.commit != self.champion:
                    self.champion = record.commit
                    self._new_epoch()
            case r.Applied():
                self.folder, self.edit = record.commit, None
            case r.RunStarted() if record.resumed and running:
                running.limits, self.in_run = record.limits, True
            case r.RunStarted():
                self.run = Run(record.iterations, record.limits, self.iterations)
                self.in_run = True
            case r.RunEnded() if running:
                running.reason, self.in_run = record.reason, False
            case r.RunPaused():
                self.in_run, self.refused = False, []  # an unfinished proposal starts again
            case r.Approved():
                self._approve(self.candidates[record.candidate - 1])
                self.unfiled.append(record.candidate)
            case r.Reverted():
                self._revert(record)
                self.unfiled.append(record.candidate)
            case r.Published():
                self.published[record.branch] = record
            case r.Distilled():
                self.distilled[record.trial] = record
            case r.Noted():
                self.noted[record.name] = record.value
            case r.Looked():
                self.looks.append(record)
            case r.LessonsWritten():
                self.versions.append(record)
                self.unfiled = [] if record.refiled else self.unfiled
                if record.candidate:
                    self.candidates[record.candidate - 1].done = True
            case _:
                self._advance_candidate(record)
        if (
            running
            and self.in_run
            and isinstance(record, r.Trial | r.Spent | r.Proposed | r.Reflected)
        ):
            running.seconds += max(0.0, at - self.at)
        self.at = at

    def _add_trial(self, trial: r.Trial, running: Run | None) -> None:
        self.batches[trial.batch][trial.index] = trial
        self.trials += 1
        self.durations[f"{trial.split}/{trial.task}"] = trial.seconds
        self.denied += trial.denied
        if running and self.in_run:
            running.trials += 1
        if trial.purpose == "gate" and trial.candidate:
            self.candidates[trial.candidate - 1].trials += 1

    def _advance_candidate(self, record: r.Record) -> None:
        match record:
            case r.ProposalOpened():
                self.proposal, self.refusals = record.parent, 0
            case r.Refused() if record.by_hand:
                self.violations.update(violation.check for violation in record.violations)
                self.refusals += 1
            case r.Refused():
                self.refused += record.violations
            case r.Proposed():
                self.violations.update(violation.check for violation in self.refused)
                self.refused = []
                self.candidates.append(Candidate(record, self.epoch))
                if record.origin == r.BY_HAND:
                    self.proposal = None
                if record.rehears:
                    self.candidates[record.rehears - 1].reheard_as = record.candidate
                    self.rehearings = [n for n in self.rehearings if n != record.rehears]
            case r.HearingOpened():
                candidate = self.candidates[record.candidate - 1]
                candidate.hearing, candidate.confirming, candidate.trials = record, False, 0
            case r.ConfirmationBegun():
                self.candidates[record.candidate - 1].confirming = True
                self.confirmations += 1
            case r.Judged():
                candidate = self.candidates[record.candidate - 1]
                candidate.verdict, candidate.held = record.verdict, record.held
                if record.verdict.promoted and not record.held:
                    self.champion = candidate.commit
            case r.Reflected():
                self.candidates[record.candidate - 1].draft = record.draft

    def _approve(self, candidate: Candidate) -> None:
        candidate.held, self.champion = False, candidate.commit
        if candidate.epoch != self.epoch:
            self._new_epoch()

    def _revert(self, record: r.Reverted) -> None:
        subject, *later = self.candidates[record.candidate - 1 :]
        if subject.reverted:  # it fell with an earlier one, and now gets no new hearing
            subject.reverted = record
            self.rehearings = [n for n in self.rehearings if n != subject.id]
            return
        built = [c for c in later if c.outcome in ("promoted", "awaiting_approval")]
        for candidate in (subject, *built):
            candidate.reverted, candidate.held = record, False
        for candidate in later:
            candidate.orphaned = True
        # A new hearing that this revert cut short is still owed.
        cut = [c.proposed.rehears for c in later[-1:] if c.dropped and c.proposed.rehears]
        owed = [n for n in cut if (fell := self.candidates[n - 1].reverted) and fell.candidate != n]
        self.rehearings = [candidate.id for candidate in built] + owed + self.rehearings
        moved, self.champion = self.champion != record.champion, record.champion
        if moved and subject.epoch != self.epoch:
            self._new_epoch()

    def _new_epoch(self) -> None:
        self.epoch += 1
        self.epoch_start, self.setups[self.epoch] = self.champion, self.setup
        self.seeds[self.epoch] = self.panel.seed if self.panel else 0
        if self.pending and self.pending.outcome == "pending":  # it is heard again from the start
            self.candidates[-1] = Candidate(self.pending.proposed, self.epoch)
