"""What an improver gets: a brief, and a sandboxed session to work in."""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from improver.base import (
    Brief,
    CommandResult,
    Endpoint,
    Failed,
    ImproverSession,
    Misconfigured,
    PastCandidate,
)
from supervisor.errors import BadInput
from supervisor.files import require_room
from supervisor.gateway.server import Session
from supervisor.loop.context import RunContext
from supervisor.loop.evidence.archive import archive, suggestions
from supervisor.loop.evidence.facts import facts
from supervisor.loop.gc import exchanges_file, trimmed_candidates
from supervisor.loop.lessons.store import read_lessons
from supervisor.loop.refusals import halt_if_refused
from supervisor.loop.start_from import start_from
from supervisor.loop.validate import read_edit, try_draft
from supervisor.sandboxes.base import Job, Mount
from supervisor.sandboxes.programs import improver_command, user_mounts
from supervisor.tasks.graders.base import PASS
from supervisor.text import some, write_atomically
from supervisor.trials.runner import exchange_json

MAX_LEARNING = 30_000
MAX_OUTPUT = 8 << 20
CAUSES = {
    "graded": "wrong answers",
    "crashed": "crashes",
    "timed_out": "time-outs",
    "empty": "empty answers",
}


def make_brief(ctx: RunContext, number: int) -> Brief:
    """Build the improver's brief, and update the evidence folder that it points into."""
    state, strategy = ctx.state, ctx.config.strategy
    learning = ctx.secrets.hide(read_lessons(ctx.workspace.learning, state))
    ctx.evidence.update(learning)
    pasts = {0: PastCandidate(0, "baseline", "", ctx.evidence.source(0))}
    pasts |= {c.id: past_of(ctx, c.id) for c in state.current}
    for entry in archive(state):
        past = pasts.get(entry.id) or past_of(ctx, entry.id)  # a step from an earlier epoch
        pasts[entry.id] = replace(past, score=entry.score, tokens=entry.tokens)
    trials = state.batch(state.training_batch(state.challenger))
    challenger = None
    if state.steps:
        last = state.steps[-1].id
        challenger = replace(pasts.get(last) or past_of(ctx, last), source=ctx.evidence.challenger)
    return Brief(
        iteration=number,
        goal=ctx.config.improver.goal,
        editable=strategy.editable,
        readonly=strategy.readonly,
        max_bytes=strategy.max_bytes,
        learning=learning[:MAX_LEARNING],
        champion=pasts.get(state.champion_id) or past_of(ctx, state.champion_id),
        history=list(pasts.values()),
        facts=facts(ctx.config, len(ctx.tasks.validation), state.climb.budget) + _trimmed(ctx),
        suggestions=suggestions(state),
        failures=Counter(
            CAUSES[t.status] for t in trials if t.score < PASS and not t.set_aside
        ).most_common(),
        challenger=challenger,
        files=sorted(filter(ctx.view.editable, ctx.repo.files(state.challenger))),
        trials=ctx.evidence.parent_trials,
    )


def _trimmed(ctx: RunContext) -> list[str]:
    gone = [str(c.id) for c in trimmed_candidates(ctx.state) if c.epoch == ctx.state.epoch]
    said = "To save space, `supervisor gc` removed the traces of these candidates"
    return [f"{said}: {some(gone[::-1])}. Their scores and diffs remain."] if gone else []


def past_of(ctx: RunContext, number: int) -> PastCandidate:
    """Summarise a candidate for the improver's brief."""
    candidate = ctx.state.candidates[number - 1]
    source = ctx.evidence.source(number)
    interval = candidate.change[1] if candidate.change else None
    return PastCandidate(
        number, candidate.outcome, candidate.summary, source, interval=interval, kept=candidate.kept
    )


def session_folder(ctx: RunContext, number: int) -> Path:
    """Return the folder for the improver's home and notes for one candidate."""
    return ctx.workspace.state / "desks" / str(number)


def bases_of(ctx: RunContext, number: int) -> list[int]:
    """The earlier candidate that the improver asked to start from, if any."""
    path = session_folder(ctx, number) / "base"
    return [int(path.read_text())] if path.exists() else []


async def call_improver(
    ctx: RunContext,
    phase: str,
    ask: Callable[[Brief, ImproverSession], Awaitable[str]],
    brief: Brief,
) -> str:
    """One call of the improver. An outage or a limit cancels it, and is raised instead."""
    async with ctx.gateway.session(ctx.improver_model) as gateway_session:
        session = _Session(ctx, gateway_session, phase, brief.iteration)
        for folder in (session.home, session.notes, session.scratch.source):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            said = await gateway_session.guard(
                _with_timeout(ctx, gateway_session, ask(brief, session))
            )
        except Misconfigured as error:
            raise BadInput(str(error)) from None
        except Failed:
            session.require_room()
            if phase == "propose":
                halt_if_refused(ctx.state, gateway_session.exchanges)
            raise
        finally:
            _keep_exchanges(ctx, gateway_session, brief.iteration)
        session.require_room()
    return (
        ctx.secrets.hide(said.replace(gateway_session.token, "[token]"))
        .encode(errors="replace")
        .decode()
    )


async def _with_timeout(ctx: RunContext, gateway_session: Session, work: Awaitable[str]) -> str:
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=0.2))[0]:
            if gateway_session.clock.elapsed() > ctx.config.improver.timeout_seconds:
                raise Failed("the improver ran past improver.timeout_seconds")
        return task.result()
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def _keep_exchanges(ctx: RunContext, gateway_session: Session, number: int) -> None:
    if gateway_session.exchanges:
        path = exchanges_file(ctx.workspace, number)
        lines = [
            ctx.secrets.hide(json.dumps(exchange_json(e))) + "\n" for e in gateway_session.exchanges
        ]
        # Not appended to: a kill or a full disk would leave half a line.
        before = path.read_bytes() if path.exists() else b""
        write_atomically(path, before + "".join(lines).encode())


def endpoint_of(ctx: RunContext, gateway_session: Session) -> Endpoint | None:
    """Where the improver reaches its model, and through which API."""
    if not (model := ctx.improver_model):
        return None
    config, url = model.config, gateway_session.url
    rest = gateway_session.token, config.name, config.max_tokens, config.context_size
    # Claude caches only where it is told to, and only its own format carries the marks.
    provider, able = model.provider, ctx.config.improver.capabilities.speaks_messages
    if getattr(provider, "serves_claude", False) and (able or "responses" not in provider.apis):
        return Endpoint("anthropic", url, *rest)
    return Endpoint("openai", f"{url}/v1", *rest)


@dataclass(frozen=True)
class _Session:
    ctx: RunContext
    gateway_session: Session
    phase: str
    number: int

    @property
    def worktree(self) -> Path:
        return self.ctx.workspace.worktree(self.number)

    @property
    def evidence(self) -> Path:
        return self.ctx.workspace.evidence

    @property
    def home(self) -> Path:
        return session_folder(self.ctx, self.number) / "home"

    @property
    def notes(self) -> Path:
        return session_folder(self.ctx, self.number) / "notes"

    @property
    def _mount(self) -> Mount:
        return Mount(self.evidence, "/sandbox/evidence")

    @property
    def scratch(self) -> Mount:
        return Mount(
            self.ctx.workspace.state / "desks" / "scratch", "/sandbox/scratch", writable=True
        )

    @property
    def evidence_inside(self) -> str:
        return self.ctx.sandbox.inside(self._mount)

    @property
    def model(self) -> Endpoint | None:
        return endpoint_of(self.ctx, self.gateway_session)

    def require_room(self) -> None:
        """A full disk is an outage, not a bad proposal."""
        for folder in (self.ctx.workspace.worktrees, self.ctx.workspace.state):
            require_room(folder)

    async def run(
        self,
        command: Sequence[str],
        *,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        config = self.ctx.config.improver
        own = {
            "SUPERVISOR_PHASE": self.phase,
            "SUPERVISOR_ITERATION": str(self.number),
            "SUPERVISOR_EVIDENCE": self.evidence_inside,
            "SUPERVISOR_SCRATCH": self.ctx.sandbox.inside(self.scratch),
        }
        job = Job(
            command,
            self.worktree,
            timeout or float("inf"),  # the whole call has its own limit
            stdin=stdin,
            env={**config.env, **(env or {}), **own},
            writable=True,
            mounts=[
                *user_mounts(self.ctx.workspace, "improver.mounts", config.mounts),
                *improver_command(self.ctx.workspace)[1],
                self._mount,
                self.scratch,
            ],
            home=self.home,
            network=config.network,
            link=self.gateway_session if self.gateway_session.model else None,
            max_output=MAX_OUTPUT,
        )
        done = await self.ctx.sandbox.run(job)
        return CommandResult(done.code, done.stdout, done.stderr, done.timed_out)

    async def try_draft(self, task_ids: Sequence[str] = ()) -> str:
        with self.gateway_session.clock.paused():
            edit = read_edit(self.ctx, self.worktree, self.ctx.state.challenger)
            return await try_draft(self.ctx, edit, self.number, task_ids)

    def start_from(self, candidate: int) -> str:
        try:
            said = start_from(self.ctx, self.worktree, candidate)
        except BadInput as error:
            return f"Nothing was changed. {error}"
        write_atomically(session_folder(self.ctx, self.number) / "base", str(candidate).encode())
        return said
