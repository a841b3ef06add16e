"""The one call that measures an experiment into a results folder."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pqike.analysis.model.messages import exchanges
from pqike.analysis.model.prediction import cannot_be_run, cpu_ms, unsupported
from pqike.analysis.results.folder import Results
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.netem import netem_cannot
from pqike.errors import InputError, PqikeError
from pqike.harness.lane.runtime import Runtime
from pqike.harness.run.plan import Plan
from pqike.harness.run.progress import Progress
from pqike.harness.run.station import Station
from pqike.harness.run.writer import ResultsWriter


def check_can_run(link: str, cells: Sequence[Cell]) -> None:
    for cell in cells:
        if reason := cannot_be_run(cell.suite, cell.settings):
            raise InputError(reason)
    if all(unsupported(cell.suite, cell.settings) for cell in cells):
        raise InputError(
            f"{cells[0]} is unsupported: {unsupported(cells[0].suite, cells[0].settings)}"
        )
    for cell in cells:
        if link == "netem" and (reason := netem_cannot(cell.profile)):
            raise InputError(f"profile {cell.profile.name}: {reason}; use --link userspace")


def _expected_losses(cell: Cell) -> float:
    up, down = cell.profile.uplink.loss_pct, cell.profile.downlink.loss_pct
    return sum(
        up * sum(exchange.request.ip_packets) + down * sum(exchange.response.ip_packets)
        for exchange in exchanges(cell.suite, cell.settings)
    )


def in_running_order(cells: Sequence[Cell]) -> list[Cell]:
    """Cells that lose the most packets have the longest tails, so they go first.

    Among equals, the one with the longest run of starts goes last, and covers the others' tails.
    """
    return sorted(cells, key=lambda cell: (-_expected_losses(cell), cpu_ms(cell.suite)))


def first_error(error: BaseException) -> BaseException:
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def what_is_kept(out: Path) -> str:
    resumable = (out / "run.json").exists()
    return f"; finished cells are in {out}, and --resume finishes the run" * resumable


@contextlib.contextmanager
def running(plan: Plan, out: Path, resume: bool) -> Iterator[tuple[ResultsWriter, Progress]]:
    """However the run ends, the folder holds the finished cells and can be resumed."""
    results = ResultsWriter(out, plan, resume)
    try:
        with results, Progress(results.pending, plan) as progress:
            yield results, progress
    except (ExceptionGroup, OSError, PqikeError) as failure:
        error = first_error(failure)
        if not isinstance(error, PqikeError | OSError):
            raise
        kind = type(error) if isinstance(error, PqikeError) else PqikeError
        raise kind(f"{error}{what_is_kept(out) * (kind is not InputError)}") from None


async def _measure_here(
    plan: Plan,
    runtime: Runtime,
    results: ResultsWriter,
    progress: Progress,
    meanwhile: Callable[[], object],
) -> None:
    station, cpu_before = Station(plan, runtime, results.path, progress), time.process_time()

    async def measure_and_save(cell: Cell) -> None:
        finished = await station.measure(cell)
        await station.in_background(results.save, finished)
        progress.cell_finished(cell, finished.result.summary["verdict"])
        if progress.only_stragglers_left:
            await station.stop_a_spare_lane()

    async with runtime:
        try:
            await station.open(len(results.pending))
            results.begin(station.site)
            progress.say(
                "runtime {runtime}, link {link}".format_map(station.site)
                + f", results in {results.path}"
            )
            async with asyncio.TaskGroup() as cells:
                progress.when_all_started = lambda: cells.create_task(
                    station.in_background(meanwhile)
                )
                for cell in in_running_order(results.pending):
                    cells.create_task(measure_and_save(cell))
            used = await station.cpu_seconds() | {"harness": time.process_time() - cpu_before}
            results.complete({name: round(seconds, 2) for name, seconds in used.items()})
        finally:
            station.close()
            progress.status("stopping the lanes")


def measure(
    plan: Plan,
    new_runtime: Callable[[], Runtime],
    out: Path,
    resume: bool = False,
    meanwhile: Callable[[], object] = lambda: None,
) -> Results:
    """`meanwhile` runs after the last start, while the stragglers wait for their timers."""
    with running(plan, out, resume) as (results, progress):
        if results.pending:
            asyncio.run(_measure_here(plan, new_runtime(), results, progress, meanwhile))
        else:
            results.complete()
    return Results(out)
