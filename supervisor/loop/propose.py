"""Open a sparse worktree, let the improver edit it, check the edit, and commit a candidate."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from improver.base import Brief, Exhausted, Failed
from supervisor.errors import LimitReached
from supervisor.files import Files, remove
from supervisor.journal.records import Proposed, Refused, Violation
from supervisor.loop.context import RunContext
from supervisor.loop.improver_session import bases_of, call_improver, make_brief, session_folder
from supervisor.loop.parallel import split_brief
from supervisor.loop.start_from import taken_up
from supervisor.loop.validate import read_edit, validate_strategy
from supervisor.text import one_line, printable

MAX_RATIONALE = 4000


async def propose(ctx: RunContext) -> None:
    """Propose up to improver.parallel candidates at once on the challenger, committed in order."""
    state = ctx.state
    left = state.run.iterations + state.run.first - len(state.candidates) if state.run else 1
    count = max(1, min(ctx.config.improver.parallel, left))
    briefs = split_brief(make_brief(ctx, len(state.candidates) + 1), count)
    edits = [asyncio.create_task(edit_challenger(ctx, brief)) for brief in briefs]
    try:
        for brief, edit in zip(briefs, edits, strict=True):
            _commit_own(ctx, brief.iteration, *await edit)
    except (Exhausted, LimitReached):
        if not state.open:  # or else those already committed are judged first
            raise
    finally:
        for edit in edits:
            edit.cancel()
        await asyncio.gather(*edits, return_exceptions=True)


def _commit_own(
    ctx: RunContext, number: int, files: Files, rationale: str, violations: list[Violation]
) -> None:
    twins = [c.id for c in ctx.state.racing if ctx.repo.files(c.commit) == files]
    if twins and not violations:
        message = f"These files were proposed at the same time, as candidate {twins[0]}."
        violations = [Violation(check="repeated", message=message)]
        ctx.journal.append(Refused(violations=violations))
    kind = ctx.config.improver.kind
    commit_candidate(ctx, kind, files, rationale, violations, based_on=bases_of(ctx, number))


async def edit_challenger(ctx: RunContext, brief: Brief) -> tuple[Files, str, list[Violation]]:
    """Have the improver edit the challenger. Returns the files, rationale and violations."""
    worktree = ctx.workspace.worktree(brief.iteration)
    remove(session_folder(ctx, brief.iteration))  # an interrupted proposal starts again
    open_view(ctx, worktree, ctx.state.challenger)
    try:
        return await _attempts(ctx, brief)
    finally:
        close_view(ctx, worktree)


def open_view(ctx: RunContext, path: Path, commit: str) -> None:
    """Open a worktree of a commit with only the files that the improver may see."""
    shown, by_hand = ctx.view.shown(ctx.repo.files(commit)), path == ctx.workspace.proposal
    ctx.worktrees.open(ctx.repo, path, commit, shown, reuse=not by_hand)
    ctx.view.add_empty_folders(ctx.workspace.strategy, path)


def close_view(ctx: RunContext, path: Path) -> None:
    """Remove a worktree that `open_view` made."""
    ctx.worktrees.close(ctx.repo, path, ctx.workspace.scratch)


async def _attempts(ctx: RunContext, brief: Brief) -> tuple[Files, str, list[Violation]]:
    """The first try, then a bounded number of repairs."""
    number, parent = brief.iteration, ctx.state.challenger
    files: Files = ctx.repo.files(parent)
    rationale, violations, last = "", list[Violation](), None
    for _ in range(1 + ctx.config.improver.repairs):
        ctx.report.doing(f"candidate {number}: {'repairing' if violations else 'proposing'}")
        try:
            rationale = (
                await call_improver(ctx, "propose", ctx.improver.propose, brief)
            ).strip() or rationale
        except Failed as error:
            message = f"No proposal: {ctx.secrets.hide(one_line(str(error), 400)).rstrip('.')}."
            failure = Violation(check="improver", message=message)
            ctx.journal.append(Refused(violations=[failure]))
            return files, rationale, [*violations, failure]
        edit = read_edit(ctx, ctx.workspace.worktree(number), parent)
        if edit == last:  # the repair changed nothing, so the same faults stand
            break
        files, violations = last = edit
        violations = violations or await validate_strategy(ctx, files, number)
        if not violations:
            break
        ctx.journal.append(Refused(violations=violations[:20]))
        if (
            violations[0].check == "repeated"
            and not ctx.config.improver.capabilities.repairs_in_place
        ):
            # A script would only make the same edit again, on top of the first.
            open_view(ctx, ctx.workspace.worktree(number), parent)
        brief = replace(brief, problems=[violation.message for violation in violations[:20]])
    return files, rationale, violations


def commit_candidate(
    ctx: RunContext,
    origin: str,
    files: Files,
    rationale: str,
    violations: list[Violation],
    rehears: int | None = None,
    based_on: Sequence[int] = (),
) -> None:
    """Commit files as the next candidate, on top of the challenger, and record it."""
    number, parent = len(ctx.state.candidates) + 1, ctx.state.challenger
    rationale = printable(ctx.secrets.hide(rationale))[:MAX_RATIONALE]
    commit = ctx.repo.commit(files, [parent], f"Candidate {number}\n\n{rationale}\n")
    ctx.repo.point(f"refs/candidates/{number}", commit)
    ctx.journal.append(
        Proposed(
            candidate=number,
            origin=origin,
            parent=parent,
            commit=commit,
            rationale=rationale,
            violations=violations[:20],
            saw_validation=ctx.config.evidence.show_validation,
            rehears=rehears,
            based_on=sorted({*based_on, *taken_up(ctx.state, ctx.repo, parent, commit)}),
        )
    )
    ctx.report.say(f"Candidate {number}: {one_line(rationale) or '(no rationale)'}")
    if violations:
        ctx.report.say(f"Candidate {number} invalid. {ctx.state.candidates[-1].reason}")
