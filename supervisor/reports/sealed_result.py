"""Two strategies compared on the sealed tasks, for `supervisor test` and the HTML report alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from supervisor.config.workspace import Workspace
from supervisor.gateway.usage import Usage
from supervisor.intervals import Estimate, gain_interval, score_interval
from supervisor.journal.records import Trial
from supervisor.journal.store import read_state
from supervisor.loop.evidence.archive import task_means


@dataclass(frozen=True)
class ArmResult:
    """One strategy's score and cost on the tasks that both ran."""

    commit: str
    score: Estimate
    usage: Usage
    solved: float


@dataclass(frozen=True)
class PairedResult:
    """The gain from one strategy to another, and how many tasks rose and fell."""

    tasks: int
    before: ArmResult
    after: ArmResult
    gain: Estimate
    fixed: int
    broke: int


def paired_result(before: list[Trial], after: list[Trial]) -> PairedResult | None:
    """Compare two strategies' trials on their common tasks. None if there are none."""
    means = task_means(before), task_means(after)
    if not (tasks := sorted(means[0].keys() & means[1].keys())):
        return None
    old, new = ([each[task] for task in tasks] for each in means)
    return PairedResult(
        tasks=len(tasks),
        before=_arm(before, set(tasks), old),
        after=_arm(after, set(tasks), new),
        gain=gain_interval(old, new),
        fixed=sum(b > a for a, b in zip(old, new, strict=True)),
        broke=sum(b < a for a, b in zip(old, new, strict=True)),
    )


def studies_on_sealed_tasks(workspace: Workspace) -> list[str]:
    """The names of the studies that use the sealed tasks. Each is a test-set evaluation too."""
    journals = sorted((workspace.state / "studies").glob("*/journal.sqlite"))
    plans = {path.parent.name: read_state(path).noted.get("plan", {}) for path in journals}
    return [name for name, plan in plans.items() if plan.get("split") == "test"]


def _arm(trials: list[Trial], tasks: set[tuple[str, str]], means: Sequence[float]) -> ArmResult:
    paired = [trial for trial in trials if (trial.split, trial.task) in tasks]
    usage, solved = sum((t.usage for t in paired), Usage()), sum(t.score for t in paired)
    return ArmResult(trials[0].commit, score_interval(means), usage, solved)
