"""Find the model calls in a trace that gave the strategy nothing to work with."""

from typing import Any

from supervisor.gateway.pins import LENGTHS
from supervisor.gateway.reply import Reply
from supervisor.journal.conversation import is_answer
from supervisor.text import one_line

Json = dict[str, Any]
LONGER = (
    "A model's thinking comes out of that limit: ask for more tokens, or set "
    'reasoning_effort = "none" for the model.'
)


def cut_off_at(trace: Json, unanswered: bool = True) -> str | None:
    """The token limit that cut a reply off: by default, only one cut before any answer."""
    for exchange in trace.get("exchanges", []):
        reply, request = Reply(**exchange["reply"]), exchange["request"]
        if reply.cut_off and not (unanswered and is_answer(exchange["api"], reply)):
            lowered = any(note.startswith(LENGTHS) for note in exchange["denied"])
            asked = (f"{name}={request[name]}" for name in LENGTHS if request.get(name))
            return "model.max_tokens" if lowered else next(asked, "model.max_tokens")
    return None


def cut_off_message(trace: Json) -> str | None:
    """A sentence for a reply that was cut off before any answer, with the fix."""
    limit = cut_off_at(trace)
    return (
        f"The model's reply was cut off at {limit}, before any answer. {LONGER}" if limit else None
    )


def why_unanswered(trace: Json) -> str | None:
    """If the trial called a model, and every reply was refused or cut off empty, say which."""
    calls = [each for each in trace.get("exchanges", []) if each["api"] != "embeddings"]
    replies = [(each["api"], Reply(**each["reply"])) for each in calls]
    if not replies or any(
        reply.status == 200 and (not reply.cut_off or is_answer(api, reply))
        for api, reply in replies
    ):
        return None
    last = replies[-1][1]
    refusal = one_line(last.error() or last.text, 300).rstrip(".")
    return cut_off_message(trace) or f"Its model calls were refused: {refusal}."
