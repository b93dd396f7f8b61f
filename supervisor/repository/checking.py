"""Try a repository task with its gold patch and with no change."""

from supervisor.errors import SupervisorError
from supervisor.repository.stage import RepoStage, clue
from supervisor.repository.verdict import unmet
from supervisor.tasks.grading import Flaw
from supervisor.tasks.preflight import flaw_in
from supervisor.tasks.task import Task
from supervisor.text import one_line


async def repo_flaw(stage: RepoStage, repeats: int, task: Task) -> Flaw | None:
    assert task.instance
    idle, solved, said = set[float](), set[float](), ""
    try:
        async with stage.bench(task.instance) as bench:
            reference = await bench.reference()
            for _ in range(repeats):
                idle.add(float(not unmet(task.instance, await bench.test({}))))
                failed = unmet(task.instance, report := await bench.test(reference))
                solved.add(float(not failed))
                said = clue(report, failed) if failed else said
    except SupervisorError as error:
        return Flaw("broken", one_line(str(error), 400))
    flaw = flaw_in(("no change", idle), ("its gold patch", solved))
    return Flaw(flaw.kind, f"{flaw.why}: {said}") if flaw and said else flaw
