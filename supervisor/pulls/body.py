"""Titles, commit messages and bodies. They change only when what they say changes."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gates import Verdict
from supervisor.journal.state import Candidate, State
from supervisor.pulls.cost import cost_lines
from supervisor.pulls.wording import Withheld, inline, plain
from supervisor.redaction import Secrets
from supervisor.reports.verdict import HEADER, gain_line, task_rows
from supervisor.text import plural, some

MAX_BYTES = 60_000  # GitHub takes 65,536 characters
SUBJECT = 72
MARK = "<!-- strategy-supervisor -->"


class Detail(NamedTuple):
    rows: int
    characters: int


DETAILS = (Detail(60, 4000), Detail(15, 1000), Detail(3, 200))


class Text(NamedTuple):
    title: str
    body: str


@dataclass(frozen=True)
class Writer:
    state: State
    sealed: Withheld
    secrets: Secrets

    def _safe(self, text: str) -> str:
        """Before any escaping or cutting, which would keep a secret from being recognised."""
        return self.sealed.hide(self.secrets.hide(text))

    def subject(self, candidate: Candidate) -> str:
        lines = (line.strip("#*` \t") for line in self._rationale(candidate).splitlines())
        first = next(filter(None, lines), "Change the strategy")
        return plain(f"Candidate {candidate.id}: {first}", SUBJECT)

    def _rationale(self, candidate: Candidate) -> str:
        return self._safe(candidate.proposed.rationale).strip()

    def message(self, candidate: Candidate) -> str:
        verdict = self._verdict(candidate)
        parts = [
            self.subject(candidate),
            _quoted_plainly(self._rationale(candidate)),
            textwrap.fill(plain(f"{self._safe(verdict.summary)} {gain_line(verdict)}", 1000)),
            f"Replay: supervisor replay {candidate.id}",
        ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def why_out(self, candidate: Candidate) -> str:
        assert candidate.reverted
        cause = candidate.reverted.candidate
        if cause == candidate.id:
            return f"Candidate {cause} was reverted: {self._safe(candidate.reverted.reason)}"
        return (
            f"Candidate {candidate.id} was built on candidate {cause}, which was reverted. If it "
            "passes a new hearing, it comes back under a new number."
        )

    def undo_message(self, run: Sequence[Candidate]) -> str:
        reasons = "\n".join(map(self.why_out, run))
        return f"Take out {_named(run)}\n\n{_quoted_plainly(reasons)}\n"

    def undo(self, run: Sequence[Candidate], place: Sequence[str]) -> Text:
        lines = [f"This takes out {_named(run)}: merged, and since reverted.", "", *place, ""]
        lines += [f"- {inline(self.why_out(candidate), 1100)}" for candidate in run]
        return Text(f"Take out {_named(run)}", _fitted(lines))

    def promotions(self, run: Sequence[Candidate], place: Sequence[str]) -> Text:
        """`place` is Markdown about where the branch stands."""
        title = self.subject(run[0])
        if len(run) > 1:
            title = f"Promote {_named(run)}"
        for detail in DETAILS:
            lines = [*place, "", *self._overview(run)]
            for candidate in run:
                lines += ["", f"## {inline(self.subject(candidate))}"] * (len(run) > 1)
                lines += self._section(candidate, detail)
            if len("\n".join(lines).encode()) <= MAX_BYTES:
                break
        return Text(title, _fitted(lines))

    def _overview(self, run: Sequence[Candidate]) -> Iterator[str]:
        for candidate in run if len(run) > 1 else ():
            yield f"- {inline(self.subject(candidate))} (`supervisor replay {candidate.id}`)"
        if run[-1].held:
            yield from ("", f"**Candidate {run[-1].id} awaits approval.** Approve or merge this.")
        them = "them" if len(run) > 1 else "it"
        yield ""
        yield f"Closing this unmerged reverts {them}; your last comment tells the improver why."

    def _verdict(self, candidate: Candidate) -> Verdict:
        verdict = candidate.verdict
        assert verdict
        rows = tuple(row for row in verdict.tasks if row.task not in self.sealed.ids)
        reason = verdict.reason if rows == verdict.tasks else verdict.summary
        return replace(verdict, tasks=rows, reason=self._safe(reason))

    def _section(self, candidate: Candidate, detail: Detail) -> Iterator[str]:
        verdict, rationale = self._verdict(candidate), self._rationale(candidate)
        if len(rationale) > detail.characters:
            rationale = rationale[: detail.characters] + "…"
        yield from ("", "### Hypothesis", "")
        for line in (rationale or "None was given.").splitlines():
            yield f"> {inline(line, detail.characters + 1)}  " if line.strip() else ">"
        yield from ("", "### Verdict", "", inline(verdict.reason, detail.characters + 300), "")
        yield from (gain_line(verdict), "", _budget(candidate, verdict))
        if candidate.proposed.rehears:
            yield from ("", f"This is candidate {candidate.proposed.rehears}, heard again.")
        if candidate.proposed.saw_validation:
            yield from ("", "**The improver could read the tasks that judged it.**")
        yield from self._evidence(verdict, detail.rows)
        yield from ("", "### Cost", "", *cost_lines(self.state, candidate))
        yield from ("", "### Replay", "", "```sh", f"supervisor replay {candidate.id}", "```")

    def _evidence(self, verdict: Verdict, most: int) -> Iterator[str]:
        rows, more = task_rows(verdict, most)
        if rows:
            yield from ("", "### Evidence", "", "Mean score and trials, by validation task.", "")
            cells = ([inline(self.secrets.hide(cell), 100) for cell in row] for row in rows)
            yield from (f"| {' | '.join(row)} |" for row in [HEADER, ["---"] * len(HEADER), *cells])
        if more:
            yield from ("", f"`supervisor show` has {plural(more, 'more task')}.")

    def drift(self, names: Sequence[str]) -> str:
        return (
            f"**Not quite what was measured.** On this branch, {inline(self._safe(some(names)))} "
            "is not as it was in the trials: the base has moved, or lacks an edit made by hand."
        )


def _budget(candidate: Candidate, verdict: Verdict) -> str:
    alpha = candidate.hearing and candidate.hearing.gate.get("alpha")
    if not verdict.alpha_spent or not alpha:
        return f"Error budget spent: {verdict.alpha_spent:.3g}."
    return (
        f"Error budget spent: {verdict.alpha_spent:.3g} of the workspace's {alpha:g}. That bounds "
        "the chance that a change with no real gain would have passed this hearing."
    )


def _named(run: Sequence[Candidate]) -> str:
    return f"candidate{'s' * (len(run) > 1)} {some(str(c.id) for c in run)}"


def _quoted_plainly(text: str) -> str:
    """Quoted, no line can pass for a trailer such as Co-authored-by."""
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
