"""The climb's core: it opens races and hearings. `gates.climb` and `supervisor run` both drive it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from gates.case import Case
from gates.chain import ChainProcedure
from gates.gate import Gate
from gates.hearing import Hearing
from gates.history import History
from gates.race import Race, Rules
from gates.scores import Batch, Scores
from gates.steps import Estimate

FEWEST_RACE_ROWS = 20
MOST_RACE_ROWS = 2000
SET_ASIDE = 0.4  # of validation, for races, when there are too few training rows
SOLVED = 0.7  # the champion's mean from which races watch a task


@dataclass(frozen=True)
class RaceTasks:
    """Where races run. In the sample scope, no hearing counts these `validation` rows."""

    train: list[str] = field(default_factory=list)
    validation: list[str] = field(default_factory=list)


def race_tasks(
    scope: str, train: Sequence[str], validation: Sequence[str], studied: Collection[str], seed: int
) -> RaceTasks:
    """The panel; or else training rows, if possible those that the improver has not read."""
    if scope == "panel":
        return RaceTasks(validation=list(validation))
    rng, read = Random(f"races {seed}"), set(studied)
    unread = [row for row in train if row not in read]
    rows = unread if len(unread) >= FEWEST_RACE_ROWS else list(train)
    if len(rows) >= min(FEWEST_RACE_ROWS, max(1, len(validation) // 2)):
        return RaceTasks(train=rng.sample(rows, min(len(rows), MOST_RACE_ROWS)))
    count = min(MOST_RACE_ROWS, max(1, round(SET_ASIDE * len(validation))), len(validation))
    return RaceTasks(validation=rng.sample(list(validation), count))


def open_race(
    gate: Gate,
    name: str,
    tasks: Sequence[str],
    batches: Sequence[Batch],
    parent: Hashable,
    *,
    width: int = 1,
    sizes: tuple[int, int] | None = None,
    expected: float | None = None,
    groups: Mapping[str, str] | None = None,
    watch: bool = True,
) -> Race:
    """The plan depends on the arguments alone, so any number of races can be open at once.

    `name` seeds it, and `batches` are the earlier trials that it may use. `expected` is the same
    edit's gain in an earlier race. Without `watch`, protected tasks are not checked.
    """
    settings, rules = gate.settings, Rules(Scores(batches, parent), expected, sizes)
    if watch:
        rules.must_pass = gate.must_pass
        if settings.scope == "panel":
            rules.protected = [t for t, past in gate.history.pooled.items() if past.mean > SOLVED]
        else:
            rules.groups = groups or {}
    rng, limit = Random(f"race {gate.seed} {name}"), settings.trial_limit(len(tasks))
    return Race(Case(tasks, settings, History(), rng, width, limit), rules)


def open_hearing(
    gate: Gate,
    number: int,
    lead: Estimate,
    length: int,
    risk: float,
    *,
    width: int = 1,
    sizes: tuple[int, int] | None = None,
    raced: Collection[str] = (),
) -> Hearing:
    """The hearing of a challenger of `length` steps. Close it with `gate.close`.

    `raced` are the validation tasks that races ran on. In the sample scope they prove nothing.
    """
    case = gate.case(f"challenger {gate.seed} {number}", width, gate.settings)
    if gate.settings.scope == "sample" and (aside := set(raced)):
        case.tasks = [task for task in case.tasks if task not in aside]
    procedure = ChainProcedure(case, "run", risk, sizes, gate.groups, gate.must_pass, lead, length)
    return Hearing(case, procedure.steps())
