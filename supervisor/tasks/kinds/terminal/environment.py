"""Where terminal tasks run: each trial in a fresh container of its task's own image."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput, BrokenTask
from supervisor.sandboxes.base import Job, Mount
from supervisor.sandboxes.docker.container import running
from supervisor.sandboxes.docker.engine import Engine
from supervisor.sandboxes.docker.images import Image, built_image, named_image
from supervisor.sandboxes.docker.python import Python, mounted_python
from supervisor.sandboxes.docker.spec import Limits, Spec
from supervisor.sandboxes.layout import Place, job_places
from supervisor.sandboxes.settings import owner_labels
from supervisor.tasks.kinds.terminal.episode import TerminalEpisode, Unscored
from supervisor.tasks.readers.harbor_folder import TaskFolder
from supervisor.tasks.sandbox import hidden_paths
from supervisor.tasks.task import FINGERPRINT, Task


class TerminalEnvironment:
    """Builds or pulls each terminal task's image, and starts a container for each trial."""

    def __init__(self, workspace: Workspace) -> None:
        self._config, self._labels = workspace.config, owner_labels(workspace)
        self._engine, self._hidden = Engine(), hidden_paths(workspace)
        self._python = mounted_python(self._hidden) if self._engine.native else Python(["python3"])
        self._images: dict[str, Future[Image]] = {}

    def mounts(self, task: Task) -> dict[str, Mount]:
        return {}

    def inside(self, mount: Mount) -> str:
        return mount.target

    @asynccontextmanager
    async def opened(
        self, task: Task, job: Job, gateway_port: int
    ) -> AsyncIterator[TerminalEpisode]:
        try:
            async with self.container(task, job_places(job, self._hidden), gateway_port) as episode:
                yield episode
        except Unscored:
            await self._control(task)
            raise

    async def _control(self, task: Task) -> None:
        """Raise BrokenTask if the tests give no reward even where no agent has been."""
        try:
            async with self.container(task) as episode:
                await episode.test()
        except Unscored as error:
            raise BrokenTask(str(error)) from None

    @asynccontextmanager
    async def container(
        self, task: Task, places: Sequence[Place] = (), gateway_port: int = 0
    ) -> AsyncIterator[TerminalEpisode]:
        folder = _unchanged(task)
        image, tasks = await self._image(folder), self._config.tasks
        # Not the host's network: there two trials' servers would want the same port.
        network = "bridge" if tasks.network and folder.manifest.wants_network else "none"
        spec = Spec(
            image.id,
            self._python,
            self._labels,
            self._limits(folder),
            places,
            network,
            gateway_port,
            confined=False,
            user="0:0",  # each command then becomes the user that the task names
        )
        async with running(self._engine, spec) as container:
            mounted = [place.target for place in places]
            episode = TerminalEpisode(
                folder, container, image, self._python, tasks.test_hooks, mounted
            )
            await episode.prepare()
            yield episode
        _unchanged(task)  # the tests were read only now

    def _limits(self, folder: TaskFolder) -> Limits:
        asked, default = folder.manifest.environment, self._config.docker
        memory = asked.memory_mb or asked.memory or default.memory_mb
        return Limits(asked.cpus or default.cpus, memory, default.processes)

    async def _image(self, folder: TaskFolder) -> Image:
        """Fetched or built when it is first needed, and once."""
        name = folder.manifest.environment.docker_image

        def make() -> Image:
            if name:
                return named_image(self._engine, name, _say)
            return built_image(self._engine, folder.dockerfile, [], _say, never_sent=[])

        key = name or str(folder.path)
        if key not in self._images:
            self._images[key] = in_background(make)
        return await image_of(self._images, key)


def _unchanged(task: Task) -> TaskFolder:
    assert task.folder
    if task.folder.fingerprint() != task.row[FINGERPRINT]:
        raise BadInput(
            f"{task.folder.path} changed during the run. Run again, and it gets a fresh baseline."
        )
    return task.folder


async def image_of(images: dict[str, Future[Image]], key: str) -> Image:
    """Await one task's image. If it fails while another's does not, the task is at fault."""
    try:
        return await asyncio.wrap_future(images[key])
    except BadInput as error:
        others = map(asyncio.wrap_future, images.values())
        if any(isinstance(x, Image) for x in await asyncio.gather(*others, return_exceptions=True)):
            raise BrokenTask(str(error)) from None
        raise


def in_background(make: Callable[[], Image]) -> Future[Image]:
    """Build or pull an image on a daemon thread.

    An executor's threads would hold a Ctrl-C back until a long build had ended.
    """
    future: Future[Image] = Future()
    future.set_running_or_notify_cancel()  # so that one trial cannot cancel it for the others

    def work() -> None:
        try:
            future.set_result(make())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def _say(text: str) -> None:
    print(text, file=sys.stderr)
