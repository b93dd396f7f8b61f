"""A raw trace as plain text that grep and a reader can both follow."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from supervisor.gateway.reply import Reply
from supervisor.gateway.tokens import IMAGE
from supervisor.journal.packing import load_trace
from supervisor.journal.records import Trial
from supervisor.tasks.task import as_text
from supervisor.text import one_line, plural, size

Json = dict[str, Any]
SERVICE_BODY = 1000
WITHHELD = "withheld.json"


def read_trace(traces: Path, trial: Trial) -> Json:
    """Read a trial's trace.

    Empty when the file is gone: scores live in the journal, so nothing else depends on it.
    """
    try:
        return load_trace((traces / trial.trace).read_bytes())
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def withheld_traces(state: Path) -> set[str]:
    """The traces that a restored record lacks, because `save` left them out."""
    path = state / WITHHELD
    names = json.loads(path.read_bytes()) if path.exists() else []
    return {name for name in names if not (state / "traces" / name).exists()}


def trace_text(trial: Trial, trace: Json) -> str:
    """Format a trace as plain text: the task, each model call, the answer and the feedback."""
    task = trace.get("task", {})
    parts = [
        f"task: {trial.task}\nscore: {trial.score:g}\nstatus: {trial.status}\n"
        f"exit code: {trace.get('exit_code')}\ntokens: {trial.usage.tokens}\n"
        f"seconds: {trial.seconds:.2f}, of which the model took {trial.usage.seconds:.2f}",
        *(f"=== {name}\n{as_text(value)}" for name, value in task.items() if name != "id"),
        *(f"=== {name}\n{as_text(trace[name])}" for name in ("stream", "memory") if name in trace),
        *_calls(trace.get("exchanges", [])),
        *map(service_text, trace.get("services", [])),
        *(f"=== {m['role']} said\n{m['content']}" for m in trace.get("conversation", [])[1:]),
    ]
    for name in ("answer", "feedback", "stderr"):
        if trace.get(name):
            parts.append(f"=== {name}\n{trace[name].rstrip()}")
    return without_images("\n\n".join(parts) + "\n")


def without_images(text: str) -> str:
    """Replace each image's base64 with a short note."""
    return IMAGE.sub(lambda found: f"[an image of {size(len(found[0]) * 3 // 4)}]", text)


def service_text(call: Json) -> str:
    """One call to a service, shortened."""
    if "method" not in call:
        return f"=== calls to {call['service']}, not recorded: {call['unrecorded']}"
    head = f"=== {call['method']} {call['service']}{call['path']}: {call.get('status', 'no reply')}"
    bodies = (one_line(call.get(name, ""), SERVICE_BODY) for name in ("body", "reply"))
    return "\n".join([one_line(head, 400), *filter(None, bodies)])


def _calls(exchanges: list[Json]) -> Iterator[str]:
    before: list[str] = []
    for number, exchange in enumerate(exchanges, 1):
        usage = exchange["usage"]
        name = f"call {number}" + (f", to {exchange['model']}" if "model" in exchange else "")
        yield f"=== {name}: {usage['input_tokens']} tokens in, {usage['output_tokens']} out"
        yield from (f"not granted: {note}" for note in exchange["denied"])
        turns = list(_turns(exchange["request"]))
        repeated = len(before) if turns[: len(before)] == before else 0
        if repeated:  # or a long conversation would be printed once for each of its turns
            yield f"(call {number - 1}'s {repeated} messages, then)"
        yield from turns[repeated:]
        yield f"--- reply\n{_reply(Reply(**exchange['reply']))}"
        before = turns


def _turns(request: Json) -> Iterator[str]:
    for name in ("tools", "response_format", "grammar", "system", "instructions"):
        if request.get(name):
            yield f"--- {name}\n{_words(request[name])}"
    messages = request.get("messages") or request.get("input") or []
    for message in messages if isinstance(messages, list) else [messages]:
        role = message.get("role", "item") if isinstance(message, dict) else "user"
        yield f"--- {role}\n{_words(message)}"


def _words(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_words, value))
    if isinstance(value, dict) and isinstance(value.get("text"), str):
        return str(value["text"])
    if isinstance(value, dict):
        fields = ("reasoning_content", "content", "tool_calls")
        if said := [value[name] for name in fields if value.get(name)]:
            return _words(said)
    return as_text(value)


def _reply(reply: Reply) -> str:
    if reply.status != 200:
        return f"HTTP {reply.status}: {reply.error() or reply.text}"
    if reply.streamed:
        return "".join(_delta(event) for event in reply.events)
    body = reply.events[0]
    if isinstance(body.get("data"), list):
        return f"({plural(len(body['data']), 'embedding')})"
    if choices := body.get("choices"):
        cut = (
            "\n(cut off by the token limit)" if choices[0].get("finish_reason") == "length" else ""
        )
        return _words(choices[0].get("message")) + cut
    return _words(body.get("content") or body.get("output"))


def _delta(value: Any) -> str:
    """The text in one streamed event, in any of the three APIs."""
    if isinstance(value, list):
        return "".join(map(_delta, value))
    if not isinstance(value, dict):
        return value if isinstance(value, str) else ""
    fields = ("choices", "delta", "content_block", "tool_calls", "function", "name", "arguments")
    texts = ("reasoning_content", "content", "text", "thinking", "partial_json")
    whole = str(value.get("type", "")).endswith(".done")  # it repeats the deltas before it
    return "" if whole else "".join(_delta(value.get(name)) for name in (*fields, *texts))
