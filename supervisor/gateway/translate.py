"""Chat Completions to Anthropic Messages and back, so one harness works with every provider."""

import json
import time
from typing import Any

from supervisor.gateway.pins import anthropic_reasoning, as_table, note
from supervisor.gateway.reply import STREAM, Reply
from supervisor.gateway.usage import Usage, read_usage

Json = dict[str, Any]
ENDINGS = {
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("refusal", "schema_enforcement_failed"), "content_filter"),
    "tool_use": "tool_calls",
}
CHOICES = {"auto": "auto", "required": "any", "none": "none"}
LOST = ("seed", "logprobs", "top_logprobs", "grammar", "functions", "function_call")
THOUGHTS = ("thinking", "redacted_thinking")
THINKING = "thinking_blocks"  # the field of a chat message that carries them to the next turn
MALFORMED = (LookupError, TypeError, ValueError, AttributeError)


def malformed(error: Exception) -> Reply:
    """The refusal of a request that could not be translated."""
    return Reply.refusal(f"Not a valid Chat Completions request: {error!r}")


def lost_in_messages(chat: Json) -> list[str]:
    """A note of each field that the Messages API has no place for."""
    lost = [name for name in LOST if chat.get(name) is not None]
    if as_table(chat.get("response_format")).get("type") == "json_object":
        lost.append("response_format")
    return [note(name, chat[name], "left out") for name in lost]


def to_messages(chat: Json) -> Json:
    """Convert a Chat Completions request to an Anthropic Messages request."""
    request: Json = {
        k: chat[k] for k in ("model", "max_tokens", "temperature", "top_p") if k in chat
    }
    system: list[Json] = []
    turns: list[Json] = []
    for message in chat["messages"]:
        role = "assistant" if message["role"] == "assistant" else "user"
        if message["role"] in ("system", "developer"):
            system += _blocks(message.get("content"))
        elif turns and turns[-1]["role"] == role:
            turns[-1]["content"] += _content(message)
        elif content := _content(message):
            turns.append({"role": role, "content": content})
    request["messages"] = turns
    if system:
        request["system"] = system
    if any(turn["role"] == "assistant" for turn in turns) and chat.get("tools"):
        request["cache_control"] = {"type": "ephemeral"}  # a tool loop will repeat this prefix
    if stop := chat.get("stop"):
        # Anthropic refuses a stop sequence that is only white space.
        stops = [stop] if isinstance(stop, str) else stop
        request["stop_sequences"] = [text for text in stops if text.strip()]
    return request | _reasoning_and_format(chat) | _tools(chat)


def _content(message: Json) -> list[Json]:
    blocks = _blocks(message.get("content"))
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": blocks}]
    blocks = [*(message.get(THINKING) or []), *blocks]
    for call in message.get("tool_calls") or []:
        name, arguments = call["function"]["name"], call["function"].get("arguments") or "{}"
        blocks.append(
            {"type": "tool_use", "id": call["id"], "name": name, "input": json.loads(arguments)}
        )
    return blocks


def _blocks(content: Any) -> list[Json]:
    parts: list[Any] = (
        [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    )
    return [
        _image(part["image_url"]["url"]) if part["type"] == "image_url" else part
        for part in parts
        if part["type"] != "text" or part["text"]
    ]


def _image(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    kind, data = url.removeprefix("data:").split(";base64,", 1)
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _reasoning_and_format(chat: Json) -> Json:
    off = chat.keys() & {"thinking", "reasoning", "chat_template_kwargs"}  # pinned to mean no more
    given = (chat.get("response_format") or {}).get("json_schema")
    shape = {"type": "json_schema", "schema": given["schema"]} if given else None
    return anthropic_reasoning("none" if off else chat.get("reasoning_effort"), shape)


def _tools(chat: Json) -> Json:
    if not chat.get("tools"):
        return {}
    tools = [
        {
            "name": function["name"],
            "description": function.get("description", ""),
            "input_schema": function.get("parameters") or {"type": "object"},
            **({"strict": True} if function.get("strict") else {}),
        }
        for function in (tool["function"] for tool in chat["tools"])
    ]
    asked = chat.get("tool_choice") or "auto"
    choice: Json = (
        {"type": CHOICES[asked]}
        if isinstance(asked, str)
        else {"type": "tool", "name": asked["function"]["name"]}
    )
    if chat.get("parallel_tool_calls") is False and asked != "none":
        choice["disable_parallel_tool_use"] = True
    return {"tools": tools, "tool_choice": choice}


def to_chat(answer: Json, stream: bool) -> Reply:
    """Convert an Anthropic Messages response to a Chat Completions reply."""
    blocks = answer.get("content") or []
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    message: Json = {"role": "assistant", "content": text or None}
    if thoughts := [block for block in blocks if block["type"] in THOUGHTS]:
        message["reasoning_content"] = "".join(block.get("thinking", "") for block in thoughts)
        message[THINKING] = thoughts
    uses = [block for block in blocks if block["type"] == "tool_use"]
    if uses and answer.get("stop_reason") != "schema_enforcement_failed":  # which voids them
        message["tool_calls"] = [_call(index, use) for index, use in enumerate(uses)]
    ending = ENDINGS.get(answer.get("stop_reason") or "", "stop")
    return chat_reply(answer, message, ending, read_usage("messages", [answer]), stream)


def chat_reply(answer: Json, message: Json, ending: str, used: Usage | None, stream: bool) -> Reply:
    """A Chat Completions reply with one message, in place of another API's `answer`."""
    head = {"id": answer.get("id"), "model": answer.get("model"), "created": int(time.time())}
    usage = _usage(used or Usage())
    if not stream:
        choice = {"index": 0, "message": message, "finish_reason": ending}
        whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
        return Reply(200, json.dumps(whole))
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": ending}]},
        {"choices": [], "usage": usage},
    ]
    lines = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return Reply(200, "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]), STREAM)


def _call(index: int, use: Json) -> Json:
    function = {"name": use["name"], "arguments": json.dumps(use["input"])}
    return {"index": index, "id": use["id"], "type": "function", "function": function}


def _usage(usage: Usage) -> Json:
    details = {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens}
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens,
        "prompt_tokens_details": details,
        **({} if usage.dollars is None else {"cost": usage.dollars}),
    }


def as_messages_stream(answer: Json) -> Reply:
    """A whole Messages response, as the stream that would have carried it."""
    opening: Json = {**answer, "content": [], "stop_reason": None}
    events: list[Json] = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(answer.get("content") or []):
        start, deltas = _deltas(block)
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {name: answer.get(name) for name in ("stop_reason", "stop_sequence")}
    events.append({"type": "message_delta", "delta": ending, "usage": answer.get("usage")})
    events.append({"type": "message_stop"})
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Reply(200, text, STREAM)


def _deltas(block: Json) -> tuple[Json, list[Json]]:
    if block["type"] == "tool_use":
        given = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return {**block, "input": {}}, [given]
    names = [name for name in ("text", "thinking", "signature") if name in block]
    deltas = [{"type": f"{name}_delta", name: block[name]} for name in names]
    return block | dict.fromkeys(names, ""), deltas
