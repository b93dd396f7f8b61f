"""The journal's SQLite file: its rows, its format, and what it means when it cannot be read."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import ValidationError

from supervisor.errors import BadInput, Outage, TooNew
from supervisor.journal.records import KINDS, Record

FORMAT = 2  # docs/design.md says when it rises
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
# SQLite errors that come from the environment, and do not mean that the file is corrupt.
PASSING = ("FULL", "IOERR", "BUSY", "LOCKED", "NOMEM", "CANTOPEN", "READONLY", "PROTOCOL", "PERM")

Row = tuple[int, float, str, str, str]


def chain(before: str, at: float, kind: str, body: str) -> str:
    """Return a row's hash, which covers its content and the previous row's hash."""
    return hashlib.sha256(f"{before}\n{at!r}\n{kind}\n{body}".encode()).hexdigest()


def link_at(db: sqlite3.Connection, seq: int) -> str:
    """Return the hash of row `seq`, or "" if there is no such row."""
    found = db.execute("SELECT hash FROM journal WHERE seq = ?", (seq,)).fetchone()
    return str(found[0]) if found else ""


def rows_after(db: sqlite3.Connection, seq: int) -> Iterator[Row]:
    """Iterate over the rows after `seq`, in order."""
    query = "SELECT seq, at, kind, body, hash FROM journal WHERE seq > ? ORDER BY seq"
    return db.execute(query, (seq,))


def parse(db: sqlite3.Connection, row: Row) -> Record:
    """Parse a row into its record. Raises `TooNew` if an intact row cannot be parsed."""
    seq, at, kind, body, link = row
    try:
        return KINDS[kind].model_validate_json(body)
    except (KeyError, ValidationError):
        if link != chain(link_at(db, seq - 1), at, kind, body):
            raise
    # Its hash is intact, so a later release must have written it.
    raise TooNew(
        f"A later release wrote entry {seq} of the journal, a {kind[:60]!r} record that this "
        f"release cannot read. {UPGRADE}"
    )


def format_of(db: sqlite3.Connection, path: Path) -> int:
    """Return the journal's format version, which is 0 for a file with no table yet."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise TooNew(
            f"{path} has format {version}, and this release reads up to {FORMAT}. {UPGRADE}"
        )
    return version


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the journal for reading, with errors translated as by `explained`."""
    with translate_errors(path), closing(_reader(path)) as db:
        yield db


def _reader(path: Path) -> sqlite3.Connection:
    address, log = path.absolute().as_uri(), Path(f"{path}-wal")
    db = sqlite3.connect(f"{address}?mode=rw", uri=True, timeout=30)
    try:
        db.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        db.close()
        if not _is_transient(error) or (log.exists() and log.stat().st_size):
            raise
        # A full or read-only disk has no place for the log's index. An empty log needs none.
        return sqlite3.connect(f"{address}?immutable=1", uri=True)
    return db


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Turn errors in using the journal into an `Outage` or `BadInput` that says what to do."""
    try:
        yield
    except (sqlite3.DatabaseError, ValidationError, LookupError) as error:
        cause = str(error).splitlines()[0]
        if _is_transient(error):
            raise Outage(
                f"{path} cannot be used just now ({cause}). Check the disk's free space and your "
                "right to write there."
            ) from None
        raise BadInput(
            f"{path} cannot be read ({cause}). Restore it from a backup, or move {path.parent} "
            "aside to start afresh."
        ) from None


def _is_transient(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").startswith(PASSING)
