"""Branches and pull requests are made once, kept up to date, and harm nothing of the user's."""

import subprocess
from pathlib import Path

import pytest

from supervisor.files import EXECUTABLE, LINK, File
from supervisor.reports.github.remote import Remote
from tests.reports.github.hub import NAME
from tests.reports.github.site import SKILLS, Site, git, put_in_git
from tests.support import Toy


def test_a_stack_is_opened_once_and_leaves_the_users_checkout_alone(site, hub):
    site.learn("bc")
    site.toy.write("app/main.py", "staged\n")
    git(site.root, "add", "app")
    site.toy.write("app/main.py", "unstaged\n")
    site.toy.write("scratch.txt", "untracked\n")
    site.colleague_pushes("main", "news.txt", "so that a fetch is needed\n")
    before = site.users_own()

    assert site.actions() == [([1], "opened"), ([2], "opened")]
    assert [hub.pulls[n]["base"] for n in (1, 2)] == ["main", site.head(1)]
    assert [site.commits(n) for n in (1, 2)] == [
        ["Candidate 1: Learn b."],
        ["Candidate 2: Learn c."],
    ]
    assert git(hub.bare, "diff", "--name-only", "main", site.head(2)) == SKILLS
    assert git(hub.bare, "log", "-1", "--format=%an %cn", site.head(2)) == "Uma User Uma User"
    assert git(site.root, "rev-parse", site.head(2)) == hub.tip(site.head(2))
    assert "Stacked on #1" in hub.pulls[2]["body"]

    hub.pulls[1]["body"] += "\nA bot's summary."
    writes, recorded = hub.writes, site.toy.state.at
    assert site.actions() == [([1], "unchanged"), ([2], "unchanged")]
    assert (hub.writes, site.toy.state.at) == (writes, recorded)
    assert site.users_own() == before


def test_single_grows_stays_single_and_can_be_split_without_a_rejection(site, hub):
    site.learn("bc")
    assert site.actions("--single") == [([1, 2], "opened")]
    site.learn("d")
    assert site.actions() == [([1, 2, 3], "updated")]
    assert len(site.commits(1)) == 3
    assert "supervisor verify 1 2 3 --head" in hub.pulls[1]["body"]
    site.pr("--stacked")
    site.pr()
    assert hub.open == [2, 3, 4]
    assert "Another pull request has this change" in hub.pulls[1]["comments"][0]["body"]
    assert site.outcomes == ["promoted"] * 3


def test_a_strategy_that_is_its_own_repository_keeps_every_kind_of_change(toy, hub):
    toy.set("review", api_url=hub.url, repository=NAME)
    toy.write("strategy_repo/.gitattributes", "*.txt text eol=crlf\n")
    toy.write("strategy_repo/notes/old/gone.md", "old\n")
    (toy.strategy / "skills.txt").write_bytes(b"a\r\n")
    put_in_git(toy.strategy, hub.bare)
    site = Site(toy, hub)
    site.promote(
        {
            "skills.txt": "a\r\nb\r\n",
            "notes/old/gone.md": None,
            "notes/old": "now a file\n",
            "tools/é x.sh": File(b"\0\xff", EXECUTABLE),
            "link": File(b"skills.txt", LINK),
        }
    )
    before = site.users_own(toy.strategy)
    site.pr()
    listing = git(hub.bare, "ls-tree", "-rz", "--format=%(objectmode) %(path)", site.head(1))
    assert {"120000 link", "100644 notes/old"} <= set(listing.split("\0"))
    assert git(hub.bare, "ls-tree", site.head(1), "tools/é x.sh").startswith("100755")
    assert (
        git(hub.bare, "cat-file", "-s", f"{site.head(1)}:skills.txt") == "4"
    )  # LF, as git adds it
    assert "Not quite what was measured" not in hub.pulls[1]["body"]
    assert site.users_own(toy.strategy) == before
    git(hub.bare, "fsck", "--strict")


def test_a_dry_run_gives_branches_and_markdown_with_no_token_or_remote(site, hub, monkeypatch):
    site.learn("bc")
    before, away = site.users_own(), hub.bare.rename(hub.bare.with_name("away"))
    with monkeypatch.context() as patch:
        patch.delenv("GITHUB_TOKEN")
        drafts = site.pr("--dry-run")["pulls"]
    assert git(site.root, "show", f"{drafts[1]['branch']}:{SKILLS}").split() == ["a", "b", "c"]
    assert "supervisor verify 2" in Path(drafts[1]["markdown"]).read_text()
    assert (hub.log, site.users_own()) == ([], before)

    away.rename(hub.bare)
    assert [item["commit"] for item in site.pr()["pulls"]] == [item["commit"] for item in drafts]
    site.pr("--dry-run", "--single")
    assert site.actions() == [([1], "unchanged"), ([2], "unchanged")]
    assert len(git(site.root, "branch", "--list", "supervisor/*").splitlines()) == 2


def test_with_no_remote_branches_follow_local_merges_and_reverts(toy):
    put_in_git(toy.root)
    site = Site(toy)
    site.learn("bcd")
    first, *_ = site.pr()["pulls"]
    git(toy.root, "merge", "-q", first["branch"])
    site.revert(3)
    result = site.pr()
    assert result["in_base"] == [1]
    [item] = result["pulls"]
    assert (item["candidates"], item["base"]) == ([2], "main")
    assert git(toy.root, "branch", "--list", "supervisor/*").split() == [item["branch"]]


def test_a_plain_folder_gets_patches_that_apply(toy):
    site = Site(toy)
    site.learn("b")
    site.promote({"notes/blob": File(b"\0\xff\xfe"), "notes/latin": File(b"caf\xe9\n")})
    result = site.pr("--single")
    assert "in no git repository" in result["notes"][0]
    for patch in result["pulls"][0]["patches"]:
        subprocess.run(["git", "apply", patch], cwd=toy.strategy, check=True)
    assert toy.read(SKILLS) == "a\nb\n"
    assert (toy.strategy / "notes/blob").read_bytes() == b"\0\xff\xfe"
    assert (toy.strategy / "notes/latin").read_bytes() == b"caf\xe9\n"


def test_an_uncommitted_strategy_is_never_pushed(site, hub):
    git(site.root, "rm", "-rq", "--cached", "strategy_repo")
    git(site.root, "commit", "-qm", "Without it")
    git(site.root, "push", "-q", "origin", "main")
    site.learn("b")
    assert "Commit and push it first" in site.toy.cli("pr", code=2).output
    assert git(hub.bare, "branch", "--format=%(refname:short)") == "main"
    assert site.pr("--dry-run")["pulls"][0]["patches"]


def test_another_host_gets_branches_but_no_token(site, hub):
    site.toy.set("review", api_url=None)
    site.learn("b")
    result = site.pr()
    assert hub.tip(result["pulls"][0]["branch"]) == result["pulls"][0]["commit"]
    assert "review.api_url" in result["notes"][0]
    assert hub.log == []


def test_two_workspaces_in_one_repository_keep_to_their_own(site, hub):
    twin = Site(Toy(site.root / "second"), hub)
    twin.toy.set("review", api_url=hub.url, repository=NAME)
    twin.toy.set("strategy", path="../strategy_repo")
    for each in (site, twin):
        each.learn("b")
        assert each.actions() == [([1], "opened")]
    hub.close(2, "maya")
    assert (site.actions(), twin.actions()) == ([([1], "unchanged")], [])
    assert (site.outcomes, twin.outcomes) == (["promoted"], ["reverted"])


def test_a_kill_after_the_push_or_the_api_call_duplicates_nothing(site, hub, monkeypatch):
    push = Remote.push

    async def push_and_die(self, moves):
        await push(self, moves)
        raise KeyboardInterrupt

    site.learn("b")
    with monkeypatch.context() as patch:
        patch.setattr(Remote, "push", push_and_die)
        site.toy.cli("pr", code=130)
    hub.script("POST .*/pulls", 502, works=True)
    site.toy.cli("pr", code=3)
    assert [record.number for record in site.toy.state.published.values()] == [None]
    site.colleague_pushes("main", "news.txt", "moved\n")
    assert site.actions() == [([1], "updated")]
    assert list(hub.pulls) == [1]
    assert site.remote_file(site.head(1), "news.txt") == ["moved"]


def test_a_reviewers_commits_are_never_overwritten(site, hub):
    site.learn("b")
    site.pr("--single")
    site.colleague_pushes(site.head(1), "app/main.py", "polished\n")
    theirs = hub.tip(site.head(1))
    site.learn("c")
    for news in ("one", "two"):  # the second time, the tip is a commit of ours again
        site.colleague_pushes("main", "news.txt", news)
        assert "someone else's commits" in site.pr()["notes"][0]
        assert git(hub.bare, "rev-parse", f"{site.head(1)}^") == theirs
    assert site.remote_file(site.head(1)) == ["a", "b", "c"]
    site.revert(2)
    assert site.actions() == [([1], "updated")]
    assert site.remote_file(site.head(1)) == ["a", "b"]
    assert site.remote_file(site.head(1), "app/main.py") == ["polished"]


def test_a_push_that_races_ours_wins(site, hub, monkeypatch):
    site.learn("b")
    site.pr()
    site.colleague_pushes("main", "news.txt", "moved\n")
    push = Remote.push

    async def late(self, moves):
        site.colleague_pushes(site.head(1), "app/main.py", "polished\n")
        await push(self, moves)

    monkeypatch.setattr(Remote, "push", late)
    assert "Someone pushed" in site.toy.cli("pr", code=3).output
    assert site.remote_file(site.head(1), "app/main.py") == ["polished"]


def test_a_branch_that_is_not_ours_or_is_checked_out_stays_where_it_is(site, hub):
    site.learn("b")
    name = site.pr("--dry-run")["pulls"][0]["branch"]
    git(site.root, "push", "-q", "origin", f"main:refs/heads/{name}")
    site.pr()
    assert (hub.tip(name), site.head(1)) == (hub.tip("main"), f"{name}-v2")

    git(site.root, "checkout", "-q", site.head(1))
    site.colleague_pushes("main", "news.txt", "moved\n")
    before = site.users_own(), git(site.root, "rev-parse", "HEAD")
    assert "is checked out" in site.pr()["notes"][0]
    assert (site.users_own(), git(site.root, "rev-parse", "HEAD")) == before
    assert site.remote_file(site.head(1), "news.txt") == ["moved"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--base", "trunk"], "has no branch trunk"),
        (["--base", "a..b"], "not a name that git accepts"),
        (["--remote", "fork"], "no remote called fork"),
    ],
)
def test_bad_options(site, options, said):
    site.learn("b")
    assert said in site.toy.cli("pr", *options, code=2).output


def test_what_is_missing_is_named(site, hub, monkeypatch):
    assert "supervisor run" in site.toy.cli("pr", code=2).output
    site.learn("b")
    hook = hub.bare / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho not on Fridays; exit 1\n")
    hook.chmod(0o755)
    assert "not on Fridays" in site.toy.cli("pr", code=2).output
    site.learn("c")
    git(site.root, "config", "user.name", "")
    assert "user.name" in site.toy.cli("pr", code=2).output
    monkeypatch.delenv("GITHUB_TOKEN")
    assert "GITHUB_TOKEN is not set" in site.toy.cli("pr", code=2).output
