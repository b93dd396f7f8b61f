"""The part of the wiring that chooses where trials run and how they are graded."""

from contextlib import AsyncExitStack, aclosing

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.sandboxes.base import Sandbox
from supervisor.sandboxes.choose import choose_sandbox
from supervisor.sandboxes.programs import require_program
from supervisor.tasks.grading import CommandGrader, Grader, MatchGrader
from supervisor.tasks.numbers import NumberGrader
from supervisor.tasks.sql import SqlGrader
from supervisor.trials.stage import AnswerStage, Stage


async def open_stage(workspace: Workspace, sandbox: Sandbox, stack: AsyncExitStack) -> Stage:
    if not workspace.config.ray:
        return make_stage(workspace, sandbox)
    from supervisor.cluster.connection import connected

    _require_sandbox(sandbox)
    if workspace.config.tasks.kind != "terminal":  # for its checks; terminal tasks need no engine
        make_stage(workspace, sandbox)
    await stack.enter_async_context(connected(workspace.config.ray))
    from supervisor.cluster.nodes import Nodes
    from supervisor.cluster.stage import ClusterStage, for_nodes

    nodes = await stack.enter_async_context(aclosing(Nodes(for_nodes(workspace), node_stage)))
    return ClusterStage(workspace, nodes, lambda: make_stage(workspace, sandbox))


def node_stage(workspace: Workspace) -> Stage:
    """Made on each node of a cluster. Its grader of answers is never asked."""
    _require_sandbox(sandbox := choose_sandbox(workspace)[0])
    harness = workspace.config.harness  # a node without its program would score every trial 0
    program = harness.command[0]
    if not harness.preset and ("/" not in program or program.startswith("/")):
        require_program("harness.command", harness.command, workspace)
    return make_stage(workspace, sandbox)


def _require_sandbox(sandbox: Sandbox) -> None:
    if sandbox.name == "none":
        raise BadInput(
            "`ray` needs a sandbox, or a trial could command the cluster. Install bubblewrap or "
            'Docker, and set sandbox = "auto".'
        )


def make_stage(workspace: Workspace, sandbox: Sandbox) -> Stage:
    if workspace.config.tasks.kind == "repo":
        from supervisor.repository.stage import RepoStage

        return RepoStage(workspace, sandbox)
    if workspace.config.tasks.kind != "terminal":
        return AnswerStage(sandbox, make_grader(workspace))
    from supervisor.terminal.stage import TerminalStage

    return TerminalStage(workspace)


def make_grader(workspace: Workspace) -> Grader:
    tasks = workspace.config.tasks
    if tasks.grader:
        return CommandGrader(tasks.grader, workspace.root, tasks.grader_timeout_seconds)
    if tasks.databases:
        return SqlGrader(workspace.path(tasks.databases), tasks.sql_rule, tasks.query_seconds)
    return NumberGrader() if tasks.kind == "number" else MatchGrader(tasks.ignore_case)
