"""The journal on disk: one append-only SQLite table, each row chained to the one before."""

import hashlib
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from supervisor.errors import BadInput, Outage
from supervisor.journal.records import KINDS, Record
from supervisor.journal.state import State

FORMAT = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE journal (seq INTEGER PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL,
                      body TEXT NOT NULL, hash TEXT NOT NULL);
CREATE TRIGGER no_update BEFORE UPDATE ON journal BEGIN SELECT RAISE(ABORT, 'append only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON journal BEGIN SELECT RAISE(ABORT, 'append only'); END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Entry:
    seq: int
    at: float
    record: Record
    link: str
    intact: bool  # its hash follows from its content and the entry before it


class Journal:
    """The writer. `state` is always the fold of what is on disk. Hold the workspace's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _readable(path):
            self._db = sqlite3.connect(path, isolation_level=None, timeout=30)
            if _version(self._db, path) == 0:
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.executescript(SCHEMA)
            self._db.execute("PRAGMA synchronous = FULL")
            self.state = _fold(self._db)
            last = self._db.execute("SELECT hash FROM journal ORDER BY seq DESC").fetchone()
        self._hash: str = last[0] if last else ""

    def append(self, record: Record) -> None:
        at, kind, body = round(time.time(), 3), type(record).__name__, record.model_dump_json()
        link = _link(self._hash, at, kind, body)
        try:
            self._db.execute(
                "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?)", (at, kind, body, link)
            )
        except sqlite3.OperationalError as error:
            raise Outage(f"Could not write {self._path}: {error}.") from None
        self._hash = link
        self.state.apply(record, at)

    def close(self) -> None:
        self._db.close()


def read_state(path: Path) -> State:
    """For readers, who need no lock."""
    if not path.exists():
        return State()
    with _readable(path), closing(sqlite3.connect(path, timeout=30)) as db:
        return _fold(db) if _version(db, path) else State()


def read_entries(path: Path) -> list[Entry]:
    """The whole journal, each entry checked against the chain."""
    entries, before = list[Entry](), ""
    if not path.exists():
        return entries
    with _readable(path), closing(sqlite3.connect(path, timeout=30)) as db:
        query = "SELECT seq, at, kind, body, hash FROM journal ORDER BY seq"
        for seq, at, kind, body, link in db.execute(query) if _version(db, path) else ():
            record = KINDS[kind].model_validate_json(body)
            entries.append(Entry(seq, at, record, link, link == _link(before, at, kind, body)))
            before = link
    return entries


def fold(entries: Iterable[Entry]) -> State:
    state = State()
    for entry in entries:
        state.apply(entry.record, entry.at)
    return state


def _link(before: str, at: float, kind: str, body: str) -> str:
    return hashlib.sha256(f"{before}\n{at!r}\n{kind}\n{body}".encode()).hexdigest()


def _fold(db: sqlite3.Connection) -> State:
    state = State()
    for at, kind, body in db.execute("SELECT at, kind, body FROM journal ORDER BY seq"):
        state.apply(KINDS[kind].model_validate_json(body), at)
    return state


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise BadInput(
            f"{path} has format {version}, and this release reads up to {FORMAT}. "
            "Upgrade strategy-supervisor."
        )
    return version


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, ValidationError, LookupError) as error:
        cause = str(error).splitlines()[0]
        raise BadInput(
            f"{path} cannot be read ({cause}). Restore it from a backup, or move {path.parent} "
            "aside to start afresh."
        ) from None
