"""Mean set-up time against loss and against delay, with the model drawn through the points."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import seaborn
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pqike.analysis.link.definition import Direction, Profile
from pqike.analysis.model.prediction import predict
from pqike.analysis.report.answer import Entry
from pqike.analysis.report.style import MARKERS, PALETTE, WIDTH, new_figure, wrapped
from pqike.analysis.results.folder import Row
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.settings import settings_of
from pqike.analysis.spec.suite import parse_suite

_MOST_CURVES, _MOST_PANELS, _STEPS = 5, 3, 11

T = TypeVar("T")


@dataclass(frozen=True)
class Axis:
    varied: str
    fixed: str
    label: str
    title: str
    least_reach: float


LOSS = Axis("loss_pct", "delay_ms", "loss each way in %", "{:g} ms each way", 5)
DELAY = Axis("delay_ms", "loss_pct", "delay each way in ms", "{:g}% loss each way", 300)


def is_plain(profile: Profile) -> bool:
    """Only delay and independent loss, the same both ways: a point on these two axes."""
    return profile.uplink == profile.downlink and profile.uplink.is_plain


def spread(items: Sequence[T], most: int) -> list[T]:
    """Evenly spaced, with the first and the last."""
    places = dict.fromkeys(round(place) for place in np.linspace(0, len(items) - 1, most))
    return [items[place] for place in places] if items else []


def _model_ms(cells: list[Row], link: Mapping[str, float]) -> float:
    path = Direction.plain(**link)
    cell = Cell(parse_suite(cells[0]["suite"]), Profile("", path, path), settings_of(cells[0]))
    cpu_ms = np.mean([c["mean_initiator_ms"] + c["mean_responder_ms"] for c in cells])
    mean_ms = predict(cell).time.mean_ms
    return np.nan if mean_ms is None else mean_ms + float(cpu_ms)


def _draw(
    axes: Axes, axis: Axis, fixed: float, reach: float, cells: list[Row], number: int
) -> None:
    steps, colour = np.linspace(0, reach, _STEPS), PALETTE[number]
    model = [_model_ms(cells, {axis.fixed: fixed, axis.varied: step}) for step in steps]
    seaborn.lineplot(x=steps, y=model, color=colour, linewidth=1.3, errorbar=None, ax=axes)
    columns = (f"uplink_{axis.varied}", "mean_ms", "mean_low_ms", "mean_high_ms")
    x, mean, low, high = np.array([[cell[name] for name in columns] for cell in cells], float).T
    axes.vlines(x, low, high, color=colour)
    axes.plot(x, mean, MARKERS[number], color=colour, markersize=6, clip_on=False)


def curve_figure(entries: list[Entry], axis: Axis) -> Figure:
    """Suites from the smallest to the largest, since many curves would hide each other."""
    sizes = {entry.name: entry.bytes for entry in sorted(entries, key=lambda e: -e.bytes)}
    by_size = sorted(sizes, key=sizes.__getitem__)
    names = spread(by_size, _MOST_CURVES)
    panels: dict[float, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        if entry.name in names:
            panels[entry.cell[f"uplink_{axis.fixed}"]][entry.name].append(entry.cell)
    values = spread(sorted(panels), _MOST_PANELS)
    reach = max(axis.least_reach, *(entry.cell[f"uplink_{axis.varied}"] for entry in entries))
    figure = new_figure(WIDTH, 4.4)
    row = figure.subplots(1, len(values), sharey=True, squeeze=False)[0]
    for axes, value in zip(row, values, strict=True):
        for name, cells in panels[value].items():
            _draw(axes, axis, value, reach, cells, names.index(name))
        axes.set(title=axis.title.format(value), xlabel=axis.label)
    row[0].set(ylabel="mean set-up time in ms", ylim=(0, None))
    for number, name in enumerate(names):
        row[0].plot([], [], marker=MARKERS[number], color=PALETTE[number], label=wrapped(name, 44))
    figure.legend(
        loc="outside lower center", ncols=3 if max(map(len, names)) < 32 else 2, frameon=False
    )
    return figure
