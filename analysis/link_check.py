"""Which test packets show that a link does what its profile says, and what they showed."""

import math
import operator
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pqike.analysis.link.definition import MTU, UPLINK, Direction, Hop, Profile, combined_pct

Row = dict[str, object]

STANDARD_ERRORS = 5
DELAY_SLACK_MS = 0.5
CAPACITY_MBIT = 100

_SMALL_BYTES = 64
_IDEAL_DRAWS = 200_000
_MOST_PACKETS = 10_000
_MOST_SECONDS = 4
_LEAST_INTERVAL_S = 0.0002


@dataclass(frozen=True)
class Stream:
    count: int
    ip_bytes: int = _SMALL_BYTES
    interval_s: float = 0
    flows: int = 1
    """Each flow has the link to itself, as a handshake does."""


@dataclass(frozen=True)
class Received:
    arrivals: Sequence[Sequence[int]]
    """(number, sent, received), with the times in ns."""
    corrupted: int
    translated: bool

    @cached_property
    def delays_ms(self) -> dict[int, float]:
        """Of the first copy of each packet."""
        return {number: (got - sent) / 1e6 for number, sent, got in reversed(self.arrivals)}


Send = Callable[[Stream], Awaitable[Received]]


def _row(quantity: str, asked: float, measured: float, tolerance: float) -> Row:
    values = {"asked": asked, "measured": measured, "tolerance": tolerance}
    rounded = {name: float(f"{value:.4g}") for name, value in values.items()}
    return {"quantity": quantity, **rounded, "ok": bool(abs(measured - asked) <= tolerance)}


def _share(quantity: str, asked_pct: float, count: int, n: int, clustering: float = 1) -> Row:
    share, n = asked_pct / 100, max(n, 1)
    # The added events cover the skew of a rare one's count.
    events = STANDARD_ERRORS * math.sqrt(
        n * share * (1 - share) * clustering
    ) + 4 * clustering * bool(share)
    return _row(f"{quantity}, %", asked_pct, 100 * count / n, 100 * events / n)


def _fact(quantity: str, asked: bool, measured: bool) -> Row:
    return {
        "quantity": quantity,
        "asked": asked,
        "measured": measured,
        "tolerance": None,
        "ok": asked == measured,
    }


def _combined_pct(path: Direction, impairment: str) -> float:
    return combined_pct(getattr(hop, impairment) for hop in path.hops)


def _transmission_ms(path: Direction, ip_bytes: int) -> float:
    return sum(ip_bytes * 8 / hop.rate_kbit for hop in path.hops if hop.rate_kbit)


def _sparse_stream(path: Direction) -> Stream:
    """Small packets, far enough apart that none waits for another."""
    interval_s = max(_LEAST_INTERVAL_S, 2 * _transmission_ms(path, _SMALL_BYTES) / 1000)
    count = max(20, min(_MOST_PACKETS, int(_MOST_SECONDS / interval_s)))
    # Flows start all over a timeline. Bursts show within a flow, at about half a burst's spacing.
    burst_s = max(hop.burst_ms for hop in path.hops) / 1000
    flows = (
        count if path.has("timeline") else min(max(1, round(burst_s / 2 / interval_s)), count // 2)
    )
    return Stream(count, interval_s=interval_s, flows=flows)


def _burst_rows(hop: Hop, stream: Stream, got: Received) -> Iterator[Row]:
    lost = set(range(stream.count - stream.flows)).difference(got.delays_ms)
    again = sum(number + stream.flows not in got.delays_ms for number in lost)
    if hop.burst_packets and stream.flows == 1 and (runs := len(lost) - again):
        error = hop.burst_packets * STANDARD_ERRORS / math.sqrt(runs)
        yield _row("mean burst, packets", hop.burst_packets, len(lost) / runs, error)
    elif hop.burst_ms and lost:
        gap_ms = stream.flows * stream.interval_s * 1000
        asked_pct = hop.loss_pct + hop.burst_memory(gap_ms) * (100 - hop.loss_pct)
        yield _share(f"loss {gap_ms:.3g} ms after a loss", asked_pct, again, len(lost))


def _loss_rows(path: Direction, stream: Stream, got: Received) -> Iterator[Row]:
    gap_ms = stream.flows * stream.interval_s * 1000
    memory = max(0, *(hop.burst_memory(gap_ms) for hop in path.hops))
    clustering = min((1 + memory) / (1 - memory), stream.count / stream.flows)
    arrived, lost = len(got.delays_ms), stream.count - len(got.delays_ms)
    yield _share("loss", path.loss_pct, lost, stream.count, clustering)
    harmful = [hop for hop in path.hops if hop.loss_pct or hop.corrupt_pct]
    if len(harmful) == 1 and not path.has("corrupt_pct", "duplicate_pct"):
        yield from _burst_rows(harmful[0], stream, got)
    if path.has("duplicate_pct"):
        yield _share("duplicated", path.twice_pct, len(got.arrivals) - arrived, arrived)
    if path.has("corrupt_pct"):
        left = got.corrupted + len(got.arrivals)
        yield _share("corrupted", _combined_pct(path, "corrupt_pct"), got.corrupted, left)


def _mean_delay_of_delivered_ms(hop: Hop) -> float:
    """Lost packets have no delay, so each step counts by the share that it lets through."""
    if not (steps := hop.timeline):
        return hop.delay_ms
    shares = [100 - loss * (1 - hop.duplicate_pct_at(loss) / 100) for loss in steps.losses_pct]
    return steps.mean(map(operator.mul, steps.delays_ms, shares)) / steps.mean(shares)


def _delay_rows(path: Direction, got: Received) -> Iterator[Row]:
    delays = np.array(list(got.delays_ms.values()))
    if path.has("reorder_pct"):
        # A reordered packet skips a hop's delay, so it is earlier than any other can be.
        least = path.delay_ms - path.jitter_ms
        skipped = min(hop.delay_ms - hop.jitter_ms for hop in path.hops if hop.reorder_pct)
        early = delays < least - skipped / 4
        if not path.has("timeline") and path.jitter_ms < skipped / 4:
            asked = _combined_pct(path, "reorder_pct")
            twice = path.twice_pct / 100
            yield _share(
                "reordered", asked * (1 + twice * (1 - asked / 100)), int(early.sum()), len(delays)
            )
        else:
            return
        delays = delays[~early]
    # Behind a rate limit, a packet also waits for one that jitter has held back.
    if len(delays) < 2 or (path.jitter_ms and path.rate_kbit):
        return
    if path.has("timeline"):
        asked_ms = sum(map(_mean_delay_of_delivered_ms, path.hops))
        quantity, measured_ms = "mean delay, ms", float(delays.mean())
    else:
        asked_ms, quantity, measured_ms = (
            path.delay_ms,
            "median delay, ms",
            float(np.median(delays)),
        )
    # The earlier of two copies is earlier on average.
    bias_ms = path.jitter_ms * path.twice_pct / 100
    error_ms = 1.75 * float(delays.std()) / math.sqrt(len(delays))
    asked_ms += _transmission_ms(path, _SMALL_BYTES)
    yield _row(
        quantity, asked_ms, measured_ms, DELAY_SLACK_MS + bias_ms + STANDARD_ERRORS * error_ms
    )
    if path.jitter_ms and not path.has("timeline"):
        jitters = [hop.jitter_ms for hop in path.hops]
        ideal = np.random.default_rng(0).uniform(-1, 1, (_IDEAL_DRAWS, len(jitters))) @ jitters
        # Between the quartiles, since one stall of the machine would swell a standard deviation.
        seen, expected = (np.ptp(np.quantile(values, [0.25, 0.75])) for values in (delays, ideal))
        asked_ms = math.hypot(*jitters)
        measured_ms = asked_ms * float(seen / expected)
        yield _row(
            "jitter, ms",
            asked_ms,
            measured_ms,
            DELAY_SLACK_MS + bias_ms + asked_ms * STANDARD_ERRORS / math.sqrt(len(delays)),
        )


def _throughput_kbit(got: Received, ip_bytes: int) -> float:
    times_ms = sorted(received / 1e6 for _, _, received in got.arrivals)
    # The middle of the train, since its ends are blurred by jitter and reordering.
    first, last = len(times_ms) // 4, len(times_ms) * 3 // 4
    return (
        (last - first) * ip_bytes * 8 / (times_ms[last] - times_ms[first])
        if last > first + 1
        else 0
    )


async def _rate_rows(path: Direction, send: Send, forwarder: bool) -> AsyncIterator[Row]:
    size = min(path.mtu, 1400)
    rate_kbit = min(path.rate_kbit or math.inf, CAPACITY_MBIT * 1000)
    each_s = size * 8 / 1000 / rate_kbit
    # The rate shows only where a queue builds up and nothing behind the bottleneck thins it out.
    bottleneck = min(path.hops, key=lambda hop: hop.rate_kbit or math.inf)
    behind = path.hops[path.hops.index(bottleneck) + 1 :]
    if rate_kbit == path.rate_kbit and not path.has(
        "reorder_pct", "corrupt_pct", "timeline", "burst_ms"
    ):
        offered = 1.5 / max(1 - path.loss_pct / 100, 0.1)
        got = await send(Stream(round(max(24, 0.8 / each_s) * offered), size, each_s / offered))
        thinned = math.prod(1 - hop.loss_pct / 100 for hop in behind)
        tolerance = 0.03 + STANDARD_ERRORS * math.sqrt(
            2 * (1 - thinned) / max(len(got.arrivals), 1)
        )
        tolerance += 4 * path.jitter_ms / 800
        yield _row(
            "rate, kbit/s", rate_kbit, _throughput_kbit(got, size) / thinned, rate_kbit * tolerance
        )
    elif (
        forwarder
        and not path.loss_pct
        and not path.has("duplicate_pct", "timeline", "reorder_pct", "queue_packets")
    ):
        got = await send(Stream(round(1 / each_s), size, each_s))
        carried = len(got.arrivals) * each_s * _throughput_kbit(got, size) / 1000
        offered = rate_kbit / 1000
        yield _row("offered traffic carried, Mbit/s", offered, carried, 0.05 * offered)
    if (
        len(path.hops) == 1
        and bottleneck.queue_packets
        and not path.has("corrupt_pct", "reorder_pct")
    ):
        count = min(
            math.ceil(3 * bottleneck.queue_packets / max(1 - path.loss_pct / 100, 0.1)),
            _MOST_PACKETS,
        )
        got = await send(Stream(count, size))
        sent_ns = [sent for _, sent, _ in got.arrivals] or [0]
        drained = (max(sent_ns) - min(sent_ns)) / 1e9 / each_s
        if count > 2 * bottleneck.queue_packets and not path.has(
            "timeline", "burst_packets", "burst_ms"
        ):
            yield _row("queue, packets", bottleneck.queue_packets, len(got.arrivals) - drained, 2)


async def _size_rows(path: Direction, send: Send) -> AsyncIterator[Row]:
    """Each of many flows sends two packets, so that chance loss cannot hide the answer."""
    flows = 100

    async def arriving(ip_bytes: int) -> list[bool]:
        spacing_s = max(_LEAST_INTERVAL_S, _transmission_ms(path, ip_bytes) / 1000 / flows)
        got = await send(Stream(2 * flows, ip_bytes, spacing_s, flows))
        return [any(number // flows == turn for number in got.delays_ms) for turn in (0, 1)]

    if path.is_narrow:
        yield _fact(f"{path.mtu} bytes pass", True, all(await arriving(path.mtu)))
        first, second = await arriving(path.mtu + 1)
        yield _fact(f"{path.mtu + 1} bytes pass at once", False, first)
        learns = not (path.black_hole or path.drop_ip_fragments)
        yield _fact(f"{path.mtu + 1} bytes pass later, as IP fragments", learns, second)
    elif path.drop_ip_fragments or path.mtu > MTU:
        yield _fact(f"{path.mtu} bytes pass", True, any(await arriving(path.mtu)))
        passing = any(await arriving(path.mtu + 1))
        yield _fact("IP fragments pass", not path.drop_ip_fragments, passing)


async def check_direction(
    profile: Profile, direction: int, send: Send, forwarder: bool
) -> AsyncIterator[Row]:
    path = profile.directions[direction]
    stream = _sparse_stream(path)
    got = await send(stream)
    for row in (*_delay_rows(path, got), *_loss_rows(path, stream, got)):
        yield row
    if not got.arrivals:
        return
    if profile.nat and direction == UPLINK:
        yield _fact("source address translated", True, got.translated)
    for rows in (_rate_rows(path, send, forwarder), _size_rows(path, send)):
        async for row in rows:
            yield row
