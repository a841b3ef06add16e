"""Kernel counters, read where the daemons run, which under Docker may be a virtual machine."""

import os
from collections import Counter
from pathlib import Path


def _snmp() -> Counter[str]:
    """This namespace's counters, with those of IPv6 added to their IPv4 namesakes."""
    counters: Counter[str] = Counter()
    rows = [row.split() for row in Path("/proc/net/snmp").read_text().splitlines()]
    for (group, *names), (_, *values) in zip(rows[::2], rows[1::2], strict=True):
        counters.update({group[:-1] + n: int(v) for n, v in zip(names, values, strict=True)})
    if (ipv6 := Path("/proc/net/snmp6")).exists():
        for name, value in map(str.split, ipv6.read_text().splitlines()):
            counters[name.replace("6", "", 1)] += int(value)
    return counters


def socket_drops() -> int:
    """UDP datagrams that were dropped because a socket's buffer was full."""
    counters = _snmp()
    return counters["UdpRcvbufErrors"] + counters["UdpSndbufErrors"]


def kernel_drops() -> int:
    """Packets that arrived and were dropped on the way to the socket.

    A reassembly that times out is not counted, since a lost IP fragment causes that.
    """
    counters, devices = _snmp(), Path("/proc/net/dev").read_text().splitlines()[2:]
    at_interfaces = sum(int(row.partition(":")[2].split()[3]) for row in devices)
    in_reassembly = counters["IpReasmFails"] - counters["IpReasmTimeout"]
    return at_interfaces + in_reassembly + counters["UdpInCsumErrors"]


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
