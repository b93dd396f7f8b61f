"""Pick the sandbox that the settings and this machine allow."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.config.schema import Config
from supervisor.config.starter import SAMPLE_HISTORY, TERMINAL_TASKS, starter_folder
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, SupervisorError
from supervisor.repository.clones import answer_folders, python_of, without_answers
from supervisor.sandboxes import bubblewrap
from supervisor.sandboxes.base import Sandbox
from supervisor.sandboxes.plain import NoSandbox, kill_marked
from supervisor.sandboxes.toolchain import Toolchain, discover
from supervisor.text import digest

if TYPE_CHECKING:
    from supervisor.sandboxes.docker.engine import Engine

OWNER = "SUPERVISOR_WORKSPACE"
OWNER_LABEL = "strategy-supervisor.workspace"


def choose_sandbox(workspace: Workspace) -> tuple[Sandbox, str | None]:
    """The sandbox, and a warning if it does less than the settings suggest."""
    config = workspace.config
    if config.sandbox == "none":
        return NoSandbox(_toolchain(workspace)), 'Running without a sandbox: sandbox = "none".'
    if config.sandbox == "docker":
        return _docker(workspace, _engine(workspace))
    if (problem := bubblewrap.problem()) is None:
        own = in_own_images(config)  # those trials take the table's limits
        unused = config.sandbox == "auto" and config.docker.model_fields_set and not own
        warning = 'Bubblewrap ignores the [docker] table. To use that, set sandbox = "docker".'
        return bubblewrap.Bubblewrap(_toolchain(workspace)), warning if unused else None
    if config.sandbox == "auto":
        try:
            engine = _engine(workspace)
        except SupervisorError as error:
            problem += f". {str(error).removesuffix('.')}"
        else:
            return _docker(workspace, engine)
    return _without(workspace, problem)


def tries_docker(config: Config) -> bool:
    return config.sandbox == "docker" or (config.sandbox == "auto" and bool(bubblewrap.problem()))


def in_own_images(config: Config) -> bool:
    """Whether each task brings the image that its trials run in."""
    kind = config.tasks.kind
    return kind == "terminal" or (kind == "repo" and not config.tasks.repo.path)


def end_leftovers(workspace: Workspace) -> None:
    """What a killed supervisor left: jobs without a sandbox, or a sandbox still being set up.
    Call it only with the workspace's lock."""
    kill_marked(OWNER, _owner(workspace))
    if tries_docker(workspace.config) or in_own_images(workspace.config):
        with suppress(SupervisorError):  # a job that needs the engine will say what is wrong
            _engine(workspace).remove_labelled(owner_labels(workspace))


def owner_labels(workspace: Workspace) -> dict[str, str]:
    """For every container that this workspace starts."""
    return {OWNER_LABEL: _owner(workspace)}


def _owner(workspace: Workspace) -> str:
    return digest(str(workspace.state))[:32]


def _engine(workspace: Workspace) -> "Engine":
    from supervisor.sandboxes.docker.configured import usable_engine

    return usable_engine(workspace)


def _docker(workspace: Workspace, engine: "Engine") -> tuple[Sandbox, str | None]:
    from supervisor.sandboxes.docker.configured import docker_sandbox

    return docker_sandbox(workspace, engine, _toolchain(workspace), owner_labels(workspace))


def _without(workspace: Workspace, problem: str) -> tuple[Sandbox, str]:
    config = workspace.config
    if config.sandbox != "auto" or config.improver.kind != "search":
        raise BadInput(
            f"No sandbox: {problem}. Code that a model wrote could read the answers and your "
            'files. Fix that, or accept it with sandbox = "none" in supervisor.toml.'
        )
    warning = f"Running without a sandbox: {problem}. `search` writes no code, so the run goes on."
    return NoSandbox(_toolchain(workspace)), warning


def hidden_paths(workspace: Workspace) -> list[Path]:
    shipped = [starter_folder() / name for name in ("tasks", TERMINAL_TASKS, SAMPLE_HISTORY)]
    hidden = [*workspace.private(), workspace.strategy, *shipped, *answer_folders(workspace)]
    # The user's own history may hold the task files too.
    hidden += [folder / ".git" for path in list(hidden) for folder in path.parents]
    return [path for path in dict.fromkeys(hidden) if path.exists() or path.name != ".git"]


def _toolchain(workspace: Workspace) -> Toolchain:
    config = workspace.config
    commands = [config.harness.command, config.improver.command, config.strategy.check]
    programs = [command[0] for command in commands if command]
    programs += {"claude-code": ["claude", "node"], "codex": ["codex", "node"]}.get(
        config.improver.kind, []
    )
    programs += filter(None, [python_of(workspace), *(config.tasks.repo.command or [])[:1]])
    hidden = hidden_paths(workspace)
    toolchain = discover(programs, [workspace.root, *hidden], workspace.root)
    toolchain.variables[OWNER] = _owner(workspace)
    return without_answers(toolchain, workspace)
