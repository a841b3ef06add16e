"""The one call that measures an experiment into a results folder."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from pqike.analysis.results.folder import Results
from pqike.analysis.spec.experiment import Experiment
from pqike.errors import PqikeError
from pqike.harness.lane.runtime import Runtime
from pqike.harness.run import metadata
from pqike.harness.run.bench import Bench, Options
from pqike.harness.run.progress import Progress
from pqike.harness.run.writer import ResultsWriter


def _first_error(error: BaseException) -> BaseException:
    return _first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def measure(
    experiment: Experiment,
    options: Options,
    new_runtime: Callable[[], Runtime],
    out: Path,
    meanwhile: Callable[[], object] = lambda: None,
) -> Results:
    """`meanwhile` runs after the last start, while the stragglers wait for their timers."""

    def open_results() -> ResultsWriter:
        run = metadata.describe_run(experiment, options.seed, options.serial)
        return ResultsWriter(out, experiment.cells, run)

    async def run_and_clean_up(progress: Progress) -> None:
        runtime = new_runtime()
        try:
            await Bench(experiment, options, runtime, progress).run(open_results, meanwhile)
        finally:
            progress.status("stopping the lanes")
            await runtime.close()

    try:
        with Progress(experiment.cells, experiment.n) as progress:
            asyncio.run(run_and_clean_up(progress))
    except (ExceptionGroup, OSError) as failure:
        error = _first_error(failure)
        if not isinstance(error, PqikeError | OSError):
            raise
        kept = f"; finished cells are in {out}" if (out / "summary.csv").exists() else ""
        kind = type(error) if isinstance(error, PqikeError) else PqikeError
        raise kind(f"{error}{kept}") from None
    return Results(out)
