"""Azure, Bedrock and Vertex, through the SDKs' clients for them and their credential chains."""

import asyncio
import importlib
import os
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qs, urlsplit

from supervisor.errors import BadInput, Outage
from supervisor.gateway.providers.anthropic import VERSION, WITH_SAMPLING, AnthropicProvider
from supervisor.gateway.providers.base import (
    NO_KEY,
    Provider,
    ProviderSettings,
    connection,
    read_key,
)
from supervisor.gateway.providers.compatible import GeminiProvider
from supervisor.gateway.providers.model_rules import SAMPLING
from supervisor.gateway.providers.openai import OpenAIProvider
from supervisor.gateway.providers.transport import client_settings
from supervisor.gateway.reply import Reply
from supervisor.gateway.translate import as_messages_stream
from supervisor.gateway.usage import Api
from supervisor.text import one_line

Json = dict[str, Any]
AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"
AZURE_PATH = re.compile(r"/openai(?:/deployments/([^/]+))?(?:/.*)?$")
# For each cloud: the module of its credential chain, and how a user signs in.
CHAINS = {
    "azure": ("azure.identity", "Set AZURE_OPENAI_API_KEY, or run `az login`"),
    "bedrock": ("boto3", "Set AWS_BEARER_TOKEN_BEDROCK or AWS_PROFILE, or run `aws sso login`"),
    "vertex": ("google.auth", "Run `gcloud auth application-default login`"),
}


class CloudProvider(Provider):
    """Wraps the provider for a model's API, and reports a failure to sign in as such."""

    def __init__(self, inner: OpenAIProvider | AnthropicProvider, settings: ProviderSettings):
        self._inner, self._cloud = inner.configured(settings), settings.model.provider
        self.apis, self.serves_claude = inner.apis, isinstance(inner, AnthropicProvider)

    async def send(self, api: Api, body: Json, headers: Mapping[str, str]) -> Reply:
        try:
            return await self._inner.send(api, body, headers)
        except Exception as error:  # each chain has its own errors, and the SDKs pass them on
            said = one_line(str(error), 300).rstrip(".")
            fix = CHAINS[self._cloud][1]
            raise Outage(f"Could not sign in to {self._cloud}: {said}. {fix}.") from None

    async def close(self) -> None:
        await self._inner.close()


class AzureProvider(CloudProvider):
    """Azure OpenAI. `base_url` is the resource's address, in any form that the portal shows."""

    apis: tuple[Api, ...] = OpenAIProvider.apis

    @classmethod
    def from_settings(cls, settings: ProviderSettings) -> Provider:
        import openai

        url, key, timeout = connection(settings)
        address, versions = url.partition("?")[0], parse_qs(urlsplit(url).query).get("api-version")
        path = AZURE_PATH.search(address)
        endpoint = (address[: path.start()] if path else address).rstrip("/")
        credential: Any = _entra_tokens(settings) if key == NO_KEY else key
        client: Any
        if versions and "/openai/v1" not in address:
            client = openai.AsyncAzureOpenAI(
                azure_endpoint=endpoint,
                azure_deployment=path[1] if path else None,
                api_version=versions[0],
                **{"azure_ad_token_provider" if key == NO_KEY else "api_key": credential},
                **client_settings(None, timeout),
            )
        else:
            common = client_settings(f"{endpoint}/openai/v1?{urlsplit(url).query}", timeout)
            client = openai.AsyncOpenAI(api_key=credential, **common)
        return cls(OpenAIProvider(url, key, timeout, cls.apis, client), settings)


def _entra_tokens(settings: ProviderSettings) -> Callable[[], Awaitable[str]]:
    identity = _chain(settings)
    token = identity.get_bearer_token_provider(identity.DefaultAzureCredential(), AZURE_SCOPE)

    async def fresh() -> str:
        return str(await asyncio.to_thread(token))

    return fresh


class CloudClaude(AnthropicProvider):
    """Claude on Bedrock or Vertex, which take the API's version in the body."""

    def __init__(self, client: Any, timeout: float, old_version: str, streams: bool) -> None:
        super().__init__("", "", timeout, client)
        self._old_version, self._streams = old_version, streams

    async def post(self, body: Json, headers: Mapping[str, str]) -> Reply:
        if body.keys() & SAMPLING or headers.get(VERSION) == WITH_SAMPLING:
            body = body | {"anthropic_version": self._old_version}
        headers = {name: value for name, value in headers.items() if name != VERSION}
        if self._streams or not body.get("stream"):
            return await self.transport.post("/v1/messages", body, headers)
        # Bedrock's streams are in a binary format, and the gateway would buffer one anyway.
        reply = await self.transport.post("/v1/messages", body | {"stream": False}, headers)
        failed = reply.status != 200 or reply.defect("messages")
        return reply if failed else as_messages_stream(reply.events[0])


class BedrockProvider(CloudProvider):
    """Amazon Bedrock: Claude through Anthropic's SDK, and other models through OpenAI's."""

    apis: tuple[Api, ...] = ("chat", "responses", "messages")

    @classmethod
    def from_settings(cls, settings: ProviderSettings) -> Provider:
        model, key = settings.model, read_key(settings.model, settings.table)
        timeout, token = model.request_timeout_seconds, None if key == NO_KEY else key
        if token is None:
            _chain(settings)
        with _explained(settings, "region"):
            if _is_claude(settings):
                from anthropic import AsyncAnthropicBedrock

                common = client_settings(model.base_url, timeout)
                claude = AsyncAnthropicBedrock(aws_region=model.region, api_key=token, **common)
                return cls(CloudClaude(claude, timeout, "bedrock-2023-05-31", False), settings)
            from openai import AsyncOpenAI
            from openai.providers import bedrock

            cloud = bedrock(region=model.region, base_url=model.base_url, api_key=token)
            client = AsyncOpenAI(provider=cloud, **client_settings(None, timeout))
            return cls(OpenAIProvider("", "", timeout, ("chat", "responses"), client), settings)


class VertexProvider(CloudProvider):
    """Vertex AI: Claude through Anthropic's SDK, and other models through OpenAI's."""

    apis: tuple[Api, ...] = ("chat", "messages")

    @classmethod
    def from_settings(cls, settings: ProviderSettings) -> Provider:
        _chain(settings)
        model, timeout = settings.model, settings.model.request_timeout_seconds
        region = model.region or os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
        if not (project := model.project or os.environ.get("GOOGLE_CLOUD_PROJECT")):
            raise BadInput(f'supervisor.toml: [{settings.table}] needs project = "...". Add it.')
        with _explained(settings, "base_url"):
            if _is_claude(settings):
                from anthropic import AsyncAnthropicVertex

                common = client_settings(model.base_url, timeout)
                claude = AsyncAnthropicVertex(region=region, project_id=project, **common)
                return cls(CloudClaude(claude, timeout, "vertex-2023-10-16", True), settings)
            from openai import AsyncOpenAI
            from openai.providers import vertex

            host = "aiplatform" if region == "global" else f"{region}-aiplatform"
            root = (model.base_url or f"https://{host}.googleapis.com/v1").rstrip("/")
            url = f"{root}/projects/{project}/locations/{region}/endpoints/openapi"
            client = AsyncOpenAI(provider=vertex(base_url=url), **client_settings(None, timeout))
            kind = GeminiProvider if "gemini" in model.name else OpenAIProvider
            return cls(kind("", "", timeout, ("chat",), client), settings)


def _is_claude(settings: ProviderSettings) -> bool:
    """An ARN may not name its model, so `api` can say."""
    model = settings.model
    return model.api == "messages" if model.api else "claude" in model.name


def _chain(settings: ProviderSettings) -> Any:
    cloud = settings.model.provider
    try:
        return importlib.import_module(CHAINS[cloud][0])
    except ImportError:
        raise BadInput(
            f"supervisor.toml: signing in to {cloud} for [{settings.table}] needs a package. From "
            f"the clone, install again with it: pipx install --force '.[{cloud}]'"
        ) from None


@contextmanager
def _explained(settings: ProviderSettings, key: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the SDKs, and the chains under them, each have their own
        said = one_line(str(error), 300)
        raise BadInput(f"supervisor.toml: check {settings.table}.{key}. {said}") from None
