"""The bubblewrap sandbox: an empty root, with only what the job needs bound into it."""

import asyncio
import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from supervisor.errors import Outage
from supervisor.sandboxes.base import Finished, Job, Mount
from supervisor.sandboxes.child import spawn
from supervisor.sandboxes.layout import (
    HOME,
    SCRATCH_BYTES,
    WORK,
    Empty,
    Place,
    host_places,
    job_places,
)
from supervisor.sandboxes.toolchain import Toolchain
from supervisor.text import one_line

ISOLATE = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
START_SECONDS = 60
# The sandbox has a network of its own with nothing on it. This opens the gateway's port there,
# hands the socket out to us, and becomes the job, so no relay process is left inside.
LAUNCHER = """
import _signal, _socket, posix, sys
channel, port = _socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])
passed = []
if port:
    listener = _socket.socket()
    listener.bind(("127.0.0.1", port))
    listener.listen(128)
    passed = [(1, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))]
channel.sendmsg([b"."], passed)
channel.close()
_signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
posix.execv("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *sys.argv[3:]])
"""


@functools.cache
def problem() -> str | None:
    """Why bubblewrap cannot be used here, if it cannot."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed (on Debian or Ubuntu: apt install bubblewrap)"
    trial = ["bwrap", *ISOLATE, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"]
    done = subprocess.run(trial, capture_output=True, text=True, check=False)
    if done.returncode:
        return f"bubblewrap cannot start ({one_line(done.stderr)}); allow it user namespaces"
    return None


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._bwrap = shutil.which("bwrap") or "bwrap"
        self._python = os.path.realpath(sys.executable)
        usage = subprocess.run([self._bwrap, "--help"], capture_output=True, text=True).stdout
        self._size = ["--size", str(SCRATCH_BYTES)] if "--size" in usage else []
        self._base = _options(host_places(toolchain))

    def inside(self, mount: Mount) -> str:
        return mount.target

    async def run(self, job: Job) -> Finished:
        ours, theirs = socket.socketpair()
        with ours, theirs, tempfile.TemporaryFile() as info:
            # With the network open, the gateway's own port is already within reach.
            port = job.link.port if job.link and not job.network else 0
            launch = [self._python, "-ISc", LAUNCHER, str(theirs.fileno()), str(port)]
            argv = [*self._arguments(job), "--info-fd", str(info.fileno()), *launch, *job.command]
            env = self._toolchain.environment(job, HOME if job.home else "/tmp", "/tmp")
            async with AsyncExitStack() as served:
                async with spawn(job, argv, env, fds=[theirs.fileno(), info.fileno()]) as child:
                    theirs.close()
                    started, fds = await _handshake(ours)
                    if job.link and fds:
                        listener = socket.socket(fileno=fds[0])
                        await served.enter_async_context(job.link.serving(listener))
                    if started:
                        await child.wait()
                if not started:
                    cause = one_line(child.finished().stderr) or "no answer"
                    raise Outage(f"The sandbox did not start: {cause}.")
                info.seek(0)
                await _gone(json.load(info)["child-pid"])
        return child.finished()

    def _arguments(self, job: Job) -> list[str]:
        scratch = [*self._size, "--tmpfs", "/tmp", *self._size, "--tmpfs", "/dev/shm"]
        argv = [self._bwrap, *ISOLATE, *(["--share-net"] if job.network else [])]
        argv += ["--proc", "/proc", "--dev", "/dev", *scratch, *self._base]
        argv += _options(job_places(job, self._toolchain.hidden))
        # As root, the kernel's settings would otherwise be writable through /proc.
        argv += ["--ro-bind-try", "/proc/sys", "/proc/sys"]
        return [*argv, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORK]


def _options(places: Sequence[Place]) -> list[str]:
    argv: list[str] = []
    for place in places:
        if isinstance(place, Empty):
            argv += ["--tmpfs", place.target]
        else:
            argv += ["--bind" if place.writable else "--ro-bind", str(place.source), place.target]
    return argv


async def _handshake(channel: socket.socket) -> tuple[bool, list[int]]:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        async with asyncio.timeout(START_SECONDS):
            await readable.wait()
    except TimeoutError:
        return False, []
    finally:
        loop.remove_reader(channel)
    data, fds, _, _ = socket.recv_fds(channel, 1, 1)
    return bool(data), fds


async def _gone(init: int) -> None:
    """The kernel lets a sandbox's first process finish dying only after all the others."""
    for _ in range(5000):
        try:
            state = Path(f"/proc/{init}/stat").read_text().rpartition(")")[2].split()[0]
        except OSError:
            return
        if state in "ZX":
            return
        await asyncio.sleep(0.002)
    raise Outage("A sandbox would not stop, so its trial was not scored.")
