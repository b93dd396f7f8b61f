"""One trial: the strategy in a sandbox, the gateway beside it, and the grader afterwards."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Protocol

from gates import Arm
from supervisor.config.workspace import Workspace
from supervisor.errors import Outage
from supervisor.files import write_files
from supervisor.folders import LinkedCopies
from supervisor.gateway.model import BLOCKED, Exchange, Model, ModelLike
from supervisor.gateway.server import Gateway, Session
from supervisor.gateway.usage import Usage
from supervisor.journal.git.objects import Repo
from supervisor.journal.git.view import View
from supervisor.journal.packing import dump_trace
from supervisor.journal.records import Purpose, Trial
from supervisor.redaction import Secrets
from supervisor.sandboxes.base import Finished, Job, Mount
from supervisor.tasks.environment import Environment, Episode
from supervisor.tasks.graders.base import metrics_of
from supervisor.tasks.graders.trial import GradedTrial, grading
from supervisor.tasks.images import image_mounts, map_image_paths
from supervisor.tasks.task import Split, Task, TaskSets
from supervisor.text import digest, write_atomically
from supervisor.trials.access import Access, Replay, unknown_model_warning
from supervisor.trials.adapter_models import Adapters
from supervisor.trials.examples import Examples
from supervisor.trials.grading import JudgeCalls, trace_for_grader
from supervisor.trials.harnesses.harness import Harness
from supervisor.trials.harnesses.warm import WarmPool
from supervisor.trials.inputs import TrialInputs
from supervisor.trials.project.layout import Project
from supervisor.trials.retries import with_retries
from supervisor_compat import method_of

EXAMPLES = "/sandbox/examples.jsonl"
FEW_CALLS = 8


@dataclass(frozen=True)
class TrialSpec:
    """A planned trial: its place in a batch, its strategy commit and its task."""

    batch: str
    index: int
    purpose: Purpose
    commit: str
    split: Split
    task: str
    candidate: int | None = None
    arm: Arm = "champion"
    phase: str = ""


class TrialHook(Protocol):
    """Adds to a trial's inputs before it starts: learned state, memory or a hint."""

    async def prepare(
        self, runner: "TrialRunner", spec: TrialSpec, task: Task, inputs: TrialInputs
    ) -> None: ...


@dataclass
class TrialRunner:
    """Runs and grades single trials, and writes their traces."""

    workspace: Workspace
    tasks: TaskSets
    repo: Repo
    environment: Environment
    mounts: Sequence[Mount]
    gateway: Gateway
    model: Model | None
    secrets: Secrets
    _checkouts: dict[str, Path] = field(default_factory=dict)
    hooks: Sequence[TrialHook] = ()
    adapters: Adapters | None = None
    project: Project = field(default_factory=Project)
    access: Access = field(default_factory=Access)
    warm: WarmPool | None = None
    warn: Callable[[str], None] = lambda text: None
    _copies: LinkedCopies = field(default_factory=LinkedCopies)

    async def model_for(self, commit: str) -> Model | None:
        if self.model and self.adapters:
            return await self.adapters.model_for(self.model, commit)
        return self.model

    async def run(self, spec: TrialSpec) -> Trial:
        model = await self.model_for(spec.commit)
        trace, done, session = await with_retries(lambda: self.attempt(spec, model))
        for unknown in trace.get("unknown_models", []):
            self.warn(unknown_model_warning(self.model, unknown))
        long = len(session.exchanges) > FEW_CALLS  # packing those would hold other trials up
        where = (
            await asyncio.to_thread(self._save, spec, trace) if long else self._save(spec, trace)
        )
        hook_cost = trace.get("aid_cost", {"usage": {}, "seconds": 0.0})
        return Trial(
            **asdict(spec),
            score=trace["score"],
            status=trace["status"],
            seconds=round(done.seconds, 3),
            usage=session.usage + Usage(**hook_cost["usage"]),
            aid_seconds=hook_cost["seconds"],
            denied=sum(len(exchange.denied) for exchange in session.exchanges),
            metrics=trace.get("metrics", {}),
            blocked=any(exchange.reply.status == BLOCKED for exchange in session.exchanges),
            **where,
        )

    def skipped(self, spec: TrialSpec, reason: str) -> Trial:
        """A trial of a task that is set aside."""
        result: dict[str, Any] = {"score": 0.0, "status": "empty"}
        task = self.tasks.of(spec.split)[spec.task]
        trace = {"task": task.public, "commit": spec.commit, "answer": "", "exchanges": []}
        where = self._save(spec, trace | result | {"feedback": f"Set aside. {reason}"})
        return Trial(**asdict(spec), **result, **where, seconds=0, usage=Usage(), set_aside=reason)

    def _save(self, spec: TrialSpec, trace: dict[str, Any]) -> dict[str, Any]:
        name, data = (
            f"{spec.batch}/{spec.index}.json",
            self.secrets.hide(dump_trace(trace)).encode(),
        )
        write_atomically(self.workspace.traces / name, data)
        return {"trace": name, "trace_sha256": hashlib.sha256(data).hexdigest()}

    async def trace_of(self, spec: TrialSpec) -> dict[str, Any]:
        """Run a trial that is no part of the record, and return its redacted trace."""
        model = await self.model_for(spec.commit)
        trace, _, _ = await with_retries(lambda: self.attempt(spec, model))
        return dict(json.loads(self.secrets.hide(json.dumps(trace))))

    async def attempt(
        self,
        spec: TrialSpec,
        model: ModelLike | None,
        recorded: dict[str, Any] | None = None,
        replay: Replay | None = None,
    ) -> tuple[dict[str, Any], Finished, Session]:
        """Runs and grades it, and keeps nothing. The first result is its trace."""
        task = self.tasks.of(spec.split)[spec.task]
        seed = int(digest([self.workspace.config.seed, spec.batch, spec.index])[:7], 16)
        examples = self._study_examples if spec.split == "train" else self._all_examples
        inputs = TrialInputs(self.workspace.scratch, recorded)
        with examples.without(task) as path, inputs.cleanup:
            for hook in self.hooks:
                await method_of(hook, "prepare")(self, spec, task, inputs)
            mounts = {"SUPERVISOR_EXAMPLES": Mount(path, EXAMPLES), **inputs.mounts}
            mounts |= dict(self._images(task).values())
            job = self.job(task, spec.commit, seed, mounts)
            async with self.environment.opened(task, job, self.gateway.port) as episode:
                async with self.gateway.session(
                    model and inputs.wrap(model), inputs.tools
                ) as session:
                    user = self.access.grant(session, task, replay)
                    linked = replace(job, link=session, clock=session.clock)
                    given = None if recorded else mounts | self.environment.mounts(task)
                    done = await session.guard(self._execute(spec, episode, linked, session, given))
                inputs.notes |= await self.access.finish(session, user, done)
                self._harness.check(done, len(session.exchanges))
                answer = user.answer(done.stdout) if user else done.stdout
                exchanges = [exchange_json(exchange) for exchange in session.exchanges]
                judge = JudgeCalls(self.access.judge, replay.judge_reply if replay else None)
                seen = cache(partial(_trace_so_far, exchanges, inputs.notes, done, recorded))
                with grading(GradedTrial(seen, judge.ask)):
                    status, grade = await episode.judge(replace(done, stdout=answer))
        if not 0 <= grade.score <= 1:  # a plug-in's mistake would break the gate's guarantee
            raise Outage(f"Task {task.id} got the score {grade.score}, not one from 0 to 1.")
        trace = {
            "task": task.public,
            "commit": spec.commit,
            "seed": seed,
            "status": status,
            "answer": done.stdout,
            "stderr": done.stderr,
            "exit_code": done.code,
            "score": grade.score,
            "feedback": grade.feedback,
            "exchanges": exchanges,
            **inputs.notes,
        }
        trace |= {k: v for k, v in (("metrics", metrics_of(grade)), ("judge", judge.calls)) if v}
        if spec.split == "train":  # so that `tune` can tell when its answer was corrected
            trace["task_version"] = task.version
        if inputs.seconds or inputs.usage != Usage():
            trace["aid_cost"] = {"usage": asdict(inputs.usage), "seconds": round(inputs.seconds, 4)}
        return trace, done, session

    async def _execute(
        self,
        spec: TrialSpec,
        episode: Episode,
        job: Job,
        session: Session,
        given: dict[str, Mount] | None,
    ) -> Finished:
        """`given` are the trial's own mounts. A replay has None, and always runs cold."""
        if self.warm and given is not None:
            # Nothing of a held-out trial may reach a trace that the improver reads.
            key = self.repo.tree_id(spec.commit), spec.split
            return await self.warm.run(key, job, session, given)
        with self.project.own_folder(job) as own:
            return await episode.run(own)

    async def unjudged(
        self, task: Task, job: Job, model: ModelLike | None = None, connected: bool = False
    ) -> Finished:
        """Run a job in a fresh environment of the task, without grading it.

        If `connected`, it may reach what a trial may.
        """

        async def once() -> Finished:
            async with (
                self.environment.opened(task, job, self.gateway.port) as episode,
                self.gateway.session(model) as session,
            ):
                if connected:
                    self.access.grant(session, task, None)
                linked = replace(job, link=session, clock=session.clock)
                return await session.guard(episode.run(linked))

        return await with_retries(once)

    def job(self, task: Task, commit: str, seed: int, mounts: dict[str, Mount]) -> Job:
        harness = self.workspace.config.harness
        given = mounts | self.environment.mounts(task)
        env = {name: self.environment.inside(mount) for name, mount in given.items()}
        env["SUPERVISOR_SEED"] = str(seed)
        paths = {path: env.get(name, path) for path, (name, _) in self._images(task).items()}
        public = map_image_paths(task.public, lambda path: paths.get(path, path))
        job = Job(
            harness.command,
            self.checkout(commit),
            harness.timeout_seconds,
            stdin=json.dumps(public) + "\n",
            # Seeded hashing, or the order of a set would differ in a replay.
            env={"PYTHONHASHSEED": "0" if harness.warm else str(seed), **harness.env, **env},
            mounts=[*self.mounts, *given.values()],
        )
        return self._harness.job(self.access.job(self.project.job(job)))

    def _images(self, task: Task) -> dict[str, tuple[str, Mount]]:
        folder = self.workspace.config.tasks.images
        return image_mounts(task, self.workspace.path(folder)) if folder else {}

    def checkout(self, commit: str) -> Path:
        if (tree := self.repo.tree_id(commit)) not in self._checkouts:
            folder, files = self.workspace.scratch / tree, self.repo.files(commit)
            # With no sandbox, a trial that changed a linked file would change other strategies.
            (write_files if self.workspace.config.unsandboxed else self._copies.write)(
                folder, files
            )
            self.project.add_mount_points(folder, files)
            View(self.workspace.config.strategy).add_empty_folders(self.workspace.strategy, folder)
            self._checkouts[tree] = folder
        return self._checkouts[tree]

    def write_examples(self) -> None:
        """Write them now: a large file would hold up the trials under way."""
        _ = self._all_examples, self._study_examples

    @cached_property
    def _harness(self) -> Harness:
        return Harness(self.workspace, self.environment.inside)

    @cached_property
    def _all_examples(self) -> Examples:
        return Examples(self.tasks.train.values(), self.workspace.scratch / "examples.jsonl")

    @cached_property
    def _study_examples(self) -> Examples:
        """The improver reads these trials' traces, so no copy of a held-out task may be here."""
        rows = self.tasks.visible_to_improver(self.workspace.config.evidence.show_validation)
        if len(rows) == len(self.tasks.train):
            return self._all_examples
        return Examples(rows, self.workspace.scratch / "study.jsonl")


def _trace_so_far(
    exchanges: list[dict[str, Any]],
    notes: dict[str, Any],
    done: Finished,
    recorded: dict[str, Any] | None,
) -> dict[str, Any]:
    """A grade may depend on the time taken, so that is noted, and a replay is told the same."""
    notes["seconds"] = (recorded or {}).get("seconds", round(done.seconds, 3))
    return trace_for_grader(exchanges, notes, done.stderr, notes["seconds"])


def exchange_json(exchange: Exchange) -> dict[str, Any]:
    """Serialize a model exchange for a trace."""
    reply = exchange.reply
    return {
        "api": exchange.api,
        "request": exchange.request,
        "denied": list(exchange.denied),
        "reply": {"status": reply.status, "content_type": reply.content_type, "text": reply.text},
        "usage": asdict(exchange.usage),
        **({"model": exchange.model} if exchange.model else {}),
    }
