"""Reads a results folder. docs/results.md describes the format."""

import contextlib
import csv
import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqike.analysis.link.definition import Profile
from pqike.analysis.spec.settings import setting_text
from pqike.errors import InputError

FORMAT = 1
DECISION_FILE = "decision.json"
JOURNAL_FILE = ".cells.jsonl"
"""Each cell's entry for run.json, since rewriting that file for each would take quadratic time."""

Row = dict[str, Any]

_TEXT_COLUMNS = {"cell_id", "suite", "profile", "settings", "spi", "load", "case"}
_WORDS = {"": None, "true": True, "false": False}


class _CheckedRow(dict[str, Any]):
    def __missing__(self, column: str) -> object:
        raise InputError(f"the results folder lacks the column {column}; was a CSV file edited?")


def _typed(name: str, text: str) -> object:
    if name in _TEXT_COLUMNS:
        return text
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        return text


def add_journal_entry(run: Row, entry: Row) -> None:
    run["wall_s"] = max(run["wall_s"] or 0, entry["wall_s"])
    run["repeats"] += [repeat for repeat in entry["repeats"] if repeat not in run["repeats"]]
    if details := entry["details"]:
        run["cells"][entry["cell_id"]] = details
        for name in ("runtime", "link", "host"):
            run[name] = run[name] or details[name]
        for name in ("runtime", "link"):
            run[name] = run[name] if run[name] == details[name] else "mixed"


@dataclass(frozen=True)
class Sample:
    """A cell's handshakes, in start order."""

    times_ms: NDArray[np.float64]
    """Infinite for a failure."""
    ip_bytes: NDArray[np.float64]
    spis: list[str]

    @property
    def established_ms(self) -> NDArray[np.float64]:
        return self.times_ms[np.isfinite(self.times_ms)]


@dataclass(frozen=True)
class Results:
    path: Path

    @cached_property
    def run(self) -> Row:
        try:
            run: Row = json.loads((self.path / "run.json").read_bytes())
            version = run["format"]
        except OSError as error:
            raise InputError(
                f"{self.path} is no results folder: run.json: {error.strerror}"
            ) from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.path / 'run.json'} is damaged or not pqike's") from None
        if version != FORMAT:
            raise InputError(f"{self.path} has format {version}, but this pqike reads {FORMAT}")
        with contextlib.suppress(FileNotFoundError):
            for line in (self.path / JOURNAL_FILE).read_bytes().split(b"\n")[:-1]:
                add_journal_entry(run, json.loads(line))
        return run

    @property
    def scenario(self) -> Row | None:
        return self.run.get("scenario")

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        return {
            data["name"]: Profile.from_dict(data) for data in self.run["experiment"]["profiles"]
        }

    def profile_of(self, cell: Row) -> Profile:
        """In a CSV file, a name that looks like a formula has an apostrophe before it."""
        return self._profiles.get(cell["profile"]) or self._profiles[cell["profile"][1:]]

    def _rows(self, file: str, only: Collection[str] = ()) -> Iterator[Row]:
        path, whole = self.path / file, self.run["complete"]
        if not path.exists():
            if file == "summary.csv" and not whole:
                return
            raise InputError(f"{path} is missing")
        with path.open(encoding="utf-8-sig", newline="") as stream:
            # A crash can leave a last line cut short.
            reader = csv.DictReader(line for line in stream if whole or line.endswith("\n"))
            if reader.fieldnames and reader.fieldnames[0] != "cell_id":
                raise InputError(f"{path} does not start with the column cell_id; was it edited?")
            for row in reader:
                if None in row or None in row.values():
                    raise InputError(f"{path}: line {reader.line_num} does not fit the header")
                names = [name for name in only if name in row] or row
                yield _CheckedRow({name: _typed(name, row[name]) for name in names})

    @cached_property
    def planned(self) -> list[Row]:
        return list(self._rows("cells.csv"))

    @cached_property
    def cells(self) -> list[Row]:
        """Each finished cell's definition and summary, in the order of the experiment."""
        summaries = {row["cell_id"]: row for row in self._rows("summary.csv")}
        planned = self.planned
        cells = [row | summaries[row["cell_id"]] for row in planned if row["cell_id"] in summaries]
        if self.run["complete"] and len(cells) < len(planned):
            raise InputError(
                f"{self.path}: summary.csv has {len(cells)} of the {len(planned)} cells"
            )
        return list(map(_CheckedRow, cells))

    @cached_property
    def _shared_settings(self) -> set[str]:
        return set.intersection(*(set(cell["settings"].split()) for cell in self.cells))

    @property
    def common_settings(self) -> str:
        return " ".join(s for s in self.cells[0]["settings"].split() if s in self._shared_settings)

    @cached_property
    def _varied_settings(self) -> set[str]:
        words = {word for cell in self.cells for word in cell["settings"].split()}
        return {word.partition("=")[0] for word in words - self._shared_settings}

    def distinct_settings(self, cell: Row) -> str:
        """Where one setting is varied, its default value is named too."""
        if len(self._varied_settings) == 1:
            (name,) = self._varied_settings
            return f"{name}={setting_text(cell[name])}"
        return " ".join(s for s in cell["settings"].split() if s not in self._shared_settings)

    def capture_of(self, cell: Row) -> Path:
        return self.path / "captures" / f"{cell['cell_id']}.pcap"

    def cell(self, cell_id: str) -> Row:
        return next(cell for cell in self.cells if cell["cell_id"] == cell_id)

    def of_finished_cells(self, file: str, *only: str) -> Iterator[Row]:
        """A cell is finished once it is in summary.csv, which is written last."""
        finished = {cell["cell_id"] for cell in self.cells}
        if any(cell["n"] for cell in self.cells):
            rows = self._rows(file, only and ("cell_id", *only))
            yield from (row for row in rows if row["cell_id"] in finished)

    @cached_property
    def samples(self) -> dict[str, Sample]:
        columns: dict[str, tuple[list[float], list[float], list[str]]] = {
            cell["cell_id"]: ([], [], []) for cell in self.cells
        }
        file, time = ("trials.csv", "time_ms") if self.scenario else ("handshakes.csv", "setup_ms")
        for row in self.of_finished_cells(file, time, "ip_bytes", "spi"):
            times, sizes, spis = columns[row["cell_id"]]
            times.append(math.inf if row[time] is None else row[time])
            sizes.append(row.get("ip_bytes", 0))
            spis.append(row.get("spi", ""))
        for cell in self.cells:
            if (count := len(columns[cell["cell_id"]][0])) != cell["n"]:
                raise InputError(
                    f"{self.path}: {file} has {count} of the {cell['n']} rows of {cell['cell_id']}"
                )
        return {
            cell_id: Sample(np.array(times, float), np.array(sizes, float), spis)
            for cell_id, (times, sizes, spis) in columns.items()
        }

    @cached_property
    def decision(self) -> Row | None:
        """What `recommend` or `tune` concluded."""
        path = self.path / DECISION_FILE
        try:
            return json.loads(path.read_bytes()) if path.exists() else None
        except ValueError:
            raise InputError(f"{path} is damaged") from None

    @cached_property
    def fragments(self) -> dict[str, list[Row]]:
        """By cell, the commonest size of each exchange among those that were seen whole."""
        by_cell: dict[str, dict[int, Row]] = defaultdict(dict)
        rows = self.of_finished_cells("fragments.csv")
        for row in sorted(rows, key=lambda row: list(row.values()).count(None)):
            by_cell[row["cell_id"]].setdefault(row["message_id"], row)
        return {
            cell["cell_id"]: [row for _, row in sorted(by_cell[cell["cell_id"]].items())]
            for cell in self.cells
        }
