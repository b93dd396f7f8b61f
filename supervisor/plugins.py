"""Find the class behind a name in supervisor.toml. Built-in parts come through here too.

A name is a built-in one, an installed entry point in the group `strategy_supervisor.<group>`, or
`module:Name`. docs/python.md describes each group's interface.
"""

import importlib
import importlib.util
import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from supervisor.errors import BadInput, SupervisorError
from supervisor.text import one_line

PATH = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")
OWN_PACKAGES = ("supervisor", "supervisor_compat", "gates", "improver", "__main__")


class Group(NamedTuple):
    """One sort of plug-in."""

    name: str
    setting: str  # the key of supervisor.toml that names it
    methods: tuple[str, ...]  # that its class must have
    built_in: Mapping[str, str]


TASK_KINDS = Group(
    "task_kinds",
    "tasks.kind",
    ("load", "environment", "examiner"),
    {
        "match": "supervisor.tasks.kinds.answers:MatchKind",
        "command": "supervisor.tasks.kinds.answers:CommandKind",
        "number": "supervisor.tasks.kinds.answers:NumberKind",
        "sql": "supervisor.tasks.kinds.answers:SqlKind",
        "answer": "supervisor.tasks.kinds.answers:AnswerKind",
        "labels": "supervisor.tasks.kinds.answers:LabelsKind",
        "json": "supervisor.tasks.kinds.answers:JsonKind",
        "math": "supervisor.tasks.kinds.answers:MathKind",
        "checks": "supervisor.tasks.kinds.checked:ChecksKind",
        "judge": "supervisor.tasks.kinds.checked:JudgeKind",
        "terminal": "supervisor.tasks.kinds.terminal.kind:TerminalKind",
        "repo": "supervisor.tasks.kinds.swe.kind:RepoKind",
    },
)
GRADERS = Group(
    "graders",
    "tasks.grader",
    ("grade",),
    {
        "match": "supervisor.tasks.graders.match:MatchGrader",
        "command": "supervisor.tasks.graders.command:CommandGrader",
        "number": "supervisor.tasks.graders.number:NumberGrader",
        "sql": "supervisor.tasks.graders.sql:SqlGrader",
        "answer": "supervisor.tasks.graders.answer:AnswerGrader",
        "labels": "supervisor.tasks.graders.answer:LabelsGrader",
        "json": "supervisor.tasks.graders.json_value:JsonGrader",
        "math": "supervisor.tasks.graders.symbolic:MathGrader",
    },
)
IMPROVERS = Group(
    "improvers",
    "improver.kind",
    ("propose", "reflect"),
    {
        "search": "improver.search:SearchImprover",
        "rewrite": "improver.rewrite:RewriteImprover",
        "agent": "improver.fallback:WithFallback",
        "claude-code": "improver.programs:ClaudeCode",
        "codex": "improver.programs:Codex",
        "command": "improver.command:CommandImprover",
    },
)
PROVIDERS = Group(
    "providers",
    "model.provider",
    ("send", "close", "start", "apis"),
    {
        "local": "supervisor.gateway.local.provider:LocalProvider",
        "anthropic": "supervisor.gateway.providers.anthropic:AnthropicProvider",
        "openai": "supervisor.gateway.providers.openai:OpenAIProvider",
        "openrouter": "supervisor.gateway.providers.compatible:OpenRouterProvider",
        "deepseek": "supervisor.gateway.providers.compatible:DeepSeekProvider",
        "opencode": "supervisor.gateway.providers.compatible:OpenCodeProvider",
        "gemini": "supervisor.gateway.providers.compatible:GeminiProvider",
        "azure": "supervisor.gateway.providers.clouds:AzureProvider",
        "bedrock": "supervisor.gateway.providers.clouds:BedrockProvider",
        "vertex": "supervisor.gateway.providers.clouds:VertexProvider",
        "ollama": "supervisor.gateway.providers.ollama:OllamaProvider",
        "vllm": "supervisor.gateway.providers.compatible:VllmProvider",
    },
)
SANDBOXES = Group(
    "sandboxes",
    "sandbox",
    ("run", "inside", "name"),
    {
        "auto": "supervisor.sandboxes.choose:auto_sandbox",
        "bubblewrap": "supervisor.sandboxes.bubblewrap:Bubblewrap",
        "docker": "supervisor.sandboxes.docker.configured:configured_docker",
        "none": "supervisor.sandboxes.plain:NoSandbox",
    },
)
GATE_RULES = Group(
    "gate_rules",
    "gate.rule",
    ("baseline", "observe", "open", "close"),
    {
        "default": "gates:Gate",
        "any-task": "gates:Gate",
        "per-task-binomial": "gates:PerTaskBinomial",
    },
)
_searched: dict[Path, float] = {}  # folders of plug-ins, and when each was last imported afresh
_added: list[str] = []  # to sys.path, by us


def check_name(group: Group, name: str) -> str:
    """For the settings' validation. It imports nothing, so `status` runs no plug-in's code."""
    if name in group.built_in or PATH.fullmatch(name) or name in (others := _installed(group)):
        return name
    known = ", ".join(map(repr, [*group.built_in, *others]))
    raise ValueError(f"{name!r:.60} is unknown; it should be one of {known}, or module:Class")


def load(group: Group, name: str) -> Any:
    """The class or function that `name` stands for."""
    try:
        module, _, attribute = _path_of(group, name).partition(":")
        target = attrgetter(attribute)(importlib.import_module(module))
        if isinstance(target, type):
            _require_methods(group, target)
        if not callable(target):
            raise TypeError("it is neither a class nor a function")
    except Exception as error:  # it is the user's code, and may raise anything
        raise BadInput(
            f"supervisor.toml: {group.setting} {name!r} cannot be loaded ({one_line(str(error))}). "
            f"Use {', '.join(group.built_in)}, or module:Class for a class like those. The module "
            "must be installed, beside supervisor.toml, or in a folder listed in plugin_path."
        ) from None
    return target


def create(group: Group, name: str, settings: object, options: Mapping[str, Any]) -> Any:
    """`Class.from_settings(settings)` if it has that, or else `Class(**options)`. A function in
    place of the class is called with the settings."""
    target = load(group, name)
    factory = getattr(target, "from_settings", None) if isinstance(target, type) else target
    if factory and name in group.built_in:
        return factory(settings)
    try:
        made = factory(settings) if factory else target(**options)
        _require_methods(group, made)  # a function may return anything
        return made
    except SupervisorError:
        raise
    except Exception as error:
        raise BadInput(
            f"supervisor.toml: {group.setting} {name!r} cannot be created "
            f"({one_line(repr(error))}). Check its options."
        ) from error


def source_file(group: Group, name: str) -> Path | None:
    """The file of an outside plug-in's module."""
    if name not in group.built_in:
        with suppress(ImportError, LookupError, ValueError):
            spec = importlib.util.find_spec(_path_of(group, name).partition(":")[0])
            if spec and spec.has_location and spec.origin:
                return Path(spec.origin).resolve()
    return None


def search_in(folders: Sequence[Path]) -> None:
    """Makes the modules in these folders importable. One process may open several workspaces,
    or one whose plug-in was edited, so outdated modules are imported again."""
    for folder in [each for each in _searched if each not in folders]:
        _forget(folder, since=0)
        del _searched[folder]
    sys.path[:] = [entry for entry in sys.path if entry not in _added]
    _added[:] = [str(folder) for folder in folders if str(folder) not in sys.path]
    sys.path.extend(_added)
    for folder in folders:
        _forget(folder, since=_searched.get(folder, 0))
        _searched[folder] = time.time() - 1  # file times are coarse
    importlib.invalidate_caches()


def holds_packages(folder: Path) -> bool:
    """Whether pip installed into this folder, so that most of it is other people's code."""
    return any(folder.glob("*.dist-info"))


def _require_methods(group: Group, target: object) -> None:
    """Raises AttributeError for the first that is missing."""
    for method in group.methods:
        getattr(target, method)


def _forget(folder: Path, since: float) -> None:
    """Drops the modules that came from `folder`, if any of their files changed since then."""
    files = {}
    for name, module in [] if holds_packages(folder) else list(sys.modules.items()):
        top, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__") or ""
        if top not in OWN_PACKAGES and file.startswith((f"{folder}/{top}.py", f"{folder}/{top}/")):
            files[name] = file
    if any(not os.path.exists(f) or os.stat(f).st_ctime >= since for f in files.values()):
        for name in files:
            del sys.modules[name]


def _path_of(group: Group, name: str) -> str:
    if group is GATE_RULES and re.search("[.:]", name):  # module.Class is allowed for these
        return ":".join(name.replace(":", ".").rsplit(".", 1))
    if ":" in name:
        return name
    if path := group.built_in.get(name) or _installed(group).get(name):
        return path
    raise LookupError("no installed package has it")


def _installed(group: Group) -> dict[str, str]:
    from importlib.metadata import entry_points

    return {
        each.name: each.value for each in entry_points(group=f"strategy_supervisor.{group.name}")
    }
