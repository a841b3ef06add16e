"""Whether a cell meets a requirement: by the model, or with 95% confidence by measurement."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pqike.analysis.model.distribution import Distribution
from pqike.analysis.report import text
from pqike.analysis.results import statistics
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.results.verdict import VALID
from pqike.analysis.spec.experiment import MAX_HANDSHAKES
from pqike.analysis.spec.requirement import Requirement, parse_requirement

MET, NOT_MET, UNDECIDED = "met", "NOT MET", "undecided"

_RISK = 1 - statistics.CONFIDENCE
_POWER = 0.9
_COUNTS_TRIED = 60
# Standard errors by which a mean must clear its limit, for its interval to do so at that power.
_MEAN_CLEARANCE = 3.3


@dataclass(frozen=True)
class Judgement:
    requirement: Requirement
    value: float | None
    outcome: str
    detail: str = ""


def shown(requirement: Requirement, value: float | None) -> str:
    if value is None:
        return "-"
    if requirement.figure == "bytes":
        return f"{value:,.0f} B"
    if requirement.figure in ("failure", "retransmit"):
        return f"{100 * value:.3g}%"
    return f"{text.milliseconds(value)} ms"


def sample_for_share(allowed: float, expected: float) -> int | None:
    """The handshakes that will most likely tell a share of `expected` from `allowed`."""
    if expected > allowed:
        allowed, expected = 1 - allowed, 1 - expected
    if allowed >= 1:
        return 1
    # With k offenders, n is the least sample whose upper bound is under the limit.
    counts = np.unique(np.geomspace(1, MAX_HANDSHAKES * allowed + 1, _COUNTS_TRIED).astype(int)) - 1
    sizes = np.ceil(special.bdtrin(counts, _RISK, allowed))
    enough = (special.bdtr(counts, sizes.astype(int), expected) >= _POWER) & (
        sizes <= MAX_HANDSHAKES
    )
    return int(sizes[enough][0]) if enough.any() else None


def _sample_for_mean(limit: float, mean: float, deviation: float, step: float) -> int | None:
    """`step` is the one further event for which the interval of a mean allows."""
    if not (gap := abs(limit - mean)):
        return None
    size = math.ceil((_MEAN_CLEARANCE * deviation / gap) ** 2 + 4 * step / gap)
    return max(size, statistics.LEAST_FOR_A_MEAN) if size <= MAX_HANDSHAKES else None


def predicted_value(requirement: Requirement, time: Distribution) -> float:
    if requirement.figure == "percentile":
        return time.quantile_ms(requirement.level)
    figures = {"failure": time.failure, "retransmit": time.retransmit, "bytes": time.mean_bytes}
    return figures.get(requirement.figure, math.inf if time.mean_ms is None else time.mean_ms)


def planned_sample(requirement: Requirement, time: Distribution, step_ms: float) -> int | None:
    """The sample that will confirm what the model predicts."""
    value = predicted_value(requirement, time)
    if (allowed := requirement.allowed_share) is not None:
        if requirement.figure == "percentile":
            value = time.failure + float(time.shares[time.times_ms >= requirement.limit].sum())
        return sample_for_share(allowed, value)
    if requirement.figure == "bytes":
        spread = value * time.retransmit**0.5
        return _sample_for_mean(requirement.limit, value, spread, spread)
    variance = np.average((time.times_ms - value) ** 2, weights=time.shares)
    return _sample_for_mean(requirement.limit, value, variance**0.5, step_ms)


def _needs(sample: int | None, n: int) -> str:
    if sample is None or n >= MAX_HANDSHAKES:
        return f"too near the limit for {MAX_HANDSHAKES:,} handshakes to decide"
    return f"{n:,} handshakes cannot decide; it needs about -n {max(sample, n + n // 2)}"


def _judge_count(requirement: Requirement, value: float | None, count: int, n: int) -> Judgement:
    allowed = requirement.allowed_share
    assert allowed is not None
    if count < n and special.bdtr(count, n, allowed) <= _RISK:
        return Judgement(requirement, value, MET)
    if count and special.bdtrc(count - 1, n, allowed) <= _RISK:
        return Judgement(
            requirement, value, NOT_MET, f"{count:,} of {n:,} handshakes count against"
        )
    return Judgement(requirement, value, UNDECIDED, _needs(sample_for_share(allowed, count / n), n))


def _judge_mean(
    requirement: Requirement, values: statistics.Floats, estimate: statistics.Estimate
) -> Judgement:
    mean, low, high = estimate
    if mean is None:
        return Judgement(requirement, None, NOT_MET, "no handshake was established")
    if high is not None and high < requirement.limit:
        return Judgement(requirement, mean, MET)
    if low is not None and low > requirement.limit:
        return Judgement(requirement, mean, NOT_MET)
    step = ((high or mean) - mean) * len(values) / 4 if not values.std() else np.ptp(values)
    sample = _sample_for_mean(requirement.limit, mean, float(values.std()), float(step))
    return Judgement(requirement, mean, UNDECIDED, _needs(sample, len(values)))


def judge(requirement: Requirement, results: Results, cell: Row) -> Judgement:
    if cell["verdict"] != VALID:
        return Judgement(requirement, None, NOT_MET, f"the cell is {cell['verdict']}")
    n, sample = cell["n"], results.samples[cell["cell_id"]]
    if requirement.figure == "percentile":
        value = statistics.quantile(sample.times_ms, requirement.level).value
        return _judge_count(requirement, value, int((sample.times_ms > requirement.limit).sum()), n)
    if requirement.figure == "mean":
        return _judge_mean(requirement, sample.established_ms, statistics.mean_of(cell))
    if requirement.figure == "bytes":
        return _judge_mean(requirement, sample.ip_bytes, statistics.mean(sample.ip_bytes))
    count = cell["failed" if requirement.figure == "failure" else "retransmitted"]
    return _judge_count(requirement, count / n, count, n)


def requirements_of(results: Results) -> list[Requirement]:
    return list(map(parse_requirement, results.run["experiment"].get("require", [])))


def gate_rows(results: Results, requirements: Sequence[Requirement]) -> list[Row]:
    return [
        {
            **{
                name: cell[name]
                for name in ("case", "suite", "profile", "settings")
                if name in cell
            },
            "requirement": requirement.text,
            "measured": shown(requirement, found.value),
            "outcome": found.outcome,
            "detail": found.detail,
        }
        for cell in results.cells
        for requirement in requirements
        for found in [judge(requirement, results, cell)]
    ]
