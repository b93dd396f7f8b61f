"""How cost grows with the training file, a trial's calls and the strategy's files.

    python -m benchmarks.growth [rows] [calls] [files]

Each is a real run in the sandbox, with a shell script as the strategy and the improver.
"""

import os
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import median

from supervisor.journal.records import LessonsWritten, Trial
from supervisor.journal.store import read_entries
from tests.improver.server import Server, Turn
from tests.support import Toy

CHATTY = """\
import json, os, urllib.request as http
key, turns = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}, []
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
for number in range(%d):
    turns.append({"role": "user", "content": f"{number} " + "word " * 200})
    body = json.dumps({"messages": turns}).encode()
    reply = http.urlopen(http.Request(url, body, key))
    turns.append(json.load(reply)["choices"][0]["message"])
print("done")
"""


def rows(toy: Toy, count: int) -> dict[str, float]:
    made = (
        {"id": f"t{n}", "input": f"a{n} " + "word " * 15, "expected": "A"} for n in range(count)
    )
    toy.tasks("train", made)
    toy.set("", workers=1)
    toy.set("evidence", champion_trials=60)
    toy.run(0)
    entries = read_entries(toy.root / ".supervisor/journal.sqlite")
    ends = [e.at for e in entries if isinstance(e.record, Trial) and e.record.purpose == "train"]
    return {"seconds a training trial": (ends[-1] - ends[0]) / (len(ends) - 1)}


def calls(toy: Toy, count: int) -> dict[str, float]:
    with Server() as server:
        server.screen = lambda body: Turn(f"{len(body['messages'])} " + "said " * 200)
        toy.python_harness(CHATTY % count)
        toy.set("model", provider="openai", name="scripted", base_url=f"{server.url}/v1")
        toy.run(0, "--max-trials", 1)
    [trace] = (toy.root / ".supervisor/traces").glob("*/*/*.json")
    return {"kB a trace": trace.stat().st_size / 1000}


def files(toy: Toy, count: int) -> dict[str, float]:
    """Every file is editable and 4 kB long, and each proposal changes one line."""
    for number in range(count):
        toy.write(f"strategy_repo/notes/{number // 50}/{number}.md", f"{number} word\n" * 400)
    toy.set("strategy", max_bytes=60 << 20)
    toy.improver(*(f"echo {number} >> skills.txt; echo Try {number}." for number in range(6)))
    toy.run(1)
    before = disk_use(toy.root)
    toy.run(5)
    entries = read_entries(toy.root / ".supervisor/journal.sqlite")
    ends = [e.at for e in entries if isinstance(e.record, LessonsWritten) and e.record.candidate]
    return {
        "seconds an iteration": median(b - a for a, b in pairwise(ends[1:])),
        "MB an iteration": (disk_use(toy.root) - before) / 5e6,
    }


def disk_use(root: Path) -> int:
    """In bytes, with each hard-linked file counted once."""
    facts = (os.lstat(Path(top, name)) for top, ds, fs in os.walk(root) for name in ds + fs)
    return 512 * sum({each.st_ino: each.st_blocks for each in facts}.values())


SIZES = {rows: (10_000, 500_000), calls: (20, 200), files: (500, 5000)}


def main() -> None:
    for measure, sizes in SIZES.items():
        if sys.argv[1:] and measure.__name__ not in sys.argv:
            continue
        with tempfile.TemporaryDirectory() as folder:
            small, large = (measure(Toy(Path(folder, str(size))), size) for size in sizes)
        for name in small:
            print(
                f"{name}: {small[name]:.3f} with {sizes[0]:,} {measure.__name__}, "
                f"{large[name]:.3f} with {sizes[1]:,}: {large[name] / small[name]:.2f} times"
            )


if __name__ == "__main__":
    main()
