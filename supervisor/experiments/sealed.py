"""The first strategy against the champion on the sealed tasks. No decision ever reads this."""

import random
from dataclasses import asdict
from typing import Any

from supervisor.errors import BadInput
from supervisor.journal.records import Looked
from supervisor.loop.context import RunContext
from supervisor.loop.sync import setup_of
from supervisor.reports.sealed_result import ArmResult, paired_result, studies_on_sealed_tasks
from supervisor.reports.status import validation_shown
from supervisor.text import digest
from supervisor.trials.runner import TrialSpec


async def evaluate_sealed(
    ctx: RunContext, limit: int | None, repeats: int, challenger: bool = False
) -> dict[str, Any]:
    """Run and record a test-set evaluation of the first strategy and the champion.

    With `challenger`, the challenger is evaluated too.
    """
    state, model = ctx.state, ctx.config.model.name if ctx.config.model else None
    if not ctx.tasks.test:
        raise BadInput('supervisor.toml: there are no sealed tasks. Set tasks.test = "FILE".')
    order = sorted(ctx.tasks.test)
    random.Random(f"test {ctx.config.seed}").shuffle(order)
    # Recorded trials are reused while nothing that they depend on has changed.
    parts = setup_of(ctx.workspace, ctx.tasks)
    setup = digest([parts, [ctx.tasks.test[n].row for n in order]])
    setup = digest([setup, ctx.memory.version]) if ctx.memory else setup
    chosen, arms = order[:limit], {}
    commits = {"first": state.first, "champion": state.champion}
    commits |= {"challenger": state.challenger} if challenger else {}
    for arm, commit in commits.items():
        batch = f"test/{setup[:12]}-{commit[:12]}"
        specs = [
            TrialSpec(batch, repeat * len(order) + at, "test", commit, "test", task)
            for repeat in range(repeats)
            for at, task in enumerate(chosen)
        ]
        arms[arm] = await ctx.run_trials(f"sealed tasks, {arm}", specs)
    also = commits.get("challenger")
    ctx.journal.append(
        Looked(
            commits=[state.first, state.champion],
            model=model,
            challenger=also,
            setup=parts,
            batches=[arms[arm][0].batch for arm in ("first", "champion")],
            indices=[trial.index for trial in arms["first"]],
        )
    )
    result = paired_result(arms["first"], arms["champion"])
    lead = paired_result(arms["champion"], arms.get("challenger", []))
    assert result
    return {
        "tasks": len(chosen),
        "repeats": repeats,
        "model": model,
        "first": _arm(result.before),
        "champion": _arm(result.after),
        **({"challenger": _arm(lead.after), "lead": lead.gain} if lead else {}),
        "gain": result.gain,
        "fixed": result.fixed,
        "broke": result.broke,
        "looks": len(state.looks),
        "studies": studies_on_sealed_tasks(ctx.workspace),
        "validation_shown": validation_shown(ctx.workspace, state),
    }


def _arm(arm: ArmResult) -> dict[str, Any]:
    usage, solved = arm.usage, arm.solved
    return {
        "commit": arm.commit,
        "score": arm.score,
        "usage": asdict(usage),
        "tokens_per_solved": usage.tokens / solved if solved else None,
        "dollars_per_solved": usage.dollars / solved
        if solved and usage.dollars is not None
        else None,
    }
