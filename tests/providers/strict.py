"""A loopback server that enforces one provider's rules, and plays a model that follows orders."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import ThreadingHTTPServer

from tests.improver import server as plain
from tests.improver.server import Turn, call
from tests.providers.rules import SIGNED

THINKING_TOKENS = 100
PATHS = {
    "chat": r"/chat/completions$",
    "responses": r"/responses$",
    "messages": r"/v1/messages$|/invoke$|:(stream)?[rR]awPredict$",
}


@dataclass
class Request:
    server: "Strict"
    path: str
    query: str
    headers: dict
    body: dict

    @property
    def api(self):
        return next((api for api, end in PATHS.items() if re.search(end, self.path)), None)

    @property
    def thinks(self):
        return self.server.dialect.thinks(self.body)


@dataclass
class Dialect:
    """A provider's addresses and rules, and what it adds to a reply."""

    path: str  # a pattern
    rules: tuple
    thinks: callable = lambda body: False
    decorate: callable = lambda whole: None  # of a chat reply
    errors_in_list: bool = False


class Strict(ThreadingHTTPServer):
    def __init__(self, dialect):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.dialect = f"http://127.0.0.1:{self.server_port}", dialect
        self.requests, self.refusals, self.tokens_issued, self.context = [], [], 0, 32768
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(plain.Handler):
    def do_GET(self):
        loaded = [{"name": "qwen3:latest", "context_length": self.server.context}]
        self.send(200, "application/json", json.dumps({"models": loaded}))

    def do_POST(self):
        server, data = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path in ("/token", "/api/generate"):  # Google's sign-in, and Ollama's loading
            server.tokens_issued += 1
            token = {"access_token": "issued", "expires_in": 1}
            return self.send(200, "application/json", json.dumps(token))
        path, _, query = self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append(request := Request(server, path, query, headers, json.loads(data)))
        if not re.fullmatch(server.dialect.path, path):
            return self.refuse(404, f"No such path: {path}")
        if said := next(filter(None, (rule(request) for rule in server.dialect.rules)), None):
            return self.refuse(*(said if isinstance(said, tuple) else (400, said)))
        return self.reply(request)

    def refuse(self, status, message):
        self.server.refusals.append(message)
        error = {"error": {"message": message}}
        body = [error] if self.server.dialect.errors_in_list else error
        self.send(status, "application/json", json.dumps(body))

    def reply(self, request):
        body, api = request.body, request.api
        limit = next(value for name, value in body.items() if name.startswith("max_"))
        starved = request.thinks and limit < THINKING_TOKENS
        turn = Turn(cut=True) if starved else answer(body)
        whole = getattr(plain, api)(turn, len(self.server.requests), "model")
        if api == "chat":
            whole["choices"][0]["message"].pop("reasoning_content")
        if request.thinks:
            think(api, whole, self.server.dialect)
        if not body.get("stream"):
            return self.send(200, "application/json", json.dumps(whole))
        events = chat_stream(whole) if api == "chat" else getattr(plain, f"{api}_stream")(whole)
        return self.send(200, "text/event-stream", "".join(map(server_sent, events)))


def server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def think(api, whole, dialect):
    if api == "messages":
        whole["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": SIGNED})
    elif api == "responses":
        item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNED}
        whole["output"].insert(0, item)
    else:
        dialect.decorate(whole)


def chat_stream(whole):
    [choice] = whole["choices"]
    yield {"choices": [{"index": 0, "delta": choice["message"]}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {"choices": [], "usage": whole["usage"]}


def answer(body):
    """What a competent model would do with each request of `check-provider`."""
    said, tools = json.dumps(body.get("messages") or body["input"]), json.dumps(body.get("tools"))
    results = len(re.findall(r'"role": "tool"|"tool_result"|"function_call_output"', said))
    if "door_code" in tools:
        return Turn("4711") if results else call("door_code", door="blue")
    if "finish" in tools:
        return [
            call("read", path="prompt.md"),
            call("write", path="prompt.md", content="Repeat the word in capitals.\n"),
            call("finish", hypothesis="Capitals are expected."),
        ][min(results, 2)]
    if "hypothesis" in json.dumps(body):
        fields = {"diagnosis": "Small letters.", "hypothesis": "Capitals are expected."}
        return Turn(json.dumps(fields | {"new_text": "Write the word in capitals.\n"}))
    return Turn("maple")
