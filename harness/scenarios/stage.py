"""The lane as a scenario uses it: a tunnel that stays up, commands to its ends, and waiting."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from pqike.analysis.results.observation import Start
from pqike.analysis.spec.cell import Cell
from pqike.harness.lane.channel import Channel
from pqike.harness.lane.configs import PeerConfig
from pqike.harness.lane.templates import Connection, Options
from pqike.harness.lane.topology import INITIATOR, RESPONDER, SECOND_GATEWAY, SIDES, Side
from pqike.harness.run.daemons import Daemons

if TYPE_CHECKING:
    from pqike.harness.run.station import Station

_POLL_S = 0.02
_FIRST_CONNECTION_S = 10

T = TypeVar("T")
Command = tuple[str, dict[str, object]]


class NoTunnel(Exception):
    """The scenario cannot go on; the observation says why."""


def start_command(connection: str) -> Command:
    return "initiate", {"ike": connection, "child": "tunnel", "timeout": -1}


def drop_command(connection: str) -> Command:
    """At once, without waiting for the other end."""
    return "terminate", {"ike": connection, "force": "yes", "timeout": -1}


def inner_address(side: Side) -> str:
    return side.protected_subnet(ipv6=False).replace(".0/24", ".1")


@dataclass(frozen=True)
class TunnelConfig(PeerConfig):
    """Routes into the tunnel, and no timer that would act before the scenario does."""

    def charon_options(self) -> Options:
        return {k: v for k, v in super().charon_options().items() if k != "install_routes"}

    def connection_options(self) -> Options:
        return super().connection_options() | {"rekey_time": 0}

    def child_options(self) -> Options:
        return {"rekey_time": 0}

    def connections(self) -> dict[str, Connection]:
        """No end is tied to the terminal's address, which may change."""
        gateway: Options = {"remote_addrs": RESPONDER.address(ipv6=False)}
        addresses = gateway if self.side is INITIATOR else {}
        return {"pqike": self.connection(addresses, self.child_options())}


class Stage:
    def __init__(self, station: "Station", cell: Cell, attempt: int) -> None:
        self.station, self.cell, self.attempt = station, cell, attempt
        self.n = station.plan.experiment.n
        self.seen = station.observation(cell, 0)
        self._cleanup = contextlib.AsyncExitStack()
        self._entered = self._recording = False

    async def enter(self) -> None:
        entering = self.station.lane_and_turn(self.cell)
        self.lane, self._turn = await self._cleanup.enter_async_context(entering)
        self.terminal, self.gateway = self.lane.peers
        self.daemons = Daemons(self.lane, self.seen)
        self.credentials = await self.station.credentials(self.lane, self.cell)
        await self.lane.address(ipv6=False, forwarder=True, profile=self.cell.profile)
        await self.daemons.forget_drops()
        await self.daemons.pin()
        self._entered = True

    def pass_turn(self) -> None:
        """The heavy part is over, so the next cell may get ready."""
        self._turn.close()
        self.station.listener.cell_started(self.cell)

    def report(self, trials: int) -> None:
        self.station.listener.finished(self.cell, trials)

    async def begin_trial(self, number: int) -> None:
        """Trials meet evenly spread points of a timeline, the same in every cell."""
        self.report(number)
        await self.lane.link.call("move_clock", trial=1 + number)

    async def ip(self, node: Channel, *commands: str) -> None:
        await node.call("configure", tool="ip", commands=list(commands))

    async def start_daemons(self, config: Callable[[Cell, Side], PeerConfig]) -> None:
        sides = (*SIDES, SECOND_GATEWAY)[: len(self.lane.ends)]
        await self.daemons.start([config(self.cell, side) for side in sides], self.credentials)
        self.daemons.ledger.releases = False

    async def open_tunnel(self, config: Callable[[Cell, Side], PeerConfig] = TunnelConfig) -> None:
        """The first connection is made without delay or loss, and is not recorded."""
        if not self._entered:
            await self.enter()
        for end in self.lane.ends:
            own, other = SIDES if end is self.terminal else SIDES[::-1]
            # Without the tunnel's own route, traffic must go nowhere, and not out in the clear.
            blocked = f"route replace blackhole {other.protected_subnet(ipv6=False)}"
            await self.ip(end, f"address replace {inner_address(own)}/32 dev lo", blocked)
        await self.start_daemons(config)
        self.seen.capture.write_bytes(b"")
        await self.lane.impair(self.cell.profile.obstacles_only(), "probe")
        self._recording = True
        await self.initiate("pqike")
        first = await self.until(
            self._newest_ending, _FIRST_CONNECTION_S * max(self.cell.settings.slowdowns)
        )
        if not (first and first.initiator and first.initiator.established and await self.is_up()):
            self.seen.probe_failed = True
            raise NoTunnel
        await self.daemons.ledger.restart()
        await self.record()

    async def record(self, **link_options: object) -> None:
        """All traffic shares the link, unless the options say otherwise."""
        seed = self.station.plan.seed_of(self.cell)
        await self.daemons.begin_recording(seed, **{"shared": True, **link_options})
        await self.daemons.start_load()
        self._recording = True

    async def stop_recording(self) -> None:
        """The link takes nothing more in, since a packet still on it would count as lost."""
        if self._recording:
            self._recording = False
            await self.cut(*range(len(self.lane.ends)))
            await self.lane.wait_until_empty(self.cell.profile)
            await self.daemons.end_recording()

    async def cut(self, *ends: int) -> int:
        """Put these ends out of reach, and no others. The terminal is 0. Returns the time."""
        when_ns: int = await self.lane.link.call("cut", ports=ends)
        return when_ns

    async def command(self, end: Channel, name: str, **message: object) -> int:
        """Returns when the daemon was given it."""
        when_ns: int = await end.call("vici", commands=[(name, message)])
        return when_ns

    async def initiate(self, connection: str, first: Sequence[Command] = ()) -> int:
        """`first` goes in the same call, so that the harness adds no time between the two."""
        self._known_starts = len(self.daemons.ledger.starts)
        when_ns: int = await self.terminal.call(
            "vici", commands=[*first, start_command(connection)]
        )
        return when_ns

    async def _newest_ending(self) -> Start | None:
        new = list(self.daemons.ledger.starts.values())[self._known_starts :]
        return next((start for start in new if start.initiator or start.oversized), None)

    async def handshake_ends(self) -> bool:
        """Wait for the connection last initiated; True if it was established."""
        start = await self.until(self._newest_ending, self.patience_s)
        return bool(start and start.initiator and start.initiator.established)

    @property
    def patience_s(self) -> float:
        """Past the time at which a daemon gives up a handshake."""
        exchanges = len(self.cell.suite.key_exchanges) + 2
        return exchanges * self.cell.settings.send_times_ms()[-1] / 1000 + 10

    async def sas(self, end: Channel) -> list[dict[str, Any]]:
        listing: list[dict[str, Any]] = await end.call("list_sas")
        return listing

    async def is_up(self) -> bool:
        children = (c for sa in await self.sas(self.terminal) for c in sa["child-sas"].values())
        return any(child["state"] == "INSTALLED" for child in children)

    async def is_idle(self) -> bool:
        """The tunnel is up, and no exchange is under way."""
        sas = await self.sas(self.terminal)
        return (
            not any(name.startswith("tasks-") for sa in sas for name in sa) and await self.is_up()
        )

    async def until(self, condition: Callable[[], Awaitable[T]], most_s: float) -> T:
        """The condition's first true value, or its last one."""
        deadline, pause_s = time.monotonic() + most_s, _POLL_S
        while True:
            await self.daemons.update()
            if self.daemons.ledger.dead_daemon:
                raise NoTunnel
            if (value := await condition()) or (left_s := deadline - time.monotonic()) <= 0:
                return value
            await asyncio.sleep(min(pause_s, left_s))
            pause_s = min(pause_s * 1.2, 10 * _POLL_S)

    async def wait(self, seconds: float) -> None:
        await self.until(lambda: asyncio.sleep(0), seconds)

    async def cpu_s(self) -> Sequence[float]:
        """Of the terminal and the gateway, on the slower CPU that an end stands for."""
        await self.daemons.update()
        both = zip(self.daemons.ledger.cpu_s, self.cell.settings.slowdowns, strict=False)
        return [seconds * slowdown for seconds, slowdown in both]

    async def leave(self, orderly: bool) -> None:
        """Collect the evidence, and hand the lane back as it was."""
        async with self._cleanup:
            if not self._entered or not orderly:
                return
            for end in self.lane.ends:
                await end.call("stop_traffic")
            await self.stop_recording()
            await self.daemons.stop()
            self.lane.forget_addresses()
