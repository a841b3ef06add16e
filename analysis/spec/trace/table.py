"""The project's own CSV: time, delay or rtt, and loss."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from pqike.analysis.spec import units
from pqike.analysis.spec.sheet import Sheet, find_row
from pqike.analysis.spec.trace import steps
from pqike.errors import InputError

_HEADING = re.compile(
    r"(?:packet[\s_]?(?=loss))?(time|delay|rtt|loss)(?:stamp)?"
    r"(?:(?:[\s_(\[]+|(?=%))([^\s)\]]*)[)\]]?)?"
)
_LIKE_LOSS = re.compile("loss|lost|drop", re.IGNORECASE)
_BARE_NUMBER = re.compile(r"[-+\d.,eE]+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NO_VALUE = {"", "-", "--", "*", "-1", "-1.0", "inf", "nan", "na", "n/a", "#n/a", "none", "null"}
_NO_VALUE |= {"lost", "timeout", "timed out"}
_EPOCH = datetime(1970, 1, 1)


class _Column(NamedTuple):
    position: int
    unit: str


class _Quantity(NamedTuple):
    read: Callable[[str], float]
    own_units: tuple[str, ...]
    """Those in which a bare number is already the result."""
    most: float


def date_seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("but a date must be like 2026-01-31T12:00:00.5") from None
    # Without a zone, local time would jump where the clocks change.
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def _seconds(text: str) -> float:
    return date_seconds(text) if _DATE.match(text) else units.seconds_with_unit(text)


_TIME = _Quantity(_seconds, ("s",), 1e18)
_DELAY = _Quantity(units.delay_ms, ("ms",), units.MAX_DELAY_MS)
_LOSS = _Quantity(units.percent, ("pct", "%"), 100)


def _reader(quantity: _Quantity, unit: str) -> Callable[[str], float]:
    is_own = unit in quantity.own_units

    def read(text: str) -> float:
        # Nearly every cell is a plain number in the usual unit, and float() is ten times quicker.
        digits = text if is_own else text.removesuffix(quantity.own_units[-1])
        is_plain = (is_own or digits != text) and digits.rstrip().replace(".", "", 1).isdecimal()
        if is_plain and (number := float(digits)) <= quantity.most:
            return number
        try:
            return quantity.read(text + unit if _BARE_NUMBER.fullmatch(text) else text)
        except ValueError as error:
            hint = "" if unit else "; a unit can also go in the header, as in delay_ms or loss_pct"
            raise ValueError(f"{error}{hint}") from None

    return read


def _named(cells: Sequence[str]) -> list[tuple[str, _Column]]:
    matches = [(at, _HEADING.fullmatch(cell.strip().lower())) for at, cell in enumerate(cells)]
    return [(match[1], _Column(at, match[2] or "")) for at, match in matches if match]


def _is_header(cells: Sequence[str]) -> bool:
    names = dict(_named(cells))
    return "time" in names and ("delay" in names or "rtt" in names)


def recognises(lines: list[str]) -> bool:
    return bool(find_row(lines, _is_header))


def _times(sheet: Sheet, unit: str, losses: list[float]) -> list[float]:
    """Lost probes may lack their times too, and then lie evenly between their neighbours."""
    read = _reader(_TIME, unit)
    times = sheet.values("time", lambda text: read(text) if text else math.nan)
    timed = [row for row, text in enumerate(sheet.texts("time")) if text]
    for before, after in itertools.pairwise(timed):
        if times[after] <= times[before]:
            raise sheet.error(after, "its time is not later than that of the row before")
    if len(timed) == len(times):
        return times
    for row, text in enumerate(sheet.texts("time")):
        if not text and (losses[row] < 100 or len(timed) < 2):
            raise sheet.error(row, "time is empty, which only a lost probe's may be")

    import numpy as np

    step = float(np.median(np.diff(np.take(times, timed)) / np.diff(timed)))
    first, last = times[timed[0]] - step * (timed[0] + 1), times[timed[-1]]
    last += step * (len(times) - timed[-1])
    known = [first, *(times[row] for row in timed), last]
    return list(map(float, np.interp(range(len(times)), [-1, *timed, len(times)], known)))


def read(lines: list[str]) -> steps.Trace:
    header = find_row(lines, _is_header)
    assert header
    named = _named(header.cells)
    columns = dict(named)
    if len(columns) < len(named) or {"delay", "rtt"} <= set(columns):
        raise InputError("the header has two columns for one quantity; keep one")
    sheet = Sheet(lines, header, {name: column.position for name, column in named})
    steps.limit_samples(len(sheet.line_numbers))

    name = "rtt" if "rtt" in columns else "delay"
    read_delay = _reader(_DELAY, columns[name].unit)
    delays = sheet.values(name, lambda t: None if t.lower() in _NO_VALUE else read_delay(t))
    if "loss" in columns:
        losses = sheet.values("loss", _reader(_LOSS, columns["loss"].unit))
    elif like_loss := next(filter(_LIKE_LOSS.search, header.cells), None):
        raise InputError(
            f"the header has no column loss; rename {like_loss.strip()[:40]} to loss_pct if it "
            "is the loss in percent, or else remove it"
        )
    elif None in delays:
        losses = [100.0 if delay is None else 0.0 for delay in delays]
    else:
        # The lost probes may have been left out, and then the link would look perfect.
        raise InputError("the header has no column loss; for a link without any, fill one with 0")
    for row, delay in enumerate(delays):
        if delay is None and losses[row] < 100:
            text = sheet.texts(name)[row] or "empty"
            raise sheet.error(row, f"{name} is {text}, but only a row with 100% loss may lack it")

    times = _times(sheet, columns["time"].unit, losses)
    if name == "rtt":
        return steps.round_trips(times, delays, losses)
    each_way = steps.timeline(times, delays, losses)
    return steps.Trace((each_way, each_way), round_trips=False)
