"""Each test-set evaluation, as aggregates only."""

from dataclasses import dataclass

from supervisor.intervals import Estimate
from supervisor.journal.state import State
from supervisor.reports.html.formatting import per_solved
from supervisor.reports.html.history import History, TestEvaluation
from supervisor.reports.html.redact import Redactor
from supervisor.reports.sealed_result import ArmResult, paired_result

# No sealed score depends on these. A commit names its own adapter.
IRRELEVANT = {"validation tasks", "gate's rule or scope", "adapter"}


@dataclass(frozen=True)
class Arm:
    """One strategy's score and cost in a test-set evaluation."""

    commit: str
    score: Estimate
    cost: str  # per solved task


@dataclass(frozen=True)
class SealedResult:
    """One test-set evaluation: the first strategy against the champion of that time."""

    number: int
    at: float
    iteration: int
    model: str | None
    own_model: bool
    current: bool  # of the current champion, under the settings in force
    tasks: int
    first: Arm
    champion: Arm
    gain: Estimate
    fixed: int
    broke: int


def sealed_results(history: History, model: str | None, redactor: Redactor) -> list[SealedResult]:
    """The result of every test-set evaluation, oldest first."""
    state, results = history.state, []
    for number, evaluation in enumerate(history.looks, 1):
        if not (result := paired_result(evaluation.arms[0], evaluation.arms[-1])):
            continue
        own_model = evaluation.record.model == model
        results.append(
            SealedResult(
                number=number,
                at=evaluation.at,
                iteration=evaluation.iteration,
                model=evaluation.record.model and redactor.line(evaluation.record.model),
                own_model=own_model,
                current=own_model and _is_current(state, evaluation),
                tasks=result.tasks,
                first=_arm(result.before),
                champion=_arm(result.after),
                gain=result.gain,
                fixed=result.fixed,
                broke=result.broke,
            )
        )
    return results


def _is_current(state: State, evaluation: TestEvaluation) -> bool:
    """A result belongs to a commit and its settings, whatever baselines have come between."""
    then = evaluation.record.setup or state.setups.get(evaluation.epoch, {})
    names = (then.keys() | state.setup.keys()) - IRRELEVANT
    same = all(then.get(name) == state.setup.get(name) for name in names)
    return same and evaluation.record.commits[-1] == state.champion


def _arm(arm: ArmResult) -> Arm:
    return Arm(arm.commit, arm.score, per_solved(arm.usage.tokens, arm.usage.dollars, arm.solved))
