"""Charge each attempt at a call, including those whose bill is unknown."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from supervisor.config.schema import ModelConfig
from supervisor.gateway.budget import Budget, Pricing
from supervisor.gateway.reply import Reply
from supervisor.gateway.tokens import estimate, worst_case
from supervisor.gateway.usage import Api, Usage, read_usage

# A proxy gave up waiting, while the model behind it may have gone on.
PROXY_TIMEOUTS = (408, 502, 504, 524)
UNREPORTED = "{} reports no usage, so its tokens and cost are estimated from the text's length."
UNFINISHED = (
    "a call to {} broke off or timed out. It may be billed, so each such call is counted at "
    "its worst case. If replies are just slow, raise request_timeout_seconds."
)


@dataclass
class Meter:
    """Reserves one model's calls from the budgets, and records what each used."""

    config: ModelConfig
    pricing: Pricing | None
    budgets: Sequence[Budget]
    record: Callable[[Usage], None]
    warn: Callable[[str], None] = lambda text: None

    @asynccontextmanager
    async def reserve(self, body: dict[str, Any]) -> AsyncIterator[None]:
        dollars = self.pricing(worst_case(body)) if self.pricing else 0.0
        async with AsyncExitStack() as held:
            for budget in self.budgets:
                await held.enter_async_context(budget.reserve(dollars))
            yield

    @contextmanager
    def if_cancelled(self, body: dict[str, Any]) -> Iterator[None]:
        """A provider bills for a call that nobody waits for any longer."""
        try:
            yield
        except asyncio.CancelledError:
            if self.pricing:
                self._record(worst_case(body))
            raise

    def charge(self, api: Api, body: dict[str, Any], reply: Reply, seconds: float) -> Usage:
        usage = self._usage(api, body, reply)
        return self._record(replace(usage, seconds=round(seconds, 4))) if usage else Usage()

    def _usage(self, api: Api, body: dict[str, Any], reply: Reply) -> Usage | None:
        reported = read_usage(api, reply.events)
        if reported and not reported.tokens and not reported.dollars:
            reported = None
        broke = reply.status == 200 and reply.defect(api) and (reply.streamed or not reply.events)
        if broke or reply.interrupted or reply.status in PROXY_TIMEOUTS:
            if not self.pricing:  # with no dollars to protect, a guess would only inflate tokens
                return reported
            self.warn(UNFINISHED.format(self.config.name))
            return worst_case(body)
        if reported or reply.status != 200:
            return reported
        if not reply.defect(api):
            self.warn(UNREPORTED.format(self.config.name))
        return estimate(api, body, reply)

    def _record(self, usage: Usage) -> Usage:
        if usage.dollars is None and self.pricing:
            usage = replace(usage, dollars=self.pricing(usage))
        for budget in self.budgets:
            budget.record_cost(usage.dollars or 0.0)
        self.record(usage)
        return usage
