"""How many handshakes make the interval of a mean as tight as was asked for.

Stopping as soon as the interval looks tight would favour samples that have missed their tail,
whose mean is too low. So the first sample is the one that the model says is needed, a sample is
judged only when all its handshakes have ended, and it grows only in large steps.
"""

import math

import numpy as np

from pqike.analysis.model.prediction import predict, with_cpu_time
from pqike.analysis.results import statistics
from pqike.analysis.spec.cell import Cell

LEAST_SAMPLE = 100

_Z = 1.96
_RESERVE = 1.15
_PACKET_BUDGET = 50_000


def mean_estimate(cell: Cell, established_ms: statistics.Floats) -> statistics.Estimate:
    lossy = cell.profile.uplink.loss_pct or cell.profile.downlink.loss_pct
    return statistics.mean(established_ms, cell.settings.send_times_ms()[1] * bool(lossy))


def reach(estimate: statistics.Estimate) -> float:
    """The longer side of the interval, as a share of the mean."""
    value, low, high = estimate
    return max(high - value, value - low) / value if value and low and high else math.inf


def first_sample(cell: Cell, precision: float) -> int:
    time = with_cpu_time(predict(cell, _PACKET_BUDGET).time, cell.suite)
    if time.mean_ms is None:
        return LEAST_SAMPLE
    variance = np.average((time.times_ms - time.mean_ms) ** 2, weights=time.shares)
    needed = _RESERVE * variance * (_Z / (precision * time.mean_ms)) ** 2 / (1 - time.failure or 1)
    return max(LEAST_SAMPLE, math.ceil(needed))


def next_sample(cell: Cell, times_ms: statistics.Floats, precision: float) -> int:
    """The size to grow to; the present one if that is enough, or if nothing is established."""
    established, n = times_ms[np.isfinite(times_ms)], len(times_ms)
    excess = reach(mean_estimate(cell, established)) / precision
    if excess <= 1 or not len(established):
        return n
    return math.ceil(n * _RESERVE * min(excess**2, 10))
