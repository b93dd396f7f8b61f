"""`report`."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import Json, here, print_json, say
from supervisor.errors import BadInput
from supervisor.text import plural, write_atomically

if TYPE_CHECKING:
    from supervisor.config.workspace import Workspace

NAME = "report.html"


def report(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=f"Default: {NAME} in the workspace."),
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Follow a run, on loopback.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For --serve. Default: a free one.")
    ] = None,
    as_json: Json = False,
) -> None:
    """One self-contained HTML page: what changed, why, whether to trust it and what it cost."""
    if serve and output:
        raise BadInput("--serve writes no file. Leave out --output or --serve.")
    if port is not None and not serve:
        raise BadInput("--port is for --serve. Add --serve, or leave out --port.")
    workspace = here()
    if serve:
        return _serve(workspace, port or 0, as_json)
    return _write(workspace, _destination(workspace, output), as_json)


def _destination(workspace: "Workspace", output: Path | None) -> Path:
    """The page shows validation tasks, so it must never become a part of the strategy."""

    def exposed(path: Path) -> bool:
        return path.is_relative_to(workspace.strategy) and not path.is_relative_to(workspace.state)

    if output is None:
        return (workspace.state if exposed(workspace.root / NAME) else workspace.root) / NAME
    path = output.expanduser().resolve()
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"--output {output}: name a file that ends in .html.")
    if exposed(path):
        raise BadInput(
            f"--output {output} is inside the strategy, where trials and the improver could read "
            "the validation tasks that it shows. Write it somewhere else."
        )
    return path


def _write(workspace: "Workspace", path: Path, as_json: bool) -> None:
    from supervisor.page.build import document, snapshot
    from supervisor.page.content import gather

    gc.disable()  # the records hold no cycles, and searching them for some is slow
    try:
        content = gather(workspace)
        page, summary = document(snapshot(content)), content.summary()
    finally:
        gc.enable()
    try:
        write_atomically(path, page)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another --output.") from None
    if as_json:
        return print_json({"output": path, "bytes": len(page)} | summary)
    counts = f"{plural(summary['candidates'], 'candidate')}, {plural(summary['trials'], 'trial')}"
    return say(f"Wrote {path} ({len(page) / 1e6:.1f} MB): {counts}.")


def _serve(workspace: "Workspace", port: int, as_json: bool) -> None:
    from supervisor.page.serve import serve

    def ready(url: str) -> None:
        if as_json:
            print_json({"url": url})
        else:
            say(f"Following {workspace.root} at {url}", "Ctrl-C stops it.")
        sys.stdout.flush()

    serve(workspace, port, ready)
