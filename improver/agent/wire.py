"""The transcript in each API's format, and each API's replies, however malformed, as a Reply."""

import json
import re
from collections.abc import Sequence
from typing import Any

from improver.agent.tools import arguments
from improver.agent.transcript import Call, Entry, Reply, Said, Step

Json = dict[str, Any]
CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
NOTHING = "(nothing)"  # both APIs refuse an empty turn
CUT_OFF = "the reply was cut off"
REFUSED = "the model declined to answer"
FLAWS = {
    **dict.fromkeys(("length", "max_tokens", "model_context_window_exceeded"), CUT_OFF),
    **dict.fromkeys(("refusal", "content_filter"), REFUSED),
    "schema_enforcement_failed": "the reply did not match its schema",
}
# Any other field goes back as it came: servers refuse a tool result without their reasoning.
MESSAGE_FIELDS = ("role", "content", "tool_calls")
CALL_FIELDS = ("id", "type", "function", "index")
TOOL_CALL = re.compile(r"<tool_call>\s*(?=\{)")
TOOL_RESPONSE = "<tool_response>\n{}\n</tool_response>"
AS_TEXT = "as_text"  # in Reply.kept: a reply whose tool calls were written in its text


def to_anthropic(window: Sequence[Entry]) -> list[Json]:
    """Convert transcript entries to Anthropic messages, with prompt-cache marks."""
    turns: list[Json] = []
    for entry in window:
        for role, blocks in _anthropic_turns(entry):
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            elif blocks:
                turns.append({"role": role, "content": blocks})
    # The last mark writes the cache. The one before reads it, however many blocks lie between.
    for turn in [turn for turn in turns if turn["role"] == "user"][-2:]:
        turn["content"][-1] |= CACHE_MARK
    return turns


def _anthropic_turns(entry: Entry) -> list[tuple[str, list[Json]]]:
    if isinstance(entry, Said):
        return [("user", [{"type": "text", "text": entry.text}])]
    reply = entry.reply
    blocks: list[Json] = list(reply.kept.get("anthropic", []))
    if not blocks and (reply.text or not reply.calls):
        blocks.append({"type": "text", "text": reply.text or NOTHING})
    if not any(block.get("type") == "tool_use" for block in blocks):
        blocks += [{"type": "tool_use"}] * len(reply.calls)
    places = [at for at, block in enumerate(blocks) if block.get("type") == "tool_use"]
    results: list[Json] = []
    for at, call, result in zip(places, reply.calls, entry.results, strict=True):
        blocks[at] = blocks[at] | {"id": call.id, "name": call.name, "input": arguments(call) or {}}
        content = {"content": result.text or NOTHING, "is_error": result.failed}
        results.append({"type": "tool_result", "tool_use_id": call.id, **content})
    return [("assistant", blocks), ("user", results)]


def from_anthropic(answer: Json) -> Reply:
    """Parse a Messages API response into a `Reply`."""
    blocks = _tables(answer.get("content"))
    calls = [
        _call(block.get("id"), block.get("name"), block.get("input"))
        for block in blocks
        if block.get("type") == "tool_use"
    ]
    # Signed reasoning must go back in its place among the text and the calls.
    whole = [
        _other_fields(block, ("id", "name", "input")) if block.get("type") == "tool_use" else block
        for block in blocks
        if block.get("type") and (block["type"] != "text" or _text([block]).strip())
    ]
    plain = all(b["type"] in ("text", "tool_use") and b.keys() <= {"type", "text"} for b in whole)
    kept = {} if plain else {"anthropic": whole}
    return _reply(_text(blocks), calls, kept, answer.get("stop_reason"))


def to_openai(window: Sequence[Entry]) -> list[Json]:
    """Convert transcript entries to Chat Completions messages."""
    messages: list[Json] = []
    for entry in window:
        if isinstance(entry, Step):
            messages += _openai_step(entry)
        elif messages and messages[-1]["role"] == "user":  # some chat templates demand turns
            messages[-1]["content"] += f"\n\n{entry.text}"
        else:
            messages.append({"role": "user", "content": entry.text})
    return messages


def _openai_step(step: Step) -> list[Json]:
    reply = step.reply
    if written := reply.kept.get(AS_TEXT):  # such a server's template may drop `tool_calls`
        told = "\n".join(TOOL_RESPONSE.format(result.text or NOTHING) for result in step.results)
        return [{"role": "assistant", "content": written}, {"role": "user", "content": told}]
    message = {"role": "assistant", "content": reply.text or (None if reply.calls else NOTHING)}
    message |= reply.kept.get("openai", {})
    calls, results = [], []
    extras = reply.kept.get("openai_calls") or [{}] * len(reply.calls)
    for call, extra, result in zip(reply.calls, extras, step.results, strict=True):
        # Servers parse the history too, and would refuse broken arguments for ever after.
        function = {"name": call.name, "arguments": call.arguments if arguments(call) else "{}"}
        calls.append({"id": call.id, "type": "function", "function": function, **extra})
        results.append({"role": "tool", "tool_call_id": call.id, "content": result.text or NOTHING})
    return [{**message, "tool_calls": calls} if calls else message, *results]


def from_openai(answer: Json) -> Reply:
    """Parse a Chat Completions response into a `Reply`."""
    choice = next(iter(_tables(answer.get("choices"))), {})
    message = _table(choice.get("message"))
    calls = []
    for call in _tables(message.get("tool_calls")):
        function = _table(call.get("function"))
        calls.append(_call(call.get("id"), function.get("name"), function.get("arguments")))
    extras = [_other_fields(call, CALL_FIELDS) for call in _tables(message.get("tool_calls"))]
    kept = {
        "openai": _other_fields(message, MESSAGE_FIELDS),
        "openai_calls": any(extras) and extras,
    }
    content = message.get("content")
    text = content if isinstance(content, str) else _text(_tables(content))
    ending = "refusal" if message.get("refusal") else choice.get("finish_reason")
    return _reply(text, calls, {name: value for name, value in kept.items() if value}, ending)


def _other_fields(value: Json, known: Sequence[str]) -> Json:
    """An empty string is kept, since DeepSeek insists on its field."""
    return {k: v for k, v in value.items() if k not in known and v not in (None, [])}


def with_written_calls(reply: Reply) -> Reply:
    """Parse tool calls that are written in a reply's text.

    A server with no parser for its model's tool calls returns them as <tool_call> text.
    """
    if reply.calls or not (first := TOOL_CALL.search(reply.text)):
        return reply
    decoder, calls, end = json.JSONDecoder(strict=False), [], 0  # strings may hold line breaks
    while tag := TOOL_CALL.search(reply.text, end):
        try:
            call, end = decoder.raw_decode(reply.text, tag.end())
        except (ValueError, RecursionError):
            return Reply(flaw='a <tool_call> was not JSON like {"name": "...", "arguments": {...}}')
        calls.append(_call(None, call.get("name"), call.get("arguments")))
    # After its last call a weak model invents the result, and would believe it if it came back.
    kept = {AS_TEXT: f"{reply.text[:end]}\n</tool_call>"}
    return Reply(text=reply.text[: first.start()].strip(), calls=calls, kept=kept)


def _reply(text: str, calls: list[Call], kept: Json, ending: object) -> Reply:
    text = re.sub(r"\A\s*<think>.*?</think>", "", text, flags=re.DOTALL).strip()
    flaw = CUT_OFF if text.startswith("<think>") else FLAWS.get(str(ending), "")
    # A call that was cut off may look whole and hold half a file. Weak models echo our filler.
    if flaw or (text in ("", NOTHING) and not calls):
        return Reply(flaw=flaw or "the reply was empty")
    return Reply(text=text, calls=calls, kept=kept)


def _call(id: object, name: object, given: object) -> Call:
    written = given if isinstance(given, str) else json.dumps({} if given is None else given)
    usable = re.sub(r"[^A-Za-z0-9_-]", "_", str(name or "unnamed"))[:64]
    return Call(id=str(id or ""), name=usable, arguments=written)


def _text(blocks: list[Json]) -> str:
    return "".join(str(block.get("text") or "") for block in blocks if block.get("type") == "text")


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _tables(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
