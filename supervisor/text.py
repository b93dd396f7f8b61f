"""Reading, writing and tidying text that people or models wrote."""

import codecs
import fcntl
import hashlib
import json
import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from supervisor.errors import BadInput

UNITS = [("GiB", 30), ("MiB", 20), ("KiB", 10)]
PARTIAL = ".supervisor-partial"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # `decode` raises instead


def read_text(path: Path, max_bytes: int) -> str:
    """Decode a file as editors and spreadsheets save it."""
    try:
        if path.stat().st_size > max_bytes:
            raise BadInput(f"{path} is over the limit of {max_bytes >> 20} MiB. Make it smaller.")
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from None
    return decode(data, path)


def decode(data: bytes, path: Path) -> str:
    """A file's bytes as text. `path` is for the message."""
    if (plain := data.removeprefix(codecs.BOM_UTF8)).isascii() and b"\0" not in plain:
        return plain.decode()  # most configs, which spares every command a slow import
    from bs4.dammit import UnicodeDammit  # it goes by the byte-order mark, then by this order

    read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    encoding, text = read.original_encoding or "utf-8", read.unicode_markup or ""
    # Damaged UTF-8 is also valid Windows text, and would be misread in silence.
    windows = encoding == "windows-1252" and data.decode(errors="ignore").isascii()
    if (
        not (windows or encoding.startswith("utf"))
        or read.contains_replacement_characters
        or "\0" in text
    ):
        raise BadInput(
            f"{path} is not text: it has NUL bytes or a broken encoding. Save it as UTF-8."
        )
    return text


def write_atomically(
    path: Path,
    data: bytes,
    *,
    executable: bool = False,
    durable: bool = False,
    like: os.stat_result | None = None,
) -> None:
    """Write a file so that a kill leaves the old content or the new, never a part.

    With `durable`, that holds for a power cut too. It takes the owner and permissions in `like`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_of(path)
    with _open_locked(partial) as file:
        try:
            if like:
                _copy_permissions(file.fileno(), like, executable)
            file.write(data)
            file.flush()
            if executable and not like:
                os.fchmod(file.fileno(), os.fstat(file.fileno()).st_mode | 0o111)
            if durable:
                os.fsync(file.fileno())
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def _copy_permissions(fd: int, like: os.stat_result, executable: bool) -> None:
    with suppress(PermissionError):  # only root may give a file away
        os.fchown(fd, like.st_uid, like.st_gid)
    mode = like.st_mode & 0o777
    if executable != bool(mode & 0o100):
        mode = mode | (mode & 0o444) >> 2 if executable else mode & 0o666
    os.fchmod(fd, mode)


def partial_of(path: Path) -> Path:
    """The temporary path for writing `path`. It is fixed, so a retry clears a kill's leftover."""
    return path.with_name(f".{path.name[:50]}{PARTIAL}")


def _open_locked(partial: Path) -> BinaryIO:
    """The file, empty and locked. Two writers of one path take turns."""
    while True:
        fd = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)
        with suppress(OSError):  # some file systems have no locks
            fcntl.flock(fd, fcntl.LOCK_EX)
        with suppress(FileNotFoundError):  # the writer before may have moved it into place
            if os.path.samestat(held := os.fstat(fd), partial.lstat()):
                if not held.st_size:
                    return open(fd, "wb")
                partial.unlink()
        os.close(fd)


def digest(value: object) -> str:
    """A stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def sha256_of(path: Path) -> str:
    """A file's SHA-256, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def printable(text: str) -> str:
    """Replace control characters, so that the text is safe to print on a terminal."""
    return CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    """Collapse text to one printable line of at most `limit` characters."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def plural(count: int, noun: str, irregular: str = "") -> str:
    """A count with its noun, such as "1 task", "2 tasks" or, with `irregular`, "2 tries"."""
    return f"{count:,} {noun if count == 1 else irregular or noun + 's'}"


def size(count: int) -> str:
    """Format a number of bytes in KiB, MiB or GiB."""
    unit, power = next(pair for pair in UNITS if count >= 1 << pair[1] or pair is UNITS[-1])
    return f"{count / (1 << power):,.1f} {unit}"


def some(names: Iterable[str], most: int = 8) -> str:
    """Join the first `most` names with commas, and count the rest."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def markdown(text: str, limit: int = 400) -> str:
    """One line that stays plain text in Markdown, in a table cell too."""
    escaped = re.sub(r"([\\`*_\[\]|#~!$<>&])", r"\\\1", one_line(text, limit))
    return re.sub(r"(@|:(?=//)|www(?=\.))", "\\1\u200b", escaped)  # no mentions or links
