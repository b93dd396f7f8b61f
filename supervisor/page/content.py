"""Everything that the page says, as plain data. All outside text has passed the veil."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from supervisor.config.schema import CLIMB
from supervisor.config.workspace import Workspace
from supervisor.page.dossiers import Dossier, dossiers
from supervisor.page.estimates import Epoch, Point, epochs
from supervisor.page.excerpts import Excerpts, excerpts
from supervisor.page.grid import Grid, grid
from supervisor.page.headline import Figure, headline
from supervisor.page.history import History, read_history
from supervisor.page.lessons import Lessons, lessons
from supervisor.page.lineage import Generation, lineage
from supervisor.page.looks import Sealed, sealed_results
from supervisor.page.veil import Veil
from supervisor.reports.challenger import budget_warning, lead_lines
from supervisor.reports.status import status_of


@dataclass(frozen=True)
class Content:
    history: History
    about: dict[str, Any]
    headline: dict[str, Figure]
    epochs: list[Epoch]
    today: Epoch | None
    champion: Point | None
    sealed: list[Sealed]
    result: Sealed | None  # the latest look with the workspace's own model
    dossiers: list[Dossier]
    lineage: list[Generation]
    grid: Grid
    traces: Excerpts
    lessons: Lessons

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


def gather(workspace: Workspace) -> Content:
    history = read_history(workspace.journal)
    state, model = history.state, workspace.config.model
    veil = Veil(workspace, state)
    about, measured = _about(workspace, history, veil), epochs(history)
    measured = [replace(epoch, cause=veil.line(epoch.cause)) for epoch in measured]
    today = next((epoch for epoch in measured if epoch.number == state.epoch), None)
    champion = today.point(state.champion) if today else None
    sealed = sealed_results(history, model.name if model else None, veil)
    result = next((look for look in reversed(sealed) if look.own_model), None)
    table = grid(state, veil)
    return Content(
        history=history,
        about=about,
        headline=headline(history, result, champion, about["validation_shown"]),
        epochs=measured,
        today=today,
        champion=champion,
        sealed=sealed,
        result=result,
        dossiers=dossiers(state, workspace.git, veil),
        lineage=lineage(state, measured, history.faced),
        grid=table,
        traces=excerpts(state, workspace.traces, veil, {task for task, _ in table.rows}),
        lessons=lessons(history, veil),
    )


def _about(workspace: Workspace, history: History, veil: Veil) -> dict[str, Any]:
    state, config = history.state, workspace.config
    status = status_of(workspace, state)
    run = status["run"]
    trials = [trial for batch in state.batches.values() for trial in batch.values()]
    return {
        "name": veil.line(workspace.root.name),
        "model": config.model and veil.line(config.model.name),
        "improver": config.improver.kind,
        "improver_model": config.improver.model and veil.line(config.improver.model.name),
        "unmetered": config.improver.network,
        "unconfined": config.sandbox == "none" and config.improver.kind != "search",
        "has_sealed": bool(config.tasks.test),
        "blind": veil.blind,
        "scope": config.gate_table.settings().scope,
        "own_gate": config.gate_table.rule not in (CLIMB, "any-task"),
        "any_task": config.gate_table.rule != CLIMB,
        "run": run and run | {"stopped": run["stopped"] and veil.line(run["stopped"])},
        "error_budget": status["error_budget"],
        "lead": status["lead"],
        "lead_lines": lead_lines(status["lead"]),
        "budget_warning": budget_warning(status["error_budget"]),
        "validation_shown": status["validation_shown"],
        "outcomes": Counter(candidate.outcome for candidate in state.candidates),
        "purposes": Counter(trial.purpose for trial in trials),
        "mishaps": sum(trial.status != "graded" for trial in trials),
    }
