"""From a worktree to a commit, through every check, the cheapest first."""

import re
from collections.abc import Sequence
from pathlib import Path

from supervisor.checks.edits import apply_edit
from supervisor.checks.pasted import find_pasted
from supervisor.checks.placeholders import lost_placeholders
from supervisor.evidence.traces import read_trace, trace_text
from supervisor.journal.records import Trial, Violation
from supervisor.loop.measuring import mishap, telling_tasks
from supervisor.loop.rig import Rig
from supervisor.repo.folder import Unreadable, list_folder, read_files
from supervisor.repo.objects import Files
from supervisor.sandboxes.base import Job
from supervisor.text import one_line, some
from supervisor.trials.runner import Plan

Edit = tuple[Files, list[Violation]]
SMOKE_TASKS = 2
DRAFT_TASKS = 12
DRAFT_TRACES = 4  # shown whole; the other trials get a line each
DRAFT_TRACE = 3000


def read_edit(rig: Rig, worktree: Path, parent: str) -> Edit:
    old = rig.repo.files(parent)
    try:
        edited = read_files(worktree, list_folder(worktree))
    except Unreadable as error:
        return old, [Violation(check="files", message=f"The worktree cannot be used: {error}.")]
    return apply_edit(old, edited, rig.view, rig.secrets, rig.config.strategy.max_bytes)


async def vet(rig: Rig, files: Files, number: int, again: bool = False) -> list[Violation]:
    """The checks on a whole strategy, against the challenger. `again` allows a second hearing."""
    parent, tasks = rig.state.challenger, rig.tasks
    commit = rig.repo.commit(files, [parent], f"Draft of candidate {number}")
    every = [*tasks.train.values(), *tasks.validation.values()]  # sealed tasks decide nothing
    before = rig.repo.files(parent)
    return (
        _repeated(rig, commit, again)
        or find_pasted(before, files, every)
        or lost_placeholders(before, files)
        or await _users_check(rig, commit)
        or await _smoke(rig, commit, number)
    )


def _repeated(rig: Rig, commit: str, again: bool) -> list[Violation]:
    state, tree = rig.state, rig.repo.tree_id(commit)
    if tree == rig.repo.tree_id(state.challenger):
        return [Violation(check="unchanged", message="Nothing was changed.")]
    if again:
        return []
    heard = (c for c in state.candidates if c.reverted or (c.verdict and c.epoch == state.epoch))
    tried = {0: state.epoch_start} | {c.id: c.commit for c in heard}
    return [
        Violation(check="repeated", message=f"These files were already tried, as candidate {n}.")
        for n, other in tried.items()
        if rig.repo.tree_id(other) == tree
    ][:1]


async def _users_check(rig: Rig, commit: str) -> list[Violation]:
    command, harness = rig.config.strategy.check, rig.config.harness
    if not command:
        return []
    folder, limit = rig.runner.checkout(commit), harness.timeout_seconds
    done = await rig.sandbox.run(
        Job(command, folder, limit, env=harness.env, mounts=rig.runner.mounts)
    )
    if not done.code and not done.timed_out:
        return []
    said = "it timed out" if done.timed_out else one_line((done.stdout + done.stderr)[-600:], 600)
    return [Violation(check="command", message=f"The check command failed: {said or done.code}")]


async def _smoke(rig: Rig, commit: str, number: int) -> list[Violation]:
    """Refuses a strategy that gives no answer at all where the champion gives one."""
    state = rig.state
    studied = state.training_batch(state.challenger)
    answered = [trial.task for trial in state.batch(studied) if trial.status == "graded"]
    if studied not in state.sampled:  # a first strategy has no champion to go by
        answered = [task.id for task in rig.tasks.studyable(rig.config.evidence.show_validation)]
    batch, violations = f"{state.epoch}/smoke-{commit[:12]}", []
    for index, task in enumerate(answered[:SMOKE_TASKS]):
        plan = Plan(batch, index, "smoke", commit, "train", task, number, "candidate")
        [trial] = await rig.run_trials(f"candidate {number}, smoke test", [plan])
        if trial.status == "graded":
            return []
        message = f"It gave no answer to training task {trial.task}. {mishap(rig, trial)}"
        violations = [Violation(check="smoke", message=message)]
    return violations


async def try_draft(rig: Rig, edit: Edit, number: int, task_ids: Sequence[str]) -> str:
    """Runs an edit on training tasks, within the candidate's allowance."""
    state, config = rig.state, rig.config
    files, violations = edit
    if violations:
        return "Not run. " + " ".join(violation.message for violation in violations)
    known = {task.id for task in rig.tasks.studyable(config.evidence.show_validation)}
    if unknown := [name for name in task_ids if name not in known]:
        return f"Not run. These are not training tasks: {some(unknown)}."
    batch = f"{state.epoch}/draft-{number}"
    recorded = state.batch(batch)
    usual = telling_tasks(rig, state.challenger, DRAFT_TASKS, batch)
    room = config.improver.draft_trials - len(recorded)
    chosen = list(task_ids or usual or sorted(known)[:DRAFT_TASKS])[: max(0, room)]
    if not chosen:
        return "Not run. No draft trials are left (improver.draft_trials)."
    commit = rig.repo.commit(files, [state.challenger], f"Draft of candidate {number}")
    start = recorded[-1].index + 1 if recorded else 0
    plans = [
        Plan(batch, index, "draft", commit, "train", task, number, "candidate")
        for index, task in enumerate(chosen, start)
    ]
    trials = await rig.run_trials(f"candidate {number}, draft", plans)
    lines = _draft_report(rig, trials, picked=not task_ids)
    return "\n".join(lines) + f" Draft trials left: {room - len(chosen)}."


def _draft_report(rig: Rig, trials: list[Trial], picked: bool) -> list[str]:
    state = rig.state
    before = {t.task: t.score for t in state.batch(state.training_batch(state.challenger))}
    moved = {t.task: t.score - before[t.task] for t in trials if t.task in before}
    lines = []
    for at, trial in enumerate(sorted(trials, key=lambda t: (not moved.get(t.task), t.score))):
        if picked and at >= DRAFT_TRACES:
            lines.append(f"task: {trial.task}, score: {trial.score:g}")
            continue
        trace = read_trace(rig.workspace.traces, trial)
        shown = {"scores": {}, "summaries": {**trace, "exchanges": []}, "traces": trace}
        lines.append(_shorten(trace_text(trial, shown[rig.config.evidence.level])))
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
