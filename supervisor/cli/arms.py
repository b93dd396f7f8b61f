"""The part of the wiring that puts a study together."""

from contextlib import ExitStack, closing
from dataclasses import replace

from supervisor.cli.aids import make_learner, make_recall
from supervisor.config.learning import TUNED, ArmName, MemoryConfig
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.journal.records import Noted
from supervisor.loop.rig import Rig
from supervisor.memory.writer import Writer
from supervisor.study.apart import strategies, within_limits
from supervisor.study.arms import Arm, Notes, Remembering
from supervisor.study.plan import TEACHER, StudyPlan, make_plan
from supervisor.study.running import Study
from supervisor.study.weights import Weights
from supervisor.text import some

# The evolved arm has the memory that [memory] describes.
SWITCHES = {
    "notes": {"probes": False, "search": False},
    "memory": {"probes": False, "search": False},
    "executable": {"probes": True, "search": False},
    "search": {"probes": True, "search": True},
}


async def run_study(rig: Rig, workspace: Workspace) -> None:
    """`rig` has the study's own record, and `workspace` the loop's."""
    plan, memory = _plan(rig, workspace), workspace.config.memory or MemoryConfig()
    with ExitStack() as stack:
        own = {n: _arm(rig, plan, n, memory, stack) for n in plan.arms if n not in TUNED}
        arms = {name: own.get(name) or _tuned(rig, plan, name, own) for name in plan.arms}
        if "plan" not in rig.state.noted:
            rig.journal.append(Noted(name="plan", value=plan.model_dump()))
            rig.report.say(f"Planned: {plan.trials:,} trials in the arms {some(plan.arms, 20)}.")
            rig.report.say(f"The rule: {plan.rule}")
        await within_limits(rig, Study(rig, plan, arms, memory.scope).run())


def _plan(rig: Rig, workspace: Workspace) -> StudyPlan:
    if "plan" in rig.state.noted:
        plan = StudyPlan(**rig.state.noted["plan"])
        then, now = plan.setup, make_plan(workspace, rig.tasks, "", "").setup
        if changed := [name for name in then | now if then.get(name) != now.get(name)]:
            raise BadInput(
                f"Changed since this study was planned: {some(changed)}. Put that back, or start "
                "another study with --name."
            )
        return plan
    first, champion = (rig.repo.commit(files, [], "Studied") for files in strategies(workspace))
    if "evolved" in workspace.config.study.arms and first == champion:
        raise BadInput(
            'The arm "evolved" needs a promoted strategy. Run `supervisor run` first, or take '
            "that arm out of study.arms."
        )
    for name, commit in {"first": first, "champion": champion}.items():
        rig.repo.point(f"refs/heads/{name}", commit)
    return make_plan(workspace, rig.tasks, first, champion)


def _arm(rig: Rig, plan: StudyPlan, name: ArmName, memory: MemoryConfig, stack: ExitStack) -> Arm:
    runner, folder = rig.runner, rig.workspace.state
    if name == "bare":
        return Arm(runner, plan.first)
    if name == "reference":
        assert rig.config.study.reference
        model = rig.make_model(rig.config.study.reference, "study.reference")
        return Arm(replace(runner, model=model), plan.first)
    memory = memory.model_copy(update=SWITCHES.get(name, {}))
    learner = make_learner(rig, memory, plan.stream)
    if name == "notes":
        notes = Notes(learner, folder / "notes.md")
        return Arm(replace(runner, aids=[*runner.aids, notes]), plan.first, notes)
    store = stack.enter_context(closing(Writer(folder / f"{name}.sqlite")))
    runner = replace(runner, aids=[*runner.aids, make_recall(rig, memory, lambda _: store)])
    commit = plan.champion if name == "evolved" else plan.first
    return Arm(runner, commit, Remembering(learner, store))


def _tuned(rig: Rig, plan: StudyPlan, name: ArmName, others: dict[ArmName, Arm]) -> Arm:
    runner = others[TEACHER if name == "weights-memory" else "bare"].runner
    return Arm(runner, plan.first, tuned=Weights(rig, plan.first).commit_at)
