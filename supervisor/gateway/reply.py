"""A provider's buffered reply, and detection of errors inside it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from supervisor.gateway.usage import Api

STREAM = "text/event-stream"
LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")
# In JSON text a quote within a string is escaped, so no model's words can match this.
CUT_OFF = re.compile(r'"(finish_|stop_)?reason":\s*"(length|max_tokens|max_output_tokens)"')
NO_ANSWER = "a reply without an answer"


@dataclass(frozen=True)
class Reply:
    """A complete HTTP response from a provider, streamed or not."""

    status: int
    text: str
    content_type: str = "application/json"
    retry_after: float | None = None
    should_retry: bool | None = None
    notes: tuple[str, ...] = ()  # how the provider changed the request, to suit the model
    interrupted: bool = False  # the request was sent and no whole reply came, so it may be billed

    @classmethod
    def refusal(cls, message: str, status: int = 400) -> "Reply":
        """An error in a shape that both SDKs read."""
        error = {"type": "invalid_request_error", "message": message}
        return cls(status, json.dumps({"type": "error", "error": error}))

    def with_notes(self, notes: Sequence[str]) -> "Reply":
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    @property
    def streamed(self) -> bool:
        return self.content_type == STREAM

    @cached_property
    def events(self) -> list[dict[str, Any]]:
        """The objects of a stream, or the one object of a plain reply."""
        parts = [self.text]
        if self.streamed:
            parts = [line[5:] for line in self.text.split("\n") if line.startswith("data:")]
        values = []
        for part in parts:
            with suppress(ValueError, RecursionError):
                values.append(json.loads(part))
        if self.status != 200 and values and isinstance(values[0], list):  # as Gemini's errors are
            values = values[0]
        return [value for value in values if isinstance(value, dict)]

    @property
    def cut_off(self) -> bool:
        """Whether the token limit ended it."""
        return self.status == 200 and bool(CUT_OFF.search(self.text))

    def error(self) -> str:
        for event in self.events:
            inner = event.get("response")
            error = event.get("error") or (inner.get("error") if isinstance(inner, dict) else None)
            if error:
                return _message(error)
        return ""

    def defect(self, api: Api) -> str | None:
        """Why a reply with status 200 is the provider's failure all the same."""
        if message := self.error():
            return f"an error inside a 200 reply: {message}"
        if not self.events:
            return "a reply that is not JSON"
        if api == "embeddings":
            return None if isinstance(self.events[0].get("data"), list) else "no embeddings"
        if api != "chat":
            ended = any(event.get("type") in LAST_EVENTS for event in self.events)
            return "a stream that broke off" if self.streamed and not ended else None
        lists = [
            event["choices"] for event in self.events if isinstance(event.get("choices"), list)
        ]
        choices = [choice for listed in lists for choice in listed if isinstance(choice, dict)]
        endings = {str(choice.get("finish_reason") or "") for choice in choices} - {""}
        if not choices or "error" in endings:
            return NO_ANSWER
        if self.streamed and not endings and "[DONE]" not in self.text:
            return "a stream that broke off"
        return None


def _message(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)
    metadata = error.get("metadata")  # where OpenRouter puts what its upstream said
    cause = metadata.get("raw") if isinstance(metadata, dict) else None
    return str(error.get("message", error)) + (f": {cause}" if cause else "")
