"""From a worktree to a commit, through every check, the cheapest first."""

import re
from collections.abc import Sequence
from pathlib import Path

from supervisor.files import Files, Unreadable
from supervisor.journal.records import Trial, Violation
from supervisor.journal.traces import read_trace, trace_text
from supervisor.journal.unanswered import why_unanswered
from supervisor.loop.checks.edits import apply_edit
from supervisor.loop.checks.pasted import find_pasted
from supervisor.loop.checks.placeholders import lost_placeholders
from supervisor.loop.context import RunContext
from supervisor.loop.measure import contrast_tasks, describe_failure
from supervisor.sandboxes.base import Job
from supervisor.sandboxes.programs import resolved
from supervisor.text import one_line, some
from supervisor.trials.runner import TrialSpec

Edit = tuple[Files, list[Violation]]
SMOKE_TASKS = 2
DRAFT_TASKS = 12
DRAFT_TRACES = 4  # shown whole; the other trials get a line each
DRAFT_TRACE = 3000
NO_CALLS: dict[str, list[object]] = {"exchanges": [], "services": [], "conversation": []}


def read_edit(ctx: RunContext, worktree: Path, parent: str) -> Edit:
    """Read a worktree as an edit of `parent`. Returns the files and any violations."""
    old = ctx.repo.files(parent)
    try:
        edited = ctx.worktrees.read(worktree)
    except Unreadable as error:
        return old, [Violation(check="files", message=f"The worktree cannot be used: {error}.")]
    return apply_edit(old, edited, ctx.view, ctx.secrets, ctx.config.strategy.max_bytes)


async def validate_strategy(
    ctx: RunContext, files: Files, number: int, again: bool = False
) -> list[Violation]:
    """The checks on a whole strategy, against the challenger. `again` allows a second hearing."""
    parent, tasks = ctx.state.challenger, ctx.tasks
    commit = ctx.repo.commit(files, [parent], f"Draft of candidate {number}")
    every = [*tasks.train.values(), *tasks.validation.values()]  # sealed tasks decide nothing
    before = ctx.repo.files(parent)
    return (
        _repeated(ctx, commit, again)
        or find_pasted(before, files, every)
        or lost_placeholders(before, files)
        or await _users_check(ctx, commit)
        or await _smoke(ctx, commit, number)
    )


def _repeated(ctx: RunContext, commit: str, again: bool) -> list[Violation]:
    state, tree = ctx.state, ctx.repo.tree_id(commit)
    if tree == ctx.repo.tree_id(state.challenger):
        return [Violation(check="unchanged", message="Nothing was changed.")]
    if again:
        return []
    heard = (c for c in state.candidates if c.reverted or (c.verdict and c.epoch == state.epoch))
    tried = {0: state.epoch_start} | {c.id: c.commit for c in heard}
    return [
        Violation(check="repeated", message=f"These files were already tried, as candidate {n}.")
        for n, other in tried.items()
        if ctx.repo.tree_id(other) == tree
    ][:1]


async def _users_check(ctx: RunContext, commit: str) -> list[Violation]:
    command, harness = ctx.config.strategy.check, ctx.config.harness
    if not command:
        return []
    folder, limit = ctx.runner.checkout(commit), harness.timeout_seconds
    command = resolved(ctx.workspace, command)
    job = Job(command, folder, limit, env=harness.env, mounts=ctx.runner.mounts)
    with ctx.runner.project.own_folder(ctx.runner.project.job(job)) as placed:
        done = await ctx.sandbox.run(placed)
    if not done.code and not done.timed_out:
        return []
    said = "it timed out" if done.timed_out else one_line((done.stdout + done.stderr)[-600:], 600)
    return [Violation(check="command", message=f"The check command failed: {said or done.code}")]


async def _smoke(ctx: RunContext, commit: str, number: int) -> list[Violation]:
    """Refuses one that gives no answer where the champion does, or that no model answers."""
    state = ctx.state
    studied = state.training_batch(state.challenger)
    answered = [trial.task for trial in state.batch(studied) if trial.status == "graded"]
    if studied not in state.sampled:  # a first strategy has no champion to go by
        answered = [
            task.id for task in ctx.tasks.visible_to_improver(ctx.config.evidence.show_validation)
        ]
    elif not answered:  # a default answer would then win, though the model never gave one
        answered = [t.task for t in state.batch(studied) if _unanswered(ctx, t) and not t.set_aside]
    batch, violations = f"{state.epoch}/smoke-{commit[:12]}", []
    for index, task in enumerate(answered[:SMOKE_TASKS]):
        spec = TrialSpec(batch, index, "smoke", commit, "train", task, number, "candidate")
        [trial] = await ctx.run_trials(f"candidate {number}, smoke test", [spec])
        if trial.status != "graded":
            said = (
                f"It gave no answer to training task {trial.task}. {describe_failure(ctx, trial)}"
            )
        elif why := _unanswered(ctx, trial):
            said = f"The model gave it no answer on training task {trial.task}. {why}"
        else:
            return []
        violations = [Violation(check="smoke", message=said)]
    return violations


def _unanswered(ctx: RunContext, trial: Trial) -> str | None:
    return why_unanswered(read_trace(ctx.workspace.traces, trial))


async def try_draft(ctx: RunContext, edit: Edit, number: int, task_ids: Sequence[str]) -> str:
    """Runs an edit on training tasks, within the candidate's allowance."""
    state, config = ctx.state, ctx.config
    files, violations = edit
    if violations:
        return "Not run. " + " ".join(violation.message for violation in violations)
    known = {task.id for task in ctx.tasks.visible_to_improver(config.evidence.show_validation)}
    if unknown := [name for name in task_ids if name not in known]:
        return f"Not run. These are not training tasks: {some(unknown)}."
    batch = f"{state.epoch}/draft-{number}"
    recorded = state.batch(batch)
    usual = contrast_tasks(ctx, state.challenger, DRAFT_TASKS, batch)
    room = config.improver.draft_trials - len(recorded)
    chosen = list(task_ids or usual or sorted(known)[:DRAFT_TASKS])[: max(0, room)]
    if not chosen:
        return "Not run. No draft trials are left (improver.draft_trials)."
    commit = ctx.repo.commit(files, [state.challenger], f"Draft of candidate {number}")
    start = recorded[-1].index + 1 if recorded else 0
    specs = [
        TrialSpec(batch, index, "draft", commit, "train", task, number, "candidate")
        for index, task in enumerate(chosen, start)
    ]
    trials = await ctx.run_trials(f"candidate {number}, draft", specs)
    lines = _draft_report(ctx, trials, picked=not task_ids)
    return "\n".join(lines) + f" Draft trials left: {room - len(chosen)}."


def _draft_report(ctx: RunContext, trials: list[Trial], picked: bool) -> list[str]:
    state = ctx.state
    before = {t.task: t.score for t in state.batch(state.training_batch(state.challenger))}
    moved = {t.task: t.score - before[t.task] for t in trials if t.task in before}
    lines = []
    for at, trial in enumerate(sorted(trials, key=lambda t: (not moved.get(t.task), t.score))):
        if picked and at >= DRAFT_TRACES:
            lines.append(f"task: {trial.task}, score: {trial.score:g}")
            continue
        trace = read_trace(ctx.workspace.traces, trial)
        shown = {"scores": {}, "summaries": trace | NO_CALLS, "traces": trace}
        lines.append(_shorten(trace_text(trial, shown[ctx.config.evidence.level])))
    total = f"Scored {sum(trial.score for trial in trials):g} of {len(trials)}."
    if all(trial.task in before for trial in trials):
        rival = "challenger" if state.steps else "champion"
        how = ", which were picked from its failures and passes in turn" * picked
        total += f" The {rival} scored {sum(before[t.task] for t in trials):g} on these{how}."
        higher, lower = (sum(side * change > 0 for change in moved.values()) for side in (1, -1))
        total += f" The draft is higher on {higher} and lower on {lower}."
    return [*lines, total]


def _shorten(text: str) -> str:
    half = DRAFT_TRACE // 2
    return re.sub(rf"(?s)\A(.{{{half}}}).+(.{{{half}}})\Z", r"\1\n[cut]\n\2", text)
