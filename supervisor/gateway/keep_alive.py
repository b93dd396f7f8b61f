"""Hold a streaming client's connection open while its reply is buffered or retried."""

import asyncio
import json
from collections.abc import Awaitable
from contextlib import suppress

from aiohttp import web

from supervisor.gateway.reply import STREAM, Reply

SECONDS = 20.0  # until the headers go, and between pings. A sooner refusal keeps its HTTP status
PINGS = {"messages": 'event: ping\ndata: {"type": "ping"}\n\n'}
COMMENT = ": keep-alive\n\n"


async def respond(
    request: web.BaseRequest, work: Awaitable[Reply], streaming: asyncio.Event
) -> web.StreamResponse:
    """Send the reply that `work` gives. It sets `streaming` if the client asked for a stream."""
    task, stream = asyncio.ensure_future(work), None
    ping = PINGS.get(request.path.rpartition("/")[2], COMMENT).encode()
    try:
        while not (await asyncio.wait([task], timeout=SECONDS))[0]:
            if streaming.is_set():
                if stream is None:
                    stream = web.StreamResponse(headers={"Content-Type": STREAM})
                await _write(request, stream, ping)
    finally:
        task.cancel()
    reply = task.result()
    if stream is None:
        body = reply.text.encode(errors="replace")
        return web.Response(status=reply.status, body=body, content_type=reply.content_type)
    await _write(request, stream, _as_events(reply).encode(errors="replace"))
    return stream


async def _write(request: web.BaseRequest, stream: web.StreamResponse, data: bytes) -> None:
    with suppress(ConnectionError):  # the call goes on, since it is billed
        await stream.prepare(request)
        await stream.write(data)


def _as_events(reply: Reply) -> str:
    """The status has gone out already, so a refusal becomes an error event."""
    if reply.streamed:
        return reply.text
    said = reply.error() or f"Expected a stream, and got HTTP {reply.status}: {reply.text:.300}"
    event = {"type": "error", "error": {"type": "invalid_request_error", "message": said}}
    return f"event: error\ndata: {json.dumps(event | {'message': said})}\n\n"
