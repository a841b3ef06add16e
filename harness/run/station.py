"""One machine's lanes. It measures any number of cells at once, so that their waits overlap."""

import asyncio
import contextlib
import itertools
import os
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pqike.analysis.model.prediction import unsupported
from pqike.analysis.results import precision
from pqike.analysis.results.evaluate import CellResult, evaluate
from pqike.analysis.results.observation import Observation
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.netem import netem_shares_state
from pqike.harness.lane.chains import credentials_for
from pqike.harness.lane.credentials import Credentials
from pqike.harness.lane.lane import Lane
from pqike.harness.lane.runtime import Runtime
from pqike.harness.run import metadata
from pqike.harness.run.measurement import Measurement
from pqike.harness.run.pacer import Pacer
from pqike.harness.run.plan import Finished, Plan
from pqike.harness.run.pool import MOST_LANES, LanePool
from pqike.harness.run.progress import Listener
from pqike.harness.run.turn import LONG_FLIGHT_S, SHORT_FLIGHT_S, Turn

MOST_ATTEMPTS = 3
_FIRST_LOOK_S = 0.1
_LANES_WITH_LOSS, _LANES_WITHOUT_LOSS = 6, 2

T = TypeVar("T")


def _give_way() -> None:
    os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)


class Station:
    def __init__(self, plan: Plan, runtime: Runtime, scratch: Path, listener: Listener) -> None:
        self.plan, self.listener = plan, listener
        self._runtime, self._scratch = runtime, scratch
        self._pool = LanePool(runtime, plan.scenario.gateways if plan.scenario else 1)
        self._background = ThreadPoolExecutor(1, initializer=_give_way)
        self._credentials: dict[tuple[Signature, str], Credentials] = {}
        self._admission, self._turn = asyncio.Lock(), Turn()
        """One cell at a time gets ready, and one starts handshakes; any number wait for theirs."""
        cells, most = plan.experiment.cells, plan.scenario.at_once if plan.scenario else MOST_LANES
        alone = plan.options.serial or any(cell.settings.load for cell in cells)
        self._places = asyncio.Semaphore(1 if alone else most)
        self._lanes_wanted = 1 if alone else min(most, len(cells))
        self._sizing = asyncio.Lock()
        self._daemons_cpu_s = 0.0

    async def open(self, pending_cells: int = MOST_LANES) -> None:
        wanted = min(self._lanes_wanted, pending_cells)
        profiles = {cell.profile for cell in self.plan.experiment.cells}
        if self.plan.scenario:
            # It has few trials, so even a namespace's start would show.
            await self._pool.grow(wanted)
        else:
            lossy = any(path.loss_pct for profile in profiles for path in profile.directions)
            ahead = _LANES_WITH_LOSS if lossy else _LANES_WITHOUT_LOSS
            await self._pool.grow_ahead(min(wanted, ahead))
        lane = self._pool.lanes[0]
        self.forwarder = await lane.needs_forwarder(self.plan.options.link, list(profiles))
        if self.plan.scenario:
            await self._issue_all_chains()
        before = await lane.link.call("machine_load")
        await asyncio.sleep(_FIRST_LOOK_S)
        after = await lane.link.call("machine_load")
        others = (after["busy_s"] - before["busy_s"]) / (after["now_s"] - before["now_s"])
        self._pacer = Pacer(lane.link.facts["cores"], self._runtime.contained, others)
        self.site = {
            "runtime": self._runtime.name,
            "link": "userspace" if self.forwarder else "netem",
            "host": metadata.describe_host(lane.link.facts),
        }
        if not self.forwarder and any(map(netem_shares_state, profiles)):
            self.listener.say(
                "netem shares a rate limit or bursts, so such cells run one handshake at a time"
            )

    async def _issue_all_chains(self) -> None:
        cells = (c for c in self.plan.experiment.cells if not unsupported(c.suite, c.settings))
        distinct = {(cell.suite.signature, cell.settings.chain): cell for cell in cells}
        await asyncio.gather(
            *map(self.credentials, itertools.cycle(self._pool.lanes), distinct.values())
        )

    def close(self) -> None:
        self._background.shutdown(cancel_futures=True)

    async def in_background(self, work: Callable[..., T], *arguments: object) -> T:
        """For work that must not compete with the daemons for a core."""
        loop, contained = asyncio.get_running_loop(), self._runtime.contained
        # A low priority counts for nothing against a container.
        async with self._turn.between_starts() if contained else contextlib.nullcontext():
            return await loop.run_in_executor(self._background, work, *arguments)

    async def cpu_seconds(self) -> dict[str, float]:
        return {"daemons": self._daemons_cpu_s} | await self._pool.cpu_seconds()

    async def stop_a_spare_lane(self) -> None:
        """While the stragglers wait, so that the run need not at its end."""
        async with self._turn:
            await self._turn.let_land(LONG_FLIGHT_S)
            await self._pool.shrink()

    async def credentials(self, lane: Lane, cell: Cell) -> Credentials:
        if (key := (cell.suite.signature, cell.settings.chain)) not in self._credentials:
            own = self.plan.experiment.own_chain
            self._credentials[key] = await credentials_for(lane.initiator, cell, own)
        return self._credentials[key]

    @contextlib.asynccontextmanager
    async def lane_and_turn(self, cell: Cell) -> AsyncIterator[tuple[Lane, contextlib.ExitStack]]:
        """Closing the stack passes the turn on."""
        async with self._places:
            with contextlib.ExitStack() as turn:
                async with self._admission:
                    lane = await self._take_lane()
                    # A low priority makes `pki` give way, but not to another container.
                    if not self._runtime.contained:
                        await self.credentials(lane, cell)
                    await self._turn.acquire()
                    turn.callback(self._turn.release)
                await self._turn.let_land()
                await self.credentials(lane, cell)
                self.listener.cell_starting(cell)
                yield lane, turn
            self._pool.give_back(lane)

    async def _take_lane(self) -> Lane:
        if not self._pool.has_free:
            async with self._turn:
                if not self._pool.has_free:
                    await self._turn.let_land(
                        LONG_FLIGHT_S if self._runtime.contained else SHORT_FLIGHT_S
                    )
                # Behind the cells that are about to give their lanes back.
                async with self._turn.between_starts():
                    pass
                if not self._pool.has_free:
                    await self._pool.grow(1)
        return self._pool.take()

    def observation(self, cell: Cell, planned: int) -> Observation:
        """A blank one, whose files lie hidden until the cell is saved."""
        capture, passages = (
            self._scratch / f".{cell.id}.{end}.partial" for end in ("pcap", "link")
        )
        return Observation(cell, planned, capture, passages)

    async def _start(self, measurement: Measurement, count: int, attempt: int) -> None:
        profile = measurement.seen.cell.profile
        if self.plan.options.serial or (not self.forwarder and netem_shares_state(profile)):
            await measurement.start_serially(count)
        else:
            async with self._turn.starting(measurement.seen.cell):
                await measurement.start_paced(count, self._pacer, slowdown=2 ** (attempt - 1))

    async def handshakes(self, cell: Cell, attempt: int) -> tuple[Observation, CellResult]:
        """One attempt at a cell of the bench."""
        experiment, wanted = self.plan.experiment, self.plan.experiment.precision
        count = experiment.n
        if wanted:
            # One at a time, so that finished cells are saved between them.
            async with self._sizing:
                count = min(count, await self.in_background(precision.first_sample, cell, wanted))
        seen, report = self.observation(cell, 0), partial(self.listener.finished, cell)
        async with self.lane_and_turn(cell) as (lane, turn):
            measurement = Measurement(lane, seen, self.plan.options.save_keys, report)
            credentials = await self.credentials(lane, cell)
            if works := await measurement.prepare(
                credentials, self.forwarder, self.plan.seed_of(cell)
            ):
                await self._start(measurement, count, attempt)
            turn.close()
            self.listener.cell_started(cell)
            if works:
                # Fetched now, it does not add to the wait after the last straggler.
                await self._turn.let_land()
                await lane.link.append("capture", seen.capture)
            while works and await measurement.wait_for_pending() and wanted:
                size = precision.next_sample(cell, measurement.times_ms(), wanted)
                if not (count := min(size, experiment.n) - seen.planned):
                    break
                async with self._turn:
                    await self._start(measurement, count, attempt)
            if works:
                # A packet still on the link would count as lost.
                await lane.wait_until_empty(cell.profile)
            async with self._turn.between_starts():
                await measurement.finish()
        self._daemons_cpu_s += sum(seen.cpu_s)
        return seen, await self.in_background(evaluate, seen, attempt)

    async def measure(self, cell: Cell) -> Finished:
        scenario, repeats = self.plan.scenario, list[dict[str, Any]]()
        if reason := unsupported(cell.suite, cell.settings):
            return Finished(cell, evaluate(Observation(cell, 0, unsupported=reason)))
        for attempt in range(1, MOST_ATTEMPTS + 1):
            seen, result = await (
                scenario.attempt(self, cell, attempt)
                if scenario
                else self.handshakes(cell, attempt)
            )
            seen.passages.unlink()
            if not (result.faults and result.faults[0].repeatable) or attempt == MOST_ATTEMPTS:
                break
            fault = result.faults[0]
            self.listener.say(f"{cell}: {fault.name} ({fault.detail}); repeating it")
            repeats.append(metadata.describe_repeat(cell.id, attempt, fault.name, fault.detail))
        details = metadata.describe_cell(seen) | self.site
        return Finished(cell, result, seen.capture, seen.session_keys, details, repeats)
