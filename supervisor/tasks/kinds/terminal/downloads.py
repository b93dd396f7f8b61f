"""Refuse tasks whose tests cannot download their tools, since every trial would score a valid 0."""

import re
from collections.abc import Iterable
from contextlib import suppress

from supervisor.errors import BadInput, Outage
from supervisor.tasks.kinds.terminal.environment import TerminalEnvironment
from supervisor.tasks.task import Task
from supervisor.text import one_line

FAILED = re.compile(
    r".*(?:(?:failure|error) resolving|could(?: not|n't) resolve|unable to resolve|bad address"
    r"|name resolution|service not known|network is unreachable|failed to (?:fetch|download)"
    r"|EAI_AGAIN|\b(?:curl|wget|uvx?|pytest|pip3?): (?:command )?not found).*",
    re.IGNORECASE,
)


async def require_downloads(
    environment: TerminalEnvironment, tasks: Iterable[Task], network: bool, seconds: float
) -> None:
    """Run such tests with no agent. With the network on, one task that works speaks for all."""
    online = False
    for task in tasks:
        assert task.folder
        connected = network and task.folder.manifest.wants_network
        if not (command := task.folder.download_in_tests()) or (connected and online):
            continue
        if said := await _failure(environment, task, seconds):
            raise BadInput(
                f"The tests of task {task.id} download their tools (`{one_line(command, 80)}`), "
                f"which fails ({said}), so every trial would score 0. {_fix(task, network)}, or "
                "install the tools in the task's image."
            )
        online |= connected


async def _failure(environment: TerminalEnvironment, task: Task, seconds: float) -> str | None:
    assert task.folder
    with suppress(Outage):  # its own trial will say so
        async with environment.container(task) as episode:
            failed = FAILED.search((await episode.test()).feedback)
        if failed and task.folder.has_solution:  # the image may have the tools already
            async with environment.container(task) as episode:
                if (await episode.judge(await episode.solve(seconds)))[1].score:
                    return None
        return one_line(failed[0], 120) if failed else None
    return None


def _fix(task: Task, network: bool) -> str:
    assert task.folder
    if not task.folder.manifest.wants_network:
        return "Allow the network in its task.toml"
    if not network:
        return "Set network = true under [tasks], which gives the agent the network too"
    return "Check that Docker's containers can reach the internet"
