"""Large traces, training files and strategies give the same results as small ones."""

import json
import os
import random

import pytest

from supervisor import folders
from supervisor.files import EXECUTABLE, LINK, File, list_folder, read_files
from supervisor.journal.git.objects import Repo
from supervisor.journal.git.source import write_strategy
from supervisor.journal.packing import dump_trace, load_trace
from supervisor.journal.traces import without_images
from supervisor.tasks.task import Task
from supervisor.trials import examples
from tests.support import QUICK_GATE

IMAGE = "data:image/png;base64," + "A" * 100_000


def conversation(calls):
    turns = [{"role": "user", "content": f"{number} " + "word " * 400} for number in range(calls)]
    requests = ({"messages": turns[:n], "tools": [{"name": "f"}], "seed": n} for n in range(calls))
    return {"task": {"input": "x"}, "exchanges": [{"request": each} for each in requests]}


def test_a_trace_grows_with_its_transcript_and_reads_back_whole():
    short, long = (dump_trace(conversation(calls)) for calls in (20, 200))
    assert len(long) < 11 * len(short)
    assert json.dumps(load_trace(long.encode())) == json.dumps(conversation(200))
    assert json.loads(dump_trace(conversation(3))) == conversation(3)


def test_an_image_is_stored_once_and_shown_as_a_note():
    request = {"input": None, "messages": [{"content": [{"image_url": {"url": IMAGE}}]}]}
    trace = {"task": {"input": IMAGE}, "exchanges": [{"request": request}] * 2}
    assert dump_trace(trace).count(IMAGE) == 1
    assert load_trace(dump_trace(trace).encode()) == trace
    assert without_images(f"See {IMAGE} here") == "See [an image of 73.3 KiB] here"


@pytest.mark.parametrize("rewritten_up_to", [0, 1 << 20])
def test_each_trial_sees_every_row_but_its_own(tmp_path, monkeypatch, rewritten_up_to):
    monkeypatch.setattr(examples, "REWRITTEN_UP_TO", rewritten_up_to)
    rows = [{"id": str(at), "input": word} for at, word in enumerate("aabcacdd")]
    tasks = [Task(row["id"], row, row) for row in rows]
    files = examples.Examples(tasks, tmp_path / "all.jsonl")
    for one, other in zip(tasks, tasks[::-1], strict=True):
        with files.without(one) as first, files.without(other) as second:
            for task, path in ((one, first), (other, second)):
                seen = list(map(json.loads, path.read_text().splitlines()))
                assert seen == [row for row in rows if row["input"] != task.row["input"]]
    assert len(list(tmp_path.iterdir())) <= 3


def test_a_large_tree_is_written_and_read_as_git_would(tmp_path):
    repo, plain, chance = Repo(tmp_path / "a.git"), Repo(tmp_path / "b.git"), random.Random(0)
    files = {f"d{n % 7}/{n}": File(b"same") for n in range(folders.LARGE + 20)}
    commit = repo.commit(files, [], "First")
    for step in range(12):
        gone, changed = chance.sample(sorted(files), 2)
        files = {name: file for name, file in files.items() if name != gone}
        files[changed] = File(b"%d" % step, chance.choice([EXECUTABLE, LINK]))
        files[chance.choice([f"{gone}/inner", f"d1.{step}", f"é{step}"])] = File(b"new")
        commit = repo.commit(files, [commit], "Next")
        assert list(repo.files(commit).items()) == list(Repo(repo.path).files(commit).items())
        assert repo.files(commit) == files
    assert repo.tree_id(commit) == plain.tree_id(plain.commit(files, [], "Whole"))


def test_a_reused_folder_keeps_nothing_that_was_done_to_it(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "CLOCK_STEP_NS", -(10**9))
    files = {name: File(b"old") for name in ("a/same", "a/edited", "a/mode", "b/linked", "gone")}
    (root := tmp_path / "w").mkdir()
    (outside := tmp_path / "outside").mkdir()
    folder = folders.TrackedFolder(root)
    folder.reset(files)
    folder.reset(files)
    before = (root / "a/edited").stat()
    while (root / "a/edited").stat().st_ctime_ns == before.st_ctime_ns:
        (root / "a/edited").write_text("new")
    os.utime(root / "a/edited", ns=(before.st_atime_ns, before.st_mtime_ns))
    (root / "a/mode").chmod(0o755)
    (root / "gone").unlink()
    (root / "b").rename(root / "__pycache__")
    (root / "b").symlink_to(outside)
    os.mkfifo(root / "pipe")
    assert folder.unchanged().keys() == {"a/same"}
    folder.reset(files)
    assert read_files(root, list_folder(root)) == files
    assert sorted(os.listdir(root)) == ["a", "b", "gone"] and not os.listdir(outside)


def test_a_large_strategy_is_improved_hidden_and_cleaned_up_like_a_small_one(toy):
    for number in range(folders.LARGE + 20):
        toy.write(f"strategy_repo/notes/{number % 5}/{number}.md", "A note.\n")
    toy.set("gate", **QUICK_GATE)
    spoil = "echo z >> skills.txt; echo junk > notes/0/0.md; rm notes/1/1.md"
    clean = "grep -q note notes/0/0.md notes/1/1.md && ! grep -rq junk . && ! ls agent.sh"
    toy.improver(spoil, f"{clean} && printf 'b\\nc\\nd\\n' >> skills.txt", reflect="touch notes/x")
    toy.run(2)
    assert toy.outcomes() == ["rejected", "promoted"]
    assert "notes/" not in toy.json("show", 2)["diff"]
    assert toy.read("worktrees/evidence/candidates/1/source/notes/0/0.md") == "junk\n"
    assert toy.read("worktrees/evidence/candidates/2/source/notes/0/0.md") == "A note.\n"
    toy.cli("gc")
    assert not (toy.root / "worktrees/evidence/candidates").exists()
    toy.cli("propose")
    assert not (toy.root / "worktrees/proposal/agent.sh").exists()
    assert toy.git("-C", "worktrees/proposal", "status", "--short") == ""


def test_apply_keeps_a_files_permissions_and_owner(tmp_path):
    old = {"secret": File(b"1"), "tool": File(b"1")}
    write_strategy(tmp_path, {}, old)
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path, mode in ((tmp_path, 0o755), (tmp_path / "secret", 0o600), (tmp_path / "tool", 0o640)):
        os.chown(path, *owner)
        path.chmod(mode)
    new = {"secret": File(b"2"), "tool": File(b"2", EXECUTABLE), "new/file": File(b"")}
    write_strategy(tmp_path, old, new)
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in old] == [0o600, 0o750]
    assert {(path.stat().st_uid, path.stat().st_gid) for path in tmp_path.rglob("*")} == {owner}
