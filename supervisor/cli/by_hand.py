"""`propose`, `try`, `submit` and `reflect`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from supervisor.cli.common import Json, here, print_json, say
from supervisor.errors import BadInput, CheckFailed
from supervisor.text import printable

if TYPE_CHECKING:
    from supervisor.loop.rig import Rig


def propose(
    discard: Annotated[bool, typer.Option("--discard", help="Drop the open one's edits.")] = False,
    base: Annotated[
        int | None, typer.Option("--from", metavar="ID", help="Start from this candidate's change.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Open a worktree and the evidence, for you or an interactive agent to work in."""
    from supervisor.cli.wiring import with_rig
    from supervisor.loop.by_hand import open_proposal
    from supervisor.loop.syncing import catch_up

    async def work(rig: "Rig") -> str:
        catch_up(rig)
        return await open_proposal(rig, discard, base)

    workspace = here()
    brief = with_rig(workspace, work, quiet=as_json)
    if as_json:
        places = {"worktree": str(workspace.proposal), "evidence": str(workspace.evidence)}
        return print_json(places | {"brief": brief})
    return say(
        brief,
        f"Edit the files in {workspace.proposal}. Then:",
        "  supervisor try [TASK...]      runs your draft on a few training tasks",
        '  supervisor submit -m "..."    sends it, with your hypothesis, to the checks and gate',
    )


def attempt(
    tasks: Annotated[list[str] | None, typer.Argument(help="Ids of training tasks.")] = None,
) -> None:
    """Run the open proposal on a few training tasks, and print the traces."""
    from supervisor.cli.wiring import with_rig
    from supervisor.loop.by_hand import current_edit
    from supervisor.loop.syncing import catch_up
    from supervisor.loop.vetting import try_draft

    async def work(rig: "Rig") -> str:
        catch_up(rig)
        return await try_draft(rig, current_edit(rig), len(rig.state.candidates) + 1, tasks or [])

    say(with_rig(here(), work, quiet=True))


def submit(
    message: Annotated[str, typer.Option("--message", "-m", help="Your hypothesis.")] = "",
    as_json: Json = False,
) -> None:
    """Send the open proposal through the checks and the gate."""
    from supervisor.cli.wiring import with_rig
    from supervisor.loop import by_hand
    from supervisor.loop.syncing import catch_up
    from supervisor.reports.challenger import lead_lines
    from supervisor.reports.status import candidate_of, status_of

    async def work(rig: "Rig") -> None:
        catch_up(rig)
        reason = await by_hand.submit(rig, message)
        candidate = rig.state.candidates[-1]
        if as_json:
            print_json(candidate_of(candidate))
        if candidate.outcome == "invalid":
            raise CheckFailed(
                f"Your edits stay in {rig.workspace.proposal} until the next propose."
            )
        for line in lead_lines(status_of(rig.workspace, rig.state)["lead"]):
            rig.report.say(line)
        rig.report.say(
            f"Its evidence is in {rig.workspace.evidence}/candidates/{candidate.id}. Add what you "
            f'learnt with `supervisor reflect {candidate.id} "..."`: a diagnosis, then any bullets '
            "under learning.md's headings, such as ## Leads."
            if candidate.done
            else f"Stopped: {reason}. `supervisor submit` carries on."
        )

    with_rig(here(), work, quiet=as_json)


def reflect(
    candidate_id: Annotated[int, typer.Argument(metavar="ID")],
    text: Annotated[
        str,
        typer.Argument(
            help="A diagnosis, then any bullets under learning.md's headings. - reads it from "
            "standard input."
        ),
    ],
) -> None:
    """Record a candidate's diagnosis, and revise learning.md from it."""
    from supervisor.cli.reading import find_candidate
    from supervisor.cli.wiring import opened, secrets_of
    from supervisor.journal.records import Reflected
    from supervisor.lessons.draft import MAX_DRAFT
    from supervisor.lessons.keep import write_lessons

    workspace, draft = here(), sys.stdin.read(MAX_DRAFT + 1) if text == "-" else text
    if not draft.strip() or len(draft) > MAX_DRAFT:
        raise BadInput(f"A diagnosis needs 1 to {MAX_DRAFT:,} characters.")
    secrets = secrets_of(workspace.config)
    with opened(workspace) as (journal, _):
        candidate = find_candidate(journal.state, candidate_id)
        if not candidate.done:
            raise BadInput(f"Candidate {candidate_id} is unfinished. Let its run finish first.")
        journal.append(Reflected(candidate=candidate_id, draft=printable(secrets.hide(draft))))
        write_lessons(workspace.learning, journal, candidate, secrets)
    say(f"Revised {workspace.learning}.")
