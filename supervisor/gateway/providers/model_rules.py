"""Change a request to what its model accepts, with a note of each change.

Which model accepts what comes from pydantic-ai's profiles, which follow new models as they appear.
They take a second to import, so that happens only for a model of a family that they cover.
"""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from supervisor.gateway.pins import EFFORTS, as_table, note
from supervisor.gateway.usage import Api

Json = dict[str, Any]
GPT = re.compile(r"gpt-\d|o\d($|-)")
SAMPLING = ("temperature", "top_p")
THINKING_OFF = ("disabled", "between_tools")
REFUSED = "left out, as this model refuses it"


@cache
def profile(name: str) -> Mapping[str, Any]:
    """What pydantic-ai knows of a Claude, GPT or Gemini model. Empty for any other."""
    if "claude" in name:
        from pydantic_ai.profiles.anthropic import anthropic_model_profile

        return anthropic_model_profile(name[name.index("claude") :].replace(".", "-")) or {}
    if "gemini" in name:
        from pydantic_ai.profiles.google import google_model_profile

        return google_model_profile(name[name.index("gemini") :]) or {}
    if GPT.match(name):
        from pydantic_ai.providers.openai import OpenAIProvider

        return OpenAIProvider.model_profile(name) or {}
    return {}


def leave_out(body: Json, *names: str) -> list[str]:
    """Remove fields that the model refuses."""
    return [note(name, body.pop(name), REFUSED) for name in names if name in body]


def nearest_effort(holder: Json, key: str, accepted: Collection[str]) -> list[str]:
    """Change an effort to the next lower one that is accepted, or else to the lowest."""
    if (wanted := holder.get(key)) is None or wanted in accepted:
        return []
    if not (levels := [level for level in EFFORTS if level in accepted]):
        return [note("reasoning effort", holder.pop(key), REFUSED)]
    lower = [level for level in EFFORTS[1 : EFFORTS.index(wanted)] if level in accepted]
    holder[key] = lower[-1] if lower else next((x for x in levels if x != "none"), "none")
    return [note("reasoning effort", wanted, f"{holder[key]}, the nearest that this model has")]


def fit_gpt(api: Api, body: Json) -> list[str]:
    """Fit a Chat Completions or Responses request to one of OpenAI's models."""
    if api == "embeddings" or not GPT.match(body["model"]):
        return []
    known = profile(body["model"])
    if not known.get("openai_supports_reasoning"):
        old = body["model"].startswith(("gpt-3", "gpt-4"))  # any other is newer than the profiles
        return leave_out(body, "reasoning_effort", "reasoning") if old else []
    if "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    holder, key = body, "reasoning_effort"
    if api == "responses" and "reasoning" in body:
        holder = body["reasoning"] = dict(body["reasoning"])
        key = "effort"
    notes = nearest_effort(holder, key, _gpt_efforts(api, known)) + leave_out(body, "stop")
    effort = holder.get(key)
    if effort != "none" and (effort or known.get("thinking_enabled_by_default")):
        notes += leave_out(body, *SAMPLING, "logprobs", "top_logprobs")
    return notes


def _gpt_efforts(api: Api, known: Mapping[str, Any]) -> set[str]:
    flags = {
        "none": "openai_supports_reasoning_effort_none",
        "minimal": "openai_supports_minimal_reasoning_effort",
        "max": "openai_responses_supports_max_reasoning_effort",
    }
    usual = {level for level in EFFORTS if level not in flags or known.get(flags[level])}
    return set(known.get("openai_reasoning_efforts", usual)) - ({"max"} if api == "chat" else set())


def fit_gemini(body: Json) -> list[str]:
    """Fit a Chat Completions request to Gemini, whose endpoint refuses fields that it lacks."""
    known, accepted = profile(body["model"]), {"low", "medium", "high"}
    if known.get("google_supports_minimal_thinking_level"):
        accepted.add("minimal")
    if not (known.get("thinking_always_enabled") or known.get("google_supports_thinking_level")):
        accepted.add("none")
    notes = nearest_effort(body, "reasoning_effort", accepted)
    return notes + leave_out(body, "grammar", "prompt_cache_key")


def fit_claude(body: Json) -> list[str]:
    """Fit a Messages request to a Claude model."""
    if "claude" not in body["model"]:
        return []
    known = profile(body["model"])
    body["output_config"] = dict(as_table(body.get("output_config")))
    notes = _claude_thinking(body, known) + _claude_effort(body, known)
    if not body["output_config"]:
        del body["output_config"]
    kind = as_table(body.get("thinking")).get("type")
    thinks = kind not in THINKING_OFF and bool(kind or known.get("thinking_enabled_by_default"))
    if thinks or known.get("anthropic_disallows_sampling_settings"):
        notes += leave_out(body, *SAMPLING)
    elif "temperature" in body and known.get("anthropic_disallows_temperature_with_top_p"):
        notes += leave_out(body, "top_p")
    choice = as_table(body.get("tool_choice"))
    forcible = known.get("supports_forced_tool_choice", True) and kind != "enabled"
    if choice.get("type") in ("any", "tool") and not forcible:
        body["tool_choice"] = {k: v for k, v in choice.items() if k != "name"} | {"type": "auto"}
        notes.append(note("tool_choice", choice, "auto, as this model refuses a forced choice"))
    return notes


def _claude_thinking(body: Json, known: Mapping[str, Any]) -> list[str]:
    asked = body.get("thinking")
    kind = as_table(asked).get("type")
    if kind in THINKING_OFF and known.get("thinking_always_enabled"):
        del body["thinking"]
        body["output_config"].setdefault("effort", "low")
        return [note("thinking", asked, "left out, as this model always thinks")]
    if kind in THINKING_OFF:
        between = known.get("anthropic_disables_thinking_with_between_tools")
        body["thinking"] = {"type": "between_tools" if between else "disabled"}
    elif kind == "enabled" and known.get("anthropic_disallows_budget_thinking"):
        body["thinking"] = {"type": "adaptive"}
        return [note("thinking", asked, "adaptive, as this model refuses a budget")]
    return []


def _claude_effort(body: Json, known: Mapping[str, Any]) -> list[str]:
    accepted = {"low", "medium", "high"} if known.get("anthropic_supports_effort") else set()
    off = as_table(body.get("thinking")).get("type") in THINKING_OFF
    if accepted and not (
        off and known.get("anthropic_disallows_top_effort_when_thinking_disabled")
    ):
        accepted |= {x for x in ("xhigh", "max") if known.get(f"anthropic_supports_{x}_effort")}
    return nearest_effort(body["output_config"], "effort", accepted)
