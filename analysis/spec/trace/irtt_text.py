"""What `irtt client` prints: a line for each reply, and a summary."""

import re
from functools import lru_cache

from pqike.analysis.spec.trace import irtt, steps
from pqike.errors import InputError

_REPLY = re.compile(r"\bseq=(\d{1,10}) rtt=(\S+)(?: rd=\S+)?(?: sd=(\S+))?")
_DURATION = re.compile(r"duration: (\S+) \(wait (\S+)\)")
_TOTALS = re.compile(r"packets sent/received: (\d{1,10})/(\d{1,10})")
_AT_SERVER = re.compile(r"server packets received: (\d{1,10})/")
_PART = re.compile(r"(\d{1,12}(?:\.\d+)?)(h|ms|ns|m|s|[^\d.]{1,2}s)")
# Any other unit is µs, in whatever code page the terminal had.
_MILLISECONDS = {"h": 3.6e6, "m": 6e4, "s": 1e3, "ms": 1.0, "ns": 1e-6}


@lru_cache(maxsize=1 << 16)
def _ms(text: str) -> float:
    """A duration as Go writes it, such as 1m2.5s."""
    if not (parts := _PART.findall(text)):
        raise InputError(f"{text[:40]} is not a time")
    total = sum(float(number) * _MILLISECONDS.get(unit, 1e-3) for number, unit in parts)
    return -total if text.startswith("-") else total


def recognises(lines: list[str]) -> bool:
    return any(_REPLY.search(line) or "[Connecting] connecting to" in line for line in lines)


def _direction_of_losses(summary: str, sent: int, received: int) -> irtt.Lost:
    """The summary has each direction's total, which names a probe's only if one total is 0."""
    if not (at_server := _AT_SERVER.search(summary)):
        return "true"
    if int(at_server[1]) == sent:
        return "true_down"
    return "true_up" if int(at_server[1]) == received else "true"


def read(lines: list[str], interval_s: float) -> steps.Trace:
    rtts: dict[int, float] = {}
    uplinks: dict[int, float] = {}
    others = []
    for position, line in enumerate(lines, 1):
        if not (reply := _REPLY.search(line)):
            others.append(line[: steps.LONGEST_LINE])
            continue
        if (number := int(reply[1])) in rtts:
            raise InputError(f"line {position}: seq={number} comes twice; keep one run in a file")
        rtts[number] = _ms(reply[2])
        if reply[3]:
            uplinks[number] = _ms(reply[3])
    if not rtts:
        raise InputError("it lists no reply; record without -q, or give the JSON of -o")

    summary, recorded_s = "\n".join(others), 0.0
    first, end = 0 if "[Connect" in summary else min(rtts), max(rtts) + 1
    lost: irtt.Lost = "true"
    if totals := _TOTALS.search(summary):
        sent, received = int(totals[1]), int(totals[2])
        first, end = 0 if received <= len(rtts) else first, max(end, sent)
        lost = _direction_of_losses(summary, sent, received)
        if (duration := _DURATION.search(summary)) and sent > 1:
            recorded_s = (_ms(duration[1]) - _ms(duration[2])) / 1000 / (sent - 1)
    steps.limit_samples(end - first)
    numbers = range(first, end)
    probes = irtt.Probes(
        ["false" if number in rtts else lost for number in numbers],
        list(map(rtts.get, numbers)),
        list(map(uplinks.get, numbers)),
    )
    return irtt.trace(probes, *steps.interval(interval_s, recorded_s))
