"""Makes the sample workspace of the format that this checkout writes.

    python -m tests.samples.make tests/samples/format-N.tar.gz

Run it once for each format, with the release that brought the format in. A stored sample is never
made again, as it stands for workspaces that people have. Its model was a scripted server.
saved-N.zip is what `supervisor save --file` of saved-record format N makes of format-2.tar.gz.
"""

import io
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.improver.server import Server, Turn
from tests.support import HARNESS, Toy

# It repeats itself, so that its traces are packed.
ASK = """\
import json, os, urllib.request as http
body = json.dumps({"messages": [{"role": "user", "content": "Hi " * 999}] * 20}).encode()
key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
http.urlopen(http.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, key))
"""
# Only the second candidate calls the model, so the sample can carry on without one.
PROPOSALS = [
    "echo b >> skills.txt; echo Teach b.",
    "echo ask >> skills.txt; echo Ask the model.",
    "echo Mine. > README.md",
    "echo c >> skills.txt; echo Teach c.",
    "echo z >> skills.txt; echo Teach z.",
]
LEFT_OUT = ("hooks", "evidence")  # git's samples, and what each run writes anew


def live(toy, server):
    toy.write("strategy_repo/ask.py", ASK)
    toy.write("strategy_repo/agent.sh", f"! grep -qx ask skills.txt || python3 ask.py\n{HARNESS}")
    for split, words in {"train": ["barrel"], "validation": ["biscuit", "custard"]}.items():
        toy.tasks(split, [{"id": f"task-{w}", "input": w, "expected": w.upper()} for w in words])
    toy.tasks("test", [{"id": "task-buffalo", "input": "buffalo", "expected": "BUFFALO"}])
    toy.set("", sandbox="auto")
    toy.set("gate", rule="any-task")  # a hearing of its own, to be stopped in the middle
    toy.set("gate", alpha=0.5, regression_miss=0.5, erosion_margin=0.5, erosion_miss=0.5)
    toy.set("model", provider="openai", name="scripted", base_url=f"{server.url}/v1")
    toy.set("improver", repairs=0)
    toy.improver(*PROPOSALS, reflect="echo Lesson $SUPERVISOR_ITERATION.")
    server.screen = lambda _: Turn("Hello.")
    toy.run(3)
    toy.cli("test")
    toy.cli("apply")
    toy.run(1, "--max-trials", 6)
    assert toy.outcomes() == ["promoted", "rejected", "invalid", "pending"]


def anonymous(entry: tarfile.TarInfo):
    if Path(entry.name).name in LEFT_OUT:
        return None
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        live(toy := Toy(Path(folder, "workspace")), server)
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
            archive.add(toy.root, ".", filter=anonymous)
        Path(sys.argv[1]).write_bytes(packed.getvalue())
