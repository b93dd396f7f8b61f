"""Simulated agents that change by small, churning edits, for the climb's benchmark and its tests.

A strategy is the tuple of its edits, so a step can be taken out. Each task has a difficulty and a
topic. An edit moves the log odds of all tasks or of one topic, and also reshuffles some tasks:
`lasting` churn is inherited by its children, and `passing` churn is drawn anew for each strategy.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gates import Settings

Strategy = tuple[int, ...]
UNSEEN = 4000
TOPICS = 25


@dataclass(frozen=True)
class Spec:
    scope: str
    train: int
    validation: int
    difficulty: float = 3.5  # the spread of tasks, in log odds
    passing: float = 0.9
    lasting: float = 0.0
    noise: float = 0.0  # from trial to trial
    good: float = 0.25  # the share of edits that help
    gain: float = 0.22  # their mean size; 0.1 is about one point
    harm: float = 0.3
    topical: float = 0.0  # the share of edits that fix or break one topic
    graded: bool = False  # part scores
    start: float = 0.5


WORLDS = {
    "rows-500": Spec("sample", 250, 150),
    "rows-2500": Spec("sample", 1500, 500),
    "inherited-1000": Spec("sample", 500, 300, passing=0.0, lasting=0.35),
    "topics-1000": Spec("sample", 500, 300, passing=0.3, topical=0.6),
    "sampled-1000": Spec("sample", 500, 300, passing=0.4, noise=1.5),
    "graded-400": Spec("sample", 200, 120, graded=True),
    "agent-40": Spec("panel", 0, 40, passing=0.3, lasting=0.2, noise=1.5, topical=0.2),
    "exact-60": Spec("panel", 0, 60, passing=0.0, lasting=0.35, topical=0.3),
}


def null(spec: Spec) -> Spec:
    """No edit changes the mean. On a panel, churn would, so it goes too."""
    still = {"passing": 0.0, "lasting": 0.0} if spec.scope == "panel" else {}
    return replace(spec, gain=0.0, harm=0.0, topical=0.0, start=0.0, **still)


@dataclass
class World:
    spec: Spec
    seed: int
    trials: int = 0
    _edits: list[Any] = field(default_factory=list)
    _odds: dict[Strategy, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        spec = self.spec
        self._ideas, self._luck = (np.random.default_rng([self.seed, n]) for n in (1, 2))
        known = spec.train + spec.validation
        self._size = known + (UNSEEN if spec.scope == "sample" else 0)
        self.train = [str(at) for at in range(spec.train)]
        self.validation = [str(at) for at in range(spec.train, known)]
        self._base = self._ideas.normal(spec.start, spec.difficulty, self._size)
        self._topic = self._ideas.integers(TOPICS, size=self._size)

    def propose(self, parent: Strategy) -> Strategy:
        spec, ideas = self.spec, self._ideas
        helps = ideas.random() < spec.good
        size = ideas.exponential(spec.gain) if helps else -ideas.exponential(spec.harm)
        change = np.full(self._size, size)
        if ideas.random() < spec.topical:
            change = (self._topic == ideas.integers(TOPICS)) * (6.0 if helps else -6.0)
        self._edits.append(change + ideas.normal(0, spec.lasting, self._size))
        return (*parent, len(self._edits) - 1)

    def rebase(self, parent: Strategy, child: Strategy, onto: Strategy) -> Strategy:
        return (*onto, child[-1])

    def _log_odds(self, strategy: Strategy) -> Any:
        if strategy not in self._odds:
            own = np.random.default_rng([self.seed, 3, len(strategy), *strategy])
            churn = own.normal(0, self.spec.passing, self._size)
            self._odds[strategy] = self._base + churn + sum(self._edits[at] for at in strategy)
        return self._odds[strategy]

    def run_trial(self, task: str, strategy: Strategy) -> float:
        self.trials += 1
        odds = self._log_odds(strategy)[int(task)]
        if self.spec.noise:
            odds += self._luck.logistic(0, self.spec.noise / 1.8)
        return float(1 / (1 + np.exp(-odds)) if self.spec.graded else odds > 0)

    def truth(self, strategy: Strategy) -> float:
        """The mean score, in points, on the panel or on rows that no one has run."""
        spec, odds = self.spec, self._log_odds(strategy)
        odds = odds[-UNSEEN:] if spec.scope == "sample" else odds[spec.train :]
        scale = 1.0 if spec.graded else spec.noise / 1.8
        return 100 * float(np.mean(1 / (1 + np.exp(-odds / scale)) if scale else odds > 0))

    def play(self, policy: Callable[..., Any], iterations: int = 50, **more: Any) -> Any:
        given = {"train": self.train, "validation": self.validation, "studied": self.train[:48]}
        given |= {"seed": self.seed, "settings": Settings(scope=self.spec.scope)} | more
        return policy((), self.propose, self.run_trial, iterations=iterations, **given)
