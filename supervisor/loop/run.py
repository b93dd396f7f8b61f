"""Decide, perform, repeat."""

from collections.abc import Awaitable, Callable

from improver.base import Exhausted
from supervisor.config.schema import Limits
from supervisor.errors import LimitReached
from supervisor.journal.records import RunEnded, RunStarted
from supervisor.loop import judging, measuring, proposing, reflecting, syncing
from supervisor.loop.decide import Step, Stop, decide
from supervisor.loop.rig import Rig

EFFECTS: dict[Step, Callable[[Rig], Awaitable[None]]] = {
    Step.ADOPT_EDIT: syncing.adopt_edit,
    Step.BASELINE: measuring.baseline,
    Step.STUDY_CHAMPION: measuring.study_champion,
    Step.PROPOSE: proposing.propose,
    Step.JUDGE: judging.judge,
    Step.STUDY_CANDIDATE: measuring.study_candidate,
    Step.REFLECT: reflecting.reflect,
    Step.WRITE_LESSONS: reflecting.write_lessons,
}


async def run(rig: Rig, iterations: int, limits: Limits) -> str:
    """Runs so many more iterations, or finishes an interrupted run of so many. Says why it ends."""
    last = rig.state.run
    resumed = bool(last and last.reason is None and last.iterations == iterations)
    if last and resumed:
        rig.report.say(f"Resuming: {rig.state.iterations - last.first} of {iterations} done.")
    rig.journal.append(RunStarted(iterations=iterations, limits=limits, resumed=resumed))
    reason = await _loop(rig)
    rig.journal.append(RunEnded(reason=reason))
    return reason


async def measure(rig: Rig) -> None:
    """Just the baseline and the champion's traces, leaving an interrupted run as it is."""
    if rig.state.edit and not rig.state.pending:
        await syncing.adopt_edit(rig)
    if rig.state.baseline_batch not in rig.state.sampled:
        await measuring.baseline(rig)
    if rig.state.training_batch(rig.state.champion) not in rig.state.sampled:
        await measuring.study_champion(rig)


async def _loop(rig: Rig) -> str:
    try:
        while not isinstance(step := decide(rig.state), Stop):
            await EFFECTS[step](rig)
            syncing.point_refs(rig.repo, rig.state)
    except (LimitReached, Exhausted) as end:
        return str(end)
    return step.reason
