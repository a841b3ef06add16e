"""A link profile, resolved: each direction is a path of hops."""

import bisect
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

MTU = 1500
"""Of the peers' own interfaces."""
UPLINK, DOWNLINK = 0, 1


def _number(value: float) -> str:
    return f"{value:.6g}"


def combined_pct(chances_pct: Iterable[float]) -> float:
    """The chance that at least one of several independent things happens."""
    return round(100.0 - 100 * math.prod(1 - chance / 100 for chance in chances_pct), 12)


@dataclass(frozen=True)
class Timeline:
    """Delay and loss that change in steps, and repeat."""

    period_s: float
    starts_s: tuple[float, ...]
    delays_ms: tuple[float, ...]
    losses_pct: tuple[float, ...]

    def __hash__(self) -> int:
        """A trace has many thousands of steps, and profiles are looked up often."""
        return hash((self.period_s, len(self.starts_s)))

    def at(self, time_s: float) -> tuple[float, float]:
        step = bisect.bisect_right(self.starts_s, time_s % self.period_s) - 1
        return self.delays_ms[step], self.losses_pct[step]

    def mean(self, values: tuple[float, ...]) -> float:
        ends = (*self.starts_s[1:], self.period_s)
        steps = zip(values, self.starts_s, ends, strict=True)
        return sum(value * (end - start) for value, start, end in steps) / self.period_s


@dataclass(frozen=True)
class Hop:
    """With netem's meanings. Under a timeline, delay and loss are its means."""

    delay_ms: float = 0
    jitter_ms: float = 0
    """Each packet's delay is uniform within this much of the delay."""
    loss_pct: float = 0
    burst_packets: float = 0
    """The mean length of a run of losses; 0 for independent loss."""
    burst_ms: float = 0
    """The same, for bursts that run by the clock and not by the packet."""
    rate_kbit: float = 0
    queue_packets: int = 0
    reorder_pct: float = 0
    duplicate_pct: float = 0
    corrupt_pct: float = 0
    timeline: Timeline | None = None

    @property
    def burst_transitions(self) -> tuple[float, float]:
        """The Gilbert-Elliott chain's chances of entering and of leaving a burst."""
        leave = 1 / self.burst_packets
        return leave * self.loss_pct / (100 - self.loss_pct), leave

    def burst_memory(self, gap_ms: float) -> float:
        """The correlation between the fates of two successive packets this far apart."""
        if self.burst_ms:
            return math.exp(-abs(gap_ms) / (self.burst_ms * (1 - self.loss_pct / 100)))
        return 1 - sum(self.burst_transitions) if self.burst_packets else 0

    @property
    def longest_delay_ms(self) -> float:
        return max(self.timeline.delays_ms if self.timeline else [self.delay_ms]) + self.jitter_ms

    def __str__(self) -> str:
        jitter = f" +/-{_number(self.jitter_ms)} ms" if self.jitter_ms else ""
        parts = [f"{_number(self.delay_ms)} ms{jitter} delay", f"{_number(self.loss_pct)}% loss"]
        if self.timeline:
            parts[1] += f" on average over a timeline of {_number(self.timeline.period_s)} s"
        optional = {
            "in bursts of {} packets": self.burst_packets,
            "in bursts of {} ms": self.burst_ms,
            "{} kbit/s": self.rate_kbit,
            "a queue of {} packets": self.queue_packets,
            "{}% reordered": self.reorder_pct,
            "{}% duplicated": self.duplicate_pct,
            "{}% corrupted": self.corrupt_pct,
        }
        return ", ".join(parts + [text.format(_number(v)) for text, v in optional.items() if v])


@dataclass(frozen=True)
class Direction:
    hops: tuple[Hop, ...] = (Hop(),)
    mtu: int = MTU
    black_hole: bool = False
    """Packets over the MTU vanish without an ICMP error, so the sender never learns it."""
    drop_ip_fragments: bool = False

    @classmethod
    def plain(cls, delay_ms: float = 0, loss_pct: float = 0) -> Self:
        return cls((Hop(delay_ms=delay_ms, loss_pct=loss_pct),))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The reverse of `dataclasses.asdict`, also after a trip through JSON."""

        def hop(timeline: dict[str, Any] | None, **values: Any) -> Hop:
            steps: dict[str, Any] = {
                k: v if k == "period_s" else tuple(v) for k, v in (timeline or {}).items()
            }
            return Hop(**values, timeline=Timeline(**steps) if steps else None)

        return cls(**{**data, "hops": tuple(hop(**values) for values in data["hops"])})

    @cached_property
    def delay_ms(self) -> float:
        return sum(hop.delay_ms for hop in self.hops)

    @property
    def jitter_ms(self) -> float:
        return sum(hop.jitter_ms for hop in self.hops)

    @cached_property
    def loss_pct(self) -> float:
        """End to end. A corrupted packet counts, since its checksum fails."""
        timelines = [hop.timeline for hop in self.hops if hop.timeline]
        harms = [hop.corrupt_pct for hop in self.hops]
        harms += [hop.loss_pct for hop in self.hops if not hop.timeline]
        if timelines:
            # Their outages may coincide, so they are combined step by step.
            starts = tuple(sorted({start for steps in timelines for start in steps.starts_s}))
            losses = tuple(combined_pct(t.at(start)[1] for t in timelines) for start in starts)
            harms.append(replace(timelines[0], starts_s=starts).mean(losses))
        return combined_pct(harms)

    @property
    def rate_kbit(self) -> float:
        return min((hop.rate_kbit for hop in self.hops if hop.rate_kbit), default=0)

    @property
    def longest_delay_ms(self) -> float:
        """Without the time in queues."""
        return sum(hop.longest_delay_ms for hop in self.hops)

    @property
    def least_delay_ms(self) -> float:
        return sum(
            min(hop.timeline.delays_ms if hop.timeline else [hop.delay_ms]) - hop.jitter_ms
            for hop in self.hops
            if not hop.reorder_pct
        )

    @property
    def is_plain(self) -> bool:
        """Only a delay and independent loss."""
        return self == self.plain(self.hops[0].delay_ms, self.hops[0].loss_pct)

    @property
    def sender_mtu(self) -> int:
        """The size to which the sender's IP layer fragments, once it has learnt what it can."""
        return MTU if self.black_hole else self.mtu

    def has(self, *impairments: str) -> bool:
        """Whether any hop has any of these fields of Hop."""
        return any(getattr(hop, name) for hop in self.hops for name in impairments)

    @property
    def steady_delay(self) -> bool:
        """Every packet's delay is `delay_ms`, apart from jitter."""
        return not self.has("rate_kbit", "reorder_pct", "timeline")

    @property
    def independent_loss(self) -> bool:
        return self.mtu == MTU and not self.has(
            "burst_packets", "burst_ms", "queue_packets", "timeline"
        )

    def obstacles_only(self) -> "Direction":
        """Only what would stop every handshake of a suite, for the probes."""
        return replace(self, hops=(Hop(),), mtu=self.mtu if self.black_hole else MTU)

    def __str__(self) -> str:
        path = (
            " then ".join(f"[{hop}]" for hop in self.hops) if self.hops[1:] else str(self.hops[0])
        )
        if self.mtu < MTU:
            path += f", MTU {self.mtu} {'as a black hole' if self.black_hole else 'with ICMP'}"
        return path + ", IP fragments dropped" * self.drop_ip_fragments


@dataclass(frozen=True)
class Profile:
    name: str
    uplink: Direction = Direction()
    """From the initiator to the responder."""
    downlink: Direction = Direction()
    nat: bool = False
    description: str = ""
    source: str = ""
    assumptions: str = ""

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        directions = {way: Direction.from_dict(data[way]) for way in ("uplink", "downlink")}
        return cls(**{**data, **directions})

    @property
    def directions(self) -> tuple[Direction, Direction]:
        return self.uplink, self.downlink

    def obstacles_only(self) -> "Profile":
        return Profile(
            self.name, self.uplink.obstacles_only(), self.downlink.obstacles_only(), self.nat
        )

    def without_loss(self) -> "Profile":
        def spared(hop: Hop) -> Hop:
            steps = hop.timeline and replace(
                hop.timeline, losses_pct=(0,) * len(hop.timeline.starts_s)
            )
            return replace(
                hop, loss_pct=0, burst_packets=0, burst_ms=0, corrupt_pct=0, timeline=steps
            )

        up, down = (replace(path, hops=tuple(map(spared, path.hops))) for path in self.directions)
        return replace(self, uplink=up, downlink=down)

    def __str__(self) -> str:
        return f"{self.name} (uplink {self.uplink}; downlink {self.downlink}{'; NAT' * self.nat})"


CLEAN = Profile("clean")
