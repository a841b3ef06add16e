"""The rows and remarks that describe a run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pqike.analysis.link.definition import Profile
from pqike.analysis.model.distribution import QUANTILES
from pqike.analysis.model.messages import exchanges
from pqike.analysis.model.prediction import caveat_lines, stock_exchanges
from pqike.analysis.report import text
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.results.model_check import AGREES
from pqike.analysis.results.verdict import UNSUPPORTED, VALID
from pqike.analysis.spec.settings import Settings
from pqike.analysis.spec.suite import parse_suite

NUMERIC_COLUMNS = (
    *("INTERMEDIATE", "AUTH", "stock", "n", "failed", "retransmitted", "mean ms"),
    *(f"{name} ms" for name in QUANTILES),
)

LEGEND = (
    "Fragments are request/response, from the captures; 'stock' is the predicted IKE_AUTH at\n"
    "fragment_size 1280 with a CHILD_SA. Brackets are 95% intervals: where they overlap, the data\n"
    "does not rank the suites. The mean is over established handshakes; in percentiles a failure\n"
    "is infinitely slow."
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

    @property
    def short_title(self) -> str:
        return f"{self.profile.name} {self.settings}".rstrip()


def is_valid(cell: Row) -> bool:
    return bool(cell["verdict"] == VALID)


def is_faulty(cell: Row) -> bool:
    """An unsupported cell has no figures that could be wrong."""
    return cell["verdict"] not in (VALID, UNSUPPORTED)


def settings_of(cell: Row) -> Settings:
    return Settings(**{name: cell[name] for name in Settings.model_fields if name in cell})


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


def size_rows(cell: Row, fragments: list[Row], link: Profile) -> Iterator[Row]:
    """Measured sizes beside what only the model knows: headroom, and a stock deployment."""
    suite, settings = parse_suite(cell["suite"]), settings_of(cell)
    predicted = zip(exchanges(suite, settings, link), stock_exchanges(suite, settings), strict=True)
    for measured, (same, stock) in zip(fragments, predicted, strict=False):
        yield {
            "suite": cell["suite"],
            "exchange": measured["exchange"],
            "fragments": text.pair(measured, "fragments"),
            "IP packets": text.pair(measured, "packets"),
            "bytes": text.pair(measured, "bytes"),
            "headroom (predicted)": text.pair(same.describe(), "headroom"),
            "stock fragments (predicted)": text.pair(stock.describe(), "fragments"),
        }


def fastest(group: Group) -> list[Row]:
    """The cell with the lowest mean, and those whose interval overlaps with its own.

    A mean leaves failures out, so only the valid cells that fail no more than others compete.
    """
    valid = [cell for cell in group.cells if is_valid(cell)]
    fewest = min((cell["failure_share_high"] for cell in valid), default=1)
    sound = (c for c in valid if c["failure_share_low"] <= fewest and c["mean_high_ms"] is not None)
    ranked = sorted(sound, key=lambda cell: cell["mean_ms"])
    return [cell for cell in ranked if cell["mean_low_ms"] <= ranked[0]["mean_high_ms"]]


def remarks(results: Results) -> list[str]:
    found = []
    for cell in results.cells:
        label = f"{cell['suite']} on {cell['profile']} {cell['settings']}".rstrip()
        if cell["verdict"] == UNSUPPORTED:
            found.append(f"{label} is unsupported: {cell['verdict_detail']}")
        if is_faulty(cell):
            found.append(f"{label} is NOT VALID ({cell['verdict']}): {cell['verdict_detail']}")
        if cell["attempts"] > 1:
            found.append(f"{label} took {cell['attempts']} attempts; run.json has the faults")
        if cell["failure_causes"]:
            found.append(f"{label}: {cell['failure_causes']}")
        if cell["model_check"] != AGREES and is_valid(cell):
            found.append(f"{label}: the model {cell['model_check']}")
        if cell["gateway_needs"]:
            found.append(f"{cell['suite']}, on a real gateway: {cell['gateway_needs']}")
    found += caveat_lines((parse_suite(c["suite"]), settings_of(c)) for c in results.cells)
    if not results.run["complete"]:
        found.append(f"The run did not finish; {len(results.cells)} of its cells did.")
    return list(dict.fromkeys(found))


def run_line(results: Results) -> str:
    run, cells = results.run, results.cells
    line = f"{sum(cell['n'] for cell in cells):,} handshakes"
    if run["wall_s"]:
        summed_s = sum(cell["established"] * (cell["mean_ms"] or 0) for cell in cells) / 1000
        line += f" in {run['wall_s']:.1f} s; their set-up times add up to {summed_s:,.1f} s"
    return f"{line}. Runtime {run['runtime']}, link {run['link']}, seed {run['seed']}."
