"""Three wired nodes that measure one cell after another."""

import asyncio
from dataclasses import asdict
from typing import Self

from pqike.analysis.spec.profile import Direction, Profile
from pqike.errors import PrerequisiteError
from pqike.harness.lane import topology
from pqike.harness.lane.channel import Channel, NodeError
from pqike.harness.lane.runtime import Runtime
from pqike.harness.lane.topology import INITIATOR, RESPONDER, SIDES


def netem_cannot(profile: Profile) -> str | None:
    """Why netem cannot stand for this profile, if it cannot."""
    if profile.uplink.drop_ip_fragments or profile.downlink.drop_ip_fragments:
        return "netem cannot drop IP fragments"
    return None


class Lane:
    def __init__(self, nodes: dict[str, Channel]) -> None:
        self.link = nodes["link"]
        self.initiator = nodes["initiator"]
        self.responder = nodes["responder"]
        self.peers = (self.initiator, self.responder)
        self._addressed_for: tuple[bool, bool] | None = None

    @classmethod
    async def start(cls, runtime: Runtime) -> Self:
        lane = cls(await runtime.start_nodes())
        wiring = [side.wiring(peer.facts["pid"]) for side, peer in lane._sides()]
        await lane.link.call("configure", tool="ip", commands=wiring)
        await asyncio.gather(
            lane._bring_up(lane.link, [side.role for side in SIDES]),
            *(lane._bring_up(peer, [topology.PEER_INTERFACE]) for peer in lane.peers),
        )
        await lane.link.call(
            "attach",
            ports=[(s.role, s.forwarder_addresses, peer.facts["pid"]) for s, peer in lane._sides()],
        )
        return lane

    def _sides(self) -> list[tuple[topology.Side, Channel]]:
        return list(zip(SIDES, self.peers, strict=True))

    @staticmethod
    async def _bring_up(node: Channel, interfaces: list[str]) -> None:
        await node.call("disable_offloads", interfaces=interfaces)
        commands = [
            command
            for name in interfaces
            for command in topology.bring_up(name, node.facts["ipv6"])
        ]
        await node.call("configure", tool="ip", commands=["link set lo up", *commands])

    async def has_netem(self) -> bool:
        trial = ["qdisc add dev lo root netem", "qdisc delete dev lo root"]
        try:
            await self.link.call("configure", tool="tc", commands=trial)
        except NodeError:
            return False
        return True

    async def address(self, ipv6: bool, forwarder: bool) -> None:
        if self._addressed_for == (ipv6, forwarder):
            return
        if ipv6 and not self.link.facts["ipv6"]:
            raise PrerequisiteError("ipv6=yes needs IPv6, which this kernel has switched off")
        for node in (self.link, *self.peers):
            await node.call("set_sysctls", values=topology.sysctls(ipv6, node is self.link))
        link_commands = [command for side in SIDES for command in side.link_commands(ipv6)]
        await asyncio.gather(
            self.link.call("configure", tool="ip", commands=link_commands),
            *(
                peer.call("configure", tool="ip", commands=side.peer_commands(ipv6, forwarder))
                for side, peer in self._sides()
            ),
        )
        self._addressed_for = ipv6, forwarder

    async def impair(
        self, uplink: Direction, downlink: Direction, seed: str, small_buffer: int = 0
    ) -> None:
        """Apply the impairments and start a fresh recording."""
        assert self._addressed_for
        _, forwarder = self._addressed_for
        if not forwarder:
            commands = [RESPONDER.netem_command(uplink), INITIATOR.netem_command(downlink)]
            await self.link.call("configure", tool="tc", commands=commands)
        directions = [asdict(uplink), asdict(downlink)]
        await self.link.call(
            "begin", directions=directions, seed=seed, forward=forwarder, small_buffer=small_buffer
        )
