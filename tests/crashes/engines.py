"""A Docker engine of the sweep's own, killed in the middle of a run and started again."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.crashes.bench import KILLED, RUN, Bench
from tests.crashes.sweeps import halted, share
from tests.support import wait_for

SEARCH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
ALONE = "--iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --bridge=none"


def problem():
    if os.getuid() or not shutil.which("dockerd", path=SEARCH):
        return "starting a Docker engine takes dockerd and root"
    return None


class OwnEngine:
    def __init__(self, folder):
        self.folder, self.address = folder, f"unix://{folder}/sock"
        (folder / "daemon.json").write_text("{}")

    def start(self):
        places = {"config-file": "daemon.json", "data-root": "data", "exec-root": "exec"}
        options = [f"--{option}={self.folder / name}" for option, name in places.items()]
        options += [f"--pidfile={self.folder}/pid", f"--host={self.address}", *ALONE.split()]
        for name in ("pid", "exec/containerd/containerd.pid"):  # a zombie would pass for alive
            (self.folder / name).unlink(missing_ok=True)
        with (log := self.folder / "log").open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self.process = subprocess.Popen(["dockerd", *options], env={"PATH": SEARCH}, **streams)
        wait_for(lambda: "API listen on" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        """Any process may call it: the forked supervisor does, at its point."""
        os.kill(self.process.pid, -KILLED)

    def containers(self, seconds=10):
        import docker

        client, deadline = docker.APIClient(self.address), time.monotonic() + seconds
        while (found := client.containers(all=True)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return [f"a container is left: {each['Names']}, {each['State']}" for each in found]


@contextmanager
def own_engine():
    folder = Path(tempfile.mkdtemp(prefix="engine.", dir="/tmp"))  # a socket's path must be short
    engine = OwnEngine(folder)
    engine.start()
    try:
        yield engine
    finally:
        engine.process.terminate()
        engine.process.wait()
        mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
        for mount in sorted((m for m in mounts if m.startswith(f"{folder}/")), reverse=True):
            subprocess.run(["umount", "--lazy", mount], check=False)
        with suppress(OSError):
            shutil.rmtree(folder)


def dead_engines(folder, most=None, seed=0):
    """With containers at work, the engine is killed; or the supervisor is. The run reaches its
    last hearing's end in the cheaper sandbox, which changes no score."""
    bench = Bench(folder)
    heard = "1/candidate-2-hearing"
    last = sorted(i for batch, i, *_ in bench.expected["trials"] if batch == heard)[-4:]
    points = [f"before swap .supervisor/traces/{heard}/{index}.json #1" for index in last[1:]]
    bench.stop_at(f"before swap .supervisor/traces/{heard}/{last[0] - 2}.json #1", "late")
    with own_engine() as engine:
        env = {"DOCKER_HOST": engine.address}

        def in_docker():
            bench.restore("late")
            bench.toy.set("", sandbox="docker")

        for point in share(points, most, seed):
            in_docker()
            faults = halted(bench.command(*RUN, at=point, do=engine.kill, env=env))
            engine.process.wait()
            faults += halted(bench.command(*RUN, env=env))
            engine.start()
            yield f"the engine, {point}", faults + bench.finish(env=env) + engine.containers()
        for point in points if most is None else ():
            in_docker()
            ended = bench.command(*RUN, at=point, env=env)
            faults = [f"it was never killed: {ended.output}"] * (ended.code != KILLED)
            yield f"the supervisor, {point}", faults + bench.finish(env=env) + engine.containers()
