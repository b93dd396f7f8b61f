"""`memory list`, `show`, `verify`, `retire` and `serve`. They work beside a run."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from supervisor.cli.common import Json, here, print_json, say, table
from supervisor.errors import BadInput, CheckFailed
from supervisor.text import one_line, plural, some

if TYPE_CHECKING:
    from supervisor.config.workspace import Workspace
    from supervisor.memory.items import Item
    from supervisor.memory.probes import Shell
    from supervisor.memory.store import Store

Number = Annotated[int, typer.Argument(help="The item's id.")]
Scope = Annotated[str | None, typer.Option(help="One codebase's memory.")]
From = Annotated[str, typer.Option("--study", help="NAME/ARM: a study's memory instead.")]
Codebase = Annotated[
    Path | None,
    typer.Option(help="Probe a copy of this folder. Default: the last training task's codebase."),
]


def list_items(
    query: Annotated[str, typer.Argument(help="Rank them as for this task.")] = "",
    scope: Scope = None,
    retired: Annotated[bool, typer.Option("--retired", help="Include retired items.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The newest, or the best, so many.")] = 50,
    study: From = "",
    as_json: Json = False,
) -> None:
    """What the memory holds."""
    with closing(_store(here(), study)) as store:
        scopes, census = [_scope(store, scope)] if scope else store.scopes(), store.census()
        if query:
            items = [item for each in scopes for item in store.ranked(each, query, limit)]
        else:
            items = store.items(scope, retired)[-limit:]
    if as_json:
        return print_json({"counts": census, "items": items})
    header = ("id", "scope", "status", "uses", "passed", "title")
    rows = [(i.id, i.scope, i.status, i.uses, f"{i.wins:g}", one_line(i.title, 70)) for i in items]
    return say(
        *[table(header, rows)] * bool(rows),
        f"Showing {len(rows):,}. In force: {census['items']:,}. Retired: {census['retired']:,}. "
        f"Learned from {plural(census['tasks'], 'trial')}.",
    )


def show(number: Number, study: From = "", as_json: Json = False) -> None:
    """One item, with the graded trials that it came from."""
    with closing(_store(here(), study)) as store:
        item, sources = _item(store, number), store.sources(number)
    if as_json:
        return print_json(asdict(item) | {"sources": sources})
    return say(
        f"{item.id}. {item.title}",
        f"Scope: {item.scope}. Status: {item.status}. {item.reason}".rstrip(),
        f"Uses: {item.uses}, of which {item.wins:g} passed.",
        f"\nWhen: {item.when}\n\n{item.content}\n",
        *[f"Probe: {item.probe}\n"] * bool(item.probe),
        table(("trial", "task", "score"), [(s.trial, s.task, f"{s.score:g}") for s in sources]),
    )


def retire(
    number: Number, reason: Annotated[str, typer.Option(help="Why. It is kept with the item.")]
) -> None:
    """Stop offering an item. It is not erased, and is not learned again."""
    from supervisor.memory.writer import Writer

    with closing(Writer(_file(here(), ""))) as store:
        if (item := _item(store, number)).cause:
            return say(f"Item {number} is retired already. {item.reason}")
        store.retire(number, "person", one_line(reason, 1000))
    return say(f"Retired item {number}. The gate sees that from the next run on.")


def verify(
    number: Annotated[int | None, typer.Argument(help="One item; otherwise all.")] = None,
    scope: Scope = None,
    codebase: Codebase = None,
    as_json: Json = False,
) -> None:
    """Run the probes in the sandbox. Retire the items that fail, and then exit 1."""
    from supervisor.cli.wiring import until_stopped
    from supervisor.memory.probes import probe
    from supervisor.memory.writer import Writer

    async def work(items: list["Item"]) -> list[dict[str, Any]]:
        results = []
        async with _shells(workspace, codebase) as shell_for:
            for item in items:
                result = await probe(shell_for(item.scope), item.probe)
                if result.conclusive:
                    store.note_probe(item.id, result.why and f"When verified, {result.why}")
                results.append({"id": item.id, "title": item.title, **result._asdict()})
        return results

    workspace = here()
    with closing(Writer(_file(workspace, ""))) as store:
        scope = _scope(store, scope) if scope or (codebase and number is None) else None
        items = store.items(scope) if number is None else [_item(store, number)]
        results = until_stopped(work([item for item in items if item.probe and not item.cause]))
    failed = [result for result in results if not result["passed"]]
    if as_json:
        print_json({"probes": results})
    else:
        say(*(f"Item {result['id']}: {result['why']}" for result in failed), _tally(results))
    if failed:
        retired = [str(result["id"]) for result in failed if result["conclusive"]]
        raise CheckFailed(f"Retired: {some(retired) or 'none'}.")


def serve(
    workspace: Annotated[Path, typer.Option(help="The workspace's folder.")] = Path(),
    scope: Scope = None,
    codebase: Codebase = None,
    study: From = "",
) -> None:
    """Offer the memory to your own agent, as an MCP server on standard input. It only reads."""
    from supervisor.cli.wiring import until_stopped
    from supervisor.config.learning import MemoryConfig
    from supervisor.config.workspace import Workspace
    from supervisor.memory import server, tools
    from supervisor.memory.shelf import Shelf

    if not server.installed():
        raise BadInput(f"Serving needs the MCP SDK: {server.INSTALL}")
    own = Workspace.find(workspace)

    async def work(store: "Store", name: str) -> None:
        async with _shells(own, codebase) as shell_for:

            async def ask(tool: str, argument: str) -> str:
                # Afresh for each call, since the codebase changes as the agent works.
                shelf = Shelf(store, name, own.config.memory or MemoryConfig(), shell_for(name))
                return await tools.answer(shelf, tool, argument)

            await server.make_server(ask).run_stdio_async()

    with closing(_store(own, study)) as store:
        until_stopped(work(store, _scope(store, scope)))


@asynccontextmanager
async def _shells(
    workspace: "Workspace", codebase: Path | None
) -> AsyncIterator[Callable[[str], "Shell"]]:
    """For each scope, where its probes run."""
    from supervisor.cli.wiring import offline_runner
    from supervisor.config.learning import MemoryConfig
    from supervisor.memory.items import scope_of
    from supervisor.memory.probes import folder_shell, task_shell
    from supervisor.sandboxes.choose import choose_sandbox

    config = workspace.config.memory or MemoryConfig()
    if codebase and not codebase.is_dir():
        raise BadInput(f"--codebase: {codebase} is not a folder. Check the path.")
    async with offline_runner(workspace) as (runner, warning):
        if warning:
            print(warning, file=sys.stderr)
        last = {scope_of(task, config.scope): task for task in runner.tasks.train.values()}
        sandbox = choose_sandbox(runner.workspace)[0] if codebase else None

        def shell_for(scope: str) -> "Shell":
            if codebase and sandbox:
                return folder_shell(runner, sandbox, codebase.resolve(), config.probe_seconds)
            if scope not in last:
                raise BadInput(f"No training task is on {scope} any more. Give --codebase.")
            return task_shell(runner, last[scope], config.probe_seconds)

        yield shell_for


def _file(workspace: "Workspace", study: str) -> Path:
    from supervisor.cli.study import study_workspace
    from supervisor.memory.keeper import memory_file

    name, _, arm = study.partition("/")
    path = memory_file(workspace)
    if study:
        path = study_workspace(workspace, name).state / f"{Path(arm).name or 'memory'}.sqlite"
    if not path.exists():
        fix = "Check --study" if study else "Add [memory] to supervisor.toml, then run"
        raise BadInput(f"There is no memory at {path}. {fix}.")
    return path


def _store(workspace: "Workspace", study: str) -> "Store":
    from supervisor.memory.store import Store

    return Store(_file(workspace, study))


def _item(store: "Store", number: int) -> "Item":
    if item := store.item(number):
        return item
    raise BadInput(f"There is no item {number}. `supervisor memory list` shows them.")


def _scope(store: "Store", wanted: str | None) -> str:
    scopes = store.scopes()
    if wanted in scopes or (not wanted and len(scopes) == 1):
        return wanted or scopes[0]
    raise BadInput(
        f"Give --scope one of: {some(scopes, 20)}." if scopes else "The memory is empty."
    )


def _tally(results: list[dict[str, Any]]) -> str:
    return (
        f"{sum(result['passed'] for result in results)} of {plural(len(results), 'probe')} passed."
    )


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_items,
    "show": show,
    "verify": verify,
    "retire": retire,
    "serve": serve,
}
