"""`test`."""

from typing import Annotated, Any

import typer

from supervisor.cli.common import (
    Json,
    Target,
    Which,
    here,
    overriding,
    print_json,
    say,
    table,
    wants_challenger,
)
from supervisor.cli.reading import SHOWN
from supervisor.errors import BadInput
from supervisor.text import plural, some

ARMS = ("first", "champion", "challenger")


def test(
    which: Which = Target.champion,
    limit: Annotated[int | None, typer.Option(min=1, help="Use so many tasks, by seed.")] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Trials of each task.")] = 1,
    model: Annotated[
        str | None, typer.Option(help="Another model of the same provider: does the gain carry?")
    ] = None,
    as_json: Json = False,
) -> None:
    """The first strategy against the champion on the sealed tasks. Every look is counted."""
    from supervisor.cli.wiring import with_rig
    from supervisor.journal.store import read_state
    from supervisor.reports.sealed import look

    workspace = here()
    unproven = wants_challenger(read_state(workspace.journal), which)
    if model:
        if not (own := workspace.config.model):
            raise BadInput("--model needs a [model] table in supervisor.toml, for the provider.")
        if model != own.name:  # the stated prices are another model's
            config = workspace.config.model_copy(
                update={"model": own.model_copy(update={"prices": None})}
            )
            workspace = type(workspace)(workspace.root, config, workspace.state)
        workspace = overriding(workspace, "model", name=model)
    result = with_rig(workspace, lambda rig: look(rig, limit, repeats, unproven), quiet=as_json)
    if as_json:
        return print_json(result)
    gain = {name: 100 * value for name, value in result["gain"].items()}
    header = ("strategy", "commit", "score", "95% interval", "cost per solved task")
    say(
        table(header, [_row(arm, result[arm]) for arm in ARMS if arm in result]),
        "",
        f"Sealed-test gain: {gain['mean']:+.1f} points (95% interval {gain['low']:+.1f} to "
        f"{gain['high']:+.1f}) on {plural(result['tasks'], 'task')}; {result['fixed']} fixed, "
        f"{result['broke']} broken.",
        *[_lead(result["lead"])] if unproven else [],
        f"This was look {result['looks']}. Choosing by what you see here unseals these tasks.",
        *[f"Studies have used them too: {some(result['studies'])}."] * bool(result["studies"]),
        *[SHOWN] * result["validation_shown"],
    )
    return None


def _lead(lead: dict[str, float]) -> str:
    return (
        f"The challenger against the champion: {100 * lead['mean']:+.1f} points (95% interval "
        f"{100 * lead['low']:+.1f} to {100 * lead['high']:+.1f}). It stays unproven: no promotion "
        "rests on sealed tasks."
    )


def _row(name: str, arm: dict[str, Any]) -> list[str]:
    score, cost = arm["score"], "-"
    if arm["dollars_per_solved"] is not None:
        cost = f"${arm['dollars_per_solved']:.5f}"
    elif arm["tokens_per_solved"] is not None:
        cost = f"{arm['tokens_per_solved']:,.0f} tokens"
    interval = f"{score['low']:.1%} to {score['high']:.1%}"
    return [name, arm["commit"][:10], f"{score['mean']:.1%}", interval, cost]
