"""Writes paper.html."""

from pathlib import Path

from pqike.analysis.paper.comparison import all_tables, measured_points
from pqike.analysis.paper.figures import paper_figures
from pqike.analysis.report.html import embed_figures, write_page
from pqike.analysis.results.folder import Results


def write_comparison(results: Results) -> Path:
    drawings = paper_figures(measured_points(results))
    images = embed_figures(results, {f"paper-figure-{n}": draw for n, draw in drawings.items()})
    figures = dict(zip(drawings, images.values(), strict=True))
    return write_page(results, "paper.html", tables=all_tables(results), figures=figures)
