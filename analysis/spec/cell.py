"""A cell: one suite on one profile with one set of settings."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from functools import cached_property

from pqike.analysis.spec.profile import Direction, Profile
from pqike.analysis.spec.settings import Settings, setting_text
from pqike.analysis.spec.suite import Suite


def _impairments(direction: Direction) -> dict[str, object]:
    clean = asdict(Direction())
    return {key: value for key, value in asdict(direction).items() if value != clean[key]}


@dataclass(frozen=True)
class Cell:
    suite: Suite
    profile: Profile
    settings: Settings

    @cached_property
    def id(self) -> str:
        """Safe as a file name, and the same in every run and release.

        Only what differs from the defaults is hashed, so a new setting changes no existing ID.
        """
        links = [_impairments(self.profile.uplink), _impairments(self.profile.downlink)]
        definition = [self.suite.name, self.profile.name, links, self.settings.changed()]
        digest = hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()
        parts = (self.suite.name[:80], self.profile.name[:40], digest[:8])
        return "_".join(re.sub(r"[^a-z0-9+]+", "-", part.lower()).strip("-") for part in parts)

    @property
    def settings_label(self) -> str:
        return " ".join(
            f"{k}={setting_text(getattr(self.settings, k))}" for k in self.settings.changed()
        )

    def __str__(self) -> str:
        return f"{self.suite.name} on {self.profile.name} {self.settings_label}".rstrip()

    def identity(self) -> dict[str, object]:
        """The columns that every results table starts with."""
        return {"cell_id": self.id, "suite": self.suite.name, "profile": self.profile.name}

    def definition(self) -> dict[str, object]:
        """Everything that defines the cell, as one flat row."""
        return {
            **self.identity(),
            "settings": self.settings_label,
            **{f"uplink_{key}": value for key, value in asdict(self.profile.uplink).items()},
            **{f"downlink_{key}": value for key, value in asdict(self.profile.downlink).items()},
            **self.settings.model_dump(),
        }
