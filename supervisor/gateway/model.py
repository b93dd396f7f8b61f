"""One configured model: pin a request, reserve its cost, retry outages, and meter it."""

import asyncio
import copy
import random
import re
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from supervisor.config.schema import ModelConfig
from supervisor.errors import Outage
from supervisor.gateway.budget import Budget, Pricing
from supervisor.gateway.meter import Meter
from supervisor.gateway.pacing import Prefixes, Throttle
from supervisor.gateway.pins import pin
from supervisor.gateway.providers import UNREACHABLE, Provider, key_variable
from supervisor.gateway.reply import NO_ANSWER, Reply
from supervisor.gateway.usage import Api, Usage
from supervisor.redaction import Secrets
from supervisor.sandboxes.base import Clock
from supervisor.text import digest, one_line

CALLERS_FAULT = (400, 413, 422)
LIMITED = 429
SHARED_REFUSALS = 3
LONGEST_WAIT = 300.0
TOO_LONG = re.compile(r"context|too long|too large|too many tokens", re.IGNORECASE)
REMEMBERED = 20_000
BLOCKED = 451  # what a request that the provider will not answer gets, while it answers others
BLOCK_TRIES = 3
HELLO: dict[str, Any] = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1024}
ADVICE = {
    401: "Check the key.",
    402: "Check the account's credit.",
    403: "Check the key's permissions.",
    404: "Check the model's name and base_url.",
    UNREACHABLE: "Check base_url and the network.",
}


@dataclass(frozen=True)
class Exchange:
    """One request to a model, with its reply, its usage and the settings that were denied."""

    api: Api
    request: dict[str, Any]  # as the caller sent it
    reply: Reply
    usage: Usage = field(default_factory=Usage)
    denied: Sequence[str] = ()
    model: str = ""  # its name, if it is one of [models]


class ModelLike(Protocol):
    """What a session calls: a model or, in a replay, its recorded replies."""

    config: ModelConfig

    async def call(
        self, api: Api, asked: dict[str, Any], headers: Mapping[str, str], clock: Clock
    ) -> Exchange: ...


class Model:
    """A provider wrapped with pinned settings, budgets, rate limiting, retries and metering."""

    def __init__(
        self,
        config: ModelConfig,
        provider: Provider,
        pricing: Pricing | None,
        budgets: Sequence[Budget],
        meter: Callable[[Usage], None],
        secrets: Secrets,
    ) -> None:
        self.config, self.provider = config, provider
        self.meter = Meter(config, pricing, budgets, meter)
        # A provider can echo only its own key, and redacting more would change answers.
        self._secrets = secrets.only(key_variable(config), *config.header_variables)
        self._slots = asyncio.Semaphore(provider.slots)  # this wait is off the trial's clock
        self._throttle, self._prefixes = Throttle(config.requests_per_minute), Prefixes()
        self._known: OrderedDict[str, tuple[Reply, Usage]] = OrderedDict()
        self._worked_at = 0.0  # when the latest call that was answered began
        self._given_up = 0.0, ""  # when a rate limit last became an outage, and its message
        self._probing = asyncio.Lock()

    def served_by(self, provider: Provider) -> "Model":
        """Return a copy that uses another provider, but shares this queue and this meter."""
        other = copy.copy(self)
        other.provider, other._known = provider, OrderedDict()
        return other

    async def call(
        self, api: Api, asked: dict[str, Any], headers: Mapping[str, str], clock: Clock
    ) -> Exchange:
        if api not in self.provider.apis:
            fix = "Name another provider" if api == "embeddings" else "Use Chat Completions"
            message = f"{self.config.provider} does not speak this API. {fix}."
            return Exchange(api, asked, Reply.refusal(message))
        body, denied = pin(api, asked, self.config)
        # At temperature 0 the embedded model would only compute the same reply again.
        key = digest([api, body]) if self.config.embedded and not body.get("temperature") else ""
        if key in self._known:  # it counts as it did the first time, so that arms compare fairly
            reply, usage = self._known[key]
            clock.add(usage.seconds)
            self.meter.record(usage)
            return Exchange(api, asked, reply, usage, denied)
        reply, usage = await self._send_with_retries(api, body, headers, clock)
        if reply.status in CALLERS_FAULT:
            with clock.paused():
                await self._blame_provider(api, reply)
        elif key and reply.status == 200:
            self._known[key] = reply, usage
            if len(self._known) > REMEMBERED:
                self._known.popitem(last=False)
        return Exchange(api, asked, reply, usage, [*denied, *reply.notes])

    async def _send_with_retries(
        self, api: Api, body: dict[str, Any], headers: Mapping[str, str], clock: Clock
    ) -> tuple[Reply, Usage]:
        attempt, since = 0, time.monotonic()
        while True:
            # A request that is itself over the limit must not hold the others up for long.
            shared = attempt < SHARED_REFUSALS or self._worked_at < since
            reply, usage, failure = await self._attempt(api, body, headers, clock, since, shared)
            if failure is None:
                return reply, usage
            attempt += 1
            if self._may_be_blocked(api, reply, attempt):
                with clock.paused():
                    if await self._answers_others(api):
                        said = f"The provider answers other requests, but gave this one {failure}"
                        return Reply.refusal(said, BLOCKED), usage
            limited, retries = reply.status == LIMITED, self.config.retries
            tries = self._throttle.strikes if limited and shared else attempt
            if limited and not shared:
                retries *= 2  # others get through, so it is no outage yet
            wait = reply.retry_after
            if wait is None or not wait >= 0:
                wait = min(30.0, 0.5 * 2 ** max(0, tries - 1)) * random.uniform(0.75, 1)
            if tries > retries or wait > LONGEST_WAIT or not _is_transient(reply):
                advice = ADVICE.get(reply.status, "")
                message = f"The model {self.config.name} gave {failure}. {advice}".strip()
                if limited and shared:  # fail queued calls too, or each would wait in turn
                    self._given_up, self._throttle.strikes = (time.monotonic(), message), 0
                raise Outage(message)
            if limited and shared:
                self._throttle.hold(wait)
            with clock.paused():
                await asyncio.sleep(wait)

    async def _attempt(
        self,
        api: Api,
        body: dict[str, Any],
        headers: Mapping[str, str],
        clock: Clock,
        since: float,
        shared: bool,
    ) -> tuple[Reply, Usage, str | None]:
        async with AsyncExitStack() as held:
            with clock.paused():
                if not self.config.embedded:
                    await held.enter_async_context(self._prefixes.in_order(body))
                await held.enter_async_context(self.meter.reserve(body))
                await held.enter_async_context(self._slots)
                await self.provider.start()
                await held.enter_async_context(getattr(self.provider, "turn", nullcontext)())
                await held.enter_async_context(self._throttle.turn())
            if self._given_up[0] > since:
                raise Outage(self._given_up[1])
            # Only an attempt that works goes on the clock, and that is known only at its end.
            with clock.paused() as pause:
                start = time.monotonic()
                with self.meter.if_cancelled(body):
                    reply = await self.provider.send(api, body, headers)
                reply = replace(reply, text=self._secrets.hide(reply.text))
                failure = _failure(api, reply)
                if failure is None:
                    pause.charge()
                    self._throttle.answered()
                    if reply.status == 200:
                        self._worked_at = max(self._worked_at, start)
                elif reply.status == LIMITED and shared:
                    self._throttle.refused(start)
            usage = self.meter.charge(api, body, reply, time.monotonic() - start)
        return reply, usage, failure

    def _may_be_blocked(self, api: Api, reply: Reply, attempts: int) -> bool:
        """Whether it looks as moderation does: a 403, or again and again a reply with no answer."""
        if reply.status in (403, BLOCKED):
            return True
        empty = reply.status == 200 and reply.defect(api) == NO_ANSWER
        return empty and attempts == min(BLOCK_TRIES, self.config.retries + 1)

    async def _answers_others(self, api: Api) -> bool:
        api, body = self._plainest(api)
        reply, _, failure = await self._attempt(api, body, {}, Clock(), time.monotonic(), True)
        return reply.status == 200 and failure is None

    def _plainest(self, api: Api) -> tuple[Api, dict[str, Any]]:
        api, hello = (api, {"input": "Hi"}) if api == "embeddings" else ("chat", HELLO)
        return api, pin(api, hello, self.config)[0]

    async def _blame_provider(self, api: Api, refused: Reply) -> None:
        """Raise Outage if a minimal request is refused too, since the strategy is not at fault.

        Some providers answer 400 to an expired key.
        """
        if TOO_LONG.search(refused.error()):
            return
        since = time.monotonic()
        async with self._probing:
            if self._worked_at >= since:
                return
            reply, _ = await self._send_with_retries(*self._plainest(api), {}, Clock())
        if reply.status != 200:
            raise Outage(
                f"The model {self.config.name} refuses every request: "
                f"{one_line(reply.error() or reply.text, 300).rstrip('.')}. Check its settings."
            )


def _failure(api: Api, reply: Reply) -> str | None:
    if reply.status == 200:
        defect = reply.defect(api)
        return one_line(defect, 300) if defect else None
    message = one_line(reply.error() or reply.text, 300).rstrip(".")
    # Anthropic reports an empty account as a 400.
    unpaid = "credit balance" in message or "usage limits" in message
    if reply.status in CALLERS_FAULT and not unpaid:
        return None
    return f"{'no answer' if reply.status == UNREACHABLE else f'HTTP {reply.status}'}: {message}"


def _is_transient(reply: Reply) -> bool:
    """Whether the failure may go away by itself."""
    if reply.should_retry is not None:
        return reply.should_retry
    if reply.status == 402:
        return reply.retry_after is not None
    if "insufficient_quota" in reply.text:
        return False
    return reply.status in (200, 408, 409, 429) or reply.status >= 500
