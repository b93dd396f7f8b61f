"""The workspace and its candidates as plain data, for `--json` and for text alike."""

from dataclasses import asdict
from typing import Any

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.journal.state import Candidate, State
from supervisor.reports.challenger import budget_of, lead_of_challenger


def status_of(workspace: Workspace, state: State) -> dict[str, Any]:
    """The workspace's status, as JSON data."""
    settings, run = workspace.config.gate_table.settings(), state.run
    return {
        "iterations": state.iterations,
        "champion": state.champion or None,
        "challenger": state.challenger or None,
        "lead": lead_of_challenger(state, settings),
        "trials": state.trials,
        "candidates": [candidate_of(candidate) for candidate in state.candidates],
        "first": state.first or None,
        "applied": state.folder == state.champion,
        "challenger_applied": bool(state.steps) and state.folder == state.challenger,
        "awaiting": state.awaiting and state.awaiting.id,
        "baselines": state.epoch,
        "run": run
        and {
            "iterations": run.iterations,
            "done": state.iterations - run.first,
            "trials": run.trials,
            "seconds": round(run.seconds, 1),
            "stopped": run.reason,
        },
        "halted": state.halt and state.halt.reason,
        "halt": state.halt and {"at": state.halted_at, "resume": state.halt.resume},
        "spend": asdict(state.usage) | {role: asdict(usage) for role, usage in state.spend.items()},
        "error_budget": budget_of(state, settings),
        "rehearings_owed": state.rehearings,
        "violations": dict(state.violations),
        "requests_denied": state.denied,
        "set_aside": state.set_aside,
        "test_looks": len(state.looks),
        "validation_shown": validation_shown(workspace, state),
    }


def validation_shown(workspace: Workspace, state: State) -> bool:
    """Whether the improver was ever shown validation tasks, even if the setting is now off."""
    shown = any(candidate.proposed.saw_validation for candidate in state.candidates)
    return shown or workspace.config.evidence.show_validation


def candidate_of(candidate: Candidate) -> dict[str, Any]:
    """A candidate's summary, as JSON data."""
    verdict, race = candidate.verdict, candidate.estimate
    return {
        "id": candidate.id,
        "outcome": candidate.outcome,
        "kept": candidate.kept,
        "reason": candidate.reason,
        "commit": candidate.commit,
        "trials": candidate.trials,
        "parent": candidate.parent,
        "origin": candidate.proposed.origin,
        "baseline": candidate.epoch,
        "rationale": candidate.proposed.rationale,
        "rehears": candidate.proposed.rehears,
        "gain": verdict and verdict.gain,
        "interval": verdict and verdict.interval,
        "race": race and {"gain": race.gain, "interval": race.interval},
        "judged_with": [n for n in candidate.together if n != candidate.id],
        "based_on": candidate.proposed.based_on,
    }


def find_candidate(state: State, number: int) -> Candidate:
    """The candidate with this id. Raises BadInput if there is none."""
    if not 1 <= number <= len(state.candidates):
        known = (
            f"The ids are 1 to {len(state.candidates)}" if state.candidates else "None exists yet"
        )
        raise BadInput(f"There is no candidate {number}. {known}.")
    return state.candidates[number - 1]


def wants_challenger(state: State, which: str) -> bool:
    """Whether `which` names the challenger. Raises BadInput if there is no such strategy."""
    if which not in ("champion", "challenger"):
        raise BadInput(f'{which!r} is neither "champion" nor "challenger". Give one of those.')
    if not state.champion:
        raise BadInput("There is no champion yet. Run `supervisor run` first.")
    if which == "challenger" and not state.steps:
        raise BadInput("No unproven step is kept, so there is no challenger. Leave that word out.")
    return which == "challenger"
