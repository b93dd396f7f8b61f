"""Find the tasks that could only mislead: broken, trivial, flaky, duplicated or leaked."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from supervisor.errors import Outage, SupervisorError
from supervisor.tasks.grading import Flaw, Grader
from supervisor.tasks.task import Split, Task, TaskSets, fold
from supervisor.text import one_line

SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True)
class Problem:
    kind: str
    split: Split
    task: str
    why: str


async def check_tasks(tasks: TaskSets, grader: Grader, repeats: int, workers: int) -> list[Problem]:
    every = [(split, task) for split in SPLITS for task in tasks.of(split).values()]
    waiting, flaws = enumerate(every), dict[int, Problem]()

    async def work() -> None:
        for at, (split, task) in waiting:
            if flaw := await _flaw(task, grader, repeats):
                flaws[at] = Problem(flaw.kind, split, task.id, flaw.why)

    await asyncio.gather(*(work() for _ in range(workers)))
    return [*(flaws[at] for at in sorted(flaws)), *_duplicates(tasks), *_leaks(tasks)]


async def _flaw(task: Task, grader: Grader, repeats: int) -> Flaw | None:
    """A task with no `expected` has no reference answer, so only the empty one is tried."""
    scores = {}
    try:
        if flaw := grader.flaw(task):
            return flaw
        if task.expected is not None:
            scores["its reference answer"] = await _scores(task, task.expected, grader, repeats)
    except SupervisorError as error:
        return Flaw("broken", one_line(str(error), 300))
    with suppress(Outage):  # a real trial's empty answer never reaches the grader
        scores["an empty answer"] = await _scores(task, "", grader, repeats)
    for name, seen in scores.items():
        if len(seen) > 1:
            return Flaw("flaky", f"{name} scores from {min(seen):g} to {max(seen):g}")
    if (reference := min(scores.get("its reference answer", {1.0}))) < 1:
        return Flaw("broken", f"its reference answer scores {reference:g}")
    if (empty := min(scores.get("an empty answer", {0.0}))) >= 0.5:
        return Flaw("trivial", f"an empty answer scores {empty:g}")
    return None


async def _scores(task: Task, answer: str, grader: Grader, repeats: int) -> set[float]:
    return {(await grader.grade(task, answer)).score for _ in range(repeats)}


def _duplicates(tasks: TaskSets) -> Iterator[Problem]:
    for split in SPLITS:
        firsts: dict[str, Task] = {}
        for task in tasks.of(split).values():
            if (first := firsts.setdefault(task.key, task)) is not task:
                differs = fold(first.expected or "") != fold(task.expected or "")
                why = f"it repeats {first.id}{', with another answer' * differs}"
                yield Problem("duplicate", split, task.id, why)


def _leaks(tasks: TaskSets) -> Iterator[Problem]:
    earlier: dict[str, str] = {}
    for split in SPLITS:
        own = tasks.of(split).values()
        for task in own:
            if other := earlier.get(task.key):
                yield Problem("leak", split, task.id, f"it is also {other}")
            elif other := earlier.get(task.family):
                yield Problem("leak", split, task.id, f"it has the gold query of {other}")
        earlier = {k: f"{split} task {t.id}" for t in own for k in (t.key, t.family)} | earlier
