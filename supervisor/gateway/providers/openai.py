"""OpenAI, or any server with its API."""

from collections.abc import Mapping
from typing import Any, Self

from supervisor.gateway.providers.base import PATHS, Provider, ProviderSettings, connection
from supervisor.gateway.providers.model_rules import fit_gpt
from supervisor.gateway.providers.transport import Transport, client_settings
from supervisor.gateway.reply import Reply
from supervisor.gateway.translate import MALFORMED, malformed
from supervisor.gateway.translate_responses import from_responses, lost_in_responses, to_responses
from supervisor.gateway.usage import Api

REROUTED = "API: asked for Chat Completions; sent to Responses, as this model requires"


class OpenAIProvider(Provider):
    """A Chat Completions request that the server will take only as a Responses one is translated.

    The refusal is what tells, since an Azure deployment's name says nothing of its model.
    """

    apis: tuple[Api, ...] = ("chat", "responses", "embeddings")

    @classmethod
    def from_settings(cls, settings: ProviderSettings) -> Self:
        return cls(*connection(settings), cls.apis).configured(settings)

    def __init__(
        self, base_url: str, key: str, timeout: float, apis: tuple[Api, ...], client: Any = None
    ) -> None:
        """`client` is a cloud's own, to use in place of the address and the key."""
        import openai

        client = client or openai.AsyncOpenAI(api_key=key, **client_settings(base_url, timeout))
        self.apis, self.transport = apis, Transport(openai, client, timeout)
        self.only_responses = False
        self._refused_on_chat: set[tuple[bool, object]] = set()

    def configured(self, settings: ProviderSettings) -> Self:
        self.transport.configure(settings)
        self.only_responses = settings.model.api == "responses"
        return self

    def fit(self, api: Api, body: dict[str, Any]) -> list[str]:
        """Change `body` to what this provider accepts, and return a note of each change."""
        return fit_gpt(api, body)

    async def send(self, api: Api, body: dict[str, Any], headers: Mapping[str, str]) -> Reply:
        if api != "chat":
            return await self._post(api, body, headers)
        shape = bool(body.get("tools")), body.get("reasoning_effort")
        if not self.only_responses and shape not in self._refused_on_chat:
            reply = await self._post(api, body, headers)
            if reply.status not in (400, 404) or "v1/responses" not in reply.error():
                return reply
            self._refused_on_chat.add(shape)
        reply = await self._send_as_responses(body, headers)
        return reply if self.only_responses else reply.with_notes([REROUTED])

    async def _post(self, api: Api, body: dict[str, Any], headers: Mapping[str, str]) -> Reply:
        notes = self.fit(api, body := dict(body))
        return (await self.transport.post(PATHS[api], body, headers)).with_notes(notes)

    async def _send_as_responses(self, chat: dict[str, Any], headers: Mapping[str, str]) -> Reply:
        try:
            request = to_responses(chat)
        except MALFORMED as error:
            return malformed(error)
        reply = await self._post("responses", request, headers)
        notes = [*lost_in_responses(chat), *reply.notes]
        if reply.status != 200 or reply.defect("responses"):
            return reply
        return from_responses(reply.events[0], bool(chat.get("stream"))).with_notes(notes)

    async def close(self) -> None:
        await self.transport.client.close()
