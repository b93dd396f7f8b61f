"""Check promotions against someone else's record. What cannot be checked is a failure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from supervisor.config.schema import GateConfig
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.journal.git.objects import Repo
from supervisor.journal.records import Configured, Panel, Trial
from supervisor.journal.state import Candidate, State
from supervisor.journal.store import Entry
from supervisor.loop.rebuild_gate import MakeGate
from supervisor.loop.sync import panel_for, setup_of
from supervisor.reports.audit.record import check_refs, check_traces
from supervisor.reports.claim import claim, model_of, verdict_entry
from supervisor.reports.html.redact import sealed_copies
from supervisor.reports.replay.rerun import Rerun, rerun_all
from supervisor.reports.replay.verdicts import recompute
from supervisor.reports.status import find_candidate
from supervisor.text import plural, some
from supervisor.trials.runner import TrialRunner

LIMIT = (
    "The model's replies are taken from the record. `supervisor replay ID --live` asks it again."
)
WITHHELD = (
    " `save` leaves out those that hold a key, or copy a sealed task. For the latter, get the "
    "sealed file, or ask for `supervisor save --sealed`."
)


@dataclass
class Verification:
    """What was checked, what the record claims, and what is wrong."""

    candidates: list[int]
    claims: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    trials: int = 0  # rerun to the same score

    def lines(self) -> list[str]:
        done = [f"ok    {line}" for line in self.checked] + [f"note  {n}" for n in self.notes]
        return (
            done if self.problems else [*done, "", *(f"Verified. {c}" for c in self.claims), LIMIT]
        )


class Verifier:
    """Runs the checks of some promotions, and collects their result."""

    def __init__(
        self, workspace: Workspace, entries: Sequence[Entry], state: State, ids: Sequence[int]
    ) -> None:
        self.workspace, self.entries, self.state = workspace, entries, state
        if (last := max(ids)) > len(state.candidates):
            raise BadInput(
                f"The saved record ends before candidate {last}. Run `supervisor save` where the "
                "loop ran."
            )
        named = (find_candidate(state, number) for number in ids)
        steps = {step.id: step for each in named for step in state.promoted_with(each)}
        self.steps = [step for _, step in sorted(steps.items())]
        self._heard = [step for step in self.steps if step is state.promoted_with(step)[-1]]
        self.result = Verification(sorted(steps))

    def check_record(self, make_gate: MakeGate, head: str) -> None:
        """Check the record against itself, and its gate against this checkout's."""
        state, problems = self.state, self.result.problems
        if not any(entry.link.startswith(head) for entry in self.entries):
            problems.append(
                f"The record has no entry with the hash {head}. It was rewritten after the pull "
                "request was opened, or has not been saved since."
            )
        for step in self._heard:
            if not (step.verdict and step.verdict.promoted and step.hearing) or step.reverted:
                problems.append(f"Candidate {step.id} is {step.outcome}. {step.reason}")
        if problems:
            return
        scored = {name: state.batches[name] for name in self._batches()}
        absent = {t.trace for batch in scored.values() for t in batch.values()}  # see `rerun`
        findings = [
            *check_refs(self.entries, state, Repo(self.workspace.git)),
            *check_traces(replace(state, batches=scored), self.workspace.traces, absent),
        ]
        problems += [f"{each.place}: {each.message}" for each in findings[:10]]
        # Every earlier verdict too, since those set the error budget that was left.
        verdicts = recompute(self.entries, make_gate, range(1, self.steps[-1].id + 1))
        for number, verdict in verdicts.items():
            if why := verdict.difference or (number in self.result.candidates and verdict.skipped):
                problems.append(f"Candidate {number}'s verdict does not follow: {why}.")
        for step in self._heard:
            self._check_gate(step)
        if not problems:
            count = plural(len(verdicts), "verdict")
            self.result.checked.append(f"The recorded scores give the same {count} again.")

    def _check_gate(self, step: Candidate) -> None:
        assert step.hearing
        tables = GateConfig(**step.hearing.gate), self.workspace.config.gate_table
        then, now = ({"rule": table.rule} | vars(table.settings()) for table in tables)
        if other := [f"{name} = {then[name]!r}" for name in now if then[name] != now[name]]:
            self.result.problems.append(
                f"Candidate {step.id} was judged with {some(other)} under [gate], unlike this "
                "supervisor.toml. If you accept those settings, set them here and verify again."
            )

    def _batches(self) -> list[str]:
        return [step.hearing.batch for step in self._heard if step.hearing]

    async def rerun(self, runner: TrialRunner, doing: Callable[[str], None]) -> None:
        """Rerun each hearing's trials on this checkout's tasks, and grade them with its grader."""
        for step, batch in zip(self._heard, self._batches(), strict=True):
            epoch, trials = self.state.promoted_in(step), self._rerunnable(runner, batch)
            config = runner.workspace.config.model_copy(update={"seed": self.state.seeds[epoch]})
            own = replace(runner, workspace=replace(runner.workspace, config=config))

            def seen(done: int, total: int = len(trials)) -> None:
                doing(f"{done} of {total} trials rerun")

            self._tally(await rerun_all(own, self.workspace.traces, trials, seen, keep=False))
            then, now = self.state.setups[epoch], setup_of(self.workspace, runner.tasks)
            if changed := [n for n in then | now if n != "adapter" and then.get(n) != now.get(n)]:
                self.result.notes.append(f"This checkout differs from the run in: {some(changed)}.")
            if other := {"validation tasks", "seed"}.intersection(changed):
                self.result.problems.append(
                    f"This checkout differs from candidate {step.id}'s hearing in its "
                    f"{some(sorted(other))}. If you accept the run's, check out its commit."
                )
            else:
                self._check_panel(step, panel_for(runner.tasks, self.workspace.config.seed))
            self.result.claims.append(
                claim(self.state, step, model_of(self.workspace, self.state, epoch))
            )
        if not self.result.problems:
            count = plural(self.result.trials, "trial")
            self.result.checked.append(
                f"{count} reran on this checkout's tasks, to the same scores."
            )
        if renewals := self.state.climb.renewals:
            self.result.notes.append(f"The error budget has had {plural(renewals, 'renewal')}.")

    def _check_panel(self, step: Candidate, ours: Panel) -> None:
        """A hearing on tasks that were picked for it would prove anything."""
        seq = verdict_entry(self.entries, step).seq
        earlier = (entry.record for entry in self.entries[seq - 1 :: -1])
        if next(record.panel for record in earlier if isinstance(record, Configured)) != ours:
            self.result.problems.append(
                f"Candidate {step.id} was judged on other tasks, or with another seed, than the "
                "record says it had."
            )

    def _rerunnable(self, runner: TrialRunner, batch: str) -> list[Trial]:
        trials, copies = self.state.batch(batch), sealed_copies(runner.tasks, self.state)
        absent = [t for t in trials if not (self.workspace.traces / t.trace).exists()]
        if sealed := [trial for trial in absent if (trial.split, trial.task) in copies]:
            self.result.notes.append(
                f"{plural(len(sealed), 'trial')} on copies of sealed tasks were not saved or rerun."
            )
        if lost := len(absent) - len(sealed):
            why = " `supervisor gc` removed them." if batch in self.state.trimmed else WITHHELD
            self.result.problems.append(f"The record lacks the traces of {lost:,} trials.{why}")
        return [] if lost else [trial for trial in trials if trial not in sealed]

    def _tally(self, reruns: list[Rerun]) -> None:
        result = self.result
        result.trials += sum(each.compared and not each.divergence for each in reruns)
        for each in reruns:
            if found := each.divergence:
                result.problems.append(
                    f"The {each.trial.arm} on task {each.trial.task} differs in its {found.place}: "
                    f"recorded {found.recorded}, but now {found.replayed}."
                )
        skipped = [each.trial for each in reruns if not each.compared]
        if aside := {trial.task for trial in skipped if trial.set_aside}:
            result.notes.append(f"Set aside, at 0 for both strategies: {some(sorted(aside))}.")
        if unchecked := [trial.task for trial in skipped if not trial.set_aside]:
            result.problems.append(
                f"{plural(len(unchecked), 'trial')} could not be compared ({some(unchecked)}): one "
                "of the two runs timed out, or called a service that is not recorded."
            )
