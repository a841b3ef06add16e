"""What the authors published, from `experiments/paper/`."""

import csv
import tomllib
from dataclasses import dataclass

from pqike import DATA

_FOLDER = DATA / "experiments" / "paper"
_TABLES = tomllib.loads((_FOLDER / "published.toml").read_text(encoding="utf-8"))

Point = tuple[str, float, float]
"""A suite, with the delay in ms and the loss in percent of each direction."""

FRAGMENTS: dict[str, list[int]] = _TABLES["fragments"]
BASELINE: str = _TABLES["ratios"]["baseline"]
RATIOS: dict[Point, float] = {
    (suite, float(delay), float(loss)): ratio
    for suite, by_delay in _TABLES["ratios"]["suites"].items()
    for delay, ratios in by_delay.items()
    for loss, ratio in zip(_TABLES["ratios"]["loss_each_way_pct"], ratios, strict=True)
}


@dataclass(frozen=True)
class PublishedCell:
    n: int
    retransmitted: int
    mean_ms: float


def _cells() -> dict[Point, PublishedCell]:
    with (_FOLDER / "published-cells.csv").open(encoding="utf-8") as stream:
        return {
            (row["suite"], float(row["delay_each_way_ms"]), float(row["loss_each_way_pct"])): (
                PublishedCell(int(row["n"]), int(row["retransmitted"]), float(row["mean_ms"]))
            )
            for row in csv.DictReader(stream)
        }


CELLS = _cells()
