"""Ollama, which drops the start of a prompt that does not fit, and says nothing."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from supervisor.errors import BadInput
from supervisor.gateway.providers.base import ProviderSettings
from supervisor.gateway.providers.model_rules import nearest_effort
from supervisor.gateway.providers.openai import OpenAIProvider
from supervisor.gateway.reply import Reply
from supervisor.gateway.tokens import likely_prompt_tokens
from supervisor.gateway.usage import Api

FIX = "Restart Ollama with a larger OLLAMA_CONTEXT_LENGTH"


class OllamaProvider(OpenAIProvider):
    """No request can set the context, so the loaded model's is looked up and enforced here."""

    apis: tuple[Api, ...] = ("chat", "responses", "messages", "embeddings")
    context: int | None = None

    def configured(self, settings: ProviderSettings) -> Self:
        self._settings, self._starting = settings, asyncio.Lock()
        self._looked_up = False
        return super().configured(settings)

    async def start(self) -> None:
        async with self._starting:
            if not self._looked_up:
                await self._look_up_context()
        wanted, table = self._settings.model.context_tokens, self._settings.table
        if wanted and self.context and wanted > self.context:
            raise BadInput(
                f"supervisor.toml: {table}.context_tokens is {wanted:,}, but Ollama gives this "
                f"model {self.context:,}. {FIX}, or lower the setting."
            )

    async def _look_up_context(self) -> None:
        sdk, client = self.transport.sdk, self.transport.client
        root, name = str(client.base_url).rstrip("/").removesuffix("/v1"), self._settings.model.name
        # If it is down, the call itself says so. A hosted or embedding model cannot be loaded so.
        with suppress(sdk.APIConnectionError):
            with suppress(sdk.APIStatusError):
                await client.post(f"{root}/api/generate", body={"model": name}, cast_to=object)
                loaded = await client.get(f"{root}/api/ps", cast_to=object)
                sizes = {m["name"].lower(): m.get("context_length") for m in loaded["models"]}
                self.context = sizes.get(name.lower()) or sizes.get(f"{name.lower()}:latest")
            self._looked_up = True

    def fit(self, api: Api, body: dict[str, Any]) -> list[str]:
        return nearest_effort(body, "reasoning_effort", ("none", "low", "medium", "high"))

    async def send(self, api: Api, body: dict[str, Any], headers: Mapping[str, str]) -> Reply:
        if self.context and (size := likely_prompt_tokens(body)) > self.context:
            return Reply.refusal(
                f"The prompt has about {size:,} tokens, over Ollama's context length of "
                f"{self.context:,}. {FIX}."
            )
        return await super().send(api, body, headers)
