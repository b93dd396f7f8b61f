"""What a provider would bill stays within the cap, however its replies go wrong."""

import asyncio
import json
import threading
import time
from contextlib import suppress
from http.server import ThreadingHTTPServer

import pytest

from supervisor.config.schema import ModelConfig
from supervisor.errors import LimitReached, Outage
from supervisor.gateway import keep_alive
from supervisor.gateway.budget import Budget, find_pricing
from supervisor.gateway.model import Model
from supervisor.gateway.providers import hosted_provider
from supervisor.gateway.reply import Reply
from supervisor.gateway.tokens import worst_case
from supervisor.gateway.usage import Usage, read_usage
from supervisor.redaction import Secrets
from supervisor.sandboxes.base import Clock
from tests.gateway.test_gateway import HELLO, openai_on, session_on
from tests.improver.server import Handler, Turn, refusal

CAP, LIMIT, PRICES = 0.2, 500, {"input": 10.0, "output": 50.0}
ASKED = {"messages": [{"role": "user", "content": "Some words to read. " * 200}], "stream": True}


def event(**fields):
    head = {"id": "chatcmpl-" + "0" * 29, "object": "chat.completion.chunk", "model": "small"}
    return f"data: {json.dumps(head | fields)}\n\n".encode()


class Billing(Handler):
    """It bills every request that arrives, at four characters a token."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fault = self.server.fault
        words = 200 if fault in ("no usage", "zeros") else LIMIT
        prompt = len(body["messages"][0]["content"]) // 4
        self.server.bills.append((prompt * PRICES["input"] + words * PRICES["output"]) / 1e6)
        if fault == "slow":
            return time.sleep(0.5)
        if fault == "proxy":
            return self.send(504, "text/html", "Gateway Timeout")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        if fault == "dropped":
            self.send_header("Content-Length", "9999999")
        self.end_headers()
        with suppress(OSError):
            self.stream(fault)
        return None

    def stream(self, fault):
        while fault == "keep-alives":
            self.wfile.write(b': still here\n\nevent: ping\ndata: {"type": "ping"}\n\n')
            time.sleep(0.02)
        self.wfile.write(event(choices=[{"delta": {"content": "abc "}}]) * 200)
        if fault in ("no usage", "zeros"):
            usage = (
                {"usage": {"prompt_tokens": 0, "completion_tokens": 0}} if fault == "zeros" else {}
            )
            self.wfile.write(event(choices=[{"delta": {}, "finish_reason": "stop"}], **usage))


@pytest.fixture
def billing():
    with ThreadingHTTPServer(("127.0.0.1", 0), Billing) as server:
        server.bills = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def metered(port, spent, warnings, **more):
    settings = {"max_tokens": LIMIT, "prices": PRICES, "retries": 0} | more
    config = ModelConfig(
        provider="openai", name="m", base_url=f"http://127.0.0.1:{port}", **settings
    )
    budget = Budget(CAP, lambda: sum(each.dollars for each in spent), "limits.dollars")
    provider, pricing = hosted_provider(config, "model"), find_pricing(config)
    model = Model(config, provider, pricing, [budget], spent.append, Secrets())
    model.meter.warn = warnings.add
    return model


@pytest.mark.parametrize(
    "fault", ["slow", "cut", "dropped", "proxy", "keep-alives", "no usage", "zeros"]
)
def test_the_bill_stays_within_the_cap(billing, fault):
    billing.fault, spent, warnings = fault, [], set()
    waits = fault in ("slow", "keep-alives")

    async def worker(model):
        with suppress(LimitReached):
            for _ in range(50):
                with suppress(Outage):  # as a user who keeps resuming the run
                    await model.call("chat", ASKED, {}, Clock())

    async def main():
        timeout = {"request_timeout_seconds": 0.3} if waits else {}
        model = metered(billing.server_port, spent, warnings, **timeout)
        await asyncio.gather(*(worker(model) for _ in range(4)))
        await model.provider.close()

    asyncio.run(main())
    counted, billed = sum(each.dollars for each in spent), sum(billing.bills)
    assert 0 < billed <= counted <= CAP
    assert waits or counted < 1.5 * billed
    assert len(warnings) == 1


def test_a_call_that_never_left_is_free_and_an_abandoned_one_is_not(billing):
    billing.fault, spent = "keep-alives", []

    async def main():
        port = billing.server_port
        model = metered(port, spent, set())
        call = asyncio.create_task(model.call("chat", ASKED, {}, Clock()))
        while not billing.bills:
            await asyncio.sleep(0.01)
        call.cancel()
        await asyncio.gather(call, model.provider.close(), return_exceptions=True)
        assert spent[0].dollars >= billing.bills[0]
        billing.shutdown()
        billing.server_close()
        with pytest.raises(Outage, match="no answer"):
            await metered(port, spent, set()).call("chat", ASKED, {}, Clock())

    asyncio.run(main())
    assert len(spent) == 1


@pytest.mark.parametrize(
    ("more", "output", "dollars"),
    [
        ({"cost": 0, "cost_details": {"upstream_inference_cost": 2}}, 5, 2),
        ({"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 5, 3),
        ({"cost": 2, "is_byok": False, "cost_details": {"upstream_inference_cost": 2}}, 5, 2),
        ({"cost": 0, "opencode": {"list_cost": 4}}, 5, 4),
        ({"total_tokens": 115}, 105, None),
    ],
)
def test_costs_and_thinking_are_found_where_each_provider_puts_them(more, output, dollars):
    usage = read_usage("chat", [{"usage": {"prompt_tokens": 10, "completion_tokens": 5} | more}])
    assert usage == Usage(1, 10, output_tokens=output, dollars=dollars)


def test_an_errors_cause_is_found_where_each_provider_puts_it():
    routed = {"error": {"message": "Provider returned error", "metadata": {"raw": "Too hot"}}}
    assert Reply(400, json.dumps(routed)).error() == "Provider returned error: Too hot"
    assert Reply(400, json.dumps([{"error": {"message": "No such"}}])).error() == "No such"


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 400_000}},
        {"type": "image", "source": {"type": "base64", "data": "iVBOR" + "A" * 400_000}},
    ],
)
def test_an_image_is_reserved_as_an_image(part):
    assert 5000 < worst_case({"messages": [{"content": [part]}]}).input_tokens < 5100


def test_a_slow_stream_opens_at_once_and_a_late_refusal_is_still_an_error(server, monkeypatch):
    monkeypatch.setattr(keep_alive, "SECONDS", 0.02)
    opened = threading.Event()
    server.screen = lambda body: opened.wait(60) and None
    server.script = [Turn("Late."), refusal("The prompt is too long")]

    async def talk():
        async with session_on(server, "anthropic") as session, openai_on(session) as client:
            stream = await client.chat.completions.create(model="x", messages=HELLO, stream=True)
            opened.set()
            assert (await anext(stream)).choices[0].delta.content == "Late."
            opened.clear()
            stream = await client.chat.completions.create(model="x", messages=HELLO, stream=True)
            opened.set()
            with pytest.raises(Exception, match="The prompt is too long"):
                await anext(stream)

    asyncio.run(talk())
