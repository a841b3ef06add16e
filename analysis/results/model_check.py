"""Compares a measured cell with its prediction. This never invalidates a measurement."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from pqike.analysis.model.distribution import Distribution
from pqike.analysis.model.prediction import Prediction
from pqike.analysis.results.handshakes import Evidence
from pqike.analysis.results.statistics import binomial_p_value

AGREES = "agrees"
P_VALUE = 1e-5

_TIMER_SLACK_MS = 5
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
    ecdsa = evidence.observation.cell.suite.signature.pki_type == "ecdsa"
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


def _differences(evidence: Evidence, prediction: Prediction) -> Iterator[str]:
    yield from _size_differences(evidence, prediction)
    records, model = evidence.records, prediction.time
    counts = (
        ("retransmitted", sum(record.retransmits > 0 for record in records), model.retransmit),
        ("failed", sum(not record.established for record in records), model.failure),
    )
    for what, count, probability in counts:
        if binomial_p_value(count, len(records), probability) < P_VALUE:
            yield f"{count} of {len(records)} {what}, predicted {probability * len(records):.3g}"

    # Only the waits for retransmissions are compared: the model has no CPU time,
    # and the link's delay is the verdict's business.
    waits = [record.waiting_ms for record in records if record.waiting_ms is not None]
    if waits and model.mean_ms is not None:
        profile, least_ms = evidence.observation.cell.profile, float(model.times_ms[0])
        mean_ms = float(np.mean(waits))
        slack_ms = _TIMER_SLACK_MS + 2 * (profile.uplink.jitter_ms + profile.downlink.jitter_ms)
        if mean_p_value(model, least_ms + mean_ms, len(waits), slack_ms) < P_VALUE:
            yield f"the mean wait was {mean_ms:.0f} ms, predicted {model.mean_ms - least_ms:.0f}"


def check_model(evidence: Evidence, prediction: Prediction) -> str:
    if evidence.observation.probe_failed or evidence.observation.unsupported:
        return AGREES if prediction.time.failure == 1 else "differs: the probe failed"
    differences = list(_differences(evidence, prediction))
    return f"differs: {'; '.join(differences)}" if differences else AGREES
