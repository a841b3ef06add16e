"""Compares a measured cell with its prediction. This never invalidates a measurement."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.prediction import Prediction
from pqike.analysis.model.timing import has_exact_model
from pqike.analysis.results.handshakes import Evidence
from pqike.analysis.results.statistics import LEAST_FOR_A_MEAN, binomial_p_value
from pqike.analysis.spec.algorithms import leaf_signatures

AGREES = "agrees"
P_VALUE = 1e-5

_TIMER_SLACK_MS = 5
_STANDARD_ERRORS = 5
# ECDSA signatures are a few bytes shorter now and then, which can save a cipher block.
_ECDSA_SLACK_BYTES = 16


def mean_p_value(model: Distribution, mean_ms: float, n: int, slack_ms: float) -> float:
    """Chernoff's bound on a mean of n this far out. Unlike a z test it holds for any skew."""
    if model.mean_ms is None:
        return 0.0
    side = np.sign(mean_ms - model.mean_ms)
    if abs(mean_ms - model.mean_ms) <= slack_ms:
        return 1.0
    offsets = side * (model.times_ms - mean_ms) + slack_ms
    tilts = np.geomspace(1e-8, 1e2, 200)[:, None]
    log_shares = np.log(model.shares / model.shares.sum())
    exponent = np.min(special.logsumexp(log_shares + tilts * offsets, axis=1))
    return float(np.exp(min(0, np.log(2) + n * exponent)))


def _size_differences(evidence: Evidence, prediction: Prediction) -> Iterator[str]:
    cell = evidence.observation.cell
    ecdsa = any(row.pki_type == "ecdsa" for row in leaf_signatures(cell.suite, cell.settings))
    observed = {
        (exchange.message_id, side, message.fragments, message.ike_bytes)
        for record in evidence.records
        if record.established and record.spi in evidence.captured
        for exchange in evidence.captured[record.spi].exchanges[: len(prediction.exchanges)]
        for side, message in exchange.messages()
        if message.ike_bytes and exchange.message_id < len(prediction.exchanges)
    }
    for message_id, side, fragments, size in sorted(observed):
        exchange = prediction.exchanges[message_id]
        expected = getattr(exchange, side)
        slack = _ECDSA_SLACK_BYTES * (ecdsa and exchange.name == "IKE_AUTH")
        if fragments != expected.fragments or not 0 <= expected.ike_bytes - size <= slack:
            yield (
                f"{exchange.name} {side} was {size} bytes in {fragments} fragments, "
                f"predicted {expected.ike_bytes} in {expected.fragments}"
            )


def _count_p_value(count: int, n: int, probability: float, samples: int) -> float:
    """Against a simulation, the test is of how the events divide between the two samples."""
    if not samples:
        return binomial_p_value(count, n, probability)
    return binomial_p_value(count, count + round(probability * samples), n / (n + samples))


def _simulated_mean_differences(evidence: Evidence, model: Distribution) -> Iterator[str]:
    times = np.array([r.setup_ms - r.processing_ms for r in evidence.records if r.setup_ms])
    if len(times) < LEAST_FOR_A_MEAN or model.mean_ms is None:
        return
    variance = float(np.average((model.times_ms - model.mean_ms) ** 2, weights=model.shares))
    error = max(variance, times.var()) / len(times) + variance / max(model.samples, 1)
    # The peers' time to answer shifts when packets meet in a queue.
    slack_ms = _TIMER_SLACK_MS + float(np.mean([r.processing_ms for r in evidence.records]))
    if abs(times.mean() - model.mean_ms) > _STANDARD_ERRORS * error**0.5 + slack_ms:
        yield f"the mean without CPU time was {times.mean():.0f} ms, predicted {model.mean_ms:.0f}"


def _differences(evidence: Evidence, prediction: Prediction) -> Iterator[str]:
    yield from _size_differences(evidence, prediction)
    records, model = evidence.records, prediction.time
    counts = (
        ("retransmitted", sum(record.retransmits > 0 for record in records), model.retransmit),
        ("failed", sum(not record.established for record in records), model.failure),
    )
    for what, count, probability in counts:
        if _count_p_value(count, len(records), probability, model.samples) < P_VALUE:
            yield f"{count} of {len(records)} {what}, predicted {probability * len(records):.3g}"

    if not has_exact_model(evidence.observation.cell.profile):
        yield from _simulated_mean_differences(evidence, model)
        return
    # Only the waits for retransmissions are compared: the model has no CPU time,
    # and the link's delay is the verdict's business.
    waits = [record.waiting_ms for record in records if record.waiting_ms is not None]
    if waits and model.mean_ms is not None:
        least_ms, mean_ms = float(model.times_ms[0]), float(np.mean(waits))
        if mean_p_value(model, least_ms + mean_ms, len(waits), _TIMER_SLACK_MS) < P_VALUE:
            yield f"the mean wait was {mean_ms:.0f} ms, predicted {model.mean_ms - least_ms:.0f}"


def check_model(evidence: Evidence, prediction: Prediction) -> str:
    if evidence.observation.probe_failed or evidence.observation.unsupported:
        return AGREES if prediction.time.failure == 1 else "differs: the probe failed"
    differences = list(_differences(evidence, prediction))
    return f"differs: {'; '.join(differences)}" if differences else AGREES
