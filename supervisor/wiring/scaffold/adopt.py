"""Make a workspace around an agent that already exists, and leave the agent as it is."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from supervisor.config.harness import GATEWAY_VARIABLES, HarnessConfig, addresses, is_javascript
from supervisor.config.load import parse_config
from supervisor.config.schema import DEFAULT_LOCAL_MODEL, StrategyConfig
from supervisor.config.workspace import CONFIG_NAME
from supervisor.errors import BadInput
from supervisor.gateway.services.guard import check_services
from supervisor.journal.git.view import View
from supervisor.tasks.split import choose_scope, looks_like_labels
from supervisor.text import some
from supervisor.wiring.scaffold import survey
from supervisor.wiring.scaffold.recipes import WRITING_MODEL, Recipe
from supervisor.wiring.scaffold.workspace import (
    SPLITS,
    Sizes,
    as_jsonl,
    improver_table,
    judge_table,
    preview,
    split_recipe,
    write_new,
)

Table = dict[str, Any]
SMALL_MODELS = {"mini": 1, "haiku": 1, "nano": 2}


@dataclass(frozen=True)
class ExistingAgent:
    """What `init` was told of an agent. It proposes the rest."""

    strategy: Path
    entry: str
    python: Path | None = None
    editable: Sequence[str] = ()
    allow: Sequence[str] = ()
    pass_env: Sequence[str] = ()
    models: Sequence[Table] = ()  # the main one first
    endpoint: Table | None = None  # base_url and api_key_env, for models found in the code
    warm: bool = False
    knobs: str = ""  # a file in the strategy, for the `search` improver


def adopt(
    root: Path,
    agent: ExistingAgent,
    recipe: Recipe,
    sources: Sequence[Path],
    sizes: Sizes,
    improver_model: Table,
) -> list[str]:
    """Write supervisor.toml and the splits of the task files `sources`. Returns what to say."""
    if (root / CONFIG_NAME).exists():
        raise BadInput(f"{root / CONFIG_NAME} exists already. Edit it, or init another folder.")
    if not agent.strategy.is_dir():
        raise BadInput(f"--strategy {agent.strategy} is not a folder. Give the agent's project.")
    if agent.knobs and improver_model:
        raise BadInput("--knobs is for a search with no model. Leave out it or --improver-model.")
    if agent.knobs and not (agent.strategy / agent.knobs).is_file():
        raise BadInput(f"--knobs: {agent.strategy} has no {agent.knobs}. Give its path from there.")
    agent, notes = replace(agent, strategy=agent.strategy.resolve()), list(recipe.notes)
    _validated({"harness": {"entry": agent.entry}, "tasks": {"validation": ""}})
    code = survey.read_sources(agent.strategy, [path.resolve() for path in sources])
    sets = split_recipe(recipe, sizes, notes)
    labels, (scope, why) = looks_like_labels(sets[0]), choose_scope(sets[1])
    notes += preview(sets[0])
    splits = {name: part for name, part in zip(SPLITS, sets, strict=True) if part}
    models = _models(agent, code, notes)
    tasks = {
        key: value for key, value in recipe.settings.items() if (key, value) != ("kind", "match")
    }
    tasks |= {name: f"tasks/{name}.jsonl" for name in splits}
    judge = judge_table(recipe, [improver_model, models["model"]], notes)
    settings = {
        "strategy": _strategy(root, agent, code),
        "harness": _harness(root, agent, notes),
        "tasks": tasks | _sources(root, agent.strategy, sources),
        **models,
        **({"user": models["model"]} if "persona" in tasks else {}),
        **({"judge": judge} if judge else {}),
        "improver": _improver(improver_model, models["model"], agent.knobs),
        **({"gate": {"scope": scope}} if scope != "panel" else {}),
    }
    harness = _validated(settings)
    files = {f"tasks/{name}.jsonl": as_jsonl(part, labels) for name, part in splits.items()}
    write_new(root, files | {CONFIG_NAME: _toml(settings)}, {}, recipe.builders)
    counts = ", ".join(f"{len(part):,} {name}" for name, part in splits.items())
    return [
        f"Made a workspace in {root}. Tasks: {counts}.",
        f"Editable: {some(settings['strategy']['editable'])}. The improver sees nothing else but "
        f"{some(settings['strategy'].get('readonly', [])) or 'the evidence'}.",
        *notes,
        *_unmet_needs(harness, code),
        f"Scope: {scope}. {why}.",
    ]


def _strategy(root: Path, agent: ExistingAgent, code: survey.Sources) -> Table:
    entry = survey.entry_file(agent.strategy, agent.entry, code)
    editable = list(agent.editable) or survey.propose_editable(code, None if agent.knobs else entry)
    if agent.knobs and (knobs := Path(agent.knobs).as_posix()) not in editable:
        editable.append(knobs)
    if not editable:
        raise BadInput(f"No prompt was found in {agent.strategy}. Name one with --editable.")
    table = {"path": os.path.relpath(agent.strategy, root), "editable": editable}
    shown = entry is None or View(StrategyConfig(editable=editable)).editable(entry)
    return table if shown else table | {"readonly": [entry]}


def _harness(root: Path, agent: ExistingAgent, notes: list[str]) -> Table:
    table: Table = {"entry": agent.entry}
    if agent.python and not agent.python.expanduser().is_file():
        raise BadInput(f"--python {agent.python} was not found. Give an interpreter's path.")
    if not is_javascript(agent.entry):
        if python := agent.python or survey.project_interpreter(agent.strategy):
            # Not resolved: a virtual environment's Python is a link to one without its packages.
            folder = python.expanduser().absolute().parent.resolve()
            table["python"] = os.path.join(os.path.relpath(folder, root), python.name)
        else:
            notes.append(
                "The project has no .venv, so trials use the python3 on your PATH. Activate its "
                "environment before a run, or set harness.python."
            )
    lists = {"allow": agent.allow, "pass_env": agent.pass_env}
    table |= {key: list(values) for key, values in lists.items() if values}
    return table | ({"warm": True} if agent.warm else {})


def _sources(root: Path, strategy: Path, sources: Sequence[Path]) -> Table:
    """The files that the splits came from hold every answer, so no sandbox may show them."""
    top = next((p for p in (strategy, *strategy.parents) if (p / ".git").exists()), strategy)
    inside = [path.resolve() for path in sources if path.resolve().is_relative_to(top)]
    return {"sources": [os.path.relpath(path, root) for path in inside]} if inside else {}


def _models(agent: ExistingAgent, code: survey.Sources, notes: list[str]) -> Table:
    """Those given, or else those in the code. Embedding models have no stand-in, so come anyway."""
    named, given = survey.found_in_code(survey.MODEL_NAME, code), list(agent.models)
    found = [
        {"provider": "anthropic" if name.startswith("claude") else "openai", "name": name}
        | (agent.endpoint or {})
        for name in named
        if name not in (table["name"] for table in given)
    ]
    chat = [table for table in found if "embedding" not in table["name"]]
    chat.sort(key=_smallness)  # the first is also the improver's
    every = [*(given or chat), *(table for table in found if table not in chat)]
    if given and chat:
        notes.append(
            f"The code also names {some(table['name'] for table in chat)}. Calls to those go to "
            f"{given[0]['name']}, unless you add them under [models]."
        )
    if not (given or chat):
        every.insert(0, {"provider": "local", "name": DEFAULT_LOCAL_MODEL})
        notes.append("No model is named in the code. Set [model] to the one that the agent uses.")
    notes.append(f"Models: {some(table['name'] for table in every)}.")
    more = {table["name"]: table for table in every[1:]}
    return {"model": every[0]} | ({"models": more} if more else {})


def _smallness(model: Table) -> int:
    return max(rank * (word in model["name"]) for word, rank in SMALL_MODELS.items())


def _improver(given: Table, main: Table, knobs: str) -> Table:
    if knobs:
        return {"kind": "search", "knobs": Path(knobs).as_posix()}
    if given:
        return improver_table(given)
    if main["provider"] == "local":
        return improver_table({"provider": "local", "name": WRITING_MODEL})
    return {"kind": "rewrite", "model": main}


def _validated(settings: Table) -> HarnessConfig:
    config = parse_config(tomli_w.dumps(settings), "init", numbered=False)
    check_services(config)
    return config.harness


def _unmet_needs(harness: HarnessConfig, code: survey.Sources) -> Iterator[str]:
    """Access is the user's to grant, so these are only pointed out."""
    variables = survey.found_in_code(survey.VARIABLE, code)
    if unset := [
        n for n in variables if n not in harness.pass_env and not GATEWAY_VARIABLES.match(n)
    ]:
        yield f"The code reads {some(unset)}. Trials get only harness.env and harness.pass_env."
    closed = []
    for url in survey.found_in_code(survey.URL, code):
        with suppress(ValueError):
            closed += [] if addresses(url)[0] in harness.services else [url.partition("//")[2]]
    if closed and not harness.allow:
        yield f"The code names {some(closed)}. Trials reach only what harness.allow lists."


def _toml(settings: Table) -> str:
    """Each list and each model on one line, so that the whole file is read at a glance."""

    def value(given: Any) -> str:
        if isinstance(given, dict):
            return "{" + ", ".join(line(*pair) for pair in given.items()) + "}"
        if isinstance(given, list):
            return f"[{', '.join(map(value, given))}]"
        return tomli_w.dumps({"a": given}).removeprefix("a = ").strip()

    def line(key: str, given: Any) -> str:
        return f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else value(key)} = {value(given)}"

    tables = (
        "\n".join([f"[{name}]", *(line(*pair) for pair in table.items())])
        for name, table in settings.items()
    )
    return "\n\n".join(tables) + "\n"
