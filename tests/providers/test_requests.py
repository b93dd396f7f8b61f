"""Single requests from real SDKs, through the gateway, to servers that enforce the rules."""

import asyncio
from contextlib import asynccontextmanager

import anthropic
import openai
import pytest
from pydantic import ValidationError

from improver.agent import wire
from supervisor.config.schema import ModelConfig
from supervisor.errors import BadInput, Outage
from supervisor.gateway import translate
from supervisor.gateway.model import Model
from supervisor.gateway.providers import hosted_provider
from supervisor.gateway.server import Gateway
from supervisor.journal.conversation import answered
from supervisor.redaction import Secrets
from supervisor.sandboxes.base import Clock

HELLO = [{"role": "user", "content": "Hi"}]
TOOL = {"type": "function", "function": {"name": "door_code", "parameters": {"type": "object"}}}


@asynccontextmanager
async def model_of(table):
    config = ModelConfig(**table)
    model = Model(config, hosted_provider(config, "model"), None, [], lambda _: None, Secrets())
    try:
        yield model
    finally:
        await model.provider.close()


def ask(table, *requests):
    async def main():
        async with model_of(table) as model:
            return [
                await model.call("chat", {"messages": HELLO} | r, {}, Clock()) for r in requests
            ]

    return asyncio.run(main())


@pytest.mark.parametrize("name", ["openai", "anthropic", "deepseek", "vllm", "ollama", "vertex"])
def test_no_effort_turns_thinking_off_so_twenty_tokens_are_enough(strict, name):
    _, table = strict(name)
    thinking, off = ask(table, {"max_tokens": 20}, {"max_tokens": 20, "reasoning_effort": "none"})
    assert thinking.reply.cut_off and not answered("chat", thinking.reply).text
    assert (answered("chat", off.reply).text, off.denied) == ("maple", [])


@pytest.mark.parametrize(
    ("name", "asked", "sent", "noted"),
    [
        ("openai", {"reasoning_effort": "low"}, {"reasoning_effort": "low"}, []),
        ("openai", {"reasoning_effort": "high"}, {"reasoning_effort": None}, ["reasoning effort"]),
        ("openai", {"stop": ["\n"]}, {"stop": None}, ["stop"]),
        ("deepseek", {"thinking": {"type": "disabled"}}, {"thinking": {"type": "disabled"}}, []),
        ("deepseek", {"thinking": {"type": "enabled"}}, {"thinking": None}, ["thinking.type"]),
        ("openrouter", {"reasoning": {"enabled": False}}, {"reasoning": {"enabled": False}}, []),
        ("openrouter", {"reasoning": {"max_tokens": 9}}, {}, ["reasoning.max_tokens"]),
        (
            "gemini",
            {"reasoning_effort": "none"},
            {"reasoning_effort": "minimal"},
            ["reasoning effort"],
        ),
        (
            "anthropic-haiku",
            {"reasoning_effort": "low"},
            {"output_config": None},
            ["reasoning effort"],
        ),
        (
            "anthropic",
            {"tools": [TOOL], "tool_choice": "required"},
            {"tool_choice": {"type": "auto"}},
            ["tool_choice"],
        ),
        (
            "anthropic",
            {"seed": 1, "logprobs": True, "response_format": {"type": "json_object"}},
            {},
            ["seed", "logprobs", "response_format"],
        ),
    ],
)
def test_a_field_is_passed_on_or_noted(strict, name, asked, sent, noted):
    server, table = strict(name)
    [exchange] = ask(table, asked)
    assert exchange.reply.status == 200
    assert {key: server.requests[0].body.get(key) for key in sent} == sent
    assert [note.partition(":")[0] for note in exchange.denied] == noted


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "deepseek"])
def test_a_harness_that_sends_a_reply_back_can_use_tools(strict, name):
    server, table = strict(name)

    async def talk():
        async with model_of(table) as model, Gateway().running() as g, g.session(model) as session:
            address = {"base_url": f"{session.url}/v1", "api_key": session.token}
            async with openai.AsyncOpenAI(**address) as client:
                create = client.chat.completions.create
                said = (await create(model="x", messages=HELLO, tools=[TOOL])).choices[0].message
                result = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "4711"}
                last = await create(model="x", messages=[*HELLO, said, result], tools=[TOOL])
                return last.choices[0].message.content

    assert asyncio.run(talk()) == "4711"
    assert len(server.refusals) == (name == "openai")  # it is learnt once


@pytest.mark.parametrize("name", ["anthropic-haiku", "bedrock"])
def test_anthropics_sdk_can_stream_count_and_look_a_model_up(strict, name):
    _, table = strict(name)

    async def talk():
        pinned = table | {"temperature": 0.5}
        async with model_of(pinned) as model, Gateway().running() as g, g.session(model) as session:
            address = {"base_url": session.url, "api_key": session.token}
            async with anthropic.AsyncAnthropic(**address) as client:
                request = {"model": "x", "messages": HELLO}
                tools = [{"name": "door_code", "input_schema": {"type": "object"}}]
                async with client.messages.stream(**request, max_tokens=200, tools=tools) as stream:
                    assert (await stream.get_final_message()).content[0].input == {"door": "blue"}
                assert (await client.messages.count_tokens(**request)).input_tokens > 0
                assert (await client.models.retrieve("x")).id == "x"
                assert (session.usage.calls, session.usage.tokens) == (1, 1100)

    asyncio.run(talk())


def test_a_reply_that_failed_its_schema_runs_no_tool():
    use = {"type": "tool_use", "id": "1", "name": "write", "input": {}}
    answer = {"content": [use], "stop_reason": "schema_enforcement_failed"}
    assert not wire.from_anthropic(answer).calls
    assert not answered("chat", translate.to_chat(answer, False)).calls


def test_opencode_sees_one_session_for_each_conversation(strict):
    server, table = strict("opencode")
    later = [*HELLO, {"role": "assistant", "content": "Hello"}, {"role": "user", "content": "Bye"}]
    ask(table, {}, {"messages": later}, {"messages": later[2:]})
    first, same, other = (each.headers["x-opencode-session"] for each in server.requests)
    assert first == same != other


def test_cloud_tokens_are_renewed_and_a_failed_sign_in_says_how(strict, tmp_path):
    server, table = strict("vertex-gemini")
    ask(table, {}, {})
    assert server.tokens_issued == 2
    (tmp_path / "google.json").unlink()
    with pytest.raises(Outage, match="gcloud auth application-default login"):
        ask(table, {})
    (tmp_path / "az").write_text("#!/bin/sh\nexit 1\n")
    with pytest.raises(Outage, match="az login"):
        ask(strict("azure-entra")[1], {})


def test_extra_headers_and_fields_are_sent_and_a_query_is_kept(strict, monkeypatch):
    server, table = strict("vllm")
    table |= {"extra_headers": {"X-Team": "Bearer $TEAM"}, "extra_body": {"top_k": 5}}
    table["base_url"] += "?tenant=a"
    with pytest.raises(BadInput, match="X-Team needs the variable TEAM"):
        ask(table, {})
    monkeypatch.setenv("TEAM", "blue")
    ask(table, {})
    [request] = server.requests
    assert (request.headers["x-team"], request.body["top_k"]) == ("Bearer blue", 5)
    assert request.query == "tenant=a"


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"extra_body": {"max_tokens": 9}}, "may not set max_tokens"),
        ({"extra_headers": {"A b": "c"}}, "no header's name"),
        ({"extra_headers": {"A": "$"}}, "stray"),
        ({"region": "x"}, "region is only for"),
        ({"threads": 2}, "threads is only for"),
    ],
)
def test_a_setting_that_could_not_work_is_refused(more, said):
    with pytest.raises(ValidationError, match=said):
        ModelConfig(provider="openai", name="m", **more)


def test_ollamas_real_context_is_enforced(strict):
    server, table = strict("ollama")
    server.context = 4096
    with pytest.raises(BadInput, match="gives this model 4,096"):
        ask(table | {"context_tokens": 32000}, {})
    [long] = ask(table, {"messages": [{"role": "user", "content": "word " * 9000}]})
    assert "OLLAMA_CONTEXT_LENGTH" in long.reply.error() and not server.requests
