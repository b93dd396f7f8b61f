"""Solve one word problem, as knobs.json says."""

from __future__ import annotations

import json
import sys

from client import HERE, Turn, ask, knobs, training_rows
from retrieval import nearest

KNOBS = knobs()


def worked_examples(question: str) -> list[Turn]:
    pairs = [
        (row["input"], f"{row['solution']}\n#### {row['expected']}")
        for row in (training_rows() if KNOBS["examples"] else [])
    ]
    if KNOBS["retrieval"] == "fixed":  # the same for every task, so the prompt is cached
        shown = pairs[: KNOBS["examples"]]
    else:
        shown = nearest(question, pairs, KNOBS["examples"], KNOBS["retrieval"])[::-1]
    return [turn for asked, worked in shown for turn in (("user", asked), ("assistant", worked))]


def main() -> None:
    question = json.load(sys.stdin)["input"]
    instruction = (HERE / "prompts" / f"{KNOBS['prompt']}.md").read_text(encoding="utf-8").strip()
    turns = [("system", instruction), *worked_examples(question), ("user", question)]
    print(ask(turns, max_tokens=320))


if __name__ == "__main__":
    main()
