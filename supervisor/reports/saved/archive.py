"""A saved record as one zip file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from supervisor.errors import BadInput
from supervisor.reports.saved.layout import Readers, Saved
from supervisor.text import partial_of, size

MAX_FILE = 2 << 30


@dataclass(frozen=True)
class Archive:
    """A zip file that holds a record, or will."""

    path: Path
    max_file = MAX_FILE

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def opened(self) -> Iterator[Saved | None]:
        if not self.path.exists():
            yield None
            return
        try:
            with ZipFile(self.path) as file:
                members = [member for member in file.infolist() if not member.is_dir()]
                yield Saved(str(self), {m.filename: partial(self._read, file, m) for m in members})
        except (BadZipFile, zlib.error, EOFError, IsADirectoryError) as error:
            raise BadInput(
                f"{self.path} is not an archive from `supervisor save`, or is damaged ({error}). "
                "Name another file."
            ) from None

    def _read(self, file: ZipFile, member: ZipInfo) -> bytes:
        if member.file_size > MAX_FILE:
            raise BadInput(f"{self.path} holds a file over the limit of {size(MAX_FILE)}.")
        return file.read(member)

    def write(self, files: Readers) -> bool:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = partial_of(self.path)
        try:
            with ZipFile(unfinished, "w", ZIP_DEFLATED) as file:
                for name, read in files.items():
                    file.writestr(name, read())
            unfinished.replace(self.path)
        finally:
            unfinished.unlink(missing_ok=True)
        return True

    def beside(self, suffix: str) -> "Archive":
        return Archive(self.path.with_stem(f"{self.path.stem}-{suffix}"))

    @property
    def option(self) -> str:
        return f"--file {self.path}"
