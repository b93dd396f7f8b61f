"""Hear the challenger against the champion, after pruning the steps that only weigh it down."""

from statistics import fmean

from gates import REVISION, Verdict
from gates.steps import lead_of
from supervisor.journal.records import ChainJudged, ChainOpened
from supervisor.journal.state import Candidate
from supervisor.loop.contests import drive, new_batch, sizes_of
from supervisor.loop.limits import estimates, limit_reached, proving_tasks
from supervisor.loop.races import reopen_chain
from supervisor.loop.racing import advise_on_trade, open_race, plan_races, run_race
from supervisor.loop.rig import Rig
from supervisor.loop.stacking import drop_unproven_adapters, stacked
from supervisor.text import plural, some
from supervisor.trials.pool import StalePlan

DEARER = 1.05  # tokens a trial, against the parent's, from which a step counts as adding cost


async def hear_challenger(rig: Rig) -> None:
    """One pruning race, or else the hearing itself."""
    climb = rig.state.climb
    if not climb.hearing and not limit_reached(rig.state) and await _prune_one(rig):
        return
    opened = climb.hearing.opened if climb.hearing else open_chain(rig)
    try:
        verdict = await drive(rig, reopen_chain(rig.state, rig.make_gate, opened), "challenger")
    except StalePlan:  # another release began it; what it staked stays spent
        open_chain(rig)
        return
    held = verdict.promoted and rig.config.review.approval
    subject = opened.steps[(verdict.culprit or 0) - 1]
    rig.journal.append(ChainJudged(candidate=subject, verdict=verdict, held=held))
    _announce(rig, opened, verdict, held)
    advise_on_trade(rig, rig.state.candidates[subject - 1])
    drop_unproven_adapters(rig)


def open_chain(rig: Rig) -> ChainOpened:
    state, table = rig.state, rig.config.gate_table
    plan_races(rig)
    lead, last = lead_of(estimates(state)), state.steps[-1]
    opened = ChainOpened(
        candidate=last.id,
        steps=list(state.climb.steps),
        batch=new_batch(rig, last, "-hearing"),
        width=rig.config.workers,
        gate=table.model_dump(),
        sizes=sizes_of(rig, state.champion, state.challenger),
        lead=lead,
        risk=state.climb.budget.stake(lead, proving_tasks(state), table.settings()),
        revision=REVISION,
        ends_run=limit_reached(state) or (state.run.ending if state.run else ""),
    )
    rig.journal.append(opened)
    return opened


def _announce(rig: Rig, opened: ChainOpened, verdict: Verdict, held: bool) -> None:
    outcome = "passed the gate" if held else verdict.outcome
    who = f"Candidate {opened.candidate}"
    if len(opened.steps) > 1:
        who = f"The challenger (candidates {some(map(str, opened.steps))})"
    rig.report.say(f"{who} {outcome} after {plural(verdict.trials, 'trial')}. {verdict.reason}")
    if verdict.culprit and len(opened.steps) > 1:
        culprit = opened.steps[verdict.culprit - 1]
        rig.report.say(f"Candidate {culprit} is the step that broke it. The others stay.")


async def _prune_one(rig: Rig) -> bool:
    """Races the challenger against itself less one step. The last step has just had that race."""
    state = rig.state
    for step in () if state.climb.pruning else state.steps[:-1]:
        if step.rechecked or not step.estimate or not _adds_weight(rig, step):
            continue
        rest = stacked(rig.repo, [s for s in state.steps if s is not step], state.champion)
        if not rest.dropped:
            without = rest.steps[-1].commit
            open_race(rig, step, without, state.challenger, step.estimate.gain, prunes=True)
            break
    if not (opened := state.climb.pruning):
        return False
    if (verdict := await run_race(rig, opened)) and verdict.code != "kept":
        pruned = state.candidates[opened.candidate - 1]
        rig.report.say(f"Candidate {pruned.id} leaves the challenger. {pruned.reason}")
    return True


def _adds_weight(rig: Rig, step: Candidate) -> bool:
    assert step.race and step.estimate
    if step.estimate.saving or rig.state.is_adapter(step):
        return False
    trials = rig.state.batch(step.race.batch)
    old, new = ([t.usage.tokens for t in trials if t.arm == a] for a in ("champion", "candidate"))
    dearer = bool(old and new and fmean(new) > DEARER * fmean(old))
    return dearer or step.race.sizes[1] > step.race.sizes[0]
