import json

import pytest

from benchmarks.study_power import findings
from supervisor.experiments.hints import gives_away
from supervisor.intervals import gain_interval
from supervisor.journal.store import read_entries, read_state
from supervisor.tasks.task import Task
from tests.improver.server import Turn
from tests.trials.memory.support import CODES, forgetful, zoo

JOURNAL = ".supervisor/studies/default/journal.sqlite"


@pytest.fixture
def studied(toy, server, monkeypatch):
    zoo(toy, server, monkeypatch, prices={"input": 1.0, "output": 0.0})
    toy.set("memory", items=1, deliver="turns")
    toy.set("study", tasks=8, every=6)
    return toy


def test_a_study_finds_a_real_effect_and_a_stopped_one_ends_the_same(studied, server):
    toy = studied
    report = toy.json("study", "--name", "whole", "--html", toy.root / "study.html")
    assert report["trials"] == report["planned_trials"] == len(server.requests) == 3 * (8 + 36)
    assert report["verdict"]["finding"] == "helps"
    arms = report["arms"]
    assert {n: arm["score"]["mean"] for n, arm in arms.items()} == {
        "bare": 0,
        "notes": 0.25,  # only the newest note fits
        "memory": 1,
    }
    assert arms["memory"]["stream_score"] == 3 / 8  # once, "wash" draws the wrong item
    assert arms["memory"]["memory"] == {"tasks": 8, "items": 8, "retired": 0, "used": 5, "uses": 7}
    assert arms["memory"]["per_solved"]["dollars"] == pytest.approx(20 * 0.001 / 15)
    assert arms["memory"]["noise"] == {"deviation": 0, "flipped": 0}
    assert arms["bare"]["per_solved"] is None
    assert "Memory helps here" in toy.read("study.html")
    assert "weigh" not in toy.read(".supervisor/studies/whole/notes.md")
    assert len(toy.json("memory", "list", "--study", "whole/memory")["items"]) == 8

    for limit in (7, 30, 25):
        assert "Unfinished" in toy.cli("study", "--max-trials", limit).output
    assert [e.record.name for e in read_entries(toy.root / JOURNAL)[:2]] == ["settings", "plan"]
    resumed = toy.json("study")
    assert len(server.requests) == 2 * report["trials"]
    assert resumed["verdict"] == report["verdict"]
    assert [a["curve"] for a in resumed["arms"].values()] == [a["curve"] for a in arms.values()]
    assert not toy.state.trials  # the loop's own record has none of it
    toy.run(0)
    assert "used them too: default, whole." in toy.cli("test", "--limit", 1).output


def test_the_plan_cannot_be_changed_once_it_is_recorded(studied):
    assert "no study default" in studied.cli("study", "--show", code=2).output
    assert "$0.002" in studied.cli("study", "--max-dollars", 0.002).output
    studied.set("study", min_gain=0.01)
    assert "planned: study. Put that back" in studied.cli("study", code=2).output
    assert "add 3 points" in studied.cli("study", "--show").output
    assert read_state(studied.root / JOURNAL).usage.dollars <= 0.002


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": 9}, "lower study.tasks"),
        ({"arms": ["bare", "evolved"]}, "needs a promoted strategy"),
        ({"arms": ["bare", "reference"]}, "[study.reference]"),
        ({"arms": ["memory", "notes"]}, 'needs "bare"'),
    ],
)
def test_a_plan_that_cannot_run_is_refused_first(studied, server, settings, message):
    studied.set("study", **settings)
    assert message in studied.cli("study", code=2).output
    assert not server.requests


@pytest.mark.parametrize("world", ["mixed", "coin flips", "deterministic"])
def test_the_rule_finds_ten_points_and_seldom_invents_a_gain(world):
    assert findings(world, 0.1, 200)["helps"] >= 180
    assert findings(world, 0.0, 200)["helps"] <= 10


def test_paraphrases_do_not_count_as_more_evidence():
    before, after = [0, 0, 0, 1] * 20, [1, 1, 0, 1] * 20
    apart = gain_interval(before, after, range(80))
    assert apart == pytest.approx(gain_interval(before, after))
    assert gain_interval(before, after, [at // 2 for at in range(80)])["low"] < apart["low"] - 0.03


def test_triage_sorts_failures_and_a_person_can_overrule(studied, server):
    def model(body):
        text = "\n".join(message["content"] for message in body["messages"])
        if "<attempt>" not in text:
            return Turn(CODES[text.split()[-1]]) if "the red book" in text else forgetful(body)
        cause = "reasoning" if "Z93" in text else "knowledge"
        hint = "It is q42." if "Q42" in text else "See the red book."
        return Turn("?" if "K05" in text else json.dumps({"cause": cause, "hint": hint}))

    server.screen = model
    report = studied.json("triage")
    assert report["causes"] == {"knowledge": 4, "reasoning": 2, "unlabelled": 2}
    assert {row["task"][-3:] for row in report["failures"] if row["withheld"]} == {"owl"}
    assert (report["ceiling"]["mean"], report["ceiling_with_every_hint"]["mean"]) == (0.25, 0.5)
    assert "quotes the answer" in studied.cli("triage", "--hint", "feed-bee=K05", code=2).output
    assert "No failure" in studied.cli("triage", "--cause", "x=knowledge", code=2).output
    asked = len(server.requests)
    causes = "--cause", "feed-elk=knowledge", "--cause", "feed-bee=knowledge"
    said = studied.cli("triage", *causes, "--hint", "feed-bee=Try the red book.").output
    assert "could add: +50.0" in said and "person" in said and "Model-labelled" in said
    assert len(server.requests) == asked + 2


@pytest.mark.parametrize(
    ("answer", "hint", "leaks"),
    [
        ("card_arrival", "This is Card arrival.", True),
        ("1250", "You get 1,250.", True),
        ("12", "Look at the 120 apples.", False),
        ("SELECT name FROM singer WHERE age > 30", "Use `select name from singer where`.", True),
        ("SELECT name FROM singer WHERE age > 30", "Ages are in singer.age.", False),
    ],
)
def test_a_hint_may_not_quote_the_answer(answer, hint, leaks):
    assert gives_away(hint, Task("t", {"expected": answer}, {"input": "?"})) == leaks
