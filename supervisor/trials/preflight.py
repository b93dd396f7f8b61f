"""What is done once, before a command's first trial, and on no trial's clock."""

import asyncio
from collections.abc import Awaitable, Callable

from supervisor.journal.records import Trial
from supervisor.tasks.kind import task_kind
from supervisor.trials.runner import TrialRunner, TrialSpec

RunTrial = Callable[[TrialSpec], Awaitable[Trial]]


def after_preflight(runner: TrialRunner, run_trial: RunTrial) -> RunTrial:
    """`run_trial`, once the task kind has checked the tasks and the examples are written."""
    lock, ready = asyncio.Lock(), False

    async def run(spec: TrialSpec) -> Trial:
        nonlocal ready
        async with lock:
            if not ready:
                await _prepare(runner)
                ready = True
        return await run_trial(spec)

    return run


async def _prepare(runner: TrialRunner) -> None:
    config = runner.workspace.config
    check = getattr(task_kind(config.tasks), "preflight", None)
    if check and not config.ray:  # a cluster's nodes each have their own Docker and network
        await check(runner.workspace, runner.tasks)
    runner.write_examples()
