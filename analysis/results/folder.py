"""Reads a results folder. docs/results.md describes the format."""

import contextlib
import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from pqike.analysis.link.definition import Profile
from pqike.analysis.results import schema
from pqike.analysis.results.containment import check_contained
from pqike.analysis.spec import documents
from pqike.analysis.spec.settings import Settings, setting_text
from pqike.errors import InputError

FORMAT = 1
DECISION_FILE = "decision.json"
JOURNAL_FILE = ".cells.jsonl"
"""Each cell's entry for run.json, since rewriting that file for each would take quadratic time."""

Row = dict[str, Any]

_TEXT_COLUMNS = {"cell_id", "suite", "profile", "settings", "spi", "load", "case"}
_CELL_ID = re.compile(r"[a-z0-9+_-]{1,200}")
"""It names the cell's capture."""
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
        if openssl := details.get("openssl"):
            known = run["versions"].get("openssl")
            run["versions"]["openssl"] = openssl if known in (None, openssl) else "mixed"


def _read_json(text: bytes, shape: type[BaseModel], source: Path) -> Row:
    try:
        data: Row = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{source} is damaged: it is not JSON") from None
    schema.check_shape(shape, data, source)
    return data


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
        """The tables are read after this file, and so after its checks."""
        check_contained(self.path)
        try:
            run: Row = json.loads((self.path / "run.json").read_bytes())
            version = run["format"]
        except OSError as error:
            raise InputError(
                f"{self.path} is no results folder: run.json: {error.strerror}"
            ) from None
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(f"{self.path / 'run.json'} is damaged or not pqike's") from None
        if version != FORMAT:
            raise InputError(f"{self.path} has format {version!r}, but this pqike reads {FORMAT}")
        schema.check_shape(schema.Run, run, self.path / "run.json")
        journal = self.path / JOURNAL_FILE
        with contextlib.suppress(FileNotFoundError):
            for line in journal.read_bytes().split(b"\n")[:-1]:
                add_journal_entry(run, _read_json(line, schema.JournalEntry, journal))
        return run

    @property
    def scenario(self) -> Row | None:
        return self.run.get("scenario")

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        try:
            profiles = map(Profile.from_dict, self.run["experiment"]["profiles"])
            return {profile.name: profile for profile in profiles}
        except TypeError as error:
            raise InputError(f"{self.path / 'run.json'} has an unknown profile: {error}") from None

    def profile_of(self, cell: Row) -> Profile:
        """In a CSV file, a name that looks like a formula has an apostrophe before it."""
        name = cell["profile"]
        if not (profile := self._profiles.get(name) or self._profiles.get(name.removeprefix("'"))):
            raise InputError(f"{self.path}: run.json lacks the profile {name[:100]!r}")
        return profile

    def _rows(
        self, file: str, only: Collection[str] = (), cell_ids: Collection[str] = ()
    ) -> Iterator[Row]:
        """With only these columns, and of only these cells, where any are given."""
        try:
            yield from self._parse_rows(file, only, cell_ids)
        except (csv.Error, UnicodeDecodeError) as error:
            raise InputError(f"{self.path / file} is not CSV in UTF-8: {error}") from None

    def _parse_rows(
        self, file: str, only: Collection[str], cell_ids: Collection[str]
    ) -> Iterator[Row]:
        path, whole = self.path / file, self.run["complete"]
        if not path.exists():
            if file == "summary.csv" and not whole:
                return
            raise InputError(f"{path} is missing")
        with path.open(encoding="utf-8-sig", newline="") as stream:
            # A crash can leave a last line cut short.
            reader = csv.DictReader(line for line in stream if whole or line.endswith("\n"))
            if reader.fieldnames and reader.fieldnames[0] != "cell_id":
                raise InputError(f"{path} does not start with cell_id and a comma; was it edited?")
            for row in reader:
                if cell_ids and row["cell_id"] not in cell_ids:
                    continue
                if None in row or None in row.values():
                    raise InputError(f"{path}: line {reader.line_num} does not fit the header")
                names = [name for name in only if name in row] or row
                yield _CheckedRow({name: _typed(name, row[name]) for name in names})

    @cached_property
    def planned(self) -> list[Row]:
        rows, source = list(self._rows("cells.csv")), self.path / "cells.csv"
        for row in rows:
            if not _CELL_ID.fullmatch(row["cell_id"]):
                raise InputError(f"{source}: {row['cell_id'][:100]!r} is not a cell's ID")
            settings = {name: row[name] for name in Settings.model_fields if name in row}
            documents.validate(Settings, settings, f"{source}, cell {row['cell_id']}")
        if len({row["cell_id"] for row in rows}) < len(rows):
            raise InputError(f"{source} has a cell twice")
        return rows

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
            yield from self._rows(file, only and ("cell_id", *only), finished)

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

    def check_tables(self) -> None:
        """Read the finished cells' rows, so that damage shows before a table is changed."""
        _ = self.samples, self.fragments

    @cached_property
    def decision(self) -> Row | None:
        """What `recommend` or `tune` concluded."""
        check_contained(self.path)
        path = self.path / DECISION_FILE
        return _read_json(path.read_bytes(), schema.Decision, path) if path.exists() else None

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
