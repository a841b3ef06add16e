"""A link profile, resolved: each direction is a path of hops."""

import bisect
import math
import operator
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

MTU = 1500
"""Of the peers' own interfaces, unless the link has jumbo frames."""
JUMBO_MTU = 9000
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

    def mean(self, values: Iterable[float]) -> float:
        lengths = map(operator.sub, (*self.starts_s[1:], self.period_s), self.starts_s)
        return float(sum(map(operator.mul, values, lengths))) / self.period_s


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
    """Drawn before the loss, which takes one copy: a duplicated packet is never lost whole."""
    corrupt_pct: float = 0
    timeline: Timeline | None = None
    round_trips: bool = False
    """The timeline is of round trips, so a reply meets the step that its request met."""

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

    def losses_at(self, times_s: tuple[float, ...]) -> Iterable[float]:
        if not (steps := self.timeline):
            return [self.loss_pct] * len(times_s)
        return steps.losses_pct if times_s == steps.starts_s else [steps.at(t)[1] for t in times_s]

    def duplicate_pct_at(self, loss_pct: float) -> float:
        """Nothing gets through an outage, so no copy is made in one."""
        return self.duplicate_pct if loss_pct < 100 else 0

    def fates(self, loss_pct: float) -> tuple[float, float]:
        """The chances that a packet is lost, and that a copy just behind one that passed is."""
        lost = loss_pct / 100
        if not (self.burst_packets or self.burst_ms):
            return lost, lost
        if self.burst_packets and self.duplicate_pct:
            # Second copies use up the time between bursts, so more packets fall into one.
            enter, leave = self.burst_transitions
            sooner = enter * (1 + self.duplicate_pct / 100 * (1 - enter - leave))
            return sooner / (sooner + leave), enter
        return lost, lost * (1 - self.burst_memory(0))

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

    def as_dict(self) -> dict[str, Any]:
        """`dataclasses.asdict` would copy a trace number by number, which takes seconds."""
        hops = [vars(hop) | {"timeline": hop.timeline and vars(hop.timeline)} for hop in self.hops]
        return asdict(replace(self, hops=())) | {"hops": hops}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The reverse of `as_dict`, also after a trip through JSON."""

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

    def _arrivals(self, losses_pct: tuple[float, ...]) -> tuple[float, float]:
        """With these losses on the hops, the chances that no sound copy arrives and that two do."""
        # A packet is on its way as itself, or as one or two copies after its only duplication.
        original, one, two = 1.0, 0.0, 0.0
        for hop, loss_pct in zip(self.hops, losses_pct, strict=True):
            lost, next_lost = hop.fates(loss_pct)
            sound = 1 - hop.corrupt_pct / 100
            passes, both_pass = (1 - lost) * sound, (1 - lost) * (1 - next_lost) * sound**2
            copied = original * hop.duplicate_pct_at(loss_pct) / 100
            second_passes = (1 - lost) * (1 - next_lost) * sound
            one = one * passes + two * 2 * (passes - both_pass)
            one += copied * (sound + second_passes - 2 * both_pass)
            two = (two + copied) * both_pass
            original = (original - copied) * passes
        return 1 - original - one - two, two

    @cached_property
    def _mean_arrivals(self) -> tuple[float, float]:
        timelines = [hop.timeline for hop in self.hops if hop.timeline]
        if not timelines:
            return self._arrivals(tuple(hop.loss_pct for hop in self.hops))
        # Their outages may coincide, so they are combined step by step.
        steps = timelines[0]
        if any(other.starts_s != steps.starts_s for other in timelines):
            starts = {start for other in timelines for start in other.starts_s}
            steps = replace(steps, starts_s=tuple(sorted(starts)))
        losses = zip(*(hop.losses_at(steps.starts_s) for hop in self.hops), strict=True)
        arrivals = list(map(cache(self._arrivals), losses))
        none, two = (steps.mean(map(operator.itemgetter(at), arrivals)) for at in (0, 1))
        return none, two

    @property
    def loss_pct(self) -> float:
        """The packets of which no copy arrives, or only one whose checksum fails."""
        return max(0.0, round(100 * self._mean_arrivals[0], 12))

    @property
    def twice_pct(self) -> float:
        """Of the packets that arrive, those that arrive twice."""
        none, two = self._mean_arrivals
        return 100 * two / (1 - none) if two else 0

    @property
    def rate_kbit(self) -> float:
        return min((hop.rate_kbit for hop in self.hops if hop.rate_kbit), default=0)

    @cached_property
    def longest_delay_ms(self) -> float:
        """Without the time in queues."""
        return sum(hop.longest_delay_ms for hop in self.hops)

    @cached_property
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
    def only_delays_and_loses(self) -> bool:
        """Packets that are sent together arrive together, and each is lost independently."""
        hop = self.hops[0]
        kept = Hop(
            hop.delay_ms, 0, hop.loss_pct, timeline=hop.timeline, round_trips=hop.round_trips
        )
        return self.hops == (kept,) and not (self.is_narrow or self.drop_ip_fragments)

    @property
    def sender_mtu(self) -> int:
        """The size to which the sender's IP layer fragments, once it has learnt what it can."""
        return self.interface_mtu if self.black_hole else self.mtu

    @property
    def interface_mtu(self) -> int:
        """The sender's own. Before a black hole, it is the next usual size."""
        return JUMBO_MTU if self.black_hole and self.mtu > MTU else max(self.mtu, MTU)

    @property
    def is_narrow(self) -> bool:
        """Whether the sender can send packets that the path does not carry."""
        return self.mtu < self.interface_mtu

    def has(self, *impairments: str) -> bool:
        """Whether any hop has any of these fields of Hop."""
        return any(getattr(hop, name) for hop in self.hops for name in impairments)

    @property
    def steady_delay(self) -> bool:
        """Every packet's delay is `delay_ms`, apart from jitter."""
        return not self.has("rate_kbit", "reorder_pct", "timeline")

    @property
    def independent_loss(self) -> bool:
        return not self.is_narrow and not self.has(
            "burst_packets", "burst_ms", "queue_packets", "timeline"
        )

    def obstacles_only(self) -> "Direction":
        """Only what would stop every handshake of a suite, for the probes."""
        return replace(self, hops=(Hop(),), mtu=self.mtu if self.black_hole else self.interface_mtu)

    def __str__(self) -> str:
        path = (
            " then ".join(f"[{hop}]" for hop in self.hops) if self.hops[1:] else str(self.hops[0])
        )
        if self.mtu != MTU:
            path += f", MTU {self.mtu}"
        if self.is_narrow:
            path += " as a black hole" if self.black_hole else " with ICMP"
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

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"uplink": self.uplink.as_dict(), "downlink": self.downlink.as_dict()}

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
