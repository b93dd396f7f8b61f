"""`plan`."""

from dataclasses import asdict
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer

from supervisor.cli.common import Json, here, print_json, say, table
from supervisor.text import plural

if TYPE_CHECKING:
    from supervisor.loop.rig import Rig

ROWS = 15


def plan(
    iterations: Annotated[int, typer.Option("--iterations", "-n", min=1, help="Of the run.")] = 50,
    as_json: Json = False,
) -> None:
    """From the baseline: the noise, the points that a run can win, and its cost."""
    from supervisor.cli.wiring import with_rig
    from supervisor.loop.run import measure
    from supervisor.loop.syncing import catch_up

    async def work(rig: "Rig") -> dict[str, Any]:
        catch_up(rig)
        await measure(rig)
        rig.report.doing("simulating the gate")
        return _forecast(rig, iterations)

    result = with_rig(here(), work, quiet=as_json)
    if as_json:
        return print_json(result)
    tasks = sorted(result["tasks"], key=lambda task: -task["noise"])
    rows = [(t["task"], t["trials"], f"{t['rate']:.2f}", f"{t['noise']:.2f}") for t in tasks[:ROWS]]
    if any(task["trials"] > 1 for task in tasks):
        say(table(("task", "trials", "score", "noise"), rows))
        say(*[f"and {len(tasks) - ROWS} no noisier (--json)"] * (len(tasks) > ROWS), "")
    gain, fix, expected = result["smallest_gain"], result["smallest_fix"], result["expected"]
    dollars = "" if expected["dollars"] is None else f"${expected['dollars']:,.2f}, "
    return say(
        f"The champion scores {result['mean_score']:.1%} on {plural(len(tasks), 'task')}.",
        *_points(result),
        f"Smallest {'lead proven' if result['points_won'] else 'gain kept'} 80% of the time: "
        + (f"{100 * gain:.0f} points spread out" if gain else "none spread out")
        + (f", or {plural(fix, 'task')} fixed." if fix else "."),
        f"A useless candidate costs the gate about {result['useless_trials']:,} trials"
        + (f", a good one {result['good_trials']:,}." if result["good_trials"] else "."),
        f"{plural(iterations, 'iteration')}: about {expected['trials']:,} trials, {dollars}"
        f"{expected['tokens']:,} tokens and {expected['minutes']:,.0f} minutes, if candidates "
        "cost what the champion does. The improver's own cost, and any learning, come on top.",
        *(f"Warning: {warning}" for warning in result["warnings"]),
    )


def _points(result: dict[str, Any]) -> list[str]:
    if not result["points_won"]:
        return []
    low, mean, high = (100 * points for points in result["points_won"])
    return [
        f"If edits are like those of published optimiser runs, {result['iterations']} of them win "
        f"about {mean:.0f} proven points ({low:.0f} to {high:.0f} in simulated runs), and "
        f"{100 * result['points_offered']:.0f} with the unproven steps."
    ]


def _forecast(rig: "Rig", iterations: int) -> dict[str, Any]:
    import gates
    from gates.outlook import forecast_climb
    from supervisor.config.schema import CLIMB
    from supervisor.errors import BadInput
    from supervisor.loop.hearings import rebuild_gate
    from supervisor.loop.measuring import study_pool
    from supervisor.trials.stream import stream_rows, unlearned

    config, state = rig.config, rig.state
    gate = rebuild_gate(rig.state, rig.make_gate, config.gate_table.model_dump())
    if not isinstance(gate, gates.Gate):
        raise BadInput("`plan` simulates the default gate only. Remove gate.rule to use it.")
    trials = [t for batch in state.batches.values() for t in batch.values()]
    own = [
        t for t in trials if t.commit == state.champion and t.batch.startswith(f"{state.epoch}/")
    ]
    each_dollars = fmean(trial.usage.dollars or 0.0 for trial in own)
    studied = min(
        config.evidence.candidate_trials, len(state.batch(state.training_batch(state.challenger)))
    )
    beside = iterations * (studied + bool(studied))  # the training sample and the smoke trial
    streamed = iterations * len(stream_rows(config, rig.tasks))  # one at a time
    beside += streamed
    caps = [config.limits.trials] if config.limits.trials else []
    each_minutes = fmean(trial.seconds + trial.aid_seconds for trial in own) / 60 / config.workers
    if config.limits.dollars and each_dollars:
        caps.append(int((config.limits.dollars - (state.usage.dollars or 0.0)) / each_dollars))
    if config.limits.minutes and each_minutes:
        caps.append(int(config.limits.minutes / each_minutes))
    room = max(0, min(caps) - beside) if caps else None
    given: dict[str, Any] = {"candidates": iterations, "max_trials": room}
    if config.gate_table.rule == CLIMB:
        rows = len(unlearned(config, rig.tasks))
        given |= {"train": rows, "studied": min(rows, len(study_pool(rig)))}
        forecast = forecast_climb(gate, budget=state.climb.budget, **given)
        beside += forecast.steps * len(state.batch(state.training_batch(state.challenger)))
    else:
        forecast = gates.forecast(gate, width=config.workers, **given)
    total = forecast.run_trials + beside
    priced = any(trial.usage.dollars is not None for trial in own)
    return asdict(forecast) | {
        "iterations": iterations,
        "expected": {
            "trials": total,
            "tokens": round(total * fmean(trial.usage.tokens for trial in own)),
            "dollars": total * each_dollars if priced else None,
            "minutes": (total + streamed * (config.workers - 1)) * each_minutes,
        },
    }
