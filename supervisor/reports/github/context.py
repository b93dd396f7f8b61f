"""The context shared by the steps of publishing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from supervisor.config.workspace import Workspace
from supervisor.journal.git.objects import Repo
from supervisor.journal.records import Proposed
from supervisor.journal.state import Candidate, State
from supervisor.journal.store import Journal, read_entries
from supervisor.redaction import Secrets
from supervisor.reports.claim import verdict_entry
from supervisor.reports.github.body import MessageWriter
from supervisor.reports.github.escape import HiddenTasks
from supervisor.reports.github.published import PublishLog
from supervisor.tasks.task import TaskSets


@dataclass(frozen=True)
class PublishContext:
    """The workspace, journal, repository and helpers that publishing uses."""

    workspace: Workspace
    journal: Journal
    repo: Repo
    known_secrets: Secrets
    say: Callable[[str], None]
    _times: dict[int, float] = field(default_factory=dict, init=False)
    _hashes: dict[int, str] = field(default_factory=dict, init=False)

    def proposed_at(self, candidate: int) -> float:
        if candidate not in self._times:
            for entry in read_entries(self.workspace.journal):
                if isinstance(entry.record, Proposed):
                    self._times[entry.record.candidate] = entry.at
        return self._times[candidate]

    def verdict_hash(self, last: Candidate) -> str:
        if last.id not in self._hashes:
            self._hashes[last.id] = verdict_entry(read_entries(self.workspace.journal), last).link
        return self._hashes[last.id]

    @property
    def state(self) -> State:
        return self.journal.state

    @cached_property
    def secrets(self) -> Secrets:
        """The known secrets plus the GitHub token, whatever its variable is called."""
        both = Secrets([self.workspace.config.review.token_env])
        both.values |= self.known_secrets.values
        return both

    @cached_property
    def log(self) -> PublishLog:
        return PublishLog(self.journal)

    @cached_property
    def tasks(self) -> TaskSets:
        return TaskSets.load(self.workspace)

    @cached_property
    def writer(self) -> MessageWriter:
        return MessageWriter(
            self.state, HiddenTasks.sealed(self.tasks), self.secrets, self.workspace
        )
