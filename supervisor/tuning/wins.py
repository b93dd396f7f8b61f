"""The passing training trials that may be trained on: checked, deduplicated and balanced."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import median

from supervisor.config.schema import ANSWER_KINDS
from supervisor.config.workspace import Workspace
from supervisor.journal.records import Trial
from supervisor.journal.state import State
from supervisor.tasks.task import Task, TaskSets, as_text, fold
from supervisor.text import digest, plural
from supervisor.tuning.chats import Json, chats_of, giving, is_plain

DISTINCTIVE = 20  # characters. A shorter held-out input counts only as a line of its own


@dataclass(frozen=True)
class Win:
    task: Task
    chats: list[Json]


@dataclass
class Wins:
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
    """The champion's before the others', since its prompts are the ones that will be served."""
    trials = [trial for name in state.batches for trial in state.batch(name)][::-1]
    return sorted(trials, key=lambda trial: trial.commit != state.champion)


def collect(workspace: Workspace, tasks: TaskSets, trials: Iterable[Trial], plain: bool) -> Wins:
    """At most one for each task, the first that is usable. `plain` leaves out tool calls."""
    wins, config = Wins(), workspace.config
    allowed = {task.id: task for task in tasks.studyable(show_validation=False)}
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
    quoting = quote_held_out([win.chats for win in found.values()], tasks)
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
    trace = json.loads(data)
    if trace["task"] != task.public or trace.get("task_version", task.version) != task.version:
        return "whose task has changed"
    if not (chats := chats_of(trace)):
        return "without a whole reply from the model"
    if workspace.config.tasks.kind in ANSWER_KINDS:
        chats = list(filter(None, (giving(chat, trace["answer"]) for chat in chats)))
    if not chats:
        return "whose answer is in no reply of the model's"
    return "with tools" if plain and not all(map(is_plain, chats)) else Win(task, chats)


def quote_held_out(chats: list[list[Json]], tasks: TaskSets) -> list[bool]:
    """For each list of chats. A prompt may quote other rows, and the splits may have changed."""
    held_out = [*tasks.validation.values(), *tasks.test.values()]
    inputs = {fold(as_text(task.public["input"])) for task in held_out}
    by_line = {text for text in inputs if len(text) < DISTINCTIVE}
    lines = [[fold(line) for chat in each for line in _lines(chat)] for each in chats]
    texts = [" ".join(filter(None, each)) for each in lines]
    quoted = list(filter("\n".join(texts).__contains__, inputs - by_line))
    return [
        not by_line.isdisjoint(each) or any(map(text.__contains__, quoted))
        for each, text in zip(lines, texts, strict=True)
    ]


def _lines(chat: Json) -> Iterator[str]:
    for message in chat["messages"]:
        yield from message["content"].splitlines()
        yield from (call["function"]["arguments"] for call in message.get("tool_calls", []))


def _balanced(wins: list[Win], workspace: Workspace) -> list[Win]:
    """The groups take turns, so that a cut at any length is balanced too."""
    config, groups = workspace.config, defaultdict(list)
    for win in sorted(wins, key=lambda win: digest([config.seed, win.task.id])):
        label = win.task.expected if config.tasks.kind == "match" else None
        groups[win.task.group or label].append(win)
    most = int(config.tune.balance * median(map(len, groups.values()))) if groups else 0
    return [win for turn in list(zip_longest(*groups.values()))[:most] for win in turn if win]
