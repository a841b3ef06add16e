"""Traces: measurements of a link's delay and loss, in the forms that people have them."""

import csv
import gzip
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pqike.analysis.spec.trace import dish, irtt_json, irtt_text, ping, table, windows_ping
from pqike.analysis.spec.trace.steps import MOST_SAMPLES, Trace
from pqike.errors import InputError

__all__ = ["Trace", "is_trace", "read_trace"]

MOST_TEXT_BYTES = 256 << 20
MOST_JSON_BYTES = 1 << 30
"""irtt writes a kilobyte for each probe."""
_HEAD_BYTES = 1 << 16
# `ping -O` can write two lines for a probe.
_MOST_LINES = 2 * MOST_SAMPLES + 1000

_Reader = Callable[[bytes, float], Trace]


class _Format(NamedTuple):
    recognises: Callable[[list[str]], object]
    """By the file's first lines."""
    read: _Reader
    """From the content, and the seconds between probes or 0."""
    most_bytes: int = MOST_TEXT_BYTES
    takes_interval: bool = False


def _lines(content: bytes) -> list[str]:
    """Only digits and keywords matter, so a title or a message may be in any code page."""
    return content.decode("utf-8-sig", errors="replace").splitlines()


def _by_line(read: Callable[[list[str], float], Trace]) -> _Reader:
    def read_lines(content: bytes, interval_s: float) -> Trace:
        if max(content.count(b"\n"), content.count(b"\r")) > _MOST_LINES:
            raise InputError(f"it has more than the limit of {MOST_SAMPLES:,} rows or probes")
        return read(_lines(content), interval_s)

    return read_lines


_FORMATS = (
    _Format(irtt_json.recognises, lambda content, _: irtt_json.read(content), MOST_JSON_BYTES),
    _Format(table.recognises, _by_line(lambda lines, _: table.read(lines))),
    _Format(dish.recognises, _by_line(lambda lines, _: dish.read(lines))),
    _Format(irtt_text.recognises, _by_line(irtt_text.read), takes_interval=True),
    _Format(ping.recognises, _by_line(ping.read), takes_interval=True),
    _Format(windows_ping.recognises, _by_line(windows_ping.read), takes_interval=True),
)


def _first_bytes(path: Path, count: int) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        return stream.read(count)


def _format_of(path: Path) -> _Format | None:
    head = _first_bytes(path, _HEAD_BYTES)
    if b"\0" in head:
        raise InputError(
            "it is not UTF-8 text; save it as UTF-8 (in PowerShell: Out-File -Encoding utf8), "
            "or end its name in .gz if it is gzipped"
        )
    lines = _lines(head)
    return next((form for form in _FORMATS if form.recognises(lines)), None)


def is_trace(path: Path) -> bool:
    """Whether a file is better read as a trace than as a profile, if only for the error."""
    try:
        return path.is_file() and _format_of(path) is not None
    except (InputError, OSError, EOFError, zlib.error, csv.Error):
        return True


def _read(path: Path, interval_s: float) -> Trace:
    if not (form := _format_of(path)):
        raise InputError(
            "it needs a header such as time_s,delay_ms,loss_pct (or rtt_ms for delay_ms), "
            "or must be the output of ping, of irtt or of Starlink's bulk_history"
        )
    if interval_s and not form.takes_interval:
        raise InputError("it has its own times, so leave out interval")
    limit = form.most_bytes
    if path.stat().st_size > limit or len(content := _first_bytes(path, limit + 1)) > limit:
        raise InputError(f"it is larger than the limit of {limit >> 20:,} MiB")
    return form.read(content, interval_s)


def read_trace(path: Path, interval_s: float = 0) -> Trace:
    """The content decides the format. `interval_s` is for one that may not record its times."""
    try:
        return _read(path, interval_s)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"trace {path.name}: it is not a whole gzip file") from None
    except OSError as error:
        raise InputError(f"trace {path.name}: {error.strerror}") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"trace {path.name}: {error}") from None
