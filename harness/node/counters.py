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


def interface_drops() -> int:
    """Frames dropped on arrival: for a full backlog, or for an unknown protocol."""
    rows = Path("/proc/net/dev").read_text().splitlines()[2:]
    return sum(int(row.partition(":")[2].split()[3]) for row in rows)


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


def queued_udp_bytes(pid: int) -> int:
    """What waits in the fullest UDP socket of another process's network namespace."""
    tables = (Path(f"/proc/{pid}/net/{name}") for name in ("udp", "udp6"))
    rows = (row for table in tables if table.exists() for row in table.read_text().splitlines()[1:])
    return max((int(row.split()[4].partition(":")[2], 16) for row in rows), default=0)
