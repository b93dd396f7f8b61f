"""Build a RunContext from a workspace: its models, sandbox, trial runner, improver and gate."""

import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import gates
from improver.base import Improver, ImproverSettings
from supervisor import plugins
from supervisor.config.schema import Config, GateConfig, ModelConfig
from supervisor.config.workspace import Workspace
from supervisor.files import remove
from supervisor.gateway.budget import Budget, find_pricing
from supervisor.gateway.cores import Cores
from supervisor.gateway.model import Model
from supervisor.gateway.providers import ProviderSettings, create_provider
from supervisor.gateway.server import Gateway
from supervisor.gateway.usage import Usage
from supervisor.journal.git.objects import Repo
from supervisor.journal.git.view import View
from supervisor.journal.records import Panel, Role, RunPaused, Spent
from supervisor.journal.store import Journal
from supervisor.loop.context import Reviewer, RunContext
from supervisor.loop.decide import limit_reached
from supervisor.loop.evidence.folder import Evidence
from supervisor.loop.rebuild_gate import MakeGate
from supervisor.loop.scripts import ScriptWatcher
from supervisor.processes import interruptible, until_stopped
from supervisor.redaction import Secrets
from supervisor.reports.console import Progress
from supervisor.reports.progress import Callback, EventReporter
from supervisor.sandboxes.base import Mount
from supervisor.sandboxes.programs import harness_scripts, improver_command, user_mounts
from supervisor.tasks.sandbox import choose_sandbox, end_leftovers, toolchain_of
from supervisor.tasks.task import TaskSets
from supervisor.trials.adapter_models import Adapters
from supervisor.trials.order import start_order
from supervisor.trials.pool import Pool
from supervisor.trials.preflight import after_preflight
from supervisor.trials.runner import TrialRunner
from supervisor.trials.set_aside import SetAside
from supervisor.wiring.agent import connect_agent, passed_variables
from supervisor.wiring.environments import make_environment as make_environment
from supervisor.wiring.environments import make_grader as make_grader
from supervisor.wiring.environments import open_environment
from supervisor.wiring.hooks import recorded_hooks, with_hooks
from supervisor.wiring.requirements import TABLES, check_priced, check_programs, models_of

T = TypeVar("T")


def with_context(
    workspace: Workspace,
    work: Callable[[RunContext], Awaitable[T]],
    *,
    improving: bool = False,
    quiet: bool = False,
    progress: Callback | None = None,
) -> T:
    """Runs `work` as the workspace's one writer. `improving` also readies the improver.
    Without a `progress` callback it prints, to standard error if `quiet`."""

    async def main() -> T:
        async with _context(workspace, journal, repo, improving, progress or console) as ctx:
            return await work(ctx)

    console = Progress(None, sys.stderr if quiet else sys.stdout)
    with opened(workspace) as (journal, repo), console:
        return until_stopped(main())


@contextmanager
def opened(workspace: Workspace) -> Iterator[tuple[Journal, Repo]]:
    """Lock the workspace, and open its journal and repository."""
    with workspace.locked(), closing(Journal(workspace.journal)) as journal:
        if journal.state.in_run:
            journal.append(RunPaused())
        yield journal, Repo(workspace.git)


@contextmanager
def temporary_record(workspace: Workspace) -> Iterator[Workspace]:
    """The same settings and tasks with a throwaway record, for work that is no part of a run."""
    with tempfile.TemporaryDirectory(prefix="supervisor-") as state:
        yield replace(workspace, state=Path(state))


@asynccontextmanager
async def _context(
    workspace: Workspace, journal: Journal, repo: Repo, improving: bool, progress: Callback
) -> AsyncIterator[RunContext]:
    config, state = workspace.config, journal.state
    tasks, secrets, view = TaskSets.load(workspace), secrets_of(config), View(config.strategy)
    check_programs(workspace, improving)
    _rule(workspace, config.gate_table.rule)
    with interruptible():
        sandbox, warning = choose_sandbox(workspace, toolchain := toolchain_of(workspace))
    mounts = _harness_mounts(workspace)
    total = Budget(config.limits.dollars, lambda: state.usage.dollars or 0.0, "limits.dollars")
    async with AsyncExitStack() as stack:
        made: dict[tuple[Role, str], Model] = {}
        cores, report = Cores(_most_threads(config)), EventReporter(state, progress)
        warn = cache(lambda text: report.say(f"Warning: {text}"))  # each only once

        def make_model(settings: ModelConfig, table: str, role: Role = "task") -> Model:
            if (key := (role, settings.model_dump_json())) not in made:
                made[key] = metered_model(
                    workspace, journal, role, table, settings, total, secrets, cores
                )
                made[key].meter.warn = warn
                stack.push_async_callback(made[key].provider.close)
            return made[key]

        wanted = models_of(config, improving).items()
        models = {role: make_model(settings, TABLES[role], role) for role, settings in wanted}
        end_leftovers(workspace)
        remove(workspace.scratch)
        stack.callback(remove, workspace.scratch)
        environment = await open_environment(workspace, sandbox, stack)
        gateway = await stack.enter_async_context(Gateway().running())
        for text in filter(None, (warning, tasks.network_warning(config.tasks))):
            report.say(text)
        model = models.get("task")
        runner = TrialRunner(workspace, tasks, repo, environment, mounts, gateway, model, secrets)
        runner.adapters = Adapters(workspace, repo, tasks, report.say)
        stack.push_async_callback(runner.adapters.aclose)
        runner.warn = warn
        await connect_agent(runner, sandbox, toolchain, make_model, stack)
        limit, scripts = partial(limit_reached, state), ScriptWatcher(workspace)
        run_trial = after_preflight(runner, SetAside(state, runner, scripts.guard(runner.run)).run)
        ctx = RunContext(
            workspace=workspace,
            tasks=tasks,
            journal=journal,
            repo=repo,
            view=view,
            sandbox=sandbox,
            gateway=gateway,
            runner=runner,
            pool=Pool(journal, run_trial, config.workers, limit, start_order(state, tasks)),
            evidence=Evidence(workspace, state, repo, view, tasks),
            improver=make_improver(workspace, report.say),
            improver_model=models.get("improver"),
            make_gate=gate_maker(workspace),
            secrets=secrets,
            report=report,
            reviewer=make_reviewer(workspace, journal, repo, secrets, report.say),
            make_model=make_model,
            scripts=scripts,
        )
        yield with_hooks(ctx, stack)


@asynccontextmanager
async def offline_runner(workspace: Workspace) -> AsyncIterator[tuple[TrialRunner, str | None]]:
    """A trial runner with no model or lock, which records nothing; and the sandbox's warning."""
    config, repo = workspace.config, Repo(workspace.git)
    check_programs(workspace, improving=False)
    with temporary_record(workspace) as scratch:
        with interruptible():
            sandbox, warning = choose_sandbox(scratch, toolchain := toolchain_of(scratch))
        tasks, mounts = TaskSets.load(workspace), _harness_mounts(workspace)
        parts = tasks, repo, make_environment(scratch, sandbox), mounts
        async with Gateway().running() as gateway, AsyncExitStack() as stack:
            runner = TrialRunner(scratch, *parts, gateway, None, secrets_of(config))
            await connect_agent(runner, sandbox, toolchain, None, stack)
            yield replace(runner, hooks=recorded_hooks(workspace)), warning


def _most_threads(config: Config) -> int | None:
    return max((model.threads or 0 for model in config.models), default=0) or None


def _harness_mounts(workspace: Workspace) -> list[Mount]:
    named = user_mounts(workspace, "harness.mounts", workspace.config.harness.mounts)
    return named + harness_scripts(workspace)


def secrets_of(config: Config) -> Secrets:
    """The secrets to redact, including the key variables that the config names."""
    named = [*config.key_variables, config.review.token_env]
    return Secrets(named, passed_variables(config, required=False))


def metered_model(
    workspace: Workspace,
    journal: Journal,
    role: Role,
    table: str,
    config: ModelConfig,
    total: Budget,
    secrets: Secrets,
    cores: Cores,
) -> Model:
    """A model whose calls are journalled as `role`'s, and held to the dollar limits."""
    check_priced(workspace.config, role, config, table)
    pricing = find_pricing(config)
    budgets = [total] if pricing else []
    if role == "improver":
        cap, spend = workspace.config.improver.max_dollars, journal.state.spend
        budgets.append(Budget(cap, lambda: spend[role].dollars or 0.0, "improver.max_dollars"))
    workers = workspace.config.workers if role != "improver" else 1
    with interruptible():  # it may download a model
        provider = create_provider(ProviderSettings(config, table, workspace.root, workers, cores))
    if (max_call_cost := journal.state.max_call_cost.get(role)) is not None:
        for budget in budgets:
            budget.record_cost(max_call_cost)

    def meter(usage: Usage) -> None:
        journal.append(Spent(role=role, usage=usage))

    return Model(config, provider, pricing, budgets, meter, secrets)


def make_reviewer(
    workspace: Workspace, journal: Journal, repo: Repo, secrets: Secrets, say: Callable[[str], None]
) -> Reviewer | None:
    """The pull-request reviewer, or None if review.pull_requests is off."""
    if not workspace.config.review.pull_requests:
        return None
    from supervisor.reports.github.reviewer import PullRequestReviewer

    return PullRequestReviewer(workspace, journal, repo, secrets, say)


def make_improver(workspace: Workspace, say: Callable[[str], None] = print) -> Improver:
    """Create the configured improver."""
    config = workspace.config.improver
    settings = ImproverSettings(
        command=improver_command(workspace)[0],
        knobs=config.knobs,
        seed=workspace.config.seed,
        max_turns=config.max_turns,
        prompt_tokens=config.prompt_size,
        options=config.options,
        say=say,
    )
    return cast(Improver, plugins.create(plugins.IMPROVERS, config.kind, settings, config.options))


def gate_maker(workspace: Workspace) -> MakeGate:
    """A function that builds a gate from a panel of tasks and a [gate] table."""

    def make(panel: Panel, table: dict[str, Any], confirmations: int) -> gates.GateLike:
        return _rule(workspace, table["rule"])(
            panel.tasks,
            seed=panel.seed,
            settings=GateConfig(**table).settings(),
            groups=panel.groups,
            must_pass=panel.must_pass,
            confirmations=confirmations,
        )

    return make


def _rule(workspace: Workspace, name: str) -> Callable[..., gates.GateLike]:
    if name not in plugins.GATE_RULES.built_in and str(workspace.root) not in sys.path:
        plugins.search_in([workspace.root])  # an old hearing's rule, which the settings lack
    return cast(Callable[..., gates.GateLike], plugins.load(plugins.GATE_RULES, name))
