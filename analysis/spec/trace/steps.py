"""From a trace's samples to the timeline of each direction."""

import itertools
import operator
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pqike.analysis.link.definition import Timeline
from pqike.analysis.spec.units import MAX_DELAY_MS
from pqike.errors import InputError

LONGEST_LINE = 500
"""How much of a line of a program's output is read."""
MOST_SAMPLES = 1_000_000
USUAL_INTERVAL_S = 1.0
PROBES_AS_OUTAGES = "a lost probe is an outage until the next, and nothing is lost otherwise"

Delays = Sequence[float | None]
"""In ms, and None for a lost probe."""


@dataclass(frozen=True)
class Trace:
    timelines: tuple[Timeline, Timeline]
    """Of the uplink and the downlink."""
    round_trips: bool
    assumptions: str = ""


def limit_samples(count: int) -> None:
    if count > MOST_SAMPLES:
        raise InputError(f"it has more than the limit of {MOST_SAMPLES:,} rows or probes")


def filled(delays_ms: Delays) -> tuple[float, ...]:
    """A lost probe has the delay before it, or at the start the first one."""
    last = next((delay for delay in delays_ms if delay is not None), None)
    if last is None:
        raise InputError("every probe was lost, so it shows no delay")
    delays = tuple([last := last if delay is None else delay for delay in delays_ms])
    if not 0 <= min(delays) <= max(delays) <= MAX_DELAY_MS:
        raise InputError(f"a delay is not between 0ms and {MAX_DELAY_MS}ms")
    return delays


def timeline(times_s: Sequence[float], delays_ms: Delays, losses_pct: Sequence[float]) -> Timeline:
    """Each sample holds until the next one, and the last for the median step."""
    limit_samples(len(times_s))
    if len(times_s) < 2:
        raise InputError("it needs at least two rows of values, or two probes")
    first = times_s[0]
    starts = tuple([round((time - first) * 1e6) / 1e6 for time in times_s])
    last_lasts = statistics.median(map(operator.sub, itertools.islice(starts, 1, None), starts))
    period = round(starts[-1] + max(last_lasts, 1e-6), 6)
    return Timeline(period, starts, filled(delays_ms), tuple(losses_pct))


def evenly(count: int, interval_s: float) -> list[float]:
    return [number * interval_s for number in range(count)]


def _each_way_pct(round_trip_pct: float) -> float:
    """A round trip succeeds only if both of its packets get through."""
    return float(100 - 100 * (1 - round_trip_pct / 100) ** 0.5)


def round_trips(
    times_s: Sequence[float], rtts_ms: Delays, losses_pct: Sequence[float], assumptions: str = ""
) -> Trace:
    """Delay and loss of the round trip, shared equally between the directions."""
    delays = [None if rtt is None else rtt / 2 for rtt in rtts_ms]
    steps = timeline(times_s, delays, list(map(cache(_each_way_pct), losses_pct)))
    shared = "the round trip's delay and loss are shared equally between the directions"
    return Trace((steps, steps), True, "; ".join(filter(None, [shared, assumptions])))


def probes(times_s: Sequence[float], rtts_ms: Delays, assumptions: str) -> Trace:
    """Single probes, each answered or lost. A reply after minutes is as good as none."""
    rtts = [None if rtt is None or rtt > 2 * MAX_DELAY_MS else rtt for rtt in rtts_ms]
    losses = [100.0 if rtt is None else 0.0 for rtt in rtts]
    return round_trips(times_s, rtts, losses, f"{assumptions}; {PROBES_AS_OUTAGES}")


def interval(given_s: float, recorded_s: float) -> tuple[float, str]:
    """The time between probes, and where it is from. Either argument is 0 if it is unknown."""
    if given_s:
        return given_s, f"probes are {given_s:g} s apart, as the profile says"
    if recorded_s > 0:
        # The last digits are the timer's error.
        rounded = float(f"{recorded_s:.3g}")
        return rounded, f"probes are {rounded:g} s apart, as recorded"
    return USUAL_INTERVAL_S, "the trace has no times, so probes are taken to be 1 s apart"
