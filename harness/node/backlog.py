"""What the sidecar has recorded and the harness has not fetched yet."""

from collections import deque

_LARGEST_RECORD = 1 << 16


class Backlog:
    """One thread may add while another takes.

    A single buffer would be copied as it grows, which at 32 MiB holds up the link for 25 ms.
    """

    def __init__(self, first: bytes) -> None:
        starts = range(0, len(first), _LARGEST_RECORD)
        self._records = deque(first[start : start + _LARGEST_RECORD] for start in starts)
        self._added, self._taken = len(first), 0

    def add(self, record: bytes) -> None:
        self._records.append(record)
        self._added += len(record)

    def take(self, size: int, leave: int) -> bytes:
        """Whole records, until they fill `size` bytes or at most `leave` bytes remain."""
        until, records = min(self._taken + size, self._added - leave), []
        while self._taken < until:
            records.append(self._records.popleft())
            self._taken += len(records[-1])
        return b"".join(records)
