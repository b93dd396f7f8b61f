"""The gate's figures, simulated: python -m benchmarks.gate_figures [--runs N] [SECTION ...]"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from random import Random
from statistics import fmean
from time import process_time

from benchmarks import gate_worlds as worlds
from benchmarks.gate_worlds import PANELS, Effect, Rates, Run, World, flip, rows, same
from gates import Gate, Mode, PerTaskBinomial, Settings

CANDIDATES = 50
IDEAS: dict[Effect, int] = {
    same: 50,
    worlds.worse: 27,
    worlds.fix: 8,
    worlds.lift: 2,
    worlds.spread: 2,
    worlds.trade: 7,
    worlds.erode: 4,
}
SAMPLE = Settings(scope="sample")
Table = Iterator[list[str]]


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}%" if whole else "-"


def mixed_run(run: Run, seen: Counter[str]) -> None:
    """Fifty candidates of every kind. One that changes nothing counts as `same`."""
    before, misled = run.score, False
    for _ in range(CANDIDATES):
        [effect] = run.ideas.choices(list(IDEAS), list(IDEAS.values()))
        candidate = effect(run.champion, run.ideas)
        improved = any(candidate[task] > rate + 1e-9 for task, rate in run.champion.items())
        kind = effect.__name__ if improved else "same"
        kept = run.hear(candidate).promoted
        seen.update({kind: 1, f"{kind} kept": kept})
        misled |= kept and not improved
    seen.update(misled=misled, trials=run.trials, rounds=run.rounds)
    seen.update(basis_points=round(10_000 * (run.score - before)))


def null_run(run: Run, effect: Effect = same) -> bool:
    return any(run.propose(effect).promoted for _ in range(CANDIDATES))


def panels(runs: int) -> Table:
    kinds = ("fix", "lift", "spread", "trade", "erode")
    yield ["Panel", "Rule", "Misled, null", "Misled, mixed", *kinds, "Trials", "Points won"]
    for name, world in PANELS.items():
        for rule, count in ((Gate, runs), (PerTaskBinomial, max(1, runs // 5))):
            seen: Counter[str] = Counter()
            for seed in range(count):
                seen["null"] += null_run(Run(world, seed, rule=rule))
                mixed_run(Run(world, seed, rule=rule), seen)
            yield [
                name,
                rule.__name__,
                percent(seen["null"], count),
                percent(seen["misled"], count),
                *(percent(seen[f"{kind} kept"], seen[kind]) for kind in kinds),
                f"{seen['trials'] / count / CANDIDATES:.0f}",
                f"{seen['basis_points'] / count / 100:.1f}",
            ]


def data_run(run: Run, seen: Counter[str]) -> None:
    """From a champion that fails nearly every row: a leap, two steps, and much junk."""
    steps = {2: flip(0.62, 0.01), 15: flip(0.1, 0.02), 30: flip(0.07, 0.015)}
    for number in range(CANDIDATES):
        churn = min(run.score / 2, run.ideas.uniform(0, 0.04))
        junk = run.ideas.choice([same, flip(churn, churn), flip(churn, run.score / 2)])
        kept = run.propose(steps.get(number, junk)).promoted
        seen["kept" if number in steps else "misled"] += kept
    seen.update(trials=run.trials, rounds=run.rounds)


def batches(runs: int) -> Table:
    yield ["Tasks", "Trials, 1 worker", "4 workers", "32 workers", "Busy, of 4", "Busy, of 32"]
    cases = [(name, world, Settings(), mixed_run) for name, world in PANELS.items()]
    for name, world, settings, play in [
        *cases,
        ("2,000 rows", rows(2000, 0.03, 77), SAMPLE, data_run),
    ]:
        seen = {width: Counter[str]() for width in (1, 4, 32)}
        for width, counts in seen.items():
            for seed in range(runs // 2):
                play(Run(world, seed, settings, width=width), counts)
        alone = seen[1]["trials"]
        yield [
            name,
            f"{alone / (runs // 2) / CANDIDATES:.0f}",
            *(f"{seen[width]['trials'] / alone - 1:+.0%}" for width in (4, 32)),
            *(f"{seen[width]['trials'] / seen[width]['rounds']:.1f}" for width in (4, 32)),
        ]


def hearings(
    count: int, start: Callable[[int], Run], effect: Effect, mode: Mode = "run"
) -> list[str]:
    """The share of one kind of candidate that a fresh gate promotes, and its mean trials."""
    verdicts = []
    for seed in range(count):
        run = start(seed)
        verdicts.append(run.hear(effect(run.champion, run.ideas), mode=mode))
    kept = sum(verdict.promoted for verdict in verdicts)
    return [percent(kept, count), f"{fmean(verdict.trials for verdict in verdicts):.0f}"]


def first(runs: int) -> Table:
    """The first candidate of a run, when the history is only the baseline."""
    effects = same, worlds.fix, worlds.lift, worlds.spread
    yield ["Panel", *(cell for effect in effects for cell in (effect.__name__, "Trials"))]
    for name in ("agent-20", "agent-80"):
        start = partial(Run, PANELS[name])
        yield [name, *(cell for effect in effects for cell in hearings(4 * runs, start, effect))]


def data_sets(runs: int) -> Table:
    yield ["Rows", "Accuracy", "Fixed", "Broken", "Kept", "Trials"]
    for size, groups, accuracy, up, down in [
        (2000, 77, 0.8, 0, 0),
        (2000, 77, 0.8, 0.01, 0.01),
        (2000, 77, 0.8, 0.05, 0.05),
        (2000, 77, 0.8, 0.02, 0.4),
        (2000, 77, 0.8, 0.04, 0.01),
        (2000, 77, 0.8, 0.06, 0.01),
        (2000, 77, 0.65, 0.075, 0.025),
        (2000, 77, 0.65, 0.1, 0.05),
        (2000, 77, 0.5, 0.15, 0.1),
        (1000, 77, 0.7, 0.075, 0.025),
        (100, 8, 0.15, 0.5, 0.05),
        (100, 8, 0.6, 0.25, 0.05),
    ]:
        start = partial(Run, rows(size, accuracy, groups), settings=SAMPLE, confirmations=3)
        shares = [f"{share:.1%}" for share in (up, down)]
        yield [f"{size:,}", f"{accuracy:.0%}", *shares, *hearings(3 * runs, start, flip(up, down))]


def data_runs(runs: int) -> Table:
    yield ["Rows", "Candidates", "Runs misled", "Gains kept", "Trials a run"]
    for size, groups, churn in ((2000, 77, 0.02), (2000, 77, 0.1), (100, 8, 0.1)):
        played = [Run(rows(size, 0.7, groups), seed, SAMPLE) for seed in range(runs)]
        misled = sum(null_run(run, flip(churn, churn)) for run in played)
        trials = f"{fmean(run.trials for run in played):,.0f}"
        yield [f"{size:,}", f"swap {churn:.0%} each way", percent(misled, runs), "-", trials]
    for size in (1000, 2000):
        seen: Counter[str] = Counter()
        for seed in range(runs):
            data_run(Run(rows(size, 0.03, 77), seed, SAMPLE), seen)
        shares = percent(seen["misled"], runs), percent(seen["kept"], 3 * runs)
        yield [f"{size:,}", "3 gains among junk", *shares, f"{seen['trials'] / runs:,.0f}"]


def harm(runs: int) -> Table:
    """Each candidate also fixes a task outright, so only conditions 2 and 3 can stop it."""
    yield ["Harm", "Promoted", "Trials", "Promoted, strict", "Trials, strict"]
    world = PANELS["agent-20"]

    def start(before: float, strict: bool, seed: int) -> Run:
        rates = replace(world, size=38).rates(Random(seed)) | {"victim": before, "prize": 0.0}
        return Run(world, seed, Settings(strict=strict), start=rates)

    def drop(after: float) -> Effect:
        return lambda rates, rng: rates | {"victim": after, "prize": 1.0}

    falls = [(0.95, 0.95), (0.8, 0.1), (0.95, 0.1), (0.95, 0.3), (0.95, 0.5), (0.95, 0.7)]
    cases = [(f"a task, {a} to {b}" if a > b else "none", a, drop(b)) for a, b in falls]
    for points in (3, 5, 10):
        cases.append(
            (f"the mean, {points} points", 0.95, partial(worlds.erode, points=points / 100))
        )
    for name, before, effect in cases:
        usual = hearings(10 * runs, partial(start, before, False), effect)
        yield [name, *usual, *hearings(2 * runs, partial(start, before, True), effect)]


def compare(runs: int) -> Table:
    yield ["Tasks", "Unchanged passes", "Trials", "One task broken passes", "Trials"]

    def one_broken(rates: Rates, rng: Random) -> Rates:
        return rates | {max(rates, key=rates.__getitem__): 0.05}

    for name, world in PANELS.items():
        start = partial(Run, world)
        unchanged = hearings(10 * runs, start, same, "regressions")
        yield [name, *unchanged, *hearings(2 * runs, start, one_broken, "regressions")]
    start = partial(Run, rows(2000, 0.8, 77), settings=SAMPLE)
    yield ["2,000 rows", *hearings(2 * runs, start, same, "regressions"), "-", "-"]


def creep(runs: int) -> Table:
    """Thirty candidates in a row, each 20% cheaper than the champion and slightly worse."""
    yield ["Tasks", "Loss each", "Promotions", "Mean loss", "Worst loss", "Trials"]
    count, cheaper = max(1, runs // 5), Settings(objective="tokens")
    for name, world, settings in (
        ("agent-20", PANELS["agent-20"], cheaper),
        ("2,000 rows", rows(2000, 0.8, 77), replace(cheaper, scope="sample")),
    ):
        for step in (0, 0.005, 0.015):
            losses, kept, trials = [], 0, 0
            for seed in range(count):
                run = Run(world, seed, settings)
                before = run.score
                for _ in range(30):
                    share = 1 - step / run.score
                    rates = {task: share * rate for task, rate in run.champion.items()}
                    if settings.scope == "sample":
                        rates = flip(0.005, 0.005 + step)(run.champion, run.ideas)
                    kept += run.hear(rates, price=0.8).promoted
                losses.append(100 * (before - run.score))
                trials += run.trials
            figures = (100 * step, kept / count, fmean(losses), max(losses))
            yield [name, *(f"{figure:.1f}" for figure in figures), f"{trials / count / 30:,.0f}"]


def speed(runs: int) -> Table:
    """Processor time for each trial. It includes the simulated agent, so it is an upper bound."""
    yield ["Tasks", "Scope", "Microseconds a trial"]
    for size in (120, 1000, 5000):
        panel: World = replace(PANELS["agent-20"], size=size)
        for world, settings, play in (
            (panel, Settings(), mixed_run),
            (rows(size, 0.03, size // 25), SAMPLE, data_run),
        ):
            seen: Counter[str] = Counter()
            began = process_time()
            for seed in range(max(1, 1200 // size)):
                play(Run(world, seed, settings), seen)
            each = 1e6 * (process_time() - began) / seen["trials"]
            yield [f"{size:,}", settings.scope, f"{each:.0f}"]


SECTIONS = {
    section.__name__: section
    for section in (panels, first, harm, data_sets, data_runs, batches, compare, creep, speed)
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the gate on simulated agents.")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--runs", type=int, default=50, help="scales every sample; 2 or more")
    args = parser.parse_args()
    if args.runs < 2 or set(args.sections) - set(SECTIONS):
        parser.error(f"give --runs 2 or more, and sections among {', '.join(SECTIONS)}")
    for name in args.sections or SECTIONS:
        header, *body = SECTIONS[name](args.runs)
        print(f"\n{name}\n")
        for cells in (header, ["---"] * len(header), *body):
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
