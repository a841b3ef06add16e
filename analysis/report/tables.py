"""The rows and remarks that describe a run."""

from collections import defaultdict
from dataclasses import dataclass

from pqike.analysis.link.definition import Profile
from pqike.analysis.model.distribution import QUANTILES
from pqike.analysis.model.prediction import caveat_lines, stock_exchanges
from pqike.analysis.report import text
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.results.model_check import AGREES
from pqike.analysis.results.precision import reach
from pqike.analysis.results.statistics import mean_of
from pqike.analysis.results.verdict import UNSUPPORTED, VALID
from pqike.analysis.spec.settings import settings_of
from pqike.analysis.spec.suite import parse_suite

NUMERIC_COLUMNS = (
    *("INTERMEDIATE", "AUTH", "stock", "n", "failed", "retransmitted", "mean ms"),
    *(f"{name} ms" for name in QUANTILES),
)

TIMES_LEGEND = (
    "Brackets are 95% intervals: where they overlap, the data does not rank the suites.\n"
    "The mean is over established handshakes; in percentiles a failure is infinitely slow."
)
LEGEND = (
    "Fragments are request/response, from the captures; 'stock' is the predicted IKE_AUTH at\n"
    f"fragment_size 1280 with a CHILD_SA.\n{TIMES_LEGEND}"
)


@dataclass(frozen=True)
class Group:
    """Cells that differ only in their suite, and so can be compared."""

    profile: Profile
    settings: str
    cells: list[Row]

    @property
    def title(self) -> str:
        return f"{self.profile} {self.settings}".rstrip()


def label(cell: Row) -> str:
    return f"{cell.get('case', '')} {cell['suite']} on {cell['profile']} {cell['settings']}".strip()


def is_valid(cell: Row) -> bool:
    return bool(cell["verdict"] == VALID)


def is_faulty(cell: Row) -> bool:
    """An unsupported cell has no figures that could be wrong."""
    return cell["verdict"] not in (VALID, UNSUPPORTED)


def is_imprecise(results: Results, cell: Row) -> bool:
    wanted = results.run["experiment"].get("precision")
    # The figures in the folder are rounded.
    return bool(wanted and is_valid(cell) and reach(mean_of(cell)) > wanted * 1.001)


def groups(results: Results) -> list[Group]:
    members = defaultdict(list)
    for cell in results.cells:
        members[cell["profile"], cell["settings"]].append(cell)
    return [Group(results.profile_of(cells[0]), key[1], cells) for key, cells in members.items()]


def summary_row(cell: Row, fragments: list[Row]) -> Row:
    stock = stock_exchanges(parse_suite(cell["suite"]), settings_of(cell))[-1]
    return {
        "suite": cell["suite"],
        **text.fragment_columns(fragments),
        "stock": text.pair(stock.describe(), "fragments"),
        **time_columns(cell),
    }


def time_columns(cell: Row) -> Row:
    return {
        **{name: cell[name] for name in ("n", "failed", "retransmitted")},
        **{f"{name} ms": text.with_interval(cell, name) for name in ("mean", *QUANTILES)},
        "verdict": cell["verdict"],
        "model": cell["model_check"].partition(":")[0],
    }


def cost_row(cell: Row) -> Row:
    """Where the mean set-up time goes, and what the daemons need."""
    parts = ("network", "waiting", "initiator", "responder")
    return {
        "suite": cell["suite"],
        **{f"{part} ms": text.milliseconds(cell[f"mean_{part}_ms"]) for part in parts},
        **{f"{role} CPU ms": text.milliseconds(cell[f"{role}_cpu_ms"]) for role in parts[2:]},
        **{f"{role} MiB": round(cell[f"{role}_peak_memory_kib"] / 1024) for role in parts[2:]},
    }


def verdict_row(cell: Row) -> Row:
    return {
        "cell": label(cell),
        "verdict": cell["verdict"],
        "attempts": cell["attempts"],
        "model": cell["model_check"].partition(":")[0],
        **{
            f"{way} lost": f"{cell[f'{way}_lost']} of {cell[f'{way}_packets']}"
            for way in ("uplink", "downlink")
        },
        "mean ms": text.with_interval(cell, "mean"),
        "predicted mean ms": text.milliseconds(cell["predicted_mean_ms"]),
        "predicted p99 ms": text.milliseconds(cell["predicted_p99_ms"]),
    }


def instrument_remarks(results: Results) -> list[str]:
    found = []
    for cell in results.cells:
        name = label(cell)
        if cell["verdict"] == UNSUPPORTED:
            found.append(f"{name} is unsupported: {cell['verdict_detail']}")
        if is_faulty(cell):
            found.append(f"{name} is NOT VALID ({cell['verdict']}): {cell['verdict_detail']}")
        if cell["attempts"] > 1:
            found.append(f"{name} took {cell['attempts']} attempts; run.json has the faults")
        if is_imprecise(results, cell):
            found.append(f"{name} did not reach the precision within {cell['n']:,} handshakes")
        if cell["failure_causes"]:
            found.append(f"{name}: {cell['failure_causes']}")
        if cell.get("load_cpu_share") is not None:
            found.append(f"{name}: the load used {cell['load_cpu_share']:.0%} of its core")
    if not results.run["complete"]:
        found.append(f"The run did not finish; {len(results.cells)} of its cells did.")
    return found


def remarks(results: Results) -> list[str]:
    found = instrument_remarks(results)
    for cell in results.cells:
        if cell["model_check"] != AGREES and is_valid(cell):
            found.append(f"{label(cell)}: the model {cell['model_check']}")
        if cell["gateway_needs"]:
            found.append(f"{cell['suite']}, on a real gateway: {cell['gateway_needs']}")
    found += caveat_lines((parse_suite(c["suite"]), settings_of(c)) for c in results.cells)
    return list(dict.fromkeys(found))


def run_line(results: Results) -> str:
    run, cells = results.run, results.cells
    line = f"{sum(cell['n'] for cell in cells):,} {'trials' if results.scenario else 'handshakes'}"
    if run["wall_s"] and results.scenario:
        line += f" in {run['wall_s']:.1f} s"
    elif run["wall_s"]:
        summed_s = sum(cell["established"] * (cell["mean_ms"] or 0) for cell in cells) / 1000
        line += f" in {run['wall_s']:.1f} s; their set-up times add up to {summed_s:,.1f} s"
    return f"{line}. Runtime {run['runtime']}, link {run['link']}, seed {run['seed']}."
