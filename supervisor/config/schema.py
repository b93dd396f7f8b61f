"""Every key of supervisor.toml. docs/configuration.md is generated from their docstrings."""

import dataclasses
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    create_model,
    model_validator,
)

import gates
from supervisor import plugins
from supervisor.config.checks import Check
from supervisor.config.docker import DockerConfig
from supervisor.config.harness import HarnessConfig as HarnessConfig
from supervisor.config.learning import MemoryConfig, StreamConfig, StudyConfig
from supervisor.config.model import DEFAULT_LOCAL_MODEL as DEFAULT_LOCAL_MODEL
from supervisor.config.model import LOCAL_CONTEXT as LOCAL_CONTEXT
from supervisor.config.model import Effort as Effort
from supervisor.config.model import ModelConfig as ModelConfig
from supervisor.config.model import Prices as Prices
from supervisor.config.model import UserConfig
from supervisor.config.repository import RepoConfig
from supervisor.config.review import ReviewConfig
from supervisor.config.table import (
    AtLeastOne,
    Command,
    Count,
    Options,
    Positive,
    Table,
    names,
    require_plugin,
)
from supervisor.config.tuning import TuneConfig

if TYPE_CHECKING:
    from improver.base import Capabilities

# Files that pytest or Python loads unasked, and that could therefore pass any test.
TEST_HOOKS = ["conftest.py", "pytest.ini", ".pytest.ini", "sitecustomize.py", "usercustomize.py"]
NEEDS_MODEL = ("rewrite", "agent", "claude-code", "codex")  # of the built-in improvers
CLIMB = "default"  # the gate.rule that races steps, then tests them together


class StrategyConfig(Table):
    """The [strategy] table: the strategy's folder and which files may be edited."""

    path: str = "strategy_repo"
    """A folder, a git repository, or a folder in one. At most 64 MiB and 10,000 files."""
    editable: list[str] = ["**"]
    """What the improver may change. Patterns start at the root: `*.md` is not `**/*.md`."""
    readonly: list[str] = []
    """Shown but not editable. It wins over `editable`. Other files run, but stay hidden."""
    check: Command | None = None
    """A command run in the sandbox on each edit. Non-zero refuses the edit."""
    max_bytes: AtLeastOne = 200_000
    """For the editable files. A strategy already over it may not grow."""
    exclude: list[str] = []
    """Patterns for what no sandbox shows."""
    verify_edits: bool = True
    """Check that edits reach a trial."""


class Columns(Table):
    """The [tasks.columns] table: the task file's names for the standard columns."""

    id: str = "id"
    """Unique in its file. Without it, a hash of the input."""
    input: str = "input"
    """What the strategy is asked: text or any JSON."""
    expected: str = "expected"
    """The answer."""
    group: str = "group"
    """In the sample scope, the gate protects each group. Trials do not see it."""


def _command_or_plugin(value: Any) -> list[str] | str:
    if isinstance(value, str) and re.fullmatch(rf"{plugins.PATH.pattern}|[\w-]+", value):
        return plugins.check_name(plugins.GRADERS, value)
    return TypeAdapter(Command).validate_python(value, strict=True)


class TasksConfig(Table):
    """The [tasks] table: the task kind, the splits' files and the grader."""

    kind: Annotated[str, names(plugins.TASK_KINDS)] = "match"
    """The grader, or `sql`, `terminal`, `repo` or a plug-in."""
    train: str | None = None
    """Tasks that the improver may read."""
    validation: str
    """Tasks that the gate judges on."""
    test: str | None = None
    """Sealed tasks."""
    sources: list[str] = []
    """The files that were split. No sandbox shows them."""
    columns: Columns = Columns()
    header: bool = True
    """Whether a table has a header."""
    rows: str | None = None
    """The dotted path of the rows in nested JSON."""
    images: str | None = None
    """The folder of the images that rows name."""
    balance: bool = False
    """Use only as many rows of each label as the rarest has."""
    public: list[str] = []
    """Other columns that the strategy is given."""
    persona: str | None = None
    """The hidden column that describes a simulated user."""
    ignore_case: bool = False
    """For `match`."""
    ignore_order: bool = False
    """For lists in `json`."""
    decimal_mark: Literal[".", ","] = "."
    """For `number`'s replies."""
    expected_decimal_mark: Literal[".", ","] | None = None
    """For the file, if it differs."""
    grader: Annotated[list[str] | str, PlainValidator(_command_or_plugin)] | None = None
    """A command, or `"module:name"`."""
    grader_options: Options = {}
    """For a plug-in."""
    grader_timeout_seconds: Positive = 60
    """For one grade."""
    rubric: str | None = None
    """For `judge`. A row's `rubric` column wins."""
    checks: list[Check] = []
    combine: Literal["all", "mean"] = "all"
    """The checks' lowest score, or their weighted mean."""
    databases: str | None = None
    """For `sql`: a folder of NAME.sqlite or NAME/NAME.sqlite."""
    sql_rule: Literal["spider", "bird"] = "spider"
    """How results are compared."""
    query_seconds: Positive = 30
    """Processor time for one query."""
    network: bool = False
    """For `terminal`: give the network to the tasks that allow it."""
    test_hooks: list[str] = TEST_HOOKS
    """Files whose changes are undone before the tests."""
    repo: RepoConfig = RepoConfig()
    options: Options = {}
    """For a plug-in."""

    @property
    def grader_command(self) -> list[str] | None:
        return self.grader if isinstance(self.grader, list) else None

    @property
    def check_functions(self) -> list[str]:
        return [str(check.value) for check in self.checks if check.type == "python"]

    @model_validator(mode="before")
    @classmethod
    def _default_kind(cls, given: Any) -> Any:
        named = isinstance(given, dict) and isinstance(given.get("grader"), str)
        return {"kind": "command"} | given if named else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_plugin(plugins.TASK_KINDS, self.kind, self.options, "options")
        require_plugin(plugins.GRADERS, self.grader, self.grader_options, "grader_options")
        if isinstance(self.grader, str) and self.grader in plugins.GRADERS.built_in:
            raise ValueError(f'names a built-in grader; write kind = "{self.grader}" instead')
        if self.kind == "command" and not self.grader:
            raise ValueError('kind = "command" needs a grader: grader = ["python3", "grade.py"]')
        if self.kind != "command" and self.kind in plugins.TASK_KINDS.built_in and self.grader:
            raise ValueError('has a grader that would never run; set kind = "command"')
        if (self.kind == "sql") != bool(self.databases):
            raise ValueError('kind = "sql" and databases = "FOLDER" go together; give both')
        if self.kind != "judge" and self.rubric:
            raise ValueError('has a rubric that would not be used; set kind = "judge"')
        if self.kind in ("terminal", "repo") and self.checks:
            raise ValueError(f"{self.kind} tasks are graded by their tests; remove checks")
        if self.kind != "json" and self.ignore_order:
            raise ValueError('ignore_order is only for kind = "json"; remove it')
        if self.kind != "number" and (self.decimal_mark != "." or self.expected_decimal_mark):
            raise ValueError('a decimal mark is only for kind = "number"; remove it')
        if self.kind != "repo" and self.repo != RepoConfig():
            raise ValueError('has a [tasks.repo] table that would not be used; set kind = "repo"')
        own_hooks = self.test_hooks != TEST_HOOKS and self.kind != "repo"
        if self.kind != "terminal" and (self.network or own_hooks):
            raise ValueError('network and test_hooks are only for kind = "terminal"; remove them')
        if self.kind in ("terminal", "repo") and (self.public or self.columns != Columns()):
            raise ValueError(f"{self.kind} tasks have no columns to set; remove public and columns")
        if any("/" in name or "*" in name for name in self.test_hooks):
            raise ValueError('test_hooks takes plain file names, such as "conftest.py"')
        if {self.columns.expected, "expected"} & set(self.public):
            raise ValueError("public lists the expected answer; remove it from that list")
        if self.persona in (*self.public, self.columns.input):
            raise ValueError("persona names a column that the strategy sees; name a hidden one")
        return self


class ImproverConfig(Table):
    """The [improver] table: what proposes candidates, and its limits."""

    kind: Annotated[str, names(plugins.IMPROVERS)] = "search"
    """`"rewrite"` if `[improver.model]` is local."""
    command: Command | None = None
    """For `command`. It also replaces `claude` or `codex`."""
    model: ModelConfig | None = None
    network: bool = False
    """Open the network to the improver, your machine's ports included."""
    env: dict[str, str] = {}
    """More variables."""
    mounts: list[str] = []
    """More paths, read-only."""
    knobs: str = "knobs.json"
    """The file that `search` reads."""
    goal: str = ""
    """A sentence on the job, for the brief."""
    timeout_seconds: Positive = 1800
    """For each proposal, repair or reflection."""
    max_turns: AtLeastOne = 40
    """Likewise. Codex has no such limit."""
    max_dollars: Positive | None = None
    """Its own cap, over the workspace's life."""
    repairs: Count = 2
    """Chances to repair a refused edit."""
    draft_trials: Count = 24
    """Training trials that one draft may try."""
    prompt_tokens: Annotated[int, Field(ge=500)] | None = None
    """What `rewrite` is shown: 24,000, or 800 for a local model."""
    parallel: Annotated[int, Field(ge=1, le=32)] = 1
    """Candidates proposed and raced at once, up to 32."""
    options: Options = {}
    """For a plug-in."""

    @property
    def capabilities(self) -> "Capabilities":
        """The capabilities that the improver's class declares. This imports the class."""
        from improver.base import Capabilities

        return getattr(plugins.load(plugins.IMPROVERS, self.kind), "capabilities", Capabilities())

    @property
    def prompt_size(self) -> int:
        """For `rewrite`. A CPU reads some twenty tokens a second, so a local model gets little."""
        local = self.model is not None and self.model.embedded
        return self.prompt_tokens or (800 if local else 24_000)

    @model_validator(mode="before")
    @classmethod
    def _default_kind(cls, given: Any) -> Any:
        """The embedded models are too small and slow to be trusted with tools."""
        model = given.get("model") if isinstance(given, dict) else None
        local = isinstance(model, dict) and model.get("provider", "local") == "local"
        return {"kind": "rewrite"} | given if local and "knobs" not in given else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_plugin(plugins.IMPROVERS, self.kind, self.options, "options")
        if self.kind == "command" and not self.command:
            raise ValueError('kind = "command" needs a command: command = ["./improve.sh"]')
        if self.kind in ("search", "rewrite", "agent") and self.command:
            raise ValueError('has a command that would never run; set kind = "command"')
        if self.kind in NEEDS_MODEL and not self.model:
            raise ValueError(f'kind = "{self.kind}" needs an [improver.model] table')
        return self


class EvidenceConfig(Table):
    """The [evidence] table: what the improver is shown of trials."""

    level: Literal["scores", "summaries", "traces"] = "traces"
    """`summaries` adds answers and the training rows to `scores`."""
    show_validation: bool = False
    """For a panel too small to split. Reports then say so, for good."""
    champion_trials: Count = 48
    """Training trials for each new challenger; up to four times that, if few fail."""
    candidate_trials: Count = 16
    """Training trials for each candidate."""


class Limits(Table):
    """The [limits] table: when a run stops."""

    dollars: Positive | None = None
    """All spend over the workspace's life."""
    trials: AtLeastOne | None = None
    """This run's trials, across resumes."""
    minutes: Positive | None = None
    """This run's working time. Work under way finishes."""
    plateau: AtLeastOne | None = None
    """Iterations in a row in which nothing is kept."""


class _GateTable(Table):
    rule: str = CLIMB
    """Or `any-task`, `per-task-binomial` or a plug-in, which hear each candidate alone."""

    def settings(self) -> gates.Settings:
        return gates.Settings(**self.model_dump(exclude={"rule"}))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.settings()
        return self


def _gate_table() -> type[_GateTable]:
    """The keys of [gate] are the fields of gates.Settings, so they are declared only there."""
    fields: dict[str, Any] = {
        field.name: (field.type, field.default) for field in dataclasses.fields(gates.Settings)
    }
    return create_model(
        "GateConfig", __base__=_GateTable, __module__=gates.Settings.__module__, **fields
    )


GateConfig = _gate_table()


def _ray_address(text: str) -> str:
    if not re.fullmatch(r"local|auto|([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", text):
        raise ValueError('must be "local", "auto" or the "HOST:PORT" that `ray start` printed')
    return text


class Config(Table):
    """The whole of supervisor.toml."""

    sandbox: Annotated[str, names(plugins.SANDBOXES)] = "auto"
    """`auto`, `bubblewrap`, `docker`, `none` or a plug-in."""
    sandbox_options: Options = {}
    """For a plug-in."""
    plugin_path: list[str] = []
    """More folders to import plug-ins from."""
    workers: Annotated[int, Field(ge=1, le=1024)] = 4
    """Trials at once."""
    ray: Annotated[str, AfterValidator(_ray_address)] | None = None
    """`"local"`, `"auto"` or `"HOST:PORT"`, to run trials on Ray."""
    seed: int = 0
    """For the gate, the samples and `search`."""
    strategy: StrategyConfig = StrategyConfig()
    harness: HarnessConfig = HarnessConfig()
    tasks: TasksConfig
    model: ModelConfig | None = None
    # `models` was released as the list of every model, so the attribute has another name.
    named_models: dict[str, ModelConfig] = Field(default={}, alias="models")
    user: UserConfig | None = None
    judge: ModelConfig | None = None
    improver: ImproverConfig = ImproverConfig()
    evidence: EvidenceConfig = EvidenceConfig()
    gate: GateConfig = GateConfig()  # type: ignore[valid-type]
    limits: Limits = Limits()
    review: ReviewConfig = ReviewConfig()
    docker: DockerConfig = DockerConfig()
    stream: StreamConfig | None = None
    memory: MemoryConfig | None = None
    study: StudyConfig = StudyConfig()
    tune: TuneConfig = TuneConfig()

    @model_validator(mode="before")
    @classmethod
    def _default_sampling(cls, given: Any) -> Any:
        """An existing agent is measured with the sampling settings that it ships with."""
        harness = given.get("harness") if isinstance(given, dict) else None
        if not isinstance(harness, dict) or not harness.get("entry"):
            return given

        def kept(table: Any) -> Any:
            return {"keep_sampling": True} | table if isinstance(table, dict) else table

        changed = {"model": kept(given.get("model"))}
        if isinstance(more := given.get("models"), dict):
            changed["models"] = {name: kept(table) for name, table in more.items()}
        return given | changed

    @model_validator(mode="after")
    def _harness_fits(self) -> Self:
        harness = self.harness
        if bool(self.user) != bool(self.tasks.persona):
            raise ValueError('[user] and tasks.persona = "COLUMN" go together; give both')
        if keys := set(harness.pass_env) & {m.api_key_env for m in self.models}:
            raise ValueError(f"harness.pass_env names {min(keys)}, a model's key; remove it")
        for key in ("allow", "warm", "writable"):
            if self.ray and getattr(harness, key):
                raise ValueError(f"harness.{key} does not work on `ray`; remove one")
        if self.stream and (harness.entry or self.user):
            raise ValueError("[stream] needs a harness.command, and no [user]; remove one")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_plugin(plugins.SANDBOXES, self.sandbox, self.sandbox_options, "sandbox_options")
        rubric = self.tasks.kind == "judge" or any(c.type == "rubric" for c in self.tasks.checks)
        if rubric and not self.judge:
            raise ValueError("a rubric needs a [judge] table, with the keys of [model]")
        if self.gate_table.settings().guard and self.gate_table.rule == "per-task-binomial":
            raise ValueError("gate.guard does not work with that gate.rule; remove one")
        if self.improver.parallel > 1 and self.gate_table.rule != CLIMB:
            raise ValueError(
                "improver.parallel needs races, which only the default gate.rule has; remove one"
            )
        return self

    @property
    def models(self) -> list[ModelConfig]:
        models = [self.model, self.improver.model, self.study.reference, self.user, self.judge]
        models += self.named_models.values()
        return list(filter(None, [*models, self.memory.model if self.memory else None]))

    @property
    def uses_plugins(self) -> bool:
        named = [
            (plugins.TASK_KINDS, self.tasks.kind),
            (plugins.IMPROVERS, self.improver.kind),
            (plugins.SANDBOXES, self.sandbox),
            (plugins.GATE_RULES, self.gate_table.rule),
            *((plugins.PROVIDERS, model.provider) for model in self.models),
        ]
        outside = any(name not in group.built_in for group, name in named)
        return outside or isinstance(self.tasks.grader, str) or bool(self.tasks.check_functions)

    @property
    def unsandboxed(self) -> bool:
        return self.sandbox == "none"

    @property
    def key_variables(self) -> list[str | None]:
        """The variables that hold a key, whatever they are called."""
        keys = [model.api_key_env for model in self.models]
        keys += [name for model in self.models for name in model.header_variables]
        return [*keys, self.review.token_env, *self.harness.pass_env]

    @property
    def gate_table(self) -> _GateTable:
        return self.gate
