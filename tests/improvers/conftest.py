import os

import pytest

from supervisor.sandboxes import bubblewrap
from supervisor.sandboxes.toolchain import Toolchain
from tests.improvers.desk import Desk
from tests.improvers.server import Server


@pytest.fixture(autouse=True)
def no_provider_variables(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "OPENROUTER_", "CLAUDE_", "CODEX_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def need():
    """Skip for want of something on this machine, except in CI, which must have it all."""

    def check(problem):
        if problem:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(problem)

    return check


@pytest.fixture(scope="session")
def toolchain():
    return Toolchain({"PATH": os.defpath}, [], [])


@pytest.fixture(scope="session")
def box(need, toolchain):
    need(bubblewrap.problem())
    return bubblewrap.Bubblewrap(toolchain)


@pytest.fixture
def server():
    with Server() as server:
        yield server
        server.shutdown()


@pytest.fixture(params=["anthropic", "openai"])
def desk(request, tmp_path, box, server):
    return Desk(tmp_path, box, server, request.param)
