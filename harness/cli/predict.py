"""`pqike predict`."""

import itertools
import textwrap
from typing import TYPE_CHECKING, Any

from pqike.harness.cli import selection
from pqike.harness.cli.output import Format, FormatOption, note, print_rows, print_table, say

if TYPE_CHECKING:
    from pqike.analysis.model.prediction import Prediction
    from pqike.analysis.spec.cell import Cell

_LEGEND = (
    "Fragments, bytes and headroom are request/response. Headroom is the payload that fits before\n"
    "another packet is needed. 'stock' is IKE_AUTH at fragment_size 1280 with a CHILD_SA.\n"
    "Times leave out CPU time. The mean is over established handshakes.\n"
    "Brackets are the 95% intervals of a simulation."
)


def _document(cell: "Cell", prediction: "Prediction") -> dict[str, object]:
    from pqike.analysis.model.prediction import (
        caveat_lines,
        gateway_needs,
        is_estimated,
        stock_exchanges,
    )

    return {
        **cell.identity(),
        "settings": cell.settings_label,
        "link": str(cell.profile),
        "method": prediction.time.method,
        **prediction.time.intervals(),
        "obstacle": prediction.obstacle,
        "gateway_needs": gateway_needs(cell.suite, cell.settings, cell.profile),
        "caveats": caveat_lines([(cell.suite, cell.settings)]),
        "exchanges": [exchange.describe() for exchange in prediction.exchanges],
        "stock_exchanges": [e.describe() for e in stock_exchanges(cell.suite, cell.settings)],
        "estimated": is_estimated(cell.suite, cell.settings),
    }


def _csv_rows(document: dict[str, Any]) -> list[dict[str, Any]]:
    """One for each exchange. Its columns keep their places, so `estimated` comes after them."""
    flat = {key: value for key, value in document.items() if not isinstance(value, list)}
    last = {"estimated": flat.pop("estimated")}
    return [flat | exchange | last for exchange in document["exchanges"]]


def _table_row(cell: "Cell", prediction: "Prediction") -> dict[str, object]:
    from pqike.analysis.model.distribution import QUANTILES
    from pqike.analysis.model.prediction import is_estimated, stock_exchanges
    from pqike.analysis.report import text

    auth, time = prediction.exchanges[-1].describe(), prediction.time
    figures = time.intervals()
    stock_auth = stock_exchanges(cell.suite, cell.settings)[-1].describe()
    estimated = is_estimated(cell.suite, cell.settings)
    return {
        "suite": f"{cell.suite.name} (estimate)" if estimated else cell.suite.name,
        **text.fragment_columns([exchange.describe() for exchange in prediction.exchanges]),
        "AUTH bytes": text.pair(auth, "bytes"),
        "headroom": text.pair(auth, "headroom"),
        "stock": text.pair(stock_auth, "fragments"),
        "retransmit": text.probability(time.retransmit),
        "fail": text.failure(time.failure, time.samples),
        **{f"{name} ms": text.with_interval(figures, name) for name in ("mean", *QUANTILES)},
        "method": time.method,
    }


def _print_tables(predictions: dict["Cell", "Prediction"]) -> None:
    from pqike.analysis.model.prediction import caveat_lines, gateway_needs

    for (profile, settings), group in itertools.groupby(
        predictions, lambda cell: (cell.profile, cell.settings_label)
    ):
        cells = list(group)
        rows = [_table_row(cell, predictions[cell]) for cell in cells]
        title = f"\nPredicted on {profile} {settings}".rstrip()
        print_table(rows, title, right=list(rows[0])[1:-1])
        if any(path.has("round_trips") for path in profile.directions):
            say(textwrap.fill(f"Assumed of the trace: {profile.assumptions}.", 100))
    say(f"\n{_LEGEND}")
    remarks = {}
    for cell, prediction in predictions.items():
        for need in gateway_needs(cell.suite, cell.settings, cell.profile):
            remarks[cell.suite, need] = f"{cell.suite.name}, on a real gateway: {need}"
        if prediction.obstacle:
            remarks[cell.suite, prediction.obstacle] = f"{cell}: {prediction.obstacle}"
    for remark in (*remarks.values(), *caveat_lines((c.suite, c.settings) for c in predictions)):
        say(remark)


def predict(
    experiment_file: selection.ExperimentFile = None,
    profile: selection.Profiles = None,
    netem: selection.Netem = None,
    suite: selection.Suites = None,
    kem: selection.Kems = None,
    sig: selection.Sigs = None,
    assignments: selection.Assignments = None,
    certs: selection.Certs = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Compute fragment counts and set-up times. Needs no root, Docker or strongSwan."""
    from pqike.analysis.model import prediction

    experiment = selection.select(
        experiment_file, profile, netem, suite, kem, sig, assignments, certs=certs
    )
    cells = experiment.cells
    predictions = dict(zip(cells, prediction.for_each(prediction.predict, cells), strict=True))
    if form is Format.TABLE:
        _print_tables(predictions)
        return
    documents = [_document(*pair) for pair in predictions.items()]
    if form is Format.CSV:
        for caveat in prediction.caveat_lines((c.suite, c.settings) for c in cells):
            note(caveat)
        documents = [row for document in documents for row in _csv_rows(document)]
    print_rows(documents, form)
