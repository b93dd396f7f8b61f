"""What the report says and what it leaves out, without a browser."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from benchmarks.report_speed import Synthetic, make_workspace
from gates import TaskRow, Verdict
from supervisor.config.workspace import Workspace
from supervisor.files import File
from supervisor.gateway.usage import Usage
from supervisor.journal import records as r
from supervisor.reports.html import candidate_details, excerpts, grid, lessons
from supervisor.reports.html.build import snapshot
from supervisor.reports.html.content import gather
from supervisor.reports.html.redact import Redactor
from tests.support import WORDS, Toy


class Made(Synthetic):
    """A record written by hand, for figures that are known in advance."""

    def __init__(self, root):
        self.toy = Toy(root)
        super().__init__(root)

    def scored(self, batch, commit, scores, purpose="gate", split="validation", **more):
        for task, score in scores.items():
            place = {"batch": batch, "index": len(self.state.batches[batch]), "purpose": purpose}
            result = {"score": score, "status": "graded", "seconds": 1, "usage": Usage()}
            about = {"commit": commit, "split": split, "task": f"{split}-{task}", **more}
            self.add(r.Trial(**place, **about, **result, trace="gone", trace_sha256=""))

    def propose(self, text="new", **more):
        parent, number = self.state.champion, len(self.state.candidates) + 1
        commit = self.repo.commit({"prompt.md": File(text.encode())}, [parent], "")
        about = {"origin": "agent", "rationale": "", **more}
        self.add(r.Proposed(candidate=number, parent=parent, commit=commit, **about))
        return commit

    def content(self):
        return gather(Workspace.find(self.toy.root))

    def figures(self):
        return self.toy.json("report")["headline"]

    def words(self, region):
        html = snapshot(self.content()).regions[region]
        return " ".join(re.sub("<[^>]*>", "", str(html)).split())


@pytest.fixture
def made(tmp_path):
    made = Made(tmp_path / "made")
    yield made
    made.journal.close()


def page_of(toy):
    """Without the charting library, which has many words of its own."""
    toy.cli("report")
    return toy.read("report.html").rpartition("<script>")[0]


def test_an_empty_workspace_gets_a_page_and_no_state(toy):
    result = toy.json("report")
    assert result["output"] == str(toy.root / "report.html")
    assert {figure["value"] for figure in result["headline"].values()} == {None}
    assert "Nothing has run yet" in toy.read("report.html")
    assert not (toy.root / ".supervisor").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--output", "learning.md"], "ends in .html"),
        (["--output", "strategy_repo/notes/r.html"], "inside the strategy"),
        (["--output", "train.jsonl/r.html"], "Cannot write"),
        (["--port", "8000"], "--port is for --serve"),
        (["--serve", "--output", "r.html"], "writes no file"),
    ],
)
def test_bad_options_name_the_fix(toy, arguments, said):
    assert said in toy.cli("report", *arguments, code=2).output


def test_the_default_file_stays_out_of_a_strategy_at_the_root(toy):
    toy.set("strategy", path=".")
    assert toy.json("report")["output"] == str(toy.root / ".supervisor/report.html")


def test_a_real_run_shows_sealed_totals_and_nothing_else_of_them(toy):
    toy.improver("echo b >> skills.txt; echo Learn b.")
    toy.run(1)
    first = toy.json("test", "--limit", 2)
    second, _ = toy.json("test"), toy.json("test")  # the third look runs no trial
    result = toy.json("report")
    assert result["test_looks"] == 3
    for look, expected in zip(result["sealed"], (first, second, second), strict=True):
        assert (look["tasks"], look["gain"]) == (expected["tasks"], pytest.approx(expected["gain"]))
    assert result["headline"]["held_out_pass_rate"]["value"] == 0.5
    page = page_of(toy)
    assert "BISCUIT" in page and "+b" in page and "3 test-set evaluations" in page
    assert not [word for word in WORDS["test"] if word in page.lower()]

    # Sealing a task that has already run takes it out of the page too.
    rows = [{"id": f"task-{w}", "input": w, "expected": w.upper()} for w in WORDS["validation"]]
    toy.tasks("test", [rows.pop(1)])
    toy.tasks("validation", rows)
    assert "biscuit" not in page_of(toy).lower()


def test_a_sealed_text_is_masked_wherever_a_strategy_quoted_it(made):
    made.baseline([], 1)
    sealed, other = made.tasks["test"]["test-3"], made.tasks["train"]["train-3"]
    redactor = Redactor(Workspace.find(made.toy.root), made.state)
    quoted = sealed.upper().replace(" ", "\n", 3)
    assert redactor.text(f"Examples: {quoted} {other}") == f"Examples: [sealed]. {other}"
    assert sealed[:40] not in redactor.text("x" * 500 + f" {sealed} " + "y" * 9000, limit=900)


def test_no_trace_is_embedded_when_the_sealed_tasks_cannot_be_checked(made):
    made.baseline([], 4)
    made.iteration("rejected", 4)
    assert made.content().traces.shown == 12
    (made.toy.root / "test.jsonl").unlink()
    assert made.content().traces.shown == 0
    assert "task files could not be read" in made.words("notes")


def test_a_secret_is_hidden_even_if_it_was_recorded_or_would_be_cut(made, monkeypatch):
    secret = "made-up-0123456789abcdef"
    made.baseline([], 1)
    made.propose(secret, rationale="w" * 185 + secret)
    made.add(r.Reflected(candidate=1, draft=secret))
    made.add(r.LessonsWritten(text=f"- {secret}", lessons=[], candidate=1))
    assert secret in page_of(made.toy)
    monkeypatch.setenv("SOME_API_KEY", secret)
    page = page_of(made.toy)
    assert secret[:10] not in page and "[SOME_API_KEY hidden]" in page


def test_cost_counts_the_improver_and_never_takes_an_unknown_price_for_zero(made):
    made.baseline([], 0)
    made.scored("1/baseline", made.state.first, {0: 1, 1: 1, 2: 0.5, 3: 0}, "baseline")
    made.add(r.Spent(role="task", usage=Usage(5, 800, 200, 0, 200, 1, 1.0)))
    made.add(r.Spent(role="improver", usage=Usage(1, 1200, 800, 0, 300, 1, 4.0)))
    figures = made.figures()
    assert figures["cost_per_solved_task"]["text"] == "$2.00"
    assert figures["steps_per_solved_task"]["value"] == 2
    assert figures["cache_hit_rate"]["value"] == 0.5
    made.add(r.Spent(role="improver", usage=Usage(1, 2500)))
    assert made.figures()["cost_per_solved_task"]["text"] == "2,000 tokens"
    assert "at least $5.00" in made.words("spend")


def test_trials_aimed_at_weak_tasks_do_not_drag_the_estimate_down(made):
    made.baseline([], 0)
    made.scored("1/baseline", made.state.first, {n: n < 80 for n in range(100)}, "baseline")
    commit = made.propose()
    made.scored("1/candidate-1", commit, {n: n < 85 for n in range(80, 100)}, candidate=1)
    made.add(r.Judged(candidate=1, verdict=Verdict("inconclusive", "Out of trials.")))
    baseline, candidate = made.content().today.points
    assert (baseline.low, baseline.high) == pytest.approx((0.711, 0.867), abs=0.001)
    assert candidate.score == pytest.approx(0.85)  # its plain mean is 0.25
    assert candidate.low < 0.1  # it ran no task that its parent passes, so all may be broken


def test_a_trace_is_set_beside_the_champions_from_before_the_hearing(made):
    made.baseline([], 1)
    commit = made.propose()
    made.skill[commit] = 1.0
    made.add(r.HearingOpened(candidate=1, batch="1/candidate-1", width=1, gate={}, sizes=(1, 1)))
    for task in ("validation-0", "validation-1"):
        made.trial("1/candidate-1", "gate", commit, task, candidate=1, arm="candidate")
    assert [(each.task, each.arm) for each in made.content().traces.by_candidate[1]] == [
        ("validation-0", "candidate"),
        ("validation-0", "champion"),
        ("validation-1", "candidate"),
    ]


def test_the_regression_rate_is_of_kept_changes(made):
    made.baseline([], 2)
    rows = [TaskRow(f"t{n}", 1, 1.0, 1, float(n > 0), "same" if n else "broke") for n in range(4)]
    rows.append(TaskRow("failing", 1, 0.0, 1, 1.0, "fixed"))
    for number, (outcome, code) in enumerate([("promoted", ""), ("rejected", "regressed")], 1):
        made.propose(outcome)
        made.add(r.Judged(candidate=number, verdict=Verdict(outcome, "", code, tasks=tuple(rows))))
    figure = made.figures()["regression_rate"]
    assert figure["value"] == 0.25 and "1 of 4" in figure["note"]
    assert "vetoed 1 candidate" in figure["note"]


def test_held_out_is_only_claimed_for_what_was_held_out(made):
    made.baseline([], 20)
    made.iteration("promoted", 20)
    assert made.figures()["held_out_pass_rate"]["unit"] == "validation estimate"
    made.look(10)
    assert made.figures()["held_out_pass_rate"]["unit"] == "sealed"
    made.iteration("promoted", 20)
    assert made.figures()["held_out_pass_rate"]["unit"] == "validation estimate"
    assert "have changed since" in made.words("sealed")
    made.propose(saw_validation=True)
    assert made.figures()["held_out_pass_rate"]["value"] is None
    assert "improver was shown the validation tasks" in made.words("lead")


def test_an_interrupted_run_and_an_unfinished_look_are_said(made):
    made.baseline([], 4)
    made.add(r.RunStarted(iterations=5, limits={}))
    commit = made.propose()
    made.add(r.HearingOpened(candidate=1, batch="1/candidate-1", width=1, gate={}, sizes=(1, 1)))
    made.scored("1/candidate-1", commit, {0: 1}, candidate=1, arm="candidate")
    made.scored("test/setup-abc", commit, {0: 1, 1: 1}, "test", "test")
    assert "unfinished, at 0 of 5 iterations" in made.words("lead")
    assert "2 trials of an evaluation that has not finished" in made.words("sealed")
    assert made.content().sealed == [] and made.content().grid.columns == [1]


def test_reverts_rehearings_approvals_and_baselines_are_followed(made):
    made.baseline([], 30)
    for outcome in ("promoted", "rejected", "promoted"):
        made.iteration(outcome, 60)
    made.add(r.Reverted(candidate=1, reason="Too brittle.", champion=made.state.first))
    made.iteration("promoted", 60, rehears=3)
    made.baseline(["model"], 30)
    made.iteration("promoted", 60, held=True)
    content = made.content()
    assert [(g.candidate, g.reverted, g.tried) for g in content.lineage] == [
        (None, False, [1]),
        (1, True, [2, 3]),
        (None, False, [4]),
        (4, False, [5]),
    ]
    periods = [
        [(period.iteration, period.point.id) for period in e.periods] for e in content.epochs
    ]
    assert periods == [[(0, 0), (1, 1), (3, 0), (4, 4)], [(4, 0)]]
    assert content.epochs[1].cause == "model changed"
    assert "Candidate 5 passed the gate and awaits approval" in made.words("lead")
    story = made.words("story")
    assert "Too brittle." in story and "A new hearing of candidate 3" in story


@pytest.mark.parametrize(
    ("url", "linked"),
    [
        ("https://example.com/o/r/pull/7", True),
        ("javascript:alert(1)//https://example.com", False),
        ("https://user:word@example.com/pull/7", False),
    ],
)
def test_only_web_addresses_become_links(made, url, linked):
    made.baseline([], 2)
    made.iteration("promoted", 2)
    made.add(r.Published(candidates=[1], branch="b", commit="c", number=7, url=url))
    page = page_of(made.toy)
    assert "pull request #7, open" in page
    assert (url in page) == linked


def test_lost_traces_and_a_lost_repository_leave_the_scores(made):
    made.baseline([], 4)
    made.iteration("rejected", 4)
    (made.traces / "1/candidate-1/0.json").unlink()
    (made.traces / "1/candidate-1/1.json").write_text("{")
    (made.traces / "1/candidate-1/2.json").write_text(json.dumps({"exchanges": [1]}))
    shutil.rmtree(made.repo.path)
    content = made.content()
    assert (content.traces.shown, content.traces.unreadable) == (9, 3)
    assert content.candidate_details[0].diff is None and len(content.candidate_details[0].rows) == 4
    assert not made.repo.path.exists()


def test_an_altered_journal_is_announced(made):
    made.baseline([], 4)
    assert "altered" not in made.words("lead")
    with closing(sqlite3.connect(made.toy.root / ".supervisor/journal.sqlite")) as db:
        db.executescript("DROP TRIGGER no_update; UPDATE journal SET at = 1 WHERE seq = 4")
    assert "The journal was altered" in made.words("lead")


def test_what_is_embedded_is_bounded_and_the_page_says_so(tmp_path, monkeypatch):
    make_workspace(tmp_path, candidates=8, trials=160)
    monkeypatch.setattr(excerpts, "FILES", 20)
    monkeypatch.setattr(grid, "CANDIDATES", 3)
    monkeypatch.setattr(lessons, "VERSIONS", 2)
    monkeypatch.setattr(candidate_details, "ALL_ROWS", 16)
    monkeypatch.setattr(candidate_details, "ALL_DIFF_CHARACTERS", 4000)
    content = gather(Workspace.find(tmp_path))
    assert content.summary()["embedded"] == {
        "traces": 20,
        "grid_tasks": 40,
        "grid_candidates": 3,
        "lesson_versions": 2,
    }
    last = content.candidate_details[-1]
    assert (len(last.rows), last.more_rows) == (2, 8)
    assert len(last.diff) < 600 and "cut to keep the page small" in last.diff
    regions = snapshot(content).regions
    assert "traces of 20 of 240 trials" in regions["notes"]
    assert "supervisor replay ID --task T" in regions["notes"]
    assert "Of 7 candidates, 3 are here" in regions["grid"]
