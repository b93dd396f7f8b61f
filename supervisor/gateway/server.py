"""The HTTP side of the gateway, and the session that each trial gets on it."""

import asyncio
import json
import secrets
import socket
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, TypeVar

from aiohttp import web

from supervisor.errors import Outage, SupervisorError
from supervisor.gateway.keep_alive import respond
from supervisor.gateway.model import Exchange, ModelLike
from supervisor.gateway.reply import Reply
from supervisor.gateway.routing import Route, route
from supervisor.gateway.tokens import likely_prompt_tokens
from supervisor.gateway.usage import Api, Usage
from supervisor.sandboxes.base import Clock, Forward

T = TypeVar("T")
Tools = Callable[[str, Mapping[str, str], bytes], Awaitable[Reply]]  # MCP: method, headers, body
WARM = "/harness"  # where a warm harness asks for its next trial
MAX_REQUEST = 32 << 20
MAX_RECORDED = 256 << 20  # of one session's requests
# These name the dialect that the body is written in, or the conversation that it is part of.
PASSED_HEADERS = (
    "anthropic-beta",
    "anthropic-version",
    "x-openai-internal-codex-responses-lite",
    "x-opencode-session",
)
COUNTERS = ("/messages/count_tokens", "/responses/input_tokens")
ROUTES: dict[str, Api] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/messages": "messages",
    "/embeddings": "embeddings",
}
Endpoint = Callable[[dict[str, Any]], Awaitable[object]]  # takes and returns JSON


class Session:
    """One job's access to the gateway, under its own token. It records every exchange."""

    def __init__(
        self, gateway: "Gateway", model: ModelLike | None, tools: Tools | None = None
    ) -> None:
        self._gateway, self.model, self.tools = gateway, model, tools
        self.token = f"sv-{secrets.token_hex(16)}"
        self.port = gateway.port
        self.clock = Clock()
        self.exchanges: list[Exchange] = []
        self.calls: set[asyncio.Task[Exchange]] = set()
        self.named_models: Mapping[str, ModelLike] = {}
        self.unknown_models: set[str] = set()  # asked for, and not configured
        self.endpoints: dict[str, Endpoint] = {}  # besides the models', by path
        self.forwards: Sequence[Forward] = ()  # to the services that it may reach
        self.service_calls: list[dict[str, Any]] = []
        self.current: Session | None = None  # a warm harness's calls belong to its current trial
        self._asked, self._bytes = Counter[str](), 0
        self._halt: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def usage(self) -> Usage:
        return sum((exchange.usage for exchange in self.exchanges), Usage())

    def variables(self) -> dict[str, str]:
        model = (self.current or self).model
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": self.token,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": self.token,
            "SUPERVISOR_MODEL": model.config.name if model else "",
            **({"SUPERVISOR_MEMORY_URL": f"{self.url}/mcp"} if self.tools else {}),
            **{f"SUPERVISOR_{path[1:].upper()}_URL": self.url + path for path in self.endpoints},
        }

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        server = await self._gateway.serve(listener)
        try:
            yield
        finally:
            server.close()

    async def guard(self, work: Awaitable[T]) -> T:
        """Await `work`, unless an outage or a limit comes first: then it must not be judged."""
        task = asyncio.ensure_future(work)
        try:
            either: list[asyncio.Future[Any]] = [task, self._halt]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if self.calls and not self._halt.done():  # a call that was left behind is still billed
                await asyncio.wait(self.calls)
            if self._halt.done():
                raise self._halt.result()
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def answer(
        self, api: Api, body: dict[str, Any], size: int, headers: Mapping[str, str]
    ) -> Reply:
        name = body.get("model")
        chosen = route(api, name, self.model, self.named_models)
        if not chosen.known and name:
            self.unknown_models.add(f"{name!s:.80}")
        if chosen.model is None:
            table = f"[models.{json.dumps(name):.80}]" if name else "the model's table"
            return Reply.refusal(f"No model is configured: supervisor.toml lacks {table}.")
        self._asked[chosen.key] += 1
        self._bytes += size
        if self._asked[chosen.key] > chosen.model.config.max_calls or self._bytes > MAX_RECORDED:
            return Reply.refusal(f"Over max_calls ({chosen.model.config.max_calls}) or 256 MiB.")
        call = asyncio.create_task(self._call(chosen, api, body, headers))
        self.calls.add(call)
        call.add_done_callback(self.calls.discard)
        return (await asyncio.shield(call)).reply

    async def _call(
        self, chosen: Route, api: Api, body: dict[str, Any], headers: Mapping[str, str]
    ) -> Exchange:
        assert chosen.model
        name = chosen.model.config.name if chosen.key else ""
        sent = body | {"model": name} if name else body
        try:
            exchange = await chosen.model.call(api, sent, headers, self.clock)
        except Exception as error:
            return Exchange(api, body, self.stop(error))
        self.exchanges.append(exchange := replace(exchange, request=body, model=name))
        return exchange

    async def use_endpoint(self, path: str, body: dict[str, Any]) -> Reply:
        try:
            answer = await self.endpoints[path](body)
        except Exception as error:
            return self.stop(error)
        return answer if isinstance(answer, Reply) else Reply(200, json.dumps(answer))

    async def use_tools(self, method: str, headers: Mapping[str, str], data: bytes) -> Reply:
        if self.tools is None:
            return Reply.refusal("There is no memory: supervisor.toml lacks [memory].", 404)
        try:
            return await self.tools(method, headers, data)
        except Exception as error:
            return self.stop(error)

    def stop(self, error: Exception) -> Reply:
        """Halt the session with this error, so that a gateway bug is never scored."""
        known = isinstance(error, SupervisorError)
        if not self._halt.done():
            self._halt.set_result(error if known else Outage(f"The gateway failed: {error!r}."))
        return Reply.refusal("The run is stopping.", 403)


class Gateway:
    """The local HTTP server that routes each request to a session by its token."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._http = web.Server(self._handle, access_log=None)
        self.port = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Gateway"]:
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = listener.getsockname()[1]
        server = await self.serve(listener)
        try:
            yield self
        finally:
            server.close()
            self._http.pre_shutdown()
            await self._http.shutdown(0.1)

    async def serve(self, listener: socket.socket) -> asyncio.Server:
        return await asyncio.get_running_loop().create_server(self._http, sock=listener)

    @asynccontextmanager
    async def session(
        self, model: ModelLike | None, tools: Tools | None = None
    ) -> AsyncIterator[Session]:
        session = Session(self, model, tools)
        self._sessions[session.token] = session
        try:
            yield session
        finally:
            del self._sessions[session.token]
            for call in session.calls:
                call.cancel()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        request = request.clone(client_max_size=MAX_REQUEST)
        streaming = asyncio.Event()
        return await respond(request, self._reply(request, streaming), streaming)

    async def _reply(self, request: web.BaseRequest, streaming: asyncio.Event) -> Reply:
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        key = request.headers.get("x-api-key", "")
        session = self._sessions.get(bearer) or self._sessions.get(key)
        if session is None:
            return Reply.refusal("Send OPENAI_API_KEY or ANTHROPIC_API_KEY as the key.", 401)
        path = request.path.removeprefix("/v1").rstrip("/")
        if session.current and path != WARM:
            session = session.current
        if path == "/models" or path.startswith("/models/"):
            return _models(session, path.removeprefix("/models").removeprefix("/"))
        served = path in ROUTES or path in COUNTERS or path in session.endpoints
        if path != "/mcp" and (not served or request.method != "POST"):
            return Reply.refusal(f"The gateway serves POST /v1{', /v1'.join(ROUTES)}.", 404)
        try:
            data = await request.read()
            if path == "/mcp":
                return await session.use_tools(request.method, request.headers, data)
            body = json.loads(data)
        except web.HTTPRequestEntityTooLarge:
            return Reply.refusal(f"The request is over {MAX_REQUEST >> 20} MiB.", 413)
        except (ValueError, RecursionError, ConnectionError):
            body = None
        if not isinstance(body, dict):
            return Reply.refusal("The request must be a JSON object.")
        if path in session.endpoints:
            return await session.use_endpoint(path, body)
        if path in COUNTERS:  # an estimate, so that it is free and a replay gets the same
            return Reply(200, json.dumps({"input_tokens": likely_prompt_tokens(body)}))
        if body.get("stream"):
            streaming.set()
        sent = {name: request.headers.get(name, "") for name in PASSED_HEADERS}
        headers = {name: value for name, value in sent.items() if value and value.isascii()}
        return await session.answer(ROUTES[path], body, len(data), headers)


def _models(session: Session, name: str) -> Reply:
    """The configured models, or the one with this name. Any name is served, by the main model."""
    every = filter(None, [session.model, *session.named_models.values()])
    names = [name] if name else [model.config.name for model in every]
    models = [{"id": each, "object": "model", "type": "model"} for each in names]
    return Reply(200, json.dumps(models[0] if name else {"object": "list", "data": models}))
