"""The passing training trials that may be trained on: checked, deduplicated and balanced."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import median

from supervisor.config.workspace import Workspace
from supervisor.journal.packing import load_trace
from supervisor.journal.records import Trial
from supervisor.journal.state import State
from supervisor.loop.tuning.chats import Json, chats_of, is_plain, mask_to_answer
from supervisor.tasks.kind import task_kind
from supervisor.tasks.task import Task, TaskSets
from supervisor.text import digest, plural
from supervisor.trials.adapter import contains_held_out


@dataclass(frozen=True)
class Win:
    """A passing training trial, as conversations to train on."""

    task: Task
    chats: list[Json]


@dataclass
class Wins:
    """The fine-tuning data, with counts of the passing trials that were left out."""

    kept: list[Win] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # passing trials, by the reason

    @property
    def data(self) -> bytes:
        """JSON Lines, in an order that depends on nothing but their content."""
        lines = {json.dumps(chat) + "\n" for win in self.kept for chat in win.chats}
        return "".join(sorted(lines, key=digest)).encode()

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {why}" for why, count in self.left_out.most_common())
        return plural(len(self.kept), "win") + f" (left out: {reasons})" * bool(reasons)


def latest_first(state: State) -> list[Trial]:
    """Return all trials, newest first, with the champion's before the others'.

    The champion's prompts are the ones that will be served.
    """
    trials = [trial for name in state.batches for trial in state.batch(name)][::-1]
    return sorted(trials, key=lambda trial: trial.commit != state.champion)


def collect(workspace: Workspace, tasks: TaskSets, trials: Iterable[Trial], plain: bool) -> Wins:
    """Select the passing trials to train on: the first usable one for each task, at most.

    `plain` leaves out those with tool calls.
    """
    wins, config = Wins(), workspace.config
    allowed = {task.id: task for task in tasks.visible_to_improver(show_validation=False)}
    found: dict[str, Win] = {}
    for trial in (t for t in trials if t.split == "train" and t.score == 1):
        if not (task := allowed.get(trial.task)):
            wins.left_out["on tasks that are now held out or gone"] += 1
        elif task.key in found:
            wins.left_out["repeats"] += 1
        elif isinstance(read := _read(workspace, task, trial, plain), str):
            wins.left_out[read] += 1
        else:
            found[task.key] = read
    quoting = contains_held_out([win.chats for win in found.values()], tasks)
    clean = [win for win, quotes in zip(found.values(), quoting, strict=True) if not quotes]
    wins.left_out["that quote a held-out task"] += len(found) - len(clean)
    wins.kept = _balanced(clean, workspace)[: config.tune.max_wins]
    wins.left_out["for balance or tune.max_wins"] += len(clean) - len(wins.kept)
    wins.left_out = +wins.left_out
    return wins


def _read(workspace: Workspace, task: Task, trial: Trial, plain: bool) -> Win | str:
    try:
        data = (workspace.traces / trial.trace).read_bytes()
    except OSError:
        return "without a trace"
    if hashlib.sha256(data).hexdigest() != trial.trace_sha256:
        return "whose trace was altered"
    trace = load_trace(data)
    if trace["task"] != task.public or trace.get("task_version", task.version) != task.version:
        return "whose task has changed"
    if not (chats := chats_of(trace)):
        return "without a whole reply from the model"
    if task_kind(workspace.config.tasks).short_answer:
        chats = list(filter(None, (mask_to_answer(chat, trace["answer"]) for chat in chats)))
    if not chats:
        return "whose answer is in no reply of the model's"
    return "with tools" if plain and not all(map(is_plain, chats)) else Win(task, chats)


def _balanced(wins: list[Win], workspace: Workspace) -> list[Win]:
    """The groups take turns, so that a cut at any length is balanced too."""
    config, groups = workspace.config, defaultdict(list)
    labelled = task_kind(config.tasks).answer_is_label
    for win in sorted(wins, key=lambda win: digest([config.seed, win.task.id])):
        label = win.task.expected if labelled else None
        groups[win.task.group or label].append(win)
    most = int(config.tune.balance * median(map(len, groups.values()))) if groups else 0
    return [win for turn in list(zip_longest(*groups.values()))[:most] for win in turn if win]
