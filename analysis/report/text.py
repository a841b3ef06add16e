"""How figures are written, the same in the terminal and in the report."""

import math
from collections.abc import Mapping, Sequence
from typing import Any


def milliseconds(value: float | None) -> str:
    if value is None:
        return "-"
    if math.isinf(value):
        return "inf"
    return f"{value:.1f}" if value < 100 else f"{value:.0f}"


def with_interval(row: Mapping[str, Any], name: str) -> str:
    value, low, high = (row[f"{name}{end}_ms"] for end in ("", "_low", "_high"))
    if low is None:
        return milliseconds(value)
    return f"{milliseconds(value)} [{milliseconds(low)}, {milliseconds(high)}]"


def probability(value: float) -> str:
    return f"{value:.1e}" if 0 < value < 0.001 else f"{value:.1%}"


def failure(value: float, samples: int) -> str:
    """A simulation that saw none gives only a bound, by the rule of three."""
    return f"<{probability(3 / samples)}" if samples and not value else probability(value)


def pair(exchange: Mapping[str, Any], figure: str) -> str:
    """Request/response, with a question mark for a message that was never seen."""
    values = (exchange[f"{side}_{figure}"] for side in ("request", "response"))
    return "/".join("?" if value is None else str(value) for value in values)


def fragment_columns(exchanges: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    return {
        name.removeprefix("IKE_"): " ".join(
            pair(exchange, "fragments") for exchange in exchanges if exchange["exchange"] == name
        )
        or "-"
        for name in ("IKE_INTERMEDIATE", "IKE_AUTH")
    }


def ratio(value: float | None, low: float | None = None, high: float | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if low is None else f"{value:.2f} [{low:.2f}, {high:.2f}]"


def escaped(text: str) -> str:
    """Control characters could clear a terminal, forge a line or reverse one, so they are spelt."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else escaped(str(value))
