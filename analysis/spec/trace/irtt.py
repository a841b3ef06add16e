"""irtt's probes, which can show the direction of a delay and of a loss."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from pqike.analysis.spec.trace import steps

Lost = Literal["false", "true", "true_up", "true_down"]
"""irtt's words. With "true", the direction is unknown."""


class Probes(NamedTuple):
    lost: Sequence[Lost]
    rtts_ms: steps.Delays
    uplinks_ms: steps.Delays
    """By the two hosts' clocks, and so off by their difference."""


def trace(probes: Probes, interval_s: float, note: str) -> steps.Trace:
    pairs = zip(probes.rtts_ms, probes.uplinks_ms, strict=True)
    if all(rtt is None or (up is not None and 0 <= up <= rtt) for rtt, up in pairs):
        uplinks, note = probes.uplinks_ms, f"each direction has its own delay; {note}"
    else:
        uplinks = [None if rtt is None else rtt / 2 for rtt in probes.rtts_ms]
        note = f"the clocks show no one-way delays, so each is half the round trip; {note}"
    downlinks = [
        None if rtt is None or up is None else round((rtt - up) * 1e6) / 1e6
        for rtt, up in zip(probes.rtts_ms, uplinks, strict=True)
    ]

    def losses(own: Lost) -> tuple[float, ...]:
        return tuple([100.0 if lost in ("true", own) else 0.0 for lost in probes.lost])

    uplink = steps.timeline(steps.evenly(len(uplinks), interval_s), uplinks, losses("true_up"))
    downlink = replace(uplink, delays_ms=steps.filled(downlinks), losses_pct=losses("true_down"))
    return steps.Trace((uplink, downlink), True, f"{note}; {steps.PROBES_AS_OUTAGES}")
