"""A person, or an interactive agent, as the improver: the same worktree, checks and gate."""

from improver.prompting import propose_text
from supervisor.errors import BadInput, CheckFailed
from supervisor.journal.records import BY_HAND, TUNING, ProposalOpened, Refused, Violation
from supervisor.loop.ancestry import start_from, starting_files
from supervisor.loop.desk import make_brief
from supervisor.loop.measuring import find_failures
from supervisor.loop.proposing import commit_candidate, open_view
from supervisor.loop.rig import Rig
from supervisor.loop.run import measure, run
from supervisor.loop.vetting import Edit, read_edit, vet
from supervisor.repo.worktree import close_worktree, relink_worktree
from supervisor.text import some


def require_idle(rig: Rig) -> None:
    if waiting := rig.state.awaiting:
        raise BadInput(
            f"Candidate {waiting.id} awaits approval. Answer with `supervisor approve "
            f"{waiting.id}` or `supervisor revert {waiting.id} --reason ...` first."
        )
    if pending := rig.state.pending:
        command = {BY_HAND: "submit", TUNING: "tune"}.get(pending.proposed.origin, "run")
        raise BadInput(f"Candidate {pending.id} is unfinished. Run `supervisor {command}` first.")
    if rig.state.climb.hearing:
        raise BadInput("The challenger's hearing is unfinished. Run `supervisor run -n 0` first.")


def require_open(rig: Rig) -> str:
    """The commit that the open proposal was made from."""
    if not rig.state.proposal or not rig.workspace.proposal.is_dir():
        raise BadInput("No proposal is open. Start one with `supervisor propose`.")
    relink_worktree(rig.repo, rig.workspace.proposal)
    return rig.state.proposal


async def open_proposal(rig: Rig, discard: bool, base: int | None = None) -> str:
    """Returns the brief. Edits in a proposal that is already open are kept."""
    state, worktree = rig.state, rig.workspace.proposal
    require_idle(rig)
    await measure(rig)
    await find_failures(rig)
    fresh = discard or not state.proposal or not worktree.is_dir()
    if base is not None and not fresh:
        raise BadInput("A proposal is already open. Add --discard to drop its edits.")
    if fresh:
        if base is not None:
            starting_files(rig, base)  # a bad id is refused before any edit is dropped
        open_view(rig, worktree, state.challenger)
        if base is not None:
            rig.report.say(start_from(rig, worktree, base))
        rig.journal.append(ProposalOpened(parent=state.challenger, based_on=[base] if base else []))
    else:
        relink_worktree(rig.repo, worktree)
        rig.report.say("A proposal is already open, and its edits are kept. --discard drops them.")
    return propose_text(make_brief(rig, len(state.candidates) + 1), str(rig.workspace.evidence))


def current_edit(rig: Rig) -> Edit:
    """The proposal's files, carried over to today's challenger if that has moved."""
    parent = require_open(rig)
    files, violations = read_edit(rig, rig.workspace.proposal, parent)
    if parent != rig.state.challenger:
        edit = rig.repo.commit(files, [parent], "Proposal")
        files, conflicts = rig.repo.merge(parent, edit, rig.state.challenger)
        if conflicts:
            raise BadInput(
                f"The strategy has changed {some(conflicts)} since this proposal was opened. Copy "
                f"your edits out of {rig.workspace.proposal}, then `supervisor propose --discard`."
            )
    return files, violations


async def submit(rig: Rig, hypothesis: str) -> str:
    """Returns why the run of one iteration ended. Submitting again resumes an interrupted one."""
    state = rig.state
    if not (state.pending and state.pending.proposed.origin == BY_HAND):
        require_idle(rig)
        require_open(rig)
        if not hypothesis.strip():
            raise BadInput('Say what you changed and why it should help: --message "..."')
        await measure(rig)
        files, violations = current_edit(rig)
        violations = violations or await vet(rig, files, len(state.candidates) + 1)
        _offer_repair(rig, violations)
        commit_candidate(rig, BY_HAND, files, hypothesis, violations, None, state.proposal_bases)
        if not violations:  # a refused change is not in the commit, so it must stay on disk
            close_worktree(rig.repo, rig.workspace.proposal)
    reason = await run(rig, 1, rig.config.limits)
    make_brief(rig, len(state.candidates) + 1)  # the evidence now has this candidate too
    return reason


def _offer_repair(rig: Rig, violations: list[Violation]) -> None:
    if not violations:
        return
    rig.journal.append(Refused(violations=violations[:20], by_hand=True))
    left = rig.config.improver.repairs + 1 - rig.state.refusals
    if left > 0:
        listed = "".join(f"\n- {violation.message}" for violation in violations[:20])
        raise CheckFailed(
            f"Refused before any trial:{listed}\n"
            f"Repair it in {rig.workspace.proposal} and submit again ({left} left)."
        )
