"""The lanes of a station. A lane serves one cell at a time, and is then reused."""

import asyncio

from pqike.harness.lane.lane import Lane
from pqike.harness.lane.runtime import Runtime

MOST_LANES = 20


class LanePool:
    def __init__(self, runtime: Runtime, gateways: int) -> None:
        self._runtime, self._gateways = runtime, gateways
        self._free: list[Lane] = []
        self.lanes: list[Lane] = []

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

    def take(self) -> Lane:
        return self._free.pop()

    def give_back(self, lane: Lane) -> None:
        self._free.append(lane)
