"""Every frame that passes one interface, with the kernel's timestamp (packet(7), TPACKET_V2).

A mapped ring is used because a socket buffer is capped by rmem_max, 208 KiB on many hosts.
"""

import mmap
import socket
import struct
from collections.abc import Iterator

_ETH_P_ALL = 3
_SOL_PACKET = 263
_PACKET_RX_RING = 5
_PACKET_STATISTICS = 6
_PACKET_VERSION = 10
_TPACKET_V2 = 1
_TP_STATUS_USER = 1

_SLOT_BYTES = 2048
_BLOCK_BYTES = 1 << 16
_RING_BYTES = 4096 * _SLOT_BYTES

# tpacket2_hdr, then sockaddr_ll as far as sll_pkttype.
_SLOT_HEADER = struct.Struct("=I4xIH2xII8x10xB")


class Tap:
    def __init__(self, interface: str) -> None:
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._socket.setsockopt(_SOL_PACKET, _PACKET_VERSION, _TPACKET_V2)
        layout = (
            _BLOCK_BYTES,
            _RING_BYTES // _BLOCK_BYTES,
            _SLOT_BYTES,
            _RING_BYTES // _SLOT_BYTES,
        )
        self._socket.setsockopt(_SOL_PACKET, _PACKET_RX_RING, struct.pack("4I", *layout))
        self._ring = mmap.mmap(self._socket.fileno(), _RING_BYTES)
        self._socket.bind((interface, _ETH_P_ALL))
        self._slot = 0

    def fileno(self) -> int:
        return self._socket.fileno()

    def frames(self) -> Iterator[tuple[int, bool, bytes]]:
        """Each waiting frame as (time in ns since the epoch, whether it is leaving, bytes)."""
        ring = self._ring
        while True:
            slot = self._slot
            if not ring[slot] & _TP_STATUS_USER:
                return
            _, length, offset, seconds, nanoseconds, kind = _SLOT_HEADER.unpack_from(ring, slot)
            frame = ring[slot + offset : slot + offset + length]
            ring[slot : slot + 4] = bytes(4)
            self._slot = (slot + _SLOT_BYTES) % _RING_BYTES
            yield seconds * 1_000_000_000 + nanoseconds, kind == socket.PACKET_OUTGOING, frame

    def drops(self) -> int:
        """Frames lost to a full ring since the last call."""
        statistics = self._socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)
        return int(struct.unpack("II", statistics)[1])
