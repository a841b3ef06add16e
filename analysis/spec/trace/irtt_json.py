"""The JSON that `irtt client -o` writes. Its times are in nanoseconds."""

import codecs
import re
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from pqike.analysis.spec.trace import irtt, steps
from pqike.errors import InputError

_RECOGNISED = re.compile(r'"(irtt|round_trips|open_timeouts)"\s*:')


@dataclass(slots=True)
class _Delay:
    rtt: float | None = None
    send: float | None = None


@dataclass(slots=True)
class _RoundTrip:
    lost: irtt.Lost
    delay: _Delay = field(default_factory=_Delay)


@dataclass
class _Parameters:
    interval: int


@dataclass
class _Configuration:
    params: _Parameters


@dataclass
class _Result:
    config: _Configuration
    round_trips: list[_RoundTrip]


def recognises(lines: list[str]) -> bool:
    text = "".join(lines).lstrip()
    return text.startswith("{") and bool(_RECOGNISED.search(text))


def _ms(nanoseconds: float | None) -> float | None:
    return None if nanoseconds is None else nanoseconds / 1e6


def read(content: bytes) -> steps.Trace:
    try:
        result = TypeAdapter(_Result).validate_json(content.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"])) or "it is not irtt's whole JSON"
        raise InputError(f"{where}: {first['msg']}") from None
    if not 1000 <= (interval_ns := result.config.params.interval) < 10**15:
        raise InputError(f"config.params.interval is {interval_ns}, which is no time in ns")
    trips = result.round_trips
    probes = irtt.Probes(
        [trip.lost for trip in trips],
        [_ms(trip.delay.rtt) for trip in trips],
        [_ms(trip.delay.send) for trip in trips],
    )
    return irtt.trace(probes, *steps.interval(0, interval_ns / 1e9))
