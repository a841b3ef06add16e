"""Writes a page of a results folder as one file that works offline."""

import base64
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from pqike.analysis.report import tables
from pqike.analysis.report.style import save_figure
from pqike.analysis.results.folder import Results

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def embed_figure(figure: Figure, results: Results, name: str) -> str:
    """Save the figure in figures/, and return it as a data URL."""
    image = save_figure(figure, results.path / "figures", name)
    return "data:image/png;base64," + base64.b64encode(image).decode()


def write_page(results: Results, name: str, /, **content: object) -> Path:
    page = _TEMPLATES.get_template(f"{name}.j2").render(
        run=results.run,
        run_line=tables.run_line(results),
        invalid=sum(map(tables.is_faulty, results.cells)),
        cells=len(results.cells),
        **content,
    )
    (results.path / name).write_text(page, encoding="utf-8")
    return results.path / name
