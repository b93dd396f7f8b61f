"""What the commands share: options, the workspace and output."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from supervisor.errors import BadInput
from supervisor.text import one_line, printable

if TYPE_CHECKING:
    from supervisor.config.workspace import Workspace
    from supervisor.journal.state import State

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Target(StrEnum):
    champion = "champion"
    challenger = "challenger"


Which = Annotated[Target, typer.Argument(help="The challenger has unproven steps too.")]


def wants_challenger(state: "State", which: Target) -> bool:
    if not state.champion:
        raise BadInput("There is no champion yet. Run `supervisor run` first.")
    if which is Target.challenger and not state.steps:
        raise BadInput("No unproven step is kept, so there is no challenger. Leave that word out.")
    return which is Target.challenger


def here() -> "Workspace":
    from supervisor.config.workspace import Workspace

    return Workspace.find(Path.cwd())


def overriding(workspace: "Workspace", table: str, **values: Any) -> "Workspace":
    """The workspace with a command's options in place of some of its settings."""
    from dataclasses import replace

    from pydantic import ValidationError

    old = getattr(workspace.config, table)
    given = {name: value for name, value in values.items() if value is not None}
    try:
        new = type(old)(**old.model_dump(exclude_unset=True) | given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInput(f"The option for {table}.{problem['loc'][0]}: {problem['msg']}.") from None
    return replace(workspace, config=workspace.config.model_copy(update={table: new}))


def say(*lines: str) -> None:
    print(printable("\n".join(lines)))


def print_json(value: Any) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value, inf_nan_mode="null"), indent=2))


def when(at: float, exact: bool = False) -> str:
    """Local time to read, or exact UTC for a program."""
    if exact:
        return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Plain aligned columns, the same on a terminal and in a pipe."""
    cells = [[one_line(str(cell), 120) for cell in row] for row in [header, *rows]]
    widths = [max(len(row[at]) for row in cells) for at in range(len(header))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
