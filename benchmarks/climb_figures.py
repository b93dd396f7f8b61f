"""The climb's figures in docs/results.md, from simulated runs whose truth is known.

    python -m benchmarks.climb_figures [TABLE ...] [--runs 30]

It is seeded. A fraction of the runs gives a rough answer sooner.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from types import SimpleNamespace
from typing import Any

from benchmarks.climb_worlds import WORLDS, Spec, World, null
from gates import Budget, Gate, climb

Row = list[object]


def higher_score(first: Any, propose: Any, run_trial: Any, **given: Any) -> Any:
    """Run each candidate once on validation, and keep it if it scores higher."""

    def total(strategy: Any) -> float:
        return sum(run_trial(task, strategy) for task in given["validation"])

    line, best = [first], total(first)
    for _ in range(given["iterations"]):
        if (score := total(child := propose(line[-1]))) > best:
            line, best = [*line, child], score
    return SimpleNamespace(champion=line[-1], challenger=line[-1], promotions=line[1:])


def any_task(first: Any, propose: Any, run_trial: Any, **given: Any) -> Any:
    """`Gate` on each candidate by itself."""
    gate, line = Gate(given["validation"], given["seed"], given["settings"]), [first]
    for _ in range(given["iterations"]):
        arms = {"champion": line[-1], "candidate": propose(line[-1])}
        if gate.judge(lambda task, arm, arms=arms: run_trial(task, arms[arm])).promoted:
            line.append(arms["candidate"])
    return SimpleNamespace(champion=line[-1], challenger=line[-1], promotions=line[1:])


def played(policy: Any, spec: Spec, runs: int, **more: Any) -> list[float]:
    """Mean points won and offered, the share of runs misled, and mean trials."""
    rows = []
    for world in (World(spec, seed) for seed in range(runs)):
        end = world.play(policy, **more, **{"rebase": world.rebase} if more else {})
        line = [world.truth(strategy) for strategy in ((), *end.promotions)]
        misled = any(after <= before for before, after in pairwise(line))
        offered = world.truth(end.challenger) - line[0]
        rows.append((line[-1] - line[0], offered, misled, world.trials))
    return [fmean(column) for column in zip(*rows, strict=True)]


def whole_runs(runs: int) -> Iterator[Row]:
    yield ["World", "Higher score", "`any-task`", "The climb", "With the challenger"]
    for name, spec in WORLDS.items():
        results = [played(policy, spec, runs) for policy in (higher_score, any_task, climb)]
        cells = [f"{won:.1f} / {misled:.0%} / {trials:,.0f}" for won, _, misled, trials in results]
        yield [name, *cells, f"{results[-1][1]:.1f}"]


def nights(runs: int) -> Iterator[Row]:
    """Edits that only churn, on the same rows, night after night. Any promotion is false."""
    yield ["World", "Nights", "Workspaces misled", "Error budget left"]
    for name in ("rows-500", "inherited-1000", "agent-40"):
        spec, misled, left = null(WORLDS[name]), 0, []
        for seed in range(runs):
            world, budget, promoted = World(spec, seed), Budget(), False
            for _ in range(5):
                end = world.play(climb, 10, budget=budget)
                budget, promoted = end.budget, promoted or bool(end.promotions)
            misled += promoted
            left.append(budget.left)
        yield [name, 5, f"{misled} of {runs}", f"{fmean(left):.0%}"]


def splits(runs: int) -> Iterator[Row]:
    """Points won, by validation's share of a file of which a fifth is sealed."""
    shares = (0.2, 0.3, 0.4)
    yield ["Rows", *(f"{share:.0%}" for share in shares)]
    for rows in (400, 800):
        sizes = [(round((0.8 - share) * rows), round(share * rows)) for share in shares]
        small = replace(WORLDS["rows-500"], gain=0.15)
        specs = [replace(small, train=train, validation=held) for train, held in sizes]
        yield [f"{rows:,}", *(f"{played(climb, spec, runs)[0]:.1f}" for spec in specs)]


def parallel(runs: int) -> Iterator[Row]:
    """The same 50 edits, one at a time and four at a time."""
    yield ["World", "`parallel = 1`", "`parallel = 4`", "Share of the points"]
    for name, spec in WORLDS.items():
        results = [played(climb, spec, runs, parallel=width) for width in (1, 4)]
        cells = [f"{won:.1f} / {misled:.0%} / {trials:,.0f}" for won, _, misled, trials in results]
        yield [name, *cells, f"{results[1][0] / results[0][0]:.0%}"]


TABLES = {table.__name__: table for table in (whole_runs, nights, splits, parallel)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; by default all")
    parser.add_argument("--runs", type=int, default=30)
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"no table is called {unknown.pop()}")
    for name in options.tables or TABLES:
        print(f"\n{name}")
        for at, row in enumerate(TABLES[name](options.runs)):
            print(f"| {' | '.join(map(str, row))} |", flush=True)
            if not at:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
