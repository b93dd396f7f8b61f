"""`tasks check`."""

from collections import Counter
from typing import Annotated

import typer

from supervisor.cli.common import Json, here, print_json, say, table
from supervisor.errors import CheckFailed
from supervisor.text import plural

ROWS = 40


def check(
    repeats: Annotated[
        int, typer.Option(min=1, help="Grades of each answer, for a grader of yours.")
    ] = 3,
    as_json: Json = False,
) -> None:
    """Grade each reference answer and an empty one. Name bad tasks, and leaks between splits."""
    from supervisor.cli.wiring import make_grader, until_stopped
    from supervisor.sandboxes.programs import require_program
    from supervisor.tasks.preflight import SPLITS, check_tasks
    from supervisor.tasks.task import TaskSets

    workspace = here()
    config, tasks = workspace.config, TaskSets.load(workspace)
    if config.tasks.grader:
        require_program("tasks.grader", config.tasks.grader, workspace)
    times = repeats if config.tasks.grader else 1  # the built-in graders draw no random numbers
    problems = until_stopped(check_tasks(tasks, make_grader(workspace), times, config.workers))
    every = [task for split in SPLITS for task in tasks.of(split).values()]
    bare = sum(task.expected is None for task in every)
    if as_json:
        print_json({"tasks": len(every), "without_reference": bare, "problems": problems})
    else:
        if problems:
            rows = [(p.kind, p.split, p.task, p.why) for p in problems[:ROWS]]
            say(table(("problem", "split", "task", "why"), rows))
            say(*[f"and {len(problems) - ROWS} more (--json)"] * (len(problems) > ROWS))
        unchecked = f" {bare} have no `expected` to try as a reference." * bool(bare)
        say(f"Checked {plural(len(every), 'task')}{', all sound' * (not problems)}.{unchecked}")
    if counts := Counter(problem.kind for problem in problems):
        listed = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        raise CheckFailed(f"Found: {listed}. Fix or remove those tasks.")
