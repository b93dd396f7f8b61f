"""Anthropic, or any server with its API."""

from collections.abc import Mapping
from typing import Any, Self

from supervisor.gateway import translate
from supervisor.gateway.providers.base import Provider, ProviderSettings, connection
from supervisor.gateway.providers.model_rules import SAMPLING, fit_claude
from supervisor.gateway.providers.transport import Transport, client_settings
from supervisor.gateway.reply import Reply
from supervisor.gateway.usage import Api

VERSION = "anthropic-version"
WITH_SAMPLING = "2023-06-01"  # later versions refuse temperature and top_p on every model


class AnthropicProvider(Provider):
    """Chat Completions requests are translated."""

    apis: tuple[Api, ...] = ("chat", "messages")
    serves_claude = True

    @classmethod
    def from_settings(cls, settings: ProviderSettings) -> Self:
        return cls(*connection(settings)).configured(settings)

    def __init__(self, base_url: str, key: str, timeout: float, client: Any = None) -> None:
        """`client` is a cloud's own, to use in place of the address and the key."""
        import anthropic

        if client is None:
            settings = client_settings(base_url, timeout)
            settings["base_url"] = settings["base_url"].rstrip("/").removesuffix("/v1")
            client = anthropic.AsyncAnthropic(api_key=key, **settings)
        self.transport = Transport(anthropic, client, timeout)

    def configured(self, settings: ProviderSettings) -> Self:
        self.transport.configure(settings)
        return self

    async def send(self, api: Api, body: dict[str, Any], headers: Mapping[str, str]) -> Reply:
        if api == "messages":
            notes = fit_claude(body := dict(body))
            return (await self.post(body, headers)).with_notes(notes)
        try:
            request = translate.to_messages(body)
        except translate.MALFORMED as error:
            return translate.malformed(error)
        reply = await self.send("messages", request, headers)
        if reply.status != 200 or reply.defect("messages"):
            return reply
        notes = [*translate.lost_in_messages(body), *reply.notes]
        return translate.to_chat(reply.events[0], stream=bool(body.get("stream"))).with_notes(notes)

    async def post(self, body: dict[str, Any], headers: Mapping[str, str]) -> Reply:
        if body.keys() & SAMPLING:
            headers = {**headers, VERSION: WITH_SAMPLING}
        return await self.transport.post("/v1/messages", body, headers)

    async def close(self) -> None:
        await self.transport.client.close()
