"""The model and the training rows, with only the standard library: importing an SDK would take
longer than the model does."""

from __future__ import annotations

import http.client
import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

HERE = Path(__file__).parent
Turn = tuple[str, str]  # a role and its text


def knobs() -> dict[str, Any]:
    return {name: k["value"] for name, k in json.loads((HERE / "knobs.json").read_bytes()).items()}


def training_rows() -> list[dict[str, Any]]:
    lines = Path(os.environ["SUPERVISOR_EXAMPLES"]).read_bytes().splitlines()
    return list(json.loads(b"[" + b",".join(lines) + b"]"))


def ask(turns: list[Turn], max_tokens: int) -> str:
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    messages = [{"role": role, "content": text} for role, text in turns]
    body = json.dumps({"messages": messages, "max_tokens": max_tokens})
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    connection.request("POST", f"{url.path}/chat/completions", body, headers)
    reply = json.load(connection.getresponse())
    if "choices" not in reply:
        sys.exit(f"The model refused: {reply}")
    return str(reply["choices"][0]["message"].get("content") or "")
