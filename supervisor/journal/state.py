"""The state: everything the supervisor knows, as a fold over the journal's records.

snapshot.py caches it as JSON, by the fields' types. So a new field holds plain data or records,
and names a candidate by its number: two fields must not share one object that changes.
"""

from collections import Counter, defaultdict
from collections.abc import MutableMapping, MutableSequence
from dataclasses import dataclass, field
from typing import Any, get_args

from supervisor.config.schema import Limits
from supervisor.gateway.usage import Usage
from supervisor.journal import records as r
from supervisor.journal.candidate import Candidate as Candidate
from supervisor.journal.climb import Climb


@dataclass
class Run:
    """The limits and progress of the latest run."""

    iterations: int
    limits: Limits
    first: int  # how many candidates were done when it began
    trials: int = 0
    seconds: float = 0.0  # not counting the time between an interruption and its resume
    reason: str | None = None
    promotions: int = 0
    dollars_before: float = 0.0
    ending: str = ""  # the reason to stop, once its last hearing has begun
    parallel: int = 1


@dataclass
class State:
    """The workspace's state, built by applying the journal's records in order."""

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
    spend: dict[str, Usage] = field(
        default_factory=lambda: dict.fromkeys(get_args(r.Role), Usage())
    )
    max_call_cost: dict[str, float] = field(default_factory=dict)  # by role, in this epoch
    trials: int = 0
    denied: int = 0
    violations: Counter[str] = field(default_factory=Counter)
    refused: list[r.Violation] = field(default_factory=list)  # in the proposal under way
    proposal: str | None = None  # the parent of the worktree that a person has open
    refusals: int = 0  # of that proposal
    run: Run | None = None
    versions: MutableSequence[r.LessonsWritten] = field(default_factory=list)
    looks: list[r.Looked] = field(default_factory=list)
    rehearings: list[int] = field(default_factory=list)  # due again after a revert, oldest first
    unfiled: list[int] = field(default_factory=list)  # reviewed since learning.md was refiled
    published: dict[str, r.Published] = field(default_factory=dict)  # the latest, by branch
    at: float = 0.0
    in_run: bool = False  # false while another command works beside an interrupted run
    trimmed: set[str] = field(default_factory=set)  # batches whose traces `gc` removed
    memo: dict[str, Any] = field(default_factory=dict, compare=False)  # see rebuild_gate.py
    durations: dict[str, float] = field(default_factory=dict)  # the latest, by split/task
    distilled: dict[str, r.Distilled] = field(default_factory=dict)  # by trial
    noted: dict[str, dict[str, Any]] = field(default_factory=dict)
    climb: Climb = field(default_factory=Climb)
    open: list[int] = field(default_factory=list)  # the unfinished candidates, oldest first
    trial_seconds: float = 0.0
    proposal_bases: list[int] = field(default_factory=list)  # see ProposalOpened
    set_aside: dict[str, str] = field(default_factory=dict)  # why, by split/task; until a new run
    halt: r.Halted | None = None
    halted_at: float = 0.0
    settings: dict[int, dict[str, Any]] = field(default_factory=dict)  # by epoch, where recorded

    @property
    def pending(self) -> Candidate | None:
        return self.candidates[self.open[0] - 1] if self.open else None

    @property
    def unfinished(self) -> list[Candidate]:
        return [self.candidates[number - 1] for number in self.open]

    @property
    def racing(self) -> list[Candidate]:
        """Those with no verdict yet, oldest first."""
        return [candidate for candidate in self.unfinished if candidate.outcome == "pending"]

    @property
    def unstudied(self) -> list[Candidate]:
        """Those with a verdict, whose sample of training trials is still to run."""
        judged = (c for c in self.unfinished if c.verdict and c.epoch == self.epoch)
        return [c for c in judged if c.training_batch not in self.sampled]

    @property
    def iterations(self) -> int:
        return len(self.candidates) - len(self.open)

    @property
    def steps(self) -> list[Candidate]:
        """Those kept since the last promotion, oldest first."""
        return [self.candidates[number - 1] for number in self.climb.steps]

    @property
    def challenger(self) -> str:
        """The champion plus the steps kept so far, or as many as are stacked on it."""
        commit = waiting.commit if (waiting := self.awaiting) else self.champion
        for step in self.steps:
            if step.parent != commit:
                break
            commit = step.commit
        return commit

    @property
    def unstacked(self) -> bool:
        """A step was dropped or the champion moved, and the steps after it are not rebased yet."""
        return bool(self.climb.steps) and self.steps[-1].commit != self.challenger

    @property
    def current(self) -> list[Candidate]:
        """The candidates whose evidence still holds."""
        return [candidate for candidate in self.candidates if candidate.epoch == self.epoch]

    @property
    def promotions(self) -> list[Candidate]:
        """Those that the champion is made of, oldest first."""
        return [candidate for candidate in self.candidates if candidate.outcome == "promoted"]

    @property
    def champion_id(self) -> int:
        """The last step promoted in this epoch, or 0 for the strategy of its baseline."""
        promoted = (c for c in self.promotions[::-1] if self.promoted_in(c) == self.epoch)
        return next((candidate.id for candidate in promoted), 0)

    @property
    def awaiting(self) -> Candidate | None:
        """The last step of a promotion that awaits approval. Nothing is built on it meanwhile."""
        return self.candidates[self.climb.held[-1] - 1] if self.climb.held else None

    def promoted_with(self, candidate: Candidate) -> list[Candidate]:
        """All the steps of its promotion, itself included."""
        return [self.candidates[number - 1] for number in candidate.together or [candidate.id]]

    @property
    def usage(self) -> Usage:
        return sum(self.spend.values(), Usage())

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
        champion = self.champion
        match record:
            case r.Trial():
                self._add_trial(record, running)
            case r.Spent():
                self.spend[record.role] += record.usage
                if record.usage.calls == 1 and record.usage.dollars:
                    key = record.role
                    self.max_call_cost[key] = max(
                        self.max_call_cost.get(key, 0.0), record.usage.dollars
                    )
            case r.Sampled():
                self.sampled.add(record.batch)
            case r.Trimmed():
                self.trimmed.update(record.batches)
            case r.Imported():
                self.first = self.champion = self.folder = record.commit
            case r.Configured():
                self.setup, self.panel, self.max_call_cost = record.setup, record.panel, {}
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
                running.ending = running.ending if record.limits == running.limits else ""
                running.limits, self.in_run = record.limits, True
                running.parallel, self.halt = record.parallel, None
            case r.RunStarted():
                self.run = Run(record.iterations, record.limits, self.iterations)
                self.run.parallel, self.set_aside, self.halt = record.parallel, {}, None
                self.in_run, self.run.dollars_before = True, self.usage.dollars or 0.0
            case r.RunEnded() if running:
                running.reason, self.in_run = record.reason, False
            case r.Halted():
                self.halt, self.halted_at = record, at
            case r.RunPaused():
                self.in_run, self.refused = False, []  # an unfinished proposal starts again
            case r.Approved():
                self.unfiled += self.climb.held
                self._approve(self.candidates[record.candidate - 1])
            case r.Reverted():
                self._revert(record)
                self.unfiled.append(record.candidate)
            case r.Published():
                self.published[record.branch] = record
            case r.Distilled():
                self.distilled[record.trial] = record
            case r.Noted():
                self.noted[record.name] = record.value
                if record.name == r.SETTINGS:
                    self.settings[self.epoch] = record.value
            case r.Looked():
                self.looks.append(record)
            case r.LessonsWritten():
                self.versions.append(record)
                self.unfiled = [] if record.refiled else self.unfiled
                if record.candidate:
                    self.candidates[record.candidate - 1].done = True
                    self.open = [number for number in self.open if number != record.candidate]
            case r.ChainOpened() | r.ChainJudged() | r.Raced() | r.Restacked():
                self._advance_climb(record, running)
            case r.RacesPlanned() | r.RaceOpened() | r.BudgetRenewed():
                self._advance_climb(record, running)
            case _:
                self._advance_candidate(record)
        if running and self.in_run and self.champion != champion:
            running.promotions += isinstance(record, r.Judged | r.ChainJudged | r.Approved)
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
        self.trial_seconds += trial.seconds + trial.aid_seconds
        self.denied += trial.denied
        if trial.set_aside:
            self.set_aside.setdefault(f"{trial.split}/{trial.task}", trial.set_aside)
        if running and self.in_run:
            running.trials += 1
        if trial.purpose in ("gate", "race") and trial.candidate:
            self.candidates[trial.candidate - 1].trials += 1

    def _advance_climb(self, record: r.Record, running: Run | None) -> None:
        changed = self.climb.apply(record, self.candidates, self.challenger, self.epoch)
        self.unfiled += [number for number in changed if self.candidates[number - 1].done]
        if isinstance(record, r.ChainOpened):
            self.confirmations += 1
            if running and self.in_run:
                running.ending = record.ends_run
        elif isinstance(record, r.ChainJudged) and record.verdict.promoted and not record.held:
            self.champion = self.candidates[record.candidate - 1].commit

    def _advance_candidate(self, record: r.Record) -> None:
        match record:
            case r.ProposalOpened():
                self.proposal, self.refusals = record.parent, 0
                self.proposal_bases = record.based_on
            case r.Refused() if record.by_hand:
                self.violations.update(violation.check for violation in record.violations)
                self.refusals += 1
            case r.Refused():
                self.refused += record.violations
            case r.Proposed():
                self.violations.update(violation.check for violation in self.refused)
                self.refused = []
                self.candidates.append(Candidate(record, self.epoch))
                self.open.append(record.candidate)
                if record.origin == r.BY_HAND:
                    self.proposal = None
                if record.rehears:
                    self.candidates[record.rehears - 1].reheard_as = record.candidate
                    self.rehearings = [n for n in self.rehearings if n != record.rehears]
            case r.HearingOpened():
                candidate = self.candidates[record.candidate - 1]
                candidate.hearing, candidate.confirming, candidate.trials = record, False, 0
                candidate.batches = [record.batch]
            case r.ConfirmationBegun():
                self.candidates[record.candidate - 1].confirming = True
                self.confirmations += 1
                self.climb.budget = self.climb.budget.confirmed()
            case r.Judged():
                candidate = self.candidates[record.candidate - 1]
                candidate.verdict, candidate.held = record.verdict, record.held
                self.climb.held += [candidate.id] * record.held
                if record.verdict.promoted and not record.held:
                    self.champion = candidate.commit
            case r.Reflected():
                self.candidates[record.candidate - 1].draft = record.draft

    def _approve(self, candidate: Candidate) -> None:
        steps = self.promoted_with(candidate)
        for step in steps:
            step.held = False
        self.champion, self.climb.held = steps[-1].commit, []
        if self.promoted_in(candidate) != self.epoch:
            self._new_epoch()

    def promoted_in(self, candidate: Candidate) -> int:
        """The epoch of a step's last hearing, which may be later than it was proposed in."""
        heard = (h for h in self.climb.hearings[::-1] if candidate.id in h.opened.steps)
        return next((hearing.epoch for hearing in heard), candidate.epoch)

    def _revert(self, record: r.Reverted) -> None:
        subject = self.candidates[record.candidate - 1]
        if subject.reverted or subject.id in (*self.climb.steps, *self.rehearings):
            subject.reverted = record  # it is no part of the champion, and gets no new hearing
            self.rehearings = [n for n in self.rehearings if n != subject.id]
            self.climb.take_out(subject.id)
            return
        first, *later = self.candidates[self.promoted_with(subject)[0].id - 1 :]
        fallen = [c for c in (first, *later) if c.outcome in ("promoted", "awaiting_approval")]
        for candidate in fallen:
            candidate.reverted, candidate.held = record, False
        for candidate in later:
            candidate.orphaned = True
        unproven = self.climb.fall_back(first.id, self.candidates)
        self.unfiled += unproven
        # A new hearing that this revert cut short is still owed.
        cut = [c.proposed.rehears for c in later[-1:] if c.dropped and c.id not in unproven]
        owed = [n for n in cut if n and (f := self.candidates[n - 1].reverted) and f.candidate != n]
        again = [candidate.id for candidate in fallen if candidate is not subject]
        self.rehearings = again + unproven + owed + self.rehearings
        moved, self.champion = self.champion != record.champion, record.champion
        if moved and self.promoted_in(subject) != self.epoch:
            self._new_epoch()

    def _new_epoch(self) -> None:
        self.epoch += 1
        self.epoch_start, self.setups[self.epoch] = self.champion, self.setup
        self.seeds[self.epoch] = self.panel.seed if self.panel else 0
        if r.SETTINGS in self.noted:
            self.settings[self.epoch] = self.noted[r.SETTINGS]
        self.climb.forget_scores()
        self.set_aside = {}
        for at in (number - 1 for number in self.open):
            if self.candidates[at].outcome == "pending":  # it is heard again from the start
                self.candidates[at] = Candidate(self.candidates[at].proposed, self.epoch)
