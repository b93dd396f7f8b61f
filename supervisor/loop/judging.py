"""Drive the gate's ask and tell with real trials. The gate is rebuilt from the journal."""

from dataclasses import replace
from typing import Any

from gates import GateLike, HearingLike, Request, Result, Verdict
from supervisor.errors import BadInput
from supervisor.journal.records import ConfirmationBegun, HearingOpened, Judged, Trial
from supervisor.journal.state import Candidate
from supervisor.loop.rig import Rig
from supervisor.text import plural
from supervisor.trials.pool import StalePlan
from supervisor.trials.runner import Plan


async def judge(rig: Rig) -> None:
    candidate = rig.state.candidates[-1]
    batch = f"{rig.state.epoch}/candidate-{candidate.id}"
    opened = candidate.hearing or open_hearing(rig, candidate, batch)
    gate = rebuild_gate(rig, opened.gate)
    hearing = gate.open(candidate.id, width=opened.width, sizes=opened.sizes)
    try:
        verdict = await hear(rig, candidate, hearing)
    except StalePlan:  # another release of the gate began it; what it spent stays spent
        open_hearing(rig, candidate, f"{opened.batch}-again")
        return
    rig.journal.append(Judged(candidate=candidate.id, verdict=verdict))
    rig.report.say(
        f"Candidate {candidate.id} {verdict.outcome} after {plural(candidate.trials, 'trial')}. "
        f"{verdict.reason}"
    )


def open_hearing(rig: Rig, candidate: Candidate, batch: str) -> HearingOpened:
    old, new = (rig.view.size(rig.repo.files(c)) for c in (rig.state.champion, candidate.commit))
    opened = HearingOpened(
        candidate=candidate.id,
        batch=batch,
        width=rig.config.workers,
        gate=rig.config.gate_table.model_dump(),
        sizes=(old, new),
    )
    rig.journal.append(opened)
    return opened


def rebuild_gate(rig: Rig, table: dict[str, Any]) -> GateLike:
    state = rig.state
    # The gate counts this epoch's confirmations as it closes them; it is told of the others.
    counted = sum(candidate.confirming for candidate in state.current)
    gate = rig.make_gate(table, state.confirmations - counted)
    for trial in state.batch(state.baseline_batch):
        gate.observe(trial.task, _result(trial, table))
    for candidate in state.current:
        if candidate.verdict and candidate.hearing:
            trials = state.batch(candidate.hearing.batch)
            pairs = [(Request(t.index, t.task, t.arm, t.phase), _result(t, table)) for t in trials]
            gate.close(pairs, replace(candidate.verdict, confirmed=candidate.confirming))
    return gate


async def hear(rig: Rig, candidate: Candidate, hearing: HearingLike) -> Verdict:
    assert candidate.hearing
    opened = candidate.hearing
    commits = {"champion": rig.state.champion, "candidate": candidate.commit}

    def ask() -> list[Plan]:
        requests = hearing.ask()
        if hearing.confirming and not candidate.confirming:  # paid before its first trial
            rig.journal.append(ConfirmationBegun(candidate=candidate.id))
        return [
            Plan(
                opened.batch,
                r.index,
                "gate",
                commits[r.arm],
                "validation",
                r.task,
                candidate.id,
                r.arm,
                r.phase,
            )
            for r in requests
        ]

    def tell(trial: Trial) -> None:
        hearing.tell(trial.index, _result(trial, opened.gate))
        now = hearing.progress()
        bet = f", evidence {now.wealth:.3g} of {now.target:.3g}" if now.target > 1 else ""
        rig.report.doing(f"candidate {candidate.id}: {now.phase}, {now.trials} trials{bet}")

    await rig.pool.drive(ask, tell)
    if hearing.verdict is None:
        raise BadInput(f"The gate {opened.gate['rule']} asks for no trial and gives no verdict.")
    return hearing.verdict


def _result(trial: Trial, table: dict[str, Any]) -> Result:
    dollars = table["objective"] == "dollars"
    return Result(trial.score, (trial.usage.dollars or 0.0) if dollars else trial.usage.tokens)
