"""Picks the runtime and sets up what it needs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pqike.analysis.spec.cell import Cell
from pqike.errors import PrerequisiteError
from pqike.harness.build.cache import announce
from pqike.harness.build.host import host_build
from pqike.harness.build.image import node_image
from pqike.harness.build.packages import require_packages
from pqike.harness.lane import docker, netns
from pqike.harness.lane.runtime import Runtime

if TYPE_CHECKING:
    from pqike.harness.scenarios.scenario import Scenario


def _working_compose() -> list[str]:
    if not docker.has_compose():
        require_packages("the Docker runtime", "docker-compose")
    return docker.compose_command()


def _docker_works() -> bool:
    if not docker.engine_version():
        return False
    try:
        _working_compose()
    except PrerequisiteError as error:
        announce(f"using namespaces in place of Docker, because {error}")
        return False
    return True


def _prepare_docker(cells: Sequence[Cell], scenario: "Scenario | None") -> Callable[[], Runtime]:
    if not docker.engine_version():
        raise PrerequisiteError("no Docker engine answers; start one, or use --runtime netns")
    try:
        compose = _working_compose()
    except PrerequisiteError as error:
        raise PrerequisiteError(f"{error}; or use --runtime netns") from None
    additions = [s for s in ("ipv6", "child_sa") if any(getattr(c.settings, s) for c in cells)]
    if scenario:
        additions.append("scenario")
    return partial(docker.DockerRuntime, node_image(), compose, additions)


def _prepare_namespaces(scenario: "Scenario | None") -> Callable[[], Runtime]:
    if scenario:
        require_packages(f"the scenario {scenario.name}", *scenario.programs)
    require_packages("the namespace runtime", "iproute2", "util-linux")
    netns.unshare_command()
    return partial(netns.NamespaceRuntime, host_build())


def prepare_runtime(
    choice: str, cells: Sequence[Cell] = (), scenario: "Scenario | None" = None
) -> Callable[[], Runtime]:
    """Build what is not yet cached, and return the runtime's constructor."""
    if choice == "docker" or (choice == "auto" and _docker_works()):
        return _prepare_docker(cells, scenario)
    return _prepare_namespaces(scenario)
