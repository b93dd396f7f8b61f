"""The facts that the journal holds. A new field needs a default, so that old journals open."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from gates import Arm, Estimate, Verdict
from supervisor.config.schema import Limits
from supervisor.gateway.usage import Usage
from supervisor.tasks.graders.base import Status
from supervisor.tasks.task import Split

Purpose = Literal["baseline", "gate", "race", "train", "smoke", "draft", "test", "live", "stream"]
Role = Literal["task", "improver", "user", "judge"]
BY_HAND = "by hand"
REHEARING = "rehearing"
TUNING = "tune"
SETTINGS = "settings"  # the name of the Noted record that says which settings are in force
TRAINING = "train:"  # in a race's verdict, before a training task's id, which validation may share


def task_of(name: str) -> tuple[Split, str]:
    """Return the split and task id for a name in a verdict's table."""
    return "train" if name.startswith(TRAINING) else "validation", name.removeprefix(TRAINING)


class Record(BaseModel):
    """The base class of the journal's immutable records."""

    model_config = ConfigDict(frozen=True, defer_build=True)  # most commands use few kinds


class Imported(Record):
    """The user's strategy became the first champion."""

    commit: str


class Panel(Record):
    """What a gate is built from, so that verdicts can be recomputed after the tasks change."""

    seed: int
    tasks: list[str]
    groups: dict[str, str]
    must_pass: list[str]


class Configured(Record):
    """What scores depend on has changed, so a new epoch of evidence begins."""

    setup: dict[str, Any]
    changed: list[str]
    panel: Panel


class EditNoticed(Record):
    """The user's folder differs from when it was last read or written; None if it is back."""

    commit: str | None


class EditAdopted(Record):
    """The user's edit, merged with the champion, is the champion of a new epoch."""

    edit: str
    commit: str


class Applied(Record):
    """The user's folder now contains this champion, or on request this challenger."""

    commit: str


class RunStarted(Record):
    """A run began, or an interrupted one was resumed."""

    iterations: int
    limits: Limits
    resumed: bool = False
    parallel: int = 1  # proposals that may be paid for between two checks of the limits


class RunPaused(Record):
    """The last run was interrupted. What follows is not its work, until it is resumed."""


class RunEnded(Record):
    """The run stopped, for this reason."""

    reason: str


class Halted(Record):
    """An outage or bad input stopped `run --iterations N`. It holds until a run next starts."""

    reason: str
    iterations: int

    @property
    def resume(self) -> str:
        return f"supervisor run --iterations {self.iterations}"


class Spent(Record):
    """One model call. Spend is counted from these alone, so unfinished trials count too."""

    role: Role
    usage: Usage


class Trial(Record):
    """One finished run of a strategy on a task.

    `batch` and `index` name its place in a plan, so that no recorded trial runs again.
    """

    batch: str
    index: int
    purpose: Purpose
    commit: str
    split: Split
    task: str
    candidate: int | None = None
    arm: Arm = "champion"
    phase: str = ""
    score: float
    status: Status
    seconds: float
    usage: Usage
    denied: int = 0  # things it asked for that the gateway did not grant
    aid_seconds: float = 0.0  # on memory's look-ups and probes, before it began
    trace: str
    trace_sha256: str
    metrics: dict[str, float] = {}
    blocked: bool = False  # the provider would not answer one of its calls, while answering others
    set_aside: str = ""  # why its task scores 0 for every strategy, for the rest of the run


class Sampled(Record):
    """A batch of planned trials is complete."""

    batch: str


class Trimmed(Record):
    """`gc` removes the traces of these batches, and the improver's exchanges for these candidates.
    It is written before the files go."""

    batches: list[str]
    exchanges: list[int] = []
    traces: int
    bytes: int


class Violation(Record):
    """One check that an edit failed."""

    check: str
    message: str


class ProposalOpened(Record):
    """A person has a worktree of this challenger."""

    parent: str
    based_on: list[int] = []


class Refused(Record):
    """The checks refused an edit. Its author may still repair it."""

    violations: list[Violation]
    by_hand: bool = False


class Proposed(Record):
    """A candidate was committed, on top of `parent`."""

    candidate: int
    origin: str
    parent: str
    commit: str
    rationale: str
    violations: list[Violation] = []  # any at all make it invalid
    saw_validation: bool = False
    rehears: int | None = None  # the earlier candidate whose change this is, on a new champion
    based_on: list[int] = []  # earlier candidates, not kept, whose changes it takes up


class Tuned(Record):
    """The next candidate is an adapter. A release that cannot serve one stops at this record."""

    candidate: int
    adapter: str
    data_sha256: str
    settings_sha256: str
    weights_sha256: str
    conversations: int
    tokens: int
    seconds: float


class HearingOpened(Record):
    """A candidate's own hearing began.

    All that the gate's plan depends on, so that resuming or auditing finds the same plan.
    """

    candidate: int
    batch: str
    width: int
    gate: dict[str, Any]
    sizes: tuple[int, int]
    revision: int = 1  # of the gate's way of planning trials


class ConfirmationBegun(Record):
    """A share of the error budget is spent, whatever becomes of the hearing."""

    candidate: int


class Judged(Record):
    """A candidate got its verdict from a hearing of its own, or was dropped."""

    candidate: int
    verdict: Verdict
    held: bool = False  # a promotion that counts only once it is approved


class RacesPlanned(Record):
    """The tasks that this epoch's races run on: training rows, or else validation tasks."""

    train: list[str]
    validation: list[str]
    groups: dict[str, str]


class RaceOpened(Record):
    """A race began.

    All that a race's plan depends on, so that any number of races can be open at once.

    With `prunes`, the challenger races itself less that step, and `candidate` is the step.
    """

    candidate: int
    batch: str
    parent: str
    commit: str
    width: int
    gate: dict[str, Any]
    sizes: tuple[int, int]
    seen: int  # how many of the epoch's finished batches it may learn from
    protected: list[str]
    expected: float | None = None  # the same change's gain in an earlier race
    prunes: bool = False
    revision: int


class Raced(Record):
    """A race ended, with this verdict and estimated gain."""

    candidate: int
    verdict: Verdict
    estimate: Estimate
    stale: bool  # the parent's earlier scores no longer held
    prunes: bool = False


class Placement(Record):
    """A step's commit and parent after a rebase."""

    candidate: int
    parent: str
    commit: str


class Restacked(Record):
    """The challenger's steps, rebased after one was dropped or the champion moved."""

    steps: list[Placement]
    dropped: dict[int, str]  # with the reason


class ChainOpened(Record):
    """The challenger's hearing began. `risk` is staked from now, whatever becomes of it."""

    candidate: int  # the last step
    steps: list[int]
    batch: str
    width: int
    gate: dict[str, Any]
    sizes: tuple[int, int]
    lead: Estimate
    risk: float
    revision: int
    ends_run: str = ""  # why the run stops after it, if a limit or a plateau called for it


class ChainJudged(Record):
    """The challenger's hearing ended.

    `candidate` is the step that a veto was traced to, or else the last.
    """

    candidate: int
    verdict: Verdict
    held: bool = False


class BudgetRenewed(Record):
    """The error budget was reset. Its guarantee now holds for each period separately."""

    reason: str


class Approved(Record):
    """A reviewer approved a promotion that was held."""

    candidate: int
    by: str


class Reverted(Record):
    """A promotion is taken out, with those built on it. They are then heard again."""

    candidate: int
    reason: str
    champion: str


class Published(Record):
    """A branch of the user's repository holds these promotions; `number` is its pull request."""

    candidates: list[int]
    branch: str
    commit: str  # in the user's repository
    number: int | None = None
    url: str | None = None
    state: Literal["open", "merged", "closed"] = "open"
    series: str = ""  # tells this workspace's branches from another's
    topic: str = ""  # candidate-N, revert-N or all; a topic has one open branch at most
    base: str = ""  # the branch that the whole stack is meant for
    built: dict[str, list[int]] = {}  # our tips and what each holds, written before any ref moves
    shared: bool = False  # someone else pushed to it, so it is never rewritten
    wording: str = ""  # a hash of the title and body last sent
    landed: bool = False  # merged into `base`, not just into the branch below
    withdrawn: str = ""  # why it ends, unless a reviewer ended it


class Reflected(Record):
    """The improver's diagnosis and draft lessons for a candidate, which may be empty."""

    candidate: int
    draft: str


class Lesson(Record):
    """One line of learning.md that the supervisor wrote."""

    section: str
    text: str
    candidates: list[int]
    line: str  # as written, with the supervisor's figures
    pinned: bool = False  # a reviewer's reason, which only a person may remove


class LessonsWritten(Record):
    """A version of learning.md. Lines that are not among `lessons` are a person's."""

    text: str
    lessons: list[Lesson]
    candidate: int | None = None  # None when a person made this version, or it was only refiled
    refiled: bool = False  # after an approval or a revert


class Distilled(Record):
    """What one graded trial offers to memory, and what finding that out cost."""

    trial: str  # its batch and index
    drafts: list[dict[str, str]]
    usage: Usage


class Noted(Record):
    """A named fact, such as the settings or a study's plan. The latest of each name holds."""

    name: str
    value: dict[str, Any]


class Looked(Record):
    """One test-set evaluation, on the sealed tasks."""

    commits: list[str]
    model: str | None = None
    challenger: str | None = None  # if it was run too
    setup: dict[str, str] = {}  # as in Configured
    batches: list[str] = []  # one for each of `commits`
    indices: list[int] = []  # the trials that it used, of those in each batch


KINDS: dict[str, type[Record]] = {
    kind.__name__: kind
    for kind in Record.__subclasses__()
    if kind not in (Violation, Lesson, Panel, Placement)
}
