"""`pqike compare`."""

from pathlib import Path
from typing import Annotated

import typer

from pqike.harness.cli.output import Format, FormatOption, note, print_rows, print_table, say


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="The earlier results folder.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="The later one.")],
    everything: Annotated[
        bool, typer.Option("--all", help="Also show differences that may be noise.")
    ] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show what changed between two runs, beyond noise."""
    from pqike.analysis.decision import comparison
    from pqike.analysis.report.tables import is_faulty
    from pqike.analysis.results.folder import Results

    runs = Results(first), Results(second)
    found = comparison.compare(*runs)
    changes = [row for row in found.rows if row["change"]]
    if form is Format.TABLE:
        print_table(found.rows if everything else changes)
        count = f"{len(changes)} of {len(found.rows)} figures" if changes else "Nothing"
        say(f"{count} changed beyond noise, in {found.pairs} pairs of cells.")
    else:
        print_rows(found.rows, form)
    for line in found.notes:
        note(line)
    if any(is_faulty(cell) for run in runs for cell in run.cells):
        raise typer.Exit(1)
