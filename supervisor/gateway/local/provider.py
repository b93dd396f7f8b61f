"""The embedded model as a provider. It starts on the first call, and again after a crash."""

import asyncio
import os
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path
from typing import Any, Self

import aiohttp

from supervisor.config.schema import ModelConfig
from supervisor.errors import Outage
from supervisor.gateway.cores import Cores
from supervisor.gateway.cores import usable_cores as usable_cores
from supervisor.gateway.local.download import model_file
from supervisor.gateway.pacing import prefix_of
from supervisor.gateway.providers import PATHS, UNREACHABLE, Provider, ProviderSettings
from supervisor.gateway.reply import STREAM, Reply
from supervisor.gateway.usage import Api
from supervisor.processes import helper_process, log_tail

SMALL_BYTES = 2 << 30
# llama.cpp answers 500 to these, though it is the request or the model's own output at fault.
NOT_OUTAGES = ("Failed to parse", "does not match the expected", "Context size has been exceeded")


def cache_mib(servers: int) -> int:
    """Return the size of each server's prompt cache, in MiB.

    With it, tasks that share a long prefix need not run one after the other.
    """
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20
    return max(512, min(4096, memory // 3 // servers))


def thinks(config: ModelConfig) -> bool:
    """Whether the chat template may open a thinking block.

    On a CPU that takes minutes, so a model converted here thinks only on request. A GGUF file keeps
    its template's default.
    """
    if config.reasoning_effort:
        return config.reasoning_effort != "none"
    return config.name.lower().endswith(".gguf")


class Server:
    """One llama.cpp server process, started on demand."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings, self.url, self.prefix = settings, "", ""
        self._running = AsyncExitStack()
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> None:
        if self.url and self._process and self._process.returncode is None:
            return
        await self.close()
        log = self._running.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        helper = helper_process(Path(__file__).with_name("serve.py"), self._settings, log)
        self._process, output = await self._running.enter_async_context(helper)
        async for line in output:
            if line.startswith(b"http"):
                self.url = line.decode().strip()
                return
        raise Outage(f"llama.cpp could not load {self._settings['path']}: {log_tail(log)}")

    async def close(self) -> None:
        self.url = ""
        await self._running.aclose()


class LocalProvider(Provider):
    """Serves the embedded model from one or two llama.cpp servers."""

    apis: tuple[Api, ...] = ("chat", "responses", "messages")

    @classmethod
    def from_settings(cls, settings: ProviderSettings) -> Self:
        file = model_file(settings.model.name, settings.root, settings.model.bits)
        return cls(file, settings.model, settings.workers, cores=settings.cores)

    def __init__(
        self,
        file: Path,
        config: ModelConfig,
        workers: int,
        adapter: Path | None = None,
        cores: Cores | None = None,
    ) -> None:
        # Threads that wait for each other stall whenever a trial takes a core. Two servers with
        # half the threads each do not, and a small model's weights are mapped only once.
        self._cores = cores = cores or Cores(usable_cores())
        self.slots = min(
            workers, config.threads or cores.count, 2 if file.stat().st_size < SMALL_BYTES else 1
        )
        self._threads = max(1, (config.threads or cores.count) // self.slots)
        self._file, self._config, self._key = file, config, secrets.token_hex(16)
        settings = {"path": str(file), "key": self._key, "context": config.context_size}
        settings |= {"threads": self._threads, "cache_mib": cache_mib(self.slots)}
        settings |= {"adapter": str(adapter or ""), "thinking": thinks(config)}
        self._servers = [Server(settings) for _ in range(self.slots)]
        self._idle, self._starting = list(self._servers), asyncio.Lock()

    def adapted(self, adapter: Path) -> "LocalProvider":
        return LocalProvider(self._file, self._config, self.slots, adapter, self._cores)

    def turn(self) -> AbstractAsyncContextManager[None]:
        return self._cores.hold(self._threads)

    async def start(self) -> None:
        async with self._starting:
            for server in self._servers:
                await server.start()

    async def send(self, api: Api, body: dict[str, Any], headers: Mapping[str, str]) -> Reply:
        prefix = prefix_of(body)[0]  # prefer the server that has it cached
        server = next((each for each in self._idle if each.prefix == prefix), self._idle[0])
        self._idle.remove(server)
        server.prefix = prefix
        try:
            async with aiohttp.request(
                "POST",
                f"{server.url}/v1{PATHS[api]}",
                json=body | self._config.extra_body,
                headers={"Authorization": f"Bearer {self._key}"},
                timeout=aiohttp.ClientTimeout(total=self._config.request_timeout_seconds),
            ) as response:
                text = await response.text(errors="replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            return Reply.refusal(f"llama.cpp did not answer: {error!r}", UNREACHABLE)
        finally:
            self._idle.append(server)
        kind = STREAM if response.content_type == STREAM else "application/json"
        # The reply names the model by its path, which the strategy should not see.
        reply = Reply(response.status, text.replace(str(self._file), self._file.name), kind)
        if any(sign in reply.error() for sign in NOT_OUTAGES):
            return Reply.refusal(reply.error())
        return reply

    async def close(self) -> None:
        for server in self._servers:
            await server.close()
