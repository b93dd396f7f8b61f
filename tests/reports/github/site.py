"""A user's repository with a workspace in it, its bare remote, and a colleague's clone."""

import subprocess
from dataclasses import replace
from functools import cached_property

from gates import TaskRow, Verdict
from supervisor.config.workspace import Workspace
from supervisor.files import File
from supervisor.journal import records as r
from supervisor.loop import review, sync
from supervisor.redaction import Secrets
from supervisor.wiring.context import opened

ROWS = (TaskRow("task-biscuit", 9, 0.0, 9, 1.0, "fixed"), TaskRow("task-avocado", 0, 1.0, 3, 1.0))
SKILLS = "strategy_repo/skills.txt"


def git(folder, *arguments):
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.removesuffix("\n")


def put_in_git(root, bare=None):
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start")
    if bare:
        git(root, "init", "-q", "--bare", "-b", "main", bare)
        git(root, "remote", "add", "origin", bare)
        git(root, "push", "-q", "origin", "main")


class Site:
    """Promotions are written straight into the journal; test_runs.py earns its own."""

    def __init__(self, toy, hub=None):
        self.toy, self.hub, self.root = toy, hub, toy.root

    def pr(self, *options, code=0):
        return self.toy.json("pr", *options, code=code)

    def actions(self, *options):
        return [(item["candidates"], item["action"]) for item in self.pr(*options)["pulls"]]

    def do(self, step, *arguments):
        workspace = Workspace.find(self.root)
        with opened(workspace) as (journal, repo):
            return step(workspace, journal, repo, Secrets(), *arguments)

    def promote(
        self, edits, rationale="Learn a letter.", held=False, rows=ROWS, rehears=None, **ruling
    ):
        def step(workspace, journal, repo, secrets):
            state = journal.state
            if not state.first:
                sync.notice_edit(workspace, journal, repo, secrets)
            new = {n: File(t.encode()) if isinstance(t, str) else t for n, t in edits.items()}
            files = {n: file for n, file in (repo.files(state.champion) | new).items() if file}
            number, parent = len(state.candidates) + 1, state.champion
            commit = repo.commit(files, [parent], f"Candidate {number}")
            made = {"origin": "command", "rationale": rationale, "rehears": rehears}
            journal.append(r.Proposed(candidate=number, parent=parent, commit=commit, **made))
            reason = f"It fixed {rows[0].task}."
            verdict = Verdict("promoted", reason, "gain", "It fixed 1 task.", tasks=tuple(rows))
            verdict = replace(verdict, **ruling)
            journal.append(r.Judged(candidate=number, verdict=verdict, held=held))
            journal.append(r.LessonsWritten(text="", lessons=[], candidate=number))

        self.do(step)

    def learn(self, letters, **more):
        """One promotion a letter, each adding a line below the last."""
        for letter in letters:
            self.known = getattr(self, "known", "a\n") + f"{letter}\n"
            self.promote({"skills.txt": self.known}, f"Learn {letter}.", **more)

    def revert(self, number, reason="Too costly."):
        self.do(review.revert_promotion, number, reason)

    def adopt_edit(self):
        def step(workspace, journal, repo, secrets):
            sync.notice_edit(workspace, journal, repo, secrets)
            state = journal.state
            files, conflicts = repo.merge(state.folder, state.edit, state.champion)
            assert not conflicts
            commit = repo.commit(files, [state.champion, state.edit], "Merge an edit by hand")
            journal.append(r.EditAdopted(edit=state.edit, commit=commit))

        self.do(step)

    def commit_and_push(self):
        git(self.root, "add", "strategy_repo")
        git(self.root, "commit", "-qm", "Edit by hand")
        git(self.root, "push", "-q", "origin", "main")

    @property
    def outcomes(self):
        return [candidate.outcome for candidate in self.toy.state.candidates]

    def head(self, number):
        return self.hub.pulls[number]["head"]

    def remote_file(self, branch, name=SKILLS):
        return git(self.hub.bare, "show", f"{branch}:{name}").split()

    def commits(self, number):
        """The subjects of a pull request's commits, oldest first."""
        span = f"{self.hub.pulls[number]['base']}..{self.head(number)}"
        return git(self.hub.bare, "log", "--reverse", "--format=%s", span).splitlines()

    @cached_property
    def clone(self):
        git(self.root.parent, "clone", "-q", self.hub.bare, "colleague")
        return self.root.parent / "colleague"

    def _visit(self, branch):
        git(self.clone, "fetch", "-q")
        git(self.clone, "checkout", "-q", "--detach", f"origin/{branch}")

    def colleague_pushes(self, branch, name, text):
        self._visit(branch)
        (self.clone / name).write_text(text)
        git(self.clone, "add", "-A")
        git(self.clone, "commit", "-qm", f"Touch {name}")
        git(self.clone, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")

    def merge(self, number, how="merge"):
        base, head = self.hub.pulls[number]["base"], f"origin/{self.head(number)}"
        self._visit(base)
        if how == "squash":
            git(self.clone, "merge", "-q", "--squash", head)
            git(self.clone, "commit", "-qm", f"Squash {number}")
        elif how == "rebase":
            git(self.clone, "cherry-pick", "-x", f"HEAD..{head}")
        else:
            git(self.clone, "merge", "-q", "--no-ff", "-m", f"Merge {number}", head)
        with self.hub.lock:
            git(self.clone, "push", "-q", "origin", f"HEAD:refs/heads/{base}")
            self.hub.close(number, "maya", merged=True)

    def users_own(self, root=None):
        """Every byte of the working tree, index, HEAD, config, and the refs that are not ours."""
        root = root or self.root
        paths = [p for p in root.rglob("*") if not {".git", ".supervisor"} & set(p.parts)]
        paths += [root / ".git" / name for name in ("index", "HEAD", "config", "FETCH_HEAD")]
        files = {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in paths if p.is_file()}
        refs = git(root, "for-each-ref").splitlines()
        return files, [line for line in refs if "/supervisor/" not in line]
