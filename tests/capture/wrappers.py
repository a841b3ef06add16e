"""Puts IP packets into tunnels and link headers, from the layouts in their specifications."""

import struct
from itertools import count

from tests.capture.wire import Frame, Wire

_ip_ids = count(1)


def ether_type(packet):
    return 0x86DD if packet[0] >> 4 == 6 else 0x0800


def ethernet(packet, kind=None, macs=b"\2" * 12):
    return macs + struct.pack(">H", kind or ether_type(packet)) + packet


def ppp(packet):
    return struct.pack(">H", 0x57 if packet[0] >> 4 == 6 else 0x21) + packet


def pppoe(payload):
    return struct.pack(">BxHH", 0x11, 1, len(payload)) + payload


def mpls(payload, labels=1):
    return b"\0\1\0\x40" * (labels - 1) + b"\0\2\1\x40" + payload


def nflog(packet, order="<", prefix=b""):
    attributes = ((1, b"\x08\0\1\0"), (10, prefix + b"\0"), (9, packet))
    return bytes([10 if packet[0] >> 4 == 6 else 2, 0, 0, 5]) + b"".join(
        struct.pack(order + "HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
        for kind, value in attributes
    )


def gre(kind, payload, flags=0):
    return 47, struct.pack(">HH", flags, kind) + b"\0\0\0\1" * flags.bit_count() + payload


def udp(port, payload):
    return 17, struct.pack(">HHHH", 50000, port, 8 + len(payload), 0) + payload


def geneve(kind, payload, option_words=0):
    options = b"\1\2\3\0" * option_words
    return udp(6081, struct.pack(">BxHI", option_words, kind, 0x700) + options + payload)


def gtp_u(payload, flags=0x30, more=b""):
    header = struct.pack(">BBHI", flags, 255, len(more + payload), 9)
    return udp(2152, header + more + payload)


def erspan_iii(payload, fields=0, more=b""):
    return gre(0x22EB, struct.pack(">HHIHH", 0x2000, 1, 0, 0, fields) + more + payload, 0x1000)


def pptp(payload):
    return 47, struct.pack(">HHHHII", 0x3081, 0x880B, len(payload), 1, 5, 4) + payload


# Each gives a link type, and a function from an IP packet to a frame of that type.
LINKS = {
    "nflog": (239, nflog),
    "nflog-big-endian": (239, lambda p: nflog(p, ">")),
    "nflog-long-prefix": (239, lambda p: nflog(p, prefix=b"x" * 301)),
    "ppp": (9, ppp),
    "ppp-with-address": (9, lambda p: b"\xff\3" + ppp(p)),
    "ppp-compressed-protocol": (9, lambda p: ppp(p)[1:]),
    "ppp-hdlc": (50, lambda p: b"\xff\3" + ppp(p)),
    "ppp-with-direction": (204, lambda p: b"\1\xff\3" + ppp(p)),
    "cisco-hdlc": (104, lambda p: b"\x0f\0" + ethernet(p)[12:]),
    "pppoe-alone": (51, lambda p: pppoe(ppp(p))),
    "pppoe-compressed-protocol": (1, lambda p: ethernet(pppoe(ppp(p)[1:]), 0x8864)),
    "pppoe-mpls": (1, lambda p: ethernet(pppoe(b"\2\x81" + mpls(p)), 0x8864)),
    "mpls": (1, lambda p: ethernet(mpls(p), 0x8847)),
    "mpls-stack-in-vlan": (1, lambda p: ethernet(b"\0\7\x88\x47" + mpls(p, 3), 0x8100)),
    "pseudowire": (1, lambda p: ethernet(mpls(bytes(4) + ethernet(p), 2), 0x8847)),
    "pseudowire-bare": (1, lambda p: ethernet(mpls(ethernet(p, macs=b"\x44" * 12), 2), 0x8847)),
}

# Each gives the outer packet's protocol and payload.
TUNNELS = {
    "ip-in-ip": lambda p: (41 if p[0] >> 4 == 6 else 4, p),
    "gre": lambda p: gre(ether_type(p), p),
    "gre-checksum-key-sequence": lambda p: gre(ether_type(p), p, 0xB000),
    "gre-ethernet": lambda p: gre(0x6558, ethernet(p), 0x2000),
    "gre-mpls": lambda p: gre(0x8847, mpls(p)),
    "gre-in-udp": lambda p: udp(4754, gre(ether_type(p), p)[1]),
    "pptp": lambda p: pptp(ppp(p)),
    "erspan-i": lambda p: gre(0x88BE, ethernet(p)),
    "erspan-ii": lambda p: gre(0x88BE, b"\x10\0\0\1\0\0\0\0" + ethernet(p), 0x1000),
    "erspan-iii": lambda p: erspan_iii(ethernet(p)),
    "erspan-iii-subheader": lambda p: erspan_iii(ethernet(p), 1, b"\x0c" + bytes(7)),
    "erspan-iii-ip": lambda p: erspan_iii(p, 2 << 10),
    "vxlan": lambda p: udp(4789, b"\x08\0\0\0\0\0\7\0" + ethernet(p)),
    "vxlan-linux": lambda p: udp(8472, b"\x08\0\0\0\0\0\7\0" + ethernet(p)),
    "vxlan-gpe": lambda p: udp(4790, bytes([12, 0, 0, 2 if p[0] >> 4 == 6 else 1, 0, 0, 7, 0]) + p),
    "geneve": lambda p: geneve(0x6558, ethernet(p)),
    "geneve-options-ip": lambda p: geneve(ether_type(p), p, 63),
    "gtp-u": gtp_u,
    "gtp-u-sequence": lambda p: gtp_u(p, 0x32, b"\0\1\0\0"),
    "gtp-u-5g": lambda p: gtp_u(p, 0x34, b"\0\0\0\x85\1\x10\1\0"),
    "mpls-in-ip": lambda p: (137, mpls(p)),
    "mpls-in-udp": lambda p: udp(6635, mpls(p)),
    "l2tp": lambda p: udp(1701, b"\0\2\0\1\0\1\xff\3" + ppp(p)),
}

ROOMY = Wire(mtu=9000)


def tunnelled(packets, tunnel, outer=ROOMY):
    """Frames of raw IP, inside the tunnel. The outer packets may be fragmented."""
    wrapped = []
    for time_ns, packet in packets:
        protocol, payload = tunnel(packet)
        wrapped += [Frame(time_ns, one) for one in outer.ip(payload, True, next(_ip_ids), protocol)]
    return wrapped
