"""Drive the gate's ask and tell with real trials."""

from gates import REVISION, HearingLike, Verdict
from supervisor.errors import BadInput
from supervisor.journal.records import ConfirmationBegun, HearingOpened, Judged, Trial
from supervisor.journal.state import Candidate
from supervisor.loop.hearings import reopen, result_of
from supervisor.loop.rig import Rig
from supervisor.text import plural
from supervisor.trials.pool import StalePlan
from supervisor.trials.runner import Plan
from supervisor.tuning.adapter import adapter_in


async def judge(rig: Rig) -> None:
    candidate = rig.state.candidates[-1]
    _require_its_model(rig, candidate)
    batch = f"{rig.state.epoch}/candidate-{candidate.id}"
    opened = candidate.hearing or open_hearing(rig, candidate, batch)
    try:
        verdict = await hear(rig, candidate, reopen(rig.state, rig.make_gate, candidate))
    except StalePlan:  # another release of the gate began it; what it spent stays spent
        open_hearing(rig, candidate, f"{opened.batch}-again")
        return
    held = verdict.promoted and rig.config.review.approval
    rig.journal.append(Judged(candidate=candidate.id, verdict=verdict, held=held))
    outcome = "passed the gate" if held else verdict.outcome
    rig.report.say(
        f"Candidate {candidate.id} {outcome} after {plural(candidate.trials, 'trial')}. "
        f"{verdict.reason}"
    )
    if verdict.code == "regressed" and candidate.near_miss:
        rig.report.say(
            "It also fixed tasks. To allow such trades, set gate.allowed_regressions, then "
            f"`supervisor replay {candidate.id} --onto champion`."
        )


def _require_its_model(rig: Rig, candidate: Candidate) -> None:
    old, new = (adapter_in(rig.repo.files(c)) for c in (rig.state.champion, candidate.commit))
    if new and new != old and not new.fits(rig.config.model):
        raise BadInput(
            f"Candidate {candidate.id} is an adapter for {new.base}. Put that back under [model], "
            "or give the candidate up with `supervisor run --drop-pending`."
        )


def open_hearing(rig: Rig, candidate: Candidate, batch: str) -> HearingOpened:
    old, new = (rig.view.size(rig.repo.files(c)) for c in (rig.state.champion, candidate.commit))
    opened = HearingOpened(
        candidate=candidate.id,
        batch=batch,
        width=rig.config.workers,
        gate=rig.config.gate_table.model_dump(),
        sizes=(old, new),
        revision=REVISION,
    )
    rig.journal.append(opened)
    return opened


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
        hearing.tell(trial.index, result_of(trial, opened.gate))
        now = hearing.progress()
        bet = f", evidence {now.wealth:.3g} of {now.target:.3g}" if now.target > 1 else ""
        rig.report.doing(f"candidate {candidate.id}: {now.phase}, {now.trials} trials{bet}")

    await rig.pool.drive(ask, tell)
    if hearing.verdict is None:
        raise BadInput(f"The gate {opened.gate['rule']} asks for no trial and gives no verdict.")
    return hearing.verdict
