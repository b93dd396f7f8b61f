"""`tune`, and the wins that it and `export` take."""

from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import Json, here, overriding, print_json
from supervisor.errors import BadInput
from supervisor.text import some

if TYPE_CHECKING:
    from supervisor.config.workspace import Workspace
    from supervisor.loop.rig import Rig
    from supervisor.tuning.wins import Wins

From = Annotated[
    str, typer.Option("--study", help="NAME/ARM: the wins on a study's stream instead.")
]


def tune(
    practice: Annotated[
        int, typer.Option(min=0, help="First run the champion on so many training tasks.")
    ] = 0,
    study: From = "",
    max_trials: Annotated[int | None, typer.Option(help="Stop the gate after so many.")] = None,
    as_json: Json = False,
) -> None:
    """Train an adapter on passing training trials, and send it through the gate. It resumes."""
    from supervisor.cli.wiring import with_rig
    from supervisor.journal.records import TUNING
    from supervisor.journal.store import read_state
    from supervisor.loop import run, syncing, tidying, tuning
    from supervisor.loop.by_hand import require_idle
    from supervisor.reports.status import candidate_of
    from supervisor.tuning.training import check_trainable

    workspace = overriding(here(), "limits", trials=max_trials)
    check_trainable(workspace.config)
    if practice and study:
        raise BadInput("--study takes that study's wins alone. Leave out --practice.")
    pending, least = read_state(workspace.journal).pending, workspace.config.tune.min_wins
    if not practice and not pending:  # before the model is even downloaded
        tuning.require_enough(wins_of(workspace, study, plain=True), least)

    async def work(rig: "Rig") -> None:
        state = rig.state
        syncing.catch_up(rig)
        tidying.sweep(rig)
        if not (state.pending and state.pending.proposed.origin == TUNING):
            require_idle(rig)
            if state.edit:
                await syncing.adopt_edit(rig)
            await tuning.practise(rig, practice)
            tuning.require_enough(wins := wins_of(workspace, study, plain=True), least)
            tidying.renew_memory(rig)
            await tuning.propose_adapter(rig, wins)
        candidate = state.candidates[-1].id
        reason = await run.run(rig, 1, workspace.config.limits)
        if not (heard := state.candidates[candidate - 1]).done:
            rig.report.say(f"Stopped: {reason}. `supervisor tune` carries on.")
        elif heard.outcome == "promoted":
            rig.report.say("The champion has the adapter. The next run starts a fresh baseline.")
        if as_json:
            print_json(candidate_of(heard))

    with_rig(workspace, work, quiet=as_json)


def wins_of(workspace: "Workspace", study: str, plain: bool) -> "Wins":
    from supervisor.cli.study import study_workspace
    from supervisor.journal.store import read_state
    from supervisor.study.plan import TEACHER, stream_batch
    from supervisor.tasks.task import TaskSets
    from supervisor.tuning.wins import collect, latest_first

    tasks = TaskSets.load(workspace)
    if not study:
        return collect(workspace, tasks, latest_first(read_state(workspace.journal)), plain)
    name, _, arm = study.partition("/")
    own = study_workspace(workspace, name)
    state = read_state(own.journal)
    if not (trials := state.batch(stream_batch(arm or TEACHER))):
        arms = [batch.split("/")[0] for batch in state.batches if batch.endswith("/stream")]
        fix = f"Its arms with one: {some(arms)}" if arms else "Check the name"
        raise BadInput(f"--study: there is no stream of {study}. {fix}.")
    return collect(own, tasks, trials, plain)
