"""The look that all figures share, and saving them."""

import base64
import textwrap
from pathlib import Path

import matplotlib
import seaborn
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from pqike.analysis.results.containment import fresh

PALETTE = seaborn.color_palette("colorblind")
MARKERS = "osD^vPX*<>"
"""One for each colour, so that no figure depends on colour alone."""
WIDTH = 10

# matplotlib has read any matplotlibrc in the current folder, which can make it run LaTeX.
matplotlib.rcdefaults()
seaborn.set_theme(style="whitegrid", palette=PALETTE, font_scale=0.9)
matplotlib.rcParams.update(
    {
        # Profile names are users' text, in which a dollar sign must not start a formula.
        "text.parse_math": False,
        "svg.hashsalt": "pqike",
        "svg.fonttype": "none",
        "font.sans-serif": ["DejaVu Sans"],
    }
)


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def row_figure(rows: int) -> Figure:
    return new_figure(WIDTH, 1.5 + 0.3 * rows)


def wrapped(text: str, width: int = 70) -> str:
    return textwrap.fill(text, width, max_lines=3, placeholder=" ...")


def plain_log_ticks(axis: Axis) -> None:
    """For a logarithmic axis whose data are drawn."""
    low, high = sorted(axis.get_view_interval())
    if high < 4 * low:
        axis.set_view_interval(min(low, high / 3), high * 1.3, ignore=True)
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.7g}"))
    axis.set_minor_locator(NullLocator())


def save_figure(figure: Figure, folder: Path, name: str) -> str:
    """Write the figure as PNG, SVG and PDF, and return the PNG as a data URL."""
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    for suffix, metadata in (("png", {}), ("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
        figure.savefig(fresh(folder / f"{name}.{suffix}"), dpi=130, metadata=metadata)
    return (
        "data:image/png;base64," + base64.b64encode((folder / f"{name}.png").read_bytes()).decode()
    )
