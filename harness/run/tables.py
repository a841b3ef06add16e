"""Changes the CSV files of a results folder. A value always goes under its column's name."""

import csv
import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from pqike.analysis.csvfile import write_csv

Rows = Sequence[Mapping[str, object]]


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[TextIO]:
    """After a crash, the file is either the old one or the whole new one."""
    draft = path.with_name(f".{path.name}.partial")
    draft.unlink(missing_ok=True)
    draft.touch(mode)
    try:
        with draft.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _open(table: Path) -> TextIO:
    return table.open(encoding="utf-8-sig", newline="")


def _rewrite(table: Path, rows: Iterable[list[str]]) -> None:
    with replacing(table) as stream:
        csv.writer(stream, lineterminator="\n").writerows(rows)


def keep_only(table: Path, cell_ids: Collection[str], whole: bool) -> None:
    """Unless the run was whole, a crash may have cut the last line short."""
    with _open(table) as stream:
        rows = filter(None, csv.reader(line for line in stream if whole or line.endswith("\n")))
        _rewrite(table, (row for row in rows if row[0] == "cell_id" or row[0] in cell_ids))


def _header(table: Path) -> list[str]:
    if not table.exists():
        return []
    with _open(table) as stream:
        return next(csv.reader(stream), [])


def _add_columns(table: Path, names: list[str]) -> None:
    with _open(table) as stream, replacing(table) as new:
        rows, writer = csv.reader(stream), csv.writer(new, lineterminator="\n")
        writer.writerow([*next(rows), *names])
        writer.writerows([*row, *[""] * len(names)] for row in rows)


def text_to_append(table: Path, rows: Rows) -> str:
    """The rows in the table's own order of columns, which another release may have begun.

    The table first gains the columns that it lacks. A value that a row does not have stays empty.
    """
    header = _header(table)
    added = [name for name in rows[0] if name not in header]
    if header and added:
        _add_columns(table, added)
    blank, text = dict.fromkeys([*header, *added]), io.StringIO()
    write_csv(text, list(blank), ({**blank, **row} for row in rows), header=not header)
    return text.getvalue()
