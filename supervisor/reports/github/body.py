"""Pull-request titles, bodies and commit messages. The same content gives the same text."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import NamedTuple

from gates import TaskRow, Verdict
from supervisor.config.workspace import Workspace
from supervisor.journal.metrics import metric_changes
from supervisor.journal.records import task_of
from supervisor.journal.state import Candidate, State
from supervisor.journal.verdict_table import HEADER, gain_lines, task_rows
from supervisor.redaction import Secrets
from supervisor.reports.claim import claim, model_of
from supervisor.reports.github import answers
from supervisor.reports.github.cost import cost_lines
from supervisor.reports.github.escape import HiddenTasks, inline, plain
from supervisor.text import plural, some

MAX_BYTES = 60_000  # GitHub takes 65,536 characters
SUBJECT = 72
MARK = "<!-- strategy-supervisor -->"
ONE_STEP = (
    "The steps were proven together, not one by one, and each is a commit. To drop one, run "
    "`supervisor revert ID --reason …`: the others are then heard again without it."
)
CHECK = (
    "To check it, run this in your own clone. It recomputes the verdict and reruns the trials, "
    "with no model or key, from the record that `supervisor save` publishes."
)
# What a promotion's reason says of regressions, after what it says of the gain.
PROTECTION = re.compile(r", and ((?:nothing protected|no regression|\d+ (?:task|group)).*)")


class Detail(NamedTuple):
    """How much a body includes: table rows, and characters of each text."""

    rows: int
    characters: int


DETAILS = (Detail(60, 4000), Detail(15, 1000), Detail(3, 200))


class Text(NamedTuple):
    """A pull request's title and body."""

    title: str
    body: str


@dataclass(frozen=True)
class MessageWriter:
    """Writes commit messages and pull-request text, with secrets and sealed tasks redacted."""

    state: State
    sealed: HiddenTasks
    secrets: Secrets
    workspace: Workspace | None = None  # for the traces

    def _safe(self, text: str) -> str:
        """Redact text. Do so before escaping or truncating, which would hide a secret's match."""
        return self.sealed.hide(self.secrets.hide(text))

    def subject(self, candidate: Candidate) -> str:
        lines = (line.strip("#*` \t") for line in self._rationale(candidate).splitlines())
        first = next(filter(None, lines), "Change the strategy")
        return plain(f"Candidate {candidate.id}: {first}", SUBJECT)

    def _rationale(self, candidate: Candidate) -> str:
        return self._safe(candidate.proposed.rationale).strip()

    def message(self, candidate: Candidate) -> str:
        last = self.state.promoted_with(candidate)[-1]
        steps = f"With {_named(self.state.promoted_with(last))} together: " * (
            len(last.together) > 1
        )
        parts = [
            self.subject(candidate),
            _quoted_plainly(self._rationale(candidate)),
            textwrap.fill(plain(steps + self._claim(last), 1000)),
            f"Verify: supervisor verify {candidate.id}",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _claim(self, last: Candidate) -> str:
        epoch = self.state.promoted_in(last)
        model = model_of(self.workspace, self.state, epoch) if self.workspace else None
        return self._safe(claim(self.state, last, model))

    def why_out(self, candidate: Candidate) -> str:
        assert candidate.reverted
        cause = candidate.reverted.candidate
        if cause == candidate.id:
            return f"Candidate {cause} was reverted: {self._safe(candidate.reverted.reason)}"
        return (
            f"Candidate {candidate.id} was {candidate.tie} candidate {cause}, which was reverted. "
            "If it passes a new hearing, it comes back under a new number."
        )

    def undo_message(self, run: Sequence[Candidate]) -> str:
        reasons = "\n".join(map(self.why_out, run))
        return f"Take out {_named(run)}\n\n{_quoted_plainly(reasons)}\n"

    def undo(self, run: Sequence[Candidate], place: Sequence[str]) -> Text:
        lines = [f"This takes out {_named(run)}: merged, and since reverted.", "", *place, ""]
        lines += [f"- {inline(self.why_out(candidate), 1100)}" for candidate in run]
        return Text(f"Take out {_named(run)}", _fitted(lines))

    def promotions(self, run: Sequence[Candidate], place: Sequence[str], command: str = "") -> Text:
        """The pull-request text for promotions.

        `place` is Markdown about the branch's position, and `command` verifies the whole branch.
        """
        title, groups = self.subject(run[0]), by_promotion(run)
        if len(run) > 1:
            title = f"Promote {_named(run)}"
        command = command or f"supervisor verify {' '.join(str(each[-1].id) for each in groups)}"
        for detail in DETAILS:
            lines = [*self._overview(groups), "", *place, "", CHECK, "", "```sh", command, "```"]
            for steps in groups:
                heading = inline(self.subject(steps[0])) if len(steps) == 1 else _named(steps)
                lines += ["", f"## {heading[0].upper()}{heading[1:]}"] * (len(groups) > 1)
                lines += self._section(steps, detail)
            if len("\n".join(lines).encode()) <= MAX_BYTES:
                break
        return Text(title, _fitted(lines))

    def _overview(self, groups: list[list[Candidate]]) -> Iterator[str]:
        for steps in groups:
            said = inline(self._claim(self.state.promoted_with(steps[-1])[-1]))
            yield f"- {_named(steps).capitalize()}: {said}" if groups[1:] else f"**{said}**"
        if (last := groups[-1][-1]).held:
            yield from ("", f"**Candidate {last.id} awaits approval.** Approve or merge this.")
        them = "them" if groups[1:] or groups[0][1:] else "it"
        yield ""
        yield f"Closing this unmerged reverts {them}; your last comment tells the improver why."

    def _verdict(self, candidate: Candidate) -> Verdict:
        verdict = candidate.verdict
        assert verdict
        rows = tuple(row for row in verdict.tasks if task_of(row.task)[1] not in self.sealed.ids)
        reason = verdict.reason if rows == verdict.tasks else verdict.summary
        return replace(verdict, tasks=rows, reason=self._safe(reason))

    def _section(self, steps: Sequence[Candidate], detail: Detail) -> Iterator[str]:
        """One promotion. Its last step has the verdict of all."""
        last = self.state.promoted_with(steps[-1])[-1]
        verdict = self._verdict(last)
        yield from self._steps(steps, last, detail)
        if any(step.proposed.saw_validation for step in steps):
            yield from ("", "**The improver could read the tasks that judged it.**")
        yield from self._moved(last, verdict, detail)
        if metrics := metric_changes(self.state, last):
            yield from ("", "### Metrics", "")
            yield from (f"- {inline(self._safe(str(change)))}" for change in metrics)
        yield from ("", "### Cost", "", *cost_lines(self.state, last))
        yield from ("", "<details><summary>Error budget and scores by task</summary>", "")
        yield _budget(last, verdict)
        yield from (*self._evidence(verdict, detail.rows), "", "</details>")

    def _steps(self, steps: Sequence[Candidate], last: Candidate, detail: Detail) -> Iterator[str]:
        if len(last.together) < 2:
            yield from ("", "### Hypothesis", "", *self._hypothesis(last, detail))
            return
        for step in steps:
            place = f"{last.together.index(step.id) + 1} of {len(last.together)}"
            yield from ("", f"### Step {place}: candidate {step.id}", "")
            yield from (*self._hypothesis(step, detail), "", gain_lines(step)[-1])
        yield from ("", ONE_STEP)

    def _moved(self, last: Candidate, verdict: Verdict, detail: Detail) -> Iterator[str]:
        """The tasks that rose and those that fell, with a few answers of each."""
        rose, fell = (
            [row for row in verdict.tasks if row.status in statuses]
            for statuses in (("fixed", "higher"), ("broke", "lower"))
        )
        unsure = sum(row.status == "unsure" for row in verdict.tasks)
        if rose:
            yield from ("", "### What improved", "", f"{plural(len(rose), 'task')} scored higher.")
            yield from self._answers(last, rose, detail)
        said = f"{plural(len(fell), 'task')} scored lower." if fell else "No task scored lower."
        if unsure:
            said += f" Too few trials to tell on {plural(unsure, 'more task')}."
        if gate := PROTECTION.search(verdict.reason):
            said += f" The gate's finding: {inline(gate[1], detail.characters + 300)}"
        yield from ("", "### What broke", "", said, *self._answers(last, fell, detail))

    def _answers(self, last: Candidate, tasks: list[TaskRow], detail: Detail) -> Iterator[str]:
        if not self.workspace:
            return
        found = answers.Answers.of(self.state, self.workspace.traces, last).rows(tasks)
        rows = islice(found, min(self.workspace.config.review.examples, detail.rows))
        limit = min(200, detail.characters // 4)
        if cells := [[inline(self._safe(cell), limit) for cell in row] for row in rows]:
            yield from ("", *_table(answers.HEADER, cells))

    def _hypothesis(self, candidate: Candidate, detail: Detail) -> Iterator[str]:
        rationale = self._rationale(candidate)
        if len(rationale) > detail.characters:
            rationale = rationale[: detail.characters] + "…"
        for line in (rationale or "None was given.").splitlines():
            yield f"> {inline(line, detail.characters + 1)}  " if line.strip() else ">"
        if candidate.proposed.rehears:
            yield from ("", f"This is candidate {candidate.proposed.rehears}, heard again.")

    def _evidence(self, verdict: Verdict, most: int) -> Iterator[str]:
        rows, more = task_rows(verdict, most)
        if rows:
            yield from ("", "Mean score and trials, by validation task.", "")
            cells = ([inline(self.secrets.hide(cell), 100) for cell in row] for row in rows)
            yield from _table(HEADER, cells)
        if more:
            yield from ("", f"`supervisor show` has {plural(more, 'more task')}.")

    def drift(self, names: Sequence[str]) -> str:
        return (
            f"**Not quite what was measured.** On this branch, {inline(self._safe(some(names)))} "
            "is not as it was in the trials: the base has moved, or lacks an edit made by hand."
        )


def by_promotion(run: Sequence[Candidate]) -> list[list[Candidate]]:
    """Group consecutive steps that were proven together."""
    return [list(steps) for _, steps in groupby(run, lambda c: c.together or [c.id])]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    return (f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _budget(candidate: Candidate, verdict: Verdict) -> str:
    alpha = candidate.hearing and candidate.hearing.gate.get("alpha")
    if not verdict.alpha_spent or not alpha:
        return f"Error budget spent: {verdict.alpha_spent:.3g}."
    verb = "staked" if verdict.alpha_returned else "spent"
    return (
        f"Error budget {verb}: {verdict.alpha_spent:.3g} of the workspace's {alpha:g}. That bounds "
        "the chance that a change with no real gain would have passed this hearing."
    )


def _named(run: Sequence[Candidate]) -> str:
    return f"candidate{'s' * (len(run) > 1)} {some(str(c.id) for c in run)}"


def _quoted_plainly(text: str) -> str:
    """Quote text, so that no line can pass for a trailer such as Co-authored-by."""
    lines = (
        part for line in text.splitlines() for part in textwrap.wrap(plain(line, 4000)) or [""]
    )
    return "\n".join(f"> {line}".rstrip() for line in lines)


def _fitted(lines: Sequence[str]) -> str:
    body = "\n".join(lines).strip().replace("\n\n\n", "\n\n")
    if len(body.encode()) > MAX_BYTES:
        kept = body.encode()[:MAX_BYTES].decode(errors="ignore")
        cut = kept.rfind("\n## ") if "\n## " in kept else kept.rfind("\n")
        body = f"{kept[:cut]}\n\nThe rest does not fit here: see `supervisor show ID`."
    return f"{body}\n\n{MARK}\n"
