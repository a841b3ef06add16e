"""What the sidecar keeps of a cell: the initiator's capture, and each packet's passage."""

import struct
from array import array
from pathlib import Path

from pqike.harness.node.classify import Packet, is_ipv4

_PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, 1)  # nanoseconds, Ethernet
_PCAP_RECORD = struct.Struct("<IIII")

# A passage: handshake, direction, message ID, whether an IP fragment, bytes, entered, left (or 0).
_ENTERED, _LEFT = 5, 6


def _fingerprint(frame: bytes) -> bytes:
    """The start of the packet without the fields that a router changes."""
    return frame[16:22] + frame[26:110] if is_ipv4(frame) else frame[22:130]


class Recorder:
    """Pairs what enters the link with what leaves it, so loss and delay are measured."""

    def __init__(self, capture: Path, delays_ms: list[float]) -> None:
        self._capture = capture.open("wb", buffering=1 << 18)
        self._capture.write(_PCAP_HEADER)
        self._delays_ns = [int(delay * 1e6) for delay in delays_ms]
        self._inside: dict[bytes, list[int]] = {}
        self.passages = array("q")
        self.unmatched = 0

    def capture(self, time_ns: int, frame: bytes) -> None:
        seconds, nanoseconds = divmod(time_ns, 1_000_000_000)
        self._capture.write(_PCAP_RECORD.pack(seconds, nanoseconds, len(frame), len(frame)) + frame)

    def entered(self, direction: int, time_ns: int, frame: bytes, packet: Packet) -> None:
        self._inside.setdefault(_fingerprint(frame), []).append(len(self.passages))
        ip_bytes = len(frame) - 14
        self.passages.extend(
            (
                packet.handshake,
                direction,
                packet.message_id,
                packet.ip_fragment,
                ip_bytes,
                time_ns,
                0,
            )
        )

    def left(self, direction: int, time_ns: int, frame: bytes) -> None:
        fingerprint = _fingerprint(frame)
        copies = self._inside.get(fingerprint)
        if not copies:
            self.unmatched += 1
            return
        if len(copies) == 1:
            row = self._inside.pop(fingerprint)[0]
        else:
            # IPv6 has no ID, so a retransmission looks just like a lost earlier copy.
            expected_ns = time_ns - self._delays_ns[direction]
            row = min(copies, key=lambda copy: abs(self.passages[copy + _ENTERED] - expected_ns))
            copies.remove(row)
        self.passages[row + _LEFT] = time_ns

    def close(self) -> None:
        self._capture.close()
