"""A table that names a model: [model], [improver.model] and the like."""

import re
from string import Template
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from supervisor import plugins
from supervisor.config.table import (
    AtLeastOne,
    Count,
    Options,
    Positive,
    Table,
    Url,
    names,
    require_plugin,
)

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
DEFAULT_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LOCAL_CONTEXT = 8192
# The providers that each of these keys means something to.
ONLY_FOR = {
    "upstream": ("openrouter",),
    "region": ("bedrock", "vertex"),
    "project": ("vertex",),
    "api": ("openai", "azure", "opencode", "bedrock", "vertex"),
    "threads": ("local",),
}
# The gateway meters a call by these, so extra_body may not change them.
METERED = re.compile(r"models?|messages|input|n|stream(_options)?|max_(\w+_)?tokens")


class Prices(Table):
    """Dollars per million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
    cache_read: Annotated[float, Field(ge=0)] | None = None
    cache_write: Annotated[float, Field(ge=0)] | None = None


class ModelConfig(Table):
    """A model's provider, sampling settings, limits and prices."""

    provider: Annotated[str, names(plugins.PROVIDERS)] = "local"
    """A named provider or a plug-in."""
    name: str = DEFAULT_LOCAL_MODEL
    """Required, unless local."""
    base_url: Url | None = None
    """With it, a key is sent only if `api_key_env` is set too."""
    api_key_env: str | None = None
    """The variable with the key, if not the provider's usual one."""
    upstream: str | None = None
    """Who serves the model on OpenRouter. Required there, or results drift."""
    region: str | None = None
    """For Bedrock and Vertex."""
    project: str | None = None
    """For Vertex."""
    api: Literal["chat", "responses", "messages"] | None = None
    """The API to use, if the model's name does not tell."""
    extra_headers: dict[str, str] = {}
    """Sent with each call. `$NAME` reads a variable."""
    extra_body: Options = {}
    """Added to each request. Not the fields that calls are metered by."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    """Pinned. 0 if local."""
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    """Pinned."""
    reasoning_effort: Effort | None = None
    """The default and the cap."""
    keep_sampling: bool = False
    """Pass on the agent's own sampling where none is pinned. True with an entry."""
    max_tokens: AtLeastOne = 4096
    """For one reply."""
    max_calls: AtLeastOne = 200
    """For one trial, or one turn of the improver."""
    context_tokens: AtLeastOne | None = None
    """8,192 if local. Set it for a server that truncates silently."""
    bits: Literal[4, 8] = 8
    """For a SmolLM model that is converted here."""
    threads: AtLeastOne | None = None
    """For a local model."""
    prices: Prices | None = None
    """Dollars per million tokens: `input`, `output`, `cache_read`, `cache_write`."""
    retries: Count = 6
    """For one call."""
    requests_per_minute: Positive | None = None
    """Over all workers."""
    request_timeout_seconds: Positive = 600
    """For one attempt."""
    options: Options = {}
    """For a plug-in."""

    @property
    def embedded(self) -> bool:
        """Whether it runs on this machine's llama.cpp: free, slow, and repeatable."""
        return self.provider == "local"

    @property
    def context_size(self) -> int | None:
        return self.context_tokens or (LOCAL_CONTEXT if self.embedded else None)

    @property
    def header_variables(self) -> list[str]:
        """The environment variables that `extra_headers` names."""
        return [
            name
            for text in self.extra_headers.values()
            for name in Template(text).get_identifiers()
        ]

    @field_validator("extra_headers")
    @classmethod
    def _headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
                raise ValueError(f"has {name!r}, which is no header's name; write it like X-Title")
            if not Template(value).is_valid():
                raise ValueError(f"has a stray $ in {name}; write $VARIABLE, or $$ for a dollar")
        return headers

    @field_validator("extra_body")
    @classmethod
    def _body(cls, body: Options) -> Options:
        if name := next(filter(METERED.fullmatch, body), None):
            raise ValueError(f"may not set {name}, by which calls are metered; remove it")
        return body

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_plugin(plugins.PROVIDERS, self.provider, self.options, "options")
        if self.provider != "local" and "name" not in self.model_fields_set:
            raise ValueError(f'needs the model\'s name at {self.provider}: name = "..."')
        if self.provider == "local" and self.base_url:
            raise ValueError('has a base_url; for a server of your own set provider = "openai"')
        if self.bits != 8 and (self.provider != "local" or self.name.lower().endswith(".gguf")):
            raise ValueError("bits is only for a local model that is converted here; remove it")
        for key, providers in ONLY_FOR.items():
            if getattr(self, key) and self.provider not in providers:
                named = " or ".join(f'"{each}"' for each in providers)
                raise ValueError(f"{key} is only for provider = {named}; remove it")
        if self.api == "messages" and self.provider in ("openai", "azure"):
            raise ValueError('has api = "messages"; for that API set provider = "anthropic"')
        if self.extra_headers and self.embedded:
            raise ValueError("extra_headers is not for a local model; remove it")
        if self.provider == "openrouter" and not self.upstream:
            raise ValueError(
                "must pin who serves the model, or results drift between OpenRouter's providers: "
                'add upstream = "<provider slug>"'
            )
        return self


class UserConfig(ModelConfig):
    """The [user] table: the model that plays a task's user, and how a conversation is graded."""

    max_turns: AtLeastOne = 10
    """For one conversation."""
    grade: Literal["last", "transcript"] = "last"
    """The last answer, or every message as JSON."""
