"""Keep the keys in the user's environment out of everything that is recorded."""

import copy
import json
import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

SECRET_NAME = re.compile(r"(KEY|TOKEN(_BEDROCK)?|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$", re.I)
# Long, or not just letters: a password such as "postgres" would also match ordinary text.
KEY_LIKE = re.compile(r".{16,}|(?=.*[A-Za-z])(?=.*[^A-Za-z]).{8,}", re.DOTALL)


class Secrets:
    """Finds and redacts the values of secret environment variables."""

    def __init__(
        self, also: Iterable[str | None] = (), passed: Mapping[str, str] | None = None
    ) -> None:
        """`passed` are handed to trials, so they are hidden even if they look like words."""
        named = set(also)
        self.values = {
            name: value.strip()
            for name, value in os.environ.items()
            if (name in named or SECRET_NAME.search(name)) and KEY_LIKE.fullmatch(value.strip())
        } | {name: value.strip() for name, value in (passed or {}).items()}

    def only(self, name: str | None, *others: str) -> "Secrets":
        one = copy.copy(self)
        one.values = {key: value for key, value in self.values.items() if key in (name, *others)}
        return one

    def hide(self, text: str) -> str:
        for name, value in self.values.items():
            escaped = json.dumps(value)[1:-1]
            # A trace holds JSON inside JSON, and a token may be in a URL.
            for form in {
                value,
                escaped,
                json.dumps(escaped)[1:-1],
                quote(value, "", errors="replace"),
            }:
                text = text.replace(form, f"[{name} hidden]")
        return text

    def find(self, text: str) -> str | None:
        """The name of a variable whose value is in `text`."""
        found = (name for name, value in self.values.items() if value in text)
        return next((name for name in found if KEY_LIKE.fullmatch(self.values[name])), None)
