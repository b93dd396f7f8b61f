"""The tables about learning from task to task: [stream], [memory] and [study]."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from supervisor.config.model import ModelConfig
from supervisor.config.table import AtLeastOne, Command, Positive, Table

Delivery = Literal["system", "turns", "none"]
ArmName = Literal[
    "bare",
    "reference",
    "notes",
    "memory",
    "executable",
    "search",
    "evolved",
    "weights",
    "weights-memory",
]
TUNED: tuple[ArmName, ...] = ("weights", "weights-memory")


class StreamConfig(Table):
    """The [stream] table: how many training rows a strategy learns from in sequence."""

    rows: AtLeastOne = 200
    """The first training rows, in the file's order."""


class MemoryConfig(Table):
    """The [memory] table: how items are distilled, retrieved and checked."""

    scope: str | None = None
    """The public column that names the codebase; else `db_id` or `repo`."""
    tokens: Annotated[int, Field(ge=20)] = 600
    """The most that one retrieval gives, at three bytes a token."""
    items: AtLeastOne = 5
    """Likewise."""
    deliver: Delivery = "system"
    """In the system prompt, or as earlier turns, which very small models follow better."""
    distiller: Literal["auto", "cases", "model"] = "auto"
    """`auto` keeps cases for `match`, `number` and `sql`, and otherwise asks a model."""
    model: ModelConfig | None = None
    probes: bool = True
    """Run probes."""
    probe_seconds: Positive = 60
    """Also for the search command."""
    unused_after: AtLeastOne = 500
    """Retire an item that this many tasks in a row did not use."""
    search: bool = False
    """Look each task up first."""
    documents: list[str] = []
    """Text files or folders to search, 16 MiB in all."""
    search_command: Command | None = None
    """Runs unsandboxed, with the task's input on standard input."""
    search_dollars: Positive | None = None
    """The price of one such call."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.search_dollars and not self.search_command:
            raise ValueError("search_dollars is the price of search_command; give both")
        if self.scope in ("expected", "input", "id"):
            raise ValueError("scope names the column that holds the codebase, such as db_id")
        return self


class StudyConfig(Table):
    """The [study] table: the arms, sample sizes and minimum gain of a memory study."""

    arms: list[ArmName] = ["bare", "notes", "memory"]
    """What to compare."""
    tasks: AtLeastOne = 200
    """The stream's length."""
    every: AtLeastOne = 25
    """Tasks between checkpoints."""
    held_out: Literal["test", "validation"] = "test"
    """The split to score on."""
    held_out_tasks: AtLeastOne | None = None
    """How many of them; else all."""
    repeats: AtLeastOne = 2
    """Trials of each at the last checkpoint."""
    min_gain: Annotated[float, Field(gt=0, lt=1)] = 0.03
    """The smallest gain that matters."""
    order: Literal["file", "shuffled"] = "file"
    """The stream's order."""
    reference: ModelConfig | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "bare" not in self.arms or len(set(self.arms)) < max(2, len(self.arms)):
            raise ValueError('arms needs "bare" and at least one other, each named once')
        if "reference" in self.arms and not self.reference:
            raise ValueError('the arm "reference" needs a [study.reference] table with its model')
        if set(TUNED) & set(self.arms) and "memory" not in self.arms:
            raise ValueError('the weights arms train on the wins of the arm "memory"; add it')
        return self
