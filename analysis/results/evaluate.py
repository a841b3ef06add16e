"""Turns an observation into the cell's rows."""

import math
from collections import Counter
from dataclasses import dataclass, fields

import numpy as np

from pqike.analysis.link.definition import DOWNLINK, UPLINK
from pqike.analysis.model.distribution import QUANTILES
from pqike.analysis.model.prediction import gateway_needs, predict
from pqike.analysis.results import causes, precision, statistics
from pqike.analysis.results.handshakes import Evidence, Record, fragment_rows, gather
from pqike.analysis.results.model_check import check_model
from pqike.analysis.results.observation import Observation
from pqike.analysis.results.verdict import VALID, Fault, achieved_span_s, find_faults

Row = dict[str, object]

_PARTS_OF_SETUP = ("network_ms", "waiting_ms", "initiator_ms", "responder_ms")


@dataclass(frozen=True)
class CellResult:
    summary: Row
    handshakes: list[Row]
    fragments: list[Row]
    faults: list[Fault]


def rounded(row: Row) -> Row:
    """Microseconds for times, and six digits for shares, which may be tiny."""
    return {
        name: (round(value, 3) if name.endswith("_ms") else float(f"{value:.6g}"))
        if isinstance(value, float)
        else value
        for name, value in row.items()
    }


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def time_estimates(times: statistics.Floats, mean: statistics.Estimate) -> Row:
    """A failure is an infinite time."""
    n, failed = len(times), int(np.isinf(times).sum())
    row: Row = {"n": n, "established": n - failed, "failed": failed, **mean.columns("mean")}
    for name, level in QUANTILES.items():
        row |= statistics.quantile(times, level).columns(name)
    return row | statistics.share(failed, n).columns("failure_share", "")


def _estimates(evidence: Evidence) -> Row:
    cell, records = evidence.observation.cell, evidence.records
    times = np.array([record.setup_ms or math.inf for record in records])
    row = time_estimates(times, precision.mean_estimate(cell, times[np.isfinite(times)]))
    row["retransmitted"] = retransmitted = sum(record.retransmits > 0 for record in records)
    return row | statistics.share(retransmitted, len(records)).columns("retransmit_share", "")


def _instrument(evidence: Evidence) -> Row:
    seen, row = evidence.observation, Row()
    for part in (*_PARTS_OF_SETUP, "ip_bytes"):
        row[f"mean_{part}"] = _mean([getattr(record, part) for record in evidence.records])
    for role, cpu_ms, memory in zip(
        ("initiator", "responder"), seen.cpu_ms_each, seen.peak_memory_kib, strict=True
    ):
        row |= {f"{role}_cpu_ms": cpu_ms, f"{role}_peak_memory_kib": memory}
    for name, direction in (("uplink", UPLINK), ("downlink", DOWNLINK)):
        traffic = evidence.passages.traffic(direction)
        row |= {f"{name}_packets": traffic.packets, f"{name}_lost": traffic.lost}
        for figure in ("p50", "p99"):
            delay = statistics.quantile(traffic.delays_ms, QUANTILES[figure])
            row[f"{name}_delay_{figure}_ms"] = delay.value
            lateness = statistics.quantile(traffic.lateness_ms, QUANTILES[figure])
            row[f"{name}_late_{figure}_ms"] = lateness.value
    row["load_cpu_share"] = seen.load and seen.load.cpu_s / seen.load.wall_s
    span_s = achieved_span_s(seen)
    row["starts_per_s"] = (len(seen.starts) - 1) / span_s if span_s else None
    return row


def counted_causes(evidence: Evidence) -> list[tuple[int, str]]:
    """How many handshakes failed for each cause, with the cause and its remedy."""
    counts = Counter(record.outcome for record in evidence.records if not record.established)
    return [
        (n, f"{cause}: {causes.remedy(cause, evidence.observation.cell, evidence.passages)}")
        for cause, n in counts.most_common()
    ]


def evaluate(observation: Observation, attempt: int = 1) -> CellResult:
    cell, evidence = observation.cell, gather(observation)
    identity, faults, prediction = cell.identity(), find_faults(evidence), predict(cell)
    summary: Row = {
        **identity,
        **_estimates(evidence),
        "verdict": faults[0].name if faults else VALID,
        "model_check": check_model(evidence, prediction),
        "verdict_detail": " | ".join(fault.detail for fault in faults),
        "attempts": attempt,
        "failure_causes": " | ".join(f"{n} {cause}" for n, cause in counted_causes(evidence)),
        "gateway_needs": " | ".join(gateway_needs(cell.suite, cell.settings, cell.profile)),
        **{f"predicted_{name}": value for name, value in prediction.time.figures().items()},
        "predicted_by": prediction.time.method,
        **_instrument(evidence),
    }
    names = [field.name for field in fields(Record)]
    return CellResult(
        rounded(summary),
        [rounded(identity | {name: getattr(r, name) for name in names}) for r in evidence.records],
        [identity | row for row in fragment_rows(evidence.captured.values())],
        faults,
    )
