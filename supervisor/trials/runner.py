"""One trial: the strategy in a sandbox, the gateway beside it, and the grader afterwards."""

import hashlib
import json
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from gates import Arm
from supervisor.config.workspace import Workspace
from supervisor.errors import Lost
from supervisor.gateway.model import Answering, Exchange, Model
from supervisor.gateway.server import Gateway, Session
from supervisor.gateway.usage import Usage
from supervisor.harnesses.harness import Harness
from supervisor.journal.records import Purpose, Trial
from supervisor.redaction import Secrets
from supervisor.repo.folder import write_files
from supervisor.repo.objects import Repo
from supervisor.repo.view import View
from supervisor.sandboxes.base import Finished, Job, Mount
from supervisor.tasks.task import Split, Task, TaskSets
from supervisor.text import digest, write_atomically
from supervisor.trials.kit import Aid, Kit
from supervisor.trials.stage import Stage
from supervisor.tuning.serving import Adapters

T = TypeVar("T")
EXAMPLES = "/sandbox/examples.jsonl"
LOSSES = 3


@dataclass(frozen=True)
class Plan:
    batch: str
    index: int
    purpose: Purpose
    commit: str
    split: Split
    task: str
    candidate: int | None = None
    arm: Arm = "champion"
    phase: str = ""


class Examples:
    """Files of training rows. Most trials share one; a task among the rows needs its own."""

    def __init__(self, tasks: Iterable[Task], path: Path) -> None:
        self._lines = [(task.family, json.dumps(task.row) + "\n") for task in tasks]
        self._keys = {key for key, _ in self._lines}
        self._path = path
        write_atomically(path, "".join(line for _, line in self._lines).encode())

    @contextmanager
    def without(self, task: Task) -> Iterator[Path]:
        if task.family not in self._keys:
            yield self._path
            return
        own = self._path.with_suffix(f".{uuid.uuid4().hex}.jsonl")
        own.write_text("".join(line for key, line in self._lines if key != task.family))
        try:
            yield own
        finally:
            own.unlink(missing_ok=True)


@dataclass
class TrialRunner:
    workspace: Workspace
    tasks: TaskSets
    repo: Repo
    stage: Stage
    mounts: Sequence[Mount]
    gateway: Gateway
    model: Model | None
    secrets: Secrets
    _checkouts: dict[str, Path] = field(default_factory=dict)
    aids: Sequence[Aid] = ()
    adapters: Adapters | None = None

    async def model_for(self, commit: str) -> Model | None:
        if self.model and self.adapters:
            return await self.adapters.model_for(self.model, commit)
        return self.model

    async def run(self, plan: Plan) -> Trial:
        model = await self.model_for(plan.commit)
        trace, done, session = await _despite_losses(lambda: self.attempt(plan, model))
        name = f"{plan.batch}/{plan.index}.json"
        data = self.secrets.hide(json.dumps(trace, indent=1)).encode()
        write_atomically(self.workspace.traces / name, data)
        aid = trace.get("aid_cost", {"usage": {}, "seconds": 0.0})
        return Trial(
            **asdict(plan),
            score=trace["score"],
            status=trace["status"],
            seconds=round(done.seconds, 3),
            usage=session.usage + Usage(**aid["usage"]),
            aid_seconds=aid["seconds"],
            denied=sum(len(exchange.denied) for exchange in session.exchanges),
            trace=name,
            trace_sha256=hashlib.sha256(data).hexdigest(),
        )

    async def attempt(
        self, plan: Plan, model: Answering | None, recorded: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], Finished, Session]:
        """Runs and grades it, and keeps nothing. The first result is its trace."""
        task = self.tasks.of(plan.split)[plan.task]
        seed = int(digest([self.workspace.config.seed, plan.batch, plan.index])[:7], 16)
        examples = self._study_examples if plan.split == "train" else self._all_examples
        kit = Kit(self.workspace.scratch, recorded)
        with examples.without(task) as path, kit.cleanup:
            for aid in self.aids:
                await aid.equip(self, plan, task, kit)
            mounts = {"SUPERVISOR_EXAMPLES": Mount(path, EXAMPLES), **kit.mounts}
            job = self.job(task, plan.commit, seed, mounts)
            async with self.stage.opened(task, job, self.gateway.port) as scene:
                async with self.gateway.session(model and kit.wrap(model), kit.tools) as session:
                    linked = replace(job, link=session, clock=session.clock)
                    done = await session.guard(scene.run(linked))
                self._harness.check(done, len(session.exchanges))
                status, grade = await scene.judge(done)
        trace = {
            "task": task.public,
            "commit": plan.commit,
            "seed": seed,
            "status": status,
            "answer": done.stdout,
            "stderr": done.stderr,
            "exit_code": done.code,
            "score": grade.score,
            "feedback": grade.feedback,
            "exchanges": [exchange_json(exchange) for exchange in session.exchanges],
            **kit.notes,
        }
        if plan.split == "train":  # so that `tune` can tell when its answer was corrected
            trace["task_version"] = task.version
        if kit.seconds or kit.usage != Usage():
            trace["aid_cost"] = {"usage": asdict(kit.usage), "seconds": round(kit.seconds, 4)}
        return trace, done, session

    async def unjudged(self, task: Task, job: Job, model: Answering | None = None) -> Finished:
        """A job in a fresh place of this task's, which is no trial: nothing grades it."""

        async def once() -> Finished:
            async with (
                self.stage.opened(task, job, self.gateway.port) as scene,
                self.gateway.session(model) as session,
            ):
                linked = replace(job, link=session, clock=session.clock)
                return await session.guard(scene.run(linked))

        return await _despite_losses(once)

    def job(self, task: Task, commit: str, seed: int, mounts: dict[str, Mount]) -> Job:
        harness = self.workspace.config.harness
        given = mounts | self.stage.mounts(task)
        env = {name: self.stage.inside(mount) for name, mount in given.items()}
        env["SUPERVISOR_SEED"] = str(seed)
        job = Job(
            harness.command,
            self.checkout(commit),
            harness.timeout_seconds,
            stdin=json.dumps(task.public) + "\n",
            # Seeded hashing, or the order of a set would differ in a replay.
            env={"PYTHONHASHSEED": str(seed), **harness.env, **env},
            mounts=[*self.mounts, *given.values()],
        )
        return self._harness.job(job)

    def checkout(self, commit: str) -> Path:
        if commit not in self._checkouts:
            folder = self.workspace.scratch / commit
            write_files(folder, self.repo.files(commit))
            View(self.workspace.config.strategy).add_empty_folders(self.workspace.strategy, folder)
            self._checkouts[commit] = folder
        return self._checkouts[commit]

    @cached_property
    def _harness(self) -> Harness:
        return Harness(self.workspace, self.stage.inside)

    @cached_property
    def _all_examples(self) -> Examples:
        return Examples(self.tasks.train.values(), self.workspace.scratch / "examples.jsonl")

    @cached_property
    def _study_examples(self) -> Examples:
        """The improver reads these trials' traces, so no copy of a held-out task may be here."""
        rows = self.tasks.studyable(self.workspace.config.evidence.show_validation)
        return Examples(rows, self.workspace.scratch / "study.jsonl")


async def _despite_losses(work: Callable[[], Awaitable[T]]) -> T:
    """Not for ever, since it may be this trial that takes its nodes down."""
    for _ in range(LOSSES):
        with suppress(Lost):
            return await work()
    return await work()


def exchange_json(exchange: Exchange) -> dict[str, Any]:
    reply = exchange.reply
    return {
        "api": exchange.api,
        "request": exchange.request,
        "denied": list(exchange.denied),
        "reply": {"status": reply.status, "content_type": reply.content_type, "text": reply.text},
        "usage": asdict(exchange.usage),
    }
