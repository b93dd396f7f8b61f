"""The trials outside the gate: the baseline, and the training samples that the improver reads."""

import random
import re
from statistics import fmean

from supervisor.config.schema import CLIMB
from supervisor.journal.records import Sampled, Trial
from supervisor.journal.state import Candidate
from supervisor.journal.traces import read_trace
from supervisor.journal.unanswered import cut_off_message
from supervisor.loop.context import RunContext
from supervisor.loop.evidence.facts import caveats_of
from supervisor.loop.grade_advice import require_guarded_metrics, strict_grader_warning
from supervisor.loop.parallel import gather_all
from supervisor.tasks.graders.base import PASS
from supervisor.tasks.kind import task_kind
from supervisor.text import one_line, plural, some
from supervisor.trials.runner import TrialSpec
from supervisor.trials.stream import unlearned

MOST_ROUNDS = 4
STUDIED_SHARE = 0.15
CUT_SAMPLE = 20
STACK_FRAME = re.compile(r"^ +at .*\n", re.MULTILINE)
ERROR_LINE = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)


async def baseline(ctx: RunContext) -> None:
    """Run the champion's baseline on the validation tasks."""
    state, table = ctx.state, ctx.config.gate_table
    for caveat in caveats_of(ctx.config, len(ctx.tasks.validation), state.climb.budget):
        ctx.report.say(f"Note: {caveat}")
    if withheld := ctx.tasks.withheld_columns():
        ctx.report.say(f"Note: the strategy is not given {some(withheld)}; see tasks.public.")
    assert state.panel
    tasks = ctx.make_gate(state.panel, table.model_dump(), 0).baseline()
    batch = state.baseline_batch
    if ctx.memory and not state.batch(batch):  # so that the gate judges strategies that have one
        if state.training_batch(state.challenger) not in state.sampled:
            await study_champion(ctx)
        ctx.memory.freeze()
    specs = [
        TrialSpec(batch, at, "baseline", state.champion, "validation", t)
        for at, t in enumerate(tasks)
    ]
    trials = await ctx.run_trials("baseline", specs)
    require_guarded_metrics(ctx, trials)
    ctx.journal.append(Sampled(batch=batch))
    if trials:
        mean = fmean(trial.score for trial in trials)
        ctx.report.say(f"Baseline: {mean:.1%} over {plural(len(trials), 'validation trial')}.")
    if warning := await strict_grader_warning(ctx, trials):
        ctx.report.say(f"Warning: {warning}")
    if trials and all(trial.status != "graded" for trial in trials):
        ctx.report.say(
            f"Warning: the strategy never gave an answer. {describe_failure(ctx, trials[0])}"
        )
    elif late := [trial.task for trial in trials if trial.status == "timed_out"]:
        ctx.report.say(
            f"Warning: {plural(len(late), 'baseline trial')} timed out, on "
            f"{some(dict.fromkeys(late))}. If the machine was busy, the baseline is too low."
        )
    if any(trial.status == "graded" for trial in trials):
        _warn_of_cut_replies(ctx, trials[:CUT_SAMPLE])


def _warn_of_cut_replies(ctx: RunContext, trials: list[Trial]) -> None:
    traces = (read_trace(ctx.workspace.traces, trial) for trial in trials if trial.usage.calls)
    if cut := list(filter(None, map(cut_off_message, traces))):
        ctx.report.say(f"Warning: in {len(cut)} of the first {len(trials)} trials: {cut[0]}")


def describe_failure(ctx: RunContext, trial: Trial) -> str:
    """Say why a trial gave no answer, and what it wrote to standard error."""
    trace = read_trace(ctx.workspace.traces, trial)
    terminal = task_kind(ctx.config.tasks).in_task_container
    what = {
        "crashed": f"It exited with {trace.get('exit_code')}",
        "timed_out": f"It ran past {'its time limit' if terminal else 'harness.timeout_seconds'}",
    }.get(trial.status, "It printed nothing")
    said, cut = error_summary(trace.get("stderr", "")), cut_off_message(trace)
    return trial.set_aside or " ".join(
        filter(None, [f"{what}: {said}" if said else f"{what}.", cut])
    )


def error_summary(stderr: str, limit: int = 500) -> str:
    """The end of standard error. Node puts the message first, so that line is kept too."""
    text = STACK_FRAME.sub("", stderr[-50_000:])
    tail, errors = one_line(text[-limit:], limit), ERROR_LINE.findall(text)
    if errors and (message := one_line(errors[-1], limit * 3 // 5)) not in tail:
        return f"{message} … {tail[-limit * 2 // 5 :]}"
    return tail


async def study_champion(ctx: RunContext) -> None:
    """Run the challenger, or else the champion, on training tasks for the improver to read."""
    await _champion_sample(ctx, rounds=1)
    if ctx.config.improver.capabilities.reads_traces:
        await find_failures(ctx)
    ctx.journal.append(Sampled(batch=ctx.state.training_batch(ctx.state.challenger)))


async def find_failures(ctx: RunContext) -> None:
    """Run more training tasks until there are enough failures, for up to `MOST_ROUNDS` rounds.

    A good champion fails too few of one sample's tasks to show a pattern.
    """
    for rounds in range(1, MOST_ROUNDS + 1):
        trials = await _champion_sample(ctx, rounds)
        if 3 * sum(trial.score < PASS for trial in trials) >= ctx.config.evidence.champion_trials:
            return


def study_pool(ctx: RunContext) -> list[str]:
    """The training tasks whose traces the improver is shown. Races prefer the others."""
    config, shown = ctx.config, ctx.config.evidence.show_validation
    ids = sorted(
        t.id for t in unlearned(config, ctx.tasks, shown) or ctx.tasks.visible_to_improver(shown)
    )
    if config.gate_table.settings().scope == "panel" or config.gate_table.rule != CLIMB:
        return ids
    sample = config.evidence.champion_trials
    size = max(sample, min(MOST_ROUNDS * sample, round(STUDIED_SHARE * len(ids))))
    return random.Random(f"studied {config.seed}").sample(ids, min(size, len(ids)))


async def _champion_sample(ctx: RunContext, rounds: int) -> list[Trial]:
    state, config, ids = ctx.state, ctx.config, study_pool(ctx)
    batch = state.training_batch(state.challenger)
    random.Random(f"{config.seed} {batch}").shuffle(ids)
    chosen = ids[: rounds * config.evidence.champion_trials]
    specs = [
        TrialSpec(batch, at, "train", state.challenger, "train", t) for at, t in enumerate(chosen)
    ]
    name = "challenger" if state.steps else "champion"
    return await ctx.run_trials(f"{name} on training tasks", specs)


async def study_candidate(ctx: RunContext) -> None:
    """Run judged candidates on training tasks, to show what each fixed and broke."""
    # These trials read and write the memory, whose contents must not depend on timing.
    chosen = ctx.state.unstudied[: 1 if ctx.memory else None]
    await gather_all(_study(ctx, candidate) for candidate in chosen)


async def _study(ctx: RunContext, candidate: Candidate) -> None:
    batch, count = candidate.training_batch, ctx.config.evidence.candidate_trials
    chosen = contrast_tasks(ctx, candidate.proposed.parent, count, f"{ctx.config.seed} {batch}")
    specs = [
        TrialSpec(batch, at, "train", candidate.commit, "train", task, candidate.id, "candidate")
        for at, task in enumerate(chosen)
    ]
    await ctx.run_trials(f"candidate {candidate.id} on training tasks", specs)
    ctx.journal.append(Sampled(batch=batch))


def contrast_tasks(ctx: RunContext, champion: str, count: int, seed: str) -> list[str]:
    """Training tasks that a champion failed and passed, in turn, to show fixes and breaks alike."""
    trials = ctx.state.batch(ctx.state.training_batch(champion))
    random.Random(seed).shuffle(trials)
    sides = [[t.task for t in trials if (t.score >= PASS) == passed] for passed in (False, True)]
    turns = sorted((at, side, task) for side in (0, 1) for at, task in enumerate(sides[side]))
    return [task for _, _, task in turns[:count]]
