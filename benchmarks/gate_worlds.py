"""Simulated agents whose true scores are known, for the gate's benchmark and its tests."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from math import exp, log
from random import Random

from gates import Arm, Gate, Mode, Request, Result, Settings, Verdict

Rates = dict[str, float]
Effect = Callable[[Rates, Random], Rates]


@dataclass(frozen=True)
class World:
    """`draw` gives one task's true mean. With `jitter`, scores are fractions and not coin flips."""

    size: int
    draw: Callable[[Random], float]
    jitter: float | None = None
    drift: float = 0.0  # the step, at each trial, of a random walk in log odds that both arms share
    groups: int = 0

    def rates(self, rng: Random) -> Rates:
        return {f"task-{i}": self.draw(rng) for i in range(self.size)}


def _agent(rng: Random) -> float:
    return rng.betavariate(0.5, 0.28)


PANELS = {
    "agent-20": World(20, _agent),
    "agent-80": World(80, _agent),
    "coins-30": World(30, lambda rng: rng.uniform(0.2, 0.8)),
    "exact-40": World(40, lambda rng: float(rng.random() < 0.6)),
    "graded-25": World(25, lambda rng: rng.uniform(0.15, 0.95), jitter=0.1),
    "drifting-40": World(40, _agent, drift=0.015),
}


def rows(size: int, accuracy: float, groups: int = 0) -> World:
    """A data set on which each row always passes or always fails."""
    return World(size, lambda rng: float(rng.random() < accuracy), groups=groups)


def _shift(rate: float, log_odds: float) -> float:
    scaled = rate * exp(log_odds)
    return scaled / (scaled + 1 - rate)


def _pick(rates: Rates, rng: Random, count: int, low: float, high: float) -> list[str]:
    tasks = [task for task, rate in rates.items() if low <= rate <= high]
    return rng.sample(tasks, min(count, len(tasks)))


def same(rates: Rates, rng: Random) -> Rates:
    return rates


def worse(rates: Rates, rng: Random) -> Rates:
    share = rng.uniform(0.3, 0.97)
    return {task: share * rate for task, rate in rates.items()}


def fix(rates: Rates, rng: Random, count: int = 0) -> Rates:
    weak = _pick(rates, rng, count or rng.randint(1, 4), 0, 0.35)
    return rates | {task: rng.uniform(0.8, 1) for task in weak}


def lift(rates: Rates, rng: Random) -> Rates:
    """Every task's odds rise, by a factor of 2 to 4. Tasks that never pass stay so."""
    log_odds = log(rng.uniform(2, 4))
    return {task: _shift(rate, log_odds) for task, rate in rates.items()}


def spread(rates: Rates, rng: Random) -> Rates:
    """A quarter of the failures on every task become passes."""
    return {task: rate + (1 - rate) / 4 for task, rate in rates.items()}


def trade(rates: Rates, rng: Random) -> Rates:
    """Fixes some tasks and breaks a solved one."""
    broken = _pick(rates, rng, 1, 0.8, 1)
    return fix(rates, rng) | {task: rng.uniform(0, 0.1) for task in broken} if broken else rates


def erode(rates: Rates, rng: Random, points: float = 0.12) -> Rates:
    """Fixes one task, and takes enough from the rest for the mean to fall by `points`."""
    fixed = dict.fromkeys(_pick(rates, rng, 1, 0, 0.35), 0.95)
    rest = sum(rate for task, rate in rates.items() if task not in fixed)
    share = (sum(rates.values()) - points * len(rates) - sum(fixed.values())) / rest
    return {task: max(0.0, share) * rate for task, rate in rates.items()} | fixed


def flip(up: float, down: float) -> Effect:
    """Fixes and breaks these shares of a data set's rows."""

    def effect(rates: Rates, rng: Random) -> Rates:
        fixed = _pick(rates, rng, round(up * len(rates)), 0, 0)
        broken = _pick(rates, rng, round(down * len(rates)), 1, 1)
        return rates | dict.fromkeys(fixed, 1.0) | dict.fromkeys(broken, 0.0)

    return effect


@dataclass
class Run:
    """A gate, the champion that it guards, and the trials spent so far."""

    world: World
    seed: int
    settings: Settings = field(default_factory=Settings)
    rule: type[Gate] = Gate
    width: int = 1
    start: Rates | None = None
    confirmations: int = 0

    def __post_init__(self) -> None:
        self.ideas, self._noise = Random(f"ideas {self.seed}"), Random(f"noise {self.seed}")
        self.champion = self.start or self.world.rates(self.ideas)
        tasks, count = list(self.champion), self.world.groups
        self.groups = {task: f"group-{i % count}" for i, task in enumerate(tasks)} if count else {}
        self.gate = self.rule(
            tasks, self.seed, self.settings, groups=self.groups, confirmations=self.confirmations
        )
        self.trials = self.rounds = self.heard = 0
        self._weather = 0.0
        for task in self.gate.baseline():
            self.gate.observe(task, self._trial(self.champion[task], 1.0))
        self.rounds = -(-self.trials // self.width)

    def _trial(self, rate: float, price: float) -> Result:
        self.trials += 1
        world, noise = self.world, self._noise
        if world.drift:
            self._weather = 0.9999 * self._weather + noise.gauss(0, world.drift)
            rate = _shift(rate, self._weather)
        cost = price * noise.lognormvariate(0, 0.3) if self.settings.objective != "score" else 0.0
        if world.jitter is None:
            return Result(float(noise.random() < rate), cost)
        reach = min(world.jitter * 3**0.5, rate, 1 - rate)
        return Result(min(1.0, max(0.0, rate + noise.uniform(-reach, reach))), cost)

    def hear(self, candidate: Rates, *, price: float = 1.0, mode: Mode = "run") -> Verdict:
        """Judge a candidate whose trials cost `price` times the champion's."""
        self.heard += 1
        arms: dict[Arm, tuple[Rates, float]] = {
            "champion": (self.champion, 1.0),
            "candidate": (candidate, price),
        }
        hearing = self.gate.open(self.heard, width=self.width, mode=mode)
        trials: list[tuple[Request, Result]] = []
        while hearing.verdict is None:
            requests = hearing.ask()
            self.rounds += -(-len(requests) // self.width)
            for request in requests:
                rates, cost = arms[request.arm]
                result = self._trial(rates[request.task], cost)
                trials.append((request, result))
                hearing.tell(request.index, result)
        self.gate.close(trials, hearing.verdict)
        if hearing.verdict.promoted:
            self.champion = candidate
        return hearing.verdict

    def propose(self, effect: Effect) -> Verdict:
        return self.hear(effect(self.champion, self.ideas))

    @property
    def score(self) -> float:
        return sum(self.champion.values()) / len(self.champion)
