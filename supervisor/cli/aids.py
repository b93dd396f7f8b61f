"""The part of the wiring that chooses what trials get besides their task."""

from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from dataclasses import replace

from supervisor.config.learning import MemoryConfig
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.gateway.model import Model
from supervisor.journal.records import Spent
from supervisor.loop.rig import Rig
from supervisor.loop.syncing import setup_of
from supervisor.memory.distilling import Distiller, uses_model
from supervisor.memory.keeper import Keeper
from supervisor.memory.learning import Learner
from supervisor.memory.recall import Recall, Recorded
from supervisor.memory.search import Searcher
from supervisor.memory.store import Store
from supervisor.sandboxes.programs import require_program
from supervisor.tasks.task import Split
from supervisor.text import digest
from supervisor.trials.kit import Aid
from supervisor.trials.stream import Stream


def with_aids(rig: Rig, stack: AsyncExitStack) -> Rig:
    workspace, config, aids = rig.workspace, rig.config, list[Aid]()
    if config.stream:
        setup, report = digest(setup_of(workspace, rig.tasks)), rig.report
        aids.append(Stream(workspace.state / "streams", setup, rig.pool, report.say, report.doing))
    if config.memory:
        learner = make_learner(rig, config.memory, list(rig.tasks.train))
        keeper = stack.enter_context(closing(Keeper(workspace, learner)))
        aids.append(make_recall(rig, config.memory, keeper.store_for))
        rig = replace(rig, memory=keeper)
    rig.runner.aids = aids
    return rig


def recorded_aids(workspace: Workspace) -> list[Aid]:
    streams: list[Aid] = [Stream(workspace.state / "streams")] * bool(workspace.config.stream)
    return [*streams, *[Recorded()] * bool(workspace.config.memory)]


def make_learner(rig: Rig, config: MemoryConfig, order: list[str]) -> Learner:
    _check_scope(rig, config)
    model = _writer(rig, config, "distil") if uses_model(config, rig.config.tasks.kind) else None
    return Learner(config, rig.journal, rig.runner, Distiller(model, config.probes), order)


def make_recall(rig: Rig, config: MemoryConfig, store: Callable[[Split], Store]) -> Recall:
    if not config.search:
        return Recall(config, store)
    if config.search_command:
        require_program("memory.search_command", config.search_command, rig.workspace)
    searcher = Searcher(
        rig.workspace,
        config,
        _writer(rig, config, "search"),
        lambda usage: rig.journal.append(Spent(role="task", usage=usage)),
    )
    assert searcher.documents  # a bad path is refused before any trial
    return Recall(config, store, searcher)


def _writer(rig: Rig, config: MemoryConfig, job: str) -> Model:
    """The task's own model unless another is named, so that a cheap model stays cheap."""
    if model := rig.make_model(config.model, "memory.model") if config.model else rig.runner.model:
        return model
    raise BadInput(f"supervisor.toml: memory needs a model to {job} with. Add [memory.model].")


def _check_scope(rig: Rig, config: MemoryConfig) -> None:
    if config.scope and any(config.scope not in t.public for t in rig.tasks.validation.values()):
        raise BadInput(
            f'supervisor.toml: memory.scope is "{config.scope}", which not every task shows the '
            "strategy. Fix the name, or add that column to tasks.public."
        )
