"""Save a workspace's record, unless that would overwrite another writer's work."""

from dataclasses import dataclass

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, CheckFailed
from supervisor.journal.store import read_state
from supervisor.redaction import Secrets
from supervisor.reports.github.checkout import Checkout
from supervisor.reports.github.remote import Moved
from supervisor.reports.saved.archive import Archive
from supervisor.reports.saved.contents import Contents, collect
from supervisor.reports.saved.layout import STATE, Manifest, Saved, continues
from supervisor.reports.saved.ref import RecordRef
from supervisor.text import size

Store = Archive | RecordRef


@dataclass(frozen=True)
class SaveResult:
    """What was saved, or would be. `action` is saved, unchanged, behind or dry run."""

    place: str
    action: str
    entries: int
    head: str
    files: dict[str, int]  # how many of each part
    bytes: int
    sealed_left_out: int
    left_out_for_keys: dict[str, str]


def save(
    workspace: Workspace, store: Store, secrets: Secrets, sealed: bool, dry_run: bool
) -> SaveResult:
    """Write the record to `store`. If that holds other work, write it beside and fail."""
    if not workspace.journal.exists():
        raise BadInput("Nothing has run yet, so there is no record to save.")
    with workspace.locked():
        if not (state := read_state(workspace.journal)).first:
            raise BadInput("Nothing has run yet, so there is no record to save.")
        contents = collect(workspace, state, secrets, sealed)
        _note_shared(workspace, contents.manifest, secrets)
        _check_sizes(contents, store)
        action = "dry run" if dry_run else _write(contents, store)
    parts = [name.removeprefix(STATE).partition("/")[0] for name in contents.files]
    return SaveResult(
        place=str(store),
        action=action,
        entries=len(contents.rows),
        head=contents.rows[-1][4],
        files={part: parts.count(part) for part in dict.fromkeys(parts)},
        bytes=sum(contents.sizes.values()),
        sealed_left_out=contents.sealed,
        left_out_for_keys=contents.with_keys,
    )


def _write(contents: Contents, store: Store, tries: int = 3) -> str:
    with store.opened() as saved:
        if not saved or continues(contents.rows, saved.rows):
            _keep_traces(contents, saved)
            try:
                return "saved" if store.write(contents.finished()) else "unchanged"
            except Moved:
                if tries == 1:
                    raise
                return _write(contents, store, tries - 1)
        if continues(saved.rows, contents.rows):
            return "behind"
    other = store.beside(contents.rows[-1][4][:8])
    with other.opened():
        other.write(contents.finished())
    raise CheckFailed(
        f"{store} holds work that this record lacks, and two records cannot be merged. It is "
        f"unchanged, and this one was saved as {other}. `supervisor restore --force` carries on "
        f"from theirs; `supervisor restore {other.option}` opens this one in another clone. To "
        "replace theirs for good, delete it and save again."
    )


def _keep_traces(contents: Contents, saved: Saved | None) -> None:
    """A trace that was saved before stays, such as a sealed one that its owner chose to share."""
    for name in contents.wanted - contents.files.keys() - contents.with_keys.keys():
        if saved and name in saved.files:
            contents.files[name] = saved.files[name]


def _check_sizes(contents: Contents, store: Store) -> None:
    name = max(contents.sizes, key=contents.sizes.__getitem__)
    if contents.sizes[name] > store.max_file:
        fix = "Use an archive, with --file" if isinstance(store, RecordRef) else "Copy the folder"
        raise BadInput(
            f"{name.removeprefix(STATE)} is {size(contents.sizes[name])}, over the limit of "
            f"{size(store.max_file)} for one file. {fix}."
        )


def _note_shared(workspace: Workspace, manifest: Manifest, secrets: Secrets) -> None:
    """Note what other clones have, so that `restore` does not take it for an edit by hand."""
    if checkout := Checkout.holding(workspace.root):
        text = checkout.ask("show", f"{_shared(checkout)}:{checkout.prefix}learning.md")
        manifest.shared_lessons = text and secrets.hide(text)
    if checkout := Checkout.holding(workspace.strategy):
        tree = checkout.ask("rev-parse", "--verify", f"{_shared(checkout)}:{checkout.prefix}")
        manifest.shared_strategy = tree


def _shared(checkout: Checkout) -> str:
    return checkout.resolve("@{upstream}") or "HEAD"
