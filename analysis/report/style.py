"""The look that all figures share, and saving them."""

import io
from pathlib import Path

import matplotlib
import seaborn
from matplotlib.figure import Figure

PALETTE = seaborn.color_palette("colorblind")

seaborn.set_theme(style="whitegrid", palette=PALETTE, font_scale=0.9)
# Profile names are users' text, in which a dollar sign must not start a formula.
matplotlib.rcParams.update({"text.parse_math": False, "svg.hashsalt": "pqike"})


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, folder: Path, name: str) -> bytes:
    """Write the figure as PNG, and return the file's content."""
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.png").write_bytes(image.getvalue())
    return image.getvalue()
