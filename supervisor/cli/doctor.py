"""`doctor` and `check-provider`: check that a workspace, and its models, can run."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer

from supervisor.cli.common import Json, here, print_json, say

Finding = tuple[str, str, str]


def doctor(as_json: Json = False) -> None:
    """Check the settings, tasks, sandbox and model, and run one real trial. It records nothing."""
    from supervisor.experiments.doctor import examine
    from supervisor.wiring.context import temporary_record, with_context

    with temporary_record(here()) as workspace:
        findings = with_context(workspace, examine, improving=True, quiet=True)
    result = _result(findings)
    if as_json:
        print_json(result)
    else:
        say(*_lines(findings))
    if not result["ok"]:
        raise typer.Exit(1)


def check_provider(
    max_dollars: Annotated[
        float, typer.Option(min=0.001, help="The most to spend on a model whose price is known.")
    ] = 0.5,
    as_json: Json = False,
) -> None:
    """Run a harness, `agent` and `rewrite` once on each model, on toy tasks. It records nothing."""
    from supervisor.wiring.check_provider import check_model, models_in

    workspace, results = here(), []
    for table, model in models_in(workspace).items():
        findings, usage = check_model(workspace, model, max_dollars)
        results.append(
            {"table": table, "model": model.name, "spend": asdict(usage)} | _result(findings)
        )
        if not as_json:
            say(f"[{table}] {model.name} at {model.provider}: {usage}", *_lines(findings))
    healthy = all(result["ok"] for result in results)
    if as_json:
        print_json({"ok": healthy, "models": results})
    if not healthy:
        raise typer.Exit(1)


def _result(findings: Sequence[Finding]) -> dict[str, Any]:
    checks = [dict(zip(("level", "check", "detail"), each, strict=True)) for each in findings]
    return {"ok": all(level != "failed" for level, _, _ in findings), "checks": checks}


def _lines(findings: Sequence[Finding]) -> list[str]:
    return [f"{level:8}{check:10}{detail}" for level, check, detail in findings]
