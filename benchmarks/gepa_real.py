"""GEPA on a workspace from `benchmarks.prompt_tasks`, after `supervisor run` has ended there.

    python -m benchmarks.gepa_real WORKSPACE

GEPA gets the workspace's two models, first prompt and rows, and as many trials as the run took.
Both results are then scored on the sealed rows. An interrupted comparison resumes.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gepa
from gepa.strategies.instruction_proposal import InstructionProposalSignature

from examples.classify.classify_agent import label_in, request
from supervisor.config.schema import ModelConfig
from supervisor.config.workspace import Workspace
from supervisor.gateway.local.download import model_file
from supervisor.gateway.local.provider import LocalProvider
from supervisor.gateway.pins import pin
from supervisor.intervals import Estimate, gain_interval, score_interval
from supervisor.journal.state import State
from supervisor.journal.store import read_state

MINIBATCH = 10  # GEPA's guide to batch sampling advises 5 to 10 for classification
# Without the last sentence, SmolLM3's replies to GEPA run past max_tokens and are cut off.
TEMPLATE = InstructionProposalSignature.default_prompt_template
TEMPLATE += " Keep them under 120 words, and write nothing else."
Row = dict[str, str]


class Model:
    """An embedded model with the gateway's settings. Each call's tokens are logged in `folder`."""

    def __init__(self, config: ModelConfig, workers: int, log: Path, loop: asyncio.Runner) -> None:
        file = model_file(config.name, log.parent, config.bits)
        self.provider = LocalProvider(file, config, workers)
        self.config, self.log, self._loop = config, log, loop
        self._free = asyncio.Semaphore(self.provider.slots)

    def ask(self, bodies: list[dict[str, Any]]) -> list[str]:
        async def every() -> list[str]:
            await self.provider.start()
            return await asyncio.gather(*map(self._one, bodies))

        start, replies = time.monotonic(), self._loop.run(every())
        self._note(seconds=time.monotonic() - start)
        return replies

    async def _one(self, body: dict[str, Any]) -> str:
        async with self._free:
            reply = await self.provider.send("chat", pin("chat", body, self.config)[0], {})
        if reply.status != 200:
            raise RuntimeError(reply.text)
        [choice], usage = reply.events[0]["choices"], reply.events[0]["usage"]
        self._note(calls=1, tokens=usage["total_tokens"], cut=choice["finish_reason"] == "length")
        return str(choice["message"]["content"])

    def _note(self, **counts: float) -> None:
        with self.log.open("a") as file:
            file.write(json.dumps(counts) + "\n")

    def totals(self) -> Counter[str]:
        return sum(map(Counter, map(json.loads, self.log.read_text().splitlines())), Counter())


@dataclass
class Adapter:
    """The same requests as classify_agent.py makes, with the right label as feedback."""

    model: Model
    labels: list[str]
    propose_new_texts: None = field(default=None, init=False)  # so GEPA uses its own reflection

    def evaluate(self, batch: list[Row], candidate: Row, capture_traces: bool = False) -> Any:
        prompt = candidate["prompt"].strip()
        replies = self.model.ask([request(prompt, row["input"], self.labels) for row in batch])
        answers = [label_in(reply, self.labels) for reply in replies]
        pairs = list(zip(batch, answers, strict=True))
        scores = [float(answer == row["expected"]) for row, answer in pairs]
        return gepa.EvaluationBatch(answers, scores, pairs if capture_traces else None)

    def make_reflective_dataset(self, candidate: Row, batch: Any, components: list[str]) -> Any:
        def feedback(right: str, answer: str) -> str:
            return "Correct." if answer == right else f"Incorrect. The correct label is {right}."

        records = [
            {"Inputs": row["input"], "Generated Outputs": answer}
            | {"Feedback": feedback(row["expected"], answer)}
            for row, answer in batch.trajectories
        ]
        return {"prompt": records}


def rows_of(workspace: Workspace, split: str) -> list[Row]:
    lines = (workspace.root / "tasks" / f"{split}.jsonl").read_text().splitlines()
    return sorted(map(json.loads, lines), key=lambda row: row["id"])


def run_trials(state: State) -> list[Any]:
    return [t for name in state.batches for t in state.batch(name) if t.purpose != "test"]


def run_gepa(workspace: Workspace, budget: int, folder: Path) -> dict[str, Any]:
    config, strategy = workspace.config, workspace.strategy
    assert config.model and config.improver.model
    folder.mkdir(exist_ok=True)
    with asyncio.Runner() as loop:
        task = Model(config.model, config.workers, folder / "task.jsonl", loop)
        writer = Model(config.improver.model, 1, folder / "improver.jsonl", loop)
        adapter = Adapter(task, (strategy / "labels.txt").read_text().splitlines())
        result = gepa.optimize(
            {"prompt": (strategy / "prompt.md").read_text().strip()},
            rows_of(workspace, "train"),
            rows_of(workspace, "validation"),
            adapter,
            reflection_lm=lambda text: writer.ask([{"messages": [_user(text)]}])[0],
            reflection_prompt_template=TEMPLATE,
            reflection_minibatch_size=MINIBATCH,
            max_metric_calls=budget,
            cache_evaluation=True,
            run_dir=str(folder / "state"),
        )
        costs = {"task": task.totals(), "improver": writer.totals()}
        task.log = folder / "sealed.jsonl"
        scores = adapter.evaluate(rows_of(workspace, "test"), result.best_candidate).scores
        for model in (task, writer):
            loop.run(model.provider.close())
    claimed = result.val_aggregate_scores[result.best_idx] - result.val_aggregate_scores[0]
    return costs | {"scores": scores, "claimed": claimed, **result.best_candidate}


def _user(text: str) -> Row:
    return {"role": "user", "content": text}


def sealed_scores(state: State, commit: str) -> list[float]:
    tested = (t for name in state.batches for t in state.batch(name) if t.purpose == "test")
    return [score for _, score in sorted((t.task, t.score) for t in tested if t.commit == commit)]


def points(estimate: Estimate, sign: str = "") -> str:
    return "{:{s}.1f} ({:{s}.1f} to {:{s}.1f})".format(
        *(100 * v for v in estimate.values()), s=sign
    )


def report(workspace: Workspace, theirs: dict[str, Any]) -> None:
    state = read_state(workspace.journal)
    assert state.run
    first, ours = sealed_scores(state, state.first), sealed_scores(state, state.champion)
    for name, scores in {"first": first, "ours": ours, "GEPA": theirs["scores"]}.items():
        gain = points(gain_interval(first, scores), "+")
        print(f"{name}: sealed {points(score_interval(scores))}, gain {gain}")
    print(f"ours less GEPA: {points(gain_interval(theirs['scores'], ours), '+')}")
    trials, improver = run_trials(state), state.spend["improver"]
    print(
        f"ours: {len(trials)} trials, {sum(t.usage.tokens for t in trials)} tokens; improver "
        f"{improver.calls} calls, {improver.tokens} tokens; {state.run.seconds / 60:.0f} minutes"
    )
    task, improver = theirs["task"], theirs["improver"]
    print(
        f"GEPA: {task['calls']} trials, {task['tokens']} tokens; improver {improver['calls']} "
        f"calls ({improver.get('cut', 0)} cut off), {improver['tokens']} tokens; "
        f"{(task['seconds'] + improver['seconds']) / 60:.0f} minutes; "
        f"{100 * theirs['claimed']:+.1f} points on validation"
    )


def main() -> None:
    workspace = Workspace.find(Path(sys.argv[1]))
    state, saved = read_state(workspace.journal), workspace.root / "gepa" / "result.json"
    if not state.run or state.run.reason is None:
        sys.exit("Finish `supervisor run` in the workspace first: it sets GEPA's budget.")
    if not state.looks:
        subprocess.run([sys.executable, "-m", "supervisor", "test"], cwd=workspace.root, check=True)
    if not saved.exists():
        saved.write_text(json.dumps(run_gepa(workspace, len(run_trials(state)), saved.parent)))
    report(workspace, json.loads(saved.read_text()))


if __name__ == "__main__":
    main()
