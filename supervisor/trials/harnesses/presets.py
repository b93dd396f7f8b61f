"""What each preset needs, and the settings that it is started with."""

from dataclasses import dataclass
from typing import Any

from improver.programs import ClaudeCode, Codex, claude_code, codex
from supervisor import plugins
from supervisor.config.harness import PresetName
from supervisor.config.schema import ModelConfig
from supervisor.errors import BadInput

APIS = {"Chat Completions": "chat", "Messages": "messages", "Responses": "responses"}


@dataclass(frozen=True)
class Preset:
    """An agent's install command, the API it speaks, and the providers that serve that."""

    install: str
    api: str = "Chat Completions"
    providers: tuple[str, ...] = tuple(plugins.PROVIDERS.built_in)


PRESETS: dict[PresetName, Preset] = {
    "fx": Preset("curl -fsSL https://fx.sh/setup.sh | bash"),
    "mini-swe-agent": Preset("pipx install mini-swe-agent"),
    "claude-code": Preset(
        f"npm install -g {ClaudeCode.package}",
        "Messages",
        ("anthropic", "openrouter", "bedrock", "vertex", "local"),
    ),
    "codex": Preset(
        f"npm install -g {Codex.package}", "Responses", ("openai", "openrouter", "azure", "local")
    ),
}


def check_model(name: PresetName, model: ModelConfig | None) -> None:
    """Raise BadInput unless a model is configured and its provider speaks the preset's API."""
    setting, preset = f'supervisor.toml: harness.preset = "{name}"', PRESETS[name]
    if model is None:
        raise BadInput(f"{setting} needs a model. Add a [model] table.")
    apis = plugins.load(plugins.PROVIDERS, model.provider).apis
    if APIS[preset.api] not in apis:
        others = [other for other, each in PRESETS.items() if APIS[each.api] in apis]
        raise BadInput(
            f'{setting} needs the {preset.api} API, which provider = "{model.provider}" does not '
            f"speak. Change model.provider to one of {', '.join(preset.providers)}, or the preset "
            f"to one of {', '.join(others)}."
        )


def settings(name: PresetName, model: ModelConfig) -> dict[str, Any]:
    """Return the agent's settings that it also has as an improver. The launcher adds the rest."""
    if name == "claude-code":
        env = claude_code.variables(model.max_tokens, model.context_size)
        return {"tools": claude_code.TOOLS, "env": env}
    return codex.settings(model.context_size) if name == "codex" else {}
