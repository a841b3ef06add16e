"""Three wired nodes that measure one cell after another."""

import asyncio
import ipaddress
from collections.abc import Sequence
from typing import Self

from pqike.analysis.link.definition import CLEAN, MTU, Profile
from pqike.analysis.spec.netem import netem_cannot, netem_shares_state
from pqike.errors import PrerequisiteError
from pqike.harness.lane import topology
from pqike.harness.lane.channel import Channel, NodeError
from pqike.harness.lane.runtime import Runtime
from pqike.harness.lane.topology import INITIATOR, RESPONDER, SECOND_GATEWAY, SIDES

_POLL_S = 0.02
_BURSTS_TO_FORGET = 10


class Lane:
    def __init__(self, nodes: list[Channel]) -> None:
        self.link, *self.ends = nodes
        """The initiator and each gateway."""
        self.initiator, self.responder = self.peers = self.ends[0], self.ends[1]
        self._addressed_for: tuple[bool, bool, list[int]] | None = None
        self._has_netem_queues = False

    @classmethod
    async def start(cls, runtime: Runtime, gateways: int = 1) -> Self:
        lane = cls(await runtime.start_nodes(gateways))
        wiring = [side.wiring(peer.facts["pid"]) for side, peer in lane._sides()]
        await lane.link.call("configure", tool="ip", commands=wiring)
        await asyncio.gather(
            lane._bring_up(lane.link, [side.interface for side, _ in lane._sides()]),
            *(lane._bring_up(peer, [topology.PEER_INTERFACE]) for peer in lane.ends),
        )
        await lane.link.call(
            "attach",
            ports=[
                (s.interface, s.forwarder_addresses, peer.facts["pid"]) for s, peer in lane._sides()
            ],
        )
        return lane

    def _sides(self) -> list[tuple[topology.Side, Channel]]:
        return list(zip((*SIDES, SECOND_GATEWAY), self.ends, strict=False))

    @staticmethod
    async def _bring_up(node: Channel, interfaces: list[str]) -> None:
        await node.call("disable_offloads", interfaces=interfaces)
        commands = [
            command
            for name in interfaces
            for command in topology.bring_up(name, node.facts["ipv6"])
        ]
        await node.call("configure", tool="ip", commands=["link set lo up", *commands])

    async def cpu_seconds(self) -> dict[str, float]:
        link, *agents = [await node.call("own_cpu_s") for node in (self.link, *self.ends)]
        return {"link": link, "agents": sum(agents)}

    async def needs_forwarder(self, choice: str, profiles: Sequence[Profile]) -> bool:
        """auto also takes it where netem would have to run one handshake at a time."""
        unsuited = any(netem_cannot(p) or netem_shares_state(p) for p in profiles)
        if choice == "userspace" or (choice == "auto" and unsuited):
            return True
        trial = ["qdisc add dev lo root netem", "qdisc delete dev lo root"]
        try:
            await self.link.call("configure", tool="tc", commands=trial)
        except NodeError:
            if choice == "netem":
                raise PrerequisiteError(
                    "the kernel has no netem; load sch_netem, or use --link userspace"
                ) from None
            return True
        return False

    async def address(self, ipv6: bool, forwarder: bool, profile: Profile = CLEAN) -> None:
        mtus = [path.sender_mtu for path in profile.directions]
        if self._addressed_for == (ipv6, forwarder, mtus):
            return
        if ipv6 and not self.link.facts["ipv6"]:
            raise PrerequisiteError("ipv6=yes needs IPv6, which this kernel has switched off")
        for node in (self.link, *self.ends):
            await node.call("set_sysctls", values=topology.sysctls(ipv6, node is self.link))
        link_commands = [line for side, _ in self._sides() for line in side.link_commands(ipv6)]
        # The interfaces carry the larger direction's frames, and each peer's route has its own MTU.
        largest = max(MTU, *mtus)
        link_commands += [topology.set_mtu(side.interface, largest) for side, _ in self._sides()]
        await self.link.call("configure", tool="ip", commands=link_commands)
        for side, peer in self._sides():
            commands = [
                topology.set_mtu(topology.PEER_INTERFACE, largest),
                *side.peer_commands(ipv6, forwarder, mtus[side is not INITIATOR]),
            ]
            await peer.call("configure", tool="ip", commands=commands)
        if forwarder and self._has_netem_queues:
            plain = [f"qdisc delete dev {side.role} root" for side in SIDES]
            await self.link.call("configure", tool="tc", commands=plain)
            self._has_netem_queues = False
        self._addressed_for = ipv6, forwarder, mtus

    def forget_addresses(self) -> None:
        """After a scenario has changed them."""
        self._addressed_for = None

    async def impair(self, profile: Profile, seed: str, **options: object) -> None:
        """Apply the impairments and start a fresh recording."""
        assert self._addressed_for
        ipv6, forwarder, _ = self._addressed_for
        if not forwarder:
            commands = RESPONDER.netem_commands(profile.uplink) + INITIATOR.netem_commands(
                profile.downlink
            )
            await self.link.call("configure", tool="tc", commands=commands)
            self._has_netem_queues = True
        addresses = (INITIATOR.seen_as(ipv6, nat=True), INITIATOR.address(ipv6))
        await self.link.call(
            "begin",
            profile=profile.as_dict(),
            seed=seed,
            forward=forwarder,
            nat=[ipaddress.ip_address(address).packed for address in addresses if profile.nat],
            **options,
        )

    async def wait_until_empty(self, profile: Profile) -> None:
        transit_ms = max(
            path.longest_delay_ms + (path.rate_kbit and 2 * path.interface_mtu * 8 / path.rate_kbit)
            for path in profile.directions
        )
        while not await self.link.call("is_empty", longest_transit_s=transit_ms / 1000):
            await asyncio.sleep(_POLL_S)

    async def refresh_netem(self, profile: Profile) -> None:
        """Let the next handshake find netem's queue empty, and its burst state as by chance.

        The last packet of a handshake got through, so the next would seldom start in a burst.
        """
        if not (self._has_netem_queues and netem_shares_state(profile)):
            return
        await self.wait_until_empty(profile)
        burst = max(hop.burst_packets for path in profile.directions for hop in path.hops)
        if count := round(_BURSTS_TO_FORGET * burst):
            await self.link.call("stir", count=count)
            slowest_kbit = min(path.rate_kbit or float("inf") for path in profile.directions)
            await asyncio.sleep(count * 2 * 8 / slowest_kbit / 1000)
