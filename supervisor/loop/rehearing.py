"""Give an earlier candidate's change a new hearing, on top of today's challenger."""

from supervisor.checks.edits import apply_edit
from supervisor.config.tuning import ADAPTER_FILE
from supervisor.errors import BadInput
from supervisor.journal.records import REHEARING, Violation
from supervisor.journal.state import Candidate
from supervisor.loop.proposing import commit_candidate
from supervisor.loop.rig import Rig
from supervisor.loop.vetting import Edit, vet
from supervisor.text import some


async def rehear_next(rig: Rig) -> None:
    """What was built on a reverted promotion. If it cannot stand without it, it is invalid."""
    old = rig.state.candidates[rig.state.rehearings[0] - 1]
    _commit(rig, old, await _rebased(rig, old))


async def rehear_on_request(rig: Rig, old: Candidate) -> None:
    files, violations = await _rebased(rig, old)
    if violations:
        raise BadInput(
            f"Candidate {old.id} cannot be heard on the champion. "
            f"{' '.join(violation.message for violation in violations[:3])} "
            f"`supervisor diff {old.id}` shows its change, to redo with `supervisor propose`."
        )
    _commit(rig, old, (files, violations))


async def _rebased(rig: Rig, old: Candidate) -> Edit:
    onto = rig.repo.files(rig.state.challenger)
    before, after = (rig.repo.files(c).get(ADAPTER_FILE) for c in (old.parent, old.commit))
    if after and after not in (before, onto.get(ADAPTER_FILE)):  # one replaces another whole
        return onto | {ADAPTER_FILE: after}, []
    files, conflicts = rig.repo.rebase(old.parent, old.commit, rig.state.challenger)
    if conflicts:
        rival = "challenger" if rig.state.steps else "champion"
        message = f"Its change clashes with the {rival}'s {some(conflicts)}."
        return onto, [Violation(check="conflict", message=message)]
    shown, budget = rig.view.shown(files), rig.config.strategy.max_bytes
    files, violations = apply_edit(onto, shown, rig.view, rig.secrets, budget)
    return files, violations or await vet(rig, files, len(rig.state.candidates) + 1, again=True)


def _commit(rig: Rig, old: Candidate, edit: Edit) -> None:
    rig.report.say(f"Candidate {old.id}'s change gets a new hearing.")
    commit_candidate(rig, REHEARING, edit[0], old.proposed.rationale, edit[1], rehears=old.id)
