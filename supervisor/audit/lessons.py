"""Does each lesson cite the record, and agree with it?"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from supervisor.audit.contradictions import Changes
from supervisor.audit.finding import Finding
from supervisor.audit.reading import Claim, mentions
from supervisor.evidence.archive import archive
from supervisor.journal.state import Candidate, State
from supervisor.lessons.draft import EXHAUSTED, PARTIAL, WORKED
from supervisor.lessons.revise import figures
from supervisor.text import one_line

OUTCOMES = "promoted|rejected|inconclusive|invalid|reverted|pending|awaiting_approval"
SAID = re.compile(rf"\bcandidate #?(\d{{1,9}}) (?:was|is|got) ({OUTCOMES})\b", re.IGNORECASE)
POINTS = re.compile(r"(\d+(?:\.\d+)?)[ -](?:percentage )?points?\b")
TRIALS = re.compile(r"(\d[\d,]*) trials?\b")
ROUGH = 10.0  # points of slack around an estimate that has no interval

Problem = tuple[str, str, int | None]


@dataclass
class LessonChecker:
    state: State
    changes: Changes
    model: str  # today's, as the hash in an epoch's setup

    def check(self, claim: Claim) -> Iterator[Finding]:
        quoted = one_line(claim.words, 80)
        for check, message, number in self._problems(claim):
            yield Finding(check, f"learning.md, line {claim.line}", f'"{quoted}" {message}', number)

    def _problems(self, claim: Claim) -> Iterator[Problem]:
        known = self.state.candidates
        for number in (n for n in mentions(claim.text) if n > len(known)):
            yield "unknown_candidate", f"cites candidate {number}, which does not exist.", number
        if claim.section and not claim.cited:
            advice = "Add [candidate N], or move it under a heading of your own."
            yield "uncited", f"cites no candidate. {advice}", None
        yield from self._misquotes(claim)
        cited = [known[number - 1] for number in claim.cited if 1 <= number <= len(known)]
        if not cited or not claim.section:
            return
        if all(self.state.setups[c.epoch].get("model") != self.model for c in cited):
            yield "stale", "was learnt on other model settings than today's.", cited[-1].id
        if claim.section in (WORKED, EXHAUSTED, PARTIAL):
            yield from self._unsupported_points(claim, cited)
            yield from _misfiled(claim, cited) or self.changes.against(claim.section, cited)

    def _misquotes(self, claim: Claim) -> Iterator[Problem]:
        known = dict(enumerate(self.state.candidates, 1))
        for bracket in claim.brackets:
            candidate = known.get(next(iter(mentions(bracket)), 0))
            if candidate and not _agrees(bracket, candidate):
                message = f"says [{bracket}], but the record has [{figures(candidate)}]."
                yield "disagrees", message, candidate.id
        for number, said in SAID.findall(claim.words):
            candidate = known.get(int(number))
            if candidate and said.lower() not in _outcomes(candidate):
                message = f"calls candidate {number} {said}, but it is {candidate.outcome}."
                yield "disagrees", message, candidate.id

    def _unsupported_points(self, claim: Claim, cited: list[Candidate]) -> Iterator[Problem]:
        """Prose may say "gained" or "lost", so only the size is held to the record."""
        ranges = [self._plausible(candidate) for candidate in cited]
        for said in POINTS.findall(claim.words):
            sizes = float(said), -float(said)
            if not any(low - 1 <= size <= high + 1 for low, high in ranges for size in sizes):
                low, high = ranges[-1]
                allows = f"the record allows {low:+.0f} to {high:+.0f}"
                yield "disagrees", f"claims {said} points, but {allows}.", cited[-1].id

    def _plausible(self, candidate: Candidate) -> tuple[float, float]:
        if not candidate.verdict:
            return 0.0, 0.0
        if interval := candidate.verdict.interval:
            return 100 * interval[0], 100 * interval[1]
        old, new = (self._levels.get(c) for c in (candidate.proposed.parent, candidate.commit))
        if old is None or new is None:
            return -100.0, 100.0
        return 100 * (new - old) - ROUGH, 100 * (new - old) + ROUGH

    @cached_property
    def _levels(self) -> dict[str, float]:
        return {entry.commit: entry.score for entry in archive(self.state)}


def _outcomes(candidate: Candidate) -> set[str]:
    """One that was reverted "was promoted" too."""
    return {candidate.outcome, *([candidate.verdict.outcome] if candidate.verdict else [])}


def _agrees(bracket: str, candidate: Candidate) -> bool:
    """A bracket may leave figures out. Those that it gives must be the record's."""
    said = bracket.partition(":")[2].lower()
    gain = candidate.verdict.gain if candidate.verdict else None
    outcomes = re.findall(OUTCOMES, said)
    points = [float(n) for n in re.findall(r"([+-]?\d+(?:\.\d+)?) points?", said)]
    trials = [int(n.replace(",", "")) for n in TRIALS.findall(said)]
    return (
        all(outcome == candidate.outcome for outcome in outcomes)
        and all(gain is not None and abs(100 * gain - n) <= 0.5001 for n in points)
        and all(n == candidate.trials for n in trials)
    )


def _misfiled(claim: Claim, cited: list[Candidate]) -> list[Problem]:
    kept = [c.outcome in ("promoted", "awaiting_approval") for c in cited]
    if (claim.section == WORKED and not any(kept)) or (claim.section == EXHAUSTED and all(kept)):
        last = cited[-1]
        message = f'stands under "{claim.section}", but candidate {last.id} is {last.outcome}.'
        return [("disagrees", message, last.id)]
    return []
