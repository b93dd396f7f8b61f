"""Check that a workspace can run, on a throwaway record."""

from collections.abc import Iterator
from typing import Any

from supervisor.errors import Outage
from supervisor.experiments.check_improver import check_improver
from supervisor.experiments.diagnose import differences, likely_causes, model_calls, service_calls
from supervisor.experiments.verify_edits import EditCheck, may_run_stale_copy, verify_edits
from supervisor.gateway.usage import Usage
from supervisor.journal.records import Trial
from supervisor.journal.traces import read_trace
from supervisor.journal.unanswered import cut_off_at, cut_off_message, why_unanswered
from supervisor.loop.context import RunContext
from supervisor.loop.evidence.facts import caveats_of
from supervisor.loop.measure import describe_failure
from supervisor.loop.preflight import check_editable
from supervisor.loop.sync import sync_workspace
from supervisor.sandboxes.base import isolates
from supervisor.tasks.sandbox import in_own_images
from supervisor.tasks.task import Split, Task
from supervisor.text import one_line, plural, some
from supervisor.trials.access import repeats_warning
from supervisor.trials.runner import TrialSpec

Json = dict[str, Any]
Finding = tuple[str, str, str]  # ok, warning or failed; what was checked; what was found


async def examine(ctx: RunContext) -> list[Finding]:
    """Checks the tasks, strategy, sandbox and improver, and runs one trial."""

    sync_workspace(ctx)
    check_editable(ctx)
    level, said = await check_improver(ctx)
    findings = [*_tasks(ctx), *_strategy(ctx), _sandbox(ctx), (level, "improver", said)]
    try:
        return findings + await _trial(ctx)
    except Outage as error:
        return [*findings, ("failed", "trial", str(error))]


def _tasks(ctx: RunContext) -> list[Finding]:

    tasks, settings = ctx.tasks, ctx.config.gate_table.settings()
    sizes = ", ".join(f"{len(listed):,} {name}" for name, listed in vars(tasks).items())
    findings = [("ok", "tasks", sizes)]
    if leaked := len(tasks.train) - len(
        tasks.visible_to_improver(ctx.config.evidence.show_validation)
    ):
        said = f"{plural(leaked, 'training task')} also held out; the improver will not see those"
        findings.append(("warning", "tasks", said))
    judged = {task.family for task in tasks.validation.values()}
    if shared := sum(task.family in judged for task in tasks.test.values()):
        findings.append(("warning", "tasks", f"{plural(shared, 'test task')} also in validation"))
    if withheld := tasks.withheld_columns():
        said = f"the strategy is not given {some(withheld)}; tasks.public lists what it may see"
        findings.append(("ok", "tasks", said))
    findings.append(("ok", "gate", f"{settings.scope} scope, alpha {settings.alpha:g}"))
    caveats = caveats_of(ctx.config, len(tasks.validation), ctx.state.climb.budget)
    return findings + [("warning", "gate", caveat) for caveat in caveats]


def _strategy(ctx: RunContext) -> list[Finding]:
    files = ctx.repo.files(ctx.state.champion)
    editable, shown = sum(map(ctx.view.editable, files)), len(ctx.view.shown(files))
    counts = f"{editable} editable, {shown - editable} read-only, {len(files) - shown} hidden files"
    findings = [("ok" if editable else "warning", "strategy", counts)]
    if ignored := ctx.runner.project.ignored:
        said = f"trials may also read what git ignores: {some(ignored)}; see strategy.exclude"
        findings.append(("ok", "strategy", said))
    if ctx.config.harness.allow:
        findings.append(("warning", "services", repeats_warning(ctx.config)))
    return findings


def _sandbox(ctx: RunContext) -> Finding:

    name, docker = ctx.sandbox.name, ctx.config.docker
    level = "ok" if isolates(ctx.sandbox) else "warning"
    if in_own_images(ctx.config):
        return level, "sandbox", f"each task's own container for trials; {name} for the improver"
    if name != "docker":
        return level, "sandbox", name
    image = docker.image or docker.dockerfile or "this machine's programs"
    limits = f"{docker.cpus:g} CPUs, {docker.memory_mb:,} MiB and {docker.processes:,} processes"
    return "ok", "sandbox", f"docker, with {image}; a job may use {limits}"


async def _trial(ctx: RunContext) -> list[Finding]:
    split: Split = "train" if ctx.tasks.train else "validation"
    task = next(iter(ctx.tasks.of(split).values()))
    warnings: list[Finding] = []
    ctx.runner.warn = lambda text: warnings.append(("warning", "models", text))
    spec = TrialSpec("doctor", 0, "smoke", ctx.state.champion, split, task.id)
    [trial] = await ctx.run_trials("one trial", [spec])
    trace = read_trace(ctx.workspace.traces, trial)
    findings = [*_calls(ctx, trace), *warnings, _outcome(ctx, trial, trace), *_answer(task, trace)]
    findings += [("warning", "cause", cause) for cause in likely_causes(ctx.config, task, trace)]
    if trial.status != "graded" or not ctx.config.strategy.verify_edits:
        return findings
    return [*_edits(ctx, await verify_edits(ctx, every_file=True, first=trace)), *findings]


def _outcome(ctx: RunContext, trial: Trial, trace: Json) -> Finding:
    if trial.set_aside:
        return "failed", "trial", f"Task {trial.task} cannot be scored. {trial.set_aside}"
    if trial.status != "graded":
        return "failed", "trial", f"No answer to task {trial.task}. {describe_failure(ctx, trial)}"
    if why := why_unanswered(trace):
        return "failed", "trial", f"The model gave task {trial.task} no answer. {why}"
    said = f"task {trial.task} scored {trial.score:g} in {trial.seconds:.1f} s; {trial.usage}"
    return "ok", "trial", said


def _answer(task: Task, trace: Json) -> Iterator[Finding]:
    if trace["status"] == "graded":
        shown = {
            "answer": trace["answer"],
            "expected": task.expected,
            "feedback": trace["feedback"],
        }
        yield from (("ok", name, one_line(text, 300)) for name, text in shown.items() if text)


def _calls(ctx: RunContext, trace: Json) -> Iterator[Finding]:
    if calls := model_calls(ctx.config, trace):
        yield "ok", "models", calls
    yield from (("warning", "models", said) for said in differences(trace))
    if not why_unanswered(trace) and (limit := cut_off_at(trace, unanswered=False)):
        yield "warning", "models", cut_off_message(trace) or f"a reply was cut off at {limit}"
    yield from ((level, "services", said) for level, said in service_calls(trace))
    if messages := trace.get("conversation"):
        yield "ok", "user", f"{plural(len(messages), 'message')}; {Usage(**trace['user_usage'])}"


def _edits(ctx: RunContext, reach: EditCheck) -> Iterator[Finding]:
    if reach.reached:
        yield (
            "ok",
            "edits",
            f"a change to each of these reached the trial: {some(reach.reached, 40)}",
        )
    if problem := reach.problem():
        yield "failed" if reach.shadowed or may_run_stale_copy(ctx) else "warning", "edits", problem
    elif reach.unused:
        yield "warning", "edits", f"a change made no difference on this task: {some(reach.unused)}"
    if reach.untested:
        yield "warning", "edits", f"not verified for {some(reach.untested)}"
    if reach.skipped and may_run_stale_copy(ctx):
        yield "warning", "edits", f"not checked, as {reach.skipped}"
