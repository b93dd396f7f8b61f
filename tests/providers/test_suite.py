"""`check-provider` and `doctor`, against each provider's rules and against a real llama.cpp."""

import asyncio

import pytest

from supervisor import plugins
from supervisor.config.schema import ModelConfig
from supervisor.gateway.local.download import model_file
from supervisor.gateway.local.provider import Server
from tests.improver.server import Turn, call, refusal
from tests.providers.conftest import CASES

# Both refusals are expected: each is how the product learns what to send instead.
LEARNT_FROM = ("/v1/responses", "response_format")


def levels(result):
    return {each["check"]: each["level"] for each in reversed(result["checks"])}


def test_every_named_provider_has_a_server():
    named = {case.provider for case in CASES.values()}
    assert named == plugins.PROVIDERS.built_in.keys() - {"local"}


@pytest.mark.parametrize("name", CASES)
def test_a_harness_the_agent_and_rewrite_work(toy, strict, name):
    server, table = strict(name)
    toy.set("model", **table, temperature=0.2, top_p=0.9, reasoning_effort="minimal")
    [result] = toy.json("check-provider")["models"]
    assert levels(result) == dict.fromkeys(("harness", "tools", "agent", "rewrite"), "ok"), result
    assert result["spend"]["calls"] == len(server.requests) - len(server.refusals)
    assert all(any(known in said for known in LEARNT_FROM) for said in server.refusals)
    assert not (toy.root / ".supervisor").exists()


def test_a_real_llama_cpp_server_takes_every_request(toy, tmp_path, monkeypatch):
    file = model_file(ModelConfig().name, tmp_path, 8)
    settings = {"path": str(file), "key": "dummy-key-0123456789", "context": 8192, "threads": 1}
    server = Server(settings | {"cache_mib": 256, "adapter": "", "thinking": False})
    monkeypatch.setenv("MY_PROVIDER", settings["key"])
    with asyncio.Runner() as loop:
        loop.run(server.start())
        try:
            toy.set("model", provider="openai", name="smol", base_url=f"{server.url}/v1")
            toy.set("model", api_key_env="MY_PROVIDER", temperature=0.0, max_tokens=48)
            [result] = toy.json("check-provider")["models"]
        finally:
            loop.run(server.close())
    assert levels(result).keys() == {"harness", "tools", "agent", "rewrite"}


def test_a_refused_second_turn_fails_both_checks_and_halts_a_run(toy, server):
    model = {"provider": "openai", "name": "m", "base_url": f"{server.url}/v1"}
    toy.set("improver", kind="agent", command=None, model=model)

    def screen(body):
        if body.get("stream"):
            return refusal("This server does not stream")
        if any(turn["role"] == "tool" for turn in body["messages"]):
            return refusal("A signature is missing")
        return call("list", path=".") if body.get("tools") else Turn("Hello.")

    server.screen = screen
    said = toy.cli("doctor", code=1).output
    assert "second turn of a tool call" in said and "A signature is missing" in said
    [result] = toy.json("check-provider", code=1)["models"]
    assert {levels(result)[check] for check in ("harness", "tools", "agent")} == {"failed"}
    assert "keeps refusing the improver: A signature is missing" in toy.run(5, code=3)
    assert toy.outcomes() == []


def test_moderation_of_the_improver_halts_only_the_third_time(toy, server):
    model = {"provider": "openai", "name": "m", "base_url": f"{server.url}/v1"}
    toy.set("improver", kind="rewrite", command=None, model=model)
    server.screen = lambda body: refusal("Flagged") if body["messages"][1:] else Turn("Hello.")
    assert "keeps refusing" in toy.run(5, code=3)
    assert toy.outcomes() == ["invalid", "invalid"]
