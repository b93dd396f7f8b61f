"""Advice and exit codes that depend on the machine."""

import os
import platform
import pty
import signal
import subprocess
import sys

import pytest

from supervisor.config.schema import ModelConfig
from supervisor.config.workspace import Workspace
from supervisor.gateway.cores import Cores
from supervisor.gateway.local.provider import LocalProvider
from supervisor.sandboxes import advice
from tests.support import clean_environment, wait_for


@pytest.mark.parametrize(
    ("system", "release", "said"),
    [
        ("darwin", {}, "Docker Desktop"),
        ("linux", {"ID": "ubuntu", "ID_LIKE": "debian"}, "apt install bubblewrap"),
        ("linux", {"ID": "rocky", "ID_LIKE": "rhel centos"}, "dnf install bubblewrap"),
    ],
)
def test_the_fix_for_a_missing_sandbox_suits_the_system(monkeypatch, system, release, said):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    assert said in advice.not_installed()


def test_apparmor_is_named_where_it_restricts_namespaces(monkeypatch, tmp_path):
    monkeypatch.setattr(advice, "SYSCTL", tmp_path)
    assert "AppArmor" not in advice.cannot_start()
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "apparmor_parser -r" in advice.cannot_start()


def test_another_users_workspace_is_one_line(toy, monkeypatch):
    def refused(workspace):
        raise PermissionError(13, "Permission denied", str(workspace.state / "lock"))

    monkeypatch.setattr(Workspace, "locked", refused)
    monkeypatch.setattr(os, "geteuid", lambda: 4321)
    assert toy.run(1, code=2).strip().endswith(f"belongs to user {os.getuid()}. Run as that user.")


def test_a_closed_terminal_is_an_interruption(toy):
    toy.write("strategy_repo/agent.sh", "sleep 600")
    near, far = pty.openpty()
    command = [sys.executable, "-m", "supervisor", "run"]
    streams = {"stdout": far, "stderr": far, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=toy.root, env=clean_environment(), **streams) as process:
        os.close(far)
        wait_for(lambda: toy.state.run)
        os.close(near)
        process.send_signal(signal.SIGHUP)
        assert process.wait(120) == 130


def test_the_embedded_models_threads_can_be_set(tmp_path):
    (file := tmp_path / "m.gguf").touch()
    provider = LocalProvider(file, ModelConfig(threads=3), 1, cores=Cores(8))
    assert [server._settings["threads"] for server in provider._servers] == [3]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_root_in_another_users_workspace_is_one_line_too(toy):
    toy.run(0, "--max-trials", 1)
    for path in (toy.root, *toy.root.rglob("*")):
        os.lchown(path, 1234, 1234)
    assert "belongs to user 1234" in toy.run(1, code=2)
