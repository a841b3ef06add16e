"""Tells which handshake and which part of it a frame of the lane carries."""

import struct

from pqike.analysis.link.emulation import Packet

_ETHERNET_BYTES = 14
_UDP = 17
_IPV6_FRAGMENT = 44
_ENCRYPTED_FRAGMENT = 53

_IPV4 = struct.Struct("!4xHHxB")
_IPV6_FRAGMENT_HEADER = struct.Struct("!BxHI")
_UDP_HEADER = struct.Struct("!HHH")
_IKE = struct.Struct("!8s8xB3xI")

NO_HANDSHAKE = -1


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
        size, ipv6 = len(frame) - _ETHERNET_BYTES, not is_ipv4(frame)
        packet = Packet(NO_HANDSHAKE, 0, 0, offset, bool(offset or more), size, size, ipv6)
        if protocol != _UDP:
            return packet
        if offset:
            # A peer's pieces enter the link in order, so the first one is already known.
            first = self._first_pieces.get((direction, ip_id), packet)
            return first._replace(ip_offset=offset, ip_bytes=size)
        *ports, udp_bytes = _UDP_HEADER.unpack_from(frame, payload)
        identity = self._identify(frame, payload + 8, 500 not in ports)
        packet = Packet(*identity, 0, bool(more), size, udp_bytes + (40 if ipv6 else 20), ipv6)
        if more:
            self._first_pieces[direction, ip_id] = packet
        return packet

    def _identify(self, frame: bytes, ike: int, marked: bool) -> tuple[int, int, int]:
        """The start index, which is the order in which SPIs appear; message ID; fragment."""
        # On port 4500, anything without the marker is ESP or a keepalive (RFC 3948, section 2).
        if (marked and frame[ike : ike + 4] != bytes(4)) or len(frame) < ike + 28 + 4 * marked:
            return NO_HANDSHAKE, 0, 0
        ike += 4 * marked
        spi, next_payload, message_id = _IKE.unpack_from(frame, ike)
        fragmented = next_payload == _ENCRYPTED_FRAGMENT
        fragment = int.from_bytes(frame[ike + 32 : ike + 34]) if fragmented else 0
        return self.spis.setdefault(spi, len(self.spis)), message_id, fragment
