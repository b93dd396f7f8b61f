"""The journal on disk: one append-only SQLite table, each row chained to the one before."""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from supervisor.errors import Outage
from supervisor.journal import snapshot
from supervisor.journal.database import FORMAT as FORMAT
from supervisor.journal.database import (
    SCHEMA,
    format_of,
    parse,
    reading,
    rows_after,
    translate_errors,
)
from supervisor.journal.database import chain as _link
from supervisor.journal.records import Record
from supervisor.journal.snapshot import Fold
from supervisor.journal.state import State

SNAPSHOT_EVERY = 2000  # entries, which is the most that opening a journal has to fold


@dataclass(frozen=True)
class Entry:
    """One row of the journal: its record, time and hash."""

    seq: int
    at: float
    record: Record
    link: str
    intact: bool  # its hash follows from its content and the entry before it


class Journal:
    """The journal's writer, whose `state` always matches the disk. Hold the workspace's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        snapshot.code_hash()  # now, as an upgrade may replace the files during a run
        with translate_errors(path):
            self._db = sqlite3.connect(path, isolation_level=None, timeout=30)
            try:
                if (version := format_of(self._db, path)) == 0:
                    self._db.execute("PRAGMA journal_mode = WAL")
                    self._db.executescript(SCHEMA)
                elif version < FORMAT:  # format 2 only adds, so nothing needs converting
                    self._db.execute(f"PRAGMA user_version = {FORMAT}")
                self._db.execute("PRAGMA synchronous = FULL")
                self._fold, self._saved = _fold(self._db, path)
            except BaseException:
                self._db.close()
                raise
        self.state, self._inode = self._fold.state, path.stat().st_ino
        self._hash = self._fold.link
        self._memo = dict(self.state.memo)  # as in the cache

    def append(self, record: Record) -> None:
        if self._moved():  # trials would have lost their files, which is no fault of theirs
            raise Outage(f"{self._path} was moved or replaced during the run. Go to its new place.")
        at, kind, body = round(time.time(), 3), type(record).__name__, record.model_dump_json()
        link = _link(self._hash, at, kind, body)
        try:
            seq = self._db.execute(
                "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?)", (at, kind, body, link)
            ).lastrowid
        except sqlite3.OperationalError as error:
            raise Outage(f"Could not write {self._path}: {error}.") from None
        assert seq
        self._hash = link
        self._fold.apply(seq, at, record, link)
        if seq - self._saved >= SNAPSHOT_EVERY:
            self._save()

    def _save(self) -> None:
        snapshot.save(self._path, self._fold)
        self._saved, self._memo = self._fold.seq, dict(self.state.memo)

    def _moved(self) -> bool:
        with suppress(FileNotFoundError):
            return self._path.stat().st_ino != self._inode
        return True

    def close(self) -> None:
        if self._saved and self.state.memo != self._memo and not self._moved():
            self._save()
        self._db.close()


def read_state(path: Path) -> State:
    """Read the current state. It needs no lock."""
    if not path.exists():
        return State()
    with reading(path) as db:
        return _fold(db, path)[0].state if format_of(db, path) else State()


def read_entries(path: Path) -> list[Entry]:
    """The whole journal, each entry checked against the chain. It never uses the cache."""
    entries, before = list[Entry](), ""
    if not path.exists():
        return entries
    with reading(path) as db:
        for row in rows_after(db, 0) if format_of(db, path) else ():
            seq, at, kind, body, link = row
            intact = link == _link(before, at, kind, body)
            entries.append(Entry(seq, at, parse(db, row), link, intact))
            before = link
    return entries


def fold(entries: Iterable[Entry]) -> State:
    """Replay entries into a new state."""
    state = State()
    for entry in entries:
        state.apply(entry.record, entry.at)
    return state


def _fold(db: sqlite3.Connection, path: Path) -> tuple[Fold, int]:
    """The whole journal's fold, and the entry at which the cache stands."""
    folded = snapshot.load(path, db) or Fold()
    saved = folded.seq
    for row in rows_after(db, saved):
        folded.apply(row[0], row[1], parse(db, row), row[4])
    if folded.seq - saved < SNAPSHOT_EVERY:
        return folded, saved
    snapshot.save(path, folded)
    return folded, folded.seq
