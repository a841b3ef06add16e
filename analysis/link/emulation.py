"""Decides each packet's fate. Every handshake has the link to itself.

Queues, bursts, the learnt MTU and the place on a timeline are kept for each handshake.
"""

import hashlib
import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from pqike.analysis.link.definition import DOWNLINK, UPLINK, Direction, Hop, Profile

Draw = Callable[[], float]

_DRAW_KEY = struct.Struct("<6q")
_MOST_DRAWS_FOR_A_HOP = 12
# Multiples of the golden ratio cover an interval evenly, however many are taken.
GOLDEN_STEP = (5**0.5 - 1) / 2


class Packet(NamedTuple):
    handshake: int
    """The start index."""
    message_id: int
    fragment: int
    ip_offset: int
    ip_fragment: bool
    ip_bytes: int
    datagram_bytes: int
    """The size that it would have as one IP packet."""
    ipv6: bool


# When a copy leaves the link, in ms, and whether it is corrupted. A named tuple is slower to make.
Delivery = tuple[float, bool]


@dataclass(slots=True)
class _HopState:
    in_burst: bool | None = None
    last_seen_ms: float = 0
    last_exit_ms: float = 0
    queued_until_ms: deque[float] = field(default_factory=deque)


@dataclass(slots=True)
class _Flow:
    began_ms: float
    phase: float
    hops: dict[tuple[int, int], _HopState] = field(default_factory=dict)
    attempts: dict[tuple[int, ...], int] = field(default_factory=dict)
    first_oversized: dict[int, int] = field(default_factory=dict)
    """For each direction, the message that taught the sender the path's MTU."""
    request_delay_ms: float = 0
    """What a timeline of round trips gave the last packet on the uplink."""

    def state(self, direction: int, position: int) -> _HopState:
        key = direction, position
        return self.hops.get(key) or self.hops.setdefault(key, _HopState())


def _is_lost(hop: Hop, state: _HopState, now_ms: float, loss_pct: float, draw: Draw) -> bool:
    if not (hop.burst_packets or hop.burst_ms):
        return draw() * 100 < loss_pct
    chance = hop.loss_pct / 100
    if state.in_burst is not None:
        chance += hop.burst_memory(now_ms - state.last_seen_ms) * (state.in_burst - chance)
    state.in_burst, state.last_seen_ms = draw() < chance, now_ms
    return state.in_burst


def _through_queue(
    hop: Hop, state: _HopState, now_ms: float, delay_ms: float, size: int
) -> float | None:
    """As in netem, a packet leaves one transmission time after the delay or the packet ahead."""
    if hop.queue_packets:
        while state.queued_until_ms and state.queued_until_ms[0] <= now_ms:
            state.queued_until_ms.popleft()
        if len(state.queued_until_ms) >= hop.queue_packets:
            return None
    state.last_exit_ms = max(now_ms + delay_ms, state.last_exit_ms) + size * 8 / hop.rate_kbit
    if hop.queue_packets:
        state.queued_until_ms.append(state.last_exit_ms - delay_ms)
    return state.last_exit_ms


def _step(hop: Hop, flow: _Flow, direction: int, now_ms: float) -> tuple[float, float]:
    """The delay and the loss that a packet meets."""
    if not (steps := hop.timeline):
        return hop.delay_ms, hop.loss_pct
    if hop.round_trips and direction == DOWNLINK:
        # Otherwise one lost probe would stop both the exchange that it stands for and one before.
        now_ms -= flow.request_delay_ms
    step = steps.at(flow.phase * steps.period_s + (now_ms - flow.began_ms) / 1000)
    if hop.round_trips and direction == UPLINK:
        flow.request_delay_ms = step[0]
    return step


def _travel(
    path: Direction, flow: _Flow, direction: int, sent_ms: float, size: int, draw: Draw
) -> list[Delivery]:
    """Each hop follows netem_enqueue() in the kernel's sch_netem.c."""
    leaving, duplicated = [(sent_ms, False)], False
    for position, hop in enumerate(path.hops):
        entering, leaving = leaving, []
        state = flow.state(direction, position)
        for now_ms, corrupted in entering:
            delay_ms, loss_pct = _step(hop, flow, direction, now_ms)
            copies = 0 if _is_lost(hop, state, now_ms, loss_pct, draw) else 1
            # A packet is duplicated once at most, however many hops there are.
            if hop.duplicate_pct and not duplicated:
                duplicated = draw() * 100 < hop.duplicate_pct_at(loss_pct)
                if duplicated:
                    # The copy makes up for a loss. As a second one, it can itself be lost.
                    copies = 2 if copies and not _is_lost(hop, state, now_ms, loss_pct, draw) else 1
            for _ in range(copies):
                own_delay_ms = delay_ms + (hop.jitter_ms and hop.jitter_ms * (2 * draw() - 1))
                exit_ms: float | None = now_ms + own_delay_ms
                if hop.reorder_pct and draw() * 100 < hop.reorder_pct:
                    exit_ms = now_ms
                elif hop.rate_kbit:
                    exit_ms = _through_queue(hop, state, now_ms, own_delay_ms, size)
                if exit_ms is not None:
                    harmed = hop.corrupt_pct and draw() * 100 < hop.corrupt_pct
                    leaving.append((exit_ms, corrupted or bool(harmed)))
    return leaving


class LinkEmulator:
    """Draws depend on what a packet is and never on when it comes.

    So one seed drops the same packets of each handshake, at any pace and on any machine.
    """

    def __init__(
        self, profile: Profile, seed: str, shared: bool = False, data_loss_only: bool = False
    ) -> None:
        """A `shared` link has one queue, burst and timeline for all its traffic.

        With `data_loss_only`, only TCP segments with data on the downlink can be lost.
        """
        self._directions, self._shared = profile.directions, shared
        self._lossless = data_loss_only and LinkEmulator(profile.without_loss(), seed)
        self._plain = [path.is_plain for path in profile.directions]
        self.least_delay_ms = min(path.least_delay_ms for path in profile.directions)
        self._key = hashlib.sha256(seed.encode()).digest()
        self._first_phase = int.from_bytes(self._key[:4]) / 2**32
        self._words = struct.Struct(f"<{_MOST_DRAWS_FOR_A_HOP * len(profile.uplink.hops)}I")
        self._flows: dict[int, _Flow] = {}

    def _dice(self, identity: tuple[int, ...], attempt: int) -> Draw:
        stream = hashlib.shake_128(self._key + _DRAW_KEY.pack(*identity, attempt))
        return map((2.0**-32).__mul__, self._words.unpack(stream.digest(self._words.size))).__next__

    def move_clock(self, trial: int, now_ms: float) -> None:
        """So that trials, one after another on flow 0, meet all parts of a timeline."""
        flow = self._flows.setdefault(0, _Flow(now_ms, 0))
        flow.began_ms, flow.phase = now_ms, trial * GOLDEN_STEP % 1

    def step(self, direction: int, now_ms: float) -> tuple[float, float]:
        """The first hop's delay and loss, for the trial that `move_clock` began."""
        return _step(self._directions[direction].hops[0], self._flows[0], direction, now_ms)

    def forget(self, handshake: int) -> None:
        self._flows.pop(handshake, None)

    def carry(self, direction: int, packet: Packet, now_ms: float) -> list[Delivery]:
        """When each copy of the packet leaves the link; no copy, if it is lost."""
        if self._lossless and not (direction == DOWNLINK and packet.fragment):
            return self._lossless.carry(direction, packet, now_ms)
        path, owner = self._directions[direction], 0 if self._shared else packet.handshake
        if not (flow := self._flows.get(owner)):
            flow = self._flows[owner] = _Flow(now_ms, (self._first_phase + owner * GOLDEN_STEP) % 1)
        identity = (packet.handshake, direction, *packet[1:4])
        attempt = flow.attempts[identity] = flow.attempts.get(identity, 0) + 1
        if self._plain[direction]:
            (hop,) = path.hops
            lost = hop.loss_pct and self._dice(identity, attempt)() * 100 < hop.loss_pct
            return [] if lost else [(now_ms + hop.delay_ms, False)]
        if packet.ip_fragment and path.drop_ip_fragments:
            return []
        if packet.datagram_bytes > path.mtu and self._too_big(
            path, flow, direction, packet, attempt
        ):
            return []
        draw = self._dice(identity, attempt)
        return _travel(path, flow, direction, now_ms, packet.ip_bytes, draw)

    @staticmethod
    def _too_big(
        path: Direction, flow: _Flow, direction: int, packet: Packet, attempt: int
    ) -> bool:
        if path.black_hole:
            return packet.ip_bytes > path.mtu
        # An IPv4 datagram that the sender must fragment anyway has no DF bit, so routers split it.
        if not path.is_narrow or (packet.datagram_bytes > path.interface_mtu and not packet.ipv6):
            return False
        # The peers' routes already have the MTU. A peer that did not know it yet would have
        # lost the first copy of its first large message, and learnt it from the ICMP error.
        first = flow.first_oversized.setdefault(direction, packet.message_id)
        return attempt == 1 and packet.message_id == first
