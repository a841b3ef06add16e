"""Tells which handshake and which part of it a frame of the lane carries."""

import struct
from typing import NamedTuple

_ETHERNET_BYTES = 14
_UDP = 17
_IPV6_FRAGMENT = 44
_ENCRYPTED_FRAGMENT = 53

_IPV4 = struct.Struct("!4xHHxB")
_IPV6_FRAGMENT_HEADER = struct.Struct("!BxHI")
_PORTS = struct.Struct("!HH")
_IKE = struct.Struct("!8s8xB3xI")

NO_HANDSHAKE = -1


class Packet(NamedTuple):
    handshake: int
    """The start index: the order in which the SPIs first appeared."""
    message_id: int
    fragment: int
    ip_offset: int
    ip_fragment: bool


_OTHER = Packet(NO_HANDSHAKE, 0, 0, 0, False)


def is_ipv4(frame: bytes) -> bool:
    return frame[12] == 0x08


class Classifier:
    def __init__(self) -> None:
        self.spis: dict[bytes, int] = {}
        self._first_pieces: dict[tuple[int, int], Packet] = {}

    def classify(self, direction: int, frame: bytes) -> Packet:
        if is_ipv4(frame):
            ip_id, flags, protocol = _IPV4.unpack_from(frame, _ETHERNET_BYTES)
            offset, more, payload = flags & 0x1FFF, flags & 0x2000, _ETHERNET_BYTES + 20
        else:
            protocol, payload = frame[_ETHERNET_BYTES + 6], _ETHERNET_BYTES + 40
            ip_id = offset = more = 0
            if protocol == _IPV6_FRAGMENT:
                protocol, flags, ip_id = _IPV6_FRAGMENT_HEADER.unpack_from(frame, payload)
                offset, more, payload = flags >> 3, flags & 1, payload + 8
        if protocol != _UDP:
            return _OTHER
        if offset:
            # A peer's pieces enter the link in order, so the first one is already known.
            return self._first_pieces.get((direction, ip_id), _OTHER)._replace(ip_offset=offset)
        packet = self._classify_udp(frame, payload, bool(more))
        if more:
            self._first_pieces[direction, ip_id] = packet
        return packet

    def _classify_udp(self, frame: bytes, udp: int, ip_fragment: bool) -> Packet:
        ike = udp + 8
        if 500 not in _PORTS.unpack_from(frame, udp):
            if frame[ike : ike + 4] != bytes(4):  # ESP or a keepalive (RFC 3948, section 2)
                return _OTHER
            ike += 4
        if len(frame) < ike + 28:
            return _OTHER
        spi, next_payload, message_id = _IKE.unpack_from(frame, ike)
        fragmented = next_payload == _ENCRYPTED_FRAGMENT
        fragment = int.from_bytes(frame[ike + 32 : ike + 34]) if fragmented else 0
        index = self.spis.setdefault(spi, len(self.spis))
        return Packet(index, message_id, fragment, 0, ip_fragment)
