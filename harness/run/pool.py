"""The lanes of a station. A lane serves one cell at a time, and is then reused."""

import asyncio
import time
from collections import Counter

from pqike.harness.lane.lane import Lane
from pqike.harness.lane.runtime import Runtime

MOST_LANES = 20
_AHEAD_S = 3.7


class LanePool:
    def __init__(self, runtime: Runtime, gateways: int) -> None:
        self._runtime, self._gateways = runtime, gateways
        self._free: list[Lane] = []
        self.lanes: list[Lane] = []
        self._cpu_s_of_stopped = Counter[str]()

    @property
    def has_free(self) -> bool:
        return bool(self._free)

    async def grow(self, count: int) -> None:
        async with asyncio.TaskGroup() as group:
            starting = [
                group.create_task(Lane.start(self._runtime, self._gateways)) for _ in range(count)
            ]
        for task in starting:
            self.lanes.append(task.result())
            self._free.append(task.result())

    async def grow_ahead(self, most: int) -> None:
        """As many as a user will wait for. Later ones come singly, to spare running handshakes."""
        began, first = time.monotonic(), min(most, 2)
        await self.grow(first)
        each_s = (time.monotonic() - began) / first
        await self.grow(min(most, int(_AHEAD_S / each_s)) - first)

    def take(self) -> Lane:
        return self._free.pop()

    def give_back(self, lane: Lane) -> None:
        self._free.append(lane)

    async def shrink(self) -> None:
        """Stop a free lane, but not the last one, which a repeated cell may need."""
        if self._free[1:]:
            self.lanes.remove(lane := self._free.pop())
            self._cpu_s_of_stopped.update(await lane.cpu_seconds())
            await self._runtime.stop_nodes([lane.link, *lane.ends])

    async def cpu_seconds(self) -> dict[str, float]:
        used = self._cpu_s_of_stopped.copy()
        for lane in self.lanes:
            used.update(await lane.cpu_seconds())
        return dict(used)
