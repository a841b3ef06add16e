"""Steady traffic through the tunnel, and what became of each packet."""

import bisect
import math
import mmap
import random
import re
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from pqike.analysis.link.definition import Profile
from pqike.analysis.results.verdict import Fault
from pqike.errors import InputError
from pqike.harness.lane.channel import Channel
from pqike.harness.lane.topology import INITIATOR, RESPONDER
from pqike.harness.scenarios.stage import Stage, inner_address

TELEMETRY_HZ = 320
_CYCLE = 25 * 256
"""Frames before they repeat: 20 s, and a whole number of MAVLink's sequence numbers."""
_ENDLESS = 10**7
_LATE_MS = 30
_SYSTEM = 1
_PACKET_BYTES = 150
_MAVLINK_HEADER = re.compile(rb"\xfd(.)\0\0.\x01\x01", re.DOTALL)


@cache
def numbered_frames() -> list[bytes]:
    return [number.to_bytes(32) for number in range(_CYCLE)]


@cache
def mavlink_frames() -> list[bytes]:
    """MAVLink 2 telemetry of an aircraft, no two frames alike."""
    from pymavlink.dialects.v20 import common

    link, noise, frames = common.MAVLink(None, _SYSTEM, 1), random.Random(0), []
    for number in range(_CYCLE):
        boot_ms, values = (
            1000 + number * 1000 // TELEMETRY_HZ,
            [noise.gauss(0, 1) for _ in range(13)],
        )
        whole = [round(100 * value) for value in values]
        message = (
            link.attitude_encode(boot_ms, *values[:6]),
            link.highres_imu_encode(1000 * boot_ms, *values, 0x1FFF),
            link.local_position_ned_encode(boot_ms, *values[:6]),
            link.global_position_int_encode(boot_ms, *whole[:7], 9000),
        )[number % 4]
        link.seq = number % 256
        frames.append(bytes(message.pack(link)))
    return frames


def plaintext_frames(capture: bytes | mmap.mmap) -> int:
    """How many of the telemetry's frames can be read in a capture."""
    frames = set(mavlink_frames())
    found = _MAVLINK_HEADER.finditer(capture)
    return sum(capture[m.start() : m.start() + 12 + m[1][0]] in frames for m in found)


class Stream:
    """A packet counts as delivered only if it arrives unchanged."""

    def __init__(self, stage: Stage, name: str, frames: Sequence[bytes], hertz: float) -> None:
        self._stage, self._name, self.hertz = stage, name, hertz
        self._frames = [frame.hex() for frame in frames]
        self._places = {frame: place for place, frame in enumerate(self._frames)}
        self.sent_ns: list[int] = []
        self._arrived_ns: dict[int, int] = {}

    async def _open(self, ends: Sequence[Channel], port: int, echo: bool = False) -> None:
        for end in ends:
            address = inner_address(INITIATOR if end is self._stage.terminal else RESPONDER)
            await end.call("open_talker", name=self._name, address=address, port=port, echo=echo)

    async def _send(self, sender: Channel, address: str, port: int, count: int) -> None:
        self._sender = sender
        frames = self._frames[:count]
        options = {"address": address, "port": port, "hertz": self.hertz, "count": count}
        await sender.call("talk", name=self._name, frames=frames, **options)

    async def start_to_ground(self, port: int = 14550, count: int = _ENDLESS) -> None:
        terminal, *self._hearers = self._stage.lane.ends
        await self._open([terminal, *self._hearers], port)
        await self._send(terminal, inner_address(RESPONDER), port, count)

    async def start_echoed_from_ground(self, port: int, count: int) -> None:
        self._hearers = [self._stage.gateway]
        await self._open(self._hearers, port)
        await self._open([self._stage.terminal], port, echo=True)
        await self._send(self._stage.gateway, inner_address(INITIATOR), port, count)

    async def update(self) -> None:
        # The sender goes last, so that whatever was heard is known to have been sent.
        ends = dict.fromkeys([*self._hearers, self._sender])
        news = [await end.call("talker_news", name=self._name) for end in ends]
        self.sent_ns += news[-1]["sent"]
        for time_ns, frame in (
            heard for entry in news[: len(self._hearers)] for heard in entry["heard"]
        ):
            if (place := self._places.get(frame)) is not None:
                newest = bisect.bisect_right(self.sent_ns, time_ns) - 1
                self._arrived_ns.setdefault(newest - (newest - place) % len(self._frames), time_ns)

    def delays_ms(self, since_ns: int = 0, until_ns: float = math.inf) -> NDArray[np.float64]:
        """Of each packet sent in that time; infinite if it has not arrived."""
        numbers = range(*(bisect.bisect_left(self.sent_ns, t) for t in (since_ns, until_ns)))
        return np.array(
            [(self._arrived_ns.get(n, math.inf) - self.sent_ns[n]) / 1e6 for n in numbers]
        )

    def lost(self, since_ns: int = 0, until_ns: float = math.inf) -> int:
        return int(np.isinf(self.delays_ms(since_ns, until_ns)).sum())

    def _arrivals_ns(self, since_ns: int) -> list[int]:
        numbers = range(bisect.bisect_left(self.sent_ns, since_ns), len(self.sent_ns))
        return sorted(filter(None, map(self._arrived_ns.get, numbers)))

    async def first_arrival(self, sent_since_ns: int, most_s: float) -> int | None:
        async def arrival() -> int | None:
            await self.update()
            return next(iter(self._arrivals_ns(sent_since_ns)), None)

        return await self._stage.until(arrival, most_s)

    def longest_silence_ms(self, since_ns: int) -> float:
        return float(np.diff(self._arrivals_ns(since_ns)).max(initial=0)) / 1e6

    def faults(self, since_ns: int = 0) -> list[Fault]:
        """A sender that stalled would leave a gap of its own."""
        first = max(0, bisect.bisect_left(self.sent_ns, since_ns) - 1)
        pauses_ms = np.diff(self.sent_ns[first:]) / 1e6 - 1000 / self.hertz
        if (longest := pauses_ms.max(initial=0)) > _LATE_MS and not self._stage.cell.settings.load:
            detail = f"the traffic's sender stalled for {longest:.0f} ms; stop other load"
            return [Fault("scheduling-lag", detail, True)]
        return []


def _hertz_to_spare(profile: Profile) -> float:
    """The packets a second that fill a third of the link."""
    kbit = min(path.rate_kbit or math.inf for path in profile.directions)
    return kbit * 1000 / 3 / (8 * _PACKET_BYTES)


def probe(stage: Stage, hertz: float) -> Stream:
    """Slower on a slow link, where it would otherwise build a queue in front of IKE."""
    return Stream(
        stage, "probe", numbered_frames(), min(hertz, _hertz_to_spare(stage.cell.profile))
    )


def check_carries_telemetry(profile: Profile) -> None:
    if 2 * _hertz_to_spare(profile) < TELEMETRY_HZ:
        needed = 1.5 * TELEMETRY_HZ * 8 * _PACKET_BYTES / 1000
        raise InputError(f"{profile.name} is too slow: this scenario needs {needed:.0f} kbit/s")


def leak_faults(stage: Stage) -> list[Fault]:
    """Once the recording has ended."""
    with (
        stage.seen.capture.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as capture,
    ):
        readable = plaintext_frames(capture)
    if readable:
        return [
            Fault("plaintext", f"{readable} MAVLink frames crossed the link in the clear", False)
        ]
    return []
