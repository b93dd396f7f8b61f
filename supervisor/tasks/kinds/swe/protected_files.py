"""Which of an agent's changes may not reach the tests."""

import configparser
import re
import sys
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from supervisor.files import LINK, File
from supervisor.tasks.kinds.swe.clones import IMPORT_ROOTS

TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*\.py|tests?\.py|[^/]*_(test|spec)\.\w+|[^/]*\.(test|spec)\.[cm]?[jt]sx?)$"
)
# Deeper down, `test` and `testing` are often a library's own code, as in django/test.
TEST_FOLDER = re.compile(r"(^|/)(tests|__tests__|testdata|src/test)/|^(test|testing|spec)/")
HOOK = re.compile(
    r"(^|/)(\.?pytest\.toml|tox\.ini|\.mocharc\.\w+|(jest|vitest)\.(config|setup)\.\w+)$"
    r"|^bin/test$|\.(pth|py[co])$|\.(dist|egg)-info(/|$)"  # the last can declare a pytest plugin
)
SHARED_SETTINGS = ("pyproject.toml", "setup.cfg")
RUNNER_MODULES = {
    *sys.stdlib_module_names,
    *("pytest", "_pytest", "pluggy", "py", "iniconfig", "packaging", "pygments", "tomli"),
    *("exceptiongroup", "sitecustomize", "usercustomize", "supervisor_reporter"),
}


@dataclass(frozen=True)
class ProtectedFiles:
    """Identifies tests and test hooks, whose changes are dropped before grading."""

    hooks: Sequence[str]
    protected: Sequence[str]  # the user's patterns

    def is_hook(self, path: str) -> bool:
        named = PurePosixPath(path).name.lower() in map(str.lower, self.hooks)
        return named or bool(HOOK.search(path.lower())) or self._patterns.match_file(path)

    def is_test(self, path: str) -> bool:
        return bool(TEST_FILE.search(path) or TEST_FOLDER.search(path)) or self.is_hook(path)

    def drops(self, base: Path, path: str, new: File | None, in_fix: Collection[str]) -> bool:
        """Whether a change to this path is dropped.

        A file that the reference fix changes is code, wherever it lies, unless it is a hook.
        """
        if self.is_hook(path) or _steers_pytest(base, path, new):
            return True
        return path not in in_fix and (self.is_test(path) or _shadows_runner(base, path))

    @cached_property
    def _patterns(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self.protected)


def _shadows_runner(base: Path, path: str) -> bool:
    """A new module that Python would import in place of pytest, or of what that imports."""
    for root in filter(PurePosixPath(path).is_relative_to, IMPORT_ROOTS):
        for top in PurePosixPath(path).relative_to(root).parts[:1]:
            module = top.endswith((".py", ".so")) or "." not in top
            if module and top.partition(".")[0] in RUNNER_MODULES:
                return not (base / root / top).exists()
    return False


def _steers_pytest(base: Path, path: str, new: File | None) -> bool:
    """Whether pytest's settings changed in a shared file, whose other settings may change."""
    if PurePosixPath(path).name.lower() not in SHARED_SETTINGS:
        return False
    if (new and new.mode == LINK) or (base / path).is_symlink():
        return True
    old = (base / path).read_bytes() if (base / path).is_file() else b""
    try:
        return _pytest_settings(path, old) != _pytest_settings(path, new.data if new else b"")
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return True


def _pytest_settings(path: str, data: bytes) -> object:
    if path.lower().endswith(".toml"):
        return tomllib.loads(data.decode()).get("tool", {}).get("pytest")
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(data.decode())
    return {name: dict(parser[name]) for name in parser if "pytest" in name}
