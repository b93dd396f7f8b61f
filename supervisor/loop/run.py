"""Decide, perform, repeat."""

from collections.abc import Awaitable, Callable

from improver.base import Exhausted
from supervisor.config.schema import Limits
from supervisor.errors import LimitReached
from supervisor.journal.records import RunEnded, RunPaused, RunStarted
from supervisor.loop import judging, measuring, proposing, reflecting, rehearing, reviewing, syncing
from supervisor.loop.decide import Step, Stop, decide, unfinished
from supervisor.loop.rig import Rig

EFFECTS: dict[Step, Callable[[Rig], Awaitable[None]]] = {
    Step.ADOPT_EDIT: syncing.adopt_edit,
    Step.BASELINE: measuring.baseline,
    Step.STUDY_CHAMPION: measuring.study_champion,
    Step.PROPOSE: proposing.propose,
    Step.REHEAR: rehearing.rehear_next,
    Step.JUDGE: judging.judge,
    Step.STUDY_CANDIDATE: measuring.study_candidate,
    Step.REFLECT: reflecting.reflect,
    Step.WRITE_LESSONS: reflecting.write_lessons,
    Step.AWAIT_APPROVAL: reviewing.await_approval,
}


async def run(rig: Rig, iterations: int, limits: Limits) -> str:
    """Runs so many more iterations, or finishes an interrupted run of so many. Says why it ends."""
    last = rig.state.run
    resumed = bool(last and last.reason is None and last.iterations == iterations)
    if last and resumed:
        rig.report.say(f"Resuming: {rig.state.iterations - last.first} of {iterations} done.")
    rig.journal.append(RunStarted(iterations=iterations, limits=limits, resumed=resumed))
    try:
        reason = await _loop(rig)
    except reviewing.Unanswered as pause:  # the run stays open, so the same command carries on
        rig.journal.append(RunPaused())
        return str(pause)
    rig.journal.append(RunEnded(reason=reason))
    return reason


async def measure(rig: Rig) -> None:
    """Just the baseline and the champion's traces, leaving an interrupted run as it is."""
    if unfinished(rig.state) is Step.ADOPT_EDIT:
        await syncing.adopt_edit(rig)
    if rig.state.baseline_batch not in rig.state.sampled:
        await measuring.baseline(rig)
    if rig.state.training_batch(rig.state.champion) not in rig.state.sampled:
        await measuring.study_champion(rig)


async def settle(rig: Rig) -> None:
    """Finishes what is begun or owed, and proposes nothing."""
    while step := unfinished(rig.state):
        await _perform(rig, step)


async def _loop(rig: Rig) -> str:
    try:
        await reviewing.consult_reviewer(rig)
        while not isinstance(step := decide(rig.state), Stop):
            await _perform(rig, step)
    except (LimitReached, Exhausted) as end:
        return str(end)
    return step.reason


async def _perform(rig: Rig, step: Step) -> None:
    await EFFECTS[step](rig)
    syncing.point_refs(rig.repo, rig.state)
    if step is Step.WRITE_LESSONS:
        await reviewing.consult_reviewer(rig)
