"""Nodes as the services of `docker-compose.yml`, one Compose project for each lane."""

import asyncio
import contextlib
import itertools
import os
import secrets
import shutil
import subprocess
import threading
from collections.abc import Collection, Iterable
from functools import cache

from pqike import DATA
from pqike.errors import PrerequisiteError
from pqike.harness.lane.channel import Channel, NodeError
from pqike.harness.lane.runtime import AGENT, ROLES, Runtime

_PREFIX = "/opt/pqike"
_RUN_LABEL = "pqike.run"
_COMPOSE_FILE = (DATA / "docker-compose.yml").resolve()
_PATIENCE_S = 20

# Waits for the end of its stdin, which Docker's clients hold too, and then removes the
# run's containers. It outlives a killed harness. Where even a janitor was killed, the containers
# have ended themselves; those are removed too, but only once none of their run is still alive.
# Until then it prints the ID of each container that dies, which `docker exec` does not notice.
_JANITOR = r"""
label=$1
runs() { docker ps --all --filter "label=$label" --format "{{.Label \"$label\"}}" "$@" | sort -u; }
docker events --filter "label=$label=$2" --filter event=die --format '{{.Actor.ID}}' </dev/null &
exec >/dev/null
cat
kill $!
known=$(runs)
alive=$(runs --filter status=running --filter status=created --filter status=paused)
docker ps -aq --filter "label=$label=$2" | xargs -r docker rm --force
for run in $(echo "$known" | grep -vxF -e "$alive"); do
    docker ps -aq --filter "label=$label=$run" --filter status=exited | xargs -r docker rm
done
"""


def _output(*command: str) -> str | None:
    if not shutil.which(command[0]):
        return None
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE_S)
    except subprocess.TimeoutExpired:
        return None
    return None if done.returncode else done.stdout.strip()


@cache
def engine_version() -> str | None:
    """None where no engine answers."""
    return _output("docker", "version", "--format={{.Server.Version}}")


def has_compose() -> bool:
    return bool(shutil.which("docker-compose") or _output("docker", "compose", "version"))


def _crash_of(compose: list[str]) -> str | None:
    """Some versions start, and crash only when they talk to the engine, so the trial does."""
    trial = [*compose, f"--file={_COMPOSE_FILE}", "--project-name=pqike-trial", "ps", "--quiet"]
    env = {**os.environ, "PQIKE_IMAGE": "none", "PQIKE_RUN": "none"}
    try:
        done = subprocess.run(trial, env=env, capture_output=True, timeout=_PATIENCE_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if not done.returncode:
        return None
    last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return last_words[-300:] or f"exit status {done.returncode}"


@cache
def compose_command() -> list[str]:
    """The first spelling of Compose that works."""
    spellings = [["docker", "compose"]] if _output("docker", "compose", "version") else []
    if shutil.which("docker-compose"):
        spellings.append(["docker-compose"])
    problem = "Compose is not installed"
    for compose in spellings:
        if not (crash := _crash_of(compose)):
            return compose
        problem = f"{' '.join(compose)} fails ({crash})"
    raise PrerequisiteError(
        f"{problem}; install Compose 2 or later (docker-compose-v2 on Ubuntu, "
        "docker-compose-plugin from Docker)"
    )


class DockerRuntime(Runtime):
    name = "docker"
    contained = True

    def __init__(self, image: str, compose: list[str], additions: Iterable[str] = ()) -> None:
        super().__init__()
        self.run_id = secrets.token_hex(4)
        files = ["docker-compose.yml", *(f"images/compose/{name}.yml" for name in additions)]
        self._compose = [*compose, *(f"--file={(DATA / file).resolve()}" for file in files)]
        self._env = {**os.environ, "PQIKE_IMAGE": image, "PQIKE_RUN": self.run_id}
        self._lane_numbers = itertools.count()
        watched, self._alive = os.pipe()
        self._janitor = subprocess.Popen(
            ["sh", "-c", _JANITOR, "janitor", _RUN_LABEL, self.run_id],
            stdin=watched,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(watched)
        self._by_container: dict[str, Channel] = {}
        threading.Thread(target=self._abandon_the_dead, daemon=True).start()

    def _abandon_the_dead(self) -> None:
        assert self._janitor.stdout
        with self._janitor.stdout as deaths:
            for line in deaths:
                if channel := self._by_container.get(line.decode().strip()):
                    channel.abandon()

    async def _run(self, *command: str) -> str:
        # A thread lets the command finish even on Ctrl-C, so nothing is created after the sweep.
        done = await asyncio.to_thread(
            subprocess.run,
            command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            pass_fds=[self._alive],
            # A session of its own would get as much of the CPU as all containers (sched(7)).
            process_group=0,
        )
        if done.returncode:
            raise NodeError(f"{command[0]} failed: {done.stderr.decode().strip()[-600:]}")
        return done.stdout.decode()

    async def _start(self, role: str, container: str) -> Channel:
        agent = ["flock", "--no-fork", "/tmp/agent.lock", "python3", *AGENT, role, _PREFIX]
        # The janitor waits for this client too, which would hang if its container went first.
        command = ["docker", "exec", "--interactive", container, *agent]
        self._by_container[container] = await self._open(role, command, pass_fds=[self._alive])
        return self._by_container[container]

    async def start_nodes(self, gateways: int = 1) -> list[Channel]:
        project = f"pqike-{self.run_id}-{next(self._lane_numbers)}"
        up = ["up", "--detach", f"--scale=responder={gateways}"]
        await self._run(*self._compose, "--project-name", project, *up)
        listing = await self._run(
            "docker",
            "ps",
            "--no-trunc",
            f"--filter=label=com.docker.compose.project={project}",
            '--format={{.Label "com.docker.compose.service"}} {{.ID}}',
        )
        containers = sorted(map(str.split, listing.splitlines()), key=lambda c: ROLES.index(c[0]))
        return await asyncio.gather(*(self._start(*container) for container in containers))

    async def stop_nodes(self, nodes: Collection[Channel]) -> None:
        await super().stop_nodes(nodes)
        containers = (name for name, node in self._by_container.items() if node in nodes)
        # What is left, the janitor removes.
        with contextlib.suppress(NodeError):
            await self._run("docker", "rm", "--force", *containers)

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            os.close(self._alive)
            await asyncio.to_thread(self._janitor.wait)
