"""Three nights of examples/nightly.yml and a reviewer, each in a fresh clone."""

import itertools
import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from tests.loop.test_climb import lettered, teach
from tests.reports.github.hub import NAME
from tests.reports.github.site import Site, git, put_in_git
from tests.support import CHECKOUT, Toy
from tests.tampering import forge_score, rewrite

WORKFLOW = CHECKOUT / "examples/nightly.yml"
RECORD = "refs/supervisor/records/root"
PATH = os.environ["PATH"]  # before a test cleans it


class Clone(Toy):
    numbers = itertools.count()

    def __init__(self, bare):
        self.root = bare.parent / f"clone-{next(self.numbers)}"
        git(bare.parent, "clone", "-q", bare, self.root)

    def night(self, iterations):
        """The workflow's own commands."""
        steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["improve"]["steps"]
        for step in (step for step in steps if "run" in step and step["name"] != "Install"):
            assert "GITHUB_TOKEN" in step["env"]
            script = step["run"].replace("--iterations 20", f"--iterations {iterations}")
            done = subprocess.run(
                ["bash", "-ec", script], cwd=self.root, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
        return self.json("status")


def command_in(pull):
    return shlex.split(re.search(r"```sh\nsupervisor (.*)\n```", pull["body"])[1])


@pytest.fixture
def site(toy, hub):
    lettered(toy, train=3, validation=5)
    toy.set("review", api_url=hub.url, repository=NAME)
    toy.improver(teach("abc"), teach("z"), teach("def"), teach("ghij"))
    toy.write("learning.md", "# Lessons\n")
    put_in_git(toy.root, hub.bare)
    return Site(toy, hub)


def test_three_nights_and_a_reviewer(site, hub, monkeypatch):
    first = Clone(hub.bare).night(2)
    assert [c["outcome"] for c in first["candidates"]] == ["promoted", "rejected"]
    body = hub.pulls[1]["body"]
    rows = re.search(r"of (\d+) rows", first["candidates"][0]["reason"])[1]
    assert body.startswith(f"**On {rows} validation tasks, this change raised the mean score: +")
    assert re.search(r"\| id-([abc]va\d) \| \1 \| no \| yes \|", body)

    with monkeypatch.context() as patch:
        patch.delenv("GITHUB_TOKEN")
        reviewer = Clone(hub.bare)
        (reviewer.root / "test.jsonl").unlink()  # a reviewer need not have the sealed tasks
        said = reviewer.cli(*command_in(hub.pulls[1])).stdout
    assert f"Verified. {body.split('**')[1]}" in said and "holds this change and no other" in said
    assert not (reviewer.root / ".supervisor").exists()
    site.merge(1, "squash")

    second = Clone(hub.bare).night(1)
    assert [c["outcome"] for c in second["candidates"]] == ["promoted", "rejected", "promoted"]
    assert (second["baselines"], hub.open, len(hub.pulls)) == (1, [2], 2)
    hub.comment(2, "maya", "We do not teach those.")
    hub.close(2, "maya")

    last = Clone(hub.bare)
    third = last.night(1)
    assert [c["outcome"] for c in third["candidates"][2:]] == ["reverted", "promoted"]
    assert (hub.open, len(hub.pulls)) == ([3], 3)
    assert "skills/d" not in git(hub.bare, "ls-tree", "-r", site.head(3))
    assert all(words in last.read("learning.md") for words in ("Teach abc", "do not teach those"))
    budgets = [status["error_budget"] for status in (first, second, third)]
    assert [budget["confirmations"] for budget in budgets] == [1, 2, 3]
    assert last.json("audit")["findings"] == []
    assert "A reviewer took it out" in Clone(hub.bare).cli(*command_in(hub.pulls[2]), code=1).output


def test_a_failed_hearing_stays_paid_for_the_next_night(site, hub):
    site.toy.improver(teach("a"))
    git(site.root, "commit", "-qam", "A smaller step")
    git(site.root, "push", "-q", "origin", "main")
    site.toy.run(1)
    site.toy.cli("replay", 1, "--onto", "champion")
    site.toy.cli("save")
    budget = site.toy.json("status")["error_budget"]
    assert budget["spent"] > 0
    assert Clone(hub.bare).night(0)["error_budget"] == budget


def test_the_reviewers_command_catches_forgeries(site, hub):
    site.toy.run(1)
    site.pr()
    command, reviewer = command_in(hub.pulls[1]), Clone(hub.bare)
    assert "There is no record" in reviewer.cli(*command, code=2).output
    site.toy.cli("save")
    honest = git(hub.bare, "rev-parse", RECORD)

    def verdict_on(forge, *words):
        forger = Clone(hub.bare)
        git(hub.bare, "update-ref", RECORD, honest)
        forger.cli("restore")
        forge(forger)
        git(hub.bare, "update-ref", "-d", RECORD)
        forger.cli("save")
        return reviewer.cli(*words, code=1).output

    def better_score(toy):
        forge_score(toy, {"purpose": "gate", "arm": "candidate", "score": 0.0}, 1.0)

    def unknown_task(toy):
        rewrite(toy, "Configured", {}, lambda c: c["panel"].update(must_pass=["none"]), True)

    def no_traces(toy):
        shutil.rmtree(toy.root / ".supervisor/traces")

    assert "It was rewritten" in verdict_on(better_score, *command)
    assert "verdict does not follow" in verdict_on(better_score, "verify", 1)
    assert "contradicts itself" in verdict_on(unknown_task, "verify", 1)
    assert "lacks the traces" in verdict_on(no_traces, *command)
    git(hub.bare, "update-ref", RECORD, honest)
    site.colleague_pushes(site.head(1), "strategy_repo/bans/kva0", "slipped in\n")
    assert "not the change that was judged: see strategy_repo/bans/kva0" in (
        reviewer.cli(*command, code=1).output
    )


@pytest.mark.parametrize(
    ("cheat", "said"),
    [
        ("answers", "differs in its score"),
        ("subset", "hearing in its validation tasks"),
        ("gate", "judged with alpha = 0.5"),
        ("champion", "compared with another skills/k than main has"),
    ],
)
def test_a_consistent_record_of_a_rigged_run_is_caught(site, hub, cheat, said):
    """Every hash and verdict is sound, as the supervisor itself wrote them."""
    toy = site.toy
    if cheat == "answers":
        rows = toy.read("validation.jsonl")
        toy.write("validation.jsonl", rows.replace('0", "expected": "yes', '0", "expected": "no'))
    elif cheat == "subset":
        toy.write("validation.jsonl", "".join(toy.read("validation.jsonl").splitlines(True)[:30]))
    elif cheat == "gate":
        toy.set("gate", alpha=0.5)
    else:
        (toy.strategy / "skills/k").unlink()
    toy.improver(teach("abcdefg", "echo known > skills/k;"))
    toy.run(1)
    site.pr()
    toy.cli("save")
    assert said in Clone(hub.bare).cli(*command_in(hub.pulls[1]), code=1).output


def test_the_workflows_pass_actionlint(need):
    need(
        None if (program := shutil.which("actionlint", path=PATH)) else "actionlint is not on PATH"
    )
    workflows = sorted(map(str, WORKFLOW.parent.glob("*.yml")))
    done = subprocess.run([program, *workflows], capture_output=True, text=True)
    assert (len(workflows), done.returncode, done.stdout) == (2, 0, "")
