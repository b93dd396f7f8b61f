"""`save`, `restore` and `verify`: the record on other machines."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import Json, console, here, print_json, say
from supervisor.errors import BadInput, CheckFailed
from supervisor.text import plural, size, some

if TYPE_CHECKING:
    from supervisor.config.workspace import Workspace
    from supervisor.reports.saved.save import SaveResult, Store

File = Annotated[Path | None, typer.Option(help="A zip archive, in place of the git ref.")]
Name = Annotated[
    str | None, typer.Option(help="The git ref's last part. By default, the workspace's folder.")
]
PARTS = {
    "journal": "every task's id and score, hypotheses, diagnoses and spend",
    "learning.md": "the lessons",
    "repo.git": "every version of the strategy, rejected ones too",
    "traces": "each trial's input, model calls, answer and feedback, and the improver's calls",
    "memory": "the memory",
    "streams": "what a stream learnt",
    "adapters": "trained weights and their training data",
    "studies": "the studies' own records",
    "triage": "the triage's own record",
}


def _store(workspace: "Workspace", file: Path | None, name: str | None) -> "Store":
    from supervisor.reports.saved.archive import Archive
    from supervisor.reports.saved.ref import RecordRef

    if file and name:
        raise BadInput("--name is for a git ref. Leave out --name or --file.")
    return Archive(file) if file else RecordRef.of(workspace, name, sys.stdin.isatty())


def save(
    file: File = None,
    name: Name = None,
    sealed: Annotated[
        bool, typer.Option("--sealed", help="Include the sealed tasks' traces.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list what would be published.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Save the record to a git ref on your remote, or to an archive."""
    from supervisor.reports.saved.save import save as save_record
    from supervisor.wiring.context import secrets_of

    workspace = here()
    if file:
        workspace.check_output(file)
    store = _store(workspace, file, name)
    result = save_record(workspace, store, secrets_of(workspace.config), sealed, dry_run)
    return print_json(result) if as_json else say(*_saved_lines(result))


def _saved_lines(result: "SaveResult") -> Iterator[str]:
    if result.action in ("unchanged", "behind"):
        more = " It has more: `supervisor restore` fetches that." * (result.action == "behind")
        yield f"{result.place} has all of this record already.{more}"
        return
    verb = "Saved" if result.action == "saved" else "Would save"
    entries = plural(result.entries, "journal entry", "journal entries")
    yield f"{verb} {entries} ({size(result.bytes)} in all) to {result.place}."
    yield "Whoever can read it can read:"
    for part, count in result.files.items():
        yield f"  {part}, {plural(count, 'file')}: {PARTS[part]}"
    if result.sealed_left_out:
        yield f"Left out: {plural(result.sealed_left_out, 'trace')} of sealed tasks (--sealed)."
    if keys := result.left_out_for_keys:
        names = some(set(keys.values()))
        yield f"Left out: {plural(len(keys), 'trace')} with the value of {names}."


def restore(
    file: File = None,
    name: Name = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Succeed if nothing was saved yet.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Move this workspace's own, different record aside.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Bring a saved record into this workspace, with its learning.md."""
    from supervisor.reports.saved import restore as restoring
    from supervisor.wiring.context import secrets_of

    workspace = here()
    store = _store(workspace, file, name)
    with store.opened() as saved:
        if saved:
            result = restoring.restore(workspace, saved, secrets_of(workspace.config), force)
        elif allow_missing:
            result = restoring.RestoreResult(str(store), "missing")
        else:
            raise _not_saved(store)
    if as_json:
        return print_json(result)
    lines = {
        "restored": f"Restored {plural(result.candidates, 'candidate')} from {store}.",
        "unchanged": f"This workspace has all of {store} already.",
        "ahead": f"This workspace has all of {store}, and more. `supervisor save` adds that.",
        "missing": f"Nothing is saved in {store} yet.",
    }
    kept = [f"What it replaced is in {result.replaced}."] if result.replaced else []
    return say(lines[result.action], *kept)


def _not_saved(store: "Store") -> BadInput:
    return BadInput(f"There is no record in {store}. Run `supervisor save` where the loop ran.")


def verify(
    ids: Annotated[list[int], typer.Argument(metavar="ID...", help="Promoted candidates.")],
    head: Annotated[str, typer.Option(help="A journal hash that the record must have.")] = "",
    branch: Annotated[
        str | None, typer.Option(help="A branch that must hold this change and no other.")
    ] = None,
    base: Annotated[str | None, typer.Option(help="The branch that it would merge into.")] = None,
    file: File = None,
    name: Name = None,
    as_json: Json = False,
) -> None:
    """Check a promotion from the saved record, in any clone, with no model or key."""
    from supervisor.wiring.verify import run_verification

    if bool(branch) != bool(base):
        raise BadInput("--branch and --base go together. Give both, as the pull request does.")
    workspace = here()
    store, branches = _store(workspace, file, name), (branch, base) if branch and base else None
    with store.opened() as saved, console(True) as progress:
        if not saved:
            raise _not_saved(store)
        result = run_verification(workspace, saved, ids, head, branches, progress)
    if as_json:
        print_json({"ok": not result.problems, **vars(result)})
    else:
        say(*result.lines())
    if result.problems:
        raise CheckFailed("\n".join(["NOT VERIFIED.", *result.problems]))
