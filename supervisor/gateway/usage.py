"""What model calls used, in one shape for every provider."""

from dataclasses import dataclass
from typing import Any, Literal

Api = Literal["chat", "responses", "messages", "embeddings"]


@dataclass(frozen=True)
class Usage:
    """The calls, tokens, time and cost of one or more model calls."""

    calls: int = 0
    input_tokens: int = 0  # those read from or written to a cache included
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    dollars: float | None = None  # None when no price is known, which is not the same as free

    def __add__(self, other: "Usage") -> "Usage":
        priced = self.dollars is not None or other.dollars is not None
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.output_tokens + other.output_tokens,
            self.seconds + other.seconds,
            (self.dollars or 0.0) + (other.dollars or 0.0) if priced else None,
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __str__(self) -> str:
        if self.dollars is not None:
            return f"${self.dollars:,.{2 if self.dollars >= 1 else 4}f}, {self.tokens:,} tokens"
        return f"{self.tokens:,} tokens, {self.seconds:,.0f} model seconds"


def read_usage(api: Api, events: list[dict[str, Any]]) -> Usage | None:
    """Read usage from a reply or a stream's events, where later figures replace earlier ones."""
    raw: dict[str, Any] = {}
    for event in events:
        for holder in (event.get("message"), event.get("response"), event):
            if isinstance(holder, dict) and isinstance(holder.get("usage"), dict):
                raw |= {name: value for name, value in holder["usage"].items() if value is not None}
    if not raw:
        return None
    if api == "messages":  # Anthropic counts cached input apart; OpenAI includes it
        read = _count(raw, "cache_read_input_tokens")
        written = _count(raw, "cache_creation_input_tokens")
        prompt, output = _count(raw, "input_tokens") + read + written, _count(raw, "output_tokens")
    else:
        before, after = ("input", "output") if api == "responses" else ("prompt", "completion")
        details = raw.get(f"{before}_tokens_details")
        read = _count(details, "cached_tokens") or _count(raw, "prompt_cache_hit_tokens")
        written = _count(details, "cache_write_tokens")
        prompt, output = _count(raw, f"{before}_tokens"), _count(raw, f"{after}_tokens")
        if prompt:  # Gemini counts its thinking in the total alone
            output = max(output, _count(raw, "total_tokens") - prompt)
    return Usage(1, max(prompt, read + written), read, written, output, dollars=_cost(raw))


def _cost(raw: dict[str, Any]) -> float | None:
    if (listed := _dollars(raw.get("opencode"), "list_cost")) is not None:
        return listed  # `cost` is 0 within OpenCode's plan
    cost = _dollars(raw, "cost")
    upstream = _dollars(raw.get("cost_details"), "upstream_inference_cost")
    # With the user's own upstream key, `cost` is only OpenRouter's fee.
    return (cost or 0.0) + upstream if upstream and (raw.get("is_byok") or not cost) else cost


def _dollars(holder: object, name: str) -> float | None:
    value = holder.get(name) if isinstance(holder, dict) else None
    return float(value) if isinstance(value, int | float) and value >= 0 else None


def _count(holder: object, name: str) -> int:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, int) and value > 0 else 0
