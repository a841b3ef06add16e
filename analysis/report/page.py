"""Writes report.html, summary.md and their figures."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from pqike.analysis.capture import drawing, ladder, read_capture
from pqike.analysis.decision import gate
from pqike.analysis.report import answer, curves, figures, sizes, tables, text
from pqike.analysis.report.answer import Entry
from pqike.analysis.report.html import Drawing, embed_figures, write_page
from pqike.analysis.results.containment import fresh
from pqike.analysis.results.folder import Results, Row
from pqike.analysis.spec.requirement import Requirement

# The tables hold every cell. A figure with more rows or links than these could not be read.
MOST_ROWS, MOST_LINKS, MOST_DISTRIBUTIONS, MOST_DETAILED_LINKS = 40, 14, 12, 3
_MOST_ARROWS = 60
_SLOW = 0.99

T = TypeVar("T")


def _first(items: Mapping[str, T], most: int) -> dict[str, T]:
    return dict(islice(items.items(), most))


def _spread(items: Mapping[str, T], most: int) -> dict[str, T]:
    return dict(curves.spread(list(items.items()), most))


def _rows_shown(profiles: Mapping[str, list[Entry]]) -> dict[str, list[Entry]]:
    names = _first({e.name: e for entries in profiles.values() for e in entries}, MOST_ROWS)
    kept = {name: [e for e in entries if e.name in names] for name, entries in profiles.items()}
    return {name: entries for name, entries in kept.items() if entries}


def _distributions(results: Results) -> dict[str, Drawing]:
    links: dict[str, dict[str, tuple[Row, np.ndarray]]] = {}
    for cell in results.cells:
        if cell["established"]:
            name = f"{cell['suite']} {results.distinct_settings(cell)}".rstrip()
            times = results.samples[cell["cell_id"]].established_ms
            links.setdefault(results.profile_of(cell).name, {})[name] = cell, times
    return {
        link: partial(figures.distribution_figure, link, _first(rows, MOST_ROWS))
        for link, rows in _spread(links, MOST_DISTRIBUTIONS).items()
    }


def _comparisons(results: Results, profiles: dict[str, list[Entry]]) -> dict[str, Drawing]:
    drawings: dict[str, Drawing] = {}
    everything = [entry for entries in profiles.values() for entry in entries]
    if plain := [entry for entry in everything if curves.is_plain(results.profile_of(entry.cell))]:
        drawings["against-loss"] = partial(curves.curve_figure, plain, curves.LOSS)
        drawings["against-delay"] = partial(curves.curve_figure, plain, curves.DELAY)
    if everything[1:]:
        drawings["heat-map"] = partial(figures.heat_map, _rows_shown(_first(profiles, MOST_LINKS)))
    shown = _rows_shown(profiles)
    bases = {
        name: base
        for name, entries in shown.items()
        if any(any(entry.security) for entry in entries)
        and (base := answer.baseline(profiles[name]))
    }
    if bases:
        drawings["ratios"] = partial(
            figures.ratio_figure, shown, _spread(bases, MOST_DETAILED_LINKS)
        )
    return drawings


def _slow_handshake(results: Results, entries: Iterable[Entry]) -> Row | None:
    """The one at the 99th percentile of the cell that was chosen, or else of the slowest."""
    chosen = ((results.decision or {}).get("choice") or {}).get("cell_id")
    entry = max(
        entries, key=lambda e: (e.cell["cell_id"] == chosen, e.cell["mean_ms"]), default=None
    )
    if not entry or not (path := results.capture_of(entry.cell)).is_file():
        return None
    sample = results.samples[entry.cell["cell_id"]]
    place = np.argsort(sample.times_ms)[int(_SLOW * len(sample.established_ms))]
    handshakes = read_capture([path], single_tap=True).handshakes
    if not (handshake := next((h for h in handshakes if h.spi == sample.spis[place]), None)):
        return None
    arrows = ladder.arrows(handshake)
    image = drawing.as_svg(handshake, arrows[:_MOST_ARROWS]).encode()
    fresh(results.path / "figures" / "ladder.svg").write_bytes(image)
    return {
        "cell": tables.label(entry.cell),
        "ms": text.milliseconds(sample.times_ms[place]),
        "cut": len(arrows) > _MOST_ARROWS,
        "image": "data:image/svg+xml;base64," + base64.b64encode(image).decode(),
    }


def _timing_sections(results: Results) -> list[Row]:
    sections: dict[str, Row] = {}
    for cell in results.cells:
        profile = results.profile_of(cell)
        section = sections.setdefault(profile.name, {"profile": profile, "rows": [], "costs": []})
        name = {"suite": f"{cell['suite']} {results.distinct_settings(cell)}".rstrip()}
        section["rows"].append(name | tables.time_columns(cell))
        if cell["established"]:
            section["costs"].append(tables.cost_row(cell) | name)
    return list(sections.values())


def write_report(results: Results, requirements: Sequence[Requirement] = ()) -> Path:
    profiles, sized = answer.by_profile(results), sizes.distinct_sizes(results)
    drawings, distributions = _comparisons(results, profiles), _distributions(results)
    if sized:
        auth = sizes.auth_exchanges(results, _first(sized, MOST_ROWS))
        drawings["auth-bytes"] = partial(figures.auth_bytes_figure, auth)
    fronts = {name: entries for name, entries in profiles.items() if entries[1:]}
    drawn_fronts = _spread(fronts, MOST_DETAILED_LINKS)
    drawings |= {f"setup-time-{n}": draw for n, draw in enumerate(distributions.values(), 1)}
    for number, pair in enumerate(drawn_fronts.items(), 1):
        drawings[f"pareto-{number}"] = partial(figures.pareto_figure, *pair)
    images = embed_figures(results, drawings)
    content = {
        "decision": results.decision,
        "headline": answer.headline(profiles),
        "answer": answer.answer_rows(profiles),
        "requirements": gate.gate_rows(results, requirements or gate.requirements_of(results)),
        "settings": results.common_settings,
        "fragments": list(sizes.fragment_rows(results, sized)),
        "exchanges": list(sizes.exchange_rows(results, sized)),
        "timings": _timing_sections(results),
        "remarks": tables.remarks(results),
        "legend": tables.TIMES_LEGEND,
    }
    write_page(results, "summary.md", **content)
    return write_page(
        results,
        "report.html",
        **content,
        images=images,
        abridged=len(sized) > MOST_ROWS or len(profiles) > MOST_DISTRIBUTIONS,
        distributions={link: images[f"setup-time-{n}"] for n, link in enumerate(distributions, 1)},
        fronts=[
            {"link": k, **row} for k, found in fronts.items() for row in answer.front_rows(found)
        ],
        front_images=[images[f"pareto-{n + 1}"] for n in range(len(drawn_fronts))],
        slow=_slow_handshake(results, (e for entries in profiles.values() for e in entries)),
        verdicts=[tables.verdict_row(cell) for cell in results.cells],
    )
