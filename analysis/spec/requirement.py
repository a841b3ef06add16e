"""Requirements such as `p99<5s` and `failure<0.1%`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pqike.analysis.spec import units
from pqike.errors import InputError, unknown

_FORM = re.compile(r"\s*([a-z][\w .,-]*?)\s*(<=|≤|<)\s*(.*?)\s*", re.IGNORECASE | re.DOTALL)
_PERCENTILE = re.compile(r"p(\d\d?(?:[.,]\d{1,3})?)")
_MOST_CHARACTERS = 100
_NICKNAMES = {
    "median": "p50",
    "average": "mean",
    **dict.fromkeys(("fail", "failed", "failures", "failure_rate"), "failure"),
    **dict.fromkeys(("retransmits", "retransmitted"), "retransmit"),
}


def _time_ms(text: str) -> float:
    return units.seconds_with_unit(text) * 1000


def _share(text: str) -> float:
    return units.percent(text) / 100


_READERS: dict[str, Callable[[str], float]] = {
    "mean": _time_ms,
    "failure": _share,
    "retransmit": _share,
    "bytes": units.size_bytes,
}


@dataclass(frozen=True)
class Requirement:
    text: str
    figure: str
    """`percentile`, `mean`, `failure`, `retransmit` or `bytes`."""
    limit: float
    """In ms, as a share, or in bytes."""
    level: float = 0
    """Of a percentile."""

    def __str__(self) -> str:
        return self.text

    @property
    def allowed_share(self) -> float | None:
        """For a requirement that counts handshakes: how many of them may offend."""
        if self.figure == "percentile":
            return 1 - self.level
        return self.limit if self.figure in ("failure", "retransmit") else None


def parse_requirement(text: str) -> Requirement:
    source = f"requirement {text[:_MOST_CHARACTERS]!r}"
    if len(text) > _MOST_CHARACTERS or not (match := _FORM.fullmatch(text)):
        raise InputError(f'{source}: write an upper limit in quotes, such as "p99<5s"')
    name = re.sub(r"[ -]", "_", match[1].lower())
    name, value = _NICKNAMES.get(name, name), match[3]
    percentile = _PERCENTILE.fullmatch(name)
    level = float(percentile[1].replace(",", ".")) / 100 if percentile else 0
    if not level and name not in _READERS:
        raise InputError(f"{source}: {unknown('figure', name, ['p50', 'p95', 'p99', *_READERS])}")
    try:
        limit = _READERS.get(name, _time_ms)(value)
        if limit <= 0:
            raise ValueError("which no sample can show; give a limit above zero")
    except ValueError as error:
        raise InputError(f"{source}: the limit is {value or 'empty'}, {error}") from None
    spelling = f"{name}<{''.join(value.split())}"
    return Requirement(spelling, "percentile" if level else name, limit, level)
