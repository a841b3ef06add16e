"""Finds the IP packets and fragments under the link headers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pqike.analysis.capture.columns import HEAD_BYTES, Column, Heads, fingerprint
from pqike.analysis.capture.files import Frames
from pqike.analysis.capture.tunnels import ETHER_TYPES, IP_TYPES, VLAN_TYPES
from pqike.analysis.capture.unread import CUT_SHORT, TOO_DEEP, Unread

TCP, UDP, ESP = 6, 17, 50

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
        ("more_fragments", "?"),
        ("partial", "?"),  # some IP fragment or TCP segment of it was never seen
        ("protocol", "u1"),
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
_PPPOE_SESSION = 0x8864
_PPP_IP_TYPES = (0x0021, 0x0057)
_MOST_NESTED_HEADERS = 8
_TRANSPORT_BYTES = 48  # UDP, the non-ESP marker, and the IKE and fragment headers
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

    def where(self, chosen: Column) -> "Datagrams":
        return self if chosen.all() else Datagrams(self.heads, self.rows.compress(chosen))


class Rebuilt(NamedTuple):
    """A datagram made from several packets. The fields after the payload are IP_PACKET's."""

    first_row: bytes
    payload: bytes
    time_ns: int
    lasted_ns: int
    ip_id: int
    ip_size: int
    ip_packets: int
    size: int
    partial: bool


def rebuilt_datagrams(rebuilt: list[Rebuilt]) -> Datagrams:
    payloads, names = [one.payload for one in rebuilt], Rebuilt._fields[2:]
    rows = np.frombuffer(b"".join(one.first_row for one in rebuilt), IP_PACKET).copy()
    facts = np.array([one[2:] for one in rebuilt], np.int64).reshape(-1, len(names))
    for name, column in zip(names, facts.T, strict=True):
        rows[name] = column
    rows["index"] = np.arange(len(rows))
    rows["start"] = 0
    rows["captured"] = [len(payload) for payload in payloads]
    return Datagrams(Heads(payloads), rows)


def find_ip(frames: Frames, unread: Unread) -> tuple[Datagrams, list[Frames]]:
    """The IP packets, and the frames that have a further header before IP."""
    heads = Heads(frames.data)
    lengths = np.fromiter(map(len, frames.data), np.int64, len(frames.data))
    found, inner = [np.zeros(0, IP_PACKET)], []
    for link_type in np.unique(frames.link_type).tolist():
        index = np.flatnonzero(frames.link_type == link_type)
        if link_type not in _LINKS:
            unread.count_link_type(link_type, len(index))
            continue
        start, ether_type = _skip_link(heads, index, *_LINKS[link_type])
        # The first eight bytes hold Ethernet's next hop, SLL's direction or SLL2's interface.
        link_header = heads.read(index, np.zeros_like(index), "u8")
        if _LINKS[link_type][1] is None:
            link_header[:] = 0
        tap = fingerprint(frames.interface[index], link_header, start)
        is_ip = np.isin(ether_type, IP_TYPES)
        is_cut = lengths[index] < start + np.where(is_ip, _IPV4.itemsize, 0)
        unread.count(CUT_SHORT, int(is_cut.sum()))
        is_wrapped = np.isin(ether_type, list(ETHER_TYPES)) & ~is_ip & ~is_cut
        if is_wrapped.any():
            columns = (column[is_wrapped] for column in (index, start, ether_type, tap))
            inner.append(_wrapped_frames(frames, *columns))
        version = np.where(is_ip & ~is_cut, heads.read(index, start, "u1") >> 4, 0)
        other = ~np.isin(version, (4, 6)) & ~is_wrapped & ~is_cut
        unread.search(heads, index[other], "EtherType {:#06x}", ether_type[other])
        for number, decode in ((4, _decode_ipv4), (6, _decode_ipv6)):
            chosen = version == number
            if not chosen.any():
                continue
            rows = np.zeros(chosen.sum(), IP_PACKET)
            rows["index"] = at = index[chosen]
            is_sound, hops = decode(heads, rows, start[chosen], lengths[at])
            rows["time_ns"] = frames.time_ns[at]
            rows["partial"] = frames.partial[at]
            rows["tap"] = fingerprint(tap[chosen], hops)
            rows["ip_packets"] = 1
            rows["captured"] = np.minimum(lengths[at] - rows["start"], rows["size"])
            is_sound &= rows["size"] > 0
            too_deep = is_sound & (rows["start"] > HEAD_BYTES - _TRANSPORT_BYTES)
            too_short = is_sound & ~too_deep & (rows["captured"] < np.minimum(rows["size"], 8))
            unread.count(TOO_DEEP, int(too_deep.sum()))
            unread.count(CUT_SHORT, int(too_short.sum()))
            found.append(rows.compress(is_sound & ~too_deep & ~too_short))
    return Datagrams(heads, found[-1] if len(found) == 2 else np.concatenate(found)), inner


def _skip_link(
    heads: Heads, index: Column, header_length: int, type_offset: int | None
) -> tuple[Column, Column]:
    """Where each frame's payload starts, and its EtherType."""
    start = np.full(len(index), header_length)
    if type_offset is None:
        return start, np.full(len(index), IP_TYPES[0])
    ether_type = heads.read(index, np.full(len(index), type_offset), ">u2")
    for _ in range(_MOST_NESTED_HEADERS):
        tagged = np.isin(ether_type, VLAN_TYPES)
        if not tagged.any():
            break
        ether_type[tagged] = heads.read(index[tagged], start[tagged] + 2, ">u2")
        start[tagged] += 4
    # Plain IP over PPPoE is common enough to be worth doing here, for all frames at once.
    pppoe = np.flatnonzero(ether_type == _PPPOE_SESSION)
    plain = pppoe[np.isin(heads.read(index[pppoe], start[pppoe] + 6, ">u2"), _PPP_IP_TYPES)]
    ether_type[plain] = IP_TYPES[0]
    start[plain] += 8
    return start, ether_type


def _wrapped_frames(
    frames: Frames, index: Column, start: Column, ether_type: Column, tap: Column
) -> Frames:
    data = [frames.data[one][at:] for one, at in zip(index.tolist(), start.tolist(), strict=True)]
    link_type = np.array([ETHER_TYPES[one] for one in ether_type.tolist()])
    return Frames(data, frames.time_ns[index], link_type, tap, frames.partial[index])


def _decode_ipv4(heads: Heads, rows: Column, start: Column, end: Column) -> tuple[Column, Column]:
    header = heads.read(rows["index"], start, _IPV4)
    header_length = (header["version"] & 15).astype(np.int64) * 4
    mapped = np.zeros((len(rows), 8), np.uint32)
    mapped[:, 2::4] = _IPV4_MAPPED
    mapped[:, 3::4] = header["addresses"]
    rows["addresses"] = mapped.view(np.uint64)
    rows["ip_id"] = header["id"]
    # A sender that leaves TCP segmentation to its network card may leave the length at 0.
    rows["ip_size"] = np.where(header["length"], header["length"], end - start)
    rows["start"] = start + header_length
    rows["size"] = rows["ip_size"] - header_length
    rows["fragment_offset"] = (header["fragment"] & 0x1FFF) * 8
    rows["more_fragments"] = header["fragment"] & 0x2000
    rows["protocol"] = header["protocol"]
    return header_length >= 20, header["ttl"]


def _decode_ipv6(heads: Heads, rows: Column, start: Column, end: Column) -> tuple[Column, Column]:
    header = heads.read(rows["index"], start, _IPV6)
    rows["addresses"] = header["addresses"]
    rows["ip_size"] = np.where(
        header["length"], header["length"].astype(np.int64) + _IPV6.itemsize, end - start
    )
    following, position = header["next"].copy(), start + _IPV6.itemsize
    for _ in range(_MOST_NESTED_HEADERS):
        # What follows a Fragment header belongs to the datagram, and is not whole yet.
        is_whole = ~rows["more_fragments"] & (rows["fragment_offset"] == 0)
        extended = np.flatnonzero(np.isin(following, (*_IPV6_SKIPPED, _IPV6_FRAGMENT)) & is_whole)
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
    rows["protocol"] = following
    return np.ones(len(rows), bool), header["hops"]
