"""The output of ping on Windows, which has one line for each probe and no numbers.

It is read by its layout, since Windows translates the words.
"""

import itertools
import re

from pqike.analysis.spec.trace import steps

_TIMEOUT_S = 4
"""The default of /w. The next probe is sent only after it."""

# "Reply from 192.0.2.1: bytes=32 time=46ms TTL=57", and without bytes and TTL over IPv6.
_REPLY = re.compile(r"[=<] ?(\d{1,9}) ?[^\d\s,]{1,4}\s*(?:TTL=\d+)?$")
_RECOGNISED = re.compile(r"[=<] ?\d+ ?\S{1,4} TTL=\d|: \w+[=<]\d+ ?ms\s*$|Pinging .* bytes of data")
# "Pinging 192.0.2.1 with 32 bytes of data:" has a size, and "Ping statistics for ...:" has none.
_HEADER = re.compile(r" \d{1,5} [^\d:]+:$")
_TOTALS = re.compile(r"= ?\d[^=]*=")
# An ICMP error comes at once, and names the address of its sender.
_ERROR = re.compile(r"failure|(\.\d{1,3}){3}\W?:|::|(:[\da-f]{1,4}){7}")


def recognises(lines: list[str]) -> bool:
    return any(_RECOGNISED.search(line[: steps.LONGEST_LINE]) for line in lines)


def _probes(lines: list[str]) -> tuple[list[float | None], list[bool]]:
    """Each probe's round-trip time, and whether ping waited for it in vain."""
    rtts: list[float | None] = []
    timed_out: list[bool] = []
    # Outside a call, a sentence is a lost probe only if a reply follows it before any header.
    # That is so in an excerpt, and after the statistics that Ctrl+Break prints.
    certain, probing = 0, False
    for whole in lines:
        line = whole[: steps.LONGEST_LINE].strip()
        if line.endswith(":"):
            probing = bool(_HEADER.search(line))
            del rtts[certain:], timed_out[certain:]
        elif (reply := _REPLY.search(line)) and ("TTL" in line or not _TOTALS.search(line)):
            rtts.append(float(reply[1]))
            timed_out.append(False)
            probing = True
        elif line.endswith((".", "\u3002", "\ufffd")) and not line.startswith("#"):
            rtts.append(None)
            timed_out.append(not _ERROR.search(line))
        if probing:
            certain = len(rtts)
    return rtts[:certain], timed_out[:certain]


def read(lines: list[str], interval_s: float) -> steps.Trace:
    rtts, timed_out = _probes(lines)
    each_s, note = steps.interval(interval_s, 0)
    # Between two time-outs the link was down all the while. After the last one, that is unknown.
    wait_s = 0 if interval_s else _TIMEOUT_S
    gaps = [wait_s if wait_s and all(pair) else each_s for pair in itertools.pairwise(timed_out)]
    if wait_s in gaps:
        note += f", and {wait_s} s from one time-out to the next"
    return steps.probes(list(itertools.accumulate(gaps, initial=0.0)), rtts, note)
