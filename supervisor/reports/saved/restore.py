"""Bring a saved record into a workspace. The journal comes last, so a kill is safe to repeat."""

import json
import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pygit2

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.files import Files
from supervisor.git import execute, isolated_environment
from supervisor.journal.database import Row, translate_errors
from supervisor.journal.git.objects import Repo
from supervisor.journal.git.source import read_strategy
from supervisor.journal.records import Applied, EditAdopted, Imported
from supervisor.journal.state import State
from supervisor.journal.store import Journal, read_entries, read_state
from supervisor.journal.traces import WITHHELD
from supervisor.loop.lessons.revise import EMPTY
from supervisor.loop.lessons.store import read_lessons
from supervisor.redaction import Secrets
from supervisor.reports.github.checkout import Checkout
from supervisor.reports.saved.layout import FOLDERS, LESSONS, Saved, continues, read_rows
from supervisor.text import write_atomically


@dataclass(frozen=True)
class RestoreResult:
    """`action` is restored, unchanged, ahead or missing. `replaced` holds what was in the way."""

    place: str
    action: str
    entries: int = 0
    head: str = ""
    candidates: int = 0
    withheld: int = 0
    replaced: Path | None = None


def restore(workspace: Workspace, saved: Saved, secrets: Secrets, force: bool) -> RestoreResult:
    """Add what the workspace's record lacks. With `force`, another record is moved aside first."""
    rows = saved.rows
    with workspace.locked():
        own, before = read_rows(workspace.journal), read_state(workspace.journal)
        aside = workspace.state / "replaced" / (own[-1][4][:8] if own else "none")
        action = (
            "restored" if len(own) < len(rows) else "ahead" if own[len(rows) :] else "unchanged"
        )
        last_lessons = before.versions[-1].text if before.versions else None
        if not continues(rows, own) and not continues(own, rows):
            if not force:
                raise BadInput(
                    f"This workspace's record and {saved.place} each hold work that the other "
                    "lacks, and two records cannot be merged. Nothing was changed. `supervisor "
                    "restore --force` takes the saved one, and keeps yours in .supervisor/replaced."
                )
            _move_aside(workspace.state, aside)
            own, action = [], "restored"
        if action == "restored":
            unpack(saved, workspace.state, aside)
            _restore_lessons(workspace, saved, before, last_lessons)
            append_rows(workspace.journal, rows[len(own) :])
            _note_folder(workspace, saved, secrets)
        count = len(read_state(workspace.journal).candidates)
    left_out, replaced = len(saved.manifest.withheld), aside if aside.exists() else None
    return RestoreResult(saved.place, action, len(rows), rows[-1][4], count, left_out, replaced)


def unpack(saved: Saved, state: Path, aside: Path) -> None:
    """Write all but the journal into a state folder. A database that differs goes to `aside`."""
    manifest = saved.manifest
    for name in manifest.refs:
        (state / name).parent.mkdir(parents=True, exist_ok=True)
        Repo(state / name)
    for name in manifest.empty_folders:
        (state / name).mkdir(parents=True, exist_ok=True)
    executable = set(manifest.executable)
    for name, read in saved.state_files.items():
        path, data = state / name, read()
        if path.is_file() and path.read_bytes() == data:
            continue
        if path.suffix == ".sqlite":
            _move(list(path.parent.glob(f"{path.name}*")), (aside / name).parent)
        write_atomically(path, data, executable=name in executable)
    for name, refs in manifest.refs.items():
        _point(saved, Repo(state / name), refs)
    write_atomically(state / WITHHELD, json.dumps(manifest.withheld).encode())


def _point(saved: Saved, repo: Repo, refs: dict[str, str]) -> None:
    for ref, commit in refs.items():
        if not ref.startswith("refs/") or not pygit2.reference_is_valid_name(ref):
            raise saved.damaged(f"{ref[:80]!r} is no ref")
        try:
            repo.point(ref, commit)
        except (KeyError, ValueError):
            raise saved.damaged(f"the commit of {ref} is missing") from None


def append_rows(journal: Path, rows: Sequence[Row]) -> None:
    """Add rows to a journal with their own times and hashes, all or none."""
    Journal(journal).close()
    with translate_errors(journal), closing(sqlite3.connect(journal, timeout=30)) as db, db:
        db.executemany("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", rows)


def _move_aside(state: Path, aside: Path) -> None:
    _move([*sorted(state.glob("journal.sqlite*")), *(state / name for name in FOLDERS)], aside)


def _move(paths: list[Path], folder: Path) -> None:
    for path in filter(Path.exists, paths):
        folder.mkdir(parents=True, exist_ok=True)
        place = folder / path.name
        while place.exists():
            place = place.with_name(f"{place.name}~")
        path.rename(place)


def _restore_lessons(workspace: Workspace, saved: Saved, before: State, last: str | None) -> None:
    """Write the saved learning.md, with whatever a person has changed in this one."""
    theirs = saved.files[LESSONS]().decode(errors="replace") if LESSONS in saved.files else EMPTY
    mine, shared = read_lessons(workspace.learning, before), saved.manifest.shared_lessons
    known = [last or shared or EMPTY, shared or "", EMPTY, theirs]
    if mine.strip() in map(str.strip, known):
        text = theirs
    else:  # the merge base is the nearest version, which may never have been committed
        versions = [json.loads(row[3])["text"] for row in saved.rows if row[2] == "LessonsWritten"]
        lines, bases = set(mine.splitlines()), [theirs, *reversed(versions), known[0]]
        text = _merged(min(bases, key=lambda b: len(lines ^ set(b.splitlines()))), mine, theirs)
    write_atomically(workspace.learning.resolve(), text.encode(), durable=True)


def _merged(base: str, mine: str, theirs: str) -> str:
    with tempfile.TemporaryDirectory(prefix="supervisor-") as name:
        folder, sides = Path(name), {"theirs": theirs, "base": base, "mine": mine}
        for side, text in sides.items():
            (folder / side).write_text(text.rstrip("\n") + "\n", "utf-8")
        words = ["merge-file", "--stdout", "--union", *sides]
        return execute(folder, words, isolated_environment(folder)).stdout.decode() or theirs


def _note_folder(workspace: Workspace, saved: Saved, secrets: Secrets) -> None:
    """If the saver had not shared an `apply` or an edit, this folder is behind, not edited."""
    checkout, tree = Checkout.holding(workspace.strategy), saved.manifest.shared_strategy
    if not checkout or not tree or not checkout.ask("rev-parse", "--verify", f"{tree}^{{tree}}"):
        return
    records = [entry.record for entry in read_entries(workspace.journal)]
    held = [
        record.edit if isinstance(record, EditAdopted) else record.commit
        for record in records
        if isinstance(record, Imported | Applied | EditAdopted)
    ]
    repo, last = Repo(workspace.git), held[-1]
    files = read_strategy(workspace, secrets, known=repo.files(last))
    while held[1:] and _unshared(checkout, tree, files, *map(repo.files, held[-2:])):
        held.pop()
    if held[-1] != last:
        with closing(Journal(workspace.journal)) as journal:
            journal.append(Applied(commit=held[-1]))


def _unshared(checkout: Checkout, tree: str, files: Files, old: Files, new: Files) -> bool:
    """Whether neither the saver's shared `tree` nor this folder has the change from old to new."""

    def lacks(name: str) -> bool:
        shared, head = (
            checkout.ask("rev-parse", "--verify", place + name)
            for place in (f"{tree}:", f"HEAD:{checkout.prefix}")
        )
        if shared == head:  # compare the folder's file, as git's filters may have changed the blob
            return files.get(name) == old.get(name)
        before = str(pygit2.hash(old[name].data)) if name in old else None
        return shared == before and files.get(name) != new.get(name)

    return all(lacks(name) for name in {*old, *new} if old.get(name) != new.get(name))
