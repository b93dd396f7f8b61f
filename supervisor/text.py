"""Reading, writing and tidying text that people or models wrote."""

import codecs
import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from supervisor.errors import BadInput

MARKS = [  # UTF-32 first: its mark begins like UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def read_text(path: Path, max_bytes: int) -> str:
    """Decode a file as editors and spreadsheets save it."""
    try:
        if path.stat().st_size > max_bytes:
            raise BadInput(f"{path} is over the limit of {max_bytes >> 20} MiB. Make it smaller.")
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Check the path.") from None
    for encoding in [name for mark, name in MARKS if data.startswith(mark)] or _guesses(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise BadInput(f"{path} is not text: it has NUL bytes or a broken encoding. Save it as UTF-8.")


def _guesses(data: bytes) -> list[str]:
    # A file with any well-formed UTF-8 character is damaged UTF-8, not Windows text.
    has_utf8 = not data.decode("utf-8", "ignore").isascii()
    return ["utf-8-sig"] if has_utf8 else ["utf-8-sig", "cp1252"]


def write_atomically(path: Path, data: bytes) -> None:
    """A kill leaves the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def digest(value: object) -> str:
    """A stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Iterable[str], most: int = 8) -> str:
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def markdown(text: str, limit: int = 400) -> str:
    """One line that stays plain text in Markdown, in a table cell too."""
    escaped = re.sub(r"([\\`*_\[\]|#~!$<>&])", r"\\\1", one_line(text, limit))
    return re.sub(r"(@|:(?=//)|www(?=\.))", "\\1\u200b", escaped)  # no mentions or links
