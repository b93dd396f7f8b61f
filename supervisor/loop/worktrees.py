"""The improver's worktrees. A large strategy's files are handed on from one to the next."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.files import Files, list_folder, read_files
from supervisor.folders import LARGE, TrackedFolder
from supervisor.journal.git.objects import Repo
from supervisor.journal.git.worktree import close_worktree, open_empty_worktree, open_worktree


@dataclass
class Worktrees:
    """Opens, reads and closes worktrees."""

    _open: dict[Path, TrackedFolder] = field(default_factory=dict)
    _spare: list[TrackedFolder] = field(default_factory=list)

    def open(self, repo: Repo, path: Path, commit: str, shown: Files, reuse: bool) -> None:
        self._open.pop(path, None)
        if not reuse or len(shown) < LARGE:
            return open_worktree(repo, path, commit, shown)
        open_empty_worktree(repo, path, commit, shown)
        folder = self._spare.pop() if self._spare else TrackedFolder(path)
        if folder.root != path:
            _move_files(folder.root, path)
            folder.root = path
        folder.reset(shown)
        self._open[path] = folder
        return None

    def read(self, path: Path) -> Files:
        """Raises Unreadable if its files cannot be stored."""
        known: Files = {}
        with suppress(OSError):  # reading it afresh will say what is wrong
            known = self._open[path].unchanged() if path in self._open else {}
        return read_files(path, list_folder(path), known)

    def close(self, repo: Repo, path: Path, scratch: Path) -> None:
        if folder := self._open.pop(path, None):
            scratch.mkdir(parents=True, exist_ok=True)
            folder.root = Path(tempfile.mkdtemp(prefix="worktree-", dir=scratch))
            _move_files(path, folder.root)
            self._spare.append(folder)
        close_worktree(repo, path)


def _move_files(source: Path, target: Path) -> None:
    with suppress(OSError):  # what is not moved is written afresh
        for entry in list(source.iterdir()):
            if entry.name != ".git":
                entry.rename(target / entry.name)
        source.rmdir()
