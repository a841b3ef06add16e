"""`pqike report`, which is also the last step of `pqike bench`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqike.errors import InputError
from pqike.harness.cli.output import Format, FormatOption, note, print_rows, print_table

if TYPE_CHECKING:
    from pqike.analysis.results.folder import Results


def _print_summary(results: "Results") -> None:
    from pqike.analysis.report import tables

    for group in tables.groups(results):
        rows = [
            tables.summary_row(cell, results.fragments[cell["cell_id"]]) for cell in group.cells
        ]
        print_table(rows, f"\nMeasured on {group.title}", right=tables.NUMERIC_COLUMNS)
    print(f"\n{tables.LEGEND}")
    for remark in tables.remarks(results):
        print(remark)
    print(tables.run_line(results))


def finish_report(results: "Results", form: Format) -> None:
    from pqike.analysis.report import tables

    if not results.cells:
        raise InputError(f"{results.path} holds no finished cell")
    if form is Format.TABLE:
        _print_summary(results)
    else:
        print_rows(results.cells, form)
        for remark in tables.remarks(results):
            note(remark)
    conclude(results)


def conclude(results: "Results") -> None:
    """Write the report, and exit with 1 unless the run is whole and every cell is valid."""
    from pqike.analysis.report.page import write_report
    from pqike.analysis.report.tables import is_valid

    note(f"report: {write_report(results)}")
    if not (results.run["complete"] and all(map(is_valid, results.cells))):
        raise typer.Exit(1)


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    form: FormatOption = Format.TABLE,
) -> None:
    """Print a run's table and rebuild its report, from the folder alone."""
    from pqike.analysis.results.folder import Results

    finish_report(Results(folder), form)
