"""The task kinds. A grader sees the whole row, and runs only after the trial is dead."""

import asyncio
import json
import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from supervisor.errors import Outage
from supervisor.sandboxes.base import Job, Mount
from supervisor.sandboxes.plain import run_on_host
from supervisor.tasks.task import Task
from supervisor.text import one_line

RETRY_SECONDS = (0.1, 0.5)
MAX_FEEDBACK = 20_000


class Grade(NamedTuple):
    score: float
    feedback: str = ""


class Flaw(NamedTuple):
    kind: str  # broken, trivial or flaky
    why: str


class Grader(Protocol):
    async def grade(self, task: Task, answer: str) -> Grade: ...

    def mounts(self, task: Task) -> dict[str, Mount]:
        """What a trial of this task gets besides its row, by the variable that names it."""
        return {}

    def flaw(self, task: Task) -> Flaw | None:
        """What is wrong with the task, where this kind can tell without an answer."""
        return None


@dataclass(frozen=True)
class MatchGrader(Grader):
    ignore_case: bool = False

    async def grade(self, task: Task, answer: str) -> Grade:
        if self._matches(task, answer):
            return Grade(1.0)
        return Grade(0.0, f"expected: {task.expected}")

    def _matches(self, task: Task, answer: str) -> bool:
        if self._plain(answer) == self._plain(task.expected or ""):
            return True
        expected = task.row["expected"]
        try:  # a number, list or object may be spelt in more than one way
            given = json.loads(answer)
        except (ValueError, RecursionError):
            return False
        same_kind = isinstance(given, bool) == isinstance(expected, bool)
        return not isinstance(expected, str) and same_kind and bool(given == expected)

    def _plain(self, text: str) -> str:
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\xa0", " ").strip())
        return text.casefold() if self.ignore_case else text


@dataclass(frozen=True)
class CommandGrader(Grader):
    """The user's own program. It is trusted, so it runs on the host with their environment."""

    command: list[str]
    folder: Path
    timeout: float

    async def grade(self, task: Task, answer: str) -> Grade:
        request = json.dumps({"task": task.row | task.written, "answer": answer}) + "\n"
        for pause in RETRY_SECONDS:
            try:
                return await self._once(request)
            except Outage:
                await asyncio.sleep(pause)
        return await self._once(request)

    async def _once(self, request: str) -> Grade:
        job = Job(self.command, self.folder, self.timeout, stdin=request, env=dict(os.environ))
        done = await run_on_host(job)
        if done.timed_out:
            cause = f"ran past tasks.grader_timeout_seconds ({self.timeout:g})"
        elif done.code != 0:
            cause = f"exited with {done.code}: {one_line(done.stderr[-400:], 400)}"
        elif (grade := parse_grade(done.stdout)) is not None:
            return grade
        else:
            printed = repr(one_line(done.stdout, 80)) if done.stdout.strip() else "nothing"
            cause = f'printed {printed}, not a number from 0 to 1 or {{"score": ...}}'
        raise Outage(f"The grader ({' '.join(self.command)}) {cause}. The trial was not scored.")


def parse_grade(output: str) -> Grade | None:
    try:
        value = json.loads(output) if output.lstrip().startswith("{") else float(output)
    except (ValueError, RecursionError):
        return None
    fields = value if isinstance(value, dict) else {"score": value}
    score = fields.get("score")
    if isinstance(score, bool) or not isinstance(score, int | float) or not 0 <= score <= 1:
        return None
    return Grade(float(score), str(fields.get("feedback") or "")[:MAX_FEEDBACK])
