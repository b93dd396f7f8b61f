"""`supervisor pr`: publish promotions as pull requests."""

import sys
from typing import Annotated

import typer

from supervisor.cli.common import Json, here, print_json, say
from supervisor.errors import BadInput, CheckFailed
from supervisor.text import printable


def pr(
    single: Annotated[
        bool | None,
        typer.Option("--single/--stacked", help="One pull request for all, or one for each."),
    ] = None,
    base: Annotated[str | None, typer.Option(help="The branch to merge into.")] = None,
    remote: Annotated[str | None, typer.Option(help="The git remote to push to.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Local branches and Markdown only; no network.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Open or update a pull request for each promotion, and record what reviewers decided."""
    import asyncio
    from dataclasses import asdict

    from supervisor.loop.sync import notice_merged
    from supervisor.reports.github.context import PublishContext
    from supervisor.reports.github.publish import publish
    from supervisor.wiring.context import opened, secrets_of

    workspace = here().overriding("review", single=single, base=base, remote=remote)
    events: list[str] = []

    def tell(line: str) -> None:
        events.append(ctx.secrets.hide(line))
        print(printable(events[-1]), file=sys.stderr if as_json else sys.stdout, flush=True)

    with opened(workspace) as (journal, repo):
        if not journal.state.champion:
            raise BadInput("There is no champion yet. Run `supervisor run` first.")
        ctx = PublishContext(workspace, journal, repo, secrets_of(workspace.config), tell)
        outcome = asyncio.run(publish(ctx, dry_run, prompts=sys.stdin.isatty()))
        if not dry_run:
            notice_merged(workspace, journal, repo, ctx.secrets)
    if as_json:
        print_json({"dry_run": dry_run, **asdict(outcome), "events": events})
    elif lines := outcome.lines():
        say(*lines)
        if any(item.url and item.action != "unchanged" for item in outcome.pulls):
            say("Next: `supervisor save`, so that reviewers can verify them in their own clones.")
    if outcome.problems:
        raise CheckFailed("\n".join(outcome.problems))
