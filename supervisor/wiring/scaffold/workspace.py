"""Make a new workspace: the starter, or a first strategy for other tasks."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from supervisor.config.schema import TasksConfig
from supervisor.config.starter import starter_folder
from supervisor.config.workspace import CONFIG_NAME
from supervisor.errors import BadInput
from supervisor.files import list_folder
from supervisor.loop.lessons.revise import EMPTY
from supervisor.tasks.readers.harbor_folder import copy_task
from supervisor.tasks.split import (
    SAMPLE_FROM,
    choose_scope,
    looks_like_labels,
    split_in_order,
    split_tasks,
)
from supervisor.tasks.task import Task, as_text, load_tasks
from supervisor.text import one_line, plural, some, write_atomically
from supervisor.wiring.scaffold.recipes import WRITING_MODEL, Recipe

SPLITS = ("train", "validation", "test")
SAMPLE_SHARE = 0.3  # for validation; races need the rest. climb_figures.py compares shares
MOST_HELD_OUT = 2000
PREVIEWED = 3
SHARED = ("client.py", "retrieval.py")  # the examples use the starter's
ONE_FILE = ("terminal", "classify")  # but for these
UNSAFE = re.compile("[\x85\u2028\u2029\ud800-\udfff]")  # line ends to some readers, or no UTF-8
CONFIG = """\
# Every setting is described in strategy-supervisor's docs/configuration.md.
sandbox = "auto"
workers = 2

[strategy]
path = "strategy_repo"
editable = {editable}
readonly = ["README.md"]

[harness]
command = ["python3", "{program}"]
timeout_seconds = {timeout}

[tasks]
{tasks}

[model]
{model}

[improver]
{improver}

[gate]
# {why}.
scope = "{scope}"
{tables}"""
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
class Sizes:
    """How to split. None takes the usual share."""

    validation: int | None
    test: int | None
    seed: int


def scaffold(
    root: Path,
    recipe: Recipe | None,
    sizes: Sizes,
    improver_model: dict[str, str],
    model: Mapping[str, str] | None = None,
) -> list[str]:
    """Create a workspace, and return the lines to tell the user.

    It overwrites nothing, and writes nothing on bad input.
    """
    if (root / CONFIG_NAME).exists():
        raise BadInput(f"{root / CONFIG_NAME} exists already. Edit it, or init another folder.")
    files, notes = _strategy(recipe or Recipe([])), list(recipe.notes if recipe else [])
    if recipe:
        sets = split_recipe(recipe, sizes, notes)
        labels = recipe.settings["kind"] in ("match", "answer") and looks_like_labels(sets[0])
        notes += preview(sets[0]) if not recipe.in_folders and not recipe.in_order else []
        if not recipe.strategy:
            notes += _warnings(sets, labels)
            files |= {f"strategy_repo/prompts/{n}.md": text for n, text in PROMPTS[labels].items()}
        files |= {
            f"tasks/{name}.jsonl": as_jsonl(tasks, labels)
            for name, tasks in zip(SPLITS, sets, strict=True)
            if tasks and not recipe.in_folders
        }
    else:
        folder, plain = starter_folder() / "tasks", TasksConfig(validation="")
        files |= {f"tasks/{p.name}": p.read_text(encoding="utf-8") for p in folder.glob("[!.]*")}
        sets = [load_tasks(folder / f"{name}.jsonl", plain) for name in SPLITS]
    scope, why = choose_scope(sets[1])
    recipe_or_starter = recipe or Recipe([])
    model = model or {"provider": "local", "name": recipe_or_starter.model}
    if recipe and (judge := judge_table(recipe, [improver_model, model], notes)):
        recipe_or_starter = replace(recipe, tables=f"{recipe.tables}\n[judge]\n{_keys(judge)}\n")
    files[CONFIG_NAME] = _config(
        recipe_or_starter, bool(sets[2]), scope, why, model, improver_model
    )
    folders = {
        f"tasks/{name}/{task.folder.name}": task.folder.path
        for name, tasks in zip(SPLITS, sets, strict=True)
        for task in tasks
        if task.folder
    }
    write_new(root, files, folders, recipe.builders if recipe else {})
    counts = ", ".join(f"{len(tasks):,} {name}" for name, tasks in zip(SPLITS, sets, strict=True))
    return [f"Made a workspace in {root}. Tasks: {counts}.", *notes, f"Scope: {scope}. {why}."]


def preview(train: Sequence[Task]) -> list[str]:
    """A few training rows as they were understood, for the user to check."""
    lines = ["Rows as they were read:"]
    for task in train[:PREVIEWED]:
        right = task.row.get("checks") or task.row.get("expected", task.row.get("rubric", "none"))
        asked, right = one_line(as_text(task.row["input"]), 100), one_line(as_text(right), 100)
        lines += [f"  input:    {asked}", f"  expected: {right}"]
    return lines


def judge_table(
    recipe: Recipe, models: Sequence[Mapping[str, Any]], notes: list[str]
) -> dict[str, Any]:
    """The [judge] table, if a task has a rubric: as given, or the first hosted one of `models`."""
    tasks = [*recipe.tasks, *(recipe.test or [])]
    checks = (c for t in tasks if recipe.settings["kind"] == "checks" for c in t.row["checks"])
    if recipe.settings["kind"] != "judge" and all(check["type"] != "rubric" for check in checks):
        return {}
    hosted = (dict(model) for model in models if model and model["provider"] != "local")
    table = dict(recipe.judge_model or next(hosted, {"provider": "local", "name": WRITING_MODEL}))
    notes.append(f"Judge: {table['name']}. `supervisor tasks check` measures it.")
    return table | ({"bits": 4} if table["name"] == WRITING_MODEL else {}) | {"max_tokens": 2048}


def _warnings(sets: list[list[Task]], labels: bool) -> list[str]:
    every = [task for tasks in sets for task in tasks]
    answers = {task.expected or "" for task in every}
    if "" in answers:
        return []
    if 4 * len({task.key for task in every}) <= len(answers):
        return ["Warning: a few inputs have many answers. Are --input and --expected swapped?"]
    if labels and (unseen := sorted(answers - {task.expected for task in sets[1]})):
        return [
            f"Warning: no validation row has {some(unseen)}, so the gate cannot protect that. "
            "Raise --validation-size, or try another --seed."
        ]
    return []


def _strategy(recipe: Recipe) -> dict[str, str]:
    starter = starter_folder() / "strategy_repo"
    folder = starter_folder() / "examples" / recipe.strategy if recipe.strategy else starter
    shared = () if recipe.strategy in ONE_FILE else SHARED
    paths = {name: starter / name for name in shared} | {n: folder / n for n in list_folder(folder)}
    if recipe.readme:
        paths["README.md"] = starter_folder() / "examples" / recipe.readme / "README.md"
    texts = {name: path.read_text(encoding="utf-8") for name, path in paths.items()}
    return {f"strategy_repo/{name}": text for name, text in (texts | recipe.files).items()}


def _config(
    recipe: Recipe,
    has_test: bool,
    scope: str,
    why: str,
    model: Mapping[str, str],
    improver_model: Mapping[str, str],
) -> str:
    ending = "" if recipe.in_folders else ".jsonl"
    files = {name: f"tasks/{name}{ending}" for name in SPLITS if has_test or name != "test"}
    return CONFIG.format(
        improver=_improver(improver_model or recipe.improver_model),
        editable=json.dumps(recipe.editable),
        tasks=_keys(recipe.settings | files),
        program=recipe.program,
        timeout=recipe.timeout,
        model=_keys(model),
        scope=scope,
        tables=recipe.tables,
        why=why.replace(": ", ":\n# "),
    )


def improver_table(model: Mapping[str, object]) -> dict[str, Any]:
    """The [improver] table that suits a model."""
    if model["provider"] != "local":
        return {"kind": "agent", "model": dict(model)}
    settings = {"bits": 4} if model["name"] == WRITING_MODEL else {}
    sampling = {"temperature": 0.7, "max_tokens": 768}  # at 0 it repeats its rejected edits
    return {"kind": "rewrite", "model": {**model, **settings, **sampling}}


def _improver(model: Mapping[str, object]) -> str:
    if not model:
        return 'kind = "search"'
    table = improver_table(model)
    return f'kind = "{table["kind"]}"\n\n[improver.model]\n{_keys(table["model"])}'


def _keys(table: Mapping[str, object]) -> str:
    return "\n".join(f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in table.items())


def split_recipe(recipe: Recipe, wanted: Sizes, notes: list[str]) -> list[list[Task]]:
    """The training, validation and test tasks. Adds what the user should know to `notes`."""
    tasks, test = recipe.tasks, list[Task]()
    fifth, sample = round(len(tasks) / 5), round(SAMPLE_SHARE * len(tasks))
    shares = sample if sample >= SAMPLE_FROM else fifth, fifth
    usual = recipe.held_out or [min(MOST_HELD_OUT, max(1, share)) for share in shares]
    sizes = [wanted.validation or usual[0], usual[1] if wanted.test is None else wanted.test]
    if recipe.test is not None:
        sealed = {task.family for task in recipe.test}
        kept = [task for task in tasks if task.family not in sealed]
        if len(kept) < len(tasks):
            notes.append(f"Left out {plural(len(tasks) - len(kept), 'row')} also in the test file.")
        size = len(recipe.test) if wanted.test is None else wanted.test
        tasks, test, sizes[1] = kept, split_tasks(recipe.test, [size], wanted.seed)[0], 0
    split = split_in_order if recipe.in_order else partial(split_tasks, seed=wanted.seed)
    validation, drawn, train = split(tasks, sizes)
    if not train or not validation:
        raise BadInput(
            f"The task file has {plural(len({t.family for t in tasks}), 'distinct task')}, too few "
            "to split. Add more, or lower --validation-size and --test-size."
        )
    return [train, validation, test or drawn]


def as_jsonl(tasks: Sequence[Task], labels: bool) -> str:
    """One split's tasks as JSON Lines."""
    if labels:  # a label is the natural group for the gate to protect
        tasks = [replace(t, row={"group": t.expected} | t.row) if not t.group else t for t in tasks]
    first = ("id", "input", "expected")
    rows = (
        t.instance.written
        if t.instance
        else {name: t.row[name] for name in first if name in t.row} | t.row
        for t in tasks
    )
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return UNSAFE.sub(lambda found: json.dumps(found[0])[1:-1], text)


def write_new(
    root: Path,
    files: dict[str, str],
    folders: dict[str, Path],
    builders: Mapping[str, Callable[[Path], object]],
) -> None:
    """Write a new workspace's files and folders, or nothing if any would be overwritten."""
    for name in [*files, *folders, *builders]:
        path = root / name
        if path.exists() and (name not in files or path.read_bytes() != files[name].encode()):
            raise BadInput(
                f"{root / name} exists and would be overwritten. Init an empty folder instead, "
                "then point its supervisor.toml at your own files."
            )
    for name, source in folders.items():
        copy_task(source, root / name)
    for name, build in builders.items():
        build(root / name)
    kept = {"learning.md": EMPTY, "worktrees/.gitignore": "*\n"}
    for name, text in ({n: t for n, t in kept.items() if not (root / n).exists()} | files).items():
        write_atomically(root / name, text.encode())
