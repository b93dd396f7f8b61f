"""The bubblewrap sandbox: an empty root, with only what the job needs bound into it."""

import asyncio
import functools
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from socket import socketpair
from typing import Self

from supervisor.errors import BadInput, Outage
from supervisor.sandboxes import advice
from supervisor.sandboxes.base import Finished, Job, Mount, forwards_of
from supervisor.sandboxes.child import spawn
from supervisor.sandboxes.layout import (
    HOME,
    SCRATCH_BYTES,
    Empty,
    Place,
    host_places,
    job_places,
)
from supervisor.sandboxes.port_forward import port_forwarder
from supervisor.sandboxes.settings import SandboxSettings
from supervisor.sandboxes.toolchain import Toolchain
from supervisor.text import one_line

ISOLATE = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
START_SECONDS = 60
LINKED = ("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/localtime", "/etc/os-release")
# Through the shell, a missing program is exit code 127. It first signals that the sandbox is up,
# and waits for our reply, so a job never starts before its gateway does, or after we were killed.
GATE = ["/bin/sh", "-c", 'printf . && read -r SUPERVISOR_GO && exec "$@"', "sh"]


@functools.cache
def problem() -> str | None:
    """Why bubblewrap cannot be used here, if it cannot."""
    if not shutil.which("bwrap"):
        return advice.not_installed()
    trial = ["bwrap", *ISOLATE, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"]
    done = subprocess.run(trial, capture_output=True, text=True, check=False)
    if done.returncode:
        return f"bubblewrap cannot start ({one_line(done.stderr)}); {advice.cannot_start()}"
    return None


def no_sandbox(why: str) -> BadInput:
    """Build the error for when no sandbox is available."""
    return BadInput(
        f"No sandbox: {why}. Code that a model wrote could read the answers and your "
        'files. Fix that, or accept it with sandbox = "none" in supervisor.toml.'
    )


class Bubblewrap:
    """Runs each job in fresh Linux namespaces, with `bwrap`."""

    name = "bubblewrap"

    @classmethod
    def from_settings(cls, settings: SandboxSettings) -> Self:
        if why := problem():
            raise no_sandbox(why)
        return cls(settings.toolchain)

    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._bwrap = shutil.which("bwrap") or "bwrap"
        usage = subprocess.run([self._bwrap, "--help"], capture_output=True, text=True).stdout
        self._size = ["--size", str(SCRATCH_BYTES)] if "--size" in usage else []
        self._base = _options(host_places(toolchain))

    def inside(self, mount: Mount) -> str:
        return mount.target

    async def run(self, job: Job) -> Finished:
        # With the network open, the gateway's own port is already within reach.
        port = job.link.port if job.link and not job.network else 0
        if (
            port
            and port_forwarder().usable
            and (done := await self._attempt(job, port, outside=True))
        ):
            return done
        if done := await self._attempt(job, port, outside=False):
            return done
        ports = " and the ports in harness.allow" if forwards_of(job.link) else ""
        raise Outage(
            f"The sandbox did not start: its way to the gateway{ports} could not be opened."
        )

    async def _attempt(self, job: Job, port: int, outside: bool) -> Finished | None:
        """None if the gateway's port could not be opened. The job has then not begun."""
        async with AsyncExitStack() as stack:
            ours, theirs, info, told = map(stack.enter_context, (*socketpair(), *socketpair()))
            inside, more = bool(port) and not outside, forwards_of(job.link)
            launcher = port_forwarder().launcher(port, theirs, more) if inside else []
            argv = [*self._arguments(job), "--info-fd", str(told.fileno())]
            argv += [*launcher, *GATE, *job.command]
            env = self._toolchain.environment(job, HOME if job.home else "/tmp", "/tmp")
            fds, listeners = [told.fileno(), *[theirs.fileno()] * inside], []
            async with spawn(job, argv, env, fds=fds, held=True) as child:
                told.close()
                if (init := await _first_process(info)) and outside:
                    port_forwarder().ask(init, port, theirs, more)
                theirs.close()
                if job.link and port and (listeners := await _listeners(ours, 1 + len(more))):
                    servers = [job.link.serving, *(forward.accept for forward in more)]
                    for serve, listener in zip(servers, listeners, strict=True):
                        await stack.enter_async_context(serve(listener))
                if (started := await child.greeted(START_SECONDS)) and (listeners or not port):
                    child.release(b"\n")
                    await child.wait()
            if not started:
                cause = one_line(child.finished().stderr) or "no answer"
                raise Outage(f"The sandbox did not start: {cause}.")
            await _wait_for_exit(init)
        if port and not listeners:
            port_forwarder().usable = False
            return None
        return child.finished()

    def _arguments(self, job: Job) -> list[str]:
        scratch = [*self._size, "--tmpfs", "/tmp", *self._size, "--tmpfs", "/dev/shm"]
        argv = [self._bwrap, *ISOLATE, *(["--share-net"] if job.network else [])]
        argv += ["--proc", "/proc", "--dev", "/dev", *scratch, *self._base]
        argv += _options(job_places(job, self._toolchain.hidden))
        # As root, the kernel's settings would otherwise be writable through /proc.
        argv += ["--ro-bind-try", "/proc/sys", "/proc/sys"]
        return [*argv, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", job.workdir]


def _options(places: Sequence[Place]) -> list[str]:
    argv: list[str] = []
    for place in places:
        if isinstance(place, Empty):
            argv += ["--tmpfs", place.target]
        elif place.target in LINKED and (real := os.path.realpath(place.source)).startswith(
            "/usr/"
        ):
            inside = os.path.relpath(real, os.path.dirname(place.target))
            argv += ["--symlink", inside, place.target]  # a mount takes far longer
        else:
            argv += ["--bind" if place.writable else "--ro-bind", str(place.source), place.target]
    return argv


async def _first_process(info: socket.socket) -> int:
    """Return the PID of the sandbox's init process, or 0 if bubblewrap made none."""
    said = b""
    while not (found := re.search(rb'"child-pid": (\d+)\D', said)):
        if not await _readable(info) or not (more := info.recv(4096)):
            return 0
        said += more
    return int(found[1])


async def _listeners(channel: socket.socket, count: int) -> list[socket.socket]:
    fds = socket.recv_fds(channel, 1, count)[1] if await _readable(channel) else []
    return [socket.socket(fileno=fd) for fd in fds]


async def _readable(channel: socket.socket) -> bool:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        async with asyncio.timeout(START_SECONDS):
            return await readable.wait()
    except TimeoutError:
        return False
    finally:
        loop.remove_reader(channel)


async def _wait_for_exit(init: int) -> None:
    """Wait for the sandbox's init process to exit, which it does only after all the others."""
    for turn in range(10_000):
        try:
            state = Path(f"/proc/{init}/stat").read_text().rpartition(")")[2].split()[0]
        except OSError:
            return
        if state in "ZX":
            return
        await asyncio.sleep(0.001 * (turn > 20))  # it is usually a matter of microseconds
    raise Outage("A sandbox would not stop, so its trial was not scored.")
