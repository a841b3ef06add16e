"""The right to use the CPU heavily: to start a lane, a pair of daemons, or a cell's handshakes."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from pqike.analysis.model.messages import exchanges
from pqike.analysis.spec.cell import Cell

# Starting daemons delays the handshakes that are under way by some milliseconds, and starting
# containers by tens. Where a handshake takes longer than this, that is too little to wait for.
SHORT_FLIGHT_S, LONG_FLIGHT_S = 0.45, 3
# A finished cell should soon be on disk, and a chore is a small part of so long a run of starts.
_CHORES_PATIENCE_S = 15


def _flight_s(cell: Cell) -> float:
    """How long the link delays a handshake that loses nothing."""
    round_trip_ms = sum(path.delay_ms for path in cell.profile.directions)
    return len(exchanges(cell.suite, cell.settings)) * round_trip_ms / 1000


class Turn(asyncio.Lock):
    def __init__(self) -> None:
        super().__init__()
        self._last_start = self._flight_s = 0.0
        self._starts_or_chore = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def starting(self, cell: Cell) -> AsyncIterator[None]:
        async with self._starts_or_chore:
            yield
            self._last_start, self._flight_s = time.monotonic(), _flight_s(cell)

    @contextlib.asynccontextmanager
    async def between_starts(self) -> AsyncIterator[None]:
        """For a chore that can share the machine with a cell that gets ready."""
        async with contextlib.AsyncExitStack() as held:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CHORES_PATIENCE_S):
                    await held.enter_async_context(self._starts_or_chore)
            await self.let_land()
            yield

    async def let_land(self, longest_flight_s: float = SHORT_FLIGHT_S) -> None:
        """Wait for the latest handshakes, apart from those that must retransmit."""
        if self._flight_s <= longest_flight_s:
            await asyncio.sleep(self._last_start + self._flight_s - time.monotonic())
