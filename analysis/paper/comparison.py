"""Tables I and II, and the authors' retransmission counts against our model."""

from collections.abc import Iterator

from pqike.analysis.link.definition import MTU, Direction, Profile
from pqike.analysis.model.messages import Exchange, exchanges
from pqike.analysis.model.shape import Shape
from pqike.analysis.model.timing import setup_time
from pqike.analysis.paper import published
from pqike.analysis.report import tables, text
from pqike.analysis.results import statistics
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.results.statistics import CONFIDENCE, binomial_p_value
from pqike.analysis.spec.settings import Settings, settings_of
from pqike.analysis.spec.suite import Suite, parse_suite

_CONDITIONS = Settings(virtual_ip=True)


def measured_points(results: Results) -> dict[published.Point, Row]:
    """The valid cells that ran under the paper's conditions."""
    return {
        (cell["suite"], cell["uplink_delay_ms"], cell["uplink_loss_pct"]): cell
        for cell in results.cells
        if tables.is_valid(cell)
        and cell["mean_ms"]
        and settings_of(cell) == _CONDITIONS
        and not cell["nat"]
        and cell["uplink"]
        == cell["downlink"]
        == str(Direction.plain(cell["uplink_delay_ms"], cell["uplink_loss_pct"]))
    }


def _algorithms(suite: Suite) -> list[str]:
    """The algorithm that decides the size of each exchange."""
    return [*(exchange.name for exchange in suite.key_exchanges), suite.signature.name]


def table_one(results: Results) -> list[Row]:
    ours: dict[str, tuple[Row, Exchange]] = {}
    for cell in measured_points(results).values():
        suite = parse_suite(cell["suite"])
        sizes = zip(results.fragments[cell["cell_id"]], exchanges(suite, _CONDITIONS), strict=True)
        ours |= dict(zip(_algorithms(suite), sizes, strict=True))
    rows = []
    for algorithm, (sent, received) in published.FRAGMENTS.items():
        if algorithm in ours:
            measured, predicted = ours[algorithm]
            rows.append(
                {
                    "algorithm": algorithm,
                    "exchange": measured["exchange"],
                    "published": f"{sent}/{received}",
                    "measured": text.pair(measured, "fragments"),
                    "bytes": text.pair(measured, "bytes"),
                    "headroom": text.pair(predicted.describe(), "headroom"),
                }
            )
    return rows


def table_two(results: Results) -> Iterator[Row]:
    ours = measured_points(results)
    for (suite, delay, loss), ratio in published.RATIOS.items():
        cell, baseline = ours.get((suite, delay, loss)), ours.get((published.BASELINE, delay, loss))
        if cell and baseline:
            # Without delay the ratio is mostly one of CPU times, which the model leaves out.
            predicted = (delay or loss) and cell["predicted_mean_ms"] / baseline[
                "predicted_mean_ms"
            ]
            yield {
                "suite": suite,
                "delay each way": f"{delay:g} ms",
                "loss each way": f"{loss:g}%",
                "loss as printed": f"{2 * loss:g}%",
                "published": f"{ratio:.2f}",
                "measured": text.ratio(
                    *statistics.ratio(*map(statistics.mean_of, (cell, baseline)))
                ),
                "failed": f"{cell['failed']} and {baseline['failed']}",
                "predicted": f"{predicted:.2f}" if predicted else "-",
            }


def _shapes(suite: Suite, their_fragments: bool) -> list[Shape]:
    shapes = []
    for algorithm, step in zip(_algorithms(suite), exchanges(suite, _CONDITIONS), strict=True):
        counts = [step.request.fragments, step.response.fragments]
        sent, received = published.FRAGMENTS.get(algorithm, counts) if their_fragments else counts
        shapes.append(Shape((MTU,) * sent, (MTU,) * received))
    return shapes


def agreeing_cells(their_fragments: bool, loss_factor: float = 1) -> tuple[int, int]:
    """How many lossy published cells have a count within the model's 95% interval, of how many."""
    agree = []
    for (suite, delay, loss), cell in published.CELLS.items():
        if loss:
            link = Direction.plain(delay, loss * loss_factor)
            shapes = _shapes(parse_suite(suite), their_fragments)
            share = setup_time(shapes, Profile("", link, link), _CONDITIONS).retransmit
            agree.append(binomial_p_value(cell.retransmitted, cell.n, share) >= 1 - CONFIDENCE)
    return sum(agree), len(agree)


def retransmission_table() -> list[Row]:
    readings = {
        "their fragment counts (Table I)": agreeing_cells(their_fragments=True),
        "our fragment counts": agreeing_cells(their_fragments=False),
        "their fragment counts, printed loss taken as each way": agreeing_cells(True, 2),
    }
    return [
        {
            "model with": reading,
            "cells inside": f"{inside} of {total}",
            "share": f"{inside / total:.1%}",
        }
        for reading, (inside, total) in readings.items()
    ]


def all_tables(results: Results) -> dict[str, list[Row]]:
    return {
        "Table I: fragments, request/response": table_one(results),
        f"Table II: mean set-up time over that of {published.BASELINE}": list(table_two(results)),
        "Published retransmission counts within the model's 95% interval": retransmission_table(),
    }
