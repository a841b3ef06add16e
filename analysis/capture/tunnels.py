"""Opens tunnels, and the link headers of varying length, a packet at a time.

Each opener takes a header with what follows it. It returns the link type of what is inside and
where that starts, or None if it does not know. It raises IndexError where the packet ends early.
"""

from collections.abc import Callable
from typing import TypeAlias

Inside: TypeAlias = tuple[int, int] | None
Opener: TypeAlias = Callable[[bytes], Inside]

# Link types, as tcpdump.org numbers them.
ETHERNET = 1
PPP = 9
PPPOE = 51
RAW_IP = 101
MPLS = 219
# What is compressed or encrypted gets a number that no file can have, so that it is reported.
SCRAMBLED_PPP = -1
MACSEC = -2

L2TP_PORT = 1701

VLAN_TYPES = (0x8100, 0x88A8, 0x9100)
IP_TYPES = (0x0800, 0x86DD)
ETHER_TYPES = {
    **dict.fromkeys(IP_TYPES, RAW_IP),
    0x6558: ETHERNET,
    0x880B: PPP,
    0x8847: MPLS,
    0x8848: MPLS,
    0x8864: PPPOE,
    0x88E5: MACSEC,
}
_FRAME_TYPES = frozenset((*ETHER_TYPES, *VLAN_TYPES))
_PPP_PROTOCOLS = {0x21: RAW_IP, 0x57: RAW_IP, 0xFD: SCRAMBLED_PPP, 0x281: MPLS, 0x283: MPLS}
_VXLAN_GPE_PROTOCOLS = {1: RAW_IP, 2: RAW_IP, 3: ETHERNET, 5: MPLS}
_ERSPAN_FRAME_TYPES = {0: ETHERNET, 2: RAW_IP}
_ERSPAN_I_OR_II, _ERSPAN_III = 0x88BE, 0x22EB
_NFLOG_PAYLOAD = 9
_GTP_USER_DATA = 255


def _short(data: bytes, at: int) -> int:
    return data[at] << 8 | data[at + 1]


def _found(link_type: int | None, start: int) -> Inside:
    return None if link_type is None else (link_type, start)


def _nflog(data: bytes) -> Inside:
    """The attributes are in the capturing host's byte order, which their small types give away."""
    low, high = (0, 1) if data[6] else (1, 0)
    at = 4
    while (length := data[at + low] | data[at + high] << 8) >= 4:
        if data[at + 2 + low] == _NFLOG_PAYLOAD:
            return RAW_IP, at + 4
        at += length + -length % 4
    return None


def _ppp(data: bytes, at: int = 0) -> Inside:
    """The address and control bytes may be left out, and so may the protocol's first byte."""
    if data[at] == 0xFF:
        at += 2
    if data[at] & 1:
        return _found(_PPP_PROTOCOLS.get(data[at]), at + 1)
    return _found(_PPP_PROTOCOLS.get(_short(data, at)), at + 2)


def _hdlc(data: bytes) -> Inside:
    """Cisco's framing has its own two addresses, and an EtherType."""
    if data[0] in (0x0F, 0x8F):
        return _found(ETHER_TYPES.get(_short(data, 2)), 4)
    return _ppp(data)


def _mpls(data: bytes) -> Inside:
    at = 4
    while not data[at - 2] & 1:  # the bottom of the label stack
        at += 4
    has_control_word = data[at] >> 4 == 0 and _short(data, at + 16) in _FRAME_TYPES
    return (ETHERNET, at + 4) if has_control_word else _ip_or_ethernet(data, at)


def _ip_or_ethernet(data: bytes, at: int) -> Inside:
    """No field says which, and a MAC address can start like an IP header."""
    version = data[at] >> 4
    ip_length = _short(data, at + 2) if version == 4 else _short(data, at + 4) + 40
    if version in (4, 6) and ip_length == len(data) - at:
        return RAW_IP, at
    if _short(data, at + 12) in _FRAME_TYPES:
        return ETHERNET, at
    return (RAW_IP, at) if version in (4, 6) else None


def _gre(data: bytes) -> Inside:
    flags, protocol = _short(data, 0), _short(data, 2)
    # Four bytes each for a checksum, a key, a sequence number and PPTP's acknowledgement.
    at = 4 + 4 * (flags & 0xB080).bit_count()
    if protocol == _ERSPAN_I_OR_II:  # type I has no sequence number, and no header of its own
        return ETHERNET, at + 8 if flags & 0x1000 else at
    if protocol == _ERSPAN_III:
        fields = _short(data, at + 10)
        header_bytes = 20 if fields & 1 else 12
        return _found(_ERSPAN_FRAME_TYPES.get(fields >> 10 & 31), at + header_bytes)
    if flags & 7 and not _short(data, 4):  # PPTP acknowledges with an empty payload
        return None
    return _found(ETHER_TYPES.get(protocol), at)


def _vxlan(data: bytes) -> Inside:
    if not data[0] & 0x08:
        return None
    return _found(_VXLAN_GPE_PROTOCOLS.get(data[3]) if data[0] & 0x04 else ETHERNET, 8)


def _geneve(data: bytes) -> Inside:
    version, option_words = divmod(data[0], 64)
    return None if version else _found(ETHER_TYPES.get(_short(data, 2)), 8 + 4 * option_words)


def _gtp_u(data: bytes) -> Inside:
    if data[0] >> 4 != 3 or data[1] != _GTP_USER_DATA:
        return None
    at = 12 if data[0] & 7 else 8
    while data[0] & 4 and data[at - 1]:  # each header ends with the type of the next extension
        if not data[at]:
            return None
        at += 4 * data[at]
    return _ip_or_ethernet(data, at)


def _l2tp(data: bytes) -> Inside:
    flags = _short(data, 0)
    if flags & 0x800F != 2:  # only version 2's data messages
        return None
    at = 8 if flags & 0x4000 else 6
    if flags & 0x0800:
        at += 4
    if flags & 0x0200:
        at += 2 + _short(data, at)
    return PPP, at


BY_LINK_TYPE: dict[int, Opener] = {
    PPP: _ppp,
    50: _hdlc,
    PPPOE: lambda data: _ppp(data, 6),
    104: _hdlc,
    166: lambda data: _ppp(data, 2),  # pppd puts the direction in place of the address
    204: lambda data: _ppp(data, 1),  # after a byte for the direction
    MPLS: _mpls,
    239: _nflog,
}
BY_IP_PROTOCOL: dict[int, Opener] = {
    4: lambda _: (RAW_IP, 0),
    41: lambda _: (RAW_IP, 0),
    47: _gre,
    137: _mpls,
    143: lambda _: (ETHERNET, 0),
}
BY_UDP_PORT: dict[int, Opener] = {
    L2TP_PORT: _l2tp,
    2152: _gtp_u,
    4754: _gre,
    4789: _vxlan,
    4790: _vxlan,
    6081: _geneve,
    6635: _mpls,
    8472: _vxlan,  # Linux's default
}
