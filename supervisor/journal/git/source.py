"""The user's strategy folder: read it without the tasks, and write a champion into it."""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, Outage
from supervisor.files import LINK, File, Files, Unreadable, list_folder, read_files, write_files
from supervisor.journal.git.objects import Repo
from supervisor.journal.git.worktree import run_git
from supervisor.redaction import Secrets
from supervisor.text import PARTIAL

EDITOR_FILE = re.compile(r"\..*\.sw[a-p]|.+~|\.#.+|#.+#|\.~lock\..*#")


def read_strategy(
    workspace: Workspace, secrets: Secrets, root: Path | None = None, known: Collection[str] = ()
) -> Files:
    """Read the strategy's files, without task files, key files or git-ignored files.

    As in git, a `known` file stays part of the strategy whatever the ignore rules say.
    """
    root = root or workspace.strategy
    if not root.is_dir():
        raise BadInput(f"supervisor.toml: strategy.path is {root}, which is not a folder. Fix it.")
    if not shutil.which("git"):
        raise BadInput("git was not found on PATH. Install git 2.35 or later.")
    try:
        private = set(workspace.private())
        listed = list_folder(root, {*private, *ignored_paths(root)})
        names = {name for name in listed if not is_key_file(name) and not is_temporary(name)}
        for name in known:
            path = root / name
            if (path.is_file() or path.is_symlink()) and private.isdisjoint([path, *path.parents]):
                names.add(name)
        files = read_files(root, sorted(names))
    except Unreadable as error:
        raise BadInput(
            f"The strategy in {root} cannot be used: {error}. Move what is not strategy out of "
            "it; harness.mounts shows large folders to trials."
        ) from None
    return checked_files(workspace, secrets, root, files)


def checked_files(workspace: Workspace, secrets: Secrets, root: Path, files: Files) -> Files:
    """Drop copies of the task files, and refuse what must not be recorded."""
    answers = answer_files(workspace, {len(file.data) for file in files.values()} - {0})
    kept = {n: f for n, f in files.items() if f.data not in answers}
    for name, file in kept.items():
        if file.mode == LINK and _links_outside(name, file):
            raise BadInput(f"{root / name} links out of the strategy. Copy the file in instead.")
        if variable := secrets.find(file.text):
            raise BadInput(
                f"{root / name} contains the value of {variable}, which would be committed. "
                "Remove it: a strategy gets its model's key from the gateway, and others from "
                "harness.pass_env. What is no secret belongs in harness.env."
            )
    if not kept:
        raise BadInput(f"{root} has no files. Put the strategy there, or fix strategy.path.")
    return kept


def answer_files(workspace: Workspace, sizes: Collection[int]) -> set[bytes]:
    """The task files, tests and solutions that are of one of these sizes."""
    parts = [task / part for task in workspace.task_folders() for part in ("tests", "solution")]
    paths = [*workspace.task_files(), *(path for part in parts for path in part.rglob("*"))]
    return {path.read_bytes() for path in paths if path.is_file() and path.stat().st_size in sizes}


def is_key_file(name: str) -> bool:
    """Whether a path is a `.env` file, which may hold API keys."""
    return Path(name).name == ".env" or Path(name).name.startswith(".env.")


def is_temporary(name: str) -> bool:
    """Whether a path is an editor's swap, lock or backup file, or left by a killed `apply`."""
    return name.endswith(PARTIAL) or bool(EDITOR_FILE.fullmatch(Path(name).name))


def _links_outside(name: str, link: File) -> bool:
    return os.path.normpath(Path(name).parent / link.text).startswith(("/", ".."))


def ignored_paths(root: Path) -> list[Path]:
    """What the user's own repository ignores, unless that is the whole folder."""
    installed = [root / "node_modules"] * (root / "node_modules" / ".package-lock.json").exists()
    listing = "--others", "--ignored", "--exclude-standard", "--directory", "-z"
    try:
        names = run_git(root, "ls-files", *listing, own=False).split("\0")
    except Outage as error:
        if "not a git repository" in str(error) or _wholly_ignored(root):
            return installed
        raise BadInput(f"{root}: cannot tell which files are ignored. {error}") from None
    return sorted({*installed, *(root / name for name in names if name)} - {root})


def _wholly_ignored(root: Path) -> bool:
    """git cannot list such a folder when a folder above it is the one that is ignored."""
    with suppress(Outage):
        return bool(run_git(root, "check-ignore", ".", own=False))
    return False


def write_strategy(root: Path, old: Files, new: Files) -> list[str]:
    """Touches only the files that differ, and returns their names."""
    gone = [name for name in old if name not in new]
    changed = {name: file for name, file in new.items() if old.get(name) != file}
    for name, file in changed.items():
        path = root / name
        if name not in old and path.is_file() and path.read_bytes() != file.data:
            raise BadInput(f"{path} is not part of the strategy but is in the way. Move it.")
    for name in gone:
        (root / name).unlink()
        for folder in list(Path(name).parents)[:-1]:
            with suppress(OSError):
                (root / folder).rmdir()
    kept = {name: (root / name).lstat() for name in changed if (root / name).is_file()}
    write_files(root, changed, like=kept)
    return sorted([*gone, *changed])


def check_out(workspace: Workspace, commit: str, folder: Path) -> None:
    """Writes a strategy's files to a new or empty folder."""

    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not empty. Name a new folder.")
    write_files(folder, Repo(workspace.git).files(commit))
