"""Fresh trials of a past candidate, on the real model. They are paid for, and decide nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from supervisor.errors import BadInput
from supervisor.journal.records import Sampled, Trial
from supervisor.loop.rig import Rig
from supervisor.replay.rerun import plan_of
from supervisor.text import digest, some


async def run_live(rig: Rig, number: int, recorded: Sequence[Trial]) -> list[Trial]:
    """The same tasks and arms with new seeds. An interrupted call carries on."""
    if gone := {t.task for t in recorded if t.task not in rig.tasks.of(t.split)}:
        raise BadInput(f"The task files no longer have {some(sorted(gone))}. Restore them.")
    which = digest([rig.state.setup, [trial.trace for trial in recorded]])[:8]
    done = sum(name.startswith(f"live/{number}-{which}") for name in rig.state.sampled)
    batch = f"live/{number}-{which}-{done + 1}"
    plans = [
        replace(plan_of(trial), batch=batch, index=at, purpose="live")
        for at, trial in enumerate(recorded)
    ]
    fresh = await rig.run_trials(f"candidate {number}, fresh trials", plans)
    rig.journal.append(Sampled(batch=batch))
    return fresh


def side_by_side(recorded: Sequence[Trial], fresh: Sequence[Trial]) -> list[dict[str, Any]]:
    """A row for each task and arm, the largest change first."""
    pairs = defaultdict(list)
    for old, new in zip(recorded, fresh, strict=True):
        pairs[old.split, old.task, old.arm].append((old.score, new.score))
    rows: list[dict[str, Any]] = [
        {
            "split": split,
            "task": task,
            "arm": arm,
            "trials": len(scores),
            "recorded": fmean(old for old, _ in scores),
            "fresh": fmean(new for _, new in scores),
        }
        for (split, task, arm), scores in pairs.items()
    ]
    return sorted(rows, key=lambda row: -abs(row["fresh"] - row["recorded"]))
