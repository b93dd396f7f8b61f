"""A stored workspace of each format still opens, and carries on."""

import shutil
import tarfile
from pathlib import Path

import pytest

from supervisor.journal.store import FORMAT
from supervisor.reports.saved import layout
from tests.support import Toy


def unpack(toy: Toy, number):
    toy.root = toy.root.with_name("unpacked")
    with tarfile.open(Path(__file__).with_name(f"format-{number}.tar.gz")) as archive:
        archive.extractall(
            toy.root, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {})
        )


@pytest.mark.parametrize("number", range(1, layout.FORMAT + 1))
def test_a_stored_archive_is_restored_and_verified(toy: Toy, number):
    unpack(toy, 2)
    status, lessons = toy.json("status"), toy.read("learning.md")
    shutil.rmtree(toy.root / ".supervisor")
    (toy.root / "learning.md").unlink()
    archive = Path(__file__).with_name(f"saved-{number}.zip")
    assert toy.json("verify", 1, "--file", archive)["ok"]
    toy.cli("restore", "--file", archive)
    assert (toy.json("status"), toy.read("learning.md")) == (status, lessons)
    assert toy.json("audit")["ok"]


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_workspace_is_read_replayed_and_carried_on(toy: Toy, number):
    unpack(toy, number)
    status = toy.json("status")
    assert toy.outcomes() == ["promoted", "rejected", "invalid", "pending"]
    assert (status["applied"], status["test_looks"]) == (True, 1)
    assert status["spend"]["calls"] > 0
    assert toy.json("audit")["checked"]["traces"] == status["trials"]
    for candidate in (1, 2):  # the second from its recorded model calls
        [replayed] = toy.json("replay", candidate)["candidates"]
        assert replayed["same"] and replayed["trials"] > replayed["verdict"]["trials"] > 0
    toy.run(2)  # the hearing that was under way, and one more
    assert toy.outcomes() == ["promoted", "rejected", "invalid", "promoted", "rejected"]
    assert toy.state.epoch == 1
    assert toy.state.candidates[3].hearing.batch == "1/candidate-4"
    assert toy.json("audit")["ok"]
