"""`verify`: unpack a saved record into a temporary folder, and check promotions against it."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import replace

from supervisor.config.workspace import Workspace
from supervisor.journal.store import fold, read_entries
from supervisor.processes import until_stopped
from supervisor.reports.progress import Callback, EventReporter
from supervisor.reports.saved.branch import check_branch
from supervisor.reports.saved.layout import Saved
from supervisor.reports.saved.restore import append_rows, unpack
from supervisor.reports.saved.verify import Verification, Verifier
from supervisor.text import one_line
from supervisor.wiring.context import gate_maker, offline_runner, temporary_record


def run_verification(
    workspace: Workspace,
    saved: Saved,
    ids: Sequence[int],
    head: str,
    branches: tuple[str, str] | None,
    progress: Callback,
) -> Verification:
    """Verify promotions. The workspace's own record, if it has one, is neither read nor changed."""
    report = EventReporter(None, progress)
    with temporary_record(_without_missing_sealed(workspace)) as own:
        unpack(saved, own.state, own.state / "replaced")
        append_rows(own.journal, saved.rows)
        entries = read_entries(own.journal)
        try:
            verifier = Verifier(own, entries, fold(entries), ids)
            verifier.check_record(gate_maker(own), head.strip().lower())
        except (AssertionError, LookupError, ValueError) as error:  # anyone may have written it
            said = f"The record contradicts itself: {one_line(repr(error), 200)}."
            return Verification(sorted(ids), problems=[said])
        if branches and not verifier.result.problems:
            prompts = sys.stdin.isatty()
            asyncio.run(check_branch(verifier, *branches, prompts))

        async def rerun() -> None:
            async with offline_runner(own) as (runner, warning):
                if warning:
                    report.say(warning)
                await verifier.rerun(runner, report.doing)

        if not verifier.result.problems:
            until_stopped(rerun())
    return verifier.result


def _without_missing_sealed(workspace: Workspace) -> Workspace:
    """A reviewer need not have the sealed tasks."""
    tasks = workspace.config.tasks
    if not tasks.test or workspace.path(tasks.test).exists():
        return workspace
    without = {"tasks": tasks.model_copy(update={"test": None})}
    return replace(workspace, config=workspace.config.model_copy(update=without))
