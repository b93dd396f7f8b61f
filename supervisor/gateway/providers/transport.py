"""POST through an SDK's client and buffer the reply, so a broken stream can be retried."""

import asyncio
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from string import Template
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from supervisor.errors import BadInput
from supervisor.gateway.providers.base import UNREACHABLE, ProviderSettings
from supervisor.gateway.reply import STREAM, Reply

MAX_REPLY = 128 << 20  # characters
# What servers send only to hold a connection open: blank lines, comments and Anthropic's pings.
KEEP_ALIVE = re.compile(r'^(?::.*|event: ?ping|data: ?\{"type": ?"ping"\})\r?$', re.MULTILINE)


@dataclass
class Transport:
    """An SDK's client, with the user's extra headers and body fields."""

    sdk: ModuleType
    client: Any
    timeout: float
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Mapping[str, Any] = field(default_factory=dict)

    def configure(self, settings: ProviderSettings) -> None:
        self.headers, self.body = _extra_headers(settings), settings.model.extra_body

    async def post(self, path: str, body: dict[str, Any], headers: Mapping[str, str]) -> Reply:
        """It fails once `timeout` seconds pass with nothing but keep-alives."""
        import httpx2

        parts: list[str] = []
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                response = await self._open(path, body, headers)
                await self._read(response, parts, deadline)
        except self.sdk.APIStatusError as error:
            return _reply(error.response, error.response.text)
        except TimeoutError:
            return _lost(f"nothing came for {self.timeout:g} s (request_timeout_seconds)", True)
        except (self.sdk.APIConnectionError, httpx2.RequestError) as error:
            cause = error if isinstance(error, httpx2.RequestError) else error.__cause__
            unsent = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError
            return _lost(f"{error} ({cause!r})", not isinstance(cause, unsent))
        except (ValueError, UnicodeError) as error:  # NaN or a lone surrogate in the request
            return Reply.refusal(f"The request cannot be sent as JSON: {error}")
        return _reply(response, "".join(parts))

    async def _open(self, path: str, body: dict[str, Any], headers: Mapping[str, str]) -> Any:
        import httpx2

        options = {"headers": {**headers, **self.headers}}
        return await self.client.post(
            path, body={**body, **self.body}, cast_to=httpx2.Response, options=options, stream=True
        )

    async def _read(self, response: Any, parts: list[str], deadline: asyncio.Timeout) -> None:
        import httpx2

        size = 0
        try:
            async for text in response.aiter_text():
                parts.append(text)
                if (size := size + len(text)) > MAX_REPLY:
                    raise httpx2.ReadError(f"the reply is over {MAX_REPLY >> 20} MiB")
                if KEEP_ALIVE.sub("", text).strip():
                    deadline.reschedule(asyncio.get_running_loop().time() + self.timeout)
        finally:
            await response.aclose()


def client_settings(url: str | None, timeout: float) -> dict[str, Any]:
    """Arguments that both SDKs take. They would append paths to a query, so it is split off."""
    settings: dict[str, Any] = {"timeout": timeout, "max_retries": 0}
    if url:
        query = dict(parse_qsl(urlsplit(url).query))
        settings |= {"base_url": url.partition("?")[0], "default_query": query}
    return settings


def _extra_headers(settings: ProviderSettings) -> dict[str, str]:
    headers = {}
    for name, template in settings.model.extra_headers.items():
        where = f"supervisor.toml: {settings.table}.extra_headers.{name}"
        try:
            headers[name.lower()] = value = Template(template).substitute(os.environ).strip()
        except KeyError as error:
            raise BadInput(f"{where} needs the variable {error.args[0]}. Export it.") from None
        if not (value.isascii() and value.isprintable()):
            raise BadInput(f"{where} must be one line of ASCII text.")
    return headers


def _lost(message: str, sent: bool) -> Reply:
    return replace(Reply.refusal(message, UNREACHABLE), interrupted=sent)


def _reply(response: Any, text: str) -> Reply:
    streamed = response.headers.get("content-type", "").startswith(STREAM)
    return Reply(
        response.status_code,
        text,
        STREAM if streamed else "application/json",
        _retry_after(response.headers),
        {"true": True, "false": False}.get(response.headers.get("x-should-retry")),
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
