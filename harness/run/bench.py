"""Runs all cells of an experiment, so that one cell's tail overlaps the next cells' starts."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from pqike.analysis.model.messages import exchanges
from pqike.analysis.results.evaluate import CellResult, evaluate
from pqike.analysis.results.observation import Observation
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.experiment import Experiment
from pqike.errors import InputError, PrerequisiteError
from pqike.harness.lane.chains import Credentials, issue_chain
from pqike.harness.lane.lane import netem_cannot
from pqike.harness.lane.runtime import Runtime
from pqike.harness.run import metadata
from pqike.harness.run.measurement import Measurement
from pqike.harness.run.pacer import Pacer
from pqike.harness.run.pool import LanePool
from pqike.harness.run.progress import Progress
from pqike.harness.run.writer import ResultsWriter

MOST_ATTEMPTS = 3
_LANES_WITH_LOSS, _LANES_WITHOUT_LOSS = 7, 3


@dataclass(frozen=True)
class Options:
    seed: int
    link: str = "auto"
    serial: bool = False
    save_keys: bool = False


def check_link_choice(link: str, cells: Sequence[Cell]) -> None:
    for cell in cells:
        if link == "netem" and (reason := netem_cannot(cell.profile)):
            raise InputError(f"profile {cell.profile.name}: {reason}; use --link userspace")


def _expected_losses(cell: Cell) -> float:
    up, down = cell.profile.uplink.loss_pct, cell.profile.downlink.loss_pct
    return sum(
        up * sum(exchange.request.ip_packets) + down * sum(exchange.response.ip_packets)
        for exchange in exchanges(cell.suite, cell.settings)
    )


def _give_way() -> None:
    os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)


class Bench:
    def __init__(
        self, experiment: Experiment, options: Options, runtime: Runtime, progress: Progress
    ) -> None:
        self._experiment = experiment
        self._options = options
        self._runtime = runtime
        self._progress = progress
        self._pool = LanePool(runtime)
        self._background = ThreadPoolExecutor(1, initializer=_give_way)
        """For work that must not compete with the daemons for a core."""
        self._credentials: dict[Signature, Credentials] = {}
        # One cell starts handshakes while the next one gets ready.
        self._front = asyncio.Semaphore(1 if options.serial else 2)
        self._unstarted = len(experiment.cells)

    async def run(
        self, open_results: Callable[[], ResultsWriter], meanwhile: Callable[[], object]
    ) -> None:
        began, self._meanwhile = time.monotonic(), meanwhile
        # Cells that lose the most packets have the longest tails, so they go first.
        cells = sorted(self._experiment.cells, key=_expected_losses, reverse=True)
        lanes = _LANES_WITH_LOSS if _expected_losses(cells[0]) else _LANES_WITHOUT_LOSS
        await self._pool.grow(1 if self._options.serial else min(lanes, len(cells)))
        self._forwarder = await self._needs_forwarder()
        facts = self._pool.lanes[0].link.facts
        self._pacer = Pacer(facts["cores"])
        await self._issue_chains()

        self._results = results = open_results()
        link = "userspace" if self._forwarder else "netem"
        results.run.update(
            runtime=self._runtime.name, link=link, host=metadata.describe_host(facts)
        )
        results.save_run()
        self._progress.say(f"runtime {self._runtime.name}, link {link}, results in {results.path}")
        try:
            async with asyncio.TaskGroup() as group:
                for cell in cells:
                    await self._front.acquire()
                    task = group.create_task(self._run_cell(cell))
                    if self._options.serial:
                        await asyncio.wait([task])
            results.run["complete"] = True
        finally:
            self._background.shutdown(cancel_futures=True)
            results.run["wall_s"] = round(time.monotonic() - began, 3)
            results.remove_partial_files()
            results.save_run()

    async def _needs_forwarder(self) -> bool:
        choice = self._options.link
        if choice == "userspace" or any(netem_cannot(c.profile) for c in self._experiment.cells):
            return True
        has_netem = await self._pool.lanes[0].has_netem()
        if choice == "netem" and not has_netem:
            raise PrerequisiteError(
                "the kernel has no netem; load sch_netem, or use --link userspace"
            )
        return not has_netem

    async def _issue_chains(self) -> None:
        self._progress.status("issuing certificates")
        signatures = list(dict.fromkeys(cell.suite.signature for cell in self._experiment.cells))
        nodes = [peer for lane in self._pool.lanes for peer in lane.peers][: self._pacer.cores]
        chains = (issue_chain(nodes[i % len(nodes)], row) for i, row in enumerate(signatures))
        self._credentials = dict(zip(signatures, await asyncio.gather(*chains), strict=True))

    async def _run_cell(self, cell: Cell) -> None:
        """Called with a place at the front already taken."""
        loop = asyncio.get_running_loop()
        for attempt in range(1, MOST_ATTEMPTS + 1):
            observation = await self._measure(cell, slowdown=2 ** (attempt - 1))
            result = await loop.run_in_executor(self._background, evaluate, observation, attempt)
            if not result.faults or not result.faults[0].repeatable or attempt == MOST_ATTEMPTS:
                break
            fault = result.faults[0]
            self._progress.say(f"{cell}: {fault.name} ({fault.detail}); repeating at half the pace")
            self._results.run["repeats"].append(
                {
                    "cell_id": cell.id,
                    "attempt": attempt,
                    "fault": fault.name,
                    "detail": fault.detail,
                }
            )
            self._unstarted += 1
            await self._front.acquire()
        await loop.run_in_executor(self._background, self._save, observation, result)
        self._progress.cell_finished(cell, result.summary["verdict"])

    async def _measure(self, cell: Cell, slowdown: float) -> Observation:
        options, observation = self._options, self._results.observation(cell, self._experiment.n)
        lane = await self._pool.take(self._pacer.turn)
        report = partial(self._progress.handshakes_finished, cell)
        measurement = Measurement(lane, observation, options.save_keys, report)
        credentials = self._credentials[cell.suite.signature]
        if await measurement.prepare(credentials, self._forwarder, options.seed):
            async with self._pacer.turn:
                self._progress.status(f"starting {cell}")
                if options.serial:
                    await measurement.start_serially()
                else:
                    await measurement.start_paced(self._pacer, slowdown)
        self._front.release()
        self._unstarted -= 1
        if not self._unstarted:
            self._progress.status("waiting for the last retransmissions")
            self._background.submit(self._meanwhile)
        await measurement.finish()
        self._pool.give_back(lane)
        return observation

    def _save(self, observation: Observation, result: CellResult) -> None:
        details = metadata.describe_cell(observation, self._options.save_keys)
        self._results.run["cells"][observation.cell.id] = details
        self._results.save_run()
        self._results.save_cell(observation, result)
