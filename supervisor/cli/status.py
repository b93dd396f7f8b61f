"""`status`, `show` and `frontier`. They take no lock, so they work during a run."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import Json, here, print_json, say, table, when
from supervisor.errors import BadInput, CheckFailed
from supervisor.text import one_line, plural, some

if TYPE_CHECKING:
    from supervisor.api import results
    from supervisor.api.results import Status
    from supervisor.config.workspace import Workspace
    from supervisor.journal.state import Candidate

SHOWN = "The improver was shown the validation tasks, so only `supervisor test` is held out."
ROWS = 20


def status(as_json: Json = False) -> None:
    """Show the champion, every candidate's verdict, and the total cost."""
    from supervisor import api

    result = api.status()
    if as_json:
        return print_json(result)
    if not result.champion:
        return say("Nothing has run yet. Start with `supervisor run`.")
    if rows := [(c.id, _outcome(c), c.trials, c.reason) for c in result.candidates]:
        say(table(("id", "outcome", "trials", "reason"), rows), "")
    return say(*_summary(result, result.champion))


def _summary(status: "Status", champion: str) -> Iterator[str]:
    from supervisor.reports.challenger import budget_warning, lead_lines

    budget, waiting = status.error_budget, "; `supervisor apply` writes it to your folder"
    if status.challenger_applied:
        waiting = "; your folder has the unproven challenger"
    yield f"Champion: {champion[:10]}{'' if status.applied else waiting}"
    yield from lead_lines(status.lead.model_dump() if status.lead else None)
    counts = f"{plural(status.iterations, 'iteration')}, {plural(status.trials, 'trial')}"
    yield f"Spent: {counts}, {status.spend}"
    renewed = f", since the last of {plural(budget.renewals, 'renewal')}" * bool(budget.renewals)
    used = f"{budget.spent:.4f} of {budget.alpha:g} used"
    yield f"Error budget: {used}, {budget.left:.4f} left{renewed}"
    yield from filter(None, [budget_warning(budget.model_dump())])
    yield f"Test-set evaluations: {status.test_looks}"
    if status.awaiting:
        yield f"Candidate {status.awaiting} awaits `supervisor approve` or `supervisor revert`."
    if status.rehearings_owed:
        yield f"To be heard again after a revert: {some(map(str, status.rehearings_owed))}"
    if status.violations:
        yield "Refused edits: " + ", ".join(f"{n} {name}" for name, n in status.violations.items())
    if denied := status.requests_denied:
        yield f"Model settings that a strategy asked for and was not given: {denied}"
    for task, reason in status.set_aside.items():
        yield f"Set aside, at 0 for every strategy: {task}. {reason}"
    if status.validation_shown:
        yield SHOWN
    if run := status.run:
        yield f"Last run: {run.stopped or 'unfinished'} ({run.done} of {run.iterations})"
    if halt := status.halt:
        yield f"Halted at {when(halt.at)}: {status.halted}"
        yield f"Once that is fixed, `{halt.resume}` carries on."


def _outcome(candidate: "Candidate | results.Candidate") -> str:
    unproven = candidate.kept and candidate.outcome == "inconclusive"
    return "inconclusive (kept)" if unproven else candidate.outcome


def show(
    candidate_id: Annotated[int, typer.Argument(metavar="ID")],
    every: Annotated[bool, typer.Option("--all", help="List every task.")] = False,
    as_json: Json = False,
) -> None:
    """Show one candidate: its hypothesis, diff, verdict, per-task table and diagnosis."""
    from supervisor.journal.git.objects import Repo
    from supervisor.journal.metrics import metric_changes
    from supervisor.journal.records import task_of
    from supervisor.journal.store import read_state
    from supervisor.journal.verdict_table import HEADER, gain_lines, task_rows
    from supervisor.loop.gc import trimmed_candidates
    from supervisor.loop.lessons.draft import parse_draft
    from supervisor.reports.status import candidate_of, find_candidate

    workspace = here()
    state = read_state(workspace.journal)
    candidate = find_candidate(state, candidate_id)
    trimmed = candidate.id in [each.id for each in trimmed_candidates(state)]
    proposed, verdict = candidate.proposed, candidate.verdict
    diff = Repo(workspace.git).diff(candidate.parent, candidate.commit)
    diagnosis = parse_draft(candidate.draft or "").diagnosis
    metrics = metric_changes(state, candidate)
    if as_json:
        more = {"diff": diff, "diagnosis": diagnosis, "violations": proposed.violations}
        more |= {"metrics": metrics}
        return print_json(candidate_of(candidate) | more | {"verdict": verdict, "trimmed": trimmed})
    say(
        f"Candidate {candidate.id} ({proposed.origin}, {candidate.commit[:10]}): "
        f"{_outcome(candidate)}"
    )
    say(*([violation.message for violation in proposed.violations] or [candidate.reason]))
    if verdict:
        say(
            *[f"The gate had said: {verdict.reason}"] * bool(candidate.reverted),
            *gain_lines(candidate),
        )
    say(*(f"Metric {change}." for change in metrics))
    if proposed.rehears:
        say(f"This is candidate {proposed.rehears}'s change, heard again.")
    if proposed.based_on:
        say(f"It builds on candidate {some(map(str, proposed.based_on))}.")
    if proposed.saw_validation:
        say(SHOWN)
    if trimmed:
        say("`supervisor gc` removed its traces, so `replay` can only recompute its verdict.")
    say("", f"Hypothesis: {proposed.rationale or '(none)'}")
    if diagnosis:
        say(f"Diagnosis: {diagnosis}")
    if verdict and verdict.tasks:
        rows, more_rows = task_rows(verdict, None if every else ROWS)
        raced = candidate.race and not verdict.confirmed
        header = ["parent" if raced and name == "champion" else name for name in HEADER]
        inputs = _inputs(workspace, training=task_of(verdict.tasks[0].task)[0] == "train")
        rows = [[*row, one_line(inputs.get(row[0], ""), 50)] for row in rows]
        say(
            "",
            table((*header, "input"), rows),
            *[f"and {more_rows} more (--all)"] * bool(more_rows),
        )
    return say("", diff.rstrip())


def _inputs(workspace: "Workspace", training: bool) -> dict[str, str]:
    """Task inputs by id, as an id may be only a hash. Empty if the task file is unreadable."""
    from supervisor.journal.records import TRAINING
    from supervisor.tasks.task import as_text, load_tasks

    config = workspace.config.tasks
    name, prefix = (config.train, TRAINING) if training else (config.validation, "")
    try:
        tasks = load_tasks(workspace.path(name), config) if name else []
    except BadInput:
        return {}
    return {prefix + task.id: as_text(task.row["input"]) for task in tasks}


def frontier(
    max_cost: Annotated[
        float | None, typer.Option(help="Pick the best at or under this cost for a trial.")
    ] = None,
    checkout: Annotated[
        Path | None, typer.Option(help="Write the pick's files to this new folder.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the Pareto frontier of score against cost (dollars, or else tokens)."""
    from supervisor.journal.git.source import check_out
    from supervisor.journal.store import read_state
    from supervisor.loop.evidence import archive

    workspace = here()
    state = read_state(workspace.journal)
    best = archive.frontier(archive.archive(state))
    if not best:
        raise BadInput("Nothing has been measured yet. Run `supervisor run` first.")
    unit = "tokens" if best[0].dollars is None else "dollars"
    pick = next((e for e in reversed(best) if max_cost is None or e.cost <= max_cost), None)
    if as_json:
        listed = [asdict(entry) | {"cost": entry.cost} for entry in best]
        print_json({"unit": unit, "frontier": listed, "pick": pick and pick.id})
    else:
        rows = [
            (
                e.id,
                "champion" if e.commit == state.champion else e.outcome,
                f"{e.score:.0%}",
                f"{e.cost:,.0f}" if unit == "tokens" else f"{e.cost:.3g}",
                e.trials,
            )
            for e in best
        ]
        say(table(("id", "outcome", "score", f"{unit} a trial", "trials"), rows), "")
        say("Scores are rough estimates; only a promotion is proof.")
        say(*[f"Best within the limit: candidate {pick.id}."] if pick and max_cost else [], "")
    if pick is None:
        raise CheckFailed(f"No strategy costs {max_cost:g} {unit} a trial or less.")
    if checkout:
        check_out(workspace, pick.commit, checkout)
