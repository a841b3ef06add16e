"""Kernel counters, read where the daemons run, which under Docker may be a virtual machine."""

import os
from pathlib import Path


def socket_drops() -> int:
    """UDP datagrams that this network namespace dropped because a socket's buffer was full."""
    rows = Path("/proc/net/snmp").read_text().splitlines()
    names, values = (row.split() for row in rows if row.startswith("Udp:"))
    counters = dict(zip(names, values, strict=True))
    if (ipv6 := Path("/proc/net/snmp6")).exists():
        counters |= dict(row.split() for row in ipv6.read_text().splitlines())
    keys = ("RcvbufErrors", "SndbufErrors", "Udp6RcvbufErrors", "Udp6SndbufErrors")
    return sum(int(counters.get(key, 0)) for key in keys)


def busy_seconds() -> float:
    """CPU time that went to any work on our cores, apart from niced work, which gives way."""
    ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    ticks = 0
    for row in Path("/proc/stat").read_text().splitlines():
        name, *columns = row.split()
        if name in ours:
            user, _nice, system, _idle, _iowait, irq, softirq, steal = map(int, columns[:8])
            ticks += user + system + irq + softirq + steal
    return ticks / os.sysconf("SC_CLK_TCK")
