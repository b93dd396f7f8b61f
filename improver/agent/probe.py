"""Try a model's tool calls in two turns, through the client that the agent itself uses."""

from contextlib import aclosing

from improver.agent.clients import Refused, connect
from improver.agent.transcript import Entry, Result, Said, Step
from improver.agent.wire import CUT_OFF
from improver.base import Endpoint, Failed

SYSTEM = "You look things up with tools, and answer in a few words."
QUESTION = "Call the tool door_code for the door named blue. Then tell me its code."
TOOL = {
    "name": "door_code",
    "description": "Look up a door's code.",
    "parameters": {
        "type": "object",
        "properties": {"door": {"type": "string"}},
        "required": ["door"],
    },
}


async def calls_tools(model: Endpoint) -> bool:
    """Whether the model called the tool. Raises Failed if a turn was refused or cut off."""
    window: list[Entry] = [Said(kind="opening", text=QUESTION)]
    async with aclosing(connect(model, SYSTEM, [TOOL])) as client:
        for turn in ("first", "second"):
            try:
                reply = await client.ask(window, model.max_tokens)
            except Refused as error:
                raise Failed(f"in the {turn} turn of a tool call, {error}") from None
            if reply.flaw == CUT_OFF:
                raise Failed(f"{CUT_OFF} at max_tokens={model.max_tokens}")
            if not reply.calls:
                break
            for number, call in enumerate(reply.calls):
                call.id = call.id or f"own_{number}"
            window.append(Step(reply=reply, results=[Result(text="4711")] * len(reply.calls)))
    return len(window) > 1
