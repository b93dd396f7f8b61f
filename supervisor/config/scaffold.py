"""Make a new workspace: the starter, or the starter's strategy on the user's own tasks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from supervisor.config.schema import DEFAULT_LOCAL_MODEL, Columns, TasksConfig
from supervisor.config.starter import starter_folder
from supervisor.config.workspace import CONFIG_NAME
from supervisor.errors import BadInput
from supervisor.lessons.revise import EMPTY
from supervisor.repo.folder import list_folder
from supervisor.tasks.split import choose_scope, looks_like_labels, split_tasks
from supervisor.tasks.task import Task, check_public, load_tasks
from supervisor.text import plural, write_atomically

SPLITS = ("train", "validation", "test")
MOST_HELD_OUT = 2000
CONFIG = """\
# Every setting is described in docs/configuration.md.
sandbox = "auto"
workers = 2

[strategy]
path = "strategy_repo"
editable = ["agent.py", "retrieval.py", "knobs.json", "prompts/**"]
readonly = ["README.md"]

[harness]
command = ["python3", "agent.py"]
timeout_seconds = 60

[tasks]
kind = "match"
train = "tasks/train.jsonl"
validation = "tasks/validation.jsonl"
{test}{public}
[model]
provider = "local"
name = "{model}"

[improver]
{improver}

[gate]
# {why}.
scope = "{scope}"
"""
PROMPTS = {
    True: {
        "plain": "Classify the user's message. Reply with its label and nothing else.\n",
        "brief": "Reply with the label.\n",
    },
    False: {
        "plain": "Solve the user's task. Reply with the final answer and nothing else.\n",
        "brief": "Reply with the answer.\n",
    },
}


@dataclass(frozen=True)
class Source:
    """The user's task files, and how to read and split them."""

    tasks: Path
    test: Path | None
    columns: Columns
    public: list[str]
    validation_size: int | None
    test_size: int | None
    seed: int


def scaffold(root: Path, source: Source | None, improver_model: dict[str, str]) -> list[str]:
    """Returns what to tell the user. It overwrites nothing, and writes nothing on bad input."""
    if (root / CONFIG_NAME).exists():
        raise BadInput(f"{root / CONFIG_NAME} exists already. Edit it, or init another folder.")
    starter, notes = starter_folder(), list[str]()
    names = [f"strategy_repo/{name}" for name in list_folder(starter / "strategy_repo")]
    files = {name: (starter / name).read_text(encoding="utf-8") for name in names}
    if source:
        sets = _split(source, notes)
        labels = looks_like_labels(sets[0])
        files |= {f"strategy_repo/prompts/{n}.md": text for n, text in PROMPTS[labels].items()}
        files |= {
            f"tasks/{n}.jsonl": _jsonl(s, labels) for n, s in zip(SPLITS, sets, strict=True) if s
        }
    else:
        paths = sorted((starter / "tasks").glob("[!.]*"))
        files |= {f"tasks/{path.name}": path.read_text(encoding="utf-8") for path in paths}
        plain = TasksConfig(validation="")
        sets = [load_tasks(starter / "tasks" / f"{name}.jsonl", plain) for name in SPLITS]
    scope, why = choose_scope(sets[1])
    public = source.public if source else []
    files[CONFIG_NAME] = _config(bool(sets[2]), public, scope, why, improver_model)
    _write(root, files)
    sizes = ", ".join(f"{len(tasks):,} {name}" for name, tasks in zip(SPLITS, sets, strict=True))
    return [f"Made a workspace in {root}. Tasks: {sizes}.", *notes, f"Scope: {scope}. {why}."]


def _config(has_test: bool, public: list[str], scope: str, why: str, model: dict[str, str]) -> str:
    keys = "".join(f"\n{name} = {json.dumps(value)}" for name, value in model.items())
    return CONFIG.format(
        improver=f'kind = "agent"\n\n[improver.model]{keys}' if model else 'kind = "search"',
        test='test = "tasks/test.jsonl"\n' if has_test else "",
        public=f"public = {json.dumps(public)}\n" if public else "",
        model=DEFAULT_LOCAL_MODEL,
        scope=scope,
        why=why.replace(": ", ":\n# "),
    )


def _split(source: Source, notes: list[str]) -> list[list[Task]]:
    config = TasksConfig(validation="", columns=source.columns, public=source.public)
    tasks, test = load_tasks(source.tasks, config), list[Task]()
    check_public(source.tasks, tasks, config)
    share = min(MOST_HELD_OUT, max(1, round(len(tasks) / 5)))
    sizes = [
        source.validation_size or share,
        share if source.test_size is None else source.test_size,
    ]
    if source.test:
        test = load_tasks(source.test, config)
        sealed = {task.key for task in test}
        kept = [task for task in tasks if task.key not in sealed]
        if len(kept) < len(tasks):
            notes.append(f"Left out {plural(len(tasks) - len(kept), 'row')} also in the test file.")
        size = len(test) if source.test_size is None else source.test_size
        tasks, test, sizes[1] = kept, split_tasks(test, [size], source.seed)[0], 0
    validation, drawn, train = split_tasks(tasks, sizes, source.seed)
    if not train or not validation:
        raise BadInput(
            f"{source.tasks} has {plural(len({t.key for t in tasks}), 'distinct task')}, too few "
            "to split. Add more, or lower --validation-size and --test-size."
        )
    return [train, validation, test or drawn]


def _jsonl(tasks: Sequence[Task], labels: bool) -> str:
    if labels:  # a label is the natural group for the gate to protect
        tasks = [replace(t, row={"group": t.expected} | t.row) if not t.group else t for t in tasks]
    first = ("id", "input", "expected")
    rows = ({name: task.row[name] for name in first} | task.row for task in tasks)
    return "".join(json.dumps(row) + "\n" for row in rows)


def _write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        if (root / name).exists() and (root / name).read_bytes() != text.encode():
            raise BadInput(
                f"{root / name} exists and would be overwritten. Init an empty folder instead, "
                "then point its supervisor.toml at your own files."
            )
    kept = {"learning.md": EMPTY, "worktrees/.gitignore": "*\n"}
    for name, text in ({n: t for n, t in kept.items() if not (root / n).exists()} | files).items():
        write_atomically(root / name, text.encode())
