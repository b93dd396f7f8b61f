"""A recorded request or reply as messages of one shape, whichever of the three APIs it was in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from supervisor.gateway.reply import Reply
from supervisor.tasks.task import as_text

Json = dict[str, Any]
ROLES = {"system": "system", "developer": "system", "assistant": "agent"}
CALLS = ("tool_use", "function_call", "custom_tool_call")
RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")
THOUGHTS = ("thinking", "redacted_thinking", "reasoning")


class Call(NamedTuple):
    """One tool call in a message."""

    id: str
    name: str
    arguments: Any


@dataclass(frozen=True)
class Message:
    """One message, in a form that is independent of the API."""

    source: str  # system, user, agent or tool
    text: str
    calls: tuple[Call, ...] = ()
    answers: str = ""  # the id of the call that a tool's message is the result of
    reasoning: str = ""


def asked(request: Json) -> list[Message]:
    """Parse a recorded request into messages. It may be any JSON that a strategy sent."""
    system = [request[name] for name in ("system", "instructions") if request.get(name)]
    items = request.get("messages") or request.get("input") or []
    said = [m for item in (items if isinstance(items, list) else [items]) for m in _messages(item)]
    return [*(Message("system", _text(text)) for text in system), *said]


def answered(api: str, reply: Reply) -> Message:
    """Parse a recorded reply, streamed or not, into one message."""
    if reply.status != 200:
        return Message("system", f"HTTP {reply.status}: {reply.error() or reply.text}")
    items = {"chat": _chat, "messages": _blocks, "responses": _output}[api](reply.events)
    parts = [message for item in items for message in _messages(item)]
    return Message(
        "agent",
        "\n".join(part.text for part in parts if part.text),
        tuple(call for part in parts for call in part.calls),
        reasoning="\n".join(part.reasoning for part in parts if part.reasoning),
    )


def is_answer(api: str, reply: Reply) -> bool:
    """Whether a reply has text or a tool call, besides any thinking."""
    message = answered(api, reply)
    text = message.text.rpartition("</think>")[2].partition("<think>")[0]
    return reply.status == 200 and bool(text.strip() or message.calls)


def _messages(item: Any) -> Iterator[Message]:
    if not isinstance(item, dict):
        yield Message("user", _text(item))
    elif item.get("type") in CALLS:
        yield Message("agent", "", (_call(item),))
    elif item.get("type") in RESULTS or item.get("role") == "tool":
        call = item.get("tool_call_id") or item.get("tool_use_id") or item.get("call_id")
        yield Message("tool", _text(item.get("content", item.get("output"))), answers=str(call))
    elif item.get("type") in THOUGHTS:
        yield Message("agent", "", reasoning=_text(item.get("thinking") or item.get("summary")))
    else:
        yield from _turn(item)


def _turn(item: Json) -> Iterator[Message]:
    content = item.get("content")
    apart = [b for b in _objects(content) if b.get("type") in (*CALLS, *RESULTS, *THOUGHTS)]
    for block in apart:
        yield from _messages(block)
    text = _text([b for b in content or [] if b not in apart] if apart else content)
    if text or not apart:
        calls = tuple(map(_call, _objects(item.get("tool_calls"))))
        source = ROLES.get(str(item.get("role")), "user")
        yield Message(source, text, calls, reasoning=_text(item.get("reasoning_content")))


def _call(item: Json) -> Call:
    inner = item["function"] if isinstance(item.get("function"), dict) else item
    arguments = inner.get("arguments", inner.get("input"))
    return Call(str(item.get("call_id") or item.get("id")), str(inner.get("name")), arguments)


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    if isinstance(value, dict):  # an image, say, is only named
        return _text(value["text"]) if "text" in value else f"[{value.get('type', 'object')}]"
    return "" if value is None else as_text(value)


def _chat(events: list[Json]) -> list[Json]:
    whole: Json = {"role": "assistant"}
    calls: dict[Any, Json] = {}
    for choice in (c for event in events for c in _objects(event.get("choices"))[:1]):
        if "delta" not in choice:
            return _objects([choice.get("message")])
        delta = _object(choice["delta"])
        _extend(whole, delta, "content", "reasoning_content")
        for part in _objects(delta.get("tool_calls")):
            call = calls.setdefault(str(part.get("index")), {"id": part.get("id")})
            _extend(call, _object(part.get("function")), "name", "arguments")
    return [whole | {"tool_calls": list(calls.values())}]


def _blocks(events: list[Json]) -> list[Json]:
    blocks = _objects(events[0].get("content")) if events else []
    for event in events:
        if event.get("type") == "content_block_start":
            blocks.append(dict(_object(event.get("content_block"))))
        elif event.get("type") == "content_block_delta" and blocks:
            _extend(blocks[-1], _object(event.get("delta")), "text", "thinking", "partial_json")
    content = [b | {"input": b.get("partial_json") or b.get("input")} for b in blocks]
    return [{"role": "assistant", "content": content}]


def _output(events: list[Json]) -> list[Json]:
    done = [e.get("item") for e in events if e.get("type") == "response.output_item.done"]
    last = events[-1] if events else {}
    return _objects(done or _object(last.get("response", last)).get("output"))


def _extend(whole: Json, delta: Json, *names: str) -> None:
    for name in names:
        if isinstance(delta.get(name), str):
            whole[name] = _text(whole.get(name)) + delta[name]
