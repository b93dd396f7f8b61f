"""A row's own Docker image: its tools run the trial, and its checkout is taken out and cleaned."""

import shutil
import tarfile
import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from docker.errors import NotFound

from supervisor.config.workspace import Workspace
from supervisor.errors import BadInput
from supervisor.files import remove
from supervisor.sandboxes.docker.engine import Engine, docker_errors
from supervisor.sandboxes.docker.images import Image, named_image
from supervisor.sandboxes.docker.sandbox import IMAGE_PATH, Docker
from supervisor.sandboxes.docker.spec import Limits
from supervisor.sandboxes.settings import owner_labels
from supervisor.sandboxes.toolchain import Toolchain
from supervisor.tasks.kinds.swe.checkout import check_out
from supervisor.tasks.kinds.swe.git import commit_of, git, names
from supervisor.tasks.kinds.terminal.environment import image_of, in_background
from supervisor.tasks.readers.swe_instance import Instance
from supervisor.tasks.sandbox import hidden_paths

CONDA = "/opt/miniconda3/envs/testbed/bin"  # SWE-bench's images activate it in root's .bashrc


class Images:
    """Pulls tasks' Docker images, and makes sandboxes and checkouts from them."""

    def __init__(self, workspace: Workspace, say: Callable[[str], None]) -> None:
        self._engine, self._labels, self._say = Engine(), owner_labels(workspace), say
        docker = workspace.config.docker
        self._limits = Limits(docker.cpus, docker.memory_mb, docker.processes)
        self._toolchain = Toolchain({}, [], hidden_paths(workspace))
        self._images: dict[str, Future[Image]] = {}

    async def image(self, instance: Instance) -> Image:
        if not (name := instance.image):
            raise BadInput(
                f"Task {instance.id} names no image. Give a clone of {instance.repo} as "
                "tasks.repo.path in supervisor.toml."
            )
        if name not in self._images:
            self._images[name] = in_background(lambda: named_image(self._engine, name, self._say))
        return await image_of(self._images, name)

    def sandbox(self, image: Image) -> Docker:
        return Docker(self._engine, image, self._toolchain, self._limits, self._labels)

    def variables(self, image: Image, instance: Instance) -> dict[str, str]:
        path = image.variables.get("PATH", IMAGE_PATH)
        return {} if instance.pro else {"PATH": f"{CONDA}:{path}"}

    def unpack(self, image: Image, instance: Instance, base: Path, source: Path) -> None:
        """Its files go to `base`, with what was built there, and its history to `source`."""
        self._export(image, instance, base)
        if not (base / ".git").is_dir() or (base / ".git").is_symlink():
            raise BadInput(f"{instance.image} has no git repository in {instance.workdir}.")
        shutil.move(base / ".git", source)
        remove(source / "config")  # it could name programs for git to run
        (source / "config").write_text("[core]\nbare = true\n")
        _remove_histories(base)
        if not (as_it_is := _is_at_base(source, instance)):
            for name in names(git(source, "ls-tree", "-r", "--name-only", "-z", "HEAD")):
                inside = (base / name).parent.resolve().is_relative_to(base.resolve())
                if inside and ((base / name).is_symlink() or (base / name).is_file()):
                    (base / name).unlink()
            for compiled in list(base.rglob("__pycache__")):  # of the later code
                remove(compiled)
        check_out(source, instance, base, keep_files=as_it_is)

    def _export(self, image: Image, instance: Instance, base: Path) -> None:
        if not hasattr(tarfile, "tar_filter"):
            raise BadInput("Unpacking an image safely takes Python 3.11.4 or later. Upgrade it.")
        api = self._engine.api
        with tempfile.TemporaryFile(dir=base.parent) as archive:
            with docker_errors(f"could not read {instance.image}"):
                made = api.create_container(image.id, ["true"], labels=self._labels)
                try:
                    archive.writelines(api.get_archive(made, f"{instance.workdir}/.")[0])
                except NotFound:
                    raise BadInput(f"{instance.image} has no {instance.workdir}.") from None
                finally:
                    self._engine.remove(made["Id"])
            archive.seek(0)
            try:
                with tarfile.open(fileobj=archive) as tar:
                    tar.extractall(base, filter=_safe_entry)
            except tarfile.TarError as error:
                raise BadInput(f"{instance.image} cannot be unpacked: {error}.") from None


def _safe_entry(entry: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    """A tar filter: links may lead anywhere in the image, but nothing is written through one."""
    if entry.isdev():
        return None
    entry = (tarfile.data_filter if entry.islnk() else tarfile.tar_filter)(entry, folder)
    entry.uid = entry.gid = entry.uname = entry.gname = None  # type: ignore[assignment]
    return entry


def _remove_histories(base: Path) -> None:
    """Remove the .git of each submodule."""
    for nested in list(base.rglob(".git")):
        remove(nested)


def _is_at_base(source: Path, instance: Instance) -> bool:
    """SWE-bench tests its image as it is, with its set-up in one commit on top. Pro resets it."""
    base = commit_of(source, instance.base_commit)
    if instance.pro or not base:
        return False
    head, _, rest = git(source, "log", "-1", "--format=%H %P %s").strip().partition(" ")
    return head == base or rest == f"{base} SWE-bench"
