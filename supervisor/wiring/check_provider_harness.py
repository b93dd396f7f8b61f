"""The strategy that `check-provider` runs: it asks the model once plainly and once as a stream."""

import json
import os
import sys
import urllib.error
import urllib.request
from pathlib import Path


def ask(word: str, stream: bool) -> str:
    """The model's reply to a word."""
    turns = {"system": Path("prompt.md").read_text("utf-8"), "user": word}
    messages = [{"role": role, "content": text} for role, text in turns.items()]
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"messages": messages, "stream": stream}).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
    )
    try:
        text = urllib.request.urlopen(request).read().decode()
    except urllib.error.HTTPError as error:
        sys.exit(error.read().decode())
    if not stream:
        return str(json.loads(text)["choices"][0]["message"].get("content") or "")
    lines = (line[5:] for line in text.split("\n") if line.startswith("data:"))
    events = [json.loads(line) for line in lines if line.strip() != "[DONE]"]
    deltas = (choice.get("delta", {}) for event in events for choice in event.get("choices", []))
    return "".join(delta.get("content") or "" for delta in deltas)


if __name__ == "__main__":
    task = json.load(sys.stdin)
    plain, streamed = ask(task["input"], False), ask(task["input"], True)
    if plain.strip() and not streamed.strip():
        sys.exit("The streamed reply was empty.")
    print(plain)
