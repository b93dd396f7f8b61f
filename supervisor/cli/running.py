"""`run` and `apply`."""

from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import Json, here, overriding, print_json, say
from supervisor.errors import BadInput, CheckFailed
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
        int | None, typer.Option(help="Stop after so many iterations without a promotion.")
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
        reason = await loop.run(rig, iterations, workspace.config.limits)
        state = rig.state
        assert state.run
        won = sum(c.outcome == "promoted" for c in state.candidates[state.run.first :])
        rig.report.say(
            f"Stopped: {reason}. {plural(won, 'promotion')} in this run. "
            f"In all: {plural(state.trials, 'trial')}, {state.usage}."
        )
        if won:
            rig.report.say("Next: `supervisor status`, `supervisor test`, `supervisor apply`.")
        if as_json:
            print_json(status_of(workspace, state))

    with_rig(workspace, work, improving=True, quiet=as_json)


def apply(as_json: Json = False) -> None:
    """Write the champion into your strategy folder, keeping your own edits."""
    from supervisor.cli.wiring import opened, secrets_of
    from supervisor.loop.syncing import apply_champion

    workspace = here()
    with opened(workspace) as (journal, repo):
        if not journal.state.champion:
            raise BadInput("There is no champion yet. Run `supervisor run` first.")
        written, conflicts = apply_champion(workspace, journal, repo, secrets_of(workspace.config))
        champion = journal.state.champion
    if as_json:
        print_json({"champion": champion, "written": written, "conflicts": conflicts})
    elif written:
        say(f"Wrote champion {champion[:10]} to {workspace.strategy}: {some(written)}.")
    else:
        say(f"{workspace.strategy} already has the champion.")
    if conflicts:
        raise CheckFailed(
            f"Your edit and a promotion both changed {some(conflicts)}. Text files now hold both "
            "between conflict markers, yours first. Keep what you want."
        )
