"""The commands as functions. Each imports what it needs late, so that `status` stays quick."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from supervisor.api.calling import Location, require_count, workspace_at
from supervisor.api.results import Replay, Report, Status, TestResult
from supervisor.journal.store import read_state
from supervisor.reports.progress import Callback
from supervisor.reports.status import status_of

if TYPE_CHECKING:
    from supervisor.experiments.compare import Comparison
    from supervisor.reports.audit.run import Audit


def run(
    folder: Location = ".",
    iterations: int = 10,
    *,
    max_dollars: float | None = None,
    max_trials: int | None = None,
    max_minutes: float | None = None,
    plateau: int | None = None,
    drop_pending: bool = False,
    progress: Callback | None = None,
    max_new_dollars: float | None = None,
    start_over: bool = False,
) -> Status:
    """Proposes and judges so many more candidates. After an interruption the same call resumes.

    The limits replace those in [limits]. Reaching one is a normal end: see `Status.run.stopped`.
    `max_dollars` counts the workspace's whole life, and `max_new_dollars` only this call.
    """
    from supervisor.api.blocking import blocking
    from supervisor.wiring.commands import run_loop, with_new_dollars

    require_count("iterations", iterations, 0)
    limits = {"dollars": max_dollars, "trials": max_trials, "minutes": max_minutes}
    with workspace_at(folder) as workspace:
        limited = workspace.overriding("limits", **limits, plateau=plateau)
        if max_new_dollars is not None:
            limited = with_new_dollars(limited, max_new_dollars)
        work = partial(run_loop, limited, iterations, drop_pending, start_over=start_over)
        return Status(**blocking(work, progress))


def status(folder: Location = ".") -> Status:
    """The champion, every candidate's verdict, and the cost so far. It works during a run."""
    with workspace_at(folder) as workspace:
        return Status(**status_of(workspace, read_state(workspace.journal)))


def test(
    folder: Location = ".",
    which: Literal["champion", "challenger"] = "champion",
    *,
    limit: int | None = None,
    repeats: int = 1,
    model: str | None = None,
    progress: Callback | None = None,
) -> TestResult:
    """Scores the first strategy and the champion on the sealed tasks. Every call is recorded.

    `limit` takes so many tasks, by seed. `model` names another model of the same provider.
    """
    from supervisor.api.blocking import blocking
    from supervisor.wiring.commands import run_sealed, with_model

    require_count("limit", 1 if limit is None else limit, 1)
    require_count("repeats", repeats, 1)
    with workspace_at(folder) as workspace:
        own = with_model(workspace, model) if model else workspace
        return TestResult(**blocking(partial(run_sealed, own, which, limit, repeats), progress))


vars(test)["__test__"] = False  # for pytest, which would collect it by its name


def compare(
    folder: Location,
    a: Location,
    b: Location,
    *,
    require_gain: bool = False,
    progress: Callback | None = None,
) -> "Comparison":
    """Judges strategy `b` against `a`, each a folder or a git revision. Nothing is recorded.

    A regression is no error: see `passed` and `result`.
    """
    from supervisor.api.blocking import blocking
    from supervisor.wiring.commands import run_comparison

    with workspace_at(folder) as workspace:
        return blocking(partial(run_comparison, workspace, str(a), str(b), require_gain), progress)


def replay(
    folder: Location = ".",
    candidate: int | None = None,
    *,
    task: str | None = None,
    progress: Callback | None = None,
) -> Replay:
    """Recomputes one candidate's verdict, or every one's, and reruns the trials with no model.

    `task` keeps to one task's trials, and returns their traces. A difference is no error.
    """
    from supervisor.api.blocking import blocking
    from supervisor.wiring.commands import run_replay

    require_count("candidate", 0 if candidate is None else candidate, 0)
    with workspace_at(folder) as workspace:
        results = blocking(partial(run_replay, workspace, candidate, task), progress)
    listed = [result.json() for result in results]
    return Replay.model_validate({"same": all(each.same for each in results), "candidates": listed})


def audit(folder: Location = ".", *, head: str = "") -> "Audit":
    """Checks the record, every verdict and learning.md. A finding is no error: see `ok`.

    `head` is that of an earlier audit, and must still be in the journal.
    """
    from supervisor.reports.audit.run import audit as run_audit
    from supervisor.wiring.context import gate_maker

    with workspace_at(folder) as workspace:
        return run_audit(workspace, gate_maker(workspace), head.strip().lower())


def report(folder: Location = ".", output: Location | None = None) -> Report:
    """Writes the self-contained HTML report, by default to report.html in the workspace."""
    from supervisor.reports.html.output import write_report

    with workspace_at(folder) as workspace:
        path = None if output is None else Path(output)
        return Report(**write_report(workspace, path, partial(audit, workspace.root)))
