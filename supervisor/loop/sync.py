"""Bring the journal up to date with the user's settings and strategy folder, and back."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from supervisor.config.schema import CLIMB, ModelConfig
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.files import Files
from supervisor.gateway.local.download import local_file
from supervisor.journal.git.objects import CHALLENGER, CHAMPION, Repo
from supervisor.journal.git.source import read_strategy, write_strategy
from supervisor.journal.records import (
    SETTINGS,
    Applied,
    Configured,
    EditAdopted,
    EditNoticed,
    Imported,
    Noted,
    Panel,
)
from supervisor.journal.state import State
from supervisor.journal.store import Journal
from supervisor.loop.context import RunContext
from supervisor.loop.lessons.store import refresh_lessons
from supervisor.loop.lost_record import require_record
from supervisor.loop.restack import drop_steps, drop_unproven_adapters
from supervisor.loop.scripts import grader_scripts, harness_files
from supervisor.redaction import Secrets
from supervisor.tasks.kind import task_kind
from supervisor.tasks.task import TaskSets
from supervisor.text import digest, sha256_of, some
from supervisor.trials.adapter import adapter_in
from supervisor.trials.stream import stream_rows

# These change what a call costs or how it is retried, but not what it answers.
NEUTRAL = {"api_key_env", "prices", "retries", "request_timeout_seconds", "requests_per_minute"}
NEUTRAL |= {"threads", "project", "region"}
MARKERS = re.compile(rb"^<{7} .*?^={7}\r?$.*?^>{7} ", re.MULTILINE | re.DOTALL)


def setup_of(workspace: Workspace, tasks: TaskSets) -> dict[str, str]:
    """Return a hash of each thing that scores depend on.

    Defaults are left out, so a release that adds a setting does not outdate a baseline.
    """
    config, gate = workspace.config, workspace.config.gate_table
    grading = config.tasks.model_dump(include={"kind", "ignore_case", "grader"})
    parts: dict[str, Any] = {
        "model": model_setup(workspace, config.model) if config.model else {},
        "harness": config.harness.model_dump(exclude_defaults=True),
        "grader": [grading, [sha256_of(path) for path in grader_scripts(workspace)]],
        "training tasks": sorted(digest([t.row, t.public]) for t in tasks.train.values()),
        "validation tasks": sorted(digest([t.row, t.public]) for t in tasks.validation.values()),
        "gate's rule or scope": [gate.rule, gate.settings().scope],
        "seed": config.seed,
    }
    parts |= {f"models.{k}": model_setup(workspace, m) for k, m in config.named_models.items()}
    if config.user:
        parts["user"] = [config.tasks.persona, model_setup(workspace, config.user)]
    if config.tasks.images:
        images = sorted(filter(Path.is_file, workspace.path(config.tasks.images).rglob("*")))
        parts["images"] = [[path.name, sha256_of(path)] for path in images]
    if config.tasks.balance:
        parts["balance"] = True
    if config.judge:
        parts["judge"] = model_setup(workspace, config.judge)
    if outside := harness_files(workspace):
        parts["harness scripts"] = [sha256_of(path) for path in outside]
    if config.docker.own_image:
        recipe = workspace.path(config.docker.dockerfile or ".")
        parts["Docker image"] = sha256_of(recipe) if recipe.is_file() else config.docker.image
    own = task_kind(config.tasks).setup(workspace, tasks)
    parts |= own | {"grader": [*parts["grader"], *own.get("grader", [])]}
    if options := config.tasks.model_dump(
        include={"options", "grader_options", "checks", "combine"}, exclude_defaults=True
    ):
        parts["grader"].append(options)
    if config.stream:
        parts["stream"] = [task.id for task in stream_rows(config, tasks)]
    if config.memory:
        parts["memory"] = config.memory.model_dump(
            exclude={"model": NEUTRAL}, exclude_defaults=True
        )
        parts |= documents_setup(workspace)
    shown = {task.id for task in tasks.visible_to_improver(config.evidence.show_validation)}
    if withheld := sorted(tasks.train.keys() - shown):  # older traces may quote these
        parts["training tasks that are also held out"] = withheld
    return {name: digest(part) for name, part in parts.items()}


def model_setup(workspace: Workspace, model: ModelConfig) -> dict[str, Any]:
    """The settings of a model that its answers depend on."""
    file = local_file(model.name, workspace.root) if model.embedded else None
    name = sha256_of(file) if file else model.name
    return model.model_dump(exclude=NEUTRAL, exclude_defaults=True) | {"name": name}


def documents_setup(workspace: Workspace) -> dict[str, list[str]]:
    """Return the hashes of the memory's documents, as an entry for `setup_of`."""
    named = map(
        workspace.path, workspace.config.memory.documents if workspace.config.memory else []
    )
    paths = [file for path in named for file in (path, *sorted(path.rglob("*")))]
    files = [path for path in paths if path.is_file() and ".git" not in path.parts]
    return {"memory's documents": list(map(sha256_of, files))} if files else {}


def panel_of(ctx: RunContext) -> Panel:
    """Return the seed, validation tasks, groups and must-pass tasks that a gate is built from."""
    return panel_for(ctx.tasks, ctx.config.seed)


def panel_for(sets: TaskSets, seed: int) -> Panel:
    """Like `panel_of`, outside a run."""
    tasks = [task for _, task in sorted(sets.validation.items())]
    return Panel(
        seed=seed,
        tasks=[task.id for task in tasks],
        groups={task.id: task.group for task in tasks if task.group is not None},
        must_pass=[task.id for task in tasks if task.must_pass],
    )


def _adapter_setup(ctx: RunContext) -> dict[str, str]:
    """An adapter makes it another model, whose baseline waits until no run is open."""
    state = ctx.state
    adapter = adapter_in(ctx.repo.files(state.champion))
    if state.pending or (state.run and state.run.reason is None):
        return {"adapter": state.setup["adapter"]} if "adapter" in state.setup else {}
    return {"adapter": adapter.weights_sha256} if adapter else {}


def sync_workspace(ctx: RunContext) -> None:
    """Record changes to the strategy folder and settings, and finish what a kill cut short."""
    if ctx.scripts:
        ctx.scripts.accept()
    require_record(ctx.workspace, ctx.state)
    notice_edit(ctx.workspace, ctx.journal, ctx.repo, ctx.secrets)
    setup, old = setup_of(ctx.workspace, ctx.tasks) | _adapter_setup(ctx), ctx.state.setup
    if setup != old:
        changed = [name for name in setup | old if old and setup.get(name) != old.get(name)]
        ctx.journal.append(Configured(setup=setup, changed=changed, panel=panel_of(ctx)))
        if changed:
            ctx.report.say(f"Changed: {some(changed)}. A fresh baseline replaces older evidence.")
    note_settings(ctx)
    table = ctx.config.gate_table
    if table.rule != CLIMB or table.settings().scope != ctx.state.climb.settings.scope:
        reason = "It was kept under another rule or scope; `replay --onto` judges it again."
        drop_steps(ctx, ctx.state.steps, reason)
    drop_unproven_adapters(ctx)  # if a kill came between
    point_refs(ctx.repo, ctx.state)
    refresh_lessons(ctx.workspace.learning, ctx.journal, ctx.secrets)  # if a kill came between


def note_settings(ctx: RunContext) -> None:
    """Record what a reviewer must know of the settings, as a setup's hashes cannot be read."""
    config, improver = ctx.config, ctx.config.improver
    settings = {
        "model": config.model and config.model.name,
        "improver": improver.kind,
        "improver_model": improver.model and improver.model.name,
        "unmetered": improver.network,
        "unconfined": config.unsandboxed and improver.capabilities.writes_code,
        "has_sealed": bool(ctx.tasks.test),
        "show_validation": config.evidence.show_validation,
        "gate": config.gate_table.model_dump(mode="json"),
    }
    if settings != ctx.state.noted.get(SETTINGS):
        ctx.journal.append(Noted(name=SETTINGS, value=settings))


def notice_edit(workspace: Workspace, journal: Journal, repo: Repo, secrets: Secrets) -> None:
    """Compare the user's strategy folder with the journal, and record any change."""
    state = journal.state
    before = repo.files(state.folder) if state.folder else {}
    files = read_strategy(workspace, secrets, known=before)
    if not state.first:
        journal.append(Imported(commit=repo.commit(files, [], "Import the strategy")))
        return
    champion = repo.files(state.champion)
    if files == champion and (state.edit or state.folder != state.champion):
        journal.append(Applied(commit=state.champion))
        return
    if state.steps and files != before and files == repo.files(state.challenger):
        journal.append(Applied(commit=state.challenger))  # as an edit, it would skip the gate
        return
    for name, file in files.items():
        clean = name not in champion or not MARKERS.search(champion[name].data)
        if file != before.get(name) and clean and MARKERS.search(file.data):
            raise BadInput(f"{workspace.strategy / name} has conflict markers. Settle them first.")
    if files != before and (pulled := _pulled(repo, state, files)):
        journal.append(Applied(commit=pulled))
        before = repo.files(pulled)
    edit = None if files == before else repo.commit(files, [state.folder], "Edit by hand")
    if edit != state.edit:
        journal.append(EditNoticed(commit=edit))


def notice_merged(workspace: Workspace, journal: Journal, repo: Repo, secrets: Secrets) -> None:
    """Record that the folder has the champion, as after pulling a merged pull request."""
    state = journal.state
    if state.folder != state.champion:
        champion = repo.files(state.champion)
        with suppress(BadInput):  # the next run says what is wrong with the folder
            if read_strategy(workspace, secrets, known=champion) == champion:
                journal.append(Applied(commit=state.champion))


def _pulled(repo: Repo, state: State, files: Files) -> str | None:
    """The latest promotion that reached the folder by other means than `apply`, such as a merged
    pull request. Taken for the user's own edit, a reverted one would come back without a gate."""
    mine = repo.commit(files, [state.folder], "Edit by hand")
    shipped = [c for c in state.candidates[::-1] if c.verdict and c.verdict.promoted]
    for commit in (c.commit for c in shipped):
        newer = repo.descends(commit, state.folder)
        if newer and repo.rebase(state.folder, commit, mine) == (files, []):
            return commit
    return None


async def adopt_edit(ctx: RunContext) -> None:
    """Merge the user's own edit into the champion.

    The strategy is the user's, so their edit needs no gate; but it needs a new baseline.
    """
    state = ctx.state
    assert state.edit
    files, conflicts = ctx.repo.merge(state.folder, state.edit, state.champion)
    if conflicts and any(step.commit == state.folder for step in state.steps):
        mine = ctx.repo.files(state.edit)
        files = {name: file for name, file in files.items() if name not in conflicts}
        files |= {name: mine[name] for name in conflicts if name in mine}
        ctx.report.say(f"You rewrote unproven steps in {some(conflicts)}. Your version is adopted.")
        conflicts = []
    if conflicts:
        raise BadInput(
            f"Your edit and a promotion both changed {some(conflicts)} in the strategy. "
            "Run `supervisor apply` to get both versions between conflict markers, keep what you "
            "want, then run again."
        )
    commit = state.edit if state.champion == state.folder else state.champion
    if files != ctx.repo.files(commit):
        commit = ctx.repo.commit(files, [state.champion, state.edit], "Merge an edit by hand")
    ctx.journal.append(EditAdopted(edit=state.edit, commit=commit))
    point_refs(ctx.repo, state)
    ctx.report.say("You edited the strategy. The champion now has your edit and every promotion.")


def apply_champion(
    workspace: Workspace, journal: Journal, repo: Repo, secrets: Secrets, challenger: bool = False
) -> tuple[list[str], list[str]]:
    """Writes the champion into the user's folder, around their edits: (written, conflicts)."""
    notice_edit(workspace, journal, repo, secrets)
    state = journal.state
    mine = state.edit or state.folder
    point_refs(repo, state)  # so that what the folder held stays reachable
    wanted = state.challenger if challenger else state.champion
    files, conflicts = repo.merge(state.folder, mine, wanted)
    written = write_strategy(workspace.strategy, repo.files(mine), files)
    journal.append(Applied(commit=wanted))
    return written, conflicts


def point_refs(repo: Repo, state: State) -> None:
    """Update the git refs to match the state."""
    repo.point(CHAMPION, state.champion)
    repo.point(CHALLENGER, state.challenger)
    if state.edit:
        repo.point(f"refs/edits/{state.edit[:12]}", state.edit)
    for candidate in state.candidates[-1:]:
        repo.point(f"refs/candidates/{candidate.id}", candidate.proposed.commit)
