"""Read and write folders of files. Symbolic links are read as links and never followed."""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from supervisor.errors import BadInput, Outage, SupervisorError
from supervisor.text import CONTROLS, partial_of, write_atomically

MAX_BYTES = 64 << 20
MAX_FILES = 10_000
TOO_LARGE = f"it is over {MAX_BYTES >> 20} MiB or {MAX_FILES:,} files"
LEAST_ROOM = 1 << 20
IGNORED_NAMES = {".git", "__pycache__", ".DS_Store", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


PLAIN, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000  # git's file modes


class File(NamedTuple):
    """A file's bytes and git mode."""

    data: bytes
    mode: int = PLAIN

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


Files = Mapping[str, File]


class Unreadable(Exception):
    """A folder cannot be read, is too large, or holds something that git cannot store."""


def list_folder(root: Path, skip: Collection[Path] = ()) -> Iterator[str]:
    """Yield the relative paths of the files under `root`, less caches, .git and virtualenvs."""
    waiting, skipped = [""], set(map(str, skip))
    while waiting:
        prefix = waiting.pop()
        try:
            with os.scandir(root / prefix) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            raise Unreadable(f"a folder cannot be read ({error.strerror})") from None
        for entry in entries:
            if entry.name in IGNORED_NAMES or entry.path in skipped:
                continue
            if not entry.is_dir(follow_symlinks=False):
                yield prefix + entry.name
            elif not os.path.exists(f"{entry.path}/pyvenv.cfg"):
                waiting.append(f"{prefix}{entry.name}/")


def read_files(root: Path, names: Iterable[str], known: Files | None = None) -> dict[str, File]:
    """Read the named files under `root`, unless `known`, within the limits on size and count."""

    files: dict[str, File] = {}
    room = MAX_BYTES
    for name in names:
        if known and name in known:
            files[name], room = known[name], room - len(known[name].data)
            continue
        path = root / name
        if CONTROLS.search(name) or "\t" in name or "\n" in name or "\\" in name or _reserved(name):
            raise Unreadable(f"the name {name!a} cannot be stored in git")
        try:
            info = path.lstat()
            room -= info.st_size
            if room < 0 or len(files) >= MAX_FILES:
                raise Unreadable(TOO_LARGE)
            if stat.S_ISLNK(info.st_mode):
                files[name] = File(os.fsencode(path.readlink()), LINK)
            elif stat.S_ISREG(info.st_mode):
                files[name] = File(path.read_bytes(), EXECUTABLE if info.st_mode & 0o100 else PLAIN)
            else:
                raise Unreadable(f"{name} is not a regular file")
        except OSError as error:
            raise Unreadable(f"{name} cannot be read ({error.strerror})") from None
    if room < 0 or len(files) > MAX_FILES:
        raise Unreadable(TOO_LARGE)
    return files


def _reserved(name: str) -> bool:
    """Names that some file system takes for .git."""
    parts = (part.lower().split(":")[0].rstrip(". ") for part in name.split("/"))
    return any(part in (".git", "git~1") for part in parts)


def write_files(root: Path, files: Files, like: Mapping[str, os.stat_result] | None = None) -> None:
    """Write files under `root`, each atomically.

    With `like`, a file that is there keeps its owner and permissions, and a new one gets `root`'s
    owner.
    """

    root.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        path = root / name
        if file.mode == LINK:
            path.parent.mkdir(parents=True, exist_ok=True)
            (partial := partial_of(path)).unlink(missing_ok=True)
            partial.symlink_to(os.fsdecode(file.data))
            partial.replace(path)
            continue
        old = like.get(name) if like else None
        old = old if old and stat.S_ISREG(old.st_mode) else None
        write_atomically(path, file.data, executable=file.mode == EXECUTABLE, like=old)
        if like is not None and not old and os.geteuid() == 0:
            _give_to_owner(root, Path(name))


def _give_to_owner(root: Path, name: Path) -> None:
    owner = root.stat()
    for path in (root / each for each in (name, *name.parents)):
        if path.lstat().st_uid == 0:
            os.lchown(path, owner.st_uid, owner.st_gid)


def explained(error: OSError) -> SupervisorError:
    """The error to show for a failure of the operating system's."""
    theirs = isinstance(error, PermissionError) and isinstance(error.filename, str)
    return (theirs and not_yours(Path(error.filename))) or Outage(f"{error}.")


def not_yours(path: Path) -> BadInput | None:
    """An error if another user owns a path, or the nearest folder above it that can be seen."""
    for each in (path, *path.absolute().parents):
        with suppress(OSError):
            if (owner := each.stat().st_uid) == os.geteuid():
                return None
            return BadInput(f"{each} belongs to user {owner}. Run as that user.")
    return None


def require_room(folder: Path) -> None:
    """Raise Outage if the disk is nearly full, where output may be silently truncated."""
    disk = shutil.disk_usage(folder)
    if disk.total and disk.free < LEAST_ROOM:
        raise Outage(f"The disk that holds {folder} is full. Make room, as with `supervisor gc`.")


def remove(path: Path) -> None:
    """Delete a file or folder, even one that sandboxed code has made unreadable."""
    if path.is_symlink() or (path.exists() and not path.is_dir()):  # rmtree would open a pipe
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(0o700)
        for folder, children, _ in os.walk(path):
            for child in (Path(folder, name) for name in children):
                if not child.is_symlink():
                    child.chmod(0o700)
        shutil.rmtree(path)
