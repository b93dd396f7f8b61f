"""`tasks check`."""

import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import Json, here, print_json, say, table
from supervisor.cli.mining import from_repo
from supervisor.errors import CheckFailed
from supervisor.text import plural

if TYPE_CHECKING:
    from supervisor.config.workspace import Workspace
    from supervisor.tasks.preflight import Examine

ROWS = 40


def check(
    repeats: Annotated[
        int, typer.Option(min=1, help="Tries of each, for your grader or a task's tests.")
    ] = 3,
    as_json: Json = False,
) -> None:
    """Grade each reference answer and an empty one. Name bad tasks, and leaks between splits."""
    from supervisor.cli.wiring import aside, until_stopped
    from supervisor.tasks.preflight import SPLITS, check_tasks
    from supervisor.tasks.task import TaskSets

    workspace = here()
    config, tasks = workspace.config, TaskSets.load(workspace)
    if warning := tasks.network_warning(config.tasks):
        print(warning, file=sys.stderr)
    with aside(workspace) as own:  # or a run that starts meanwhile would remove its containers
        problems = until_stopped(check_tasks(tasks, _examiner(own, repeats), config.workers))
    every = [task for split in SPLITS for task in tasks.of(split).values()]
    unpatched = [task for task in every if not task.instance]
    bare = sum(not t.folder.has_solution if t.folder else t.expected is None for t in unpatched)
    reference = "solution/solve.sh" if config.tasks.kind == "terminal" else "`expected`"
    if as_json:
        print_json({"tasks": len(every), "without_reference": bare, "problems": problems})
    else:
        if problems:
            rows = [(p.kind, p.split, p.task, p.why) for p in problems[:ROWS]]
            say(table(("problem", "split", "task", "why"), rows))
            say(*[f"and {len(problems) - ROWS} more (--json)"] * (len(problems) > ROWS))
        unchecked = f" {bare} have no {reference} to try as a reference." * bool(bare)
        say(f"Checked {plural(len(every), 'task')}{', all sound' * (not problems)}.{unchecked}")
    if counts := Counter(problem.kind for problem in problems):
        listed = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        raise CheckFailed(f"Found: {listed}. Fix or remove those tasks.")


def _examiner(workspace: "Workspace", repeats: int) -> "Examine":
    from supervisor.cli.wiring import make_grader
    from supervisor.sandboxes.programs import require_program
    from supervisor.tasks.preflight import answer_flaw

    config = workspace.config
    if config.tasks.kind == "terminal":
        from supervisor.terminal.checking import terminal_flaw
        from supervisor.terminal.stage import TerminalStage

        stage, seconds = TerminalStage(workspace), config.harness.timeout_seconds
        return partial(terminal_flaw, stage, repeats, seconds)
    if config.tasks.kind == "repo":
        from supervisor.repository.checking import repo_flaw
        from supervisor.repository.stage import RepoStage
        from supervisor.sandboxes.choose import choose_sandbox

        return partial(repo_flaw, RepoStage(workspace, choose_sandbox(workspace)[0]), repeats)
    if config.tasks.grader:
        require_program("tasks.grader", config.tasks.grader, workspace)
    times = repeats if config.tasks.grader else 1  # the built-in graders draw no random numbers
    return partial(answer_flaw, make_grader(workspace), times)


COMMANDS: tuple[Callable[..., None], ...] = (check, from_repo)
