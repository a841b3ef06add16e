"""Wraps UDP payloads in IP, link and file headers, in every form that the analyser reads."""

import gzip
import struct
from dataclasses import dataclass
from typing import NamedTuple

LINK_TYPES = {
    "ethernet": 1,
    "vlan": 1,
    "qinq": 1,
    "pppoe": 1,
    "sll": 113,
    "sll2": 276,
    "raw": 101,
    "loopback": 0,
    "openbsd-loopback": 108,
}


class Frame(NamedTuple):
    time_ns: int
    data: bytes


@dataclass(frozen=True)
class Wire:
    link: str = "ethernet"
    ipv6: bool = False
    extension_header: bool = False  # IPv4 options, or IPv6 hop-by-hop options
    mtu: int = 1500
    ttl: int = 64
    constant_ip_id: int | None = None  # for unfragmented packets
    initiator_ports: tuple[int, int] = (500, 4500)
    responder_ports: tuple[int, int] = (500, 4500)

    def frames(self, sent):
        return [frame for ip_id, one in enumerate(sent, 1) for frame in self.wrap(one, ip_id)]

    def wrap(self, sent, ip_id):
        ports = [self.initiator_ports[sent.floated], self.responder_ports[sent.floated]]
        ports = ports if sent.from_initiator else ports[::-1]
        udp = struct.pack(">HHHH", *ports, 8 + len(sent.payload), 0) + sent.payload
        packets = self.ip(udp, sent.from_initiator, ip_id)
        return [Frame(sent.time_ns, self.link_header(packet) + packet) for packet in packets]

    def ip(self, payload, from_initiator, ip_id, protocol=17):
        header_bytes = (40 if self.ipv6 else 20) + 8 * self.extension_header
        hosts = (1, 2) if from_initiator else (2, 1)
        build = self._ipv6 if self.ipv6 else self._ipv4
        if header_bytes + len(payload) <= self.mtu:
            ip_id = ip_id if self.constant_ip_id is None else self.constant_ip_id
            return [build(payload, hosts, protocol, ip_id, 0, False)]
        step = (self.mtu - header_bytes - 8 * self.ipv6) // 8 * 8
        return [
            build(payload[at : at + step], hosts, protocol, ip_id, at, at + step < len(payload))
            for at in range(0, len(payload), step)
        ]

    def _ipv4(self, payload, hosts, protocol, ip_id, offset, more):
        options = b"\1" * 8 * self.extension_header
        length, fragment = 20 + len(options) + len(payload), more << 13 | offset // 8
        fields = (0x45 + len(options) // 4, length, ip_id % 65536, fragment, self.ttl, protocol)
        addresses = b"".join(bytes([192, 0, 2, host]) for host in hosts)
        return struct.pack(">BxHHHBB2x", *fields) + addresses + options + payload

    def _ipv6(self, payload, hosts, protocol, ip_id, offset, more):
        if offset or more:
            protocol, payload = 44, struct.pack(">BxHI", protocol, offset | more, ip_id) + payload
        if self.extension_header:
            protocol, payload = 0, bytes([protocol, 0, 1, 4, 0, 0, 0, 0]) + payload
        addresses = b"".join(b"\x20\x01\x0d\xb8" + host.to_bytes(12) for host in hosts)
        return struct.pack(">IHBB", 6 << 28, len(payload), protocol, self.ttl) + addresses + payload

    def link_header(self, packet):
        kind, macs = b"\x86\xdd" if self.ipv6 else b"\x08\x00", b"\2" * 12
        family = 24 if self.ipv6 else 2
        match self.link:
            case "ethernet":
                return macs + kind
            case "vlan":
                return macs + b"\x81\x00\0\7" + kind
            case "qinq":
                return macs + b"\x88\xa8\0\5\x81\x00\0\7" + kind
            case "pppoe":
                protocol = 0x57 if self.ipv6 else 0x21
                return macs + struct.pack(">HBxHHH", 0x8864, 0x11, 1, len(packet) + 2, protocol)
            case "sll":
                return struct.pack(">HHH8s", 0, 1, 6, macs[:6]) + kind
            case "sll2":
                return kind + struct.pack(">2xIHBB8s", 2, 1, 0, 6, macs[:6])
            case "loopback":
                return family.to_bytes(4, "little")
            case "openbsd-loopback":
                return family.to_bytes(4, "big")
        return b""


@dataclass(frozen=True)
class FileForm:
    pcapng: bool = False
    order: str = "<"
    nanoseconds: bool = True
    gzipped: bool = False
    snap_length: int = 262144
    offset_s: int = 0  # pcapng's if_tsoffset

    def encode(self, frames, link_type=1):
        data = self.header(link_type) + b"".join(map(self.record, frames))
        return gzip.compress(data, 1, mtime=0) if self.gzipped else data

    def header(self, link_type=1):
        if not self.pcapng:
            magic = 0xA1B23C4D if self.nanoseconds else 0xA1B2C3D4
            return self._pack("IHH8xII", magic, 2, 4, self.snap_length, link_type)
        section = self.block(0x0A0D0D0A, self._pack("IHHq", 0x1A2B3C4D, 1, 0, -1))
        options = self._pack("HHB3x", 9, 1, 9) if self.nanoseconds else b""
        if self.offset_s:
            options += self._pack("HHq", 14, 8, self.offset_s)
        return section + self.block(1, self._pack("H2xI", link_type, self.snap_length) + options)

    def record(self, frame):
        data, per_second = frame.data[: self.snap_length], 10**9 if self.nanoseconds else 10**6
        ticks, lengths = frame.time_ns * per_second // 10**9, (len(data), len(frame.data))
        if self.pcapng:
            return self.block(6, self._pack("5I", 0, *divmod(ticks, 1 << 32), *lengths) + data)
        return self._pack("4I", *divmod(ticks, per_second), *lengths) + data

    def _pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def block(self, kind, body):
        body += b"\0" * (-len(body) % 4)
        return self._pack("II", kind, len(body) + 12) + body + self._pack("I", len(body) + 12)
