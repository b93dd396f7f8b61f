"""Choose what of a workspace a saved record holds. No key goes, and sealed traces only if asked."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pygit2

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.journal.database import Row
from supervisor.journal.git.objects import Repo
from supervisor.journal.state import State
from supervisor.journal.store import read_state
from supervisor.loop.lessons.store import read_lessons
from supervisor.redaction import Secrets
from supervisor.reports.html.redact import sealed_copies
from supervisor.reports.saved import layout
from supervisor.reports.saved.layout import LESSONS, STATE, TRACES, Manifest
from supervisor.tasks.task import Task, TaskSets


@dataclass
class Contents:
    """A record that is ready to be written."""

    rows: list[Row]
    manifest: Manifest = field(default_factory=Manifest)
    files: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    sealed: int = 0  # traces left out, as they are of sealed tasks
    with_keys: dict[str, str] = field(default_factory=dict)  # others left out, with the variable
    wanted: set[str] = field(default_factory=set)  # the traces that the journal still needs

    def add(self, name: str, read: Callable[[], bytes], secrets: Secrets) -> None:
        data = read()
        if not (variable := secrets.find(data.decode(errors="replace"))):
            self.files[name], self.sizes[name] = read, len(data)
        elif "/traces/" in name:
            self.with_keys[name] = variable
        else:
            raise _holds_key(name.removeprefix(STATE), variable)

    def finished(self) -> dict[str, Callable[[], bytes]]:
        """The files, with their manifest."""
        withheld = sorted(name.removeprefix(TRACES) for name in self.wanted - self.files.keys())
        text = self.manifest.model_copy(update={"withheld": withheld}).model_dump_json(indent=1)
        return self.files | {layout.MANIFEST: text.encode}


def collect(workspace: Workspace, state: State, secrets: Secrets, sealed: bool) -> Contents:
    """Gather a workspace's record. The caller holds its lock."""
    contents = Contents(layout.read_rows(workspace.journal))
    for name, read in layout.journal_files(contents.rows):
        contents.add(name, read, secrets)
    contents.add(LESSONS, secrets.hide(read_lessons(workspace.learning, state)).encode, secrets)
    kept = (batch for name, batch in state.batches.items() if name not in state.trimmed)
    contents.wanted = {TRACES + trial.trace for batch in kept for trial in batch.values()}
    hidden = set() if sealed else _sealed_traces(workspace)
    for path in _walk(workspace.state):
        name = path.relative_to(workspace.state).as_posix()
        if path.name == "repo.git":
            contents.manifest.refs[name] = _refs(path, secrets)
        elif path.is_dir():
            contents.manifest.empty_folders += [name] * (not any(path.iterdir()))
        elif path in hidden:
            contents.sealed += 1
        else:
            read = partial(_database, path) if path.suffix == ".sqlite" else path.read_bytes
            contents.add(STATE + name, read, secrets)
            contents.manifest.executable += [name] * bool(path.stat().st_mode & 0o100)
    return contents


def _walk(state: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(state):
        folders[:] = sorted(name for name in folders if name not in ("scratch", "replaced"))
        for path in (Path(folder, name) for name in [*folders, *sorted(files)]):
            plain = not path.is_symlink() and (path.is_file() or path.is_dir())
            if plain and layout.belongs(path.relative_to(state).as_posix()):
                yield path


def _sealed_traces(workspace: Workspace) -> set[Path]:
    """Every trial's trace, in the studies too, but those known not to be of a sealed task."""
    tasks, hidden = TaskSets.load(workspace), set[Path]()
    keys = {task.key for task in tasks.test.values()}
    others = [path.parent for path in workspace.state.glob("*/*/journal.sqlite")]
    for own in (replace(workspace, state=folder) for folder in (workspace.state, *others)):
        state = read_state(own.journal)
        copies = sealed_copies(tasks, state)
        trials = (trial for batch in state.batches.values() for trial in batch.values())
        shown = (t for t in trials if t.split != "test" and (t.split, t.task) not in copies)
        paths = {own.traces / trial.trace for trial in shown}
        if keys:  # or there is nothing to compare, and no trace need be parsed
            paths = {path for path in paths if not path.exists() or _task_key(path) not in keys}
        hidden |= set(own.traces.rglob("*.json")) - paths
    return hidden


def _task_key(trace: Path) -> str | None:
    """A task that was sealed after it ran may have a new id, so its content is compared too."""
    with suppress(ValueError, LookupError, TypeError):  # `audit` reports a damaged trace
        return Task("", {}, json.loads(trace.read_bytes())["task"]).key
    return None


def _refs(path: Path, secrets: Secrets) -> dict[str, str]:
    """A repository's refs. Its objects are compressed, so they are searched for keys here."""
    refs, git = Repo(path).refs(), pygit2.Repository(str(path))
    for oid in git.odb if secrets.values else ():
        if variable := secrets.find(git[oid].read_raw().decode(errors="replace")):
            raise _holds_key(f"object {oid} of {path}", variable)
    return refs


def _database(path: Path) -> bytes:
    with closing(sqlite3.connect(path, timeout=30)) as db:  # the file alone may lack its log
        return db.serialize()


def _holds_key(place: str, variable: str) -> BadInput:
    return BadInput(
        f"Nothing was saved: {place} holds the value of {variable}, and a record cannot be edited. "
        "Revoke that key and set a new one, then save again."
    )
