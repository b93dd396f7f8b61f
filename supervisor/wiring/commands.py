"""`run`, `test`, `compare` and `replay`, each put together from a workspace to its result."""

from contextlib import closing, suppress
from dataclasses import replace
from math import inf
from typing import Any

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, LimitReached, Outage, SupervisorError
from supervisor.experiments.compare import Comparison, compare
from supervisor.experiments.sealed import evaluate_sealed
from supervisor.experiments.verify_edits import require_edits_reach
from supervisor.journal.records import Halted
from supervisor.journal.store import Journal, fold, read_entries, read_state
from supervisor.loop import driver, lost_record, preflight
from supervisor.loop.context import RunContext
from supervisor.loop.sync import sync_workspace
from supervisor.processes import until_stopped
from supervisor.reports.challenger import budget_warning, lead_lines
from supervisor.reports.progress import Callback, EventReporter
from supervisor.reports.replay.outcome import Replayed, replay_candidate
from supervisor.reports.replay.verdicts import recompute
from supervisor.reports.saved.ref import require_nothing_saved
from supervisor.reports.status import find_candidate, status_of, wants_challenger
from supervisor.text import one_line, plural
from supervisor.trials.access import repeats_warning
from supervisor.trials.memory.run_memory import copy_memory
from supervisor.wiring.context import (
    gate_maker,
    offline_runner,
    secrets_of,
    temporary_record,
    with_context,
)

Json = dict[str, Any]


def run_loop(
    workspace: Workspace,
    iterations: int,
    drop_pending: bool,
    progress: Callback,
    start_over: bool = False,
) -> Json:
    """Runs the loop for `iterations`, and returns the status."""

    async def work(ctx: RunContext) -> Json:
        if start_over:
            lost_record.start_over(workspace, ctx.state)
        elif workspace.config.review.pull_requests and not ctx.state.first:
            await require_nothing_saved(workspace)
        sync_workspace(ctx)
        preflight.clear_leftovers(ctx)
        preflight.check_editable(ctx)
        preflight.retry_dead_baseline(ctx)
        preflight.renew_memory(ctx)
        if drop_pending:
            preflight.drop_pending(ctx)
        if workspace.config.harness.allow:
            ctx.runner.warn(repeats_warning(workspace.config))
        await require_edits_reach(ctx)
        if warning := budget_warning(status_of(workspace, ctx.state)["error_budget"]):
            ctx.report.say(f"Warning: {warning}")
        reason = await driver.run(ctx, iterations, workspace.config.limits)
        status = status_of(workspace, ctx.state)
        _report_end(ctx, reason, status, warned=bool(warning))
        return status

    try:
        return with_context(workspace, work, improving=True, progress=progress)
    except (Outage, BadInput) as error:
        _record_halt(workspace, error, iterations)
        raise


def _record_halt(workspace: Workspace, error: SupervisorError, iterations: int) -> None:
    if not workspace.journal.exists():
        return
    # The cause may be a full disk, or another run that holds the lock.
    with (
        suppress(SupervisorError, OSError),
        workspace.locked(),
        closing(Journal(workspace.journal)) as journal,
    ):
        if journal.state.in_run or (journal.state.first and isinstance(error, Outage)):
            reason = one_line(secrets_of(workspace.config).hide(str(error)), 1000)
            journal.append(Halted(reason=reason, iterations=iterations))


def with_new_dollars(workspace: Workspace, dollars: float) -> Workspace:
    """A copy whose dollar limit is at most `dollars` above what has been spent so far."""
    if not 0 < dollars < inf:
        raise BadInput("--max-new-dollars must be a number above 0. Change it.")
    limit = (read_state(workspace.journal).usage.dollars or 0.0) + dollars
    return workspace.overriding(
        "limits", dollars=min(limit, workspace.config.limits.dollars or inf)
    )


def _report_end(ctx: RunContext, reason: str, status: Json, warned: bool) -> None:
    state, say = ctx.state, ctx.report.say
    assert state.run
    say(
        f"Stopped: {reason}. {plural(state.run.promotions, 'promotion')} in this run. "
        f"In all: {plural(state.trials, 'trial')}, {state.usage}."
    )
    for line in lead_lines(status["lead"]):
        say(line)
    if not warned and (warning := budget_warning(status["error_budget"])):
        say(f"Warning: {warning}")
    if state.run.promotions:
        say("Next: `supervisor status`, `supervisor test`, `supervisor apply`.")


def run_sealed(
    workspace: Workspace, which: str, limit: int | None, repeats: int, progress: Callback
) -> Json:
    """Evaluate the first strategy, the champion and perhaps the challenger on the sealed tasks."""
    unproven = wants_challenger(read_state(workspace.journal), which)
    return with_context(
        workspace, lambda ctx: evaluate_sealed(ctx, limit, repeats, unproven), progress=progress
    )


def with_model(workspace: Workspace, name: str) -> Workspace:
    """A copy of the workspace with another task model of the same provider."""
    if not (own := workspace.config.model):
        raise BadInput("--model needs a [model] table in supervisor.toml, for the provider.")
    if name != own.name:  # the stated prices are another model's
        unpriced = {"model": own.model_copy(update={"prices": None})}
        workspace = replace(workspace, config=workspace.config.model_copy(update=unpriced))
    return workspace.overriding("model", name=name)


def run_comparison(
    workspace: Workspace, a: str, b: str, require_gain: bool, progress: Callback
) -> Comparison:
    """Compare two strategies on a throwaway record, with a copy of the workspace's memory."""
    with temporary_record(workspace) as own:
        copy_memory(workspace, own)
        try:
            return with_context(
                own, lambda ctx: compare(ctx, a, b, require_gain), progress=progress
            )
        except LimitReached as error:  # exit 0 would pass a change that was never judged
            raise Outage(f"No verdict: {error}.") from None


def run_replay(
    workspace: Workspace, number: int | None, task: str | None, progress: Callback
) -> list[Replayed]:
    """Replay one candidate from the record, or every candidate if `number` is None."""
    state = fold(entries := read_entries(workspace.journal))
    if not (chosen := state.candidates if number is None else [find_candidate(state, number)]):
        raise BadInput("There is no candidate yet. Run `supervisor run` first.")
    verdicts = recompute(entries, gate_maker(workspace), {each.id for each in chosen})
    report, results = EventReporter(None, progress), list[Replayed]()

    async def work() -> None:
        async with offline_runner(workspace) as (runner, warning):
            if warning:
                report.say(warning)
            for candidate in chosen:
                which = candidate, verdicts.get(candidate.id), task
                results.append(
                    await replay_candidate(workspace, runner, state, *which, report.doing)
                )
                for line in results[-1].lines():
                    report.emit("result", line)

    until_stopped(work())
    return results
