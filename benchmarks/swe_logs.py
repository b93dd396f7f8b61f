"""Our log parsers beside SWE-bench's own, on real logs.

    pip install swebench
    python -m benchmarks.swe_logs FOLDER...

Each log's name begins with its instance's id, as in aorwall/SWE-bench-docker's evaluations/.
A dataset lists the tests that SWE-bench's parser saw pass, so we must see those pass too.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from swebench.harness.log_parsers.python import MAP_REPO_TO_PARSER_PY

from supervisor.tasks.kinds.swe.verdict import Report, worst_result
from supervisor.tasks.readers.swe_instance import PROGRESS
from supervisor.tasks.readers.swe_logs import PARSERS, without_namesakes

PASSES, FAILURES = ("PASSED", "XFAIL"), ("FAILED", "ERROR")


def disagreements(repo: str, log: str) -> tuple[int, list[str]]:
    theirs = MAP_REPO_TO_PARSER_PY[repo]
    report = Report(worst_result(without_namesakes(PARSERS[theirs.__name__](log))))
    judged = {
        name: status in PASSES
        for name, status in theirs(log, None).items()
        if status in PASSES + FAILURES and not PROGRESS.fullmatch(name)
    }
    wrong = [name for name, passed in judged.items() if (report.status(name) in PASSES) != passed]
    return len(judged), [f"{name!r}: {report.status(name)}" for name in wrong]


def main() -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for path in sorted(path for folder in sys.argv[1:] for path in Path(folder).glob("*.log")):
        instance = path.name.partition(".")[0]
        repo = instance.rpartition("-")[0].replace("__", "/")
        log = path.read_text("utf-8", "replace").rpartition(">>>>> Applied Patch")[2]
        tests, wrong = disagreements(repo, log)
        counts[repo].update(
            logs=1, tests=tests, differ=len(wrong), logs_that_differ=int(bool(wrong))
        )
        for line in wrong[:3]:
            print(f"{instance}: {line}")
    for repo, count in [*counts.items(), ("all", sum(counts.values(), Counter()))]:
        print(repo, dict(count))


if __name__ == "__main__":
    main()
