"""One request through the provider's own SDK. The gateway retries, times out and meters it."""

import json
import re
from collections.abc import Awaitable, Sequence
from types import ModuleType
from typing import Any, Protocol, cast

from improver.agent import wire
from improver.agent.tools import definitions
from improver.agent.transcript import Entry, Reply
from improver.base import Endpoint, Failed

# No two servers word it alike.
OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|maximum context|(prompt|input) is too long"
    r"|too many (input )?tokens|input token count|maximum prompt length",
    re.IGNORECASE,
)


class Overflow(Exception):
    """The server says that the prompt does not fit."""


class Refused(Exception):
    """The server would not answer this request, perhaps for what the model wrote in reply."""


class Client(Protocol):
    async def ask(self, window: Sequence[Entry], max_tokens: int) -> Reply: ...

    async def aclose(self) -> None: ...


class AnthropicClient:
    def __init__(self, model: Endpoint, system: str) -> None:
        import anthropic

        self._sdk, self._name, self._system = anthropic, model.name, system
        self._client = anthropic.AsyncAnthropic(**_settings(anthropic, model))

    async def ask(self, window: Sequence[Entry], max_tokens: int) -> Reply:
        tools = [
            {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
            for t in definitions()
        ]
        request = self._client.messages.with_raw_response.create(
            model=self._name,
            max_tokens=max_tokens,
            tools=cast(Any, tools),
            system=cast(Any, [{"type": "text", "text": self._system, **wire.CACHE_MARK}]),
            messages=cast(Any, wire.to_anthropic(window)),
        )
        return wire.from_anthropic(await _answer(self._sdk, request))

    async def aclose(self) -> None:
        await self._client.close()


class OpenAIClient:
    def __init__(self, model: Endpoint, system: str) -> None:
        import openai

        self._sdk, self._name, self._system = openai, model.name, system
        self._client = openai.AsyncOpenAI(**_settings(openai, model))

    async def ask(self, window: Sequence[Entry], max_tokens: int) -> Reply:
        messages = [{"role": "system", "content": self._system}, *wire.to_openai(window)]
        request = self._client.chat.completions.with_raw_response.create(
            model=self._name,
            max_completion_tokens=max_tokens,
            tools=cast(Any, [{"type": "function", "function": tool} for tool in definitions()]),
            messages=cast(Any, messages),
        )
        return wire.from_openai(await _answer(self._sdk, request))

    async def aclose(self) -> None:
        await self._client.close()


def connect(model: Endpoint, system: str) -> Client:
    return (AnthropicClient if model.api == "anthropic" else OpenAIClient)(model, system)


def _settings(sdk: ModuleType, model: Endpoint) -> dict[str, Any]:
    return {
        "base_url": model.base_url,
        "api_key": model.token,
        "max_retries": 0,
        "timeout": 24 * 3600,  # the gateway may sit out a long outage
        "http_client": sdk.DefaultAsyncHttpxClient(trust_env=False),  # no proxy for loopback
    }


async def _answer(sdk: ModuleType, request: Awaitable[Any]) -> wire.Json:
    """Plain JSON, because the SDKs' types promise fields that compatible servers leave out."""
    try:
        response = (await request).http_response
    except sdk.APIStatusError as error:
        if error.status_code == 413 or OVERFLOW.search(error.response.text):
            raise Overflow from None
        raise Refused(f"the request was refused: {_complaint(error.body):.200}") from None
    except sdk.APIConnectionError as error:
        raise Failed(f"the gateway did not answer: {error}") from None
    try:
        # Half a surrogate pair is valid JSON, but could be neither saved nor sent back.
        answer = json.loads(
            json.dumps(response.json(), ensure_ascii=False).encode(errors="replace")
        )
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}


def _complaint(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return " ".join(ascii(body).strip("'\"").split())
