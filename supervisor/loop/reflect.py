"""After a verdict: the improver's diagnosis, then learning.md."""

from dataclasses import replace

from improver.base import Failed
from supervisor.files import remove
from supervisor.journal.git.worktree import close_worktree
from supervisor.journal.records import Reflected
from supervisor.journal.state import Candidate
from supervisor.loop.context import RunContext
from supervisor.loop.improver_session import call_improver, make_brief, past_of, session_folder
from supervisor.loop.lessons import store
from supervisor.loop.lessons.draft import MAX_DRAFT
from supervisor.loop.parallel import gather_all
from supervisor.loop.propose import close_view, open_view
from supervisor.text import one_line, printable


async def reflect(ctx: RunContext) -> None:
    """Record a reflection for each unfinished candidate that has none."""
    await gather_all(_reflect_on(ctx, c) for c in ctx.state.unfinished if c.draft is None)


async def _reflect_on(ctx: RunContext, candidate: Candidate) -> None:
    own = candidate.proposed.origin == ctx.config.improver.kind
    draft = await _diagnose(ctx, candidate) if own and not candidate.abandoned else ""
    ctx.journal.append(Reflected(candidate=candidate.id, draft=printable(draft[:MAX_DRAFT])))


async def _diagnose(ctx: RunContext, candidate: Candidate) -> str:
    ctx.report.doing(f"candidate {candidate.id}: reflecting")
    brief = replace(make_brief(ctx, candidate.id), result=past_of(ctx, candidate.id))
    worktree = ctx.workspace.worktree(candidate.id)
    open_view(ctx, worktree, candidate.commit)
    try:
        return await call_improver(ctx, "reflect", ctx.improver.reflect, brief)
    except Failed as error:
        ctx.report.say(f"Candidate {candidate.id} has no diagnosis: {one_line(str(error))}")
        return ""
    finally:
        close_view(ctx, worktree)


async def write_lessons(ctx: RunContext) -> None:
    """Clean up the oldest unfinished candidate's folders, and add its lessons to learning.md."""
    candidate = ctx.state.pending
    assert candidate
    remove(session_folder(ctx, candidate.id))
    close_worktree(ctx.repo, ctx.workspace.worktree(candidate.id))
    store.write_lessons(ctx.workspace.learning, ctx.journal, candidate, ctx.secrets)


async def refile_lessons(ctx: RunContext) -> None:
    """Update learning.md for verdicts that have changed."""
    store.refresh_lessons(ctx.workspace.learning, ctx.journal, ctx.secrets)
