"""Prices, and the dollar cap that calls must reserve from."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from supervisor.config.schema import ModelConfig, Prices
from supervisor.errors import LimitReached
from supervisor.gateway.usage import Usage

Pricing = Callable[[Usage], float]
MILLION = 1_000_000
LISTED_AS = {"bedrock": "aws", "gemini": "google", "vertex": "google"}  # by genai-prices


def find_pricing(model: ModelConfig) -> Pricing | None:
    """Return the model's cost function, from configured or listed prices, or None if unknown."""
    if prices := model.prices:
        return lambda usage: _stated(prices, usage)
    if model.provider in ("local", "ollama", "vllm"):
        return None
    import genai_prices

    # Some prices change with the hour. One fixed hour keeps two candidates comparable.
    noon = datetime.now(UTC).replace(hour=12, minute=0)
    seller = LISTED_AS.get(model.provider, model.provider)

    def listed(usage: Usage) -> float:
        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
        )
        # A model's name says nothing of what another host charges for it.
        if model.base_url and model.provider != "azure":
            price = genai_prices.calc_price(
                counts, model.name, provider_api_url=model.base_url, genai_request_timestamp=noon
            )
        else:
            price = genai_prices.calc_price(
                counts, model.name, provider_id=seller, genai_request_timestamp=noon
            )
        return float(price.total_price)

    try:
        listed(Usage(input_tokens=1))
    except LookupError:
        return None
    return listed


def _stated(prices: Prices, usage: Usage) -> float:
    read = prices.input if prices.cache_read is None else prices.cache_read
    write = prices.input if prices.cache_write is None else prices.cache_write
    fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
    cached = usage.cached_tokens * read + usage.cache_write_tokens * write
    return (fresh * prices.input + cached + usage.output_tokens * prices.output) / MILLION


class Budget:
    """A dollar cap. A call starts only if its worst case fits beside those of running calls."""

    def __init__(self, cap: float | None, spent: Callable[[], float], setting: str) -> None:
        self.cap, self._spent, self._setting = cap, spent, setting
        self._held: list[float] = []
        self._max_call_cost: float | None = None
        self._changed = asyncio.Condition()

    def record_cost(self, dollars: float) -> None:
        """Record a call's actual cost, since a provider may bill more than its price list says."""
        self._max_call_cost = max(self._max_call_cost or 0.0, dollars)

    @asynccontextmanager
    async def reserve(self, worst_case: float) -> AsyncIterator[None]:
        if self.cap is None:
            yield
            return
        async with self._changed:
            while True:
                need = max(worst_case, self._max_call_cost or 0.0)
                fits = self._spent() + sum(self._held) + need <= self.cap
                if fits and (self._max_call_cost is not None or not self._held):
                    break
                if not self._held:
                    raise LimitReached(
                        f"the limit of ${self.cap:g} ({self._setting}) leaves no room for another "
                        f"call: ${self._spent():.4f} is spent, and one may cost ${need:.4f}"
                    )
                await self._changed.wait()
            self._held.append(need)
        try:
            yield
        finally:
            self._held.remove(need)
            async with self._changed:
                self._changed.notify_all()
