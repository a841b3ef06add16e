"""Tells a packet that was captured twice from one that was sent twice."""

import numpy as np

from pqike.analysis.capture.columns import Column, fingerprint, run_bounds
from pqike.analysis.capture.ike import RESPONSE_FLAG

# No retransmission timer is this short.
_INSTANT_NS = 2_000_000
# A repeat normally gets a new IP ID. Where a stack keeps it, the repeat still comes later than
# this: the shortest common default timer is libreswan's 500 ms.
SAME_ID_NS = 400_000_000
# How long a packet with no IP ID may take from one tap to another.
_TRANSIT_NS = 2_000_000_000
_MOST_IN_FLIGHT = 16

_IDENTITY = ("message_id", "exchange", "flags", "number", "total", "length", "cleartext", "cookie")


def mark_duplicates(sightings: Column) -> Column:
    """True for each sighting of a transmission that an earlier sighting already stands for.

    A packet that one tap saw whole and another in IP fragments is recorded as fragmented.
    """
    content = sightings["content"]
    identity = fingerprint(sightings["spi"], *(content[name] for name in _IDENTITY))
    order = np.argsort(identity)
    sizes = np.diff(run_bounds(identity[order]))
    order = np.sort(order[np.repeat(sizes > 1, sizes)])
    duplicate = np.zeros(len(sightings), bool)
    if not len(order):
        return duplicate
    order = order[np.lexsort((sightings["time_ns"][order], identity[order]))]
    identity = identity[order]
    time_ns, tap, ip_id = (sightings[name][order] for name in ("time_ns", "tap", "ip_id"))

    gap, same_id = np.diff(time_ns), ip_id[1:] == ip_id[:-1]
    at_once = (gap < _INSTANT_NS) & (same_id | (tap[1:] != tap[:-1]))
    at_once &= (time_ns[1:] >= 0) | (tap[1:] != tap[:-1])  # no time stamps, no proof of haste
    by_id = (gap < SAME_ID_NS) & same_id & (ip_id[1:] != 0)
    is_echo = np.concatenate(([False], (identity[1:] == identity[:-1]) & (at_once | by_id)))
    # A responder does answer twice at once when one repeated fragment completes a request and
    # fragment 1 arrives just after it. Time alone convicts a fragmented response only in a
    # capture that has other duplicates too.
    is_response = content["flags"][order] & RESPONSE_FLAG > 0
    may_be_real = (is_response & (content["total"][order] > 1) & (ip_id == 0))[1:]
    if not (is_echo[1:] & ~(may_be_real & (tap[1:] == tap[:-1]))).any():
        is_echo[:] = False
    original = np.maximum.accumulate(np.where(is_echo, 0, np.arange(len(order))))

    # What is left can still be one packet at distant taps, but only if its taps differ.
    doubtful = (identity[1:] == identity[:-1]) & (tap[1:] != tap[:-1]) & ~is_echo[1:]
    bounds = run_bounds(identity)
    for group in np.unique(np.searchsorted(bounds, np.flatnonzero(doubtful), "right")).tolist():
        span = slice(bounds[group - 1], bounds[group])
        columns = (column[span].tolist() for column in (original, time_ns, tap, ip_id))
        original[span] = _match_across_taps(*columns)

    echoes = np.flatnonzero(original != np.arange(len(order)))
    dropped, kept = order[echoes], order[original[echoes]]
    duplicate[dropped] = True
    np.maximum.at(content["ip_packets"], kept, content["ip_packets"][dropped])
    np.logical_and.at(content["partial"], kept, content["partial"][dropped])
    return duplicate


def _match_across_taps(
    originals: list[int], times_ns: list[int], taps: list[int], ip_ids: list[int]
) -> list[int]:
    """For sightings of one packet in time order, the first sighting of each one's transmission."""
    transmissions: list[tuple[int, int, int, set[int]]] = []
    matched: dict[int, tuple[int, int, int, set[int]]] = {}
    for original, time_ns, tap, ip_id in zip(originals, times_ns, taps, ip_ids, strict=True):
        if original not in matched:
            for earlier in reversed(transmissions[-_MOST_IN_FLIGHT:]):
                _, sent_ns, its_id, its_taps = earlier
                in_time = ip_id != 0 or time_ns - sent_ns < _TRANSIT_NS
                if its_id == ip_id and in_time and tap not in its_taps:
                    matched[original] = earlier
                    break
            else:
                matched[original] = (original, time_ns, ip_id, set())
                transmissions.append(matched[original])
        matched[original][3].add(tap)
    return [matched[original][0] for original in originals]
