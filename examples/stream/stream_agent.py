"""Classify one message from the labelled ones seen so far, or learn its label."""

from __future__ import annotations

import difflib
import json
import os
import sys
from pathlib import Path
from typing import Any

from client import HERE, ask, knobs
from retrieval import Example, nearest

KNOBS = knobs()
SEEN = Path(os.environ["SUPERVISOR_STATE"], "seen.jsonl")


def learn(row: dict[str, Any]) -> None:
    if KNOBS["keep"] == "all" or row["score"] < 1:
        with SEEN.open("a", encoding="utf-8") as file:
            file.write(json.dumps([row["input"], row["expected"]]) + "\n")


def classify(message: str, shown: list[Example]) -> str:
    """`shown` has the most telling example first. The reply is mapped to one of its labels."""
    turns = [("system", (HERE / "prompts/plain.md").read_text(encoding="utf-8").strip())]
    for text, label in shown[::-1]:
        turns += [("user", text), ("assistant", label)]
    reply = ask([*turns, ("user", message)], max_tokens=16).strip()
    labels = [label for _, label in shown] or [reply]
    return max(labels, key=lambda label: difflib.SequenceMatcher(None, reply, label).ratio())


def verify(message: str, draft: str, seen: list[Example]) -> str:
    """Ask again, with the nearest examples that confirm the draft and that challenge it."""
    ranked, each = nearest(message, seen, len(seen), "stems"), KNOBS["examples"] // 2
    confirming = [example for example in ranked if example[1] == draft][:each]
    challenging = [example for example in ranked if example[1] != draft][:each]
    return classify(message, sorted(confirming + challenging, key=ranked.index))


def predict(message: str) -> str:
    lines = SEEN.read_bytes().splitlines() if SEEN.exists() else []
    seen = [(text, label) for text, label in map(json.loads, lines)]
    if KNOBS["choose"] == "recent":
        return classify(message, seen[::-1][: KNOBS["examples"]])
    draft = classify(message, nearest(message, seen, KNOBS["examples"], "stems"))
    return verify(message, draft, seen) if KNOBS["verify"] and seen else draft


def main() -> None:
    row = json.load(sys.stdin)
    if os.environ.get("SUPERVISOR_PHASE") == "learn":
        learn(row)
    else:
        print(predict(row["input"]))


if __name__ == "__main__":
    main()
