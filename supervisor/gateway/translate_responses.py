"""Chat Completions to Responses and back, for models that take tools only through Responses."""

from collections.abc import Iterator
from typing import Any

from supervisor.gateway.pins import note
from supervisor.gateway.reply import Reply
from supervisor.gateway.tokens import length_limit
from supervisor.gateway.translate import chat_reply
from supervisor.gateway.usage import read_usage

Json = dict[str, Any]
SAME = ("model", "temperature", "top_p", "parallel_tool_calls", "prompt_cache_key")
LOST = ("stop", "seed", "logprobs", "top_logprobs", "grammar", "functions", "function_call")
LEAST_OUTPUT = 16  # the API refuses less
REASONING = "reasoning_items"  # the field of a chat message that carries them to the next turn


def lost_in_responses(chat: Json) -> list[str]:
    """A note of each field that Responses has no place for."""
    return [note(name, chat[name], "left out") for name in LOST if chat.get(name) is not None]


def to_responses(chat: Json) -> Json:
    """Convert a Chat Completions request to a stateless Responses request."""
    request = {name: chat[name] for name in SAME if name in chat}
    request["input"] = [item for message in chat["messages"] for item in _items(message)]
    request["max_output_tokens"] = max(LEAST_OUTPUT, length_limit(chat))
    request |= {"store": False, "include": ["reasoning.encrypted_content"]}
    if effort := chat.get("reasoning_effort"):
        request["reasoning"] = {"effort": effort}
    if shape := chat.get("response_format"):
        request["text"] = {"format": {"type": shape["type"], **shape.get("json_schema", {})}}
    if tools := chat.get("tools"):  # Responses makes a tool strict unless it is told not to
        request["tools"] = [{"type": "function", "strict": False, **t["function"]} for t in tools]
    if choice := chat.get("tool_choice"):
        named = isinstance(choice, dict)
        request["tool_choice"] = {"type": "function", **choice["function"]} if named else choice
    return request


def _items(message: Json) -> Iterator[Json]:
    role, content = message["role"], message.get("content")
    if isinstance(content, list):
        content = [_part(part, role) for part in content]
    if role == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message["tool_call_id"],
            "output": content,
        }
        return
    yield from message.get(REASONING) or []
    if content:
        phase = {"phase": message["phase"]} if message.get("phase") else {}
        yield {"role": role, "content": content, **phase}
    for call in message.get("tool_calls") or []:
        function = {name: call["function"][name] for name in ("name", "arguments")}
        yield {"type": "function_call", "call_id": call["id"], **function}


def _part(part: Json, role: str) -> Json:
    if part["type"] == "image_url":
        image = part["image_url"]
        detail = image.get("detail", "auto")
        return {"type": "input_image", "image_url": image["url"], "detail": detail}
    if part["type"] == "file":
        return {"type": "input_file", **part["file"]}
    return {"type": "output_text" if role == "assistant" else "input_text", "text": part["text"]}


def from_responses(answer: Json, stream: bool) -> Reply:
    """Convert a Responses response to a Chat Completions reply."""
    items = answer.get("output") or []
    said, thought, calls = (
        [item for item in items if item.get("type") == kind]
        for kind in ("message", "reasoning", "function_call")
    )
    parts = [part for item in said for part in item.get("content") or []]
    cut = (answer.get("incomplete_details") or {}).get("reason")
    fields = {
        "refusal": "".join(part.get("refusal", "") for part in parts),
        "phase": said[-1].get("phase") if said else None,
        REASONING: None if cut else thought,  # reasoning that was cut off is refused if sent back
        "tool_calls": [_call(index, call) for index, call in enumerate(calls)],
    }
    text = "".join(part.get("text", "") for part in parts)
    message: Json = {"role": "assistant", "content": text or None}
    message |= {name: value for name, value in fields.items() if value}
    ending = "tool_calls" if calls else "stop"
    if cut:
        ending = "content_filter" if cut == "content_filter" else "length"
    return chat_reply(answer, message, ending, read_usage("responses", [answer]), stream)


def _call(index: int, item: Json) -> Json:
    function = {"name": item["name"], "arguments": item["arguments"]}
    return {"index": index, "id": item["call_id"], "type": "function", "function": function}
