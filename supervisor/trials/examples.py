"""The file of training rows that a trial may learn from."""

import json
import os
import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from supervisor.tasks.task import Task
from supervisor.text import write_atomically

REWRITTEN_UP_TO = 1 << 20  # bytes
Span = tuple[int, int]


class Examples:
    """Files of training rows for trials. A task among the rows gets a copy without its family.

    A large file is copied only once for each trial that runs at a time. The family's rows are then
    overwritten with spaces that join a neighbouring line, and put back afterwards.
    """

    def __init__(self, tasks: Iterable[Task], path: Path) -> None:
        self._spans: dict[str, list[Span]] = defaultdict(list)
        data = bytearray()
        for task in tasks:
            start = len(data)
            data += f"{json.dumps(task.without_persona)}\n".encode()
            self._spans[task.family].append((start, len(data)))
        self._data, self._path = bytes(data), path
        self._spare: list[Path] = []
        write_atomically(path, self._data)

    @contextmanager
    def without(self, task: Task) -> Iterator[Path]:
        if not (spans := self._spans.get(task.family)):
            yield self._path
            return
        own = self._path.with_suffix(f".{uuid.uuid4().hex}.jsonl")
        left = len(self._data) - sum(stop - start for start, stop in spans)
        with (self._blanked if left > REWRITTEN_UP_TO else self._rewritten)(own, spans):
            yield own

    @contextmanager
    def _rewritten(self, own: Path, spans: list[Span]) -> Iterator[None]:
        starts, stops = [0, *(stop for _, stop in spans)], [*(start for start, _ in spans), None]
        own.write_bytes(b"".join(self._data[a:b] for a, b in zip(starts, stops, strict=True)))
        try:
            yield
        finally:
            own.unlink(missing_ok=True)

    @contextmanager
    def _blanked(self, own: Path, spans: list[Span]) -> Iterator[None]:
        if self._spare:
            self._spare.pop().rename(own)  # a new name, as a cluster's cache goes by the path
        else:
            shutil.copyfile(self._path, own)
        with own.open("r+b") as file:
            blanks = list(_blanks(spans))
            for start, stop in blanks:
                os.pwrite(file.fileno(), b" " * (stop - start), start)
            written = os.fstat(file.fileno()).st_mtime_ns
            yield
            if os.fstat(file.fileno()).st_mtime_ns == written:  # with no sandbox a trial may write
                for start, stop in blanks:
                    os.pwrite(file.fileno(), self._data[start:stop], start)
                self._spare.append(own)


def _blanks(spans: list[Span]) -> Iterator[Span]:
    """A row joins the line before it. Those at the very start join the line after."""
    leading = 0
    for start, stop in spans:
        if start == leading:
            leading = stop
            yield start, stop
        else:
            yield start - 1, stop - 1
