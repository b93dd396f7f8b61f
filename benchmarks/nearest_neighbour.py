"""The no-model baseline: answer each sealed task as its nearest training task by BM25.

    python benchmarks/nearest_neighbour.py WORKSPACE

It uses bm25s, not the starter's own retrieval. Where `supervisor test` has run, it also gives the
champion's paired difference from this baseline.
"""

import sys
from pathlib import Path

import bm25s

from supervisor.config.workspace import Workspace
from supervisor.journal.store import read_state
from supervisor.reports.intervals import Estimate, gain_interval, score_interval
from supervisor.tasks.task import Task, TaskSets


def neighbour_scores(train: list[Task], test: list[Task]) -> dict[str, float]:
    def words(tasks: list[Task]) -> object:
        return bm25s.tokenize([t.row["input"] for t in tasks], stopwords=None, show_progress=False)

    index = bm25s.BM25()
    index.index(words(train), show_progress=False)
    nearest, _ = index.retrieve(words(test), k=1, show_progress=False)
    pairs = zip(test, nearest, strict=True)
    return {task.id: float(train[at].expected == task.expected) for task, [at] in pairs}


def points(estimate: Estimate) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(*(100 * value for value in estimate.values()))


def main() -> None:
    workspace = Workspace.find(Path(sys.argv[1]))
    tasks, state = TaskSets.load(workspace), read_state(workspace.journal)
    scores = neighbour_scores(list(tasks.train.values()), list(tasks.test.values()))
    print(f"nearest neighbour, {len(scores)} tasks: {points(score_interval([*scores.values()]))}")
    for name in state.batches:
        trials = state.batch(name)
        if name.startswith("test/") and trials and trials[0].commit == state.champion:
            gain = gain_interval([scores[t.task] for t in trials], [t.score for t in trials])
            print(f"champion minus that, {len(trials)} tasks: {points(gain)}")


if __name__ == "__main__":
    main()
