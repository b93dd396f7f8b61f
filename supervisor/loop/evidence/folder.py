"""Write the evidence folder. Held-out tasks reach it as counts only, and test tasks not at all."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from improver import base
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.files import File, remove
from supervisor.folders import LinkedCopies
from supervisor.journal.git.objects import Repo
from supervisor.journal.git.view import View
from supervisor.journal.records import Trial
from supervisor.journal.state import Candidate, State
from supervisor.journal.traces import Json, read_trace, trace_text, without_images
from supervisor.journal.verdict_table import points_of
from supervisor.loop.evidence.archive import archive, flips, frontier, suggestions
from supervisor.loop.lessons.draft import parse_draft
from supervisor.tasks.graders.base import PASS
from supervisor.tasks.task import TaskSets, as_text
from supervisor.text import one_line, plural, some, write_atomically

MARK = ".made-by-supervisor"
MAX_FIELD = 20_000  # characters of an input or answer in a brief
COLUMNS = (
    *("task", "split", "score", "change", "status", "calls", "tokens", "seconds"),
    *("expected", "answer", "input", "feedback"),
)
GUIDE = {
    "scores": [
        "learning.md: the lessons so far",
        "champion/source/: the proven strategy",
        "challenger/: like champion/, with the unproven steps; if it is there, it is what you edit",
        "candidates/N/: source/, diff.patch, rationale.md, verdict.md, diagnosis.md",
    ],
    "summaries": [
        "champion/results.tsv, candidates/N/results.tsv: a training trial a line, failures first; "
        "`change` says what a candidate fixed or broke",
        "train.jsonl: every training task with its answer",
    ],
    "traces": [
        "champion/traces/, candidates/N/traces/: prompts, replies, tool calls, feedback and "
        "standard error of each of those trials, as fail-TASK.txt or pass-TASK.txt"
    ],
}


@dataclass
class Evidence:
    """Writes the folder of sources, results and traces that the improver reads."""

    workspace: Workspace
    state: State
    repo: Repo
    view: View
    tasks: TaskSets
    _stamps: dict[str, object] = field(default_factory=dict)
    _trials: dict[str, list[base.Trial]] = field(default_factory=dict)  # by folder
    _copies: LinkedCopies = field(default_factory=LinkedCopies)

    @property
    def parent_trials(self) -> list[base.Trial]:
        """Those shown of the strategy that the improver edits, as of the last update."""
        return self._trials.get("challenger" if self.state.steps else "champion", [])

    def source(self, candidate: int | None) -> Path:
        part = "champion" if candidate is None else f"candidates/{candidate}"
        return self.workspace.evidence / part / "source"

    @property
    def challenger(self) -> Path:
        return self.workspace.evidence / "challenger" / "source"

    def update(self, learning: str) -> None:
        """Rewrites only the parts that changed since this process last wrote them."""
        state, root = self.state, self.workspace.evidence
        if not self._stamps or not root.exists():
            if root.exists() and not (root / MARK).exists() and any(root.iterdir()):
                raise BadInput(f"{root} is in the way, and is not the supervisor's. Move it.")
            root.mkdir(parents=True, exist_ok=True)
            (root / MARK).touch()
            for entry in (entry for entry in root.iterdir() if entry.name != MARK):
                remove(entry)
            self._stamps.clear()
            if self._shows("summaries"):
                rows = (as_text(self.tasks.train[n].without_persona) for n in self._open)
                self._put("train.jsonl", "".join(f"{without_images(row)}\n" for row in rows))
        self._put("learning.md", learning)
        self._put("INDEX.md", self._index())
        self._strategy("champion", state.champion)
        self._strategy("challenger", state.challenger if state.steps else "")
        start = state.epoch_start
        self._part("candidates/0", start, lambda: self._source("candidates/0", start))
        for each in state.candidates:
            stamp = (
                each.summary,
                each.commit,
                each.draft,
                len(state.batches.get(each.training_batch, ())),
            )
            self._part(f"candidates/{each.id}", (stamp, state.epoch), self._writer(each))

    def _strategy(self, folder: str, commit: str) -> None:
        state = self.state
        batches = [state.training_batch(commit), state.baseline_batch]
        if self.workspace.config.evidence.show_validation:
            batches += [name for candidate in state.current for name in candidate.batches]
        shown = [trial for name in batches for trial in self._shown(name, commit)]

        def write() -> None:
            if commit:
                self._source(folder, commit)
                self._results(folder, shown, {})
            else:
                remove(self.workspace.evidence / folder)

        self._part(folder, (commit, len(shown)), write)

    def _writer(self, candidate: Candidate) -> Callable[[], None]:
        return lambda: self._candidate(candidate)

    def _part(self, name: str, stamp: object, write: Callable[[], None]) -> None:
        if self._stamps.get(name) != stamp:
            for entry in list((self.workspace.evidence / name).glob("*")):
                if entry.name != "source":  # which has its own stamp
                    remove(entry)
            write()
            self._stamps[name] = stamp

    def _put(self, name: str, content: str | bytes) -> None:
        path = self.workspace.evidence / name
        data = content.encode(errors="replace") if isinstance(content, str) else content
        write_atomically(path, data)

    def _shows(self, level: str) -> bool:
        return list(GUIDE).index(level) <= list(GUIDE).index(self.workspace.config.evidence.level)

    @property
    def _open(self) -> list[str]:
        show = self.workspace.config.evidence.show_validation
        return [task.id for task in self.tasks.visible_to_improver(show)]

    def _shown(self, batch: str, commit: str) -> list[Trial]:
        """The one place that decides which trials the improver may see."""
        splits = ["train"] + ["validation"] * self.workspace.config.evidence.show_validation
        own = (t for t in self.state.batch(batch) if t.split in splits and t.commit == commit)
        # Rows that races pick steps on stay unread, or each edit would be fitted to them.
        return [t for t in own if (t.purpose, t.split) != ("race", "train") and not t.set_aside]

    def _source(self, folder: str, commit: str) -> None:
        root = self.workspace.evidence / folder / "source"
        if self._stamps.get(f"{folder}/source") != commit or not root.exists():
            shown = self.view.shown(self.repo.files(commit))
            remove(root)
            self._copies.write(root, {name: File(file.data) for name, file in shown.items()})
            self._stamps[f"{folder}/source"] = commit

    def _candidate(self, candidate: Candidate) -> None:
        folder, proposed = f"candidates/{candidate.id}", candidate.proposed
        self._source(folder, candidate.commit)
        self._put(f"{folder}/diff.patch", self.repo.diff(candidate.parent, candidate.commit))
        self._put(f"{folder}/rationale.md", proposed.rationale + "\n")
        if candidate.draft:
            self._put(f"{folder}/diagnosis.md", parse_draft(candidate.draft).diagnosis + "\n")
        fixed, broke = flips(self.state, candidate)
        show = self.workspace.config.evidence.show_validation
        lines = [f"{candidate.outcome}: {candidate.reason if show else candidate.summary}"]
        if candidate.verdict:
            ran = Counter(row.status for row in candidate.verdict.tasks if row.candidate_trials)
            counts = ", ".join(f"{n} {status}" for status, n in sorted(ran.items())) or "none"
            lines.append(f"Hidden tasks that it ran, chosen for telling the most: {counts}.")
            total = len(self.state.batch(candidate.training_batch))
            lines.append(
                f"Of {plural(total, 'training task')}, up to half of them its parent's failures: "
                f"{len(fixed)} fixed, {len(broke)} broken."
            )
        self._put(f"{folder}/verdict.md", "\n".join(lines) + "\n")
        if candidate.epoch == self.state.epoch and candidate.batches:  # else they are stale
            batches = candidate.training_batch, *candidate.batches
            commits = dict.fromkeys([proposed.commit, candidate.commit])
            trials = [
                t for name in batches for commit in commits for t in self._shown(name, commit)
            ]
            changes = dict.fromkeys(fixed, "fixed") | dict.fromkeys(broke, "broke")
            self._results(folder, trials, changes)

    def _results(self, folder: str, trials: list[Trial], changes: dict[str, str]) -> None:
        if not self._shows("summaries"):
            return
        rows, shown = ["\t".join(COLUMNS)], []
        names: Counter[str] = Counter()
        for trial in sorted(trials, key=lambda trial: trial.score):
            trace = read_trace(self.workspace.traces, trial)
            each = self._summary(trial, trace, self._trace(folder, trial, trace, names))
            change = changes.get(trial.task, "") if trial.split == "train" else ""
            cells = [trial.task, trial.split, f"{trial.score:g}", change, trial.status]
            cells += [str(trial.usage.calls), str(trial.usage.tokens), f"{trial.seconds:.2f}"]
            cells += [each.expected, each.answer, each.input, each.feedback]
            rows.append("\t".join(one_line(cell, 300) for cell in cells))
            shown.append(each)
        self._put(f"{folder}/results.tsv", "\n".join(rows) + "\n")
        if folder in ("champion", "challenger"):
            self._trials[folder] = shown

    def _summary(self, trial: Trial, trace: Json, path: Path | None) -> base.Trial:
        task = self.tasks.of(trial.split)[trial.task]
        texts = (
            as_text(task.row["input"]),
            task.expected,
            trace.get("answer"),
            trace.get("feedback"),
        )
        question, expected, answer, feedback = (
            without_images(text or "")[:MAX_FIELD] for text in texts
        )
        passed = trial.score >= PASS
        return base.Trial(trial.task, passed, question, expected, answer, feedback, path)

    def _trace(self, folder: str, trial: Trial, trace: Json, names: Counter[str]) -> Path | None:
        if not self._shows("traces"):
            return None
        name = "pass-" if trial.score >= PASS else "fail-"
        name += re.sub(r"[^\w.-]", "_", trial.task, flags=re.ASCII)[:80]
        names[name] += 1
        name += f"~{names[name]}" if names[name] > 1 else ""
        self._put(f"{folder}/traces/{name}.txt", trace_text(trial, trace))
        return self.workspace.evidence / folder / "traces" / f"{name}.txt"

    def _index(self) -> str:
        state = self.state
        trials = state.batch(state.training_batch(state.challenger))
        passed = sum(trial.score >= PASS for trial in trials)
        kept = some(map(str, state.climb.steps), 50)
        steps = f" The challenger adds these unproven steps: {kept}." * bool(kept)
        lines = ["# Evidence", ""]
        lines += [f"- {line}" for level in GUIDE if self._shows(level) for line in GUIDE[level]]
        lines += [
            "",
            f"The champion is candidate {state.champion_id or '0, the starting strategy'}.{steps} "
            f"It passed {passed} of {plural(len(trials), 'sampled training task')}. A candidate "
            "runs on some of those, half of them failures. Scores and changes are estimates on all "
            "tasks, with 95% intervals: where two overlap, either may be the better. * marks the "
            "frontier of score against cost.",
            "",
            "| id | outcome | score | trials | tokens each | points over its parent "
            "| training fixed/broke | hypothesis |",
            "|---|---|---|---|---|---|---|---|",
            *self._table(),
            "",
            *(f"- {suggestion}" for suggestion in suggestions(state)),
        ]
        return "\n".join(lines).rstrip() + "\n"

    def _table(self) -> list[str]:
        entries = archive(self.state)
        best = frontier(entries)
        figures = {
            e.id: f"{e.score:.0%}{'*' * (e in best)} ({e.low:.0%} to {e.high:.0%}) | {e.trials} "
            f"| {e.tokens:.0f}"
            for e in entries
        }
        rows = [f"| 0 | baseline | {figures.get(0, ' | | ')} | | | |"]
        for each in self.state.candidates:
            outcome = "kept, unproven" if each.unproven else each.outcome
            old = "" if each.epoch == self.state.epoch else ", under earlier settings"
            changes = "/".join(str(len(tasks)) for tasks in flips(self.state, each))
            said = one_line(each.proposed.rationale, 240).replace("|", "/")
            bases = some(map(str, each.proposed.based_on))
            said = f"Builds on {bases}. {said}" if bases else said
            rows.append(
                f"| {each.id} | {outcome}{old} | {figures.get(each.id, ' | | ')} "
                f"| {points_of(*each.change) if each.change else ''} "
                f"| {changes if each.verdict else ''} | {said} |"
            )
        return rows
