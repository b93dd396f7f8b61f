"""`triage`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from supervisor.cli.common import Json, here, overriding, print_json, say, table
from supervisor.cli.study import Dollars, Minutes, Trials
from supervisor.errors import BadInput
from supervisor.text import digest, one_line, plural

if TYPE_CHECKING:
    from supervisor.loop.rig import Rig

ROWS = 40


def triage(
    tasks: Annotated[int, typer.Option(min=1, help="How many training tasks to try.")] = 100,
    cause: Annotated[
        list[str] | None,
        typer.Option(help="Overrule a label: TASK=knowledge or TASK=reasoning. Repeatable."),
    ] = None,
    hint: Annotated[list[str] | None, typer.Option(help="Your own hint: TASK=TEXT.")] = None,
    max_dollars: Dollars = None,
    max_trials: Trials = None,
    max_minutes: Minutes = None,
    as_json: Json = False,
) -> None:
    """Sort the champion's failures into missing knowledge and weak reasoning, and rerun them with
    hints. That gives the ceiling on what memory could add."""
    from supervisor.cli.wiring import with_rig
    from supervisor.loop.syncing import setup_of
    from supervisor.study.apart import apart, strategies, within_limits
    from supervisor.study.triage import Triage
    from supervisor.tasks.task import TaskSets

    limits = {"dollars": max_dollars, "trials": max_trials, "minutes": max_minutes}
    workspace = overriding(here(), "limits", **limits)
    causes, hints, config = _pairs("--cause", cause), _pairs("--hint", hint), workspace.config
    memory = config.memory.model if config.memory else None
    models = {
        "improver.model": config.improver.model,
        "memory.model": memory,
        "model": config.model,
    }
    if not (labellers := [(model, name) for name, model in models.items() if model]):
        raise BadInput("supervisor.toml: triage needs a model to label with. Add [improver.model].")
    files = strategies(workspace)[1]
    setup = setup_of(apart(workspace, "", ""), TaskSets.load(workspace))
    key = digest([setup, {name: file.data.hex() for name, file in files.items()}])[:12]

    async def work(rig: "Rig") -> dict[str, Any]:
        sorting = Triage(rig, rig.repo.commit(files, [], "Triaged"), tasks)
        sorting.overrule(causes, hints)
        model = rig.make_model(*labellers[0])
        await within_limits(rig, sorting.run(model))
        return {"labelled_by": model.config.name, **sorting.report()}

    report = with_rig(apart(workspace, "triage", key), work, quiet=as_json)
    return print_json(report) if as_json else _show(report)


def _pairs(option: str, written: list[str] | None) -> dict[str, str]:
    if any("=" not in each for each in written or []):
        raise BadInput(f"Write {option} as TASK=VALUE.")
    pairs = (each.partition("=") for each in written or [])
    return {task.strip(): value.strip() for task, _, value in pairs}


def _show(report: dict[str, Any]) -> None:
    from supervisor.study.wording import points

    failures = report["failures"]
    header = ("task", "cause", "by", "again", "hinted", "hint")
    rows = [
        [
            *(row[name] for name in header[:3]),
            *("-" if row[name] is None else f"{row[name]:g}" for name in header[3:5]),
            "(withheld: it gave the answer away)" if row["withheld"] else one_line(row["hint"], 60),
        ]
        for row in failures[:ROWS]
    ]
    if rows:
        say(
            table(header, rows),
            *[f"and {len(failures) - ROWS} more (--json)"] * (len(failures) > ROWS),
        )
    causes = ", ".join(f"{count} {cause}" for cause, count in sorted(report["causes"].items()))
    labels = f": {causes}. Model-labelled by {report['labelled_by']}, unless you overruled it"
    say(f"{len(failures)} of {plural(report['tasks'], 'task')} failed{labels * bool(failures)}.")
    if report["ceiling"]:
        say(
            f"Ceiling on what memory could add: {points(report['ceiling'])} points. With the hints "
            f"for reasoning too: {points(report['ceiling_with_every_hint'])}."
        )
    if report["ceiling"] and report["without_hint"]:
        say(f"{report['without_hint']} had no usable hint, so it may be higher. See --hint.")
