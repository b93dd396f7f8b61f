"""Any program as the improver: the brief on standard input, the rationale or lesson on output."""

from collections.abc import Sequence
from dataclasses import dataclass

from improver.base import Brief, Desk, Failed
from improver.prompting import propose_text, reflect_text


@dataclass(frozen=True)
class CommandImprover:
    command: Sequence[str]

    async def propose(self, brief: Brief, desk: Desk) -> str:
        return await self._run(desk, propose_text(brief, desk.evidence_inside))

    async def reflect(self, brief: Brief, desk: Desk) -> str:
        return await self._run(desk, reflect_text(brief, desk.evidence_inside))

    async def _run(self, desk: Desk, text: str) -> str:
        ran = await desk.run(self.command, stdin=text)
        if ran.timed_out:
            raise Failed("the improver ran past improver.timeout_seconds")
        if ran.code:
            said = " ".join(ran.stderr[-300:].split())
            raise Failed(f"the improver exited with {ran.code}" + (f": {said}" if said else ""))
        return ran.stdout
