"""Where the starter strategy and its tasks are."""

from pathlib import Path

TERMINAL_TASKS = "examples/terminal-tasks"
SAMPLE_HISTORY = "examples/repo-history.toml"


def starter_folder() -> Path:
    """A wheel carries them inside the package; a checkout has them at its top."""
    package = Path(__file__).resolve().parent.parent
    return package / "starter" if (package / "starter").is_dir() else package.parent
