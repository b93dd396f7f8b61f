"""Tests use only the engine that DOCKER_HOST names, and no image that needs a registry."""

import os
import uuid

import pytest

from supervisor.sandboxes.docker.engine import Engine
from tests.sandboxes.support import Cable, busybox_archive

NAMED = os.environ.get("DOCKER_HOST")


@pytest.fixture(autouse=True)
def no_default_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", NAMED or f"unix://{tmp_path}/none")


@pytest.fixture(scope="session")
def engine(need, tmp_path_factory):
    if not NAMED:
        need("DOCKER_HOST names no engine; run the tests under .ci/docker-engine")
    with pytest.MonkeyPatch.context() as patch:
        config = tmp_path_factory.mktemp("docker")  # none of the user's logins
        (config / "config.json").write_text('{"proxies": {"default": {"httpProxy": "private"}}}')
        patch.setenv("DOCKER_CONFIG", str(config))
        yield Engine()


@pytest.fixture(scope="session")
def busybox(engine, need):
    """The name of an image with a shell, no Python, no C library, and settings to be overruled."""
    name = f"supervisor-test-{uuid.uuid4().hex}"
    changes = ["ENV FLAVOUR=busybox", 'ENTRYPOINT ["false"]', "USER 4321"]
    engine.api.import_image_from_data(busybox_archive(need), name, changes=changes)
    yield name
    engine.api.remove_image(name, force=True)


@pytest.fixture
def cable(engine, monkeypatch):
    with Cable(NAMED) as cable:
        monkeypatch.setenv("DOCKER_HOST", cable.address)
        yield cable


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"
