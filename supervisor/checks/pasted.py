"""Find task ids, task text and task-specific answers in an edit.

Only what could not be there by chance counts, so label names and common words pass. The held-out
tasks, not this check, are what make pasting useless.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from supervisor.checks.edits import added_lines
from supervisor.journal.records import Violation
from supervisor.repo.objects import Files
from supervisor.tasks.split import looks_like_labels
from supervisor.tasks.task import Task, as_text, fold

LONG_INPUT = 40  # characters that need no answer beside them to be a paste
NEAR = 30  # characters between a task and an answer that go together
SERIAL = re.compile(
    r"[a-z][-_/.:#]+\d|\d[-_/][a-z]|\d{6}|^[a-z]{1,2}\d{3}|^(task|ticket|case|row|val|train)[-_\d]"
    r"|^(?=.*\d)[\da-f-]{8,}$|\w+[-_]\w+[-_]\w+"
)
MOST_REPORTED = 5
# Thai, Lao, Tibetan, Myanmar, Khmer, Chinese and Japanese, which put no spaces between words.
UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
LETTER = rf"[^\W{UNSPACED}]"


def find_pasted(parent: Files, files: Files, tasks: Sequence[Task]) -> list[Violation]:
    known = fold("\n".join(file.text for file in parent.values()))
    found: dict[str, str] = {}
    marks = list(_marks(tasks))
    for name, file in files.items():
        lines = [(number, fold(line)) for number, line in added_lines(parent.get(name), file)]
        added = " ".join(line for _, line in lines)  # joined, so that wrapping hides nothing
        for what, mark, beside in marks if added else ():
            for at in _places(mark, added):
                reach = NEAR + len(beside)
                around = added[max(0, at - reach) : at] + " " + added[at + len(mark) :][:reach]
                if (not beside or _places(beside, around)) and not _places(mark, known):
                    found.setdefault(f"{name}, line {_line_at(lines, at)}", what)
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


def distinctive_id(name: str) -> bool:
    """Not a word that a prompt might use anyway, such as base64 or word_count."""
    return len(name) >= 4 and name not in ("utf-8", "utf-16") and bool(SERIAL.search(name))


def _distinctive_answer(answer: str) -> bool:
    return _words(answer) >= 5 or (len(answer) >= 6 and bool(re.search("[1-9].*[1-9]", answer)))


def _places(mark: str, text: str) -> list[int]:
    if not mark or mark not in text:
        return []
    before, after = (bool(re.match(LETTER, end)) or end.isascii() for end in (mark[0], mark[-1]))
    pattern = f"(?<!{LETTER})" * before + re.escape(mark) + f"(?!{LETTER})" * after
    return [match.start() for match in re.finditer(pattern, text)]


def _line_at(lines: list[tuple[int, str]], offset: int) -> int:
    for number, line in lines:
        offset -= len(line) + 1
        if offset < 0:
            return number
    return lines[-1][0]
