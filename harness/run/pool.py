"""The lanes of a run. A lane serves one cell at a time, and is then reused."""

import asyncio

from pqike.harness.lane.lane import Lane
from pqike.harness.lane.runtime import Runtime

MOST_LANES = 24


class LanePool:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._free: asyncio.Queue[Lane] = asyncio.Queue()
        self.lanes: list[Lane] = []

    async def grow(self, count: int) -> None:
        async with asyncio.TaskGroup() as group:
            starting = [group.create_task(Lane.start(self._runtime)) for _ in range(count)]
        for task in starting:
            self.lanes.append(task.result())
            self._free.put_nowait(task.result())

    async def take(self) -> Lane:
        if self._free.empty() and len(self.lanes) < MOST_LANES:
            await self.grow(1)
        return await self._free.get()

    def give_back(self, lane: Lane) -> None:
        self._free.put_nowait(lane)
