"""`pqike report`, which is also the last step of `pqike bench`."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqike.errors import InputError
from pqike.harness.cli import selection
from pqike.harness.cli.output import (
    Format,
    FormatOption,
    note,
    print_rows,
    print_sections,
    print_table,
    say,
)

if TYPE_CHECKING:
    from pqike.analysis.results.folder import Results
    from pqike.analysis.spec.requirement import Requirement


def _print_summary(results: "Results") -> None:
    from pqike.analysis.report import tables

    if results.scenario:
        from pqike.analysis.report import scenario

        print_sections(scenario.scenario_tables(results), Format.TABLE)
        say("\n".join(["", results.scenario["reading"], *scenario.scenario_remarks(results)]))
        say(tables.run_line(results))
        return
    for group in tables.groups(results):
        rows = [
            tables.summary_row(cell, results.fragments[cell["cell_id"]]) for cell in group.cells
        ]
        print_table(rows, f"\nMeasured on {group.title}", right=tables.NUMERIC_COLUMNS)
    say(f"\n{tables.LEGEND}")
    for remark in tables.remarks(results):
        say(remark)
    say(tables.run_line(results))


def _remarks(results: "Results") -> Iterable[str]:
    if results.scenario:
        from pqike.analysis.report.scenario import scenario_remarks as remarks
    else:
        from pqike.analysis.report.tables import remarks
    return remarks(results)


def _write_report(results: "Results", requirements: Sequence["Requirement"]) -> Path:
    from pqike.analysis.report.page import write_report
    from pqike.analysis.report.scenario import write_scenario_report

    return (write_scenario_report if results.scenario else write_report)(results, requirements)


def finish_report(
    results: "Results", form: Format, require: Sequence[str] = (), draw: bool = True
) -> None:
    from pqike.analysis.decision import gate
    from pqike.analysis.report import tables
    from pqike.analysis.spec.requirement import parse_requirement

    if not results.cells:
        raise InputError(f"{results.path} holds no finished cell")
    requirements = list(map(parse_requirement, require)) or gate.requirements_of(results)
    judged = gate.gate_rows(results, requirements)
    unmet = [row for row in judged if row["outcome"] != gate.MET]
    if form is Format.TABLE:
        _print_summary(results)
        print_table(judged, "\nRequirements, at 95% confidence" * bool(judged))
    else:
        print_rows(results.cells, form)
        for remark in _remarks(results):
            note(remark)
        for row in unmet:
            note(f"{tables.label(row)}: {row['requirement']} is {row['outcome']}; {row['detail']}")
    sys.stdout.flush()
    conclude(results, _write_report(results, requirements) if draw else None)
    if unmet:
        raise typer.Exit(1)


def conclude(results: "Results", report_path: Path | None) -> None:
    """Name the report, and exit with 1 if the run is not whole or a cell has a fault."""
    from pqike.analysis.report.tables import is_faulty, is_imprecise

    note(f"report: {report_path}" if report_path else f"results: {results.path}")
    if not results.run["complete"] or any(
        is_faulty(c) or is_imprecise(results, c) for c in results.cells
    ):
        raise typer.Exit(1)


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    require: selection.Requirements = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print a run's table and rebuild its report, from the folder alone."""
    from pqike.analysis.results.folder import Results

    finish_report(Results(folder), form, require or [])
