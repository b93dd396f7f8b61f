"""One task's pristine checkout, from which the agent and each run of the tests get a copy."""

import asyncio
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TypeVar

from supervisor.config.workspace import Workspace
from supervisor.errors import BrokenTask
from supervisor.files import Unreadable, remove
from supervisor.sandboxes.base import Sandbox
from supervisor.tasks.kinds.swe.changes import Changes, Stamps, apply_changes, changes_since, stamps
from supervisor.tasks.kinds.swe.checkout import test_patch_of
from supervisor.tasks.kinds.swe.clones import IMPORT_ROOTS, python_of
from supervisor.tasks.kinds.swe.git import GitFailed, apply_patch, git, names, touched
from supervisor.tasks.kinds.swe.protected_files import TEST_FILE, ProtectedFiles
from supervisor.tasks.kinds.swe.runners import TestRun
from supervisor.tasks.kinds.swe.verdict import Report
from supervisor.tasks.readers.swe_instance import Instance

T = TypeVar("T")


class UnusablePatch(BrokenTask):
    """A task's own patch cannot be used."""


@dataclass(frozen=True)
class Testbed:
    """One task's pristine checkout, and the sandbox that tests changes to it."""

    workspace: Workspace
    instance: Instance
    sandbox: Sandbox
    room: Path  # scratch, with the pristine checkout in `base`
    source: Path  # the repository with the whole history
    variables: dict[str, str]
    mounted: Sequence[str] = ()  # in a row's image, how to start our own Python

    @property
    def base(self) -> Path:
        return self.room / "base"

    @property
    def env(self) -> dict[str, str]:
        """Without an image, the checkout stands in for the installed project."""
        if not self.workspace.config.tasks.repo.path:
            return self.variables
        roots = (root for root in IMPORT_ROOTS if (self.base / root).is_dir())
        path = ":".join(str(PurePosixPath(self.instance.workdir, root)) for root in roots)
        return {"PYTHONPATH": path, **self.variables}

    def copy(self, folder: Path) -> Stamps:
        shutil.copytree(self.base, folder, symlinks=True)
        return stamps(folder)

    def changes(self, before: Stamps, folder: Path) -> Changes:
        tracked = {*names(git(self.base, "ls-files", "-z")), *self._in_fix}
        return changes_since(before, folder, self.base, tracked)

    async def reference(self) -> Changes:
        """The gold patch, taken as an agent's work would be."""

        def make(folder: Path) -> Changes:
            before = self.copy(folder)
            self._fitting("patch", lambda: apply_patch(folder, self.instance.patch))
            try:
                return self.changes(before, folder)
            except Unreadable as error:
                raise UnusablePatch(f"The patch of task {self.instance.id}: {error}.") from None

        async with scratch_in(self.room) as room:
            return await off_loop(lambda: make(room / "checkout"))

    def dropped(self, changes: Changes) -> list[str]:
        """List the changes to discard: to protected files, or in place of a test's folder."""
        tasks, tests = self.workspace.config.tasks, self._in_tests
        protected = ProtectedFiles(tasks.test_hooks, tasks.repo.protected)
        folders = {str(up) for name in tests for up in PurePosixPath(name).parents}
        return [
            name
            for name, file in changes.items()
            if name in folders
            or not tests.isdisjoint([name, *map(str, PurePosixPath(name).parents)])
            or protected.drops(self.base, name, file, self._in_fix)
        ]

    async def test(self, changes: Changes) -> Report:
        config, instance = self.workspace.config.tasks.repo, self.instance
        runner = instance.runner(config)
        async with scratch_in(self.room) as room:
            folder, scripts_dir = room / "checkout", room / "kit"
            scripts_dir.mkdir()
            await off_loop(lambda: self._assemble(folder, changes, runner != "script"))
            run = TestRun(
                self.sandbox, instance, folder, scripts_dir, self.env, config.timeout_seconds
            )
            if runner == "script":
                return await run.script()
            if runner == "pro":
                return await run.pro(self.workspace.path(config.scripts or ""))
            files = [n for n in sorted(self._in_tests) if TEST_FILE.search(n)]
            files = [name for name in files if (folder / name).exists()]
            if runner == "junit":
                return await run.junit(config.command or instance.command, files)
            listed = (*instance.fail_to_pass, *instance.pass_to_pass)
            named = sorted({name.partition("::")[0] for name in listed if "::" in name})
            python = (python_of(self.workspace) if config.path else None) or "python3"
            if runner == "django":
                kept = (n for n in sorted(self._in_tests) if (folder / n).exists())
                return await run.django(python, [n for n in kept if n.endswith(".py")])
            if runner == "sympy":
                return await run.sympy(python, files)
            return await run.pytest(python, named or [n for n in files if n.endswith(".py")])

    def _assemble(self, folder: Path, changes: Changes, with_tests: bool) -> None:
        shutil.copytree(self.base, folder, symlinks=True)
        if with_tests:
            self._fitting("test patch", lambda: apply_patch(folder, self._test_patch))
        dropped = set(self.dropped(changes))
        apply_changes({name: file for name, file in changes.items() if name not in dropped}, folder)

    @cached_property
    def _test_patch(self) -> str:
        return test_patch_of(self.source, self.instance)

    @cached_property
    def _in_tests(self) -> frozenset[str]:
        index = self.room / "index"
        return self._fitting("test patch", lambda: touched(self.base, self._test_patch, index))

    @cached_property
    def _in_fix(self) -> frozenset[str]:
        index = self.room / "index"
        return self._fitting("patch", lambda: touched(self.base, self.instance.patch, index))

    def _fitting(self, what: str, use: Callable[[], T]) -> T:
        try:
            return use()
        except (GitFailed, UnicodeError) as error:
            raise UnusablePatch(
                f"The {what} of task {self.instance.id} does not fit its base commit, so it was "
                f"not scored ({str(error).rstrip('.')}). Fix or remove the task."
            ) from None


@asynccontextmanager
async def scratch_in(parent: Path) -> AsyncIterator[Path]:
    """Create a temporary folder in `parent`, and remove it on leaving."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="repo-", dir=parent))
    try:
        yield folder
    finally:
        await off_loop(lambda: _clear(folder))


def _clear(folder: Path) -> None:
    try:
        remove(folder)
    except (OSError, RecursionError):  # folders nested deeper than Python can follow
        subprocess.run(["rm", "-rf", "--", folder], check=False, capture_output=True)


async def off_loop(work: Callable[[], T]) -> T:
    """Run blocking work in a thread, and wait for it even if cancelled.

    The thread would otherwise write into a scratch folder that was already removed.
    """
    future = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(future)
    finally:
        with suppress(Exception):
            await future
