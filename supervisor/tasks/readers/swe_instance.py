"""One row of SWE-bench, classic or version 5, or of SWE-bench Pro."""

import ast
import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from supervisor.config.repository import RepoConfig, names_report
from supervisor.errors import BadInput
from supervisor.tasks.readers.rows import column_key
from supervisor.tasks.readers.swe_logs import PARSERS
from supervisor.text import digest, printable

ID = "instance_id"
NEEDED = (ID, "repo", "base_commit", "problem_statement", "patch")
PRO_COLUMNS = {"dockerhub_tag", "before_repo_set_cmd", "selected_test_files_to_run"}
PRO_PROMPT = {"requirements": "Requirements", "interface": "New interfaces"}
COMMIT = re.compile(r"[0-9a-f]{7,64}")
IMAGE = re.compile(r"[a-zA-Z0-9][\w./:@-]{0,400}", re.ASCII)
OWN_RUNNERS = ("django", "sympy")
PROGRESS = re.compile(r"\[( *\d+%\].*)?")  # pytest's progress, which some rows list as a test
MAX_LIST = 8 << 20  # characters of a list that is written as text
UNPARSED = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Instance:
    """One SWE-bench task: its repository, problem statement, patches and tests."""

    id: str
    repo: str
    base_commit: str
    statement: str
    patch: str
    test_patch: str
    fail_to_pass: tuple[str, ...] = ()
    pass_to_pass: tuple[str, ...] = ()
    created: float | None = None
    image: str = ""
    command: tuple[str, ...] = ()  # `from-repo --command` records it
    eval_script: str = ""  # these three are version 5's
    log_parser: str = ""
    eval_type: str = ""
    pro: bool = False
    setup: str = ""  # these two are Pro's
    selected: tuple[str, ...] = ()
    written: dict[str, Any] = field(default_factory=dict, compare=False)  # the row as it was

    @property
    def workdir(self) -> str:
        return "/app" if self.pro else "/testbed"

    @property
    def fingerprint(self) -> str:
        return digest([getattr(self, each.name) for each in fields(self) if each.compare])

    def runner(self, config: RepoConfig) -> str:
        """What runs its tests: junit, pro, script, django, sympy or pytest."""
        if config.command or self.command:
            return "junit"
        if self.pro and config.scripts:
            return "pro"
        if self.eval_script and not config.path:
            return "script"
        project = self.repo.rpartition("/")[2].lower()
        own = project in OWN_RUNNERS and not all("::" in name for name in self.fail_to_pass)
        return project if own else "pytest"

    def unsupported(self, config: RepoConfig) -> str | None:
        runner = self.runner(config)
        if self.eval_type not in ("", "pass_and_fail"):
            return f"eval_type {self.eval_type}"
        if runner == "script" and self.log_parser not in PARSERS:
            return f"log_parser {self.log_parser or '(none)'}"
        if runner == "pytest" and not all("::" in name for name in self.fail_to_pass):
            fix = "tasks.repo.scripts" if self.pro else "a version 5 row and its image"
            return f"tests that are not pytest's, without {fix} or tasks.repo.command"
        return None


def read_instance(where: str, written: dict[str, Any]) -> Instance:
    """Validate a SWE-bench row and convert it to an Instance."""
    row = {column_key(name): value for name, value in written.items() if value is not None}

    def text(name: str) -> str:
        if isinstance(value := row.get(name, ""), dict | list):
            raise BadInput(f'{where}: "{name}" must be text. Fix it.')
        return str(value)

    pro = any(row.get(name) for name in PRO_COLUMNS)
    for name in NEEDED if pro else (*NEEDED, "test_patch"):
        if not text(name).strip():
            raise BadInput(f'{where}: "{name}" is missing or empty. Fill it or remove the row.')
    name, commit = printable(text(ID).strip()), text("base_commit").strip().lower()
    if not COMMIT.fullmatch(commit):
        raise BadInput(f"{where}: base_commit {commit[:70]!r} is not a commit's hash. Fix it.")
    if not (failing := _names(where, row, "FAIL_TO_PASS")):
        raise BadInput(f"{where}: FAIL_TO_PASS names no test, so doing nothing would pass. Fix it.")
    extra = (f"{title}:\n{text(k).strip()}" for k, title in PRO_PROMPT.items() if text(k).strip())
    return Instance(
        id=name,
        repo=printable(text("repo").strip()),
        base_commit=commit,
        statement="\n\n".join([text("problem_statement").strip(), *extra]),
        patch=_whole(text("patch")),
        test_patch=_whole(text("test_patch")),
        fail_to_pass=failing,
        pass_to_pass=tuple(
            n for n in _names(where, row, "PASS_TO_PASS") if not PROGRESS.fullmatch(n)
        ),
        created=parse_timestamp(where, text("created_at").strip()),
        image=_image(where, name, text("image").strip(), text("dockerhub_tag").strip(), pro),
        command=_command(where, row),
        eval_script=text("eval_script").strip(),
        log_parser=text("log_parser").strip(),
        eval_type=text("eval_type").strip().lower(),
        pro=pro,
        setup=text("before_repo_set_cmd").strip().rpartition("\n")[2],
        selected=_names(where, row, "selected_test_files_to_run"),
        written=written,
    )


def parse_timestamp(where: str, written: str) -> float | None:
    """Parse `created_at`, as ISO 8601 or an epoch time, to Unix seconds. None if empty."""
    if not written:
        return None
    if re.fullmatch(r"\d{9,13}", written):  # pandas and `datasets` export milliseconds
        return int(written) / (1000 if len(written) > 11 else 1)
    try:
        at = datetime.fromisoformat(written)
    except ValueError:
        raise BadInput(
            f"{where}: created_at is {written[:40]!r}. Write it like 2024-03-01T09:30:00Z."
        ) from None
    return at.replace(tzinfo=at.tzinfo or UTC).timestamp()


def _whole(patch: str) -> str:
    """A table's cell loses its last line break, without which a patch is corrupt."""
    return patch if patch.endswith("\n") or not patch else patch + "\n"


def _names(where: str, row: dict[str, Any], column: str) -> tuple[str, ...]:
    """A list, or one written as JSON (SWE-bench) or as a Python literal (Pro)."""
    value = row.get(column_key(column)) or []
    if isinstance(value, str) and len(value) > MAX_LIST:
        raise BadInput(f"{where}: {column} is over {MAX_LIST >> 20} MiB. List fewer tests.")
    for parse in (json.loads, ast.literal_eval):
        with suppress(*UNPARSED), warnings.catch_warnings(action="ignore"):  # of odd escapes
            value = parse(value.strip() or "[]") if isinstance(value, str) else value
    if not isinstance(value, list) or not all(isinstance(n, str) and "\0" not in n for n in value):
        raise BadInput(f'{where}: {column} must be a list of text, like ["tests/a.py::test_b"].')
    return tuple(value)


def _command(where: str, row: dict[str, Any]) -> tuple[str, ...]:
    try:
        return (words := _names(where, row, "test_command")) and tuple(names_report(list(words)))
    except ValueError as error:
        raise BadInput(f"{where}: test_command {error}.") from None


def _image(where: str, name: str, named: str, tag: str, pro: bool) -> str:
    image = named or (tag and f"jefzda/sweap-images:{tag}")
    if image and not IMAGE.fullmatch(image):
        raise BadInput(f"{where}: {image[:80]!r} is not an image's name. Fix it.")
    usual = f"swebench/sweb.eval.x86_64.{name.replace('__', '_1776_')}:latest".lower()
    return image or (usual if not pro and "__" in name and IMAGE.fullmatch(usual) else "")
