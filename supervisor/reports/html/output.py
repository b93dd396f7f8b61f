"""Write the report to a file that no strategy or improver can read."""

import gc
from pathlib import Path
from typing import Any

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.reports.html.build import document, snapshot
from supervisor.reports.html.content import gather
from supervisor.reports.html.findings import RunAudit
from supervisor.text import write_atomically

NAME = "report.html"


def destination(workspace: Workspace, output: Path | None) -> Path:
    """The report's path. It shows validation tasks, so it must be outside the strategy."""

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


def write_report(
    workspace: Workspace, output: Path | None, run_audit: RunAudit | None = None
) -> dict[str, Any]:
    """Writes the page, and returns its path, its size and a summary."""
    path, collecting = destination(workspace, output), gc.isenabled()
    gc.disable()  # the records hold no cycles, and searching them for some is slow
    try:
        content = gather(workspace, run_audit)
        page, summary = document(snapshot(content)), content.summary()
    finally:
        if collecting:
            gc.enable()
    try:
        write_atomically(path, page)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another --output.") from None
    return {"output": path, "bytes": len(page)} | summary
