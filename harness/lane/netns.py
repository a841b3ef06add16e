"""Nodes as processes in anonymous network namespaces, which vanish with them."""

import asyncio
import os
import subprocess
import sys
import sysconfig
from functools import cache
from pathlib import Path

from pqike import DATA
from pqike.errors import PrerequisiteError
from pqike.harness.build.packages import SYSTEM_PATH
from pqike.harness.lane.channel import Channel
from pqike.harness.lane.runtime import AGENT, ROLES, Runtime

_PRIVILEGED = ("unshare", "--net")
_ROOTLESS = ("unshare", "--user", "--map-root-user", "--net")


@cache
def unshare_command() -> tuple[str, ...]:
    for command in (_PRIVILEGED, _ROOTLESS):
        # Some distributions grant the namespace but withhold the right to configure it.
        trial = subprocess.run(
            [*command, "ip", "link", "set", "lo", "up"],
            env={"PATH": SYSTEM_PATH},
            capture_output=True,
            text=True,
        )
        if not trial.returncode:
            return command
    raise PrerequisiteError(
        f"cannot make a network namespace ({trial.stderr.strip()}); "
        "run as root, allow unprivileged user namespaces, or use Docker"
    )


class NamespaceRuntime(Runtime):
    name = "netns"

    def __init__(self, prefix: Path) -> None:
        super().__init__()
        self.prefixes = dict.fromkeys(ROLES, prefix)

    async def _start(self, role: str, enter: list[str]) -> Channel:
        prefix = self.prefixes[role]
        search_path = (
            f"{prefix / 'lib' / 'python'}:{DATA.parent.parent}:{sysconfig.get_path('platlib')}"
        )
        env = {**os.environ, "PATH": SYSTEM_PATH, "PYTHONPATH": search_path}
        return await self._open(role, [*enter, sys.executable, *AGENT, role, str(prefix)], env=env)

    async def start_nodes(self, gateways: int = 1) -> list[Channel]:
        link = await self._start("link", [*unshare_command()])
        enter = [*_PRIVILEGED]
        if unshare_command() == _ROOTLESS:
            # The link may only wire up namespaces that belong to its own user namespace.
            target = f"--target={link.facts['pid']}"
            enter = ["nsenter", target, "--user", "--preserve-credentials", *enter]
        roles = ["initiator", *["responder"] * gateways]
        return [link, *await asyncio.gather(*(self._start(role, enter) for role in roles))]
