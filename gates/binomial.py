"""The fixed-repeat rule: some task significantly better, and none significantly worse.

It is simple and its cost is known in advance. It has no error budget: over many tasks and many
candidates it promotes noise. benchmarks/gate_figures.py compares it with `Gate`.
"""

from __future__ import annotations

from dataclasses import replace
from math import ceil, comb, floor

from gates.anchor import crept, shortfall
from gates.case import Case, Plan, Ruling, Steps
from gates.explain import explain
from gates.gate import Gate
from gates.records import Mode, Verdict

REPEATS = 5
POOLED_REPEATS = 20  # the champion is run again at each hearing until it has this many


class PerTaskBinomial(Gate):
    """Tests each task's repeats against the champion's pooled rate, one-sided, at `alpha`."""

    def baseline(self) -> list[str]:
        return self.tasks * REPEATS

    def _procedure(self, case: Case, mode: Mode, sizes: tuple[int, int] | None) -> Steps[Verdict]:
        thin = [t for t in self.tasks if case.champion_so_far(t).count < POOLED_REPEATS]
        plan: Plan = [(task, "champion") for task in thin * REPEATS]
        plan += [(task, "candidate") for task in self.tasks * REPEATS]
        case.limit = self.settings.max_trials or len(plan)
        case.enter("repeats")
        try:
            if plan:
                yield from case.run(plan)
        except Ruling as out_of_trials:
            return explain(case, out_of_trials)
        case.status = {task: self._test(case, task) for task in self.tasks}
        ruling = self._rule(case.status, mode)
        # It runs no further trials, so it goes by the scores that it has.
        if ruling.code == "gain" and case.revision > 1:
            ruling = crept() if shortfall(case) > self.settings.tolerance().margin / 2 else ruling
        verdict = explain(case, ruling)
        rows = tuple(replace(row, status=case.status[row.task]) for row in verdict.tasks)
        return replace(verdict, tasks=rows)

    def _test(self, case: Case, task: str) -> str:
        rate = case.champion_so_far(task).mean
        scored, alpha = round(case.candidate[task].total, 9), self.settings.alpha
        majority = scored > REPEATS / 2
        if not majority and _chance(range(ceil(scored) + 1), rate) < alpha:
            return "broke"
        # Against a champion that never passed, any pass has chance 0, so ask for a majority.
        if (majority or rate > 0) and _chance(range(floor(scored), REPEATS + 1), rate) < alpha:
            return "fixed"
        return "same"

    def _rule(self, status: dict[str, str], mode: Mode) -> Ruling:
        broke = [task for task in self.tasks if status[task] == "broke"]
        fixed = sum(found == "fixed" for found in status.values())
        counts = f"In {REPEATS} repeats, {fixed} of the tasks scored better and {len(broke)} worse"
        if len(broke) > self.settings.allowed_regressions or set(broke) & set(self.must_pass):
            return Ruling("rejected", "regressed", f"{counts} ({', '.join(broke)}).", f"{counts}.")
        if mode == "regressions":
            return Ruling("promoted", "no_regression", f"{counts}.")
        if fixed:
            return Ruling("promoted", "gain", f"{counts}.")
        return Ruling("rejected", "no_gain", f"{counts}.")


def _chance(passes: range, rate: float) -> float:
    return sum(comb(REPEATS, k) * rate**k * (1 - rate) ** (REPEATS - k) for k in passes)
