"""The table, the figures and the report of a scenario, from the folder alone."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import seaborn
from matplotlib.figure import Figure

from pqike.analysis.decision import gate
from pqike.analysis.report import figures, tables, text
from pqike.analysis.report.html import Drawing, embed_figures, write_page
from pqike.analysis.report.style import (
    MARKERS,
    PALETTE,
    WIDTH,
    new_figure,
    plain_log_ticks,
    wrapped,
)
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.spec.requirement import Requirement

ESP_NOTE = "Tunnel traffic ran on kernel-libipsec, in userspace, so a kernel's own ESP is faster."
_MOST_ROWS = 48
_FEW = 10
_WIDE_RANGE = 30


def _name(results: Results, cell: Row, link: bool = True) -> str:
    """As much as tells the cell from the others."""
    parts = [cell["case"] if len({c["case"] for c in results.cells}) > 1 else "", cell["suite"]]
    parts += [results.distinct_settings(cell)]
    if link and len({c["profile"] for c in results.cells}) > 1:
        parts += [f"on {cell['profile']}"]
    return " ".join(filter(None, parts))


def _number(value: object) -> object:
    if not isinstance(value, float) or math.isinf(value):
        return "-" if value in (None, "") else value
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def scenario_tables(results: Results) -> dict[str, list[Row]]:
    scenario, times, others = results.run["scenario"], [], []
    columns = {
        name: heading
        for name, heading in scenario["columns"].items()
        if any(cell[name] is not None for cell in results.cells)
    }
    for cell in results.cells:
        name = {"case": _name(results, cell)}
        times.append(
            name
            | {
                "n": cell["n"],
                "failed": cell["failed"],
                "mean ms": text.with_interval(cell, "mean"),
            }
            | {
                f"{q} ms": text.with_interval(cell, q)
                if cell["n"] >= _FEW
                else text.milliseconds(cell[f"{q}_ms"])
                for q in ("p50", "p95")
            }
            | {"verdict": cell["verdict"]}
        )
        name = name if tables.is_valid(cell) else {"case": f"{name['case']} (NOT VALID)"}
        others.append(name | {heading: _number(cell[c]) for c, heading in columns.items()})
    measure = scenario["measure"]
    return {
        f"{measure[0].upper()}{measure[1:]} (measured)": times,
        "Further figures (measured)": others,
    }


def scenario_remarks(results: Results) -> list[str]:
    links = dict.fromkeys(f"Link: {results.profile_of(cell)}" for cell in results.cells)
    common = [f"All cells have {results.common_settings}."] * bool(results.common_settings)
    tunnels = [ESP_NOTE] * any(cell["child_sa"] for cell in results.cells)
    cut = [f"The figures show the first {_MOST_ROWS} cells."] * (len(results.cells) > _MOST_ROWS)
    return [*tables.instrument_remarks(results), *cut, *links, *common, *tunnels]


def _bars(rows: dict[str, Row], headings: dict[str, str]) -> Figure:
    figure = new_figure(WIDTH + 1, 1.3 + 0.3 * len(rows))
    panels = figure.subplots(1, len(headings), sharey=True, squeeze=False)[0]
    for axes, (column, heading) in zip(panels, headings.items(), strict=True):
        values = [
            math.nan if cell[column] in (None, math.inf) else cell[column] for cell in rows.values()
        ]
        bars = axes.barh(range(len(rows)), values, 0.7, color=PALETTE[0])
        for row, (cell, bar) in enumerate(zip(rows.values(), bars, strict=True)):
            end = bar.get_width()
            if column == "mean_ms" and cell["mean_high_ms"] is not None:
                end = cell["mean_high_ms"]
                axes.hlines(row, cell["mean_low_ms"], end, "black", linewidth=1)
            axes.annotate(f" {_number(cell[column])}", (end, row), va="center", fontsize=8)
        axes.set(
            xlabel=wrapped(heading, 24), xlim=(0, 1.3 * axes.get_xlim()[1] if any(values) else 1)
        )
        axes.locator_params("x", nbins=3)
        axes.yaxis.grid(False)
    labels = [wrapped(name, 64) + figures.failures_of(cell) for name, cell in rows.items()]
    panels[0].set_yticks(range(len(rows)), labels)
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    return figure


def _lines(series: dict[str, list[Row]], x: str, label: str, headings: dict[str, str]) -> Figure:
    figure = new_figure(WIDTH + 1, 4 + 0.12 * len(series))
    panels = figure.subplots(1, len(headings), squeeze=False)[0]
    for axes, (column, heading) in zip(panels, headings.items(), strict=True):
        drawn = []
        for number, (name, cells) in enumerate(series.items()):
            points = sorted((c[x], c[column]) for c in cells if c[column] not in (None, math.inf))
            drawn += points
            style = {
                "color": PALETTE[number % len(PALETTE)],
                "marker": MARKERS[number % len(MARKERS)],
            }
            xs, ys = [p[0] for p in points], [p[1] for p in points]
            seaborn.lineplot(x=xs, y=ys, errorbar=None, legend=False, ax=axes, **style)
            if axes is panels[0]:
                failed = figures.failures_of({"failed": sum(cell["failed"] for cell in cells)})
                axes.plot([], [], label=wrapped(name, 60) + failed, **style)
        axes.set(xlabel=label, ylabel=wrapped(heading, 36))
        for axis, values in zip("xy", zip(*drawn, strict=True), strict=False):
            if min(values) > 0 and max(values) > _WIDE_RANGE * min(values):
                axes.set(**{f"{axis}scale": "log"})
                plain_log_ticks(getattr(axes, f"{axis}axis"))
            elif axis == "y":
                axes.set_ylim(bottom=0)
        if len(ticks := sorted({p[0] for p in drawn})) <= 6:
            axes.set_xticks(ticks)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _drawings(results: Results) -> dict[str, Drawing]:
    scenario = results.run["scenario"]
    cells = [c for c in results.cells if tables.is_valid(c) and c["n"]][:_MOST_ROWS]
    known = {"mean_ms": f"mean {scenario['measure']} in ms", **scenario["columns"]}
    headings = {
        c: known[c] for c in scenario["panels"] if any(cell[c] is not None for cell in cells)
    }
    drawings: dict[str, Drawing] = {}
    if headings and (x := scenario["against"]):
        series: dict[str, list[Row]] = {}
        for cell in cells:
            # The case's first value is the one on the axis, and a link's copies count as that link.
            case, _, *rest = cell["case"].split()
            link = cell["profile"].removesuffix(f" x{cell[x]}")
            name = _name(results, cell | {"case": " ".join([case, *rest]), "profile": link}, False)
            several = len({c["profile"].removesuffix(f" x{c[x]}") for c in cells}) > 1
            series.setdefault(name + f" on {link}" * several, []).append(cell)
        drawings[scenario["name"]] = partial(_lines, series, x, known[x], headings)
    elif headings:
        drawings[scenario["name"]] = partial(_bars, {_name(results, c): c for c in cells}, headings)
    rows = {
        _name(results, cell): (cell, results.samples[cell["cell_id"]].established_ms)
        for cell in cells
        if cell["established"]
    }
    if rows:
        drawings["trials"] = partial(
            figures.distribution_figure, scenario["title"], rows, scenario["measure"]
        )
    return drawings


def write_scenario_report(results: Results, requirements: Sequence[Requirement]) -> Path:
    content = {
        "scenario": results.run["scenario"],
        "tables": scenario_tables(results),
        "requirements": gate.gate_rows(results, requirements),
        "remarks": scenario_remarks(results),
    }
    write_page(results, "summary.md", "scenario.md", **content)
    images = embed_figures(results, _drawings(results))
    return write_page(results, "report.html", "scenario.html", images=images, **content)
