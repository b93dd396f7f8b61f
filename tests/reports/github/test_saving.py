"""`save` and `restore`: what goes, two writers, and a record that was lost."""

import json
import shutil
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import pytest

from supervisor.reports.saved import ref, restore
from tests.reports.github.site import git
from tests.reports.github.test_nights import RECORD, Clone
from tests.support import QUICK_GATE, WORDS


@pytest.fixture
def toy(toy):
    toy.set("gate", **QUICK_GATE)
    toy.improver(
        "echo b >> skills.txt; echo Learn b.", "echo x >> skills.txt", "echo y >> skills.txt"
    )
    toy.write("learning.md", "# Lessons\n")
    return toy


@pytest.fixture
def ran(site):
    site.toy.run(1)
    return site.toy


def published(hub):
    command = ["git", "log", "-p", "--text", RECORD]
    return subprocess.check_output(command, cwd=hub.bare).decode(errors="replace")


def test_sealed_traces_go_only_if_asked_and_then_stay(ran, hub):
    ran.cli("test")
    assert ran.json("save", "--dry-run")["sealed_left_out"] == 8
    assert git(hub.bare, "for-each-ref", "refs/supervisor") == ""
    assert "Left out: 8 traces of sealed tasks" in ran.cli("save").output
    assert '"input": "biscuit"' in published(hub)
    assert not [word for word in WORDS["test"] if f'"{word}' in published(hub).lower()]
    other = Clone(hub.bare)
    assert other.json("restore")["withheld"] == 8
    assert other.json("status") == ran.json("status") and other.read("learning.md") == ran.read(
        "learning.md"
    )
    audit = other.json("audit")
    assert audit["findings"] == [] and "left out 8 traces" in audit["notes"][0]
    assert other.json("replay", 1)["same"]

    ran.cli("save", "--sealed")
    other.run(1)
    assert other.json("save")["action"] == "saved"
    assert other.json("save")["action"] == "unchanged"
    assert ran.json("save")["action"] == "behind"
    assert Clone(hub.bare).json("restore")["withheld"] == 0
    assert ran.json("restore")["candidates"] == 2 and ran.json("audit")["findings"] == []


def test_no_key_is_saved_even_if_it_was_recorded(ran, hub, monkeypatch):
    trace = next((ran.root / ".supervisor/traces").rglob("0.json"))
    trace.write_text(trace.read_text() + "made-up-key-0123456789")
    monkeypatch.setenv("LATE_API_KEY", "made-up-key-0123456789")
    assert "1 trace with the value of LATE_API_KEY" in ran.cli("save").output
    assert "made-up-key" not in published(hub)
    monkeypatch.setenv("LATE_API_KEY", "word=${task#*")  # in the strategy
    assert "holds the value of LATE_API_KEY" in ran.cli("save", code=2).output


def test_of_two_writers_the_second_is_refused_and_loses_nothing(ran, hub):
    ran.cli("save")
    other = Clone(hub.bare)
    other.cli("restore")
    other.run(2)
    ran.run(1)
    other.cli("save")
    theirs, mine = git(hub.bare, "rev-parse", RECORD), ran.json("status")
    said = ran.cli("save", code=1).output
    assert git(hub.bare, "rev-parse", RECORD) == theirs
    third = Clone(hub.bare)
    third.cli("restore", "--name", said.partition("--name ")[2].partition("`")[0])
    assert third.json("status") == mine
    assert "Nothing was changed" in ran.cli("restore", code=2).output
    replaced = ran.json("restore", "--force")["replaced"]
    assert ran.json("status") == other.json("status") and ran.json("audit")["findings"] == []
    with closing(sqlite3.connect(f"{replaced}/journal.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM journal WHERE kind = 'Proposed'").fetchone() == (2,)


def test_a_writer_that_pushes_in_between_is_noticed(ran, hub, monkeypatch):
    ran.cli("save")
    other = Clone(hub.bare)
    other.cli("restore")
    for toy in (ran, other):
        toy.run(1)
    other.cli("save", "--name", "early")
    write = ref.RecordRef.write

    def late(self, files):
        git(hub.bare, "update-ref", RECORD, "refs/supervisor/records/early")
        return write(self, files)

    monkeypatch.setattr(ref.RecordRef, "write", late)
    assert "holds work that this record lacks" in ran.cli("save", code=1).output
    assert git(hub.bare, "rev-parse", RECORD) == git(
        hub.bare, "rev-parse", "refs/supervisor/records/early"
    )


def test_gc_shrinks_the_saved_record(ran, hub):
    ran.run(1)
    before = ran.json("save")["files"]["traces"]
    ran.cli("gc", "--keep", 0)
    assert ran.json("save")["files"]["traces"] < before
    assert git(hub.bare, "rev-list", "--count", RECORD) == "1"


def test_an_edit_of_the_committed_lessons_is_merged_once(ran, site, hub):
    ran.cli("save")
    site.colleague_pushes("main", "learning.md", "# Lessons\n\n## Ours\n- Keep it short.\n")
    for _ in range(2):
        clone = Clone(hub.bare)
        clone.cli("restore")
        clone.run(1)
        clone.cli("save")
        lessons = clone.read("learning.md")
        assert lessons.count("Keep it short.") == 1 and "candidate 1: promoted" in lessons


def test_a_committed_correction_or_deletion_of_a_lesson_stands(ran, site, hub):
    ran.run(1)
    ran.cli("save")
    lines = ran.read("learning.md").replace("Learn b", "Learn bee").splitlines(keepends=True)
    edited = "".join(line for line in lines if "[candidate 2" not in line)
    assert len(edited) < len("".join(lines))
    site.colleague_pushes("main", "learning.md", edited)
    clone = Clone(hub.bare)
    clone.cli("restore")
    assert clone.read("learning.md").strip() == edited.strip()


@pytest.mark.parametrize("pushed", [None, "README.md", "skills.txt"])
def test_an_apply_that_was_never_pushed_does_not_undo_the_promotion(ran, site, hub, pushed):
    ran.cli("apply")
    ran.cli("save")
    if pushed:
        site.colleague_pushes("main", f"strategy_repo/{pushed}", "z\na\n")
    other = Clone(hub.bare)
    other.cli("restore")
    other.run(0)
    assert "b\n" in other.git("--git-dir=.supervisor/repo.git", "show", "champion:skills.txt")
    assert not other.json("status")["applied"]


def test_a_task_that_was_sealed_later_under_a_new_id_is_left_out(ran, hub):
    rows = ran.read("train.jsonl").splitlines(keepends=True)
    ran.write("train.jsonl", "".join(rows[1:]))
    ran.write("test.jsonl", ran.read("test.jsonl") + rows[0].replace("task-anchor", "new"))
    assert ran.json("save")["sealed_left_out"] > 0
    assert '"input": "anchor"' not in published(hub) and '"input": "barrel"' in published(hub)


def test_an_archive_carries_memory_and_survives_an_interrupted_restore(
    ran, hub, tmp_path, monkeypatch
):
    (ran.root / ".supervisor/memory").mkdir()
    with closing(sqlite3.connect(ran.root / ".supervisor/memory/memory.sqlite")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (7)")
        ran.cli("save", "--file", file := tmp_path / "record.zip")  # the row is only in the log
    other = Clone(hub.bare)
    with monkeypatch.context() as patch:
        patch.setattr(restore, "append_rows", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        other.cli("restore", "--file", file, code=130)
    other.cli("restore", "--file", file)
    assert other.json("audit")["findings"] == [] and other.read("learning.md") == ran.read(
        "learning.md"
    )
    with closing(sqlite3.connect(other.root / ".supervisor/memory/memory.sqlite")) as db:
        assert db.execute("SELECT n FROM t").fetchall() == [(7,)]
    assert other.json("verify", 1, "--file", file)["ok"]
    assert "part of the strategy" in ran.cli("save", "--file", "strategy_repo/r.zip", code=2).output
    assert "not an archive" in ran.cli("save", "--file", "app/main.py", code=2).output
    assert ran.read("app/main.py") == "print('hello')\n"


def test_a_damaged_or_hostile_archive_is_refused_before_anything_is_written(ran, hub, tmp_path):
    ran.cli("save", "--file", tmp_path / "sound.zip")
    with zipfile.ZipFile(tmp_path / "sound.zip") as file:
        sound = {name: file.read(name) for name in file.namelist()}
    journal, other = sound["journal/000000.jsonl"], Clone(hub.bare)
    for name, data, said in [
        ("state/traces/../../escaped", b"", "no part of a record"),
        ("state/repo.git/hooks/post-checkout", b"", "no part of a record"),
        ("state/studies/a/repo.git/config", b"", "no part of a record"),
        ("journal/000000.jsonl", journal.replace(b"Learn b", b"Learn c"), "was changed"),
        ("record.json", json.dumps({"format": 99}).encode(), "A later release"),
    ]:
        with zipfile.ZipFile(tmp_path / "bad.zip", "w") as file:
            for member, content in (sound | {name: data}).items():
                file.writestr(member, content)
        assert said in other.cli("restore", "--file", tmp_path / "bad.zip", code=2).output
    assert not (other.root / ".supervisor").exists()


def test_lessons_that_outlive_their_record_stop_a_run_before_any_trial(ran):
    shutil.rmtree(ran.root / ".supervisor")
    said = ran.run(1, code=2)
    assert "would reset the error budget" in said and "supervisor restore" in said
    assert not ran.state.first
    ran.run(1, "--start-over")
    assert "Learn b. (from an earlier record)" in ran.read("learning.md")


def test_a_saved_record_that_was_not_restored_stops_a_run_that_opens_pull_requests(ran, hub):
    ran.cli("save")
    other = Clone(hub.bare)
    other.config = ran.config
    other.set("review", pull_requests=True)
    assert f"{RECORD} on origin has one" in other.run(1, code=2)
    assert other.state.trials == 0
    other.cli("restore")
