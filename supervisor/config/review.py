"""The [review] table."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from supervisor.config.table import Positive, Table, Url

LOOPBACK = ("127.0.0.1", "::1", "localhost")
UNFIT_FOR_GIT = re.compile(r"^$|^[-/]|[\s~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|[/.]$")


def _git_name(name: str) -> str:
    if UNFIT_FOR_GIT.search(name) or not name.isprintable():
        raise ValueError("is not a name that git accepts; write it like main or origin")
    return name


def _repository(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*/(?!\.+$)[\w.-]+", name, re.ASCII):
        raise ValueError("is not a repository's name; write it like owner/name")
    return name


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("must name a variable, such as GITHUB_TOKEN, and not hold the token")
    return name


def _safe_for_a_token(url: str) -> str:
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("must hold no password or query; the token comes from review.token_env")
    if parts.scheme != "https" and parts.hostname not in LOOPBACK:
        raise ValueError("would send the token unencrypted; use https")
    return url.rstrip("/")


GitName = Annotated[str, AfterValidator(_git_name)]


class ReviewConfig(Table):
    """The [review] table: approval of promotions, and pull requests."""

    approval: bool = False
    """Hold each promotion until it is approved or merged."""
    pull_requests: bool = False
    """`run` opens pull requests as it goes."""
    poll_seconds: Positive = 60
    """How often a waiting run looks."""
    single: bool | None = None
    """One pull request for all. Else as those that are open, or stacked."""
    remote: GitName | None = None
    """Else the only one, or `origin`."""
    base: GitName | None = None
    """Else as last time, or the remote's default branch."""
    branch_prefix: GitName = "supervisor"
    """How branch names begin."""
    repository: Annotated[str, AfterValidator(_repository)] | None = None
    """`"owner/name"`, if the remote does not tell."""
    api_url: Annotated[Url, AfterValidator(_safe_for_a_token)] | None = None
    """For Enterprise Server or an SSH alias, as `https://HOST/api/v3`."""
    examples: Annotated[int, Field(ge=0, le=20)] = 3
    """Answers shown before and after, of each kind."""
    token_env: Annotated[str, AfterValidator(_variable)] | None = None
    """Else `GITHUB_TOKEN` or `GH_TOKEN`."""
