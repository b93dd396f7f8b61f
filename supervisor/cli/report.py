"""`supervisor report`: write or serve the HTML report."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import Json, here, print_json, say
from supervisor.errors import BadInput
from supervisor.text import plural

if TYPE_CHECKING:
    from supervisor.config.workspace import Workspace


def report(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Default: report.html in the workspace."
        ),
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Follow a run, on loopback.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For --serve. Default: a free one.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a self-contained HTML report: what changed, why, how reliable it is and its cost."""
    if serve and output:
        raise BadInput("--serve writes no file. Leave out --output or --serve.")
    if port is not None and not serve:
        raise BadInput("--port is for --serve. Add --serve, or leave out --port.")
    if serve:
        return _serve(here(), port or 0, as_json)
    from supervisor import api

    result = api.report(output=output)
    if as_json:
        return print_json(result)
    counts = f"{plural(result.candidates, 'candidate')}, {plural(result.trials, 'trial')}"
    return say(f"Wrote {result.output} ({result.bytes / 1e6:.1f} MB): {counts}.")


def _serve(workspace: "Workspace", port: int, as_json: bool) -> None:
    from supervisor import api
    from supervisor.reports.html.serve import serve

    def ready(url: str) -> None:
        if as_json:
            print_json({"url": url})
        else:
            say(f"Following {workspace.root} at {url}", "Ctrl-C stops it.")
        sys.stdout.flush()

    serve(workspace, port, ready, lambda: api.audit(workspace.root))
