"""Everything that the page says, as plain data. All outside text is already redacted."""

from dataclasses import dataclass, replace
from typing import Any

from supervisor.config.workspace import Workspace
from supervisor.reports.html.about import about_run, recorded_model
from supervisor.reports.html.candidate_details import (
    CandidateDetails,
    candidate_details,
    whole_diffs,
)
from supervisor.reports.html.estimates import Epoch, Point, epochs
from supervisor.reports.html.excerpts import Excerpts, excerpts
from supervisor.reports.html.findings import Findings, RunAudit, audit_findings
from supervisor.reports.html.grid import Grid, grid
from supervisor.reports.html.headline import Figure, headline
from supervisor.reports.html.history import History, read_history
from supervisor.reports.html.lessons import Lessons, lessons, on_disk
from supervisor.reports.html.lineage import Generation, lineage
from supervisor.reports.html.redact import Redactor
from supervisor.reports.html.task_texts import task_texts
from supervisor.reports.html.test_results import SealedResult, sealed_results


@dataclass(frozen=True)
class Content:
    """All the data that the report's templates and scripts use."""

    history: History
    about: dict[str, Any]
    headline: dict[str, Figure]
    epochs: list[Epoch]
    today: Epoch | None
    champion: Point | None
    sealed: list[SealedResult]
    result: SealedResult | None  # the latest that is current, or else with the same model
    candidate_details: list[CandidateDetails]
    lineage: list[Generation]
    grid: Grid
    traces: Excerpts
    lessons: Lessons
    diffs: dict[str, str | None]  # the champion's from the first strategy, and the challenger's
    task_texts: dict[str, str]
    findings: Findings

    def summary(self) -> dict[str, Any]:
        """For `--json`."""
        state = self.history.state
        return {
            "candidates": len(state.candidates),
            "outcomes": self.about["outcomes"],
            "trials": state.trials,
            "headline": self.headline,
            "sealed": self.sealed,
            "test_looks": len(state.looks),
            "validation_shown": self.about["validation_shown"],
            "embedded": {
                "traces": self.traces.shown,
                "grid_tasks": len(self.grid.rows),
                "grid_candidates": len(self.grid.columns),
                "lesson_versions": len(self.lessons.versions),
            },
        }


def gather(workspace: Workspace, run_audit: RunAudit | None = None) -> Content:
    """Read a workspace's journal, diffs and traces into the report's content."""
    history = read_history(workspace.journal)
    state = history.state
    redactor = Redactor(workspace, state)
    about, measured = about_run(workspace, history, redactor), epochs(history)
    measured = [replace(epoch, cause=redactor.line(epoch.cause)) for epoch in measured]
    today = next((epoch for epoch in measured if epoch.number == state.epoch), None)
    champion = today.point(state.champion) if today else None
    sealed = sealed_results(history, recorded_model(workspace, state), redactor)
    own = (evaluation for evaluation in sealed if evaluation.own_model)
    result = max(own, key=lambda each: (each.current, each.number), default=None)
    table = grid(state, redactor)
    details = candidate_details(state, workspace.git, redactor, history.improver_spend)
    named = [task for task, _ in table.rows] + [row[0] for d in details[::-1] for row in d.rows]
    return Content(
        history=history,
        about=about,
        headline=headline(history, result, champion, about["validation_shown"]),
        epochs=measured,
        today=today,
        champion=champion,
        sealed=sealed,
        result=result,
        candidate_details=details,
        lineage=lineage(state, measured, history.faced),
        grid=table,
        traces=excerpts(state, workspace.traces, redactor, {task for task, _ in table.rows}),
        lessons=lessons(history, redactor, on_disk(workspace.learning)),
        diffs=whole_diffs(state, workspace.git, redactor),
        task_texts=task_texts(state, workspace.traces, redactor, named),
        findings=audit_findings(state, run_audit, redactor),
    )
