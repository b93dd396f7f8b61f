"""Start or join a Ray cluster, as the `ray` setting says."""

import asyncio
import logging
import os
import secrets
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from supervisor.cluster import head
from supervisor.errors import BadInput, Outage
from supervisor.text import one_line

LOCAL = "local"
STOP_SECONDS = 30
_TOKEN = secrets.token_hex(32)  # Ray reads it once in a process


@asynccontextmanager
async def connected(address: str) -> AsyncIterator[None]:
    if not find_spec("ray"):
        raise BadInput(
            "supervisor.toml: `ray` needs an extra: pip install 'strategy-supervisor[ray]'"
        )
    os.environ.update(head.NO_UPLOAD)
    async with AsyncExitStack() as stack:
        if address == LOCAL:
            address = await stack.enter_async_context(_own_instance())
            os.environ.update(head.settings(_TOKEN))
        _join(address)
        import ray

        stack.callback(ray.shutdown)
        yield


def _join(address: str) -> None:
    import ray

    host, _, port = address.rpartition(":")
    handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would wait for Ray
    try:
        if port.isdigit():  # Ray itself would try for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:  # Ray has no one kind for these
        raise Outage(
            f"Could not join the Ray cluster at {address}: {one_line(str(error), 400)} Check "
            "that it is up, and that this machine is one of its nodes."
        ) from None
    finally:
        for stop, handler in handlers.items():  # Ray's own would exit with nothing cleaned up
            signal.signal(stop, handler)


@asynccontextmanager
async def _own_instance() -> AsyncIterator[str]:
    # Ray's sockets go in here, and their paths must be short.
    with (
        tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as home,
        tempfile.TemporaryFile() as log,
    ):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", head.__file__),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            cwd=home,
            env=head.environment(Path(home), _TOKEN),
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        try:
            if not (address := (await process.stdout.readline()).decode().strip()):
                log.seek(0)
                said = one_line(log.read().decode(errors="replace")[-400:], 400)
                raise Outage(f"Ray did not start: {said}")
            yield address
        finally:
            process.stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), STOP_SECONDS)
            with suppress(ProcessLookupError):
                process.kill()
