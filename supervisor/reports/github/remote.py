"""The git remote: list, fetch and push, with the user's own credentials for it."""

import asyncio
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from supervisor.errors import BadInput, Outage
from supervisor.git import (
    execute_async,
    tidy_error,
    user_environment,
)
from supervisor.reports.github.checkout import Checkout

TIMEOUT = 600.0
REFUSED = re.compile(
    r"Authentication failed|Permission denied|Permission to .* denied|could not read Username"
    r"|Repository not found|not appear to be a git repository|Host key verification|error: 40[13]"
    r"|remote rejected|failed to push some refs"
)
# Whatever the user's settings say, only the refs that we name are written.
FETCH = "--quiet --no-tags --no-prune --no-write-fetch-head --no-auto-gc --refmap="
PUSH = "--quiet --atomic --no-follow-tags"


class Moved(Outage):
    """Someone pushed between our reading a ref and our writing it."""


@dataclass(frozen=True)
class Remote:
    """A git remote of the user's repository."""

    checkout: Checkout
    name: str
    prompts: bool  # whether git may ask for a password at the terminal

    @classmethod
    def choose(cls, checkout: Checkout, wanted: str | None, prompts: bool) -> "Remote | None":
        names = checkout.git("remote").split()
        if not names and not wanted:
            return None
        name = wanted or (names[0] if len(names) == 1 else "origin")
        if name not in names:
            raise BadInput(
                f"{checkout.root} has no remote called {name} (it has {', '.join(names) or 'none'})"
                ". Name one with --remote or review.remote."
            )
        return cls(checkout, name, prompts)

    def addresses(self) -> list[str]:
        """The remote's URL as configured, then its push URL after git's rewrites."""
        written = self.checkout.ask("config", f"remote.{self.name}.url") or ""
        return [written, self.checkout.git("remote", "get-url", "--push", self.name)]

    async def heads(self, patterns: list[str]) -> dict[str, str]:
        listing = await self._git("ls-remote", self.name, *(f"refs/heads/{p}" for p in patterns))
        found = re.findall(r"^(\w+)\trefs/heads/(.+)$", listing, re.MULTILINE)
        return {branch: commit for commit, branch in found}

    async def default_branch(self) -> str | None:
        listing = await self._git("ls-remote", "--symref", self.name, "HEAD")
        found = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listing, re.MULTILINE)
        return found[1] if found else None

    def known_default(self) -> str | None:
        folder = f"refs/remotes/{self.name}/"
        ref = self.checkout.ask("symbolic-ref", "--quiet", f"{folder}HEAD")
        return ref and ref.removeprefix(folder)

    def known_head(self, branch: str) -> str | None:
        """A branch's tip without the network: the later of the user's last fetch and ours."""
        theirs = self.checkout.resolve(f"refs/remotes/{self.name}/{branch}")
        ours = self.checkout.resolve(self._tracking_ref(branch))
        return ours if ours and (not theirs or self.checkout.descends(ours, theirs)) else theirs

    async def fetch(self, branch: str, commit: str) -> None:
        """Fetch into our own ref: moving origin/main would defeat the user's --force-with-lease."""
        if not self.checkout.resolve(commit):
            refspec = f"+refs/heads/{branch}:{self._tracking_ref(branch)}"
            await self._git("fetch", *FETCH.split(), "--no-recurse-submodules", self.name, refspec)
            if not self.checkout.resolve(commit):
                raise Outage(f"{branch} was rewritten on {self.name} while it was being fetched.")

    async def tip(self, ref: str) -> str | None:
        listing = await self._git("ls-remote", self.name, ref)
        found = re.search(rf"^(\w+)\t{re.escape(ref)}$", listing, re.MULTILINE)
        return found[1] if found else None

    async def fetch_ref(self, ref: str) -> str | None:
        """Fetch a ref that is no branch, under the same name. Returns its commit, if it exists."""
        if not await self.tip(ref):
            return None
        options = [*FETCH.split(), "--no-recurse-submodules"]
        await self._git("fetch", *options, self.name, f"+{ref}:{ref}")
        return self.checkout.resolve(ref)

    def _tracking_ref(self, branch: str) -> str:
        return f"refs/supervisor/{self.name}/{branch}"

    async def push(self, moves: Mapping[str, tuple[str | None, str]]) -> None:
        """Push atomically, and only if each branch is still at the first commit of its pair."""
        await self.push_refs({f"refs/heads/{branch}": move for branch, move in moves.items()})

    async def push_refs(self, moves: Mapping[str, tuple[str | None, str]]) -> None:
        leases = [f"--force-with-lease={ref}:{old or ''}" for ref, (old, _) in moves.items()]
        refspecs = [f"{new}:{ref}" for ref, (_, new) in moves.items()]
        options = [*PUSH.split(), "--recurse-submodules=no", *leases]
        await self._git("push", *options, self.name, *refspecs)

    async def _git(self, *arguments: str) -> str:
        silent = {} if self.prompts else {"GIT_TERMINAL_PROMPT": "0"}
        env, detached = user_environment() | silent, not self.prompts  # so ssh cannot ask and hang
        try:
            async with asyncio.timeout(TIMEOUT):
                done = await execute_async(self.checkout.root, arguments, env, detached)
        except TimeoutError:
            raise Outage(f"git {arguments[0]} got no answer from {self.name}.") from None
        if done.returncode:
            raise self._failure(arguments[0], tidy_error(done.stderr))
        return os.fsdecode(done.stdout)

    def _failure(self, verb: str, said: str) -> BadInput | Outage:
        if re.search("stale info|cannot lock ref|failed to update ref|incorrect old value", said):
            return Moved(f"Someone pushed to a branch on {self.name} just now, so we did not.")
        if REFUSED.search(said):
            return BadInput(
                f"git {verb} was refused for {self.name}: {said}. Check that `git push` works here "
                "without a prompt, and that review.branch_prefix and refs/supervisor/ are allowed."
            )
        return Outage(f"git {verb} failed for {self.name}: {said}.")
