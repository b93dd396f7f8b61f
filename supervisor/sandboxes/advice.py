"""How to get a working sandbox on this operating system."""

import platform
import shutil
import sys
from contextlib import suppress
from pathlib import Path

SYSCTL = Path("/proc/sys")
INSTALL = {
    "debian": "apt install",
    "fedora": "dnf install",
    "rhel": "dnf install",
    "arch": "pacman -S",
    "alpine": "apk add",
    "suse": "zypper install",
}
MAC = (
    "macOS has no bubblewrap. Start Docker Desktop or Colima, and under [docker] in "
    'supervisor.toml set image = "python:3.12-slim"'
)
APPARMOR = (
    "AppArmor forbids it user namespaces, as on Ubuntu 24.04. To allow them for bubblewrap alone: "
    "echo 'abi <abi/4.0>, profile bwrap {} flags=(unconfined) {{ userns, }}' | "
    "sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
)


def not_installed() -> str:
    """Why bubblewrap is missing, and what to do."""
    if sys.platform == "darwin":
        return MAC
    release: dict[str, str] = {}
    with suppress(OSError):
        release = platform.freedesktop_os_release()
    families = f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()
    command = next((INSTALL[name] for name in families if name in INSTALL), "install the package")
    return f"bubblewrap is not installed ({command} bubblewrap)"


def cannot_start() -> str:
    """What most likely keeps an installed bubblewrap from starting, and what to do."""
    if _setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        return APPARMOR.format(Path(shutil.which("bwrap") or "/usr/bin/bwrap").resolve())
    for name, value in (
        ("kernel/unprivileged_userns_clone", 1),
        ("user/max_user_namespaces", 15000),
    ):
        if _setting(name) == "0":
            return f"allow it user namespaces: sudo sysctl -w {name.replace('/', '.')}={value}"
    return "allow it user namespaces; in a container, that takes a looser seccomp profile"


def _setting(name: str) -> str:
    with suppress(OSError):
        return (SYSCTL / name).read_text().strip()
    return ""
