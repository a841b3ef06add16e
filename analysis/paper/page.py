"""Writes paper.html."""

from pathlib import Path

from pqike.analysis.paper.comparison import all_tables, measured_points
from pqike.analysis.paper.figures import paper_figures
from pqike.analysis.report.html import embed_figure, write_page
from pqike.analysis.results.folder import Results


def write_comparison(results: Results) -> Path:
    figures = {
        number: embed_figure(figure, results, f"paper-figure-{number}")
        for number, figure in paper_figures(measured_points(results))
    }
    return write_page(results, "paper.html", tables=all_tables(results), figures=figures)
