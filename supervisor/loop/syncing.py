"""Bring the journal up to date with the user's settings and strategy folder, and back."""

import re
from pathlib import Path
from typing import Any

from supervisor.config.schema import CLIMB
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.journal.records import (
    Applied,
    Configured,
    EditAdopted,
    EditNoticed,
    Imported,
    Panel,
)
from supervisor.journal.state import State
from supervisor.journal.store import Journal
from supervisor.lessons.keep import refresh_lessons
from supervisor.loop.rig import Rig
from supervisor.loop.scripts import grader_scripts, harness_files
from supervisor.loop.stacking import drop_steps, drop_unproven_adapters
from supervisor.models.download import local_file
from supervisor.redaction import Secrets
from supervisor.repo.objects import CHALLENGER, CHAMPION, Files, Repo
from supervisor.repo.source import read_strategy, write_strategy
from supervisor.repository.setup import grading_setup
from supervisor.tasks.sql import find_database
from supervisor.tasks.task import TaskSets
from supervisor.text import digest, sha256_of, some
from supervisor.trials.stream import stream_rows
from supervisor.tuning.adapter import adapter_in

# These change what a call costs or how it is retried, but not what it answers.
NEUTRAL = {"api_key_env", "prices", "retries", "request_timeout_seconds", "requests_per_minute"}
MARKERS = re.compile(rb"^<{7} .*?^={7}\r?$.*?^>{7} ", re.MULTILINE | re.DOTALL)


def setup_of(workspace: Workspace, tasks: TaskSets) -> dict[str, str]:
    """A hash of each thing that scores depend on. Defaults are left out, so a release that adds a
    setting does not outdate a baseline."""
    config, gate = workspace.config, workspace.config.gate_table
    model: dict[str, Any] = {}
    if config.model:
        model = config.model.model_dump(exclude=NEUTRAL, exclude_defaults=True)
        model["name"] = config.model.name
        if config.model.provider == "local" and (file := local_file(model["name"], workspace.root)):
            model["name"] = sha256_of(file)
    grading = config.tasks.model_dump(include={"kind", "ignore_case", "grader"})
    parts: dict[str, Any] = {
        "model": model,
        "harness": config.harness.model_dump(exclude_defaults=True),
        "grader": [grading, [sha256_of(path) for path in grader_scripts(workspace)]],
        "training tasks": sorted(digest([t.row, t.public]) for t in tasks.train.values()),
        "validation tasks": sorted(digest([t.row, t.public]) for t in tasks.validation.values()),
        "gate's rule or scope": [gate.rule, gate.settings().scope],
        "seed": config.seed,
    }
    if outside := harness_files(workspace):
        parts["harness scripts"] = [sha256_of(path) for path in outside]
    if config.docker.own_image:
        recipe = workspace.path(config.docker.dockerfile or ".")
        parts["Docker image"] = sha256_of(recipe) if recipe.is_file() else config.docker.image
    if config.tasks.databases:
        parts["databases"] = _databases(workspace.path(config.tasks.databases), tasks)
        parts["grader"] += [config.tasks.sql_rule, config.tasks.query_seconds]
    if config.tasks.kind == "terminal":
        parts["grader"] += [sorted(config.tasks.test_hooks)]
        parts["network"] = config.tasks.network
    if config.stream:
        parts["stream"] = [task.id for task in stream_rows(config, tasks)]
    if config.memory:
        parts["memory"] = config.memory.model_dump(
            exclude={"model": NEUTRAL}, exclude_defaults=True
        )
        parts |= documents_setup(workspace)
    if config.tasks.kind == "repo":
        parts["grader"] += grading_setup(workspace, tasks)
    shown = {task.id for task in tasks.studyable(config.evidence.show_validation)}
    if withheld := sorted(tasks.train.keys() - shown):  # older traces may quote these
        parts["training tasks that are also held out"] = withheld
    return {name: digest(part) for name, part in parts.items()}


def documents_setup(workspace: Workspace) -> dict[str, list[str]]:
    named = map(
        workspace.path, workspace.config.memory.documents if workspace.config.memory else []
    )
    paths = [file for path in named for file in (path, *sorted(path.rglob("*")))]
    files = [path for path in paths if path.is_file() and ".git" not in path.parts]
    return {"memory's documents": list(map(sha256_of, files))} if files else {}


def panel_of(rig: Rig) -> Panel:
    tasks = [task for _, task in sorted(rig.tasks.validation.items())]
    return Panel(
        seed=rig.config.seed,
        tasks=[task.id for task in tasks],
        groups={task.id: task.group for task in tasks if task.group is not None},
        must_pass=[task.id for task in tasks if task.must_pass],
    )


def _databases(folder: Path, tasks: TaskSets) -> dict[str, str]:
    hashes = {}
    for name in {task.row["db_id"] for task in [*tasks.train.values(), *tasks.validation.values()]}:
        if not (path := find_database(folder, name)):
            raise BadInput(
                f"Tasks need {folder / name / name}.sqlite, which does not exist. Fix "
                "tasks.databases in supervisor.toml, or remove those tasks."
            )
        if (log := Path(f"{path}-wal")).exists() and log.stat().st_size:
            raise BadInput(f"{log} holds changes that trials would not see. Close that database.")
        hashes[name] = sha256_of(path)
    return hashes


def _adapter_setup(rig: Rig) -> dict[str, str]:
    """An adapter makes it another model, whose baseline waits until no run is open."""
    state = rig.state
    adapter = adapter_in(rig.repo.files(state.champion))
    if state.pending or (state.run and state.run.reason is None):
        return {"adapter": state.setup["adapter"]} if "adapter" in state.setup else {}
    return {"adapter": adapter.weights_sha256} if adapter else {}


def catch_up(rig: Rig) -> None:
    if rig.scripts:
        rig.scripts.accept()
    notice_edit(rig.workspace, rig.journal, rig.repo, rig.secrets)
    setup, old = setup_of(rig.workspace, rig.tasks) | _adapter_setup(rig), rig.state.setup
    if setup != old:
        changed = [name for name in setup | old if old and setup.get(name) != old.get(name)]
        rig.journal.append(Configured(setup=setup, changed=changed, panel=panel_of(rig)))
        if changed:
            rig.report.say(f"Changed: {some(changed)}. A fresh baseline replaces older evidence.")
    table = rig.config.gate_table
    if table.rule != CLIMB or table.settings().scope != rig.state.climb.settings.scope:
        reason = "It was kept under another rule or scope; `replay --onto` judges it again."
        drop_steps(rig, rig.state.steps, reason)
    drop_unproven_adapters(rig)  # if a kill came between
    point_refs(rig.repo, rig.state)
    refresh_lessons(rig.workspace.learning, rig.journal, rig.secrets)  # if a kill came between


def notice_edit(workspace: Workspace, journal: Journal, repo: Repo, secrets: Secrets) -> None:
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


async def adopt_edit(rig: Rig) -> None:
    """The strategy is the user's, so their edit needs no gate; but it needs a new baseline."""
    state = rig.state
    assert state.edit
    files, conflicts = rig.repo.merge(state.folder, state.edit, state.champion)
    if conflicts and any(step.commit == state.folder for step in state.steps):
        mine = rig.repo.files(state.edit)
        files = {name: file for name, file in files.items() if name not in conflicts}
        files |= {name: mine[name] for name in conflicts if name in mine}
        rig.report.say(f"You rewrote unproven steps in {some(conflicts)}. Your version is adopted.")
        conflicts = []
    if conflicts:
        raise BadInput(
            f"Your edit and a promotion both changed {some(conflicts)} in the strategy. "
            "Run `supervisor apply` to get both versions between conflict markers, keep what you "
            "want, then run again."
        )
    commit = state.edit if state.champion == state.folder else state.champion
    if files != rig.repo.files(commit):
        commit = rig.repo.commit(files, [state.champion, state.edit], "Merge an edit by hand")
    rig.journal.append(EditAdopted(edit=state.edit, commit=commit))
    point_refs(rig.repo, state)
    rig.report.say("You edited the strategy. The champion now has your edit and every promotion.")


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
    repo.point(CHAMPION, state.champion)
    repo.point(CHALLENGER, state.challenger)
    if state.edit:
        repo.point(f"refs/edits/{state.edit[:12]}", state.edit)
    for candidate in state.candidates[-1:]:
        repo.point(f"refs/candidates/{candidate.id}", candidate.proposed.commit)
