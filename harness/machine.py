"""What this machine offers the two runtimes."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from pqike.errors import PrerequisiteError
from pqike.harness.build import host, image
from pqike.harness.build.cache import cache_folder
from pqike.harness.build.packages import SYSTEM_PATH, missing_packages
from pqike.harness.build.sources import SOURCES
from pqike.harness.lane import docker, netns

_LATER = "the first bench or `pqike setup` does it"


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


def _compose() -> Finding:
    try:
        return Finding("Compose", True, " ".join(docker.compose_command()))
    except PrerequisiteError as error:
        return Finding("Compose", False, str(error))


def _docker() -> list[Finding]:
    version = docker.engine_version()
    if not version:
        return [Finding("Docker engine", False, "none answers; --runtime auto takes namespaces")]
    tag = image.image_tag()
    built = image.has_image(tag)
    return [
        Finding("Docker engine", True, version),
        _compose(),
        Finding("image built", built, tag if built else _LATER),
    ]


def _namespaces() -> list[Finding]:
    try:
        if missing := missing_packages(["iproute2", "util-linux"]):
            raise PrerequisiteError(f"install {' '.join(missing)}")
        unshare = netns.unshare_command()
    except PrerequisiteError as error:
        return [Finding("namespaces", False, str(error))]
    trial = [*unshare, "tc", "qdisc", "add", "dev", "lo", "root", "netem"]
    netem = not subprocess.run(trial, env={"PATH": SYSTEM_PATH}, capture_output=True).returncode
    missing, built = missing_packages(host.BUILD_PACKAGES), host.is_built()
    return [
        Finding("namespaces", True, " ".join(unshare)),
        Finding("build tools", not missing, f"install {' '.join(missing)}" if missing else "found"),
        Finding("daemon built", built, str(cache_folder("builds")) if built else _LATER),
        Finding("netem", netem, "in the kernel" if netem else "none; the forwarder stands in"),
    ]


def _resources() -> list[Finding]:
    cache, cores, load = cache_folder("sources"), os.cpu_count() or 1, os.getloadavg()[0]
    absent = [source.name for source in SOURCES.values() if not source.among(cache.iterdir())]
    tun = Path("/dev/net/tun").exists()
    return [
        Finding("sources fetched", not absent, _LATER if absent else str(cache)),
        Finding("TUN device", tun, "needed for child_sa=yes"),
        Finding("idle CPU", load < cores / 2, f"load {load:.1f} on {cores} cores"),
    ]


def examine_machine() -> tuple[list[Finding], bool]:
    """The findings, and whether some runtime can work."""
    with_docker, with_namespaces = _docker(), _namespaces()
    engine_and_compose = with_docker[:2]
    usable = all(finding.ok for finding in engine_and_compose) or with_namespaces[0].ok
    return [*with_docker, *with_namespaces, *_resources()], usable
