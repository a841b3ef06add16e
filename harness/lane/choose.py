"""Picks the runtime and sets up what it needs."""

from collections.abc import Callable, Sequence
from functools import partial

from pqike.analysis.spec.cell import Cell
from pqike.errors import PrerequisiteError
from pqike.harness.build.host import host_build
from pqike.harness.build.image import node_image
from pqike.harness.build.packages import require_packages
from pqike.harness.lane import docker, netns
from pqike.harness.lane.runtime import Runtime


def _prepare_docker(cells: Sequence[Cell], scenario: bool) -> Callable[[], Runtime]:
    if not docker.engine_version():
        raise PrerequisiteError("no Docker engine answers; start one, or use --runtime netns")
    if not docker.compose_command():
        require_packages("the Docker runtime", "docker-compose")
    compose = docker.compose_command()
    assert compose
    additions = [s for s in ("ipv6", "child_sa") if any(getattr(c.settings, s) for c in cells)]
    additions += ["scenario"] * scenario
    return partial(docker.DockerRuntime, node_image(), compose, additions)


def _prepare_namespaces() -> Callable[[], Runtime]:
    require_packages("the namespace runtime", "iproute2", "util-linux")
    netns.unshare_command()
    return partial(netns.NamespaceRuntime, host_build())


def prepare_runtime(
    choice: str, cells: Sequence[Cell] = (), scenario: bool = False
) -> Callable[[], Runtime]:
    """Build what is not yet cached, and return the runtime's constructor."""
    if choice == "docker" or (choice == "auto" and docker.engine_version()):
        return _prepare_docker(cells, scenario)
    require_packages("the scenarios", *["iperf3"] * scenario)
    return _prepare_namespaces()
