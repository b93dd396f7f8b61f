"""Run a harness, `agent` and `rewrite` once each on one model, in a throwaway workspace."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import tomli_w

from supervisor.config.schema import ModelConfig
from supervisor.config.workspace import CONFIG_NAME, Workspace
from supervisor.errors import BadInput, LimitReached, Outage
from supervisor.experiments.check_improver import check_improver
from supervisor.experiments.doctor import Finding
from supervisor.gateway.budget import find_pricing
from supervisor.gateway.local.download import local_file
from supervisor.gateway.usage import Usage
from supervisor.journal.traces import read_trace
from supervisor.loop.context import RunContext
from supervisor.loop.gc import exchanges_file
from supervisor.loop.improver_session import make_brief
from supervisor.loop.measure import describe_failure, study_champion
from supervisor.loop.propose import edit_challenger
from supervisor.loop.sync import sync_workspace
from supervisor.text import one_line, some
from supervisor.wiring.context import make_improver, with_context

WORDS = {"train": ("maple", "otter"), "validation": ("tulip", "raven")}
PROMPT = "Repeat the user's word in small letters, and write nothing else.\n"
GOAL = "Make one short edit to prompt.md and finish. Read no more than one trace."
HARNESS = Path(__file__).with_name("check_provider_harness.py")
MAX_TOKENS, MAX_TURNS = 4096, 8


def models_in(workspace: Workspace) -> dict[str, ModelConfig]:
    """The task model and the improver's, each once, by table."""
    config = workspace.config
    own = {"model": config.model, "improver.model": config.improver.model}
    if not (models := {table: model for table, model in own.items() if model}):
        raise BadInput("supervisor.toml has no [model] or [improver.model] to check. Add one.")
    return {"model": models["model"]} if own["model"] == own["improver.model"] else models


def check_model(
    workspace: Workspace, model: ModelConfig, max_dollars: float
) -> tuple[list[Finding], Usage]:
    """What each check found, and what they all cost."""

    async def work(ctx: RunContext) -> tuple[list[Finding], Usage]:
        findings: list[Finding] = []
        try:
            findings += await _harness(ctx)
            level, said = await check_improver(ctx)
            findings.append((level, "tools", said))
            for number, kind in enumerate(("agent", "rewrite"), 1):
                findings.append(await _proposal(ctx, kind, number))
        except (Outage, LimitReached) as error:
            findings.append(
                ("failed", "stopped", str(error).replace("limits.dollars", "--max-dollars"))
            )
        return findings, ctx.state.usage

    with tempfile.TemporaryDirectory(prefix="supervisor-") as folder:
        _write_workspace(Path(folder), workspace, model, max_dollars)
        return with_context(Workspace.find(Path(folder)), work, improving=True, quiet=True)


def _write_workspace(root: Path, own: Workspace, model: ModelConfig, max_dollars: float) -> None:
    table = model.model_dump(exclude_unset=True, exclude_none=True)
    table |= {"max_tokens": min(model.max_tokens, MAX_TOKENS), "retries": min(model.retries, 2)}
    if model.embedded and (file := local_file(model.name, own.root)):
        table["name"] = str(file)
    improver = {"kind": "agent", "goal": GOAL, "max_turns": MAX_TURNS, "repairs": 0, "model": table}
    config = own.config.model_dump(include={"sandbox"}) | {
        "plugin_path": [str(own.root), *(str(own.path(path)) for path in own.config.plugin_path)],
        "docker": own.config.docker.model_dump(include={"image"}, exclude_none=True),
        "strategy": {"editable": ["prompt.md"]},
        "harness": {"command": ["python3", "agent.py"], "timeout_seconds": 600},
        "tasks": {split: f"{split}.jsonl" for split in WORDS},
        "model": table,
        "improver": improver | {"draft_trials": 2},
        "limits": {"dollars": max_dollars} if find_pricing(model) else {},
    }
    files = {CONFIG_NAME: tomli_w.dumps(config), "strategy_repo/prompt.md": PROMPT}
    files["strategy_repo/agent.py"] = HARNESS.read_text("utf-8")
    for split, words in WORDS.items():
        rows = ({"id": word, "input": word, "expected": word.upper()} for word in words)
        files[f"{split}.jsonl"] = "".join(json.dumps(row) + "\n" for row in rows)
    (root / "strategy_repo").mkdir()
    for name, text in files.items():
        (root / name).write_text(text, "utf-8")


async def _harness(ctx: RunContext) -> list[Finding]:
    sync_workspace(ctx)
    await study_champion(ctx)
    trials = ctx.state.batch(ctx.state.training_batch(ctx.state.champion))
    if failed := [trial for trial in trials if trial.status != "graded"]:
        return [("failed", "harness", describe_failure(ctx, failed[0]))]
    calls = read_trace(ctx.workspace.traces, trials[0])["exchanges"]
    notes = list(dict.fromkeys(note for call in calls for note in call["denied"]))
    changed = [("warning", "harness", f"requests were changed: {some(notes)}")] * bool(notes)
    return [("ok", "harness", "a plain call and a streamed one were answered"), *changed]


async def _proposal(ctx: RunContext, kind: str, number: int) -> Finding:
    """A refusal is the provider's fault, or ours. An unusable edit is only a weak model's."""
    ctx = replace(
        ctx, improver=make_improver(ctx.workspace.overriding("improver", kind=kind), ctx.report.say)
    )
    try:
        _, rationale, violations = await edit_challenger(ctx, make_brief(ctx, number))
    except Outage as error:
        return "failed", kind, str(error).partition(" Check [improver.model]")[0]
    if not violations:
        return "ok", kind, f"it proposed: {one_line(rationale)}"
    log = exchanges_file(ctx.workspace, number)
    answered = (
        log.exists() and json.loads(log.read_bytes().splitlines()[-1])["reply"]["status"] == 200
    )
    if not answered:
        return "failed", kind, violations[-1].message
    return "warning", kind, f"it was answered, but made no usable edit. {violations[-1].message}"
