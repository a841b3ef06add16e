"""The JSON and CSV of `pqike fragments`, written a handshake at a time to bound the memory."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import TYPE_CHECKING, TextIO, TypeAlias

from pqike.analysis.capture import Capture, Exchange, Handshake, Message
from pqike.analysis.capture.findings import find
from pqike.analysis.capture.names import key_exchanges_text, offers_text
from pqike.analysis.capture.records import Course
from pqike.analysis.capture.totals import add_up
from pqike.analysis.capture.wording import ranges, status
from pqike.analysis.csvfile import write_csv

if TYPE_CHECKING:
    from pqike.analysis.capture.forecast import Forecaster

_Forecaster: TypeAlias = "Forecaster | None"
_REMEMBERED = 4096


def write_json(stream: TextIO, capture: Capture, forecaster: _Forecaster = None) -> None:
    findings = [
        {"code": one.code, "text": one.text, "spis": [each.spi for each in one.handshakes]}
        for one in find(capture)
    ]
    stream.write('{"handshakes": [')
    for place, handshake in enumerate(capture.handshakes):
        stream.write((",\n" if place else "\n") + _handshake_json(handshake, forecaster))
    rest = {"summary": asdict(add_up(capture)), "findings": findings, "warnings": capture.warnings}
    stream.write(f"\n],\n{_members(rest)}}}\n")


def _members(fields: Mapping[str, object]) -> str:
    """A JSON object without its braces."""
    return json.dumps(fields, allow_nan=False)[1:-1]


def _handshake_json(handshake: Handshake, forecaster: _Forecaster) -> str:
    # Encoding it whole would take longer than reading the capture, so what handshakes share is
    # encoded once. The rest is hex digits, addresses and numbers, none of which needs escaping.
    shared, exchanges = _course_json(handshake.course, forecaster)
    timed = ", ".join(
        [
            f'{{{exchange}, "wire_ms": {_number(ms)}}}'
            for exchange, ms in zip(exchanges, handshake.exchange_ms(), strict=True)
        ]
    )
    initiator, responder = handshake.endpoints
    started = "null" if (seconds := handshake.started) is None else f"{seconds:.6f}"
    return (
        f'{{"spi": "{handshake.spi}", "initiator": "{initiator}", "responder": "{responder}", '
        f'"started": {started}, "wire_ms": {_number(handshake.wire_ms)}, '
        f'{shared}, "exchanges": [{timed}]}}'
    )


def _number(value: float | None) -> str:
    return "null" if value is None else str(value)


@lru_cache(_REMEMBERED)
def _course_json(course: Course, forecaster: _Forecaster) -> tuple[str, list[str]]:
    fields = _course_fields(course)
    if forecaster:
        fields["predicted"] = _forecast_fields(course, forecaster)
    return _members(fields), [_exchange_json(one) for one in course.exchanges]


@lru_cache(_REMEMBERED)
def _exchange_json(exchange: Exchange) -> str:
    return _members(_exchange_fields(exchange))


def _course_fields(course: Course) -> dict[str, object]:
    negotiation = course.negotiation
    return {
        "complete": course.complete,
        "outcome": course.outcome.kind.value,
        "evidence": course.outcome.evidence,
        "status": status(course),
        "stalled": course.stalled and course.stalled.exchange,
        "retransmits": course.retransmits,
        "cookie_rounds": negotiation.cookie_rounds,
        "invalid_ke_rounds": negotiation.invalid_ke_rounds,
        "key_exchanges_offered": offers_text(negotiation.offered),
        "key_exchanges_chosen": negotiation.chosen and key_exchanges_text(negotiation.chosen),
        "initiator_rfc7383": negotiation.initiator_fragmentation,
        "responder_rfc7383": negotiation.responder_fragmentation,
        "transport": "tcp" if course.over_tcp else "udp",
        "packets": course.packets,
        "bytes": course.ike_bytes,
    }


def _forecast_fields(course: Course, forecaster: "Forecaster") -> dict[str, object]:
    """As in `pqike predict`, a percentile that falls among the failures is null."""
    from pqike.analysis.model.distribution import CERTAIN_FAILURE

    forecast = forecaster.forecast(course)
    figures = forecast.time.figures() if forecast.time else dict.fromkeys(CERTAIN_FAILURE.figures())
    return {
        "profile": forecaster.profile.name,
        "link": str(forecaster.profile),
        **{name: None if value == math.inf else value for name, value in figures.items()},
        "method": forecast.time and forecast.time.method,
        "obstacle": forecast.obstacle,
    }


def _exchange_fields(exchange: Exchange) -> dict[str, object]:
    return {
        "exchange": exchange.exchange,
        "message_id": exchange.message_id,
        "requester": "responder" if exchange.by_responder else "initiator",
        **_message_fields("request", exchange.request),
        **_message_fields("response", exchange.response),
        "retransmits": exchange.retransmits,
        "response_repeats": exchange.response and exchange.response.copies - 1,
        "refusal": exchange.refusal,
    }


def _message_fields(side: str, message: Message | None) -> dict[str, object]:
    return {
        f"{side}_fragments": message and message.fragments,
        f"{side}_bytes": message and message.ike_bytes,
        f"{side}_ip_fragments": message and message.ip_fragments,
        f"{side}_packets": message and message.packets,
        f"{side}_missing": message and message.missing,
    }


def write_exchange_rows(stream: TextIO, capture: Capture, forecaster: _Forecaster = None) -> None:
    columns = list(next(_exchange_rows(capture, forecaster)))
    write_csv(stream, columns, _exchange_rows(capture, forecaster))


def _exchange_rows(capture: Capture, forecaster: _Forecaster) -> Iterator[dict[str, object]]:
    for handshake in capture.handshakes:
        initiator, responder = handshake.endpoints
        own = {"spi": handshake.spi, "initiator": initiator, "responder": responder}
        of_handshake = {
            "handshake_wire_ms": handshake.wire_ms,
            **_course_cells(handshake.course, forecaster),
        }
        for exchange, ms in zip(handshake.exchanges, handshake.exchange_ms(), strict=True):
            yield {**own, **_exchange_cells(exchange), "wire_ms": ms, **of_handshake}


@lru_cache(_REMEMBERED)
def _course_cells(course: Course, forecaster: _Forecaster) -> dict[str, object]:
    fields = _course_fields(course)
    names = ("complete", "status", "cookie_rounds", "invalid_ke_rounds", "key_exchanges_chosen")
    predicted = _forecast_fields(course, forecaster) if forecaster else {}
    return {
        **{name: fields[name] for name in names},
        **{f"predicted_{name}": value for name, value in predicted.items()},
        "outcome": fields["outcome"],
    }


@lru_cache(_REMEMBERED)
def _exchange_cells(exchange: Exchange) -> dict[str, object]:
    fields = _exchange_fields(exchange).items()
    return {name: ranges(value) if isinstance(value, list) else value for name, value in fields}
