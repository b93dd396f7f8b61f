"""A task, and the three sets of them that a workspace has."""

import json
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from supervisor.config.schema import Columns, TasksConfig
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.repository.instance import ID, Instance, read_instance
from supervisor.tasks.rows import Row, column_key, missing_column, read_rows
from supervisor.terminal.folder import TaskFolder, read_folders
from supervisor.text import digest, plural, printable, some

Split = Literal["train", "validation", "test"]
ROLES = ("id", "input", "expected", "group", "must_pass")
FINGERPRINT = "files_sha256"  # in a terminal task's row, so that any change outdates its scores
FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}
SQL_PUBLIC = ("db_id", "evidence")
LAYOUTS = {
    "sql": [
        {"input": "question", "expected": "query"},  # Spider
        {"input": "question", "expected": "sql"},  # BIRD
    ],
    "number": [{"input": "question", "expected": "answer"}],  # GSM8K
}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fold(text: str) -> str:
    """Text without the differences of case and spacing that leave it the same task."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclass(frozen=True)
class Task:
    id: str
    row: dict[str, Any]  # the whole row, under the standard column names
    public: dict[str, Any]  # what the strategy is given
    written: dict[str, Any] = field(default_factory=dict)  # blank values, and the id's own type
    gold: str = ""  # the same for tasks that ask one thing in other words
    folder: TaskFolder | None = None  # a terminal task's
    instance: Instance | None = None  # a repository task's

    @property
    def expected(self) -> str | None:
        return as_text(self.row["expected"]) if "expected" in self.row else None

    @property
    def group(self) -> str | None:
        return as_text(self.row["group"]) if "group" in self.row else None

    @property
    def must_pass(self) -> bool:
        return bool(self.row.get("must_pass"))

    @property
    def version(self) -> str:
        """Changes with anything in its row that a grade could depend on."""
        return digest({k: v for k, v in self.row.items() if k not in ("group", "must_pass")})

    @cached_property
    def key(self) -> str:
        """Equal for duplicates: tasks that look the same to the strategy."""
        shown = (value for name, value in sorted(self.public.items()) if name != "id")
        return "\0".join(fold(as_text(value)) for value in shown)

    @property
    def family(self) -> str:
        """Tasks of one family give each other away, so they are kept on one side of any split."""
        return self.gold or self.key


@dataclass(frozen=True)
class TaskSets:
    train: dict[str, Task]
    validation: dict[str, Task]
    test: dict[str, Task]

    @classmethod
    def load(cls, workspace: Workspace) -> "TaskSets":
        config = workspace.config.tasks
        train, validation, test = (
            {task.id: task for task in load_tasks(workspace.path(name), config)} if name else {}
            for name in (config.train, config.validation, config.test)
        )
        if not validation:
            missing = "a folder for each task" if config.kind == "terminal" else "rows"
            raise BadInput(
                f"{workspace.path(config.validation)} has no tasks, so nothing could be judged. "
                f"Add {missing} to it."
            )
        check_public(workspace.path(config.validation), list(validation.values()), config)
        return cls(train, validation, test)

    def of(self, split: Split) -> dict[str, Task]:
        return {"train": self.train, "validation": self.validation, "test": self.test}[split]

    def withheld_columns(self) -> list[str]:
        """The user's own columns that a strategy is not given."""
        extra = {
            name for task in self.validation.values() for name in task.row.keys() - task.public
        }
        dated = any(task.instance for task in self.validation.values())
        return sorted(extra - {*ROLES, FINGERPRINT, *["created"] * dated})

    def network_warning(self, config: TasksConfig) -> str | None:
        every = [*self.train.values(), *self.validation.values(), *self.test.values()]
        wanting = sum(task.folder.manifest.wants_network for task in every if task.folder)
        if config.network or not wanting:
            return None
        return (
            f"The network stays off for {plural(wanting, 'task')} whose task.toml allows it, so "
            "tests that download their tools will fail. To allow it: network = true under [tasks]."
        )

    def studyable(self, show_validation: bool) -> list[Task]:
        """The training tasks whose text gives away no held-out task."""
        held_out = [*self.test.values(), *(() if show_validation else self.validation.values())]
        keys = {key for task in held_out for key in (task.key, task.family)}
        return [task for task in self.train.values() if not {task.key, task.family} & keys]


def load_tasks(path: Path, config: TasksConfig) -> list[Task]:
    if config.kind == "repo":
        return _load_instances(path, config)
    return _load_folders(path) if config.kind == "terminal" else _load_rows(path, config)


def terminal_task(folder: TaskFolder) -> Task:
    folder.require_parts()
    public = {"id": printable(folder.name), "input": folder.instruction()}
    return Task(public["id"], public | {FINGERPRINT: folder.fingerprint()}, public, folder=folder)


def repo_tasks(path: Path) -> list[Task]:
    return instance_tasks(path, read_rows(path, ID))


def instance_tasks(path: Path, rows: list[Row]) -> list[Task]:
    """In the file's order. Patches and test names stay out of `row`, which a strategy may read."""
    tasks: dict[str, Task] = {}
    for source in rows:
        where = f"{path}, {source.place}"
        each = read_instance(where, source.fields)
        if each.id in tasks:
            raise BadInput(f"{where}: {ID} {each.id!r} is already used. Change one.")
        public = {"id": each.id, "input": each.statement}
        public |= {"repo": each.repo, "base_commit": each.base_commit}
        own = _standard(source.fields, Columns()) | {"created": each.created}
        kept = (
            name for name in ("group", "must_pass", "created") if own.get(name) not in (None, "")
        )
        row = public | {name: own[name] for name in kept} | {FINGERPRINT: each.fingerprint}
        _read_flag(where, row)
        tasks[each.id] = Task(each.id, row, public, instance=each)
    if len({task.row["repo"] for task in tasks.values()}) > 1:  # one would only repeat the mean
        for task in tasks.values():
            task.row.setdefault("group", task.row["repo"])
    return list(tasks.values())


def _load_instances(path: Path, config: TasksConfig) -> list[Task]:
    tasks = repo_tasks(path)
    reasons = ((t.id, t.instance.unsupported(config.repo)) for t in tasks if t.instance)
    if refused := [f"{name} has {reason}" for name, reason in reasons if reason]:
        raise BadInput(f"{path}: not supported: {some(refused, 3)}. Move those tasks elsewhere.")
    return tasks


def _load_folders(path: Path) -> list[Task]:
    folders = read_folders(path)
    if refused := [f"{f.name} needs {' and '.join(u)}" for f in folders if (u := f.unsupported())]:
        raise BadInput(f"{path}: not supported: {some(refused)}. Move those tasks elsewhere.")
    return [terminal_task(folder) for folder in folders]


def _load_rows(path: Path, config: TasksConfig) -> list[Task]:
    tasks: list[Task] = []
    places: dict[str, str] = {}
    copies: Counter[str] = Counter()
    sql = config.kind == "sql"
    rows = read_rows(path, config.columns.input)
    config = _for_layout(rows, config)
    _check_columns(path, rows, config)
    for source in rows:
        where = f"{path}, {source.place}"
        row = _standard(source.fields, config.columns)
        blank = {role: row.pop(role) for role in ROLES if row.get(role, 0) in (None, "")}
        blank.pop("id", None)
        written = blank | ({"id": row["id"]} if "id" in row else {})
        _check_row(where, row, config)
        if "id" in row:
            name = printable(as_text(row.pop("id")).strip())
        else:  # from the content, so that an id outlives reordering and says nothing of the label
            name = digest([row["db_id"], row["input"]] if sql else row["input"])[:10]
            copies[name] += 1
            name += f"-{copies[name]}" if copies[name] > 1 else ""
        if name in places:
            raise BadInput(f"{where}: id {name!r} is already used on {places[name]}. Change one.")
        places[name] = source.place
        row = {"id": name, **row}
        shown = {"id", "input", *map(column_key, config.public), *(SQL_PUBLIC if sql else ())}
        public = {key: value for key, value in row.items() if column_key(key) in shown}
        tasks.append(Task(name, row, public, written, _gold(row) if sql else ""))
    return tasks


def _for_layout(rows: list[Row], config: TasksConfig) -> TasksConfig:
    """A benchmark's own file needs no column names."""
    present = {column_key(name) for name in rows[0].fields} if rows else set()
    for layout in LAYOUTS.get(config.kind, []) if config.columns == Columns() else []:
        if "input" not in present and set(layout.values()) <= present:
            return config.model_copy(update={"columns": Columns(**layout)})
    return config


def _gold(row: dict[str, Any]) -> str:
    words = re.findall(r"\w+|[^\w\s;]", fold(as_text(row["expected"])).replace('"', "'"))
    return "\0".join(["gold", as_text(row["db_id"]), *words])


def check_public(path: Path, tasks: list[Task], config: TasksConfig) -> None:
    present = {column_key(name) for task in tasks for name in task.row}
    if missing := [name for name in config.public if column_key(name) not in present]:
        raise BadInput(
            f'{path}: no task has "{missing[0]}", which is listed as public. Fix the name.'
        )


def _check_columns(path: Path, rows: list[Row], config: TasksConfig) -> None:
    present = list(dict.fromkeys(name for row in rows for name in row.fields))
    columns = config.columns.model_dump()
    needed = [name for role, name in columns.items() if role != name or role == "input"]
    needed += [columns["expected"]] if config.kind != "command" else []
    for name in needed if rows else []:
        if column_key(name) not in map(column_key, present):
            raise missing_column(path, name, present)


def _standard(fields: dict[str, Any], columns: Columns) -> dict[str, Any]:
    roles = {**columns.model_dump(), "must_pass": "must_pass"}
    by_key = {column_key(name): value for name, value in fields.items()}
    row = {r: by_key[column_key(name)] for r, name in roles.items() if column_key(name) in by_key}
    taken = {*roles, *map(column_key, roles.values())}
    return row | {name: value for name, value in fields.items() if column_key(name) not in taken}


def _check_row(where: str, row: dict[str, Any], config: TasksConfig) -> None:
    for role in ("input", "expected") if config.kind != "command" else ("input",):
        if not as_text(row.get(role, "")).strip():
            column = getattr(config.columns, role)
            raise BadInput(f'{where}: "{column}" is missing or empty. Fill it or remove the row.')
    if config.kind == "sql":
        found = next((name for name in row if column_key(name) == "db_id"), "")
        if not (database := as_text(row.pop(found, None) or "").strip()):
            raise BadInput(f'{where}: "db_id" is missing or empty. Name the task\'s database.')
        row["db_id"] = database
        row.setdefault("group", database)
    _read_flag(where, row)


def _read_flag(where: str, row: dict[str, Any]) -> None:
    if "must_pass" in row:
        flag = FLAGS.get(fold(as_text(row["must_pass"])))
        if flag is None:
            raise BadInput(f"{where}: must_pass is {row['must_pass']!r}. Write true or false.")
        row["must_pass"] = flag
