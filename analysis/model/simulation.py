"""Set-up times on links that have no exact model: strongSwan's rules, on the forwarder's link.

The rules are those listed in `timing`.
"""

import heapq
import itertools
import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pqike.analysis.link.definition import DOWNLINK, UPLINK, Profile
from pqike.analysis.link.emulation import Draw, LinkEmulator, Packet
from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.shape import Shape
from pqike.analysis.spec.settings import Settings

PACKET_BUDGET = 200_000
LEAST_HANDSHAKES, MOST_HANDSHAKES = 200, 20_000

_TIMER = 2
# A copy that arrives while the responder is still working on the message gets no answer of its own.
_BUSY_MS = 0.3


class _QuickLink(LinkEmulator):
    """Nothing here depends on the pace, so one stream of random numbers will do."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile, "simulation")
        self.draw = random.Random(0).random

    def _dice(self, identity: tuple[int, ...], attempt: int) -> Draw:
        return self.draw


class _Flight(NamedTuple):
    """One message."""

    fragments: list[list[Packet]]
    """For each IKE fragment, its IP packets."""
    packets: int
    bytes: int


def _flight(shape: Shape, message_id: int, direction: int, mtu: int) -> _Flight:
    wholes, pieces = (shape.request, shape.response)[direction], shape.packets(direction, mtu)
    fragments = [
        [
            Packet(
                0, message_id, fragment, offset, len(sizes) > 1, size, wholes[fragment], shape.ipv6
            )
            for offset, size in enumerate(sizes)
        ]
        for fragment, sizes in enumerate(pieces)
    ]
    return _Flight(fragments, sum(map(len, pieces)), sum(map(sum, pieces)))


class _Simulator:
    def __init__(self, shapes: Sequence[Shape], profile: Profile, settings: Settings) -> None:
        self._link = _QuickLink(profile)
        self._shapes = shapes
        self._together = [
            path.only_delays_and_loses and path.has("loss_pct", "timeline")
            for path in profile.directions
        ]
        self._send_times = settings.send_times_ms()
        self._half_open_ms = settings.half_open_timeout * 1000
        self._flights = [
            [
                _flight(shape, message_id, way, path.sender_mtu)
                for way, path in enumerate(profile.directions)
            ]
            for message_id, shape in enumerate(shapes)
        ]
        self._order = itertools.count()
        self._events: list[tuple[float, int, int, int, list[int]]] = []
        self.packets = self.bytes = 0

    def _schedule(self, time_ms: float, kind: int, message_id: int, numbers: list[int]) -> None:
        """`numbers` are the fragments that arrive, or for a timer the attempt."""
        heapq.heappush(self._events, (time_ms, next(self._order), kind, message_id, numbers))

    def _send(self, direction: int, message_id: int, now_ms: float) -> None:
        flight = self._flights[message_id][direction]
        self.packets += flight.packets
        self.bytes += flight.bytes
        if self._together[direction] and flight.packets == len(flight.fragments):
            # One look at the link and one event for a whole message are three times quicker.
            delay_ms, loss_pct = self._link.step(direction, now_ms)
            draw = self._link.draw
            if arriving := [n for n in range(flight.packets) if draw() * 100 >= loss_pct]:
                self._schedule(now_ms + delay_ms, direction, message_id, arriving)
            return
        for fragment, packets in enumerate(flight.fragments):
            arrivals = []
            for packet in packets:
                copies = self._link.carry(direction, packet, now_ms)
                arrivals.append([time_ms for time_ms, corrupted in copies if not corrupted])
            if len(packets) > 1:
                arrivals[0] = [max(map(min, arrivals))] if all(arrivals) else []
            for time_ms in arrivals[0]:
                self._schedule(time_ms, direction, message_id, [fragment])

    def run(self, handshake: int) -> tuple[float | None, bool]:
        """The set-up time, or None for a failure; and whether a request was repeated."""
        self._link.forget(0)
        self._link.move_clock(handshake, 0)
        self._events, last = [], len(self._shapes) - 1
        asking, asked_ms, repeated, response = 0, 0.0, False, set[int]()
        awaited, answered_ms, expires_ms, request = 0, 0.0, float("inf"), set[int]()
        self._schedule(0, _TIMER, 0, [0])
        while True:
            now_ms, _, kind, message_id, numbers = heapq.heappop(self._events)
            if kind == UPLINK:
                if now_ms >= expires_ms:
                    awaited, expires_ms, request = 0, float("inf"), set()
                fragments = len(self._shapes[message_id].request)
                # A new SA, after the timer has dropped the first, is not the initiator's any more.
                if message_id == awaited and (message_id or not asking):
                    request.update(numbers)
                    if len(request) == fragments:
                        if message_id in (0, last):
                            expires_ms = float("inf") if message_id else now_ms + self._half_open_ms
                        awaited, answered_ms, request = awaited + 1, now_ms, set()
                        self._send(DOWNLINK, message_id, now_ms)
                elif (
                    message_id == awaited - 1
                    and numbers[0] == 0
                    and (fragments > 1 or now_ms > answered_ms + _BUSY_MS)
                ):
                    self._send(DOWNLINK, message_id, now_ms)
            elif message_id != asking:
                continue
            elif kind == DOWNLINK:
                response.update(numbers)
                if len(response) == len(self._shapes[asking].response):
                    if asking == last:
                        return now_ms, repeated
                    asking, asked_ms, response = asking + 1, now_ms, set()
                    self._schedule(now_ms, _TIMER, asking, [0])
            elif (attempt := numbers[0]) == len(self._send_times) - 1:
                return None, repeated
            else:
                repeated |= attempt > 0
                self._send(UPLINK, asking, now_ms)
                due_ms = asked_ms + self._send_times[attempt + 1]
                self._schedule(due_ms, _TIMER, asking, [attempt + 1])


def simulate(
    shapes: Sequence[Shape],
    profile: Profile,
    settings: Settings,
    packet_budget: int = PACKET_BUDGET,
) -> Distribution:
    """Seeded, so the same question always gets the same answer."""
    simulator, times, repeats = _Simulator(shapes, profile, settings), Counter[float | None](), 0
    by_chance = any(
        path.has("loss_pct", "jitter_ms", "reorder_pct", "duplicate_pct", "corrupt_pct", "timeline")
        for path in profile.directions
    )
    count = 0
    while count < LEAST_HANDSHAKES or (
        count < MOST_HANDSHAKES and simulator.packets < packet_budget
    ):
        time_ms, repeated = simulator.run(count)
        times[time_ms] += 1
        repeats, count = repeats + repeated, count + 1
        if not by_chance:
            break
    established = sorted(time for time in times if time is not None)
    return Distribution(
        times_ms=np.array(established, np.float64),
        shares=np.array([times[time] for time in established], np.float64) / count,
        failure=times[None] / count,
        retransmit=repeats / count,
        samples=count if by_chance else 0,
        mean_bytes=simulator.bytes / count,
    )
