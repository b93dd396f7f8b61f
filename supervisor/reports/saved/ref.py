"""A saved record as a ref of the user's repository. It is no branch, so clones do not fetch it."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import pygit2
from pygit2.enums import FileMode

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.loop.lost_record import CONSEQUENCE
from supervisor.reports.github.checkout import Checkout
from supervisor.reports.github.remote import Remote
from supervisor.reports.github.trees import Trees
from supervisor.reports.saved.layout import TRACES, Readers, Saved

REFS = "refs/supervisor/records/"


@dataclass
class RecordRef:
    """The ref on the remote, or in the repository itself if it has none."""

    checkout: Checkout
    remote: Remote | None
    name: str
    tip: str | None = None  # as last read
    max_file = 100 << 20  # GitHub's limit

    @classmethod
    def of(cls, workspace: Workspace, name: str | None, prompts: bool) -> "RecordRef":
        if not (checkout := Checkout.holding(workspace.root)):
            raise BadInput(
                f"{workspace.root} is in no git repository. Use an archive, with --file."
            )
        name = name or re.sub(r"[^\w-]+", "-", checkout.prefix).strip("-") or "root"
        if not re.fullmatch(r"[\w-]+", name):
            raise BadInput("A record's name has letters, digits and dashes only. Change --name.")
        return cls(checkout, Remote.choose(checkout, workspace.config.review.remote, prompts), name)

    @property
    def ref(self) -> str:
        return REFS + self.name

    def __str__(self) -> str:
        return f"{self.ref} {f'on {self.remote.name}' if self.remote else 'in this repository'}"

    @contextmanager
    def opened(self) -> Iterator[Saved | None]:
        remote = self.remote
        self.tip = (
            asyncio.run(remote.fetch_ref(self.ref)) if remote else self.checkout.resolve(self.ref)
        )
        yield Saved(str(self), dict(self._files(self.tip))) if self.tip else None

    def _files(self, commit: str) -> Iterator[tuple[str, partial[bytes]]]:
        git, index = pygit2.Repository(str(self.checkout.root)), pygit2.Index()
        index.read_tree(git[commit].peel(pygit2.Tree))
        read = Trees(self.checkout).blob
        return ((entry.path, partial(read, str(entry.id))) for entry in index)

    def write(self, files: Readers) -> bool:
        """Move the ref from where it was read. Returns False if it has these files already."""
        git, index = pygit2.Repository(str(self.checkout.root)), pygit2.Index()
        for name, read in files.items():
            index.add(pygit2.IndexEntry(name, git.create_blob(read()), FileMode.BLOB))
        tree, parents = index.write_tree(git), [self.tip] if self.tip else []
        if self.tip and git[self.tip].peel(pygit2.Tree).id == tree:
            return False
        before = (name for parent in parents for name, _ in self._files(parent))
        if any(name.startswith(TRACES) and name not in files for name in before):
            parents = []  # or every restore would still fetch what `gc` removed
        author = pygit2.Signature("supervisor", "supervisor@localhost")
        commit = str(git.create_commit(None, author, author, "Save the record\n", tree, parents))
        if self.remote:
            asyncio.run(self.remote.push_refs({self.ref: (self.tip, commit)}))
        self.checkout.git("update-ref", self.ref, commit)
        return True

    def beside(self, suffix: str) -> "RecordRef":
        return replace(self, name=f"{self.name}-{suffix}", tip=None)

    @property
    def option(self) -> str:
        return f"--name {self.name}"


async def require_nothing_saved(workspace: Workspace) -> None:
    """Raise `BadInput` if a workspace with no record has a saved one on its remote."""
    if not Checkout.holding(workspace.root):
        return
    saved = RecordRef.of(workspace, None, prompts=False)
    if saved.remote and await saved.remote.tip(saved.ref):
        raise BadInput(f"This workspace has no record, but {saved} has one. {CONSEQUENCE}")
