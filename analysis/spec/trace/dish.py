"""A Starlink dish's history, as dish_grpc_text.py of starlink-grpc-tools writes it."""

import itertools
import math
import re
import statistics

from pqike.analysis.spec.sheet import Row, Sheet, find_row
from pqike.analysis.spec.trace import steps
from pqike.analysis.spec.trace.table import date_seconds
from pqike.errors import InputError

_TIME, _DROP, _LATENCY = "datetimestamp_utc", "pop_ping_drop_rate", "pop_ping_latency_ms"
_OTHER_TIMES = ("time", "timestamp")
# Some versions name these in bulk_history's header, though its rows do not have them.
_NOT_IN_ROWS = ["samples", "end_counter"]
# Time, drop rate, latency, two throughputs, three obsolete fields, and lately the power.
_BULK_WIDTHS = (8, 9)
_BULK_START = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}\|[01]([.,]\d+)?\|[\d.,]*")


def _names(cells: list[str]) -> list[str]:
    names = [re.sub(r"\s+", "_", cell.strip().lower()) for cell in cells]
    return names[:1] + names[3:] if names[1:4] == [*_NOT_IN_ROWS, _DROP] else names


def _is_header(cells: list[str]) -> bool:
    return {_DROP, _LATENCY} <= set(_names(cells))


def _is_bulk_row(cells: list[str]) -> bool:
    """The header is written only on request."""
    return len(cells) in _BULK_WIDTHS and bool(_BULK_START.fullmatch("|".join(cells[:3])))


def recognises(lines: list[str]) -> bool:
    return bool(find_row(lines, _is_header) or find_row(lines, _is_bulk_row))


def _sheet(lines: list[str]) -> Sheet:
    if header := find_row(lines, _is_header):
        names = _names(header.cells)
        if not (time := next((name for name in (_TIME, *_OTHER_TIMES) if name in names), None)):
            raise InputError(f"the header has no column {_TIME}")
        positions = [names.index(name) for name in (time, _DROP, _LATENCY)]
    else:
        first = find_row(lines, _is_bulk_row)
        assert first
        header = Row(first.position - 1, first.delimiter, [""] * max(_BULK_WIDTHS))
        positions = [0, 1, 2]
    return Sheet(lines, header, dict(zip((_TIME, _DROP, _LATENCY), positions, strict=True)))


def _number(text: str) -> float:
    try:
        return float(text) if text else math.nan
    except ValueError:
        raise ValueError("but it must be a number") from None


def _seconds(text: str) -> float:
    """Its SQLite database has seconds since 1970."""
    return float(text) if text.isdecimal() and len(text) < 19 else date_seconds(text)


def _loss_pct(text: str) -> float:
    if (share := _number(text)) < 0 or share > 1:
        raise ValueError("but it must be a fraction from 0 to 1")
    return round(100 * share, 10) if share else 0.0


def read(lines: list[str]) -> steps.Trace:
    sheet = _sheet(lines)
    steps.limit_samples(len(sheet.line_numbers))
    times, losses = sheet.values(_TIME, _seconds), sheet.values(_DROP, _loss_pct)
    is_repeated = any(earlier == later for earlier, later in itertools.pairwise(times))
    if is_repeated and not any(time % 60 for time in times):
        raise InputError("its times have lost their seconds, as in a spreadsheet; use the original")
    latencies = sheet.values(_LATENCY, _number)
    # Each poll returns the dish's whole buffer, so appended polls overlap.
    # A row without a drop rate is of a poll that did not reach the dish.
    row_at = {time: row for row, time in enumerate(times) if not math.isnan(losses[row])}
    sampled = sorted(row_at)
    rows = [row_at[time] for time in sampled]
    gaps = [later - earlier for earlier, later in itertools.pairwise(sampled)]
    return steps.round_trips(
        steps.evenly(len(rows), statistics.median_low(gaps or [1])),
        [latencies[row] if losses[row] < 100 and latencies[row] > 0 else None for row in rows],
        [losses[row] for row in rows],
        "the path ends at Starlink's point of presence; time without samples is left out",
    )
