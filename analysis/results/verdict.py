"""Checks the instrument. No check looks at how slow a cell was, or at the model."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from pqike.analysis.capture import Handshake
from pqike.analysis.link.definition import DOWNLINK, UPLINK, Direction
from pqike.analysis.model.messages import longest_burst
from pqike.analysis.results.handshakes import Evidence
from pqike.analysis.results.observation import Observation, Start
from pqike.analysis.results.statistics import binomial_p_value
from pqike.analysis.spec.algorithms import leaf_signatures
from pqike.analysis.spec.catalogue import Signature
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.chain import PEERS

VALID = "valid"
PROBE_FAILED = "probe-failed"
UNSUPPORTED = "unsupported"

LOSS_P_VALUE = 1e-6
MEDIAN_DELAY_MS = 1.0
LATE_PACKET_MS = 20.0
FORWARDING_MS_EACH = 0.03
MEAN_QUEUEING_MS = 5.0
P95_QUEUEING_MS = 15.0
P99_QUEUEING_MS = 50.0
FOREIGN_SHARE = 0.2
_TICKS_S = 0.1

# IKEv2 transform types (RFC 7296, section 3.3.2; RFC 9370, section 2.2.1).
_ENCRYPTION, _PRF, _INTEGRITY, _KEY_EXCHANGE, _FIRST_ADDITIONAL = 1, 2, 3, 4, 6


@dataclass(frozen=True)
class Fault:
    name: str
    detail: str
    repeatable: bool
    """Whether a slower pace may cure it."""


def _directions(cell: Cell) -> tuple[tuple[str, int, Direction], ...]:
    return ("uplink", UPLINK, cell.profile.uplink), ("downlink", DOWNLINK, cell.profile.downlink)


def _daemon_died(evidence: Evidence) -> Iterator[str]:
    seen = evidence.observation
    if seen.dead_daemon:
        yield f"the {seen.dead_daemon} ended after {len(seen.starts)} of {seen.planned} starts"


def _socket_drops(evidence: Evidence) -> Iterator[str]:
    seen = evidence.observation
    if seen.socket_drops:
        yield (
            f"the peers' sockets or kernel dropped {seen.socket_drops} packets; the receive buffer "
            f"was {seen.receive_buffer:,} bytes, so raise receive_buffer or net.core.rmem_max"
        )


def _capture_drops(evidence: Evidence) -> Iterator[str]:
    if drops := evidence.observation.capture_drops:
        yield f"the sidecar missed {drops} packets"


def _cookies(evidence: Evidence) -> Iterator[str]:
    if count := sum(bool(handshake.cookie_rounds) for handshake in evidence.captured.values()):
        yield (
            f"{count} handshakes had a cookie round, which one terminal alone would not have; "
            "set dos_protection=no, or use --serial"
        )
        unanswered = evidence.passages.unanswered_sa_inits()
        if unanswered and not evidence.observation.socket_drops:
            yield (
                f"{unanswered} IKE_SA_INIT requests that the link delivered went unanswered and "
                "waited for their timers; the likely cause is the responder's limit on half-open "
                "SAs from one address (charon.block_threshold, 5)"
            )


def _expected_transforms(cell: Cell) -> set[tuple[int, ...]]:
    cipher, (first, *additional) = cell.settings.cipher_row, cell.suite.key_exchanges
    return {
        (_ENCRYPTION, cipher.ike_id, cipher.key_bits),
        (_PRF, cipher.prf_id, 0),
        *[(_INTEGRITY, cipher.integrity_id, 0)] * bool(cipher.integrity_id),
        (_KEY_EXCHANGE, first.ike_id, 0),
        *((kind, ke.ike_id, 0) for kind, ke in enumerate(additional, _FIRST_ADDITIONAL)),
    }


def _scheme(signature: Signature) -> str:
    return signature.name if signature.liboqs else signature.scheme


def _wrong_suite(evidence: Evidence) -> Iterator[str]:
    seen = evidence.observation
    expected = _expected_transforms(seen.cell)
    initiators, responders = leaf_signatures(seen.cell.suite, seen.cell.settings)
    negotiated = {
        (ending.transforms, ending.peer_scheme, ending.error, peer.name, _scheme(peer))
        for start in seen.starts
        for ending, peer in ((start.initiator, responders), (start.responder, initiators))
        if ending and ending.established
    }
    for transforms, scheme, error, signature, wanted in sorted(negotiated):
        if set(transforms) != expected:
            yield f"the transforms were {sorted(transforms)}, not {sorted(expected)}"
        if scheme != wanted:
            yield f"a peer signed with {scheme}, not {signature}"
        if error:
            yield f"the IKE SA came up, but the responder refused the rest with {error}"
    for exchange in seen.cell.suite.key_exchanges:
        if exchange.liboqs and (plugin := seen.providers.get(exchange.name)) != "oqs":
            yield f"{exchange.name} came from the {plugin} plugin, not from oqs"


def _link_loss(evidence: Evidence) -> Iterator[str]:
    cell = evidence.observation.cell
    for name, direction, link in _directions(cell):
        traffic = evidence.passages.traffic(direction, False if link.drop_ip_fragments else None)
        observed = traffic.lost / max(traffic.packets, 1)
        unlikely = (
            binomial_p_value(traffic.lost, traffic.packets, link.loss_pct / 100) < LOSS_P_VALUE
        )
        every_packet_alike = link.independent_loss and not cell.case.get("loss")
        if traffic.mislaid or (every_packet_alike and unlikely):
            yield (
                f"the {name} lost {traffic.lost} of {traffic.packets} packets ({observed:.2%}), "
                f"{traffic.mislaid} of them by a fault, and the profile says {link.loss_pct:g}%"
            )


def _scheduling_lag(evidence: Evidence) -> Iterator[str]:
    seen, settings = evidence.observation, evidence.observation.cell.settings
    # Beside a workload, waiting for the core is the result; `_load` checks that core instead.
    watched = [not (seen.load and role == settings.constrained) for role in PEERS]
    established = [
        (r.initiator_ms or 0, r.responder_ms or 0) for r in evidence.records if r.established
    ]
    # `_cookies` reports such a cell, in which the timers and not the pace bunch the handshakes.
    if not established or any(handshake.cookie_rounds for handshake in evidence.captured.values()):
        return
    processing = np.array(established) @ watched
    cpu_ms = float(np.multiply(seen.cpu_ms_each, settings.slowdowns) @ watched)
    # The daemons' own CPU time is part of the result; only waiting for a core is a fault.
    mean = float(np.mean(processing)) - cpu_ms
    p95, p99 = np.quantile(processing, [0.95, 0.99], method="inverted_cdf") - cpu_ms
    # Work itself can vary severalfold: McEliece's key generation retries until it succeeds.
    if (
        mean > MEAN_QUEUEING_MS + cpu_ms / 4
        or p95 > max(P95_QUEUEING_MS + cpu_ms, 4 * cpu_ms)
        or p99 > max(P99_QUEUEING_MS, 8 * cpu_ms)
    ):
        yield (
            f"handshakes waited for a CPU for {mean:.1f} ms on average, {p95:.1f} ms at p95 and "
            f"{p99:.1f} ms at p99, beside {cpu_ms:.1f} ms of work; stop other load on this machine"
        )


def _load_ended(evidence: Evidence) -> Iterator[str]:
    if (load := evidence.observation.load) and load.ending:
        yield f"the --load command must run until it is stopped, but: {load.ending}"


def _load(evidence: Evidence) -> Iterator[str]:
    seen = evidence.observation
    if load := seen.load:
        daemon_s = seen.cpu_s[PEERS.index(seen.cell.settings.constrained)]
        foreign_s = load.core_busy_s - load.cpu_s - daemon_s
        if foreign_s > FOREIGN_SHARE * load.wall_s + _TICKS_S:
            yield (
                f"other work than the --load command took {foreign_s / load.wall_s:.0%} of its "
                "core; stop other load on this machine"
            )


def _link_delay(evidence: Evidence) -> Iterator[str]:
    cell = evidence.observation.cell
    # A message of hundreds of packets takes the link some milliseconds to pass on.
    burst_ms = FORWARDING_MS_EACH * longest_burst(cell.suite, cell.settings)
    for name, direction, link in _directions(cell):
        traffic = evidence.passages.traffic(direction)
        slack_ms = MEDIAN_DELAY_MS + burst_ms
        if len(traffic.lateness_ms):
            median, p99 = np.quantile(traffic.lateness_ms, [0.5, 0.99], method="lower")
            if (
                median > slack_ms
                or p99 > LATE_PACKET_MS + burst_ms
                or traffic.lateness_ms.mean() > 3 * slack_ms
            ):
                yield f"the {name} was {median:.2f} ms late at the median and {p99:.2f} ms at p99"
        if len(delays := traffic.delays_ms) and link.steady_delay:
            median, p99 = np.quantile(delays, [0.5, 0.99], method="lower")
            # The median of n uniform draws has a standard error of jitter / sqrt(n),
            # and the first of two copies is early.
            spread = 6 / math.sqrt(len(delays)) + sum(hop.duplicate_pct for hop in link.hops) / 100
            tolerance = slack_ms + link.delay_ms / 100 + spread * link.jitter_ms
            latest = link.longest_delay_ms + LATE_PACKET_MS + burst_ms
            if abs(median - link.delay_ms) > tolerance or p99 > latest:
                yield (
                    f"the {name} delayed packets by {median:.2f} ms at the median and "
                    f"{p99:.2f} ms at p99, but the profile says {link}"
                )


def achieved_span_s(observation: Observation) -> float:
    """Without the pauses between rounds."""
    firsts = [first for first, _ in observation.rounds] or [0]
    rounds = (observation.starts[a:b] for a, b in zip(firsts, [*firsts[1:], None], strict=True))
    return sum(starts[-1].started_ns - starts[0].started_ns for starts in rounds if starts) / 1e9


def _pace(evidence: Evidence) -> Iterator[str]:
    seen = evidence.observation
    planned, achieved = sum(span_s for _, span_s in seen.rounds), achieved_span_s(seen)
    if seen.rounds and not planned / 2 - 0.5 <= achieved <= planned * 2 + 1:
        yield f"the starts took {achieved:.1f} s, but were planned over {planned:.1f} s"


def _unaccounted(evidence: Evidence) -> Iterator[str]:
    seen, captured = evidence.observation, evidence.captured
    started = {start.spi for start in seen.starts}
    if len(started) != seen.planned or started != set(captured):
        yield f"{seen.planned} starts planned, {len(started)} made and {len(captured)} captured"
    mismatches: dict[str, Callable[[Start, Handshake | None], object]] = {
        "have no outcome": lambda start, _: not start.initiator,
        "were established at the initiator only": lambda start, _: (
            start.initiator
            and start.initiator.established
            and not (start.responder and start.responder.established)
        ),
        "were established without a whole IKE_AUTH response in the capture": lambda start, wire: (
            start.initiator and start.initiator.established and wire and not wire.auth_answered
        ),
        "retransmitted another number of times than the capture shows": lambda start, wire: (
            start.initiator and wire and start.initiator.retransmits != wire.retransmits
        ),
    }
    for what, applies in mismatches.items():
        if count := sum(bool(applies(start, captured.get(start.spi))) for start in seen.starts):
            yield f"{count} handshakes {what}"


# A cause comes before what it leads to, and the first fault found names the verdict.
_CHECKS: tuple[tuple[str, Callable[[Evidence], Iterator[str]], bool], ...] = (
    ("daemon-died", _daemon_died, False),
    ("socket-drops", _socket_drops, True),
    ("capture-drops", _capture_drops, True),
    ("cookies", _cookies, False),
    ("load-ended", _load_ended, False),
    ("wrong-suite", _wrong_suite, False),
    # Repeating until the loss looks right would select on the result.
    ("link-loss", _link_loss, False),
    ("scheduling-lag", _scheduling_lag, True),
    ("foreign-load", _load, True),
    ("link-delay", _link_delay, True),
    ("pace-missed", _pace, True),
    ("unaccounted", _unaccounted, False),
)
_CHECKS_FOR_A_PROBE = 3
MEASURED_AGAIN_ON_RESUME = {
    *(name for name, _, repeatable in _CHECKS if repeatable),
    *("daemon-died", "load-ended", "unaccounted"),
}


def find_faults(evidence: Evidence, skipped: Collection[str] = ()) -> list[Fault]:
    if reason := evidence.observation.unsupported:
        return [Fault(UNSUPPORTED, reason, False)]
    probe_failed = evidence.observation.probe_failed
    faults = [
        Fault(name, detail, repeatable)
        for name, check, repeatable in (_CHECKS[:_CHECKS_FOR_A_PROBE] if probe_failed else _CHECKS)
        if name not in skipped
        for detail in check(evidence)
    ]
    if probe_failed:
        detail = "a handshake fails even without delay or loss, so the cell was not measured"
        faults.append(Fault(PROBE_FAILED, detail, False))
    return faults
