"""Make the branches and pull requests match a stack."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from supervisor.journal.records import Published
from supervisor.reports.github.body import Text, by_promotion
from supervisor.reports.github.cherry_pick import CherryPicker
from supervisor.reports.github.client import GitHub, Pull
from supervisor.reports.github.context import PublishContext
from supervisor.reports.github.drafts import Drafts
from supervisor.reports.github.escape import inline
from supervisor.reports.github.outcome import Item, Outcome
from supervisor.reports.github.remote import Remote
from supervisor.reports.github.stack import Base, Stack, StackEntry
from supervisor.text import digest


@dataclass
class BranchSync:
    """Pushes a stack's branches, and opens, updates or closes their pull requests."""

    ctx: PublishContext
    picker: CherryPicker
    base: Base
    stack: Stack
    remote: Remote | None  # None when nothing is to be pushed
    github: GitHub | None
    pulls: Mapping[str, Pull]

    def __post_init__(self) -> None:
        self._checkout, self._drafts = self.picker.trees.checkout, Drafts(self.ctx)
        self._local, self._busy = self._checkout.branches(), self._checkout.checked_out()

    async def show(self) -> Outcome:
        stack, base = self.stack, self.base
        outcome = Outcome(base.branch, notes=stack.notes, problems=stack.problems)
        outcome.in_base = sorted(candidate.id for candidate in stack.in_base)
        outcome.rehearings = list(self.ctx.state.rehearings)
        records = [self._claim(entry) for entry in stack.pieces]
        pairs = list(zip(stack.pieces, records, strict=True))
        for entry, record in pairs:
            if not self._move_local(record, entry.tip):
                stack.notes.append(
                    f"Your {record.branch} is checked out or has your commits, so it was not moved."
                )
        await self._push(pairs)
        self._drafts.clear()
        below = None
        for entry, record in pairs:
            outcome.pulls.append(below := await self._sync_pull(entry, record, below))
        await self._retire({record.branch for record in records})
        return outcome

    def _claim(self, entry: StackEntry) -> Published:
        log, prefix = self.ctx.log, self.ctx.workspace.config.review.branch_prefix
        record = entry.record or log.new(prefix, entry.topic, {*self._local, *self.base.heads})
        in_use = [self._local.get(record.branch, ""), self.base.heads.get(record.branch, "")]
        # A dry run has not seen the remote, so it cannot tell who pushed there.
        seen = {"shared": entry.shared, "base": self.base.branch}
        more = seen if self.remote or not record.number else {}
        return log.claim(record, entry.tip, entry.ids, in_use, **more)

    def _move_local(self, record: Published, commit: str | None) -> bool:
        old = self._local.get(record.branch)
        if old == commit:
            return True
        if record.branch in self._busy or (old and old not in record.built):
            return False
        if commit is None and record.shared:  # it may be the last copy of someone's commits
            return False
        self._checkout.move(record.branch, old, commit)
        return True

    async def _push(self, pairs: list[tuple[StackEntry, Published]]) -> None:
        # A stack rewrites only tips that the journal has as ours, so the lease is on one of those.
        moves = {r.branch: (self.base.heads.get(r.branch), entry.tip) for entry, r in pairs}
        if self.remote and (moves := {b: move for b, move in moves.items() if move[0] != move[1]}):
            await self.remote.push(moves)
        for entry, record in pairs:
            if self.remote or not record.number:
                self.ctx.log.write(record, commit=entry.tip, candidates=entry.ids)

    async def _sync_pull(self, entry: StackEntry, record: Published, below: Item | None) -> Item:
        target = (below and below.branch) or self.base.branch
        text = self._text(entry, below, record.branch, target)
        item = Item(entry.ids, text.title, "drafted", [candidate.id for candidate in entry.undone])
        item.branch, item.base, item.commit = record.branch, target, entry.tip
        moved = self.base.heads.get(record.branch) != entry.tip
        if not self.github:
            item.markdown = self._drafts.markdown(entry.topic, text)
            item.action = "drafted" if not self.remote else "pushed" if moved else "unchanged"
            return item
        if pull := self.pulls.get(record.branch):
            # Compare with what we last sent, so that a person's or a bot's edit is kept.
            changes = text._asdict() if digest(text) != record.wording else {}
            changes |= {"base": target} if pull.base.ref != target else {}
            if changes:
                await self.github.update(pull, **changes)
            item.action = "updated" if changes or moved else "unchanged"
        else:
            pull, item.action = await self.github.create(record.branch, target, text), "opened"
        item.number, item.url = pull.number, pull.html_url
        self.ctx.log.write(record, number=pull.number, url=pull.html_url, wording=digest(text))
        return item

    def _text(self, entry: StackEntry, below: Item | None, branch: str, target: str) -> Text:
        writer, place = self.ctx.writer, []
        if below:
            lower = f"#{below.number}" if below.number else inline(below.branch or "")
            place += [f"Stacked on {lower}, which goes in first.", ""]
        if entry.undone:
            return writer.undo(entry.undone, place)
        if names := self.picker.differences(entry.promotions[-1].commit, entry.tip):
            place.append(writer.drift(names))
        return writer.promotions(entry.promotions, place, self._command(entry, branch, target))

    def _command(self, entry: StackEntry, branch: str, target: str) -> str:
        """What a reviewer runs at the top of a clone."""
        heard = [
            self.ctx.state.promoted_with(steps[-1])[-1] for steps in by_promotion(entry.promotions)
        ]
        words = ["supervisor", "verify", *(str(last.id) for last in heard)]
        words += [
            "--head",
            self.ctx.verdict_hash(heard[-1])[:16],
            "--branch",
            branch,
            "--base",
            target,
        ]
        folder = os.path.relpath(self.ctx.workspace.root, self._checkout.root)
        inside = folder != "." and not folder.startswith("..")
        return f"cd {shlex.quote(folder)} && " * inside + shlex.join(words)

    async def _retire(self, wanted: set[str]) -> None:
        """Close the pull requests no longer wanted, and delete their local branches.

        Branches stay on the remote: deleting one would close what is stacked on it.
        """
        log, blocked = self.ctx.log, set(self.stack.blocked)
        # A dry run cannot tell whether a kill left a pull request unrecorded.
        blind = not self.remote and bool(self._checkout.git("remote"))
        for record in log.open:
            waits = not record.withdrawn and blocked.intersection(record.candidates)
            if record.branch in wanted or waits or (record.number and not self.github):
                continue
            if blind:
                self._move_local(record, None)
                continue
            # First, so that after a kill our own closing is not taken for a reviewer's.
            record = log.write(record, withdrawn=record.withdrawn or self._closing_reason(record))
            if self.github and (pull := self.pulls.get(record.branch)):
                await self.github.close(pull, inline(record.withdrawn, 1200))
                self.ctx.say(f"Closed {pull.html_url}. {record.withdrawn}")
            log.write(record, state="closed")
        for record in log.records:
            if record.state != "open":
                self._move_local(record, None)

    def _closing_reason(self, record: Published) -> str:
        held = [self.ctx.state.candidates[number - 1] for number in record.candidates]
        if not held:
            return f"This no longer applies to {self.base.branch}."
        if all(candidate in self.stack.in_base for candidate in held):
            return f"{self.base.branch} has this change already."
        if any(set(entry.ids) & set(record.candidates) for entry in self.stack.pieces):
            return "Another pull request has this change now."
        if out := next((candidate for candidate in held if candidate.reverted), None):
            return self.ctx.writer.why_out(out)
        return "The champion no longer has this change."
