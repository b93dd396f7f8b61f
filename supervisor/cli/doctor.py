"""`doctor`."""

from typing import TYPE_CHECKING

import typer

from supervisor.cli.common import Json, here, print_json, say
from supervisor.errors import Outage
from supervisor.text import plural, some

if TYPE_CHECKING:
    from supervisor.loop.rig import Rig

Finding = tuple[str, str, str]  # ok, warning or failed; what was checked; what was found


def doctor(as_json: Json = False) -> None:
    """Check the settings, tasks, sandbox and model, and run one real trial. It records nothing."""
    from supervisor.cli.wiring import aside, with_rig

    with aside(here()) as workspace:
        findings = with_rig(workspace, _examine, improving=True, quiet=True)
    healthy = all(level != "failed" for level, _, _ in findings)
    if as_json:
        checks = [dict(zip(("level", "check", "detail"), f, strict=True)) for f in findings]
        print_json({"ok": healthy, "checks": checks})
    else:
        say(*(f"{level:8}{check:10}{detail}" for level, check, detail in findings))
    if not healthy:
        raise typer.Exit(1)


async def _examine(rig: "Rig") -> list[Finding]:
    from supervisor.loop.syncing import catch_up
    from supervisor.loop.tidying import check_editable

    catch_up(rig)
    check_editable(rig)
    return [*_tasks(rig), _strategy(rig), _sandbox(rig), *await _improver(rig), await _trial(rig)]


def _tasks(rig: "Rig") -> list[Finding]:
    from supervisor.evidence.facts import caveats_of

    tasks, settings = rig.tasks, rig.config.gate_table.settings()
    sizes = ", ".join(f"{len(listed):,} {name}" for name, listed in vars(tasks).items())
    findings = [("ok", "tasks", sizes)]
    if leaked := len(tasks.train) - len(tasks.studyable(rig.config.evidence.show_validation)):
        said = f"{plural(leaked, 'training task')} also held out; the improver will not see those"
        findings.append(("warning", "tasks", said))
    judged = {task.family for task in tasks.validation.values()}
    if shared := sum(task.family in judged for task in tasks.test.values()):
        findings.append(("warning", "tasks", f"{plural(shared, 'test task')} also in validation"))
    if withheld := tasks.withheld_columns():
        said = f"the strategy is not given {some(withheld)}; tasks.public lists what it may see"
        findings.append(("ok", "tasks", said))
    findings.append(("ok", "gate", f"{settings.scope} scope, alpha {settings.alpha:g}"))
    caveats = caveats_of(rig.config, len(tasks.validation), rig.state.climb.budget)
    return findings + [("warning", "gate", caveat) for caveat in caveats]


def _strategy(rig: "Rig") -> Finding:
    files = rig.repo.files(rig.state.champion)
    editable, shown = sum(map(rig.view.editable, files)), len(rig.view.shown(files))
    counts = f"{editable} editable, {shown - editable} read-only, {len(files) - shown} hidden files"
    return "ok" if editable else "warning", "strategy", counts


def _sandbox(rig: "Rig") -> Finding:
    from supervisor.sandboxes.choose import in_own_images

    name, docker = rig.sandbox.name, rig.config.docker
    level = "warning" if name == "none" else "ok"
    if in_own_images(rig.config):
        return level, "sandbox", f"each task's own container for trials; {name} for the improver"
    if name != "docker":
        return level, "sandbox", name
    image = docker.image or docker.dockerfile or "this machine's programs"
    limits = f"{docker.cpus:g} CPUs, {docker.memory_mb:,} MiB and {docker.processes:,} processes"
    return "ok", "sandbox", f"docker, with {image}; a job may use {limits}"


async def _improver(rig: "Rig") -> list[Finding]:
    from supervisor.gateway.model import HELLO
    from supervisor.sandboxes.base import Clock

    if rig.improver_model:
        try:
            await rig.improver_model.call("chat", HELLO, {}, Clock())
        except Outage as error:
            return [("failed", "improver", str(error))]
    return [("ok", "improver", rig.config.improver.kind)]


async def _trial(rig: "Rig") -> Finding:
    from supervisor.loop.measuring import mishap
    from supervisor.tasks.task import Split
    from supervisor.trials.runner import Plan

    split: Split = "train" if rig.tasks.train else "validation"
    task = next(iter(rig.tasks.of(split)))
    try:
        [trial] = await rig.run_trials(
            "one trial", [Plan("doctor", 0, "smoke", rig.state.champion, split, task)]
        )
    except Outage as error:
        return "failed", "trial", str(error)
    if trial.status != "graded":
        return "failed", "trial", f"No answer to task {task}. {mishap(rig, trial)}"
    return (
        "ok",
        "trial",
        f"task {task} scored {trial.score:g} in {trial.seconds:.1f} s; {trial.usage}",
    )
