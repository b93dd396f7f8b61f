"""Read, copy and fingerprint task folders in Harbor's format."""

import functools
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from supervisor.errors import BadInput
from supervisor.files import IGNORED_NAMES
from supervisor.tasks.readers.harbor_manifest import MAX_BYTES, Manifest, read_manifest
from supervisor.text import digest, read_text, sha256_of, some

COMPOSE = ("docker-compose.yaml", "docker-compose.yml", "compose.yaml", "compose.yml")
DOWNLOAD = re.compile(
    r"^[^#\n]*\b(?:(?:apt(?:-get)?|apk|dnf|yum|pip3?|npm|conda)\b.*\b(?:install|add|ci)\b|uvx|npx"
    r"|uv (?:add|pip|run|sync)|(?:curl|wget|git clone)\b.*https?://(?!localhost|127\.)).*",
    re.MULTILINE,
)


@dataclass(frozen=True)
class TaskFolder:
    """One Harbor task's folder and its parsed task.toml."""

    name: str
    path: Path
    manifest: Manifest

    @property
    def dockerfile(self) -> Path:
        return self.path / "environment" / "Dockerfile"

    @property
    def has_solution(self) -> bool:
        return (self.path / "solution" / "solve.sh").is_file()

    def unsupported(self) -> list[str]:
        composed = [name for name in COMPOSE if self.dockerfile.with_name(name).exists()]
        return self.manifest.unsupported() + [f"Docker Compose ({name})" for name in composed]

    def download_in_tests(self) -> str | None:
        """The first line of test.sh that looks as if it fetches something."""
        found = DOWNLOAD.search((self.path / "tests" / "test.sh").read_text("utf-8", "replace"))
        return found[0].strip() if found else None

    def require_parts(self) -> None:
        needed = ["instruction.md", "tests/test.sh"]
        needed += [] if self.manifest.environment.docker_image else ["environment/Dockerfile"]
        if missing := [name for name in needed if not (self.path / name).is_file()]:
            raise BadInput(f"{self.path} lacks {some(missing)}. Add that, or remove the task.")

    def instruction(self) -> str:
        """Without the canary, a comment that is there to be found in training data."""
        path = self.path / "instruction.md"
        lines = read_text(path, MAX_BYTES).splitlines()
        if not (text := "\n".join(dropwhile(_is_preamble, lines)).strip()):
            raise BadInput(f"{path} is empty. Say in it what the agent is to do.")
        return text

    def fingerprint(self) -> str:
        """Changes with any of its files, and not with where or when they were written."""
        try:
            return digest({str(p.relative_to(self.path)): _mark(p) for p in walk(self.path)})
        except OSError as error:
            raise BadInput(f"{error.filename}: {error.strerror}. Fix or remove it.") from None


def read_folders(root: Path) -> list[TaskFolder]:
    """Read every task folder in `root`, sorted by name."""
    if (root / "task.toml").is_file():
        raise BadInput(f"{root} is one task. Name the folder that holds the tasks' folders.")
    try:
        paths = sorted(root.iterdir())
    except OSError as error:
        raise BadInput(
            f"{root}: {error.strerror}. Terminal tasks are a folder with a folder for each task."
        ) from None
    return [
        TaskFolder(path.name, path.resolve(), read_manifest(path / "task.toml"))
        for path in paths
        if not path.is_file() and not path.name.startswith(".") and path.name not in IGNORED_NAMES
    ]


def copy_task(source: Path, target: Path) -> None:
    """Copy a task's folder.

    Links outside environment/ are followed, since the copy could not reach their targets.
    """
    image = source / "environment"
    shutil.copytree(
        source,
        target,
        ignore=lambda folder, _: [image.name] if Path(folder) == source else [],
        ignore_dangling_symlinks=True,
    )
    if image.is_dir():
        shutil.copytree(image, target / image.name, symlinks=True)


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield every path under a task's folder, parents first.

    Links are followed, since tasks often share a test's helper. A dangling or circular one is left
    as a link.
    """
    above = (*above, folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name in IGNORED_NAMES - {".git"} or (path.name == ".git" and len(above) == 1):
            continue
        yield path
        # An image's links point into the image, not into this machine.
        in_image = path.is_symlink() and (above[0] / "environment").resolve() in above
        if path.is_dir() and not in_image and path.resolve() not in above:
            yield from walk(path, above)


def _is_preamble(line: str) -> bool:
    comment = line.lstrip().startswith(("#", "<!--"))
    return not line.strip() or (comment and "canary" in line.lower())


def _mark(path: Path) -> list[object]:
    link = os.readlink(path) if path.is_symlink() else ""
    if not path.is_file():
        return [link]
    facts = path.stat()
    return [link, facts.st_mode & 0o100, _hash(path, facts.st_size, facts.st_ctime_ns)]


@functools.cache
def _hash(path: Path, size: int, changed: int) -> str:
    """Every trial asks again, so a file is read only when it has changed."""
    return sha256_of(path)
