"""`gc`, and what reads the record after it."""

import pytest

from supervisor.config.workspace import Workspace
from supervisor.text import partial_of
from tests.tampering import rewrite

TRACES = ".supervisor/traces"


def batches(toy):
    return {str(p.relative_to(toy.root / TRACES)) for p in (toy.root / TRACES).glob("*/*/")}


def test_a_dry_run_says_what_gc_then_does(ran):
    ran.write(f"{TRACES}/improver/1.jsonl", "{}\n")
    before, status = batches(ran), ran.json("status")
    assert "Nothing to remove" in ran.cli("gc").output
    said = ran.cli("gc", "--keep", 0, "--dry-run").output
    assert "Would remove" in said and "trials of candidate 1," in said
    planned = ran.json("gc", "--keep", 0, "--dry-run")
    assert (batches(ran), ran.state.trimmed) == (before, set())
    sizes = sum(path.stat().st_size for path in (ran.root / TRACES).rglob("*.json*"))
    assert ran.json("gc", "--keep", 0) == planned | {"dry_run": False}
    assert before - batches(ran) == {"1/candidate-1", "1/candidate-1-train"}
    left = sum(path.stat().st_size for path in (ran.root / TRACES).rglob("*.json*"))
    assert (planned["bytes"], planned["not_replayable"]) == (sizes - left, [1])
    assert not (ran.root / TRACES / "improver/1.jsonl").exists()
    assert ran.json("status") == status
    assert ran.json("gc", "--keep", 0)["bytes"] == 0
    assert [event["kind"] for event in ran.json("log")].count("Trimmed") == 1


def test_every_reader_says_why_a_trace_is_gone(ran):
    gone = ran.json("gc", "--keep", 0, "--promoted")["traces"]
    audit = ran.json("audit")
    assert (audit["checked"]["verdicts"], audit["checked"]["traces"]) == (
        2,
        ran.state.trials - gone,
    )
    assert f"removed {gone} traces" in audit["notes"][0]
    replayed = ran.json("replay", "--all")
    assert replayed["same"] and sum(each["trimmed"] for each in replayed["candidates"]) == gone
    assert "gc` removed" in ran.cli("replay", 2, "--task", "task-biscuit").output
    assert "gc` removed" in ran.cli("show", 2).output
    assert [ran.json("show", n)["trimmed"] for n in (2, 3)] == [True, False]
    rows = ran.json("export")
    assert sum(row["trimmed"] for row in rows) == sum(not row["answer"] for row in rows) == gone
    assert "gc` removed" in ran.cli("export", "--format", "atif", "-o", "../atif").output
    ran.cli("report")
    assert f"removed the traces of {gone} trials" in ran.read("report.html")
    assert "missing or damaged" not in ran.read("report.html")
    assert "removed the traces of these candidates: 2, 1" in ran.json("propose")["brief"]
    (ran.root / TRACES / "1/baseline/0.json").unlink()
    assert [finding["check"] for finding in ran.json("audit", code=1)["findings"]] == ["trace"]


def test_what_a_run_still_needs_stays_and_an_old_baseline_does_not(ran):
    ran.cli("test")
    ran.set("harness", timeout_seconds=30)
    ran.improver(":", ":", ":", "echo y >> skills.txt")
    ran.run(1, "--max-trials", 7)  # a new baseline, the champion's sample, smoke, one in the gate
    partial_of(ran.root / TRACES / "2/baseline/9.json").write_text("{")
    ran.cli("gc", "--keep", 0, "--promoted")
    assert ran.state.pending and ran.traces("2/candidate-4") and ran.traces("test/*")
    assert batches(ran) == {name for name in ran.state.batches if not name.startswith("1/")}
    assert not list((ran.root / TRACES).rglob(".*"))
    ran.run(1)
    assert ran.outcomes()[-1] == "rejected" and ran.json("audit")["ok"]


@pytest.mark.parametrize("name", ["1/candidate-1-/../../../../strategy_repo", "1/candidate-1"])
def test_nothing_outside_the_traces_is_removed(ran, name):
    rewrite(ran, "Trial", {"batch": "1/candidate-1"}, lambda t: t.update(batch=name), rechain=True)
    (ran.root / TRACES / "1/candidate-1").rename(ran.root / TRACES / "1/candidate-1-")
    (ran.root / TRACES / "1/candidate-1").symlink_to(ran.strategy)
    assert name not in ran.json("gc", "--keep", 0)["batches"]
    assert ran.read("strategy_repo/skills.txt") == "a\n"


def test_gc_waits_for_no_run_and_makes_no_record(ran, tmp_path):
    with Workspace.find(ran.root).locked():
        assert "Another supervisor" in ran.cli("gc", code=2).output
        assert ran.json("gc", "--dry-run", "--keep", 0)["traces"]
    (ran.root / ".supervisor").rename(tmp_path / "aside")
    assert "Nothing has run" in ran.cli("gc", code=2).output
    assert not (ran.root / ".supervisor").exists()
