"""A cell: one suite on one profile with one set of settings."""

import hashlib
import json
import re
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any

from pqike.analysis.link.definition import Direction, Hop, Profile, Timeline
from pqike.analysis.spec.settings import Settings, setting_text
from pqike.analysis.spec.suite import Suite


def _impairments(value: Any) -> object:
    """Only the fields that differ from their defaults."""
    if isinstance(value, Direction | Hop):
        present = {f.name: getattr(value, f.name) for f in fields(value)}
        return {
            name: _impairments(v) for name, v in present.items() if v != getattr(type(value), name)
        }
    if isinstance(value, tuple):
        return list(map(_impairments, value))
    return list(vars(value).values()) if isinstance(value, Timeline) else value


@cache
def _link_digest(profile: Profile) -> str:
    definition = [profile.name, profile.nat, _impairments(profile.directions)]
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()


def _link_columns(way: str, path: Direction) -> dict[str, object]:
    totals = ("delay_ms", "jitter_ms", "loss_pct", "rate_kbit", "mtu")
    return {way: str(path), **{f"{way}_{name}": getattr(path, name) for name in totals}}


@dataclass(frozen=True)
class Case:
    """What a scenario does in a cell."""

    name: str = ""
    values: tuple[tuple[str, float | str], ...] = ()
    algorithms: str = ""
    """Shown in place of the suite, where that is not what runs."""

    def __getitem__(self, name: str) -> float | str:
        return dict(self.values)[name]

    def get(self, name: str) -> float | str | None:
        return dict(self.values).get(name)

    def __str__(self) -> str:
        return " ".join([self.name, *(f"{name}={value}" for name, value in self.values)])


@dataclass(frozen=True)
class Cell:
    suite: Suite
    profile: Profile
    settings: Settings
    case: Case = Case()

    @cached_property
    def id(self) -> str:
        """Safe as a file name, and the same in every run and release.

        Only what differs from the defaults is hashed, so a new setting changes no existing ID.
        """
        definition = [self.suite.name, _link_digest(self.profile), self.settings.changed()]
        definition += filter(None, [str(self.case)])
        digest = hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()
        parts = (
            *filter(None, [self.case.name]),
            self.suite.name[:80],
            self.profile.name[:40],
            digest[:8],
        )
        return "_".join(re.sub(r"[^a-z0-9+]+", "-", part.lower()).strip("-") for part in parts)

    @property
    def settings_label(self) -> str:
        return " ".join(
            f"{k}={setting_text(getattr(self.settings, k))}" for k in self.settings.changed()
        )

    @property
    def _algorithms(self) -> str:
        return self.case.algorithms or self.suite.name

    def __hash__(self) -> int:
        return hash(self.id)

    def __str__(self) -> str:
        return (
            f"{self.case} {self._algorithms} on {self.profile.name} {self.settings_label}".strip()
        )

    def identity(self) -> dict[str, object]:
        """The columns that every results table starts with."""
        return {"cell_id": self.id, "suite": self._algorithms, "profile": self.profile.name}

    def definition(self) -> dict[str, object]:
        """The cell as one flat row; run.json has the steps of a timeline."""
        return {
            **self.identity(),
            **({"case": str(self.case)} if self.case.name else {}),
            "settings": self.settings_label,
            **_link_columns("uplink", self.profile.uplink),
            **_link_columns("downlink", self.profile.downlink),
            "nat": self.profile.nat,
            **self.settings.model_dump(),
        }
