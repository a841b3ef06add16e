"""Writes report.html and its figures."""

from collections import defaultdict
from pathlib import Path

from pqike.analysis.link.definition import MTU
from pqike.analysis.report import figures, tables
from pqike.analysis.report.html import embed_figure, write_page
from pqike.analysis.results.folder import Results, Row


def _timing_sections(results: Results) -> list[Row]:
    times = defaultdict(list)
    for row in results.of_finished_cells("handshakes.csv"):
        if row["setup_ms"]:
            times[row["cell_id"]].append(row["setup_ms"])
    return [
        {
            "title": group.short_title,
            "profile": group.profile,
            "fastest": tables.fastest(group) if len(group.cells) > 1 else [],
            "rows": [tables.summary_row(c, results.fragments[c["cell_id"]]) for c in group.cells],
            "costs": [tables.cost_row(cell) for cell in group.cells if cell["established"]],
            "figure": any(cell["established"] for cell in group.cells)
            and embed_figure(
                figures.distribution_figure(group, times), results, f"setup-time-{number}"
            ),
        }
        for number, group in enumerate(tables.groups(results), 1)
    ]


def _fragment_sections(results: Results) -> list[Row]:
    """Of a link, only NAT and MTU change sizes, so most runs show each suite once."""
    by_settings: dict[str, dict[str, Row]] = defaultdict(dict)
    for cell in results.cells:
        if cell["established"] and results.fragments[cell["cell_id"]]:
            mtus = sorted({cell["uplink_mtu"], cell["downlink_mtu"]} - {MTU})
            labels = [
                cell["settings"] or "Default settings",
                *["NAT"] * cell["nat"],
                *(f"MTU {m}" for m in mtus),
            ]
            by_settings[", ".join(labels)].setdefault(cell["suite"], cell)
    sections = []
    for number, (settings, by_suite) in enumerate(by_settings.items(), 1):
        cells = list(by_suite.values())
        figure = figures.fragments_figure(cells, results.fragments)
        rows = [
            row
            for c in cells
            for row in tables.size_rows(c, results.fragments[c["cell_id"]], results.profile_of(c))
        ]
        image = embed_figure(figure, results, f"fragments-{number}")
        sections.append({"title": settings, "rows": rows, "figure": image})
    return sections


def write_report(results: Results) -> Path:
    return write_page(
        results,
        "report.html",
        remarks=tables.remarks(results),
        legend=tables.LEGEND,
        timings=_timing_sections(results),
        fragments=_fragment_sections(results),
    )
