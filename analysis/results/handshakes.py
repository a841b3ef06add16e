"""Joins the three views of each handshake: the daemons, the capture and the link."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from pqike.analysis.capture import Handshake, Message, read_capture
from pqike.analysis.results import causes
from pqike.analysis.results.observation import Observation
from pqike.analysis.results.passages import Passages


@dataclass(slots=True)
class Record:
    """A row of handshakes.csv. The last four times add up to `setup_ms`."""

    index: int
    spi: str
    outcome: str
    setup_ms: float | None
    wire_ms: float | None
    retransmits: int
    ip_bytes: int
    network_ms: float | None = None
    waiting_ms: float | None = None
    initiator_ms: float | None = None
    responder_ms: float | None = None

    @property
    def established(self) -> bool:
        return self.outcome == causes.ESTABLISHED

    @property
    def processing_ms(self) -> float:
        return (self.initiator_ms or 0) + (self.responder_ms or 0)


@dataclass(frozen=True)
class Evidence:
    observation: Observation
    passages: Passages
    captured: dict[str, Handshake]
    records: list[Record]


def gather(observation: Observation) -> Evidence:
    passages = Passages(observation.passages)
    handshakes = []
    if observation.wire_spis:
        handshakes = read_capture([observation.capture], single_tap=True).handshakes
    captured = {handshake.spi: handshake for handshake in handshakes}
    timings = passages.timings(len(observation.wire_spis))
    numbers = {spi: number for number, spi in enumerate(observation.wire_spis)}
    obstacle = causes.path_obstacle(observation, passages)

    if observation.probe_failed and causes.sa_init_over_max_packet(observation.cell):
        for start in observation.starts:
            start.oversized = True

    credentials_work = any(s.initiator and s.initiator.established for s in observation.starts)
    records = []
    for index, start in enumerate(observation.starts):
        seen, number, ending = captured.get(start.spi), numbers.get(start.spi), start.initiator
        last_request_ms = 0 if number is None else timings.last_request_ms[number]
        outcome = causes.outcome(start, bool(observation.dead_daemon), obstacle, last_request_ms)
        record = Record(
            index,
            start.spi,
            causes.with_cookies(outcome, seen.cookie_rounds if seen else 0, credentials_work),
            setup_ms=ending.elapsed_ns / 1e6 if ending and ending.established else None,
            wire_ms=seen.wire_ms if seen else None,
            retransmits=ending.retransmits if ending else seen.retransmits if seen else 0,
            ip_bytes=0 if number is None else int(timings.ip_bytes[number]),
        )
        if record.setup_ms and record.wire_ms and number is not None:
            # Checking the last response shows on no wire: it is what `setup_ms` has in addition.
            last_step_ms = record.setup_ms - record.wire_ms
            record.initiator_ms = float(timings.initiator_ms[number]) + last_step_ms
            record.responder_ms = float(timings.responder_ms[number])
            rest_ms, transit_ms = record.setup_ms - record.processing_ms, timings.transit_ms[number]
            record.waiting_ms = max(0, float(rest_ms - transit_ms)) if record.retransmits else 0
            record.network_ms = rest_ms - record.waiting_ms
        records.append(record)
    return Evidence(observation, passages, captured, records)


FRAGMENT_COLUMNS = (
    "exchange",
    "message_id",
    "request_fragments",
    "response_fragments",
    "request_bytes",
    "response_bytes",
    "request_packets",
    "response_packets",
    "count",
)


def _sizes(request: Message | None, response: Message | None) -> list[int | None]:
    return [
        getattr(message, size) if message else None
        for size in ("fragments", "ike_bytes", "packets")
        for message in (request, response)
    ]


def fragment_rows(handshakes: Iterable[Handshake]) -> list[dict[str, object]]:
    """One row for each observed size of each exchange, the commonest first."""
    counts = Counter(
        (exchange.exchange, exchange.message_id, *_sizes(exchange.request, exchange.response))
        for handshake in handshakes
        for exchange in handshake.exchanges
    )
    ordered = sorted(counts.most_common(), key=lambda item: int(item[0][1] or 0))
    return [dict(zip(FRAGMENT_COLUMNS, (*key, n), strict=True)) for key, n in ordered]
