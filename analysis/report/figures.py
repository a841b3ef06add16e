"""The figures of a run that have a row for each suite."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas
import seaborn
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pqike.analysis.model.messages import Exchange
from pqike.analysis.report import answer, text
from pqike.analysis.report.answer import Entry
from pqike.analysis.report.style import (
    MARKERS,
    PALETTE,
    WIDTH,
    new_figure,
    plain_log_ticks,
    row_figure,
    wrapped,
)
from pqike.analysis.report.tables import is_valid
from pqike.analysis.results.folder import Row
from pqike.analysis.results.statistics import Floats

_MOST_DOTS = 500
_MOST_LABELLED = 3
_ACCENT, _GREY = PALETTE[3], PALETTE[7]


def failures_of(cell: Row) -> str:
    return f" ({cell['failed']} failed)" if cell["failed"] else ""


def auth_bytes_figure(exchanges: Mapping[str, Exchange]) -> Figure:
    parts = {}
    for name, exchange in exchanges.items():
        request = exchange.request
        large = {part: request.payloads[part] for part in ("certificates", "signature")}
        rest = sum(request.payloads.values()) - sum(large.values())
        headers = request.ip_bytes - sum(request.payloads.values())
        parts[name] = large | {"other payloads": rest, "headers, IVs and checksums": headers}
    table, figure = pandas.DataFrame(parts).T, row_figure(len(exchanges))
    axes, left, rows = figure.subplots(), np.zeros(len(table)), range(len(table))
    for part, colour in zip(table, (PALETTE[0], PALETTE[1], PALETTE[2], _GREY), strict=True):
        bars = axes.barh(rows, table[part], 0.7, left, color=colour, label=part, linewidth=0.4)
        left += table[part].to_numpy()
    counts = (exchange.request.fragments for exchange in exchanges.values())
    axes.bar_label(bars, [f"{n} fragment{'s' * (n > 1)}" for n in counts], padding=4, fontsize=9)
    axes.set_yticks(rows, [wrapped(name, 50) for name in table.index])
    axes.set(ylim=(len(table) - 0.5, -0.5), xlim=(0, left.max() * 1.2))
    axes.set_xlabel("bytes of IP in the IKE_AUTH request (predicted)")
    axes.yaxis.grid(False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def distribution_figure(
    title: str, rows: Mapping[str, tuple[Row, Floats]], measure: str = "set-up time"
) -> Figure:
    """Times cluster at the retransmission steps, which a box or a violin would smear."""
    figure, spread, dots = row_figure(len(rows)), np.random.default_rng(0), []
    axes = figure.subplots()
    for position, (cell, times) in enumerate(rows.values()):
        ranked = np.sort(times)
        # Evenly spaced ranks keep the shape of a large sample, with its fastest and slowest.
        shown = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_DOTS)).astype(int)]
        dots.append(np.array([shown, position + spread.uniform(-0.3, 0.3, len(shown))]))
        if is_valid(cell) and cell["mean_low_ms"] is not None:
            axes.plot([cell["mean_low_ms"], cell["mean_high_ms"]], [position] * 2, color=_ACCENT)
            axes.plot(cell["mean_ms"], position, "D", color=_ACCENT, markersize=5)
    x, y = np.hstack(dots)
    seaborn.scatterplot(
        x=x, y=y, s=9, alpha=0.35, linewidth=0, color=PALETTE[0], rasterized=True, ax=axes
    )
    labels = [
        wrapped(name, 60) + failures_of(cell) + ("" if is_valid(cell) else f" ({cell['verdict']})")
        for name, (cell, _) in rows.items()
    ]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xscale="log", ylim=(len(labels) - 0.5, -0.5), xlabel=f"{measure} in ms (measured)")
    figure.suptitle(wrapped(title))
    plain_log_ticks(axes.xaxis)
    keys = [
        Line2D([], [], marker="o", linestyle="", color=PALETTE[0], label="one measurement"),
        Line2D([], [], marker="D", color=_ACCENT, label="mean with 95% interval"),
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    return figure


def heat_map(profiles: Mapping[str, Sequence[Entry]]) -> Figure:
    cells = {name: {e.name: e.cell for e in entries} for name, entries in profiles.items()}
    means = pandas.DataFrame(
        {
            name: {suite: c["mean_ms"] for suite, c in column.items()}
            for name, column in cells.items()
        }
    )
    labels = pandas.DataFrame(
        {
            name: {
                s: text.milliseconds(c["mean_ms"]) + "*" * bool(c["failed"])
                for s, c in column.items()
            }
            for name, column in cells.items()
        }
    )
    figure = new_figure(min(WIDTH + 2, 5.5 + 0.8 * len(cells)), 1.9 + 0.3 * len(means))
    axes = seaborn.heatmap(
        means,
        annot=labels,
        fmt="",
        annot_kws={"fontsize": 8},
        cmap="cividis_r",
        norm=LogNorm(),
        cbar=False,
        linewidths=1,
        xticklabels=False,
        yticklabels=False,
        ax=figure.subplots(),
    )
    columns = [wrapped(name, 24) for name in means.columns]
    turned = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if len(columns) > 2 else {}
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, **turned)
    axes.set_yticks(np.arange(len(means)) + 0.5, [wrapped(name, 50) for name in means.index])
    axes.grid(False)
    figure.suptitle("Mean set-up time in ms (measured); * some failed")
    return figure


def ratio_figure(profiles: Mapping[str, Sequence[Entry]], bases: Mapping[str, Entry]) -> Figure:
    names = list(dict.fromkeys(e.name for name in bases for e in profiles[name] if any(e.security)))
    figure = new_figure(WIDTH, 1.7 + len(names) * max(0.3, 0.11 * len(bases)))
    axes = figure.subplots()
    for number, (profile, base) in enumerate(bases.items()):
        entries = [entry for entry in profiles[profile] if any(entry.security)]
        value, low, high = np.array([answer.ratio_to(entry, base) for entry in entries], float).T
        rows = np.array([names.index(entry.name) for entry in entries], float)
        rows += 0.7 * ((number + 0.5) / len(bases) - 0.5)
        axes.hlines(rows, low, high, color=PALETTE[number])
        label = wrapped(f"{profile}, against {base.name}", 50)
        axes.plot(value, rows, MARKERS[number], color=PALETTE[number], markersize=5, label=label)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(names)), [wrapped(name, 50) for name in names])
    axes.set(xscale="log", ylim=(len(names) - 0.5, -0.5))
    axes.set_xlabel("times the classical mean (measured, 95% intervals)")
    plain_log_ticks(axes.xaxis)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def pareto_figure(profile: str, entries: list[Entry]) -> Figure:
    front = answer.pareto_front(entries)
    levels = list(
        dict.fromkeys(e.security.label for e in sorted(entries, key=lambda e: e.security))
    )
    figure = new_figure(WIDTH + 1, 1.7 + 0.55 * len(levels))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, column in zip(panels, ("mean_ms", "mean_ip_bytes"), strict=True):
        for members, style in (
            ([e for e in entries if e not in front], {"color": _GREY, "label": "beaten"}),
            (front, {"color": _ACCENT, "marker": "D", "label": "on the front"}),
        ):
            rows = [levels.index(entry.security.label) for entry in members]
            axes.scatter([entry.cell[column] for entry in members], rows, s=30, **style)
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis)
        axes.tick_params("x", labelrotation=45)
    panels[0].set_yticks(range(len(levels)), levels)
    panels[0].set(ylim=(-0.6, len(levels) - 0.4), xlabel="mean set-up time in ms")
    panels[1].set_xlabel("mean bytes of IP")
    for row, level in enumerate(levels):
        names = [wrapped(e.name, 44) for e in front if e.security.label == level]
        names[_MOST_LABELLED - 1 :] = (
            ["..."] if names[_MOST_LABELLED:] else names[_MOST_LABELLED - 1 :]
        )
        beside = panels[1].get_yaxis_transform()
        panels[1].text(1.03, row, "\n".join(names), transform=beside, va="center", fontsize=8.5)
    figure.suptitle(wrapped(f"{profile} (measured)"))
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    return figure
