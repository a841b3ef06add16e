"""The terminal report of `pqike fragments`: handshakes, then totals, then findings."""

import textwrap
from collections.abc import Callable
from functools import cache
from heapq import nsmallest
from typing import TYPE_CHECKING, TypeVar

from pqike.analysis.capture import Capture, Exchange, Handshake
from pqike.analysis.capture.findings import Finding, find
from pqike.analysis.capture.names import key_exchanges_text, offers_text
from pqike.analysis.capture.records import Negotiation
from pqike.analysis.capture.totals import ExchangeTotals, SideTotals, Totals, add_up
from pqike.analysis.capture.wording import counted, ranges, status
from pqike.harness.cli.output import print_table

if TYPE_CHECKING:
    from pqike.analysis.capture.forecast import Forecast, Forecaster

_LISTED = 20
_TEXT_COLUMNS = ("exchange", "never seen", "IP packets", "first")
_Side = TypeVar("_Side")


def print_report(capture: Capture, list_all: bool) -> None:
    listed = capture.handshakes
    if not list_all and len(listed) > _LISTED:
        listed = nsmallest(_LISTED, listed, key=lambda handshake: handshake.stalled is None)
    print("Pairs are request/response. Bytes are IKE bytes, for one copy of a message.\n")
    for handshake in listed:
        _print_handshake(handshake)
    if len(listed) < len(capture.handshakes):
        print(
            f"Listed {len(listed)} of {len(capture.handshakes):,} handshakes, stalled ones first; "
            "--all lists every one.\n"
        )
    _print_totals(add_up(capture))
    _print_findings(find(capture))


def _print_rows(rows: list[dict[str, object]]) -> None:
    print_table(rows, right=(name for name in rows[0] if name not in _TEXT_COLUMNS))
    print()


def _pair(sides: tuple[_Side | None, _Side | None], value: Callable[[_Side], object]) -> str:
    """`-` stands for a message that was not seen, and `?` for a size that is not known."""
    values = ("-" if side is None else value(side) for side in sides)
    return "/".join("?" if one is None else str(one) for one in values)


def _print_handshake(handshake: Handshake) -> None:
    initiator, responder = handshake.endpoints
    took = "" if handshake.wire_ms is None else f" in {handshake.wire_ms:,.1f} ms"
    print(f"{handshake.spi}  {initiator} -> {responder}  {status(handshake.course)}{took}")
    if line := _negotiation_text(handshake.course.negotiation):
        print(line)
    timed = zip(handshake.exchanges, handshake.exchange_ms(), strict=True)
    _print_rows([_exchange_row(exchange, ms) for exchange, ms in timed])


def _negotiation_text(negotiation: Negotiation) -> str:
    parts = []
    if negotiation.offered:
        parts.append(f"offered {', '.join(offers_text(negotiation.offered))}")
    if negotiation.chosen:
        parts.append(f"chose {key_exchanges_text(negotiation.chosen)}")
    if negotiation.cookie_rounds:
        parts.append(counted(negotiation.cookie_rounds, "cookie round"))
    if negotiation.invalid_ke_rounds:
        parts.append(counted(negotiation.invalid_ke_rounds, "INVALID_KE round"))
    return "; ".join(parts)


def _exchange_row(exchange: Exchange, ms: float | None) -> dict[str, object]:
    sides = (exchange.request, exchange.response)
    missing = (f"{side} {ranges(one.missing)}" for side, one in exchange.messages() if one.missing)
    response_repeats = exchange.response.copies - 1 if exchange.response else "-"
    return {
        "exchange": exchange.exchange + " (responder's)" * exchange.by_responder,
        "id": exchange.message_id,
        "fragments": _pair(sides, lambda message: message.fragments),
        "IP fragments": _pair(sides, lambda message: message.ip_fragments),
        "bytes": _pair(sides, lambda message: message.ike_bytes),
        "repeats": f"{exchange.retransmits if exchange.request else '-'}/{response_repeats}",
        "ms": "-" if ms is None else f"{ms:,.1f}",
        "never seen": "; ".join(missing),
    }


def _print_totals(totals: Totals) -> None:
    print(
        f"Total: {counted(totals.handshakes, 'handshake')}, {totals.complete:,} complete, "
        f"{totals.stalled:,} stalled; {counted(totals.retransmits, 'repeated request')} in "
        f"{counted(totals.retransmitted, 'handshake')}; "
        f"{counted(totals.cookie_rounds, 'cookie round')}, "
        f"{counted(totals.invalid_ke_rounds, 'INVALID_KE round')}"
    )
    print(
        f"Packets: {totals.frames:,} in the capture, {totals.packets:,} of IKEv2"
        + f"; {totals.duplicates:,} more are capture duplicates" * (totals.duplicates > 0)
        + f"; {totals.ikev1_packets:,} of IKEv1 are left out" * (totals.ikev1_packets > 0)
    )
    if totals.timed:
        print(
            f"Time on the wire, over {counted(totals.timed, 'handshake')} seen from start to end: "
            f"median {totals.median_wire_ms:,.1f} ms, longest {totals.max_wire_ms:,.1f} ms"
        )
    if chosen := totals.key_exchanges_chosen:
        print("Chosen: " + ", ".join(f"{name} ({count:,})" for name, count in chosen.items()))
    _print_rows([_totals_row(one) for one in totals.exchanges])


def _totals_row(totals: ExchangeTotals) -> dict[str, object]:
    request, response = (one if one.messages else None for one in (totals.request, totals.response))
    sides = (request, response)
    return {
        "exchange": totals.exchange,
        "count": totals.count,
        "fragments each": _pair(sides, _fragments_each),
        "fragments": _pair(sides, lambda side: side.fragments),
        "IP fragments": _pair(sides, lambda side: side.ip_fragments),
        "bytes": _pair(sides, lambda side: f"{side.bytes}{'+?' * (side.unknown_size > 0)}"),
        "repeats": _pair(sides, lambda side: side.repeats),
        "unanswered": totals.unanswered,
    }


def _fragments_each(side: SideTotals) -> str:
    return "-".join(map(str, dict.fromkeys((side.fewest_fragments, side.most_fragments))))


def _print_findings(findings: list[Finding]) -> None:
    print("Findings:" if findings else "No findings.")
    for finding in findings:
        first, others = finding.handshakes[0].spi, len(finding.handshakes) - 1
        where = f"{first} and {counted(others, 'other')}" if others else first
        print(
            textwrap.fill(
                f"- {finding.text} ({where})", 100, subsequent_indent="  ", break_on_hyphens=False
            )
        )


def print_forecasts(capture: Capture, forecaster: "Forecaster") -> None:
    from pqike.analysis.model.distribution import QUANTILES
    from pqike.analysis.report.text import milliseconds, probability

    forecast_of = cache(forecaster.forecast)
    alike: dict[Forecast, list[Handshake]] = {}
    for handshake in capture.handshakes:
        alike.setdefault(forecast_of(handshake.course), []).append(handshake)
    rows: list[dict[str, object]] = [
        {
            "IP packets": forecast.packets,
            "handshakes": len(handshakes),
            "first": handshakes[0].spi,
            "retransmit": probability(time.retransmit),
            "fail": probability(time.failure),
            "mean ms": milliseconds(time.mean_ms),
            **{f"{name} ms": milliseconds(time.quantile_ms(q)) for name, q in QUANTILES.items()},
            "method": time.method,
        }
        for forecast, handshakes in alike.items()
        if (time := forecast.time)
    ]
    print(f"\nPredicted on {forecaster.profile}")
    if rows:
        _print_rows(rows)
        print(
            "This assumes strongSwan's default timers and a max_packet that fits, and leaves out "
            "CPU time.\nThe mean is over established handshakes."
        )
    for forecast, handshakes in alike.items():
        if forecast.obstacle:
            print(
                f"No prediction for {counted(len(handshakes), 'handshake')}: {forecast.obstacle}."
            )
