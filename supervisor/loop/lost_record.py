"""Notice that learning.md has outlived its record, as when CI keeps only committed files."""

import re

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.journal.state import State
from supervisor.loop.lessons.revise import CITATION
from supervisor.loop.lessons.store import read_lessons
from supervisor.text import write_atomically

VERDICT = re.compile(r"[\[ ]candidate (\d{1,9}): ")  # as the supervisor cites one
CONSEQUENCE = (
    "Going on would reset the error budget and the spend, and open the same pull requests again. "
    "Run `supervisor restore` to bring back a saved record, or `supervisor run --start-over` to "
    "begin a new one."
)


def require_record(workspace: Workspace, state: State) -> None:
    """Raise `BadInput` if learning.md has verdicts that the journal never recorded."""
    if workspace.state != workspace.root / ".supervisor":  # a throwaway record, or a study's
        return
    if lost := _unrecorded_lines(read_lessons(workspace.learning, state), state):
        have = f"ends at candidate {len(state.candidates)}" if state.candidates else "has none"
        raise BadInput(
            f"{workspace.learning} has the verdict of candidate {max(lost.values())}, but the "
            f"record in {workspace.state} {have}, so it was lost or is out of date. {CONSEQUENCE}"
        )


def start_over(workspace: Workspace, state: State) -> None:
    """Keep a lost record's lessons, without ids that would name the new record's candidates."""
    text = read_lessons(workspace.learning, state)
    if lost := _unrecorded_lines(text, state):
        lines = (
            CITATION.sub("(from an earlier record)", line)
            if line in lost or not state.first
            else line
            for line in text.split("\n")
        )
        write_atomically(workspace.learning.resolve(), "\n".join(lines).encode(), durable=True)


def _unrecorded_lines(text: str, state: State) -> dict[str, int]:
    """The lines that give an unknown candidate's verdict, each with the highest id in it."""
    found = {}
    for line in text.split("\n"):
        cited = VERDICT.findall(" ".join(CITATION.findall(line)))
        if (last := max(map(int, cited), default=0)) > len(state.candidates):
            found[line] = last
    recorded = state.versions[-1].text.split("\n") if found and state.versions else []
    return {line: last for line, last in found.items() if line not in recorded}
