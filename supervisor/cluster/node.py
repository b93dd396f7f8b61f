"""What runs on each node: one Ray actor, which puts trials into that node's own sandbox."""

import asyncio
import fcntl
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from supervisor.cluster.cargo import Depot, Parcel
from supervisor.cluster.relay import Chunk, FarEnd, ToldClock
from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.journal.records import Status
from supervisor.journal.snapshot import code_hash
from supervisor.models.download import cache_folder
from supervisor.repo.folder import remove
from supervisor.sandboxes.base import Finished, Job
from supervisor.tasks.grading import Grade
from supervisor.tasks.task import FINGERPRINT, Task
from supervisor.trials.stage import Scene, Stage

POLL_SECONDS = 0.25  # how late a time limit can be noticed
IDLE_SECONDS = 600  # after which the depot drops a file


class Order(NamedTuple):
    task: Task
    job: Job
    parcels: dict[Path, Parcel]  # by their place on the supervisor's machine


class News(NamedTuple):
    started: bool
    chunks: list[Chunk]
    done: Finished | None


@dataclass
class Visit:
    order: Order
    job: Job
    link: FarEnd
    clock: ToldClock
    changed: asyncio.Event
    stack: AsyncExitStack = field(default_factory=AsyncExitStack)
    scene: Scene | None = None
    work: asyncio.Future[Any] | None = None


class Node:
    async def prepare(
        self,
        code: str,
        workspace: Workspace,
        environment: Mapping[str, str],
        make_stage: Callable[[Workspace], Stage],
    ) -> None:
        if code != code_hash():
            raise BadInput("It has another version of strategy-supervisor. Install the same one.")
        os.environ.update(environment)
        self._folder, self._preset = self._claim_folder(), bool(workspace.config.harness.preset)
        # Where the node shares the supervisor's disk, its sandboxes must hide the same files.
        root = workspace.root if workspace.root.is_dir() else self._folder
        self._stage = make_stage(replace(workspace, root=root, state=self._folder))
        self._depot, self._visits = Depot(self._folder), dict[int, Visit]()

    async def missing(self, hashes: list[str]) -> list[str]:
        return self._depot.missing(hashes)

    async def receive(self, files: Mapping[str, bytes]) -> None:
        self._depot.receive(files)

    async def open(self, number: int, order: Order) -> list[str]:
        """Returns the hashes of the files that it needs first, if any."""
        wanted = {name for parcel in order.parcels.values() for name in parcel.hashes}
        if missing := self._depot.missing(wanted):
            return missing
        task, job = self._unpack(order)
        changed = asyncio.Event()
        visit = Visit(order, job, FarEnd(changed.set), ToldClock(changed.set), changed)
        self._visits[number] = visit
        visit.stack.callback(visit.link.close)
        await visit.stack.enter_async_context(visit.link.serving(visit.link.listener))
        opened = self._stage.opened(task, job, visit.link.port)
        visit.work = opening = asyncio.ensure_future(visit.stack.enter_async_context(opened))
        visit.scene = await opening
        return []

    async def start(self, number: int, variables: Mapping[str, str], port: int) -> None:
        visit = self._visits[number]
        theirs, ours = f"127.0.0.1:{port}", f"127.0.0.1:{visit.link.port}"
        visit.link.given = {name: text.replace(theirs, ours) for name, text in variables.items()}
        assert visit.scene
        job = replace(visit.job, link=visit.link, clock=visit.clock)
        visit.work = asyncio.ensure_future(visit.scene.run(job))
        visit.work.add_done_callback(lambda _: visit.changed.set())

    async def poll(self, number: int, seconds: float) -> News:
        visit = self._visits[number]
        visit.clock.seconds = seconds
        with suppress(TimeoutError):
            await asyncio.wait_for(visit.changed.wait(), POLL_SECONDS)
        visit.changed.clear()
        done = visit.work.result() if visit.work and visit.work.done() else None
        return News(visit.clock.started, visit.link.take(), done)

    async def send(self, number: int, chunk: Chunk) -> None:
        if number in self._visits:
            self._visits[number].link.put(chunk)

    async def judge(self, number: int, done: Finished) -> tuple[Status, Grade]:
        visit = self._visits[number]
        assert visit.scene
        visit.work = judging = asyncio.ensure_future(visit.scene.judge(done))
        return await judging

    async def close(self, number: int) -> None:
        if visit := self._visits.pop(number, None):
            if visit.work:
                visit.work.cancel()
                await asyncio.gather(visit.work, return_exceptions=True)
            await visit.stack.aclose()
        if number % 100 == 0:
            parcels = (p for each in self._visits.values() for p in each.order.parcels.values())
            self._depot.forget(parcels, IDLE_SECONDS)

    async def ping(self) -> None:
        return

    async def end(self) -> None:
        await asyncio.gather(*map(self.close, list(self._visits)), return_exceptions=True)
        remove(self._folder)

    def _unpack(self, order: Order) -> tuple[Task, Job]:
        here = {path: self._depot.unpack(parcel) for path, parcel in order.parcels.items()}
        task, job = order.task, order.job
        mounts = [replace(m, source=here.get(m.source, m.source)) for m in job.mounts]
        needed = [mount.source for mount in mounts]
        needed += [Path(job.command[0])] * (self._preset and job.command[0].startswith("/"))
        if absent := [path for path in needed if not path.exists()]:
            raise BadInput(f"It lacks {absent[0]}, which trials need. Put it at the same path.")
        if task.folder:  # the copy has files in place of links
            folder = replace(task.folder, path=here[task.folder.path])
            task = replace(task, folder=folder, row=task.row | {FINGERPRINT: folder.fingerprint()})
        return task, replace(job, folder=here[job.folder], mounts=mounts)

    def _claim_folder(self) -> Path:
        """Also removes those of actors that were killed, which no longer hold their locks."""
        (parent := cache_folder().with_name("nodes")).mkdir(parents=True, exist_ok=True)
        with (parent / "lock").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            for lock in parent.glob("*/lock"):
                with suppress(OSError), lock.open() as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove(lock.parent)
            folder = Path(tempfile.mkdtemp(dir=parent))
            self._lock = (folder / "lock").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        return folder
