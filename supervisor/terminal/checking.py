"""Try a terminal task with its reference solution and with an agent that does nothing."""

from supervisor.errors import SupervisorError
from supervisor.tasks.grading import Flaw
from supervisor.tasks.preflight import flaw_in
from supervisor.tasks.task import Task
from supervisor.terminal.stage import TerminalStage
from supervisor.text import one_line


async def terminal_flaw(
    stage: TerminalStage, repeats: int, seconds: float, task: Task
) -> Flaw | None:
    """`seconds` is for a solution whose task sets no limit."""
    assert task.folder
    idle, solved, said = set[float](), set[float](), ""
    try:
        for _ in range(repeats):
            async with stage.container(task) as scene:
                idle.add((await scene.test()).score)
            if task.folder.has_solution:
                score, said = await _solve(stage, task, seconds)
                solved.add(score)
    except SupervisorError as error:
        return Flaw("broken", one_line(str(error), 400))
    flaw = flaw_in(("an idle agent", idle), ("its reference solution", solved))
    if flaw and flaw.kind == "broken" and said:
        return Flaw(flaw.kind, f"{flaw.why}: {said}")
    return flaw


async def _solve(stage: TerminalStage, task: Task, seconds: float) -> tuple[float, str]:
    """Its score, and the likeliest clue to a low one."""
    async with stage.container(task) as scene:
        done = await scene.solve(seconds)
        _, grade = await scene.judge(done)
    clue = "it ran out of time" if done.timed_out else done.stderr if done.code else grade.feedback
    return grade.score, one_line(clue[-200:])
