"""The [harness] table."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from supervisor.config.table import Command, Positive, Table

PresetName = Literal["fx", "mini-swe-agent", "claude-code", "codex"]
PROGRAMS: dict[PresetName, str] = {
    "fx": "fx",
    "mini-swe-agent": "mini-swe-agent",
    "claude-code": "claude",
    "codex": "codex",
}
JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
GATEWAY_VARIABLES = re.compile(r"(OPENAI|ANTHROPIC)_(API_KEY|BASE_URL)|SUPERVISOR_.*")
DEFAULT_PORTS = {"http": [80], "https": [443], "": [80, 443]}


class Address(NamedTuple):
    """A service's host and port."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def addresses(written: str) -> list[Address]:
    """Parse `host`, `host:port` or a URL with no path. A bare host means ports 80 and 443."""
    with suppress(ValueError, KeyError):
        url = urlsplit(written if "://" in written else f"//{written}")
        host = (url.hostname or "").rstrip(".").encode("idna").decode()
        bare = url.path in ("", "/") and not (url.username or url.query or url.fragment)
        if bare and url.port != 0 and re.fullmatch(r"[\w-]+(\.[\w-]+)*", host):
            usual = DEFAULT_PORTS[url.scheme]
            return [Address(host, port) for port in ([url.port] if url.port else usual)]
    raise ValueError(
        f'{written!r:.80} is not a host; write "api.example.com" or "127.0.0.1:8080", with no '
        "path or wildcard"
    )


def _service(written: str) -> str:
    host = addresses(written)[0].host
    if re.fullmatch(r"[\d.]+", host) and not ip_address(host).is_loopback:
        raise ValueError(f"a sandbox has no route to {host}; name the host, in DNS or /etc/hosts")
    return written


def _entry(written: str) -> str:
    module, _, function = written.rpartition(":")
    if module.endswith((".py", *JAVASCRIPT)):
        sound = not module.startswith("/") and ".." not in module.split("/")
    else:
        sound = all(map(str.isidentifier, module.split(".")))
    if not sound or not re.fullmatch(r"[\w$]+(\.[\w$]+)*", function):
        raise ValueError(
            'must name a function in the strategy, as "shop.agent:answer" or "src/agent.ts:answer"'
        )
    return written


def _variable(name: str) -> str:
    if not name.isidentifier():
        raise ValueError('takes the names of variables, such as "ORDERS_TOKEN", not their values')
    if GATEWAY_VARIABLES.fullmatch(name):
        raise ValueError(f"{name} is set by the gateway, which holds the real key; remove it")
    return name


def is_javascript(entry: str) -> bool:
    """Whether an entry names an export of a JavaScript or TypeScript file."""
    return entry.rpartition(":")[0].endswith(JAVASCRIPT)


Services = Annotated[list[Annotated[str, AfterValidator(_service)]], Field(max_length=32)]


class HarnessConfig(Table):
    """The [harness] table: the command, function or preset that runs a trial, and its access."""

    command: Command = ["python3", "agent.py"]
    """Runs in the strategy's folder."""
    preset: PresetName | None = None
    """A coding agent to run in place of `command`."""
    entry: Annotated[str, AfterValidator(_entry)] | None = None
    """A function to call in place of `command`."""
    python: Annotated[str, Field(min_length=1)] | None = None
    """The entry's interpreter; else `python3`."""
    timeout_seconds: Positive = 60
    """For a trial, less waits for the provider. A terminal task's own limit wins."""
    env: dict[str, str] = {}
    """More variables."""
    mounts: list[str] = []
    """More paths, read-only, each at its own absolute path."""
    allow: Services = []
    """Hosts that trials may reach, 32 at most. A bare host means ports 80 and 443."""
    decrypt: Services = []
    """Those of them whose HTTPS is recorded."""
    pass_env: list[Annotated[str, AfterValidator(_variable)]] = []
    """Secret variables for trials."""
    warm: bool = False
    """Import a Python entry once, and fork each trial."""
    writable: bool = False
    """Give each trial a copy of the strategy to write in."""

    @property
    def services(self) -> list[Address]:
        return list(dict.fromkeys(each for name in self.allow for each in addresses(name)))

    @property
    def decrypted(self) -> list[Address]:
        named = {each for name in self.decrypt for each in addresses(name)}
        return [address for address in self.services if address in named]

    @model_validator(mode="before")
    @classmethod
    def _program_as_command(cls, table: Any) -> Any:
        """Set `command` to the program that runs, so that callers need only read `command`."""
        if not isinstance(table, dict):
            return table
        key, entry = "a preset", table.get("entry")
        program = next((p for name, p in PROGRAMS.items() if name == table.get("preset")), None)
        if isinstance(entry, str):
            if program:
                raise ValueError("has both a preset and an entry; remove one")
            python = table["python"] if isinstance(table.get("python"), str) else ""
            key, program = "an entry", "node" if is_javascript(entry) else python or "python3"
        if program is None:
            return table
        if table.get("command", [program]) != [program]:
            raise ValueError(f"has both {key} and a command; remove the command")
        return table | {"command": [program]}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("python", "warm"):
            if getattr(self, key) and (not self.entry or is_javascript(self.entry)):
                raise ValueError(f'{key} is only for a Python entry, such as "shop.agent:answer"')
        for name in self.decrypt:
            if set(addresses(name)).isdisjoint(self.services):
                raise ValueError(f"decrypt names {name}, which allow lacks; add it there")
        return self
