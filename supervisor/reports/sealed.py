"""The first strategy against the champion on the sealed tasks. No decision ever reads this."""

import random
from dataclasses import asdict
from typing import Any

from supervisor.errors import BadInput
from supervisor.evidence.archive import task_means
from supervisor.gateway.usage import Usage
from supervisor.journal.records import Looked, Trial
from supervisor.loop.rig import Rig
from supervisor.loop.syncing import setup_of
from supervisor.reports.intervals import gain_interval, score_interval
from supervisor.reports.status import validation_shown
from supervisor.study.apart import studies_on_sealed_tasks
from supervisor.text import digest
from supervisor.trials.runner import Plan


async def look(
    rig: Rig, limit: int | None, repeats: int, challenger: bool = False
) -> dict[str, Any]:
    state, model = rig.state, rig.config.model.name if rig.config.model else None
    if not rig.tasks.test:
        raise BadInput('supervisor.toml: there are no sealed tasks. Set tasks.test = "FILE".')
    order = sorted(rig.tasks.test)
    random.Random(f"test {rig.config.seed}").shuffle(order)
    # Recorded trials are reused while nothing that they depend on has changed.
    setup = digest([setup_of(rig.workspace, rig.tasks), [rig.tasks.test[n].row for n in order]])
    setup = digest([setup, rig.memory.version]) if rig.memory else setup
    chosen, arms = order[:limit], {}
    commits = {"first": state.first, "champion": state.champion}
    commits |= {"challenger": state.challenger} if challenger else {}
    for arm, commit in commits.items():
        batch = f"test/{setup[:12]}-{commit[:12]}"
        plans = [
            Plan(batch, repeat * len(order) + at, "test", commit, "test", task)
            for repeat in range(repeats)
            for at, task in enumerate(chosen)
        ]
        arms[arm] = await rig.run_trials(f"sealed tasks, {arm}", plans)
    also = commits.get("challenger")
    rig.journal.append(Looked(commits=[state.first, state.champion], model=model, challenger=also))
    before, after, *unproven = (_means(trials) for trials in arms.values())
    return {
        "tasks": len(chosen),
        "repeats": repeats,
        "model": model,
        **{arm: _arm(trials) for arm, trials in arms.items()},
        "gain": gain_interval(before, after),
        **({"lead": gain_interval(after, unproven[0])} if unproven else {}),
        "fixed": sum(new > old for old, new in zip(before, after, strict=True)),
        "broke": sum(new < old for old, new in zip(before, after, strict=True)),
        "looks": len(state.looks),
        "studies": studies_on_sealed_tasks(rig.workspace),
        "validation_shown": validation_shown(rig.workspace, state),
    }


def _means(trials: list[Trial]) -> list[float]:
    return [mean for _, mean in sorted(task_means(trials).items())]


def _arm(trials: list[Trial]) -> dict[str, Any]:
    usage, solved = sum((t.usage for t in trials), Usage()), sum(t.score for t in trials)
    priced = solved and usage.dollars is not None
    return {
        "commit": trials[0].commit,
        "score": score_interval(_means(trials)),
        "usage": asdict(usage),
        "tokens_per_solved": usage.tokens / solved if solved else None,
        "dollars_per_solved": (usage.dollars or 0.0) / solved if priced else None,
    }
