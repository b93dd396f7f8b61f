"""A seeded share of benchmarks/crash_sweep.py."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import CHECKOUT, clean_environment

SHARES = {
    "kills": 6,  # one of each kind of operation
    "chains": 3,
    "recoveries": 2,
    "stale-locks": 1,
    "outages": 1,
    "full-disks": 3,
    "dead-engines": 1,
}


@pytest.mark.parametrize("name", SHARES)
def test_a_broken_run_ends_as_an_unbroken_one(name, need):
    if name == "dead-engines" and os.getuid():
        pytest.skip("only root may start and kill an engine")
    command = [sys.executable, "-m", "benchmarks.crash_sweep", name, "--json"]
    command += ["--share", str(SHARES[name])]
    env = clean_environment()
    done = subprocess.run(command, cwd=CHECKOUT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)[name]
    need(result.get("skipped"))
    assert (result["tried"], result["failed"]) == (SHARES[name], {})
