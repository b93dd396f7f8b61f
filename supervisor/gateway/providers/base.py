"""What a provider is, and where its address and key come from."""

import os
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from supervisor import plugins
from supervisor.config.schema import ModelConfig
from supervisor.errors import BadInput
from supervisor.gateway.cores import Cores
from supervisor.gateway.reply import Reply
from supervisor.gateway.usage import Api

URLS = {
    "anthropic": "https://api.anthropic.com",
    "deepseek": "https://api.deepseek.com",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "ollama": "http://127.0.0.1:11434/v1",
    "openai": "https://api.openai.com/v1",
    "opencode": "https://opencode.ai/inference/go/openai/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "vllm": "http://127.0.0.1:8000/v1",
}
# These need no key. The clouds have credential chains, and the others are the user's own servers.
OPTIONAL_KEYS = {
    "azure": "AZURE_OPENAI_API_KEY",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
    "ollama": None,
    "vertex": None,
    "vllm": "VLLM_API_KEY",
}
AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn")
NO_KEY = "none"  # the SDKs insist on one
PATHS: dict[Api, str] = {
    "chat": "/chat/completions",
    "responses": "/responses",
    "messages": "/messages",
    "embeddings": "/embeddings",
}
UNREACHABLE = 599


@dataclass(frozen=True)
class ProviderSettings:
    """The argument of a provider's `from_settings`."""

    model: ModelConfig
    table: str  # of supervisor.toml, for messages
    root: Path = Path()  # what paths in it are relative to
    workers: int = 1
    cores: Cores | None = None  # shared by the embedded models


class Provider(Protocol):
    """Sends requests to a model. The gateway pins, retries, meters and records them."""

    apis: tuple[Api, ...] = ("chat",)
    slots: int = 1 << 20  # how many calls it takes at once

    async def start(self) -> None:
        """Get ready for a call, off the caller's clock."""
        return

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Held during a call. The wait for it is off the caller's clock."""
        return nullcontext()

    async def send(self, api: Api, body: dict[str, Any], headers: Mapping[str, str]) -> Reply: ...

    async def close(self) -> None: ...


def key_variable(model: ModelConfig) -> str | None:
    """Return the name of the environment variable with the model's API key, if any.

    The provider's usual key is never sent to a custom `base_url`.
    """
    if model.api_key_env:
        return model.api_key_env
    own_host = model.provider == "azure" and host_of(model.base_url).endswith(AZURE_HOSTS)
    if model.base_url and not own_host:
        return None
    if model.provider in OPTIONAL_KEYS:
        name = OPTIONAL_KEYS[model.provider]
        return name if name and os.environ.get(name) else None
    return f"{model.provider.upper()}_API_KEY"


def host_of(url: str | None) -> str:
    """The host name in an address, or nothing."""
    return urlsplit(url or "").hostname or ""


def read_key(model: ModelConfig, table: str) -> str:
    """Read the model's API key from the environment, or raise BadInput."""
    if (name := key_variable(model)) is None:
        return NO_KEY
    if not name.isidentifier() or len(name) > 64:
        raise BadInput(
            f"supervisor.toml: {table}.api_key_env must be a variable's name, not the key itself."
        )
    key = os.environ.get(name, "").strip()
    if not key or not key.isascii() or not key.isprintable():
        raise BadInput(
            f"supervisor.toml: [{table}] needs a key in the variable {name}, which is not set to "
            f"one. Export it, or name another with {table}.api_key_env."
        )
    return key


def create_provider(settings: ProviderSettings) -> Provider:
    """Create the provider that the settings name."""
    model = settings.model
    provider: Provider = plugins.create(plugins.PROVIDERS, model.provider, settings, model.options)
    return provider


def hosted_provider(model: ModelConfig, table: str) -> Provider:
    """Create the provider for a hosted model. `table` names its config table in messages."""
    return create_provider(ProviderSettings(model, table))


def connection(settings: ProviderSettings) -> tuple[str, str, float]:
    """A model's address, key and time-out."""
    model = settings.model
    if not (url := model.base_url or URLS.get(model.provider)):
        raise BadInput(f"supervisor.toml: [{settings.table}] needs a base_url. Add it.")
    return url, read_key(model, settings.table), model.request_timeout_seconds
