"""Find task ids, task text and task-specific answers in an edit.

Only what could not be there by chance counts, so label names and common words pass. The held-out
tasks, not this check, are what make pasting useless.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from supervisor.files import Files
from supervisor.journal.records import Violation
from supervisor.loop.checks.edits import added_lines
from supervisor.tasks.matcher import UNSPACED, Match, TextMatcher, distinctive_id
from supervisor.tasks.split import looks_like_labels
from supervisor.tasks.task import Task, as_text, fold

LONG_INPUT = 40  # characters that need no answer beside them to be a paste
NEAR = 30  # characters between a task and an answer that go together
MOST_REPORTED = 5


def find_pasted(parent: Files, files: Files, tasks: Sequence[Task]) -> list[Violation]:
    """Return a violation for each added line that quotes a task's id, text or answer."""
    marks = defaultdict(list)
    for what, mark, beside in _marks(tasks):
        marks[mark].append((what, beside))
    before = cache(lambda: fold("\n".join(file.text for file in parent.values())))
    found: dict[str, str] = {}
    for name, file in files.items():
        if file == parent.get(name):
            continue
        lines = [(number, fold(line)) for number, line in added_lines(parent.get(name), file)]
        added = " ".join(line for _, line in lines)  # joined, so that wrapping hides nothing
        matcher = TextMatcher(filter(added.__contains__, marks if added else ()), exact=True)
        known = {match.text for match in matcher.find(before())} if any(matcher.find(added)) else ()
        for match in (each for each in matcher.find(added) if each.text not in known):
            for what, beside in marks[match.text]:
                if not beside or _is_near(beside, added, match):
                    found.setdefault(f"{name}, line {_line_at(lines, match.start)}", what)
    return [
        Violation(check="pasted", message=f"{place}, holds {what}.")
        for place, what in list(found.items())[:MOST_REPORTED]
    ]


def _marks(tasks: Sequence[Task]) -> Iterator[tuple[str, str, str]]:
    """What gives a task away: its name, its text, and what must stand near it to count."""
    distinct = list({task.key: task for task in tasks}.values())
    answers = Counter(fold(task.expected or "") for task in distinct)
    labels = looks_like_labels(distinct)
    for task in tasks:
        name, text, answer = (
            fold(task.id),
            fold(as_text(task.row["input"])),
            fold(task.expected or ""),
        )
        if distinctive_id(name) and name != answer:
            yield "a task's id", name, ""
        elif len(name) >= 4 and not name.isdigit() and name not in answers:
            yield from (("a task's id", f"{quote}{name}{quote}", "") for quote in "\"'")
            yield from [("a task's id with its answer", name, answer)] if answer else []
        # A short text such as "lost card" may be a fair keyword for a label.
        specific = _words(text) >= 5 if labels else len(text) >= 3
        if len(text) + 2 * _unspaced(text) >= LONG_INPUT:
            yield "a task's text", text, ""
        elif specific and answer and text not in answers:
            yield "a task's text with its answer", text, answer
        if not labels and answers[answer] == 1 and _distinctive_answer(answer):
            yield "the answer to one task", answer, ""


def _unspaced(text: str) -> int:
    return 0 if text.isascii() else len(re.findall(f"[{UNSPACED}]", text))


def _words(text: str) -> int:
    return len(text.split()) + _unspaced(text) // 2


def _distinctive_answer(answer: str) -> bool:
    return _words(answer) >= 5 or (len(answer) >= 6 and bool(re.search("[1-9].*[1-9]", answer)))


def _line_at(lines: list[tuple[int, str]], offset: int) -> int:
    for number, line in lines:
        offset -= len(line) + 1
        if offset < 0:
            return number
    return lines[-1][0]


def _is_near(answer: str, text: str, match: Match) -> bool:
    reach = NEAR + len(answer)
    around = f"{text[max(0, match.start - reach) : match.start]} {text[match.end :][:reach]}"
    return bool(TextMatcher([answer], exact=True).find(around))
