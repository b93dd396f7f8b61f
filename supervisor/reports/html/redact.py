"""Redact secrets, sealed tasks and control characters before text reaches the page."""

from typing import Any

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.journal.state import State
from supervisor.redaction import Secrets
from supervisor.tasks.matcher import TextMatcher
from supervisor.tasks.task import Task, TaskSets, as_text
from supervisor.text import printable

MASK = "[sealed]"
CUT = "\n[… cut to keep the page small …]\n"
MARGIN = 2000  # kept around a cut until masking is done, so that no half of a task survives it
MIN_WORDS = 4  # a shorter phrase would also match ordinary text
MIN_LETTERS = 4  # an id such as "7" would mask every figure


class Redactor:
    """Redacts and shortens text for the report.

    Sealed trials are never read. This deals with copies of sealed tasks in the other splits,
    and with tasks that were sealed after they had run.
    """

    def __init__(self, workspace: Workspace, state: State) -> None:
        self._secrets = Secrets(workspace.config.key_variables)
        self.blind = False  # the sealed tasks are unreadable, so copies cannot be recognised
        tasks = TaskSets({}, {}, {})
        if workspace.config.tasks.test and state.trials:
            try:
                tasks = TaskSets.load(workspace)
            except BadInput:
                self.blind = True
        self._seen: dict[str, str] = {}
        self._keys = {task.key for task in tasks.test.values()}
        self._copies = sealed_copies(tasks, state)
        names = (n for t in self._copies.values() for n in (t.id, as_text(t.row["input"])))
        self._names = TextMatcher((n for n in names if len(n) >= MIN_LETTERS), exact=True)
        inputs = (as_text(task.row["input"]) for task in tasks.test.values())
        self._inputs = TextMatcher(inputs, min_words=MIN_WORDS, operators=True)

    def hides(self, split: str, task: str) -> bool:
        return split == "test" or (split, task) in self._copies

    def hides_trace(self, trace: dict[str, Any]) -> bool:
        return Task("", {}, trace.get("task", {})).key in self._keys

    def text(self, text: str, limit: int = 4000) -> str:
        text = printable(_cut(self._secrets.hide(text), limit + MARGIN))
        return _cut(self._mask(text), limit)

    def line(self, text: str, limit: int = 300) -> str:
        line = " ".join(self.text(text, 2 * limit + MARGIN).split())
        return line if len(line) <= limit else line[: limit - 1] + "…"

    def name(self, text: str) -> str:
        """Redact an id. Cached, as ids recur many thousands of times."""
        if text not in self._seen:
            self._seen[text] = self.text(text, 300)
        return self._seen[text]

    def _mask(self, text: str) -> str:
        return self._names.mask(self._inputs.mask(text, MASK), MASK)


def _cut(text: str, limit: int) -> str:
    """Keeps both ends: a trace ends with its answer."""
    if len(text) <= limit:
        return text
    return text[: limit * 2 // 3] + CUT + text[-(limit // 3) :]


def sealed_copies(tasks: TaskSets, state: State) -> dict[tuple[str, str], Task]:
    """The sealed task behind each training or validation id that stands for one."""
    sealed = {task.key: task for task in tasks.test.values()}
    copies: dict[tuple[str, str], Task] = {
        (split, task.id): sealed[task.key]
        for split, listed in (("train", tasks.train), ("validation", tasks.validation))
        for task in listed.values()
        if task.key in sealed
    }
    ran = {(t.split, t.task) for batch in state.batches.values() for t in batch.values()}
    for split, name in ran:
        if name in tasks.test and name not in tasks.of(split):
            copies[split, name] = tasks.test[name]
    return copies
