"""learning.md on disk, with every version in the journal."""

from pathlib import Path

from supervisor.journal.records import LessonsWritten
from supervisor.journal.state import Candidate, State
from supervisor.journal.store import Journal
from supervisor.lessons.revise import EMPTY, revise
from supervisor.redaction import Secrets
from supervisor.text import read_text, write_atomically

MAX_BYTES = 1 << 20


def read_lessons(path: Path, state: State) -> str:
    """The file, or its last version if it was deleted."""
    if path.exists():
        return read_text(path, MAX_BYTES).replace("\r\n", "\n")
    return state.versions[-1].text if state.versions else EMPTY


def write_lessons(path: Path, journal: Journal, subject: Candidate, secrets: Secrets) -> None:
    state = journal.state
    last = state.versions[-1] if state.versions else LessonsWritten(text=EMPTY, lessons=[])
    found = read_lessons(path, state)
    # A kill between writing the file and the journal leaves our own revision on disk.
    if found == revise(last.text, last.lessons, subject, state.candidates)[0]:
        found = last.text
    if found != last.text:
        journal.append(LessonsWritten(text=secrets.hide(found), lessons=last.lessons))
    text, lessons = revise(found, last.lessons, subject, state.candidates)
    write_atomically(path.resolve(), text.encode())
    journal.append(LessonsWritten(text=secrets.hide(text), lessons=lessons, candidate=subject.id))
