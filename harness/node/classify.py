"""Tells which handshake and which part of it a frame of the lane carries."""

import itertools
import struct

from pqike.analysis.link.emulation import Packet
from pqike.harness.yardsticks import PORT as YARDSTICK_PORT

_ETHERNET_BYTES = 14
_TCP, _UDP = 6, 17
_SYN = 2
_IPV6_FRAGMENT = 44
_ENCRYPTED_FRAGMENT = 53

_IPV4 = struct.Struct("!4xHHxB")
_IPV6_FRAGMENT_HEADER = struct.Struct("!BxHI")
_UDP_HEADER = struct.Struct("!HHH")
_TCP_HEADER = struct.Struct("!HHI4xBB")
_IKE = struct.Struct("!8s8xB3xI")

NO_HANDSHAKE = -1
_UNKNOWN = NO_HANDSHAKE, 0, 0


def is_ipv4(frame: bytes) -> bool:
    return frame[12] == 0x08


class Classifier:
    def __init__(self) -> None:
        self.spis: dict[bytes, int] = {}
        self._first_pieces: dict[tuple[int, int], Packet] = {}
        self._flows: dict[int | bytes, int] = {}
        self._flow_numbers = itertools.count(NO_HANDSHAKE - 1, -1)
        self._first_sequences: dict[tuple[int, int], int] = {}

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
        if offset or protocol != _UDP:
            identity = self._segment(direction, frame, payload) if protocol == _TCP else _UNKNOWN
            packet = Packet(*identity, offset, bool(offset or more), size, size, ipv6)
            if not offset:
                return packet
            # A peer's pieces enter the link in order, so the first one is already known.
            first = self._first_pieces.get((direction, ip_id), packet)
            return first._replace(ip_offset=offset, ip_bytes=size)
        *ports, udp_bytes = _UDP_HEADER.unpack_from(frame, payload)
        if 500 in ports or 4500 in ports:
            identity = self._identify(frame, payload + 8, 500 not in ports)
        elif YARDSTICK_PORT in ports:
            # By the exchange's ID, since a later trial can have the same port.
            identity = self._flow(frame[payload + 8 : payload + 16]), 0, 0
        else:
            identity = self._flow(ports[direction]), 0, 0
        packet = Packet(*identity, 0, bool(more), size, udp_bytes + (40 if ipv6 else 20), ipv6)
        if more:
            self._first_pieces[direction, ip_id] = packet
        return packet

    def _flow(self, key: int | bytes, new: bool = False) -> int:
        """Other traffic is told apart by the initiator's port, and numbered down from -2."""
        if new or key not in self._flows:
            self._flows[key] = next(self._flow_numbers)
        return self._flows[key]

    def _segment(self, direction: int, frame: bytes, tcp: int) -> tuple[int, int, int]:
        """A segment with data has its place in the stream for a message ID, and is fragment 1."""
        *ports, sequence, header, flags = _TCP_HEADER.unpack_from(frame, tcp)
        key = direction, ports[direction]
        is_new = flags & _SYN and self._first_sequences.get(key) != sequence
        if is_new:
            self._first_sequences[key] = sequence
        flow = self._flow(ports[direction], bool(is_new and not direction))
        if len(frame) <= tcp + (header >> 4) * 4:
            return flow, 0, 0
        return flow, (sequence - self._first_sequences.get(key, 0)) % 2**32, 1

    def _identify(self, frame: bytes, ike: int, marked: bool) -> tuple[int, int, int]:
        """The start index, which is the order in which SPIs appear; message ID; fragment."""
        # On port 4500, anything without the marker is ESP or a keepalive (RFC 3948, section 2).
        if (marked and frame[ike : ike + 4] != bytes(4)) or len(frame) < ike + 28 + 4 * marked:
            return _UNKNOWN
        ike += 4 * marked
        spi, next_payload, message_id = _IKE.unpack_from(frame, ike)
        fragmented = next_payload == _ENCRYPTED_FRAGMENT
        fragment = int.from_bytes(frame[ike + 32 : ike + 34]) if fragmented else 0
        return self.spis.setdefault(spi, len(self.spis)), message_id, fragment
