"""Writes a page of a results folder as one file that works offline."""

import re
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from pqike.analysis.parallel import on_all_cores
from pqike.analysis.report import tables, text
from pqike.analysis.report.style import save_figure
from pqike.analysis.results.containment import fresh
from pqike.analysis.results.folder import Results, Row

Drawing = Callable[[], Figure]


def _markdown_text(value: object) -> str:
    escaped = re.sub(r"([\\`*<>\[\]|&~$]|(?<!\w)_|_(?!\w))", r"\\\1", text.shown(value))
    return " ".join(escaped.split())


def _word_columns(rows: list[Row]) -> set[str]:
    """Those that hold words, and so are set flush left."""
    return {
        name
        for row in rows
        for name, v in row.items()
        if re.match("(?!inf)[^\\d<?-]", text.shown(v))
    }


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=jinja2.select_autoescape(["html.j2"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"md": _markdown_text, "shown": text.shown, "word_columns": _word_columns}


def _paint(folder: Path, named: tuple[str, Drawing]) -> str:
    name, drawing = named
    return save_figure(drawing(), folder, name)


def embed_figures(results: Results, drawings: Mapping[str, Drawing]) -> dict[str, str]:
    """Save each figure in figures/ under its name, on all cores, and return their data URLs."""
    folder = results.path / "figures"
    folder.mkdir(exist_ok=True)
    urls = on_all_cores(partial(_paint, folder), list(drawings.items()))
    return dict(zip(drawings, urls, strict=True))


def repeat_command(run: Row) -> str:
    """With the seed that was drawn, and without the folder, which is now taken."""
    words, kept = iter(shlex.split(run["command"])), []
    for word in words:
        if word in ("--out", "--seed"):
            next(words, None)
        elif not word.startswith(("--out=", "--seed=", "--resume")):
            kept.append(word)
    return shlex.join([*kept, "--seed", str(run["seed"])])


def _hosts(run: Row) -> list[str]:
    def describe(details: Row) -> str:
        host, worker = details.get("host") or run["host"], details.get("worker")
        name = f"{worker['hostname']} (worker {worker['name']}): " if worker else ""
        return (
            f"{name}{host['cpu'] or host['machine']}, {host['cores']} cores, Linux {host['kernel']}"
        )

    return sorted({describe(details) for details in run["cells"].values()})


def write_page(results: Results, name: str, template: str = "", /, **content: object) -> Path:
    page = _TEMPLATES.get_template(f"{template or name}.j2").render(
        run=results.run,
        run_line=tables.run_line(results),
        hosts=_hosts(results.run),
        repeat=repeat_command(results.run),
        invalid=sum(map(tables.is_faulty, results.cells)),
        cells=len(results.cells),
        **content,
    )
    fresh(results.path / name).write_text(page, encoding="utf-8")
    return results.path / name
