"""The run's settings and standing, as the record has them. Today's supervisor.toml may differ."""

from collections import Counter
from dataclasses import replace
from statistics import fmean
from typing import Any

from supervisor.config.schema import CLIMB, GateConfig
from supervisor.config.workspace import Workspace
from supervisor.journal.records import SETTINGS
from supervisor.journal.state import State
from supervisor.loop.evidence.archive import task_means
from supervisor.reports.challenger import budget_warning, lead_lines
from supervisor.reports.claim import model_of
from supervisor.reports.html.history import History
from supervisor.reports.html.redact import Redactor
from supervisor.reports.sealed_result import studies_on_sealed_tasks
from supervisor.reports.status import status_of

Json = dict[str, Any]


def recorded_model(workspace: Workspace, state: State) -> str | None:
    """The task model of the latest baseline, if the record names it."""
    tested = state.looks[-1].model if state.looks and state.epoch not in state.settings else None
    return model_of(workspace, state, state.epoch) or tested


def about_run(workspace: Workspace, history: History, redactor: Redactor) -> Json:
    """What the summary says of the run as a whole."""
    state, gate = history.state, _gate(workspace, history.state)
    settings = state.noted.get(SETTINGS, {})
    then = replace(workspace, config=workspace.config.model_copy(update={"gate": gate}))
    status = status_of(then, state)
    run, under = status["run"], history.proposed_under
    trials = [trial for batch in state.batches.values() for trial in batch.values()]
    names = {"model": recorded_model(workspace, state), "halted": status["halted"]}
    names |= {name: settings.get(name) for name in ("improver", "improver_model")}
    return {name: text and redactor.line(text, 1000) for name, text in names.items()} | {
        "name": redactor.line(workspace.root.name),
        "halt": status["halt"],
        "unmetered": any(each and each["unmetered"] for each in under),
        "unconfined": any(each and each["unconfined"] for each in under),
        "unknown_isolation": None in under,
        "has_sealed": settings.get("has_sealed", bool(workspace.config.tasks.test)),
        "blind": redactor.blind,
        "scope": gate.settings().scope,
        "own_gate": gate.rule not in (CLIMB, "any-task"),
        "any_task": gate.rule != CLIMB,
        "run": run and run | {"stopped": run["stopped"] and redactor.line(run["stopped"])},
        "error_budget": status["error_budget"],
        "lead": status["lead"],
        "lead_lines": lead_lines(status["lead"]),
        "budget_warning": budget_warning(status["error_budget"]),
        "validation_shown": any(c.proposed.saw_validation for c in state.candidates),
        "applied": status["applied"],
        "challenger_applied": status["challenger_applied"],
        "hearing": _hearing(state),
        "studies": list(map(redactor.line, studies_on_sealed_tasks(workspace))),
        "set_aside": [
            redactor.line(name) for name in state.set_aside if not name.startswith("test/")
        ],
        "outcomes": Counter(candidate.outcome for candidate in state.candidates),
        "purposes": Counter(trial.purpose for trial in trials),
        "mishaps": sum(trial.status != "graded" for trial in trials),
    }


def _gate(workspace: Workspace, state: State) -> Any:
    opened = (c.hearing or c.race for c in reversed(state.candidates))
    table = state.noted.get(SETTINGS, {}).get("gate") or next((o.gate for o in opened if o), None)
    return GateConfig(**table) if table else workspace.config.gate_table


def _hearing(state: State) -> Json | None:
    """The hearing under way, with both means over the tasks that both strategies have run."""
    own = [c.hearing for c in state.racing if c.hearing and not c.race]
    opened = state.climb.hearing.opened if state.climb.hearing else own[0] if own else None
    if not opened:
        return None
    trials = [trial for trial in state.batch(opened.batch) if trial.phase != "blame"]
    old, new = (
        task_means([t for t in trials if t.arm == arm]) for arm in ("champion", "candidate")
    )
    both = old.keys() & new.keys()
    return {
        "steps": getattr(opened, "steps", [opened.candidate]),
        "trials": len(state.batch(opened.batch)),
        "tasks": len({trial.task for trial in trials}),
        "of": len(state.panel.tasks) if state.panel else 0,
        "means": [fmean(arm[task] for task in both) for arm in (old, new)] if both else None,
    }
