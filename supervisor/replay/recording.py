"""A trial's recorded exchanges, standing in for the model."""

import json
from collections.abc import Mapping
from typing import Any

from supervisor.config.schema import ModelConfig
from supervisor.gateway.model import Exchange
from supervisor.gateway.reply import Reply
from supervisor.gateway.usage import Api, Usage
from supervisor.redaction import Secrets
from supervisor.replay.differences import Difference, compare
from supervisor.sandboxes.base import Clock

Json = dict[str, Any]


class Recording:
    """Each reply is given once, to the request that earned it. Parallel calls may swap places."""

    def __init__(self, trace: Json, config: ModelConfig, secrets: Secrets) -> None:
        self.config, self._secrets = config, secrets
        self._timed_out = trace["status"] == "timed_out"
        self._all: dict[int, Json] = dict(enumerate(trace["exchanges"], 1))
        self.unused = dict(self._all)
        self.incidental: list[Difference] = []
        self.divergence: Difference | None = None

    async def call(
        self, api: Api, asked: Json, headers: Mapping[str, str], clock: Clock
    ) -> Exchange:
        number = None if self.divergence else self._match(_essence(api, self._hidden(asked)))
        if number is None:
            return Exchange(api, asked, Reply.refusal("The record has no reply to this request."))
        recorded = self.unused.pop(number)
        usage = Usage(**recorded["usage"])
        if self._timed_out:  # the model's slowness is part of what happened
            clock.add(usage.seconds)
        return Exchange(api, asked, Reply(**recorded["reply"]), usage, recorded["denied"])

    @property
    def unasked(self) -> int:
        """Recorded calls that were not made, less retries: a slow call is fast in a replay."""
        made = [each["request"] for n, each in self._all.items() if n not in self.unused]
        return sum(each["request"] not in made for each in self.unused.values())

    def _hidden(self, request: Json) -> Json:
        return dict(json.loads(self._secrets.hide(json.dumps(request))))

    def _match(self, asked: Json) -> int | None:
        waiting = {n: _essence(each["api"], each["request"]) for n, each in self.unused.items()}
        if same := next((n for n, request in waiting.items() if request == asked), None):
            return same
        nearest = None
        for number, request in waiting.items():
            found = compare(request, asked, f"call {number}: request")
            if found[0].cause:
                self.incidental += found
                return number
            nearest = nearest or found[0]
        if waiting or not self._timed_out:  # else it only got further than a trial that timed out
            self.divergence = nearest or Difference("model calls", "no more", "one more")
        return None


def _essence(api: str, request: Json) -> Json:
    """Without the model's name: the gateway pins that, whatever is asked for."""
    return {"api": api} | {name: value for name, value in request.items() if name != "model"}
