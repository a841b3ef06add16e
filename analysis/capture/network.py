"""Finds the UDP packets, and the IP fragments of them, under the link and IP headers."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pqike.analysis.capture.columns import HEAD_BYTES, Column, Heads, fingerprint
from pqike.analysis.capture.files import Frames

IP_PACKET = np.dtype(
    [
        ("index", "i8"),  # into `Datagrams.heads`
        ("time_ns", "i8"),
        ("lasted_ns", "i8"),  # from its earliest IP fragment to its latest
        ("tap", "u8"),  # a hash of what tells capture points apart
        ("addresses", "u8", 4),  # source and destination in network order, IPv4-mapped
        ("ip_id", "u4"),
        ("ip_size", "i4"),  # of the largest IP packet
        ("ip_packets", "i4"),
        ("start", "i4"),  # of the IP payload
        ("size", "i4"),  # of the IP payload, by the IP header
        ("captured", "i4"),  # how much of the IP payload the file holds
        ("fragment_offset", "i4"),
        ("more_fragments", "?"),  # after reassembly: some IP fragment was never seen
    ],
    align=True,
)

# Link type: (header length, offset of its EtherType or None where the IP version decides).
_LINKS: dict[int, tuple[int, int | None]] = {
    0: (4, None),  # BSD loopback
    1: (14, 12),  # Ethernet
    12: (0, None),  # raw IP, as most systems number it
    14: (0, None),  # raw IP, as OpenBSD numbers it
    101: (0, None),  # raw IP
    108: (4, None),  # OpenBSD loopback
    113: (16, 14),  # Linux SLL
    228: (0, None),  # IPv4
    229: (0, None),  # IPv6
    276: (20, 0),  # Linux SLL2
}
_VLAN_TYPES = (0x8100, 0x88A8, 0x9100)
_IP_TYPES = (0x0800, 0x86DD)
_PPPOE_SESSION = 0x8864
_PPP_IP_TYPES = (0x0021, 0x0057)
_MOST_NESTED_HEADERS = 8
_UDP = 17
_IPV6_FRAGMENT = 44
_IPV6_SKIPPED = (0, 43, 60)  # hop-by-hop, routing and destination options

_IPV4 = np.dtype(
    {
        "names": ["version", "length", "id", "fragment", "ttl", "protocol", "addresses"],
        "formats": ["u1", ">u2", ">u2", ">u2", "u1", "u1", "(2,)u4"],
        "offsets": [0, 2, 4, 6, 8, 9, 12],
    }
)
_IPV6 = np.dtype(
    [("flow", "u4"), ("length", ">u2"), ("next", "u1"), ("hops", "u1"), ("addresses", "u8", 4)]
)
_IPV6_EXTENSION = np.dtype([("next", "u1"), ("length", "u1"), ("fragment", ">u2"), ("id", ">u4")])
_IPV4_MAPPED = np.frombuffer(b"\0\0\xff\xff", np.uint32)[0]


@dataclass(slots=True)
class Datagrams:
    heads: Heads
    rows: Column  # of IP_PACKET


def find_udp(frames: Frames, unknown_links: Counter[int]) -> Datagrams:
    """ICMP errors are not UDP, so the IKE packets that they quote never get past here."""
    heads = Heads(frames.data)
    lengths = np.fromiter(map(len, frames.data), np.int64, len(frames.data))
    found = [np.zeros(0, IP_PACKET)]
    for link_type in np.unique(frames.link_type).tolist():
        index = np.flatnonzero(frames.link_type == link_type)
        if link_type not in _LINKS:
            unknown_links[link_type] += len(index)
            continue
        index, start, link_tap = _skip_link(heads, index, *_LINKS[link_type])
        version = heads.read(index, start, "u1") >> 4
        for number, decode in ((4, _decode_ipv4), (6, _decode_ipv6)):
            chosen = version == number
            if not chosen.any():
                continue
            rows = np.zeros(chosen.sum(), IP_PACKET)
            rows["index"] = at = index[chosen]
            is_udp, hops = decode(heads, rows, start[chosen])
            rows["time_ns"] = frames.time_ns[at]
            rows["tap"] = fingerprint(frames.interface[at], link_tap[chosen], start[chosen], hops)
            rows["ip_packets"] = 1
            rows["captured"] = np.minimum(lengths[at] - rows["start"], rows["size"])
            usable = is_udp & (rows["captured"] >= 0) & (rows["start"] < HEAD_BYTES)
            found.append(rows.compress(usable))
    return Datagrams(heads, found[-1] if len(found) == 2 else np.concatenate(found))


def _skip_link(
    heads: Heads, index: Column, header_length: int, type_offset: int | None
) -> tuple[Column, Column, Column]:
    """The frames that hold IP, where it starts, and what their link header says of the tap."""
    zero = np.zeros_like(index)
    start = zero + header_length
    if type_offset is None:
        return index, start, zero
    ether_type = heads.read(index, zero + type_offset, ">u2")
    for _ in range(_MOST_NESTED_HEADERS):
        tagged = np.isin(ether_type, _VLAN_TYPES)
        if not tagged.any():
            break
        ether_type[tagged] = heads.read(index[tagged], start[tagged] + 2, ">u2")
        start[tagged] += 4
    is_ip = np.isin(ether_type, _IP_TYPES)
    pppoe = ether_type == _PPPOE_SESSION
    is_ip[pppoe] = np.isin(heads.read(index[pppoe], start[pppoe] + 6, ">u2"), _PPP_IP_TYPES)
    start[pppoe] += 8
    # The first eight bytes hold Ethernet's next hop, SLL's direction or SLL2's interface.
    return index[is_ip], start[is_ip], heads.read(index, zero, "u8")[is_ip]


def _decode_ipv4(heads: Heads, rows: Column, start: Column) -> tuple[Column, Column]:
    header = heads.read(rows["index"], start, _IPV4)
    header_length = (header["version"] & 15).astype(np.int64) * 4
    mapped = np.zeros((len(rows), 8), np.uint32)
    mapped[:, 2::4] = _IPV4_MAPPED
    mapped[:, 3::4] = header["addresses"]
    rows["addresses"] = mapped.view(np.uint64)
    rows["ip_id"] = header["id"]
    rows["ip_size"] = header["length"]
    rows["start"] = start + header_length
    rows["size"] = header["length"] - header_length
    rows["fragment_offset"] = (header["fragment"] & 0x1FFF) * 8
    rows["more_fragments"] = header["fragment"] & 0x2000
    return (header["protocol"] == _UDP) & (header_length >= 20), header["ttl"]


def _decode_ipv6(heads: Heads, rows: Column, start: Column) -> tuple[Column, Column]:
    header = heads.read(rows["index"], start, _IPV6)
    rows["addresses"] = header["addresses"]
    rows["ip_size"] = header["length"].astype(np.int64) + _IPV6.itemsize
    following, position = header["next"].copy(), start + _IPV6.itemsize
    for _ in range(_MOST_NESTED_HEADERS):
        extended = np.flatnonzero(np.isin(following, (*_IPV6_SKIPPED, _IPV6_FRAGMENT)))
        if not len(extended):
            break
        extension = heads.read(rows["index"][extended], position[extended], _IPV6_EXTENSION)
        is_fragment = following[extended] == _IPV6_FRAGMENT
        fragments, fields = extended[is_fragment], extension[is_fragment]
        rows["ip_id"][fragments] = fields["id"]
        rows["fragment_offset"][fragments] = fields["fragment"] & 0xFFF8
        rows["more_fragments"][fragments] = fields["fragment"] & 1
        position[extended] += 8 + np.where(is_fragment, 0, extension["length"].astype(np.int64) * 8)
        following[extended] = extension["next"]
    rows["start"] = position
    rows["size"] = start + rows["ip_size"] - position
    return following == _UDP, header["hops"]
