"""The embedded model as a provider. It starts on the first call, and again after a crash."""

import asyncio
import json
import os
import secrets
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import aiohttp

from supervisor.config.schema import ModelConfig
from supervisor.errors import Outage
from supervisor.gateway.providers import PATHS, UNREACHABLE, Provider
from supervisor.gateway.reply import STREAM, Reply
from supervisor.gateway.usage import Api
from supervisor.text import one_line

DEFAULT_CONTEXT = 8192
# llama.cpp answers 500 to these, though it is the request or the model's own output at fault.
NOT_OUTAGES = ("Failed to parse", "does not match the expected", "Context size has been exceeded")


class LocalProvider(Provider):
    apis: tuple[Api, ...] = ("chat", "responses", "messages")

    def __init__(self, file: Path, config: ModelConfig) -> None:
        self._file, self._config = file, config
        self._key, self._url = secrets.token_hex(16), ""
        self._server: asyncio.subprocess.Process | None = None
        self._http: aiohttp.ClientSession | None = None

    async def start(self) -> None:
        if self._server and self._server.returncode is None and self._url:
            return
        await self.close()
        context = self._config.context_tokens or DEFAULT_CONTEXT
        settings = {"path": str(self._file), "key": self._key, "context": context}
        # Threads that spin for long while they wait would starve the trials beside them.
        env = {"GOMP_SPINCOUNT": "3000", **os.environ}
        with tempfile.TemporaryFile() as log:
            self._server = server = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", str(Path(__file__).with_name("serve.py"))),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                env=env,
                start_new_session=True,
            )
            assert server.stdin and server.stdout
            server.stdin.write(json.dumps(settings).encode() + b"\n")
            while not self._url.startswith("http"):
                if not (line := await server.stdout.readline()):
                    log.seek(0)
                    cause = one_line(log.read().decode(errors="replace")[-400:], 400)
                    raise Outage(f"llama.cpp could not load {self._file}: {cause}")
                self._url = line.decode(errors="replace").strip()
        self._http = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {self._key}"},
            timeout=aiohttp.ClientTimeout(total=self._config.request_timeout_seconds),
            connector=aiohttp.TCPConnector(force_close=True),
        )

    async def send(self, api: Api, body: dict[str, Any], headers: Mapping[str, str]) -> Reply:
        assert self._http
        try:
            async with self._http.post(f"{self._url}/v1{PATHS[api]}", json=body) as response:
                text = await response.text(errors="replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            return Reply.refusal(f"llama.cpp did not answer: {error!r}", UNREACHABLE)
        kind = STREAM if response.content_type == STREAM else "application/json"
        # The reply names the model by its path, which is nobody's business.
        reply = Reply(response.status, text.replace(str(self._file), self._file.name), kind)
        if any(sign in reply.error() for sign in NOT_OUTAGES):
            return Reply.refusal(reply.error())
        return reply

    async def close(self) -> None:
        self._url = ""
        if self._http:
            await self._http.close()
        if self._server:
            with suppress(ProcessLookupError):
                self._server.kill()
            await self._server.wait()
