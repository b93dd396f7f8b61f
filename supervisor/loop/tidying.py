"""Before a run: clear what a killed one left, and refuse what could never work."""

from improver.base import Misconfigured
from improver.knobs import Space
from supervisor.errors import BadInput
from supervisor.loop.rig import Rig
from supervisor.repo.worktree import close_worktree


def sweep(rig: Rig) -> None:
    """Only worktrees that our own repository knows; the folder may hold other people's."""
    for entry in (rig.repo.path / "worktrees").glob("candidate-*"):
        close_worktree(rig.repo, rig.workspace.worktrees / entry.name)


def check_editable(rig: Rig) -> None:
    improver = rig.config.improver
    if not rig.config.strategy.editable:
        raise BadInput("supervisor.toml: strategy.editable is empty. List what may change.")
    if improver.kind == "search":
        folder = rig.runner.checkout(rig.state.edit or rig.state.champion)
        try:
            Space(folder / improver.knobs)
        except Misconfigured as error:
            raise BadInput(f"{rig.workspace.strategy}: {error}") from None
        if not rig.view.editable(improver.knobs):
            raise BadInput(f'supervisor.toml: add "{improver.knobs}" to strategy.editable.')
