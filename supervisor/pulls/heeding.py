"""Turn what became of our pull requests into approvals and reverts."""

from collections.abc import Mapping
from dataclasses import dataclass

from supervisor.errors import BadInput
from supervisor.journal.records import Published
from supervisor.loop import reviewing
from supervisor.pulls import answers
from supervisor.pulls.desk import Desk
from supervisor.pulls.github import GitHub, Pull
from supervisor.pulls.ledger import holds
from supervisor.pulls.porting import Porter
from supervisor.pulls.stack import Base
from supervisor.pulls.wording import Withheld
from supervisor.text import one_line


def approve(desk: Desk, ids: list[int], by: str) -> None:
    if (held := desk.state.awaiting) and held.id in ids:
        reviewing.approve(desk.workspace, desk.journal, desk.repo, desk.secrets, held.id, by)
        desk.say(f"Candidate {held.id} is approved: {by}.")


@dataclass(frozen=True)
class Heeding:
    """A pull request's end is recorded after its effect, so that a kill cannot lose the effect."""

    desk: Desk
    github: GitHub
    porter: Porter
    base: Base

    async def heed(self, pulls: Mapping[str, Pull]) -> None:
        for record in self.desk.ledger.open:
            if pull := pulls.get(record.branch):
                record = self.desk.ledger.write(record, number=pull.number, url=pull.html_url)
                if pull.merged_at:
                    self._merged(record, pull)
                elif pull.state == "closed":
                    await self._closed(record, pull)
                elif not record.withdrawn:
                    await self._reviewed(record, pull)

    def _merged(self, record: Published, pull: Pull) -> None:
        ids = holds(record, pull.head.sha)
        who = f" by {pull.merged_by.login}" if pull.merged_by else ""
        self.desk.say(f"{pull.html_url} was merged into {pull.base.ref}.")
        approve(self.desk, ids, f"pull request {pull.number} was merged{who}")
        landed = pull.base.ref == record.base
        self.desk.ledger.write(record, state="merged", candidates=ids, landed=landed)

    async def _reviewed(self, record: Published, pull: Pull) -> None:
        held = self.desk.state.awaiting
        # A rebuilt branch is the same candidate, but an approval from before it was added is none.
        seen = [c for c in (*record.built, pull.head.sha) if held and held.id in holds(record, c)]
        if held and seen and (login := await answers.approver(self.github, pull, seen)):
            approve(self.desk, [held.id], f"{login} approved pull request {pull.number}")

    async def _closed(self, record: Published, pull: Pull) -> None:
        ids, withdrawn = holds(record, pull.head.sha), record.withdrawn
        if not withdrawn:
            events = await self.github.events(pull)
            if answers.lost_its_base(pull, events, self.base.heads):
                withdrawn = "Its base branch was deleted."
                self.desk.say(f"{pull.html_url} closed with its base branch; that is no rejection.")
            elif refused := self._not_in_base(ids):
                self.desk.say(f"{pull.html_url} was closed unmerged.")
                self._take_out(refused, await answers.reason_for_closing(self.github, pull, events))
                ids = refused
            elif ids:
                withdrawn = "Nothing in it was left to decide."
        self.desk.ledger.write(record, state="closed", candidates=ids, withdrawn=withdrawn)

    def _not_in_base(self, ids: list[int]) -> list[int]:
        """Some maintainers land a change by hand, and then close its pull request."""
        queue = [self.desk.state.candidates[number - 1] for number in ids]
        merged = self.desk.ledger.landed(self.base.branch)
        return ids[self.porter.arrived(queue, self.base.commit, merged) :]

    def _take_out(self, ids: list[int], reason: str) -> None:
        desk, state = self.desk, self.desk.state
        shown = desk.workspace.config.evidence.show_validation
        # The body names validation tasks, so a reply may; the improver must not learn them.
        reason = Withheld.from_improver(desk.tasks, shown).hide(desk.secrets.hide(reason))
        for number in ids:
            if state.candidates[number - 1].reverted and number not in state.rehearings:
                continue
            try:
                reviewing.take_out(
                    desk.workspace, desk.journal, desk.repo, desk.secrets, number, reason
                )
            except BadInput as error:
                desk.say(str(error))
            else:
                desk.say(f"Candidate {number} is reverted: {one_line(reason)}")
