"""The strategy's files inside commits of the user's repository, in the object database alone."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

import pygit2
from pygit2.enums import FileMode

from supervisor.errors import BadInput
from supervisor.files import EXECUTABLE, LINK, PLAIN, File
from supervisor.journal.git.lines import merge_lines
from supervisor.reports.github.checkout import Checkout


class Entry(NamedTuple):
    """A git tree entry: an object id and a mode."""

    id: str
    mode: int


Edits = Mapping[str, Entry | None]  # None deletes


class Trees:
    """Reads, merges and writes the strategy's files as git objects."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout
        try:
            self._git = pygit2.Repository(str(checkout.root))
        except pygit2.GitError as error:
            raise BadInput(
                f"{checkout.root} cannot be opened ({error}). Use a clone in git's default format."
            ) from None

    def commit(self, commit: str) -> pygit2.Commit | None:
        found = self._git.get(commit)
        return found if isinstance(found, pygit2.Commit) else None

    def _root(self, commit: str) -> pygit2.Tree:
        return self._git[commit].peel(pygit2.Tree)

    def entry(self, commit: str, name: str) -> Entry | None:
        """A strategy file's entry. A file in place of its folder is returned too, to conflict."""
        found: pygit2.Object = self._root(commit)
        for part in filter(None, f"{self.checkout.prefix}{name}".split("/")):
            if not isinstance(found, pygit2.Tree):
                return Entry(str(found.id), FileMode.UNREADABLE)
            if part not in found:
                return None
            found = found[part]
        return Entry(str(found.id), FileMode(found.filemode or FileMode.TREE))

    def in_submodule(self, commit: str, name: str) -> bool:
        folders = (self.entry(commit, str(folder)) for folder in PurePosixPath(name).parents[:-1])
        return any(entry and entry.mode == FileMode.COMMIT for entry in folders)

    def store(self, name: str, file: File) -> Entry:
        if file.mode == LINK:
            return Entry(str(self._git.create_blob(file.data)), LINK)
        return Entry(self.checkout.store(name, file.data), file.mode)

    def merge(self, old: Entry, new: Entry, theirs: Entry) -> Entry | None:
        """One file's change on top of another version of it. None on a conflict."""
        sides = (old, theirs, new)
        if any(side.mode not in (PLAIN, EXECUTABLE) for side in sides):
            return None
        mode = theirs.mode if old.mode == new.mode else new.mode
        before, ours, other = (self.blob(side.id) for side in sides)
        index = self._git.merge_trees(
            self._single_file_tree(old), self._single_file_tree(theirs), self._single_file_tree(new)
        )
        if index.conflicts is None:
            return Entry(str(index["file"].id), mode)
        merged = merge_lines(before, ours, other, in_place=True)
        return None if merged is None else Entry(str(self._git.create_blob(merged)), mode)

    def blob(self, oid: str) -> bytes:
        if oid not in self._git:  # a partial clone fetches it on being asked
            self.checkout.git("cat-file", "-s", oid)
        return self._git[oid].peel(pygit2.Blob).data

    def _single_file_tree(self, entry: Entry) -> pygit2.Oid:
        builder = self._git.TreeBuilder()
        builder.insert("file", entry.id, PLAIN)
        return builder.write()

    def edited(self, commit: str, edits: Edits) -> str:
        """The commit's whole tree, with these files of the strategy changed."""
        placed = {self.checkout.prefix + name: entry for name, entry in edits.items()}
        return str(self._write(self._root(commit), placed).id)

    def _write(self, tree: pygit2.Tree | None, edits: Edits) -> pygit2.Tree:
        builder = self._git.TreeBuilder() if tree is None else self._git.TreeBuilder(tree)
        below: dict[str, dict[str, Entry | None]] = defaultdict(dict)
        files = {name: entry for name, entry in edits.items() if "/" not in name}
        for name in edits.keys() - files:
            folder, _, rest = name.partition("/")
            below[folder][rest] = edits[name]
        for folder, inner in below.items():
            old = builder.get(folder)
            new = self._write(old if isinstance(old, pygit2.Tree) else None, inner)
            if len(new):
                files[folder] = Entry(str(new.id), FileMode.TREE)
            else:
                files.setdefault(folder, None)
        for name, entry in files.items():
            if entry:
                builder.insert(name, entry.id, entry.mode)
            elif builder.get(name) is not None:
                builder.remove(name)
        return self._git[builder.write()].peel(pygit2.Tree)
