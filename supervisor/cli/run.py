"""`run` and `apply`."""

from typing import Annotated

import typer

from supervisor.cli.common import (
    Json,
    Target,
    Which,
    console,
    here,
    print_json,
    say,
)
from supervisor.errors import CheckFailed
from supervisor.text import some


def run(
    iterations: Annotated[
        int, typer.Option("--iterations", "-n", min=0, help="How many more to run.")
    ] = 10,
    max_dollars: Annotated[
        float | None, typer.Option(help="Stop when the workspace has spent this much in all.")
    ] = None,
    max_trials: Annotated[int | None, typer.Option(help="Trial limit for this run.")] = None,
    max_minutes: Annotated[float | None, typer.Option(help="Time limit in minutes.")] = None,
    plateau: Annotated[
        int | None, typer.Option(help="Stop after N iterations in which nothing is kept.")
    ] = None,
    drop_pending: Annotated[
        bool, typer.Option("--drop-pending", help="Give up on the unfinished candidate first.")
    ] = False,
    as_json: Json = False,
    max_new_dollars: Annotated[
        float | None, typer.Option(help="Stop when this command has spent this much.")
    ] = None,
    start_over: Annotated[
        bool, typer.Option("--start-over", help="Begin a new record, though an old one is lost.")
    ] = False,
) -> None:
    """Propose, judge and learn. After an interruption the same command carries on."""
    from supervisor import api

    with console(as_json) as progress:
        status = api.run(
            iterations=iterations,
            max_dollars=max_dollars,
            max_trials=max_trials,
            max_minutes=max_minutes,
            plateau=plateau,
            drop_pending=drop_pending,
            progress=progress,
            max_new_dollars=max_new_dollars,
            start_over=start_over,
        )
    if as_json:
        print_json(status)


def apply(as_json: Json = False, which: Which = Target.champion) -> None:
    """Write the champion or the challenger into your strategy folder, keeping your own edits."""
    from supervisor.loop.sync import apply_champion
    from supervisor.reports.status import wants_challenger
    from supervisor.wiring.context import opened, secrets_of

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
