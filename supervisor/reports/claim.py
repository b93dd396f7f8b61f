"""What a promotion claims, in one sentence that says no more than its interval allows."""

from collections.abc import Sequence

from supervisor.config.schema import CLIMB
from supervisor.config.workspace import Workspace
from supervisor.journal.records import ChainJudged, Judged
from supervisor.journal.state import Candidate, State
from supervisor.journal.store import Entry
from supervisor.loop.sync import model_setup
from supervisor.text import digest, plural


def model_of(workspace: Workspace, state: State, epoch: int) -> str | None:
    """The task model of an epoch, or None if it had none or the record does not say."""
    if epoch in state.settings:
        return str(state.settings[epoch]["model"] or "") or None
    # An earlier release recorded only a hash, which today's settings may still match.
    model, recorded = workspace.config.model, state.setups.get(epoch, {}).get("model")
    return model.name if model and digest(model_setup(workspace, model)) == recorded else None


def verdict_entry(entries: Sequence[Entry], last: Candidate) -> Entry:
    """The journal entry that promoted it. Its hash vouches for all the evidence before it."""
    return next(
        entry
        for entry in reversed(entries)
        if isinstance(entry.record, Judged | ChainJudged) and entry.record.candidate == last.id
    )


def claim(state: State, last: Candidate, model: str | None) -> str:
    """The claim of the promotion whose last step is `last`."""
    verdict = last.verdict
    assert verdict
    trials = state.batch(last.hearing.batch) if last.hearing else []
    paired = [trial for trial in trials if trial.phase in ("confirm", "erosion")]  # the estimate's
    count = len({trial.task for trial in paired or trials})
    where = f"On {plural(count or len(verdict.tasks), 'validation task')}"
    where += f" with {model}" if model else ""
    if verdict.gain is None or verdict.interval is None:
        return f"{where}, the gate passed this change, without estimating the change in mean score."
    low, high = (round(100 * bound, 1) for bound in verdict.interval)
    change = f"{100 * verdict.gain:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    if verdict.code == "cheaper":
        return (
            f"{where}, this change is cheaper, and the mean score is within the margin: {change}."
        )
    if low > 0:
        return f"{where}, this change raised the mean score: {change}."
    if verdict.code == "gain" and low == 0 and last.hearing and last.hearing.gate["rule"] == CLIMB:
        return f"{where}, this change raised the mean score, perhaps only slightly: {change}."
    return f"{where}, this change passed the gate, but a higher mean score is not shown: {change}."
