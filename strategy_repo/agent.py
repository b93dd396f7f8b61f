"""Answer one task: build a prompt as knobs.json says, ask the model, and tidy its reply.

It uses only the standard library, since importing an SDK would take longer than the model does.
"""

from __future__ import annotations

import difflib
import http.client
import json
import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from retrieval import Example, nearest

HERE = Path(__file__).parent
KNOBS = {name: k["value"] for name, k in json.loads((HERE / "knobs.json").read_bytes()).items()}
MOST_LABELS = 200


def text_of(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def load_examples() -> list[Example]:
    lines = Path(os.environ["SUPERVISOR_EXAMPLES"]).read_bytes().splitlines()
    rows = json.loads(b"[" + b",".join(lines) + b"]")
    return [(text_of(row["input"]), text_of(row["expected"])) for row in rows if "expected" in row]


def label_set(examples: list[Example]) -> list[str]:
    """Empty when answers do not recur, as then they are not labels."""
    labels = sorted({answer for _, answer in examples})
    return labels if len(labels) <= min(MOST_LABELS, len(examples) / 2) else []


def build_prompt(question: str, shown: list[Example], labels: list[str]) -> list[dict[str, str]]:
    system = (HERE / "prompts" / f"{KNOBS['prompt']}.md").read_text(encoding="utf-8").strip()
    if labels and KNOBS["list_labels"]:
        system += "\nLabels: " + ", ".join(labels)
    turns = [("system", system)]
    ordered = shown[::-1] if KNOBS["order"] == "nearest_last" else shown
    if shown and KNOBS["layout"] == "inline":
        solved = "".join(f"Input: {text}\nAnswer: {answer}\n\n" for text, answer in ordered)
        question = f"{solved}Input: {question}\nAnswer:"
    else:
        for text, answer in ordered:
            turns += [("user", text), ("assistant", answer)]
    return [{"role": role, "content": text} for role, text in [*turns, ("user", question)]]


def ask(messages: list[dict[str, str]], max_tokens: int) -> str:
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    body = json.dumps({"messages": messages, "max_tokens": max_tokens})
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    connection.request("POST", f"{url.path}/chat/completions", body, headers)
    reply = json.load(connection.getresponse())
    if "choices" not in reply:
        sys.exit(f"The model refused: {reply}")
    return str(reply["choices"][0]["message"].get("content") or "")


def tidy(reply: str, shown: list[Example], labels: list[str]) -> str:
    if KNOBS["cleanup"] == "none":
        return reply
    if KNOBS["cleanup"] == "closest_shown" and shown and labels:
        labels = [answer for _, answer in shown]
    if not labels:
        return reply.strip().split("\n")[0].strip(" .\"'`*")
    said = reply.strip().lower()
    if named := [label for label in labels if label.lower() in said]:
        return min(named, key=lambda label: (said.index(label.lower()), -len(label)))
    return max(labels, key=lambda label: difflib.SequenceMatcher(None, said, label.lower()).ratio())


def main() -> None:
    task = json.load(sys.stdin)
    question = text_of(task["input"])
    examples = load_examples()
    labels = label_set(examples)
    shown = nearest(question, examples, KNOBS["examples"], KNOBS["retrieval"])
    extra = "".join(f"\n{k}: {text_of(v)}" for k, v in task.items() if k not in ("id", "input"))
    # A label is a few tokens. A model that thinks before it answers needs far more than this.
    reply = ask(build_prompt(question + extra, shown, labels), max_tokens=20 if labels else 256)
    print(tidy(reply, shown, labels))


if __name__ == "__main__":
    main()
