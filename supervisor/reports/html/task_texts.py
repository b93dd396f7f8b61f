"""The text of the tasks that the page names, from their traces."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from supervisor.journal.records import Trial, task_of
from supervisor.journal.state import State
from supervisor.journal.traces import read_trace, without_images
from supervisor.reports.html.redact import Redactor
from supervisor.tasks.task import as_text

TASKS, CHARACTERS = 1000, 300


def task_texts(
    state: State, traces: Path, redactor: Redactor, names: Iterable[str]
) -> dict[str, str]:
    """Each task's input as it last ran, by its name in a verdict's table."""
    latest: dict[tuple[str, str], Trial] = {
        (trial.split, trial.task): trial
        for name, batch in state.batches.items()
        if name not in state.trimmed
        for trial in batch.values()
    }
    texts = {}
    for name in () if redactor.blind else islice(dict.fromkeys(names), TASKS):
        trace = read_trace(traces, trial) if (trial := latest.get(task_of(name))) else {}
        if "task" in trace and not redactor.hides_trace(trace):
            text = without_images(as_text(trace["task"].get("input", "")))
            texts[name] = redactor.line(text, CHARACTERS)
    return texts
