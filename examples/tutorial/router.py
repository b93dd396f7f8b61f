"""Route a support ticket to a team."""

import csv
import json
from pathlib import Path
from typing import Any

from openai import OpenAI

HERE = Path(__file__).parent
EXAMPLES = json.loads((HERE / "knobs.json").read_text())["examples"]["value"]
SOLVED = list(csv.reader((HERE / "solved.csv").read_text().splitlines()))
client = OpenAI()


def route(ticket: str) -> str:
    words = set(ticket.lower().split())
    similar = sorted(SOLVED, key=lambda row: -len(words & set(row[0].lower().split())))
    messages: list[Any] = [{"role": "system", "content": (HERE / "prompt.md").read_text()}]
    for text, team in reversed(similar[:EXAMPLES]):
        messages += [{"role": "user", "content": text}, {"role": "assistant", "content": team}]
    messages += [{"role": "user", "content": ticket}]
    reply = client.chat.completions.create(
        model="HuggingFaceTB/SmolLM2-135M-Instruct", messages=messages, max_tokens=4
    )
    return reply.choices[0].message.content or ""
