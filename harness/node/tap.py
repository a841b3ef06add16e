"""Every frame that passes one interface, with the kernel's timestamp (packet(7), TPACKET_V2).

A mapped ring is used because a socket buffer is capped by rmem_max, 208 KiB on many hosts.
"""

import fcntl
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
_SIOCGIFMTU = 0x8921
_MTU_REQUEST = struct.Struct("16si20x")

_SLOTS = 4096
_LEAST_SLOT_BYTES = 2048
_SLOT_OVERHEAD = 128  # the headers before an IP packet in its slot
_BLOCK_BYTES = 1 << 16

# tpacket2_hdr, then sockaddr_ll as far as sll_pkttype.
_SLOT_HEADER = struct.Struct("=I4xIH2xII8x10xB")


class Tap:
    def __init__(self, interface: str) -> None:
        self._interface = interface
        self._open(_LEAST_SLOT_BYTES)

    def _open(self, slot_bytes: int) -> None:
        self._slot, self._slot_bytes, ring_bytes = 0, slot_bytes, _SLOTS * slot_bytes
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._socket.setsockopt(_SOL_PACKET, _PACKET_VERSION, _TPACKET_V2)
        layout = (_BLOCK_BYTES, ring_bytes // _BLOCK_BYTES, slot_bytes, _SLOTS)
        self._socket.setsockopt(_SOL_PACKET, _PACKET_RX_RING, struct.pack("4I", *layout))
        self._ring = mmap.mmap(self._socket.fileno(), ring_bytes)
        self._socket.bind((self._interface, _ETH_P_ALL))

    def fit_mtu(self) -> None:
        """Make the slots as large as the interface's frames, since the kernel cuts off the rest."""
        request = _MTU_REQUEST.pack(self._interface.encode(), 0)
        _, mtu = _MTU_REQUEST.unpack(fcntl.ioctl(self._socket, _SIOCGIFMTU, request))
        # A power of two divides a block, so the slots follow each other without gaps.
        slot_bytes = max(_LEAST_SLOT_BYTES, 1 << (mtu + _SLOT_OVERHEAD).bit_length())
        if slot_bytes != self._slot_bytes:
            self._ring.close()
            self._socket.close()
            self._open(slot_bytes)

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
            self._slot = (slot + self._slot_bytes) % len(ring)
            yield seconds * 1_000_000_000 + nanoseconds, kind == socket.PACKET_OUTGOING, frame

    def drops(self) -> int:
        """Frames lost to a full ring since the last call."""
        statistics = self._socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)
        return int(struct.unpack("II", statistics)[1])
