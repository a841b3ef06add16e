"""Reads the same header field from many packets at once."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Column: TypeAlias = NDArray[Any]

HEAD_BYTES = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Heads:
    """The first HEAD_BYTES of each packet, end to end, padded with zeros."""

    def __init__(self, packets: Sequence[bytes]) -> None:
        self.packets = packets
        # The spare row lets a read that starts in the last packet run over its end.
        self._buffer = np.array([*packets, b""], dtype=f"S{HEAD_BYTES}")

    def read(self, index: Column, offset: Column, layout: DTypeLike) -> Column:
        """The value at `offset` of each packet in `index`. The caller checks the bounds."""
        size = np.dtype(layout).itemsize
        at_every_byte: Column = np.ndarray(
            self._buffer.nbytes - size + 1, f"V{size}", self._buffer, strides=(1,)
        )
        found: Column = at_every_byte[index * HEAD_BYTES + np.minimum(offset, HEAD_BYTES)]
        return found.view(layout)

    def matrix(self, index: Column) -> Column:
        """A row of bytes for each packet in `index`."""
        found: Column = self._buffer[index].view(np.uint8).reshape(-1, HEAD_BYTES)
        return found


def fingerprint(*columns: Column) -> Column:
    """A 64-bit hash of each row."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed ^= column.astype(np.uint64)
        mixed *= _MIXER
        mixed ^= mixed >> np.uint64(29)
    return mixed


def run_bounds(values: Column) -> Column:
    """Where each run of equal values starts, and lastly where the final one ends."""
    is_bound = np.ones(len(values) + 1, bool)
    is_bound[1:-1] = values[1:] != values[:-1]
    return np.flatnonzero(is_bound)
