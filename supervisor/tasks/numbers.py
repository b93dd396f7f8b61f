"""The task kind `number`: answers are compared as numbers, however they are written."""

import re
from fractions import Fraction

from supervisor.errors import BadInput
from supervisor.tasks.grading import Flaw, Grade, Grader
from supervisor.tasks.task import Task

NUMBER = re.compile(
    r"(?P<minus>(?<![\w)])[-\u2212])?[$€£]?"
    r"(?P<size>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?P<power>[eE][-+]?\d{1,3}\b)?(?:/(?P<over>[1-9]\d*))?",
    re.ASCII,
)
LONGEST = 200  # characters of one number
CLOSE = Fraction(1, 10**9)  # a float's own rounding, as a share of the number


def final_number(text: str) -> Fraction | None:
    """The first number after the last ####, as GSM8K writes it, or else the last number."""
    _, mark, rest = text.rpartition("####")
    found = list(NUMBER.finditer(rest))
    if not found or len((number := found[0 if mark else -1])[0]) > LONGEST:
        return None
    size = Fraction(number["size"].replace(",", "") + (number["power"] or ""))
    return size / int(number["over"] or 1) * (-1 if number["minus"] else 1)


class NumberGrader(Grader):
    async def grade(self, task: Task, answer: str) -> Grade:
        wanted, given = final_number(task.expected or ""), final_number(answer)
        if wanted is None:
            raise BadInput(f"Task {task.id} has no number as its answer. Fix or remove it.")
        whole = wanted.denominator == 1 and given is not None and given.denominator == 1
        if given is not None and abs(given - wanted) <= (0 if whole else CLOSE * abs(wanted)):
            return Grade(1.0)
        return Grade(
            0.0, f"read: {'no number' if given is None else given}; expected: {task.expected}"
        )

    def flaw(self, task: Task) -> Flaw | None:
        if final_number(task.expected or "") is None:
            return Flaw("broken", "its answer has no number")
        return None
