"""Sparse worktrees. Git never runs in one after an improver has."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from supervisor.errors import BadInput, Outage
from supervisor.files import remove
from supervisor.folders import LARGE
from supervisor.git import (
    execute,
    isolated_environment,
    tidy_error,
    user_environment,
)
from supervisor.journal.git.objects import Repo
from supervisor.text import write_atomically

NAMES_AT_ONCE = 500


def run_git(folder: Path, *arguments: str, own: bool = True) -> str:
    """Run git in a folder and return its output.

    In our `own` repository the user's hooks, filters and settings play no part.
    """
    done = execute(folder, arguments, isolated_environment(folder) if own else user_environment())
    if done.returncode:
        raise Outage(f"git {arguments[0]} failed: {tidy_error(done.stderr)}.")
    return os.fsdecode(done.stdout).removesuffix("\n")


def open_worktree(repo: Repo, path: Path, commit: str, visible: Iterable[str]) -> None:
    """Create a sparse worktree of a commit that holds only the `visible` files."""
    _add(repo, path, commit, set(visible))
    run_git(path, "read-tree", "-mu", "HEAD")
    relink_worktree(repo, path)


def open_empty_worktree(repo: Repo, path: Path, commit: str, visible: Iterable[str]) -> None:
    """The same worktree, for a caller that will put the files there itself."""
    hidden = _add(repo, path, commit, set(visible))
    run_git(path, "read-tree", "HEAD")
    for start in range(0, len(hidden), NAMES_AT_ONCE):
        run_git(path, "update-index", "--skip-worktree", "--", *hidden[start:][:NAMES_AT_ONCE])
    relink_worktree(repo, path)


def _add(repo: Repo, path: Path, commit: str, visible: set[str]) -> list[str]:
    """Register a sparse worktree with nothing checked out, and return the hidden files."""
    close_worktree(repo, path)
    repo.clear_locks()
    run_git(repo.path, "worktree", "add", "--quiet", "--detach", "--no-checkout", str(path), commit)
    # Not cone mode: that always shows the files at the root.
    run_git(path, "sparse-checkout", "set", "--no-cone", "!/*")
    hidden = [name for name in repo.files(commit) if name not in visible]
    # git tries every pattern on every file, so a large strategy lists what it hides instead.
    inverted = len(visible) >= LARGE and len(hidden) < len(visible)
    first, mark, names = ("/*", "!/", hidden) if inverted else ("!/*", "/", sorted(visible))
    patterns = (mark + re.sub(r"([\\*?\[ ])", r"\\\1", name) + "\n" for name in names)
    listing = repo.path / "worktrees" / path.name / "info" / "sparse-checkout"
    listing.write_text(f"{first}\n" + "".join(patterns), encoding="utf-8")
    return hidden


def relink_worktree(repo: Repo, path: Path) -> None:
    """Repair the links between a worktree and its repository.

    git joins a worktree and its repository by absolute paths, which a move would break and a copy
    would leave pointing into the original. Only the worktree's end can be made relative.
    """
    pointer, entry = path / ".git", repo.path / "worktrees" / path.name
    if not _is_ours(pointer) or not entry.is_dir():
        return
    ends = {
        pointer: f"gitdir: {os.path.relpath(entry.resolve(), path.resolve())}\n",
        entry / "gitdir": f"{pointer.resolve()}\n",
    }
    for file, text in ends.items():
        if not file.is_file() or file.read_bytes() != os.fsencode(text):
            write_atomically(file, os.fsencode(text))


def _is_ours(pointer: Path) -> bool:
    return pointer.is_file() and b"repo.git/worktrees/" in pointer.read_bytes()


def close_worktree(repo: Repo, path: Path) -> None:
    """Remove a worktree, even one that is half made or was deleted by hand."""
    ours = _is_ours(path / ".git") or (repo.path / "worktrees" / path.name).exists()
    if path.exists() and not ours:
        raise BadInput(f"{path} is in the way, and is not the supervisor's. Move it.")
    remove(path)
    remove(repo.path / "worktrees" / path.name)
