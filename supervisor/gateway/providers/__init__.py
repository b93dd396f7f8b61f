"""One attempt at one call, through the provider's own SDK. Retries are the caller's."""

from supervisor.gateway.providers.anthropic import AnthropicProvider
from supervisor.gateway.providers.base import (
    PATHS,
    UNREACHABLE,
    URLS,
    Provider,
    ProviderSettings,
    create_provider,
    hosted_provider,
    key_variable,
    read_key,
)
from supervisor.gateway.providers.compatible import OpenRouterProvider
from supervisor.gateway.providers.openai import OpenAIProvider

__all__ = [
    "PATHS",
    "UNREACHABLE",
    "URLS",
    "AnthropicProvider",
    "OpenAIProvider",
    "OpenRouterProvider",
    "Provider",
    "ProviderSettings",
    "create_provider",
    "hosted_provider",
    "key_variable",
    "read_key",
]
