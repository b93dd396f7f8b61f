"""Trees, commits and refs, through pygit2. It never touches a worktree: libgit2 is not sparse."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pygit2
from pygit2.enums import DeltaStatus, DiffOption, FileMode

from supervisor.errors import Outage
from supervisor.files import File, Files, not_yours
from supervisor.folders import LARGE
from supervisor.git import (
    execute,
    isolated_environment,
)
from supervisor.journal.git.lines import merge_lines

CHAMPION, CHALLENGER = "refs/heads/champion", "refs/heads/challenger"
# A fixed author and time make a commit's id depend on its content, so a resumed run gets the
# same ids as an unbroken one. The journal has the real times.
AUTHOR = pygit2.Signature("supervisor", "supervisor@localhost", 946684800, 0)
RECENT_TREES = 4


class Repo:
    """The supervisor's bare git repository of strategies."""

    def __init__(self, path: Path) -> None:
        """Opening one that exists writes nothing, so readers need no lock and no free space."""
        if not path.exists():
            with _writing(path):
                _create(path)
        self.path = path
        try:
            self._git = pygit2.Repository(str(path))
        except pygit2.GitError as error:  # git refuses another user's repository, even to root
            raise not_yours(path) or Outage(f"{path} cannot be opened: {error}.") from None
        self._recent: dict[pygit2.Oid, Files] = {}  # by tree, the latest used last

    def files(self, commit: str) -> dict[str, File]:
        tree = self._tree(commit)
        files = self._recent.pop(tree.id, None) or self._read(tree)
        self._recent = dict([*self._recent.items(), (tree.id, files)][-RECENT_TREES:])
        return dict(files)

    def _read(self, tree: pygit2.Tree) -> Files:
        """A large tree is read as a change to the one read before it."""
        other, known = next(reversed(self._recent.items()), (None, {}))
        if other is None or len(known) < LARGE:
            return dict(walk(tree, ""))
        files = dict(known)
        changes = list(self._git[other].peel(pygit2.Tree).diff_to_tree(tree).deltas)
        for gone in (each for each in changes if each.status == DeltaStatus.DELETED):
            del files[gone.old_file.path]
        for new in (each.new_file for each in changes if each.status != DeltaStatus.DELETED):
            files[new.path] = File(self._git[new.id].peel(pygit2.Blob).data, FileMode(new.mode))
        return dict(sorted(files.items()))  # git's own order

    def tree_id(self, commit: str) -> str:
        return str(self._tree(commit).id)

    def _tree(self, commit: str) -> pygit2.Tree:
        try:
            return self._git[commit].peel(pygit2.Tree)
        except KeyError:
            raise Outage(f"{self.path} has lost commit {commit}. Restore it.") from None

    def commit(self, files: Files, parents: list[str], message: str) -> str:
        ids = [pygit2.Oid(hex=parent) for parent in parents]
        with _writing(self.path):
            tree = self._write(files, parents[0] if parents else None)
            return str(self._git.create_commit(None, AUTHOR, AUTHOR, message, tree, ids))

    def _write(self, files: Files, parent: str | None) -> pygit2.Oid:
        index, old = pygit2.Index(), self.files(parent) if parent and len(files) >= LARGE else {}
        if old and parent:
            index.read_tree(self._tree(parent))
        for name in old.keys() - files.keys():
            index.remove(name)
        for name, file in files.items():
            if old.get(name) == file:
                continue
            index.add(
                pygit2.IndexEntry(name, self._git.create_blob(file.data), FileMode(file.mode))
            )
        return index.write_tree(self._git)

    def point(self, ref: str, commit: str) -> None:
        """Refs follow the journal. They keep commits alive and let plain git browse them."""
        (self.path / f"{ref}.lock").unlink(missing_ok=True)  # we are the only writer
        known = self._git.references.get(ref)
        with _writing(self.path):
            if known is None:
                self._git.references.create(ref, commit)
            elif str(known.target) != commit:
                known.set_target(commit)  # fails if the ref moved since it was read

    def clear_locks(self) -> None:
        """Remove lock files left by a killed git. Only the workspace's one writer may call it."""
        for lock in [*self.path.glob("*.lock"), *self.path.glob("refs/*/*.lock")]:
            lock.unlink(missing_ok=True)

    def refs(self) -> dict[str, str]:
        return {ref.name: str(ref.target) for ref in self._git.references.iterator()}

    def parents(self, commit: str) -> list[str]:
        """A commit's parents, or an empty list if the commit is missing."""
        try:
            return [str(parent) for parent in self._git[commit].peel(pygit2.Commit).parent_ids]
        except (KeyError, pygit2.GitError):
            return []

    def damage(self) -> list[str]:
        """What `git fsck` finds: objects that are missing, or do not match their ids."""
        words = [f"--git-dir={self.path}", "fsck", "--no-dangling", "--no-progress"]
        done = execute(self.path, words, isolated_environment(self.path))
        said = (done.stderr + done.stdout).decode(errors="replace")
        return said.strip().splitlines()[:10] if done.returncode else []

    def diff(self, old: str, new: str) -> str:
        return self._tree(old).diff_to_tree(self._tree(new)).patch or ""

    def patch(self, old: str, new: str) -> bytes:
        """The diff exactly, binary files and all, for `git apply`."""
        changes = self._tree(old).diff_to_tree(self._tree(new), flags=DiffOption.SHOW_BINARY)
        return b"".join(change.data for change in changes if change)

    def added_lines(self, old: str, new: str) -> set[tuple[str, bytes]]:
        """By file, without blank lines or indentation."""
        changes = filter(None, self._tree(old).diff_to_tree(self._tree(new), context_lines=0))
        return {
            (change.delta.new_file.path, line.raw_content.strip())
            for change in changes
            for hunk in change.hunks
            for line in hunk.lines
            if line.origin == "+" and line.raw_content.strip()
        }

    def descends(self, commit: str, ancestor: str) -> bool:
        return self._git.descendant_of(commit, ancestor)

    def merge(self, base: str, mine: str, champion: str) -> tuple[dict[str, File], list[str]]:
        """The merged files, with markers where the sides disagree, and those files' names."""
        with _writing(self.path):
            index = self._git.merge_trees(self._tree(base), self._tree(mine), self._tree(champion))
        files = {entry.path: self._file(entry) for entry in index}
        conflicts = []
        for sides in index.conflicts or ():
            ours, theirs = sides[1:]
            kept = ours or theirs
            if kept is None:
                continue
            conflicts.append(kept.path)
            files[kept.path] = self._file(kept)
            if ours and theirs and b"\0" not in files[kept.path].data + self._file(theirs).data:
                marked = self._git.merge_file_from_index(*sides)
                files[kept.path] = File(marked.contents.encode(), kept.mode)
        return files, conflicts

    def rebase(self, parent: str, commit: str, onto: str) -> tuple[dict[str, File], list[str]]:
        """One commit's change on top of another, and the files where that cannot be done."""
        files, conflicts = self.merge(parent, commit, onto)
        sides = [self.files(side) for side in (parent, commit, onto)] if conflicts else []
        for name in list(conflicts):
            if all(name in side for side in sides):
                base, ours, theirs = (side[name].data for side in sides)
                merged = merge_lines(base, ours, theirs)
                if merged is not None:
                    files[name] = File(merged, files[name].mode)
                    conflicts.remove(name)
        return files, conflicts

    def _file(self, entry: pygit2.IndexEntry) -> File:
        return File(self._git[entry.id].peel(pygit2.Blob).data, FileMode(entry.mode))


def _create(path: Path) -> None:
    """Create the repository under another name and rename it, so a kill leaves all or none."""
    fresh = path.with_suffix(".partial")
    shutil.rmtree(fresh, ignore_errors=True)
    made = pygit2.init_repository(str(fresh), bare=True, initial_head="champion")
    made.config["core.fsyncObjectFiles"] = True
    (fresh / "info").mkdir(exist_ok=True)
    # A strategy's own .gitattributes must not change bytes on checkout.
    (fresh / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
    fresh.rename(path)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except pygit2.GitError as error:  # such as a full disk
        raise Outage(f"Could not write to {path}: {str(error).rstrip('. :')}.") from None


def walk(tree: pygit2.Tree, prefix: str) -> Iterator[tuple[str, File]]:
    """Yield the path and content of every file under a tree."""
    for entry in tree:
        if isinstance(entry, pygit2.Tree):
            yield from walk(entry, f"{prefix}{entry.name}/")
        elif isinstance(entry, pygit2.Blob):
            yield f"{prefix}{entry.name}", File(entry.data, FileMode(entry.filemode))
