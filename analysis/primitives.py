"""From timings of the primitives to their tables, a CA's load, and the cost of signing packets."""

import statistics
from collections.abc import Mapping, Sequence

from scipy import special

from pqike.analysis.model.certificates import certificate_bytes
from pqike.analysis.results.statistics import CONFIDENCE
from pqike.analysis.spec.catalogue import Cipher, KeyExchange, Row, Signature
from pqike.analysis.spec.chain import SAME, members

Timings = Mapping[Row, Mapping[str, Sequence[int]]]
"""For each algorithm and operation, the nanoseconds of CPU time in each round."""
Rows = list[dict[str, object]]


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _mean_s(timings: Timings, row: Row, *operations: str) -> float:
    return sum(statistics.fmean(timings[row][operation]) for operation in operations) / 1e9


def timing_rows(timings: Timings, kind: type[Row]) -> Rows:
    """Means, since some operations retry a random number of times and load follows the mean."""
    rows: Rows = []
    for row, operations in timings.items():
        for operation, rounds in operations.items() if isinstance(row, kind) else ():
            mean, count = statistics.fmean(rounds) / 1000, len(rounds)
            quantile = special.stdtrit(count - 1, (1 + CONFIDENCE) / 2)
            margin = float(quantile) * statistics.stdev(rounds) / 1000 / count**0.5
            rows.append(
                {
                    "algorithm": row.name,
                    "operation": operation,
                    "mean_us": _rounded(mean),
                    "mean_low_us": _rounded(max(mean - margin, 0)),
                    "mean_high_us": _rounded(mean + margin),
                    "rounds": count,
                }
            )
    return rows


def ca_load_rows(timings: Timings, fleet: int, validities_s: Sequence[float]) -> Rows:
    """A renewal is one request verified and one certificate signed, once in each validity."""
    rows: Rows = []
    for signature in (row for row in timings if isinstance(row, Signature)):
        renewal_s = _mean_s(timings, signature, "sign", "verify")
        leaf_bytes = certificate_bytes(members(signature, SAME)[-1])
        rows += [
            {
                "algorithm": signature.name,
                "validity_s": validity_s,
                "renewals_per_s": _rounded(fleet / validity_s),
                "percent_of_a_core": _rounded(100 * renewal_s * fleet / validity_s),
                "certificates_kbit_per_s": _rounded(leaf_bytes * 8 / 1000 * fleet / validity_s),
                "fleet_for_a_core": int(_rounded(validity_s / renewal_s)),
            }
            for validity_s in validities_s
        ]
    return rows


def per_packet_rows(timings: Timings) -> Rows:
    """Both ends together, against the first cipher that was timed."""
    ciphers = {
        row: _mean_s(timings, row, "encrypt", "decrypt")
        for row in timings
        if isinstance(row, Cipher)
    }
    baseline, baseline_s = next(iter(ciphers.items()))
    costs = [(row.name, cost_s, row.iv_bytes + row.icv_bytes) for row, cost_s in ciphers.items()]
    costs += [
        (row.name, _mean_s(timings, row, "sign", "verify"), row.signature_bytes)
        for row in timings
        if isinstance(row, Signature)
    ]
    return [
        {
            "algorithm": name,
            "us_per_packet": _rounded(cost_s * 1e6),
            "times_the_cipher": _rounded(cost_s / baseline_s),
            "cipher": baseline.name,
            "packets_per_s_on_a_core": int(_rounded(1 / cost_s)),
            "added_bytes": added_bytes,
        }
        for name, cost_s, added_bytes in costs
    ]


def all_tables(timings: Timings, fleet: int, validities_s: Sequence[float]) -> dict[str, Rows]:
    return {
        "key_exchanges": timing_rows(timings, KeyExchange),
        "signatures": timing_rows(timings, Signature),
        "ciphers": timing_rows(timings, Cipher),
        "ca_load": ca_load_rows(timings, fleet, validities_s),
        "per_packet": per_packet_rows(timings),
    }
