import sys

import pytest

from tests.crashes.bench import RUN, small_toy
from tests.tampering import copy_of


@pytest.fixture(autouse=True)
def linux(need):
    need(None if sys.platform == "linux" else "these tests read /proc")


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    toy = small_toy(tmp_path_factory.mktemp("finished") / "workspace")
    toy.cli(*RUN)
    return toy


@pytest.fixture
def ran(finished, toy):
    """A copy of a run that rejected one candidate, promoted one and refused one."""
    return copy_of(finished, toy.root)
