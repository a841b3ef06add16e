"""The seaborn figures of a run."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas
import seaborn
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from pqike.analysis.report.style import PALETTE, new_figure
from pqike.analysis.report.tables import Group, is_valid
from pqike.analysis.results.folder import Row

_WIDTH = 10
_MOST_DOTS = 500


def _height(suites: int) -> float:
    return 1.5 + 0.34 * suites


def fragments_figure(cells: Sequence[Row], fragments: Mapping[str, list[Row]]) -> Figure:
    rows = pandas.DataFrame(
        {
            "suite": cell["suite"],
            "exchange": exchange["exchange"],
            "message": side,
            "fragments": exchange[f"{side}_fragments"],
        }
        for cell in cells
        for exchange in fragments[cell["cell_id"]]
        for side in ("request", "response")
    )
    shown = [name for name in ("IKE_INTERMEDIATE", "IKE_AUTH") if name in set(rows["exchange"])]
    shown = shown or ["IKE_SA_INIT"]
    figure = new_figure(_WIDTH, _height(len(cells)))
    panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, shown, strict=True):
        seaborn.barplot(
            rows[rows["exchange"] == name],
            x="fragments",
            y="suite",
            hue="message",
            order=[cell["suite"] for cell in cells],
            estimator="sum",
            errorbar=None,
            legend=name == shown[-1],
            ax=axes,
        )
        for bars in axes.containers:
            axes.bar_label(bars, padding=2, fontsize=8)
        axes.set(title=name, xlabel="fragments (measured)", ylabel="")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.margins(x=0.08)
    seaborn.move_legend(panels[-1], "upper left", bbox_to_anchor=(1, 1), title=None, frameon=False)
    return figure


def distribution_figure(group: Group, times: Mapping[str, Sequence[float]]) -> Figure:
    """Times cluster at the retransmission steps, which a box or a violin would smear."""
    figure = new_figure(_WIDTH, _height(len(group.cells)))
    axes = figure.subplots()
    spread = np.random.default_rng(0)
    dots = []
    for position, cell in enumerate(group.cells):
        ranked = np.sort(times.get(cell["cell_id"], []))
        # Evenly spaced ranks keep the shape of a large sample, with its fastest and slowest.
        shown = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_DOTS)).astype(int)]
        dots.append(
            pandas.DataFrame({"ms": shown, "row": position + spread.uniform(-0.3, 0.3, len(shown))})
        )
        if is_valid(cell) and cell["mean_low_ms"] is not None:
            axes.plot([cell["mean_low_ms"], cell["mean_high_ms"]], [position] * 2, color=PALETTE[3])
            axes.plot(cell["mean_ms"], position, "D", color=PALETTE[3], markersize=5)
    seaborn.scatterplot(
        pandas.concat(dots),
        x="ms",
        y="row",
        s=9,
        alpha=0.35,
        linewidth=0,
        color=PALETTE[0],
        ax=axes,
    )
    labels = [
        cell["suite"]
        + (f" ({cell['failed']} failed)" if cell["failed"] else "")
        + ("" if is_valid(cell) else f" ({cell['verdict']})")
        for cell in group.cells
    ]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xscale="log", ylim=(len(labels) - 0.5, -0.5), ylabel="", title=group.short_title)
    axes.set_xlabel("set-up time in ms (measured)")
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, high / 3), high * 1.2)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    keys = [
        Line2D([], [], marker="o", linestyle="", color=PALETTE[0], label="a handshake"),
        Line2D([], [], marker="D", color=PALETTE[3], label="mean with 95% interval"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    return figure
