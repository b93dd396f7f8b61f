"""Which of a strategy's files the improver sees, and which it may change."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from supervisor.config.schema import StrategyConfig
from supervisor.config.tuning import ADAPTER_FILE
from supervisor.errors import BadInput
from supervisor.files import File, Files


def _spec(patterns: list[str]) -> GitIgnoreSpec:
    """Patterns start at the strategy's root, as in a shell: `*.md` is not `**/*.md`."""
    return GitIgnoreSpec.from_lines(
        "!" * pattern.startswith("!") + "/" + pattern.lstrip("!").removeprefix("./").lstrip("/")
        for pattern in patterns
    )


class View:
    """The strategy's `editable` and `readonly` patterns, as tests on file names."""

    def __init__(self, config: StrategyConfig) -> None:
        try:
            self._editable, self._readonly = _spec(config.editable), _spec(config.readonly)
        except (ValueError, re.error) as error:
            raise BadInput(
                f"supervisor.toml: strategy.editable or readonly: {error}. Write folders with /."
            ) from None
        self._patterns = [*config.editable, *config.readonly]
        self._is_editable = cache(self._editable.match_file)
        self._is_readonly = cache(self._readonly.match_file)

    def add_empty_folders(self, source: Path, target: Path) -> None:
        """Create the folders that patterns like `skills/**` name; git stores no empty one."""
        for pattern in self._patterns:
            folder = re.split(r"[*?[]", pattern)[0].rpartition("/")[0].lstrip("/")
            if folder and ".." not in folder and (source / folder).is_dir():
                with suppress(OSError):  # a candidate may have put a file there
                    (target / folder).mkdir(parents=True, exist_ok=True)

    def editable(self, name: str) -> bool:
        return self.visible(name) and not self._is_readonly(name)

    def visible(self, name: str) -> bool:
        named = self._is_editable(name) or self._is_readonly(name)
        return named and name != ADAPTER_FILE  # the model is not the improver's to choose

    def shown(self, files: Files) -> dict[str, File]:
        return {name: file for name, file in files.items() if self.visible(name)}

    def size(self, files: Files) -> int:
        return sum(len(file.data) for name, file in files.items() if self.editable(name))
