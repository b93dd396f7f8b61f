"""One task's running container: first an agent works in it, and then the tests."""

import json
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from supervisor.errors import Outage
from supervisor.sandboxes.base import Finished, Job
from supervisor.sandboxes.docker.container import KILLED, Container
from supervisor.sandboxes.docker.images import Image
from supervisor.sandboxes.docker.python import Python
from supervisor.sandboxes.docker.sandbox import IMAGE_PATH
from supervisor.sandboxes.layout import WORK
from supervisor.tasks.graders.base import MAX_FEEDBACK, Grade, Status
from supervisor.tasks.kinds.terminal.archive import LOGS, pack
from supervisor.tasks.kinds.terminal.rewards import NAMES, NoReward, read_reward
from supervisor.tasks.readers.harbor_folder import TaskFolder
from supervisor.text import one_line, some

HELPER = Path(__file__).with_name("container_helper.py")
HELPER_SECONDS = 600  # two of them walk the whole image
HELPER_OUTPUT = 64 << 20
NOT_THE_IMAGE = ("/proc", "/sys", "/dev", "/sandbox")
IDLE = ("sh", "-c", "sleep 2147483647")  # what an entry point is given to run


class OutOfMemory(Outage):
    """The container helper was killed, as it is when the container's memory is full."""


class Unscored(Outage):
    """The tests gave no reward, through the task's fault or the agent's."""


@dataclass
class TerminalEpisode:
    """One trial of a terminal task, in its own container."""

    task: TaskFolder
    container: Container
    image: Image
    python: Python
    hook_names: Sequence[str]
    mounted: Sequence[str]
    _hooks: Any = field(default=None, init=False)

    @property
    def workdir(self) -> str:
        return self.task.manifest.environment.workdir or self.image.workdir or "/"

    async def prepare(self) -> None:
        shared = ["/logs/agent", "/logs/artifacts", LOGS]
        self._hooks = await self._helper(
            "prepare", workdir=self.workdir, shared=shared, **self._hook_search
        )
        if self.image.entrypoint:  # it may start the task's services
            job = Job([*self.image.entrypoint, *IDLE], self.task.path, HELPER_SECONDS)
            await self._launch(job, self.workdir, None, detach=True)

    async def run(self, job: Job) -> Finished:
        """The strategy, in its own folder as everywhere else."""
        agent, command = self.task.manifest.agent, list(job.command)
        if command[0] in ("python", "python3"):  # the image may have none, or the task may break it
            command[:1] = [*self.python.command, "-SB"]
        seconds = agent.timeout_sec or job.timeout
        env = {"SUPERVISOR_WORKDIR": self.workdir, "SUPERVISOR_SECONDS": f"{seconds:g}", **job.env}
        env |= job.link.variables() if job.link else {}
        job = replace(job, command=command, timeout=seconds, env=env)
        return await self._launch(job, WORK, agent.user)

    async def solve(self, default_seconds: float) -> Finished:
        """The reference solution, in an agent's place."""
        manifest = self.task.manifest
        await self._deliver("solution")
        seconds, env = manifest.agent.timeout_sec or default_seconds, manifest.solution.variables
        job = Job(["/solution/solve.sh"], self.task.path, seconds, env=env)
        return await self._launch(job, self.workdir, manifest.agent.user)

    async def judge(self, done: Finished) -> tuple[Status, Grade]:
        """The work counts however the agent ended, as the format has it."""
        status: Status = "timed_out" if done.timed_out else "crashed" if done.code else "graded"
        try:
            return status, await self.test()
        except OutOfMemory:  # there was room before the agent, so this is its doing
            return "crashed", Grade(0.0, "The agent left no memory for the tests to run in.")

    async def test(self) -> Grade:
        # A process that the agent left could go on writing a reward where the format puts it.
        logs = f"/.{secrets.token_hex(12)}"
        restored = await self._helper(
            "reset",
            gone=["/tests", LOGS],
            shared=[LOGS, logs],
            before=self._hooks,
            **self._hook_search,
        )
        redirected = await self._deliver("tests", logs)
        verifier = self.task.manifest.verifier
        job = Job(["/tests/test.sh"], self.task.path, verifier.timeout_sec, env=verifier.variables)
        done = await self._launch(job, self.workdir, verifier.user)
        said = (done.stdout + done.stderr).replace(logs, LOGS).strip()
        score = await self._score(done, [logs] if redirected else [logs, LOGS], said)
        undone = f"\nUndone before the tests: changes to {some(restored)}." * bool(restored)
        return Grade(score, (said + undone).strip()[-MAX_FEEDBACK:])

    async def _score(self, done: Finished, folders: Sequence[str], said: str) -> float:
        files: dict[str, str] = {}
        for folder in folders:
            files = files or await self._helper("read", paths=[f"{folder}/{n}" for n in NAMES])
        try:
            score = read_reward({Path(path).name: text for path, text in files.items()})
            if not (done.timed_out and score):  # unfinished tests can fail the work, not pass it
                return score
            cause = ""
        except NoReward as error:
            cause = str(error)
        if done.timed_out:
            cause = f"ran past verifier.timeout_sec ({self.task.manifest.verifier.timeout_sec:g})"
        ending = f" They ended with: {one_line(said[-300:], 300)}" * bool(said)
        raise Unscored(f"The tests of task {self.task.name} {cause}, so it was not scored.{ending}")

    @property
    def _hook_search(self) -> Mapping[str, Sequence[str]]:
        return {"names": self.hook_names, "skip": [*NOT_THE_IMAGE, *self.mounted]}

    async def _deliver(self, part: str, logs: str = LOGS) -> bool:
        """Copy the tests or the solution in. A mount would have been visible to the agent."""
        with tempfile.TemporaryFile() as archive:
            redirected = pack(self.task.path / part, archive, logs)
            await self.container.unpack(archive)
        return redirected

    async def _launch(
        self, job: Job, folder: str, user: str | None, detach: bool = False
    ) -> Finished:
        own = {**self.image.variables, **self.task.manifest.environment.variables}
        details = {
            "command": list(job.command),
            "env": {"PATH": IMAGE_PATH, **own, **job.env},
            "folder": folder,
            "user": user or self.image.user,
            "detach": detach,
        }
        command = [*self._script, "launch", json.dumps(details)]
        return await self.container.run(replace(job, command=command), {}, "/")

    async def _helper(self, name: str, **details: object) -> Any:
        command, stdin = [*self._script, name], json.dumps(details)
        job = Job(command, self.task.path, HELPER_SECONDS, stdin, max_output=HELPER_OUTPUT)
        done = await self.container.run(job, {"PATH": IMAGE_PATH}, "/")
        try:
            return json.loads(done.stdout)
        except ValueError:
            said = one_line(done.stderr[-300:], 300) or f"exit code {done.code}"
            raise (OutOfMemory if done.code == KILLED and not done.timed_out else Outage)(
                f"The container of task {self.task.name} is unusable ({said}), so it was not "
                "scored."
            ) from None

    @property
    def _script(self) -> list[str]:
        return [*self.python.command, "-ISc", HELPER.read_text("utf-8")]
