"""Every named provider, set up as a user would, on a server that enforces its rules."""

import json
import os
from dataclasses import dataclass, field

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.providers import rules as r
from tests.providers.strict import Dialect, Strict

KEY = "dummy-key-0123456789"
KEYED = {"api_key_env": "MY_PROVIDER"}
CHAT = (r.bearer(KEY), r.tool_results_follow_calls)
GPT = (r.tool_results_follow_calls, r.gpt_chat_tools, r.gpt_parameters, r.responses_items)
CLAUDE = (r.claude_version, r.claude_shape, r.claude_thinking_returned)
GEMINI = (r.tool_results_follow_calls, r.gemini_signature_returned, r.gemini_3_effort)
VERTEX = "/v1/projects/acme/locations/global"
# What the Azure CLI prints. The token is already due for renewal.
AZ = """#!/bin/sh
echo >> "$0.calls"
echo '{"accessToken": "entra", "expires_on": '$(($(date +%s) + 60))', "tokenType": "Bearer"}'
"""


def gpt_thinks(body):
    return (body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")) != "none"


def unless_off(body):
    return body.get("thinking", {}).get("type") not in ("disabled", "between_tools")


def qwen_thinks(body):
    return body.get("chat_template_kwargs", {}).get("enable_thinking", True)


def adding(**fields):
    return lambda whole: whole["choices"][0]["message"].update(fields)


def sign_first_call(whole):
    for call in whole["choices"][0]["message"]["tool_calls"][:1]:
        call["extra_content"] = {"google": {"thought_signature": r.SIGNED}}


def gemini(path, *rules):
    return Dialect(path, (*rules, *GEMINI), lambda body: True, sign_first_call, True)


@dataclass
class Case:
    provider: str
    name: str
    url: str
    dialect: Dialect
    settings: dict = field(default_factory=lambda: KEYED)


CASES = {
    "openai": Case(
        "openai",
        "gpt-5.6",
        "/v1",
        Dialect("/v1/(chat/completions|responses)", (r.bearer(KEY), *GPT), gpt_thinks),
    ),
    "anthropic": Case(
        "anthropic",
        "claude-sonnet-5-5",
        "",
        Dialect("/v1/messages", (r.bearer(KEY), r.claude_sonnet_5_5, *CLAUDE), unless_off),
    ),
    "anthropic-haiku": Case(
        "anthropic",
        "claude-haiku-4-5",
        "/v1",
        Dialect("/v1/messages", (r.claude_haiku_4_5, *CLAUDE)),
    ),
    "openrouter": Case(
        "openrouter",
        "a/b",
        "/api/v1",
        Dialect(
            "/api/v1/chat/completions",
            (*CHAT, r.openrouter_upstream, r.openrouter_reasoning_returned),
            gpt_thinks,
            adding(reasoning_details=[{"data": r.SIGNED}]),
        ),
        KEYED | {"upstream": "one"},
    ),
    "deepseek": Case(
        "deepseek",
        "deepseek-flash",
        "",
        Dialect(
            "/chat/completions",
            (*CHAT, r.deepseek_parameters, r.deepseek_reasoning_returned),
            unless_off,
            adding(reasoning_content=""),
        ),
    ),
    "opencode": Case(
        "opencode", "glm-5.4", "/v1", Dialect("/v1/chat/completions", (*CHAT, r.opencode_session))
    ),
    "opencode-messages": Case(
        "opencode",
        "qwen4-max",
        "/v1",
        Dialect("/v1/messages", (r.bearer(KEY), r.opencode_session, *CLAUDE)),
    ),
    "opencode-responses": Case(
        "opencode",
        "gpt-6-luna",
        "/v1",
        Dialect("/v1/responses", (r.bearer(KEY), r.opencode_session, *GPT), gpt_thinks),
    ),
    "gemini": Case(
        "gemini",
        "gemini-3.5-flash",
        "/v1beta/openai/",
        gemini("/v1beta/openai/chat/completions", r.bearer(KEY)),
    ),
    "azure": Case(
        "azure",
        "gpt-5.6",
        "/openai/deployments/prod/chat/completions?api-version=2025-04-01-preview",
        Dialect(
            "/openai/(deployments/prod/chat/completions|responses)",
            (r.header("api-key", KEY), r.azure_api_version, *GPT),
            gpt_thinks,
        ),
    ),
    "azure-entra": Case(
        "azure",
        "gpt-5.6",
        "/",
        Dialect("/openai/v1/(chat/completions|responses)", (r.bearer("entra"), *GPT), gpt_thinks),
        {},
    ),
    "bedrock": Case(
        "bedrock",
        "us.anthropic.claude-haiku-4-5-20251001-v1:0",
        "",
        Dialect(
            r"/model/us\.anthropic\.[\w:-]+/invoke",
            (r.aws_signature, r.model_in_path, r.claude_haiku_4_5, *CLAUDE),
        ),
        {"region": "us-west-2"},
    ),
    "bedrock-openai": Case(
        "bedrock",
        "openai.gpt-oss-120b",
        "/v1",
        Dialect("/v1/chat/completions", (r.aws_signature, r.tool_results_follow_calls)),
        {"region": "us-west-2"},
    ),
    "vertex": Case(
        "vertex",
        "claude-sonnet-5-5",
        "/v1",
        Dialect(
            VERTEX + r"/publishers/anthropic/models/claude-sonnet-5-5:\w+",
            (r.bearer("issued"), r.model_in_path, r.claude_sonnet_5_5, *CLAUDE),
            unless_off,
        ),
        {"project": "acme"},
    ),
    "vertex-gemini": Case(
        "vertex",
        "google/gemini-3.5-flash",
        "/v1",
        gemini(VERTEX + "/endpoints/openapi/chat/completions", r.bearer("issued")),
        {"project": "acme"},
    ),
    "ollama": Case(
        "ollama",
        "qwen3",
        "/v1",
        Dialect(
            "/v1/chat/completions",
            (r.tool_results_follow_calls, r.ollama_context),
            gpt_thinks,
            adding(reasoning="Hm."),
        ),
        {},
    ),
    "vllm": Case(
        "vllm",
        "Qwen/Qwen3-8B",
        "/v1",
        Dialect(
            "/v1/chat/completions",
            (r.tool_results_follow_calls, r.vllm_reasoning_returned),
            qwen_thinks,
            adding(reasoning="Hm."),
        ),
        {},
    ),
}


@pytest.fixture(scope="session")
def private_key():
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(*formats, serialization.NoEncryption()).decode()


@pytest.fixture
def strict(toy, tmp_path, monkeypatch, private_key):
    """Starts a case's server, and returns it with the model's table. Credentials are dummies."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(
            ("AWS_", "AZURE_", "GOOGLE_", "CLOUD")
        ):
            monkeypatch.delenv(name)
    (az := tmp_path / "az").write_text(AZ)
    az.chmod(0o755)
    variables = {
        "MY_PROVIDER": KEY,
        "HOME": tmp_path,
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
        "AWS_ACCESS_KEY_ID": "AKIDDUMMY",
        "AWS_SECRET_ACCESS_KEY": KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "google.json",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    servers = []

    def start(name):
        servers.append(server := Strict((case := CASES[name]).dialect))
        monkeypatch.setenv("HTTPS_PROXY", server.url)  # which refuses, so nothing can leave
        account = {"type": "service_account", "client_email": "test@localhost"}
        account |= {"private_key": private_key, "token_uri": f"{server.url}/token"}
        (tmp_path / "google.json").write_text(json.dumps(account))
        table = {"provider": case.provider, "name": case.name, "base_url": server.url + case.url}
        return server, table | case.settings

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
