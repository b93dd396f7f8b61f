"""`run` and `apply`."""

from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import (
    Json,
    Target,
    Which,
    here,
    overriding,
    print_json,
    say,
    wants_challenger,
)
from supervisor.errors import CheckFailed
from supervisor.text import plural, some

if TYPE_CHECKING:
    from supervisor.loop.rig import Rig


def run(
    iterations: Annotated[
        int, typer.Option("--iterations", "-n", min=0, help="How many more.")
    ] = 10,
    max_dollars: Annotated[
        float | None, typer.Option(help="Stop when the workspace has spent this much in all.")
    ] = None,
    max_trials: Annotated[int | None, typer.Option(help="Stop after so many in this run.")] = None,
    max_minutes: Annotated[float | None, typer.Option(help="Stop after so long.")] = None,
    plateau: Annotated[
        int | None, typer.Option(help="Stop after so many iterations in which nothing is kept.")
    ] = None,
    drop_pending: Annotated[
        bool, typer.Option("--drop-pending", help="Give up on the unfinished candidate first.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Propose, judge and learn. After an interruption the same command carries on."""
    from supervisor.cli.wiring import with_rig
    from supervisor.loop import run as loop
    from supervisor.loop import tidying
    from supervisor.loop.syncing import catch_up
    from supervisor.reports.challenger import budget_warning, lead_lines
    from supervisor.reports.status import status_of

    limits = {"dollars": max_dollars, "trials": max_trials, "minutes": max_minutes}
    workspace = overriding(here(), "limits", **limits, plateau=plateau)

    async def work(rig: "Rig") -> None:
        catch_up(rig)
        tidying.sweep(rig)
        tidying.check_editable(rig)
        tidying.retry_dead_baseline(rig)
        tidying.renew_memory(rig)
        if drop_pending:
            tidying.drop_pending(rig)
        state = rig.state
        if warning := budget_warning(status_of(workspace, state)["error_budget"]):
            rig.report.say(f"Warning: {warning}")
        reason = await loop.run(rig, iterations, workspace.config.limits)
        assert state.run
        won, status = state.run.promotions, status_of(workspace, state)
        rig.report.say(
            f"Stopped: {reason}. {plural(won, 'promotion')} in this run. "
            f"In all: {plural(state.trials, 'trial')}, {state.usage}."
        )
        for line in lead_lines(status["lead"]):
            rig.report.say(line)
        if not warning and (warning := budget_warning(status["error_budget"])):
            rig.report.say(f"Warning: {warning}")
        if won:
            rig.report.say("Next: `supervisor status`, `supervisor test`, `supervisor apply`.")
        if as_json:
            print_json(status)

    with_rig(workspace, work, improving=True, quiet=as_json)


def apply(which: Which = Target.champion, as_json: Json = False) -> None:
    """Write the champion or the challenger into your strategy folder, keeping your own edits."""
    from supervisor.cli.wiring import opened, secrets_of
    from supervisor.loop.syncing import apply_champion

    workspace, name = here(), which.value
    with opened(workspace) as (journal, repo):
        state, unproven = journal.state, wants_challenger(journal.state, which)
        secrets = secrets_of(workspace.config)
        written, conflicts = apply_champion(workspace, journal, repo, secrets, unproven)
    if as_json:
        commits = {"champion": state.champion, name: state.folder}
        print_json(commits | {"written": written, "conflicts": conflicts})
    elif written:
        say(f"Wrote {name} {state.folder[:10]} to {workspace.strategy}: {some(written)}.")
    else:
        say(f"{workspace.strategy} already has the {name}.")
    if unproven and not as_json:
        say("It is unproven. The champion is unchanged, and `supervisor apply` goes back to it.")
    if conflicts:
        raise CheckFailed(
            f"Your edit and a promotion both changed {some(conflicts)}. Text files now hold both "
            "between conflict markers, yours first. Keep what you want."
        )
