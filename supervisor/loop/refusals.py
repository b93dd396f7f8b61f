"""Halt a run whose provider keeps refusing the improver, since no iteration could succeed."""

import re
from collections.abc import Sequence

from supervisor.errors import Outage
from supervisor.gateway.model import BLOCKED, TOO_LONG, Exchange
from supervisor.journal.state import Candidate, State
from supervisor.text import one_line

IN_A_ROW = 3
# These refusals depend on what was asked or written, so the next proposal may get through.
BY_CONTENT = re.compile(
    r"content.(filter|management|policy)|moderat|flagged|pars(e|ing)|does not match|max_calls", re.I
)


def halt_if_refused(state: State, exchanges: Sequence[Exchange]) -> None:
    """Call it when a proposal has failed. It raises Outage if the provider's refusals are why."""
    if not exchanges or (last := exchanges[-1].reply).status == 200:
        return
    said, earlier = last.error() or last.text, state.candidates
    by_content = last.status == BLOCKED or BY_CONTENT.search(said) or TOO_LONG.search(said)
    repeated = [each.reply.error() for each in exchanges[-2:]] == [last.error()] * 2
    never_worked = all(map(_failed, earlier)) and repeated and not by_content
    recent = earlier[1 - IN_A_ROW :]
    if never_worked or (len(recent) == IN_A_ROW - 1 and all(map(_failed, recent))):
        raise Outage(
            f"The provider keeps refusing the improver: {one_line(said, 300).rstrip('.')}. "
            "Check [improver.model] with `supervisor check-provider`."
        )


def _failed(candidate: Candidate) -> bool:
    return any(violation.check == "improver" for violation in candidate.proposed.violations)
