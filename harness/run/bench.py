"""Runs all cells of an experiment, so that one cell's tail overlaps the next cells' starts."""

import asyncio
import itertools
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from pqike.analysis.model.messages import exchanges
from pqike.analysis.model.prediction import unsupported
from pqike.analysis.results.evaluate import CellResult, evaluate
from pqike.analysis.results.observation import Observation
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.experiment import Experiment
from pqike.analysis.spec.netem import netem_cannot, netem_shares_state
from pqike.errors import InputError
from pqike.harness.lane.chains import adopt_chain, issue_chain
from pqike.harness.lane.credentials import Credentials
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


def check_can_run(link: str, cells: Sequence[Cell]) -> None:
    reasons = [unsupported(cell.suite, cell.settings) for cell in cells]
    if all(reasons):
        raise InputError(f"{cells[0]} is unsupported: {reasons[0]}")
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
        self._credentials: dict[tuple[Signature, str], Credentials] = {}
        self._waiting: asyncio.Queue[tuple[Cell, int] | None] = asyncio.Queue()
        """Each cell with the number of its attempt, and None once all are saved."""
        self._unsaved = len(experiment.cells)

    async def run(
        self, open_results: Callable[[], ResultsWriter], meanwhile: Callable[[], object]
    ) -> None:
        began = time.monotonic()
        # Cells that lose the most packets have the longest tails, so they go first.
        cells = sorted(self._experiment.cells, key=_expected_losses, reverse=True)
        lanes = _LANES_WITH_LOSS if _expected_losses(cells[0]) else _LANES_WITHOUT_LOSS
        await self._pool.grow(1 if self._options.serial else min(lanes, len(cells)))
        self._forwarder = await self._pool.lanes[0].needs_forwarder(
            self._options.link, list({cell.profile for cell in cells})
        )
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
        if not self._options.serial and any(map(self._is_serial, cells)):
            self._progress.say(
                "netem shares a rate limit or bursts, so such cells run one handshake at a time"
            )
        try:
            await self._measure_all(cells, meanwhile)
            results.run["complete"] = True
        finally:
            self._background.shutdown(cancel_futures=True)
            results.run["wall_s"] = round(time.monotonic() - began, 3)
            results.remove_partial_files()
            results.save_run()

    def _is_serial(self, cell: Cell) -> bool:
        return self._options.serial or (not self._forwarder and netem_shares_state(cell.profile))

    async def _issue_chains(self) -> None:
        self._progress.status("issuing certificates")
        cells = (c for c in self._experiment.cells if not unsupported(c.suite, c.settings))
        chains = list(dict.fromkeys((cell.suite.signature, cell.settings.chain) for cell in cells))
        nodes = [peer for lane in self._pool.lanes for peer in lane.peers][: self._pacer.cores]
        own = self._experiment.own_chain
        issuing = (
            adopt_chain(node, own) if own else issue_chain(node, *chain)
            for node, chain in zip(itertools.cycle(nodes), chains, strict=False)
        )
        self._credentials = dict(zip(chains, await asyncio.gather(*issuing), strict=True))

    async def _measure_all(self, cells: list[Cell], meanwhile: Callable[[], object]) -> None:
        """One cell at a time gets ready and starts its handshakes; any number wait for theirs."""
        for cell in cells:
            self._waiting.put_nowait((cell, 1))
        async with asyncio.TaskGroup() as tails:
            while turn := await self._waiting.get():
                cell, attempt = turn
                if reason := unsupported(cell.suite, cell.settings):
                    await self._conclude(Observation(cell, 0, unsupported=reason), attempt)
                    continue
                tail = tails.create_task(self._finish(await self._start(cell, attempt), attempt))
                if self._options.serial:
                    await asyncio.wait([tail])
                elif self._waiting.empty():
                    self._progress.status("waiting for the last retransmissions")
                    self._background.submit(meanwhile)

    async def _start(self, cell: Cell, attempt: int) -> Measurement:
        self._progress.cell_starting(cell)
        options, observation = self._options, self._results.observation(cell, self._experiment.n)
        report = partial(self._progress.handshakes_finished, cell)
        measurement = Measurement(await self._pool.take(), observation, options.save_keys, report)
        credentials = self._credentials[cell.suite.signature, cell.settings.chain]
        seed = f"{options.seed} {'' if self._experiment.paired else cell.id}"
        if await measurement.prepare(credentials, self._forwarder, seed):
            if self._is_serial(cell):
                await measurement.start_serially()
            else:
                await measurement.start_paced(self._pacer, slowdown=2 ** (attempt - 1))
        return measurement

    async def _finish(self, measurement: Measurement, attempt: int) -> None:
        observation = await measurement.finish()
        self._pool.give_back(measurement.lane)
        await self._conclude(observation, attempt)

    async def _conclude(self, observation: Observation, attempt: int) -> None:
        cell, loop = observation.cell, asyncio.get_running_loop()
        result = await loop.run_in_executor(self._background, evaluate, observation, attempt)
        if result.faults and (fault := result.faults[0]).repeatable and attempt < MOST_ATTEMPTS:
            self._progress.say(f"{cell}: {fault.name} ({fault.detail}); repeating at half the pace")
            self._results.run["repeats"].append(
                {
                    "cell_id": cell.id,
                    "attempt": attempt,
                    "fault": fault.name,
                    "detail": fault.detail,
                }
            )
            self._waiting.put_nowait((cell, attempt + 1))
            return
        await loop.run_in_executor(self._background, self._save, observation, result)
        self._progress.cell_finished(cell, result.summary["verdict"])
        self._unsaved -= 1
        if not self._unsaved:
            self._waiting.put_nowait(None)

    def _save(self, observation: Observation, result: CellResult) -> None:
        if not observation.unsupported:
            details = metadata.describe_cell(observation, self._options.save_keys)
            self._results.run["cells"][observation.cell.id] = details
            self._results.save_run()
            self._results.keep_capture(observation)
        self._results.save_rows(result)
