"""`pqike paper`."""

from pathlib import Path
from typing import Annotated

import typer

from pqike.errors import InputError
from pqike.harness.cli import bench, selection
from pqike.harness.cli.output import Format, FormatOption, note, print_sections
from pqike.harness.cli.report import conclude


def paper(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Compare this earlier run instead.")
    ] = None,
    n: bench.CountOption = None,
    seed: bench.SeedOption = None,
    out: bench.OutOption = None,
    runtime: bench.RuntimeOption = bench.RuntimeChoice.AUTO,
    link: bench.LinkOption = bench.LinkChoice.AUTO,
    resume: bench.ResumeOption = False,
    scheduler: bench.SchedulerOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Measure the grid of Mutlugun, Hanna and Akkaya, and set the results beside theirs."""
    from pqike.analysis.paper.comparison import all_tables, table_one
    from pqike.analysis.paper.page import write_comparison
    from pqike.analysis.report import tables
    from pqike.analysis.report.page import write_report
    from pqike.analysis.results.folder import Results

    if folder:
        results = Results(folder)
    else:
        experiment = selection.select("paper", n=n, seed=seed)
        results = bench.run_experiment(experiment, bench.Run(out, runtime, link, resume, scheduler))
    if not table_one(results):
        raise InputError(f"{results.path} has no valid cell under the paper's conditions")
    report_path, comparison_path = write_report(results), write_comparison(results)
    print_sections(all_tables(results), form)
    for remark in (*tables.remarks(results), tables.run_line(results)):
        note(remark)
    note(f"comparison: {comparison_path}")
    conclude(results, report_path)
