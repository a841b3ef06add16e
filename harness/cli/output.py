"""What every command prints: data on stdout in the chosen format, notes on stderr."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Annotated

import typer

from pqike.analysis.csvfile import write_csv
from pqike.analysis.report.text import escaped, shown


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the data.")]


def _lines(text: str) -> str:
    return "\n".join(map(escaped, text.split("\n")))


def say(text: str = "") -> None:
    print(_lines(text))


def note(text: str) -> None:
    print(_lines(text), file=sys.stderr, flush=True)


def print_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    safe = ({k: escaped(v) if isinstance(v, str) else v for k, v in row.items()} for row in rows)
    write_csv(sys.stdout, columns, safe)


def print_json(document: object) -> None:
    """JSON has no infinity, so an unbounded time becomes null."""
    finite = json.loads(json.dumps(document), parse_constant=lambda _: None)
    print(json.dumps(finite, indent=2))


def print_table(
    rows: Sequence[Mapping[str, object]], title: str = "", right: Iterable[str] = ()
) -> None:
    """Print aligned columns. No value is ever wrapped or cut, whatever the terminal's width."""
    if title:
        say(title)
    if not rows:
        return
    columns, right_aligned = list(rows[0]), set(right)
    body = [[shown(row[name]) for name in columns] for row in rows]
    widths = [max(map(len, column)) for column in zip(columns, *body, strict=True)]
    for line in (columns, ["-" * width for width in widths], *body):
        padded = (
            text.rjust(width) if name in right_aligned else text.ljust(width)
            for name, text, width in zip(columns, line, widths, strict=True)
        )
        print("  ".join(padded).rstrip())


def print_rows(rows: Sequence[Mapping[str, object]], form: Format) -> None:
    """Print rows that look the same in all three formats."""
    if form is Format.JSON:
        print_json(rows)
    elif form is Format.CSV:
        print_csv(list(rows[0]) if rows else [], rows)
    else:
        print_table(rows)


def print_sections(sections: Mapping[str, Sequence[Mapping[str, object]]], form: Format) -> None:
    """Print several named tables; as CSV they become one, with the name in the first column."""
    if form is Format.JSON:
        print_json(sections)
    elif form is Format.CSV:
        merged = [{"table": name, **row} for name, rows in sections.items() for row in rows]
        blank = dict.fromkeys(column for row in merged for column in row)
        print_csv(list(blank), (blank | row for row in merged))
    else:
        for name, rows in sections.items():
            print_table(rows, f"\n{name}")
