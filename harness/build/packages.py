"""System packages that a step needs, named as on Debian and Ubuntu."""

import os
import shutil
import subprocess
from collections.abc import Iterable

from pqike.errors import PrerequisiteError
from pqike.harness.build.cache import announce, locked, run_logged

# A package is present if its program is on the path or its file exists.
_EVIDENCE = {
    "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
    "iproute2": "ip",
    "qemu-system-x86": "qemu-system-x86_64",
    "util-linux": "nsenter",
}
_HEADERS = {"libc6-dev": "stdio.h", "libssl-dev": "openssl/evp.h"}

SYSTEM_PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
"""`ip` and `tc` live in sbin, which an ordinary user's path may lack."""


def _present(package: str) -> bool:
    if package in _HEADERS:
        probe = ["cc", "-E", "-include", _HEADERS[package], "-xc", os.devnull]
        return (
            bool(shutil.which("cc")) and not subprocess.run(probe, capture_output=True).returncode
        )
    return bool(shutil.which(_EVIDENCE.get(package, package), os.F_OK, SYSTEM_PATH))


def missing_packages(packages: Iterable[str]) -> list[str]:
    return [package for package in packages if not _present(package)]


def require_packages(purpose: str, *packages: str) -> None:
    """Install what is missing if PQIKE_INSTALL allows it, as `make` does; otherwise name it."""
    # Under the lock, a package that another run is installing does not count as there too soon.
    with locked("apt"):
        if missing := missing_packages(packages):
            _install(purpose, missing)


def _install(purpose: str, missing: list[str]) -> None:
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if os.environ.get("PQIKE_INSTALL") != "1" or not all(map(shutil.which, [*sudo, "apt-get"])):
        raise PrerequisiteError(
            f"packages are missing for {purpose}; on Debian or Ubuntu run: "
            f"sudo apt-get install {' '.join(missing)}"
        )
    announce(f"installing {' '.join(missing)} for {purpose}")
    # A failed update is no reason to stop: one unreachable extra repository causes it.
    script = 'apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -y "$@"'
    run_logged("apt", [*sudo, "sh", "-c", script, "sh", "--no-install-recommends", *missing])
