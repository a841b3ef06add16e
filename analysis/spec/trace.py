"""A CSV trace of a link that the user measured: time, delay or rtt, and loss."""

import csv
import itertools
import re
import statistics
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pqike.analysis.link.definition import Timeline
from pqike.analysis.spec import units
from pqike.errors import InputError

MOST_BYTES = 8 * 1024 * 1024
_MOST_TITLE_ROWS = 50

_HEADING = re.compile(r"(time|delay|rtt|loss)(?:stamp)?(?:[\s_(\[]+([^\s)\]]*)[)\]]?)?")
_BARE_NUMBER = re.compile(r"[-+\d.,eE]+")
_DECIMAL_COMMA = re.compile(r"\d+,(\d{1,2}|\d{4,})(?![\d,])|0,\d")
_THOUSANDS_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}(?!\d)")
_COMMENT = re.compile(r"#(\s|$)")


class _Column(NamedTuple):
    position: int
    unit: str


def _columns(cells: Sequence[str]) -> dict[str, _Column]:
    matches = [(at, _HEADING.fullmatch(cell.strip().lower())) for at, cell in enumerate(cells)]
    named = [(match[1], _Column(at, match[2] or "")) for at, match in matches if match]
    columns = dict(named)
    if not ("time" in columns and {"delay", "rtt"} & set(columns)):
        return {}
    if len(columns) < len(named) or {"delay", "rtt"} <= set(columns):
        raise InputError("the header has two columns for one quantity; keep one")
    if "loss" not in columns:
        raise InputError("the header has no column loss; for a link without any, fill one with 0")
    return columns


def _find_header(lines: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        for delimiter in ",;\t":
            if _columns(cells := next(csv.reader([line], delimiter=delimiter), [])):
                return number, delimiter, cells
    raise InputError("it needs a header such as time_s,delay_ms,loss_pct (or rtt_ms for delay_ms)")


def _seconds(text: str) -> float:
    if re.match(r"\d{4}-\d\d-\d\d", text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise ValueError("but a date must be like 2026-01-31T12:00:00.5") from None
        # Without a zone, local time would jump where the clocks change.
        return (
            moment.timestamp() if moment.tzinfo else (moment - datetime(1970, 1, 1)).total_seconds()
        )
    return units.seconds_with_unit(text)


_READERS: dict[str, Callable[[str], float]] = {
    "time": _seconds,
    "delay": units.delay_ms,
    "rtt": units.delay_ms,
    "loss": units.percent,
}


def _read_row(
    cells: Sequence[str], columns: dict[str, _Column], width: int, decimal_comma: bool
) -> dict[str, float]:
    if any(cell.strip() for cell in cells[width:]):
        raise InputError("it has more fields than the header; is there a decimal comma?")
    row = {}
    for name, (position, unit) in columns.items():
        text = cells[position].strip() if position < len(cells) else ""
        if decimal_comma and _THOUSANDS_POINT.match(text):
            raise InputError(f"{name} is {text}, which is ambiguous beside decimal commas")
        text = text.replace(",", ".") if decimal_comma else text
        try:
            row[name] = _READERS[name](text + unit if _BARE_NUMBER.fullmatch(text) else text)
        except ValueError as error:
            hint = "" if unit else "; a unit can also go in the header, as in delay_ms or loss_pct"
            raise InputError(f"{name} is {text[:40] or 'empty'}, {error}{hint}") from None
    if "rtt" in row:
        # Both are then of the round trip, and are shared equally between the directions.
        row["delay"], row["loss"] = row["rtt"] / 2, 100 - 100 * (1 - row["loss"] / 100) ** 0.5
    return row


def _parse(lines: Sequence[str]) -> Timeline:
    header_at, delimiter, header = _find_header(lines)
    columns, rows = _columns(header), list[dict[str, float]]()
    body = list(csv.reader(lines[header_at + 1 :], delimiter=delimiter))
    used = (
        cells[c.position] for cells in body for c in columns.values() if c.position < len(cells)
    )
    decimal_comma = any(_DECIMAL_COMMA.match(cell.strip()) for cell in used)
    for number, cells in enumerate(body, header_at + 2):
        if any(cell.strip() for cell in cells) and not _COMMENT.match(cells[0]) and cells != header:
            try:
                rows.append(_read_row(cells, columns, len(header), decimal_comma))
                if rows[1:] and rows[-1]["time"] <= rows[-2]["time"]:
                    raise InputError("its time is not later than that of the row before")
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None
    if len(rows) < 2:
        raise InputError("it needs at least two rows of values")
    starts = [round(row["time"] - rows[0]["time"], 6) for row in rows]
    last_lasts = statistics.median(later - earlier for earlier, later in itertools.pairwise(starts))
    return Timeline(
        round(starts[-1] + max(last_lasts, 1e-6), 6),
        tuple(starts),
        tuple(row["delay"] for row in rows),
        tuple(row["loss"] for row in rows),
    )


def read_trace(path: Path) -> Timeline:
    """Each row holds until the next one, and the last for the median step."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"it is larger than the limit of {MOST_BYTES >> 20} MiB")
        return _parse(path.read_text(encoding="utf-8-sig").splitlines())
    except OSError as error:
        raise InputError(f"trace {path.name}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"trace {path.name}: it is not UTF-8; save it as CSV UTF-8") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"trace {path.name}: {error}") from None
