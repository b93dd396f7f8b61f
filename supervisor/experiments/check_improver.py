"""Check that the improver's model takes the requests that the improver will make."""

from improver.agent.clients import Overflow
from improver.agent.probe import calls_tools
from improver.base import Failed, ToolsUnsupported
from supervisor.errors import Outage
from supervisor.gateway.model import HELLO
from supervisor.journal.conversation import is_answer
from supervisor.loop.context import RunContext
from supervisor.loop.improver_session import endpoint_of
from supervisor.sandboxes.base import Clock
from supervisor.text import one_line

LONGER = "Raise improver.model.max_tokens, or lower its reasoning_effort"
NO_TOOLS = 'kind = "rewrite" needs none'


async def check_improver(ctx: RunContext) -> tuple[str, str]:
    """A level and a line. The built-in agent gets a tool call, and any other a plain one."""
    kind = ctx.config.improver.kind
    try:
        if ctx.improver_model is None:
            return "ok", kind
        return await (_tool_call(ctx) if kind == "agent" else _plain_call(ctx))
    except Outage as error:
        return "failed", str(error)


async def _tool_call(ctx: RunContext) -> tuple[str, str]:
    async with ctx.gateway.session(ctx.improver_model) as session:
        endpoint = endpoint_of(ctx, session)
        assert endpoint
        try:
            called = await session.guard(calls_tools(endpoint))
        except ToolsUnsupported as error:
            return "warning", f"agent will fall back to rewrite, as tools are refused: {error}"
        except Overflow:
            return "failed", "even a short request is over the model's context"
        except Failed as error:
            cut = any(each.reply.cut_off for each in session.exchanges)
            return "failed", f"{str(error).rstrip('.')}. {LONGER if cut else NO_TOOLS}"
    if called:
        return "ok", "agent; a tool call and its result went through"
    return "warning", f"the model did not call a tool when it was asked to; {NO_TOOLS}"


async def _plain_call(ctx: RunContext) -> tuple[str, str]:
    assert ctx.improver_model
    hello = {"messages": HELLO["messages"]}
    reply = (await ctx.improver_model.call("chat", hello, {}, Clock())).reply
    if reply.status != 200:
        return "failed", f"the request was refused: {one_line(reply.error() or reply.text)}"
    if reply.cut_off and not is_answer("chat", reply):
        return "failed", f"the reply was cut off before any answer. {LONGER}"
    return "ok", ctx.config.improver.kind
