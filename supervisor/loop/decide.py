"""What to do next. A pure function of the state, so resuming is the same as carrying on."""

from dataclasses import dataclass
from enum import Enum, auto

from supervisor.journal.state import State
from supervisor.text import plural


class Step(Enum):
    ADOPT_EDIT = auto()  # merge the user's own edit into the champion
    BASELINE = auto()  # measure the champion on validation tasks
    STUDY_CHAMPION = auto()  # run it on training tasks, for the improver to read
    PROPOSE = auto()  # worktree, improver, checks, commit
    REHEAR = auto()  # or else, a change that was built on a reverted one
    JUDGE = auto()  # the gate
    STUDY_CANDIDATE = auto()
    REFLECT = auto()
    WRITE_LESSONS = auto()
    AWAIT_APPROVAL = auto()


@dataclass(frozen=True)
class Stop:
    reason: str


def decide(state: State) -> Step | Stop:
    assert state.run
    run, step = state.run, unfinished(state)
    if step in (Step.WRITE_LESSONS, Step.ADOPT_EDIT):  # these cost nothing
        return step
    if step in (None, Step.REHEAR) and state.iterations - run.first >= run.iterations:
        return Stop(f"{plural(run.iterations, 'iteration')} done")
    if step is None and state.awaiting:
        return Step.AWAIT_APPROVAL
    if step is None and (plateau := _plateau(state)):
        return plateau
    if reason := limit_reached(state):
        return Stop(reason)
    return step or Step.PROPOSE


def unfinished(state: State) -> Step | None:
    """What must be done before anything new is proposed."""
    candidate = state.pending
    if candidate and candidate.draft is not None:
        return Step.WRITE_LESSONS
    if state.edit and not candidate and not state.awaiting:
        return Step.ADOPT_EDIT
    if state.baseline_batch not in state.sampled:
        return Step.BASELINE
    if state.training_batch(state.champion) not in state.sampled:
        return Step.STUDY_CHAMPION
    if candidate is None:
        return Step.REHEAR if state.rehearings and not state.awaiting else None
    if candidate.outcome == "pending":
        return Step.JUDGE
    unstudied = candidate.training_batch not in state.sampled
    if candidate.verdict and candidate.epoch == state.epoch and unstudied:
        return Step.STUDY_CANDIDATE
    return Step.REFLECT


def _plateau(state: State) -> Stop | None:
    assert state.run
    length, done = state.run.limits.plateau, state.candidates[state.run.first :]
    if length and len(done) >= length and all(c.outcome != "promoted" for c in done[-length:]):
        return Stop(f"a plateau: no promotion in the last {plural(length, 'iteration')}")
    return None


def limit_reached(state: State, under_way: int = 0) -> str | None:
    """Dollars count over the workspace's life; trials and minutes over one run."""
    if not state.run or not state.in_run:
        return None
    run, limits = state.run, state.run.limits
    if limits.dollars and (state.usage.dollars or 0.0) >= limits.dollars:
        return f"the limit of ${limits.dollars:g} (limits.dollars) is spent"
    if limits.trials and run.trials + under_way >= limits.trials:
        return f"the limit of {plural(limits.trials, 'trial')} is reached"
    if limits.minutes and run.seconds >= 60 * limits.minutes:
        return f"the limit of {limits.minutes:g} minutes is reached"
    return None
