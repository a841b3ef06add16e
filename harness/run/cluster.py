"""Spreads cells over the workers of a Dask cluster, each of which runs a station."""

import asyncio
import concurrent.futures
import contextlib
import secrets
import socket
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed

from pqike.analysis.results.folder import Results
from pqike.analysis.spec.cell import Cell
from pqike.errors import PqikeError, PrerequisiteError
from pqike.harness.lane.choose import prepare_runtime
from pqike.harness.run import metadata
from pqike.harness.run.entry import first_error, in_running_order, running
from pqike.harness.run.plan import Finished, Plan
from pqike.harness.run.progress import Listener
from pqike.harness.run.station import Station

_CONNECT_S = 15
_POLL_S = 0.2
_LINGER_S = 3
_RETRIES = 2


class _Host(Listener):
    """A worker's station, on a thread of its own, for as long as cells of one run come."""

    def __init__(self, plan: Plan, runtime: str) -> None:
        self.users = 0
        self.started: set[str] = set()
        self._new_runtime = prepare_runtime(runtime, plan.experiment.cells)
        self._ready: concurrent.futures.Future[Station] = concurrent.futures.Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(plan)], daemon=True)
        self._thread.start()
        self._station = self._ready.result()

    def cell_started(self, cell: Cell) -> None:
        self.started.add(cell.id)

    async def _serve(self, plan: Plan) -> None:
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        try:
            with tempfile.TemporaryDirectory(prefix="pqike-worker-") as scratch:
                async with self._new_runtime() as runtime:
                    with contextlib.closing(Station(plan, runtime, Path(scratch), self)) as station:
                        await station.open()
                        self._ready.set_result(station)
                        await self._closing.wait()
        except Exception as error:
            if self._ready.done():
                raise
            self._ready.set_exception(first_error(error))

    def measure(self, cell: Cell) -> concurrent.futures.Future[Finished]:
        self.started.discard(cell.id)
        return asyncio.run_coroutine_threadsafe(self._station.measure(cell), self._loop)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()


_HOSTS: dict[tuple[str, str], _Host] = {}
_HOSTS_LOCK = threading.Lock()


def _close_if_idle(key: tuple[str, str], host: _Host) -> None:
    with _HOSTS_LOCK:
        if host.users:
            return
        host.users = -1
        if _HOSTS.get(key) is host:
            del _HOSTS[key]
    host.close()


@contextlib.contextmanager
def _host_for(key: tuple[str, str], plan: Plan, runtime: str) -> Iterator[_Host]:
    with _HOSTS_LOCK:
        host = _HOSTS[key] = _HOSTS.get(key) or _Host(plan, runtime)
        host.users += 1
    try:
        yield host
    except BaseException:
        # A lane may be broken, so later cells get a new station.
        with _HOSTS_LOCK:
            if _HOSTS.get(key) is host:
                del _HOSTS[key]
        raise
    finally:
        with _HOSTS_LOCK:
            host.users -= 1
        closer = threading.Timer(_LINGER_S, _close_if_idle, [key, host])
        closer.daemon = True
        closer.start()


def _measure_on_worker(
    run_id: str, plan: Plan, cell: Cell, runtime: str, versions: dict[str, str]
) -> tuple[Finished, bytes]:
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    for name in ("pqike", "recipe"):
        if (own := metadata.versions()[name]) != versions[name]:
            raise PrerequisiteError(f"worker {worker.name} has {name} {own}, not {versions[name]}")
    with _host_for((run_id, worker.address), plan, runtime) as host:
        worker.log_event(run_id, [cell.id, str(worker.name)])
        job, seceded = host.measure(cell), False
        while not concurrent.futures.wait([job], _POLL_S).done:
            if task.state == "cancelled":
                job.cancel()
            if cell.id in host.started and not seceded:
                # The cell now only waits for its timers, so the worker can take the next.
                distributed.secede()
                seceded = True
        try:
            finished = job.result()
        except ExceptionGroup as failure:
            raise first_error(failure) from None
        capture = finished.capture.read_bytes() if finished.capture else b""
        if finished.capture:
            finished.capture.unlink()
            where = {"name": str(worker.name), "address": worker.address}
            finished.details["worker"] = where | {"hostname": socket.gethostname()}
    return finished, capture


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PrerequisiteError(f"--scheduler {address}: {error}") from None


def measure_on_cluster(plan: Plan, address: str, runtime: str, out: Path, resume: bool) -> Results:
    """Dask gives a dead worker's cells to the others; each is saved once, when it comes back."""
    experiment = plan.experiment
    # A user's keys never leave this machine: the workers reissue the chain at the same sizes.
    own = experiment.own_chain and replace(experiment.own_chain, keys={})
    # Of the other cells, a station needs only to know which links, settings and chains occur.
    kinds = {(c.profile, c.settings.ipv6, c.settings.child_sa): c for c in experiment.cells}
    chains = {(c.suite.signature, c.settings.chain): c for c in experiment.cells}
    typical = (*kinds.values(), *chains.values(), *experiment.cells[:4])
    remote = replace(plan, experiment=replace(experiment, own_chain=own, cells=typical))
    with _connect(address) as client, running(plan, out, resume) as (results, progress):
        run_id, workers = secrets.token_hex(4), len(client.nthreads())
        if results.pending:
            asked = {"runtime": runtime, "link": plan.options.link}
            results.begin({name: value for name, value in asked.items() if value != "auto"})
            progress.say(f"{workers} workers so far at {address}, results in {out}")
        cells, taken_by = distributed.as_completed(loop=client.loop), defaultdict(list)
        client.subscribe_topic(run_id, lambda event: taken_by[event[1][0]].append(event[1][1]))
        for rank, cell in enumerate(in_running_order(results.pending)):
            arguments = run_id, remote, cell, runtime, metadata.versions()
            key = f"pqike-{run_id}", rank
            cells.add(
                client.submit(
                    _measure_on_worker, *arguments, key=key, priority=-rank, retries=_RETRIES
                )
            )
        for future in cells:
            try:
                finished, capture = future.result()
            except (distributed.KilledWorker, concurrent.futures.CancelledError) as error:
                raise PqikeError(f"the cluster lost a cell: {error}") from None
            future.release()
            if finished.capture:
                finished.capture = out / finished.capture.name
                finished.capture.write_bytes(capture)
            for name in taken_by[finished.cell.id][:-1]:
                detail = f"worker {name} died or broke off, and the cell was started again"
                finished.repeats.append(
                    metadata.describe_repeat(finished.cell.id, 0, "worker-lost", detail)
                )
            results.save(finished)
            progress.cell_finished(finished.cell, finished.result.summary["verdict"])
        results.complete()
    return Results(out)
