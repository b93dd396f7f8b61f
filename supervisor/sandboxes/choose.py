"""Pick the sandbox that the settings and this machine allow."""

from supervisor.config.starter import starter_folder
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.sandboxes import bubblewrap
from supervisor.sandboxes.base import Sandbox
from supervisor.sandboxes.plain import NoSandbox, kill_marked
from supervisor.sandboxes.toolchain import discover
from supervisor.text import digest

OWNER = "SUPERVISOR_WORKSPACE"


def choose_sandbox(workspace: Workspace) -> tuple[Sandbox, str | None]:
    """The sandbox, and a warning if it isolates nothing."""
    config = workspace.config
    improver = config.improver
    problem = bubblewrap.problem() if config.sandbox != "none" else 'sandbox = "none"'
    if config.sandbox == "docker":
        raise BadInput('supervisor.toml: this version has no Docker sandbox. Set sandbox = "auto".')
    may_go_without = config.sandbox == "auto" and improver.kind == "search"
    if problem and config.sandbox != "none" and not may_go_without:
        raise BadInput(
            f"No sandbox: {problem}. Code that a model wrote could read the answers and your "
            'files. Fix that, or accept it with sandbox = "none" in supervisor.toml.'
        )
    commands = [config.harness.command, improver.command, config.strategy.check]
    programs = [command[0] for command in commands if command]
    programs += {"claude-code": ["claude", "node"], "codex": ["codex", "node"]}.get(
        improver.kind, []
    )
    hidden = [*workspace.private(), workspace.strategy, starter_folder() / "tasks"]
    # The user's own history may hold the task files too.
    hidden += [folder / ".git" for path in list(hidden) for folder in path.parents]
    hidden = [path for path in dict.fromkeys(hidden) if path.exists() or path.name != ".git"]
    toolchain = discover(programs, [workspace.root, *hidden], workspace.root)
    toolchain.variables[OWNER] = _owner(workspace)
    if problem is None:
        return bubblewrap.Bubblewrap(toolchain), None
    why = " `search` writes no code, so the run goes on." if may_go_without else ""
    return NoSandbox(toolchain), f"Running without a sandbox: {problem}.{why}"


def _owner(workspace: Workspace) -> str:
    return digest(str(workspace.state))[:32]


def end_leftovers(workspace: Workspace) -> None:
    """What a killed supervisor left: jobs without a sandbox, or a sandbox still being set up.
    Call it only with the workspace's lock."""
    kill_marked(OWNER, _owner(workspace))
