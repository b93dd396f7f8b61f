"""Services with OpenAI's API, and how each differs from it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from supervisor.gateway.pins import as_table
from supervisor.gateway.providers.anthropic import AnthropicProvider
from supervisor.gateway.providers.base import URLS, Provider, ProviderSettings, read_key
from supervisor.gateway.providers.model_rules import fit_claude, fit_gemini
from supervisor.gateway.providers.openai import OpenAIProvider
from supervisor.gateway.reply import Reply
from supervisor.gateway.tokens import strings
from supervisor.gateway.usage import Api
from supervisor.text import digest

Json = dict[str, Any]
OPENCODE_SESSION = "x-opencode-session"
# OpenCode serves each model through one API. `api` in supervisor.toml overrides this.
OPENCODE_APIS = {"messages": r"claude|qwen|minimax-m3$", "responses": r"gpt|grok|muse|subq"}


class OpenRouterProvider(OpenAIProvider):
    """OpenRouter, which also speaks Anthropic's API."""

    apis: tuple[Api, ...] = ("chat", "responses", "messages", "embeddings")
    serves_claude = False

    @classmethod
    def from_settings(cls, settings: ProviderSettings) -> Self:
        provider = super().from_settings(settings)
        provider.serves_claude = settings.model.name.startswith("anthropic/")
        return provider

    def fit(self, api: Api, body: Json) -> list[str]:
        return fit_claude(body) if api == "messages" else []


class DeepSeekProvider(OpenAIProvider):
    """DeepSeek. See api-docs.deepseek.com/guides/thinking_mode."""

    apis: tuple[Api, ...] = ("chat", "responses")

    def fit(self, api: Api, body: Json) -> list[str]:
        if api != "chat":
            return []
        if body.get("reasoning_effort") == "none":
            del body["reasoning_effort"]
            body["thinking"] = {"type": "disabled"}
        elif "reasoning_effort" in body:
            body["thinking"] = {"type": "enabled"}
        turns = body.get("messages")
        if not body.get("tools") or not isinstance(turns, list) or not any(map(_lacks, turns)):
            return []
        body["messages"] = [m | {"reasoning_content": ""} if _lacks(m) else m for m in turns]
        return ["reasoning_content: not sent back; sent empty, as DeepSeek requires the field"]


def _lacks(message: Any) -> bool:
    turn = as_table(message)
    return turn.get("role") == "assistant" and turn.get("reasoning_content") is None


class GeminiProvider(OpenAIProvider):
    """Gemini. See ai.google.dev/gemini-api/docs/openai."""

    apis: tuple[Api, ...] = ("chat", "embeddings")

    def fit(self, api: Api, body: Json) -> list[str]:
        return fit_gemini(body) if api == "chat" else []


class VllmProvider(OpenAIProvider):
    """vLLM. See docs.vllm.ai/en/stable/features/reasoning_outputs."""

    apis: tuple[Api, ...] = ("chat", "responses", "messages", "embeddings")

    def fit(self, api: Api, body: Json) -> list[str]:
        if api == "chat" and body.get("reasoning_effort") == "none":
            del body["reasoning_effort"]  # Qwen's template reads the first, DeepSeek's the second
            body["chat_template_kwargs"] = {"enable_thinking": False, "thinking": False}
        return []


class OpenCodeProvider(Provider):
    """OpenCode Go, which wants each conversation to keep one session id."""

    apis: tuple[Api, ...] = ("chat", "responses", "messages")

    @classmethod
    def from_settings(cls, settings: ProviderSettings) -> Self:
        model = settings.model
        usual = (api for api, names in OPENCODE_APIS.items() if re.match(names, model.name))
        api: str = model.api or next(usual, "chat")
        settings = replace(settings, model=model.model_copy(update={"api": api}))
        if api != "messages":
            return cls(OpenAIProvider.from_settings(settings))
        url = model.base_url or URLS["opencode"].replace("/openai/", "/anthropic/")
        connection = url, read_key(model, settings.table), model.request_timeout_seconds
        return cls(AnthropicProvider(*connection).configured(settings))

    def __init__(self, inner: Provider) -> None:
        self._inner, self.apis = inner, inner.apis
        self.serves_claude = isinstance(inner, AnthropicProvider)

    async def send(self, api: Api, body: Json, headers: Mapping[str, str]) -> Reply:
        session = {OPENCODE_SESSION: _conversation_id(body)}
        return await self._inner.send(api, body, {**session, **headers})

    async def close(self) -> None:
        await self._inner.close()


def _conversation_id(body: Json) -> str:
    """Every turn of a conversation repeats the text of its first user message."""
    turns = body.get("messages") or body.get("input")
    asked = (
        [m for m in turns if as_table(m).get("role") == "user"] if isinstance(turns, list) else []
    )
    return digest(max(strings(asked[0].get("content") if asked else turns), key=len, default=""))[
        :32
    ]
