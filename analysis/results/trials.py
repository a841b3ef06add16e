"""Turns a scenario's trials into the cell's rows, under the same checks as the bench's."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pqike.analysis.results import statistics
from pqike.analysis.results.evaluate import CellResult, counted_causes, rounded, time_estimates
from pqike.analysis.results.handshakes import Evidence, fragment_rows, gather
from pqike.analysis.results.observation import Observation
from pqike.analysis.results.verdict import VALID, Fault, find_faults

DONE = "done"
# They hold a series of like handshakes to account.
_BENCH_ONLY = ("cookies", "scheduling-lag", "pace-missed", "unaccounted")


@dataclass
class Trial:
    time_ms: float | None
    outcome: str = DONE
    values: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    trials: Sequence[Trial]
    figures: Mapping[str, object] = field(default_factory=dict)
    faults: Sequence[Fault] = ()
    """Of the scenario's own instruments."""
    from_evidence: Callable[[Evidence], Mapping[str, object]] = lambda _: {}
    """Further figures, from the capture and the link."""
    skipped: Collection[str] = ()
    """Checks that do not apply."""
    evaluated: Observation | None = None
    """For a cell that the bench itself has measured."""
    first_timeout_ms: float | None = None
    """What a lost packet can cost, where IKE's timer does not say."""
    counts_causes: bool = False
    """Every handshake was meant to succeed, so the summary says why each one failed."""


def evaluate_trials(
    seen: Observation,
    outcome: Outcome,
    columns: Sequence[str],
    trial_columns: Sequence[str],
    attempt: int,
) -> CellResult:
    cell, evidence = seen.cell, gather(seen)
    common = [] if outcome.evaluated else find_faults(evidence, (*_BENCH_ONLY, *outcome.skipped))
    faults = [*common, *outcome.faults]
    times = np.array([math.inf if t.time_ms is None else t.time_ms for t in outcome.trials], float)
    lossy = any(path.loss_pct for path in cell.profile.directions)
    step_ms = outcome.first_timeout_ms or cell.settings.send_times_ms()[1]
    mean = statistics.mean(times[np.isfinite(times)], step_ms * lossy)
    known = {
        "initiator_peak_memory_kib": seen.peak_memory_kib[0],
        "responder_peak_memory_kib": seen.peak_memory_kib[1],
        **outcome.figures,
        **outcome.from_evidence(evidence),
    }
    failures = dict.fromkeys(trial.outcome for trial in outcome.trials if trial.outcome != DONE)
    if seen.probe_failed:
        failures = dict.fromkeys(explained for _, explained in counted_causes(evidence))
    elif outcome.counts_causes:
        failures |= dict.fromkeys(f"{n} {explained}" for n, explained in counted_causes(evidence))
    identity = cell.identity() | {"case": str(cell.case)}
    summary = {
        **identity,
        **time_estimates(times, mean),
        "verdict": faults[0].name if faults else VALID,
        "verdict_detail": " | ".join(fault.detail for fault in faults),
        "attempts": attempt,
        "failure_causes": " | ".join(failures),
        "load_cpu_share": seen.load and seen.load.cpu_s / seen.load.wall_s,
        **{name: known.get(name) for name in columns},
    }
    trials = [
        identity
        | {"index": index, "outcome": trial.outcome, "time_ms": trial.time_ms}
        | {name: trial.values.get(name) for name in trial_columns}
        for index, trial in enumerate(outcome.trials)
    ]
    fragments = [identity | row for row in fragment_rows(evidence.captured.values())]
    return CellResult(rounded(summary), list(map(rounded, trials)), fragments, faults)
