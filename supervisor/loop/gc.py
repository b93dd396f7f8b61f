"""Which traces `gc` may remove, and removing them. Scores are in the journal, and all stay."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from supervisor.config.workspace import Workspace
from supervisor.errors import Outage
from supervisor.files import remove
from supervisor.journal.records import RunPaused, Trimmed
from supervisor.journal.snapshot import cache_of
from supervisor.journal.state import Candidate, State
from supervisor.journal.store import Journal
from supervisor.loop.evidence.folder import MARK
from supervisor.text import PARTIAL


@dataclass(frozen=True)
class Trim:
    """What `gc` will remove, and how much space that frees."""

    batches: list[str]
    exchanges: list[int]  # the candidates whose improver's exchanges go
    candidates: list[int]  # whose trials can then no longer be rerun
    paths: list[Path]
    traces: int
    bytes: int


def exchanges_file(workspace: Workspace, candidate: int) -> Path:
    """Return the path of the improver's logged model calls for a candidate."""
    return workspace.traces / "improver" / f"{candidate}.jsonl"


def trimmed_candidates(state: State) -> list[Candidate]:
    """Return the candidates that have lost traces to `gc`."""
    return [c for c in state.candidates if not state.trimmed.isdisjoint(_batches_of(c))]


def plan_trim(workspace: Workspace, state: State, keep: int, promoted: bool) -> Trim:
    """Work out which traces to remove.

    It spares the latest `keep` candidates and, unless `promoted`, the champion's promotions. The
    paths include what a killed `gc` recorded but did not remove.
    """
    latest = state.candidates[-keep:] if keep else []
    spared = {c.id for c in [*latest, *([] if promoted else state.promotions), *state.steps]}
    old = [c for c in state.candidates if c.done and not c.held and c.id not in spared]
    spent = [name for name in _removable_batches(state, old) if name not in state.trimmed]
    batches = [name for name in spent if _folder(workspace, name)]
    folders = [_folder(workspace, name) for name in [*batches, *sorted(state.trimmed)]]
    exchanges = [c.id for c in old if exchanges_file(workspace, c.id).is_file()]
    paths = [folder for folder in folders if folder and folder.is_dir()]
    files = [file for folder in paths for file in folder.iterdir()]
    others = [exchanges_file(workspace, number) for number in exchanges]
    going, whole = set(batches), set(paths)
    others += [path for path in _partials(workspace) if path.parent not in whole]
    return Trim(
        batches=batches,
        exchanges=exchanges,
        candidates=[c.id for c in old if not going.isdisjoint(_batches_of(c))],
        paths=paths + others,
        traces=sum(file.suffix == ".json" for file in files),
        bytes=sum(_size(file) for file in files + others),
    )


def apply_trim(journal: Journal, trim: Trim) -> None:
    """Record a trim in the journal, then delete its files.

    The record comes first, so that no kill leaves a trace missing without a reason.
    """
    if trim.batches or trim.exchanges:
        sizes = {"traces": trim.traces, "bytes": trim.bytes}
        journal.append(Trimmed(batches=trim.batches, exchanges=trim.exchanges, **sizes))
    for path in trim.paths:
        remove(path)


def _removable_batches(state: State, old: list[Candidate]) -> Iterator[str]:
    """The batches that no run will add to or depend on. Any other kind is left alone: this epoch's
    baseline and champions' samples, which a revert can bring back, and the sealed tasks'."""
    numbers = {str(candidate.id) for candidate in old}
    for name in state.batches:
        epoch, _, rest = name.partition("/")
        kind, _, which = rest.partition("-")
        past = epoch.isdecimal() and int(epoch) < state.epoch
        if epoch == "live":
            spent = name in state.sampled
        elif kind in ("candidate", "draft"):
            spent = which.partition("-")[0] in numbers
        else:  # a later draft with the same files reuses a smoke trial, and quotes its crash
            spent = past and kind in ("baseline", "champion")
            if past and kind == "smoke":
                spent = all(str(trial.candidate) in numbers for trial in state.batch(name))
        if spent:
            yield name


def _batches_of(candidate: Candidate) -> list[str]:
    return [*candidate.batches, candidate.training_batch] if candidate.batches else []


def _folder(workspace: Workspace, batch: str) -> Path | None:
    """None for a name or a link that leads out of the traces."""
    top = workspace.traces.resolve()
    folder = top / batch
    return folder if folder.resolve() == folder and folder.parent.parent == top else None


def _partials(workspace: Workspace) -> Iterator[Path]:
    """Left by a kill, where that write was never done again."""
    top = workspace.traces.resolve()
    for folder in [top / "improver", *top.glob("*/*/")]:
        if folder.resolve() == folder:
            yield from (p for p in folder.glob(".*partial") if p.suffix in (PARTIAL, ".partial"))


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except FileNotFoundError:  # a dry run takes no lock
        return 0


def trim_workspace(workspace: Workspace, keep: int, promoted: bool) -> Trim:
    """Takes the lock and removes the traces, even on a full disk."""

    def attempt() -> Trim:
        with closing(Journal(workspace.journal)) as journal:
            if journal.state.in_run:
                journal.append(RunPaused())
            trim = plan_trim(workspace, journal.state, keep, promoted)
            apply_trim(journal, trim)
            if journal.state.proposal is None:  # or else a person is reading it
                _remove_evidence(workspace)
            return trim

    with workspace.locked():
        try:
            return attempt()
        except Outage:  # a full disk: what can be made again goes first, so that the record fits
            for part in (workspace.scratch, cache_of(workspace.journal)):
                remove(part)
            _remove_evidence(workspace)
            return attempt()


def _remove_evidence(workspace: Workspace) -> None:
    """The next run writes it again."""
    if (workspace.evidence / MARK).exists():
        for part in (p for p in workspace.evidence.iterdir() if p.name != MARK):
            remove(part)
