"""An experiment crosses suites, profiles and settings, from a file and from the command line."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from pqike import DATA
from pqike.analysis.spec import documents
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.netem import parse_netem
from pqike.analysis.spec.profile import Profile, load_profile
from pqike.analysis.spec.settings import Settings
from pqike.analysis.spec.suite import Suite, expand_suites, parse_suite
from pqike.errors import InputError, unknown

DEFAULT_PROFILE = "leo-2pct"
MAX_CELLS = 10_000
MAX_HANDSHAKES = 100_000

_Texts = Annotated[
    list[str],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]


class Selection(documents.Document):
    """An experiment file. The command line's options have the same shape."""

    description: str = ""
    suites: _Texts = Field(default_factory=list)
    kems: _Texts = Field(default_factory=list)
    sigs: _Texts = Field(default_factory=list)
    profiles: _Texts = Field(default_factory=list)
    netem: _Texts = Field(default_factory=list)
    settings: dict[str, _Texts] = Field(default_factory=dict)
    n: int = Field(default=500, ge=1, le=MAX_HANDSHAKES)
    seed: int | None = Field(default=None, ge=0, lt=2**53)


@dataclass(frozen=True)
class Experiment:
    cells: tuple[Cell, ...]
    n: int
    seed: int | None
    description: str = ""


def parse_assignments(assignments: Sequence[str]) -> dict[str, list[str]]:
    """`--set key=a,b`; a key that is set again gets further values."""
    settings: dict[str, list[str]] = {}
    for assignment in assignments:
        key, equals, values = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as fragment_size=1280")
        (key,) = _setting_keys([key], "--set")
        if key in ("retransmit_timeout", "retransmit_base") and _may_be_decimal_comma(values):
            raise InputError(
                f"--set {assignment}: this may be one number or two; write "
                f"{values.replace(',', '.')}, or give --set once for each value"
            )
        settings.setdefault(key, []).extend(value.strip() for value in values.split(","))
    return settings


def _may_be_decimal_comma(values: str) -> bool:
    whole, _, fraction = values.partition(",")
    return whole.isdigit() and fraction.removesuffix("s").isdigit()


def _setting_keys(keys: Sequence[str], source: str) -> list[str]:
    try:
        return documents.canonical_keys(keys, Settings.model_fields)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _suites(selection: Selection) -> list[Suite]:
    suites = [suite for text in selection.suites for suite in expand_suites(text)]
    if selection.kems or selection.sigs:
        kems, sigs = selection.kems or ["x25519"], selection.sigs or ["ed25519"]
        _limit_cells(len(kems) * len(sigs))
        suites += [parse_suite(f"{kem}/{sig}") for kem in kems for sig in sigs]
    return list(dict.fromkeys(suites))


def _profiles(selection: Selection, folder: Path) -> list[Profile]:
    profiles = [load_profile(text, folder) for text in dict.fromkeys(selection.profiles)]
    profiles = list(dict.fromkeys([*profiles, *map(parse_netem, selection.netem)]))
    names = [profile.name for profile in profiles]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two different profiles are named {name!r}; rename one file")
    return profiles


def _limit_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"the experiment has {count:,} cells, but the limit is {MAX_CELLS:,}")


def _find_file(name: str) -> Path:
    shipped = {path.stem: path for path in (DATA / "experiments").glob("*.yaml")}
    if not (Path(name).suffix or "/" in name or name in shipped or Path(name).is_file()):
        raise unknown("experiment", name, shipped)
    return shipped.get(name, Path(name))


def resolve_experiment(file: str | None, options: Selection) -> Experiment:
    """Options replace the file's suites, its profiles, and each setting that they name."""
    written, folder, source = Selection(), Path(), f"experiment {file}"
    if file:
        path = _find_file(file)
        written, folder = documents.load(Selection, path, source), path.parent
    try:
        written_suites, written_profiles = _suites(written), _profiles(written, folder)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    suites = _suites(options) or written_suites or expand_suites("default")
    profiles = _profiles(options, Path()) or written_profiles or [load_profile(DEFAULT_PROFILE)]

    keys = _setting_keys(list(written.settings), source)
    axes = dict(zip(keys, written.settings.values(), strict=True)) | options.settings
    _limit_cells(len(suites) * len(profiles) * math.prod(map(len, axes.values())))
    origin = " with ".join([source] * bool(keys) + ["--set"] * bool(options.settings))
    variants = dict.fromkeys(
        documents.validate(Settings, dict(zip(axes, values, strict=True)), origin)
        for values in itertools.product(*axes.values())
    )
    chosen = written.model_copy(update=options.model_dump(exclude_unset=True))
    cells = (Cell(s, p, v) for p in profiles for v in variants for s in suites)
    return Experiment(tuple(cells), chosen.n, chosen.seed, chosen.description)
