"""The paper's figures 4 to 10: mean set-up time against loss, ours beside theirs."""

from collections.abc import Callable, Mapping
from functools import partial

import pandas
import seaborn
from matplotlib.figure import Figure

from pqike.analysis.paper import published
from pqike.analysis.report.style import new_figure
from pqike.analysis.results.folder import Row

_SUITES = {
    "Key exchanges": [
        published.BASELINE,
        *(f"x25519+{name}/rsa2048" for name in published.FRAGMENTS if name.startswith("kyber")),
    ],
    "Signatures": [
        f"x25519/{name}" for name in published.FRAGMENTS if not name.startswith("kyber")
    ],
    "Classical against post-quantum": [
        published.BASELINE,
        *dict.fromkeys(suite for suite, _, _ in published.RATIOS),
    ],
}
_FIGURES = [(kind, delay) for delay in (0, 100) for kind in _SUITES]
_FIGURES.append(("Classical against post-quantum", 200))
_FIRST_NUMBER = 4
_BAR_GROUP_WIDTH = 0.8


def _means(
    means: Mapping[published.Point, float], suites: list[str], delay: int
) -> pandas.DataFrame:
    return pandas.DataFrame(
        {"suite": suite, "loss": loss, "mean": mean}
        for (suite, point_delay, loss), mean in means.items()
        if suite in suites and point_delay == delay
    )


def _draw(ours: Mapping[published.Point, Row], kind: str, delay: int) -> Figure:
    suites = _SUITES[kind]
    panels = {
        "pqike (measured, 95% intervals)": _means(
            {p: c["mean_ms"] for p, c in ours.items()}, suites, delay
        ),
        "Mutlugun et al. (raw data)": _means(
            {p: c.mean_ms for p, c in published.CELLS.items()}, suites, delay
        ),
    }
    panels = {title: means for title, means in panels.items() if not means.empty}
    losses = sorted({loss for _, _, loss in published.RATIOS})
    figure = new_figure(3 + 4.2 * len(panels), 3.8)
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, means) in zip(row, panels.items(), strict=True):
        seaborn.barplot(
            means,
            x="loss",
            y="mean",
            hue="suite",
            order=losses,
            hue_order=suites,
            width=_BAR_GROUP_WIDTH,
            dodge=True,
            errorbar=None,
            legend=axes is row[-1],
            ax=axes,
        )
        axes.set_xticks(range(len(losses)), [f"{loss:g}% ({2 * loss:g}%)" for loss in losses])
        axes.set(title=title, xlabel="loss each way (as printed)", ylabel="mean set-up time in ms")
    for (suite, point_delay, loss), cell in ours.items():
        if suite in suites and point_delay == delay and loss in losses and cell["mean_low_ms"]:
            offset = ((suites.index(suite) + 0.5) / len(suites) - 0.5) * _BAR_GROUP_WIDTH
            row[0].vlines(
                losses.index(loss) + offset,
                cell["mean_low_ms"],
                cell["mean_high_ms"],
                "black",
                linewidth=1,
            )
    seaborn.move_legend(row[-1], "upper left", bbox_to_anchor=(1, 1), title=None, frameon=False)
    figure.suptitle(f"{kind}, {delay} ms each way")
    return figure


def paper_figures(ours: Mapping[published.Point, Row]) -> dict[int, Callable[[], Figure]]:
    return {
        number: partial(_draw, ours, kind, delay)
        for number, (kind, delay) in enumerate(_FIGURES, _FIRST_NUMBER)
        if any(point[0] in _SUITES[kind] and point[1] == delay for point in ours)
    }
