"""Holds packets for as long as the emulated link says, and sends them on."""

import heapq
import itertools
import math
import socket
import time
from dataclasses import dataclass

from pqike.analysis.link.definition import MTU, UPLINK
from pqike.analysis.link.emulation import LinkEmulator, Packet
from pqike.harness.node.classify import is_ipv4
from pqike.harness.node.counters import queued_udp_bytes
from pqike.harness.node.tap import Tap

KERNEL_BYTES_OF_A_PACKET = 2304
INITIATOR_PORT = 0
_SUBNET_OCTET = 32  # the third of an IPv4 frame's destination
_ETHERNET_BYTES = 14
_MOST_PATIENCE_MS = 5
_LONGEST_DRAIN_S = 0.5


@dataclass(frozen=True)
class Port:
    tap: Tap
    sender: socket.socket
    addresses: bytes
    """The Ethernet destination and source of frames that the forwarder sends here."""
    peer_pid: int


class Forwarder:
    def __init__(
        self, ports: list[Port], link: LinkEmulator, nat: list[bytes], small_buffer: int
    ) -> None:
        """`nat` is the initiator's address outside and inside, if it is translated.

        `small_buffer` is the size of the peers' sockets if a message overflows them, or 0.
        """
        self._ports, self._link, self._nat, self._small_buffer = ports, link, nat, small_buffer
        self._held: list[tuple[int, int, int, bytes]] = []
        self._arrival_order = itertools.count()
        self._unchecked = 0
        self.cut: set[int] = set()
        """The ports that are out of reach."""
        self.patience_ns = round(min(_MOST_PATIENCE_MS, link.least_delay_ms / 2) * 1e6)
        """How long a frame can lie unread without being late."""

    @property
    def next_due_ns(self) -> float:
        return self._held[0][0] if self._held else math.inf

    def route(self, entry: int, frame: bytes) -> int | None:
        """The port by which a frame leaves. The second gateway has subnet 3."""
        exit_port = INITIATOR_PORT
        if entry == INITIATOR_PORT:
            exit_port = 2 if self._ports[2:] and frame[_SUBNET_OCTET] == 3 else 1
        return None if entry in self.cut or exit_port in self.cut else exit_port

    def accept(
        self, direction: int, exit_port: int, monotonic_ns: int, frame: bytes, packet: Packet
    ) -> int | None:
        """How long the first sound copy is held, in ns; None if there is none."""
        if self._nat:
            # Both addresses have the same one's complement sum, so no checksum changes.
            address = self._nat[direction]
            at = (26 if is_ipv4(frame) else 22) + len(address) * (direction != UPLINK)
            frame = frame[:at] + address + frame[at + len(address) :]
        sound = []
        for time_ms, corrupted in self._link.carry(direction, packet, monotonic_ns / 1e6):
            due_ns, copy = round(time_ms * 1e6), frame
            if corrupted:
                copy = frame[:-1] + bytes([frame[-1] ^ 1])
            else:
                sound.append(due_ns - monotonic_ns)
            heapq.heappush(self._held, (due_ns, next(self._arrival_order), exit_port, copy))
        return min(sound, default=None)

    def send_due(self) -> None:
        while self._held and self._held[0][0] <= time.monotonic_ns():
            _, _, exit_port, frame = heapq.heappop(self._held)
            port = self._ports[exit_port]
            if self._small_buffer:
                self._let_peer_drain(port, len(frame))
            try:  # noqa: SIM105 (contextlib.suppress is slow, and this runs for every packet)
                port.sender.send(port.addresses + frame[12:])
            except OSError:
                pass  # A full queue on the way out; the recorder counts the packet as lost.

    def _let_peer_drain(self, port: Port, frame_bytes: int) -> None:
        """A real link spreads a long message over time; veth would deliver it all at once."""
        # A jumbo frame takes as much of a buffer as the packets that it replaces.
        self._unchecked += math.ceil((frame_bytes - _ETHERNET_BYTES) / MTU)
        if self._unchecked * KERNEL_BYTES_OF_A_PACKET >= self._small_buffer / 4:
            self._unchecked, deadline = 0, time.monotonic() + _LONGEST_DRAIN_S
            while (
                queued_udp_bytes(port.peer_pid) > self._small_buffer / 2
                and time.monotonic() < deadline
            ):
                time.sleep(0.0001)
