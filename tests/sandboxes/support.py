import asyncio
import io
import os
import shutil
import socket
import subprocess
import tarfile
import tempfile
import threading
import uuid
from contextlib import suppress

from supervisor.sandboxes.base import Job
from supervisor.sandboxes.docker.sandbox import Docker
from supervisor.sandboxes.docker.spec import Limits
from supervisor.sandboxes.toolchain import Toolchain

SYSTEM = Toolchain({"PATH": os.defpath}, [], [])


def docker(engine, image=None, toolchain=SYSTEM, labels=None, **limits):
    limits = Limits(**{"cpus": 2, "memory_mb": 1024, "processes": 512} | limits)
    return Docker(engine, image, toolchain, limits, labels or fresh_labels())


def fresh_labels():
    return {"supervisor-test": uuid.uuid4().hex}


def containers(engine, labels):
    wanted = [f"{name}={value}" for name, value in labels.items()]
    return engine.api.containers(all=True, filters={"label": wanted})


def shell(script, folder, timeout=120, **more):
    return Job(["sh", "-c", script], folder, timeout, **more)


def run(sandbox, script, folder, timeout=120, **more):
    return asyncio.run(sandbox.run(shell(script, folder, timeout, **more)))


async def under_way(sandbox, script, folder):
    """The job's task, once its script has begun."""
    task = asyncio.create_task(sandbox.run(shell(f"touch begun; {script}", folder, writable=True)))
    while not (folder / "begun").exists():
        assert not task.done(), task.result()
        await asyncio.sleep(0.01)
    return task


class Cable:
    """A socket that leads to the engine until it is cut, which looks like the engine's death."""

    def __init__(self, engine_address):
        self._engine = engine_address.removeprefix("unix://")
        self._folder = tempfile.TemporaryDirectory()  # short, as a socket's path must be
        self.address = f"unix://{self._folder.name}/sock"
        self.plug_in()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.cut()
        self._folder.cleanup()

    def plug_in(self):
        path = self.address.removeprefix("unix://")
        with suppress(FileNotFoundError):
            os.unlink(path)
        listener = socket.create_server(path, family=socket.AF_UNIX)
        self._sockets = [listener]
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def cut(self):
        for end in self._sockets:
            with suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
                self._sockets += [near, far]
                far.connect(self._engine)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_pump, args=ends, daemon=True).start()


def _pump(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def busybox_archive(need, folders=()):
    """A root file system with this machine's busybox in it."""
    program = shutil.which("busybox")
    need(None if program else "busybox is not installed (apt install busybox-static)")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        tar.add(program, "bin/busybox")
        for name in set(subprocess.check_output([program, "--list"], text=True).split()):
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            if name != "busybox":
                tar.addfile(link)
        for name in folders:
            folder = tarfile.TarInfo(name)
            folder.type, folder.mode = tarfile.DIRTYPE, 0o1777
            tar.addfile(folder)
    return archive.getvalue()
