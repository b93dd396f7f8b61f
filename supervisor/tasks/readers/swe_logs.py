"""Parse each test's outcome from the reports and logs that test runners write."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from xml.etree import ElementTree

PASSED, XFAIL, SKIPPED, FAILED, ERROR = "PASSED", "XFAIL", "SKIPPED", "FAILED", "ERROR"
BY_SEVERITY = (PASSED, XFAIL, SKIPPED, FAILED, ERROR)
WORD = "|".join(BY_SEVERITY)
COLOUR = re.compile(r"\x1b\[[\d;]*m")
UNITTEST = {"ok": PASSED, "OK": PASSED, "skipped": SKIPPED, "FAIL": FAILED, "ERROR": ERROR}
SYMPY = {"ok": PASSED, "F": FAILED, "E": ERROR}


class Result(NamedTuple):
    """One test's outcome."""

    test: str
    status: str
    message: str = ""


def reported(text: str) -> Iterator[Result]:
    """Parse the JSON lines that reporter.py writes. The last may be cut short."""
    for line in text.split("\n"):
        with suppress(ValueError, TypeError, RecursionError):
            yield Result(*map(str, json.loads(line)))


def junit(text: str) -> Iterator[Result]:
    """Parse a JUnit XML report. A failed or skipped test also yields PASSED first."""
    with suppress(ElementTree.ParseError, ValueError):
        for case in ElementTree.fromstring(text).iter("testcase"):
            name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
            yield Result(name, PASSED)
            for tag, status in {"skipped": SKIPPED, "failure": FAILED, "error": ERROR}.items():
                yield from (Result(name, status, c.get("message", "")) for c in case.findall(tag))


def pro_output(text: str) -> Iterator[Result]:
    """Parse SWE-bench Pro's results, where a test that is PASSED anywhere counts as passed."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        results = [Result(str(t["name"]), str(t["status"])) for t in json.loads(text)["tests"]]
        passed = {result.test for result in results if result.status == PASSED}
        yield from (r for r in results if r.status == PASSED or r.test not in passed)


def pytest_log(text: str) -> Iterator[Result]:
    """Parse pytest's output: the summary of -rA, or the lines of -v."""
    for line in COLOUR.sub("", text).splitlines():
        if found := re.match(rf"({WORD}) (\S.*)", line):
            name = found[2] if found[1] == PASSED else found[2].partition(" - ")[0]
            yield Result(name.strip(), found[1])
        elif found := re.fullmatch(rf"(\S+::.*) ({WORD})(?: +\[ *\d+%\])?", line.rstrip()):
            yield Result(found[1], found[2])


def unittest_log(text: str) -> Iterator[Result]:
    """Parse verbose unittest output, where a test may print between its name and its result."""
    waiting = None
    for line in text.splitlines():
        if summary := re.match(r"(FAIL|ERROR): (test\w* \([\w.]+\))", line):  # as for a subtest
            yield Result(summary[2], UNITTEST[summary[1]])
        name, dots, rest = line.strip().partition(" ... ")
        if dots or name.endswith(" ..."):
            waiting = name.removesuffix(" ...")
        word = (rest if dots else name).strip()
        word = "skipped" if word.startswith("skipped") else word.rpartition(" ... ")[2]
        if waiting and word in UNITTEST:
            yield Result(waiting, UNITTEST[word])
            waiting = None


def sympy_log(text: str) -> Iterator[Result]:
    """Parse the output of SymPy's test runner."""
    for name, word in re.findall(r"^\s*(test_\S*)(?: .*)? (ok|F|E)\s*(?:\[\w+\])?$", text, re.M):
        yield Result(name, SYMPY[word])


def without_namesakes(results: Iterable[Result]) -> list[Result]:
    """Tests in a log may share a name, such as an inherited docstring. A pass outranks a skip."""
    listed = list(results)
    passed = {result.test for result in listed if result.status == PASSED}
    return [result for result in listed if result.status != SKIPPED or result.test not in passed]


PYTEST_LOGS = (
    *("pytest", "pytest_options", "pytest_v2", "astroid", "astropy", "flask", "marshmallow"),
    *("matplotlib", "pvlib", "pydicom", "pylint", "pyvista", "requests", "scikit", "seaborn"),
    *("sphinx", "sqlfluff", "xarray"),
)
PARSERS: dict[str, Callable[[str], Iterator[Result]]] = {
    **{f"parse_log_{name}": pytest_log for name in PYTEST_LOGS},
    "parse_log_django": unittest_log,
    "parse_log_sympy": sympy_log,
}
