"""A study or a triage has a record of its own, so that it never touches the loop's evidence."""

import re
from collections.abc import Awaitable
from dataclasses import replace
from pathlib import Path

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, LimitReached
from supervisor.files import Files
from supervisor.journal.git.objects import Repo
from supervisor.journal.git.source import read_strategy
from supervisor.journal.records import RunEnded, RunStarted
from supervisor.journal.store import read_state
from supervisor.loop.context import RunContext
from supervisor.redaction import Secrets
from supervisor.reports.sealed_result import studies_on_sealed_tasks as studies_on_sealed_tasks
from supervisor.trials.memory.run_memory import memory_file


def separate_record(workspace: Workspace, kind: str, name: str) -> Workspace:
    """A copy of the workspace with its own state folder, and without the loop's memory.

    That memory would hide the difference that is being measured.
    """
    config = workspace.config.model_copy(update={"memory": None})
    return replace(workspace, config=config, state=workspace.state / kind / name)


def strategies(workspace: Workspace) -> tuple[Files, Files]:
    """The first strategy and the champion. Before any run, both are the user's folder."""
    state = read_state(workspace.journal)
    if not state.first:
        files = read_strategy(workspace, Secrets(workspace.config.key_variables), known={})
        return files, files
    repo = Repo(workspace.git)
    return repo.files(state.first), repo.files(state.champion)


async def within_limits(ctx: RunContext, work: Awaitable[None]) -> None:
    """Await `work` as a journalled run, so that the limits apply as they do for `run`."""
    resumed = bool(ctx.state.run and ctx.state.run.reason is None)
    ctx.journal.append(RunStarted(iterations=0, limits=ctx.config.limits, resumed=resumed))
    try:
        await work
    except LimitReached as limit:
        ctx.journal.append(RunEnded(reason=str(limit)))
        ctx.report.say(f"Stopped: {limit}. The same command carries on.")
    else:
        ctx.journal.append(RunEnded(reason="done"))


def study_workspace(workspace: Workspace, name: str) -> Workspace:
    """The workspace that holds the named study's record."""

    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise BadInput("A study's name is up to 64 letters, digits, dots and dashes. Change it.")
    return separate_record(workspace, "studies", name)


def existing_memory(workspace: Workspace, study: str) -> Path:
    """The file of the loop's memory, or of a study's if `study` is NAME/ARM."""

    name, _, arm = study.partition("/")
    path = memory_file(workspace)
    if study:
        path = study_workspace(workspace, name).state / f"{Path(arm).name or 'memory'}.sqlite"
    if not path.exists():
        fix = "Check --study" if study else "Add [memory] to supervisor.toml, then run"
        raise BadInput(f"There is no memory at {path}. {fix}.")
    return path
