"""CSV as spreadsheets save it: with title rows, another delimiter or decimal commas."""

import csv
import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from pqike.errors import InputError

Value = TypeVar("Value")

_MOST_TITLE_ROWS = 50
_DECIMAL_COMMA = re.compile(r"\d+,(\d{1,2}|\d{4,})(?![\d,])|0,\d")
_THOUSANDS_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}(?!\d)")
_COMMENT = re.compile(r"#(\s|$)")


class Row(NamedTuple):
    position: int
    delimiter: str
    cells: list[str]


def find_row(lines: Sequence[str], matches: Callable[[list[str]], object]) -> Row | None:
    """The first row near the top that matches, and with it the file's delimiter."""
    for position, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        for delimiter in ",;\t":
            if matches(cells := next(csv.reader([line], delimiter=delimiter), [])):
                return Row(position, delimiter, cells)
    return None


class Sheet:
    """Two or more named columns of the rows below a header."""

    def __init__(self, lines: Sequence[str], header: Row, positions: dict[str, int]) -> None:
        self.line_numbers: list[int] = []
        width, pick, rows = len(header.cells), operator.itemgetter(*positions.values()), []
        body = csv.reader(lines[header.position + 1 :], delimiter=header.delimiter)
        for cells in body:
            first = cells[0] if cells else ""
            if not first[:1].isdigit() and (
                not "".join(cells).strip() or _COMMENT.match(first) or cells == header.cells
            ):
                continue
            number = header.position + 1 + body.line_num
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise InputError(
                        f"line {number}: it has more fields than the header; "
                        "is there a decimal comma?"
                    )
                cells += [""] * (width - len(cells))
            rows.append(pick(cells))
            self.line_numbers.append(number)
        self._columns = {
            name: [row[at].strip() for row in rows] for at, name in enumerate(positions)
        }
        self._decimal_comma = any(
            "," in cell and _DECIMAL_COMMA.match(cell)
            for column in self._columns.values()
            for cell in column
        )

    def texts(self, name: str) -> list[str]:
        return self._columns[name]

    def values(self, name: str, read: Callable[[str], Value]) -> list[Value]:
        """`read` gets decimal points, and its ValueError continues "<name> is <value>, ..."."""
        values: list[Value] = []
        try:
            for text in self._columns[name]:
                if self._decimal_comma and _THOUSANDS_POINT.match(text):
                    raise ValueError("which is ambiguous beside decimal commas")
                values.append(read(text.replace(",", ".") if self._decimal_comma else text))
        except ValueError as error:
            raise self.error(len(values), f"{name} is {text[:40] or 'empty'}, {error}") from None
        return values

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"line {self.line_numbers[row]}: {message}")
