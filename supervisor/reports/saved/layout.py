"""The files of a saved record, which are the same in a git ref and in an archive."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, TypeAdapter, ValidationError

from supervisor.errors import BadInput, TooNew
from supervisor.journal import database
from supervisor.journal.database import Row

Readers = Mapping[str, Callable[[], bytes]]  # by name; a record need not fit in memory
FORMAT = 1
MANIFEST, LESSONS, JOURNAL, STATE = "record.json", "learning.md", "journal/", "state/"
TRACES = f"{STATE}traces/"
ROWS_A_FILE = 2000  # so that a later save shares all but the last file with this one
FOLDERS = ("repo.git", "traces", "memory", "streams", "adapters", "studies", "triage")
OBJECT = re.compile(r"objects/([0-9a-f]{2}/[0-9a-f]{38}|pack/pack-[0-9a-f]+\.(pack|idx))")


class Manifest(BaseModel):
    """What a saved record says of itself. Paths are inside the state folder."""

    format: int = FORMAT
    journal_format: int = database.FORMAT
    refs: dict[str, dict[str, str]] = {}  # by repository
    withheld: list[str] = []  # traces
    executable: list[str] = []
    empty_folders: list[str] = []
    # What other clones had at the time, where the saver's own folder had moved on.
    shared_lessons: str | None = None
    shared_strategy: str | None = None  # a tree of the user's repository


def belongs(name: str) -> bool:
    """Whether a path in the state folder is part of the record.

    Of a repository only the objects are: its config and hooks could run a stranger's program.
    """
    parts = PurePosixPath(name).parts
    if "/".join(parts) != name or {"..", ".git"} & set(parts) or "\0" in name:
        return False
    if not parts or parts[0] not in FOLDERS:
        return False
    nested = parts[2:] if parts[0] in ("studies", "triage") else parts
    if nested[:1] == ("repo.git",):
        return len(nested) == 1 or bool(OBJECT.fullmatch("/".join(nested[1:])))
    local = nested[:1] in (("scratch",), ("desks",), ("lock",), ("state.cache",), (".gitignore",))
    return not local and not name.endswith((".sqlite-wal", ".sqlite-shm", "-partial"))


def read_rows(journal: Path) -> list[Row]:
    """A journal's rows as they are stored."""
    if not journal.exists():
        return []
    with database.reading(journal) as db:
        return list(database.rows_after(db, 0)) if database.format_of(db, journal) else []


def journal_files(rows: Sequence[Row]) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """The journal as files of JSON Lines."""
    for start in range(0, len(rows), ROWS_A_FILE):
        name = f"{JOURNAL}{start // ROWS_A_FILE:06}.jsonl"
        yield name, partial(_lines, rows[start : start + ROWS_A_FILE])


def _lines(rows: Sequence[Row]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def continues(later: Sequence[Row], earlier: Sequence[Row]) -> bool:
    """Whether one journal has all of another. A row's hash covers every row before it."""
    count = len(earlier)
    return count <= len(later) and (not count or later[count - 1][4] == earlier[-1][4])


@dataclass(frozen=True)
class Saved:
    """A saved record, which anyone may have written. `place` names it in messages."""

    place: str
    files: Readers

    @cached_property
    def manifest(self) -> Manifest:
        try:
            manifest = Manifest.model_validate_json(self.files[MANIFEST]())
        except (KeyError, ValidationError):
            raise self.damaged(f"it has no readable {MANIFEST}") from None
        if manifest.format > FORMAT or manifest.journal_format > database.FORMAT:
            raise TooNew(f"A later release saved {self.place}. Upgrade strategy-supervisor.")
        named = [*self.state_files, *manifest.refs, *manifest.empty_folders, *manifest.executable]
        if foreign := [name for name in named if not belongs(name)]:
            raise self.damaged(f"{foreign[0][:80]!r} is no part of a record")
        return manifest

    @cached_property
    def state_files(self) -> Readers:
        return {n.removeprefix(STATE): r for n, r in self.files.items() if n.startswith(STATE)}

    @cached_property
    def rows(self) -> list[Row]:
        """The journal, checked against its chain of hashes."""
        assert self.manifest
        names, codec = sorted(n for n in self.files if n.startswith(JOURNAL)), TypeAdapter(Row)
        try:
            rows = [
                codec.validate_json(line) for n in names for line in self.files[n]().splitlines()
            ]
        except ValidationError:
            raise self.damaged("its journal cannot be read") from None
        before = ""
        for place, (seq, at, kind, body, link) in enumerate(rows, 1):
            if seq != place or link != database.chain(before, at, kind, body):
                raise self.damaged(f"entry {place} of its journal was changed or removed")
            before = link
        if not rows:
            raise self.damaged("it has no journal")
        return rows

    def damaged(self, why: str) -> BadInput:
        return BadInput(f"{self.place} is not a sound record: {why}. Save it again at its source.")
