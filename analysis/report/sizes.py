"""The report's tables of fragments."""

from collections.abc import Iterator

from pqike.analysis.link.definition import MTU
from pqike.analysis.model.messages import Exchange, exchanges
from pqike.analysis.report import text
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.spec.settings import settings_of
from pqike.analysis.spec.suite import parse_suite

FRAGMENT_SIZES = (1280, 1480)


def _predicted(results: Results, cell: Row, **changes: int) -> list[Exchange]:
    settings = settings_of(cell).model_copy(update=changes)
    return exchanges(parse_suite(cell["suite"]), settings, results.profile_of(cell))


def distinct_sizes(results: Results) -> dict[str, Row]:
    """Timers and most links change no size, so most runs show each suite once."""
    variants: dict[str, dict[tuple[int, ...], Row]] = {}
    for cell in results.cells:
        if cell["established"]:
            steps = _predicted(results, cell)
            sizes = tuple(
                n for s in steps for n in (s.packets, s.request.ip_bytes, s.response.ip_bytes)
            )
            variants.setdefault(cell["suite"], {}).setdefault(sizes, cell)

    def name(cell: Row) -> str:
        mtus = sorted({cell["uplink_mtu"], cell["downlink_mtu"]} - {MTU})
        labels = [
            results.distinct_settings(cell),
            *["NAT"] * cell["nat"],
            *(f"MTU {m}" for m in mtus),
        ]
        return " ".join([cell["suite"], *filter(None, labels)])

    return {
        name(cell) if len(cells) > 1 else suite: cell
        for suite, cells in variants.items()
        for cell in cells.values()
    }


def auth_exchanges(results: Results, cells: dict[str, Row]) -> dict[str, Exchange]:
    return {name: _predicted(results, cell)[-1] for name, cell in cells.items()}


def fragment_rows(results: Results, cells: dict[str, Row]) -> Iterator[Row]:
    for name, cell in cells.items():
        measured = text.fragment_columns(results.fragments[cell["cell_id"]])
        row = {"suite": name, "measured at": cell["fragment_size"], **measured}
        for size in FRAGMENT_SIZES:
            steps = [step.describe() for step in _predicted(results, cell, fragment_size=size)]
            row |= {
                f"{k} at\N{NO-BREAK SPACE}{size}": v
                for k, v in text.fragment_columns(steps).items()
            }
            row[f"headroom at\N{NO-BREAK SPACE}{size}"] = text.pair(steps[-1], "headroom")
        yield row


def exchange_rows(results: Results, cells: dict[str, Row]) -> Iterator[Row]:
    for name, cell in cells.items():
        both = zip(results.fragments[cell["cell_id"]], _predicted(results, cell), strict=False)
        for measured, predicted in both:
            yield {
                "suite": name,
                "exchange": measured["exchange"],
                "fragments": text.pair(measured, "fragments"),
                "IP packets": text.pair(measured, "packets"),
                "bytes": text.pair(measured, "bytes"),
                "headroom (predicted)": text.pair(predicted.describe(), "headroom"),
            }
