"""The gate's settings, and the thresholds that follow from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

Scope = Literal["panel", "sample"]
Objective = Literal["score", "tokens", "dollars", "size"]


class Protection(NamedTuple):
    """A fall from `level` or more to `floor` or less is missed at most `miss` of the time."""

    level: float
    floor: float
    miss: float


class Tolerance(NamedTuple):
    """A loss of `margin` or more in mean score is missed at most `miss` of the time."""

    margin: float
    miss: float


STRICT_PROTECTION = Protection(level=0.9, floor=0.5, miss=0.1)
STRICT_MARGIN = 0.03


@dataclass(frozen=True)
class Settings:
    """The gate's settings, which are the keys of [gate]. docs/gate.md explains the guarantee."""

    scope: Scope = "panel"
    """Whether validation is the tasks that matter, or a sample of them."""
    alpha: float = 0.05
    """The error budget."""
    objective: Objective = "score"
    """Also promote what is no worse and cheaper in this."""
    allowed_regressions: int = 0
    """Tasks or groups that one promotion may break. Never a `must_pass` task."""
    strict: bool = False
    """Also catch 90% of falls from 0.9 to 0.5, and narrow `erosion_margin` to 0.03."""
    max_trials: int | None = None
    """For a race or hearing. Else 600 + 14 / margin², plus 20 a task (60 if strict, 4 a row)."""
    protect_level: float = 0.8
    """The champion's mean from which a task or group is protected."""
    regression_floor: float = 0.1
    """A fall to this or less counts as broken."""
    regression_miss: float = 0.02
    """How often such a fall may be missed."""
    erosion_margin: float = 0.08
    """The loss in mean score to rule out. Half of it costs up to four times the trials."""
    erosion_miss: float = 0.05
    """How often such a loss may be missed."""
    false_veto: float = 0.02
    """How often a harmless change may be vetoed."""
    min_gain: float = 0.05
    """For `any-task` on a sample: the gain that the screen lets through."""
    cheaper_margin: float = 0.03
    """The score that cheaper champions may give up, in all."""
    min_saving: float = 0.01
    """The share that a cheaper candidate must save."""
    guard: Sequence[str] = ()
    """Metrics that may not fall."""
    guard_margin: float = 0.05
    """The fall to rule out. Twice that takes a quarter of the trials."""
    guard_miss: float = 0.05
    """How often such a fall may be missed."""

    def __post_init__(self) -> None:
        self._need("guard", not isinstance(self.guard, str), "a list of metrics' names")
        object.__setattr__(self, "guard", tuple(dict.fromkeys(self.guard)))
        for name, kind in (("scope", Scope), ("objective", Objective)):
            choices = get_args(kind)
            self._need(name, getattr(self, name) in choices, f"one of {', '.join(choices)}")
        for name in ("alpha", "regression_miss", "erosion_miss", "false_veto", "guard_miss"):
            self._need(name, 0 < getattr(self, name) <= 0.5, "a chance above 0 and at most 0.5")
        for name in ("erosion_margin", "cheaper_margin", "min_gain", "guard_margin"):
            self._need(name, 0.001 <= getattr(self, name) <= 0.5, "a score from 0.001 to 0.5")
        self._need("protect_level", 0 < self.protect_level < 1, "a rate above 0 and below 1")
        self._need(
            "regression_floor",
            0 < self.regression_floor < self.protect_level,
            f"a rate above 0 and below protect_level ({self.protect_level})",
        )
        self._need("min_saving", 0 <= self.min_saving < 1, "a share from 0 to below 1")
        self._need("allowed_regressions", self.allowed_regressions >= 0, "0 or more")
        self._need(
            "max_trials",
            self.max_trials is None or self.max_trials >= 1,
            "1 or more, or leave it out to scale it to the tasks",
        )

    def _need(self, name: str, holds: bool, fix: str) -> None:
        if not holds:
            raise ValueError(f"{name} is {getattr(self, name)!r}; set it to {fix}")

    def share(self, k: int) -> float:
        """The error budget of the k-th confirmation. The shares telescope to `alpha`."""
        return self.alpha * 10 / ((k + 9) * (k + 10))

    def protections(self, *, must_pass: bool = False) -> list[Protection]:
        own = Protection(self.protect_level, self.regression_floor, self.regression_miss)
        if must_pass:
            miss = min(STRICT_PROTECTION.miss, self.regression_miss)
            return [own, STRICT_PROTECTION._replace(miss=miss)]
        return [own, STRICT_PROTECTION] if self.strict else [own]

    def tolerance(self, *, cheaper: bool = False) -> Tolerance:
        margin = self.erosion_margin
        if self.strict:
            margin = min(margin, STRICT_MARGIN)
        if cheaper:
            margin = min(margin, self.cheaper_margin)
        return Tolerance(margin, self.erosion_miss)

    def trial_limit(self, tasks: int) -> int:
        """The most trials for one candidate. The default is a backstop that few hearings meet."""
        if self.max_trials is not None:
            return self.max_trials
        margin = self.tolerance(cheaper=self.objective != "score").margin
        per_task = 4 if self.scope == "sample" else 60 if self.strict else 20
        guards = len(self.guard) * round(7 / self.guard_margin**2)
        return 600 + per_task * tasks + round(14 / margin**2) + guards
