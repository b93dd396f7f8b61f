"""The [tasks.repo] table."""

from typing import Annotated

from pydantic import AfterValidator, Field

from supervisor.config.table import Command, Positive, Table

REPORT, FILES = "{report}", "{files}"
Name = Annotated[str, Field(min_length=1)]


def names_report(command: list[str]) -> list[str]:
    """Validate that a test command contains the {report} placeholder, and return it."""
    if not any(REPORT in word for word in command):
        raise ValueError(f"must write JUnit XML to {REPORT}; put that word where the path goes")
    return command


class RepoConfig(Table):
    """The [tasks.repo] table: where repository tasks' code is and how their tests run."""

    path: Name | None = None
    """A clone, or a folder of clones named `owner__name`. Else each row runs in its image."""
    python: Name | None = None
    """For a clone: a Python with the project's dependencies and test runner."""
    command: Annotated[Command, AfterValidator(names_report)] | None = None
    """Another runner. It writes JUnit XML to `{report}`; `{files}` are the test files."""
    scripts: Name | None = None
    """SWE-bench Pro's `run_scripts` folder."""
    protected: list[str] = []
    """More paths whose changes are undone, as `.gitignore` patterns."""
    timeout_seconds: Positive = 900
    """For one run of the tests."""
