"""Each format's rule for when a task is resolved."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from supervisor.tasks.readers.swe_instance import Instance
from supervisor.tasks.readers.swe_logs import BY_SEVERITY, ERROR, PASSED, SKIPPED, XFAIL, Result

ABSENT = "not run"


@dataclass(frozen=True)
class Report:
    """The results of one run of the tests."""

    results: dict[str, Result] = field(default_factory=dict)
    output: str = ""
    void: str = ""  # why nothing in it can count
    timed_out: bool = False

    def cause(self, name: str) -> str:
        """A test's error message, or its file's if that could not be loaded."""
        found = self.results.get(name) or self.results.get(name.partition("::")[0])
        return found.message if found else ""

    def status(self, name: str) -> str:
        # An expected failure may be listed with its reason.
        for spelling in (name, name.partition(" - ")[0] if "::" in name else name):
            if spelling in self.results:
                return self.results[spelling].status
        meant = self._spellings.get(name, [])
        if not meant and name.count("[") > name.count("]"):  # cut off inside its parameters
            meant = [r for test, r in self.results.items() if test.startswith(name)]
        return max(meant, key=_severity).status if meant else ABSENT

    @cached_property
    def _spellings(self) -> dict[str, list[Result]]:
        """SWE-bench lists a test as its log parsers spell it."""
        found: dict[str, list[Result]] = {}
        for test, result in self.results.items():
            numbered = test.replace("MouseButton.LEFT", "1").replace("MouseButton.RIGHT", "3")
            word = numbered.partition(" ")[0] if "::" in test else test
            for name in {word, " ".join(test.split()), re.sub(r"\[/.*(/[^/]*\])$", r"[\1", word)}:
                found.setdefault(name, []).append(result)
        return found


def worst_result(results: Iterable[Result]) -> dict[str, Result]:
    """Keep each test's worst result, so a pass with a failed teardown is a failure."""
    kept: dict[str, Result] = {}
    for result in results:
        kept[result.test] = max(kept.get(result.test, result), result, key=_severity)
    return kept


def _severity(result: Result) -> int:
    return BY_SEVERITY.index(result.status if result.status in BY_SEVERITY else ERROR)


def unmet(instance: Instance, report: Report) -> dict[str, str]:
    """Return the listed tests that keep the task from being resolved, with their statuses."""
    fixed = {PASSED} if instance.pro else {PASSED, XFAIL}
    kept = fixed if instance.pro else {*fixed, SKIPPED}
    wanted = dict.fromkeys(instance.pass_to_pass, kept)
    wanted |= dict.fromkeys(instance.fail_to_pass, fixed)
    statuses = {name: ABSENT if report.void else report.status(name) for name in wanted}
    return {name: status for name, status in statuses.items() if status not in wanted[name]}
