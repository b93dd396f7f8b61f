"""Where repository tasks run: the agent in one checkout, and then the tests in another."""

import json
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, BrokenTask
from supervisor.files import Unreadable
from supervisor.sandboxes.base import Finished, Job, Mount, Sandbox, isolates
from supervisor.tasks.graders.base import MAX_FEEDBACK, Grade, Status
from supervisor.tasks.kinds.swe.changes import Changes, Stamps
from supervisor.tasks.kinds.swe.checkout import check_out
from supervisor.tasks.kinds.swe.clones import answer_folders, find_clone
from supervisor.tasks.kinds.swe.testbed import Testbed, off_loop, scratch_in
from supervisor.tasks.kinds.swe.verdict import Report, unmet
from supervisor.tasks.readers.swe_instance import Instance
from supervisor.tasks.readers.swe_logs import XFAIL
from supervisor.tasks.task import Task
from supervisor.text import one_line, plural, some

if TYPE_CHECKING:
    from supervisor.tasks.kinds.swe.images import Images

EXAMPLES = "SUPERVISOR_EXAMPLES"


class RepoEnvironment:
    """Prepares checkouts for repository tasks, and grades the changes made to them."""

    def __init__(self, workspace: Workspace, sandbox: Sandbox) -> None:
        if workspace.config.tasks.repo.path and not isolates(sandbox):
            raise BadInput(
                "Repository tasks run code that a model wrote, so they need a sandbox. Install "
                'bubblewrap or Docker, and set sandbox = "auto".'
            )
        for folder in answer_folders(workspace):
            if folder.is_relative_to(workspace.strategy):
                raise BadInput(
                    f"{folder} holds the tasks' answers, and every trial would get it as part of "
                    f"the strategy. Keep it outside {workspace.strategy}."
                )
        self._workspace, self._sandbox = workspace, sandbox
        self._expected: dict[str, set[str]] = {}  # by task: what the reference leaves as XFAIL

    def mounts(self, task: Task) -> dict[str, Mount]:
        return {}

    def inside(self, mount: Mount) -> str:
        return mount.target

    @asynccontextmanager
    async def opened(self, task: Task, job: Job, gateway_port: int) -> AsyncIterator["RepoEpisode"]:
        assert task.instance
        async with self.testbed(task.instance) as testbed:
            folder = testbed.room / "checkout"
            before = await off_loop(lambda: testbed.copy(folder))
            yield RepoEpisode(self, testbed, folder, before)

    @asynccontextmanager
    async def testbed(self, instance: Instance) -> AsyncIterator[Testbed]:
        workspace = self._workspace
        async with scratch_in(workspace.scratch) as room:
            if path := workspace.config.tasks.repo.path:
                source = find_clone(workspace.path(path), instance.repo)
                await off_loop(lambda: check_out(source, instance, room / "base"))
                yield Testbed(workspace, instance, self._sandbox, room, source, {})
                return
            images, source = self._images, room / "source.git"
            image = await images.image(instance)
            await off_loop(lambda: images.unpack(image, instance, room / "base", source))
            sandbox = await off_loop(lambda: images.sandbox(image))
            variables = images.variables(image, instance)
            yield Testbed(workspace, instance, sandbox, room, source, variables, sandbox.python)

    async def grade(self, testbed: Testbed, changes: Changes) -> Grade:
        """A failure is the agent's only if the reference fix passes in the same place."""
        instance, report = testbed.instance, await testbed.test(changes)
        failed = unmet(instance, report)
        excused = _xfailed(instance, report)
        if (failed or excused) and (report.void or instance.id not in self._expected):
            self._expected[instance.id] = await self._control(testbed)
        # Any code can call pytest.xfail(), which the format would count as a pass.
        failed |= dict.fromkeys(sorted(excused - self._expected.get(instance.id, set())), XFAIL)
        dropped = await off_loop(lambda: testbed.dropped(changes))
        return Grade(float(not failed), _feedback(report, failed, changes, dropped))

    async def _control(self, testbed: Testbed) -> set[str]:
        instance, reference = testbed.instance, await testbed.reference()
        for _ in range(2):
            if not (failed := unmet(instance, report := await testbed.test(reference))):
                return _xfailed(instance, report)
        raise BrokenTask(
            f"Task {instance.id} was not scored, since even its reference fix fails here. "
            f"{likely_cause(report, failed)} Mend the tests' environment, or remove the task."
        )

    @cached_property
    def _images(self) -> "Images":
        from supervisor.tasks.kinds.swe.images import Images

        return Images(self._workspace, lambda text: print(text, file=sys.stderr))


@dataclass(frozen=True)
class RepoEpisode:
    """One trial of a repository task, in its own checkout."""

    environment: RepoEnvironment
    testbed: Testbed
    folder: Path
    before: Stamps

    async def run(self, job: Job) -> Finished:
        """The strategy, in its own folder as everywhere else."""
        testbed, workdir, command = self.testbed, self.testbed.instance.workdir, list(job.command)
        if testbed.mounted and command[0] in ("python", "python3"):  # an image's own may be ancient
            command[:1] = [*testbed.mounted, "-SB"]
        env = {"SUPERVISOR_WORKDIR": workdir, "SUPERVISOR_SECONDS": f"{job.timeout:g}", **job.env}
        mounts = [self._earlier(m) if m.target == env.get(EXAMPLES) else m for m in job.mounts]
        mounts.append(Mount(self.folder, workdir, writable=True))
        job = replace(job, command=command, env=testbed.env | env, mounts=mounts)
        return await testbed.sandbox.run(job)

    async def judge(self, done: Finished) -> tuple[Status, Grade]:
        """The work counts however the agent ended, as with a terminal task."""
        status: Status = "timed_out" if done.timed_out else "crashed" if done.code else "graded"
        try:
            changes = await off_loop(lambda: self.testbed.changes(self.before, self.folder))
        except Unreadable as error:
            return status, Grade(0.0, f"The agent's work cannot be taken: {error}.")
        return status, await self.environment.grade(self.testbed, changes)

    def _earlier(self, examples: Mount) -> Mount:
        """Return the examples without this repository's later tasks, which would leak history."""
        instance, own = self.testbed.instance, self.testbed.room / "examples.jsonl"
        with examples.source.open() as lines, own.open("w") as kept:
            for line in lines:
                row = json.loads(line)
                before = row.get("created", float("inf")) < (instance.created or 0)
                kept.write(line if before or row.get("repo") != instance.repo else "")
        return replace(examples, source=own)


def likely_cause(report: Report, failed: dict[str, str]) -> str:
    """The likeliest cause of a failure, in a line."""
    if report.void:
        ending = one_line(report.output[-300:], 300)
        return report.void + f" The output ends: {ending}" * bool(ending)
    name = next(iter(failed))
    said = f" ({one_line(report.cause(name))})" * bool(report.cause(name))
    return f"{one_line(name)}: {failed[name]}{said}."


def _xfailed(instance: Instance, report: Report) -> set[str]:
    listed = (*instance.fail_to_pass, *instance.pass_to_pass)
    return {name for name in listed if report.status(name) == XFAIL}


def _feedback(
    report: Report, failed: dict[str, str], changes: Changes, dropped: Sequence[str]
) -> str:
    listed = some(f"{one_line(name)} ({status})" for name, status in failed.items())
    lines = [
        report.void
        or (f"{plural(len(failed), 'test')} unmet: {listed}." if failed else "Resolved."),
        f"Changed: {some(changes) or 'nothing'}.",
        *[f"Undone before the tests: changes to {some(dropped)}."] * bool(dropped),
        *[report.output] * bool(failed),
    ]
    return "\n".join(lines)[:MAX_FEEDBACK]
