"""Held-out tasks in learning.md, which every later proposal reads."""

import re
from collections.abc import Iterator, Sequence

from supervisor.audit.finding import Finding
from supervisor.audit.reading import Claim
from supervisor.checks.pasted import distinctive_id
from supervisor.tasks.task import Task, TaskSets, as_text, fold

RUN = 8  # words in a row that make a quotation
FEWEST = 4  # a shorter task could be any phrase

Phrase = tuple[str, ...]


def find_leaks(claims: Sequence[Claim], tasks: TaskSets, shown: bool) -> Iterator[Finding]:
    """Words that a training task has too are no leak."""
    held = {"a sealed task": tasks.test} | (
        {} if shown else {"a validation task": tasks.validation}
    )
    said = {phrase: claim for claim in claims for phrase in _phrases(_words(claim.text))}
    for task in tasks.studyable(shown):
        for words in _texts(task):
            for phrase in _phrases(words):
                said.pop(phrase, None)
    everything = "\n".join(fold(claim.text) for claim in claims)
    found: dict[int, str] = {}
    for kind, split in held.items():
        for task in split.values():
            for claim in filter(None, map(said.get, _marks(task))):
                found.setdefault(claim.line, f"It quotes {kind}")
            name = fold(task.id)
            if name in everything and task.id not in tasks.train and distinctive_id(name):
                for claim in claims:
                    if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", fold(claim.text)):
                        found.setdefault(claim.line, f"It names {kind}")
    for line, what in sorted(found.items()):
        yield Finding("leak", f"learning.md, line {line}", f"{what}. Delete that part.")


def _words(text: str) -> Phrase:
    # In scripts without spaces, each character counts as a word.
    return tuple(re.findall(r"[\u2e80-\ud7ff]|[^\W\u2e80-\ud7ff]+", fold(text)))


def _texts(task: Task) -> list[Phrase]:
    return [_words(as_text(task.row["input"])), _words(task.expected or "")]


def _phrases(words: Phrase) -> Iterator[Phrase]:
    for length in range(FEWEST, RUN + 1):
        yield from (words[at : at + length] for at in range(len(words) - length + 1))


def _marks(task: Task) -> Iterator[Phrase]:
    """The whole of a short text, or any run of a long one."""
    for words in _texts(task):
        yield from (words[at : at + RUN] for at in range(max(1, len(words) - RUN + 1)))
