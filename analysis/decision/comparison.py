"""What changed between two runs, beyond noise."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from pqike.analysis.model.distribution import QUANTILES
from pqike.analysis.report import tables, text
from pqike.analysis.results import statistics
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.results.statistics import Floats
from pqike.errors import InputError

FALSE_ALARMS = 0.01
"""The chance that two runs of the same thing show any change, however many cells they have."""
TIMER_DRIFT_MS = 2.0
CPU_DRIFT = 0.25
_SIZE_SLACK_BYTES = 32

_PAIRINGS = (
    ("cell_id",),
    ("suite", "profile", "settings"),
    ("suite", "profile"),
    ("suite", "settings"),
    ("profile", "settings"),
    ("suite",),
    (),
)


@dataclass(frozen=True)
class Difference:
    label: str
    figure: str
    before: str
    after: str
    p_value: float
    worse: bool


@dataclass(frozen=True)
class Comparison:
    pairs: int
    rows: list[Row]
    """Every figure of every pair; `change` is empty where the difference may be noise."""
    notes: list[str]


def _pair_up(first: list[Row], second: list[Row]) -> tuple[list[tuple[Row, Row]], list[Row]]:
    """By the strictest definition under which any cells match one to one; and the rest."""
    for columns in _PAIRINGS:
        sides: dict[tuple[str, ...], tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
        for side, cells in enumerate((first, second)):
            for cell in cells:
                sides[cell.get("case", ""), *(cell[name] for name in columns)][side].append(cell)
        if pairs := [(a[0], b[0]) for a, b in sides.values() if len(a) == len(b) == 1]:
            paired = {id(cell) for pair in pairs for cell in pair}
            return pairs, [cell for cell in (*first, *second) if id(cell) not in paired]
    raise InputError("the two runs have no cells that correspond")


def _counts_differ(first: int, first_n: int, second: int, second_n: int) -> float:
    """Fisher's exact test, as twice the smaller tail."""
    population = first_n + second_n, first + second, first_n
    tails = stats.hypergeom.cdf(first, *population), stats.hypergeom.sf(first - 1, *population)
    return min(1.0, 2 * float(min(tails)))


def _quantiles_differ(fast: Floats, slow: Floats, level: float, drift_ms: float) -> float:
    """Mood's test at this level, once the slower sample has been forgiven the drift."""
    slow = slow - drift_ms
    cut = statistics.quantile(np.concatenate([fast, slow]), level).value
    assert cut is not None
    beyond = [
        int((times >= cut if math.isinf(cut) else times > cut).sum()) for times in (fast, slow)
    ]
    if beyond[1] / len(slow) <= beyond[0] / len(fast):
        return 1
    return _counts_differ(beyond[0], len(fast), beyond[1], len(slow))


def _means_differ(fast: Floats, slow: Floats, drift_ms: float) -> float:
    """The larger of Welch's error and the pooled one: a sample may have missed its own tail."""
    if min(len(fast), len(slow)) < statistics.LEAST_FOR_A_MEAN:
        return 1
    sizes, variances = np.array([len(fast), len(slow)]), np.array([fast.var(), slow.var()])
    pooled = np.average(variances, weights=sizes)
    error = math.sqrt(max((variances / (sizes - 1)).sum(), (pooled / (sizes - 1)).sum()))
    gap = slow.mean() - fast.mean() - drift_ms
    return 1 if gap <= 0 else 2 * float(stats.t.sf(gap / (error or 1e-9), sizes.min() - 1))


def _total(exchanges: list[Row], figure: str) -> int:
    return sum(
        row[f"{side}_{figure}"] or 0 for row in exchanges for side in ("request", "response")
    )


def _label(a: Row, b: Row) -> str:
    def either(name: str) -> str:
        return (
            a[name] if a[name] == b[name] else f"[{a[name] or 'default'} -> {b[name] or 'default'}]"
        )

    where = f"{either('suite')} on {either('profile')} {either('settings')}"
    return f"{a.get('case', '')} {where}".strip()


def _differences(runs: tuple[Results, Results], a: Row, b: Row) -> Iterator[Difference]:
    label, cells = _label(a, b), (a, b)
    samples = [run.samples[cell["cell_id"]] for run, cell in zip(runs, cells, strict=True)]
    cpu_ms = max(
        (c.get("mean_initiator_ms") or 0) + (c.get("mean_responder_ms") or 0) for c in cells
    )
    drift_ms = TIMER_DRIFT_MS + CPU_DRIFT * cpu_ms

    if a["established"] and b["established"] and "case" not in a:
        fragments = [run.fragments[c["cell_id"]] for run, c in zip(runs, cells, strict=True)]
        old, new = (" ".join(text.pair(row, "fragments") for row in rows) for rows in fragments)
        packets = [_total(rows, "fragments") for rows in fragments]
        sizes = [_total(rows, "bytes") for rows in fragments]
        worse = (packets[1], sizes[1]) > (packets[0], sizes[0])
        yield Difference(label, "fragments", old, new, old == new, worse)
        # The commonest size of an ECDSA signature can differ by a cipher block each way.
        alike = abs(sizes[1] - sizes[0]) <= _SIZE_SLACK_BYTES * ("ecdsa" in a["suite"])
        yield Difference(label, "bytes", str(sizes[0]), str(sizes[1]), alike, sizes[1] > sizes[0])
    for figure in filter(a.__contains__, ("failed", "retransmitted")):
        old, new = (f"{cell[figure]} of {cell['n']}" for cell in cells)
        p_value = _counts_differ(a[figure], a["n"], b[figure], b["n"])
        yield Difference(label, figure, old, new, p_value, b[figure] / b["n"] > a[figure] / a["n"])
    for figure in ("mean", *QUANTILES):
        worse = (b[f"{figure}_ms"] or math.inf) > (a[f"{figure}_ms"] or math.inf)
        fast, slow = samples if worse else samples[::-1]
        if figure == "mean":
            p_value = _means_differ(fast.established_ms, slow.established_ms, drift_ms)
        elif a[f"{figure}_ms"] == b[f"{figure}_ms"]:
            p_value = 1
        else:
            p_value = _quantiles_differ(fast.times_ms, slow.times_ms, QUANTILES[figure], drift_ms)
        old, new = (text.with_interval(cell, figure) for cell in cells)
        yield Difference(label, f"{figure} ms", old, new, p_value, worse)


def _threshold(p_values: list[float]) -> float:
    """Holm's procedure: every p-value below this one is a change."""
    ranked = sorted(p_values)
    kept = (p for rank, p in enumerate(ranked) if p > FALSE_ALARMS / (len(ranked) - rank))
    return next(kept, math.inf)


def _conditions(results: Results) -> Row:
    run = results.run
    return {
        **{k: run[k] for k in ("runtime", "link", "serial")},
        **run["versions"],
        **(run["host"] or {}),
    }


def _changes(old: Row, new: Row) -> list[str]:
    """Of what both runs have recorded."""
    known = (name for name in old if old[name] is not None and new.get(name) is not None)
    return [f"{k} differs: {old[k]} -> {new[k]}" for k in known if old[k] != new[k]]


def _providers(results: Results, cell: Row) -> Row:
    providers = results.run.get("cells", {}).get(cell["cell_id"], {}).get("providers", {})
    return {f"the provider of {name}": plugin for name, plugin in providers.items()}


def compare(first: Results, second: Results) -> Comparison:
    pairs, unpaired = _pair_up(first.cells, second.cells)
    old, new = _conditions(first), _conditions(second)
    notes = _changes(old, new)
    notes += [f"in one run only: {tables.label(cell)}" for cell in unpaired]
    found: list[Difference] = []
    for a, b in pairs:
        if first.profile_of(a).directions != second.profile_of(b).directions:
            notes.append(f"the link differs: {first.profile_of(a)} -> {second.profile_of(b)}")
        if a["settings"] != b["settings"]:
            before, after = (cell["settings"] or "default" for cell in (a, b))
            notes.append(f"the settings differ: {before} -> {after}")
        notes += _changes(_providers(first, a), _providers(second, b))
        if tables.is_valid(a) and tables.is_valid(b):
            found += _differences((first, second), a, b)
        else:
            notes.append(f"not compared: {_label(a, b)} is {a['verdict']} -> {b['verdict']}")
    threshold = _threshold([difference.p_value for difference in found])
    rows = [
        {
            "cell": d.label,
            "figure": d.figure,
            "A": d.before,
            "B": d.after,
            "change": ("better", "worse")[d.worse] if d.p_value < threshold else "",
            "p": float(f"{d.p_value:.2g}"),
        }
        for d in found
    ]
    compared = sum(all(map(tables.is_valid, pair)) for pair in pairs)
    return Comparison(compared, rows, list(dict.fromkeys(notes)))
