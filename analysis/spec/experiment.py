"""An experiment crosses suites, profiles and settings, from a file and from the command line."""

import fnmatch
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, Field

from pqike import DATA
from pqike.analysis.link.definition import Profile
from pqike.analysis.spec import documents, units, yaml_files
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.netem import parse_netem
from pqike.analysis.spec.profile import load_profile, shipped_profiles
from pqike.analysis.spec.requirement import Requirement, parse_requirement
from pqike.analysis.spec.sets import find_set
from pqike.analysis.spec.settings import SETTABLE, Settings
from pqike.analysis.spec.signatures import with_pss
from pqike.analysis.spec.suite import Suite, expand_suites, parse_suite
from pqike.errors import InputError, unknown

if TYPE_CHECKING:
    from pqike.analysis.spec.own_chain import OwnChain

DEFAULT_PROFILE = "leo-2pct"
MAX_CELLS = 10_000
MAX_HANDSHAKES = 100_000
MAX_TOTAL = 20_000_000
_LEAST_IPV6_MTU = 1280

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
    certs: str = ""
    settings: dict[str, _Texts] = Field(default_factory=dict)
    require: _Texts = Field(default_factory=list)
    precision: Annotated[float, BeforeValidator(units.percent)] | None = Field(
        default=None, ge=0.1, le=50
    )
    n: int = Field(default=500, ge=1, le=MAX_HANDSHAKES)
    seed: int | None = Field(default=None, ge=0, lt=2**53)


@dataclass(frozen=True)
class Experiment:
    cells: tuple[Cell, ...]
    n: int
    seed: int | None
    description: str = ""
    own_chain: "OwnChain | None" = None
    requirements: tuple[Requirement, ...] = ()
    paired: bool = False
    """Whether the forwarder draws the same losses for every cell."""
    precision: float | None = None
    """The share of the mean within which its interval must lie; `n` is then the most to run."""


def parse_assignments(assignments: Sequence[str]) -> dict[str, list[str]]:
    """`--set key=a,b`; a key that is set again gets further values."""
    settings: dict[str, list[str]] = {}
    for assignment in assignments:
        key, equals, values = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as fragment_size=1280")
        (key,) = _setting_keys([key], "--set")
        if _may_be_one_number(key, values):
            raise InputError(
                f"--set {assignment}: this may be one number or two; write a number without "
                "a comma, and give --set once for each value"
            )
        settings.setdefault(key, []).extend(value.strip() for value in values.split(","))
    return settings


def _may_be_one_number(key: str, values: str) -> bool:
    if key in ("retransmit_timeout", "retransmit_base"):
        return bool(re.fullmatch(r"\d+,\d+\s*[a-z]*", values.strip()))
    return bool(re.fullmatch(r"\d{1,2}(,\d{3})+\s*[a-z]*|\d{3}(,0\d\d)+", values.strip()))


def _setting_keys(keys: Sequence[str], source: str) -> list[str]:
    try:
        return documents.canonical_keys(keys, SETTABLE)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _suites(selection: Selection, own: "OwnChain | None") -> list[tuple[Suite, tuple[str, ...]]]:
    """Each suite with the ciphers that its set prescribes. An own chain decides the signature."""
    chosen: list[tuple[Suite, tuple[str, ...]]] = []
    for text in selection.suites:
        named, (kems_text, _, sig_text) = find_set(text), text.partition("/")
        # The name that `predict` gives to an unknown algorithm is in no catalogue.
        as_own = own and sig_text == own.signature.name
        for suite in expand_suites(f"{kems_text}/psk" if as_own else text):
            adapted = (
                replace(suite, signature=own.signature) if own and (named or as_own) else suite
            )
            chosen.append((adapted, named.ciphers if named else ()))
    if selection.kems or selection.sigs:
        kems = selection.kems or ["x25519"]
        sigs = selection.sigs or ["ed25519"]
        limit_cells(len(kems) * len(sigs))
        for suite in (parse_suite(f"{kem}/{sig}") for kem in kems for sig in sigs):
            signature = own.signature if own and not selection.sigs else suite.signature
            chosen.append((replace(suite, signature=signature), ()))
    for signature in (suite.signature for suite, _ in chosen):
        if own and signature not in (own.signature, with_pss(own.signature)):
            raise InputError(
                f"the signature is {signature.name}, but the leaves in {own.label} are "
                f"{own.signature.name}; choose key exchanges with --kem"
            )
    return list(dict.fromkeys(chosen))


def _own_chain(folder: Path) -> "OwnChain":
    from pqike.analysis.spec.own_chain import load_own_chain

    return load_own_chain(folder)


def _profiles(selection: Selection, folder: Path) -> list[Profile]:
    texts = (fnmatch.filter(shipped_profiles(), t) if "*" in t else [] for t in selection.profiles)
    named = (
        name for t, found in zip(selection.profiles, texts, strict=True) for name in found or [t]
    )
    profiles = [load_profile(text, folder) for text in dict.fromkeys(named)]
    profiles = list(dict.fromkeys([*profiles, *map(parse_netem, selection.netem)]))
    names = [profile.name for profile in profiles]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two different profiles are named {name!r}; rename one file")
    return profiles


def limit_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"the experiment has {count:,} cells, but the limit is {MAX_CELLS:,}")


def limit_total(count: int) -> None:
    if count > MAX_TOTAL:
        raise InputError(f"the experiment has {count:,} handshakes, but the limit is {MAX_TOTAL:,}")


def _find_file(name: str) -> Path:
    shipped = {path.stem: path for path in (DATA / "experiments").glob("*.yaml")}
    if not (Path(name).suffix or "/" in name or name in shipped or Path(name).is_file()):
        raise unknown("experiment", name, shipped)
    return shipped.get(name, Path(name))


def resolve_experiment(file: str | None, options: Selection, load: str = "") -> Experiment:
    """Options replace what they name: the suites, one half of them, the profiles, a setting."""
    written, folder, source = Selection(), Path(), f"experiment {file}"
    if file:
        path = _find_file(file)
        written, folder = yaml_files.load(Selection, path, source), path.parent
    certs = Path(options.certs) if options.certs else folder / written.certs
    own = _own_chain(certs) if options.certs or written.certs else None
    if options.kems or options.sigs:
        halves = {"kems": options.kems or written.kems, "sigs": options.sigs or written.sigs}
        options = options.model_copy(update=halves)
    try:
        written_suites, written_profiles = _suites(written, own), _profiles(written, folder)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    suites = _suites(options, own) or written_suites or _suites(Selection(suites=["default"]), own)
    profiles = _profiles(options, Path()) or written_profiles or [load_profile(DEFAULT_PROFILE)]

    keys = _setting_keys(list(written.settings), source)
    axes = dict(zip(keys, written.settings.values(), strict=True)) | options.settings
    origin = " with ".join([source] * bool(keys) + ["--set"] * bool(options.settings))
    fixed = ({"certs": own.shape()} if own else {}) | ({"load": load} if load else {})
    variants: dict[Settings, dict[Suite, None]] = defaultdict(dict)
    for ciphers in dict.fromkeys(ciphers for _, ciphers in suites):
        crossed = {"cipher": list(ciphers), **axes} if ciphers else axes
        members = dict.fromkeys(suite for suite, prescribed in suites if prescribed == ciphers)
        limit_cells(len(members) * len(profiles) * math.prod(map(len, crossed.values())))
        for values in itertools.product(*crossed.values()):
            data = {**dict(zip(crossed, values, strict=True)), **fixed}
            variants[documents.validate(Settings, data, origin)] |= members
    cells = tuple(
        Cell(s, p, v) for p in profiles for v, members in variants.items() for s in members
    )
    limit_cells(len(cells))
    chosen = written.model_copy(update=options.model_dump(exclude_unset=True))
    for profile in profiles:
        least_mtu = min(path.mtu for path in profile.directions)
        if least_mtu < _LEAST_IPV6_MTU and any(settings.ipv6 for settings in variants):
            raise InputError(
                f"profile {profile.name}: mtu is {least_mtu}, but IPv6 needs {_LEAST_IPV6_MTU}"
            )
    requirements = tuple(map(parse_requirement, dict.fromkeys(chosen.require)))
    precision = chosen.precision and chosen.precision / 100
    most = min(MAX_HANDSHAKES, MAX_TOTAL // len(cells))
    n = most if precision and "n" not in chosen.model_fields_set else chosen.n
    limit_total(n * len(cells))
    return Experiment(
        cells, n, chosen.seed, chosen.description, own, requirements, precision=precision
    )
