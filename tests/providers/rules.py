"""What each provider refuses, with where that is written down.

A rule takes a request and returns the refusal's message, or nothing. None of these imports the
product's own tables, so a mistake there is not repeated here. Sources under `litellm/` and
`pydantic_ai/` are files of litellm 1.115.1 and pydantic-ai-slim 2.84.0.
"""

import re

SAMPLING = {"temperature", "top_p"}
SIGNED = "signed by the server"


def assistant_turns(request):
    return [turn for turn in request.body.get("messages", []) if turn["role"] == "assistant"]


def bearer(token):
    def rule(request):
        return request.headers.get("authorization") != f"Bearer {token}" and (401, "Bad key")

    return rule


def header(name, value):
    return lambda request: request.headers.get(name) != value and (401, f"Bad {name}")


def tool_results_follow_calls(request):
    """developers.openai.com/api/docs/guides/function-calling"""
    made = [c["id"] for turn in assistant_turns(request) for c in turn.get("tool_calls", [])]
    told = [t["tool_call_id"] for t in request.body.get("messages", []) if t["role"] == "tool"]
    return made != told and "Each tool call must be followed by its result."


def gpt_chat_tools(request):
    """pydantic_ai/profiles/openai.py: openai_chat_function_tools_require_reasoning_off"""
    body = request.body
    if request.api == "chat" and body.get("tools") and body.get("reasoning_effort") != "none":
        return "Function tools with reasoning are not supported here. Use /v1/responses instead."
    return None


def gpt_parameters(request):
    """pydantic_ai/profiles/openai.py, and the SDK's types/chat/completion_create_params.py"""
    body = request.body
    effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
    refused = {"max_tokens", "stop", "grammar"} | (SAMPLING if effort != "none" else set())
    if effort == "minimal" or (effort == "max" and request.api == "chat"):
        return f"Unsupported value: {effort}"
    return next((f"Unsupported parameter: {name}" for name in refused & body.keys()), None)


def responses_items(request):
    """developers.openai.com/api/docs/guides/reasoning: keeping reasoning items"""
    if request.api != "responses":
        return None
    items, tools = request.body["input"], request.body.get("tools", [])
    if any("name" not in tool for tool in tools) or any("tool_calls" in item for item in items):
        return "That is the shape of a Chat Completions request."
    if request.body["max_output_tokens"] < 16:
        return "max_output_tokens is below the minimum of 16."
    kinds = [item.get("type") for item in items]
    if "function_call" in kinds and not any(i.get("encrypted_content") == SIGNED for i in items):
        return "A function_call was provided without its reasoning item."
    return kinds.count("function_call") != kinds.count("function_call_output") and "No output."


def claude_version(request):
    """litellm/llms/anthropic/messages/api_versions.py"""
    version = request.body.get("anthropic_version") or request.headers["anthropic-version"]
    return version[-10:] >= "2026-10-21" and request.body.keys() & SAMPLING and "No temperature."


def claude_shape(request):
    """platform.claude.com/docs/en/api/messages"""
    known = {"model", "messages", "max_tokens", "system", "stream", "tools", "tool_choice"}
    known |= {"thinking", "output_config", "stop_sequences", "cache_control", "anthropic_version"}
    if extra := request.body.keys() - known - SAMPLING:
        return f"{extra}: Extra inputs are not permitted"
    blocks = [
        b for turn in request.body["messages"] for b in turn["content"] if isinstance(b, dict)
    ]
    if any(block.get("text") == "" for block in blocks):
        return "text content blocks must be non-empty"
    return sum("cache_control" in block for block in blocks) > 3 and "Too many cache marks."


def claude_haiku_4_5(request):
    """pydantic_ai/profiles/anthropic.py: supports_effort, disallows_temperature_with_top_p"""
    if "effort" in request.body.get("output_config", {}):
        return "This model does not support the effort parameter."
    return request.body.keys() >= SAMPLING and "temperature and top_p cannot both be specified."


def claude_sonnet_5_5(request):
    """pydantic_ai/profiles/anthropic.py: disallows_sampling_settings, supports_forced_tool_choice,
    disables_thinking_with_between_tools, disallows_budget_thinking"""
    body = request.body
    if body.keys() & SAMPLING:
        return "temperature is deprecated for this model."
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        return "This model does not support a forced tool choice."
    return body.get("thinking", {}).get("type") in ("disabled", "enabled") and "Bad thinking.type"


def claude_thinking_returned(request):
    """platform.claude.com/docs/en/build-with-claude/extended-thinking: preserving blocks"""
    for turn in assistant_turns(request) if request.thinks else ():
        kinds = [block["type"] for block in turn["content"]]
        if "tool_use" in kinds and turn["content"][0].get("signature") != SIGNED:
            return "Expected a thinking block before tool_use."
    return None


def openrouter_upstream(request):
    """openrouter.ai/docs/features/provider-routing; this server has one upstream"""
    return request.body["provider"]["only"] != ["one"] and (404, "No allowed providers.")


def openrouter_reasoning_returned(request):
    """openrouter.ai/docs/guides/best-practices/reasoning-tokens: preserving reasoning blocks"""
    lost = (
        t for t in assistant_turns(request) if "tool_calls" in t and "reasoning_details" not in t
    )
    return any(lost) and "Provider returned error"


def deepseek_reasoning_returned(request):
    """api-docs.deepseek.com/guides/thinking_mode, through litellm/llms/deepseek/chat"""
    lost = any("reasoning_content" not in turn for turn in assistant_turns(request))
    return (
        request.thinks and "tools" in request.body and lost and "reasoning_content must come back"
    )


def deepseek_parameters(request):
    """pydantic_ai/providers/deepseek.py; litellm/llms/deepseek/chat/transformation.py"""
    if request.body.get("response_format", {}).get("type") == "json_schema":
        return "This response_format type is unavailable now"
    return request.body.get("reasoning_effort") == "none" and "unknown variant `none`"


def opencode_session(request):
    """litellm/llms/opencode/common_utils.py"""
    return not request.headers.get("x-opencode-session") and "Missing x-opencode-session"


def gemini_signature_returned(request):
    """ai.google.dev/gemini-api/docs/thought-signatures"""
    firsts = [turn["tool_calls"][0] for turn in assistant_turns(request) if "tool_calls" in turn]
    signed = {"google": {"thought_signature": SIGNED}}
    return any(c.get("extra_content") != signed for c in firsts) and "Missing a thought_signature"


def gemini_3_effort(request):
    """ai.google.dev/gemini-api/docs/openai; pydantic_ai/profiles/google.py: thinking levels"""
    levels = (None, "minimal", "low", "medium", "high")
    return request.body.get("reasoning_effort") not in levels and "Invalid reasoning_effort"


def azure_api_version(request):
    """The OpenAI SDK's lib/azure.py"""
    dated = "/openai/v1/" not in request.path
    return dated and request.query != "api-version=2025-04-01-preview" and (404, "Not found")


def aws_signature(request):
    """docs.aws.amazon.com/IAM/latest/UserGuide/reference_sigv.html; its form, not its digest"""
    form = r"AWS4-HMAC-SHA256 Credential=AKIDDUMMY/\d{8}/us-west-2/bedrock[\w-]*/aws4_request, .*"
    return not re.fullmatch(form, request.headers.get("authorization", "")) and (403, "Not signed")


def model_in_path(request):
    """The Anthropic SDK's Bedrock and Vertex clients"""
    body = request.body
    return ("model" in body or "anthropic_version" not in body) and "Malformed input request"


def vllm_reasoning_returned(request):
    """docs.vllm.ai/en/stable/features/reasoning_outputs. vLLM itself would go on, but worse"""
    lost = (t for t in assistant_turns(request) if "tool_calls" in t and "reasoning" not in t)
    return request.thinks and any(lost) and "The reasoning was dropped."


def ollama_context(request):
    """docs.ollama.com/context-length. Ollama itself would drop the start of the prompt"""
    return len(str(request.body)) > 5 * request.server.context and "The prompt was truncated."
