"""`replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import Json, here, print_json, say, table
from supervisor.cli.reading import ROWS, check_out, find_candidate
from supervisor.errors import BadInput, CheckFailed
from supervisor.text import plural, some

if TYPE_CHECKING:
    from supervisor.config.workspace import Workspace
    from supervisor.loop.rig import Rig


def replay(
    candidate_id: Annotated[int | None, typer.Argument(metavar="[ID]")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every candidate, in place of ID.")] = False,
    task: Annotated[
        str | None, typer.Option(help="Only this task's trials, and print their traces.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Run fresh trials on the real model instead.")
    ] = False,
    onto: Annotated[
        str | None, typer.Option(metavar="champion", help="Give its change a new hearing.")
    ] = None,
    checkout: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write its files to this new folder.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Recompute a verdict and rerun its trials from the record, with no model or key."""
    from supervisor.journal.store import read_state

    modes = {"--all": every, "--live": live, "--onto": onto, "--checkout": checkout}
    given = [name for name, value in (modes | {"--task": task and not live}).items() if value]
    if len(given) > 1:
        raise BadInput(f"{given[0]} and {given[1]} do not go together. Give one of them.")
    if every == (candidate_id is not None):
        raise BadInput("Give a candidate's id, or --all. `supervisor status` lists the ids.")
    if onto not in (None, "champion", "challenger"):
        raise BadInput("Only the champion, with any kept steps, is built on: --onto champion.")
    workspace = here()
    state = read_state(workspace.journal)
    if candidate_id is None:
        return _offline(workspace, [c.id for c in state.candidates], None, as_json)
    if checkout:
        # Candidate 0, as the evidence has it, is the strategy that the baseline measured.
        first = state.epoch_start if candidate_id == 0 else ""
        commit = first or find_candidate(state, candidate_id).commit
        check_out(workspace, commit, checkout)
        if as_json:
            return print_json({"id": candidate_id, "commit": commit, "folder": checkout})
        return say(f"Wrote candidate {candidate_id} ({commit[:10]}) to {checkout}.")
    candidate = find_candidate(state, candidate_id)
    if onto:
        return _onto(workspace, candidate.id, as_json)
    if live:
        return _live(workspace, candidate.id, task, as_json)
    return _offline(workspace, [candidate.id], task, as_json)


def _offline(workspace: "Workspace", numbers: list[int], task: str | None, as_json: bool) -> None:
    import sys

    from supervisor.cli.progress import Progress
    from supervisor.cli.wiring import gate_maker, offline_runner, until_stopped
    from supervisor.journal.store import fold, read_entries
    from supervisor.replay.outcome import Replayed, replay_candidate
    from supervisor.replay.verdicts import recompute

    if not numbers:
        raise BadInput("There is no candidate yet. Run `supervisor run` first.")
    entries = read_entries(workspace.journal)
    state, verdicts = fold(entries), recompute(entries, gate_maker(workspace), set(numbers))

    async def work() -> list[Replayed]:
        results = []
        async with offline_runner(workspace) as (runner, warning):
            with Progress(None, sys.stderr if as_json else sys.stdout) as report:
                if warning:
                    report.say(warning)
                for number in numbers:
                    which = state.candidates[number - 1], verdicts.get(number), task
                    result = await replay_candidate(workspace, runner, state, *which, report.doing)
                    results.append(result)
                    for line in () if as_json else result.lines():
                        report.say(line)
        return results

    results = until_stopped(work())
    diverged = [str(result.candidate.id) for result in results if not result.same]
    if as_json:
        print_json({"same": not diverged, "candidates": [result.json() for result in results]})
    if diverged:
        raise CheckFailed(f"The replay differs from the record for candidate {some(diverged)}.")
    if len(results) > 1 and not as_json:
        trials = plural(sum(len(result.reruns) for result in results), "trial")
        gone = sum(result.trimmed for result in results)
        rest = f" Another {gone:,} have no trace since `supervisor gc`." * bool(gone)
        say(f"All {len(results)} candidates replay as recorded, in {trials}.{rest}")


def _live(workspace: "Workspace", number: int, task: str | None, as_json: bool) -> None:
    from supervisor.cli.wiring import with_rig
    from supervisor.evidence.traces import read_trace, trace_text
    from supervisor.journal.records import Trial
    from supervisor.loop.syncing import catch_up
    from supervisor.replay.live import run_live, side_by_side
    from supervisor.replay.rerun import trials_of

    async def work(rig: "Rig") -> tuple[list[Trial], list[Trial]]:
        recorded = trials_of(rig.state, rig.state.candidates[number - 1], task)
        if not recorded:
            raise BadInput(f"Candidate {number} had no trial, so there is none to run again.")
        catch_up(rig)
        return recorded, await run_live(rig, number, recorded)

    recorded, fresh = with_rig(workspace, work, quiet=as_json)
    rows = side_by_side(recorded, fresh)
    if as_json:
        return print_json({"id": number, "trials": len(fresh), "tasks": rows})
    for trial in fresh if task else ():
        say(f"##### {trial.arm}", trace_text(trial, read_trace(workspace.traces, trial)))
    moved = [row for row in rows if row["fresh"] != row["recorded"]]
    cells = [[f"{v:.2f}" if isinstance(v, float) else v for v in row.values()] for row in moved]
    if moved:
        say(table(list(moved[0]), cells[:ROWS]), "")
    return say(
        f"{plural(len(fresh), 'fresh trial')}: the mean moved in {len(moved)} of "
        f"{plural(len(rows), 'pair')} of task and arm. The verdict stands; `supervisor replay "
        f"{number} --onto champion` gives a new one."
    )


def _onto(workspace: "Workspace", number: int, as_json: bool) -> None:
    from supervisor.cli.wiring import with_rig
    from supervisor.loop.by_hand import require_idle
    from supervisor.loop.challenging import open_chain
    from supervisor.loop.rehearing import rehear_on_request
    from supervisor.loop.run import measure, settle
    from supervisor.loop.syncing import catch_up
    from supervisor.reports.status import candidate_of

    async def work(rig: "Rig") -> None:
        catch_up(rig)
        state = rig.state
        heard = state.candidates[number - 1]
        if heard.unproven:  # it is in the challenger already, so that is what gets a new hearing
            await measure(rig)
            if heard.unproven and not state.climb.hearing:  # an edit by hand may have displaced it
                open_chain(rig)
        else:
            if not (state.pending and state.pending.proposed.rehears == number):  # else it resumes
                require_idle(rig)
                await measure(rig)
                await rehear_on_request(rig, heard)
            heard = state.candidates[-1]
        await settle(rig)
        if as_json:
            print_json(candidate_of(heard))

    with_rig(workspace, work, quiet=as_json)
