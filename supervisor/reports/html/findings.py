"""The audit's findings, for the page."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from supervisor.errors import SupervisorError
from supervisor.journal.state import State
from supervisor.reports.audit.finding import Finding
from supervisor.reports.audit.run import Audit
from supervisor.reports.html.redact import Redactor

MOST_TRIALS = 20_000  # a longer record's audit would take several times as long as its report
MOST_SHOWN = 20
RunAudit = Callable[[], Audit]


@dataclass(frozen=True)
class Findings:
    """The first of an audit's findings, or why there was no audit."""

    skipped: str = ""
    total: int = 0
    shown: list[Finding] = field(default_factory=list)


def audit_findings(state: State, run_audit: RunAudit | None, redactor: Redactor) -> Findings:
    """Run the audit, unless the record is too long."""
    if run_audit is None or not state.first:
        return Findings("It was not run for this page.")
    if state.trials > MOST_TRIALS:
        return Findings(f"It is not run for a page of over {MOST_TRIALS:,} trials.")
    try:
        found = run_audit().findings
    except (SupervisorError, LookupError, ValueError) as error:  # the page shows what it can
        return Findings(f"It could not finish: {redactor.line(str(error))}")
    shown = [
        replace(each, place=redactor.line(each.place), message=redactor.line(each.message))
        for each in found[:MOST_SHOWN]
    ]
    return Findings(total=len(found), shown=shown)
