"""The journal's SQLite file: its rows, its format, and what it means when it cannot be read."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import ValidationError

from supervisor.errors import BadInput, Outage, TooNew
from supervisor.journal.records import KINDS, Record

FORMAT = 1  # docs/design.md says when it rises
SCHEMA = f"""
BEGIN;
CREATE TABLE journal (seq INTEGER PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL,
                      body TEXT NOT NULL, hash TEXT NOT NULL);
CREATE TRIGGER no_update BEFORE UPDATE ON journal BEGIN SELECT RAISE(ABORT, 'append only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON journal BEGIN SELECT RAISE(ABORT, 'append only'); END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
UPGRADE = "Upgrade strategy-supervisor; the workspace itself is sound."
# These say nothing against the file's content.
PASSING = ("FULL", "IOERR", "BUSY", "LOCKED", "NOMEM", "CANTOPEN", "READONLY", "PROTOCOL", "PERM")

Row = tuple[int, float, str, str, str]


def chain(before: str, at: float, kind: str, body: str) -> str:
    return hashlib.sha256(f"{before}\n{at!r}\n{kind}\n{body}".encode()).hexdigest()


def link_at(db: sqlite3.Connection, seq: int) -> str:
    found = db.execute("SELECT hash FROM journal WHERE seq = ?", (seq,)).fetchone()
    return str(found[0]) if found else ""


def rows_after(db: sqlite3.Connection, seq: int) -> Iterator[Row]:
    query = "SELECT seq, at, kind, body, hash FROM journal WHERE seq > ? ORDER BY seq"
    return db.execute(query, (seq,))


def parse(db: sqlite3.Connection, row: Row) -> Record:
    seq, at, kind, body, link = row
    try:
        return KINDS[kind].model_validate_json(body)
    except (KeyError, ValidationError):
        if link != chain(link_at(db, seq - 1), at, kind, body):
            raise
    # It is just as it was written, so its writer knew more than this release does.
    raise TooNew(
        f"A later release wrote entry {seq} of the journal, a {kind[:60]!r} record that this "
        f"release cannot read. {UPGRADE}"
    )


def format_of(db: sqlite3.Connection, path: Path) -> int:
    """0 for a file that has no table yet."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise TooNew(
            f"{path} has format {version}, and this release reads up to {FORMAT}. {UPGRADE}"
        )
    return version


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    with explained(path), closing(_reader(path)) as db:
        yield db


def _reader(path: Path) -> sqlite3.Connection:
    address, log = path.absolute().as_uri(), Path(f"{path}-wal")
    db = sqlite3.connect(f"{address}?mode=rw", uri=True, timeout=30)
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        db.close()
        if not _passing(error) or (log.exists() and log.stat().st_size):
            raise
        # A full or read-only disk has no place for the log's index. An empty log needs none.
        return sqlite3.connect(f"{address}?immutable=1", uri=True)
    return db


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, ValidationError, LookupError) as error:
        cause = str(error).splitlines()[0]
        if _passing(error):
            raise Outage(
                f"{path} cannot be used just now ({cause}). Check the disk's free space and your "
                "right to write there."
            ) from None
        raise BadInput(
            f"{path} cannot be read ({cause}). Restore it from a backup, or move {path.parent} "
            "aside to start afresh."
        ) from None


def _passing(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").startswith(PASSING)
