"""Pin a request to the configured model, sampling, reasoning effort and length."""

from collections.abc import Iterator
from typing import Any, get_args

from supervisor.config.schema import Effort, ModelConfig
from supervisor.gateway.usage import Api

EFFORTS = get_args(Effort)
COMMON = {"stream", "tools", "tool_choice"}
# An allowlist, because every provider has fields of its own that would bypass the pinned settings.
ALLOWED: dict[Api, set[str]] = {
    "chat": COMMON
    | {"messages", "stop", "seed", "response_format", "parallel_tool_calls", "prompt_cache_key"}
    | {"logprobs", "top_logprobs", "grammar", "stream_options", "functions", "function_call"},
    "responses": COMMON
    | {"input", "instructions", "text", "include", "parallel_tool_calls", "prompt_cache_key"}
    | {"previous_response_id", "store", "truncation"},
    "messages": COMMON | {"messages", "system", "stop_sequences", "cache_control"},
    "embeddings": {"input", "dimensions", "encoding_format"},
}
LENGTHS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
PINNED = {"model", "temperature", "top_p", "reasoning_effort", "reasoning", "thinking", *LENGTHS}
HARMLESS = {"metadata", "user", "client_metadata", "output_config"}
TEMPLATE = "chat_template_kwargs"
# How clients of other services turn thinking off. That asks for less, so it is passed on.
OFF_SWITCHES = (
    ("thinking", "type", "disabled"),
    ("reasoning", "enabled", False),
    (TEMPLATE, "enable_thinking", False),
    (TEMPLATE, "thinking", False),
)
# Tools that the provider would run itself are a way out to the network.
CLIENT_TOOLS = ("function", "custom", "namespace", "bash", "text_editor", "local_shell", "apply_")
LEAST_THINKING = 1024
USUAL_EFFORT: Effort = "medium"  # what a reasoning model spends when it is asked for none


def pin(api: Api, asked: dict[str, Any], model: ModelConfig) -> tuple[dict[str, Any], list[str]]:
    """The request to send, and a note of each thing that was asked for and not given."""
    body = {name: value for name, value in asked.items() if name in ALLOWED[api]}
    denied = [
        note(name, value, "left out")
        for name, value in asked.items()
        if name not in ALLOWED[api] | PINNED | HARMLESS | {TEMPLATE} and value is not None
    ]
    if model.upstream:
        body["provider"] = {"only": [model.upstream], "allow_fallbacks": False}
    if api == "embeddings":
        return body | {"model": model.name}, denied
    for name, value in ({"model": model.name} | _sampling(asked, model)).items():
        if value is not None:
            body[name] = value
        if asked.get(name) not in (None, value):
            denied.append(note(name, asked[name], "left out" if value is None else f"{value}"))
    length = _length(asked, model, denied)
    body[_length_key(api, model)] = length
    switches = _off_switches(asked) if api == "chat" else {}
    body |= switches or _effort(api, asked, model, denied)
    if api == "messages":
        _thinking(asked.get("thinking"), model, length, body, denied)
    denied += _unsent_reasoning(api, asked, switches)
    _tools(body, denied)
    for name in ("input", "messages"):
        if isinstance(body.get(name), list):
            body[name] = list(_plain_items(body[name], denied))
    if api == "chat" and body.get("stream"):
        body["stream_options"] = {"include_usage": True}
    return body, denied


def _sampling(asked: dict[str, Any], model: ModelConfig) -> dict[str, Any]:
    """A configured value comes first, then the agent's own if it is kept."""
    values = {"temperature": model.temperature, "top_p": model.top_p}
    if model.keep_sampling:
        values = {name: asked.get(name) if own is None else own for name, own in values.items()}
    if values["temperature"] is None and model.embedded:
        values["temperature"] = 0.0
    return values


def _effort_cap(model: ModelConfig) -> Effort | None:
    return model.reasoning_effort or (USUAL_EFFORT if model.keep_sampling else None)


def note(name: str, value: Any, held: str) -> str:
    """Say what a request asked for, and what it got instead."""
    return f"{name:.60}: asked for {value!r:.60}; {held}"


def as_table(value: Any) -> dict[str, Any]:
    """The value if it is a JSON object, and else an empty one."""
    return value if isinstance(value, dict) else {}


def _length(asked: dict[str, Any], model: ModelConfig, denied: list[str]) -> int:
    for name in LENGTHS:
        if isinstance(wanted := asked.get(name), int) and 0 < wanted <= model.max_tokens:
            return wanted
        if wanted is not None:
            denied.append(note(name, wanted, str(model.max_tokens)))
    return model.max_tokens


def _length_key(api: Api, model: ModelConfig) -> str:
    if api == "responses":
        return "max_output_tokens"
    # OpenAI's reasoning models refuse the older name; some compatible servers ignore the newer.
    host = model.base_url or "https://api.openai.com"
    official = model.provider == "openai" and (".openai.com" in host or ".azure.com" in host)
    official |= model.provider == "azure"
    return "max_completion_tokens" if api == "chat" and official else "max_tokens"


def _off_switches(asked: dict[str, Any]) -> dict[str, Any]:
    switches: dict[str, Any] = {}
    for name, key, off in OFF_SWITCHES:
        if as_table(asked.get(name)).get(key) == off:
            switches.setdefault(name, {})[key] = off
    return switches


def _unsent_reasoning(api: Api, asked: dict[str, Any], switches: dict[str, Any]) -> Iterator[str]:
    """A note of each setting of reasoning that is neither an effort nor an off switch."""
    read = {"reasoning": ("effort", "summary") if api == "responses" else ("effort",)}
    for name in ("reasoning", TEMPLATE, *(() if api == "messages" else ("thinking",))):
        for key, value in as_table(asked.get(name)).items():
            if key not in (*read.get(name, ()), *switches.get(name, ())) and value is not None:
                yield note(f"{name}.{key}", value, "left out")


def _effort(
    api: Api, asked: dict[str, Any], model: ModelConfig, denied: list[str]
) -> dict[str, Any]:
    """The fields that carry the granted effort."""
    reasoning, output = as_table(asked.get("reasoning")), as_table(asked.get("output_config"))
    wanted = asked.get("reasoning_effort") or reasoning.get("effort") or output.get("effort")
    effort = _effort_cap(model)
    # With no cap, a low effort is passed on: leaving it out would buy the dearer default.
    granted = EFFORTS[: EFFORTS.index(effort or "low") + 1]
    if wanted in granted or (not wanted and not model.reasoning_effort):
        effort = wanted
    elif wanted:
        denied.append(note("reasoning effort", wanted, effort or "left out"))
    if api == "messages":
        return anthropic_reasoning(effort, output.get("format"))
    if not effort or api == "chat":
        return {"reasoning_effort": effort} if effort else {}
    summary = {"summary": reasoning["summary"]} if "summary" in reasoning else {}
    return {"reasoning": {"effort": effort, **summary}}


def anthropic_reasoning(effort: str | None, output_format: Any) -> dict[str, Any]:
    """An effort as the Messages API takes it, beside the reply's format."""
    given = {"format": output_format, "effort": anthropic_effort(effort)}
    output = {name: value for name, value in given.items() if value}
    fields: dict[str, Any] = {"output_config": output} if output else {}
    return fields | ({"thinking": {"type": "disabled"}} if effort == "none" else {})


def anthropic_effort(effort: str | None) -> str | None:
    """Map a reasoning effort to Anthropic's level, or to None for no reasoning."""
    return {"none": None, "minimal": "low"}.get(effort or "none", effort)


def _thinking(
    asked: Any, model: ModelConfig, length: int, body: dict[str, Any], denied: list[str]
) -> None:
    thinking = dict(as_table(asked))
    if isinstance(budget := thinking.get("budget_tokens"), int):
        thinking["budget_tokens"] = budget = min(budget, length - 1)
    fits = not isinstance(budget, int) or budget >= LEAST_THINKING
    if thinking.get("type") in ("disabled", "between_tools") or (
        thinking and fits and anthropic_effort(_effort_cap(model))
    ):
        body["thinking"] = thinking
    elif thinking:
        denied.append(note("thinking", asked, "left out"))


def _tools(body: dict[str, Any], denied: list[str]) -> None:
    if not isinstance(tools := body.get("tools"), list):
        return
    denied += [note("tool", _kind(tool), "left out") for tool in tools if not _is_client_tool(tool)]
    body["tools"] = [tool for tool in tools if _is_client_tool(tool)]
    if not body["tools"]:
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            body.pop(name, None)


def _kind(tool: Any) -> str:
    return str(as_table(tool).get("type") or "custom")


def _is_client_tool(tool: Any) -> bool:
    if _kind(tool) == "tool_search":  # how Codex finds its MCP tools; either side can run it
        return bool(tool.get("execution") == "client")
    return _kind(tool).startswith(CLIENT_TOOLS)


def _plain_items(items: list[Any], denied: list[str]) -> Iterator[Any]:
    """Strip provider-run tools and effort overrides from the conversation's own items."""
    for item in items:
        if as_table(item).get("type") == "configuration_update":
            denied.append(note("configuration_update", item, "left out"))
            continue
        if "output_config" in as_table(item):
            denied.append(note("output_config", item["output_config"], "left out"))
            item = {name: value for name, value in item.items() if name != "output_config"}
        if isinstance(as_table(item).get("tools"), list):
            inner = {"tools": item["tools"]}
            _tools(inner, denied)
            item = {**item, "tools": inner.get("tools", [])}
        yield item
