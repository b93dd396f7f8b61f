"""Which of a strategy's files the improver sees, and which it may change."""

from pathspec import GitIgnoreSpec

from supervisor.config.schema import StrategyConfig
from supervisor.repo.objects import File, Files


def _spec(patterns: list[str]) -> GitIgnoreSpec:
    """Patterns start at the strategy's root, as in a shell: `*.md` is not `**/*.md`."""
    return GitIgnoreSpec.from_lines(
        "!" * pattern.startswith("!") + "/" + pattern.lstrip("!").removeprefix("./").lstrip("/")
        for pattern in patterns
    )


class View:
    def __init__(self, config: StrategyConfig) -> None:
        self._editable, self._readonly = _spec(config.editable), _spec(config.readonly)

    def editable(self, name: str) -> bool:
        return self._editable.match_file(name) and not self._readonly.match_file(name)

    def visible(self, name: str) -> bool:
        return self._editable.match_file(name) or self._readonly.match_file(name)

    def shown(self, files: Files) -> dict[str, File]:
        return {name: file for name, file in files.items() if self.visible(name)}

    def size(self, files: Files) -> int:
        return sum(len(file.data) for name, file in files.items() if self.editable(name))
