"""The part of the wiring that puts a study together."""

from contextlib import ExitStack, closing
from dataclasses import replace

from supervisor.config.learning import TUNED, ArmName, MemoryConfig
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.experiments.separate_record import strategies, within_limits
from supervisor.experiments.study.arms import Arm, Notes, StoreMemory
from supervisor.experiments.study.plan import TEACHER, StudyPlan, make_plan
from supervisor.experiments.study.run import Study
from supervisor.experiments.study.weights import Weights
from supervisor.journal.records import Noted
from supervisor.loop.context import RunContext
from supervisor.loop.sync import note_settings
from supervisor.text import some
from supervisor.trials.memory.writer import Writer
from supervisor.wiring.hooks import make_learner, make_recall

# The evolved arm has the memory that [memory] describes.
SWITCHES = {
    "notes": {"probes": False, "search": False},
    "memory": {"probes": False, "search": False},
    "executable": {"probes": True, "search": False},
    "search": {"probes": True, "search": True},
}


async def run_study(ctx: RunContext, workspace: Workspace) -> None:
    """Plan or resume a study. `ctx` has the study's own record, and `workspace` the loop's."""
    plan, memory = _plan(ctx, workspace), workspace.config.memory or MemoryConfig()
    with ExitStack() as stack:
        own = {n: _arm(ctx, plan, n, memory, stack) for n in plan.arms if n not in TUNED}
        arms = {name: own.get(name) or _tuned(ctx, plan, name, own) for name in plan.arms}
        if "plan" not in ctx.state.noted:
            note_settings(ctx)
            ctx.journal.append(Noted(name="plan", value=plan.model_dump()))
            ctx.report.say(f"Planned: {plan.trials:,} trials in the arms {some(plan.arms, 20)}.")
            ctx.report.say(f"The rule: {plan.rule}")
        await within_limits(ctx, Study(ctx, plan, arms, memory.scope).run())


def _plan(ctx: RunContext, workspace: Workspace) -> StudyPlan:
    if "plan" in ctx.state.noted:
        plan = StudyPlan(**ctx.state.noted["plan"])
        then, now = plan.setup, make_plan(workspace, ctx.tasks, "", "").setup
        if changed := [name for name in then | now if then.get(name) != now.get(name)]:
            raise BadInput(
                f"Changed since this study was planned: {some(changed)}. Put that back, or start "
                "another study with --name."
            )
        return plan
    first, champion = (ctx.repo.commit(files, [], "Studied") for files in strategies(workspace))
    if "evolved" in workspace.config.study.arms and first == champion:
        raise BadInput(
            'The arm "evolved" needs a promoted strategy. Run `supervisor run` first, or take '
            "that arm out of study.arms."
        )
    for name, commit in {"first": first, "champion": champion}.items():
        ctx.repo.point(f"refs/heads/{name}", commit)
    return make_plan(workspace, ctx.tasks, first, champion)


def _arm(
    ctx: RunContext, plan: StudyPlan, name: ArmName, memory: MemoryConfig, stack: ExitStack
) -> Arm:
    runner, folder = ctx.runner, ctx.workspace.state
    if name == "bare":
        return Arm(runner, plan.first)
    if name == "reference":
        assert ctx.config.study.reference
        model = ctx.make_model(ctx.config.study.reference, "study.reference")
        return Arm(replace(runner, model=model), plan.first)
    memory = memory.model_copy(update=SWITCHES.get(name, {}))
    learner = make_learner(ctx, memory, plan.stream)
    if name == "notes":
        notes = Notes(learner, folder / "notes.md")
        return Arm(replace(runner, hooks=[*runner.hooks, notes]), plan.first, notes)
    store = stack.enter_context(closing(Writer(folder / f"{name}.sqlite")))
    runner = replace(runner, hooks=[*runner.hooks, make_recall(ctx, memory, lambda _: store)])
    commit = plan.champion if name == "evolved" else plan.first
    return Arm(runner, commit, StoreMemory(learner, store))


def _tuned(ctx: RunContext, plan: StudyPlan, name: ArmName, others: dict[ArmName, Arm]) -> Arm:
    runner = others[TEACHER if name == "weights-memory" else "bare"].runner
    return Arm(runner, plan.first, tuned=Weights(ctx, plan.first).commit_at)
