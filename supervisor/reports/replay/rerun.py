"""Run recorded trials again in the sandbox, against their own recordings."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from supervisor.config.schema import ModelConfig
from supervisor.errors import BadInput
from supervisor.journal.packing import load_trace
from supervisor.journal.records import Trial
from supervisor.journal.state import Candidate, State
from supervisor.reports.replay.differences import Difference, compare
from supervisor.reports.replay.recording import Recording
from supervisor.text import one_line, some
from supervisor.trials.runner import TrialRunner, TrialSpec

Json = dict[str, Any]


@dataclass(frozen=True)
class Rerun:
    """The result of rerunning one trial, and where it differed from the record."""

    trial: Trial
    divergence: Difference | None = None
    incidental: list[Difference] = field(default_factory=list)
    compared: bool = True  # false when a time limit decided one of the two runs
    trace: Json = field(default_factory=dict)
    unrecorded: str = ""  # the service call that kept it from being rerun


def trials_of(state: State, candidate: Candidate, task: str | None = None) -> list[Trial]:
    """A candidate's trials: smoke, races and hearings on both arms, and its training sample."""
    smoke = [name for name in state.batches if name.startswith(f"{candidate.epoch}/smoke-")]
    trials = [t for name in smoke for t in state.batch(name) if t.candidate == candidate.id]
    for name in [*candidate.batches, candidate.training_batch] if candidate.batches else ():
        trials += state.batch(name)
    if task is not None and all(trial.task != task for trial in trials):
        ran = some(dict.fromkeys(trial.task for trial in trials)) or "none"
        raise BadInput(f"Candidate {candidate.id} has no trial of task {task}. It ran: {ran}.")
    return [trial for trial in trials if task in (None, trial.task)]


def spec_of(trial: Trial) -> TrialSpec:
    """The TrialSpec that a recorded trial was run from."""
    return TrialSpec(**{each.name: getattr(trial, each.name) for each in fields(TrialSpec)})


async def rerun_all(
    runner: TrialRunner,
    traces: Path,
    trials: Sequence[Trial],
    seen: Callable[[int], None],
    keep: bool,
) -> list[Rerun]:
    """Rerun trials in order, up to the first that diverges. `keep` keeps the new traces."""
    done: dict[int, Rerun] = {}
    waiting, diverged = enumerate(trials), asyncio.Event()

    async def work() -> None:
        for at, trial in waiting:
            done[at] = await rerun(runner, traces, trial, keep)
            seen(len(done))
            if done[at].divergence:
                diverged.set()
            if diverged.is_set():
                return

    workers = [asyncio.create_task(work()) for _ in range(runner.workspace.config.workers)]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
    first = min((at for at, each in done.items() if each.divergence), default=len(done))
    return [done[at] for at in sorted(done) if at <= first]


async def rerun(runner: TrialRunner, traces: Path, trial: Trial, keep: bool) -> Rerun:
    """Rerun one trial against its recording, and compare the two."""
    try:
        data = (traces / trial.trace).read_bytes()
    except OSError:
        return Rerun(trial, Difference("trace file", trial.trace, "missing"))
    if hashlib.sha256(data).hexdigest() != trial.trace_sha256:
        return Rerun(trial, Difference("trace file", trial.trace, "changed since it was written"))
    if trial.task not in runner.tasks.of(trial.split):
        return Rerun(trial, Difference("task", trial.task, f"not among the {trial.split} tasks"))
    if trial.set_aside:
        return Rerun(trial, compared=False)
    recorded = load_trace(data)
    if call := next((each for each in recorded.get("services", []) if "unrecorded" in each), None):
        return Rerun(trial, compared=False, unrecorded=f"{call['service']} ({call['unrecorded']})")
    recording = Recording(recorded, runner.workspace.config.model or ModelConfig(), runner.secrets)
    trace, _, _ = await runner.attempt(spec_of(trial), recording, recorded, recording)
    trace = json.loads(runner.secrets.hide(json.dumps(trace)))
    divergence, incidental, compared = compare_trials(trial, recorded, trace, recording)
    return Rerun(trial, divergence, incidental, compared, trace if keep else {})


def compare_trials(
    trial: Trial, recorded: Json, trace: Json, recording: Recording
) -> tuple[Difference | None, list[Difference], bool]:
    """The first real difference, the incidental ones, and whether the two could be compared."""
    incidental = recording.incidental
    if recorded["task"] != trace["task"]:
        return compare(recorded["task"], trace["task"], "task")[0], [], True
    if recording.divergence:
        return recording.divergence, incidental, True
    if trial.status == "timed_out":
        if trace["status"] == "timed_out" and trace["score"] == trial.score:
            return None, incidental, True
        if trace["status"] == "timed_out":  # a terminal task is tested even then
            return Difference("score", f"{trial.score:g}", f"{trace['score']:g}"), incidental, True
        faster = Difference("status", trial.status, trace["status"], "the machine's speed")
        return None, [*incidental, faster], False
    if trace["status"] == "timed_out":
        slower = Difference("status", trial.status, "timed_out", "the machine's speed or load")
        return None, [*incidental, slower], False
    if trace["status"] != trial.status:
        return Difference("status", trial.status, trace["status"]), incidental, True
    if recording.unasked:
        calls = len(recorded["exchanges"])
        made = str(calls - len(recording.unused))
        return Difference("model calls", str(calls), made), incidental, True
    if call := recording.skipped_service_call:
        skipped = one_line(f"{call['method']} {call['service']}{call['path']}")
        return Difference("service calls", skipped, "not made"), incidental, True
    answers = compare(recorded["answer"], trace["answer"], "answer")
    if recording.unjudged:
        asked = Difference("judge", "a verdict", "none on this answer and rubric")
        return (answers[0] if answers else asked), incidental, True
    if trial.metrics and (metrics := trace.get("metrics", {})) != trial.metrics:
        return Difference("metrics", str(trial.metrics), str(metrics)), incidental, True
    if trace["score"] != trial.score:
        scores = Difference("score", f"{trial.score:g}", f"{trace['score']:g}")
        return (answers[0] if answers and not answers[0].cause else scores), incidental, True
    same = [
        Difference(d.place, d.recorded, d.replayed, d.cause or "an answer that scores the same")
        for d in answers
    ]
    return None, incidental + same, True
