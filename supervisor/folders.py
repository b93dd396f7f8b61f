"""Keep copies of a large strategy on disk, at a cost that follows the size of an edit."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from supervisor.files import LINK, File, Files, remove, write_files

LARGE = 200  # files; a smaller strategy is simply written afresh
CLOCK_STEP_NS = 2 * 10**9  # the coarsest that file systems keep
Stamp = tuple[int, int, int]


@dataclass
class LinkedCopies:
    """Writes folders that nothing changes. Each hard-links what it shares with the one before."""

    _last: tuple[Path, Files] = (Path(), {})

    def write(self, root: Path, files: Files) -> None:
        source, known = self._last
        same = [n for n, file in files.items() if known.get(n) == file and file.mode != LINK]
        linked = _link(source, root, same) if len(files) >= LARGE else set()
        write_files(root, {name: file for name, file in files.items() if name not in linked})
        self._last = root, files


def _link(source: Path, root: Path, names: list[str]) -> set[str]:
    for folder in {os.path.dirname(name) for name in names}:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for done, name in enumerate(names):
        try:
            os.link(f"{source}/{name}", f"{root}/{name}")
        except OSError:  # the source is gone, or the file system has no links
            return set(names[:done])
    return set(names)


@dataclass
class TrackedFolder:
    """A folder that others may change. As in git, a file's stamp tells whether it has."""

    root: Path
    _files: Files = field(default_factory=dict)
    _stamps: dict[str, Stamp] = field(default_factory=dict)

    def reset(self, files: Files) -> None:
        """Make it hold exactly these files, apart from its .git."""
        kept: dict[str, Stamp] = {}
        for name, entry in _entries(self.root, "", _folders(files)):
            stamp, wanted = _stamp(entry), files.get(name)
            known = self._stamps.get(name) == stamp and self._files[name] == wanted
            if known or (wanted and _holds(entry, wanted)):
                kept[name] = stamp
            else:
                remove(Path(entry.path))
        write_files(self.root, {name: file for name, file in files.items() if name not in kept})
        # A second change within one step of the clock would leave the same stamp.
        settled = time.time_ns() - CLOCK_STEP_NS
        self._files, self._stamps = files, {n: s for n, s in kept.items() if s[0] < settled}

    def unchanged(self) -> dict[str, File]:
        """The files that are certainly as `reset` left them."""
        found = _entries(self.root, "", _folders(self._files))
        return {n: self._files[n] for n, entry in found if self._stamps.get(n) == _stamp(entry)}


def _folders(files: Files) -> set[str]:
    inner = {name.rpartition("/")[0] for name in files}
    return {str(each) for name in inner for each in (Path(name), *Path(name).parents)}


def _entries(
    root: Path | str, prefix: str, folders: set[str]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything under `root`. Only real, usable folders that are among `folders` are entered."""
    with os.scandir(root) as listing:
        entries = list(listing)
    for entry in entries:
        name = prefix + entry.name
        usable = name in folders and entry.is_dir(follow_symlinks=False)
        if usable and entry.stat(follow_symlinks=False).st_mode & 0o700 == 0o700:
            yield from _entries(entry.path, f"{name}/", folders)
        elif name != ".git":
            yield name, entry


def _stamp(entry: os.DirEntry[str]) -> Stamp:
    facts = entry.stat(follow_symlinks=False)
    return facts.st_ctime_ns, facts.st_ino, facts.st_size


def _holds(entry: os.DirEntry[str], file: File) -> bool:
    facts = entry.stat(follow_symlinks=False)
    if facts.st_mode & 0o170700 != file.mode & 0o170700 or file.mode == LINK or facts.st_nlink > 1:
        return False
    return facts.st_size == len(file.data) and Path(entry.path).read_bytes() == file.data
