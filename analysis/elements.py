"""Reads a satellite's orbital elements: a TLE, or an OMM as CSV or JSON."""

import csv
import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from skyfield.api import EarthSatellite, load

from pqike.analysis.spec.sheet import Sheet, find_row
from pqike.errors import InputError

MOST_BYTES = 128 << 20
_LINE_LENGTH = 69
_SGP4_XP = 4


class _Entry(NamedTuple):
    """One element set. Only the chosen one is checked, so a catalogue may have bad ones."""

    name: str
    number: str
    satellite: Callable[[], Any]


def _check_line(line: str, number: int) -> None:
    if len(line) != _LINE_LENGTH:
        raise InputError(
            f"line {number} has {len(line)} characters, but must have {_LINE_LENGTH}; "
            "were its spaces changed?"
        )
    total = sum("0123456789".index(c) if c in "0123456789" else c == "-" for c in line[:-1])
    if str(total % 10) != line[-1]:
        raise InputError(
            f"line {number} has the checksum {line[-1]}, but its digits give {total % 10}"
        )


def _from_tle(name: str, pair: list[tuple[int, str]]) -> Any:
    for number, line in pair:
        _check_line(line, number)
    return EarthSatellite(pair[0][1], pair[1][1], name, load.timescale())


def _tle_entries(text: str) -> list[_Entry]:
    numbered = enumerate(map(str.strip, text.splitlines()), 1)
    lines, entries = [(number, line) for number, line in numbered if line], []
    for at in range(len(lines) - 1):
        if (lines[at][1][:2], lines[at + 1][1][:2]) == ("1 ", "2 "):
            number = lines[at][1][2:7].strip()
            is_named = at > 0 and not lines[at - 1][1].startswith(("1 ", "2 "))
            name = lines[at - 1][1].removeprefix("0 ") if is_named else number
            entries.append(_Entry(name, number, partial(_from_tle, name, lines[at : at + 2])))
    return entries


class _MeanElements(BaseModel):
    """What SGP4 needs of an OMM."""

    model_config = ConfigDict(allow_inf_nan=False, alias_generator=str.upper, defer_build=True)

    epoch: datetime
    mean_motion: float = Field(gt=0, lt=20)
    eccentricity: float = Field(ge=0, lt=1)
    inclination: float = Field(ge=0, le=180)
    ra_of_asc_node: float = Field(ge=-360, le=360)
    arg_of_pericenter: float = Field(ge=-360, le=360)
    mean_anomaly: float = Field(ge=-360, le=360)
    bstar: float = Field(gt=-1000, lt=1000)
    mean_motion_dot: float = 0
    mean_motion_ddot: float = 0
    ephemeris_type: int = Field(default=0, ge=0, le=9)
    mean_element_theory: str = "SGP4"

    @field_validator("epoch", mode="before")
    @classmethod
    def _iso_date(cls, value: object) -> datetime:
        try:
            moment = datetime.fromisoformat(str(value))
        except ValueError:
            raise ValueError("Input should be like 2026-01-31T12:00:00.000000") from None
        return moment.astimezone(UTC) if moment.tzinfo else moment


def _from_omm(name: str, fields: dict[str, Any]) -> Any:
    given = {key: value for key, value in fields.items() if value not in ("", None)}
    try:
        elements = _MeanElements.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "missing":
            raise InputError(f"{name} has no {first['loc'][0]}") from None
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        raise InputError(f"{first['loc'][0]} is {str(first['input'])[:40]}, but {reason}") from None
    theory = "SGP4-XP" if elements.ephemeris_type == _SGP4_XP else elements.mean_element_theory
    if theory.upper() not in ("SGP4", "SGP/SGP4", "SDP4"):
        raise InputError(f"{name} has elements for {theory[:40]}, but only SGP4's can be used")
    # The labels change no orbit, and the library refuses catalogue numbers above 339999.
    labels = dict.fromkeys(("NORAD_CAT_ID", "ELEMENT_SET_NO", "REV_AT_EPOCH"), 0)
    return EarthSatellite.from_omm(
        load.timescale(),
        {
            **elements.model_dump(by_alias=True),
            **labels,
            "EPOCH": f"{elements.epoch:%Y-%m-%dT%H:%M:%S.%f}",
            "OBJECT_NAME": name,
            "OBJECT_ID": "",
            "CLASSIFICATION_TYPE": "U",
        },
    )


def _omm_entry(name: object, number: object, fields: Callable[[], dict[str, Any]]) -> _Entry:
    title = str(name or number or "the satellite").strip()
    return _Entry(title, str(number or ""), lambda: _from_omm(title, fields()))


def _json_entries(text: str) -> list[_Entry]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    records = [
        {key.upper(): value for key, value in record.items()}
        for record in (document if isinstance(document, list) else [document])
        if isinstance(record, dict)
    ]
    return [
        _omm_entry(record.get("OBJECT_NAME"), record.get("NORAD_CAT_ID"), record.copy)
        for record in records
        if "MEAN_MOTION" in record
    ]


def _keys(cells: list[str]) -> list[str]:
    return [re.sub(r"\s+", "_", cell.strip().upper()) for cell in cells]


def _csv_entries(text: str) -> list[_Entry]:
    lines = text.splitlines()
    if not (header := find_row(lines, lambda cells: {"EPOCH", "MEAN_MOTION"} <= set(_keys(cells)))):
        return []
    keys = _keys(header.cells)
    used = {"OBJECT_NAME", "NORAD_CAT_ID", *map(str.upper, _MeanElements.model_fields)} & set(keys)
    sheet = Sheet(lines, header, {key: keys.index(key) for key in used})

    def label(key: str, row: int) -> str:
        return sheet.texts(key)[row] if key in used else ""

    def fields(row: int) -> dict[str, Any]:
        # No element reaches 1,000, so a comma in one is a decimal comma.
        return {key: sheet.texts(key)[row].replace(",", ".") for key in used}

    return [
        _omm_entry(label("OBJECT_NAME", row), label("NORAD_CAT_ID", row), partial(fields, row))
        for row in range(len(sheet.line_numbers))
    ]


def _entries(text: str) -> list[_Entry]:
    if re.match(r"\s*(\[\s*[{\]]|\{)", text):
        return _json_entries(text)
    return _csv_entries(text) or _tle_entries(text)


def _choose(entries: list[_Entry], wanted: str | None) -> Any:
    if not entries:
        raise InputError("it holds no two-line element set, and no OMM as CSV or JSON")
    if not wanted:
        if len(entries) == 1:
            return entries[0].satellite()
        found = f"{len(entries):,} satellites"
    else:
        key = wanted.strip().lower()
        entries = [
            entry
            for entry in entries
            if key == entry.name.lower() or key.lstrip("0") == entry.number.lower().lstrip("0")
        ]
        if (count := len({entry.number for entry in entries})) == 1:
            # A satellite's history has many element sets, of which the newest is the best.
            return max((entry.satellite() for entry in entries), key=lambda one: one.epoch.tt)
        found = f"{count:,} satellites called {wanted!r}"
    raise InputError(f"it holds {found}; choose one by name or number with --satellite")


def read_satellite(path: Path, wanted: str | None) -> Any:
    """As Skyfield's EarthSatellite."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"it is larger than the limit of {MOST_BYTES >> 20} MiB")
        satellite = _choose(_entries(content.decode("utf-8-sig")), wanted)
        if failure := satellite.at(satellite.epoch).message:
            raise InputError(f"they describe no orbit: {failure}")
    except OSError as error:
        raise InputError(f"elements {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"elements {path}: it is not text; save it as UTF-8") from None
    except (InputError, ValueError, OverflowError, csv.Error) as error:
        raise InputError(f"elements {path}: {error}") from None
    return satellite
