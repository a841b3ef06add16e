"""Picks the IKEv2 packets out of UDP datagrams, on any port, and makes one row of each."""

import ipaddress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pqike.analysis.capture.columns import HEAD_BYTES, Column, fingerprint
from pqike.analysis.capture.network import TCP, Datagrams
from pqike.analysis.capture.payloads import (
    ENCRYPTED,
    ENCRYPTED_FRAGMENT,
    IKE_HEADER_BYTES,
    Cleartext,
    read_payloads,
)

NAT_T_PORT = 4500
IKE_SA_INIT = 34
INITIATOR_FLAG = 0x08
RESPONSE_FLAG = 0x20
NOT_SHOWN = 255  # in place of a payload type

# All that the counts depend on. Handshakes that went alike are equal in these fields.
CONTENT = np.dtype(
    [
        ("message_id", "u4"),
        ("exchange", "u1"),
        ("flags", "u1"),
        ("number", "u2"),
        ("total", "u2"),
        ("length", "u2"),
        ("cleartext", "u4"),  # an index into `IkeDecoder.cleartexts`
        ("cookie", "u4"),
        ("ip_size", "u4"),
        ("ip_packets", "u2"),
        ("partial", "?"),  # some IP fragment or TCP segment of it was never seen
        ("first_payload", "u1"),  # the type of the first encrypted payload, which is in the clear
        ("over_tcp", "?"),
    ]
)


class Packet(NamedTuple):
    """A row of CONTENT."""

    message_id: int
    exchange: int
    flags: int
    number: int
    total: int
    length: int
    cleartext: int
    cookie: int
    ip_size: int
    ip_packets: int
    partial: bool
    first_payload: int
    over_tcp: bool

    @property
    def is_response(self) -> bool:
        return bool(self.flags & RESPONSE_FLAG)

    @property
    def from_initiator(self) -> bool:
        return bool(self.flags & INITIATOR_FLAG)

    @property
    def exchange_key(self) -> tuple[int, int, bool]:
        """Each peer numbers its own requests, so the last item says if it is the responder's."""
        return self.message_id, self.exchange, self.flags in (0, INITIATOR_FLAG | RESPONSE_FLAG)


SIGHTING = np.dtype(
    [
        ("spi", "u8"),
        ("time_ns", "i8"),
        ("route", "u4"),  # an index into `IkeDecoder.routes`
        ("tap", "u4"),
        ("ip_id", "u4"),
        ("content", CONTENT),
    ],
    align=True,
)

_IKE_PORTS = (500, NAT_T_PORT)
_UDP = np.dtype(
    [("source", ">u2"), ("target", ">u2"), ("length", ">u2"), ("checksum", "u2"), ("marker", "u4")]
)
_UDP_BYTES = 8
_MARKER_BYTES = 4
_HEADER = np.dtype(
    [
        ("spi", ">u8"),
        ("responder_spi", "u8"),
        ("payload", "u1"),
        ("version", "u1"),
        ("exchange", "u1"),
        ("flags", "u1"),
        ("message_id", ">u4"),
        ("length", ">u4"),
        ("first_payload", "u1"),
        ("payload_header", "V3"),
        ("number", ">u2"),  # these two mean something only in an Encrypted Fragment payload
        ("total", ">u2"),
    ]
)


class Route(NamedTuple):
    addresses: bytes
    source_port: int
    target_port: int

    def reversed(self) -> "Route":
        return Route(self.addresses[16:] + self.addresses[:16], self.target_port, self.source_port)

    @lru_cache(maxsize=1024)  # noqa: B019 (routes are small and immutable)
    def endpoints(self) -> tuple[str, str]:
        return (
            _endpoint(self.addresses[:16], self.source_port),
            _endpoint(self.addresses[16:], self.target_port),
        )


def _endpoint(packed: bytes, port: int) -> str:
    address = ipaddress.IPv6Address(packed)
    return f"{address.ipv4_mapped}:{port}" if address.ipv4_mapped else f"[{address}]:{port}"


class IkeDecoder:
    def __init__(self) -> None:
        self.cleartexts = {Cleartext(): 0}
        self.routes: dict[Route, int] = {}
        self.address_pairs: set[int] = set()
        self.ikev1_packets = 0
        self.cut_packets = 0
        self.malformed_packets = 0

    def decode(self, datagrams: Datagrams) -> tuple[Column, Datagrams]:
        """A SIGHTING for each IKEv2 packet, and the datagrams that are not IKE."""
        heads, rows = datagrams.heads, datagrams.rows
        udp = heads.read(rows["index"], rows["start"], _UDP)
        udp_length = udp["length"].astype(np.int64)
        # A zero marker comes first wherever ESP shares the port (RFC 3948, 2.2). Port numbers
        # do not tell, since NAT changes them; the Length field does.
        marked_length = heads.read(rows["index"], rows["start"] + 36, ">u4")
        has_marker = (udp["marker"] == 0) & (marked_length == udp_length - 12)
        skipped = _UDP_BYTES + _MARKER_BYTES * has_marker
        start = rows["start"] + skipped
        header = heads.read(rows["index"], start, _HEADER)
        readable = np.minimum(rows["captured"] - skipped, HEAD_BYTES - start)

        has_header = (readable >= IKE_HEADER_BYTES) & (header["length"] == udp_length - skipped)
        has_header &= (header["spi"] != 0) & (header["length"] >= IKE_HEADER_BYTES)
        major_version = header["version"] >> 4
        is_v1 = has_header & (major_version == 1)
        is_v2 = has_header & (major_version == 2) & (header["exchange"] >= IKE_SA_INIT)
        is_fragment = header["payload"] == ENCRYPTED_FRAGMENT
        is_v2 &= (header["payload"] == ENCRYPTED) | (
            readable >= np.minimum(header["length"], _HEADER.itemsize)
        )
        is_v2 &= ~is_fragment | (readable >= _HEADER.itemsize)
        self.ikev1_packets += int(is_v1.sum())
        left = ~is_v1 & ~is_v2
        others = datagrams.where(left & ~self._count_unreadable(rows, udp, left, has_header))

        rows, udp, header = rows.compress(is_v2), udp.compress(is_v2), header.compress(is_v2)
        sightings = np.zeros(len(rows), SIGHTING)
        sightings["spi"] = header["spi"]
        # An exchange lasts from the start of its request to the end of its response.
        is_response = header["flags"] & RESPONSE_FLAG > 0
        sightings["time_ns"] = rows["time_ns"] + rows["lasted_ns"] * is_response
        sightings["ip_id"] = rows["ip_id"]
        sightings["route"] = self._route_numbers(rows, udp)
        sightings["tap"] = fingerprint(rows["tap"], sightings["route"])
        content = sightings["content"]
        for name in ("message_id", "exchange", "length"):
            content[name] = header[name]
        content["flags"] = header["flags"] & (INITIATOR_FLAG | RESPONSE_FLAG)
        for name in ("number", "total"):
            content[name] = np.where(is_fragment[is_v2], header[name], 1)
        content["ip_size"], content["ip_packets"] = rows["ip_size"], rows["ip_packets"]
        content["partial"] = rows["partial"]
        content["over_tcp"] = rows["protocol"] == TCP
        is_encrypted = np.isin(header["payload"], (ENCRYPTED, ENCRYPTED_FRAGMENT))
        is_shown = is_encrypted & (readable[is_v2] > IKE_HEADER_BYTES)
        content["first_payload"] = np.where(is_shown, header["first_payload"], NOT_SHOWN)
        in_clear = np.flatnonzero(~is_encrypted)
        self._read_cleartext(
            datagrams, rows.take(in_clear), start[is_v2][in_clear], content, in_clear
        )

        in_range = (content["number"] >= 1) & (content["number"] <= content["total"])
        self.malformed_packets += int((~in_range).sum())
        return sightings.compress(in_range), others

    def _count_unreadable(
        self, rows: Column, udp: Column, left: Column, has_header: Column
    ) -> Column:
        """Count what should have been IKE; ESP and keepalives have no zero marker."""
        on_500, on_4500 = ((udp["source"] == port) | (udp["target"] == port) for port in _IKE_PORTS)
        expected = (on_500 & ~on_4500) | (on_4500 & (udp["marker"] == 0)) | has_header
        unreadable: Column = left & expected & (udp["length"] >= _UDP_BYTES + IKE_HEADER_BYTES)
        needed = np.minimum(udp["length"], _UDP_BYTES + _MARKER_BYTES + _HEADER.itemsize)
        is_cut = rows["captured"] < needed
        self.cut_packets += int((unreadable & is_cut).sum())
        self.malformed_packets += int((unreadable & ~is_cut).sum())
        return unreadable

    def _route_numbers(self, rows: Column, udp: Column) -> Column:
        address_pairs = fingerprint(*rows["addresses"].T)
        _, first, inverse = np.unique(
            fingerprint(address_pairs, udp["source"], udp["target"]),
            return_index=True,
            return_inverse=True,
        )
        self.address_pairs.update(address_pairs[first].tolist())
        routes = map(
            Route,
            rows["addresses"][first].view("V32").ravel().tolist(),
            udp["source"][first].tolist(),
            udp["target"][first].tolist(),
        )
        numbers = [self.routes.setdefault(route, len(self.routes)) for route in routes]
        return np.array(numbers, np.uint32)[inverse]

    def _read_cleartext(
        self, datagrams: Datagrams, rows: Column, starts: Column, content: Column, at: Column
    ) -> None:
        packets, known, found = datagrams.heads.packets, self.cleartexts, []
        for index, start, end, length in zip(
            rows["index"].tolist(),
            starts.tolist(),
            (rows["start"] + rows["captured"]).tolist(),
            content["length"][at].tolist(),
            strict=True,
        ):
            cleartext, cookie, fragment = read_payloads(packets[index][start:end], length)
            found.append((known.setdefault(cleartext, len(known)), cookie, *fragment))
        columns = np.array(found, np.int64).reshape(-1, 4).T
        for name, column in zip(("cleartext", "cookie", "number", "total"), columns, strict=True):
            content[name][at] = column
