"""What a trial gets from memory: items chosen for its task, and the MCP tools. It only reads."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from supervisor.config.learning import MemoryConfig
from supervisor.memory import server
from supervisor.memory.briefing import hand_over
from supervisor.memory.items import Draft, family_of, fitting, scope_of
from supervisor.memory.probes import task_shell
from supervisor.memory.search import Searcher
from supervisor.memory.shelf import Shelf
from supervisor.memory.store import Store
from supervisor.memory.tools import Ask, answer
from supervisor.tasks.task import Split, Task, as_text
from supervisor.trials.kit import Kit
from supervisor.trials.runner import Plan, TrialRunner

Json = dict[str, Any]
MOST_CALLS = 100  # of the tools, in one trial


@dataclass(frozen=True)
class Recall:
    config: MemoryConfig
    store: Callable[[Split], Store]
    searcher: Searcher | None = None

    async def equip(self, runner: TrialRunner, plan: Plan, task: Task, kit: Kit) -> None:
        start, config = time.monotonic(), self.config
        shell = task_shell(runner, task, config.probe_seconds)
        # Races reuse their parent's earlier scores, so they get the gate's frozen copy too.
        store = self.store("validation" if plan.purpose == "race" else plan.split)
        shelf = Shelf(store, scope_of(task, config.scope), config, shell, family_of(task))
        note: Json = kit.notes.setdefault("memory", {})
        drafts: list[Draft] = []
        if self.searcher:
            found = await self.searcher.look_up(task, shell)
            drafts = fitting(found.findings, config.tokens)
            note["search"] = {"used": len(drafts), "refuted": found.refuted}
            kit.usage += found.usage
        room = config.tokens - sum(draft.tokens for draft in drafts)
        drafts += await shelf.search(as_text(task.public["input"]), room)
        note |= {"given": hand_over(kit, drafts, config.deliver), **_noted(shelf)}
        kit.seconds += max(1e-4, time.monotonic() - start - kit.usage.seconds)

        async def ask(tool: str, argument: str) -> str:
            calls = note.setdefault("calls", [])
            if len(calls) >= MOST_CALLS:
                return f"Over the limit of {MOST_CALLS} calls."
            calls.append(call := [tool, argument, ""])
            call[2] = await answer(shelf, tool, argument)
            note.update(_noted(shelf))
            return call[2]

        _offer(kit, ask)


class Recorded:
    """In a replay, memory says what it said then."""

    async def equip(self, runner: TrialRunner, plan: Plan, task: Task, kit: Kit) -> None:
        note = (kit.recorded or {}).get("memory", {})
        hand_over(kit, [Draft(**fields) for fields in note.get("given", [])], "none")
        said = {(tool, argument): text for tool, argument, text in note.get("calls", [])}

        async def ask(tool: str, argument: str) -> str:
            return str(said.get((tool, argument), "The record has no answer to this call."))

        kit.notes["memory"] = note
        _offer(kit, ask)


def _offer(kit: Kit, ask: Ask) -> None:
    kit.tools = partial(server.over_http, ask) if server.installed() else None


def _noted(shelf: Shelf) -> Json:
    probed = {str(n): p.why or None for n, p in shelf.probed.items() if p.conclusive}
    return {"used": sorted(shelf.used), "probed": probed}
