"""What the scores of repository tasks depend on, besides their rows."""

from supervisor.config.workspace import Workspace
from supervisor.repository.runners import pro_scripts
from supervisor.tasks.task import TaskSets


def grading_setup(workspace: Workspace, tasks: TaskSets) -> list[object]:
    """Not where the clone is, since a commit's hash fixes its files."""
    config = workspace.config.tasks
    settings = config.repo.model_dump(exclude={"path", "scripts"}, exclude_defaults=True)
    parts: list[object] = [sorted(config.test_hooks), settings, bool(config.repo.path)]
    for task in (*tasks.train.values(), *tasks.validation.values()):
        if task.instance and task.instance.runner(config.repo) == "pro":
            scripts = pro_scripts(workspace.path(config.repo.scripts or ""), task.instance)
            parts += [path.read_text(errors="replace") for path in scripts]
    return parts
