"""What the sidecar keeps of a cell: the initiator's capture, and each packet's passage."""

import struct
from array import array

from pqike.analysis.link.definition import Profile
from pqike.analysis.link.emulation import Packet
from pqike.harness.node.backlog import Backlog
from pqike.harness.node.classify import is_ipv4

_PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, 1)  # nanoseconds, Ethernet
_PCAP_RECORD = struct.Struct("<IIII")

# A passage: handshake, direction, message ID, fragment, whether an IP fragment, bytes, and times:
# entered, due to leave (0 if the forwarder drops it, -1 under netem) and left (0 if lost).
_ENTERED, _DUE, _LEFT = 6, 7, 8
UNDER_NETEM = -1
_CLOCK_SLACK_NS = 1_000_000
_NETEM_SLACK_MS = 20


def _fingerprint(frame: bytes) -> int | None:
    """Of all that neither a router nor the NAT changes; None if the IPv4 header is damaged."""
    if not is_ipv4(frame):
        return hash(
            (
                frame[12:14],
                frame[14] >> 4,
                frame[18:21],
                int.from_bytes(frame[22:54]) % 0xFFFF,
                frame[54:],
            )
        )
    # A sound header sums to zero in one's complement.
    return None if int.from_bytes(frame[14:34]) % 0xFFFF else hash((frame[12:22], frame[34:]))


class Recorder:
    """Pairs what enters the link with what leaves it, so loss and delay are measured."""

    def __init__(self, profile: Profile) -> None:
        self.captured = Backlog(_PCAP_HEADER)
        self._delays_ns = [int(path.delay_ms * 1e6) for path in profile.directions]
        self._spreads_ns = [(path.jitter_ms + _NETEM_SLACK_MS) * 1e6 for path in profile.directions]
        self._duplicating = [path.has("duplicate_pct") for path in profile.directions]
        self._inside: dict[int | None, list[int]] = {}
        self.passages = array("q")
        self.unrecognised = [0, 0]
        """For each direction, frames that left but never entered: corrupted, or missed."""

    def capture(self, time_ns: int, frame: bytes) -> None:
        seconds, nanoseconds = divmod(time_ns, 1_000_000_000)
        self.captured.add(_PCAP_RECORD.pack(seconds, nanoseconds, len(frame), len(frame)) + frame)

    def entered(
        self, direction: int, time_ns: int, due_ns: int, frame: bytes, packet: Packet
    ) -> None:
        self._inside.setdefault(_fingerprint(frame), []).append(len(self.passages))
        identity = (packet.handshake, direction, packet.message_id, packet.fragment)
        self.passages.extend((*identity, packet.ip_fragment, packet.ip_bytes, time_ns, due_ns, 0))

    def _mismatch(self, row: int, direction: int, time_ns: int) -> float:
        entered, due = self.passages[row + _ENTERED], self.passages[row + _DUE]
        if entered > time_ns or not due:
            return float("inf")
        return abs(time_ns - (entered + self._delays_ns[direction] if due == UNDER_NETEM else due))

    def _is_awaited(self, row: int, direction: int, time_ns: int) -> bool:
        due = self.passages[row + _DUE]
        if self.passages[row + _LEFT] or not due:
            return False
        if due == UNDER_NETEM:
            return self._mismatch(row, direction, time_ns) <= self._spreads_ns[direction]
        return due <= time_ns + _CLOCK_SLACK_NS

    def left(self, direction: int, time_ns: int, frame: bytes) -> bool:
        """False for a frame that the peer will discard as damaged."""
        fingerprint = _fingerprint(frame)
        copies = self._inside.get(fingerprint)
        if not copies:
            self.unrecognised[direction] += 1
            return False
        # IPv6 has no ID, so a retransmission looks just like a lost earlier copy.
        row = copies[0]
        if copies[1:]:
            # A duplicated request gets two equal answers at once, and each must be paired.
            awaited = [copy for copy in copies if self._is_awaited(copy, direction, time_ns)]
            row = min(awaited or copies, key=lambda copy: self._mismatch(copy, direction, time_ns))
        self.passages[row + _LEFT] = self.passages[row + _LEFT] or time_ns
        if not self._duplicating[direction]:
            copies.remove(row)
            if not copies:
                del self._inside[fingerprint]
        return True
