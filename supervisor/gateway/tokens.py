"""Token counts for when no provider gives them: before a call, and for a reply with no usage."""

import json
import re
from collections.abc import Iterator
from typing import Any

from supervisor.gateway.pins import LENGTHS
from supervisor.gateway.reply import Reply
from supervisor.gateway.usage import Api, Usage

# Bytes for a token. English has about 4, code and Chinese about 3, and little has under 2.
USUAL, CAUTIOUS, FEWEST = 4, 3, 2
IMAGE_TOKENS, LARGEST_IMAGE = 1500, 5000
BASE64 = r"[A-Za-z0-9+/=]{200,}"
IMAGE = re.compile(
    rf'data:image/[\w.+-]+;base64,{BASE64}|(?<="data": ")(?:iVBOR|/9j/|R0lG|UklG){BASE64}'
)
WRITTEN = {"content", "text", "delta", "arguments", "partial_json", "input", "name", "refusal"}
THOUGHT = {"thinking", "reasoning", "reasoning_content"}


def strings(value: Any) -> Iterator[str]:
    """Every string in a JSON value, keys aside."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


def _prompt_tokens(body: dict[str, Any], per_token: int, per_image: int) -> int:
    text, images = IMAGE.subn("", json.dumps(body, ensure_ascii=False))
    return len(text.encode(errors="replace")) // per_token + images * per_image


def likely_prompt_tokens(body: dict[str, Any]) -> int:
    """A request's probable size."""
    return _prompt_tokens(body, USUAL, IMAGE_TOKENS)


def length_limit(body: dict[str, Any]) -> int:
    """How many tokens a pinned request's reply may have."""
    return int(next((body[name] for name in LENGTHS if name in body), 0))


def worst_case(body: dict[str, Any]) -> Usage:
    """The most that a pinned request should be billed for."""
    return Usage(1, _prompt_tokens(body, FEWEST, LARGEST_IMAGE), output_tokens=length_limit(body))


def estimate(api: Api, body: dict[str, Any], reply: Reply) -> Usage:
    """A whole reply's usage. It errs a little high, so that a dollar cap still holds."""
    prompt, limit = _prompt_tokens(body, CAUTIOUS, IMAGE_TOKENS), length_limit(body)
    events = reply.events
    if api == "responses" and reply.streamed:  # the last event repeats all the others
        events = events[-1:]
    size = sum(len(text.encode(errors="replace")) for text in _written(events))
    output = limit if reply.cut_off else min(limit, size // CAUTIOUS + 1)
    return Usage(1, prompt, output_tokens=output)


def _written(value: Any) -> Iterator[str]:
    """The text that the model wrote, without the fields that each event of a stream repeats."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        if key == "input" or (isinstance(inner, str) and key in WRITTEN | THOUGHT):
            yield from strings(inner)
        elif key not in ("tools", "instructions"):
            yield from _written(inner)
    for inner in value if isinstance(value, list) else ():
        yield from _written(inner)
