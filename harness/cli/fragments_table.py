"""The terminal report of `pqike fragments`: handshakes, then totals, then findings."""

import statistics
import textwrap
from collections.abc import Callable, Iterable
from functools import cache
from heapq import nsmallest
from typing import TYPE_CHECKING, TypeVar

from pqike.analysis.capture import Capture, Exchange, Handshake
from pqike.analysis.capture.findings import Finding, find
from pqike.analysis.capture.folding import Timed, fold
from pqike.analysis.capture.names import key_exchanges_text, offers_text
from pqike.analysis.capture.records import Kind, Negotiation
from pqike.analysis.capture.totals import ExchangeTotals, SideTotals, Totals, add_up
from pqike.analysis.capture.wording import counted, ranges, status
from pqike.harness.cli.output import print_table, say

if TYPE_CHECKING:
    from pqike.analysis.capture.forecast import Forecast, Forecaster

_LISTED = 20
_WIDTH = 100
_URGENCY = {Kind.REFUSED: 0, Kind.STALLED: 0, Kind.UNKNOWN: 1, Kind.COMPLETE: 2, Kind.NO_SETUP: 2}
_TEXT_COLUMNS = ("exchange", "never seen", "IP packets", "first")
_Side = TypeVar("_Side")


def print_report(capture: Capture, list_all: bool) -> None:
    listed = capture.handshakes
    if not list_all and len(listed) > _LISTED:
        listed = nsmallest(_LISTED, listed, key=lambda handshake: _URGENCY[handshake.outcome.kind])
    say("Pairs are request/response. Bytes are IKE bytes, for one copy of a message.\n")
    for handshake in listed:
        _print_handshake(handshake, list_all)
    if len(listed) < len(capture.handshakes):
        say(
            f"Listed {len(listed)} of {len(capture.handshakes):,} handshakes, failed ones first; "
            "--all lists every one.\n"
        )
    _print_totals(add_up(capture))
    _print_findings(find(capture))


def _print_rows(rows: list[dict[str, object]]) -> None:
    print_table(rows, right=(name for name in rows[0] if name not in _TEXT_COLUMNS))
    say()


def _pair(sides: tuple[_Side | None, _Side | None], value: Callable[[_Side], object]) -> str:
    """`-` stands for a message that was not seen, and `?` for a size that is not known."""
    values = ("-" if side is None else value(side) for side in sides)
    return "/".join("?" if one is None else str(one) for one in values)


def _print_handshake(handshake: Handshake, list_all: bool) -> None:
    course, (initiator, responder) = handshake.course, handshake.endpoints
    peers = f"{handshake.spi}  {initiator} -> {responder}{' over TCP' if course.over_tcp else ''}"
    outcome = status(course)
    if handshake.complete and handshake.wire_ms is not None:
        outcome += f" in {handshake.wire_ms:,.1f} ms"
    if len(heading := f"{peers}  {outcome}") <= _WIDTH:
        say(heading)
    else:
        say(peers)
        _print_wrapped(outcome)
    if line := _negotiation_text(course.negotiation):
        say(line)
    timed = list(zip(handshake.exchanges, handshake.exchange_ms(), strict=True))
    unfolded = len(timed) if list_all else course.setup_exchanges
    groups = [[one] for one in timed[:unfolded]] + fold(timed[unfolded:])
    _print_rows([_folded_row(one) if one[1:] else _exchange_row(*one[0]) for one in groups])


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
        "exchange": exchange.exchange + (" (responder's)" if exchange.by_responder else ""),
        "id": exchange.message_id,
        "fragments": _pair(sides, lambda message: message.fragments),
        "IP fragments": _pair(sides, lambda message: message.ip_fragments),
        "bytes": _pair(sides, lambda message: message.ike_bytes),
        "repeats": f"{exchange.retransmits if exchange.request else '-'}/{response_repeats}",
        "ms": "-" if ms is None else f"{ms:,.1f}",
        "never seen": "; ".join(missing),
    }


def _folded_row(alike: list[Timed]) -> dict[str, object]:
    """Sizes are ranges, repeats are sums, and the time is the median."""
    exchanges = [exchange for exchange, _ in alike]
    first = exchanges[0]
    requests = [one.request for one in exchanges if one.request]
    responses = [one.response for one in exchanges if one.response]
    sides = (requests or None, responses or None)
    times = [ms for _, ms in alike if ms is not None]
    return _exchange_row(first, statistics.median(times) if times else None) | {
        "exchange": f"{first.exchange} x {len(alike):,}",
        "id": _extent(one.message_id for one in exchanges),
        "bytes": _pair(sides, lambda messages: _extent(one.ike_bytes for one in messages)),
        "repeats": "/".join(
            str(sum(one.copies - 1 for one in side)) if side else "-" for side in sides
        ),
    }


def _extent(values: Iterable[int | None]) -> str | None:
    known = [value for value in values if value is not None]
    return "-".join(map(str, dict.fromkeys((min(known), max(known))))) if known else None


def _outcomes_text(totals: Totals) -> str:
    rarer = {
        "refused": totals.refused,
        "unknown": totals.unknown,
        "without a set-up": totals.no_setup,
    }
    parts = [counted(totals.handshakes, "handshake")]
    parts += [f"{totals.complete:,} complete", f"{totals.stalled:,} stalled"]
    parts += [f"{count:,} {name}" for name, count in rarer.items() if count]
    return ", ".join(parts)


def _print_totals(totals: Totals) -> None:
    outcomes = f"Total: {_outcomes_text(totals)};"
    repeats = (
        f"{counted(totals.retransmits, 'repeated request')} in "
        f"{counted(totals.retransmitted, 'handshake')}; "
        f"{counted(totals.cookie_rounds, 'cookie round')}, "
        f"{counted(totals.invalid_ke_rounds, 'INVALID_KE round')}"
    )
    say(f"{outcomes}\n  {repeats}")
    packets = f"Packets: {totals.frames:,} in the capture, {totals.packets:,} of IKEv2"
    if totals.duplicates:
        packets += f"; {totals.duplicates:,} more are capture duplicates"
    if totals.ikev1_packets:
        packets += f"; {totals.ikev1_packets:,} of IKEv1 are left out"
    say(packets)
    if totals.timed:
        say(
            f"Time on the wire, over {counted(totals.timed, 'complete handshake')}: "
            f"median {totals.median_wire_ms:,.1f} ms, longest {totals.max_wire_ms:,.1f} ms"
        )
    if chosen := totals.key_exchanges_chosen:
        say("Chosen: " + ", ".join(f"{name} ({count:,})" for name, count in chosen.items()))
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
    say("Findings:" if findings else "No findings.")
    for finding in findings:
        first, others = finding.handshakes[0].spi, len(finding.handshakes) - 1
        where = f"{first} and {counted(others, 'other')}" if others else first
        _print_wrapped(f"- {finding.text} ({where})")


def _print_wrapped(text: str) -> None:
    say(textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False))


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
    say(f"\nPredicted on {forecaster.profile}")
    if rows:
        _print_rows(rows)
        say(
            "This assumes strongSwan's default timers and a max_packet that fits, and leaves out "
            "CPU time.\nThe mean is over established handshakes."
        )
    for forecast, handshakes in alike.items():
        if forecast.obstacle:
            say(f"No prediction for {counted(len(handshakes), 'handshake')}: {forecast.obstacle}.")
