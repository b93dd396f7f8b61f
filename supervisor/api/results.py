"""What the API returns. Each class has the fields of its command's `--json`, as attributes."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from supervisor.gateway.usage import Usage

Interval = tuple[float, float]


class Result(BaseModel):
    """`model_dump()` gives plain data, and `model_dump_json()` JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Race(Result):
    """A candidate's unproven gain over its parent."""

    gain: float
    interval: Interval


class Candidate(Result):
    """One proposal and its verdict. Scores and gains run from 0 to 1."""

    id: int
    outcome: str
    kept: bool
    reason: str
    commit: str
    trials: int
    parent: str
    origin: str
    baseline: int
    rationale: str
    rehears: int | None
    gain: float | None
    interval: Interval | None
    race: Race | None
    judged_with: list[int]
    based_on: list[int]


class Lead(Result):
    """The challenger's unproven lead over the champion, and what proving it would take."""

    steps: list[int]
    gain: float
    interval: Interval
    source: Literal["races", "hearing"]
    unit: str
    needed: int | None
    more_needed: int | None
    heard: bool
    hearing_open: bool


class Run(Result):
    """The latest run. `stopped` is why it ended, or None if it has not."""

    iterations: int
    done: int
    trials: int
    seconds: float
    stopped: str | None


class Halt(Result):
    """When a run halted, in seconds since 1970, and the command that resumes it."""

    at: float
    resume: str


class Spend(Result):
    """Model usage in all, and by role. `dollars` is None where no price is known."""

    calls: int
    input_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    seconds: float
    dollars: float | None
    task: Usage = Usage()
    improver: Usage = Usage()
    user: Usage = Usage()  # the simulated user's
    judge: Usage = Usage()

    def __str__(self) -> str:
        return str(Usage(**self.model_dump(exclude={"task", "improver", "user", "judge"})))


class ErrorBudget(Result):
    """How much of the allowed chance of a false promotion has been used."""

    alpha: float
    confirmations: int
    spent: float
    left: float
    low: bool
    renewals: int


class Status(Result):
    """A workspace as it stands. Strategies are named by their commits."""

    iterations: int
    champion: str | None
    challenger: str | None
    lead: Lead | None
    trials: int
    candidates: list[Candidate]
    first: str | None
    applied: bool
    challenger_applied: bool
    awaiting: int | None
    baselines: int
    run: Run | None
    halted: str | None = None  # why, until a run next starts
    halt: Halt | None = None
    spend: Spend
    error_budget: ErrorBudget
    rehearings_owed: list[int]
    violations: dict[str, int]
    requests_denied: int
    set_aside: dict[str, str]  # why, by split/task
    test_looks: int
    validation_shown: bool


class Estimate(Result):
    """A mean with its 95% interval."""

    mean: float
    low: float
    high: float


class Arm(Result):
    """One strategy on the sealed tasks."""

    commit: str
    score: Estimate
    usage: Usage
    tokens_per_solved: float | None
    dollars_per_solved: float | None


class TestResult(Result):
    """The champion against the first strategy. `lead` is the challenger's over the champion."""

    __test__ = False  # for pytest, which would collect it by its name

    tasks: int
    repeats: int
    model: str | None
    first: Arm
    champion: Arm
    challenger: Arm | None = None
    gain: Estimate
    lead: Estimate | None = None
    fixed: int
    broke: int
    looks: int
    studies: list[str]
    validation_shown: bool


class RecomputedVerdict(Result):
    """`difference` is None if the recorded trials give the recorded verdict again."""

    model_config = ConfigDict(from_attributes=True)

    recorded: str
    trials: int
    difference: str | None
    skipped: str | None


class ReplayedCandidate(Result):
    """One candidate's verdict and trials, repeated from the record."""

    id: int
    outcome: str
    same: bool
    verdict: RecomputedVerdict | None
    trials: int
    trimmed: int
    not_compared: int
    unrecorded: int = 0
    divergence: dict[str, Any] | None
    environment: list[dict[str, Any]]
    settings_changed: list[str]
    traces: list[dict[str, Any]]


class Replay(Result):
    """`same` says whether every candidate replayed as recorded."""

    same: bool
    candidates: list[ReplayedCandidate]


class Report(Result):
    """The HTML page that was written, and a summary of it."""

    output: Path
    bytes: int
    candidates: int
    outcomes: dict[str, int]
    trials: int
    headline: dict[str, Any]
    sealed: list[Any]
    test_looks: int
    validation_shown: bool
    embedded: dict[str, int]


class Optimized(Result):
    """What `optimize` came to. The files are the strategy's editable ones, as text by path."""

    folder: Path
    status: Status
    champion: dict[str, str]  # proven; the first strategy's if nothing was promoted
    challenger: dict[str, str] | None  # with the unproven steps, if any were kept
