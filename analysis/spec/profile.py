"""Link profiles: from a shipped name, a YAML file or netem's arguments."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator

from pqike import DATA
from pqike.analysis.spec import documents, units
from pqike.errors import InputError, unknown

MTU = 1500
MAX_DELAY_MS = 60_000

_Milliseconds = Annotated[float, BeforeValidator(partial(units.milliseconds, most=MAX_DELAY_MS))]
_Percent = Annotated[float, BeforeValidator(units.percent)]


@dataclass(frozen=True)
class Direction:
    delay_ms: float = 0
    jitter_ms: float = 0
    """Each packet's delay is uniform within this much of `delay_ms`, as in netem."""
    loss_pct: float = 0
    drop_ip_fragments: bool = False

    def __str__(self) -> str:
        jitter = f" +/-{units.plain(self.jitter_ms)} ms" if self.jitter_ms else ""
        middlebox = ", IP fragments dropped" if self.drop_ip_fragments else ""
        return (
            f"{units.plain(self.delay_ms)} ms{jitter} delay, "
            f"{units.plain(self.loss_pct)}% loss{middlebox}"
        )


@dataclass(frozen=True)
class Profile:
    name: str
    uplink: Direction
    """From the initiator to the responder."""
    downlink: Direction
    description: str = ""

    def __str__(self) -> str:
        return f"{self.name} (uplink {self.uplink}; downlink {self.downlink})"


class _Values(documents.Document):
    delay: _Milliseconds = 0
    jitter: _Milliseconds = 0
    loss: _Percent = 0
    ip_fragments: Literal["pass", "drop"] = "pass"


class ProfileDocument(_Values):
    description: str = ""
    uplink: _Values = _Values()
    downlink: _Values = _Values()

    def _direction(self, override: _Values, source: str) -> Direction:
        values = self.model_copy(update=override.model_dump(exclude_unset=True))
        if values.jitter > values.delay:
            raise InputError(
                f"{source}: jitter is {units.plain(values.jitter)}ms, but it must be at most "
                f"the delay, {units.plain(values.delay)}ms"
            )
        return Direction(values.delay, values.jitter, values.loss, values.ip_fragments == "drop")

    def resolve(self, name: str, source: str) -> Profile:
        uplink = self._direction(self.uplink, source)
        return Profile(name, uplink, self._direction(self.downlink, source), self.description)


def shipped_profiles() -> dict[str, Path]:
    return {path.stem: path for path in sorted((DATA / "netem-profiles").glob("*.yaml"))}


def load_profile(name_or_path: str, relative_to: Path = Path()) -> Profile:
    shipped = shipped_profiles()
    path = shipped.get(name_or_path.strip().lower(), relative_to / name_or_path)
    looks_like_path = "/" in name_or_path or path.suffix.lower() in (".yaml", ".yml")
    if not looks_like_path and (len(name_or_path) > 255 or not path.is_file()):
        raise unknown("profile", name_or_path, shipped)
    source = f"profile {name_or_path}"
    return documents.load(ProfileDocument, path, source).resolve(path.stem, source)
