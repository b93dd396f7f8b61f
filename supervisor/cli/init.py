"""`init`."""

from pathlib import Path
from typing import Annotated

import typer

from supervisor.cli.common import say
from supervisor.errors import BadInput


def init(
    folder: Annotated[Path, typer.Argument(help="Where to make it.")] = Path(),
    tasks: Annotated[
        Path | None, typer.Option(help="Your tasks, as CSV, JSON or JSON Lines. They are split.")
    ] = None,
    test: Annotated[Path | None, typer.Option(help="A separate file of tasks to seal.")] = None,
    input_column: Annotated[str, typer.Option("--input", help="The input's column.")] = "input",
    expected: Annotated[str, typer.Option(help="The answer's column.")] = "expected",
    id_column: Annotated[str, typer.Option("--id", help="The id's column, if any.")] = "id",
    group: Annotated[str, typer.Option(help="The group's column, if any.")] = "group",
    public: Annotated[
        list[str] | None, typer.Option(help="Another column for the strategy to see. Repeatable.")
    ] = None,
    validation_size: Annotated[
        int | None, typer.Option(min=1, help="Rows. Default: a fifth, 2,000 at most.")
    ] = None,
    test_size: Annotated[int | None, typer.Option(min=0, help="Rows. The same default.")] = None,
    seed: Annotated[int, typer.Option(help="For the split.")] = 0,
) -> None:
    """Make a workspace, with the starter's tasks or your own."""
    from supervisor.config.scaffold import Source, scaffold
    from supervisor.config.schema import Columns

    columns = Columns(id=id_column, input=input_column, expected=expected, group=group)
    source = None
    if {expected, "expected"} & set(public or []):
        raise BadInput("--public names the expected answer. Leave that column out.")
    if tasks:
        source = Source(tasks, test, columns, public or [], validation_size, test_size, seed)
    elif test or public or validation_size or test_size is not None or columns != Columns():
        raise BadInput("Those options describe a task file. Name it with --tasks FILE.")
    if folder.is_file():
        raise BadInput(f"{folder} is a file. To use it as tasks: supervisor init --tasks {folder}")
    say(*scaffold(folder.resolve(), source))
    say(f"Next: {'' if folder == Path() else f'cd {folder} && '}supervisor run")
