"""Break a run at every point, finish it, and hold the result to an unbroken run's.

    python -m benchmarks.crash_sweep [SWEEP ...] [--share N] [--seed 0] [--json]

Run it from a checkout, on Linux. `kills`, `chains` and `recoveries` are the kill points; --help
lists the others. `--share` tries only a seeded few of each. It exits 1 on any fault, or if a whole
sweep has too few kill points.

It compares the verdicts, champion, refs, every version of learning.md, the trials and the list of
files. No recorded trial may run again, no process or container may be left, and `audit` must pass.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.crashes import engines, sweeps

FEWEST_KILLS = 300
KILLING = ("kills", "chains", "recoveries")
SWEEPS = {
    "kills": sweeps.kills,
    "chains": sweeps.chains,
    "recoveries": sweeps.recoveries,
    "stale-locks": sweeps.stale_locks,
    "outages": sweeps.outages,
    "full-disks": sweeps.full_disks,
    "dead-engines": engines.dead_engines,
}


def sweep(name: str, options: argparse.Namespace) -> dict:
    if name == "dead-engines" and (why := engines.problem()):
        return {"tried": 0, "failed": {}, "skipped": why}
    if name == "full-disks" and not options.may_mount:
        return in_own_mounts(name, options)
    tried, failed = 0, {}
    with tempfile.TemporaryDirectory(prefix="crash-sweep-") as folder:
        for case, faults in SWEEPS[name](Path(folder), options.share, options.seed):
            tried += 1
            if faults:
                failed[case] = faults
                print(f"{name}: {case}", *faults, sep="\n    ", file=sys.stderr)
    return {"tried": tried, "failed": failed}


def in_own_mounts(name: str, options: argparse.Namespace) -> dict:
    if subprocess.run([*sweeps.OWN_MOUNTS, "true"], check=False).returncode:
        return {"tried": 0, "failed": {}, "skipped": "this machine allows no user namespace"}
    command = [*sweeps.OWN_MOUNTS, sys.executable, "-m", "benchmarks.crash_sweep", name, "--json"]
    command += ["--may-mount", f"--seed={options.seed}"]
    command += [f"--share={options.share}"] if options.share else []
    done = subprocess.run(command, stdout=subprocess.PIPE, cwd=Path(__file__).parent.parent)
    return json.loads(done.stdout)[name]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sweeps", nargs="*", help=f"of {', '.join(SWEEPS)}; by default all")
    parser.add_argument("--share", type=int, help="so many cases of each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--may-mount", action="store_true", help=argparse.SUPPRESS)
    options, results = parser.parse_args(), {}
    if unknown := set(options.sweeps) - set(SWEEPS):
        parser.error(f"no sweep is called {unknown.pop()}")
    for name in options.sweeps or SWEEPS:
        before = sum(os.times()[:4])
        result = results[name] = sweep(name, options)
        result["cpu_seconds"] = round(sum(os.times()[:4]) - before, 1)
        if not options.json:
            told = f"{result['tried']} tried, {len(result['failed'])} lost or changed anything"
            print(f"{name}: {result.get('skipped', told)} ({result['cpu_seconds']} s of CPU)")
    killed = sum(results[name]["tried"] for name in KILLING if name in results)
    print(json.dumps(results) if options.json else f"Kill points: {killed}")
    too_few = not options.sweeps and not options.share and killed < FEWEST_KILLS
    return int(too_few or any(result["failed"] for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
