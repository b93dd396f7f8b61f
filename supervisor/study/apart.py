"""A study or a triage has a record of its own, so that it never touches the loop's evidence."""

from collections.abc import Awaitable
from dataclasses import replace

from supervisor.config.workspace import Workspace
from supervisor.errors import LimitReached
from supervisor.journal.records import RunEnded, RunStarted
from supervisor.journal.store import read_state
from supervisor.loop.rig import Rig
from supervisor.redaction import Secrets
from supervisor.repo.objects import Files, Repo
from supervisor.repo.source import read_strategy


def apart(workspace: Workspace, kind: str, name: str) -> Workspace:
    """Also without the loop's memory, which would hide the difference that is being measured."""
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


async def within_limits(rig: Rig, work: Awaitable[None]) -> None:
    """The limits count as they do for `run`."""
    resumed = bool(rig.state.run and rig.state.run.reason is None)
    rig.journal.append(RunStarted(iterations=0, limits=rig.config.limits, resumed=resumed))
    try:
        await work
    except LimitReached as limit:
        rig.journal.append(RunEnded(reason=str(limit)))
        rig.report.say(f"Stopped: {limit}. The same command carries on.")
    else:
        rig.journal.append(RunEnded(reason="done"))


def studies_on_sealed_tasks(workspace: Workspace) -> list[str]:
    """Each of these was a look at them too."""
    journals = sorted((workspace.state / "studies").glob("*/journal.sqlite"))
    plans = {path.parent.name: read_state(path).noted.get("plan", {}) for path in journals}
    return [name for name, plan in plans.items() if plan.get("split") == "test"]
