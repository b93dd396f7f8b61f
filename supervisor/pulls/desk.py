"""What the steps of publishing work with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from supervisor.config.workspace import Workspace
from supervisor.journal.state import State
from supervisor.journal.store import Journal
from supervisor.pulls.body import Writer
from supervisor.pulls.ledger import Ledger
from supervisor.pulls.wording import Withheld
from supervisor.redaction import Secrets
from supervisor.repo.objects import Repo
from supervisor.tasks.task import TaskSets


@dataclass(frozen=True)
class Desk:
    workspace: Workspace
    journal: Journal
    repo: Repo
    known_secrets: Secrets
    say: Callable[[str], None]

    @property
    def state(self) -> State:
        return self.journal.state

    @cached_property
    def secrets(self) -> Secrets:
        """With the token, whatever its variable is called."""
        both = Secrets([self.workspace.config.review.token_env])
        both.values |= self.known_secrets.values
        return both

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.journal)

    @cached_property
    def tasks(self) -> TaskSets:
        return TaskSets.load(self.workspace)

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.state, Withheld.sealed(self.tasks), self.secrets)
