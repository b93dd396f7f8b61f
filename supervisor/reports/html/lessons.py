"""The versions of learning.md, each as the lines that it kept, gained and lost."""

from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from supervisor.errors import BadInput
from supervisor.journal.records import LessonsWritten
from supervisor.loop.lessons.revise import EMPTY
from supervisor.loop.lessons.store import MAX_BYTES
from supervisor.reports.html.formatting import when
from supervisor.reports.html.history import History
from supervisor.reports.html.redact import Redactor
from supervisor.text import read_text

VERSIONS, LINES, ALL_CHARACTERS = 200, 400, 1_000_000


@dataclass(frozen=True)
class Version:
    """One version of learning.md, as a diff against the one before."""

    number: int
    label: str
    at: str
    candidate: int | None
    lines: list[int]  # places in `Lessons.lines`, with the lost ones where they stood
    added: list[int]  # places in this version's `lines`
    removed: list[int]
    cut: bool


@dataclass(frozen=True)
class Lessons:
    """The versions of learning.md that the report embeds."""

    lines: list[str]  # each once, since a version repeats most of the one before
    versions: list[Version]
    total: int


def on_disk(path: Path) -> tuple[str, float] | None:
    """The text of learning.md and when it was saved, if it can be read."""
    with suppress(BadInput, OSError):
        return read_text(path, MAX_BYTES), path.stat().st_mtime
    return None


def lessons(history: History, redactor: Redactor, file: tuple[str, float] | None = None) -> Lessons:
    """Diff and redact the latest versions of learning.md, within a size budget."""
    written, times = list(history.state.versions), list(history.written)
    if file:  # a person's edit enters the journal only at the next iteration
        last = written[-1] if written else LessonsWritten(text=EMPTY, lessons=[])
        if _lines(edited := LessonsWritten(text=file[0], lessons=[])) != _lines(last):
            written, times = [*written, edited], [*times, file[1]]
    places: dict[str, int] = {}
    versions: list[Version] = []
    for at in range(len(written))[::-1][:VERSIONS]:
        if sum(map(len, places)) > ALL_CHARACTERS:
            break
        old, new = _lines(written[at - 1]) if at else [], _lines(written[at])
        marked = _compare(old[:LINES], new[:LINES])
        version = Version(
            number=at + 1,
            label=_label(written[at]),
            at=when(times[at]),
            candidate=written[at].candidate,
            lines=[places.setdefault(line, len(places)) for _, line in marked],
            added=[place for place, (mark, _) in enumerate(marked) if mark == "+"],
            removed=[place for place, (mark, _) in enumerate(marked) if mark == "-"],
            cut=len(new) > LINES,
        )
        versions.insert(0, version)
    # The file escapes "<" for Markdown's sake. Here everything is text already.
    lines = [redactor.line(line.replace("&lt;", "<"), 2000) for line in places]
    return Lessons(lines, versions, len(written))


def _lines(version: LessonsWritten) -> list[str]:
    return [line for line in version.text.splitlines() if line.strip()]


def _compare(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    marked = []
    for change, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        marked += [("-", line) for line in old[a:b] if change != "equal"]
        marked += [(" " if change == "equal" else "+", line) for line in new[c:d]]
    return marked


def _label(version: LessonsWritten) -> str:
    if version.candidate:
        return f"after candidate {version.candidate}"
    return "refiled after a hearing or a review" if version.refiled else "edited by hand"
