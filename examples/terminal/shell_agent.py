"""A shell agent: ask the model for a command, run it, show what it printed, and again."""

from __future__ import annotations

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

DECLARED = json.loads(Path(__file__).with_name("knobs.json").read_bytes())
KNOBS = {name: knob["value"] for name, knob in DECLARED.items()}
MAX_TURNS = 40
COMMAND_SECONDS = 120
SHOWN_BYTES = 4000
EFFORTS = ((0.75, "low"), (0.5, "medium"))  # once this share of the time is gone, this effort
COMMAND = re.compile(r"^```(?:sh|bash|shell)? *\n(.*?)\n```", re.DOTALL | re.MULTILINE)
SYSTEM = """\
You work in a Linux shell to complete the user's task. In each reply, think briefly, then give one
command in a block like this:

```sh
ls
```

You will be shown its exit code and output. Each command runs in a new shell, in the task's folder,
with no terminal and no input. Start a server in the background and it stays up. When the task is
done, reply with the word DONE and no block."""
# No times or host names: they would differ in every trial, and so in a replay.
SNAPSHOT = """\
echo "Folder: $PWD"; echo "User id: $(id -u)"; echo Files:; ls -Ap | head -n 40; printf Programs:
for p in bash python3 node gcc make git curl wget awk sed tar apt-get pip; do
  command -v $p >/dev/null && printf ' %s' $p
done"""


def shell(command: str) -> tuple[str, str]:
    """How it ended, and the start and end of its output."""
    with tempfile.TemporaryFile() as output:  # not a pipe, which a server would hold open
        process = subprocess.Popen(
            [shutil.which("bash") or "sh", "-c", command.replace("\0", "")],
            cwd=os.environ["SUPERVISOR_WORKDIR"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # so that a server outlives this agent's time-out
        )
        try:
            ending = f"Exit code {process.wait(COMMAND_SECONDS)}"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            ending = f"Killed after {COMMAND_SECONDS} seconds"
        file, half = output.fileno(), SHOWN_BYTES // 2
        cut = max(0, os.fstat(file).st_size - SHOWN_BYTES)
        mark = f"\n[{cut} bytes cut]\n".encode() if cut else b""
        data = os.pread(file, half, 0) + mark + os.pread(file, half, half + cut)
    return ending, data.decode(errors="replace")


def ask(request: dict[str, Any]) -> tuple[str, float]:
    """The reply, and when it was made. By the reply's own clock, a replay keeps the same time."""
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    connection.request("POST", f"{url.path}/chat/completions", json.dumps(request), headers)
    reply = json.load(connection.getresponse())
    if "choices" not in reply:
        sys.exit(f"The model refused: {reply}")
    return reply["choices"][0]["message"].get("content") or "", reply.get("created") or time.time()


def effort(seconds_gone: float) -> dict[str, str]:
    """Asking for nothing gets the configured effort, which is also the most that is given."""
    share = seconds_gone / float(os.environ["SUPERVISOR_SECONDS"])
    levels = [level for start, level in EFFORTS if share >= start]
    return {"reasoning_effort": levels[0]} if KNOBS["taper_effort"] and levels else {}


def main() -> None:
    task = json.load(sys.stdin)["input"]
    if KNOBS["snapshot"]:
        task += f"\n\nThe environment:\n{shell(SNAPSHOT)[1]}"
    # Only ever appended to, so that each prompt begins with the last and the cache serves it.
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task}]
    times: list[float] = []
    for _ in range(MAX_TURNS):
        text, made = ask({"messages": messages, **effort(times[-1] - times[0] if times else 0)})
        times.append(made)
        if command := COMMAND.search(text):
            result = ".\n".join(shell(command[1]))
        elif "DONE" in text:
            return print(text)
        else:
            result = "Give one command in a ```sh block, or reply DONE."
        messages.append({"role": "assistant", "content": text or "(nothing)"})
        messages.append({"role": "user", "content": result})
    return print(f"Stopped after {MAX_TURNS} turns.")


if __name__ == "__main__":
    main()
